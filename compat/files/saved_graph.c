/* Builds the nodes of a SavedModel: its objects, a call for each signature, and a saver.
 *
 * A table's entries lie in the checkpoint, so it needs no init op and keeps what is inserted. An
 * asset's path is fed only while the model starts, so a variable remembers it. */
#include "compat/files/saved_model.h"
#include "functions/graph/generic.h"

#define INPUTS(...)                                                                                \
  .inputs = (const char *[]){__VA_ARGS__}, .input_count = COUNT_OF(((const char *[]){__VA_ARGS__}))

typedef ARRAY_OF(const char *) Names;

/* Adds a node called STEM/OP, or by its own name if it has one, or by that with a number. */
static Status add_node(Graph *graph, const char *stem, GraphNode model, const char **out_name) {
  TRY(model.name ? STATUS_OK : arena_format(&graph->arena, &model.name, "%s/%s", stem, model.op));
  TRY(graph_unique_name(graph, &graph->body, model.name, &model.name));
  *out_name = model.name;
  return graph_add_node(graph, &graph->body, &model, NULL);
}

static Status add_variable(Graph *graph, const char *name, const Type *type,
                           const char **out_name) {
  TRY(graph_unique_name(graph, &graph->body, name, &name));
  Attrs attrs = ATTRS(attr_string("shared_name", name), attr_type("dtype", type->dtype),
                      attr_shape("shape", &type->shape));
  return add_node(graph, NULL, (GraphNode){name, "VarHandleOp", .attrs = attrs}, out_name);
}

static Status add_access(Graph *graph, const char *variable, const char *value, DType dtype,
                         const char **out_name) {
  GraphNode model = {.op = value ? "AssignVariableOp" : "ReadVariableOp",
                     INPUTS(variable, value),
                     .attrs = ATTRS(attr_type("dtype", dtype))};
  model.input_count -= !value;
  return add_node(graph, variable, model, out_name);
}

static Status await(Graph *graph, const char *node, Names *controls) {
  TRY(arena_format(&graph->arena, &node, "^%s", node));
  return ARRAY_PUSH(&graph->arena, controls, node);
}

/* A node that the MetaGraph names, which was added empty so that no other could take its name. */
static Status fill_node(Graph *graph, const char *name, GraphNode model) {
  return graph_replace_node(graph, graph_find_node(&graph->body, bytes_of_string(name)), &model);
}

static Status add_function(Graph *graph, const char *role, int id, const char **out_name,
                           GraphFunction **out_function) {
  TRY(arena_format(&graph->arena, out_name, "table_%d_%s", id, role));
  TRY(graph_add_function(graph, *out_name, out_function));
  (*out_function)->is_stateful = true;
  return STATUS_OK;
}

/* Python makes a table by calling one function, and fills it by another from two variables. */
static Status add_table_functions(Graph *graph, SavedObject *table, const GraphNode *node) {
  Arena *arena = &graph->arena;
  GraphFunction *function;
  GraphNode handle = *node;
  handle.name = "table";
  TRY(add_function(graph, "creator", table->id, &table->creator, &function));
  TRY(graph_add_node(graph, &function->body, &handle, NULL));
  TRY(ARRAY_PUSH(arena, &function->results,
                 (GraphArgument){"handle", DTYPE_RESOURCE, .value = "table:table_handle:0"}));
  TRY(add_function(graph, "initializer", table->id, &table->initializer, &function));
  static const char *const PARAMETERS[] = {"keys", "values", "table"};
  static const char *const READS[] = {"read_keys", "read_values"};
  for (int i = 0; i < COUNT_OF(PARAMETERS); i++) {
    TRY(ARRAY_PUSH(arena, &function->parameters, (GraphArgument){PARAMETERS[i], DTYPE_RESOURCE}));
  }
  for (int i = 0; i < COUNT_OF(READS); i++) {
    GraphNode read = {READS[i], "ReadVariableOp", INPUTS(PARAMETERS[i]),
                      .attrs = ATTRS(attr_type("dtype", table->values[i]->dtype))};
    TRY(graph_add_node(graph, &function->body, &read, NULL));
  }
  GraphNode fill = {"fill", "LookupTableImportV2",
                    INPUTS("table", "read_keys:value:0", "read_values:value:0"),
                    .attrs = ATTRS(attr_type("Tin", table->values[0]->dtype),
                                   attr_type("Tout", table->values[1]->dtype))};
  TRY(graph_add_node(graph, &function->body, &fill, NULL));
  return ARRAY_PUSH(arena, &function->control_results, (GraphControlResult){"fill", "fill"});
}

static Status add_table(Graph *graph, SavedObject *table) {
  GraphNode *node;
  GraphNode model = table->table;
  TRY(graph_unique_name(graph, &graph->body, table->name, &model.name));
  TRY(graph_add_node(graph, &graph->body, &model, &node));
  TRY(graph_set_attr(graph, node, attr_string("container", "")));
  TRY(graph_set_attr(graph, node, attr_string("shared_name", node->name)));
  table->name = table->operand = node->name;
  return add_table_functions(graph, table, node);
}

