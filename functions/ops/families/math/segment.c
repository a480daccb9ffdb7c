/* Shape rules of reductions over segments. Means and the sparse forms expand into sums. */
#include <inttypes.h>

#include "functions/ops/families/array/indexing.h"
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

Status infer_segment(Inference *inference) {
  Shape ids;
  TRY(input_shape_of_rank(inference, 1, 1, &ids));
  return regrouped_shape(input_shape(inference, 0), &ids, UNKNOWN, &inference->outputs[0].shape);
}

Status infer_unsorted_segment(Inference *inference) {
  int64_t count = UNKNOWN;
  TRY(input_one_size(inference, 2, "the number of segments", &count));
  return regrouped_shape(input_shape(inference, 0), input_shape(inference, 1), count,
                         &inference->outputs[0].shape);
}

Status infer_bincount(Inference *inference) {
  const Shape *values = input_shape(inference, 0);
  const Shape *weights = input_shape(inference, 2);
  if (shape_count(weights) > 0 && !shape_compatible(values, weights)) {
    return status_invalid("the weights must be empty or have the values' shape %s, but have %s",
                          shape_text(values).text, shape_text(weights).text);
  }
  int64_t bins = UNKNOWN;
  TRY(input_one_size(inference, 1, "the number of bins", &bins));
  if (inference->node->op == OP_Bincount || values->rank == 0 || values->rank == 1) {
    inference->outputs[0].shape = SHAPE(bins);
  } else if (values->rank != UNKNOWN) {
    TRY(input_require_rank(inference, 0, 2));
    inference->outputs[0].shape = SHAPE(values->dims[0], bins);
  }
  return STATUS_OK;
}

/* The sums of the segments: of `count`, or if that is "none" of as many as the sorted ids name. */
static Value build_segment_sum(Builder *builder, Value data, Value ids, Value count) {
  return count.node ? build(builder, OP_UnsortedSegmentSum, VALUES(data, ids, count), NO_ATTRS)
                    : build_binary(builder, OP_SegmentSum, data, ids);
}

/* A vector with one element for each row of `rows`, shaped to broadcast against it. */
static Value build_per_row(Builder *builder, Value vector, Value rows) {
  Value one = build_int32(builder, 1);
  Value inner_rank = build_subtract(builder, build_rank(builder, rows), one);
  Value ones = build_binary(builder, OP_Fill, build_pack(builder, VALUES(inner_rank)), one);
  Value shape = build_concat(builder, VALUES(INT32_VECTOR(builder, -1), ones), 0);
  return build_reshape(builder, vector, shape);
}

/* Divides each row of `sums` by the size of its segment, or by the root of that. */
static Value build_averages(Builder *builder, Value sums, Value ids, Value count, bool by_root) {
  Value one = build_int32(builder, 1);
  Value ones = build_binary(builder, OP_Fill, build_shape(builder, ids), one);
  Value sizes =
      build_binary(builder, OP_Maximum, build_segment_sum(builder, ones, ids, count), one);
  Value wide = build_widened(builder, sums);
  Value divisors = build_cast(builder, sizes, value_dtype(wide));
  if (by_root) {
    divisors = build_unary(builder, OP_Sqrt, divisors);
  }
  Op divide = dtype_is_integer(value_dtype(sums)) ? OP_Div : OP_RealDiv;
  Value means = build_binary(builder, divide, wide, build_per_row(builder, divisors, sums));
  return build_cast(builder, means, value_dtype(sums));
}

void expand_segment_mean(Builder *builder, const Node *node, Value *outputs) {
  Value data = build_widened(builder, node->inputs[0]);
  Value sums = build_segment_sum(builder, data, node->inputs[1], NO_VALUE);
  Value means = build_averages(builder, sums, node->inputs[1], NO_VALUE, false);
  outputs[0] = build_cast(builder, means, value_dtype(node->inputs[0]));
}

void expand_sparse_segment_sum(Builder *builder, const Node *node, Value *outputs) {
  Value rows = build_rows(builder, node->inputs[0], node->inputs[1]);
  Value count = node->input_count > 3 ? node->inputs[3] : NO_VALUE;
  outputs[0] = build_segment_sum(builder, rows, node->inputs[2], count);
}

void expand_sparse_segment_average(Builder *builder, const Node *node, Value *outputs) {
  expand_sparse_segment_sum(builder, node, outputs);
  Value count = node->input_count > 3 ? node->inputs[3] : NO_VALUE;
  bool by_root =
      node->op == OP_SparseSegmentSqrtN || node->op == OP_SparseSegmentSqrtNWithNumSegments;
  outputs[0] = build_averages(builder, outputs[0], node->inputs[2], count, by_root);
}

void expand_sparse_segment_grad(Builder *builder, const Node *node, Value *outputs) {
  Value gradient = node->inputs[0];
  Value ids = node->inputs[2];
  build_range_check(builder, node->inputs[1], node->inputs[3],
                    "an index is not in [0, output_dim0)");
  if (node->op != OP_SparseSegmentSumGrad) {
    gradient = build_averages(builder, gradient, ids, build_dim(builder, gradient, 0),
                              node->op == OP_SparseSegmentSqrtNGrad);
  }
  Value rows = build_rows(builder, gradient, ids);
  outputs[0] = build_segment_sum(builder, rows, node->inputs[1], node->inputs[3]);
}

/* A value outside the range counts for the nearer end. */
void expand_histogram(Builder *builder, const Node *node, Value *outputs) {
  Value values = build_cast(builder, build_flattened(builder, node->inputs[0]), DTYPE_FLOAT64);
  Value range = build_checked_shape(builder, node->inputs[1], &SHAPE(2));
  Value low = build_column(builder, range, 0);
  Value span = build_subtract(builder, build_column(builder, range, 1), low);
  build_requirement(builder, build_binary(builder, OP_Less, low, build_column(builder, range, 1)),
                    "value_range must rise");
  Value count = build_cast(builder, node->inputs[2], DTYPE_FLOAT64);
  Value width = build_divide(builder, build_cast(builder, span, DTYPE_FLOAT64), count);
  Value above = build_subtract(builder, values, build_cast(builder, low, DTYPE_FLOAT64));
  Value bins = build_with_number(builder, OP_Maximum, build_divide(builder, above, width), 0);
  bins = build_binary(builder, OP_Minimum, bins, build_shifted(builder, count, -1));
  Value one = build_scalar(builder, node->types[0].dtype, 1);
  Value ones = build_binary(builder, OP_Fill, build_shape(builder, bins), one);
  outputs[0] =
      build_segment_sum(builder, ones, build_cast(builder, bins, DTYPE_INT32), node->inputs[2]);
}
