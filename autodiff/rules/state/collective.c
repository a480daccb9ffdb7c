/* Gradients of the collective ops. Each process gets that of the sum of all processes' objectives
 * by its own input, so the gradients of the outputs are exchanged in turn. */
#include "functions/ops/families/state/collective.h"

#include "autodiff/rule.h"

/* Builds one of TensorFlow's ops on `x`, in the node's group. One that merges, adds. */
static Value build_in_group(const Step *step, Op op, Value x) {
  Attrs attrs = step->node->attrs;
  return build(step->builder, op,
               VALUES(x, step_input(step, 1), step_input(step, 2), step_input(step, 3)),
               ATTRS(attr_string("merge_op", "Add"), attr_string("final_op", "Id"),
                     attr_float("timeout_seconds", attrs_float(attrs, "timeout_seconds"))));
}

static Value before_final_op(const Step *step, Value gradient) {
  Builder *builder = step->builder;
  return strcmp(attrs_string(step->node->attrs, "final_op"), "Div") == 0
             ? build_divide(builder, gradient,
                            build_cast(builder, step_input(step, 1), step->node->types[0].dtype))
             : gradient;
}

static bool merges_by(const Step *step, const char *name) {
  return strcmp(attrs_string(step->node->attrs, "merge_op"), name) == 0;
}

/* Processes that tie for an extreme share its gradient. */
static Value reduce_gradient(const Step *step) {
  Builder *builder = step->builder;
  if (merges_by(step, "Mul")) {
    return step_refuse(step, 0);
  }
  Value sum = before_final_op(step, build_in_group(step, OP_CollectiveReduceV2, step->gradient));
  if (merges_by(step, "Add")) {
    return sum;
  }
  Value wins =
      build_matches(builder, before_final_op(step, step_input(step, 0)), step_output(step, 0));
  return build_multiply(
      builder, sum, build_divide(builder, wins, build_in_group(step, OP_CollectiveReduceV2, wins)));
}

static Value reduce_scatter_gradient(const Step *step) {
  return merges_by(step, "Add")
             ? before_final_op(step, build_in_group(step, OP_CollectiveGatherV2, step->gradient))
             : step_refuse(step, 0);
}

static Value gather_gradient(const Step *step) {
  return build_in_group(step, OP_CollectiveReduceScatterV2, step->gradient);
}

static Value send_gradient(const Step *step) {
  return build_in_group(step, OP_CollectiveReduceV2, step->gradient);
}

static void allreduce_gradient(const Step *step) {
  const Node *node = step->node;
  if (attrs_int(node->attrs, "reduce_op") > HOROVOD_SUM) {
    step_refuse(step, 0);
    return;
  }
  Value *gradients = step_gradients_or_zeros(step, 0);
  Node *sums = gradients ? build_node(step->builder, node->op,
                                      (Values){gradients, node->input_count}, node->attrs)
                         : NULL;
  for (int i = 0; sums && i < node->input_count; i++) {
    step_give(step, i, node_output(sums, i));
  }
}

static Value build_own_rank(Builder *builder) {
  return build(builder, OP_HorovodRank, (Values){0}, NO_ATTRS);
}

/* Each row is labelled with the process that it came from. */
static Value allgather_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value rank = build_own_rank(builder);
  Value rows = build_expand_dims(builder, build_dim(builder, step_input(step, 0), 0), 0);
  Value owners =
      build_unary(builder, OP_HorovodAllgather, build_binary(builder, OP_Fill, rows, rank));
  Value own = build_unary(builder, OP_Where, build_binary(builder, OP_Equal, owners, rank));
  return build_rows(builder, build_unary(builder, OP_HorovodAllreduce, step->gradient),
                    build_flattened(builder, own));
}

static Value broadcast_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value root = build_int32(builder, attrs_int(step->node->attrs, "root_rank"));
  Value sum = build_unary(builder, OP_HorovodAllreduce, step->gradient);
  return build_select(builder, build_binary(builder, OP_Equal, build_own_rank(builder), root), sum,
                      build_scalar_like(builder, sum, 0));
}

static const Rule rules[] = {
    {OP_CollectiveReduceV2, reduce_gradient},
    {OP_CollectiveReduceScatterV2, reduce_scatter_gradient},
    {OP_CollectiveGatherV2, gather_gradient},
    {OP_CollectiveBcastSendV2, send_gradient},
    {OP_CollectiveBcastRecvV2},
    {OP_HorovodAllreduce, .whole = allreduce_gradient},
    {OP_HorovodGroupedAllreduce, .whole = allreduce_gradient},
    {OP_HorovodAllgather, allgather_gradient},
    {OP_HorovodBroadcast, broadcast_gradient},
};

const Rules collective_rules = {rules, COUNT_OF(rules)};
