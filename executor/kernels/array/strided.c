/* The strided copy, and the fills and slices that are made of it.
 *
 * Axes that continue one another are merged as they are added. The two innermost that remain form a
 * plane, which is cut into tiles; the other axes and the tiles are counted off like an odometer.
 * A transposing copy gets square tiles, so that both sides use whole cache lines. */
#include "executor/kernels/array/strided.h"

#include "executor/threads/parallel.h"
#include "functions/support/arithmetic.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
  TILE_ELEMENTS = 16384,
  SQUARE_TILE_SIDE = 32,
  LONGEST_COPIED_PART = 256, /* Bytes. */
};

/* Here steps are in bytes. */
typedef struct {
  StridedAxis rows;
  StridedAxis columns;
  int64_t element_size;
  bool is_boxed;
} Plane;

typedef struct {
  char *target;
  const char *source;
  Plane plane;
  int64_t tile_rows;
  int64_t tile_columns;
  /* The outer axes, then the rows of tiles, then the columns of tiles. */
  int digit_count;
  StridedAxis digits[2 * MAX_RANK + 2];
} TiledCopy;

void strided_add_axis(StridedCopy *copy, int64_t size, int64_t target_step, int64_t source_step) {
  copy->is_empty |= size == 0;
  if (size == 1 || copy->is_empty) {
    return;
  }
  /* A target whose step is zero is empty, and its sizes may be too large to multiply. */
  if (copy->rank > 0 && target_step != 0) {
    StridedAxis *last = &copy->axes[copy->rank - 1];
    if (last->target_step == size * target_step && last->source_step == size * source_step) {
      *last = (StridedAxis){last->size * size, target_step, source_step};
      return;
    }
  }
  copy->axes[copy->rank++] = (StridedAxis){size, target_step, source_step};
}

/* With a constant `size`, each memcpy becomes one move. */
ALWAYS_INLINE void move_each(char *target, const char *source, StridedAxis rows,
                             StridedAxis columns, size_t size) {
  for (int64_t row = 0; row < rows.size; row++) {
    char *to = target + row * rows.target_step;
    const char *from = source + row * rows.source_step;
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns.size; column++) {
      memcpy(to + column * columns.target_step, from + column * columns.source_step, size);
    }
  }
}

static void move_units(char *target, const char *source, StridedAxis rows, StridedAxis columns,
                       int64_t size) {
  switch (size) {
  case 1:
    move_each(target, source, rows, columns, 1);
    break;
  case 2:
    move_each(target, source, rows, columns, 2);
    break;
  case 4:
    move_each(target, source, rows, columns, 4);
    break;
  case 8:
    move_each(target, source, rows, columns, 8);
    break;
  case 12:
    move_each(target, source, rows, columns, 12);
    break;
  case 16:
    move_each(target, source, rows, columns, 16);
    break;
  default:
    move_each(target, source, rows, columns, (size_t)size);
  }
}

/* Repeats an element, whose size is a power of two up to 16. */
static void fill_bytes(char *target, const char *element, int64_t size, int64_t count) {
  enum { PATTERN_BYTES = 32 };
  int64_t total = size * count;
  int64_t seeded = total < 2 * PATTERN_BYTES ? count : PATTERN_BYTES / size;
  move_units(target, element, (StridedAxis){1, 0, 0}, (StridedAxis){seeded, size, 0}, size);
  if (seeded == count) {
    return;
  }
  char pattern[PATTERN_BYTES];
  memcpy(pattern, target, PATTERN_BYTES);
  for (int64_t done = PATTERN_BYTES; done < total - PATTERN_BYTES; done += PATTERN_BYTES) {
    memcpy(target + done, pattern, PATTERN_BYTES);
  }
  memcpy(target + total - PATTERN_BYTES, pattern, PATTERN_BYTES);
}

typedef uint32_t FourWords __attribute__((vector_size(16), aligned(1), may_alias));

