/* Forward mode through functions and control flow.
 *
 * A function's tangent takes the tangents of its active parameters after the parameters, and gives
 * those of its active results after the results. Activity alone thus fixes its signature, so a
 * recursion can call it at once. A loop's tangent is the same loop with more variables. */
#include "autodiff/forward/tangent.h"

#include "functions/build/loop_builder.h"

static const FunctionActivity *activity_of(const Pushforward *push, const Function *function) {
  return push->differentiation->program.by_id[function->id];
}

bool pushforward_begin(Pushforward *push, Differentiation *differentiation, Builder *builder,
                       const Function *source) {
  Arena *scratch = differentiation->scratch;
  *push = (Pushforward){differentiation, builder, differentiation->program.by_id[source->id]};
  if (!builder_check(builder,
                     ARENA_NEW(scratch, &push->tangents, activity_value_count(push->activity))) ||
      !rewriter_begin(&push->rewriter, builder, source, scratch)) {
    return false;
  }
  builder_keep_as_is(builder);
  rewriter_copy_parameters(&push->rewriter);
  return !builder_failed(builder);
}

static Status declare_signature(Pushforward *push) {
  const Function *source = push->activity->function;
  Function *function = push->builder->function;
  for (int i = 0; i < source->parameter_count; i++) {
    Value parameter = function_parameter(source, i);
    if (value_is_active(push->activity, parameter)) {
      Type type = activity_gradient_type(push->activity, parameter);
      push->builder->origin = parameter.node->origin;
      *pushforward_tangent(push, parameter) = builder_parameter(push->builder, &type);
    }
  }
  Type *types;
  TRY(ARENA_NEW(&source->library->arena, &types, 2 * (size_t)source->result_count));
  function->declared_results = types;
  function->result_count = source->result_count;
  for (int i = 0; i < source->result_count; i++) {
    types[i] = *function_result_type(source, i);
    if (value_is_active(push->activity, source->results[i])) {
      types[function->result_count++] = activity_gradient_type(push->activity, source->results[i]);
    }
  }
  return STATUS_OK;
}

static Values build_results(Pushforward *push) {
  const Function *source = push->activity->function;
  for (int id = source->parameter_count; id < source->nodes.count; id++) {
    pushforward_node(push, source->nodes.items[id]);
  }
  Value *results = builder_new_values(push->builder, 2 * source->result_count);
  int count = source->result_count;
  for (int i = 0; results && i < source->result_count; i++) {
    Value result = source->results[i];
    results[i] = rewriter_get(&push->rewriter, result);
    if (value_is_active(push->activity, result)) {
      results[count++] = tangent_or_zeros(push->builder, *pushforward_tangent(push, result),
                                          results[i], activity_dtype(push->activity, result));
    }
  }
  return (Values){results, count};
}

/* The result is unfinished if this is a recursion. */
static Status derive_tangent(Differentiation *differentiation, const Function *source,
                             Function **out_function) {
  *out_function = table_get(&differentiation->derivatives, KEY_OF(source->id));
  if (*out_function) {
    return STATUS_OK;
  }
  TRY(differentiation_descend(differentiation, source));
  const char *name;
  TRY(arena_format(differentiation->scratch, &name, "%.200s_tangent", source->name));
  Builder builder;
  Pushforward push;
  Values results = NO_VALUES;
  builder_begin(&builder, source->library, name);
  if (pushforward_begin(&push, differentiation, &builder, source) &&
      builder_check(&builder, declare_signature(&push)) &&
      builder_check(&builder, table_set(differentiation->scratch, &differentiation->derivatives,
                                        KEY_OF(source->id), builder.function))) {
    results = build_results(&push);
  }
  differentiation->depth--;
  return builder_finish(&builder, results, out_function);
}

/* A function's tangent, and what to apply it to. */
typedef struct {
  Function *function;
  Values operands;
} Application;

static bool prepare(const Pushforward *push, Builder *builder, const Function *callee,
                    const Value *operands, const Value *tangents, Application *out_application) {
  const FunctionActivity *activity = activity_of(push, callee);
  Value *all = builder_new_values(builder, 2 * callee->parameter_count);
  Function *function;
  if (!all || !builder_check(builder, derive_tangent(push->differentiation, callee, &function))) {
    return false;
  }
  int count = callee->parameter_count;
  for (int i = 0; i < callee->parameter_count; i++) {
    DType dtype = activity_dtype(activity, function_parameter(callee, i));
    all[i] = operands[i];
    if (dtype != DTYPE_INVALID) {
      all[count++] = tangent_or_zeros(builder, tangents[i], operands[i], dtype);
    }
  }
  *out_application = (Application){function, {all, count}};
  return true;
}

/* Takes the tangents out of what the tangent of `callee` gave, and lists them by result. */
static void unpack(const Pushforward *push, const Function *callee, const Value *results,
                   Value *out_tangents) {
  for (int i = 0, next = callee->result_count; results && i < callee->result_count; i++) {
    bool is_active = value_is_active(activity_of(push, callee), callee->results[i]);
    out_tangents[i] = is_active ? results[next++] : NO_VALUE;
  }
}

/* Copies the tangent of `callee` into `builder`. Gives the results, and then a tangent or "none"
 * for each; or NULL after a failure. */
static Value *inline_tangent(const Pushforward *push, Builder *builder, const Function *callee,
                             const Value *operands, const Value *tangents) {
  Application use;
  Value *both = builder_new_values(builder, 2 * callee->result_count);
  const Value *results =
      prepare(push, builder, callee, operands, tangents, &use)
          ? build_body(builder, use.function, use.operands, push->differentiation->scratch)
          : NULL;
  if (builder_failed(builder)) {
    return NULL;
  }
  memcpy(both, results, sizeof *both * callee->result_count);
  unpack(push, callee, results, both + callee->result_count);
  return both;
}

