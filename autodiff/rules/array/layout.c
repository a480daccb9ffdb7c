/* Gradients of the ops that rearrange elements: each puts them back. */
#include "autodiff/rule.h"
#include "functions/ops/inference.h"

static Value inverse_permutation(Builder *builder, Value permutation) {
  Integers known;
  if (!value_integers(permutation, &known) || known.count == 0) {
    Value count = build_cast(builder, build_dim(builder, permutation, 0), value_dtype(permutation));
    return build_unary(builder, OP_InvertPermutation,
                       build_binary(builder, OP_FloorMod, permutation, count));
  }
  int64_t inverse[2 * MAX_RANK] = {0};
  for (int i = 0; i < known.count; i++) {
    inverse[(known.values[i] % known.count + known.count) % known.count] = i;
  }
  return build_vector(builder, DTYPE_INT32, inverse, known.count);
}

static Value transpose_gradient(const Step *step) {
  return build_binary(step->builder, OP_Transpose, step->gradient,
                      inverse_permutation(step->builder, step_input(step, 1)));
}

/* Each axis is seen as (copy, position), and the copies are summed. */
static Value tile_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 0);
  Value copies = build_cast(builder, step_input(step, 1), DTYPE_INT32);
  Value pairs =
      build(builder, OP_Pack, VALUES(copies, build_shape(builder, x)), ATTRS(attr_int("axis", 1)));
  Value shape = build_reshape(builder, pairs, INT32_VECTOR(builder, -1));
  Value axes = build_scaled(builder, build_iota(builder, build_rank(builder, x)), 2);
  Value sum =
      build_reduce(builder, OP_Sum, build_reshape(builder, step->gradient, shape), axes, false);
  return build_reshape_like(builder, sum, x);
}

static Value roll_gradient(const Step *step) {
  Value back = build_unary(step->builder, OP_Neg, step_input(step, 1));
  return build(step->builder, OP_Roll, VALUES(step->gradient, back, step_input(step, 2)), NO_ATTRS);
}

static Value batch_gradient(const Step *step) {
  return step_apply(step,
                    step->node->op == OP_SpaceToBatchND ? OP_BatchToSpaceND : OP_SpaceToBatchND);
}

static Value depth_gradient(const Step *step) {
  return step_apply(step, step->node->op == OP_SpaceToDepth ? OP_DepthToSpace : OP_SpaceToDepth);
}

static Value gradient_diagonals(const Step *step, Value which) {
  Value zero = build_scalar_like(step->builder, step->gradient, 0);
  return build(step->builder, OP_MatrixDiagPartV3, VALUES(step->gradient, which, zero),
               step->node->attrs);
}

static Value diagonal_gradient(const Step *step, int input) {
  Value diagonals = gradient_diagonals(step, step_input(step, 1));
  return input == 0 ? diagonals : build_leftover(step->builder, step->gradient, diagonals);
}

static Value diagonal_part_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value zeros = build_filled_like(builder, step_input(step, 0), 0);
  Value matrix = build(builder, OP_MatrixSetDiagV3,
                       VALUES(zeros, step->gradient, step_input(step, 1)), step->node->attrs);
  return input == 0 ? matrix : build_leftover(builder, step->gradient, matrix);
}

static Value set_diagonal_gradient(const Step *step, int input) {
  if (input == 1) {
    return gradient_diagonals(step, step_input(step, 2));
  }
  Value zeros = build_filled_like(step->builder, step_input(step, 1), 0);
  return build(step->builder, OP_MatrixSetDiagV3,
               VALUES(step->gradient, zeros, step_input(step, 2)), step->node->attrs);
}

static const Rule rules[] = {
    {OP_Transpose, transpose_gradient},
    {OP_Tile, tile_gradient},
    {OP_ReverseV2, same_op_gradient},
    {OP_ReverseSequence, same_op_gradient},
    {OP_MatrixBandPart, same_op_gradient},
    {OP_Roll, roll_gradient},
    {OP_SpaceToBatchND, batch_gradient},
    {OP_BatchToSpaceND, batch_gradient},
    {OP_SpaceToDepth, depth_gradient},
    {OP_DepthToSpace, depth_gradient},
    {OP_MatrixDiagV3, .each = diagonal_gradient},
    {OP_MatrixDiagPartV3, .each = diagonal_part_gradient},
    {OP_MatrixSetDiagV3, .each = set_diagonal_gradient},
};

const Rules layout_rules = {rules, COUNT_OF(rules)};
