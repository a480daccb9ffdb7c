/* Gradients of the TensorArrays that stay resources.
 *
 * Each array has a twin for its gradient, which adds up writes. The gradient of a read is a write
 * to the twin and that of a write is a read. The flow's gradient has no value of its own: it makes
 * each such read wait for the writes. */
#include "autodiff/rule.h"

/* The outputs are the twin's handle and its flow. */
static Node *open_twin(const Step *step, Value flow) {
  return build_node(step->builder, OP_TensorArrayGradV3, VALUES(step_input(step, 0), flow),
                    ATTRS(attr_string("source", step_gradient_name(step))));
}

static void read_gradient(const Step *step) {
  int last = step->node->input_count - 1;
  Node *twin = open_twin(step, step_input(step, last));
  Value handle = node_output(twin, 0);
  Value flow = node_output(twin, 1);
  if (step->node->op == OP_TensorArrayConcatV3) {
    flow = build(step->builder, OP_TensorArraySplitV3,
                 VALUES(handle, step->gradient, step_output(step, 1), flow), NO_ATTRS);
  } else {
    Op op =
        step->node->op == OP_TensorArrayReadV3 ? OP_TensorArrayWriteV3 : OP_TensorArrayScatterV3;
    flow = build(step->builder, op, VALUES(handle, step_input(step, 1), step->gradient, flow),
                 NO_ATTRS);
  }
  step_give(step, last, flow);
}

static Value write_gradient(const Step *step, int input) {
  if (input == 3) {
    return step->gradient;
  }
  Node *twin = open_twin(step, step->gradient);
  Value handle = node_output(twin, 0);
  Value flow = node_output(twin, 1);
  Attrs attrs = ATTRS(attr_type("dtype", value_dtype(step_input(step, input))));
  if (step->node->op == OP_TensorArraySplitV3) {
    return build(step->builder, OP_TensorArrayConcatV3, VALUES(handle, flow), attrs);
  }
  Op op = step->node->op == OP_TensorArrayWriteV3 ? OP_TensorArrayReadV3 : OP_TensorArrayGatherV3;
  return build(step->builder, op, VALUES(handle, step_input(step, 1), flow), attrs);
}

static void twin_gradient(const Step *step) {
  step_give(step, 1, step_gradient(step, 1));
}

static const Rule rules[] = {
    {OP_TensorArrayReadV3, .whole = read_gradient},
    {OP_TensorArrayGatherV3, .whole = read_gradient},
    {OP_TensorArrayConcatV3, .whole = read_gradient},
    {OP_TensorArrayWriteV3, .each = write_gradient},
    {OP_TensorArrayScatterV3, .each = write_gradient},
    {OP_TensorArraySplitV3, .each = write_gradient},
    {OP_TensorArrayGradV3, .whole = twin_gradient},
    {OP_TensorArrayGradWithShape, .whole = twin_gradient},
};

const Rules tensor_array_rules = {rules, COUNT_OF(rules)};
