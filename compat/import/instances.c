/* Imports the functions of a graph's library, each once for each set of attributes.
 *
 * An instance is known, with its parameters and its declared results, before its body is read, so a
 * function that calls itself finds itself. */
#include "compat/import/body.h"
#include "functions/cause/explain.h"
#include "functions/support/nearest.h"

struct Instance {
  const GraphFunction *source;
  Attrs arguments; /* One for each attribute that the source declares and the caller gave. */
  FunctionUse use;
  Function *function;
  Instance *next; /* Another with the same key. */
};

static Status declare_parameters(Body *body, Builder *builder) {
  const GraphFunction *source = body->function;
  for (int position = 0; position < source->parameters.count; position++) {
    const GraphArgument *argument = &source->parameters.items[position];
    DTypeArray dtypes = {0};
    TRY(argument_dtypes(&body->arena, source, argument, body->arguments, &dtypes));
    Vertex *parameter;
    TRY(gather_parameter(body, argument->name, &parameter));
    builder->origin = parameter->origin;
    for (int index = 0; index < dtypes.count; index++) {
      Type type = type_unknown_shape(dtypes.items[index]);
      Port port = {.dtype = type.dtype, .value = builder_parameter(builder, &type)};
      TRY(ARRAY_PUSH(&body->arena, &parameter->outputs, port));
    }
  }
  return builder_take_status(builder);
}

static Status declare_results(Body *body, Function *function) {
  const GraphFunction *source = body->function;
  DTypeArray dtypes = {0};
  for (int position = 0; position < source->results.count; position++) {
    const GraphArgument *result = &source->results.items[position];
    if (!result->value) {
      return status_invalid("function '%s' returns nothing for '%s'", source->name, result->name);
    }
    TRY(argument_dtypes(&body->arena, source, result, body->arguments, &dtypes));
    Vertex *sink;
    TRY(gather_sink(body, VERTEX_RESULT, result->value, &sink));
  }
  Type *types;
  TRY(ARENA_NEW(&function->library->arena, &types, dtypes.count));
  for (int index = 0; index < dtypes.count; index++) {
    types[index] = type_unknown_shape(dtypes.items[index]);
  }
  function->declared_results = types;
  function->result_count = dtypes.count;
  return STATUS_OK;
}

/* Whether a node has a lasting effect, or calls something that may have one. */
static bool may_last(const Graph *graph, const GraphNode *node) {
  const OpDefinition *definition = op_find(node->op);
  if (!definition) {
    return graph_find_function(graph, node->op) != NULL;
  }
  return op_takes_function(definition) ||
         (op_definition(op_modern(definition->op))->effects & LASTING_EFFECTS);
}

static Status gather_targets(Body *body, FunctionUse use) {
  const GraphFunction *source = body->function;
  Vertex *sink;
  for (int position = 0; position < source->control_results.count; position++) {
    TRY(gather_sink(body, VERTEX_TARGET, source->control_results.items[position].node, &sink));
  }
  bool runs_all = use == USE_AS_OP || function_is_only_effects(source);
  for (int id = 0; runs_all && id < source->body.nodes.count; id++) {
    const GraphNode *node = source->body.nodes.items[id];
    if (may_last(body->importer->graph, node)) {
      TRY(gather_sink(body, VERTEX_TARGET, node->name, &sink));
      sink->is_optional = sink->is_pinned_if_lasting = true;
    }
  }
  return STATUS_OK;
}

static Status check_results(const Function *function, Values results) {
  if (results.count != function->result_count) {
    return status_invalid("function '%s' declares %d results but returns %d", function->name,
                          function->result_count, results.count);
  }
  for (int index = 0; index < results.count; index++) {
    DType declared = function->declared_results[index].dtype;
    Value result = results.items[index];
    if (result.node->op == OP_Unknown) {
      result.node->types[result.index].dtype = declared;
    }
    if (value_dtype(result) != declared) {
      Status status = status_invalid("function '%s' declares result %d as %s, but '%s' is %s",
                                     function->name, index, dtype_name(declared),
                                     result.node->origin->name, dtype_name(value_dtype(result)));
      return explain_dtype(status, "the result", result);
    }
  }
  return STATUS_OK;
}

