/* Functions and calls. A call passes the callee's captures after its arguments. */
#include "api/builder/author.h"

static Status begin(Author *author, const char *name) {
  TRY(require_argument(name, "a function's name"));
  if (op_find(name)) {
    return status_error(CODE_ALREADY_EXISTS, "a function cannot be called '%s', as an op is", name);
  }
  TRY(scope_begin(author, SCOPE_FUNCTION, name, NO_HANDLES));
  return table_set(&author->arena, &author->functions, bytes_of_string(author->scope->name),
                   author->scope);
}

void whorl_function_begin(whorl_graph *graph, const char *name) {
  Author *author = author_of(graph);
  if (author) {
    author_check(graph, begin(author, name));
  }
}

static Status require_open_signature(Author *author, const char *call) {
  TRY(scope_require(author, SCOPE_FUNCTION, call));
  if (author->scope->is_called_early) {
    return status_error(CODE_FAILED_PRECONDITION, "%s must come before the function is called",
                        call);
  }
  return STATUS_OK;
}

whorl_value whorl_parameter(whorl_graph *graph, int32_t type, int32_t rank, const int64_t *sizes) {
  Author *author = author_of(graph);
  Type declared;
  whorl_value parameter = 0;
  bool is_added = author && author_check(graph, require_open_signature(author, __func__)) &&
                  author_check(graph, type_from_caller(type, rank, sizes, &declared)) &&
                  author_check(graph, scope_add_parameter(author, &declared, &parameter));
  return is_added ? parameter : 0;
}

void whorl_declare_result(whorl_graph *graph, int32_t type, int32_t rank, const int64_t *sizes) {
  Author *author = author_of(graph);
  Type declared;
  if (author && author_check(graph, require_open_signature(author, __func__)) &&
      author_check(graph, type_from_caller(type, rank, sizes, &declared))) {
    author_check(graph, ARRAY_PUSH(&author->arena, &author->scope->results, declared));
  }
}

/* Fails unless `values`, which are the function's `role`s, suit the types that it declared. */
static Status match(Author *author, const Scope *function, const char *role, TypeArray declared,
                    Handles values) {
  if (values.count != declared.count) {
    return status_invalid("%s has %d %ss, but is given %d", scope_text(author, function),
                          declared.count, role, values.count);
  }
  for (int i = 0; i < values.count; i++) {
    const Type *wanted = &declared.items[i];
    const Type *given = handle_type(author, values.items[i]);
    if (wanted->dtype != given->dtype || !shape_compatible(&wanted->shape, &given->shape)) {
      return status_invalid("%s %d of %s is %s, but %s is %s", role, i,
                            scope_text(author, function), type_text(author, wanted),
                            handle_text(author, values.items[i]), type_text(author, given));
    }
  }
  return STATUS_OK;
}

static Status finish(Author *author, Handles results) {
  TRY(scope_require(author, SCOPE_FUNCTION, "whorl_function_end"));
  Scope *scope = author->scope;
  TRY(scope_end_part(author, results));
  if (scope->is_called_early || scope->results.count > 0) {
    TRY(match(author, scope, "declared result", scope->results, results));
  } else {
    TRY(list_types(author, results, &scope->results));
  }
  return scope_end(author, NULL, NO_ATTRS, NULL);
}

void whorl_function_end(whorl_graph *graph, const whorl_value *results, int32_t count) {
  Handles tensors = tensors_of(graph, (Handles){results, count});
  Author *author = author_of(graph);
  if (author) {
    author_check(graph, finish(author, tensors));
  }
}

static Status call_built(Author *author, Scope *callee, Handles arguments, whorl_value *out_call) {
  TypeArray parameters = {0};
  TRY(list_types(author, HANDLES_OF(callee->parameters), &parameters));
  TRY(match(author, callee, "parameter", parameters, arguments));
  callee->is_called_early |= callee->is_open;
  FunctionReference function = {callee->name};
  NodePlan plan = {.op = "StatefulPartitionedCall",
                   .inputs = arguments,
                   .attrs = ATTRS(attr_function("f", &function)),
                   .callee = callee};
  TRY(invent_name(author, callee->name, &plan.name));
  TRY(add_node(author, &plan, out_call));
  return scopes_complete(author);
}

static Status call_loaded(Author *author, const char *name, Handles arguments,
                          whorl_value *out_call) {
  if (!graph_find_function(author->graph, name) || op_find(name)) {
    return status_error(CODE_NOT_FOUND, "the graph has no function '%s'", name);
  }
  Value *shadows;
  TRY(shadows_of(author, arguments, &shadows));
  Inferred inferred;
  TRY(status_prefix(
      shadow_infer(author->shadow, name, NO_ATTRS, (Values){shadows, arguments.count}, &inferred),
      "cannot call '%s'", name));
  Attr results;
  TRY(list_dtypes(author, "Tout", (TypeArray){inferred.node->types, inferred.node->output_count},
                  &results));
  FunctionReference function = {name};
  NodePlan plan = {.op = "StatefulPartitionedCall",
                   .inputs = arguments,
                   .attrs = ATTRS(attr_function("f", &function), results)};
  return add_node(author, &plan, out_call);
}

static Status call(whorl_graph *graph, const char *name, Handles given, whorl_value *out_call) {
  Author *author = graph->author;
  TRY(require_argument(name, "the function's name"));
  TRY(require_tensors(author, given));
  Scope *callee = table_get(&author->functions, bytes_of_string(name));
  if (!callee) {
    return call_loaded(author, name, given, out_call);
  }
  whorl_value *arguments;
  TRY(ARENA_COPY(&author->arena, &arguments, given.items, given.count));
  for (int i = 0; i < given.count && i < callee->parameters.count; i++) {
    if (handle_type(author, callee->parameters.items[i])->dtype != DTYPE_RESOURCE) {
      arguments[i] = tensor_of(graph, arguments[i]);
    }
  }
  return graph->status ? STATUS_OK
                       : call_built(author, callee, (Handles){arguments, given.count}, out_call);
}

whorl_value whorl_call(whorl_graph *graph, const char *function, const whorl_value *arguments,
                       int32_t count) {
  whorl_value value = 0;
  bool is_added = author_of(graph) &&
                  author_check(graph, call(graph, function, (Handles){arguments, count}, &value));
  return is_added ? value : 0;
}
