/* Turns stacks into lists, so that a derivative can pass from a pop back to its push.
 *
 * TensorFlow 1's gradient of a loop keeps the forward values on stacks. Nodes stand in the order in
 * which they run, so one sweep can thread each stack's contents through them as a list. A loop
 * carries the list in place of the handle, and a branch or a call gives it as one more result. */
#include "autodiff/differentiation.h"
#include "functions/analysis/call_graph.h"

typedef struct {
  Type type;
  Value list; /* What it holds at the point that the sweep has reached. */
} Stack;

typedef struct {
  Rewriter rewriter;
  Stack **stacks; /* By the number of a value: the stack whose handle it is, or NULL. */
  int depth;
} Threader;

static Stack **stack_of(const Threader *threader, Value value) {
  return &threader->stacks[threader->rewriter.first_output[value.node->id] + value.index];
}

static Status refuse(const Node *node) {
  return node_blame(status_error(CODE_UNIMPLEMENTED, "a gradient cannot pass through a stack whose "
                                                     "handle is used in this way"),
                    node);
}

/* The position of the first of `stacks` that is the one at `at`. */
static int first_alias(Stack *const *stacks, int at) {
  int first = 0;
  while (stacks[first] != stacks[at]) {
    first++;
  }
  return first;
}

static Status thread_function(Arena *scratch, const Function *source, const Node *site,
                              Stack *const *operands, int depth, Function **out_function);

static Node *thread_control(Threader *threader, const Node *node, Value *inputs) {
  Builder *builder = threader->rewriter.builder;
  Arena *scratch = threader->rewriter.scratch;
  int first = node_first_operand(node);
  int count = node->input_count - first;
  Stack **operands;
  Function **callees;
  if (!builder_check(builder, ARENA_NEW(scratch, &operands, count)) ||
      !builder_check(builder, ARENA_NEW(scratch, &callees, node->callee_count))) {
    return NULL;
  }
  for (int i = 0; i < count; i++) {
    operands[i] = *stack_of(threader, node->inputs[first + i]);
    inputs[first + i] = operands[i] ? operands[i]->list : inputs[first + i];
  }
  for (int k = 0; k < node->callee_count && !builder_failed(builder); k++) {
    builder_check(builder, thread_function(scratch, node->callees[k], node, operands,
                                           threader->depth + 1, &callees[k]));
  }
  Node *copy = build_control(builder, node->op, (Values){inputs, node->input_count}, callees,
                             node->callee_count);
  for (int i = 0, added = node->output_count; i < count; i++) {
    if (operands[i] && first_alias(operands, i) == i) {
      operands[i]->list = node_output(copy, node->op == OP_While ? i : added++);
    }
    if (node->op == OP_While) {
      *stack_of(threader, node_output(node, i)) = operands[i];
    }
  }
  return copy;
}

static Node *begin_stack(Threader *threader, const Node *node) {
  Builder *builder = threader->rewriter.builder;
  Type item = type_unknown_shape(attrs_type(node->attrs, "elem_type"));
  Stack stack = {list_type(builder, &item), build_empty_list(builder, &item)};
  builder_check(builder, ARENA_COPY(threader->rewriter.scratch,
                                    stack_of(threader, node_output(node, 0)), &stack, 1));
  return stack.list.node;
}

/* Builds what stands for a node that makes or takes a handle. */
static Node *thread_node(Threader *threader, const Node *node, Value *inputs) {
  Builder *builder = threader->rewriter.builder;
  Stack *stack = *stack_of(threader, node->inputs[0]);
  if (node->op == OP_StackV2) {
    return begin_stack(threader, node);
  }
  if (node_is_control_flow(node)) {
    return thread_control(threader, node, inputs);
  }
  if (op_has(node->op, FORWARDS)) {
    for (int i = 0; i < node->output_count; i++) {
      *stack_of(threader, node_output(node, i)) = *stack_of(threader, node->inputs[i]);
    }
    return build_node(builder, node->op, (Values){inputs, node->input_count}, NO_ATTRS);
  }
  if (stack && node->op == OP_StackPushV2 && !*stack_of(threader, node->inputs[1])) {
    stack->list = build_binary(builder, OP_TensorListPushBack, stack->list, inputs[1]);
    return build_unary(builder, OP_Identity, inputs[1]).node;
  }
  if (node->op == OP_StackPopV2) {
    Node *pop =
        build_node(builder, OP_TensorListPopBack, VALUES(stack->list, build_int32(builder, -1)),
                   ATTRS(attr_type("element_dtype", node->types[0].dtype)));
    stack->list = node_output(pop, 0);
    return build_unary(builder, OP_Identity, node_output(pop, 1)).node;
  }
  builder_check(builder, node->op == OP_StackCloseV2 ? STATUS_OK : refuse(node));
  return build_node(builder, OP_NoOp, NO_VALUES, NO_ATTRS);
}

