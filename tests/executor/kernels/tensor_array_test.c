/* TensorArrays, their gradient arrays, and stacks. */
#include "tests/support/script.h"

static Builder script;

#define OF_INT32 ATTRS(attr_type("dtype", DTYPE_INT32))

static Value text(const char *tensor) {
  return build_from_text(&script, tensor);
}

static Value flow(void) {
  return text("float32 0");
}

/* An array with one more attribute. All have the same name, which must not matter. */
static Value array_with(int size, Attr attr) {
  return build(&script, OP_TensorArrayV3, VALUES(build_int32(&script, size)),
               ATTRS(attr_type("dtype", DTYPE_INT32), attr_string("tensor_array_name", "a"), attr));
}

static Value array(int size) {
  return array_with(size, attr_bool("clear_after_read", true));
}

static void write_at(Value handle, int index, const char *element) {
  build_node(&script, OP_TensorArrayWriteV3,
             VALUES(handle, build_int32(&script, index), text(element), flow()), NO_ATTRS);
}

static Value read_at(Value handle, int index) {
  return build(&script, OP_TensorArrayReadV3, VALUES(handle, build_int32(&script, index), flow()),
               OF_INT32);
}

static Value gather(Value handle, const char *indices) {
  return build(&script, OP_TensorArrayGatherV3, VALUES(handle, text(indices), flow()), OF_INT32);
}

static Value concat(Value handle) {
  return build(&script, OP_TensorArrayConcatV3, VALUES(handle, flow()), OF_INT32);
}

static Value gradient(Value handle, const char *source) {
  return build(&script, OP_TensorArrayGradV3, VALUES(handle, flow()),
               ATTRS(attr_string("source", source)));
}

TEST(a_slot_is_written_once) {
  script_begin(&script);
  Value handle = array(2);
  write_at(handle, 1, "int32 1");
  write_at(handle, 1, "int32 2");
  assert_script_fails(&script, NO_VALUES, "index 1, which has already been written");
}

TEST(a_slot_is_read_once_unless_it_is_not_cleared) {
  script_begin(&script);
  Value handle = array(1);
  write_at(handle, 0, "int32 1");
  assert_script_fails(&script, VALUES(read_at(handle, 0), read_at(handle, 0)), "twice");
  script_begin(&script);
  handle = array_with(1, attr_bool("clear_after_read", false));
  write_at(handle, 0, "int32 1");
  assert_script(&script, VALUES(read_at(handle, 0), read_at(handle, 0)),
                TEXTS("int32 1", "int32 1"));
}

TEST(reads_can_be_marked_without_elements) {
  script_begin(&script);
  Value handle = array(3);
  build_node(&script, OP_MarkRead, VALUES(handle, text("int32 [0,2]")), NO_ATTRS);
  build_node(&script, OP_MarkRead, VALUES(handle, text("int32 2")), NO_ATTRS);
  assert_script_fails(&script, NO_VALUES, "index 2 twice");
}

TEST(only_a_dynamic_array_grows_and_unwritten_slots_are_zeros) {
  script_begin(&script);
  write_at(array(1), 1, "int32 1");
  assert_script_fails(&script, NO_VALUES, "index 1 is out of range");
  script_begin(&script);
  Value handle = array_with(0, attr_bool("dynamic_size", true));
  write_at(handle, 2, "int32 [1,2]");
  assert_script(&script, VALUES(gather(handle, "int32 [2,0]")), TEXTS("int32 [[1,2],[0,0]]"));
}

TEST(identical_shapes_are_enforced) {
  script_begin(&script);
  Value handle = array_with(2, attr_bool("identical_element_shapes", true));
  write_at(handle, 0, "int32 [1,2]");
  write_at(handle, 1, "int32 [1]");
  assert_script_fails(&script, NO_VALUES, "shape [1]");
}

TEST(an_empty_array_stacks_and_concatenates_by_its_element_shape) {
  script_begin(&script);
  Value handle = array_with(0, attr_shape("element_shape", &SHAPE(3, 5)));
  assert_script(&script, VALUES(gather(handle, "int32[0] []"), concat(handle)),
                TEXTS("int32[0,3,5] []", "int32[0,5] []"));
}

