/* Checked reads and writes of a list, by the element and in bulk. The ops on lists, TensorArrays
 * and stacks are all made of these.
 *
 * A read takes `wanted`, what the reader knows of the elements' shape. An element that does not fit
 * it is an error, and an unset slot gives zeros of that shape, completed from the list. */
#ifndef WHORL_EXECUTOR_OBJECTS_LIST_ACCESS_H
#define WHORL_EXECUTOR_OBJECTS_LIST_ACCESS_H

#include "executor/objects/handle.h"
#include "executor/objects/list.h"

/* A shape in the lists' convention: -1 for an unknown size, the scalar -1 for an unknown rank. */
MUST_CHECK Status read_partial_shape(const Tensor *tensor, Shape *out_shape);

MUST_CHECK Status list_check_dtype(const List *list, DType dtype);
MUST_CHECK Status list_check_index(const List *list, int64_t index);

/* Fails unless the list may hold an element of this type. */
MUST_CHECK Status list_check_element(const List *list, DType dtype, const Shape *shape);

MUST_CHECK Status list_read(const List *list, int64_t index, const Shape *wanted,
                            Tensor **out_element);

/* Stacks the elements at `indices`, or all if that is NULL. */
MUST_CHECK Status list_gather(const List *list, const Tensor *indices, const Shape *wanted,
                              Tensor **out_stack);

/* Joins the elements along their first axis, whose size `wanted` does not constrain.
 * `unset_lengths`, which may be NULL, gives that size for unset slots. The outputs are the whole
 * and the int64 sizes of its pieces; the caller releases them after a failure too. */
MUST_CHECK Status list_concat(const List *list, const Shape *wanted, const Tensor *unset_lengths,
                              Tensor **out_whole, Tensor **out_lengths);

typedef struct {
  bool grows; /* An index past the end extends the list. */
  bool once;  /* A slot that is set is refused. */
} WriteRules;

/* These change a list that has one reference. */

/* Stores the part of `source` that starts at `offset` and has this shape. */
MUST_CHECK Status list_write(List *list, int64_t index, Tensor *source, int64_t offset,
                             const Shape *shape, WriteRules rules);

/* Appends such a part, unless the list is at its greatest length. */
MUST_CHECK Status list_push(List *list, Tensor *source, int64_t offset, const Shape *shape);

/* Fails unless `indices` is a vector with one index for each row of `rows`. */
MUST_CHECK Status check_scatter(const Tensor *indices, const Tensor *rows);

/* Stores each row of `rows` at its index. */
MUST_CHECK Status list_scatter(List *list, const Tensor *indices, Tensor *rows, WriteRules rules);

/* Cuts `whole` along its first axis into pieces of the given int64 lengths, and appends them. */
MUST_CHECK Status list_split(List *list, Tensor *whole, const Tensor *lengths);

#endif
