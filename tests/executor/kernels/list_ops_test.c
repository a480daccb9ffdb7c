/* The ops on lists and optionals, and what their shape rules know. */
#include "tests/support/script.h"

static Builder script;

#define OF_INT32 ATTRS(attr_type("element_dtype", DTYPE_INT32))

static Value text(const char *tensor) {
  return build_from_text(&script, tensor);
}

static Value any_shape(void) {
  return build_int32(&script, -1);
}

static Value empty(const char *shape, int most) {
  return build(&script, OP_EmptyTensorList, VALUES(text(shape), build_int32(&script, most)),
               OF_INT32);
}

static Value reserve(const char *shape, int length) {
  return build(&script, OP_TensorListReserve, VALUES(text(shape), build_int32(&script, length)),
               OF_INT32);
}

static Value unstack(const char *tensor) {
  return build_binary(&script, OP_TensorListFromTensor, text(tensor), any_shape());
}

static Value push(Value list, Value element) {
  return build_binary(&script, OP_TensorListPushBack, list, element);
}

static Value pop(Value list, DType dtype) {
  Attrs attrs = ATTRS(attr_type("element_dtype", dtype));
  return node_output(build_node(&script, OP_TensorListPopBack, VALUES(list, any_shape()), attrs),
                     1);
}

static Value set_with(Value list, int index, const char *element, Attrs attrs) {
  return build(&script, OP_TensorListSetItem,
               VALUES(list, build_int32(&script, index), text(element)), attrs);
}

static Value set(Value list, int index, const char *element) {
  return set_with(list, index, element, NO_ATTRS);
}

static Value get(Value list, int index) {
  return build(&script, OP_TensorListGetItem,
               VALUES(list, build_int32(&script, index), any_shape()), OF_INT32);
}

static Value stack(Value list) {
  return build(&script, OP_TensorListStack, VALUES(list, any_shape()), OF_INT32);
}

static Node *concat(Value list, const char *lengths) {
  return build_node(&script, OP_TensorListConcatV2, VALUES(list, any_shape(), text(lengths)),
                    OF_INT32);
}

TEST(a_push_or_a_set_leaves_the_original_as_it_was) {
  script_begin(&script);
  Value list = unstack("int32 [1,2]");
  Value first = push(list, text("int32 3"));
  Value second = push(list, text("int32 4"));
  Value third = set(first, 0, "int32 9");
  assert_script(&script, VALUES(stack(list), stack(first), stack(second), stack(third)),
                TEXTS("int32 [1,2]", "int32 [1,2,3]", "int32 [1,2,4]", "int32 [9,2,3]"));
}

TEST(bounds_are_checked) {
  script_begin(&script);
  Value full = push(empty("int32 []", 1), text("int32 1"));
  assert_script_fails(&script, VALUES(push(full, text("int32 2"))), "maximum of 1");
  script_begin(&script);
  assert_script_fails(&script, VALUES(pop(empty("int32 []", -1), DTYPE_INT32)), "empty list");
  script_begin(&script);
  assert_script_fails(&script, VALUES(get(unstack("int32 [1,2]"), -1)), "index -1");
  script_begin(&script);
  assert_script_fails(&script, VALUES(set(unstack("int32 [1,2]"), 2, "int32 0")), "index 2");
  script_begin(&script);
  assert_script_fails(&script, VALUES(reserve("int32 []", -2)), "-2 elements");
}

TEST(types_and_shapes_are_checked) {
  script_begin(&script);
  assert_script_fails(&script, VALUES(push(empty("int32 -1", -1), text("float32 1"))), "float32");
  script_begin(&script);
  assert_script_fails(&script, VALUES(push(empty("int32 [2]", -1), text("int32 [1]"))), "[1]");
  script_begin(&script);
  assert_script_fails(&script, VALUES(stack(push(unstack("int32 [1]"), text("int32 [1]")))),
                      "element 1");
}

TEST(a_set_may_grow_the_list_or_refuse_a_second_write) {
  script_begin(&script);
  Attrs grows = ATTRS(attr_bool("resize_if_index_out_of_bounds", true));
  assert_script(&script, VALUES(stack(set_with(unstack("int32 [1]"), 3, "int32 4", grows))),
                TEXTS("int32 [1,0,0,4]"));
  script_begin(&script);
  Attrs once = ATTRS(attr_bool("_write_once", true));
  Value list = set_with(reserve("int32 []", 2), 1, "int32 4", once);
  assert_script_fails(&script, VALUES(set_with(list, 1, "int32 5", once)), "already been written");
}

