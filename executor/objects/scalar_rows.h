/* Quick access to a list of scalars, for the interpreter and for generated C alike.
 *
 * The rows_ functions take what list_scalar_rows gave, which may be NULL. They return false, and
 * change nothing, where only the op's kernel can do the work or say what is wrong. */
#ifndef WHORL_EXECUTOR_OBJECTS_SCALAR_ROWS_H
#define WHORL_EXECUTOR_OBJECTS_SCALAR_ROWS_H

#include <stdbool.h>
#include <stdint.h>

/* The elements that lie in a list's one buffer. */
typedef struct {
  void *data;
  int64_t length;
  int64_t capacity; /* Never above the list's greatest length. */
  /* For each slot below `capacity`, whether it is set. NULL if all below `length` are. */
  uint8_t *written;
} ScalarRows;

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

static inline void store_row(ScalarRows *rows, int64_t index, const void *value, int size) {
  copy_scalar((char *)rows->data + index * size, value, size);
  if (rows->written) {
    rows->written[index] = 1;
  }
}

static inline bool rows_push(ScalarRows *rows, const void *value, int size) {
  if (!rows || rows->length >= rows->capacity) {
    return false;
  }
  store_row(rows, rows->length++, value, size);
  return true;
}

/* An unset slot reads as zero. */
static inline bool rows_get(const ScalarRows *rows, int64_t index, void *value, int size) {
  if (!rows || (uint64_t)index >= (uint64_t)rows->length) {
    return false;
  }
  if (rows->written && !rows->written[index]) {
    copy_scalar(value, &(uint64_t){0}, size);
  } else {
    copy_scalar(value, (char *)rows->data + index * size, size);
  }
  return true;
}

static inline bool rows_pop(ScalarRows *rows, void *value, int size) {
  if (!rows || !rows_get(rows, rows->length - 1, value, size)) {
    return false;
  }
  rows->length--;
  return true;
}

/* With `once`, the slot must be unset. */
static inline bool rows_set(ScalarRows *rows, int64_t index, const void *value, int size,
                            bool once) {
  if (!rows || (uint64_t)index >= (uint64_t)rows->length ||
      (once && (!rows->written || rows->written[index]))) {
    return false;
  }
  store_row(rows, index, value, size);
  return true;
}

#endif
