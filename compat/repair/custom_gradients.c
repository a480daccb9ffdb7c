/* A custom gradient is an IdentityN of a function's results and then its arguments. The registered
 * function takes the gradient of each output and then the tensors that it captured, and gives the
 * inputs' gradients that are not None. Only the object graph says which those are. */
#include "compat/files/proto/fields.h"
#include "compat/repair/repair.h"
#include "functions/ops/op.h"
#include "functions/support/wire.h"

typedef struct {
  const GraphFunction *function;
  const GraphNode *node;
} Caller;

typedef struct {
  Graph *graph;
  Arena arena;
  Table registered; /* From a type to its GraphFunction. */
  Table concrete;   /* From a function's name to the Bytes of its SavedConcreteFunction. */
  Table callers;    /* From a function's name to one Caller. */
  ARRAY_OF(Bytes) objects;
} Adopter;

/* One IdentityN. */
typedef struct {
  const GraphFunction *holder; /* NULL at the top level. */
  GraphNode *node;
  const GraphFunction *gradient;
  int width; /* The number of its inputs, but for controls. */
  int count; /* The same with the captures. */
  const char **inputs;
  DType *dtypes;
  bool *is_given; /* By input: whether the gradient gives one for it. */
} Site;

static Status index_files(Adopter *adopter, Bytes library, Bytes objects) {
  Arena *arena = &adopter->arena;
  for (WireField field; wire_take_field(&library, &field);) {
    if (wire_field_is(&field, LIBRARY_REGISTERED)) {
      Bytes name = wire_find(field.bytes, REGISTERED_FUNCTION);
      Bytes type = wire_find(field.bytes, REGISTERED_TYPE);
      void *function = name.data ? table_get(&adopter->graph->functions_by_name, name) : NULL;
      TRY(function && type.data ? table_set(arena, &adopter->registered, type, function)
                                : STATUS_OK);
    }
  }
  for (WireField field; adopter->registered.count > 0 && wire_take_field(&objects, &field);) {
    if (wire_field_is(&field, OBJECTS_NODE)) {
      TRY(ARRAY_PUSH(arena, &adopter->objects, field.bytes));
    } else if (wire_field_is(&field, OBJECTS_FUNCTION) && wire_find(field.bytes, ENTRY_KEY).data) {
      Bytes found = wire_find(field.bytes, ENTRY_VALUE);
      Bytes *value;
      TRY(ARENA_COPY(arena, &value, &found, 1));
      TRY(table_set(arena, &adopter->concrete, wire_find(field.bytes, ENTRY_KEY), value));
    }
  }
  return STATUS_OK;
}

static Status note_callees(Adopter *adopter, const GraphFunction *function, const GraphNode *node) {
  for (const Attr *attr = node->attrs.items; attr < node->attrs.items + node->attrs.count; attr++) {
    int count = attr->kind != ATTR_FUNCTION ? 0 : attr->is_list ? attr->count : 1;
    for (int i = 0; i < count; i++) {
      Caller *caller;
      TRY(ARENA_COPY(&adopter->arena, &caller, &((Caller){function, node}), 1));
      const char *name = attr->is_list ? attr->functions[i].name : attr->function->name;
      TRY(table_set(&adopter->arena, &adopter->callers, bytes_of_string(name), caller));
    }
  }
  return STATUS_OK;
}

static int data_input_count(const GraphNode *node) {
  int count = 0;
  while (count < node->input_count && node->inputs[count][0] != '^') {
    count++;
  }
  return count;
}

/* Turns "node:1" into what `function` calls it, or into NULL. */
static Status name_locally(Arena *arena, const GraphFunction *function, Bytes tensor,
                           const char **out_name) {
  const char *text;
  TRY(arena_string(arena, tensor, &text));
  TensorName name = tensor_name_parse(text);
  for (int i = 0; i < function->parameters.count; i++) {
    if (bytes_equal_string(name.node, function->parameters.items[i].name)) {
      *out_name = function->parameters.items[i].name;
      return STATUS_OK;
    }
  }
  const GraphNode *node = graph_find_node(&function->body, name.node);
  const OpDefinition *definition = node ? op_find(node->op) : NULL;
  Attrs attrs;
  Status status = definition ? op_bind(arena, definition, node->attrs, NULL, 0, &attrs) : STATUS_OK;
  if (!definition || status) {
    return status_code(status) == CODE_RESOURCE_EXHAUSTED ? status
                                                          : (status_free(status), STATUS_OK);
  }
  int index;
  const ArgumentDefinition *output =
      arguments_locate(definition->outputs, attrs, name.index, &index);
  return output ? arena_format(arena, out_name, "%s:%s:%d", node->name, output->name, index)
                : STATUS_OK;
}