TEST(unset_slots_take_their_shape_from_the_declaration_or_a_neighbour) {
  script_begin(&script);
  Value list = set(reserve("int32 -1", 2), 1, "int32 [5,6]");
  assert_script(&script, VALUES(get(reserve("int32 [3]", 1), 0), get(list, 0), stack(list)),
                TEXTS("int32 [0,0,0]", "int32 [0,0]", "int32 [[0,0],[5,6]]"));
  script_begin(&script);
  assert_script_fails(&script, VALUES(get(reserve("int32 [-1]", 1), 0)), "not fully defined");
}

TEST(an_empty_list_stacks_and_concatenates_by_its_element_shape) {
  script_begin(&script);
  Value list = empty("int32 [3,5]", -1);
  assert_script(&script, VALUES(stack(list), node_output(concat(list, "int64[0] []"), 0)),
                TEXTS("int32[0,3,5] []", "int32[0,5] []"));
  script_begin(&script);
  assert_script_fails(&script, VALUES(stack(empty("int32 [-1]", -1))), "not fully defined");
}

TEST(a_scatter_sizes_the_list_by_its_largest_index_or_by_num_elements) {
  script_begin(&script);
  Value rows = text("int32 [7,8]");
  Value indices = text("int32 [2,0]");
  Value open = build(&script, OP_TensorListScatter, VALUES(rows, indices, any_shape()), NO_ATTRS);
  Value sized = build(&script, OP_TensorListScatterV2,
                      VALUES(rows, indices, any_shape(), text("int32 4")), NO_ATTRS);
  Value more = build(&script, OP_TensorListScatterIntoExistingList,
                     VALUES(open, rows, text("int32 [1,4]")), NO_ATTRS);
  Value picked = build(&script, OP_TensorListGather,
                       VALUES(more, text("int32 [4,4,1]"), any_shape()), OF_INT32);
  assert_script(&script, VALUES(stack(open), stack(sized), stack(more), picked),
                TEXTS("int32 [8,0,7]", "int32 [8,0,7,0]", "int32 [8,7,7,0,8]", "int32 [8,8,7]"));
}

TEST(ragged_pieces_split_and_concatenate) {
  script_begin(&script);
  Value pieces = build(&script, OP_TensorListSplit,
                       VALUES(text("int32 [1,2,3]"), any_shape(), text("int64 [2,0,1]")), NO_ATTRS);
  Value longer = build_binary(&script, OP_TensorListResize, pieces, text("int32 4"));
  Node *joined = concat(longer, "int64 [2,0,1,3]");
  assert_script(&script, VALUES(get(pieces, 2), node_output(joined, 0), node_output(joined, 1)),
                TEXTS("int32 [3]", "int32 [1,2,3,0,0,0]", "int64 [2,0,1,3]"));
  script_begin(&script);
  assert_script_fails(&script, VALUES(node_output(concat(unstack("int32 [1]"), "int64[0] []"), 0)),
                      "at least vectors");
}

TEST(batches_of_lists_are_pushed_and_joined) {
  script_begin(&script);
  Value lists = build_pack(&script, VALUES(unstack("int32 [1]"), unstack("int32 [2,3]")));
  Value pushed = build_binary(&script, OP_TensorListPushBackBatch, lists, text("int32 [8,9]"));
  Value joined = build(&script, OP_TensorListConcatLists, VALUES(pushed, lists), OF_INT32);
  assert_script(&script, VALUES(stack(build_element(&script, joined, 1))),
                TEXTS("int32 [2,3,9,2,3]"));
}

TEST(an_unknown_rank_is_the_scalar_minus_one) {
  script_begin(&script);
  Attrs attrs = ATTRS(attr_type("shape_type", DTYPE_INT64));
  Value unknown = build(&script, OP_TensorListElementShape, VALUES(empty("int32 -1", -1)), attrs);
  Value partial =
      build(&script, OP_TensorListElementShape, VALUES(empty("int32 [-1,2]", -1)), attrs);
  assert_script(&script, VALUES(unknown, partial), TEXTS("int64 -1", "int64 [-1,2]"));
}

