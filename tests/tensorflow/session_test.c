/* Sessions, tensors, and the gradients of loops. */
#include <stdlib.h>

#include "tests/tensorflow/client.h"

/* Multiplies 1 by `factor` while the product is under 50. */
static TF_Output power_loop(Client *client, TF_Output factor) {
  TF_Output initial[] = {constant(client, "one", 1), factor};
  TF_WhileParams loop = TF_NewWhile(client->graph, initial, 2, client->status);
  Client condition = {loop.cond_graph, client->status};
  Client body = {loop.body_graph, client->status};
  loop.name = "power";
  loop.cond_output =
      binary(&condition, "Less", "less", loop.cond_inputs[0], constant(&condition, "bound", 50));
  loop.body_outputs[0] = binary(&body, "Mul", "next", loop.body_inputs[0], loop.body_inputs[1]);
  loop.body_outputs[1] = loop.body_inputs[1];
  TF_Output results[2];
  TF_FinishWhile(&loop, client->status, results);
  assert_succeeded(client);
  return results[0];
}

static void count_release(void *data, size_t size, void *count) {
  (void)data;
  (void)size;
  ++*(int *)count;
}

CLIENT_TEST(a_loop_has_first_and_second_derivatives) {
  TF_Output x = placeholder(client, "x");
  TF_Output power = power_loop(client, x);
  TF_Output slope;
  TF_Output curvature;
  TF_AddGradients(client->graph, &power, 1, &x, 1, NULL, client->status, &slope);
  assert_succeeded(client);
  TF_AddGradients(client->graph, &slope, 1, &x, 1, NULL, client->status, &curvature);
  assert_succeeded(client);
  assert_true(evaluate(client, power, x, 3) == 81);
  assert_true(evaluate(client, slope, x, 3) == 108);
  assert_true(evaluate(client, curvature, x, 4) == 24);
}

CLIENT_TEST(a_gradient_takes_a_seed_and_a_prefix_that_is_free) {
  TF_Output x = placeholder(client, "x");
  TF_Output y = unary(client, "Square", "y", x);
  TF_Output seed = constant(client, "seed", 10);
  TF_Output slope;
  TF_AddGradientsWithPrefix(client->graph, "slope", &y, 1, &x, 1, &seed, client->status, &slope);
  assert_succeeded(client);
  assert_memory_equal(TF_OperationName(slope.oper), "slope/", 6);
  assert_true(evaluate(client, slope, x, 3) == 60);
  TF_AddGradientsWithPrefix(client->graph, "slope", &y, 1, &x, 1, &seed, client->status, &slope);
  assert_code(client, TF_INVALID_ARGUMENT);
}

CLIENT_TEST(a_configured_timeout_stops_an_endless_loop) {
  static const char one_thread_and_50_ms[] = "\x10\x01\x58\x32";
  TF_Output x = placeholder(client, "x");
  TF_Output power = power_loop(client, x);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, one_thread_and_50_ms, 3, client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
  TF_SetConfig(options, one_thread_and_50_ms, 4, client->status);
  client->session = TF_NewSession(client->graph, options, client->status);
  TF_DeleteSessionOptions(options);
  evaluate(client, power, x, 1);
  assert_code(client, TF_DEADLINE_EXCEEDED);
}

CLIENT_TEST(the_environment_must_name_a_native_mode) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  setenv("WHORL_NATIVE", "sometimes", 1);
  assert_null(TF_NewSession(client->graph, options, client->status));
  assert_code(client, TF_INVALID_ARGUMENT);
  setenv("WHORL_NATIVE", "auto", 1);
  client->session = TF_NewSession(client->graph, options, client->status);
  unsetenv("WHORL_NATIVE");
  TF_DeleteSessionOptions(options);
  assert_succeeded(client);
}

CLIENT_TEST(a_closed_session_runs_nothing) {
  TF_Output x = placeholder(client, "x");
  TF_Output y = unary(client, "Neg", "y", x);
  TF_CloseSession(session_of(client), client->status);
  evaluate(client, y, x, 1);
  assert_code(client, TF_CANCELLED);
}

