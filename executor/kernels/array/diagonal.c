/* Kernels on the diagonals of matrices; functions/ops/families/array/diagonal.c describes how a
 * band is stored. */
#include <inttypes.h>

#include "executor/kernels/array/strided.h"

static int64_t clamp(int64_t value, int64_t lowest, int64_t highest) {
  if (value < lowest) {
    return lowest;
  }
  return value > highest ? highest : value;
}

/* Copies each diagonal that `k` names out of the matrices, or into them. */
static void copy_band(const KernelCall *call, const Tensor *k, Tensor *matrices, Tensor *band,
                      bool into_matrices) {
  if (matrices->count == 0 || band->count == 0) {
    return;
  }
  const char *align = attrs_string(call->node->attrs, "align");
  bool upper_is_right = align[0] == 'R';
  bool lower_is_right = strstr(align, "_RIGHT") != NULL;
  int64_t rows = shape_dim(&matrices->shape, -2);
  int64_t columns = shape_dim(&matrices->shape, -1);
  int64_t batch = matrices->count / (rows * columns);
  int64_t longest = shape_dim(&band->shape, -1);
  int64_t highest = tensor_index(k, k->count - 1);
  for (int64_t diagonal = tensor_index(k, 0); diagonal <= highest; diagonal++) {
    int64_t row = diagonal < 0 ? -diagonal : 0;
    int64_t column = diagonal > 0 ? diagonal : 0;
    int64_t length = clamp(rows - row, 0, columns - column);
    bool is_right = diagonal >= 0 ? upper_is_right : lower_is_right;
    int64_t in_band = (highest - diagonal) * longest + (is_right ? longest - length : 0);
    int64_t in_matrix = row * columns + column;
    StridedCopy copy;
    if (into_matrices) {
      strided_begin(&copy, in_matrix, in_band);
      strided_add_axis(&copy, batch, rows * columns, band->count / batch);
      strided_add_axis(&copy, length, columns + 1, 1);
      strided_run(&copy, matrices, band);
    } else {
      strided_begin(&copy, in_band, in_matrix);
      strided_add_axis(&copy, batch, band->count / batch, rows * columns);
      strided_add_axis(&copy, length, 1, columns + 1);
      strided_run(&copy, band, matrices);
    }
  }
}

static Status run_matrix_diag(KernelCall *call) {
  TRY(kernel_output(call, 0));
  fill_elements(call->outputs[0], 0, call->outputs[0]->count, call->inputs[4]);
  copy_band(call, call->inputs[1], call->outputs[0], call->inputs[0], true);
  return STATUS_OK;
}

static Status run_matrix_diag_part(KernelCall *call) {
  TRY(kernel_output(call, 0));
  fill_elements(call->outputs[0], 0, call->outputs[0]->count, call->inputs[2]);
  copy_band(call, call->inputs[1], call->inputs[0], call->outputs[0], false);
  return STATUS_OK;
}

static Status run_matrix_set_diag(KernelCall *call) {
  TRY(kernel_output_from_input(call, 0, 0));
  copy_band(call, call->inputs[2], call->outputs[0], call->inputs[1], true);
  return STATUS_OK;
}

static Status run_matrix_band_part(KernelCall *call) {
  int64_t rows = shape_dim(&call->inputs[0]->shape, -2);
  int64_t columns = shape_dim(&call->inputs[0]->shape, -1);
  int64_t lower = tensor_index(call->inputs[1], 0);
  int64_t upper = tensor_index(call->inputs[2], 0);
  if (lower > rows || upper > columns) {
    return status_misshapen("%" PRId64 " lower and %" PRId64
                            " upper diagonals do not fit in shape %s",
                            lower, upper, shape_text(&call->inputs[0]->shape).text);
  }
  TRY(kernel_output_from_input(call, 0, 0));
  Tensor *output = call->outputs[0];
  for (int64_t start = 0; start < output->count; start += columns) {
    int64_t row = start / columns % rows;
    int64_t first = lower < 0 ? 0 : clamp(row - lower, 0, columns);
    int64_t end = upper < 0 ? columns : clamp(row + upper + 1, 0, columns);
    fill_elements(output, start, first, NULL);
    fill_elements(output, start + end, columns - end, NULL);
  }
  return STATUS_OK;
}

const Kernel diagonal_kernels[] = {
    {OP_MatrixDiagV3, run_matrix_diag},
    {OP_MatrixDiagPartV3, run_matrix_diag_part},
    {OP_MatrixSetDiagV3, run_matrix_set_diag},
    {OP_MatrixBandPart, run_matrix_band_part},
    {0},
};
