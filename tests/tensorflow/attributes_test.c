/* Each kind of attribute is read back as it was set. A name that starts with an underscore suits
 * any op. */
#include "tests/tensorflow/client.h"

/* A TensorShapeProto of [2,-1]. */
static const char shape_proto[] = "\x12\x02\x08\x02"
                                  "\x12\x0b\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
enum { SHAPE_PROTO_SIZE = sizeof shape_proto - 1 };

static TF_OperationDescription *begin(Client *client) {
  return TF_NewOperation(client->graph, "NoOp", "holder");
}

static void assert_metadata(Client *client, TF_Operation *operation, const char *name,
                            TF_AttrType type, int64_t list_size, int64_t total_size) {
  TF_AttrMetadata metadata = TF_OperationGetAttrMetadata(operation, name, client->status);
  assert_succeeded(client);
  assert_int_equal(metadata.type, type);
  assert_int_equal(metadata.is_list, list_size >= 0);
  assert_int_equal(metadata.list_size, list_size);
  assert_int_equal(metadata.total_size, total_size);
}

/* Deletes the buffer. */
static void assert_bytes(TF_Buffer *buffer, const char *expected, size_t size) {
  assert_int_equal(buffer->length, size);
  assert_memory_equal(buffer->data, expected, size);
  TF_DeleteBuffer(buffer);
}