static void transpose_four(char *target, int64_t target_step, const char *source,
                           int64_t source_step) {
  FourWords a = *(const FourWords *)source;
  FourWords b = *(const FourWords *)(source + source_step);
  FourWords c = *(const FourWords *)(source + 2 * source_step);
  FourWords d = *(const FourWords *)(source + 3 * source_step);
  FourWords ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  FourWords ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  FourWords cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  FourWords cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  *(FourWords *)target = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
  *(FourWords *)(target + target_step) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
  *(FourWords *)(target + 2 * target_step) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
  *(FourWords *)(target + 3 * target_step) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

/* Transposes 4-byte elements, at least four each way. The last blocks overlap their neighbours. */
static void transpose_words(char *target, const char *source, StridedAxis rows,
                            StridedAxis columns) {
  for (int64_t next_row = 0; next_row < rows.size; next_row += 4) {
    int64_t row = next_row + 4 <= rows.size ? next_row : rows.size - 4;
    for (int64_t next_column = 0; next_column < columns.size; next_column += 4) {
      int64_t column = next_column + 4 <= columns.size ? next_column : columns.size - 4;
      transpose_four(target + row * rows.target_step + column * 4, rows.target_step,
                     source + column * columns.source_step + row * 4, columns.source_step);
    }
  }
}

static void assign_objects(char *target, const char *source, StridedAxis rows,
                           StridedAxis columns) {
  for (int64_t row = 0; row < rows.size; row++) {
    for (int64_t column = 0; column < columns.size; column++) {
      char *to = target + row * rows.target_step + column * columns.target_step;
      const char *from = source + row * rows.source_step + column * columns.source_step;
      objects_assign((Object **)to, (Object *const *)from, 1);
    }
  }
}

static void copy_plane(char *target, const char *source, const Plane *plane) {
  StridedAxis rows = plane->rows;
  StridedAxis columns = plane->columns;
  int64_t size = plane->element_size;
  bool writes_runs = columns.target_step == size;
  if (plane->is_boxed) {
    assign_objects(target, source, rows, columns);
  } else if (writes_runs && columns.source_step == size) {
    move_units(target, source, (StridedAxis){1, 0, 0}, rows, columns.size * size);
  } else if (writes_runs && columns.source_step == 0 && columns.size >= 16) {
    for (int64_t row = 0; row < rows.size; row++) {
      fill_bytes(target + row * rows.target_step, source + row * rows.source_step, size,
                 columns.size);
    }
  } else if (writes_runs && size == 4 && rows.source_step == 4 && rows.size >= 4 &&
             columns.size >= 4) {
    transpose_words(target, source, rows, columns);
  } else if (columns.size < 8 && rows.size > 2 * columns.size) {
    move_units(target, source, columns, rows, size);
  } else {
    move_units(target, source, rows, columns, size);
  }
}

static void copy_tiles(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const TiledCopy *copy = context;
  int last = copy->digit_count - 1;
  int64_t position[2 * MAX_RANK + 2];
  int64_t to = 0;
  int64_t from = 0;
  int64_t rest = begin;
  for (int digit = last; digit >= 0; digit--) {
    position[digit] = rest == 0 ? 0 : rest % copy->digits[digit].size;
    rest = rest == 0 ? 0 : rest / copy->digits[digit].size;
    to += position[digit] * copy->digits[digit].target_step;
    from += position[digit] * copy->digits[digit].source_step;
  }
  Plane tile = copy->plane;
  for (int64_t item = begin; item < end; item++) {
    tile.rows.size =
        lesser(copy->tile_rows, copy->plane.rows.size - position[last - 1] * copy->tile_rows);
    tile.columns.size =
        lesser(copy->tile_columns, copy->plane.columns.size - position[last] * copy->tile_columns);
    copy_plane(copy->target + to, copy->source + from, &tile);
    for (int digit = last; digit >= 0; digit--) {
      const StridedAxis *axis = &copy->digits[digit];
      if (++position[digit] < axis->size) {
        to += axis->target_step;
        from += axis->source_step;
        break;
      }
      position[digit] = 0;
      to -= (axis->size - 1) * axis->target_step;
      from -= (axis->size - 1) * axis->source_step;
    }
  }
}

/* If the source runs along an outer axis instead of the innermost, makes that the plane's rows. */
static bool bring_source_run_inward(StridedCopy *copy) {
  int last = copy->rank - 1;
  if (last < 1 || (copy->axes[last].source_step >= -1 && copy->axes[last].source_step <= 1)) {
    return false;
  }
  for (int axis = 0; axis < last; axis++) {
    if (copy->axes[axis].source_step == 1) {
      StridedAxis run = copy->axes[axis];
      memmove(&copy->axes[axis], &copy->axes[axis + 1], (size_t)(last - 1 - axis) * sizeof run);
      copy->axes[last - 1] = run;
      return true;
    }
  }
  return false;
}

/* Removes the innermost axis, and gives it in bytes. */
static StridedAxis pop_axis(StridedCopy *copy, int64_t element_size) {
  StridedAxis axis = copy->rank > 0 ? copy->axes[--copy->rank] : (StridedAxis){1, 1, 1};
  return (StridedAxis){axis.size, axis.target_step * element_size, axis.source_step * element_size};
}

static StridedAxis axis_of_tiles(StridedAxis axis, int64_t tile_size) {
  return (StridedAxis){(axis.size + tile_size - 1) / tile_size, axis.target_step * tile_size,
                       axis.source_step * tile_size};
}

static void run_tiled(TiledCopy *tiled, StridedCopy *outer, bool transposes) {
  const Plane *plane = &tiled->plane;
  int64_t tile_elements = transposes ? SQUARE_TILE_SIDE * SQUARE_TILE_SIDE : TILE_ELEMENTS;
  int64_t widest = tile_elements / (transposes ? lesser(plane->rows.size, SQUARE_TILE_SIDE) : 1);
  tiled->tile_columns = lesser(plane->columns.size, widest);
  tiled->tile_rows = lesser(plane->rows.size, tile_elements / tiled->tile_columns);
  tiled->digit_count = outer->rank + 2;
  tiled->digits[outer->rank] = axis_of_tiles(plane->rows, tiled->tile_rows);
  tiled->digits[outer->rank + 1] = axis_of_tiles(plane->columns, tiled->tile_columns);
  for (int digit = outer->rank - 1; digit >= 0; digit--) {
    tiled->digits[digit] = pop_axis(outer, plane->element_size);
  }
  int64_t tile_count = 1;
  for (int digit = 0; digit < tiled->digit_count; digit++) {
    tile_count *= tiled->digits[digit].size;
  }
  if (plane->is_boxed) {
    copy_tiles(tiled, 0, tile_count, 0);
    return;
  }
  double byte_cost = plane->columns.source_step == plane->element_size ? 0.04 : 0.12;
  double tile_bytes = (double)(tiled->tile_rows * tiled->tile_columns * plane->element_size);
  parallel_for(tile_count, 5 + byte_cost * tile_bytes, copy_tiles, tiled);
}

void strided_run(StridedCopy *copy, Tensor *target, const Tensor *source) {
  if (copy->is_empty) {
    return;
  }
  bool transposes = bring_source_run_inward(copy);
  TiledCopy tiled;
  tiled.target = tensor_at(target, copy->target_offset);
  tiled.source = tensor_at(source, copy->source_offset);
  Plane *plane = &tiled.plane;
  plane->element_size = source->element_size;
  plane->is_boxed = dtype_is_boxed(source->dtype);
  plane->columns = pop_axis(copy, plane->element_size);
  plane->rows = pop_axis(copy, plane->element_size);
  if (copy->rank == 0 && plane->rows.size * plane->columns.size <= TILE_ELEMENTS) {
    copy_plane(tiled.target, tiled.source, plane);
  } else {
    run_tiled(&tiled, copy, transposes);
  }
}

void copy_rows(Tensor *target, int64_t target_offset, int64_t target_step, const Tensor *source,
               int64_t source_offset, int64_t source_step, int64_t rows, int64_t width) {
  if (rows == 1 && width <= TILE_ELEMENTS) {
    tensor_copy_elements(target, target_offset, source, source_offset, width);
    return;
  }
  StridedCopy copy;
  strided_begin(&copy, target_offset, source_offset);
  strided_add_axis(&copy, rows, target_step, source_step);
  strided_add_axis(&copy, width, 1, 1);
  strided_run(&copy, target, source);
}

void fill_elements(Tensor *target, int64_t offset, int64_t count, const Tensor *value) {
  if (dtype_is_boxed(target->dtype)) {
    Object *object = value ? tensor_object(value, 0) : NULL;
    for (int64_t i = 0; i < count; i++) {
      objects_assign(tensor_at(target, offset + i), &object, 1);
    }
  } else if (value) {
    fill_bytes(tensor_at(target, offset), value->data, target->element_size, count);
  } else {
    memset(tensor_at(target, offset), 0, (size_t)count * target->element_size);
  }
}

void tensor_steps(const Tensor *tensor, int64_t *out_steps) {
  int64_t step = tensor->count > 0;
  for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
    out_steps[axis] = step;
    step *= tensor->shape.dims[axis];
  }
}

