#include "functions/analysis/failures.h"

enum { MOST_STEPS = 8 }; /* How far to look back along a chain of nodes. */

/* Whether output 0 has the shape of input 0. */
static bool keeps_shape(const Node *node) {
  return node->input_count == 1 && op_has(node->op, KEEPS_SHAPE);
}

Value value_shape_source(Value value) {
  for (int step = 0; step < MOST_STEPS && value.node; step++) {
    const Node *node = value.node;
    bool broadcasts = node->input_count == 2 && op_has(node->op, BROADCASTS);
    if (keeps_shape(node) || (broadcasts && value_shape(node->inputs[1])->rank == 0)) {
      value = node->inputs[0];
    } else if (broadcasts && value_shape(node->inputs[0])->rank == 0) {
      value = node->inputs[1];
    } else if (node->op == OP_Fill && node->inputs[0].node->op == OP_Shape) {
      value = node->inputs[0].node->inputs[0];
    } else {
      break;
    }
  }
  return value;
}

bool values_same_shape(Value a, Value b) {
  if (shape_is_known(value_shape(a))) {
    return shape_equal(value_shape(a), value_shape(b));
  }
  return value_equal(value_shape_source(a), value_shape_source(b));
}

bool value_absorbs(Value x, Value other) {
  const Shape *shape = value_shape(x);
  const Shape *smaller = value_shape(other);
  if (smaller->rank == 0 || values_same_shape(x, other)) {
    return true;
  }
  if (!shape_is_known(smaller) || smaller->rank > shape->rank) {
    return false;
  }
  for (int back = 1; back <= smaller->rank; back++) {
    int64_t size = shape_dim(smaller, -back);
    if (size != 1 && size != shape_dim(shape, -back)) {
      return false;
    }
  }
  return true;
}

static bool is_positive_constant(Value value) {
  const Tensor *constant = value_constant(value);
  return constant && constant->count == 1 && tensor_get_real(constant, 0) > 0;
}

/* Whether no element can make it fail. */
static bool takes_any_elements(const Node *node) {
  if (op_has(node->op, SPECULATABLE | REDUCES)) {
    return true;
  }
  if (!op_has(node->op, KEEPS_SHAPE | BROADCASTS) || node_effects(node) != PURE) {
    return false;
  }
  Value last = node->inputs[node->input_count - 1];
  if (op_has(node->op, PARTIAL) && dtype_is_integer(value_dtype(last))) {
    return is_positive_constant(last);
  }
  return !dtype_is_boxed(value_dtype(last));
}

/* Whether the shape rule is sure to pass, though it has not seen all that it needs. */
static bool takes_any_shapes(const Node *node) {
  const Value *inputs = node->inputs;
  if (node->op == OP_Fill) {
    return inputs[0].node->op == OP_Shape && value_shape(inputs[1])->rank == 0;
  }
  if (node->input_count == 2 && op_has(node->op, BROADCASTS)) {
    return value_absorbs(inputs[0], inputs[1]) || value_absorbs(inputs[1], inputs[0]);
  }
  return keeps_shape(node) || node->op == OP_ZerosLike;
}

bool node_may_fail(const Node *node) {
  if (node->problem) {
    return true;
  }
  if (op_has(node->op, FORWARDS | READS_SHAPE)) {
    return false;
  }
  return !takes_any_elements(node) || !(node->proven || takes_any_shapes(node));
}
