/* Checked reads and writes of a list. Whole runs of rows are viewed or adopted, never copied. */
#include "executor/objects/list_access.h"

#include "executor/kernels/array/strided.h"
#include "functions/ops/families/state/list_shapes.h"

Status read_partial_shape(const Tensor *tensor, Shape *out_shape) {
  if (tensor->shape.rank == 0 && tensor_index(tensor, 0) == UNKNOWN) {
    out_shape->rank = UNKNOWN;
    return STATUS_OK;
  }
  if (tensor->shape.rank != 1) {
    return status_misshapen("an element shape must be a vector or the scalar -1, but has shape %s",
                            shape_text(&tensor->shape).text);
  }
  out_shape->rank = 0;
  for (int64_t axis = 0; axis < tensor->count; axis++) {
    int64_t size = tensor_index(tensor, axis);
    if (size < UNKNOWN) {
      return status_misshapen("an element shape cannot have the size %lld", (long long)size);
    }
    TRY(shape_append(out_shape, size));
  }
  return STATUS_OK;
}

Status list_check_dtype(const List *list, DType dtype) {
  if (list->dtype != dtype) {
    return status_invalid("the elements are of type %s, not %s", dtype_name(list->dtype),
                          dtype_name(dtype));
  }
  return STATUS_OK;
}

Status list_check_index(const List *list, int64_t index) {
  if (index < 0 || index >= list_length(list)) {
    return status_invalid("index %lld is out of range for %lld elements", (long long)index,
                          (long long)list_length(list));
  }
  return STATUS_OK;
}

Status list_check_element(const List *list, DType dtype, const Shape *shape) {
  TRY(list_check_dtype(list, dtype));
  if (!shape_covers(&list->element_shape, shape)) {
    return status_misshapen("cannot store shape %s among elements of shape %s",
                            shape_text(shape).text, shape_text(&list->element_shape).text);
  }
  return STATUS_OK;
}

static Status check_fit(int64_t index, const Shape *shape, const Shape *wanted) {
  if (!shape_covers(wanted, shape)) {
    return status_misshapen("element %lld has shape %s, but shape %s is needed", (long long)index,
                            shape_text(shape).text, shape_text(wanted).text);
  }
  return STATUS_OK;
}

/* The whole shape of zeros that fit `wanted` and `declared`, completed from `usual` if need be. */
static Status shape_of_zeros(const Shape *wanted, const Shape *declared, const Shape *usual,
                             Shape *out_shape) {
  if (!shape_compatible(wanted, declared)) {
    return status_misshapen("the elements have shape %s, but shape %s is needed",
                            shape_text(declared).text, shape_text(wanted).text);
  }
  TRY(shape_merge(wanted, declared, out_shape));
  if (shape_compatible(out_shape, usual)) {
    TRY(shape_merge(out_shape, usual, out_shape));
  }
  if (!shape_is_known(out_shape)) {
    return status_misshapen("no element was written, and the element shape %s is not fully defined",
                            shape_text(out_shape).text);
  }
  return STATUS_OK;
}

Status list_read(const List *list, int64_t index, const Shape *wanted, Tensor **out_element) {
  TRY(list_check_index(list, index));
  const Shape *shape = list_shape_at(list, index);
  if (shape) {
    TRY(check_fit(index, shape, wanted));
    return list_get(list, index, out_element);
  }
  Shape zeros;
  TRY(status_prefix(shape_of_zeros(wanted, &list->element_shape, list_usual_shape(list), &zeros),
                    "cannot read the unset element %lld", (long long)index));
  return tensor_create_zeroed(list->dtype, &zeros, out_element);
}

/* Some of a list's slots: those that `indices` holds, or the first `count` if that is NULL. */
typedef struct {
  const int32_t *indices;
  int64_t count;
} Slots;

static int64_t slot_at(Slots slots, int64_t position) {
  return slots.indices ? slots.indices[position] : position;
}

static bool slots_are_consecutive(Slots slots) {
  for (int64_t position = 1; slots.indices && position < slots.count; position++) {
    if (slots.indices[position] != slots.indices[0] + position) {
      return false;
    }
  }
  return true;
}

/* The buffer in which the slots lie in order, or NULL. */
static Tensor *find_run(const List *list, Slots slots, int64_t *out_offset) {
  if (slots.count == 0 || !slots_are_consecutive(slots)) {
    return NULL;
  }
  int64_t first = slot_at(slots, 0);
  if (first < 0 || first + slots.count > list_length(list)) {
    return NULL;
  }
  return list_run(list, first, slots.count, out_offset);
}