/* The ids of the objects that a function takes as its last parameters, as varints. */
static Bytes bound_objects(const Adopter *adopter, const GraphFunction *function) {
  const Bytes *concrete = table_get(&adopter->concrete, bytes_of_string(function->name));
  return concrete ? wire_find(*concrete, TRACE_CAPTURE) : (Bytes){0};
}

/* The parameter `distance` from the end, where the last is at 1; or NULL. */
static const char *parameter_from_end(const GraphFunction *function, int distance) {
  int position = function->parameters.count - distance;
  return distance > 0 && position >= 0 ? function->parameters.items[position].name : NULL;
}

/* Finds what `function` calls a captured object: its own tensor, or one that its callers pass in.
 * Leaves the name NULL if it has none. */
static Status find_capture(Adopter *adopter, const GraphFunction *function, uint64_t id, int depth,
                           const char **out_name) {
  Bytes captured = wire_find(adopter->objects.items[id], OBJECT_CAPTURED);
  if (captured.data && bytes_equal_string(wire_find(captured, CAPTURED_FUNCTION), function->name)) {
    return name_locally(&adopter->arena, function, wire_find(captured, CAPTURED_NAME), out_name);
  }
  int distance = 0;
  Bytes bound = bound_objects(adopter, function);
  for (uint64_t other; wire_take_varint(&bound, &other);) {
    distance += distance > 0 || other == id;
  }
  const Caller *caller = table_get(&adopter->callers, bytes_of_string(function->name));
  const char *outer = NULL;
  if (distance == 0 && caller && depth < MAX_NESTING) {
    TRY(find_capture(adopter, caller->function, id, depth + 1, &outer));
  }
  for (int i = 0, count = outer ? data_input_count(caller->node) : 0; i < count; i++) {
    distance = strcmp(caller->node->inputs[i], outer) == 0 ? count - i : distance;
  }
  *out_name = parameter_from_end(function, distance);
  return STATUS_OK;
}

static bool is_output(const char *input, const GraphNode *node, int output) {
  TensorName name = tensor_name_parse(input ? input : "");
  return !name.is_control && name.index == output && bytes_equal_string(name.node, node->name);
}

static bool is_used(const Site *site, const GraphBody *body, int output) {
  bool used = false;
  for (int id = 0; id < body->nodes.count; id++) {
    for (int i = 0; i < body->nodes.items[id]->input_count; i++) {
      used |= is_output(body->nodes.items[id]->inputs[i], site->node, output);
    }
  }
  for (int i = 0; site->holder && i < site->holder->results.count; i++) {
    used |= is_output(site->holder->results.items[i].value, site->node, output);
  }
  return used;
}

/* Without an object graph, the gradients are those of the last inputs. That is certain only if the
 * input before them is a result, which shows in its being used. */
static bool match_results(const Adopter *adopter, Site *site) {
  const Bytes *concrete = table_get(&adopter->concrete, bytes_of_string(site->gradient->name));
  int skipped = site->width - site->gradient->results.count;
  if (!concrete) {
    for (int i = skipped; i >= 0 && i < site->width; i++) {
      site->is_given[i] = true;
    }
    const GraphBody *body = site->holder ? &site->holder->body : &adopter->graph->body;
    return skipped == 0 || skipped == 1 || (skipped > 1 && is_used(site, body, skipped - 1));
  }
  Bytes items = wire_find(wire_find(*concrete, TRACE_OUTPUTS), VALUE_LIST);
  int position = 0;
  for (WireField item; position < site->width && wire_take_field(&items, &item); position++) {
    site->is_given[position] = wire_find(item.bytes, VALUE_SPEC).data != NULL;
    skipped -= !site->is_given[position];
  }
  return position == site->width && skipped == 0;
}

