/* Eager execution, on top of a graph and a session.
 *
 * A context has one of each. An op that it has not met, by its name, attributes and input types, is
 * added to the graph on placeholders; executing it is then a run that feeds those. */
#include "tensorflow/c/eager/c_api.h"

#include "api/tensorflow/handles.h"
#include "compat/files/proto/graph_file.h"

struct TFE_ContextOptions {
  TF_SessionOptions session;
};

struct TFE_Context {
  TF_Graph *graph;
  TF_Session *session;
  Table known; /* Operations, by what tells one op from another. The graph's lock guards it. */
};

struct TFE_TensorHandle {
  Tensor *tensor;
};

struct TFE_Op {
  TFE_Context *context;
  TF_OperationDescription *description; /* Without inputs. Its arena holds the next. */
  ARRAY_OF(Tensor *) inputs;
};

TFE_ContextOptions *TFE_NewContextOptions(void) {
  return memory_allocate_zeroed(1, sizeof(TFE_ContextOptions));
}

void TFE_DeleteContextOptions(TFE_ContextOptions *options) {
  memory_free(options);
}

void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto, size_t length,
                                 TF_Status *status) {
  TF_SetConfig(&options->session, proto, length, status);
}

/* Finishing each op at once is one way to run it asynchronously. */
void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char enabled) {
  (void)options;
  (void)enabled;
}

TFE_Context *TFE_NewContext(const TFE_ContextOptions *options, TF_Status *status) {
  TFE_Context *context;
  if (!report(status, HEAP_NEW(&context, 1))) {
    return NULL;
  }
  context->graph = TF_NewGraph();
  if (!report(status, context->graph
                          ? session_open(context->graph, options ? &options->session : NULL,
                                         &context->session)
                          : status_out_of_memory())) {
    TFE_DeleteContext(context);
    return NULL;
  }
  return context;
}

void TFE_DeleteContext(TFE_Context *context) {
  if (context) {
    TF_DeleteSession(context->session, NULL);
    TF_DeleteGraph(context->graph);
    memory_free(context);
  }
}

TF_DeviceList *TFE_ContextListDevices(TFE_Context *context, TF_Status *status) {
  return TF_SessionListDevices(context->session, status);
}

/* Handles. */

/* Takes over `tensor`, also on failure. */
static TFE_TensorHandle *hold(Tensor *tensor, TF_Status *status) {
  TFE_TensorHandle *handle;
  if (!report(status, HEAP_NEW(&handle, 1))) {
    tensor_release(tensor);
    return NULL;
  }
  handle->tensor = tensor;
  return handle;
}

TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *tensor, TF_Status *status) {
  Tensor *copy;
  return report(status, tensor_keep(tensor, &copy)) ? hold(copy, status) : NULL;
}

void TFE_DeleteTensorHandle(TFE_TensorHandle *handle) {
  if (handle) {
    tensor_release(handle->tensor);
    memory_free(handle);
  }
}

static bool is_handle(const TFE_TensorHandle *handle, TF_Status *status) {
  report(status, handle ? STATUS_OK : status_invalid("the handle is NULL"));
  return handle != NULL;
}

TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *handle, TF_Status *status) {
  TF_Tensor *tensor = NULL;
  if (is_handle(handle, status)) {
    report(status, tensor_hand_over(tensor_retain(handle->tensor), &tensor));
  }
  return tensor;
}

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *handle) {
  return (TF_DataType)handle->tensor->dtype;
}

int TFE_TensorHandleNumDims(TFE_TensorHandle *handle, TF_Status *status) {
  return is_handle(handle, status) ? handle->tensor->shape.rank : -1;
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle *handle, int axis, TF_Status *status) {
  if (!is_handle(handle, status) ||
      !report(status, shape_axis(axis, handle->tensor->shape.rank, &axis))) {
    return -1;
  }
  return handle->tensor->shape.dims[axis];
}

const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *handle, TF_Status *status) {
  return is_handle(handle, status) ? CPU_DEVICE_NAME : NULL;
}

const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *handle, TF_Status *status) {
  return TFE_TensorHandleDeviceName(handle, status);
}

TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *handle, TFE_Context *context,
                                               const char *device, TF_Status *status) {
  (void)context;
  if (*device && !strcasestr(device, "CPU:0")) {
    report(status, status_invalid("there is no device '%s'", device));
    return NULL;
  }
  return is_handle(handle, status) ? hold(tensor_retain(handle->tensor), status) : NULL;
}

/* Ops. */

