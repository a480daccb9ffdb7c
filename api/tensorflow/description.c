/* Describing an operation and adding it. Most setters cannot report, so their first failure sticks
 * to the description. A description that is NULL for lack of memory takes every call. */
#include "api/tensorflow/handles.h"
#include "compat/files/proto/graph_file.h"

static bool is_sound(const TF_OperationDescription *description) {
  return description && !description->status;
}

static Status set_text(TF_OperationDescription *description, const char *text, const char **field) {
  return arena_string(&description->arena, bytes_of_string(text ? text : ""), field);
}

TF_OperationDescription *TF_NewOperation(TF_Graph *graph, const char *op, const char *name) {
  TF_OperationDescription *description = graph ? memory_allocate(sizeof *description) : NULL;
  if (description) {
    *description = (TF_OperationDescription){graph};
    Status status = set_text(description, op, &description->node.op);
    description->status = status ? status : set_text(description, name, &description->node.name);
  }
  return description;
}

void description_free(TF_OperationDescription *description) {
  if (description) {
    status_free(description->status);
    arena_free(&description->arena);
    memory_free(description);
  }
}

void TF_SetDevice(TF_OperationDescription *description, const char *device) {
  if (is_sound(description)) {
    description->status = set_text(description, device, &description->node.device);
  }
}

void TF_AddInput(TF_OperationDescription *description, TF_Output input) {
  if (is_sound(description)) {
    description->status = ARRAY_PUSH(&description->arena, &description->inputs, input);
  }
}

void TF_AddInputList(TF_OperationDescription *description, const TF_Output *inputs, int count) {
  for (int index = 0; index < count; index++) {
    TF_AddInput(description, inputs[index]);
  }
}

void TF_AddControlInput(TF_OperationDescription *description, TF_Operation *input) {
  if (is_sound(description)) {
    description->status = ARRAY_PUSH(&description->arena, &description->controls, input);
  }
}

static Status store_attr(TF_OperationDescription *description, const Attr *attr) {
  if (attr->is_list && attr->count < 0) {
    return status_invalid("attribute '%s' cannot have %d values", attr->name, attr->count);
  }
  Attr copy;
  TRY(attr_copy(&description->arena, attr, &copy));
  Attrs attrs = {description->attrs.items, description->attrs.count};
  const Attr *old = attrs_find(attrs, attr->name);
  if (old) {
    description->attrs.items[old - attrs.items] = copy;
    return STATUS_OK;
  }
  return ARRAY_PUSH(&description->arena, &description->attrs, copy);
}

void description_set_attr(TF_OperationDescription *description, Attr attr) {
  if (is_sound(description)) {
    description->status = store_attr(description, &attr);
  }
}

/* Room for a list's values, or NULL after a failure. */
static void *make_room(TF_OperationDescription *description, int count, size_t size) {
  void *room = NULL;
  if (is_sound(description)) {
    description->status = arena_new(&description->arena, &room, count < 0 ? 0 : count, size);
  }
  return is_sound(description) ? room : NULL;
}

static Status check_sound(const TF_OperationDescription *description) {
  return description ? status_copy(description->status) : status_out_of_memory();
}

bool description_report(const TF_OperationDescription *description, TF_Status *status) {
  return report(status, check_sound(description));
}

void TF_SetAttrString(TF_OperationDescription *description, const char *name, const void *value,
                      size_t length) {
  description_set_attr(description,
                       (Attr){name, ATTR_STRING, .string = {length ? value : "", length}});
}

void TF_SetAttrStringList(TF_OperationDescription *description, const char *name,
                          const void *const *values, const size_t *lengths, int count) {
  Bytes *strings = make_room(description, count, sizeof *strings);
  for (int index = 0; strings && index < count; index++) {
    strings[index] = (Bytes){lengths[index] ? values[index] : "", lengths[index]};
  }
  description_set_attr(description, (Attr){name, ATTR_STRING, true, count, .strings = strings});
}

