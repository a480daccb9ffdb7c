/* The helpers of batching rules. */
#include "functions/batch/batcher.h"
#include "functions/build/rewriter.h"
#include "functions/ops/inference.h"

void *batch_scratch(BatchStep *step, int count, size_t size) {
  void *items = NULL;
  return builder_check(step->builder, arena_new(step->scratch, &items, (size_t)count, size)) ? items
                                                                                             : NULL;
}

bool give_batch(BatchStep *step, Value batch) {
  step->out[0] = (Mapped){batch, BATCHED};
  return true;
}

bool repeat_op_with(BatchStep *step, Attrs changes) {
  const Node *old = step->node;
  Value *inputs = batch_scratch(step, old->input_count, sizeof *inputs);
  Attr *attrs = batch_scratch(step, old->attrs.count, sizeof *attrs);
  if (!attrs) {
    return true;
  }
  for (int i = 0; i < old->input_count; i++) {
    inputs[i] = step->in[i].value;
  }
  for (int i = 0; i < old->attrs.count; i++) {
    const Attr *change = attrs_find(changes, old->attrs.items[i].name);
    attrs[i] = change ? *change : old->attrs.items[i];
  }
  Node *node = build_node(step->builder, old->op, (Values){inputs, old->input_count},
                          (Attrs){attrs, old->attrs.count});
  for (int i = 0; i < old->output_count; i++) {
    step->out[i] = (Mapped){node_output(node, i), BATCHED};
  }
  return true;
}

bool repeat_op(BatchStep *step) {
  return repeat_op_with(step, NO_ATTRS);
}

Function *node_as_function(BatchStep *step, Expansion *expansion) {
  Node node = *step->node;
  Builder builder;
  builder_begin(&builder, step->builder->library, op_name(node.op));
  builder.origin = node.origin;
  Value *inputs = builder_new_values(&builder, node.input_count);
  Value *outputs = builder_new_values(&builder, node.output_count);
  for (int i = 0; outputs && i < node.input_count; i++) {
    Tensor *constant = value_constant(node.inputs[i]);
    inputs[i] = builder_parameter(&builder, value_type(node.inputs[i]));
    inputs[i] = constant ? build_constant(&builder, constant) : inputs[i];
  }
  node.inputs = inputs;
  if (!builder_failed(&builder)) {
    expansion(&builder, &node, outputs);
  }
  Function *function = NULL;
  Status status = builder_finish(&builder, (Values){outputs, node.output_count}, &function);
  return builder_check(step->builder, status) ? function : NULL;
}

bool batch_expansion(BatchStep *step, Expansion *expansion) {
  const Function *function = node_as_function(step, expansion);
  return function && batch_nodes(step->lanes, function, step->in, step->out);
}

void spread_inputs(BatchStep *step, unsigned inputs) {
  for (int i = 0; i < step->node->input_count; i++) {
    if (inputs == ALL_INPUTS || (i < 32 && inputs & INPUT(i))) {
      step->in[i] = (Mapped){spread(step->lanes, step->in[i]), BATCHED};
    }
  }
}

void put_lanes_first(BatchStep *step) {
  for (int i = 0; step->lanes->is_last && i < step->node->input_count; i++) {
    if (step->in[i].kind == BATCHED) {
      step->in[i].value = build_axis_first(step->builder, step->in[i].value, -1);
    }
  }
  step->lanes->is_last = false;
}

Value uniform_output_shape(BatchStep *step, int input) {
  const Shape *known = &step->node->types[0].shape;
  Mapped given = step->in[input];
  if (shape_is_known(known)) {
    return build_vector(step->builder, value_dtype(given.value), known->dims, known->rank);
  }
  return given.kind == UNIFORM ? given.value : NO_VALUE;
}