TFE_Op *TFE_NewOp(TFE_Context *context, const char *name, TF_Status *status) {
  TFE_Op *op;
  if (!op_find(name)) {
    report(status, status_error(CODE_NOT_FOUND, "there is no op called '%s'", name));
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

static Status add_input(TFE_Op *op, Tensor *tensor) {
  TRY(arena_adopt_tensor(&op->description->arena, tensor_retain(tensor)));
  return ARRAY_PUSH(&op->description->arena, &op->inputs, tensor);
}

void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status) {
  TFE_OpAddInputList(op, &input, 1, status);
}

void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int count, TF_Status *status) {
  bool is_sound = report(status, STATUS_OK);
  for (int index = 0; is_sound && index < count; index++) {
    is_sound =
        is_handle(inputs[index], status) && report(status, add_input(op, inputs[index]->tensor));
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

/* Executing. */

static Status describe_op(const TFE_Op *op, Buffer *key) {
  const TF_OperationDescription *description = op->description;
  GraphNode node = description->node;
  node.attrs = (Attrs){description->attrs.items, description->attrs.count};
  node.device = "";
  buffer_append(key, &op->inputs.count, sizeof op->inputs.count);
  for (int index = 0; index < op->inputs.count; index++) {
    buffer_append(key, &op->inputs.items[index]->dtype, sizeof(DType));
  }
  TRY(node_encode(&node, key));
  return buffer_status(key);
}

static Status add_operation(const TFE_Op *op, Arena *arena, TF_Operation **out_operation) {
  TF_Graph *graph = op->context->graph;
  const TF_OperationDescription *description = op->description;
  GraphNode node = description->node;
  node.attrs = (Attrs){description->attrs.items, description->attrs.count};
  TRY(graph_unique_scope(graph, node.op, &node.name));
  TRY(ARENA_NEW(arena, &node.inputs, op->inputs.count));
  for (; node.input_count < op->inputs.count; node.input_count++) {
    Attr dtype = attr_type("dtype", op->inputs.items[node.input_count]->dtype);
    GraphNode placeholder = {.op = "Placeholder", .attrs = {&dtype, 1}};
    TRY(arena_format(arena, &placeholder.name, "%s/input_%d", node.name, node.input_count));
    TRY(graph_append(graph, &placeholder, true, out_operation));
    node.inputs[node.input_count] = placeholder.name;
  }
  return graph_append(graph, &node, true, out_operation);
}

static Status obtain_operation(const TFE_Op *op, Arena *arena, TF_Operation **out_operation) {
  TFE_Context *context = op->context;
  Buffer key = {0};
  Status status = describe_op(op, &key);
  pthread_mutex_lock(&context->graph->lock);
  *out_operation = status ? NULL : table_get(&context->known, buffer_bytes(&key));
  if (!status && !*out_operation) {
    status = add_operation(op, arena, out_operation);
    status = status ? status
                    : table_set_copy(&context->graph->graph->arena, &context->known,
                                     buffer_bytes(&key), *out_operation);
  }
  pthread_mutex_unlock(&context->graph->lock);
  buffer_free(&key);
  return status;
}

/* The caller owns the tensors, whose array lives in the arena. */
static Status execute(const TFE_Op *op, Arena *arena, int *count, Tensor ***out_tensors) {
  TRY(status_copy(op->description->status));
  TF_Operation *operation;
  TRY(obtain_operation(op, arena, &operation));
  if (operation->output_count > *count) {
    return status_invalid("%s has %d outputs, but there is room for %d", operation->node->op,
                          operation->output_count, *count);
  }
  *count = operation->output_count;
  TF_Output *feeds;
  TF_Output *fetches;
  TRY(ARENA_NEW(arena, &feeds, op->inputs.count));
  TRY(ARENA_NEW(arena, &fetches, *count));
  TRY(ARENA_NEW(arena, out_tensors, *count));
  TF_OperationAllInputs(operation, feeds, op->inputs.count);
  for (int index = 0; index < *count; index++) {
    fetches[index] = (TF_Output){operation, index};
  }
  const TF_Operation *target = operation;
  Ports ports = {feeds, op->inputs.count, fetches, *count, &target, 1};
  return session_run_ports(op->context->session, arena, &ports, op->inputs.items, *out_tensors);
}

void TFE_Execute(TFE_Op *op, TFE_TensorHandle **results, int *count, TF_Status *status) {
  Arena arena = {0};
  Tensor **tensors = NULL;
  if (!report(status, execute(op, &arena, count, &tensors))) {
    *count = 0;
  }
  bool holds_all = true;
  for (int index = 0; index < *count; index++) {
    results[index] = hold(tensors[index], NULL);
    holds_all &= results[index] != NULL;
  }
  for (; !holds_all && *count > 0; --*count) {
    TFE_DeleteTensorHandle(results[*count - 1]);
    report(status, status_out_of_memory());
  }
  arena_free(&arena);
}
