/* Builds the nodes that have callees, and closes inner builders into such callees. */
#include "functions/build/builder_internal.h"
#include "functions/ir/verify.h"

static int count_outputs(const Node *node) {
  switch (node->op) {
  case OP_While:
    return node->input_count;
  case OP_SymbolicGradient:
    return node->callees[0]->parameter_count;
  default:
    return node->callees[0]->result_count;
  }
}

static Status infer_output(Arena *arena, const Node *node, int output, Type *out_type) {
  if (node->op == OP_SymbolicGradient) {
    const Type *operand = value_type(node->inputs[output]);
    *out_type = operand->dtype == DTYPE_RESOURCE && type_item(operand)
                    ? *type_item(operand)
                    : type_of(operand->dtype, &operand->shape);
    return STATUS_OK;
  }
  if (node->op == OP_While) {
    const Function *body = node->callees[1];
    *out_type = *value_type(node->inputs[output]);
    if (body->finished && function_forwards(body, output)) {
      return STATUS_OK;
    }
    return type_join(arena, out_type, function_result_type(body, output), out_type);
  }
  *out_type = *function_result_type(node->callees[0], output);
  for (int i = 1; i < node->callee_count; i++) {
    TRY(type_join(arena, out_type, function_result_type(node->callees[i], output), out_type));
  }
  return STATUS_OK;
}

static Status complete_control(Node *node, Function *const *callees, int callee_count) {
  Arena *arena = &node->function->library->arena;
  TRY(ARENA_COPY(arena, &node->callees, callees, callee_count));
  node->callee_count = callee_count;
  TRY(verify_signatures(node));
  node->output_count = count_outputs(node);
  TRY(ARENA_NEW(arena, &node->types, node->output_count));
  for (int i = 0; i < node->output_count; i++) {
    TRY(infer_output(arena, node, i, &node->types[i]));
  }
  return STATUS_OK;
}

Node *build_control(Builder *builder, Op op, Values inputs, Function *const *callees,
                    int callee_count) {
  Node *node = builder_start_node(builder, op, inputs);
  return node ? builder_add_node(builder, node, complete_control(node, callees, callee_count))
              : NULL;
}

/* Gives `inner` a parameter for each value that `all` captured, in that order. */
static void adopt_captures(Builder *inner, const Builder *all) {
  for (int i = 0; i < all->captures.count; i++) {
    Value outer = all->captures.items[i].outer;
    Node *parameter = builder_find_capture(inner, outer);
    if (!parameter) {
      parameter = builder_new_parameter(inner, value_type(outer));
    }
    builder_check(inner, ARRAY_PUSH(&inner->library->arena, &inner->parameters, parameter));
  }
}

/* A loop's body hands its captures on to the next iteration. */
static void forward_captures(Builder *body, int count) {
  Function *function = body->function;
  Values declared = {function->results, function->result_count};
  Value *results = builder_capture_all(body, declared, count);
  for (int i = 0; results && i < count; i++) {
    Node *parameter = body->parameters.items[body->parameters.count - count + i];
    results[declared.count + i] = node_output(parameter, 0);
  }
  builder_return(body, (Values){results, declared.count + count});
}

/* Finishes the inner builders so that each takes what any of them captured, and builds their node.
 */
static Node *close_callees(Builder *builder, Op op, Values inputs, Builder **inners, int count) {
  Function **callees;
  if (!builder_check(builder, ARENA_NEW(&builder->library->arena, &callees, count))) {
    return NULL;
  }
  Builder *first = inners[0];
  for (int i = 1; i < count; i++) {
    for (int k = 0; k < inners[i]->captures.count; k++) {
      builder_capture(first, inners[i]->captures.items[k].outer);
    }
  }
  int capture_count = first->captures.count;
  for (int i = 0; i < count && !builder_failed(builder); i++) {
    adopt_captures(inners[i], first);
    if (op == OP_While && i == 1) {
      forward_captures(inners[i], capture_count);
    }
    if (!builder_failed(builder)) {
      builder_check(builder, builder_seal(inners[i]));
    }
    callees[i] = inners[i]->function;
  }
  Value *operands = builder_capture_all(builder, inputs, capture_count);
  for (int i = 0; operands && i < capture_count; i++) {
    operands[inputs.count + i] = first->captures.items[i].outer;
  }
  return build_control(builder, op, (Values){operands, inputs.count + capture_count}, callees,
                       count);
}

Node *build_branch(Builder *builder, Op op, Value selector, Builder *arms, int arm_count) {
  Builder **inners;
  if (!builder_check(builder, ARENA_NEW(&builder->library->arena, &inners, arm_count))) {
    return NULL;
  }
  for (int i = 0; i < arm_count; i++) {
    inners[i] = &arms[i];
  }
  return close_callees(builder, op, VALUES(selector), inners, arm_count);
}

Node *build_loop(Builder *builder, Values initial, Builder *condition, Builder *body) {
  return close_callees(builder, OP_While, initial, (Builder *[]){condition, body}, 2);
}

Node *build_closure_call(Builder *builder, Values operands, Builder *callee) {
  return close_callees(builder, OP_StatefulPartitionedCall, operands, &callee, 1);
}
