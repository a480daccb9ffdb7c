/* Rules of algebra. They are exact, also on infinities and signed zeros, but for the last digits of
 * a constant power. No rule reorders a floating-point sum, and none drops a NaN: x * 0 stays. */
#include "lowering/passes/simplify.h"

#include <math.h>

#include "functions/build/shorthands.h"
#include "functions/ops/inference.h"

enum { MOST_STEPS = 8 }; /* How far a rule looks back along a chain of nodes. */

static bool is_uniform(const Tensor *tensor) {
  if (tensor->count == 0 || dtype_is_boxed(tensor->dtype)) {
    return false;
  }
  size_t rest = tensor_byte_size(tensor) - tensor->element_size;
  return memcmp(tensor->data, tensor_at(tensor, 1), rest) == 0;
}

/* Whether a Tile does no more than broadcasting would. */
static bool tile_broadcasts(const Node *tile) {
  const Shape *from = value_shape(tile->inputs[0]);
  for (int axis = 0; axis < from->rank; axis++) {
    if (from->dims[axis] != 1 && from->dims[axis] != tile->types[0].shape.dims[axis]) {
      return false;
    }
  }
  return true;
}

/* The smallest value that is known to broadcast to `value`. */
static Value before_broadcast(Value value) {
  for (int step = 0; step < MOST_STEPS && !value.node->problem; step++) {
    const Node *node = value.node;
    if (node->op == OP_Fill && value_shape(node->inputs[1])->rank == 0) {
      return node->inputs[1];
    }
    bool is_single = op_has(node->op, RESHAPES) && value_shape(node->inputs[0])->rank == 0;
    if (!node->proven || !(is_single || node->op == OP_BroadcastTo ||
                           (node->op == OP_Tile && tile_broadcasts(node)))) {
      break;
    }
    value = node->inputs[0];
  }
  return value;
}

/* Whether all elements are one known real number. */
static bool uniform_number(Value value, double *out_number) {
  if (value.node->op == OP_ZerosLike || value.node->op == OP_OnesLike) {
    *out_number = value.node->op == OP_OnesLike;
    return !dtype_is_boxed(value_dtype(value)) && !dtype_is_complex(value_dtype(value));
  }
  const Tensor *tensor = value_constant(before_broadcast(value));
  if (!tensor || dtype_is_complex(tensor->dtype) || !is_uniform(tensor)) {
    return false;
  }
  *out_number = tensor_get_real(tensor, 0);
  return true;
}

bool value_is_all(Value value, double number) {
  double actual;
  return uniform_number(value, &actual) && actual == number;
}

bool value_is_padding(Value value) {
  double actual;
  return uniform_number(value, &actual) && actual == 0 && !signbit(actual);
}

static Value unary(Simplifier *simplifier, Op op, Value x) {
  return simplify_build(simplifier, op, VALUES(x), NO_ATTRS);
}

static Value binary(Simplifier *simplifier, Op op, Value x, Value y) {
  return simplify_build(simplifier, op, VALUES(x, y), NO_ATTRS);
}

static Value scalar_like(Simplifier *simplifier, Value like, double number) {
  return simplify_value(simplifier, build_scalar_like(simplifier->builder, like, number));
}

/* The same as before_broadcast, but a constant of one repeated element becomes a scalar. */
static Value narrowed(Simplifier *simplifier, Value value) {
  value = before_broadcast(value);
  const Tensor *tensor = value_constant(value);
  if (!tensor || tensor->shape.rank == 0 || !is_uniform(tensor)) {
    return value;
  }
  Tensor *scalar;
  if (!builder_check(simplifier->builder,
                     tensor_create_from(tensor->dtype, &SHAPE_SCALAR, tensor->data, &scalar))) {
    return value;
  }
  Value constant = build_constant(simplifier->builder, scalar);
  tensor_release(scalar);
  return simplify_value(simplifier, constant);
}

/* Lets an op broadcast by itself, in place of the node that spreads one of its operands. */
static Value drop_broadcast(Simplifier *simplifier, const Node *node) {
  for (int side = 0; side < 2; side++) {
    Value inputs[] = {node->inputs[0], node->inputs[1]};
    if (value_absorbs(inputs[!side], inputs[side])) {
      inputs[side] = narrowed(simplifier, inputs[side]);
      if (!value_equal(inputs[side], node->inputs[side])) {
        Node *slimmer = build_like(simplifier->builder, node, (Values){inputs, 2});
        return simplify_value(simplifier, node_output(slimmer, 0));
      }
    }
  }
  /* Work on filled tensors is done once, on their scalars. */
  Value x = before_broadcast(node->inputs[0]);
  Value y = before_broadcast(node->inputs[1]);
  const Shape *shape = &node->types[0].shape;
  if (node->proven && shape_count(shape) > 1 && value_shape(x)->rank == 0 &&
      value_shape(y)->rank == 0) {
    Node *once = build_like(simplifier->builder, node, VALUES(x, y));
    Value scalar = simplify_value(simplifier, node_output(once, 0));
    return binary(simplifier, OP_Fill, simplify_shape(simplifier, shape), scalar);
  }
  return NO_VALUE;
}

