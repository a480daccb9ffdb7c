/* Arenas. Blocks grow with the arena, so that a small one stays small and a large one rarely
 * reaches the heap. */
#include "functions/support/arena.h"

#include <limits.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "functions/support/host/deadline.h"
#include "functions/support/memory_gate.h"

enum { SMALLEST_BLOCK = 4096, LARGEST_BLOCK = 1 << 20, ALIGNMENT = alignof(max_align_t) };

struct ArenaBlock {
  struct ArenaBlock *next;
  alignas(max_align_t) char bytes[];
};

struct ArenaCleanup {
  struct ArenaCleanup *next;
  void (*run)(void *);
  void *subject;
};

void arena_free(Arena *arena) {
  for (struct ArenaCleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next) {
    cleanup->run(cleanup->subject);
  }
  struct ArenaBlock *block = arena->blocks;
  *arena = (Arena){0}; /* The arena itself may live in one of its blocks. */
  while (block) {
    struct ArenaBlock *next = block->next;
    memory_free(block);
    block = next;
  }
}

static char *add_block(Arena *arena, size_t size) {
  struct ArenaBlock *block =
      deadline_has_passed(deadline_current()) ? NULL : memory_allocate(sizeof *block + size);
  if (!block) {
    return NULL;
  }
  block->next = arena->blocks;
  arena->blocks = block;
  arena->total += size;
  return block->bytes;
}

static size_t next_block_size(const Arena *arena) {
  if (arena->total < SMALLEST_BLOCK) {
    return SMALLEST_BLOCK;
  }
  return arena->total < LARGEST_BLOCK ? arena->total : LARGEST_BLOCK;
}

static void *take(Arena *arena, size_t size) {
  if (size > PTRDIFF_MAX / 2 || !memory_gate_allows(0)) {
    return NULL;
  }
  size = size ? (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
  if (size > arena->left) {
    size_t block_size = next_block_size(arena);
    if (size > block_size / 4) {
      return add_block(arena, size); /* What is left of the current block stays in use. */
    }
    char *bytes = add_block(arena, block_size);
    if (!bytes) {
      return NULL;
    }
    arena->next = bytes;
    arena->left = block_size;
  }
  void *result = arena->next;
  arena->next += size;
  arena->left -= size;
  return result;
}

void *arena_allocate(Arena *arena, size_t size) {
  void *bytes = take(arena, size);
  return bytes ? memset(bytes, 0, size) : NULL;
}

Status arena_new(Arena *arena, void *out_pointer, size_t count, size_t size) {
  size_t total;
  void *items = __builtin_mul_overflow(count, size, &total) ? NULL : arena_allocate(arena, total);
  memcpy(out_pointer, &items, sizeof items);
  return items ? STATUS_OK : status_out_of_memory();
}

Status arena_copy(Arena *arena, void *out_pointer, const void *items, size_t count, size_t size) {
  size_t total;
  void *copy = __builtin_mul_overflow(count, size, &total) ? NULL : take(arena, total);
  if (copy && total > 0) {
    memcpy(copy, items, total);
  }
  memcpy(out_pointer, &copy, sizeof copy);
  return copy ? STATUS_OK : status_out_of_memory();
}

Status arena_string(Arena *arena, Bytes bytes, const char **out_string) {
  char *copy = bytes.size < PTRDIFF_MAX ? take(arena, bytes.size + 1) : NULL;
  if (!copy) {
    return status_out_of_memory();
  }
  if (bytes.size > 0) {
    memcpy(copy, bytes.data, bytes.size);
  }
  copy[bytes.size] = '\0';
  *out_string = copy;
  return STATUS_OK;
}

Status arena_format(Arena *arena, const char **out_string, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = length >= 0 ? take(arena, (size_t)length + 1) : NULL;
  if (!text) {
    return status_out_of_memory();
  }
  va_start(arguments, format);
  vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  *out_string = text;
  return STATUS_OK;
}

Status arena_defer(Arena *arena, void (*cleanup)(void *), void *subject) {
  struct ArenaCleanup *entry = take(arena, sizeof *entry);
  if (!entry) {
    cleanup(subject);
    return status_out_of_memory();
  }
  *entry = (struct ArenaCleanup){arena->cleanups, cleanup, subject};
  arena->cleanups = entry;
  return STATUS_OK;
}

bool array_make_room(Arena *arena, void *items_pointer, int count, int *capacity, size_t size) {
  if (count < *capacity) {
    return true;
  }
  if (count > INT_MAX / 2) {
    return false;
  }
  int larger = count < 2 ? 4 : 2 * count;
  void *items = take(arena, (size_t)larger * size);
  if (!items) {
    return false;
  }
  if (count > 0) {
    void *old;
    memcpy(&old, items_pointer, sizeof old);
    memcpy(items, old, (size_t)count * size);
  }
  memcpy(items_pointer, &items, sizeof items);
  *capacity = larger;
  return true;
}
