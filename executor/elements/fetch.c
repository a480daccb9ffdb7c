#include "executor/elements/fetch.h"

#include "executor/vector/gather_loops.h"
#include "functions/support/arithmetic.h"

static inline void next_row(const Shape *space, int64_t *indices) {
  for (int axis = space->rank - 2; axis >= 0 && ++indices[axis] == space->dims[axis]; axis--) {
    indices[axis] = 0;
  }
}

static inline int64_t offset_at(const Access *access, int rank, const int64_t *indices) {
  int64_t offset = access->offset;
  for (int axis = 0; axis < rank; axis++) {
    offset += view_axis_offset(access->axes[axis], indices[axis]);
  }
  return offset;
}

static inline void copy_run(char *to, const char *from, int64_t stride, size_t size,
                            int64_t count) {
  enum { FEW = 8 }; /* So few elements are not worth a call. */
  if (size == sizeof(float) && count < FEW) {
    for (int64_t i = 0; i < count; i++) {
      memcpy(to + i * sizeof(float), from + i * stride * (int64_t)sizeof(float), sizeof(float));
    }
  } else if (stride == 1) {
    memcpy(to, from, size * (size_t)count);
  } else if (stride == 0) {
    VECTOR_SELECT_WIDEST(element_loops)->fill(to, from, size, count);
  } else if (size % sizeof(float) == 0) {
    VECTOR_SELECT(gather_loops)
        ->gather(to, &(SpreadRows){from, (int64_t)size, 1, 0, count, stride});
  } else {
    for (int64_t i = 0; i < count; i++) {
      memcpy(to + i * size, from + i * stride * (int64_t)size, size);
    }
  }
}

static inline void clear_run(char *to, int64_t size, int64_t count) {
  if (size * count == sizeof(float)) {
    memset(to, 0, sizeof(float)); /* A stencil's margin, as one store. */
  } else if (count > 0) {
    memset(to, 0, (size_t)(size * count));
  }
}

/* Which of the `length` elements from `indices` on lie outside the margins. */
typedef struct {
  int64_t begin;
  int64_t end;
} Span;

static inline Span span_inside(const Access *access, const Shape *space, const int64_t *indices,
                               int64_t length) {
  int last = space->rank - 1;
  for (int axis = 0; axis < last; axis++) {
    ViewAxis margins = access->axes[axis];
    if (indices[axis] < margins.before || indices[axis] >= space->dims[axis] - margins.after) {
      return (Span){0, 0};
    }
  }
  return (Span){greater(access->axes[last].before - indices[last], 0),
                lesser(space->dims[last] - access->axes[last].after - indices[last], length)};
}

/* Gives `length` elements of one row. They are put in `buffer`, unless they `may_stay` and can. */
static inline char *fetch_run(const Scattered *input, const Shape *space, const int64_t *indices,
                              int64_t length, char *buffer, bool may_stay) {
  const Access *access = input->access;
  int64_t size = input->size;
  int64_t stride = access->axes[space->rank - 1].stride;
  Span span = access->kind == ACCESS_PADDED || access->kind == ACCESS_SHIFTED
                  ? span_inside(access, space, indices, length)
                  : (Span){0, length};
  if (span.begin >= span.end) {
    clear_run(buffer, size, length);
    return buffer;
  }
  char *first =
      input->data + (offset_at(access, space->rank, indices) + span.begin * stride) * size;
  ViewAxis last = access->axes[space->rank - 1];
  int64_t before_seam = last.seam - indices[space->rank - 1];
  if (before_seam > 0 && before_seam < length) {
    copy_run(buffer, first, stride, (size_t)size, before_seam);
    copy_run(buffer + before_seam * size, first + (before_seam * stride + last.jump) * size, stride,
             (size_t)size, length - before_seam);
    return buffer;
  }
  if (may_stay && stride == 1 && span.end - span.begin == length) {
    return first;
  }
  clear_run(buffer, size, span.begin);
  copy_run(buffer + span.begin * size, first, stride, (size_t)size, span.end - span.begin);
  clear_run(buffer + span.end * size, size, length - span.end);
  return buffer;
}

static char *fetch_row_by_row(const Scattered *input, const Walk *walk, Block block) {
  for (int64_t done = 0; done < block.length; done += walk->row_length) {
    fetch_run(input, &walk->space, block.indices, walk->row_length,
              input->buffer + done * input->size, false);
    next_row(&walk->space, block.indices);
  }
  return input->buffer;
}

/* Copies adjacent rows that have a seam: all at once, for the longer side of it, and then the
 * shorter side of each. `rows->first` is the first element, which lies before the seam. */
static void copy_rolled_rows(char *to, const SpreadRows *rows, ViewAxis axis) {
  int64_t size = rows->element_size;
  int64_t pitch = rows->columns * size;
  bool mends_heads = 2 * axis.seam <= rows->columns;
  int64_t mended = mends_heads ? axis.seam : rows->columns - axis.seam;
  const char *head = rows->first;
  const char *tail = head + (axis.seam + axis.jump) * size;
  memcpy(to + mends_heads * mended * size, mends_heads ? tail : head,
         (size_t)(rows->rows * pitch - mended * size));
  for (int64_t row = 0; row < rows->rows; row++) {
    copy_run(to + row * pitch + !mends_heads * axis.seam * size,
             (mends_heads ? head : tail) + row * pitch, 1, (size_t)size, mended);
  }
}

