/* The heap, behind a gate that tests can close. */
#include "functions/support/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "functions/support/memory_gate.h"
#include "functions/support/pool.h"

static bool (*_Atomic gate)(size_t size);

Bytes bytes_of_string(const char *string) {
  return (Bytes){string, strlen(string)};
}

bool bytes_equal(Bytes a, Bytes b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

bool bytes_equal_string(Bytes bytes, const char *string) {
  return bytes_equal(bytes, bytes_of_string(string));
}

void memory_set_gate(bool (*may_allocate)(size_t size)) {
  atomic_store(&gate, may_allocate);
}

bool memory_gate_allows(size_t size) {
  bool (*may_allocate)(size_t) = atomic_load_explicit(&gate, memory_order_relaxed);
  return size <= PTRDIFF_MAX && pool_admits(size) && (!may_allocate || may_allocate(size));
}

void *memory_allocate(size_t size) {
  return memory_gate_allows(size) ? malloc(size ? size : 1) : NULL;
}

void *memory_allocate_zeroed(size_t count, size_t size) {
  size_t total;
  if (__builtin_mul_overflow(count, size, &total) || !memory_gate_allows(total)) {
    return NULL;
  }
  return calloc(1, total ? total : 1);
}

void *memory_allocate_aligned(size_t alignment, size_t size) {
  void *block;
  if (alignment < sizeof block) {
    alignment = sizeof block;
  }
  return memory_gate_allows(size) && posix_memalign(&block, alignment, size ? size : 1) == 0 ? block
                                                                                             : NULL;
}

void *memory_reallocate(void *block, size_t size) {
  return memory_gate_allows(size) ? realloc(block, size ? size : 1) : NULL;
}

void memory_free(void *block) {
  free(block);
}

Status memory_new(void *out_pointer, size_t count, size_t size) {
  void *block = memory_allocate_zeroed(count, size);
  memcpy(out_pointer, &block, sizeof block);
  return block ? STATUS_OK : status_out_of_memory();
}