/* These three take the mapped inputs and their tangents, and set the tangents of the outputs. */

static Node *widen_call(const Pushforward *push, const Node *node, const Value *inputs,
                        const Value *tangents, Value *out_tangents) {
  Application use;
  if (!prepare(push, push->builder, node->callees[0], inputs, tangents, &use)) {
    return NULL;
  }
  Node *call = build_control(push->builder, node->op, use.operands, &use.function, 1);
  unpack(push, node->callees[0], build_outputs(push->builder, call), out_tangents);
  return call;
}

static Node *widen_branch(const Pushforward *push, const Node *node, const Value *inputs,
                          const Value *tangents, Value *out_tangents) {
  int width = node->output_count;
  Builder *arms;
  if (!builder_check(push->builder,
                     ARENA_NEW(push->differentiation->scratch, &arms, node->callee_count))) {
    return NULL;
  }
  for (int k = 0; k < node->callee_count; k++) {
    builder_begin_inside(&arms[k], push->builder, node->callees[k]->name);
    Value *results = inline_tangent(push, &arms[k], node->callees[k], inputs + 1, tangents + 1);
    int count = width;
    for (int i = 0; results && i < width; i++) {
      DType dtype = activity_dtype(push->activity, node_output(node, i));
      if (dtype != DTYPE_INVALID) {
        results[count++] = tangent_or_zeros(&arms[k], results[width + i], results[i], dtype);
      }
    }
    builder_return(&arms[k], (Values){results, count});
  }
  Node *branch = build_branch(push->builder, node->op, inputs[0], arms, node->callee_count);
  for (int i = 0, next = width; i < width; i++) {
    if (value_is_active(push->activity, node_output(node, i))) {
      out_tangents[i] = node_output(branch, next++);
    }
  }
  return branch;
}

static Node *widen_loop(const Pushforward *push, const Node *node, const Value *inputs,
                        const Value *tangents, Value *out_tangents) {
  Builder *builder = push->builder;
  const Function *body = node->callees[1];
  const FunctionActivity *activity = activity_of(push, body);
  int width = node->input_count;
  Value *carried = builder_new_values(builder, width);
  LoopBuilder loop;
  if (!loop_begin_like(&loop, builder, node->callees[0], body, inputs, width)) {
    return NULL;
  }
  for (int i = 0; i < width; i++) {
    Value variable = function_parameter(body, i);
    if (value_is_active(activity, variable)) {
      Type type = activity_gradient_type(activity, variable);
      Value initial = tangent_or_zeros(builder, tangents[i], inputs[i], type.dtype);
      carried[i] = loop.state[loop_carry(&loop, initial, &type)];
    }
  }
  const Value *next = inline_tangent(push, &loop.body, body, loop.state, carried);
  for (int i = 0, at = width; next && i < width; i++) {
    loop.next[i] = next[i];
    if (carried[i].node) {
      loop.next[at++] =
          tangent_or_zeros(&loop.body, next[width + i], next[i], value_dtype(carried[i]));
    }
  }
  Arena *scratch = push->differentiation->scratch;
  Node *wider = loop_end(&loop, loop_inline_condition(&loop, node->callees[0], scratch));
  for (int i = 0, at = width; i < width; i++) {
    out_tangents[i] = carried[i].node ? node_output(wider, at++) : NO_VALUE;
  }
  return wider;
}

bool pushforward_widens(const Pushforward *push, const Node *node) {
  return node_is_control_flow(node) && !node_has_registered_gradient(node) &&
         node_is_active(push->activity, node);
}

static void widen(Pushforward *push, const Node *node, const Value *tangents, Value *outputs) {
  Rewriter *rewriter = &push->rewriter;
  const Value *inputs = rewriter_inputs(rewriter, node);
  rewriter_enter(rewriter, node);
  Node *wider = !inputs                ? NULL
                : node->op == OP_While ? widen_loop(push, node, inputs, tangents, outputs)
                : node->op == OP_StatefulPartitionedCall
                    ? widen_call(push, node, inputs, tangents, outputs)
                    : widen_branch(push, node, inputs, tangents, outputs);
  rewriter_leave(rewriter, node, rewriter->nodes[node->id] ? NULL : wider);
}

void pushforward_node(Pushforward *push, const Node *node) {
  Builder *builder = push->builder;
  bool widens = pushforward_widens(push, node);
  if (!widens && !push->rewriter.nodes[node->id]) {
    rewriter_rebuild(&push->rewriter, node);
  }
  Value *tangents;
  if (!node_is_active(push->activity, node) ||
      !builder_check(builder,
                     ARENA_NEW(push->differentiation->scratch, &tangents, node->input_count))) {
    return;
  }
  bool has_tangent = false;
  for (int i = 0; i < node->input_count; i++) {
    if (value_is_active(push->activity, node->inputs[i])) {
      tangents[i] = *pushforward_tangent(push, node->inputs[i]);
      has_tangent |= tangents[i].node != NULL;
    }
  }
  int first = push->activity->first_output[node->id];
  if (widens) {
    widen(push, node, tangents, &push->tangents[first]);
  } else if (node_hands_on(node)) {
    memcpy(&push->tangents[first], tangents, sizeof *tangents * node->output_count);
  } else if (has_tangent && enter_derivative_of(builder, node)) {
    builder->expands = true; /* Rules may use composites. */
    build_op_tangents(&(OpTangents){push->differentiation, builder, push->rewriter.nodes[node->id],
                                    tangents, &push->activity->dtypes[first],
                                    &push->tangents[first]});
    builder->expands = false;
  }
}
