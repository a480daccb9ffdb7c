/* Branches. Each arm is a part of one scope, whose results' types grow to cover every arm's. */
#include "api/builder/graph_builder.h"

static void begin(whorl_graph *graph, ScopeKind kind, const char *name, whorl_value selector) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, scope_begin(builder, kind, name, HANDLES(selector)));
  }
}

void whorl_if_begin(whorl_graph *graph, const char *name, whorl_value condition) {
  begin(graph, SCOPE_IF, name, as_scalar(graph, condition, DTYPE_BOOL, "a branch's condition"));
}

void whorl_case_begin(whorl_graph *graph, const char *name, whorl_value index) {
  begin(graph, SCOPE_CASE, name, as_scalar(graph, index, DTYPE_INT32, "a case's index"));
}

static Status end_arm(GraphBuilder *builder, Handles results) {
  Scope *scope = builder->scope;
  TRY(scope_end_part(builder, results));
  if (scope->parts.count == 1) {
    return list_types(builder, results, &scope->results);
  }
  if (results.count != scope->results.count) {
    return status_invalid("the first arm gives %d results, but this one gives %d",
                          scope->results.count, results.count);
  }
  for (int i = 0; i < results.count; i++) {
    Type *type = &scope->results.items[i];
    const Type *given = handle_type(builder, results.items[i]);
    if (type->dtype != given->dtype) {
      return status_invalid("result %d is %s in the first arm, but %s is %s", i,
                            dtype_name(type->dtype), handle_text(builder, results.items[i]),
                            dtype_name(given->dtype));
    }
    TRY(type_join(&builder->arena, type, given, type));
  }
  return STATUS_OK;
}

static Status next_arm(GraphBuilder *builder, ScopeKind kind, Handles results, const char *call) {
  TRY(scope_require(builder, kind, call));
  if (kind == SCOPE_IF && builder->scope->parts.count == 2) {
    return status_error(CODE_FAILED_PRECONDITION, "the branch already has an else");
  }
  TRY(end_arm(builder, results));
  return scope_begin_part(builder);
}

static void go_on(whorl_graph *graph, ScopeKind kind, Handles given, const char *call) {
  Handles results = tensors_of(graph, given);
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, next_arm(builder, kind, results, call));
  }
}

void whorl_else(whorl_graph *graph, const whorl_value *results, int32_t count) {
  go_on(graph, SCOPE_IF, (Handles){results, count}, __func__);
}

void whorl_case_next(whorl_graph *graph, const whorl_value *results, int32_t count) {
  go_on(graph, SCOPE_CASE, (Handles){results, count}, __func__);
}

static Status finish(GraphBuilder *builder, ScopeKind kind, Handles results, const char *call,
                     whorl_value *out_branch) {
  TRY(scope_require(builder, kind, call));
  const Scope *scope = builder->scope;
  if (kind == SCOPE_IF && scope->parts.count == 1) {
    if (results.count > 0) {
      return status_error(CODE_FAILED_PRECONDITION, "a branch with results needs whorl_else");
    }
    TRY(next_arm(builder, kind, results, call));
  }
  TRY(end_arm(builder, results));
  FunctionReference *arms;
  TRY(ARENA_NEW(&builder->arena, &arms, scope->parts.count));
  for (int i = 0; i < scope->parts.count; i++) {
    arms[i].name = scope->parts.items[i]->name;
  }
  if (kind == SCOPE_IF) {
    return scope_end(builder, "If",
                     ATTRS(attr_type("Tcond", DTYPE_BOOL), attr_function("then_branch", &arms[0]),
                           attr_function("else_branch", &arms[1])),
                     out_branch);
  }
  Attr branches = {.name = "branches",
                   .kind = ATTR_FUNCTION,
                   .is_list = true,
                   .count = scope->parts.count,
                   .functions = arms};
  return scope_end(builder, "Case", (Attrs){&branches, 1}, out_branch);
}

static whorl_value end(whorl_graph *graph, ScopeKind kind, whorl_value *results, int count,
                       const char *call) {
  Handles tensors = tensors_of(graph, (Handles){results, count});
  GraphBuilder *builder = builder_of(graph);
  whorl_value branch = 0;
  if (builder && !graph_builder_check(graph, finish(builder, kind, tensors, call, &branch))) {
    branch = 0;
  }
  spread_outputs(branch, results, count);
  return branch;
}

whorl_value whorl_if_end(whorl_graph *graph, whorl_value *results, int32_t count) {
  return end(graph, SCOPE_IF, results, count, __func__);
}

whorl_value whorl_case_end(whorl_graph *graph, whorl_value *results, int32_t count) {
  return end(graph, SCOPE_CASE, results, count, __func__);
}
