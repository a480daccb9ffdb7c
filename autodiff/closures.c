/* Lets a request inside a scope see how the values from around it depend on each other.
 *
 * A function is closed, so to a request its parameters are independent. Where a `wrt` was captured,
 * and `of` needs another operand that is computed from it, that computation is copied into the
 * callee. The optimiser moves what it can out of a loop again. A loop's changing variables stay
 * independent. */
#include "autodiff/differentiation.h"
#include "functions/analysis/call_graph.h"
#include "functions/build/loop_builder.h"
#include "functions/graph/graph.h"

/* What the requests in a function and its callees want of one parameter. */
typedef struct {
  int reach;     /* Above 0 if it is a `wrt` whose home lies so many scopes out. */
  bool is_input; /* An `of` depends on it. */
} Role;

typedef struct {
  Role *roles;
  bool has_wrt;
  bool is_finished;
  bool is_recursive;
  bool is_visited;
} Summary;

typedef struct {
  Arena *scratch;
  Table summaries;
} Closures;

static Status summarize(Closures *closures, const Function *function, int depth,
                        Summary **out_summary);

/* The roles of a node's inputs, from its callees or from its being a request; NULL if it has none.
 */
static Status find_roles(Closures *closures, const Node *node, int depth, Role **out_roles) {
  *out_roles = NULL;
  const GraphNode *source = op_has(node->op, TRANSFORMS) ? node->origin->source : NULL;
  const Attr *reaches = source ? attrs_find(source->attrs, "_reaches") : NULL;
  if (reaches && reaches->kind == ATTR_INT && reaches->is_list) {
    RequestInputs inputs = request_inputs(node);
    TRY(ARENA_NEW(closures->scratch, out_roles, node->input_count));
    for (int i = 0; i < inputs.of.count; i++) {
      (*out_roles)[i].is_input = true;
    }
    for (int i = 0; i < inputs.wrt.count && i < reaches->count; i++) {
      (*out_roles)[inputs.of.count + i].reach = (int)reaches->integers[i];
    }
  }
  for (int k = 0; node_is_control_flow(node) && k < node->callee_count; k++) {
    Summary *summary;
    TRY(summarize(closures, node->callees[k], depth + 1, &summary));
    TRY(summary->has_wrt && !*out_roles ? ARENA_NEW(closures->scratch, out_roles, node->input_count)
                                        : STATUS_OK);
    for (int i = 0; summary->has_wrt && i < node->callees[k]->parameter_count; i++) {
      Role *role = &(*out_roles)[node_first_operand(node) + i];
      if (node->op != OP_While || value_equal(value_source(node->callees[1]->results[i]),
                                              function_parameter(node->callees[1], i))) {
        role->reach = summary->roles[i].reach > role->reach ? summary->roles[i].reach : role->reach;
        role->is_input |= summary->roles[i].is_input;
      }
    }
  }
  return STATUS_OK;
}

static Status summarize(Closures *closures, const Function *function, int depth,
                        Summary **out_summary) {
  Summary *summary = *out_summary = table_get(&closures->summaries, KEY_OF(function->id));
  if (summary) {
    summary->is_recursive |= !summary->is_finished;
    return STATUS_OK;
  }
  TRY(check_pass_depth(depth));
  TRY(ARENA_NEW(closures->scratch, out_summary, 1));
  summary = *out_summary;
  TRY(ARENA_NEW(closures->scratch, &summary->roles, function->nodes.count));
  TRY(table_set(closures->scratch, &closures->summaries, KEY_OF(function->id), summary));
  bool has_wrt = false;
  for (int id = function->nodes.count - 1; id >= function->parameter_count; id--) {
    const Node *node = function->nodes.items[id];
    Role *roles;
    TRY(find_roles(closures, node, depth, &roles));
    for (int i = 0; i < node->input_count; i++) {
      Role *role = &summary->roles[node->inputs[i].node->id];
      role->is_input |= summary->roles[id].is_input || (roles && roles[i].is_input);
      int reach = roles ? roles[i].reach - node_is_control_flow(node) : 0;
      if (node->inputs[i].node->op == OP_Parameter && reach > role->reach) {
        role->reach = reach;
        has_wrt = true;
      }
    }
  }
  summary->has_wrt = has_wrt;
  summary->is_finished = true;
  return STATUS_OK;
}

