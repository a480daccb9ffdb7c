/* Runs shape rules, and gives them their view of the inputs. */
#include "functions/ops/inference.h"

#include <inttypes.h>

#include "functions/build/builder.h"

const Shape *input_shape(const Inference *inference, int input) {
  return inference->tensors ? &inference->tensors[input]->shape
                            : value_shape(inference->node->inputs[input]);
}

const Type *input_type(const Inference *inference, int input) {
  return value_type(inference->node->inputs[input]);
}

const Tensor *input_value(Inference *inference, int input) {
  if (inference->tensors) {
    return inference->tensors[input];
  }
  const Tensor *constant = value_constant(inference->node->inputs[input]);
  inference->lacked_value |= !constant;
  return constant;
}

static const char *input_name(const Inference *inference, int input) {
  const Node *node = inference->node;
  int index;
  const ArgumentDefinition *argument =
      arguments_locate(op_definition(node->op)->inputs, node->attrs, input, &index);
  return argument ? argument->name : "?";
}

Status input_require_rank(const Inference *inference, int input, int rank) {
  const Shape *shape = input_shape(inference, input);
  if (shape->rank == rank || shape->rank == UNKNOWN) {
    return STATUS_OK;
  }
  if (rank == 0) {
    return status_invalid("input '%s' must be a scalar, but has shape %s",
                          input_name(inference, input), shape_text(shape).text);
  }
  return status_invalid("input '%s' must have rank %d, but has shape %s",
                        input_name(inference, input), rank, shape_text(shape).text);
}

Status input_require_rank_at_least(const Inference *inference, int input, int rank) {
  const Shape *shape = input_shape(inference, input);
  if (shape->rank >= rank || shape->rank == UNKNOWN) {
    return STATUS_OK;
  }
  return status_invalid("input '%s' must have rank %d or more, but has shape %s",
                        input_name(inference, input), rank, shape_text(shape).text);
}

Status input_require_shape(const Inference *inference, int input, const Shape *expected) {
  const Shape *shape = input_shape(inference, input);
  if (shape_compatible(shape, expected)) {
    return STATUS_OK;
  }
  return status_invalid("%s must have shape %s, but has shape %s", input_name(inference, input),
                        shape_text(expected).text, shape_text(shape).text);
}

Status input_integers(Inference *inference, int input, Integers *out_integers) {
  int64_t count = inference->tensors ? inference->tensors[input]->count
                                     : shape_count(input_shape(inference, input));
  if (count > COUNT_OF(out_integers->values)) {
    return status_invalid("input '%s' has %" PRId64 " elements, but a tensor has at most %d axes",
                          input_name(inference, input), count, MAX_RANK);
  }
  if (inference->tensors) {
    tensor_integers(inference->tensors[input], out_integers);
  } else if (!value_integers(inference->node->inputs[input], out_integers)) {
    inference->lacked_value = true;
  }
  return STATUS_OK;
}

static Status read_sizes(Inference *inference, int input, int64_t least, Shape *out_shape) {
  Integers sizes;
  TRY(input_integers(inference, input, &sizes));
  out_shape->rank = sizes.count == UNKNOWN ? UNKNOWN : 0;
  for (int axis = 0; axis < sizes.count; axis++) {
    if (sizes.known[axis] && sizes.values[axis] < least) {
      return status_invalid("input '%s' holds the size %" PRId64 ", which is negative",
                            input_name(inference, input), sizes.values[axis]);
    }
    TRY(shape_append(out_shape, sizes.known[axis] ? sizes.values[axis] : UNKNOWN));
  }
  return STATUS_OK;
}

Status input_as_shape(Inference *inference, int input, Shape *out_shape) {
  if (input_shape(inference, input)->rank != 0) { /* Old graphs give one size as a scalar. */
    TRY(input_require_rank(inference, input, 1));
  }
  return read_sizes(inference, input, 0, out_shape);
}

Status input_as_partial_shape(Inference *inference, int input, Shape *out_shape) {
  TRY(read_sizes(inference, input, UNKNOWN, out_shape));
  int rank = input_shape(inference, input)->rank;
  if (rank == UNKNOWN || (rank == 0 && out_shape->dims[0] == UNKNOWN)) {
    *out_shape = SHAPE_UNKNOWN;
    return STATUS_OK;
  }
  return input_require_rank(inference, input, 1);
}

