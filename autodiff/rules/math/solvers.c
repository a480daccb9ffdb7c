/* Gradients of the LU decomposition, of tridiagonal systems and of least squares. A prime marks an
 * adjoint. */
#include "autodiff/rules/math/matrices.h"

/* With a[p] = l u, the gradient of a[p] is l'^-1 m u'^-1. Below the diagonal m is l' g, and
 * elsewhere it is g u', where g is the gradient's own part below the diagonal, or the rest. */
static Value lu_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value both = step_output(step, 0);
  Value upper = build_band(builder, both, 0, -1);
  Value identity = build_band(builder, build_unary(builder, OP_OnesLike, both), 0, 0);
  Value lower = build_add(builder, build_subtract(builder, both, upper), identity);
  Value above = build_band(builder, step->gradient, 0, -1);
  Value left = build_batch_product(builder, lower, build_subtract(builder, step->gradient, above),
                                   true, false);
  Value right = build_batch_product(builder, above, upper, false, true);
  Value middle =
      build_add(builder, left, build_band(builder, build_subtract(builder, right, left), 0, -1));
  middle = build_triangular_solve(builder, lower, middle, true, true);
  Value flipped =
      build_triangular_solve(builder, upper, build_adjoint(builder, middle), false, false);
  Value one = build_scalar_like(builder, both, 1);
  Value zero = build_scalar_like(builder, both, 0);
  Value order =
      build(builder, OP_OneHot,
            VALUES(step_output(step, 1), build_dim(builder, both, -1), one, zero), NO_ATTRS);
  return build_batch_product(builder, order, flipped, true, true);
}

/* Diagonal i, from the upper one on, multiplies the solution rolled by i - 1. What is rolled round
 * meets a corner, which is ignored. */
static void tridiagonal_gradient(const Step *step) {
  Builder *builder = step->builder;
  Node *given =
      build_node(builder, OP_Unpack, VALUES(build_conjugate(builder, step_input(step, 0))),
                 ATTRS(attr_int("num", 3), attr_int("axis", -2)));
  Value diagonals[3];
  for (int i = 0; i < 3; i++) {
    diagonals[i] =
        build_neighbours(builder, node_output(given, 2 - i), build_int32(builder, -1), 1 - i);
  }
  Value adjoint = build(builder, OP_Pack, (Values){diagonals, 3}, ATTRS(attr_int("axis", -2)));
  Value of_right =
      build(builder, OP_TridiagonalSolve, VALUES(adjoint, step->gradient), step->node->attrs);
  step_give(step, 1, of_right);
  if (!step_wants(step, 0)) {
    return;
  }
  Value solution = build_conjugate(builder, step_output(step, 0));
  Value size = build_dim(builder, solution, -2);
  for (int i = 0; i < 3; i++) {
    Value rolled = build_neighbours(builder, solution, build_int32(builder, -2), 1 - i);
    Value terms = build_multiply(builder, of_right, rolled);
    Value sums = build_reduce(builder, OP_Sum, terms, build_int32(builder, -1), false);
    Value column = build_shifted(builder, build_iota(builder, size), 1 - i);
    Value is_inside =
        build_binary(builder, OP_Equal, column, build_binary(builder, OP_FloorMod, column, size));
    diagonals[i] = build_masked(builder, is_inside, build_unary(builder, OP_Neg, sums));
  }
  step_give(step, 0, build(builder, OP_Pack, (Values){diagonals, 3}, ATTRS(attr_int("axis", -2))));
}

static Value solve_again(const Step *step, Value matrix, Value right) {
  return build(step->builder, OP_MatrixSolveLs, VALUES(matrix, right, step_input(step, 2)),
               step->node->attrs);
}

/* For x = a+ b, where a+ is the pseudo-inverse, at a rank that does not change. The gradient of b
 * is h = a+' g, and that of a is (b - a x) (a+ h)' + (a+' x) (g - a' h)' - h x'. A node with a
 * regularizer has been expanded into one without. */
static void least_squares_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value a = step_input(step, 0);
  Value x = step_output(step, 0);
  Value adjoint = build_adjoint(builder, a);
  Value h = solve_again(step, adjoint, step->gradient);
  step_give(step, 1, h);
  if (!step_wants(step, 0)) {
    return;
  }
  Value residual = build_subtract(builder, step_input(step, 1),
                                  build_batch_product(builder, a, x, false, false));
  Value unseen =
      build_subtract(builder, step->gradient, build_batch_product(builder, a, h, true, false));
  Value sum = build_batch_product(builder, residual, solve_again(step, a, h), false, true);
  sum = build_add(builder, sum,
                  build_batch_product(builder, solve_again(step, adjoint, x), unseen, false, true));
  step_give(step, 0, build_subtract(builder, sum, build_batch_product(builder, h, x, false, true)));
}

static const Rule rules[] = {
    {OP_Lu, lu_gradient},
    {OP_TridiagonalSolve, .whole = tridiagonal_gradient},
    {OP_MatrixSolveLs, .whole = least_squares_gradient},
};

const Rules solver_rules = {rules, COUNT_OF(rules)};
