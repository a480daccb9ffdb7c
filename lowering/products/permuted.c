/* Lets a batched product read its operands through the Transposes that make them, as attention does
 * with its heads. The loops need only that a row or a column of each matrix lies together. */
#include "functions/analysis/uses.h"
#include "functions/build/rewriter.h"
#include "lowering/passes/passes.h"

static bool is_candidate(const Node *node) {
  if (node->op != OP_BatchMatMulV2 || node->problem || node->pinned ||
      node->types[0].dtype != DTYPE_FLOAT32) {
    return false;
  }
  const Shape *a = value_shape(node->inputs[0]);
  const Shape *b = value_shape(node->inputs[1]);
  return a->rank > 2 && a->rank == b->rank;
}

/* The permutation of a Transpose that leaves the last axis among the last two, or NULL. */
static const Tensor *readable_order(const Node *node) {
  const Tensor *order = node->op == OP_Transpose ? value_constant(node->inputs[1]) : NULL;
  if (!order || node->problem || node->pinned || order->count < 2 ||
      value_shape(node->inputs[0])->rank != order->count) {
    return NULL;
  }
  int64_t last = order->count - 1;
  for (int64_t axis = 0; axis <= last; axis++) {
    int64_t source = tensor_get_integer(order, axis);
    if (source < 0 || (source == last && axis < last - 1)) {
      return NULL;
    }
  }
  return order;
}

/* `is_absorbed` is by node id. */
static Value operand_of(Rewriter *rewriter, const Node *product, int side, const bool *is_absorbed,
                        int64_t *out_order) {
  Value operand = product->inputs[side];
  int rank = value_shape(operand)->rank;
  const Tensor *order = is_absorbed[operand.node->id] ? readable_order(operand.node) : NULL;
  bool is_adjoint = attrs_bool(product->attrs, side == 0 ? "adj_x" : "adj_y");
  for (int axis = 0; axis < rank; axis++) {
    int place = is_adjoint && axis >= rank - 2 ? 2 * rank - 3 - axis : axis;
    out_order[place] = order ? tensor_get_integer(order, axis) : axis;
  }
  return rewriter_get(rewriter, order ? operand.node->inputs[0] : operand);
}

static bool replace_node(Rewriter *rewriter, const Node *old, void *context) {
  const bool *is_absorbed = context;
  if (!is_candidate(old) ||
      !(is_absorbed[old->inputs[0].node->id] || is_absorbed[old->inputs[1].node->id])) {
    return is_absorbed[old->id];
  }
  int rank = value_shape(old->inputs[0])->rank;
  int64_t orders[2][MAX_RANK];
  Value a = operand_of(rewriter, old, 0, is_absorbed, orders[0]);
  Value b = operand_of(rewriter, old, 1, is_absorbed, orders[1]);
  rewriter->builder->origin = old->origin;
  rewriter_set(
      rewriter, node_output(old, 0),
      build(rewriter->builder, OP_PermutedProduct, VALUES(a, b),
            ATTRS(attr_ints("order_a", orders[0], rank), attr_ints("order_b", orders[1], rank))));
  return true;
}

/* A Transpose is absorbed only if nothing else needs it. */
Status form_permuted_products(Pipeline *pipeline, Function *function) {
  Arena *scratch = &pipeline->scratch;
  Uses *uses;
  bool *is_absorbed;
  bool absorbs_any = false;
  TRY(function_uses(scratch, function, &uses));
  TRY(ARENA_NEW(scratch, &is_absorbed, function->nodes.count));
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int side = 0; side < 2 && is_candidate(node); side++) {
      const Node *source = node->inputs[side].node;
      is_absorbed[source->id] = readable_order(source) && --uses[source->id].count == 0;
      absorbs_any |= is_absorbed[source->id];
    }
  }
  return absorbs_any ? function_rebuild_in_place(scratch, function, replace_node, is_absorbed)
                     : STATUS_OK;
}
