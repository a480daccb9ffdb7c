#include "autodiff/differentiation.h"

#include "functions/ops/expansion.h"

typedef struct {
  const FunctionActivity *activity;
  const Rule *const *rules;
} CompositeSearch;

static bool is_active_composite(const CompositeSearch *search, const Node *node) {
  bool has_own_rule = op_definition(node->op)->form == FORM_COMPOSITE && search->rules[node->op];
  return expansion_of(node) && !has_own_rule && node_is_active(search->activity, node) &&
         !node_has_override(node);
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

/* A loop that runs again stands where the request does, so it reads what it read before unless a
 * write comes between. */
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

Status differentiation_begin(Arena *scratch, const Node *request,
                             Differentiation **out_differentiation) {
  Function *function = request->function;
  Differentiation *differentiation;
  TRY(ARENA_NEW(scratch, &differentiation, 1));
  differentiation->scratch = scratch;
  rules_index(differentiation->rules);
  TRY(arena_format(scratch, &differentiation->name, "%s_%d", request->origin->name,
                   function->library->functions.count));
  bool has_threaded = false;
  for (bool changed = true; changed;) {
    changed = false;
    request = function_first_request(function);
    TRY(activity_analyze(scratch, request, differentiation->rules, &differentiation->program));
    const Node *pop = differentiation->program.pop;
    if (pop && has_threaded) {
      return node_blame(status_error(CODE_UNIMPLEMENTED, "a gradient cannot pass through a stack "
                                                         "that is made in another function"),
                        pop);
    }
    TRY(pop ? stacks_to_lists(scratch, function)
            : expand_active_composites(differentiation, &changed));
    has_threaded |= pop != NULL;
    changed |= pop != NULL;
  }
  differentiation->request = request;
  differentiation->repeatable = repeatable_effects(request);
  *out_differentiation = differentiation;
  return STATUS_OK;
}

Status differentiation_descend(Differentiation *differentiation, const Function *function) {
  const Node *inner = function_first_request(function);
  if (inner) {
    return node_blame(status_error(CODE_UNIMPLEMENTED, "it is part of the recursion that it "
                                                       "differentiates, so it has no end"),
                      inner);
  }
  if (differentiation->depth++ > MAX_NESTING) {
    return status_error(CODE_RESOURCE_EXHAUSTED,
                        "loops, branches and calls are nested too deeply to differentiate");
  }
  return STATUS_OK;
}

bool enter_derivative_of(Builder *builder, const Node *node) {
  Origin *origin;
  if (!builder_check(builder, ARENA_COPY(&builder->library->arena, &origin, node->origin, 1))) {
    return false;
  }
  origin->is_gradient = true;
  builder->origin = origin;
  return true;
}

Value *build_outputs(Builder *builder, const Node *node) {
  Value *outputs = node ? builder_new_values(builder, node->output_count) : NULL;
  for (int i = 0; outputs && i < node->output_count; i++) {
    outputs[i] = node_output(node, i);
  }
  return outputs;
}

Value *build_body(Builder *builder, Function *function, Values operands, Arena *scratch) {
  if (function->finished) {
    return build_inline(builder, function, operands, scratch);
  }
  return build_outputs(builder,
                       build_control(builder, OP_StatefulPartitionedCall, operands, &function, 1));
}
