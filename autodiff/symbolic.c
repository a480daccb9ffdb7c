/* A SymbolicGradient becomes a call: of its function's registered gradient, or of a new function
 * that holds a _Gradient. */
#include "autodiff/differentiation.h"

/* The request that a SymbolicGradient stands for, on its `inputs`. */
static Node *build_symbolic_request(Builder *builder, const Node *node, const Value *inputs) {
  Function *callee = node->callees[0];
  int arguments = callee->parameter_count;
  DType *dtypes;
  if (!builder_check(builder, ARENA_NEW(&builder->library->arena, &dtypes, arguments))) {
    return NULL;
  }
  for (int i = 0; i < arguments; i++) {
    dtypes[i] = node->types[i].dtype;
  }
  Values wrt = {inputs, arguments};
  Node *call = build_control(builder, OP_StatefulPartitionedCall, wrt, &callee, 1);
  Values of = {build_outputs(builder, call), callee->result_count};
  return build_request(builder, OP_Gradient,
                       (RequestInputs){of, wrt, {inputs + arguments, of.count}}, dtypes, arguments);
}

/* A function of its own, in which each argument is a separate value. */
static Status derive_symbolic(const Node *node, Function **out_function) {
  const Function *callee = node->callees[0];
  if (node->input_count != callee->parameter_count + callee->result_count ||
      node->output_count != callee->parameter_count) {
    return node_blame(status_invalid("it must take the arguments of '%s' and the gradients of its "
                                     "results, and give one gradient for each argument",
                                     callee->name),
                      node);
  }
  const char *name;
  TRY(arena_format(&callee->library->arena, &name, "%.200s_gradient", callee->name));
  Builder builder;
  builder_begin(&builder, callee->library, name);
  builder_keep_as_is(&builder);
  builder.origin = node->origin;
  Value *inputs = builder_new_values(&builder, node->input_count);
  for (int i = 0; inputs && i < node->input_count; i++) {
    inputs[i] = builder_parameter(&builder, value_type(node->inputs[i]));
  }
  Value *results =
      inputs ? build_outputs(&builder, build_symbolic_request(&builder, node, inputs)) : NULL;
  return builder_finish(&builder, (Values){results, results ? node->output_count : 0},
                        out_function);
}

/* The registered gradient, which must give what the node promises, or else a derived one. */
static Status find_symbolic(const Node *node, Function **out_function) {
  Function *registered = node->callees[0]->gradient;
  if (!registered) {
    return derive_symbolic(node, out_function);
  }
  bool fits = registered->parameter_count == node->input_count &&
              registered->result_count == node->output_count;
  for (int i = 0; fits && i < node->output_count; i++) {
    fits = function_result_type(registered, i)->dtype == node->types[i].dtype;
  }
  if (!fits) {
    return node_blame(
        status_invalid("the registered gradient '%s' must take %d values and give %d, "
                       "of the types in 'Tout'",
                       registered->name, node->input_count, node->output_count),
        node);
  }
  *out_function = registered;
  return STATUS_OK;
}

static bool replace_symbolic(Rewriter *rewriter, const Node *node, void *context) {
  (void)context;
  Builder *builder = rewriter->builder;
  if (node->op != OP_SymbolicGradient) {
    return false;
  }
  Function *callee = NULL;
  Value *inputs = rewriter_inputs(rewriter, node);
  if (inputs && builder_check(builder, find_symbolic(node, &callee))) {
    rewriter_enter(rewriter, node);
    rewriter_leave(rewriter, node,
                   build_control(builder, OP_StatefulPartitionedCall,
                                 (Values){inputs, node->input_count}, &callee, 1));
  }
  return true;
}

Status expand_symbolic_gradients(Arena *scratch, const Node *request) {
  return function_rebuild_in_place(scratch, request->function, replace_symbolic, NULL);
}
