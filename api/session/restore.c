/* Starts a session: restores its variables, then runs the init op.
 *
 * The checkpoint is first compared with what the model will read, so that a mismatch is reported by
 * its key. Nearly every restore op only assigns variables; that is then done directly, which saves
 * compiling a program that would run once. */
#include "api/session/restore.h"

#include "api/session/isolate.h"
#include "compat/files/region.h"
#include "executor/objects/lookup_table.h"
#include "executor/objects/variable.h"
#include "functions/graph/summary.h"

typedef struct {
  Session *session;
  const Model *model;
  Arena arena;
  Checkpoint *checkpoint;
  Heritage *heritage;
  int listed_count; /* The first entries of the map, which the restore op reads. */
} Restoration;

static Status new_string(Arena *arena, const char *text, Tensor **out_tensor) {
  TRY(tensor_create_string(bytes_of_string(text), out_tensor));
  return arena_adopt_tensor(arena, *out_tensor);
}

/* Runs a target with the assets' paths fed, and the checkpoint's too unless `prefix_feed` is NULL.
 */
static Status run_target(Restoration *restoration, const char *target, const char *prefix_feed) {
  const Model *model = restoration->model;
  Arena *arena = &restoration->arena;
  ARRAY_OF(const char *) names = {0};
  ARRAY_OF(Tensor *) feeds = {0};
  Table fed = {0};
  for (int i = 0; i < model->assets.count + (prefix_feed != NULL); i++) {
    Asset asset =
        i < model->assets.count ? model->assets.items[i] : (Asset){prefix_feed, model->checkpoint};
    if (!table_get(&fed, bytes_of_string(asset.tensor))) {
      Tensor *path = NULL;
      TRY(new_string(arena, asset.path, &path));
      TRY(ARRAY_PUSH(arena, &names, asset.tensor));
      TRY(ARRAY_PUSH(arena, &feeds, path));
      TRY(table_set(arena, &fed, bytes_of_string(asset.tensor), path));
    }
  }
  Step step = {.feed_names = names.items,
               .feeds = feeds.items,
               .feed_count = feeds.count,
               .targets = &target,
               .target_count = 1,
               .feeds_are_the_models = true};
  return session_run(restoration->session, &step, NULL);
}

static Status check_shape(const Restoration *restoration, const MapEntry *entry) {
  const StoredTensor *stored =
      checkpoint_find(restoration->checkpoint, bytes_of_string(entry->key));
  if (!stored) {
    return STATUS_OK; /* Reading it will say so. */
  }
  Shape whole = stored->shape;
  Region part = region_of_whole(&whole);
  TRY(entry->slice.size > 0 ? region_parse(entry->slice, &whole, &part) : STATUS_OK);
  if (!shape_compatible(&part.shape, &entry->shape)) {
    return status_invalid("'%s' has shape %s in the checkpoint '%s', but the variable '%s' has %s",
                          entry->key, shape_text(&part.shape).text, restoration->model->checkpoint,
                          entry->variable, shape_text(&entry->shape).text);
  }
  return STATUS_OK;
}

static Status read_entry(Restoration *restoration, const MapEntry *entry, Tensor **out_value) {
  TRY(checkpoint_read(restoration->checkpoint, bytes_of_string(entry->key), entry->slice,
                      entry->dtype, out_value));
  return arena_adopt_tensor(&restoration->arena, *out_value);
}

static Status assign(Restoration *restoration, const MapEntry *entry) {
  State *state = session_state(restoration->session);
  Tensor *values[2];
  if (entry->values) {
    TRY(read_entry(restoration, entry, &values[0]));
    TRY(read_entry(restoration, entry->values, &values[1]));
    return status_note(lookup_table_write(state, entry->table, values), "while reading '%s'",
                       entry->key);
  }
  if (entry->kind != BOUND_TO_VARIABLE) {
    return STATUS_OK;
  }
  Status status = read_entry(restoration, entry, &values[0]);
  if (status_code(status) == CODE_UNIMPLEMENTED) {
    status_free(
        status); /* Whorl cannot hold its type, which matters only to a step that reads it. */
    return STATUS_OK;
  }
  return status ? status : variable_assign(state, entry->variable, values[0]);
}