/* x ** 0.5, which unlike the square root is +0 at -0, and infinite at both infinities. */
static Value half_power(Simplifier *simplifier, Value x) {
  Value root = unary(simplifier, OP_Abs, unary(simplifier, OP_Sqrt, x));
  Value is_lowest = binary(simplifier, OP_Equal, x, scalar_like(simplifier, x, -INFINITY));
  return simplify_build(simplifier, OP_SelectV2,
                        VALUES(is_lowest, scalar_like(simplifier, x, INFINITY), root), NO_ATTRS);
}

static Value converted(Simplifier *simplifier, Value x, DType dtype) {
  return simplify_build(simplifier, OP_Cast, VALUES(x), ATTRS(attr_type("DstT", dtype)));
}

static Value whole_power(Simplifier *simplifier, Value x, int exponent) {
  if (exponent == 1) {
    return x;
  }
  Value even = unary(simplifier, OP_Square, whole_power(simplifier, x, exponent / 2));
  return exponent % 2 ? binary(simplifier, OP_Mul, x, even) : even;
}

/* A whole power of x, of its root, or of the reciprocal of either, computed in float64. The partial
 * products lie between that base and the result, so none leaves the range unless the result does.
 */
static Value power_by_products(Simplifier *simplifier, Value x, double exponent) {
  enum { MOST_FACTORS = 13 };
  bool takes_root = exponent != floor(exponent);
  double factors = fabs(takes_root ? 2 * exponent : exponent);
  if (factors != floor(factors) || factors < 1 || factors > MOST_FACTORS) {
    return NO_VALUE;
  }
  Value base = converted(simplifier, x, DTYPE_FLOAT64);
  base = takes_root ? half_power(simplifier, base) : base;
  base = exponent < 0 ? unary(simplifier, OP_Reciprocal, base) : base;
  return converted(simplifier, whole_power(simplifier, base, (int)factors), value_dtype(x));
}

static Value simplify_power(Simplifier *simplifier, Value x, double exponent) {
  if (exponent == 1 || exponent == 2) {
    return exponent == 1 ? x : unary(simplifier, OP_Square, x);
  }
  if (!dtype_is_floating(value_dtype(x))) {
    return NO_VALUE;
  }
  if (exponent == 0.5 || exponent == -1) {
    return exponent > 0 ? half_power(simplifier, x) : unary(simplifier, OP_Reciprocal, x);
  }
  /* These round twice, which 16 bits are too few for. */
  if (dtype_size(value_dtype(x)) < sizeof(float)) {
    return NO_VALUE;
  }
  if (exponent == 3) {
    return whole_power(simplifier, x, 3);
  }
  return exponent == -0.5 ? unary(simplifier, OP_Reciprocal, half_power(simplifier, x))
                          : power_by_products(simplifier, x, exponent);
}

/* The k for which `number` is 2^k, if that is from -13 to 13, where every type is exact; else 0. */
static int small_logarithm(double number) {
  int exponent;
  return frexp(number, &exponent) == 0.5 && exponent >= -12 && exponent <= 14 ? exponent - 1 : 0;
}

static Value simplify_division(Simplifier *simplifier, Op op, Value x, double divisor) {
  DType dtype = value_dtype(x);
  int shift = small_logarithm(divisor);
  if (op == OP_RealDiv || op == OP_Div) {
    if (divisor == 1) {
      return x;
    }
    return shift && dtype_is_floating(dtype)
               ? binary(simplifier, OP_Mul, x, scalar_like(simplifier, x, 1 / divisor))
               : NO_VALUE;
  }
  if (shift <= 0 || !dtype_is_integer(dtype)) {
    return NO_VALUE;
  }
  return op == OP_FloorDiv
             ? binary(simplifier, OP_RightShift, x, scalar_like(simplifier, x, shift))
             : binary(simplifier, OP_BitwiseAnd, x, scalar_like(simplifier, x, divisor - 1));
}

/* x + 0 turns -0 into +0, as x - -0 does. The zeros that start a gradient's sums are no terms of
 * the user's, and may go all the same. */
static bool is_neutral_zero(const Simplifier *simplifier, Op op, Value x, double number) {
  bool keeps_sign = (signbit(number) != 0) == (op == OP_AddV2);
  return number == 0 && (keeps_sign || !dtype_is_floating(value_dtype(x)) ||
                         simplifier->builder->origin->is_gradient);
}

