/* A binary heap in the caller's array. It is inline so that the comparison is too. */
#ifndef WHORL_FUNCTIONS_SUPPORT_CONTAINERS_HEAP_H
#define WHORL_FUNCTIONS_SUPPORT_CONTAINERS_HEAP_H

#include <string.h>

#include "functions/support/arena.h"

/* Whether `a` belongs nearer to the root than `b`. */
typedef bool (*HeapOrder)(const void *a, const void *b);

/* Stores a copy of `item` at `place` or below it. The item may not lie among the first `count`. */
static inline void heap_sift_down(void *heap, size_t size, int64_t count, int64_t place,
                                  const void *item, HeapOrder precedes) {
  char *items = heap;
  for (int64_t child = 2 * place + 1; child < count; place = child, child = 2 * place + 1) {
    child += child + 1 < count && precedes(items + (child + 1) * size, items + child * size);
    if (!precedes(items + child * size, item)) {
      break;
    }
    memcpy(items + place * size, items + child * size, size);
  }
  memmove(items + place * size, item, size);
}

/* A priority queue, lowest key first. A zeroed one is empty. */
typedef struct {
  int64_t key;
  void *item;
} QueueEntry;
typedef ARRAY_OF(QueueEntry) Queue;

MUST_CHECK Status queue_push(Arena *arena, Queue *queue, int64_t key, void *item);

/* The queue must not be empty. */
void *queue_pop(Queue *queue);

#endif
