/* Plans walks. */
#include "executor/elements/walk.h"

#include "functions/support/arithmetic.h"

/* Longer rows that lie apart are better read in place, one by one. */
enum { LONGEST_GATHERED_ROW = 96 };

Access access_broadcast(const Shape *shape, const Shape *space) {
  Access access = {0};
  int64_t stride = 1;
  for (int back = 1; back <= shape->rank; back++) {
    int64_t size = shape->dims[shape->rank - back];
    access.axes[space->rank - back].stride = size == 1 ? 0 : stride;
    stride *= size;
  }
  return access;
}

static bool continues(ViewAxis outer, ViewAxis inner, int64_t inner_size) {
  int64_t margins = ((int64_t)outer.before + outer.after) * inner_size;
  return outer.stride == inner.stride * inner_size && !view_axis_is_padded(inner) &&
         inner.seam == 0 && margins <= INT32_MAX;
}

/* Drops axes of size one, and merges each axis into the one before where all inputs agree. */
static Shape merge_axes(const Shape *space, Access *accesses, int input_count) {
  Shape merged = {0};
  for (int axis = 0; axis < space->rank; axis++) {
    int64_t size = space->dims[axis];
    if (size == 1) {
      continue;
    }
    bool merges = merged.rank > 0;
    for (int i = 0; merges && i < input_count; i++) {
      merges = continues(accesses[i].axes[merged.rank - 1], accesses[i].axes[axis], size);
    }
    if (!merges) {
      merged.dims[merged.rank++] = 1;
    }
    merged.dims[merged.rank - 1] *= size;
    for (int i = 0; i < input_count; i++) {
      ViewAxis *last = &accesses[i].axes[merged.rank - 1];
      ViewAxis inner = accesses[i].axes[axis];
      *last = merges ? (ViewAxis){inner.stride, (int32_t)(last->before * size),
                                  (int32_t)(last->after * size), last->seam * size, last->jump}
                     : inner;
    }
  }
  for (int i = 0; merged.rank == 0 && i < input_count; i++) {
    accesses[i].axes[0] = (ViewAxis){1};
  }
  return merged.rank > 0 ? merged : SHAPE(1);
}

static AccessKind classify(const Access *access, const Shape *space) {
  bool is_dense = true;
  bool is_padded = false;
  bool repeats_rows = true;
  int64_t dense_stride = 1;
  for (int axis = space->rank - 1; axis >= 0; axis--) {
    is_padded |= view_axis_is_padded(access->axes[axis]);
    is_dense &= access->axes[axis].stride == dense_stride && access->axes[axis].seam == 0;
    repeats_rows &= axis == space->rank - 1 || access->axes[axis].stride == 0;
    dense_stride *= space->dims[axis];
  }
  if (access->run_length > 0) {
    return ACCESS_INDEXED;
  }
  if (is_padded) {
    return is_dense ? ACCESS_SHIFTED : ACCESS_PADDED;
  }
  if (is_dense || !repeats_rows) {
    return is_dense ? ACCESS_DENSE : ACCESS_STRIDED;
  }
  return access->axes[space->rank - 1].stride == 0 ? ACCESS_UNIFORM : ACCESS_ROW;
}

static void measure_margins(Access *access, int rank) {
  for (int axis = 0; axis < rank; axis++) {
    ViewAxis margins = access->axes[axis];
    access->has_inner_margins |= axis > 0 && view_axis_is_padded(margins);
    access->leading_zeros += margins.before * margins.stride;
    access->trailing_zeros += margins.after * margins.stride;
  }
}

Walk walk_plan(const ElementProgram *program, const Shape *space, Access *accesses) {
  Walk walk = {accesses, merge_axes(space, accesses, program->input_count), shape_count(space)};
  int buffers = program->slot_count - program->input_count - program->output_count +
                __builtin_popcount(program->transients);
  bool has_gaps = false;
  for (int i = 0; i < program->input_count; i++) {
    accesses[i].kind = classify(&accesses[i], &walk.space);
    if (accesses[i].kind == ACCESS_SHIFTED) {
      measure_margins(&accesses[i], walk.space.rank);
    }
    buffers += accesses[i].kind != ACCESS_DENSE && !(program->single_inputs >> i & 1);
    has_gaps |= accesses[i].kind == ACCESS_STRIDED || accesses[i].kind == ACCESS_PADDED;
  }
  if (walk.count <= 0) {
    return walk;
  }
  int64_t fitting = WALK_SCRATCH_BYTES / ((buffers > 0 ? buffers : 1) * program->widest);
  int64_t grain = fitting < 64 ? 8 : fitting < 128 ? 64 : 128;
  walk.block_length = fitting < WALK_LONGEST_BLOCK ? fitting / grain * grain : WALK_LONGEST_BLOCK;
  walk.buffer_bytes = walk.block_length * program->widest;
  walk.row_length = walk.space.dims[walk.space.rank - 1];
  int64_t rows = walk.count / walk.row_length;
  walk.row_count = rows;
  if (rows > 1 && (walk.row_length <= LONGEST_GATHERED_ROW || !has_gaps) &&
      walk.row_length <= walk.block_length / 2) {
    walk.block_length -= walk.block_length % walk.row_length;
    walk.block_count = divide_up(walk.count, walk.block_length);
  } else {
    walk.blocks_per_row = divide_up(walk.row_length, walk.block_length);
    walk.block_count = rows * walk.blocks_per_row;
  }
  return walk;
}