void TF_SetAttrInt(TF_OperationDescription *description, const char *name, int64_t value) {
  description_set_attr(description, attr_int(name, value));
}

void TF_SetAttrIntList(TF_OperationDescription *description, const char *name,
                       const int64_t *values, int count) {
  description_set_attr(description, attr_ints(name, values, count));
}

void TF_SetAttrFloat(TF_OperationDescription *description, const char *name, float value) {
  description_set_attr(description, attr_float(name, value));
}

void TF_SetAttrFloatList(TF_OperationDescription *description, const char *name,
                         const float *values, int count) {
  description_set_attr(description, (Attr){name, ATTR_FLOAT, true, count, .reals = values});
}

void TF_SetAttrBool(TF_OperationDescription *description, const char *name, unsigned char value) {
  description_set_attr(description, attr_bool(name, value != 0));
}

void TF_SetAttrBoolList(TF_OperationDescription *description, const char *name,
                        const unsigned char *values, int count) {
  bool *flags = make_room(description, count, sizeof *flags);
  for (int index = 0; flags && index < count; index++) {
    flags[index] = values[index] != 0;
  }
  description_set_attr(description, (Attr){name, ATTR_BOOL, true, count, .flags = flags});
}

void TF_SetAttrType(TF_OperationDescription *description, const char *name, TF_DataType value) {
  description_set_attr(description, attr_type(name, (DType)value));
}

void TF_SetAttrTypeList(TF_OperationDescription *description, const char *name,
                        const TF_DataType *values, int count) {
  DType *dtypes = make_room(description, count, sizeof *dtypes);
  for (int index = 0; dtypes && index < count; index++) {
    dtypes[index] = (DType)values[index];
  }
  description_set_attr(description, attr_types(name, dtypes, count));
}

void TF_SetAttrFuncName(TF_OperationDescription *description, const char *name, const char *value,
                        size_t length) {
  FunctionReference function = {0};
  if (is_sound(description)) {
    description->status = arena_string(&description->arena, (Bytes){value, length}, &function.name);
  }
  description_set_attr(description, attr_function(name, &function));
}

void TF_SetAttrShape(TF_OperationDescription *description, const char *name, const int64_t *dims,
                     int rank) {
  Shape shape;
  if (is_sound(description)) {
    description->status = shape_from_dims(dims, rank, &shape);
  }
  description_set_attr(description, attr_shape(name, &shape));
}

void TF_SetAttrShapeList(TF_OperationDescription *description, const char *name,
                         const int64_t *const *dims, const int *ranks, int count) {
  Shape *shapes = make_room(description, count, sizeof *shapes);
  for (int index = 0; is_sound(description) && index < count; index++) {
    description->status = shape_from_dims(dims[index], ranks[index], &shapes[index]);
  }
  description_set_attr(description, (Attr){name, ATTR_SHAPE, true, count, .shapes = shapes});
}

/* The setters from here on report a failure in their own arguments, which therefore does not stick.
 */

static Status set_encoded_shapes(TF_OperationDescription *description, Attr attr,
                                 const void *const *protos, const size_t *lengths, int count) {
  Shape *shapes = make_room(description, count, sizeof *shapes);
  TRY(check_sound(description));
  for (int index = 0; index < count; index++) {
    TRY(shape_decode((Bytes){protos[index], lengths[index]}, &shapes[index]));
  }
  description_set_attr(description,
                       attr.is_list ? (Attr){attr.name, ATTR_SHAPE, true, count, .shapes = shapes}
                                    : attr_shape(attr.name, shapes));
  return check_sound(description);
}

void TF_SetAttrTensorShapeProto(TF_OperationDescription *description, const char *name,
                                const void *proto, size_t length, TF_Status *status) {
  report(status, set_encoded_shapes(description, (Attr){name}, &proto, &length, 1));
}