/* What is copied into the callees of one node. */
typedef struct {
  const Node *node;
  const Role *roles;
  bool *is_copied; /* By node id. */
} Path;

static bool is_wrt(const Path *path, Value value) {
  for (int i = 0; i < path->node->input_count; i++) {
    if (path->roles[i].reach > 0 && value_equal(path->node->inputs[i], value)) {
      return true;
    }
  }
  return false;
}

/* A node with effects that takes only a size or an index from `wrt` is a constant to it. */
static bool follows_wrt(const Path *path, const bool *depends, const Node *node) {
  for (int i = 0; i < node->input_count; i++) {
    Value input = node->inputs[i];
    bool matters = node_effects(node) == PURE || dtype_has_gradient(value_dtype(input)) ||
                   value_dtype(input) == DTYPE_RESOURCE;
    if (matters && (depends[input.node->id] || is_wrt(path, input))) {
      return node->op != OP_StopGradient || node_has_override(node);
    }
  }
  return false;
}

static Status refuse_effect(const Node *node) {
  Status status =
      status_error(CODE_UNIMPLEMENTED,
                   "a derivative that is asked for inside a scope "
                   "leads through this node, which has effects and so cannot run there again");
  return status_note(node_blame(status, node),
                     "ask for the derivative in this node's own scope, or "
                     "pass its result through StopGradient");
}

static Status find_path(Arena *scratch, Path *path, bool *out_found) {
  const Node *site = path->node;
  const Function *function = site->function;
  bool *depends;
  TRY(ARENA_NEW(scratch, &depends, site->id));
  TRY(ARENA_NEW(scratch, &path->is_copied, site->id));
  for (int id = 0; id < site->id; id++) {
    depends[id] = follows_wrt(path, depends, function->nodes.items[id]);
  }
  for (int i = 0; i < site->input_count; i++) {
    int id = site->inputs[i].node->id;
    if (path->roles[i].is_input) {
      path->is_copied[id] = depends[id];
      *out_found |= depends[id] || (path->roles[i].reach == 0 && is_wrt(path, site->inputs[i]));
    }
  }
  Effects repeatable = function->effects & WRITES_VARIABLE ? PURE : READS_VARIABLE;
  for (int id = site->id - 1; id >= 0; id--) {
    const Node *node = function->nodes.items[id];
    if (path->is_copied[id] && (node_effects(node) & ~repeatable)) {
      return refuse_effect(node);
    }
    for (int i = 0; path->is_copied[id] && i < node->input_count; i++) {
      path->is_copied[node->inputs[i].node->id] = depends[node->inputs[i].node->id];
    }
  }
  return STATUS_OK;
}

/* Builds the path and then the work of callee `k` in `inner`. Gives its results, or NULL. */
static Value *build_callee(const Rewriter *outer, const Path *path, int k, Builder *inner,
                           const Value *state) {
  const Node *site = path->node;
  Rewriter copier;
  if (!rewriter_begin(&copier, inner, site->function, outer->scratch)) {
    return NULL;
  }
  memcpy(copier.values, outer->values, sizeof *copier.values * copier.first_output[site->id]);
  for (int id = 0; id < site->id; id++) {
    if (path->is_copied[id]) {
      rewriter_rebuild(&copier, site->function->nodes.items[id]);
    }
  }
  Value *inputs = rewriter_inputs(&copier, site);
  for (int i = 0; inputs && state && i < site->input_count; i++) {
    inputs[i] = path->roles[i].reach > 0 || path->roles[i].is_input ? inputs[i] : state[i];
  }
  int first = node_first_operand(site);
  return inputs ? build_inline(inner, site->callees[k],
                               (Values){inputs + first, site->input_count - first}, outer->scratch)
                : NULL;
}

