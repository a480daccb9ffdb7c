/* Describing an op, and asking about it. */
#include "api/tensorflow/eager/eager.h"

TFE_Op *TFE_NewOp(TFE_Context *context, const char *name, TF_Status *status) {
  TFE_Op *op;
  if (!op_find(name) && !TFE_ContextHasFunction(context, name)) {
    report(status, status_error(CODE_NOT_FOUND, "there is no op or function called '%s'", name));
    return NULL;
  }
  if (!report(status, HEAP_NEW(&op, 1))) {
    return NULL;
  }
  *op = (TFE_Op){context, TF_NewOperation(context->graph, name, name)};
  if (!description_report(op->description, status)) {
    TFE_DeleteOp(op);
    return NULL;
  }
  return op;
}

void TFE_DeleteOp(TFE_Op *op) {
  if (op) {
    description_free(op->description);
    memory_free(op);
  }
}

static void delete_handle(void *handle) {
  TFE_DeleteTensorHandle(handle);
}

static Status add_input(TFE_Op *op, TFE_TensorHandle *input) {
  atomic_fetch_add(&input->references, 1);
  TRY(arena_defer(&op->description->arena, delete_handle, input));
  return ARRAY_PUSH(&op->description->arena, &op->inputs, input);
}

void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status) {
  TFE_OpAddInputList(op, &input, 1, status);
}

void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int count, TF_Status *status) {
  bool is_sound = report(status, STATUS_OK);
  for (int index = 0; is_sound && index < count; index++) {
    is_sound = is_handle(inputs[index], status) && report(status, add_input(op, inputs[index]));
  }
}

void TFE_OpSetAttrString(TFE_Op *op, const char *name, const void *value, size_t length) {
  TF_SetAttrString(op->description, name, value, length);
}

void TFE_OpSetAttrStringList(TFE_Op *op, const char *name, const void *const *values,
                             const size_t *lengths, int count) {
  TF_SetAttrStringList(op->description, name, values, lengths, count);
}

void TFE_OpSetAttrInt(TFE_Op *op, const char *name, int64_t value) {
  TF_SetAttrInt(op->description, name, value);
}

void TFE_OpSetAttrIntList(TFE_Op *op, const char *name, const int64_t *values, int count) {
  TF_SetAttrIntList(op->description, name, values, count);
}

void TFE_OpSetAttrFloat(TFE_Op *op, const char *name, float value) {
  TF_SetAttrFloat(op->description, name, value);
}

void TFE_OpSetAttrFloatList(TFE_Op *op, const char *name, const float *values, int count) {
  TF_SetAttrFloatList(op->description, name, values, count);
}

void TFE_OpSetAttrBool(TFE_Op *op, const char *name, unsigned char value) {
  TF_SetAttrBool(op->description, name, value);
}

void TFE_OpSetAttrType(TFE_Op *op, const char *name, TF_DataType value) {
  TF_SetAttrType(op->description, name, value);
}

void TFE_OpSetAttrTypeList(TFE_Op *op, const char *name, const TF_DataType *values, int count) {
  TF_SetAttrTypeList(op->description, name, values, count);
}

void TFE_OpSetAttrShape(TFE_Op *op, const char *name, const int64_t *dims, int rank,
                        TF_Status *status) {
  TF_SetAttrShape(op->description, name, dims, rank);
  description_report(op->description, status);
}

void TFE_OpSetAttrShapeList(TFE_Op *op, const char *name, const int64_t **dims, const int *ranks,
                            int count, TF_Status *status) {
  TF_SetAttrShapeList(op->description, name, dims, ranks, count);
  description_report(op->description, status);
}

void TFE_OpSetAttrTensor(TFE_Op *op, const char *name, TF_Tensor *value, TF_Status *status) {
  TF_SetAttrTensor(op->description, name, value, status);
}

void TFE_OpSetAttrBoolList(TFE_Op *op, const char *name, const unsigned char *values, int count) {
  TF_SetAttrBoolList(op->description, name, values, count);
}

void TFE_OpSetAttrFunctionName(TFE_Op *op, const char *name, const char *value, size_t length) {
  TF_SetAttrFuncName(op->description, name, value, length);
}

static Attrs given_attrs(const TFE_Op *op) {
  return (Attrs){op->description->attrs.items, op->description->attrs.count};
}

static FunctionReference reference_to(const TFE_Op *op) {
  return (FunctionReference){op->description->node.op, given_attrs(op)};
}

void TFE_OpSetAttrFunction(TFE_Op *op, const char *name, const TFE_Op *value) {
  FunctionReference function = reference_to(value);
  description_set_attr(op->description, attr_function(name, &function));
}

void TFE_OpSetAttrFunctionList(TFE_Op *op, const char *name, const TFE_Op **values, int count) {
  TF_OperationDescription *description = op->description;
  FunctionReference *functions;
  if (status_keep_first(&description->status,
                        ARENA_NEW(&description->arena, &functions, count < 0 ? 0 : count))) {
    for (int index = 0; index < count; index++) {
      functions[index] = reference_to(values[index]);
    }
    description_set_attr(description,
                         (Attr){name, ATTR_FUNCTION, true, count, .functions = functions});
  }
}

