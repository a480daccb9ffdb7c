/* Dense, row-major, counted tensors.
 *
 * A tensor owns its elements, views a contiguous part of another's, or borrows a caller's memory.
 * Once shared it never changes: only the holder of a unique tensor may write to it. */
#ifndef WHORL_FUNCTIONS_SUPPORT_TENSOR_H
#define WHORL_FUNCTIONS_SUPPORT_TENSOR_H

#include <string.h>

#include "functions/support/arena.h"
#include "functions/support/buffer.h"
#include "functions/support/dtype.h"
#include "functions/support/object.h"
#include "functions/support/shape.h"

typedef struct Tensor {
  atomic_long references;
  void *data; /* Never NULL. Aligned for its type; vector code must not assume more. */
  int64_t count;
  struct Tensor *base; /* The tensor whose memory a view shows, itself never a view; else NULL. */
  DType dtype;
  uint8_t element_size;
  uint8_t size_class; /* Of the block that holds this header; see pool.h. */
  bool borrowed;
  Shape shape;
} Tensor;

/* A new tensor. Plain elements are uninitialised, boxed ones NULL.
 * Fails, with the reason, on an unknown or negative size, on overflow and on an unknown type. */
MUST_CHECK Status tensor_create(DType dtype, const Shape *shape, Tensor **out_tensor);
MUST_CHECK Status tensor_create_zeroed(DType dtype, const Shape *shape, Tensor **out_tensor);

/* A new tensor with a copy of `elements`; boxed ones are retained. */
MUST_CHECK Status tensor_create_from(DType dtype, const Shape *shape, const void *elements,
                                     Tensor **out_tensor);

/* A scalar of any plain type, converted from `value`. */
MUST_CHECK Status tensor_create_scalar(DType dtype, double value, Tensor **out_tensor);
MUST_CHECK Status tensor_create_string(Bytes text, Tensor **out_tensor);

/* A vector of strings. */
MUST_CHECK Status tensor_create_strings(const Bytes *texts, int64_t count, Tensor **out_tensor);

/* A scalar that takes over the caller's reference to `object`, also on failure. */
MUST_CHECK Status tensor_create_boxed(DType dtype, Object *object, Tensor **out_tensor);

/* A tensor over the caller's plain elements, which it never writes. `release(context)`, unless
 * NULL, is called when the last reference goes, but not on failure. */
MUST_CHECK Status tensor_borrow(DType dtype, const Shape *shape, void *elements,
                                void (*release)(void *), void *context, Tensor **out_tensor);

/* A view of `source` from element `offset` on. The caller has checked that `shape` fits. */
MUST_CHECK Status tensor_view(Tensor *source, int64_t offset, const Shape *shape,
                              Tensor **out_view);

MUST_CHECK Status tensor_clone(const Tensor *source, Tensor **out_tensor);

static inline Tensor *tensor_retain(Tensor *tensor) {
  atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
  return tensor;
}

/* Accepts NULL. */
void tensor_release(Tensor *tensor);

/* Hands the caller's reference to the arena, also on failure. */
MUST_CHECK Status arena_adopt_tensor(Arena *arena, Tensor *tensor);

/* Whether nobody but the holder of this one reference can see the elements. */
static inline bool tensor_is_unique(Tensor *tensor) {
  Tensor *owner = tensor->base ? tensor->base : tensor;
  return atomic_load_explicit(&tensor->references, memory_order_acquire) == 1 &&
         atomic_load_explicit(&owner->references, memory_order_acquire) == 1 && !owner->borrowed;
}

static inline size_t tensor_byte_size(const Tensor *tensor) {
  return (size_t)tensor->count * tensor->element_size;
}

/* The address of an element. */
static inline void *tensor_at(const Tensor *tensor, int64_t index) {
  return (char *)tensor->data + index * tensor->element_size;
}

static inline Object *tensor_object(const Tensor *tensor, int64_t index) {
  return ((Object **)tensor->data)[index];
}

/* Read or write one element of any plain type, converting. Not for inner loops. */
int64_t tensor_get_integer(const Tensor *tensor, int64_t index);
double tensor_get_real(const Tensor *tensor, int64_t index);
void tensor_set_integer(Tensor *tensor, int64_t index, int64_t value);
void tensor_set_real(Tensor *tensor, int64_t index, double value);
MUST_CHECK Status tensor_set_string(Tensor *tensor, int64_t index, Bytes text);

/* Retains `count` objects from `source` into `target`, releasing those that they replace. */
void objects_assign(Object **target, Object *const *source, int64_t count);

/* Copies a run of elements between tensors of one type, plain or boxed. They must not overlap. */
static inline void tensor_copy_elements(Tensor *target, int64_t target_index, const Tensor *source,
                                        int64_t source_index, int64_t count) {
  void *to = tensor_at(target, target_index);
  const void *from = tensor_at(source, source_index);
  if (dtype_is_boxed(source->dtype)) {
    objects_assign(to, from, count);
  } else {
    memcpy(to, from, (size_t)count * source->element_size);
  }
}

/* The same type, shape and bits. Strings compare by content, other objects by identity. */
bool tensor_equal(const Tensor *a, const Tensor *b);

/* Agrees with tensor_equal, and reads a bounded part of a large tensor. */
uint64_t tensor_hash(const Tensor *tensor);

/* Appends the elements in nested brackets, eliding all after the first `most`. */
void tensor_print(Buffer *buffer, const Tensor *tensor, int64_t most);
void tensor_print_element(Buffer *buffer, const Tensor *tensor, int64_t index);

#endif
