/* Works out where each tensor of a checkpoint goes.
 *
 * TensorFlow 2's keys have nothing to do with its variables' names; only the restore op relates the
 * two. One walk over that op's IR, into each call, follows constants, handles and restored tensors
 * from where they arise to the assignments. */
#include "api/session/checkpoint_map.h"

#include "compat/import.h"

enum {
  /* A Saver makes one call, or one for each device. These only keep a strange graph cheap. */
  MOST_CALL_DEPTH = 8,
  MOST_CALLS = 1024,
};

/* What is known of a value. */
typedef struct {
  const Node *source; /* The node that made it, behind copies and calls; NULL for the prefix. */
  MapEntry *entry;    /* For a restored tensor. */
} Trace;

typedef struct {
  CheckpointMap *map;
  Arena *arena;
  int calls;
} Walk;

static Status add_entry(CheckpointMap *map, MapEntry entry, MapEntry **out_entry) {
  Arena *arena = &map->library->arena;
  TRY(ARENA_COPY(arena, out_entry, &entry, 1));
  return ARRAY_PUSH(arena, &map->all, *out_entry);
}

/* The constant's strings, if there is one for each of the node's outputs. */
static const Tensor *strings_for(const Node *node, Trace trace) {
  const Tensor *tensor = trace.source ? value_constant(node_output(trace.source, 0)) : NULL;
  return tensor && tensor->dtype == DTYPE_STRING && tensor->count == node->output_count ? tensor
                                                                                        : NULL;
}

static Status walk_restore(Walk *walk, const Node *node, const Trace *inputs, Trace *outputs) {
  const Tensor *keys = strings_for(node, inputs[1]);
  const Tensor *slices = node->op == OP_Restore ? NULL : strings_for(node, inputs[2]);
  if (inputs[0].source || !keys || (node->op != OP_Restore && !slices)) {
    walk->map->is_complete = false;
    return STATUS_OK;
  }
  walk->map->format = node->op == OP_RestoreV2 ? CHECKPOINT_BUNDLE : CHECKPOINT_V1;
  for (int i = 0; i < node->output_count; i++) {
    MapEntry entry = {.key = string_bytes(tensor_object(keys, i)).data,
                      .slice = string_bytes(slices ? tensor_object(slices, i) : NULL),
                      .dtype = node->types[i].dtype,
                      .shape = SHAPE_UNKNOWN};
    TRY(add_entry(walk->map, entry, &outputs[i].entry));
  }
  return STATUS_OK;
}

static Status bind_variable(Walk *walk, MapEntry *entry, const Node *handle) {
  if (entry->kind == BOUND_TO_VARIABLE) {
    TRY(add_entry(walk->map, *entry, &entry));
  }
  entry->kind = BOUND_TO_VARIABLE;
  entry->shape = *attrs_find(handle->attrs, "shape")->shape;
  return resource_name(walk->arena, handle->attrs, handle->origin->name, &entry->variable);
}

/* Notes what a node that is no mere copy does with restored tensors. */
static Status walk_use(Walk *walk, const Node *node, const Trace *inputs) {
  const Node *handle = node->input_count > 0 ? inputs[0].source : NULL;
  if (node->op == OP_AssignVariableOp && handle && handle->op == OP_VarHandleOp &&
      inputs[1].entry) {
    return bind_variable(walk, inputs[1].entry, handle);
  }
  /* Whatever needs an object of a kind that Whorl lacks is refused anyway. */
  bool takes_restored = false;
  for (int i = 0; i < node->input_count; i++) {
    takes_restored |= inputs[i].entry != NULL;
  }
  if ((handle && handle->op == OP_Unknown) || (node->op == OP_Unknown && !takes_restored)) {
    return STATUS_OK;
  }
  bool fills_table = node->op == OP_LookupTableImportV2 && handle && handle->input_count == 0;
  bool is_plain = fills_table && inputs[1].entry && inputs[2].entry &&
                  (handle->op == OP_HashTableV2 || handle->op == OP_MutableHashTableV2);
  if (is_plain) {
    inputs[1].entry->values = inputs[2].entry;
  }
  /* Whatever else is done to a restored tensor is lost unless some effect keeps it. */
  walk->map->is_complete &= is_plain || !(node_effects(node) & LASTING_EFFECTS);
  for (int i = 0; i < node->input_count; i++) {
    MapEntry *entry = inputs[i].entry;
    if (entry && fills_table && entry->kind != BOUND_TO_VARIABLE) {
      entry->kind = i == 1 ? BOUND_TO_TABLE_KEYS : BOUND_TO_TABLE_VALUES;
      entry->table = handle;
    } else if (entry && entry->kind == BOUND_TO_NOTHING) {
      entry->kind = BOUND_TO_OTHER;
    }
  }
  return STATUS_OK;
}

static Status walk_function(Walk *walk, const Function *function, const Trace *operands,
                            Trace *results, int depth);

