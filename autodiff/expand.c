/* Replaces the nodes that ask for gradients, callees first and each function's in order.
 *
 * The work is done on a private copy of the program, so that a function can be rewritten without
 * touching its callers: the new body simply takes the old one's place. A request rewrites the nodes
 * before it into their saving form, in place, so all requests of a function share one forward pass,
 * and a later one may differentiate an earlier one's backward pass. */
#include "autodiff/autodiff.h"

#include "autodiff/sweep.h"

typedef struct {
  Arena scratch;
  Library *library;
  const Rule *rules[OP_COUNT];
  bool *visited; /* By the id of a copy. */
  int request_count;
} Expander;

typedef struct {
  const FunctionActivity *activity;
  const Rule *const *rules;
} CompositeSearch;

static bool is_active_composite(const CompositeSearch *search, const Node *node) {
  return op_definition(node->op)->form == FORM_COMPOSITE && !search->rules[node->op] &&
         node_is_active(search->activity, node);
}

static bool replace_composite(Rewriter *rewriter, const Node *node, void *context) {
  if (!is_active_composite(context, node)) {
    return false;
  }
  rewriter_expand(rewriter, node);
  return true;
}

/* A composite gets its gradient from its expansion. Those off the path stay as they are. */
static Status expand_active_composites(const Differentiation *differentiation, bool *out_changed) {
  const ProgramActivity *program = &differentiation->program;
  for (int i = 0; i < program->functions.count; i++) {
    Function *function = program->functions.items[i];
    CompositeSearch search = {program->by_id[function->id], differentiation->rules};
    bool found = false;
    for (int id = 0; id < function->nodes.count && !found; id++) {
      found = is_active_composite(&search, function->nodes.items[id]);
    }
    if (found) {
      TRY(function_rebuild_in_place(differentiation->scratch, function, replace_composite,
                                    &search));
      *out_changed = true;
    }
  }
  return STATUS_OK;
}

static const Node *find_op(const Function *function, Op op) {
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    if (function->nodes.items[id]->op == op) {
      return function->nodes.items[id];
    }
  }
  return NULL;
}

static Value build_seed(Sweep *sweep, GradientInputs inputs, int index) {
  Builder *builder = sweep->builder;
  Value of = rewriter_get(&sweep->rewriter, inputs.of.items[index]);
  if (inputs.seeds.count == 0) {
    return build_filled_like(builder, of, 1);
  }
  Value seed = rewriter_get(&sweep->rewriter, inputs.seeds.items[index]);
  bool fits = shape_is_known(value_shape(of)) && shape_equal(value_shape(of), value_shape(seed));
  return fits || value_dtype(of) == DTYPE_VARIANT
             ? seed
             : build_binary(builder, OP_BroadcastTo, seed, build_shape(builder, of));
}

static void answer_request(Sweep *sweep, const Node *request) {
  Builder *builder = sweep->builder;
  GradientInputs inputs = gradient_inputs(request);
  for (int i = 0; i < inputs.of.count; i++) {
    sweep_expect(sweep, inputs.of.items[i]);
  }
  sweep_forward(sweep, request->id);
  builder->origin = request->origin;
  for (int i = 0; i < inputs.of.count; i++) {
    if (value_is_active(sweep->activity, inputs.of.items[i])) {
      sweep_give(sweep, inputs.of.items[i], build_seed(sweep, inputs, i));
    }
  }
  sweep_backward(sweep, request->id);
  builder->origin = request->origin;
  Value *totals = builder_new_values(builder, inputs.wrt.count);
  for (int i = 0; totals && i < inputs.wrt.count; i++) {
    totals[i] = sweep_total(sweep, inputs.wrt.items[i], request->types[i].dtype);
  }
  rewriter_enter(&sweep->rewriter, request);
  Values outputs = {totals, totals ? inputs.wrt.count : 0};
  rewriter_leave(
      &sweep->rewriter, request,
      build_node(builder, outputs.count > 0 ? OP_IdentityN : OP_NoOp, outputs, NO_ATTRS));
}

