/* Keeps compiled programs, so that running a step again costs one short search.
 *
 * A program is specialised to the shapes that it was first fed. Once a request has had a few, its
 * next program leaves open each size that has varied, so a feed whose sizes keep changing ends up
 * with a program for its rank. Entries are counted, so one may be evicted while it still runs. */
#include "api/session/program_cache.h"
#include "functions/support/host/deadline.h"

void program_cache_init(ProgramCache *cache) {
  *cache = (ProgramCache){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void cached_program_release(CachedProgram *entry) {
  if (!entry || atomic_fetch_sub(&entry->references, 1) > 1) {
    return;
  }
  if (entry->program) {
    program_free(entry->program);
  }
  if (entry->library) {
    library_free(entry->library);
  }
  memory_free(entry);
}

static void drop_all(ProgramCache *cache) {
  while (cache->count > 0) {
    cached_program_release(cache->entries[--cache->count]);
  }
}

void program_cache_destroy(ProgramCache *cache) {
  drop_all(cache);
  pthread_mutex_destroy(&cache->lock);
}

static bool names_equal(const char *const *a, const char *const *b, int count) {
  for (int i = 0; i < count; i++) {
    if (strcmp(a[i], b[i]) != 0) {
      return false;
    }
  }
  return true;
}

static bool probes_equal(const Probes *a, const Probes *b) {
  return a->checks_numerics == b->checks_numerics && a->watched_count == b->watched_count &&
         names_equal(a->watched, b->watched, a->watched_count);
}

/* Whether the entry was compiled for the query, but perhaps for feeds of other sizes. */
static bool is_sibling(const CachedProgram *entry, const ProgramQuery *query) {
  const Request *request = &entry->request;
  const Step *step = query->step;
  if (request->feed_count != step->feed_count || request->fetch_count != step->fetch_count ||
      request->target_count != step->target_count ||
      entry->options.threads != query->options.threads ||
      entry->options.observed != query->options.observed ||
      entry->options.native != query->options.native ||
      entry->options.as_written != query->options.as_written ||
      entry->library->ignores_hints != query->ignores_hints ||
      !probes_equal(&entry->probes, &step->probes) ||
      !names_equal(request->fetches, step->fetches, step->fetch_count) ||
      !names_equal(request->targets, step->targets, step->target_count)) {
    return false;
  }
  for (int i = 0; i < step->feed_count; i++) {
    const Feed *feed = &request->feeds[i];
    if (feed->type.dtype != step->feeds[i]->dtype ||
        feed->type.shape.rank != step->feeds[i]->shape.rank ||
        strcmp(feed->name, step->feed_names[i]) != 0) {
      return false;
    }
  }
  return true;
}

static bool takes_feeds(const CachedProgram *entry, const Step *step) {
  for (int i = 0; i < step->feed_count; i++) {
    if (!shape_covers(&entry->request.feeds[i].type.shape, &step->feeds[i]->shape)) {
      return false;
    }
  }
  return true;
}

CachedProgram *program_cache_find(ProgramCache *cache, const ProgramQuery *query) {
  pthread_mutex_lock(&cache->lock);
  if (cache->edit_count != query->graph->edit_count) {
    drop_all(cache);
    cache->edit_count = query->graph->edit_count;
  }
  /* The older of two siblings is the more specialised. */
  CachedProgram *found = NULL;
  for (int i = 0; i < cache->count && !found; i++) {
    CachedProgram *entry = cache->entries[i];
    if (is_sibling(entry, query) && takes_feeds(entry, query->step)) {
      found = entry;
      found->last_use = ++cache->clock;
      atomic_fetch_add(&found->references, 1);
    }
  }
  pthread_mutex_unlock(&cache->lock);
  return found;
}

void program_cache_await_native(ProgramCache *cache) {
  CachedProgram *entries[CACHE_CAPACITY];
  pthread_mutex_lock(&cache->lock);
  int count = cache->count;
  for (int i = 0; i < count; i++) {
    entries[i] = cache->entries[i];
    atomic_fetch_add(&entries[i]->references, 1);
  }
  pthread_mutex_unlock(&cache->lock);
  for (int i = 0; i < count; i++) {
    program_await_native(entries[i]->program);
    cached_program_release(entries[i]);
  }
}

static void evict_least_used(ProgramCache *cache) {
  int victim = 0;
  for (int i = 1; i < cache->count; i++) {
    if (cache->entries[i]->last_use < cache->entries[victim]->last_use) {
      victim = i;
    }
  }
  cached_program_release(cache->entries[victim]);
  cache->count--;
  memmove(&cache->entries[victim], &cache->entries[victim + 1],
          (size_t)(cache->count - victim) * sizeof *cache->entries);
}

static void remember(ProgramCache *cache, CachedProgram *entry) {
  pthread_mutex_lock(&cache->lock);
  if (cache->count == CACHE_CAPACITY) {
    evict_least_used(cache);
  }
  entry->last_use = ++cache->clock;
  atomic_fetch_add(&entry->references, 1);
  cache->entries[cache->count++] = entry;
  pthread_mutex_unlock(&cache->lock);
}

/* Leaves open each size on which the feeds and their siblings disagree, if there are enough. */
static void generalize_feeds(ProgramCache *cache, const ProgramQuery *query, Feed *feeds) {
  pthread_mutex_lock(&cache->lock);
  const CachedProgram *siblings[CACHE_CAPACITY];
  int count = 0;
  for (int i = 0; i < cache->count; i++) {
    if (is_sibling(cache->entries[i], query)) {
      siblings[count++] = cache->entries[i];
    }
  }
  for (int i = 0; count >= MOST_EXACT_PROGRAMS && i < count; i++) {
    for (int k = 0; k < query->step->feed_count; k++) {
      Shape *shape = &feeds[k].type.shape;
      *shape = shape_join(shape, &siblings[i]->request.feeds[k].type.shape);
    }
  }
  pthread_mutex_unlock(&cache->lock);
}

/* Takes back the opening of a shape that the graph rules out, so that import can say so. */
static Status keep_misfits_exact(const ProgramQuery *query, Feed *feeds) {
  for (int i = 0; i < query->step->feed_count; i++) {
    const Shape *fed = &query->step->feeds[i]->shape;
    if (!shape_equal(fed, &feeds[i].type.shape)) {
      Type declared;
      TRY(graph_declared_type(query->graph, feeds[i].name, &declared));
      if (!shape_compatible(fed, &declared.shape)) {
        feeds[i].type.shape = *fed;
      }
    }
  }
  return STATUS_OK;
}

static Status copy_names(Arena *arena, const char *const *names, int count,
                         const char *const **out_names) {
  const char **copies;
  TRY(ARENA_NEW(arena, &copies, count));
  for (int i = 0; i < count; i++) {
    TRY(arena_string(arena, bytes_of_string(names[i]), &copies[i]));
  }
  *out_names = copies;
  return STATUS_OK;
}

static Status make_request(ProgramCache *cache, const ProgramQuery *query, Arena *arena,
                           Request *request) {
  const Step *step = query->step;
  Feed *feeds;
  TRY(ARENA_NEW(arena, &feeds, step->feed_count));
  for (int i = 0; i < step->feed_count; i++) {
    TRY(arena_string(arena, bytes_of_string(step->feed_names[i]), &feeds[i].name));
    feeds[i].type = type_of_tensor(step->feeds[i]);
  }
  generalize_feeds(cache, query, feeds);
  TRY(query->takes_any_shape ? STATUS_OK : keep_misfits_exact(query, feeds));
  *request = (Request){.feeds = feeds,
                       .takes_any_shape = query->takes_any_shape,
                       .feed_count = step->feed_count,
                       .fetch_count = step->fetch_count,
                       .target_count = step->target_count};
  TRY(copy_names(arena, step->fetches, step->fetch_count, &request->fetches));
  return copy_names(arena, step->targets, step->target_count, &request->targets);
}

static bool may_keep_feeds(const Function *root) {
  for (int i = 0; i < root->result_count; i++) {
    DType dtype = function_result_type(root, i)->dtype;
    if (dtype == DTYPE_VARIANT || dtype == DTYPE_RESOURCE) {
      return true;
    }
  }
  return (root->effects & (WRITES_VARIABLE | WRITES_OBJECT)) != 0;
}

static Status find_file_op(Function *root, bool *out_found) {
  FunctionArray functions = {0};
  TRY(function_closure(&root->library->arena, root, &functions));
  for (int i = 0; i < functions.count; i++) {
    for (int id = 0; id < functions.items[i]->nodes.count; id++) {
      *out_found |= op_has(functions.items[i]->nodes.items[id]->op, USES_FILES);
    }
  }
  return STATUS_OK;
}

static Status fill_entry(ProgramCache *cache, const ProgramQuery *query, State *state, Buffer *dump,
                         CachedProgram *entry) {
  TRY(library_create(&entry->library));
  TRY(make_request(cache, query, &entry->library->arena, &entry->request));
  entry->library->ignores_hints = query->ignores_hints;
  Pipeline pipeline = {
      .library = entry->library, .dump = dump, .as_written = query->options.as_written};
  Probes *probes = &entry->probes;
  *probes = query->step->probes;
  TRY(copy_names(&entry->library->arena, probes->watched, probes->watched_count, &probes->watched));
  pipeline.probes = probes;
  TRY(pipeline_compile(&pipeline, query->graph, &entry->request, state, &entry->options,
                       &entry->program));
  entry->root = pipeline.root;
  entry->may_keep_feeds = may_keep_feeds(pipeline.root);
  return find_file_op(pipeline.root, &entry->uses_files);
}

Status program_cache_compile(ProgramCache *cache, const ProgramQuery *query, State *state,
                             Buffer *dump, CachedProgram **out_entry) {
  CachedProgram *entry;
  TRY(HEAP_NEW(&entry, 1));
  atomic_init(&entry->references, 1);
  entry->options = query->options;
  Status status = fill_entry(cache, query, state, dump, entry);
  if (deadline_has_passed(deadline_current())) {
    status = status_note(deadline_check(deadline_current(), status), "while compiling the step");
  }
  if (status) {
    cached_program_release(entry);
    return status;
  }
  remember(cache, entry);
  *out_entry = entry;
  return STATUS_OK;
}
