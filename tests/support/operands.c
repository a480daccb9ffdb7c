/* See operands.h. An op runs as a function of constants, with no passes to fold it. */
#include "tests/support/operands.h"

Tensor *random_whole_numbers(Dice *dice, DType dtype, const Shape *shape) {
  Tensor *tensor;
  assert_ok(tensor_create(dtype, shape, &tensor));
  for (int64_t i = 0; i < tensor->count; i++) {
    tensor_set_integer(tensor, i, dice_below(dice, 9) - 4);
  }
  return tensor;
}

Tensor *run_op(Op op, Tensor *const *inputs, int input_count, Attrs attrs) {
  Library *library;
  assert_ok(library_create(&library));
  Builder builder;
  builder_begin(&builder, library, "op");
  Value *values = builder_new_values(&builder, input_count);
  for (int i = 0; i < input_count; i++) {
    values[i] = build_constant(&builder, inputs[i]);
  }
  Value result = build(&builder, op, (Values){values, input_count}, attrs);
  Function *function;
  assert_ok(builder_finish(&builder, VALUES(result), &function));
  Tensor *output;
  assert_ok(run_function(function, NULL, &output));
  library_free(library);
  return output;
}
