/* Rules of the ops that treat each element alone, of checks, and of draws. */
#include "functions/batch/rule.h"

bool batch_forwarding(BatchStep *step) {
  if (step->node->op == OP_PlaceholderWithDefault) {
    step->out[0] = step->in[0];
    return true;
  }
  repeat_op(step);
  for (int i = 0; i < step->node->output_count; i++) {
    step->out[i].kind = step->in[i].kind;
  }
  return true;
}

bool batch_broadcasting(BatchStep *step) {
  if (op_has(step->node->op, PARTIAL) && step->in[1].kind == BATCHED &&
      dtype_is_integer(step->node->types[0].dtype)) {
    step->in[1].value = shadow(step->lanes, step->in[1].value);
  }
  Value rank = row_rank(step->lanes, step->in[0]);
  for (int i = 1; i < step->node->input_count; i++) {
    rank = build_binary(step->builder, OP_Maximum, rank, row_rank(step->lanes, step->in[i]));
  }
  for (int i = 0; i < step->node->input_count; i++) {
    step->in[i].value = align_rank(step->lanes, step->in[i], rank);
  }
  return repeat_op(step);
}

/* Lists may be added up or zeroed too. */
bool batch_same_shapes(BatchStep *step) {
  const Node *node = step->node;
  Kind kind = UNIFORM;
  bool suits = true;
  for (int i = 0; i < node->input_count; i++) {
    kind |= step->in[i].kind;
    suits &= type_can_vary(value_type(node->inputs[i]));
  }
  if (kind != BATCHED || !suits) {
    return false;
  }
  for (int i = 0; i < node->input_count; i++) {
    step->in[i].value = widen(step->lanes, step->in[i], BATCHED, value_type(node->inputs[i]));
  }
  return repeat_op(step);
}

/* Operands that do not broadcast may give a scalar in place of an error. */
static bool batch_equality(BatchStep *step) {
  const Node *node = step->node;
  bool broadcasts = attrs_bool(node->attrs, "incompatible_shape_error") ||
                    value_shape(node->inputs[0])->rank == 0 ||
                    value_shape(node->inputs[1])->rank == 0 ||
                    (shape_is_known(&node->types[0].shape) && node->types[0].shape.rank > 0);
  return broadcasts && batch_broadcasting(step);
}

/* A scalar is true unless it is zero, and any other tensor unless it is empty. */
static bool batch_to_bool(BatchStep *step) {
  Builder *builder = step->builder;
  Value x = step->in[0].value;
  if (dtype_is_boxed(value_dtype(x))) {
    return false;
  }
  Value is_nonzero = build_cast(builder, x, DTYPE_BOOL);
  if (value_shape(x)->rank == 1) {
    return give_batch(step, is_nonzero);
  }
  if (step->lanes->is_last) {
    return false;
  }
  Value rank = build_rank(builder, x);
  Value others = build_subvector(builder, build_iota(builder, rank), 1, INT32_MAX);
  Value has_elements = build_with_number(builder, OP_Greater, build_unary(builder, OP_Size, x), 0);
  return give_batch(step, build_select(builder, build_with_number(builder, OP_Equal, rank, 1),
                                       build_reduce(builder, OP_Any, is_nonzero, others, false),
                                       has_elements));
}

/* The message shows the data of the first lane that fails. */
static bool batch_assert(BatchStep *step) {
  put_lanes_first(step);
  Builder *builder = step->builder;
  Value holds = build_flattened(builder, spread(step->lanes, step->in[0]));
  Value fails = narrow_mask(step->lanes, build_unary(builder, OP_LogicalNot, holds));
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "some_row_fails");
  Value *inputs = builder_new_values(builder, step->node->input_count);
  Value lane = build_binary(&arms[0], OP_ArgMax, build_cast(&arms[0], fails, DTYPE_INT32),
                            build_int32(&arms[0], 0));
  for (int i = 0; inputs && i < step->node->input_count; i++) {
    Mapped input = step->in[i];
    inputs[i] = input.kind == UNIFORM ? input.value : build_rows(&arms[0], input.value, lane);
  }
  build_node(&arms[0], OP_Assert, (Values){inputs, step->node->input_count}, step->node->attrs);
  Value any_fails = any_lane(step->lanes, fails);
  builder_return(&arms[0], VALUES(any_fails)); /* TensorFlow wants a result. */
  builder_begin_inside(&arms[1], builder, "no_row_fails");
  builder_return(&arms[1], VALUES(any_fails));
  build_branch(builder, OP_If, any_fails, arms, 2);
  return true;
}

/* One larger draw from the node's stream. */
static bool batch_draw(BatchStep *step) {
  step->in[0].value = batch_shape(step->lanes, step->in[0].value);
  return repeat_op(step);
}

const BatchRule elementwise_batch_rules[] = {
    {OP_Equal, batch_equality, ALL_INPUTS},
    {OP_NotEqual, batch_equality, ALL_INPUTS},
    {OP_AddN, batch_same_shapes, ALL_INPUTS},
    {OP_ZerosLike, batch_same_shapes, ALL_INPUTS},
    {OP_ToBool, batch_to_bool, INPUT(0)},
    {OP_Bucketize, repeat_op, INPUT(0)},
    {OP_StringToNumber, repeat_op, INPUT(0), INPUT(0)},
    {OP_StringToHashBucket, repeat_op, INPUT(0)},
    {OP_StringToHashBucketFast, repeat_op, INPUT(0)},
    {OP_StringToHashBucketStrong, repeat_op, INPUT(0)},
    {OP_RegexReplace, repeat_op, INPUT(0)},
    {OP_RegexFullMatch, repeat_op, INPUT(0)},
    {OP_StaticRegexReplace, repeat_op, INPUT(0)},
    {OP_StaticRegexFullMatch, repeat_op, INPUT(0)},
    {OP_CheckNumerics, repeat_op, INPUT(0), INPUT(0)},
    {OP_Assert, batch_assert, ALL_INPUTS},
    {OP_RandomUniform, batch_draw},
    {OP_RandomUniformInt, batch_draw},
    {OP_RandomStandardNormal, batch_draw},
    {OP_TruncatedNormal, batch_draw},
    {0},
};
