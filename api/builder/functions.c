/* Functions and calls. A call passes the callee's captures after its arguments. */
#include "api/builder/graph_builder.h"

static Status begin(GraphBuilder *builder, const char *name) {
  TRY(require_argument(name, "a function's name"));
  if (op_find(name)) {
    return status_error(CODE_ALREADY_EXISTS, "a function cannot be called '%s', as an op is", name);
  }
  TRY(scope_begin(builder, SCOPE_FUNCTION, name, NO_HANDLES));
  return table_set(&builder->arena, &builder->functions, bytes_of_string(builder->scope->name),
                   builder->scope);
}

void whorl_function_begin(whorl_graph *graph, const char *name) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, begin(builder, name));
  }
}

static Status require_open_signature(GraphBuilder *builder, const char *call) {
  TRY(scope_require(builder, SCOPE_FUNCTION, call));
  if (builder->scope->is_called_early) {
    return status_error(CODE_FAILED_PRECONDITION, "%s must come before the function is called",
                        call);
  }
  return STATUS_OK;
}

whorl_value whorl_parameter(whorl_graph *graph, int32_t type, int32_t rank, const int64_t *sizes) {
  GraphBuilder *builder = builder_of(graph);
  Type declared;
  whorl_value parameter = 0;
  bool is_added = builder &&
                  graph_builder_check(graph, require_open_signature(builder, __func__)) &&
                  graph_builder_check(graph, type_from_caller(type, rank, sizes, &declared)) &&
                  graph_builder_check(graph, scope_add_parameter(builder, &declared, &parameter));
  return is_added ? parameter : 0;
}

void whorl_declare_result(whorl_graph *graph, int32_t type, int32_t rank, const int64_t *sizes) {
  GraphBuilder *builder = builder_of(graph);
  Type declared;
  if (builder && graph_builder_check(graph, require_open_signature(builder, __func__)) &&
      graph_builder_check(graph, type_from_caller(type, rank, sizes, &declared))) {
    graph_builder_check(graph, ARRAY_PUSH(&builder->arena, &builder->scope->results, declared));
  }
}

/* Fails unless `values`, which are the function's `role`s, suit the types that it declared. */
static Status match(GraphBuilder *builder, const Scope *function, const char *role,
                    TypeArray declared, Handles values) {
  if (values.count != declared.count) {
    return status_invalid("%s has %d %ss, but is given %d", scope_text(builder, function),
                          declared.count, role, values.count);
  }
  for (int i = 0; i < values.count; i++) {
    const Type *wanted = &declared.items[i];
    const Type *given = handle_type(builder, values.items[i]);
    if (wanted->dtype != given->dtype || !shape_compatible(&wanted->shape, &given->shape)) {
      return status_invalid("%s %d of %s is %s, but %s is %s", role, i,
                            scope_text(builder, function), type_text(builder, wanted),
                            handle_text(builder, values.items[i]), type_text(builder, given));
    }
  }
  return STATUS_OK;
}

static Status finish(GraphBuilder *builder, Handles results) {
  TRY(scope_require(builder, SCOPE_FUNCTION, "whorl_function_end"));
  Scope *scope = builder->scope;
  TRY(scope_end_part(builder, results));
  if (scope->is_called_early || scope->results.count > 0) {
    TRY(match(builder, scope, "declared result", scope->results, results));
  } else {
    TRY(list_types(builder, results, &scope->results));
  }
  return scope_end(builder, NULL, NO_ATTRS, NULL);
}

void whorl_function_end(whorl_graph *graph, const whorl_value *results, int32_t count) {
  Handles tensors = tensors_of(graph, (Handles){results, count});
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, finish(builder, tensors));
  }
}

static Status call_built(GraphBuilder *builder, Scope *callee, Handles arguments,
                         whorl_value *out_call) {
  TypeArray parameters = {0};
  TRY(list_types(builder, HANDLES_OF(callee->parameters), &parameters));
  TRY(match(builder, callee, "parameter", parameters, arguments));
  callee->is_called_early |= callee->is_open;
  FunctionReference function = {callee->name};
  NodePlan plan = {.op = "StatefulPartitionedCall",
                   .inputs = arguments,
                   .attrs = ATTRS(attr_function("f", &function)),
                   .callee = callee};
  TRY(invent_name(builder, callee->name, &plan.name));
  TRY(add_node(builder, &plan, out_call));
  return scopes_complete(builder);
}