void TFE_OpSetDevice(TFE_Op *op, const char *device, TF_Status *status) {
  if (is_device(device, status)) {
    TF_SetDevice(op->description, device);
    description_report(op->description, status);
  }
}

/* Asking. */

const char *TFE_OpGetDevice(const TFE_Op *op, TF_Status *status) {
  report(status, STATUS_OK);
  return op->description->node.device ? op->description->node.device : "";
}

const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status) {
  report(status, STATUS_OK);
  return op->description->node.op;
}

TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status) {
  report(status, STATUS_OK);
  return op->context;
}

int TFE_OpGetFlatInputCount(const TFE_Op *op, TF_Status *status) {
  report(status, STATUS_OK);
  return op->inputs.count;
}

TFE_TensorHandle *TFE_OpGetFlatInput(const TFE_Op *op, int index, TF_Status *status) {
  bool exists = index >= 0 && index < op->inputs.count;
  report(status, exists ? STATUS_OK : status_invalid("there is no input %d", index));
  return exists ? op->inputs.items[index] : NULL;
}

TF_AttrType TFE_OpNameGetAttrType(TFE_Context *context, const char *op, const char *name,
                                  unsigned char *is_list, TF_Status *status) {
  (void)context;
  const OpDefinition *definition = op_find(op);
  for (int index = 0; definition && index < definition->attr_count; index++) {
    if (strcmp(definition->attrs[index].name, name) == 0) {
      report(status, STATUS_OK);
      *is_list = definition->attrs[index].is_list;
      return attr_type_of(definition->attrs[index].kind);
    }
  }
  report(status, status_invalid("%s has no attribute '%s'", op, name));
  return TF_ATTR_INT;
}

TF_AttrType TFE_OpGetAttrType(TFE_Op *op, const char *name, unsigned char *is_list,
                              TF_Status *status) {
  return TFE_OpNameGetAttrType(op->context, op->description->node.op, name, is_list, status);
}

/* Wrappers set every attribute, some to a stale default, so an input's own type counts for more. */
static bool follows_from_input(const OpDefinition *definition, const Attr *attr) {
  for (int index = 0; index < definition->inputs.count; index++) {
    const ArgumentDefinition *input = &definition->inputs.items[index];
    if (input->type_attr >= 0 && input->count_attr < 0 && !attr->is_list &&
        strcmp(definition->attrs[input->type_attr].name, attr->name) == 0) {
      return true;
    }
  }
  return false;
}

Status op_attrs(const TFE_Op *op, Arena *arena, Attrs *out_attrs) {
  TRY(status_copy(op->description->status));
  const OpDefinition *definition = op_find(op->description->node.op);
  *out_attrs = given_attrs(op);
  if (!definition) {
    return STATUS_OK;
  }
  ARRAY_OF(Attr) kept = {0};
  for (const Attr *attr = out_attrs->items; attr < out_attrs->items + out_attrs->count; attr++) {
    TRY(follows_from_input(definition, attr) ? STATUS_OK : ARRAY_PUSH(arena, &kept, *attr));
  }
  DType *dtypes;
  TRY(ARENA_NEW(arena, &dtypes, (size_t)op->inputs.count + 1));
  for (int index = 0; index < op->inputs.count; index++) {
    dtypes[index] = op->inputs.items[index]->tensor->dtype;
  }
  return status_prefix(op_bind(arena, definition, (Attrs){kept.items, kept.count}, dtypes,
                               op->inputs.count, out_attrs),
                       "%s", definition->name);
}

static Status find_length(const TFE_Op *op, Arena *arena, bool is_input, const char *name,
                          int *out_length) {
  const OpDefinition *definition = op_find(op->description->node.op);
  Attrs attrs;
  TRY(op_attrs(op, arena, &attrs));
  Arguments arguments = !definition ? (Arguments){0}
                        : is_input  ? definition->inputs
                                    : definition->outputs;
  for (int index = 0; index < arguments.count; index++) {
    if (strcmp(arguments.items[index].name, name) == 0) {
      *out_length = argument_length(&arguments.items[index], attrs);
      return STATUS_OK;
    }
  }
  return status_invalid("%s has no %s '%s'", op->description->node.op,
                        is_input ? "input" : "output", name);
}

static int report_length(const TFE_Op *op, bool is_input, const char *name, TF_Status *status) {
  Arena arena = {0};
  int length = -1;
  report(status, find_length(op, &arena, is_input, name, &length));
  arena_free(&arena);
  return length;
}

int TFE_OpGetInputLength(TFE_Op *op, const char *name, TF_Status *status) {
  return report_length(op, true, name, status);
}

int TFE_OpGetOutputLength(TFE_Op *op, const char *name, TF_Status *status) {
  return report_length(op, false, name, status);
}