static Status build_instance(Body *body, Builder *builder, Instance *instance) {
  TRY(builder_take_status(builder));
  instance->function = builder->function;
  instance->function->source = instance->source;
  body->arguments = instance->arguments;
  TRY(declare_parameters(body, builder));
  TRY(declare_results(body, instance->function));
  TRY(gather_targets(body, instance->use));
  TRY(body_prepare(body));
  Values results;
  TRY(body_build(body, builder, &results));
  TRY(check_results(instance->function, results));
  Value predicate;
  if (instance->use == USE_AS_CONDITION && results.count == 1) {
    builder->origin = results.items[0].node->origin;
    predicate = build_predicate(builder, results.items[0]);
    results.items = &predicate;
  }
  return builder_finish(builder, results, &instance->function);
}

static Status import_instance(Importer *importer, Instance *instance) {
  TRY(importer_descend(importer));
  Body body;
  Status status = body_begin(&body, importer, instance->source);
  if (!status) {
    Builder builder;
    builder_begin(&builder, importer->library, instance->source->name);
    status = build_instance(&body, &builder, instance);
    status_free(builder_take_status(&builder));
  }
  arena_free(&body.arena);
  importer->has_abandoned_function |= status != STATUS_OK;
  importer->depth--;
  return status;
}

static bool same_instance(const Instance *a, const Instance *b) {
  if (a->source != b->source || a->use != b->use || a->arguments.count != b->arguments.count) {
    return false;
  }
  for (int position = 0; position < a->arguments.count; position++) {
    const Attr *first = &a->arguments.items[position];
    const Attr *second = &b->arguments.items[position];
    if (strcmp(first->name, second->name) != 0 || !attr_equal(first, second)) {
      return false;
    }
  }
  return true;
}

static uint64_t instance_hash(const Instance *instance) {
  const char *name = instance->source->name;
  uint64_t hash = hash_bytes(instance->use, name, strlen(name));
  for (int position = 0; position < instance->arguments.count; position++) {
    hash = attr_hash(hash, &instance->arguments.items[position]);
  }
  return hash;
}

static Status no_such_function(const Graph *graph, const char *name) {
  Nearest nearest = nearest_begin(bytes_of_string(name));
  for (int position = 0; position < graph->functions.count; position++) {
    nearest_consider(&nearest, graph->functions.items[position]->name);
  }
  return nearest_note(status_error(CODE_NOT_FOUND, "the function '%s' does not exist", name),
                      &nearest);
}

Status instantiate(Importer *importer, const FunctionReference *reference, FunctionUse use,
                   Function **out_function) {
  const GraphFunction *source = graph_find_function(importer->graph, reference->name);
  if (!source) {
    return no_such_function(importer->graph, reference->name);
  }
  Instance *instance;
  TRY(ARENA_NEW(&importer->arena, &instance, 1));
  *instance = (Instance){.source = source, .use = use};
  TRY(function_arguments(&importer->arena, source, reference->attrs, &instance->arguments));
  uint64_t key = instance_hash(instance);
  instance->next = table_get(&importer->instances_by_key, KEY_OF(key));
  for (const Instance *known = instance->next; known; known = known->next) {
    if (same_instance(known, instance)) {
      importer->saw_recursion |= !known->function->finished;
      *out_function = known->function;
      return STATUS_OK;
    }
  }
  TRY(table_set_copy(&importer->arena, &importer->instances_by_key, KEY_OF(key), instance));
  TRY(ARRAY_PUSH(&importer->arena, &importer->instances, instance));
  TRY(import_instance(importer, instance));
  *out_function = instance->function;
  return STATUS_OK;
}

Status instantiate_gradients(Importer *importer) {
  for (int position = 0; position < importer->instances.count; position++) {
    const Instance *instance = importer->instances.items[position];
    FunctionReference gradient = {instance->source->gradient, instance->arguments};
    if (gradient.name) {
      Status status = instantiate(importer, &gradient, USE_PLAIN, &instance->function->gradient);
      TRY(status_note(status, "it is the gradient of function '%s'", instance->source->name));
    }
  }
  return STATUS_OK;
}
