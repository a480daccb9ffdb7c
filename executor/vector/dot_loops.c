/* Float32 products whose vectors cannot lie along the columns of a tile.
 *
 * With few columns, or few rows and a transposed b, they lie along the depth: one vector is dotted
 * with as many others as a register has lanes, and the sums are folded into one register. In a
 * depthwise convolution they lie along the channels of both operands. */
#include "executor/vector/finish.h"

enum { ROW_BLOCK = 256, CHANNEL_ROWS = 4, CHANNEL_DEPTH = 64 };

/* Dots `vector`, which is contiguous, with each of `lines`, which are spaced as a row of a is. */
SPECIALIZED Register dot_lines(const Product *product, const float *const lines[REGISTER_FLOATS],
                               const float *vector) {
  Register sums[REGISTER_FLOATS];
  UNROLLED for (int i = 0; i < REGISTER_FLOATS; i++) {
    sums[i] = register_splat(0);
  }
  int rest = product->a_run % REGISTER_FLOATS;
  for (int64_t first = 0; first < product->depth; first += product->a_run) {
    int64_t offset = spacing_offset(product->a_depth, first);
    for (int64_t end = offset + product->a_run - rest; offset < end; offset += REGISTER_FLOATS) {
      Register factor = register_load(vector);
      UNROLLED for (int i = 0; i < REGISTER_FLOATS; i++) {
        sums[i] = register_multiply_add(factor, register_load(lines[i] + offset), sums[i]);
      }
      vector += REGISTER_FLOATS;
    }
    if (rest) {
      Register factor = register_load_part(vector, rest);
      UNROLLED for (int i = 0; i < REGISTER_FLOATS; i++) {
        sums[i] =
            register_multiply_add(factor, register_load_part(lines[i] + offset, rest), sums[i]);
      }
      vector += rest;
    }
  }
  return register_totals(sums);
}

/* The addresses of `count` lines from `first` on. Those past `end` repeat the last one. */
SPECIALIZED void locate_lines(const float **lines, int count, const float *base, Spacing spacing,
                              int64_t first, int64_t end) {
  UNROLLED for (int i = 0; i < count; i++) {
    lines[i] = base + spacing_offset(spacing, first + i < end ? first + i : end - 1);
  }
}

/* Column `column` of c, in rows [first, end). */
static void multiply_column(const Product *product, int64_t column, int64_t first, int64_t end) {
  float gathered[NARROW_DEPTH];
  const float *vector = (const float *)product->b + column * product->b_columns;
  if (product->b_depth != 1) {
    for (int64_t k = 0; k < product->depth; k++) {
      gathered[k] = vector[k * product->b_depth];
    }
    vector = gathered;
  }
  float *c = (float *)product->c + column;
  Finish finish = finish_from(product->finish, column);
  Register shift = register_splat(finish.shift ? *finish.shift : 0);
  Register scale = register_splat(finish.scale ? *finish.scale : 1);
  Register bias = register_splat(finish.bias ? *finish.bias : 0);
  for (int64_t row = first; row < end; row += REGISTER_FLOATS) {
    const float *lines[REGISTER_FLOATS];
    locate_lines(lines, REGISTER_FLOATS, product->a, product->a_rows, row, end);
    Register sums = (dot_lines(product, lines, vector) + shift) * scale + bias;
    if (finish.ceiling > 0) {
      sums = register_clamp(sums, register_splat(0), register_splat(finish.ceiling));
    }
    for (int i = 0; i < REGISTER_FLOATS && row + i < end; i++) {
      c[spacing_offset(product->c_rows, row + i)] = sums[i];
    }
  }
}

static void multiply_narrow(const Product *product) {
  for (int64_t first = 0; first < product->rows; first += ROW_BLOCK) {
    int64_t end = first + ROW_BLOCK < product->rows ? first + ROW_BLOCK : product->rows;
    for (int64_t column = 0; column < product->columns; column++) {
      multiply_column(product, column, first, end);
    }
  }
}

static void multiply_flat(const Product *product) {
  Product flat = {.depth = product->depth, .a_run = product->depth};
  for (int64_t column = 0; column < product->columns; column += REGISTER_FLOATS) {
    int64_t count = product->columns - column;
    const float *lines[REGISTER_FLOATS];
    locate_lines(lines, REGISTER_FLOATS, product->b, (Spacing){product->b_columns}, column,
                 product->columns);
    for (int64_t row = 0; row < product->rows; row++) {
      const float *vector = (const float *)product->a + spacing_offset(product->a_rows, row);
      Register sums = dot_lines(&flat, lines, vector + spacing_offset(product->a_depth, 0));
      finish_registers(&product->finish, &sums, 1, column, count);
      float *c = (float *)product->c + spacing_offset(product->c_rows, row);
      register_store_some(c + column, sums, count);
    }
  }
}

/* A few rows, by `count` channels from `channel` on, over part of the depth. */
SPECIALIZED void multiply_channel_tile(const Product *product, const float *const *lines,
                                       int64_t row, int64_t channel, int count, int64_t first) {
  int64_t end = first + CHANNEL_DEPTH < product->depth ? first + CHANNEL_DEPTH : product->depth;
  Register sums[CHANNEL_ROWS] = {0};
  for (int64_t k = first; k < end; k++) {
    int64_t offset = spacing_offset(product->a_depth, k) + channel;
    const float *b = (const float *)product->b + k * product->b_depth + channel;
    Register factor = register_load_some(b, count);
    UNROLLED for (int i = 0; i < CHANNEL_ROWS; i++) {
      sums[i] =
          register_multiply_add(factor, register_load_some(lines[i] + offset, count), sums[i]);
    }
  }
  UNROLLED for (int i = 0; i < CHANNEL_ROWS; i++) {
    if (row + i < product->rows) {
      float *c = (float *)product->c + spacing_offset(product->c_rows, row + i) + channel;
      if (first > 0) {
        sums[i] += register_load_some(c, count);
      }
      register_store_some(c, sums[i], count);
    }
  }
}

static void multiply_channels(const Product *shared) {
  Product product = *shared; /* Stores cannot touch a copy, so it stays in registers. */
  for (int64_t first = 0; first < product.depth; first += CHANNEL_DEPTH) {
    for (int64_t row = 0; row < product.rows; row += CHANNEL_ROWS) {
      const float *lines[CHANNEL_ROWS];
      locate_lines(lines, CHANNEL_ROWS, product.a, product.a_rows, row, product.rows);
      int64_t channel = 0;
      for (; channel + REGISTER_FLOATS <= product.columns; channel += REGISTER_FLOATS) {
        multiply_channel_tile(&product, lines, row, channel, REGISTER_FLOATS, first);
      }
      if (channel < product.columns) {
        multiply_channel_tile(&product, lines, row, channel, product.columns - channel, first);
      }
    }
  }
}

const DotLoops VECTOR_NAME(dot_loops) = {multiply_narrow, multiply_flat, multiply_channels};
