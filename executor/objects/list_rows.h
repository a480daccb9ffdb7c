/* Quick access to a list of scalars or small tensors, for the interpreter and for generated C
 * alike.
 *
 * The row_ functions take what list_open_rows gave, which may be NULL. They return NULL,
 * and change nothing, where only the op's kernel can do the work or say what is wrong. */
#ifndef WHORL_EXECUTOR_OBJECTS_LIST_ROWS_H
#define WHORL_EXECUTOR_OBJECTS_LIST_ROWS_H

#include <stdbool.h>
#include <stdint.h>

/* A row of this size is viewed or held by reference, and never comes through here. */
#define LARGE_ROW_BYTES 2048

/* The elements that lie in a list's one buffer. */
typedef struct {
  void *data;
  int64_t length;
  int64_t capacity; /* Never above the list's greatest length. */
  /* For each slot below `capacity`, whether it is set. NULL if all below `length` are. */
  uint8_t *written;
} ListRows;

/* Copies a scalar of 1, 4 or 8 bytes. A wider load after a narrower store would stall. */
static inline void copy_scalar(void *to, const void *from, int size) {
  if (size == 4) {
    __builtin_memcpy(to, from, 4);
  } else if (size == 8) {
    __builtin_memcpy(to, from, 8);
  } else {
    __builtin_memcpy(to, from, 1);
  }
}

static inline void *row_to_write(ListRows *rows, int64_t index, int size) {
  if (rows->written) {
    rows->written[index] = 1;
  }
  return (char *)rows->data + index * size;
}

/* These four give the address of a row of `size` bytes, for the caller to write or to read. */

static inline void *row_pushed(ListRows *rows, int size) {
  return rows && rows->length < rows->capacity ? row_to_write(rows, rows->length++, size) : 0;
}

/* An unset slot reads as zeros. */
static inline void *row_at(const ListRows *rows, int64_t index, int size) {
  static const _Alignas(32) char zeros[LARGE_ROW_BYTES];
  if (!rows || (uint64_t)index >= (uint64_t)rows->length) {
    return 0;
  }
  return rows->written && !rows->written[index] ? (void *)zeros : (char *)rows->data + index * size;
}

static inline void *row_popped(ListRows *rows, int size) {
  void *row = rows ? row_at(rows, rows->length - 1, size) : 0;
  if (row) {
    rows->length--;
  }
  return row;
}

/* With `once`, the slot must be unset. */
static inline void *row_to_set(ListRows *rows, int64_t index, int size, bool once) {
  if (!rows || (uint64_t)index >= (uint64_t)rows->length ||
      (once && (!rows->written || rows->written[index]))) {
    return 0;
  }
  return row_to_write(rows, index, size);
}

/* Copies a scalar to or from a row, unless there is none. */
static inline bool try_copy(void *to, const void *from, int size) {
  if (to && from) {
    copy_scalar(to, from, size);
  }
  return to && from;
}

#endif