static Status rewrite_around_request(Differentiation *differentiation, const Node *request) {
  Function *function = request->function;
  Builder builder;
  Sweep sweep;
  builder_begin(&builder, function->library, function->name);
  if (!sweep_begin(&sweep, differentiation, &builder, function, NULL)) {
    return builder_take_status(&builder);
  }
  answer_request(&sweep, request);
  for (int id = request->id + 1; id < function->nodes.count; id++) {
    rewriter_rebuild(&sweep.rewriter, function->nodes.items[id]);
  }
  Function *replacement;
  TRY(rewriter_finish(&sweep.rewriter, &replacement));
  function_transplant(function, replacement);
  return STATUS_OK;
}

/* The backward pass stands where the request does, so it reads what the loops read unless a write
 * comes between. */
static Effects repeatable_effects(const Node *request) {
  bool has_read = false;
  for (int id = 0; id < request->id; id++) {
    const Node *node = request->function->nodes.items[id];
    has_read |= node_is_control_flow(node) && (node_effects(node) & READS_VARIABLE);
    if (has_read && (node_effects(node) & WRITES_VARIABLE)) {
      return PURE;
    }
  }
  return READS_VARIABLE;
}

static Status expand_first_request(Expander *expander, Arena *scratch, Function *function) {
  const Node *request = find_op(function, OP_Gradient);
  int64_t remat = attrs_int(request->attrs, "remat");
  Differentiation differentiation = {scratch, expander->rules};
  differentiation.remat = remat < 0 ? 0 : remat > INT32_MAX ? INT32_MAX : (int)remat;
  TRY(arena_format(scratch, &differentiation.name, "%s_%d", request->origin->name,
                   expander->request_count++));
  for (bool changed = true; changed;) {
    changed = false;
    request = find_op(function, OP_Gradient);
    TRY(activity_analyze(scratch, request, expander->rules, &differentiation.program));
    TRY(expand_active_composites(&differentiation, &changed));
  }
  differentiation.repeatable = repeatable_effects(request);
  TRY(rewrite_around_request(&differentiation, request));
  return library_update_effects(function);
}

static Status expand_requests(Expander *expander, Function *function) {
  while (find_op(function, OP_Gradient)) {
    Arena scratch = {0};
    Status status = expand_first_request(expander, &scratch, function);
    arena_free(&scratch);
    TRY(status);
  }
  return STATUS_OK;
}

static Attr attr_dtypes_of(Builder *builder, const char *name, Values values) {
  DType *dtypes = NULL;
  bool made = builder_check(builder, ARENA_NEW(&builder->library->arena, &dtypes, values.count));
  for (int i = 0; made && i < values.count; i++) {
    dtypes[i] = value_dtype(values.items[i]);
  }
  return attr_types(name, dtypes, made ? values.count : 0);
}

/* The request that a SymbolicGradient stands for, on its `inputs`. */
static Node *build_symbolic_request(Builder *builder, const Node *node, const Value *inputs) {
  Function *callee = node->callees[0];
  int arguments = callee->parameter_count;
  Value *operands = builder_new_values(builder, arguments + 2 * callee->result_count);
  DType *dtypes;
  if (!operands ||
      !builder_check(builder, ARENA_NEW(&builder->library->arena, &dtypes, arguments))) {
    return NULL;
  }
  Values of = {operands, callee->result_count};
  Values wrt = {operands + of.count, arguments};
  Values seeds = {wrt.items + arguments, callee->result_count};
  memcpy(operands + of.count, inputs, sizeof *inputs * node->input_count);
  Node *call = build_control(builder, OP_StatefulPartitionedCall, wrt, &callee, 1);
  for (int i = 0; i < of.count; i++) {
    operands[i] = node_output(call, i);
  }
  for (int i = 0; i < arguments; i++) {
    dtypes[i] = node->types[i].dtype;
  }
  return build_node(builder, OP_Gradient, (Values){operands, of.count + node->input_count},
                    ATTRS(attr_dtypes_of(builder, "Tof", of), attr_dtypes_of(builder, "Twrt", wrt),
                          attr_dtypes_of(builder, "Tseeds", seeds),
                          attr_types("Tout", dtypes, arguments)));
}

