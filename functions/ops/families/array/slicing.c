/* Resolves Slice and StridedSlice to a start, a stride and a size for each axis.
 *
 * A StridedSlice is Python's subscript: element i of its vectors is a range, an index (shrink), a
 * new axis or the ellipsis. Whatever is unknown leaves only its own axis unknown. */
#include "functions/ops/families/array/slicing.h"

#include <inttypes.h>

#include "functions/ops/sizes.h"

enum { BEGIN, END, STRIDES };

SliceMasks slice_masks(Attrs attrs) {
  return (SliceMasks){
      .begin = (uint64_t)attrs_int(attrs, "begin_mask"),
      .end = (uint64_t)attrs_int(attrs, "end_mask"),
      .ellipsis = (uint64_t)attrs_int(attrs, "ellipsis_mask"),
      .new_axis = (uint64_t)attrs_int(attrs, "new_axis_mask"),
      .shrink_axis = (uint64_t)attrs_int(attrs, "shrink_axis_mask"),
  };
}

static bool has_bit(uint64_t mask, int bit) {
  return mask >> bit & 1;
}

static bool is_known_at(const Integers *integers, int index) {
  return index < integers->count && integers->known[index];
}

static void begin_slice(ResolvedSlice *slice) {
  slice->rank = 0;
  slice->shape.rank = 0;
  slice->is_known = true;
}

static Status give_up(ResolvedSlice *slice) {
  slice->rank = UNKNOWN;
  slice->shape.rank = UNKNOWN;
  slice->is_known = false;
  return STATUS_OK;
}

/* Records what is taken of the next input axis. */
static void take(ResolvedSlice *slice, int64_t begin, int64_t stride, int64_t size) {
  int axis = slice->rank++;
  slice->begin[axis] = size > 0 ? begin : 0;
  slice->stride[axis] = size > 1 ? stride : 1;
  slice->size[axis] = size;
  slice->is_known &= size != UNKNOWN;
}

static Status take_whole_axes(const Shape *input, int count, ResolvedSlice *slice) {
  for (int i = 0; i < count; i++) {
    int64_t size = input->dims[slice->rank];
    take(slice, 0, 1, size);
    TRY(shape_append(&slice->shape, size));
  }
  return STATUS_OK;
}

static Status take_index(int64_t length, const Integers bounds[3], int item, ResolvedSlice *slice) {
  if (is_known_at(&bounds[STRIDES], item) && bounds[STRIDES].values[item] < 0) {
    return status_invalid("a single index cannot have a negative stride");
  }
  if (length == UNKNOWN || !is_known_at(&bounds[BEGIN], item)) {
    slice->is_known = false;
    take(slice, 0, 1, 1);
    return STATUS_OK;
  }
  int64_t index = bounds[BEGIN].values[item];
  if (index < -length || index >= length) {
    return status_invalid("slice index %" PRId64 " is out of bounds for axis %d, of size %" PRId64,
                          index, slice->rank, length);
  }
  slice->is_known &= is_known_at(&bounds[STRIDES], item);
  take(slice, index < 0 ? index + length : index, 1, 1);
  return STATUS_OK;
}

/* Where a range starts or stops: in [0, length] going up, and in [-1, length - 1] going down. */
static int64_t clamp_bound(int64_t bound, int64_t length, bool goes_up) {
  int64_t lowest = goes_up ? 0 : -1;
  int64_t position = bound < 0 ? bound + length : bound;
  if (position < lowest) {
    return lowest;
  }
  return position > length + lowest ? length + lowest : position;
}

static Status take_range(int64_t length, const SliceMasks *masks, const Integers bounds[3],
                         int item, ResolvedSlice *slice) {
  bool open_begin = has_bit(masks->begin, item);
  bool open_end = has_bit(masks->end, item);
  if (length == UNKNOWN || !is_known_at(&bounds[STRIDES], item) ||
      !(open_begin || is_known_at(&bounds[BEGIN], item)) ||
      !(open_end || is_known_at(&bounds[END], item))) {
    take(slice, 0, 1, UNKNOWN);
    return shape_append(&slice->shape, UNKNOWN);
  }
  int64_t stride = bounds[STRIDES].values[item];
  bool goes_up = stride > 0;
  int64_t first = goes_up ? INT64_MIN : INT64_MAX;
  int64_t last = goes_up ? INT64_MAX : INT64_MIN;
  int64_t begin = clamp_bound(open_begin ? first : bounds[BEGIN].values[item], length, goes_up);
  int64_t end = clamp_bound(open_end ? last : bounds[END].values[item], length, goes_up);
  int64_t span = goes_up ? end - begin : begin - end;
  int64_t size = span > 0 ? span : 0;
  if (size > 0 && stride != 1) {
    size = goes_up ? (span - 1) / stride + 1 : 1 - (span - 1) / stride;
  }
  take(slice, begin, stride, size);
  return shape_append(&slice->shape, size);
}

/* The length that the three vectors share, or UNKNOWN. */
static Status count_items(const Integers bounds[3], int *out_count) {
  int64_t count = UNKNOWN;
  for (int i = 0; i < 3; i++) {
    if (!sizes_agree(count, bounds[i].count)) {
      return status_invalid("begin, end and strides must be equally long, but have %d, %d and %d "
                            "elements",
                            bounds[BEGIN].count, bounds[END].count, bounds[STRIDES].count);
    }
    count = size_either(count, bounds[i].count);
  }
  *out_count = (int)count;
  return STATUS_OK;
}

