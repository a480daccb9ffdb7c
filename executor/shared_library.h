/* Libraries that are loaded when an op first needs them, so that no other program pays for them at
 * start-up. None is ever unloaded. */
#ifndef WHORL_EXECUTOR_SHARED_LIBRARY_H
#define WHORL_EXECUTOR_SHARED_LIBRARY_H

#include <stdatomic.h>
#include <stdbool.h>

#include "functions/support/status.h"

typedef struct {
  const char *name;
  void *slot; /* The function pointer that gets its address. */
} Symbol;

typedef struct {
  const char *title; /* For messages. */
  /* Where the build found it. Failing that, the system's loader is asked for the same file name. */
  const char *path;
  const Symbol *symbols;       /* The last has no name. */
  Status (*before_load)(void); /* May be NULL. A failure stops the loading. */
  void (*after_load)(void);    /* May be NULL. It runs before any thread can use the library. */
  atomic_bool is_loaded;
} SharedLibrary;

/* These turn one list of a library's functions into the members of a struct, and into the symbols
 * that fill a struct called `api`. */
#define API_MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define API_SYMBOL(name) {#name, &api.name},

/* Fills the slots unless that was done, or says why it cannot. Any thread may call it. */
MUST_CHECK Status shared_library_load(SharedLibrary *library);

#endif