static Status describe_site(Adopter *adopter, Site *site, bool *out_is_whole) {
  const Attr *types = attrs_find(site->node->attrs, "T");
  site->width = data_input_count(site->node);
  site->count = site->gradient->parameters.count;
  if (!types || types->kind != ATTR_TYPE || !types->is_list || types->count != site->width ||
      site->width == 0 || site->count < site->width) {
    return STATUS_OK;
  }
  TRY(ARENA_NEW(&adopter->graph->arena, &site->inputs, site->count + site->node->input_count));
  TRY(ARENA_NEW(&adopter->arena, &site->dtypes, site->count + site->width));
  TRY(ARENA_NEW(&adopter->arena, &site->is_given, site->count));
  Bytes bound = bound_objects(adopter, site->gradient);
  for (int i = 0; i < site->count; i++) {
    const char *name = i < site->width ? site->node->inputs[i] : NULL;
    uint64_t id;
    if (!name && site->holder && wire_take_varint(&bound, &id) &&
        id < (uint64_t)adopter->objects.count) {
      TRY(find_capture(adopter, site->holder, id, 0, &name));
    }
    if (!name) {
      return STATUS_OK;
    }
    TRY(arena_string(&adopter->graph->arena, bytes_of_string(name), &site->inputs[i]));
    site->dtypes[i] =
        i < site->width ? types->dtypes[i] : site->gradient->parameters.items[i].dtype;
  }
  *out_is_whole = match_results(adopter, site);
  return STATUS_OK;
}

/* A new function that takes the site's inputs, called x0, x1... */
static Status begin_function(Graph *graph, const Site *site, const char *role,
                             GraphFunction **out_function) {
  const char *name;
  int serial = graph->functions.count;
  do {
    TRY(arena_format(&graph->arena, &name, "custom_%s_%d", role, serial++));
  } while (graph_find_function(graph, name));
  TRY(graph_add_function(graph, name, out_function));
  for (int i = 0; i < site->count; i++) {
    GraphArgument parameter = {.dtype = site->dtypes[i]};
    TRY(arena_format(&graph->arena, &parameter.name, "x%d", i));
    TRY(ARRAY_PUSH(&graph->arena, &(*out_function)->parameters, parameter));
  }
  return STATUS_OK;
}

static Status add_result(Graph *graph, GraphFunction *function, DType dtype, const char *value) {
  GraphArgument result = {.dtype = dtype, .value = value};
  TRY(arena_format(&graph->arena, &result.name, "y%d", function->results.count));
  return ARRAY_PUSH(&graph->arena, &function->results, result);
}

/* ZerosLike marks an input through which no gradient flows. A handle has no zeros of its own. */
static Status add_no_gradient(Graph *graph, GraphFunction *adapter, const Site *site, int input) {
  const GraphArgument *model = &adapter->parameters.items[input];
  model = model->dtype == DTYPE_RESOURCE ? &adapter->parameters.items[site->count] : model;
  const char *operand = model->name;
  GraphNode zeros = {.op = op_name(OP_ZerosLike),
                     .inputs = &operand,
                     .input_count = 1,
                     .attrs = ATTRS(attr_type("T", model->dtype))};
  const char *value;
  TRY(arena_format(&graph->arena, &zeros.name, "none%d", input));
  TRY(arena_format(&graph->arena, &value, "%s:y:0", zeros.name));
  TRY(graph_add_node(graph, &adapter->body, &zeros, NULL));
  return add_result(graph, adapter, model->dtype, value);
}