CLIENT_TEST(single_values) {
  TF_OperationDescription *description = begin(client);
  TF_SetAttrInt(description, "_int", INT64_MIN);
  TF_SetAttrFloat(description, "_float", 0.25F);
  TF_SetAttrBool(description, "_bool", 1);
  TF_SetAttrType(description, "_type", TF_INT64);
  TF_Operation *holder = finish(client, description).oper;

  int64_t integer = 0;
  float real = 0;
  unsigned char flag = 0;
  TF_DataType type = TF_FLOAT;
  TF_OperationGetAttrInt(holder, "_int", &integer, client->status);
  TF_OperationGetAttrFloat(holder, "_float", &real, client->status);
  TF_OperationGetAttrBool(holder, "_bool", &flag, client->status);
  TF_OperationGetAttrType(holder, "_type", &type, client->status);
  assert_true(integer == INT64_MIN && real == 0.25F && flag == 1 && type == TF_INT64);
  assert_metadata(client, holder, "_float", TF_ATTR_FLOAT, -1, -1);

  TF_OperationGetAttrInt(holder, "_float", &integer, client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
  TF_OperationGetAttrMetadata(holder, "_absent", client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
}

CLIENT_TEST(lists_fill_no_more_than_the_room_given) {
  TF_OperationDescription *description = begin(client);
  TF_SetAttrIntList(description, "_ints", (int64_t[]){4, -5, 6}, 3);
  TF_SetAttrFloatList(description, "_floats", (float[]){0.5F, 2}, 2);
  TF_SetAttrBoolList(description, "_bools", (unsigned char[]){0, 1}, 2);
  TF_SetAttrTypeList(description, "_types", (TF_DataType[]){TF_BOOL, TF_STRING}, 2);
  TF_Operation *holder = finish(client, description).oper;

  int64_t integers[3] = {0};
  float reals[2] = {0};
  unsigned char flags[2] = {1, 0};
  TF_DataType types[2] = {0};
  TF_OperationGetAttrIntList(holder, "_ints", integers, 2, client->status);
  TF_OperationGetAttrFloatList(holder, "_floats", reals, 2, client->status);
  TF_OperationGetAttrBoolList(holder, "_bools", flags, 2, client->status);
  TF_OperationGetAttrTypeList(holder, "_types", types, 2, client->status);
  assert_true(integers[0] == 4 && integers[1] == -5 && integers[2] == 0);
  assert_true(reals[0] == 0.5F && reals[1] == 2);
  assert_true(flags[0] == 0 && flags[1] == 1);
  assert_true(types[0] == TF_BOOL && types[1] == TF_STRING);
  assert_metadata(client, holder, "_ints", TF_ATTR_INT, 3, -1);
}

CLIENT_TEST(strings_hold_any_bytes) {
  TF_OperationDescription *description = begin(client);
  TF_SetAttrStringList(description, "_texts", (const void *[]){"a\0b", "cd"}, (size_t[]){3, 2}, 2);
  TF_Operation *holder = finish(client, description).oper;
  assert_metadata(client, holder, "_texts", TF_ATTR_STRING, 2, 5);

  void *texts[2];
  size_t lengths[2];
  char storage[5];
  TF_OperationGetAttrStringList(holder, "_texts", texts, lengths, 2, storage, 5, client->status);
  assert_succeeded(client);
  assert_true(lengths[0] == 3 && lengths[1] == 2);
  assert_memory_equal(texts[0], "a\0b", 3);
  assert_memory_equal(texts[1], "cd", 2);
  TF_OperationGetAttrStringList(holder, "_texts", texts, lengths, 2, storage, 4, client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
}

CLIENT_TEST(shapes_may_be_unknown_in_part_or_whole) {
  TF_OperationDescription *description = begin(client);
  const int64_t *given[] = {(int64_t[]){2, -1}, NULL, (int64_t[]){7}};
  TF_SetAttrShapeList(description, "_shapes", given, (int[]){2, -1, 1}, 3);
  TF_Operation *holder = finish(client, description).oper;
  assert_metadata(client, holder, "_shapes", TF_ATTR_SHAPE, 3, 3);

  int64_t *dims[3];
  int ranks[3];
  int64_t storage[3];
  TF_OperationGetAttrShapeList(holder, "_shapes", dims, ranks, 3, storage, 3, client->status);
  assert_succeeded(client);
  assert_true(ranks[0] == 2 && ranks[1] == -1 && ranks[2] == 1);
  assert_true(dims[0][0] == 2 && dims[0][1] == -1 && dims[2][0] == 7);
  TF_OperationGetAttrShapeList(holder, "_shapes", dims, ranks, 3, storage, 2, client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
}

CLIENT_TEST(shapes_travel_as_protocol_buffers) {
  TF_OperationDescription *description = begin(client);
  TF_SetAttrTensorShapeProto(description, "_bad", "\x12\x09", 2, client->status);
  assert_code(client, TF_INVALID_ARGUMENT);
  TF_SetAttrTensorShapeProto(description, "_shape", shape_proto, SHAPE_PROTO_SIZE, client->status);
  TF_SetAttrTensorShapeProtoList(description, "_shapes", (const void *[]){"", shape_proto},
                                 (size_t[]){0, SHAPE_PROTO_SIZE}, 2, client->status);
  TF_Operation *holder = finish(client, description).oper;

  int64_t dims[2];
  TF_OperationGetAttrShape(holder, "_shape", dims, 2, client->status);
  assert_true(dims[0] == 2 && dims[1] == -1);
  TF_Buffer *buffer = TF_NewBuffer();
  TF_OperationGetAttrTensorShapeProto(holder, "_shape", buffer, client->status);
  assert_bytes(buffer, shape_proto, SHAPE_PROTO_SIZE);
  TF_Buffer *buffers[2];
  TF_OperationGetAttrTensorShapeProtoList(holder, "_shapes", buffers, 2, client->status);
  assert_succeeded(client);
  assert_bytes(buffers[0], "", 0);
  assert_bytes(buffers[1], shape_proto, SHAPE_PROTO_SIZE);
}

CLIENT_TEST(tensors_are_copied_both_ways) {
  TF_OperationDescription *description = begin(client);
  TF_Tensor *tensors[] = {float_tensor(1), float_tensor(2)};
  TF_SetAttrTensorList(description, "_tensors", tensors, 2, client->status);
  TF_DeleteTensor(tensors[0]);
  TF_DeleteTensor(tensors[1]);
  TF_Operation *holder = finish(client, description).oper;

  for (int round = 0; round < 2; round++) {
    TF_OperationGetAttrTensorList(holder, "_tensors", tensors, 2, client->status);
    assert_succeeded(client);
    for (int i = 0; i < 2; i++) {
      float *element = TF_TensorData(tensors[i]);
      assert_true(*element == (float)(i + 1));
      *element = -1;
      TF_DeleteTensor(tensors[i]);
    }
  }
}

CLIENT_TEST(any_value_travels_as_a_protocol_buffer) {
  static const char seven[] = "\x18\x07";
  TF_OperationDescription *description = begin(client);
  TF_SetAttrValueProto(description, "_int", seven, 2, client->status);
  TF_Operation *holder = finish(client, description).oper;

  int64_t integer = 0;
  TF_OperationGetAttrInt(holder, "_int", &integer, client->status);
  assert_int_equal(integer, 7);
  TF_Buffer *buffer = TF_NewBuffer();
  TF_OperationGetAttrValueProto(holder, "_int", buffer, client->status);
  assert_bytes(buffer, seven, 2);
}

CLIENT_TEST(defaults_and_types_of_inputs_are_filled_in) {
  TF_Output x = placeholder(client, "x");
  TF_Operation *product = binary(client, "MatMul", "product", x, x).oper;
  unsigned char transposes = 1;
  TF_DataType type = TF_INT32;
  TF_OperationGetAttrBool(product, "transpose_a", &transposes, client->status);
  TF_OperationGetAttrType(product, "T", &type, client->status);
  assert_true(transposes == 0 && type == TF_FLOAT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(single_values),
      cmocka_unit_test(lists_fill_no_more_than_the_room_given),
      cmocka_unit_test(strings_hold_any_bytes),
      cmocka_unit_test(shapes_may_be_unknown_in_part_or_whole),
      cmocka_unit_test(shapes_travel_as_protocol_buffers),
      cmocka_unit_test(tensors_are_copied_both_ways),
      cmocka_unit_test(any_value_travels_as_a_protocol_buffer),
      cmocka_unit_test(defaults_and_types_of_inputs_are_filled_in),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
