/* The programs that a session has compiled, by request and by the shapes that were fed. */
#ifndef WHORL_API_SESSION_PROGRAM_CACHE_H
#define WHORL_API_SESSION_PROGRAM_CACHE_H

#include "api/session/pipeline.h"
#include "api/session/session.h"

enum {
  CACHE_CAPACITY = 64,
  /* How many programs one request gets for exact shapes, before sizes are left open. */
  MOST_EXACT_PROGRAMS = 3,
};

typedef struct {
  atomic_int references;
  Library *library; /* Owns the request too. */
  Function *root;   /* What the program was compiled from. */
  Program *program;
  Request request;
  Probes probes;
  CompileOptions options;
  bool may_keep_feeds; /* A run may store a feed in the session, or inside a result. */
  bool uses_files;
  uint64_t last_use;
} CachedProgram;

typedef struct {
  pthread_mutex_t lock;
  CachedProgram *entries[CACHE_CAPACITY]; /* Oldest first. */
  int count;
  uint64_t clock;
  uint64_t edit_count; /* The graph's, when the entries were compiled. */
} ProgramCache;

/* What a program is wanted for. */
typedef struct {
  const Graph *graph;
  const Step *step;
  CompileOptions options;
  bool ignores_hints;   /* See Library. */
  bool takes_any_shape; /* See Request. */
} ProgramQuery;

void program_cache_init(ProgramCache *cache);
void program_cache_destroy(ProgramCache *cache);

/* A program that suits the query, for the caller to release; or NULL. */
CachedProgram *program_cache_find(ProgramCache *cache, const ProgramQuery *query);

/* Compiles and remembers a program, for the caller to release. `dump` is the pipeline's. Needs the
 * stack that run_isolated gives. */
MUST_CHECK Status program_cache_compile(ProgramCache *cache, const ProgramQuery *query,
                                        State *state, Buffer *dump, CachedProgram **out_entry);

void program_cache_await_native(ProgramCache *cache);

/* Accepts NULL. */
void cached_program_release(CachedProgram *entry);

#endif
