/* Attributes, and binding them to an op. */
#include <math.h>

#include "functions/graph/graph.h"
#include "tests/support/testing.h"

#define DTYPES(...) ((const DType[]){__VA_ARGS__}), COUNT_OF(((DType[]){__VA_ARGS__}))

static Arena arena;

static Status bind(Op op, Attrs given, const DType *dtypes, int count, Attrs *out_attrs) {
  arena_free(&arena);
  return op_bind(&arena, op_definition(op), given, dtypes, count, out_attrs);
}

TEST(a_copy_is_equal_and_borrows_nothing) {
  int64_t strides[] = {1, 2, 2, 1};
  Attr original = attr_ints("strides", strides, 4);
  Attr copy;
  assert_ok(attr_copy(&arena, &original, &copy));
  assert_true(attr_equal(&original, &copy));
  assert_true(attr_hash(0, &original) == attr_hash(0, &copy));
  strides[1] = 3;
  assert_false(attr_equal(&original, &copy));
  assert_int_equal(copy.integers[1], 2);
  arena_free(&arena);
}

TEST(floats_compare_by_their_bits_so_that_merging_nodes_changes_no_result) {
  Attr nan = attr_float("a", NAN);
  Attr zero = attr_float("a", 0);
  Attr negative_zero = attr_float("a", -0.0F);
  assert_true(attr_equal(&nan, &nan));
  assert_false(attr_equal(&zero, &negative_zero));
}

TEST(a_short_tensor_repeats_its_last_element) {
  Tensor *elements = tensor_from_text("int32 [1,2]");
  Tensor *whole;
  assert_ok(short_tensor_expand(&(ShortTensor){SHAPE(2, 2), elements}, &whole));
  assert_tensor(whole, "int32 [[1,2],[2,2]]");
  tensor_release(whole);
  tensor_release(elements);
}

TEST(binding_infers_types_and_counts_and_fills_in_defaults) {
  Attrs attrs;
  assert_ok(bind(OP_ConcatV2, NO_ATTRS, DTYPES(DTYPE_INT8, DTYPE_INT8, DTYPE_INT64), &attrs));
  assert_int_equal(attrs_int(attrs, "N"), 2);
  assert_int_equal(attrs_type(attrs, "T"), DTYPE_INT8);
  assert_int_equal(attrs_type(attrs, "Tidx"), DTYPE_INT64);
  assert_ok(bind(OP_MatMul, ATTRS(attr_bool("transpose_b", true), attr_int("novel", 1)),
                 DTYPES(DTYPE_FLOAT32, DTYPE_FLOAT32), &attrs));
  assert_true(attrs_bool(attrs, "transpose_b") && !attrs_bool(attrs, "transpose_a"));
  assert_null(attrs_find(attrs, "novel"));
  arena_free(&arena);
}

TEST(binding_says_what_does_not_fit) {
  Attrs attrs;
  assert_fails(bind(OP_Cast, NO_ATTRS, DTYPES(DTYPE_INT32), &attrs), "'DstT' is missing");
  assert_fails(bind(OP_Cast, ATTRS(attr_int("DstT", 1)), DTYPES(DTYPE_INT32), &attrs),
               "must be of kind type, but is of kind int");
  assert_fails(bind(OP_Sub, NO_ATTRS, DTYPES(DTYPE_INT32), &attrs), "takes 2 inputs, but has 1");
  assert_fails(bind(OP_AddN, ATTRS(attr_int("N", -1)), DTYPES(DTYPE_INT32), &attrs), "-1 tensors");
  arena_free(&arena);
}

TEST(the_mistyped_input_is_found_only_if_a_type_is_at_fault) {
  const OpDefinition *subtract = op_definition(OP_Sub);
  assert_int_equal(op_mistyped_input(subtract, NO_ATTRS, DTYPES(DTYPE_INT32, DTYPE_INT64)), 1);
  assert_int_equal(op_mistyped_input(subtract, ATTRS(attr_type("T", DTYPE_INT64)),
                                     DTYPES(DTYPE_INT32, DTYPE_INT64)),
                   0);
  assert_int_equal(op_mistyped_input(op_definition(OP_Sqrt), NO_ATTRS, DTYPES(DTYPE_BOOL)), 0);
  assert_int_equal(op_mistyped_input(subtract, NO_ATTRS, DTYPES(DTYPE_INT32)), -1);
}

TEST(every_op_is_found_by_its_name_and_has_a_way_to_be_typed) {
  for (Op op = 0; op < OP_COUNT; op++) {
    const OpDefinition *definition = op_definition(op);
    assert_ptr_equal(op_find(op_name(op)), definition);
    assert_true(definition->form == FORM_BORDER || definition->shape_rule || definition->expansion);
  }
  assert_null(op_find("add"));
}

TEST(a_tensor_name_is_taken_apart) {
  TensorName name = tensor_name_parse("scope/node:output:2");
  assert_true(bytes_equal_string(name.node, "scope/node"));
  assert_true(bytes_equal_string(name.output, "output") && name.index == 2);
  name = tensor_name_parse("^node");
  assert_true(name.is_control && !name.has_index && bytes_equal_string(name.node, "node"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_copy_is_equal_and_borrows_nothing),
      cmocka_unit_test(floats_compare_by_their_bits_so_that_merging_nodes_changes_no_result),
      cmocka_unit_test(a_short_tensor_repeats_its_last_element),
      cmocka_unit_test(binding_infers_types_and_counts_and_fills_in_defaults),
      cmocka_unit_test(binding_says_what_does_not_fit),
      cmocka_unit_test(the_mistyped_input_is_found_only_if_a_type_is_at_fault),
      cmocka_unit_test(every_op_is_found_by_its_name_and_has_a_way_to_be_typed),
      cmocka_unit_test(a_tensor_name_is_taken_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
