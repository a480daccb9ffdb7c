/* The library's one door to the heap, so that tests can count allocations and fail them. */
#ifndef WHORL_FUNCTIONS_SUPPORT_MEMORY_H
#define WHORL_FUNCTIONS_SUPPORT_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "functions/support/status.h"

/* Borrowed bytes. They may hold NULs and need not end in one. */
typedef struct {
  const char *data;
  size_t size;
} Bytes;

Bytes bytes_of_string(const char *string);
bool bytes_equal(Bytes a, Bytes b);
bool bytes_equal_string(Bytes bytes, const char *string);

static inline Bytes bytes_after(Bytes bytes, size_t count) {
  return (Bytes){bytes.data + count, bytes.size - count};
}

/* Each returns NULL on failure, and never for a size of zero alone. Free with memory_free. */
void *memory_allocate(size_t size);
void *memory_allocate_zeroed(size_t count, size_t size);
void *memory_allocate_aligned(size_t alignment, size_t size);
/* On failure `block` stays valid. */
void *memory_reallocate(void *block, size_t size);
void memory_free(void *block);

/* Points `*out_pointer` at `count` zeroed items on the heap. */
#define HEAP_NEW(out_pointer, count) memory_new((out_pointer), (count), sizeof **(out_pointer))
MUST_CHECK Status memory_new(void *out_pointer, size_t count, size_t size);

/* For tests: while set, `may_allocate` is asked before each allocation, from any thread. */
void memory_set_gate(bool (*may_allocate)(size_t size));

#endif
