#include "autodiff/custom.h"

#include "functions/graph/graph.h"

bool node_has_registered_gradient(const Node *node) {
  return node->op == OP_StatefulPartitionedCall && node->callees[0]->gradient;
}

bool registered_gradient_reaches(const Node *node, int input) {
  const Function *gradient = node->callees[0]->gradient;
  return input >= gradient->result_count ||
         value_source(gradient->results[input]).node->op != OP_ZerosLike;
}

static Status check_registered(const Node *node, const Function *gradient) {
  if (gradient->parameter_count == node->input_count + node->output_count &&
      gradient->result_count == node->input_count) {
    return STATUS_OK;
  }
  return node_blame(status_invalid("the registered gradient '%s' must take %d values and give %d",
                                   gradient->name, node->input_count + node->output_count,
                                   node->input_count),
                    node);
}

Node *build_registered_gradient(Builder *builder, const Node *node, const Value *gradients) {
  Function *gradient = node->callees[0]->gradient;
  Value *operands = builder_new_values(builder, node->input_count + node->output_count);
  if (!operands || !builder_check(builder, check_registered(node, gradient))) {
    return NULL;
  }
  memcpy(operands, node->inputs, sizeof *operands * node->input_count);
  memcpy(operands + node->input_count, gradients, sizeof *operands * node->output_count);
  return build_control(builder, OP_StatefulPartitionedCall,
                       (Values){operands, gradient->parameter_count}, &gradient, 1);
}

/* The other factor, if a value is a product with `factor`. */
static Value other_factor(Value product, Value factor) {
  const Node *node = product.node;
  for (int i = 0; node->op == OP_Mul && i < 2; i++) {
    if (value_equal(node->inputs[i], factor)) {
      return node->inputs[1 - i];
    }
  }
  return NO_VALUE;
}

/* tf.nn.silu wraps x * sigmoid(beta * x) and its arguments as a custom gradient. That gradient is
 * the derived one, written out to save memory, so a file that lacks it has lost nothing. */
static bool wraps_silu(const Node *node, Bytes gradient) {
  static const char custom[] = "CustomGradient"; /* Any other name is one that a user chose. */
  if (node->op != OP_IdentityN || node->input_count < 2 || node->input_count > 3 ||
      gradient.size < strlen(custom) || memcmp(gradient.data, custom, strlen(custom)) != 0) {
    return false;
  }
  Value x = node->inputs[1];
  const Node *gate = other_factor(node->inputs[0], x).node;
  return gate && gate->op == OP_Sigmoid &&
         (value_equal(gate->inputs[0], x) ||
          (node->input_count == 3 &&
           value_equal(other_factor(gate->inputs[0], x), node->inputs[2])));
}

/* Nodes that were made from the user's share its origin. TensorFlow also marks calls, with the name
 * of a gradient that is the derived one. */
static const Attr *find_override(const Node *node) {
  const GraphNode *source = node->origin->source;
  if (!source || node->origin->is_gradient || node->callee_count > 0) {
    return NULL;
  }
  const Attr *type = attrs_find_kind(source->attrs, "_gradient_op_type", ATTR_STRING);
  bool applies = type && strcmp(source->op, op_name(node->op)) == 0 &&
                 !bytes_equal_string(type->string, source->op) && !wraps_silu(node, type->string);
  return applies ? type : NULL;
}

bool node_has_override(const Node *node) {
  return find_override(node) != NULL;
}

/* One element-wise op can take the rule of another that has as many inputs and no settings. */
static bool can_take_rule(const Node *node, const OpDefinition *other) {
  const Traits elementwise = FORWARDS | KEEPS_SHAPE | BROADCASTS;
  return other && op_has(other->op, elementwise) && other->attr_count == 1 &&
         other->inputs.count == node->input_count && node->output_count == 1 &&
         value_dtype(node->inputs[0]) == node->types[0].dtype &&
         (op_has(node->op, elementwise) || op_definition(node->op)->form == FORM_COMPOSITE);
}

Status node_rule_op(const Node *node, Op *out_op) {
  const Attr *type = find_override(node);
  *out_op = node->op;
  if (!type) {
    return STATUS_OK;
  }
  const char *name;
  TRY(arena_string(&node->function->library->arena, type->string, &name));
  const OpDefinition *other = op_find(name);
  if (can_take_rule(node, other)) {
    *out_op = other->op;
    return STATUS_OK;
  }
  Status status =
      status_error(CODE_UNIMPLEMENTED, "its gradient is overridden by '%s', %s", name,
                   other ? "whose rule does not fit it" : "which the file does not hold whole");
  return status_note(node_blame(status, node),
                     "a SavedModel holds a tf.custom_gradient with the tensors that it captures; a "
                     "gradient that is only registered in Python cannot be read");
}
