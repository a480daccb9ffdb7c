/* Memory that is freed all at once, and growable arrays that live in it.
 * A zeroed Arena is empty and ready. It is not safe to share between threads. */
#ifndef WHORL_FUNCTIONS_SUPPORT_ARENA_H
#define WHORL_FUNCTIONS_SUPPORT_ARENA_H

#include "functions/support/memory.h"

typedef struct {
  struct ArenaBlock *blocks;
  struct ArenaCleanup *cleanups;
  char *next;
  size_t left;
  size_t total; /* Bytes taken from the heap so far. */
} Arena;

/* Runs the cleanups, newest first, and frees the memory. The arena is then empty and ready. */
void arena_free(Arena *arena);

/* Zeroed bytes aligned for any scalar type, or NULL. */
void *arena_allocate(Arena *arena, size_t size);

/* Points `*out_pointer` at `count` zeroed items: `Node **nodes; TRY(ARENA_NEW(arena, &nodes, 3))`.
 */
#define ARENA_NEW(arena, out_pointer, count)                                                       \
  arena_new((arena), (out_pointer), (count), sizeof **(out_pointer))
MUST_CHECK Status arena_new(Arena *arena, void *out_pointer, size_t count, size_t size);

/* Points `*out_pointer` at a copy of `count` items. */
#define ARENA_COPY(arena, out_pointer, items, count)                                               \
  arena_copy((arena), (out_pointer), (items), (count), sizeof **(out_pointer))
MUST_CHECK Status arena_copy(Arena *arena, void *out_pointer, const void *items, size_t count,
                             size_t size);

/* Copies `bytes` and adds a NUL. */
MUST_CHECK Status arena_string(Arena *arena, Bytes bytes, const char **out_string);
MUST_CHECK PRINTF_LIKE(3) Status
    arena_format(Arena *arena, const char **out_string, const char *format, ...);

/* Calls `cleanup(subject)` when the arena is freed, or at once if this fails. */
MUST_CHECK Status arena_defer(Arena *arena, void (*cleanup)(void *), void *subject);

/* A growable array; zeroed is empty. Pushing may move the items, but the old copy stays readable.
 */
#define ARRAY_OF(Item)                                                                             \
  struct {                                                                                         \
    Item *items; /* NOLINT(bugprone-macro-parentheses): a type takes none */                       \
    int count;                                                                                     \
    int capacity;                                                                                  \
  }

/* Appends an item and gives a Status: `TRY(ARRAY_PUSH(arena, &stack, node))`.
 * `array` is evaluated several times, and the item must not mention its count. */
#define ARRAY_PUSH(arena, array, ...)                                                              \
  (array_make_room((arena), &(array)->items, (array)->count, &(array)->capacity,                   \
                   sizeof *(array)->items)                                                         \
       ? ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, STATUS_OK)             \
       : status_out_of_memory())
bool array_make_room(Arena *arena, void *items_pointer, int count, int *capacity, size_t size);

#endif
