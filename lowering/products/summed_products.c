/* Makes the sum of a batch of products a' b one product of the stacked factors.
 *
 * That is the gradient of weights which a whole batch of matrices shares. As written, it would
 * store a copy of the weights for each member of the batch. Only the order of the sum changes. */
#include "functions/analysis/uses.h"
#include "functions/build/rewriter.h"
#include "functions/build/shorthands.h"
#include "functions/ops/families/math/matrices.h"
#include "lowering/fusion/fuse.h"
#include "lowering/passes/passes.h"

/* A 16-bit product is rounded before it is added, which one product would leave out. */
static bool is_batch_of_transposed_products(const Node *node) {
  if (node->op != OP_BatchMatMulV2 || !node->proven || node->pinned ||
      (node->types[0].dtype != DTYPE_FLOAT32 && node->types[0].dtype != DTYPE_FLOAT64) ||
      !product_transposes(node->attrs, 0) || product_transposes(node->attrs, 1)) {
    return false;
  }
  const Shape *a = value_shape(node->inputs[0]);
  const Shape *b = value_shape(node->inputs[1]);
  Shape batches[] = {matrices_batch(a), matrices_batch(b)};
  return shape_count(a) > 0 && shape_count(b) > 0 && shape_equal(&batches[0], &batches[1]);
}

static bool sums_whole_batch(const Node *node, const Uses *uses) {
  const Node *product = node->op == OP_Sum && node->proven ? node->inputs[0].node : NULL;
  if (!product || node->pinned || uses[product->id].count != 1 ||
      !is_batch_of_transposed_products(product)) {
    return false;
  }
  Shape batch = matrices_batch(&product->types[0].shape);
  ReducedAxes axes = reduced_axes(node);
  return axes.outer == 1 && axes.size == shape_count(&batch);
}

static Value build_stacked(Builder *builder, Value x) {
  const Shape *shape = value_shape(x);
  int64_t sizes[] = {shape_product(shape, 0, shape->rank - 1), shape_dim(shape, -1)};
  return build_reshape(builder, x, build_vector(builder, DTYPE_INT64, sizes, COUNT_OF(sizes)));
}

static bool replace_sum(Rewriter *rewriter, const Node *sum, void *uses) {
  if (!sums_whole_batch(sum, uses)) {
    return false;
  }
  Builder *builder = rewriter->builder;
  const Node *product = sum->inputs[0].node;
  const Shape *shape = &sum->types[0].shape;
  builder->origin = product->origin;
  Value a = build_stacked(builder, rewriter_get(rewriter, product->inputs[0]));
  Value b = build_stacked(builder, rewriter_get(rewriter, product->inputs[1]));
  Value total = build_matmul(builder, a, b, true, false);
  Value sizes = build_vector(builder, DTYPE_INT64, shape->dims, shape->rank);
  rewriter_set(rewriter, node_output(sum, 0), build_reshape(builder, total, sizes));
  return true;
}

Status merge_summed_products(Pipeline *pipeline, Function *function) {
  Uses *uses;
  TRY(function_uses(&pipeline->scratch, function, &uses));
  for (int id = 0; id < function->nodes.count; id++) {
    if (sums_whole_batch(function->nodes.items[id], uses)) {
      pipeline->changed = true;
      return function_rebuild_in_place(&pipeline->scratch, function, replace_sum, uses);
    }
  }
  return STATUS_OK;
}
