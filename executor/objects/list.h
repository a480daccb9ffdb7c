/* Lists of tensors: what a variant made by the TensorList ops holds.
 *
 * A list is a value. It changes in place only in the hands of its one holder; anyone else gets a
 * new list, which shares the storage where it can. Slots may be unset, and then read as zeros. */
#ifndef WHORL_EXECUTOR_OBJECTS_LIST_H
#define WHORL_EXECUTOR_OBJECTS_LIST_H

#include "executor/objects/list_rows.h"
#include "functions/support/tensor.h"

typedef struct {
  Object object;
  ListRows rows; /* `length` is the list's; the rest mirrors `store`. */
  struct ListStore *store;
  DType dtype;
  int64_t max_length;  /* Or UNKNOWN. */
  Shape element_shape; /* As declared. It covers each element. */
} List;

extern const ObjectClass list_class;

/* The rows of the list in `handle`, if its elements have this type and lie in one buffer; else
 * NULL. They stay valid until the handle is released or given to a kernel. A slot below `length`
 * may be read if it is set; an unset one holds anything, and stands for zero.
 *
 * With `for_writing`, the handle, the list and its buffer must also be unique. The caller may then
 * lower `length`, store into a slot below it, or store at it and raise it up to `capacity`. After a
 * store it sets the slot's `written` to 1, unless that is NULL. */
ListRows *list_open_rows(Tensor *handle, DType dtype, const Shape *shape, bool for_writing);

/* A list of `length` unset slots. */
MUST_CHECK Status list_create(DType dtype, const Shape *element_shape, int64_t length,
                              List **out_list);

/* An equal list with one reference, in constant time. */
MUST_CHECK Status list_copy(const List *list, List **out_list);

/* The list that `object` is, or a failure that says what it is instead. */
MUST_CHECK Status list_of_object(Object *object, List **out_list);

static inline int64_t list_length(const List *list) {
  return list->rows.length;
}

/* These take an index below the length. */

bool list_is_set(const List *list, int64_t index);

/* The shape of an element, or NULL if the slot is unset. */
const Shape *list_shape_at(const List *list, int64_t index);

/* The element in a slot that is set, for the caller to release. */
MUST_CHECK Status list_get(const List *list, int64_t index, Tensor **out_element);

/* Copies the element in a slot that is set into `target`, from element `offset` on. */
void list_copy_out(const List *list, int64_t index, Tensor *target, int64_t offset);

/* The shape of the first element that was stored, which unset slots take if nothing else tells. Its
 * rank is unknown until then. */
const Shape *list_usual_shape(const List *list);

/* The buffer that holds slots [first, first + count), from element `*out_offset` on, if they are
 * all set, lie together and are worth viewing; else NULL. */
Tensor *list_run(const List *list, int64_t first, int64_t count, int64_t *out_offset);

/* These change a list that has one reference. They check neither types nor declared shapes. */

/* Stores the part of `source` that starts at element `offset` and has this shape. `index` is at
 * most the length, at which it appends. */
MUST_CHECK Status list_put(List *list, int64_t index, Tensor *source, int64_t offset,
                           const Shape *shape);

/* Replaces all elements with the slices of `tensor` along its first axis, which it must have. Plain
 * elements are not copied. */
MUST_CHECK Status list_assign_rows(List *list, Tensor *tensor);

/* Empties a slot below the length. */
MUST_CHECK Status list_unset(List *list, int64_t index);

/* Cuts the list, or extends it with unset slots. */
MUST_CHECK Status list_resize(List *list, int64_t length);

/* Sets the shape that list_usual_shape gives, in a list that has stored nothing. */
void list_expect_shape(List *list, const Shape *shape);

#endif