Status infer_nothing(Inference *inference) {
  (void)inference;
  return STATUS_OK;
}

Status infer_scalars(Inference *inference) {
  for (int i = 0; i < inference->node->output_count; i++) {
    inference->outputs[i].shape.rank = 0;
  }
  return STATUS_OK;
}

Status infer_unchanged(Inference *inference) {
  inference->outputs[0].shape = *input_shape(inference, 0);
  return STATUS_OK;
}

Status infer_identity(Inference *inference) {
  for (int i = 0; i < inference->node->output_count; i++) {
    inference->outputs[i].shape = *input_shape(inference, i);
    inference->outputs[i].contents = input_type(inference, i)->contents;
  }
  return STATUS_OK;
}

static Status combine_inputs(Inference *inference,
                             Status (*combine)(const Shape *, const Shape *, Shape *)) {
  Shape *shape = &inference->outputs[0].shape;
  if (inference->node->input_count == 0) {
    return status_invalid("it needs at least one input");
  }
  *shape = *input_shape(inference, 0);
  for (int i = 1; i < inference->node->input_count; i++) {
    TRY(combine(shape, input_shape(inference, i), shape));
  }
  return STATUS_OK;
}

Status infer_same(Inference *inference) {
  return combine_inputs(inference, shape_merge);
}

Status infer_broadcast(Inference *inference) {
  return combine_inputs(inference, shape_broadcast);
}

static void forget_shapes(Node *node) {
  for (int i = 0; i < node->output_count; i++) {
    node->types[i].shape.rank = UNKNOWN;
    node->types[i].contents = NULL;
  }
}

static Status record_problem(Node *node, Status problem) {
  if (status_code(problem) == CODE_RESOURCE_EXHAUSTED) {
    return problem;
  }
  forget_shapes(node);
  Arena *arena = &node->function->library->arena;
  Status status = arena_string(arena, bytes_of_string(status_message(problem)), &node->problem);
  status_free(problem);
  return status;
}

/* A composite's types are those of its expansion, which is built aside on stand-ins for the inputs.
 */
static Status infer_composite(Node *node) {
  Builder aside;
  builder_begin(&aside, node->function->library, "");
  Value *inputs = builder_new_values(&aside, node->input_count);
  Value *outputs = builder_new_values(&aside, node->output_count);
  if (!inputs || !outputs) {
    return builder_take_status(&aside);
  }
  for (int i = 0; i < node->input_count; i++) {
    Tensor *constant = value_constant(node->inputs[i]);
    Type type = *value_type(node->inputs[i]);
    type.dtype = arguments_dtype(op_definition(node->op)->inputs, node->attrs, i);
    inputs[i] = constant
                    ? build(&aside, OP_Const, NO_VALUES,
                            ATTRS(attr_tensor("value", constant), attr_type("dtype", type.dtype)))
                    : builder_parameter(&aside, &type);
  }
  Node copy = *node;
  copy.inputs = inputs;
  op_definition(node->op)->expansion(&aside, &copy, outputs);
  if (builder_failed(&aside)) {
    return record_problem(node, builder_take_status(&aside));
  }
  for (int i = 0; i < node->output_count; i++) {
    node->types[i].shape = *value_shape(outputs[i]);
    node->types[i].contents = value_type(outputs[i])->contents;
  }
  for (int i = 0; i < aside.function->nodes.count && !node->problem; i++) {
    node->problem = aside.function->nodes.items[i]->problem;
  }
  return STATUS_OK;
}

static bool input_shapes_are_known(const Node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (!shape_is_known(value_shape(node->inputs[i]))) {
      return false;
    }
  }
  return true;
}

Status infer_node(Node *node) {
  const OpDefinition *definition = op_definition(node->op);
  node->proven = false;
  node->problem = NULL;
  forget_shapes(node);
  if (!definition->shape_rule) {
    return definition->expansion ? infer_composite(node) : STATUS_OK;
  }
  Inference inference = {node, NULL, node->types, &node->function->library->arena};
  Status problem = definition->shape_rule(&inference);
  if (problem) {
    return record_problem(node, problem);
  }
  node->proven = !inference.lacked_value && input_shapes_are_known(node);
  return STATUS_OK;
}
