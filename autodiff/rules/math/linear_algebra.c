/* Gradients of matrix products, determinants, Cholesky factors and solvers. A prime marks an
 * adjoint. */
#include <float.h>
#include <math.h>

#include "autodiff/rules/math/matrices.h"

typedef struct {
  Value matrix;
  bool is_flipped;
} Factor;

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

/* With P the lower triangle of L' g, its diagonal halved: the symmetric part of L'^-1 P L^-1. */
static Value cholesky_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value factor = step_output(step, 0);
  Value product = build_batch_product(builder, factor, step->gradient, true, false);
  Value half_diagonal = build_scaled(builder, build_band(builder, product, 0, 0), 0.5);
  Value middle = build_subtract(builder, build_band(builder, product, -1, 0), half_diagonal);
  Value left = build_triangular_solve(builder, factor, middle, true, true);
  Value both = build_triangular_solve(builder, factor, build_adjoint(builder, left), true, true);
  return build_scaled(builder, build_add(builder, both, build_adjoint(builder, both)), 0.5);
}

/* Gives each matrix of `x` its own factor. */
static Value build_each_scaled(Builder *builder, Value x, Value factors) {
  Value spread = build_expand_dims(builder, build_expand_dims(builder, factors, -1), -1);
  return build_multiply(builder, spread, x);
}

static Value build_adjoint_inverse(Builder *builder, Value x) {
  return build(builder, OP_MatrixInverse, VALUES(x), ATTRS(attr_bool("adjoint", true)));
}

/* The largest magnitude along an axis of `x`, or 1 in place of 0. */
static Value build_scales(Builder *builder, Value x, int axis) {
  Value sizes = build(builder, OP_ComplexAbs, VALUES(x), ATTRS(attr_type("Tout", DTYPE_FLOAT64)));
  Value largest = build_reduce(builder, OP_Max, sizes, build_int32(builder, axis), true);
  return build_select(builder, build_with_number(builder, OP_Greater, largest, 0), largest,
                      build_scalar_like(builder, largest, 1));
}

/* A constant matrix of low rank that makes `x` regular, in whatever phase it is added. It covers
 * the weakest direction and all that are lost in rounding. Gives the greatest such rank too. */
static Value build_filling(Builder *builder, Value x, Value *out_rank) {
  x = build_unary(builder, OP_StopGradient, x);
  Value wide = build_cast(builder, x, DTYPE_COMPLEX128);
  Value rows = build_scales(builder, wide, -1);
  wide = build_divide(builder, wide, build_cast(builder, rows, DTYPE_COMPLEX128));
  Value scales = build_multiply(builder, rows, build_scales(builder, wide, -2));
  scales = build_cast(builder, scales, value_dtype(x));
  Node *svd = build_node(builder, OP_Svd, VALUES(build_divide(builder, x, scales)), NO_ATTRS);
  Value values = build_cast(builder, node_output(svd, 0), DTYPE_FLOAT64);
  Value last = build_int32(builder, -1);
  Value size = build_cast(builder, build_dim(builder, x, -1), DTYPE_FLOAT64);
  Value limit = build_binary(builder, OP_Maximum, build_reduce(builder, OP_Min, values, last, true),
                             build_scaled(builder, size, 16 * DBL_EPSILON));
  Value is_weak = build_binary(builder, OP_LessEqual, values, limit);
  Value strong = build_select(builder, is_weak, size, values); /* No value exceeds the size. */
  Value strength = build_scaled(builder, build_reduce(builder, OP_Min, strong, last, true), 2);
  Value added = build_multiply(builder, build_cast(builder, is_weak, DTYPE_FLOAT64), strength);
  added = build_expand_dims(builder, build_cast(builder, added, value_dtype(x)), -2);
  Value ranks =
      build_reduce(builder, OP_Sum, build_cast(builder, is_weak, DTYPE_INT32), last, false);
  ranks =
      build_concat(builder, VALUES(build_flattened(builder, ranks), INT32_VECTOR(builder, 0)), 0);
  *out_rank = build_reduce(builder, OP_Max, ranks, last, false);
  Value left = build_multiply(builder, node_output(svd, 1), added);
  return build_multiply(builder, scales,
                        build_batch_product(builder, left, node_output(svd, 2), false, true));
}