void slice_read(Tensor *part, const Tensor *whole, const ResolvedSlice *slice) {
  if (part->count == 0) {
    return;
  }
  int64_t whole_steps[MAX_RANK];
  int64_t part_steps[MAX_RANK];
  tensor_steps(whole, whole_steps);
  int64_t step = 1;
  for (int axis = slice->rank - 1; axis >= 0; axis--) {
    part_steps[axis] = step;
    step *= slice->size[axis];
  }
  StridedCopy copy;
  strided_begin(&copy, 0, 0);
  for (int axis = 0; axis < slice->rank; axis++) {
    copy.source_offset += slice->begin[axis] * whole_steps[axis];
    strided_add_axis(&copy, slice->size[axis], part_steps[axis],
                     slice->stride[axis] * whole_steps[axis]);
  }
  strided_run(&copy, part, whole);
}

/* The step in `value` along each axis of `shape`, which is 0 where it is repeated. Surplus leading
 * axes of size 1 are let through. */
static Status broadcast_steps(const Tensor *value, const Shape *shape, int64_t *out_steps) {
  int64_t step = value->count > 0;
  for (int back = 1; back <= shape->rank || back <= value->shape.rank; back++) {
    int64_t size = back <= value->shape.rank ? value->shape.dims[value->shape.rank - back] : 1;
    if (size != 1 && (back > shape->rank || size != shape->dims[shape->rank - back])) {
      return status_misshapen("cannot broadcast a value of shape %s to a slice of shape %s",
                              shape_text(&value->shape).text, shape_text(shape).text);
    }
    if (back <= shape->rank) {
      out_steps[shape->rank - back] = size == 1 ? 0 : step;
    }
    step *= size;
  }
  return STATUS_OK;
}