/* Fills the gradient that `library.gradient` wants, which calls the registered one. */
static Status fill_adapter(Adopter *adopter, const Site *site, GraphFunction *adapter) {
  Graph *graph = adopter->graph;
  GraphNode call = {
      .name = "call", .op = op_name(OP_StatefulPartitionedCall), .input_count = site->count};
  DType *results;
  int result_count = 0;
  TRY(ARENA_NEW(&adopter->arena, &call.inputs, site->count));
  TRY(ARENA_NEW(&adopter->arena, &results, site->count));
  for (int i = 0; i < site->width; i++) {
    GraphArgument parameter = {.dtype = site->dtypes[i]};
    TRY(arena_format(&graph->arena, &parameter.name, "dy%d", i));
    TRY(ARRAY_PUSH(&graph->arena, &adapter->parameters, parameter));
  }
  for (int i = 0; i < site->count; i++) {
    call.inputs[i] = adapter->parameters.items[i < site->width ? site->count + i : i].name;
    if (site->is_given[i]) {
      const char *value;
      TRY(arena_format(&graph->arena, &value, "call:output:%d", result_count));
      results[result_count] = site->gradient->results.items[result_count].dtype;
      TRY(add_result(graph, adapter, results[result_count++], value));
    } else {
      TRY(add_no_gradient(graph, adapter, site, i));
    }
  }
  adapter->is_stateful = site->gradient->is_stateful;
  call.attrs =
      ATTRS(attr_types("Tin", site->dtypes, site->count), attr_types("Tout", results, result_count),
            attr_function("f", &(FunctionReference){site->gradient->name}));
  return graph_add_node(graph, &adapter->body, &call, NULL);
}

static Status turn_into_call(Adopter *adopter, const Site *site) {
  Graph *graph = adopter->graph;
  GraphFunction *identity, *adapter;
  TRY(begin_function(graph, site, "value", &identity));
  TRY(begin_function(graph, site, "gradient", &adapter));
  identity->gradient = adapter->name;
  for (int i = 0; i < site->width; i++) {
    TRY(add_result(graph, identity, site->dtypes[i], identity->parameters.items[i].name));
  }
  TRY(fill_adapter(adopter, site, adapter));
  GraphNode *node = site->node;
  int controls = node->input_count - site->width;
  memcpy(site->inputs + site->count, node->inputs + site->width, sizeof *node->inputs * controls);
  node->op = op_name(OP_PartitionedCall);
  node->inputs = site->inputs;
  node->input_count = site->count + controls;
  node->attrs = NO_ATTRS;
  TRY(graph_set_attr(graph, node, attr_types("Tin", site->dtypes, site->count)));
  TRY(graph_set_attr(graph, node, attr_types("Tout", site->dtypes, site->width)));
  return graph_set_attr(graph, node, attr_function("f", &(FunctionReference){identity->name}));
}

static Status adopt_in_body(Adopter *adopter, const GraphFunction *holder, const GraphBody *body) {
  for (int id = 0; id < body->nodes.count; id++) {
    Site site = {holder, body->nodes.items[id]};
    const Attr *type = attrs_find_kind(site.node->attrs, "_gradient_op_type", ATTR_STRING);
    site.gradient = type ? table_get(&adopter->registered, type->string) : NULL;
    bool is_whole = false;
    if (site.gradient && strcmp(site.node->op, op_name(OP_IdentityN)) == 0) {
      TRY(describe_site(adopter, &site, &is_whole));
    }
    TRY(is_whole ? turn_into_call(adopter, &site) : STATUS_OK);
  }
  return STATUS_OK;
}

static Status adopt_all(Adopter *adopter, Bytes library, Bytes objects) {
  Graph *graph = adopter->graph;
  TRY(index_files(adopter, library, objects));
  int count = adopter->registered.count > 0 ? graph->functions.count : 0;
  for (int i = 0; i < count; i++) {
    const GraphFunction *function = graph->functions.items[i];
    for (int id = 0; id < function->body.nodes.count; id++) {
      TRY(note_callees(adopter, function, function->body.nodes.items[id]));
    }
  }
  for (int i = 0; i < count; i++) {
    TRY(adopt_in_body(adopter, graph->functions.items[i], &graph->functions.items[i]->body));
  }
  return count > 0 ? adopt_in_body(adopter, NULL, &graph->body) : STATUS_OK;
}

Status graph_adopt_custom_gradients(Graph *graph, Bytes library, Bytes objects) {
  Adopter adopter = {graph};
  Status status = adopt_all(&adopter, library, objects);
  arena_free(&adopter.arena);
  return status;
}