static Value add(Value a, Value b) {
  return build(&script, OP_AddN, VALUES(a, b), NO_ATTRS);
}

TEST(lists_of_lists_have_sums_and_zeros) {
  script_begin(&script);
  Value ragged = push(unstack("int32 [[1,2]]"), text("int32 [3]"));
  Value outer = build(&script, OP_EmptyTensorList, VALUES(text("int32 []"), any_shape()),
                      ATTRS(attr_type("element_dtype", DTYPE_VARIANT)));
  outer = push(outer, ragged);
  Value zeros = build_unary(&script, OP_ZerosLike, outer);
  Value sum = pop(add(add(outer, zeros), outer), DTYPE_VARIANT);
  Value zero = pop(zeros, DTYPE_VARIANT);
  Value dense = unstack("int32 [1,2]");
  assert_script(
      &script,
      VALUES(get(sum, 0), get(sum, 1), get(zero, 0), get(zero, 1), get(ragged, 1),
             stack(add(dense, dense))),
      TEXTS("int32 [2,4]", "int32 [6]", "int32 [0,0]", "int32 [0]", "int32 [3]", "int32 [2,4]"));
  script_begin(&script);
  assert_script_fails(&script, VALUES(add(unstack("int32 [1]"), unstack("int32 [1,2]"))),
                      "1 and 2 elements");
}

static Value value_of(Value optional) {
  Attr shapes = {"output_shapes", ATTR_SHAPE, true, 1, .shapes = &SHAPE_UNKNOWN};
  return build(&script, OP_OptionalGetValue, VALUES(optional),
               ATTRS(attr_types("output_types", (DType[]){DTYPE_INT32}, 1), shapes));
}

TEST(optionals_have_sums_and_zeros) {
  script_begin(&script);
  Value some = build_unary(&script, OP_OptionalFromValue, text("int32 [1,2]"));
  Value none = build(&script, OP_OptionalNone, NO_VALUES, NO_ATTRS);
  assert_script(&script,
                VALUES(value_of(add(add(some, none), some)),
                       value_of(build_unary(&script, OP_ZerosLike, some)),
                       build_unary(&script, OP_OptionalHasValue, some),
                       build_unary(&script, OP_OptionalHasValue, none)),
                TEXTS("int32 [2,4]", "int32 [0,0]", "bool 1", "bool 0"));
  script_begin(&script);
  none = build(&script, OP_OptionalNone, NO_VALUES, NO_ATTRS);
  assert_script_fails(&script, VALUES(value_of(none)), "does not have a value");
}

TEST(a_read_has_the_type_of_all_that_was_stored) {
  script_begin(&script);
  Value uniform = push(empty("int32 -1", -1), text("int32 [1,2]"));
  Value ragged = push(uniform, text("int32 [3]"));
  assert_string_equal(shape_text(value_shape(pop(uniform, DTYPE_INT32))).text, "[2]");
  assert_string_equal(shape_text(value_shape(stack(uniform))).text, "[?,2]");
  assert_string_equal(shape_text(value_shape(get(ragged, 0))).text, "[?]");
  assert_script(&script, VALUES(get(ragged, 1)), TEXTS("int32 [3]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_push_or_a_set_leaves_the_original_as_it_was),
      cmocka_unit_test(bounds_are_checked),
      cmocka_unit_test(types_and_shapes_are_checked),
      cmocka_unit_test(a_set_may_grow_the_list_or_refuse_a_second_write),
      cmocka_unit_test(unset_slots_take_their_shape_from_the_declaration_or_a_neighbour),
      cmocka_unit_test(an_empty_list_stacks_and_concatenates_by_its_element_shape),
      cmocka_unit_test(a_scatter_sizes_the_list_by_its_largest_index_or_by_num_elements),
      cmocka_unit_test(ragged_pieces_split_and_concatenate),
      cmocka_unit_test(batches_of_lists_are_pushed_and_joined),
      cmocka_unit_test(an_unknown_rank_is_the_scalar_minus_one),
      cmocka_unit_test(lists_of_lists_have_sums_and_zeros),
      cmocka_unit_test(optionals_have_sums_and_zeros),
      cmocka_unit_test(a_read_has_the_type_of_all_that_was_stored),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