static Status add_path(Graph *graph, const char *name, const char **out_name) {
  Attrs attrs = ATTRS(attr_type("dtype", DTYPE_STRING), attr_shape("shape", &SHAPE_SCALAR));
  return add_node(graph, NULL, (GraphNode){name, "Placeholder", .attrs = attrs}, out_name);
}

static Status add_asset(Graph *graph, SavedObject *asset, Names *initializers) {
  Type type = type_scalar(DTYPE_STRING);
  const char *variable, *assignment;
  TRY(add_path(graph, "asset_path", &asset->name));
  TRY(add_variable(graph, "asset", &type, &variable));
  TRY(add_access(graph, variable, asset->name, DTYPE_STRING, &assignment));
  TRY(await(graph, assignment, initializers));
  return add_access(graph, variable, NULL, DTYPE_STRING, &asset->operand);
}

static Status add_objects(SavedModel *model) {
  Graph *graph = model->graph;
  Names initializers = {0};
  for (int i = 0; i < model->objects.count; i++) {
    SavedObject *object = model->objects.items[i];
    if (object->kind == SAVED_VARIABLE) {
      TRY(add_variable(graph, object->name, &object->type, &object->name));
      object->operand = object->name;
    } else {
      TRY(object->kind == SAVED_TABLE ? add_table(graph, object)
                                      : add_asset(graph, object, &initializers));
    }
  }
  return fill_node(
      graph, SAVED_INIT,
      (GraphNode){.op = "NoOp", .inputs = initializers.items, .input_count = initializers.count});
}

static Status add_call(Graph *graph, SavedSignature *saved) {
  Arena *arena = &graph->arena;
  Signature *signature = &saved->signature;
  SignatureTensor *inputs, *outputs;
  Names operands = {0};
  TRY(ARENA_COPY(arena, &inputs, signature->inputs.items, signature->inputs.count));
  TRY(ARENA_COPY(arena, &outputs, signature->outputs.items, signature->outputs.count));
  const GraphFunction *function = graph_find_function(graph, saved->function);
  for (int i = 0; i < signature->inputs.count; i++) {
    GraphNode input = {
        .op = "Placeholder",
        .attrs = ATTRS(attr_type("dtype", inputs[i].dtype), attr_shape("shape", &inputs[i].shape))};
    TRY(arena_format(arena, &input.name, "input/%s", function->parameters.items[i].name));
    TRY(add_node(graph, NULL, input, &input.name));
    TRY(ARRAY_PUSH(arena, &operands, input.name));
    TRY(arena_format(arena, &inputs[i].name, "%s:0", input.name));
  }
  for (int i = 0; i < saved->captures.count; i++) {
    TRY(ARRAY_PUSH(arena, &operands, saved->captures.items[i]->operand));
  }
  DTypeArray taken = {0}, given = {0};
  TRY(parameter_dtypes(arena, function, NO_ATTRS, &taken));
  TRY(result_dtypes(arena, function, NO_ATTRS, &given));
  GraphNode call = {"StatefulPartitionedCall", "StatefulPartitionedCall", .inputs = operands.items,
                    .input_count = operands.count,
                    .attrs = ATTRS(attr_types("Tin", taken.items, taken.count),
                                   attr_types("Tout", given.items, given.count),
                                   attr_function("f", &(FunctionReference){function->name}))};
  TRY(add_node(graph, NULL, call, &call.name));
  for (int i = 0; i < signature->outputs.count; i++) {
    TRY(arena_format(arena, &outputs[i].name, "%s:%d", call.name, i));
  }
  signature->inputs.items = inputs;
  signature->outputs.items = outputs;
  return STATUS_OK;
}

/* The saver */

typedef struct {
  Graph *graph;
  Names keys;
  DTypeArray dtypes;
  Names saved;    /* The inputs of SaveV2. */
  Names restored; /* Control inputs on what takes the outputs of RestoreV2. */
  const char *reader;
} Saver;

static Status add_constant(Graph *graph, Tensor *tensor, const char **out_name) {
  Attrs attrs = ATTRS(attr_type("dtype", tensor->dtype), attr_tensor("value", tensor));
  return add_node(graph, "saver", (GraphNode){.op = "Const", .attrs = attrs}, out_name);
}

/* A vector of the keys, or of as many empty strings, which stand for whole tensors. */
static Status add_strings(Saver *saver, bool are_empty, const char **out_name) {
  Tensor *tensor;
  TRY(tensor_create_zeroed(DTYPE_STRING, &SHAPE(saver->keys.count), &tensor));
  TRY(arena_adopt_tensor(&saver->graph->arena, tensor));
  for (int i = 0; !are_empty && i < saver->keys.count; i++) {
    TRY(tensor_set_string(tensor, i, bytes_of_string(saver->keys.items[i])));
  }
  return add_constant(saver->graph, tensor, out_name);
}