void TF_SetAttrTensorShapeProtoList(TF_OperationDescription *description, const char *name,
                                    const void *const *protos, const size_t *lengths, int count,
                                    TF_Status *status) {
  report(status,
         set_encoded_shapes(description, (Attr){name, .is_list = true}, protos, lengths, count));
}

static Status set_tensors(TF_OperationDescription *description, Attr attr, TF_Tensor *const *values,
                          int count) {
  Tensor **tensors = make_room(description, count, sizeof *tensors);
  TRY(check_sound(description));
  for (int index = 0; index < count; index++) {
    TRY(tensor_keep(values[index], &tensors[index]));
    TRY(arena_adopt_tensor(&description->arena, tensors[index]));
  }
  description_set_attr(
      description, attr.is_list ? (Attr){attr.name, ATTR_TENSOR, true, count, .tensors = tensors}
                                : attr_tensor(attr.name, tensors[0]));
  return check_sound(description);
}

void TF_SetAttrTensor(TF_OperationDescription *description, const char *name, TF_Tensor *value,
                      TF_Status *status) {
  report(status, set_tensors(description, (Attr){name}, &value, 1));
}

void TF_SetAttrTensorList(TF_OperationDescription *description, const char *name,
                          TF_Tensor *const *values, int count, TF_Status *status) {
  report(status, set_tensors(description, (Attr){name, .is_list = true}, values, count));
}

static Status set_encoded_value(TF_OperationDescription *description, const char *name,
                                Bytes proto) {
  Attr attr = {0};
  TRY(check_sound(description));
  TRY(attr_decode(proto, &description->arena, name, &attr));
  description_set_attr(description, attr);
  return check_sound(description);
}

void TF_SetAttrValueProto(TF_OperationDescription *description, const char *name, const void *proto,
                          size_t length, TF_Status *status) {
  report(status, set_encoded_value(description, name, (Bytes){proto, length}));
}

static Status name_inputs(TF_OperationDescription *description, GraphNode *node) {
  Arena *arena = &description->arena;
  int data_count = description->inputs.count;
  node->input_count = data_count + description->controls.count;
  TRY(ARENA_NEW(arena, &node->inputs, node->input_count));
  for (int index = 0; index < node->input_count; index++) {
    TF_Output source;
    if (index < data_count) {
      source = description->inputs.items[index];
      TRY(output_check(description->owner, source));
    } else {
      source = (TF_Output){description->controls.items[index - data_count], CONTROL_INDEX};
    }
    TRY(output_name(arena, description->owner, source, &node->inputs[index]));
  }
  return STATUS_OK;
}

static Status finish(TF_OperationDescription *description, TF_Operation **out_operation) {
  GraphNode node = description->node;
  node.attrs = (Attrs){description->attrs.items, description->attrs.count};
  TRY(status_copy(description->status));
  if (!*node.name || *node.name == '^' || strchr(node.name, ':')) {
    return status_invalid("'%s' cannot name a node, since no input could refer to it", node.name);
  }
  TRY(status_prefix(name_inputs(description, &node), "node '%s' (%s)", node.name, node.op));
  TRY(graph_append(description->owner, &node, true, out_operation));
  const Attr *value = attrs_find_kind(node.attrs, "value", ATTR_TENSOR);
  bool is_text = value && value->tensor->dtype == DTYPE_STRING;
  return is_text ? own_texts_add(&description->owner->graph->arena, &description->owner->own_texts,
                                 (OwnTexts){(Tensor **)&value->tensor, 1})
                 : STATUS_OK;
}

TF_Operation *TF_FinishOperation(TF_OperationDescription *description, TF_Status *status) {
  if (!description) {
    report(status, status_out_of_memory());
    return NULL;
  }
  TF_Operation *operation = NULL;
  pthread_mutex_lock(&description->owner->lock);
  bool is_added = report(status, finish(description, &operation));
  pthread_mutex_unlock(&description->owner->lock);
  description_free(description);
  return is_added ? operation : NULL;
}
