/* Saves a session's state, by reading the model's restore op backwards.
 *
 * A graph's own save op is never run: it picks its files itself, and a model may write none. The
 * parts of a partitioned variable are joined, since any slice can be restored from the whole. What
 * the first checkpoint held besides, such as the object graph that Python needs, is carried over.
 */
#include "api/session/isolate.h"
#include "api/session/restore.h"
#include "compat/files/region.h"
#include "executor/objects/lookup_table.h"
#include "executor/objects/variable.h"

typedef struct {
  State *state;
  const Model *model;
  const char *prefix;
  Arena arena; /* Holds a reference to each tensor. */
  const Heritage *heritage;
  CheckpointMap own_map; /* For a session that started from no checkpoint. */
  Table mapped;          /* The variables of the map, by name. */
  ARRAY_OF(KeyedTensor) tensors;
  Table by_key;
} Saving;

/* Takes over the caller's reference. The first tensor for a key stays. */
static Status add_tensor(Saving *saving, const char *key, Tensor *tensor) {
  Arena *arena = &saving->arena;
  TRY(arena_adopt_tensor(arena, tensor));
  if (table_get(&saving->by_key, bytes_of_string(key))) {
    return STATUS_OK;
  }
  if (key[0] == '\0') {
    return status_invalid("a checkpoint cannot hold a tensor with an empty name");
  }
  TRY(arena_string(arena, bytes_of_string(key), &key));
  TRY(table_set(arena, &saving->by_key, bytes_of_string(key), tensor));
  return ARRAY_PUSH(arena, &saving->tensors, (KeyedTensor){key, tensor});
}

/* Copies one part of a partitioned variable into the whole. */
static Status add_part(Saving *saving, const MapEntry *entry, const Tensor *part) {
  Shape shape;
  Region region;
  TRY(region_parse(entry->slice, &shape, &region));
  Tensor *whole = table_get(&saving->by_key, bytes_of_string(entry->key));
  if (!whole) {
    TRY(tensor_create_zeroed(part->dtype, &shape, &whole));
    TRY(add_tensor(saving, entry->key, whole));
  }
  if (!tensor_is_unique(whole) || whole->dtype != part->dtype ||
      !shape_equal(&whole->shape, &shape) || !shape_equal(&part->shape, &region.shape)) {
    return status_invalid("the variable '%s' of shape %s does not fit its slice of '%s'",
                          entry->variable, shape_text(&part->shape).text, entry->key);
  }
  Region all = region_of_whole(&shape);
  region_copy(whole, &all, part, &region);
  return STATUS_OK;
}

static Status add_variable(Saving *saving, const MapEntry *entry) {
  Tensor *value = NULL;
  TRY(table_set(&saving->arena, &saving->mapped, bytes_of_string(entry->variable), entry));
  TRY(variable_read(saving->state, entry->variable, &value));
  if (entry->slice.size == 0) {
    return add_tensor(saving, entry->key, value);
  }
  Status status = add_part(saving, entry, value);
  tensor_release(value);
  return status;
}

static Status add_table_part(Saving *saving, const MapEntry *entry) {
  Tensor *entries[2];
  TRY(lookup_table_read(saving->state, entry->table, entries));
  int wanted = entry->kind == BOUND_TO_TABLE_VALUES;
  tensor_release(entries[1 - wanted]);
  return add_tensor(saving, entry->key, entries[wanted]);
}

static Status add_entry(Saving *saving, const MapEntry *entry) {
  switch (entry->kind) {
  case BOUND_TO_VARIABLE:
    return add_variable(saving, entry);
  case BOUND_TO_TABLE_KEYS:
  case BOUND_TO_TABLE_VALUES:
    return add_table_part(saving, entry);
  case BOUND_TO_OTHER:
    return status_error(CODE_UNIMPLEMENTED,
                        "the restore op computes with '%s', so what to save under it is unknown",
                        entry->key);
  default:
    return STATUS_OK;
  }
}

/* A graph's temporary variables live in the session too, but are no part of its state. */
static Status add_unmapped_variable(void *context, const char *name, Tensor *value) {
  Saving *saving = context;
  const GraphNode *node = graph_find_node(&saving->model->graph->body, bytes_of_string(name));
  if (table_get(&saving->mapped, bytes_of_string(name)) ||
      (node && strcmp(node->op, "TemporaryVariable") == 0)) {
    return STATUS_OK;
  }
  if (table_get(&saving->by_key, bytes_of_string(name))) {
    return status_invalid("the variable '%s' has no key: another is saved under that name", name);
  }
  return add_tensor(saving, name, tensor_retain(value));
}

static Status save(void *context) {
  Saving *saving = context;
  const Model *model = saving->model;
  const Heritage *heritage = saving->heritage;
  const CheckpointMap *map = model->checkpoint ? &heritage->map : &saving->own_map;
  TRY(!model->checkpoint && model->restore_op
          ? checkpoint_map_of_restore_op(model, &saving->own_map)
          : STATUS_OK);
  for (int i = 0; i < map->all.count; i++) {
    TRY(add_entry(saving, map->all.items[i]));
  }
  TRY(variables_visit(saving->state, add_unmapped_variable, saving));
  if (saving->tensors.count == 0) {
    return status_error(CODE_FAILED_PRECONDITION, "no variable has a value");
  }
  for (int i = 0; i < heritage->others.count; i++) {
    KeyedTensor other = heritage->others.items[i];
    TRY(add_tensor(saving, other.key, tensor_retain((Tensor *)other.tensor)));
  }
  return checkpoint_write(saving->prefix, map->format, saving->tensors.items,
                          saving->tensors.count);
}

Status session_save(Session *session, const Model *model, const char *prefix) {
  Saving saving = {session_state(session), model, prefix, .heritage = session_heritage(session)};
  Status status = run_isolated(save, &saving);
  arena_free(&saving.arena);
  library_free(saving.own_map.library);
  return status_note(status, "while saving the checkpoint '%s'", prefix);
}
