/* Writes a product of columns and rows, which has one term in each sum, as element-wise ops.
 *
 * They fuse with what follows, such as the update of a weight, and a batch of tiny ones is a single
 * loop. This comes late, since the passes that collect products look for them as they were. */
#include "functions/build/array_shorthands.h"
#include "functions/build/rewriter.h"
#include "functions/ops/families/math/matrices.h"
#include "lowering/passes/passes.h"

static bool is_outer_product(const Node *node) {
  if ((node->op != OP_MatMul && node->op != OP_BatchMatMulV2) || !node->proven || node->pinned ||
      (node->types[0].dtype != DTYPE_FLOAT32 && node->types[0].dtype != DTYPE_FLOAT64)) {
    return false;
  }
  const Shape *a = value_shape(node->inputs[0]);
  return shape_count(a) > 0 && shape_count(value_shape(node->inputs[1])) > 0 &&
         shape_dim(a, product_transposes(node->attrs, 0) ? -2 : -1) == 1;
}

/* Transposing a column or a row moves no element. */
static Value factor_of(Rewriter *rewriter, const Node *product, int side) {
  Value factor = rewriter_get(rewriter, product->inputs[side]);
  if (!product_transposes(product->attrs, side)) {
    return factor;
  }
  const Shape *stored = value_shape(product->inputs[side]);
  Shape shape = *stored;
  shape.dims[shape.rank - 2] = shape_dim(stored, -1);
  shape.dims[shape.rank - 1] = shape_dim(stored, -2);
  return build_reshape(rewriter->builder, factor, build_partial_shape(rewriter->builder, &shape));
}

/* A product's sums start from zero, so a factor of -0 gives +0. */
static bool replace_product(Rewriter *rewriter, const Node *node, void *context) {
  (void)context;
  if (!is_outer_product(node)) {
    return false;
  }
  Builder *builder = rewriter->builder;
  builder->origin = node->origin;
  Value column = factor_of(rewriter, node, 0);
  Value terms = build_multiply(builder, column, factor_of(rewriter, node, 1));
  rewriter_set(rewriter, node_output(node, 0), build_with_number(builder, OP_AddV2, terms, 0));
  return true;
}

Status expand_outer_products(Pipeline *pipeline, Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    if (is_outer_product(function->nodes.items[id])) {
      return function_rebuild_in_place(&pipeline->scratch, function, replace_product, NULL);
    }
  }
  return STATUS_OK;
}
