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

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(one_op_runs_on_lists_of_any_length),
      cmocka_unit_test(a_variable_lasts_from_one_op_to_the_next),
      cmocka_unit_test(a_mistake_leaves_the_context_usable),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