/* A function of its own, in which each argument is a separate value. */
static Status derive_symbolic(Expander *expander, const Node *node, Function **out_function) {
  const Function *callee = node->callees[0];
  if (node->input_count != callee->parameter_count + callee->result_count ||
      node->output_count != callee->parameter_count) {
    return node_blame(status_invalid("it must take the arguments of '%s' and the gradients of its "
                                     "results, and give one gradient for each argument",
                                     callee->name),
                      node);
  }
  const char *name;
  TRY(arena_format(&expander->library->arena, &name, "%.200s_gradient", callee->name));
  Builder builder;
  builder_begin(&builder, expander->library, name);
  builder_keep_as_is(&builder);
  builder.origin = node->origin;
  Value *inputs = builder_new_values(&builder, node->input_count);
  for (int i = 0; inputs && i < node->input_count; i++) {
    inputs[i] = builder_parameter(&builder, value_type(node->inputs[i]));
  }
  Value *results =
      inputs ? build_outputs(&builder, build_symbolic_request(&builder, node, inputs)) : NULL;
  TRY(builder_finish(&builder, (Values){results, results ? node->output_count : 0}, out_function));
  return expand_requests(expander, *out_function);
}

/* The registered gradient, which must give what the node promises, or else a derived one. */
static Status find_symbolic(Expander *expander, const Node *node, Function **out_function) {
  Function *registered = node->callees[0]->gradient;
  if (!registered) {
    return derive_symbolic(expander, node, out_function);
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
  Builder *builder = rewriter->builder;
  if (node->op != OP_SymbolicGradient) {
    return false;
  }
  Function *callee = NULL;
  Value *inputs = rewriter_inputs(rewriter, node);
  if (inputs && builder_check(builder, find_symbolic(context, node, &callee))) {
    rewriter_enter(rewriter, node);
    rewriter_leave(rewriter, node,
                   build_control(builder, OP_StatefulPartitionedCall,
                                 (Values){inputs, node->input_count}, &callee, 1));
  }
  return true;
}

static Status expand_function(Expander *expander, Function *function, int depth) {
  if (expander->visited[function->id]) {
    return STATUS_OK;
  }
  if (depth > MAX_NESTING) {
    return status_error(CODE_RESOURCE_EXHAUSTED,
                        "loops, branches and calls are nested too deeply to differentiate");
  }
  expander->visited[function->id] = true;
  /* A callee's requests may rewrite this function too, if they are part of one recursion. */
  Nodes nodes = {function->nodes.items, function->nodes.count};
  for (int id = 0; id < nodes.count; id++) {
    for (int i = 0; i < nodes.items[id]->callee_count; i++) {
      TRY(expand_function(expander, nodes.items[id]->callees[i], depth + 1));
    }
  }
  if (function->gradient) {
    TRY(expand_function(expander, function->gradient, depth + 1));
  }
  if (find_op(function, OP_SymbolicGradient)) {
    TRY(function_rebuild_in_place(&expander->scratch, function, replace_symbolic, expander));
  }
  return expand_requests(expander, function);
}

static Status expand_program(Expander *expander, Function *root, Function **out_root) {
  FunctionArray functions = {0};
  TRY(function_closure(&expander->scratch, root, &functions));
  bool found = false;
  for (int i = 0; i < functions.count && !found; i++) {
    found = find_op(functions.items[i], OP_Gradient) ||
            find_op(functions.items[i], OP_SymbolicGradient);
  }
  if (!found) {
    *out_root = root;
    return STATUS_OK;
  }
  rules_index(expander->rules);
  TRY(program_clone(&expander->scratch, root, true, out_root));
  TRY(ARENA_NEW(&expander->scratch, &expander->visited, expander->library->functions.count));
  TRY(expand_function(expander, *out_root, 0));
  return library_update_effects(*out_root);
}

Status expand_gradients(Function *root, Function **out_root) {
  Expander expander = {.library = root->library};
  Status status = expand_program(&expander, root, out_root);
  arena_free(&expander.scratch);
  return status;
}