static void thread_nodes(Threader *threader) {
  Rewriter *rewriter = &threader->rewriter;
  const Function *source = rewriter->source;
  for (int id = source->parameter_count; id < source->nodes.count; id++) {
    const Node *node = source->nodes.items[id];
    bool concerns_stack = node->op == OP_StackV2;
    for (int i = 0; i < node->input_count; i++) {
      concerns_stack |= *stack_of(threader, node->inputs[i]) != NULL;
    }
    Value *inputs = concerns_stack ? rewriter_inputs(rewriter, node) : NULL;
    if (inputs) {
      rewriter_enter(rewriter, node);
      rewriter_leave(rewriter, node, thread_node(threader, node, inputs));
    } else {
      rewriter_rebuild(rewriter, node);
    }
  }
}

/* A handle may leave a function only as the variable of a loop that it came in as, and a loop's
 * condition cannot give back what it did to a stack. */
static Status list_results(Threader *threader, const Node *site, Stack *const *own, Value *results,
                           int *out_count) {
  const Function *source = threader->rewriter.source;
  bool is_loop = site && site->op == OP_While;
  bool is_body = is_loop && source == site->callees[1];
  int count = 0;
  for (; count < source->result_count; count++) {
    const Stack *stack = *stack_of(threader, source->results[count]);
    if (site && stack != (is_body ? own[count] : NULL)) {
      return refuse(site);
    }
    results[count] =
        stack ? stack->list : rewriter_get(&threader->rewriter, source->results[count]);
  }
  for (int i = 0; !is_body && i < source->parameter_count; i++) {
    if (own[i] && is_loop && own[i]->list.node->op != OP_Parameter) {
      return refuse(site);
    }
    if (own[i] && !is_loop && first_alias(own, i) == i) {
      results[count++] = own[i]->list;
    }
  }
  *out_count = count;
  return STATUS_OK;
}

/* `site` is the node that runs `source` on `operands`; both are NULL for the outermost function. */
static Status thread_function(Arena *scratch, const Function *source, const Node *site,
                              Stack *const *operands, int depth, Function **out_function) {
  Threader threader = {.depth = depth};
  Stack *stacks;
  Value *results;
  int *first_output;
  TRY(check_pass_depth(depth));
  TRY(number_values(scratch, source, &first_output));
  TRY(ARENA_NEW(scratch, &threader.stacks, first_output[source->nodes.count]));
  TRY(ARENA_NEW(scratch, &stacks, source->parameter_count));
  TRY(ARENA_NEW(scratch, &results, source->result_count + source->parameter_count));
  Builder builder;
  builder_begin(&builder, source->library, source->name);
  builder_keep_as_is(&builder);
  if (!rewriter_begin(&threader.rewriter, &builder, source, scratch)) {
    return builder_take_status(&builder);
  }
  for (int i = 0; i < source->parameter_count; i++) {
    const Node *old = source->nodes.items[i];
    const Stack *given = operands ? operands[i] : NULL;
    builder.origin = old->origin;
    stacks[i].type = given ? given->type : old->types[0];
    stacks[i].list = builder_parameter(&builder, &stacks[i].type);
    threader.stacks[i] = given ? &stacks[first_alias(operands, i)] : NULL;
    rewriter_set_node(&threader.rewriter, old, stacks[i].list.node);
  }
  thread_nodes(&threader);
  int count = 0;
  if (!builder_failed(&builder)) {
    builder_check(&builder, list_results(&threader, site, threader.stacks, results, &count));
  }
  return builder_finish(&builder, (Values){results, count}, out_function);
}

Status stacks_to_lists(Arena *scratch, Function *function) {
  Function *threaded;
  TRY(thread_function(scratch, function, NULL, NULL, 0, &threaded));
  function_transplant(function, threaded);
  return library_update_effects(function);
}