static Status call_loaded(GraphBuilder *builder, const char *name, Handles arguments,
                          whorl_value *out_call) {
  if (!graph_find_function(builder->graph, name) || op_find(name)) {
    return status_error(CODE_NOT_FOUND, "the graph has no function '%s'", name);
  }
  Value *values;
  TRY(inferred_values(builder, arguments, &values));
  Inferred inferred;
  TRY(status_prefix(graph_types_infer(builder->graph_types, name, NO_ATTRS,
                                      (Values){values, arguments.count}, &inferred),
                    "cannot call '%s'", name));
  Attr results;
  TRY(list_dtypes(builder, "Tout", (TypeArray){inferred.node->types, inferred.node->output_count},
                  &results));
  FunctionReference function = {name};
  NodePlan plan = {.op = "StatefulPartitionedCall",
                   .inputs = arguments,
                   .attrs = ATTRS(attr_function("f", &function), results)};
  return add_node(builder, &plan, out_call);
}

static Status call(whorl_graph *graph, const char *name, Handles given, whorl_value *out_call) {
  GraphBuilder *builder = graph->builder;
  TRY(require_argument(name, "the function's name"));
  TRY(require_tensors(builder, given));
  Scope *callee = table_get(&builder->functions, bytes_of_string(name));
  if (!callee) {
    return call_loaded(builder, name, given, out_call);
  }
  whorl_value *arguments;
  TRY(ARENA_COPY(&builder->arena, &arguments, given.items, given.count));
  for (int i = 0; i < given.count && i < callee->parameters.count; i++) {
    if (handle_type(builder, callee->parameters.items[i])->dtype != DTYPE_RESOURCE) {
      arguments[i] = tensor_of(graph, arguments[i]);
    }
  }
  return graph->status ? STATUS_OK
                       : call_built(builder, callee, (Handles){arguments, given.count}, out_call);
}

whorl_value whorl_call(whorl_graph *graph, const char *function, const whorl_value *arguments,
                       int32_t count) {
  whorl_value value = 0;
  bool is_added =
      builder_of(graph) &&
      graph_builder_check(graph, call(graph, function, (Handles){arguments, count}, &value));
  return is_added ? value : 0;
}

/* A capture would be one more parameter, for which the gradient could not give a result. */
static Status find_closed(GraphBuilder *builder, const char *name, GraphFunction **out_function) {
  TRY(require_argument(name, "a function's name"));
  *out_function = graph_find_function(builder->graph, name);
  if (!*out_function) {
    return status_error(CODE_NOT_FOUND, "the graph has no function '%s'", name);
  }
  const Scope *scope = table_get(&builder->functions, bytes_of_string(name));
  if (scope && scope->is_open) {
    return status_error(CODE_FAILED_PRECONDITION, "%s has not ended", scope_text(builder, scope));
  }
  if (scope && scope->captures.count > 0) {
    return status_invalid(
        "%s uses %s from around it; for a custom gradient, pass it as an argument",
        scope_text(builder, scope), handle_text(builder, scope->captures.items[0]));
  }
  return STATUS_OK;
}

static Status check_gradient(GraphBuilder *builder, const Scope *function, const Scope *gradient) {
  int arguments = function->parameters.count;
  if (gradient->parameters.count != arguments + function->results.count ||
      gradient->results.count != arguments) {
    return status_invalid("as the gradient of '%s', %s must take %d values and give %d",
                          function->name, scope_text(builder, gradient),
                          arguments + function->results.count, arguments);
  }
  return STATUS_OK;
}

static Status set_gradient(GraphBuilder *builder, const char *name, const char *gradient_name) {
  GraphFunction *function, *gradient;
  TRY(scopes_bind_captures(builder));
  TRY(find_closed(builder, name, &function));
  TRY(find_closed(builder, gradient_name, &gradient));
  const Scope *built = table_get(&builder->functions, bytes_of_string(name));
  const Scope *built_gradient = table_get(&builder->functions, bytes_of_string(gradient_name));
  TRY(built && built_gradient ? check_gradient(builder, built, built_gradient) : STATUS_OK);
  function->gradient = gradient->name;
  builder->graph->edit_count++;
  return STATUS_OK;
}

void whorl_function_gradient(whorl_graph *graph, const char *function, const char *gradient) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, set_gradient(builder, function, gradient));
  }
}
