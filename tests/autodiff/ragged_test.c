/* Gradients pass through ragged tensors in variants, and through lists of those. */
#include "functions/build/array_shorthands.h"
#include "tests/support/gradients.h"

#define OF_VARIANTS ATTRS(attr_type("element_dtype", DTYPE_VARIANT))

typedef Value Reader(Builder *builder, Value rows);

/* The values of variants of `rank` axes that each hold a ragged tensor of one level. */
static Value values_of(Builder *builder, Value variants, int rank) {
  Node *joined =
      build_node(builder, OP_RaggedTensorFromVariant, VALUES(variants),
                 ATTRS(attr_int("input_ragged_rank", 1), attr_int("output_ragged_rank", rank + 1),
                       attr_type("Tvalues", DTYPE_FLOAT64)));
  return node_output(joined, rank + 1);
}

static Value list_of(Builder *builder, Value rows) {
  return build_binary(builder, OP_TensorListFromTensor, rows, build_int32(builder, -1));
}

/* Gives the program a ragged tensor of two levels, as one variant for each of its three rows. */
static void check_program(Reader *program) {
  Library *library;
  Builder builder;
  assert_ok(library_create(&library));
  builder_begin(&builder, library, "ragged");
  Tensor *values = tensor_from_text("float64 [[0.1,0.2],[0.3,0.4],[0.5,0.6],[0.7,0.8]]");
  assert_ok(arena_adopt_tensor(&library->arena, values));
  Type type = type_of_tensor(values);
  Value parameter = builder_parameter(&builder, &type);
  Value rows = build(&builder, OP_RaggedTensorToVariant,
                     VALUES(build_from_text(&builder, "int64 [0,2,2,3]"),
                            build_from_text(&builder, "int64 [0,1,3,4]"), parameter),
                     ATTRS(attr_bool("batched_input", true)));
  Function *function;
  assert_ok(builder_finish(&builder, VALUES(program(&builder, rows)), &function));
  assert_gradients(function, &values, (GradientCheck){.order = 3, .label = "ragged"});
  library_free(library);
}

static Value read_twice(Builder *builder, Value rows) {
  Value first = values_of(builder, rows, 1);
  return build_multiply(builder, first, values_of(builder, rows, 1));
}

static Value read_last(Builder *builder, Value rows) {
  Value last =
      build(builder, OP_TensorListGetItem,
            VALUES(list_of(builder, rows), build_int32(builder, 2), build_int32(builder, -1)),
            OF_VARIANTS);
  return values_of(builder, last, 0);
}

static Value read_range(Builder *builder, Value rows) {
  Value indices = build_iota(builder, build_int32(builder, 2));
  Value some =
      build(builder, OP_TensorListGather,
            VALUES(list_of(builder, rows), indices, build_int32(builder, -1)), OF_VARIANTS);
  return values_of(builder, some, 1);
}

TEST(the_gradients_of_two_readers_add_up) {
  check_program(read_twice);
}

TEST(rows_that_nothing_reads_get_zeros) {
  check_program(read_last);
  check_program(read_range);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_gradients_of_two_readers_add_up),
      cmocka_unit_test(rows_that_nothing_reads_get_zeros),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