/* Gathers as many rows at a time as lie along one axis, up to its seam. */
static char *fetch_rows(const Scattered *input, const Walk *walk, const Block *start) {
  const Access *access = input->access;
  int axis = walk->space.rank - 2;
  ViewAxis down = access->axes[axis];
  ViewAxis along = access->axes[axis + 1];
  bool are_adjacent = along.stride == 1 && down.stride == walk->row_length;
  bool is_rolled = along.seam > 0;
  bool has_loop = input->size % sizeof(float) == 0 || (input->size == 1 && along.stride == 0);
  if (access->kind == ACCESS_PADDED || !has_loop ||
      (is_rolled && !(are_adjacent && along.jump == -walk->row_length))) {
    return fetch_row_by_row(input, walk, *start);
  }
  Block block = *start;
  SpreadRows rows = {.element_size = input->size,
                     .row_stride = down.stride,
                     .columns = walk->row_length,
                     .column_stride = along.stride};
  for (int64_t done = 0; done < block.length; done += rows.rows * rows.columns) {
    char *first = input->data + offset_at(access, walk->space.rank, block.indices) * input->size;
    int64_t row = block.indices[axis];
    rows.first = first;
    rows.rows = (row < down.seam ? down.seam : walk->space.dims[axis]) - row;
    if (rows.rows * rows.columns > block.length - done) {
      rows.rows = (block.length - done) / rows.columns;
    }
    if (is_rolled) {
      copy_rolled_rows(input->buffer + done * input->size, &rows, along);
    } else if (are_adjacent && rows.rows * rows.columns == block.length) {
      return first;
    } else {
      VECTOR_SELECT(gather_loops)->gather(input->buffer + done * input->size, &rows);
    }
    block.indices[axis] += rows.rows - 1;
    next_row(&walk->space, block.indices);
  }
  return input->buffer;
}

static char *fetch_indexed(const Scattered *input, const Block *block) {
  int64_t size = input->size;
  int64_t width = input->access->run_length;
  const int32_t *run = input->runs + block->position / width;
  int64_t column = block->position % width;
  if (column + block->length <= width) {
    return input->data + (*run * width + column) * size;
  }
  int64_t done = column > 0 ? width - column : 0;
  if (done > 0) {
    memcpy(input->buffer, input->data + (*run++ * width + column) * size, (size_t)(done * size));
  }
  int64_t runs = (block->length - done) / width;
  VECTOR_SELECT(gather_loops)
      ->pick(input->buffer + done * size, input->data, run, runs, width, size);
  done += runs * width;
  if (done < block->length) {
    memcpy(input->buffer + done * size, input->data + run[runs] * width * size,
           (size_t)((block->length - done) * size));
  }
  return input->buffer;
}

static void clear_margin_columns(const Scattered *input, const Walk *walk, int64_t length) {
  ViewAxis margins = input->access->axes[walk->space.rank - 1];
  int64_t size = input->size;
  int64_t pitch = walk->row_length * size;
  char *end = input->buffer + length * size;
  for (char *row = input->buffer; row < end; row += pitch) {
    clear_run(row, size, margins.before);
    clear_run(row + pitch - margins.after * size, size, margins.after);
  }
}

static void clear_margin_rows(const Scattered *input, const Walk *walk, Block block) {
  for (int64_t done = 0; done < block.length; done += walk->row_length) {
    if (span_inside(input->access, &walk->space, block.indices, walk->row_length).end == 0) {
      clear_run(input->buffer + done * input->size, input->size, walk->row_length);
    }
    next_row(&walk->space, block.indices);
  }
}

/* Whole rows of a shifted input lie in one piece, so they are copied at once and their margins
 * cleared afterwards, if they have any. */
static char *fetch_shifted_rows(const Scattered *input, const Walk *walk, const Block *block) {
  const Access *access = input->access;
  int64_t size = input->size;
  int64_t begin = greater(access->leading_zeros - block->position, 0);
  int64_t end = lesser(walk->count - access->trailing_zeros - block->position, block->length);
  bool is_whole = end - begin == block->length;
  if (begin < end) {
    char *first = input->data + (access->offset + block->position + begin) * size;
    if (is_whole && !access->has_inner_margins) {
      return first;
    }
    memcpy(input->buffer + begin * size, first, (size_t)((end - begin) * size));
  }
  clear_margin_columns(input, walk, block->length);
  if (!is_whole || walk->space.rank > 2) {
    clear_margin_rows(input, walk, *block);
  }
  return input->buffer;
}

/* Each copy doubles the rows that are there. */
static char *fetch_repeated_row(const Scattered *input, const Walk *walk, const Block *block) {
  fetch_run(input, &walk->space, block->indices, walk->row_length, input->buffer, false);
  int64_t total = block->length * input->size;
  for (int64_t done = walk->row_length * input->size; done < total; done *= 2) {
    memcpy(input->buffer + done, input->buffer, (size_t)lesser(done, total - done));
  }
  return input->buffer;
}

char *fetch_block(const Scattered *input, const Walk *walk, const Block *block) {
  AccessKind kind = input->access->kind;
  if (kind == ACCESS_INDEXED) {
    return fetch_indexed(input, block);
  }
  if (walk->blocks_per_row) {
    return fetch_run(input, &walk->space, block->indices, block->length, input->buffer, true);
  }
  if (kind == ACCESS_ROW) {
    return fetch_repeated_row(input, walk, block);
  }
  return kind == ACCESS_SHIFTED ? fetch_shifted_rows(input, walk, block)
                                : fetch_rows(input, walk, block);
}