/* Damage anywhere casts doubt on the whole, so what nothing took is read as well. */
static Status keep_others(Restoration *restoration, const Table *taken) {
  Heritage *heritage = restoration->heritage;
  for (int i = 0; i < checkpoint_count(restoration->checkpoint); i++) {
    const StoredTensor *stored = checkpoint_at(restoration->checkpoint, i);
    Bytes key = bytes_of_string(stored->key);
    Tensor *value = NULL;
    Status status = table_get(taken, key) ? STATUS_OK
                                          : checkpoint_read(restoration->checkpoint, key,
                                                            (Bytes){0}, stored->dtype, &value);
    if (status_code(status) != CODE_OK && status_code(status) != CODE_UNIMPLEMENTED) {
      return status;
    }
    status_free(status);
    if (value) {
      KeyedTensor other = {.tensor = value};
      TRY(arena_adopt_tensor(&heritage->arena, value));
      TRY(arena_string(&heritage->arena, key, &other.key));
      TRY(ARRAY_PUSH(&heritage->arena, &heritage->others, other));
    }
  }
  return STATUS_OK;
}

static Status find_map(void *context) {
  Restoration *restoration = context;
  const Model *model = restoration->model;
  CheckpointMap *map = &restoration->heritage->map;
  TRY(model->restore_op ? checkpoint_map_of_restore_op(model, map) : STATUS_OK);
  restoration->listed_count = map->all.count;
  return checkpoint_map_by_name(model->graph, restoration->checkpoint, map);
}

static Status restore_variables(Restoration *restoration) {
  const Model *model = restoration->model;
  const CheckpointMap *map = &restoration->heritage->map;
  FolderLock *lock = NULL; /* Keeps savers from replacing the files halfway through. */
  TRY(folder_lock(&restoration->arena, model->checkpoint, false, &lock));
  TRY(checkpoint_open(model->checkpoint, &restoration->checkpoint));
  TRY(run_isolated(find_map, restoration));
  Table taken = {0};
  for (int i = 0; i < map->all.count; i++) {
    const MapEntry *entry = map->all.items[i];
    TRY(entry->kind == BOUND_TO_VARIABLE ? check_shape(restoration, entry) : STATUS_OK);
    TRY(map->is_complete || i >= restoration->listed_count ? assign(restoration, entry)
                                                           : STATUS_OK);
    if (entry->kind != BOUND_TO_NOTHING) {
      TRY(table_set(&restoration->arena, &taken, bytes_of_string(entry->key), entry));
    }
  }
  TRY(keep_others(restoration, &taken));
  return map->is_complete ? STATUS_OK
                          : run_target(restoration, model->restore_op, model->restore_feed);
}

/* Runs what it can of an op that only groups others, and says what it left out. A step that needs
 * what those would have set up finds it uninitialised. */
static Status initialize(Restoration *restoration, const GraphNode *node, int depth) {
  enum { DEEPEST_GROUP = 3 };
  Status status = run_target(restoration, node->name, NULL);
  if (status_code(status) != CODE_UNIMPLEMENTED) {
    return status;
  }
  bool is_group = node_modern_op(node) == OP_NoOp && depth < DEEPEST_GROUP;
  if (!is_group) {
    Buffer remark = {0};
    buffer_append_name(&remark, "whorl: the model's initialiser ", node->name);
    buffer_append_string(&remark, " needs what Whorl lacks, and is left out\n");
    session_remark(restoration->session, buffer_bytes(&remark));
    buffer_free(&remark);
  }
  status_free(status);
  for (int i = 0; is_group && i < node->input_count; i++) {
    const GraphNode *part = graph_input_node(&restoration->model->graph->body, node, i);
    TRY(part ? initialize(restoration, part, depth + 1)
             : status_error(CODE_NOT_FOUND, "its input '%s' does not exist", node->inputs[i]));
  }
  return STATUS_OK;
}

void heritage_free(Heritage *heritage) {
  arena_free(&heritage->arena);
  library_free(heritage->map.library);
  *heritage = (Heritage){0};
}

Status session_restore(Session *session, const Model *model) {
  Restoration restoration = {session, model, .heritage = session_heritage(session)};
  heritage_free(restoration.heritage); /* Of an attempt that failed. */
  Status status = model->checkpoint ? restore_variables(&restoration) : STATUS_OK;
  status = status_note(status, "while restoring the model's variables");
  checkpoint_close(restoration.checkpoint);
  arena_free(&restoration.arena);
  if (!status && model->init_op) {
    const GraphNode *init = graph_find_node(&model->graph->body, bytes_of_string(model->init_op));
    status = status_note(initialize(&restoration, init, 0),
                         "while running the model's init op '%s'", model->init_op);
  }
  arena_free(&restoration.arena);
  return status;
}