Status slice_write(Tensor *whole, const ResolvedSlice *slice, const Tensor *value) {
  int64_t value_steps[MAX_RANK];
  TRY(broadcast_steps(value, &slice->shape, value_steps));
  int64_t whole_steps[MAX_RANK];
  tensor_steps(whole, whole_steps);
  StridedCopy copy;
  strided_begin(&copy, 0, 0);
  /* The slice's axes and the result's are the same, in order, but for those of size 1. */
  int result_axis = 0;
  for (int axis = 0; axis < slice->rank; axis++) {
    copy.target_offset += slice->begin[axis] * whole_steps[axis];
    if (slice->size[axis] == 1) {
      continue;
    }
    while (slice->shape.dims[result_axis] == 1) {
      result_axis++;
    }
    strided_add_axis(&copy, slice->size[axis], slice->stride[axis] * whole_steps[axis],
                     value_steps[result_axis++]);
  }
  strided_run(&copy, whole, value);
  return STATUS_OK;
}

Status kernel_output_part(KernelCall *call, int output, int input, int64_t offset,
                          const Shape *shape) {
  Tensor *whole = call->inputs[input];
  if (shape_equal(shape, &whole->shape)) {
    call->outputs[output] = tensor_retain(whole);
    return STATUS_OK;
  }
  if (shape_count(shape) * whole->element_size > LONGEST_COPIED_PART) {
    return kernel_output_view(call, output, input, offset, shape);
  }
  TRY(tensor_create(whole->dtype, shape, &call->outputs[output]));
  tensor_copy_elements(call->outputs[output], 0, whole, offset, call->outputs[output]->count);
  return STATUS_OK;
}

Status prepare_axis(const KernelSetup *setup, const void **out_plan) {
  *out_plan = &attrs_find(setup->node->attrs, "axis")->integer;
  return STATUS_OK;
}
