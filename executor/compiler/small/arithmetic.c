/* Rules for element-wise ops, reductions and products. */
#include <math.h>

#include "executor/compiler/small/small.h"
#include "executor/kernels/math/multiply.h"
#include "functions/analysis/reductions.h"
#include "functions/ops/families/math/matrices.h"
#include "functions/ops/inference.h"

enum {
  LONGEST_SCAN = 16,
  /* With more multiplications of float64, or half as many of float32, a fold is not the quickest.
   */
  MOST_FOLDED_PRODUCTS = 2048,
  MOST_PRODUCTS = 1 << 15, /* Beside more, the call of a kernel is nothing. */
};

static bool compile_add_n(const Site *site) {
  if (site->node->types[0].dtype == DTYPE_BOOL) {
    return false;
  }
  Array sum = input_array(site, 0);
  for (int i = 1; i < site->node->input_count; i++) {
    sum = array_binary(site->compiler, OP_AddV2, sum, input_array(site, i));
  }
  give_output(site, 0, sum);
  return true;
}

static bool always_keeps_guard(Guard guard, const Tensor *constant) {
  bool keeps = constant != NULL;
  for (int64_t i = 0; keeps && i < constant->count; i++) {
    int64_t operand = tensor_get_integer(constant, i);
    keeps = guard == GUARD_NOT_ZERO ? operand != 0 : operand >= 0;
  }
  return keeps;
}

static Array test_guard(Compiler *compiler, Guard guard, Array operand) {
  Op test = guard == GUARD_NOT_ZERO ? OP_NotEqual : OP_GreaterEqual;
  Array zero = array_scalar(compiler, operand.dtype, 0);
  return array_all(compiler, array_binary(compiler, test, operand, zero));
}

bool compile_elementwise(const Site *site) {
  const Node *node = site->node;
  if (!has_small_values(node, 0) || !node->proven) {
    return false;
  }
  if (node->op == OP_AddN) {
    return compile_add_n(site);
  }
  const Operation *operation = node_operation(node);
  if (!operation || !operation->expression || operation->arity != node->input_count) {
    return false;
  }
  Array operands[NEST_MOST_OPERANDS - 1] = {0};
  for (int i = 0; i < node->input_count; i++) {
    operands[i] = input_array(site, i);
  }
  Guard guard = operation_guard(operation->op, operation->operand);
  bool may_fail =
      guard != GUARD_NONE && !always_keeps_guard(guard, value_constant(node->inputs[1]));
  int attempt = may_fail ? begin_attempt(site, test_guard(site->compiler, guard, operands[1])) : 0;
  Array out = array_new(site->compiler, node->types[0].dtype, &node->types[0].shape);
  emit_apply(site->compiler, out, operation->op, operands);
  give_output(site, 0, out);
  if (may_fail) {
    end_attempt(site, attempt);
  }
  return true;
}

bool compile_one_hot(const Site *site) {
  const Node *node = site->node;
  if (!has_small_values(node, 0) || !node->proven) {
    return false;
  }
  Compiler *compiler = site->compiler;
  const Shape *shape = &node->types[0].shape;
  int64_t given = attrs_int(node->attrs, "axis");
  int axis = (int)(given < 0 ? given + shape->rank : given);
  Array indices = array_with_axis(input_array(site, 0), axis);
  Array positions = array_cast(compiler, array_positions(compiler, shape, axis), indices.dtype);
  Array is_on = array_binary(compiler, OP_Equal, indices, positions);
  give_output(site, 0, array_select(compiler, is_on, input_array(site, 2), input_array(site, 3)));
  return true;
}

static bool is_small_unary(const Node *node) {
  return node->proven && is_small(value_type(node->inputs[0])) && is_small(&node->types[0]);
}

bool compile_reduction(const Site *site) {
  const Node *node = site->node;
  Op combine = reduction_combination(node);
  Integers given;
  if (combine == OP_COUNT || !is_small_unary(node) || !value_integers(node->inputs[1], &given)) {
    return false;
  }
  Array x = input_array(site, 0);
  unsigned axes = 0;
  for (int i = 0; i < given.count && x.shape.rank > 0; i++) {
    axes |= 1U << (given.values[i] < 0 ? given.values[i] + x.shape.rank : given.values[i]);
  }
  Array total = array_reduce(site->compiler, combine, x, axes);
  if (node->op == OP_Mean) {
    int64_t terms = shape_count(&x.shape) / shape_count(&total.shape);
    total = array_binary(site->compiler, OP_Div, total,
                         array_scalar(site->compiler, x.dtype, (double)terms));
  }
  give_output(site, 0, total);
  return true;
}

/* The first of a tie wins. A NaN is skipped, and nothing but NaNs gives 0. */
bool compile_arg_extreme(const Site *site) {
  const Node *node = site->node;
  int axis =
      is_small_unary(node) ? input_axis(site, 1, value_shape(node->inputs[0])->rank) : UNKNOWN;
  if (axis == UNKNOWN || value_dtype(node->inputs[0]) == DTYPE_BOOL) {
    return false;
  }
  Compiler *compiler = site->compiler;
  bool is_max = node->op == OP_ArgMax;
  Array x = input_array(site, 0);
  Array numbers = x;
  if (dtype_is_floating(x.dtype)) {
    Array worst = array_scalar(compiler, x.dtype, is_max ? -INFINITY : INFINITY);
    numbers = array_select(compiler, array_unary(compiler, OP_IsNan, x), worst, x);
  }
  Array best = array_fold(compiler, is_max ? OP_Maximum : OP_Minimum, numbers, NULL, axis);
  /* Where nothing is equal, the least candidate is a power of two whose bit the mask clears. */
  Array candidates = array_select(compiler, array_binary(compiler, OP_Equal, x, best),
                                  array_positions(compiler, &x.shape, axis),
                                  array_scalar(compiler, DTYPE_INT32, NEST_MOST_POINTS));
  Array first = array_fold(compiler, OP_Minimum, candidates, NULL, axis);
  Array mask = array_scalar(compiler, DTYPE_INT32, NEST_MOST_POINTS - 1);
  first = array_binary(compiler, OP_BitwiseAnd, first, mask);
  give_output(site, 0, array_cast(compiler, first, node->types[0].dtype));
  return true;
}

