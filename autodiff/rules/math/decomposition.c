/* Gradients of the QR, singular value and eigenvalue decompositions. A prime marks an adjoint.
 *
 * Vectors are determined only up to a phase, and where values repeat up to a rotation. The rules
 * hold for a function that does not depend on that choice, and so drop what would divide by zero.
 */
#include "autodiff/rules/math/matrices.h"

typedef enum { ROWS = -2, COLUMNS = -1 } Axis;

/* The rows or columns before `border`, or else those from it on. */
static Value build_part(Builder *builder, Value x, Axis axis, Value border, bool is_before) {
  Value zero = build_int32(builder, 0);
  Value bounds = axis == ROWS ? build_pack(builder, VALUES(zero, border, zero))
                              : build_pack(builder, VALUES(zero, zero, border));
  int open = axis == ROWS ? 4 : 2;
  return build(builder, OP_StridedSlice, VALUES(x, bounds, bounds, INT32_VECTOR(builder, 1, 1, 1)),
               ATTRS(attr_int("ellipsis_mask", 1), attr_int("begin_mask", is_before ? 6 : open),
                     attr_int("end_mask", is_before ? open : 6)));
}

/* The lesser of the numbers of rows and columns. */
static Value build_least_size(Builder *builder, Value x) {
  int64_t rows = shape_dim(value_shape(x), ROWS);
  int64_t columns = shape_dim(value_shape(x), COLUMNS);
  if (rows != UNKNOWN && columns != UNKNOWN) {
    return build_int32(builder, rows < columns ? rows : columns);
  }
  return build_binary(builder, OP_Minimum, build_dim(builder, x, ROWS),
                      build_dim(builder, x, COLUMNS));
}

static bool is_known_square(Value x) {
  int64_t rows = shape_dim(value_shape(x), ROWS);
  return rows != UNKNOWN && rows == shape_dim(value_shape(x), COLUMNS);
}

/* An output with orthonormal columns, and its gradient. */
typedef struct {
  Value vectors;
  Value gradient;
} Basis;

/* Leaves out the columns that full_matrices adds. They only have to stay orthogonal to the others,
 * which therefore take over their gradient. */
static Basis thin_basis(const Step *step, int output) {
  Builder *builder = step->builder;
  Basis full = {step_output(step, output), step_gradient_or_zeros(step, output)};
  if (!attrs_bool(step->node->attrs, "full_matrices")) {
    return full;
  }
  Value size = build_least_size(builder, step_input(step, 0));
  Value vectors = build_part(builder, full.vectors, COLUMNS, size, true);
  Value tilt = build_batch_product(
      builder, build_part(builder, full.gradient, COLUMNS, size, false), vectors, true, false);
  tilt = build_batch_product(builder, build_part(builder, full.vectors, COLUMNS, size, false), tilt,
                             false, false);
  Value own = build_part(builder, full.gradient, COLUMNS, size, true);
  return (Basis){vectors, build_subtract(builder, own, tilt)};
}

/* With P = V' g: P - P', the part of the gradient that turns the vectors among themselves. */
static Value build_turn(Builder *builder, Basis basis) {
  Value product = build_batch_product(builder, basis.vectors, basis.gradient, true, false);
  return build_subtract(builder, product, build_adjoint(builder, product));
}

/* (g - V V' g) / s, the part that leads out of the vectors' span. */
static Value build_escape(Builder *builder, Basis basis, Value values) {
  Value product = build_batch_product(builder, basis.vectors, basis.gradient, true, false);
  Value inside = build_batch_product(builder, basis.vectors, product, false, false);
  return build_binary(builder, OP_DivNoNan, build_subtract(builder, basis.gradient, inside),
                      build_expand_dims(builder, values, ROWS));
}

/* Divides element (i, j) by op(values[j], values[i]), or gives zero where that is zero. */
static Value build_over_pairs(Builder *builder, Value x, Op op, Value values) {
  Value pairs = build_binary(builder, op, build_expand_dims(builder, values, ROWS),
                             build_expand_dims(builder, values, COLUMNS));
  return build_binary(builder, OP_DivNoNan, x, pairs);
}

/* The gradient of output 0, a vector of real values, as a diagonal matrix. */
static Value build_value_gradient(const Step *step) {
  Value gradient = build_real_part(step->builder, step_gradient_or_zeros(step, 0));
  return build_unary(step->builder, OP_MatrixDiag, gradient);
}

/* left middle right' */
static Value build_sandwich(Builder *builder, Value left, Value middle, Value right) {
  Value product = build_batch_product(builder, left, middle, false, false);
  return build_batch_product(builder, product, right, false, true);
}