TEST(a_gradient_array_adds_its_writes_and_follows_the_forward_one) {
  script_begin(&script);
  Value handle = array_with(0, attr_bool("dynamic_size", true));
  write_at(handle, 0, "int32 [1]");
  write_at(handle, 1, "int32 [2,3]");
  write_at(gradient(handle, "first"), 0, "int32 [10]");
  write_at(handle, 2, "int32 [4]");
  build_node(
      &script, OP_TensorArrayScatterV3,
      VALUES(gradient(handle, "first"), text("int32 [0,2]"), text("int32 [[5],[6]]"), flow()),
      NO_ATTRS);
  Value first = concat(gradient(handle, "first"));
  Value second = concat(gradient(handle, "second"));
  Value batched =
      build(&script, OP_TensorArrayGradWithShape, VALUES(handle, flow(), text("int32 [1]")),
            ATTRS(attr_string("source", "b")));
  assert_script(&script, VALUES(first, second, read_at(batched, 1)),
                TEXTS("int32 [15,0,0,6]", "int32 [0,0,0,0]", "int32 [[0,0]]"));
}

TEST(the_gradient_of_a_split_leaves_out_later_slots) {
  script_begin(&script);
  Value handle = array_with(0, attr_bool("dynamic_size", true));
  build_node(&script, OP_TensorArraySplitV3,
             VALUES(handle, text("int32 [1,2,3]"), text("int64 [1,2]"), flow()), NO_ATTRS);
  write_at(handle, 2, "int32 [4]");
  Value twin = gradient(handle, "g");
  build_node(&script, OP_TensorArraySplitV3,
             VALUES(twin, text("int32 [5,6,7,8]"), text("int64 [1,2,1]"), flow()), NO_ATTRS);
  assert_script(&script, VALUES(concat(twin), concat(handle)),
                TEXTS("int32 [5,6,7]", "int32 [1,2,3,4]"));
}

TEST(a_closed_array_is_refused) {
  script_begin(&script);
  Value handle = array(1);
  build_node(&script, OP_TensorArrayCloseV3, VALUES(handle), NO_ATTRS);
  assert_script_fails(&script, VALUES(read_at(handle, 0)), "closed");
}

static Value new_stack(int most) {
  return build(&script, OP_StackV2, VALUES(build_int32(&script, most)),
               ATTRS(attr_type("elem_type", DTYPE_INT32), attr_string("stack_name", "s")));
}

static Value pop(Value stack) {
  return build(&script, OP_StackPopV2, VALUES(stack), ATTRS(attr_type("elem_type", DTYPE_INT32)));
}

TEST(stacks_of_one_name_are_apart) {
  script_begin(&script);
  Value first = new_stack(-1);
  Value second = new_stack(-1);
  build_binary(&script, OP_StackPushV2, first, text("int32 1"));
  build_binary(&script, OP_StackPushV2, first, text("int32 [2,3]"));
  build_binary(&script, OP_StackPushV2, second, text("int32 4"));
  Value top = pop(first);
  assert_script(&script, VALUES(top, pop(first), pop(second)),
                TEXTS("int32 [2,3]", "int32 1", "int32 4"));
}

TEST(a_stack_has_bounds_and_is_no_array) {
  script_begin(&script);
  assert_script_fails(&script, VALUES(pop(new_stack(-1))), "empty stack");
  script_begin(&script);
  build_binary(&script, OP_StackPushV2, new_stack(0), text("int32 1"));
  assert_script_fails(&script, NO_VALUES, "maximum of 0");
  script_begin(&script);
  assert_script_fails(&script, VALUES(read_at(new_stack(1), 0)), "holds a stack");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_slot_is_written_once),
      cmocka_unit_test(a_slot_is_read_once_unless_it_is_not_cleared),
      cmocka_unit_test(reads_can_be_marked_without_elements),
      cmocka_unit_test(only_a_dynamic_array_grows_and_unwritten_slots_are_zeros),
      cmocka_unit_test(identical_shapes_are_enforced),
      cmocka_unit_test(an_empty_array_stacks_and_concatenates_by_its_element_shape),
      cmocka_unit_test(a_gradient_array_adds_its_writes_and_follows_the_forward_one),
      cmocka_unit_test(the_gradient_of_a_split_leaves_out_later_slots),
      cmocka_unit_test(a_closed_array_is_refused),
      cmocka_unit_test(stacks_of_one_name_are_apart),
      cmocka_unit_test(a_stack_has_bounds_and_is_no_array),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
