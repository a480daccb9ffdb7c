/* A session's named objects, and the pools that its runs take turns with. */
#include "executor/state.h"

#include <pthread.h>

#include "executor/state_pools.h"
#include "functions/support/containers/table.h"
#include "functions/support/host/deadline.h"

enum { IDLE_SPARE_BYTES = 16 << 20 };

static const double LONGEST_PAUSE = 1;

typedef struct Entry {
  const char *name;
  Object *object;
  struct Entry *namesake; /* An object of another class with the same name. */
} Entry;

typedef struct IdlePool {
  Pool pool;
  double idle_since;
  struct IdlePool *next;
} IdlePool;

struct State {
  State *pool_owner; /* Itself, or the one that it stands beside. */
  Host host;
  Object *cluster;
  atomic_bool doubts_hints;
  pthread_mutex_t lock;
  Arena arena;
  Table by_name;
  ARRAY_OF(Entry *) entries;
  IdlePool *idle_pools;
};

Status state_create(const Host *host, State **out_state) {
  TRY(HEAP_NEW(out_state, 1));
  if (host) {
    (*out_state)->host = *host;
  }
  (*out_state)->pool_owner = *out_state;
  pthread_mutex_init(&(*out_state)->lock, NULL);
  return STATUS_OK;
}

Status state_create_beside(State *other, State **out_state) {
  TRY(state_create(&other->host, out_state));
  (*out_state)->pool_owner = other;
  return STATUS_OK;
}

void state_free(State *state) {
  if (!state) {
    return;
  }
  for (IdlePool *idle = state->idle_pools; idle; idle = idle->next) {
    pool_drain(&idle->pool, 0);
  }
  object_release(state->cluster);
  arena_free(&state->arena);
  pthread_mutex_destroy(&state->lock);
  memory_free(state);
}

void state_set_cluster(State *state, struct Cluster *cluster) {
  Object *previous = state->cluster;
  state->cluster = cluster ? object_retain((Object *)cluster) : NULL;
  object_release(previous);
}

struct Cluster *state_cluster(const State *state) {
  return (struct Cluster *)state->pool_owner->cluster;
}

void state_doubt_hints(State *state) {
  atomic_store(&state->doubts_hints, true);
}

bool state_doubts_hints(const State *state) {
  return atomic_load(&state->doubts_hints);
}

const Host *state_host(const State *state) {
  return &state->host;
}

static Object *find_locked(const State *state, const ObjectClass *kind, const char *name) {
  const Entry *entry = table_get(&state->by_name, bytes_of_string(name));
  while (entry && entry->object->kind != kind) {
    entry = entry->namesake;
  }
  return entry ? entry->object : NULL;
}

static void release_object(void *object) {
  object_release(object);
}

/* Takes over the reference to `object`. */
static Status add_locked(State *state, const char *name, Object *object) {
  Entry *entry;
  TRY(arena_defer(&state->arena, release_object, object));
  TRY(ARENA_NEW(&state->arena, &entry, 1));
  TRY(arena_string(&state->arena, bytes_of_string(name), &entry->name));
  entry->object = object;
  entry->namesake = table_get(&state->by_name, bytes_of_string(name));
  TRY(ARRAY_PUSH(&state->arena, &state->entries, entry));
  Status status = table_set(&state->arena, &state->by_name, bytes_of_string(entry->name), entry);
  if (status) {
    state->entries.count--;
  }
  return status;
}

Status state_obtain(State *state, const ObjectClass *kind, const char *name, ObjectFactory *create,
                    const void *argument, Object **out_object) {
  Status status = STATUS_OK;
  pthread_mutex_lock(&state->lock);
  *out_object = find_locked(state, kind, name);
  if (!*out_object) {
    status = create(argument, out_object);
    status = status ? status : add_locked(state, name, *out_object);
  }
  pthread_mutex_unlock(&state->lock);
  return status;
}

Object *state_find(State *state, const ObjectClass *kind, const char *name) {
  pthread_mutex_lock(&state->lock);
  Object *object = find_locked(state, kind, name);
  pthread_mutex_unlock(&state->lock);
  return object;
}

Status state_visit(State *state, const ObjectClass *kind, StateVisitor *visit, void *context) {
  /* Entries are only ever appended, and an outgrown array stays readable. */
  pthread_mutex_lock(&state->lock);
  Entry *const *entries = state->entries.items;
  int count = state->entries.count;
  pthread_mutex_unlock(&state->lock);
  for (int i = 0; i < count; i++) {
    if (entries[i]->object->kind == kind) {
      TRY(visit(context, entries[i]->name, entries[i]->object));
    }
  }
  return STATUS_OK;
}

Status state_take_pool(State *state, Pool **out_pool) {
  state = state->pool_owner;
  Status status = STATUS_OK;
  pthread_mutex_lock(&state->lock);
  IdlePool *idle = state->idle_pools;
  if (idle) {
    state->idle_pools = idle->next;
  } else {
    status = ARENA_NEW(&state->arena, &idle, 1);
  }
  pthread_mutex_unlock(&state->lock);
  *out_pool = (Pool *)idle;
  return status;
}

void state_return_pool(State *state, Pool *pool, double start, bool has_failed) {
  state = state->pool_owner;
  IdlePool *idle = (IdlePool *)pool;
  pool_set_budget(pool, NULL);
  if (has_failed || idle->idle_since == 0 || start - idle->idle_since > LONGEST_PAUSE) {
    pool_drain(pool, IDLE_SPARE_BYTES);
  }
  idle->idle_since = deadline_clock();
  pthread_mutex_lock(&state->lock);
  idle->next = state->idle_pools;
  state->idle_pools = idle;
  pthread_mutex_unlock(&state->lock);
}
