#include "tests/support/batches.h"

#include "functions/batch/batch.h"
#include "functions/ir/verify.h"
#include "tests/support/gradients.h"

enum { ROWS = 5 };

static Tensor *make_row(const Tensor *input, int row) {
  Tensor *copy;
  assert_ok(tensor_create(input->dtype, &input->shape, &copy));
  tensor_copy_elements(copy, 0, input, 0, input->count);
  for (int64_t i = 0; i < input->count; i++) {
    if (dtype_is_integer(input->dtype)) {
      tensor_set_integer(copy, i, (tensor_get_integer(input, i) + row) % 4);
    } else if (dtype_is_floating(input->dtype)) {
      tensor_set_real(copy, i, tensor_get_real(input, i) * (1 - 0.07 * row * (double)(1 + i % 3)));
    }
  }
  return copy;
}

static void put_row(Tensor **stack, int row, const Tensor *value) {
  Shape shape = {value->shape.rank + 1, {ROWS}};
  memcpy(shape.dims + 1, value->shape.dims, sizeof *shape.dims * (size_t)value->shape.rank);
  if (row == 0) {
    assert_ok(tensor_create(value->dtype, &shape, stack));
  }
  assert_true(shape_equal(&shape, &(*stack)->shape));
  tensor_copy_elements(*stack, row * value->count, value, 0, value->count);
}

Tensor *stacked_rows(const Tensor *input) {
  Tensor *stack = NULL;
  for (int row = 0; row < ROWS; row++) {
    Tensor *value = make_row(input, row);
    put_row(&stack, row, value);
    tensor_release(value);
  }
  return stack;
}

static void release_all(Tensor **tensors, int count) {
  for (int i = 0; i < count; i++) {
    tensor_release(tensors[i]);
  }
}

static void run_members(Function *function, Tensor *const *inputs, unsigned varied,
                        Tensor **stacks) {
  for (int row = 0; row < ROWS; row++) {
    Tensor *member[MOST_CHECKED_VALUES];
    Tensor *outputs[MOST_CHECKED_VALUES];
    for (int i = 0; i < function->parameter_count; i++) {
      member[i] = varied >> i & 1 ? make_row(inputs[i], row) : tensor_retain(inputs[i]);
    }
    assert_ok(run_function(function, member, outputs));
    for (int i = 0; i < function->result_count; i++) {
      put_row(&stacks[i], row, outputs[i]);
    }
    release_all(member, function->parameter_count);
    release_all(outputs, function->result_count);
  }
}

static Function *batch_with(Function *function, unsigned varied, BatchOptions options) {
  bool is_batched[MOST_CHECKED_VALUES];
  for (int i = 0; i < function->parameter_count; i++) {
    is_batched[i] = varied >> i & 1;
  }
  Function *batched;
  const Node *obstacle;
  assert_ok(batch_function(function, is_batched, options, &batched, &obstacle));
  assert_ok(batched ? verify_program(batched) : STATUS_OK);
  return batched;
}

Function *batched_function(Function *function, unsigned varied) {
  return batch_with(function, varied, (BatchOptions){0});
}

static int count_maps(Function *root) {
  Arena scratch = {0};
  FunctionArray functions;
  assert_ok(function_closure(&scratch, root, &functions));
  int count = 0;
  for (int i = 0; i < functions.count; i++) {
    count += strncmp(functions.items[i]->name, BATCH_MAP_PREFIX, strlen(BATCH_MAP_PREFIX)) == 0;
  }
  arena_free(&scratch);
  return count;
}

static void check_batch(Function *batched, Tensor *const *inputs, Tensor *const *expected,
                        const char *label, const char *way) {
  Tensor *outputs[MOST_CHECKED_VALUES];
  assert_ok(optimize_function(batched, &batched));
  assert_ok(status_prefix(run_function(batched, inputs, outputs), "%s, %s", label, way));
  for (int i = 0; i < batched->result_count; i++) {
    if (!tensors_are_close(outputs[i], expected[i],
                           dtype_size(outputs[i]->dtype) < 8 ? 1e-5 : 1e-9)) {
      fail_msg("%s, %s: result %d differs from its members'", label, way, i);
    }
  }
  release_all(outputs, batched->result_count);
}

int assert_batches(Function *function, Tensor *const *inputs, unsigned varied, const char *label) {
  Tensor *batches[MOST_CHECKED_VALUES];
  Tensor *expected[MOST_CHECKED_VALUES] = {0};
  bool knows_shapes = true;
  for (int i = 0; i < function->parameter_count; i++) {
    batches[i] = varied >> i & 1 ? stacked_rows(inputs[i]) : tensor_retain(inputs[i]);
    knows_shapes &= shape_is_known(value_shape(function_parameter(function, i)));
  }
  run_members(function, inputs, varied, expected);
  Function *for_file = batched_function(function, varied);
  Function *for_lanes = knows_shapes ? batch_with(function, varied, (BatchOptions){ROWS}) : NULL;
  check_batch(for_file, batches, expected, label, "for a file");
  if (for_lanes) {
    check_batch(for_lanes, batches, expected, label, "in lanes");
  }
  release_all(batches, function->parameter_count);
  release_all(expected, function->result_count);
  return count_maps(for_file);
}
