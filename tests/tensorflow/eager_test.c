/* Running one op at a time. */
#include "tensorflow/c/eager/c_api.h"
#include "tests/tensorflow/client.h"

static TFE_Context *open_context(Client *client) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_Context *context = TFE_NewContext(options, client->status);
  TFE_DeleteContextOptions(options);
  assert_succeeded(client);
  return context;
}

static TFE_TensorHandle *float_handle(Client *client, float value) {
  TF_Tensor *tensor = float_tensor(value);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, client->status);
  TF_DeleteTensor(tensor);
  return handle;
}

/* Deletes the op, and gives its result if it has one. */
static TFE_TensorHandle *execute(Client *client, TFE_Op *op) {
  TFE_TensorHandle *result = NULL;
  int count = 1;
  TFE_Execute(op, &result, &count, client->status);
  TFE_DeleteOp(op);
  return result;
}

/* Deletes the handle, and gives its last element. */
static float resolve(Client *client, TFE_TensorHandle *handle) {
  assert_succeeded(client);
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, client->status);
  float last = ((const float *)TF_TensorData(tensor))[TF_TensorElementCount(tensor) - 1];
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(handle);
  return last;
}

static TFE_Op *op_on_variable(Client *client, TFE_Context *context, const char *name,
                              TFE_TensorHandle *variable) {
  TFE_Op *op = TFE_NewOp(context, name, client->status);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpAddInput(op, variable, client->status);
  return op;
}

CLIENT_TEST(one_op_runs_on_lists_of_any_length) {
  TFE_Context *context = open_context(client);
  TFE_TensorHandle *parts[] = {float_handle(client, 1), float_handle(client, 2),
                               float_handle(client, 3)};
  for (int count = 1; count <= 3; count++) {
    TFE_Op *op = TFE_NewOp(context, "Pack", client->status);
    TFE_OpAddInputList(op, parts, count, client->status);
    TFE_TensorHandle *packed = execute(client, op);
    assert_succeeded(client);
    assert_int_equal(TFE_TensorHandleDataType(packed), TF_FLOAT);
    assert_int_equal(TFE_TensorHandleNumDims(packed, client->status), 1);
    assert_int_equal(TFE_TensorHandleDim(packed, 0, client->status), count);
    assert_true(resolve(client, packed) == (float)count);
  }
  for (int i = 0; i < 3; i++) {
    TFE_DeleteTensorHandle(parts[i]);
  }
  TFE_DeleteContext(context);
}

CLIENT_TEST(a_variable_lasts_from_one_op_to_the_next) {
  TFE_Context *context = open_context(client);
  TFE_Op *op = TFE_NewOp(context, "VarHandleOp", client->status);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, 0, client->status);
  TFE_OpSetAttrString(op, "shared_name", "total", 5);
  TFE_TensorHandle *variable = execute(client, op);
  assert_succeeded(client);
  TFE_TensorHandle *two = float_handle(client, 2);
  for (int i = 0; i < 3; i++) {
    op = op_on_variable(client, context, i == 0 ? "AssignVariableOp" : "AssignAddVariableOp",
                        variable);
    TFE_OpAddInput(op, two, client->status);
    assert_null(execute(client, op));
    assert_succeeded(client);
  }
  op = op_on_variable(client, context, "ReadVariableOp", variable);
  assert_true(resolve(client, execute(client, op)) == 6);
  TFE_DeleteTensorHandle(two);
  TFE_DeleteTensorHandle(variable);
  TFE_DeleteContext(context);
}

CLIENT_TEST(a_mistake_leaves_the_context_usable) {
  TFE_Context *context = open_context(client);
  assert_null(TFE_NewOp(context, "Absent", client->status));
  assert_code(client, TF_NOT_FOUND);
  TFE_TensorHandle *x = float_handle(client, 4);
  TFE_Op *op = TFE_NewOp(context, "LogicalNot", client->status);
  TFE_OpAddInput(op, x, client->status);
  assert_null(execute(client, op));
  assert_code(client, TF_INVALID_ARGUMENT);
  op = TFE_NewOp(context, "Sqrt", client->status);
  TFE_OpAddInput(op, x, client->status);
  assert_true(resolve(client, execute(client, op)) == 2);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
}

static TFE_TensorHandle *draw(Client *client, TFE_Context *context, int64_t seed) {
  TF_Tensor *no_sizes = TF_AllocateTensor(TF_INT32, (int64_t[]){0}, 1, 0);
  TFE_TensorHandle *shape = TFE_NewTensorHandle(no_sizes, client->status);
  TFE_Op *op = TFE_NewOp(context, "RandomUniform", client->status);
  TFE_OpAddInput(op, shape, client->status);
  TFE_OpSetAttrType(op, "T", TF_INT64); /* The input knows better. */
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrInt(op, "seed", seed);
  TFE_DeleteTensorHandle(shape);
  TF_DeleteTensor(no_sizes);
  return execute(client, op);
}

CLIENT_TEST(a_random_stream_outlasts_many_other_ops) {
  TFE_Context *context = open_context(client);
  float first = resolve(client, draw(client, context, 1));
  for (int seed = 2; seed < 2000; seed++) {
    assert_true(resolve(client, draw(client, context, seed)) != first);
  }
  float second = resolve(client, draw(client, context, 1));
  assert_true(second != first);
  TFE_ContextClearCaches(context);
  assert_true(resolve(client, draw(client, context, 1)) == first);
  assert_true(resolve(client, draw(client, context, 1)) == second);
  TFE_DeleteContext(context);
}

static void define_step(Client *client, TFE_Context *context, const char *op) {
  Client inner = client_open();
  TF_Output x = placeholder(&inner, "x");
  TF_Output y = unary(&inner, op, "y", x);
  TF_Function *function = TF_GraphToFunction(inner.graph, "step", 0, -1, NULL, 1, &x, 1, &y, NULL,
                                             NULL, NULL, client->status);
  TFE_ContextAddFunction(context, function, client->status);
  assert_succeeded(client);
  TF_DeleteFunction(function);
  client_close(&inner);
}

static float call_step(Client *client, TFE_Context *context, const char *name, float x) {
  TFE_TensorHandle *input = float_handle(client, x);
  TFE_Op *op = TFE_NewOp(context, name, client->status);
  TFE_OpAddInput(op, input, client->status);
  TFE_DeleteTensorHandle(input);
  if (strcmp(name, "step") != 0) {
    TFE_OpSetAttrFunctionName(op, "f", "step", 4);
    TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
    assert_int_equal(TFE_OpGetInputLength(op, "args", client->status), 1);
  }
  return resolve(client, execute(client, op));
}

CLIENT_TEST(a_function_can_be_called_and_replaced) {
  TFE_Context *context = open_context(client);
  define_step(client, context, "Square");
  assert_true(call_step(client, context, "step", 3) == 9);
  assert_true(call_step(client, context, "PartitionedCall", 4) == 16);
  TFE_ContextRemoveFunction(context, "step", client->status);
  assert_false(TFE_ContextHasFunction(context, "step"));
  define_step(client, context, "Neg");
  assert_true(call_step(client, context, "step", 3) == -3);
  assert_true(call_step(client, context, "PartitionedCall", 4) == -4);
  TFE_DeleteContext(context);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(one_op_runs_on_lists_of_any_length),
      cmocka_unit_test(a_variable_lasts_from_one_op_to_the_next),
      cmocka_unit_test(a_mistake_leaves_the_context_usable),
      cmocka_unit_test(a_random_stream_outlasts_many_other_ops),
      cmocka_unit_test(a_function_can_be_called_and_replaced),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