bool compile_scan(const Site *site) {
  const Node *node = site->node;
  const Shape *shape = &node->types[0].shape;
  int axis = is_small_unary(node) ? input_axis(site, 1, shape->rank) : UNKNOWN;
  if (axis == UNKNOWN || shape->dims[axis] > LONGEST_SCAN) {
    return false;
  }
  Compiler *compiler = site->compiler;
  Array x = input_array(site, 0);
  Array out = array_new(compiler, x.dtype, shape);
  Op combine = node->op == OP_Cumsum ? OP_AddV2 : OP_Mul;
  int64_t delay = attrs_bool(node->attrs, "exclusive");
  int64_t step = attrs_bool(node->attrs, "reverse") ? -1 : 1;
  for (int64_t i = 0, at = step > 0 ? 0 : shape->dims[axis] - 1; i < shape->dims[axis];
       i++, at += step) {
    Array term = i < delay ? array_scalar(compiler, x.dtype, combine == OP_Mul)
                           : array_slice(x, axis, at - delay * step, 1);
    if (i <= delay) {
      emit_copy(compiler, array_slice(out, axis, at, 1), term);
    } else {
      emit_apply(compiler, array_slice(out, axis, at, 1), combine,
                 (Array[]){array_slice(out, axis, at - step, 1), term});
    }
  }
  give_output(site, 0, out);
  return true;
}

bool compile_softmax(const Site *site) {
  if (!is_small_unary(site->node)) {
    return false;
  }
  Compiler *compiler = site->compiler;
  Array x = input_array(site, 0);
  Array shifted = array_binary(compiler, OP_Sub, x, array_fold(compiler, OP_Maximum, x, NULL, -1));
  Array weights = array_unary(compiler, OP_Exp, shifted);
  Array total = array_fold(compiler, OP_AddV2, weights, NULL, -1);
  give_output(site, 0,
              site->node->op == OP_Softmax
                  ? array_binary(compiler, OP_Div, weights, total)
                  : array_binary(compiler, OP_Sub, shifted, array_unary(compiler, OP_Log, total)));
  return true;
}

static Array factor_of(const Site *site, int input) {
  Array factor = input_array(site, input);
  return product_transposes(site->node->attrs, input) ? array_transposed(factor) : factor;
}

static bool suits_fold(const Node *node, int64_t products) {
  int64_t most = MOST_FOLDED_PRODUCTS * (int64_t)dtype_size(node->types[0].dtype) / 8;
  return is_small(value_type(node->inputs[0])) && is_small(value_type(node->inputs[1])) &&
         node->types[0].shape.rank < SMALL_MOST_AXES && products <= most;
}

static Array fold_product(const Site *site) {
  Array a = array_with_axis(factor_of(site, 0), -1);
  Array b = array_with_axis(factor_of(site, 1), -3);
  return array_reshaped(array_fold(site->compiler, OP_AddV2, a, &b, -2),
                        &site->node->types[0].shape);
}

static Array call_product_loops(const Site *site, const Product *product) {
  const Node *node = site->node;
  Array factors[3];
  int count = node->op == OP_Dense && is_addressable(value_type(node->inputs[2])) ? 3 : 2;
  for (int i = 0; i < count; i++) {
    factors[i] = input_array(site, i);
  }
  return array_product(site->compiler, product, &node->types[0].shape, factors, count);
}

bool compile_product(const Site *site) {
  const Node *node = site->node;
  const Type *type = &node->types[0];
  const Type *bias = node->op == OP_Dense ? value_type(node->inputs[3]) : NULL;
  bool has_bias = bias && shape_count(&bias->shape) != 0;
  if (!node->proven || !is_small(type) || !is_addressable(value_type(node->inputs[0])) ||
      !is_addressable(value_type(node->inputs[1])) || (has_bias && !is_small(bias))) {
    return false;
  }
  Product product =
      product_of_matrices(value_shape(node->inputs[0]), &type->shape,
                          product_transposes(node->attrs, 0), product_transposes(node->attrs, 1));
  product.rows = shape_count(&type->shape) / product.columns;
  int64_t products = shape_count(&type->shape) * product.depth;
  bool folds = suits_fold(node, products);
  if (!folds && (node->op == OP_BatchMatMulV2 || !dtype_is_floating(type->dtype) ||
                 products > MOST_PRODUCTS)) {
    return false;
  }
  Array result = folds ? fold_product(site) : call_product_loops(site, &product);
  if (has_bias) {
    Array row = array_reshaped(input_array(site, 3), &SHAPE(shape_count(&bias->shape)));
    result = array_binary(site->compiler, OP_AddV2, result, row);
  }
  give_output(site, 0, result);
  return true;
}