/* The one shape that the elements in the slots have. */
static Status common_shape(const List *list, Slots slots, const Shape *wanted, Shape *out_shape) {
  const Shape *common = NULL;
  for (int64_t position = 0; position < slots.count; position++) {
    int64_t index = slot_at(slots, position);
    TRY(list_check_index(list, index));
    const Shape *shape = list_shape_at(list, index);
    if (shape && shape != common) {
      TRY(check_fit(index, shape, common ? common : wanted));
      common = shape;
    }
  }
  if (!common) {
    return shape_of_zeros(wanted, &list->element_shape, list_usual_shape(list), out_shape);
  }
  *out_shape = *common;
  return STATUS_OK;
}

static void copy_or_clear(const List *list, int64_t index, Tensor *target, int64_t offset,
                          int64_t count) {
  if (list_is_set(list, index)) {
    list_copy_out(list, index, target, offset);
  } else {
    fill_elements(target, offset, count, NULL);
  }
}

Status list_gather(const List *list, const Tensor *indices, const Shape *wanted,
                   Tensor **out_stack) {
  Slots slots = {indices ? indices->data : NULL, indices ? indices->count : list_length(list)};
  Shape shape;
  int64_t offset;
  Tensor *run = find_run(list, slots, &offset);
  if (run) {
    TRY(check_fit(slot_at(slots, 0), list_usual_shape(list), wanted));
    TRY(shape_of_stack(slots.count, list_usual_shape(list), &shape));
    return tensor_view(run, offset, &shape, out_stack);
  }
  TRY(common_shape(list, slots, wanted, &shape));
  TRY(shape_of_stack(slots.count, &shape, &shape));
  TRY(tensor_create(list->dtype, &shape, out_stack));
  int64_t width = slots.count ? (*out_stack)->count / slots.count : 0;
  for (int64_t position = 0; width > 0 && position < slots.count; position++) {
    copy_or_clear(list, slot_at(slots, position), *out_stack, position * width, width);
  }
  return STATUS_OK;
}

static Shape without_length(const Shape *shape) {
  Shape open = *shape;
  open.dims[0] = UNKNOWN;
  return open;
}

/* The shape of the pieces to be joined, with a length of 0. */
static Status piece_shape(const List *list, const Shape *wanted, Shape *out_shape) {
  Shape piece = without_length(wanted);
  for (int64_t index = 0; index < list_length(list); index++) {
    const Shape *shape = list_shape_at(list, index);
    if (shape) {
      TRY(check_fit(index, shape, &piece));
      piece = without_length(shape);
    }
  }
  Shape declared = without_length(&list->element_shape);
  Shape usual = without_length(list_usual_shape(list));
  if (piece.rank == 0 || declared.rank == 0) {
    return status_misshapen("elements to be concatenated must be at least vectors, not scalars");
  }
  piece.dims[0] = declared.dims[0] = usual.dims[0] = 0;
  return shape_of_zeros(&piece, &declared, usual.rank == 0 ? &SHAPE_UNKNOWN : &usual, out_shape);
}

static Status piece_length(const List *list, int64_t index, const Shape *wanted,
                           const Tensor *unset_lengths, int64_t *out_length) {
  const Shape *shape = list_shape_at(list, index);
  int64_t candidates[] = {
      shape_dim(shape ? shape : &list->element_shape, 0),
      unset_lengths && index < unset_lengths->count ? tensor_index(unset_lengths, index) : UNKNOWN,
      shape_dim(wanted, 0),
      shape_dim(list_usual_shape(list), 0),
  };
  for (int candidate = 0; candidate < COUNT_OF(candidates); candidate++) {
    if (candidates[candidate] >= 0) {
      *out_length = candidates[candidate];
      return STATUS_OK;
    }
  }
  return status_invalid("element %lld is unset, and nothing tells its length", (long long)index);
}

Status list_concat(const List *list, const Shape *wanted, const Tensor *unset_lengths,
                   Tensor **out_whole, Tensor **out_lengths) {
  int64_t count = list_length(list);
  Shape shape;
  TRY(piece_shape(list, wanted, &shape));
  TRY(tensor_create(DTYPE_INT64, &SHAPE(count), out_lengths));
  int64_t *lengths = (*out_lengths)->data;
  for (int64_t index = 0; index < count; index++) {
    TRY(piece_length(list, index, wanted, unset_lengths, &lengths[index]));
    if (__builtin_add_overflow(shape.dims[0], lengths[index], &shape.dims[0])) {
      return status_invalid("the lengths of the elements overflow");
    }
  }
  int64_t offset = 0;
  Tensor *run = find_run(list, (Slots){NULL, count}, &offset);
  if (run) {
    return tensor_view(run, offset, &shape, out_whole);
  }
  TRY(tensor_create(list->dtype, &shape, out_whole));
  int64_t width = shape.dims[0] ? (*out_whole)->count / shape.dims[0] : 0;
  for (int64_t index = 0; index < count; index++) {
    copy_or_clear(list, index, *out_whole, offset, lengths[index] * width);
    offset += lengths[index] * width;
  }
  return STATUS_OK;
}

