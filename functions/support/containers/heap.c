/* The priority queue. */
#include "functions/support/containers/heap.h"

Status queue_push(Arena *arena, Queue *queue, int64_t key, void *item) {
  QueueEntry entry = {key, item};
  TRY(ARRAY_PUSH(arena, queue, entry));
  int slot = queue->count - 1;
  for (; slot > 0 && queue->items[(slot - 1) / 2].key > key; slot = (slot - 1) / 2) {
    queue->items[slot] = queue->items[(slot - 1) / 2];
  }
  queue->items[slot] = entry;
  return STATUS_OK;
}

static bool has_lower_key(const void *a, const void *b) {
  return ((const QueueEntry *)a)->key < ((const QueueEntry *)b)->key;
}

void *queue_pop(Queue *queue) {
  void *first = queue->items[0].item;
  QueueEntry last = queue->items[--queue->count];
  heap_sift_down(queue->items, sizeof last, queue->count, 0, &last, has_lower_key);
  return first;
}
