/* Starts a session: restores its variables, then runs the init op.
 *
 * The checkpoint is first compared with what the model will read, so that a mismatch is reported by
 * its key. Nearly every restore op only assigns variables; that is then done directly, which saves
 * compiling a program that would run once. */
#include "api/session/restore.h"

#include "api/session/checkpoint_map.h"
#include "api/session/isolate.h"
#include "compat/files/region.h"
#include "executor/objects/variable.h"

typedef struct {
  Session *session;
  const Model *model;
  Arena arena;
  Checkpoint *checkpoint;
  CheckpointMap map;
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

static Status assign(Restoration *restoration, const MapEntry *entry) {
  Tensor *value = NULL;
  TRY(checkpoint_read(restoration->checkpoint, bytes_of_string(entry->key), entry->slice,
                      entry->dtype, &value));
  Status status = variable_assign(session_state(restoration->session), entry->variable, value);
  tensor_release(value);
  return status;
}

/* Damage anywhere casts doubt on the whole, so what no variable takes is checked as well. */
static Status verify_rest(Restoration *restoration, const Table *assigned) {
  for (int i = 0; i < checkpoint_count(restoration->checkpoint); i++) {
    const StoredTensor *stored = checkpoint_at(restoration->checkpoint, i);
    Bytes key = bytes_of_string(stored->key);
    if (table_get(assigned, key)) {
      continue;
    }
    Tensor *value = NULL;
    Status status =
        checkpoint_read(restoration->checkpoint, key, (Bytes){0}, stored->dtype, &value);
    tensor_release(value);
    if (status_code(status) != CODE_OK && status_code(status) != CODE_UNIMPLEMENTED) {
      return status;
    }
    status_free(status);
  }
  return STATUS_OK;
}

static Status find_map(void *context) {
  Restoration *restoration = context;
  const Model *model = restoration->model;
  return model->restore_op
             ? checkpoint_map_of_restore_op(model, &restoration->map)
             : checkpoint_map_by_name(model->graph, restoration->checkpoint, &restoration->map);
}

static Status restore_variables(Restoration *restoration) {
  const Model *model = restoration->model;
  const CheckpointMap *map = &restoration->map;
  TRY(checkpoint_open(model->checkpoint, &restoration->checkpoint));
  TRY(run_isolated(find_map, restoration));
  Table assigned = {0};
  for (int i = 0; i < map->all.count; i++) {
    const MapEntry *entry = map->all.items[i];
    if (entry->kind == BOUND_TO_VARIABLE) {
      TRY(check_shape(restoration, entry));
      TRY(map->is_complete ? assign(restoration, entry) : STATUS_OK);
      TRY(table_set(&restoration->arena, &assigned, bytes_of_string(entry->key), entry));
    }
  }
  TRY(verify_rest(restoration, &assigned));
  return map->is_complete ? STATUS_OK
                          : run_target(restoration, model->restore_op, model->restore_feed);
}

Status session_restore(Session *session, const Model *model) {
  Restoration restoration = {session, model};
  Status status = model->checkpoint ? restore_variables(&restoration) : STATUS_OK;
  status = status_note(status, "while restoring the model's variables");
  library_free(restoration.map.library);
  checkpoint_close(restoration.checkpoint);
  if (!status && model->init_op) {
    status = status_note(run_target(&restoration, model->init_op, NULL),
                         "while running the model's init op '%s'", model->init_op);
  }
  arena_free(&restoration.arena);
  return status;
}