/* Lists a tensor that is saved, and gives the name under which it is restored. */
static Status add_key(Saver *saver, const char *key, DType dtype, const char *saved,
                      const char **out_restored) {
  Arena *arena = &saver->graph->arena;
  TRY(arena_format(arena, out_restored, "%s:%d", saver->reader, saver->keys.count));
  TRY(ARRAY_PUSH(arena, &saver->keys, key));
  TRY(ARRAY_PUSH(arena, &saver->dtypes, dtype));
  return ARRAY_PUSH(arena, &saver->saved, saved);
}

static Status add_state(Saver *saver, const SavedObject *object) {
  Graph *graph = saver->graph;
  const char *saved, *restored[2], *taker;
  DType first = object->values[0]->dtype;
  if (object->kind == SAVED_VARIABLE) {
    TRY(add_access(graph, object->name, NULL, first, &saved));
    TRY(add_key(saver, object->keys[0], first, saved, &restored[0]));
    TRY(add_access(graph, object->name, restored[0], first, &taker));
    return await(graph, taker, &saver->restored);
  }
  DType second = object->values[1]->dtype;
  TRY(add_node(graph, object->name,
               (GraphNode){.op = "LookupTableExportV2",
                           INPUTS(object->name),
                           .attrs = ATTRS(attr_type("Tkeys", first), attr_type("Tvalues", second))},
               &saved));
  TRY(add_key(saver, object->keys[0], first, saved, &restored[0]));
  TRY(arena_format(&graph->arena, &saved, "%s:1", saved));
  TRY(add_key(saver, object->keys[1], second, saved, &restored[1]));
  TRY(add_node(graph, object->name,
               (GraphNode){.op = "LookupTableImportV2",
                           INPUTS(object->name, restored[0], restored[1]),
                           .attrs = ATTRS(attr_type("Tin", first), attr_type("Tout", second))},
               &taker));
  return await(graph, taker, &saver->restored);
}

static Status add_saver(const SavedModel *model, Tensor *objects) {
  enum { FIXED_INPUTS = 3 };
  Graph *graph = model->graph;
  Saver saver = {graph};
  const char *name;
  TRY(add_node(graph, NULL, (GraphNode){"saver/RestoreV2", "NoOp"}, &saver.reader));
  for (int i = 0; i < FIXED_INPUTS; i++) {
    TRY(ARRAY_PUSH(&graph->arena, &saver.saved, SAVED_PREFIX));
  }
  TRY(add_constant(graph, objects, &name));
  TRY(add_key(&saver, OBJECT_GRAPH_KEY, DTYPE_STRING, name, &name));
  for (int i = 0; i < model->objects.count; i++) {
    const SavedObject *object = model->objects.items[i];
    TRY(object->kind != SAVED_ASSET ? add_state(&saver, object) : STATUS_OK);
  }
  TRY(add_strings(&saver, false, &saver.saved.items[1]));
  TRY(add_strings(&saver, true, &saver.saved.items[2]));
  Attrs types = ATTRS(attr_types("dtypes", saver.dtypes.items, saver.dtypes.count));
  TRY(fill_node(graph, saver.reader,
                (GraphNode){.op = "RestoreV2",
                            .inputs = saver.saved.items,
                            .input_count = FIXED_INPUTS,
                            .attrs = types}));
  TRY(fill_node(graph, SAVED_RESTORE,
                (GraphNode){.op = "NoOp",
                            .inputs = saver.restored.items,
                            .input_count = saver.restored.count}));
  TRY(add_node(graph, "saver",
               (GraphNode){.op = "SaveV2",
                           .inputs = saver.saved.items,
                           .input_count = saver.saved.count,
                           .attrs = types},
               &name));
  TRY(arena_format(&graph->arena, &name, "^%s", name));
  return fill_node(graph, SAVED_SAVE,
                   (GraphNode){.op = "Identity",
                               INPUTS(SAVED_PREFIX, name),
                               .attrs = ATTRS(attr_type("T", DTYPE_STRING))});
}

Status saved_graph_build(SavedModel *model, Tensor *objects) {
  static const char *const NAMED[] = {SAVED_SAVE, SAVED_RESTORE, SAVED_INIT};
  const char *name;
  TRY(add_path(model->graph, SAVED_PREFIX, &name));
  for (int i = 0; i < COUNT_OF(NAMED); i++) {
    TRY(add_node(model->graph, NULL, (GraphNode){NAMED[i], "NoOp"}, &name));
  }
  TRY(add_objects(model));
  for (int i = 0; i < model->signatures.count; i++) {
    TRY(add_call(model->graph, &model->signatures.items[i]));
  }
  return add_saver(model, objects);
}
