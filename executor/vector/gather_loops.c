/* Rows are moved as floats, whatever they hold. Each is stored in whole registers, and the next one
 * overwrites the excess. */
#include "executor/vector/gather_loops.h"

#include "executor/vector/registers.h"

static void copy_rows(float *target, const float *source, int64_t rows, int64_t step,
                      int64_t width) {
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t done = 0; done < width; done += REGISTER_FLOATS) {
      register_store(target + row * width + done,
                     register_load_some(source + row * step + done, width - done));
    }
  }
}

/* Each row is one element, of one float or of two, again and again. */
SPECIALIZED void repeat_elements(float *target, const float *source, int64_t rows, int64_t step,
                                 int64_t width, bool is_pair) {
  for (int64_t row = 0; row < rows; row++) {
    float element[2];
    memcpy(element, source + row * step, is_pair ? sizeof element : sizeof *element);
    Register repeated = is_pair ? register_splat_pair(element) : register_splat(element[0]);
    for (int64_t done = 0; done < width; done += REGISTER_FLOATS) {
      register_store(target + row * width + done, repeated);
    }
  }
}

SPECIALIZED void pick_elements(char *restrict target, SpreadRows source, int64_t size,
                               int64_t stride) {
  for (int64_t row = 0; row < source.rows; row++) {
    const char *from = (const char *)source.first + row * source.row_stride * size;
    for (int64_t column = 0; column < source.columns; column++, target += size) {
      memcpy(target, from + column * stride * size, (size_t)size);
    }
  }
}

/* A constant stride lets the compiler shuffle whole vectors. */
SPECIALIZED void pick_words(char *target, SpreadRows source, int64_t size) {
  enum { LONG_ROW = 16 };
  if (source.column_stride == -1 && source.columns >= LONG_ROW) {
    pick_elements(target, source, size, -1);
  } else if (source.column_stride == 2 && source.columns >= LONG_ROW) {
    pick_elements(target, source, size, 2);
  } else {
    pick_elements(target, source, size, source.column_stride);
  }
}

static void repeat_bytes(char *target, SpreadRows source) {
  for (int64_t row = 0; row < source.rows; row++) {
    const char *byte = (const char *)source.first + row * source.row_stride;
    for (int64_t done = 0; done < source.columns; done += sizeof(uint64_t)) {
      memset(target + row * source.columns + done, *byte, sizeof(uint64_t));
    }
  }
}

static void gather(void *target, const SpreadRows *source) {
  if (source->element_size == 1) {
    repeat_bytes(target, *source);
    return;
  }
  int64_t floats = source->element_size / (int64_t)sizeof(float);
  int64_t step = source->row_stride * floats;
  int64_t width = source->columns * floats;
  if (source->column_stride == 1) {
    copy_rows(target, source->first, source->rows, step, width);
  } else if (source->column_stride == 0 && floats == 1) {
    repeat_elements(target, source->first, source->rows, step, width, false);
  } else if (source->column_stride == 0 && floats == 2) {
    repeat_elements(target, source->first, source->rows, step, width, true);
  } else if (floats == 1) {
    pick_words(target, *source, sizeof(float));
  } else if (floats == 2) {
    pick_words(target, *source, sizeof(double));
  } else {
    pick_elements(target, *source, source->element_size, source->column_stride);
  }
}

SPECIALIZED int64_t offset_of(uint32_t index, bool is_inside, int32_t width) {
  return (int64_t)((uint64_t)index * (uint32_t)width) | (int32_t)(is_inside - 1);
}

static void locate_narrow(int64_t *offsets, const int32_t *indices, int count, int32_t size,
                          int32_t width) {
  for (int i = 0; i < count; i++) {
    offsets[i] = offset_of((uint32_t)indices[i], (uint32_t)indices[i] < (uint32_t)size, width);
  }
}

static void locate_wide(int64_t *offsets, const int64_t *indices, int count, int32_t size,
                        int32_t width) {
  for (int i = 0; i < count; i++) {
    offsets[i] = offset_of((uint32_t)indices[i], (uint64_t)indices[i] < (uint64_t)size, width);
  }
}

SPECIALIZED void pick_runs(char *target, const char *table, const int32_t *numbers, int64_t count,
                           int64_t bytes) {
#pragma GCC unroll 4
  for (int64_t run = 0; run < count; run++) {
    memcpy(target + run * bytes, table + numbers[run] * bytes, (size_t)bytes);
  }
}

static void pick(void *target, const void *table, const int32_t *numbers, int64_t count,
                 int64_t width, int64_t size) {
  enum { LONG_RUN = 512 }; /* In bytes. */
  int64_t bytes = width * size;
  int64_t floats = bytes / (int64_t)sizeof(float);
  if (bytes == sizeof(float)) {
    pick_runs(target, table, numbers, count, sizeof(float));
  } else if (bytes == sizeof(double)) {
    pick_runs(target, table, numbers, count, sizeof(double));
  } else if (size % sizeof(float) != 0 || bytes > LONG_RUN) {
    pick_runs(target, table, numbers, count, bytes);
  } else {
    for (int64_t run = 0; run < count; run++) {
      const float *source = (const float *)((const char *)table + numbers[run] * bytes);
      copy_rows((float *)target + run * floats, source, 1, 0, floats);
    }
  }
}

const GatherLoops VECTOR_NAME(gather_loops) = {gather, locate_narrow, locate_wide, pick};
