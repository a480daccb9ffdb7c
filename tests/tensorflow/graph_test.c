/* Reading a graph's structure, and importing one graph into another. */
#include "tests/tensorflow/client.h"

/* A GraphDef of y = x * three, which waits for `ready`. */
static TF_Buffer *tripling_graph(void) {
  Client client = client_open();
  TF_Output ready = finish(&client, TF_NewOperation(client.graph, "NoOp", "ready"));
  TF_Output x = placeholder(&client, "x");
  TF_Output three = constant(&client, "three", 3);
  TF_OperationDescription *description = TF_NewOperation(client.graph, "Mul", "y");
  TF_AddInput(description, x);
  TF_AddInput(description, three);
  TF_AddControlInput(description, ready.oper);
  finish(&client, description);
  TF_Buffer *buffer = TF_NewBuffer();
  TF_GraphToGraphDef(client.graph, buffer, client.status);
  assert_succeeded(&client);
  client_close(&client);
  return buffer;
}

/* Imports that graph, and deletes the options. */
static TF_ImportGraphDefResults *import_tripling(Client *client,
                                                 TF_ImportGraphDefOptions *options) {
  TF_Buffer *buffer = tripling_graph();
  TF_ImportGraphDefResults *results =
      TF_GraphImportGraphDefWithResults(client->graph, buffer, options, client->status);
  TF_DeleteBuffer(buffer);
  TF_DeleteImportGraphDefOptions(options);
  return results;
}

static int count_operations(Client *client) {
  int count = 0;
  for (size_t position = 0; TF_GraphNextOperation(client->graph, &position);) {
    count++;
  }
  return count;
}

static TF_Operation *only_control_input(TF_Output output) {
  TF_Operation *control = NULL;
  assert_int_equal(TF_OperationGetControlInputs(output.oper, &control, 1), 1);
  return control;
}

CLIENT_TEST(lists_of_inputs_and_outputs_tell_their_lengths) {
  TF_Output x = placeholder(client, "x");
  TF_OperationDescription *description = TF_NewOperation(client->graph, "IdentityN", "all");
  TF_AddInputList(description, (TF_Output[]){x, x, x}, 3);
  TF_Operation *all = finish(client, description).oper;
  assert_int_equal(TF_OperationInputListLength(all, "input", client->status), 3);
  assert_int_equal(TF_OperationOutputListLength(all, "output", client->status), 3);
  assert_int_equal(TF_OperationOutputNumConsumers(x), 3);
  TF_OperationInputListLength(all, "absent", client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
}

CLIENT_TEST(a_refused_operation_leaves_no_trace) {
  TF_Output x = placeholder(client, "x");
  TF_OperationDescription *description = TF_NewOperation(client->graph, "LogicalNot", "y");
  TF_AddInput(description, x);
  assert_null(TF_FinishOperation(description, client->status));
  assert_code(client, TF_INVALID_ARGUMENT);
  assert_int_equal(TF_OperationOutputNumConsumers(x), 0);
  assert_true(evaluate(client, unary(client, "Neg", "y", x), x, 2) == -2);
}

CLIENT_TEST(rewiring_an_edge_moves_its_use) {
  TF_Output x = placeholder(client, "x");
  TF_Output two = constant(client, "two", 2);
  TF_Output sum = binary(client, "AddV2", "sum", x, x);
  TF_UpdateEdge(client->graph, two, (TF_Input){sum.oper, 1}, client->status);
  assert_succeeded(client);
  assert_int_equal(TF_OperationOutputNumConsumers(x), 1);
  assert_int_equal(TF_OperationOutputNumConsumers(two), 1);
  assert_true(evaluate(client, sum, x, 5) == 7);
}

CLIENT_TEST(a_constant_expression_is_evaluated_without_a_session) {
  TF_Output square = unary(client, "Square", "square", constant(client, "three", 3));
  TF_Output sum = binary(client, "AddV2", "sum", square, placeholder(client, "x"));
  TF_Tensor *value = NULL;
  assert_false(TF_TryEvaluateConstant(client->graph, sum, &value, client->status));
  assert_succeeded(client);
  assert_true(TF_TryEvaluateConstant(client->graph, square, &value, client->status));
  assert_true(*(const float *)TF_TensorData(value) == 9);
  TF_DeleteTensor(value);
}

CLIENT_TEST(a_graph_tells_its_versions_and_its_ops) {
  TF_Buffer *versions = TF_NewBuffer();
  TF_GraphVersions(client->graph, versions, client->status);
  assert_true(versions->length > 1 && *(const char *)versions->data == 8); /* The producer. */
  TF_DeleteBuffer(versions);

  TF_Buffer *definition = TF_NewBuffer();
  TF_GraphGetOpDef(client->graph, "Absent", definition, client->status);
  assert_code(client, TF_NOT_FOUND);
  TF_GraphGetOpDef(client->graph, "Tanh", definition, client->status);
  assert_succeeded(client);
  assert_memory_equal(definition->data, "\x0a\x04Tanh", 6);
  TF_DeleteBuffer(definition);
}

CLIENT_TEST(an_import_maps_inputs_and_returns_what_is_asked_for) {
  TF_Output input = placeholder(client, "input");
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "part");
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/device:CPU:0");
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, input);
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, input);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "three");
  assert_int_equal(TF_ImportGraphDefOptionsNumReturnOutputs(options), 1);
  assert_int_equal(TF_ImportGraphDefOptionsNumReturnOperations(options), 1);
  TF_ImportGraphDefResults *results = import_tripling(client, options);
  assert_succeeded(client);

  int count = 0;
  TF_Output *outputs = NULL;
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  assert_int_equal(count, 1);
  assert_true(evaluate(client, outputs[0], input, 2) == 6);
  TF_Operation **operations = NULL;
  TF_ImportGraphDefResultsReturnOperations(results, &count, &operations);
  assert_int_equal(count, 1);
  assert_string_equal(TF_OperationName(operations[0]), "part/three");
  assert_string_equal(TF_OperationDevice(operations[0]), "/device:CPU:0");
  const char **names = NULL;
  int *indices = NULL;
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
  assert_true(count == 1 && indices[0] == 2);
  assert_string_equal(names[0], "absent");
  TF_DeleteImportGraphDefResults(results);
}