/* `x op number`. */
static Value simplify_with_number(Simplifier *simplifier, Op op, Value x, double number) {
  switch (op) {
  case OP_AddV2:
  case OP_Sub:
    return is_neutral_zero(simplifier, op, x, number) ? x : NO_VALUE;
  case OP_LogicalOr:
    return number == 0 ? x : NO_VALUE;
  case OP_LogicalAnd:
    return number == 1 ? x : NO_VALUE;
  case OP_Mul:
    if (number == -1 && dtype_is_floating(value_dtype(x))) {
      return unary(simplifier, OP_Neg, x);
    }
    return number == 1 ? x : NO_VALUE;
  case OP_Pow:
    return simplify_power(simplifier, x, number);
  case OP_RealDiv:
  case OP_Div:
  case OP_FloorDiv:
  case OP_FloorMod:
    return simplify_division(simplifier, op, x, number);
  default:
    return NO_VALUE;
  }
}

/* i < a and i < b is i < min(a, b), of which a loop's condition computes the bound only once. */
static Value merge_bounds(Simplifier *simplifier, const Node *a, const Node *b) {
  if (a->op != OP_Less || b->op != OP_Less || !value_equal(a->inputs[0], b->inputs[0]) ||
      !dtype_is_integer(value_dtype(a->inputs[0])) || a->types[0].shape.rank != 0 ||
      b->types[0].shape.rank != 0) {
    return NO_VALUE;
  }
  Value bound = binary(simplifier, OP_Minimum, a->inputs[1], b->inputs[1]);
  return binary(simplifier, OP_Less, a->inputs[0], bound);
}

/* Rules for `x op y` that look at where the operands come from. */
static Value simplify_pair(Simplifier *simplifier, Op op, Value x, Value y) {
  double number;
  if (uniform_number(y, &number) && value_absorbs(x, y)) {
    bool decides = (op == OP_LogicalAnd && number == 0) || (op == OP_LogicalOr && number == 1);
    if (decides && value_shape(x)->rank == 0) {
      return y;
    }
    return simplify_with_number(simplifier, op, x, number);
  }
  if ((op == OP_AddV2 || op == OP_Sub) && y.node->op == OP_Neg) {
    return binary(simplifier, op == OP_Sub ? OP_AddV2 : OP_Sub, x, y.node->inputs[0]);
  }
  bool is_idempotent =
      op == OP_LogicalAnd || op == OP_LogicalOr || op == OP_Minimum || op == OP_Maximum;
  if (is_idempotent && value_equal(x, y)) {
    return x;
  }
  return op == OP_LogicalAnd ? merge_bounds(simplifier, x.node, y.node) : NO_VALUE;
}

static Value simplify_binary(Simplifier *simplifier, const Node *node) {
  Op op = node->op;
  Value x = node->inputs[0];
  Value y = node->inputs[1];
  Value simpler = simplify_pair(simplifier, op, x, y);
  if (!simpler.node && op_has(op, COMMUTES)) {
    simpler = simplify_pair(simplifier, op, y, x);
  }
  return simpler.node ? simpler : drop_broadcast(simplifier, node);
}

/* Single additions can drop a zero, join a fused chain and work on unboxed scalars. */
static Value simplify_sum(Simplifier *simplifier, const Node *node) {
  Value sum = node->inputs[0];
  if (node->input_count == 1) {
    return sum;
  }
  if (dtype_is_boxed(value_dtype(sum)) || value_dtype(sum) == DTYPE_BOOL) {
    return NO_VALUE;
  }
  for (int i = 1; i < node->input_count; i++) {
    if (!values_same_shape(sum, node->inputs[i])) {
      return NO_VALUE;
    }
  }
  for (int i = 1; i < node->input_count; i++) {
    sum = binary(simplifier, OP_AddV2, sum, node->inputs[i]);
  }
  return sum;
}

static Value simplify_select(const Node *node) {
  Value condition = node->inputs[0];
  double number;
  if (!values_same_shape(node->inputs[1], node->inputs[2]) ||
      !(value_shape(condition)->rank == 0 || values_same_shape(condition, node->inputs[1]))) {
    return NO_VALUE;
  }
  if (value_equal(node->inputs[1], node->inputs[2])) {
    return node->inputs[1];
  }
  return uniform_number(condition, &number) ? node->inputs[number != 0 ? 1 : 2] : NO_VALUE;
}

Value simplify_arithmetic(Simplifier *simplifier, const Node *node) {
  switch (node->op) {
  case OP_AddN:
    return simplify_sum(simplifier, node);
  case OP_SelectV2:
    return simplify_select(node);
  case OP_Neg:
  case OP_LogicalNot:
    return node->inputs[0].node->op == node->op ? node->inputs[0].node->inputs[0] : NO_VALUE;
  default:
    break;
  }
  bool is_binary = op_has(node->op, BROADCASTS) && node->input_count == 2;
  return is_binary ? simplify_binary(simplifier, node) : NO_VALUE;
}