static Node *rebuild_loop(Rewriter *rewriter, const Path *path, const Value *inputs) {
  const Node *site = path->node;
  LoopBuilder loop;
  if (!loop_begin_like(&loop, rewriter->builder, site->callees[0], site->callees[1], inputs, 0)) {
    return NULL;
  }
  const Value *proceeds = build_callee(rewriter, path, 0, &loop.condition, loop.tested);
  const Value *next = build_callee(rewriter, path, 1, &loop.body, loop.state);
  for (int i = 0; next && i < site->input_count; i++) {
    loop.next[i] = path->roles[i].reach > 0 || path->roles[i].is_input ? loop.state[i] : next[i];
  }
  return loop_end(&loop, proceeds ? proceeds[0] : NO_VALUE);
}

static Node *rebuild_branch_or_call(Rewriter *rewriter, const Path *path, const Value *inputs) {
  const Node *site = path->node;
  Builder *builder = rewriter->builder;
  Builder *inners;
  if (!builder_check(builder, ARENA_NEW(rewriter->scratch, &inners, site->callee_count))) {
    return NULL;
  }
  for (int k = 0; k < site->callee_count; k++) {
    builder_begin_inside(&inners[k], builder, site->callees[k]->name);
    const Value *results = build_callee(rewriter, path, k, &inners[k], NULL);
    builder_return(&inners[k], (Values){results, site->output_count});
  }
  return site->op == OP_StatefulPartitionedCall
             ? build_closure_call(builder, NO_VALUES, inners)
             : build_branch(builder, site->op, inputs[0], inners, site->callee_count);
}

static bool replace_site(Rewriter *rewriter, const Node *node, void *context) {
  const Path *path = &((const Path *)context)[node->id];
  const Value *inputs = path->node ? rewriter_inputs(rewriter, node) : NULL;
  if (inputs) {
    rewriter_enter(rewriter, node);
    rewriter_leave(
        rewriter, node,
        (node->op == OP_While ? rebuild_loop : rebuild_branch_or_call)(rewriter, path, inputs));
  }
  return inputs != NULL;
}

static Status plan_site(Closures *closures, const Node *node, int depth, Path *out_path) {
  Role *roles;
  bool found = false;
  TRY(find_roles(closures, node, depth, &roles));
  Path path = {node, roles};
  TRY(roles ? find_path(closures->scratch, &path, &found) : STATUS_OK);
  const Summary *callee = table_get(&closures->summaries, KEY_OF(node->callees[0]->id));
  if (found && callee->is_recursive) {
    return node_blame(status_error(CODE_UNIMPLEMENTED,
                                   "this recursive function takes a derivative "
                                   "by a value from around it, on which its other inputs depend"),
                      node);
  }
  *out_path = found ? path : (Path){0};
  return STATUS_OK;
}

static Status complete_function(Closures *closures, Function *function, int depth) {
  Summary *summary;
  TRY(summarize(closures, function, depth, &summary));
  if (summary->is_visited) {
    return STATUS_OK;
  }
  summary->is_visited = true;
  Path *paths;
  bool changes = false;
  TRY(ARENA_NEW(closures->scratch, &paths, function->nodes.count));
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    TRY(node_is_control_flow(node) ? plan_site(closures, node, depth, &paths[id]) : STATUS_OK);
    changes |= paths[id].node != NULL;
  }
  TRY(changes ? function_rebuild_in_place(closures->scratch, function, replace_site, paths)
              : STATUS_OK);
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int k = 0; k < node->callee_count; k++) {
      TRY(complete_function(closures, node->callees[k], depth + 1));
    }
  }
  return function->gradient ? complete_function(closures, function->gradient, depth + 1)
                            : STATUS_OK;
}

Status complete_closures(Arena *scratch, Function *root) {
  return complete_function(&(Closures){scratch}, root, 0);
}