CLIENT_TEST(an_import_adds_and_remaps_control_inputs) {
  TF_Output first = finish(client, TF_NewOperation(client->graph, "NoOp", "first"));
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "remapped");
  TF_ImportGraphDefOptionsRemapControlDependency(options, "ready", first.oper);
  TF_DeleteImportGraphDefResults(import_tripling(client, options));
  TF_Operation *waiting = NULL;
  assert_int_equal(TF_OperationNumControlOutputs(first.oper), 1);
  assert_int_equal(TF_OperationGetControlOutputs(first.oper, &waiting, 1), 1);
  assert_string_equal(TF_OperationName(waiting), "remapped/y");

  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddControlDependency(options, first.oper);
  TF_DeleteImportGraphDefResults(import_tripling(client, options));
  assert_ptr_equal(only_control_input(output_named(client, "three")), first.oper);
}

CLIENT_TEST(names_that_collide_are_refused_or_numbered) {
  TF_Output taken = constant(client, "y", 1);
  assert_null(import_tripling(client, TF_NewImportGraphDefOptions()));
  assert_code(client, TF_INVALID_ARGUMENT);
  assert_int_equal(count_operations(client), 1);

  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
  TF_DeleteImportGraphDefResults(import_tripling(client, options));
  assert_ptr_equal(output_named(client, "y").oper, taken.oper);
  assert_true(evaluate(client, output_named(client, "y_1"), output_named(client, "x"), 2) == 6);

  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "x");
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  TF_DeleteImportGraphDefResults(import_tripling(client, options));
  assert_string_equal(TF_OperationName(only_control_input(output_named(client, "x_1/y"))),
                      "x_1/ready");
}

CLIENT_TEST(a_function_keeps_its_attributes_in_its_encoding) {
  TF_Output x = placeholder(client, "x");
  TF_Output y = unary(client, "Neg", "y", x);
  TF_Function *function = TF_GraphToFunction(client->graph, "negate", 0, -1, NULL, 1, &x, 1, &y,
                                             NULL, NULL, NULL, client->status);
  assert_succeeded(client);
  TF_FunctionSetAttrValueProto(function, "_noinline", "\x28\x01", 2, client->status);
  TF_Buffer *encoded = TF_NewBuffer();
  TF_FunctionToFunctionDef(function, encoded, client->status);
  TF_DeleteFunction(function);
  function = TF_FunctionImportFunctionDef(encoded->data, encoded->length, client->status);
  TF_DeleteBuffer(encoded);

  TF_Buffer *value = TF_NewBuffer();
  TF_FunctionGetAttrValueProto(function, "_absent", value, client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
  TF_FunctionGetAttrValueProto(function, "_noinline", value, client->status);
  assert_int_equal(value->length, 2);
  assert_memory_equal(value->data, "\x28\x01", 2);
  TF_DeleteBuffer(value);

  TF_GraphCopyFunction(client->graph, function, NULL, client->status);
  TF_DeleteFunction(function);
  assert_true(evaluate(client, unary(client, "negate", "call", y), x, 4) == 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lists_of_inputs_and_outputs_tell_their_lengths),
      cmocka_unit_test(a_refused_operation_leaves_no_trace),
      cmocka_unit_test(rewiring_an_edge_moves_its_use),
      cmocka_unit_test(a_constant_expression_is_evaluated_without_a_session),
      cmocka_unit_test(a_graph_tells_its_versions_and_its_ops),
      cmocka_unit_test(an_import_maps_inputs_and_returns_what_is_asked_for),
      cmocka_unit_test(an_import_adds_and_remaps_control_inputs),
      cmocka_unit_test(names_that_collide_are_refused_or_numbered),
      cmocka_unit_test(a_function_keeps_its_attributes_in_its_encoding),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