Status list_write(List *list, int64_t index, Tensor *source, int64_t offset, const Shape *shape,
                  WriteRules rules) {
  TRY(list_check_element(list, source->dtype, shape));
  if (rules.grows && index >= list_length(list)) {
    TRY(index > list_length(list) ? list_resize(list, index + 1) : STATUS_OK);
  } else {
    TRY(list_check_index(list, index));
    if (rules.once && list_is_set(list, index)) {
      return status_invalid("cannot write to index %lld, which has already been written to",
                            (long long)index);
    }
  }
  return list_put(list, index, source, offset, shape);
}

Status list_push(List *list, Tensor *source, int64_t offset, const Shape *shape) {
  if (list->max_length != UNKNOWN && list_length(list) >= list->max_length) {
    return status_invalid("cannot push more than the maximum of %lld elements",
                          (long long)list->max_length);
  }
  TRY(list_check_element(list, source->dtype, shape));
  return list_put(list, list_length(list), source, offset, shape);
}

Status check_scatter(const Tensor *indices, const Tensor *rows) {
  if (indices->shape.rank != 1 || rows->shape.rank < 1 || rows->shape.dims[0] != indices->count) {
    return status_misshapen("there must be one index for each row, but the indices have shape %s "
                            "and the rows %s",
                            shape_text(&indices->shape).text, shape_text(&rows->shape).text);
  }
  return STATUS_OK;
}

/* Whether the scatter would fill each slot, in order, of a list that has nothing to lose. */
static bool scatter_fills(const List *list, Slots slots, WriteRules rules) {
  int64_t length = list_length(list);
  if (slots.count == 0 || slots.count < length || (slots.count > length && !rules.grows) ||
      slot_at(slots, 0) != 0 || !slots_are_consecutive(slots)) {
    return false;
  }
  for (int64_t index = 0; rules.once && index < length; index++) {
    if (list_is_set(list, index)) {
      return false;
    }
  }
  return true;
}

Status list_scatter(List *list, const Tensor *indices, Tensor *rows, WriteRules rules) {
  TRY(check_scatter(indices, rows));
  Slots slots = {indices->data, indices->count};
  Shape shape = shape_of_rows(&rows->shape);
  TRY(list_check_element(list, rows->dtype, &shape));
  if (scatter_fills(list, slots, rules) || (slots.count == 0 && list_length(list) == 0)) {
    return list_assign_rows(list, rows);
  }
  int64_t width = slots.count ? rows->count / slots.count : 0;
  for (int64_t position = 0; position < slots.count; position++) {
    TRY(list_write(list, slot_at(slots, position), rows, position * width, &shape, rules));
  }
  return STATUS_OK;
}

static Status check_split(const Tensor *whole, const Tensor *lengths) {
  if (whole->shape.rank < 1 || lengths->shape.rank != 1) {
    return status_misshapen("cannot split shape %s by lengths of shape %s",
                            shape_text(&whole->shape).text, shape_text(&lengths->shape).text);
  }
  int64_t left = whole->shape.dims[0];
  for (int64_t index = 0; index < lengths->count && left >= 0; index++) {
    int64_t length = tensor_index(lengths, index);
    left = length < 0 ? -1 : left - length;
  }
  if (left != 0) {
    return status_invalid("the lengths must not be negative and must add up to %lld",
                          (long long)whole->shape.dims[0]);
  }
  return STATUS_OK;
}

Status list_split(List *list, Tensor *whole, const Tensor *lengths) {
  TRY(check_split(whole, lengths));
  Shape shape = whole->shape;
  Shape declared = without_length(&list->element_shape);
  if (!shape_covers(&declared, &shape)) {
    return status_misshapen("cannot split shape %s into elements of shape %s",
                            shape_text(&shape).text, shape_text(&list->element_shape).text);
  }
  int64_t width = shape.dims[0] ? whole->count / shape.dims[0] : 0;
  int64_t offset = 0;
  for (int64_t index = 0; index < lengths->count; index++) {
    shape.dims[0] = tensor_index(lengths, index);
    TRY(list_put(list, list_length(list), whole, offset, &shape));
    offset += shape.dims[0] * width;
  }
  return STATUS_OK;
}