Status slice_resolve_strided(const Shape *input, const SliceMasks *masks, const Integers bounds[3],
                             ResolvedSlice *out_slice) {
  int count = UNKNOWN;
  TRY(count_items(bounds, &count));
  if (masks->ellipsis & (masks->ellipsis - 1)) {
    return status_invalid("a slice may have only one ellipsis");
  }
  if (count == UNKNOWN || input->rank == UNKNOWN) {
    return give_up(out_slice);
  }
  int named_axes = 0;
  for (int item = 0; item < count; item++) {
    named_axes += !has_bit(masks->ellipsis | masks->new_axis, item);
  }
  if (named_axes > input->rank) {
    return status_misshapen("the slice indexes %d axes, but the tensor has shape %s", named_axes,
                            shape_text(input).text);
  }
  begin_slice(out_slice);
  for (int item = 0; item < count; item++) {
    if (has_bit(masks->ellipsis, item)) {
      TRY(take_whole_axes(input, input->rank - named_axes, out_slice));
    } else if (has_bit(masks->new_axis, item)) {
      TRY(shape_append(&out_slice->shape, 1));
    } else if (is_known_at(&bounds[STRIDES], item) && bounds[STRIDES].values[item] == 0) {
      return status_invalid("strides[%d] must not be zero", item);
    } else if (has_bit(masks->shrink_axis, item)) {
      TRY(take_index(input->dims[out_slice->rank], bounds, item, out_slice));
    } else {
      TRY(take_range(input->dims[out_slice->rank], masks, bounds, item, out_slice));
    }
  }
  return take_whole_axes(input, input->rank - out_slice->rank, out_slice);
}

Status slice_resolve_tensors(const Shape *input, const SliceMasks *masks, Tensor *const bounds[3],
                             ResolvedSlice *out_slice) {
  Integers integers[3];
  for (int i = 0; i < 3; i++) {
    TRY(vector_integers(bounds[i], &integers[i]));
  }
  return slice_resolve_strided(input, masks, integers, out_slice);
}

/* A size of -1 means all that is left. */
static Status take_run(int64_t length, const Integers *begins, const Integers *sizes,
                       ResolvedSlice *slice) {
  int axis = slice->rank;
  bool has_begin = is_known_at(begins, axis);
  bool has_size = is_known_at(sizes, axis);
  int64_t begin = has_begin ? begins->values[axis] : 0;
  int64_t size = has_size ? sizes->values[axis] : -1;
  if (begin < 0 || size < -1 || (length != UNKNOWN && (begin > length || size > length - begin))) {
    return status_invalid("the slice at %" PRId64 " of size %" PRId64
                          " is out of bounds for axis %d, of size %" PRId64,
                          begin, size, axis, length);
  }
  bool is_known = has_begin && has_size && length != UNKNOWN;
  if (size == -1) {
    size = is_known ? length - begin : UNKNOWN;
  }
  slice->is_known &= is_known;
  take(slice, begin, 1, size);
  return shape_append(&slice->shape, size);
}

Status slice_resolve_plain(const Shape *input, const Integers *begin, const Integers *size,
                           ResolvedSlice *out_slice) {
  int rank = (int)size_either(input->rank, size_either(begin->count, size->count));
  if (!sizes_agree(rank, begin->count) || !sizes_agree(rank, size->count) || rank > MAX_RANK) {
    return status_invalid("begin and size need an element for each axis of %s, but have %d and %d",
                          shape_text(input).text, begin->count, size->count);
  }
  if (rank == UNKNOWN) {
    return give_up(out_slice);
  }
  begin_slice(out_slice);
  for (int axis = 0; axis < rank; axis++) {
    TRY(take_run(shape_dim(input, axis), begin, size, out_slice));
  }
  out_slice->is_known &= input->rank != UNKNOWN;
  return STATUS_OK;
}

bool slice_of_node(const Node *node, ResolvedSlice *out_slice) {
  if ((node->op != OP_Slice && node->op != OP_StridedSlice) || node->problem) {
    return false;
  }
  Integers bounds[3];
  for (int i = 1; i < node->input_count; i++) {
    if (value_shape(node->inputs[i])->rank != 1 ||
        !value_integers(node->inputs[i], &bounds[i - 1])) {
      return false;
    }
  }
  const Shape *input = value_shape(node->inputs[0]);
  SliceMasks masks = slice_masks(node->attrs);
  Status status = node->op == OP_Slice
                      ? slice_resolve_plain(input, &bounds[0], &bounds[1], out_slice)
                      : slice_resolve_strided(input, &masks, bounds, out_slice);
  bool is_known = status == STATUS_OK && out_slice->is_known;
  status_free(status);
  return is_known;
}

bool slice_is_contiguous(const ResolvedSlice *slice, const Shape *input, int64_t *out_offset) {
  *out_offset = 0;
  for (int axis = 0; axis < slice->rank; axis++) {
    if (slice->size[axis] == 0) {
      return true;
    }
  }
  /* Once an axis takes several positions, each axis inside it must be whole. */
  bool is_spread = false;
  for (int axis = 0; axis < slice->rank; axis++) {
    if (slice->stride[axis] != 1 || (is_spread && slice->size[axis] != input->dims[axis]) ||
        __builtin_mul_overflow(*out_offset, input->dims[axis], out_offset) ||
        __builtin_add_overflow(*out_offset, slice->begin[axis], out_offset)) {
      return false;
    }
    is_spread |= slice->size[axis] > 1;
  }
  return true;
}
