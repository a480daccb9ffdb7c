/* Gradients of matrix products, factorisations and solvers. A prime marks an adjoint. */
#include "autodiff/rule.h"

typedef struct {
  Value matrix;
  bool is_flipped;
} Factor;

static Value build_batch_product(Builder *builder, Value a, Value b, bool adjoint_a,
                                 bool adjoint_b) {
  return build(builder, OP_BatchMatMulV2, VALUES(a, b),
               ATTRS(attr_bool("adj_x", adjoint_a), attr_bool("adj_y", adjoint_b)));
}

/* For c = a b, the gradients are g b' and a' g. That of a flipped operand is flipped in turn. */
static Value product_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  bool is_batch = step->node->op == OP_BatchMatMulV2;
  bool flips[2] = {attrs_bool(step->node->attrs, is_batch ? "adj_x" : "transpose_a"),
                   attrs_bool(step->node->attrs, is_batch ? "adj_y" : "transpose_b")};
  Value other = step_input(step, 1 - input);
  Factor factors[2];
  int gradient_side = flips[input] ? 1 - input : input;
  factors[gradient_side] = (Factor){step->gradient, flips[input]};
  factors[1 - gradient_side] = (Factor){is_batch ? other : build_conjugate(builder, other),
                                        flips[input] == flips[1 - input]};
  if (!is_batch) {
    return build_matmul(builder, factors[0].matrix, factors[1].matrix, factors[0].is_flipped,
                        factors[1].is_flipped);
  }
  Value product = build_batch_product(builder, factors[0].matrix, factors[1].matrix,
                                      factors[0].is_flipped, factors[1].is_flipped);
  return value_shape(other)->rank == 2 ? product
                                       : build_sum_like(builder, product, step_input(step, input));
}

static Value build_adjoint(Builder *builder, Value x) {
  Value axes = build_iota(builder, build_rank(builder, x));
  Value order = build_concat(builder,
                             VALUES(build_subvector(builder, axes, 0, -2),
                                    build_subvector(builder, axes, -1, INT32_MAX),
                                    build_subvector(builder, axes, -2, -1)),
                             0);
  return build_conjugate(builder, build_binary(builder, OP_Transpose, x, order));
}

static Value build_band(Builder *builder, Value x, int below, int above) {
  Value lower = build_int32(builder, below);
  Value upper = build_int32(builder, above);
  return build(builder, OP_MatrixBandPart, VALUES(x, lower, upper), NO_ATTRS);
}

static Value solve_by_adjoint(Builder *builder, Value lower, Value x) {
  return build(builder, OP_MatrixTriangularSolve, VALUES(lower, x),
               ATTRS(attr_bool("adjoint", true)));
}

/* With P the lower triangle of L' g, its diagonal halved: the symmetric part of L'^-1 P L^-1. */
static Value cholesky_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value factor = step_output(step, 0);
  Value product = build_batch_product(builder, factor, step->gradient, true, false);
  Value half_diagonal = build_scaled(builder, build_band(builder, product, 0, 0), 0.5);
  Value middle = build_subtract(builder, build_band(builder, product, -1, 0), half_diagonal);
  Value left = solve_by_adjoint(builder, factor, middle);
  Value both = solve_by_adjoint(builder, factor, build_adjoint(builder, left));
  return build_scaled(builder, build_add(builder, both, build_adjoint(builder, both)), 0.5);
}

static Value scaled_inverse(const Step *step, Value scales) {
  Builder *builder = step->builder;
  Value inverse = build(builder, OP_MatrixInverse, VALUES(step_input(step, 0)),
                        ATTRS(attr_bool("adjoint", true)));
  Value spread = build_expand_dims(builder, build_expand_dims(builder, scales, -1), -1);
  return build_multiply(builder, spread, inverse);
}

static Value determinant_gradient(const Step *step) {
  Value determinant = build_conjugate(step->builder, step_output(step, 0));
  return scaled_inverse(step, build_multiply(step->builder, step->gradient, determinant));
}

static void log_determinant_gradient(const Step *step) {
  Value gradient = step_gradient(step, 1);
  if (gradient.node) {
    step_give(step, 0, scaled_inverse(step, gradient));
  }
}

static Value inverse_gradient(const Step *step) {
  Builder *builder = step->builder;
  bool adjoint = attrs_bool(step->node->attrs, "adjoint");
  Value inverse = step_output(step, 0);
  Value right = build_batch_product(builder, step->gradient, inverse, adjoint, !adjoint);
  return build_unary(builder, OP_Neg,
                     build_batch_product(builder, inverse, right, !adjoint, false));
}

static Value solve_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  bool adjoint = attrs_bool(step->node->attrs, "adjoint");
  bool lower = attrs_bool(step->node->attrs, "lower");
  Value gradient = build(builder, step->node->op, VALUES(step_input(step, 0), step->gradient),
                         ATTRS(attr_bool("adjoint", !adjoint), attr_bool("lower", lower)));
  if (input == 0) {
    Value solution = step_output(step, 0);
    Value outer = adjoint ? build_batch_product(builder, solution, gradient, false, true)
                          : build_batch_product(builder, gradient, solution, false, true);
    gradient = build_unary(builder, OP_Neg, outer);
  }
  if (step->node->op == OP_MatrixSolve) {
    return gradient;
  }
  if (input == 0) {
    gradient = build_band(builder, gradient, lower ? -1 : 0, lower ? 0 : -1);
  }
  return build_sum_like(builder, gradient, step_input(step, input));
}

static const Rule rules[] = {
    {OP_MatMul, .each = product_gradient},
    {OP_BatchMatMulV2, .each = product_gradient},
    {OP_Cholesky, cholesky_gradient},
    {OP_MatrixDeterminant, determinant_gradient},
    {OP_LogMatrixDeterminant, .whole = log_determinant_gradient},
    {OP_MatrixInverse, inverse_gradient},
    {OP_MatrixSolve, .each = solve_gradient},
    {OP_MatrixTriangularSolve, .each = solve_gradient},
};

const Rules linear_algebra_rules = {rules, COUNT_OF(rules)};
