/* Parses, intersects and copies regions. Every region lies within its tensor, so sums are safe. */
#include "compat/files/region.h"

Status region_set_axis(Region *region, const Shape *whole, int axis, int64_t start,
                       int64_t length) {
  int64_t size = whole->dims[axis];
  length = length == UNKNOWN ? size : length;
  if (start < 0 || length < 0 || length > size || start > size - length) {
    return status_invalid("a slice does not fit axis %d of shape %s", axis, shape_text(whole).text);
  }
  region->start[axis] = start;
  region->shape.dims[axis] = length;
  return STATUS_OK;
}

static bool take_symbol(Bytes *rest, char symbol) {
  bool found = rest->size > 0 && rest->data[0] == symbol;
  *rest = (Bytes){rest->data + found, rest->size - found};
  return found;
}

static bool take_size(Bytes *rest, int64_t *out_size) {
  size_t size_before = rest->size;
  *out_size = 0;
  while (rest->size > 0 && rest->data[0] >= '0' && rest->data[0] <= '9' &&
         *out_size < INT64_MAX / 10) {
    *out_size = *out_size * 10 + (rest->data[0] - '0');
    take_symbol(rest, rest->data[0]);
  }
  return rest->size < size_before;
}

Status region_parse(Bytes text, Shape *out_whole, Region *out_region) {
  Bytes rest = text;
  int64_t size = 0;
  *out_whole = SHAPE_SCALAR;
  for (Bytes ahead = rest; take_size(&ahead, &size) && take_symbol(&ahead, ' '); rest = ahead) {
    TRY(shape_append(out_whole, size));
  }
  *out_region = region_of_whole(out_whole);
  bool sound = true;
  for (int axis = 0; axis < out_whole->rank && sound; axis++) {
    int64_t start = 0;
    int64_t length = UNKNOWN;
    sound = axis == 0 || take_symbol(&rest, ':');
    if (sound && !take_symbol(&rest, '-')) {
      sound = take_size(&rest, &start) && take_symbol(&rest, ',') && take_size(&rest, &length);
    }
    TRY(sound ? region_set_axis(out_region, out_whole, axis, start, length) : STATUS_OK);
  }
  if (!sound || rest.size > 0) {
    return status_invalid("'%.*s' is not a shape and a slice, such as '4 6 0,2:-'", (int)text.size,
                          text.data);
  }
  return STATUS_OK;
}

Region region_overlap(const Region *a, const Region *b) {
  Region overlap = *a;
  for (int axis = 0; axis < a->shape.rank; axis++) {
    int64_t a_end = a->start[axis] + a->shape.dims[axis];
    int64_t b_end = b->start[axis] + b->shape.dims[axis];
    int64_t start = a->start[axis] > b->start[axis] ? a->start[axis] : b->start[axis];
    int64_t end = a_end < b_end ? a_end : b_end;
    overlap.start[axis] = start;
    overlap.shape.dims[axis] = end > start ? end - start : 0;
  }
  return overlap;
}

/* Where, in a tensor that holds `outer`, the element `index` of `inner` stands. */
static int64_t position_within(const Region *outer, const Region *inner, int64_t index) {
  int64_t position = 0;
  int64_t stride = 1;
  for (int axis = inner->shape.rank - 1; axis >= 0; axis--) {
    int64_t size = inner->shape.dims[axis];
    position += (inner->start[axis] - outer->start[axis] + index % size) * stride;
    stride *= outer->shape.dims[axis];
    index /= size;
  }
  return position;
}

void region_copy(Tensor *target, const Region *target_region, const Tensor *source,
                 const Region *source_region) {
  Region overlap = region_overlap(target_region, source_region);
  int64_t count = shape_count(&overlap.shape);
  int64_t row = overlap.shape.rank > 0 ? shape_dim(&overlap.shape, -1) : 1;
  for (int64_t index = 0; index < count; index += row) {
    tensor_copy_elements(target, position_within(target_region, &overlap, index), source,
                         position_within(source_region, &overlap, index), row);
  }
}