static Status walk_node(Walk *walk, const Node *node, const Trace *inputs, Trace *outputs,
                        int depth) {
  switch (node->op) {
  case OP_Identity:
  case OP_IdentityN:
  case OP_EnsureShape:
    memcpy(outputs, inputs, (size_t)node->output_count * sizeof *outputs);
    return STATUS_OK;
  case OP_Restore:
  case OP_RestoreSlice:
  case OP_RestoreV2:
    return walk_restore(walk, node, inputs, outputs);
  case OP_StatefulPartitionedCall:
    if (depth < MOST_CALL_DEPTH && walk->calls++ < MOST_CALLS) {
      return walk_function(walk, node->callees[0], inputs, outputs, depth + 1);
    }
    return walk_use(walk, node, inputs);
  default:
    return walk_use(walk, node, inputs);
  }
}

static Status walk_function(Walk *walk, const Function *function, const Trace *operands,
                            Trace *results, int depth) {
  Trace **traces = NULL;
  TRY(ARENA_NEW(walk->arena, &traces, (size_t)function->nodes.count));
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    Trace *inputs = NULL;
    TRY(ARENA_NEW(walk->arena, &inputs, (size_t)node->input_count + (size_t)node->output_count));
    Trace *outputs = traces[id] = inputs + node->input_count;
    for (int i = 0; i < node->input_count; i++) {
      inputs[i] = traces[node->inputs[i].node->id][node->inputs[i].index];
    }
    for (int i = 0; i < node->output_count; i++) {
      outputs[i] = id < function->parameter_count ? operands[id] : (Trace){.source = node};
    }
    TRY(walk_node(walk, node, inputs, outputs, depth));
  }
  for (int i = 0; results && i < function->result_count; i++) {
    results[i] = traces[function->results[i].node->id][function->results[i].index];
  }
  return STATUS_OK;
}

Status checkpoint_map_of_restore_op(const Model *model, CheckpointMap *map) {
  TRY(library_create(&map->library));
  Feed prefix = {model->restore_feed, type_scalar(DTYPE_STRING)};
  Request request = {
      .feeds = &prefix, .feed_count = 1, .targets = &model->restore_op, .target_count = 1};
  Function *root = NULL;
  TRY(import_request(model->graph, &request, map->library, &root));
  map->is_complete = true;
  Walk walk = {map, &map->library->arena};
  return walk_function(&walk, root, &(Trace){0}, NULL, 0);
}

/* `taken` holds the keys and the variables of the map, each after a letter that tells which. */
static Status note_taken(Arena *arena, Table *taken, char kind, const char *name,
                         bool *out_was_taken) {
  TRY(arena_format(arena, &name, "%c%s", kind, name));
  *out_was_taken |= table_get(taken, bytes_of_string(name)) != NULL;
  return table_set(arena, taken, bytes_of_string(name), name);
}

static Status bind_by_name(CheckpointMap *map, const Graph *graph, const GraphNode *node,
                           const Checkpoint *checkpoint, Table *taken) {
  Arena *arena = &map->library->arena;
  MapEntry entry = {.kind = BOUND_TO_VARIABLE,
                    .dtype = attrs_type(node->attrs, "dtype"),
                    .shape = declared_shape(graph, node->op, node->attrs)};
  TRY(resource_name(arena, node->attrs, node->name, &entry.variable));
  const StoredTensor *stored = checkpoint_find(checkpoint, bytes_of_string(entry.variable));
  stored = stored ? stored : checkpoint_find(checkpoint, bytes_of_string(node->name));
  if (!stored) {
    return STATUS_OK;
  }
  bool is_taken = false;
  TRY(arena_string(arena, bytes_of_string(stored->key), &entry.key));
  TRY(note_taken(arena, taken, 'v', entry.variable, &is_taken));
  TRY(is_taken ? STATUS_OK : note_taken(arena, taken, 'k', entry.key, &is_taken));
  MapEntry *added = NULL;
  return is_taken ? STATUS_OK : add_entry(map, entry, &added);
}

Status checkpoint_map_by_name(const Graph *graph, const Checkpoint *checkpoint,
                              CheckpointMap *map) {
  bool has_restore_op = map->library != NULL;
  TRY(has_restore_op ? STATUS_OK : library_create(&map->library));
  map->is_complete |= !has_restore_op;
  Table taken = {0};
  for (int i = 0; i < map->all.count; i++) {
    const MapEntry *entry = map->all.items[i];
    bool was_taken = false;
    TRY(note_taken(&map->library->arena, &taken, 'k', entry->key, &was_taken));
    TRY(entry->variable ? note_taken(&map->library->arena, &taken, 'v', entry->variable, &was_taken)
                        : STATUS_OK);
  }
  const GraphNode *example = NULL;
  for (int i = 0; i < graph->body.nodes.count; i++) {
    const GraphNode *node = graph->body.nodes.items[i];
    if (declared_variable(graph, node) == node &&
        attrs_find_kind(node->attrs, "dtype", ATTR_TYPE)) {
      example = example ? example : node;
      TRY(bind_by_name(map, graph, node, checkpoint, &taken));
    }
  }
  if (!has_restore_op && example && map->all.count == 0 && checkpoint_count(checkpoint) > 0) {
    return status_error(CODE_NOT_FOUND,
                        "the graph has no restore op, and the checkpoint has none of its variables "
                        "by name: one is called '%s', and a key is '%s'",
                        example->name, checkpoint_at(checkpoint, 0)->key);
  }
  return STATUS_OK;
}