CLIENT_TEST(the_first_device_is_the_cpu) {
  TF_DeviceList *devices = TF_SessionListDevices(session_of(client), client->status);
  assert_string_equal(TF_DeviceListName(devices, 0, client->status),
                      "/job:localhost/replica:0/task:0/device:CPU:0");
  assert_string_equal(TF_DeviceListType(devices, 0, client->status), "CPU");
  assert_true(TF_DeviceListMemoryBytes(devices, 0, client->status) > 0);
  assert_true(TF_DeviceListIncarnation(devices, 0, client->status) != 0);
  assert_null(TF_DeviceListName(devices, TF_DeviceListCount(devices), client->status));
  assert_code(client, TF_INVALID_ARGUMENT);
  TF_DeleteDeviceList(devices);
}

CLIENT_TEST(a_bitcast_shares_memory_which_is_released_once) {
  _Alignas(64) float elements[] = {1, -2};
  int releases = 0;
  TF_Tensor *floats = TF_NewTensor(TF_FLOAT, (int64_t[]){2}, 1, elements, sizeof elements,
                                   count_release, &releases);
  TF_Tensor *bits = float_tensor(0);
  TF_TensorBitcastFrom(floats, TF_UINT32, bits, (int64_t[]){3}, 1, client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
  TF_TensorBitcastFrom(floats, TF_UINT32, bits, (int64_t[]){2, 1}, 2, client->status);
  assert_succeeded(client);
  TF_DeleteTensor(floats);
  assert_int_equal(releases, 0);
  assert_int_equal(TF_NumDims(bits), 2);
  assert_int_equal(((const uint32_t *)TF_TensorData(bits))[1], 0xc0000000);
  TF_DeleteTensor(bits);
  assert_int_equal(releases, 1);
}

CLIENT_TEST(short_and_long_strings_pass_through_a_run) {
  static const char *const texts[] = {"short", "too long to lie inside a string's own 24 bytes"};
  TF_OperationDescription *description = TF_NewOperation(client->graph, "Placeholder", "texts");
  TF_SetAttrType(description, "dtype", TF_STRING);
  TF_Output feed = finish(client, description);
  TF_Output fetch = unary(client, "Identity", "same", feed);
  TF_Tensor *fed = TF_AllocateTensor(TF_STRING, (int64_t[]){2}, 1, 2 * sizeof(TF_TString));
  TF_TString *strings = TF_TensorData(fed);
  for (int i = 0; i < 2; i++) {
    TF_StringInit(&strings[i]);
    TF_StringCopy(&strings[i], texts[i], strlen(texts[i]));
  }
  TF_Tensor *fetched = NULL;
  TF_SessionRun(session_of(client), NULL, &feed, &fed, 1, &fetch, &fetched, 1, NULL, 0, NULL,
                client->status);
  assert_succeeded(client);
  for (int i = 0; i < 2; i++) {
    const TF_TString *result = (const TF_TString *)TF_TensorData(fetched) + i;
    assert_int_equal(TF_StringGetSize(result), strlen(texts[i]));
    assert_memory_equal(TF_StringGetDataPointer(result), texts[i], strlen(texts[i]));
    TF_StringDealloc(&strings[i]);
  }
  TF_DeleteTensor(fetched);
  TF_DeleteTensor(fed);
}

CLIENT_TEST(what_whorl_lacks_is_reported_as_unimplemented) {
  assert_null(TF_LoadLibrary("libabsent.so", client->status));
  assert_code(client, TF_UNIMPLEMENTED);
  assert_null(TF_GetRegisteredKernelsForOp("Neg", client->status));
  assert_code(client, TF_UNIMPLEMENTED);
}

/* Fetches one part, after perhaps feeding one value. Gives -1 if it fails. */
static float run_part(Client *client, const char *handle, const TF_Output *feed, TF_Output fetch) {
  TF_Tensor *value = float_tensor(10);
  TF_Tensor *result = NULL;
  TF_SessionPRun(session_of(client), handle, feed, &value, feed != NULL, &fetch, &result, 1, NULL,
                 0, client->status);
  float got = result ? *(const float *)TF_TensorData(result) : -1;
  TF_DeleteTensor(value);
  TF_DeleteTensor(result);
  return got;
}

CLIENT_TEST(a_partial_run_runs_nothing_twice) {
  TF_OperationDescription *description = TF_NewOperation(client->graph, "VariableV2", "count");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", NULL, 0);
  TF_Output count = finish(client, description);
  TF_Output x = placeholder(client, "x");
  assert_true(evaluate(client, binary(client, "Assign", "reset", count, x), x, 0) == 0);
  TF_Output counted = binary(client, "AssignAdd", "counted", count, constant(client, "one", 1));
  description = TF_NewOperation(client->graph, "Add", "later");
  TF_AddInput(description, counted);
  TF_AddInput(description, x);
  TF_AddControlInput(description, counted.oper);
  TF_Output fetches[] = {unary(client, "Square", "sooner", counted), finish(client, description)};
  const char *handle = NULL;
  TF_SessionPRunSetup(session_of(client), &x, 1, fetches, 2, NULL, 0, &handle, client->status);
  assert_true(run_part(client, handle, NULL, fetches[0]) == 1);
  assert_true(run_part(client, handle, NULL, fetches[0]) == -1);
  assert_code(client, TF_INVALID_ARGUMENT);
  assert_true(run_part(client, handle, &x, fetches[1]) == 11);
  TF_DeletePRunHandle(handle);
  assert_true(evaluate(client, count, x, 0) == 1);
}

static void read_file(Client *client) {
  TF_Output contents = output_named(client, "contents");
  TF_Tensor *result = NULL;
  TF_SessionRun(session_of(client), NULL, NULL, NULL, 0, &contents, &result, 1, NULL, 0, NULL,
                client->status);
  TF_DeleteTensor(result);
}

CLIENT_TEST(a_path_is_allowed_if_the_program_built_it_but_not_once_it_is_imported) {
  TF_Tensor *path = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringInit(TF_TensorData(path));
  TF_StringCopy(TF_TensorData(path), "README.md", strlen("README.md"));
  TF_OperationDescription *description = TF_NewOperation(client->graph, "Const", "path");
  TF_SetAttrType(description, "dtype", TF_STRING);
  TF_SetAttrTensor(description, "value", path, client->status);
  TF_DeleteTensor(path);
  unary(client, "ReadFile", "contents", finish(client, description));
  read_file(client);
  assert_succeeded(client);

  Client stranger = client_open();
  TF_Buffer *bytes = TF_NewBuffer();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphToGraphDef(client->graph, bytes, client->status);
  TF_GraphImportGraphDef(stranger.graph, bytes, options, stranger.status);
  read_file(&stranger);
  assert_code(&stranger, TF_PERMISSION_DENIED);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(bytes);
  client_close(&stranger);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_loop_has_first_and_second_derivatives),
      cmocka_unit_test(a_gradient_takes_a_seed_and_a_prefix_that_is_free),
      cmocka_unit_test(a_configured_timeout_stops_an_endless_loop),
      cmocka_unit_test(the_environment_must_name_a_native_mode),
      cmocka_unit_test(a_closed_session_runs_nothing),
      cmocka_unit_test(the_first_device_is_the_cpu),
      cmocka_unit_test(a_bitcast_shares_memory_which_is_released_once),
      cmocka_unit_test(short_and_long_strings_pass_through_a_run),
      cmocka_unit_test(what_whorl_lacks_is_reported_as_unimplemented),
      cmocka_unit_test(a_partial_run_runs_nothing_twice),
      cmocka_unit_test(a_path_is_allowed_if_the_program_built_it_but_not_once_it_is_imported),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