static void singular_value_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value middle = build_value_gradient(step);
  bool has_vectors = attrs_bool(step->node->attrs, "compute_uv");
  if (!has_vectors) {
    Node *svd = build_node(builder, OP_Svd, VALUES(step_input(step, 0)), NO_ATTRS);
    step_give(step, 0, build_sandwich(builder, node_output(svd, 1), middle, node_output(svd, 2)));
    return;
  }
  Value values = step_output(step, 0);
  Basis u = thin_basis(step, 1);
  Basis v = thin_basis(step, 2);
  Value left = build_turn(builder, u);
  Value right = build_turn(builder, v);
  /* Only a joint turn is singular where values repeat, so U V' has a gradient there too. */
  Value joint = build_over_pairs(builder, build_add(builder, left, right), OP_Sub, values);
  Value opposed = build_over_pairs(builder, build_subtract(builder, left, right), OP_AddV2, values);
  middle =
      build_add(builder, middle, build_scaled(builder, build_add(builder, joint, opposed), 0.5));
  step_give(step, 0, build_sandwich(builder, u.vectors, middle, v.vectors));
  if (!is_known_square(u.vectors)) {
    step_give(
        step, 0,
        build_batch_product(builder, build_escape(builder, u, values), v.vectors, false, true));
  }
  if (!is_known_square(v.vectors)) {
    step_give(
        step, 0,
        build_batch_product(builder, u.vectors, build_escape(builder, v, values), false, true));
  }
}

/* The op reads only the lower triangle, which therefore also gets the gradient of the upper. */
static void eigenvalue_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value middle = build_value_gradient(step);
  Value vectors;
  if (attrs_bool(step->node->attrs, "compute_v")) {
    Basis basis = thin_basis(step, 1);
    Value turn =
        build_over_pairs(builder, build_turn(builder, basis), OP_Sub, step_output(step, 0));
    middle = build_add(builder, middle, build_scaled(builder, turn, 0.5));
    vectors = basis.vectors;
  } else {
    vectors = node_output(
        build_node(builder, OP_SelfAdjointEigV2, VALUES(step_input(step, 0)), NO_ATTRS), 1);
  }
  Value whole = build_sandwich(builder, vectors, middle, vectors);
  Value twice = build_scaled(builder, build_band(builder, whole, -1, 0), 2);
  step_give(step, 0, build_subtract(builder, twice, build_band(builder, whole, 0, 0)));
}

/* Where R is square: (g + Q M) R'^-1, with M the Hermitian matrix that has the upper triangle of
 * h R' - Q' g, and with g and h the gradients of Q and R. */
static Value build_tall_gradient(Builder *builder, Basis q, Value r, Value r_gradient) {
  Value from_r = build_batch_product(builder, r_gradient, r, false, true);
  Value from_q = build_batch_product(builder, q.vectors, q.gradient, true, false);
  Value upper = build_band(builder, build_subtract(builder, from_r, from_q), 0, -1);
  Value diagonal = build_real_part(builder, build_band(builder, upper, 0, 0));
  Value middle =
      build_subtract(builder, build_add(builder, upper, build_adjoint(builder, upper)), diagonal);
  Value sum =
      build_add(builder, q.gradient, build_batch_product(builder, q.vectors, middle, false, false));
  return build_adjoint(
      builder, build_triangular_solve(builder, r, build_adjoint(builder, sum), false, false));
}

/* In a wide matrix [X Y], X alone determines Q, and R ends in Q' Y. Otherwise Y is empty. */
static void qr_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 0);
  Value size = build_least_size(builder, x);
  Basis q = thin_basis(step, 0);
  Value r = build_part(builder, step_output(step, 1), ROWS, size, true);
  Value r_gradient = build_part(builder, step_gradient_or_zeros(step, 1), ROWS, size, true);
  Value rest = build_part(builder, r_gradient, COLUMNS, size, false);
  Value y = build_part(builder, x, COLUMNS, size, false);
  q.gradient = build_add(builder, q.gradient, build_batch_product(builder, y, rest, false, true));
  Value first = build_tall_gradient(builder, q, build_part(builder, r, COLUMNS, size, true),
                                    build_part(builder, r_gradient, COLUMNS, size, true));
  Value second = build_batch_product(builder, q.vectors, rest, false, false);
  step_give(step, 0,
            build_reshape_like(builder, build_concat(builder, VALUES(first, second), COLUMNS), x));
}

static const Rule rules[] = {
    {OP_Svd, .whole = singular_value_gradient},
    {OP_SelfAdjointEigV2, .whole = eigenvalue_gradient},
    {OP_Qr, .whole = qr_gradient},
};

const Rules decomposition_rules = {rules, COUNT_OF(rules)};