/* The conjugates of the cofactors of a regular matrix. */
static Value build_regular_cofactors(Builder *builder, Value x) {
  Value determinants = build_conjugate(builder, build_unary(builder, OP_MatrixDeterminant, x));
  return build_each_scaled(builder, build_adjoint_inverse(builder, x), determinants);
}

/* The same for any matrix. For a matrix E of rank
 * k, those of x + t E are a polynomial of degree k in t. Their mean over k + 1 roots of unity is
 * therefore those of x, and this holds for all x, so it can be differentiated again. */
static Value build_cofactors(Builder *builder, Value x) {
  bool is_complex = dtype_is_complex(value_dtype(x));
  Value rank;
  Value wide = build_cast(builder, x, is_complex ? DTYPE_COMPLEX128 : DTYPE_FLOAT64);
  Value filling = build_cast(builder, build_filling(builder, wide, &rank), DTYPE_COMPLEX128);
  Value count = build_shifted(builder, rank, 1);
  Value turns =
      build_divide(builder, build_cast(builder, build_iota(builder, count), DTYPE_FLOAT64),
                   build_cast(builder, count, DTYPE_FLOAT64));
  Value angles =
      build(builder, OP_Complex,
            VALUES(build_scalar_like(builder, turns, 0), build_scaled(builder, turns, 2 * M_PI)),
            ATTRS(attr_type("Tout", DTYPE_COMPLEX128)));
  Value moves = build_each_scaled(builder, build_expand_dims(builder, filling, -3),
                                  build_unary(builder, OP_Exp, angles));
  wide = build_expand_dims(builder, build_cast(builder, wide, DTYPE_COMPLEX128), -3);
  Value all = build_regular_cofactors(builder, build_add(builder, wide, moves));
  Value mean = build_reduce(builder, OP_Mean, all, build_int32(builder, -3), false);
  return build_reshape_like(builder, build_cast(builder, mean, value_dtype(x)), x);
}

/* Element (i, j) is x[i + down, j + right], counted around the edges. */
static Value build_cycled(Builder *builder, Value x, int down, int right) {
  return build(builder, OP_Roll,
               VALUES(x, INT32_VECTOR(builder, -down, -right), INT32_VECTOR(builder, -2, -1)),
               NO_ATTRS);
}

/* The same in closed form, for the matrices of geometry, which come in large batches. */
static Value build_small_cofactors(Builder *builder, Value x, int64_t size) {
  x = build_conjugate(builder, x);
  Value next = build_cycled(builder, x, 1, 1);
  if (size == 2) {
    Value signs =
        build_reshape(builder, INT32_VECTOR(builder, 1, -1, -1, 1), INT32_VECTOR(builder, 2, 2));
    return build_multiply(builder, next, build_cast(builder, signs, value_dtype(x)));
  }
  Value falling = build_multiply(builder, next, build_cycled(builder, x, 2, 2));
  Value above = build_cycled(builder, x, 1, 2);
  return build_subtract(builder, falling,
                        build_multiply(builder, above, build_cycled(builder, x, 2, 1)));
}

static Value determinant_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 0);
  int64_t size = shape_dim(value_shape(x), -1);
  Value cofactors = size == 2 || size == 3 ? build_small_cofactors(builder, x, size)
                                           : build_cofactors(builder, x);
  return build_each_scaled(builder, cofactors, step->gradient);
}

/* The logarithm of the determinant has the second output as its real part. Its imaginary part is
 * the angle of the first. */
static void log_determinant_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value gradient = step_gradient(step, 1);
  if (dtype_is_complex(value_dtype(step_input(step, 0)))) {
    Value turn = build_multiply(builder, step_gradient_or_zeros(step, 0),
                                build_conjugate(builder, step_output(step, 0)));
    turn = build_subtract(builder, turn, build_real_part(builder, turn));
    gradient = build_add(builder, turn, build_real_part(builder, step_gradient_or_zeros(step, 1)));
  }
  if (gradient.node) {
    Value inverse = build_adjoint_inverse(builder, step_input(step, 0));
    step_give(step, 0, build_each_scaled(builder, inverse, gradient));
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
