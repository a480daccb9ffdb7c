/* Shape rules and expansions of the collective ops. */
#include "functions/ops/rules.h"

/* How many rows there will be depends on the other processes. */
Status infer_other_rows(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 0, 1));
  Shape *shape = &inference->outputs[0].shape;
  *shape = *input_shape(inference, 0);
  shape->dims[0] = UNKNOWN;
  return STATUS_OK;
}

Status infer_received(Inference *inference) {
  return input_as_shape(inference, 3, &inference->outputs[0].shape);
}

/* The first versions have as attributes what the second take as inputs. */
void expand_collective(Builder *builder, const Node *node, Value *outputs) {
  Value size = build_int32(builder, attrs_int(node->attrs, "group_size"));
  Value group = build_int32(builder, attrs_int(node->attrs, "group_key"));
  Value instance = build_int32(builder, attrs_int(node->attrs, "instance_key"));
  if (node->op == OP_CollectiveBcastRecv) {
    Value shape = build_partial_shape(builder, attrs_find(node->attrs, "shape")->shape);
    outputs[0] =
        build(builder, OP_CollectiveBcastRecvV2, VALUES(size, group, instance, shape), node->attrs);
    return;
  }
  Op op = node->op == OP_CollectiveReduce   ? OP_CollectiveReduceV2
          : node->op == OP_CollectiveGather ? OP_CollectiveGatherV2
                                            : OP_CollectiveBcastSendV2;
  outputs[0] = build(builder, op, VALUES(node->inputs[0], size, group, instance), node->attrs);
}
