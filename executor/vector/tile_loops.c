/* The general float32 product, as a sum of outer products held in registers.
 *
 * A tile of c, six rows by two registers, stays in registers while the depth is walked: each step
 * loads a row of a panel of b and broadcasts six elements of a. A panel stays in the first cache
 * while a block of a's rows, which fits the second, goes past it. With fewer than four rows the
 * tile is wider instead, so that enough sums are in flight.
 *
 * Only b is ever copied, a panel at a time and onto the stack, and only where that pays. */
#include <stddef.h>

#include "executor/vector/product_loops.h"
#include "executor/vector/registers.h"

enum {
  PANEL = 2 * REGISTER_FLOATS, /* Columns. */
  TILE_ROWS = 6,
  TILE_REGISTERS = 8, /* The most along a row. */
  FEW_ROWS = 3,
  ROW_BLOCK = 32 * TILE_ROWS,
  DEPTH_BLOCK = 320,
  /* The rows of b to read side by side, if it comes from far away and is used once. */
  STREAMED_DEPTH = 16,
  NEAR_FLOATS = 4096,      /* So many stay in the first cache, however they are spaced. */
  CACHED_FLOATS = 1 << 17, /* So many stay in the second. */
};

/* Some rows and some of the depth of a product, with the offsets written out. */
typedef struct {
  int rows;
  int depth;
  const float *a;
  const int64_t *a_rows;
  const int64_t *a_depth;
  const int64_t *c_rows;
  bool accumulates; /* Whether c holds the sums of earlier blocks. */
} Block;

/* Adjacent panels of b, and the columns of c that they make. */
typedef struct {
  int columns;
  const float *b;
  int64_t row_stride;
  int64_t panel_stride;
  const float *bias;
  float *c;
} Strip;

static inline int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

typedef Register TileSums[TILE_ROWS][TILE_REGISTERS];

SPECIALIZED void store_tile(const Block *block, const Strip *strip, TileSums sums, int first_row,
                            int rows, int registers) {
  float *c[TILE_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) {
    c[i] = strip->c + block->c_rows[first_row + i];
  }
  int last = registers - 1;
  int rest = strip->columns - last * REGISTER_FLOATS; /* In the last register. */
  if (block->accumulates) {
    UNROLLED for (int i = 0; i < rows; i++) {
      UNROLLED for (int j = 0; j < registers; j++) {
        sums[i][j] +=
            register_load_some(c[i] + j * REGISTER_FLOATS, j < last ? REGISTER_FLOATS : rest);
      }
    }
  }
  if (strip->bias) {
    UNROLLED for (int j = 0; j < registers; j++) {
      Register bias =
          register_load_some(strip->bias + j * REGISTER_FLOATS, j < last ? REGISTER_FLOATS : rest);
      UNROLLED for (int i = 0; i < rows; i++) {
        sums[i][j] += bias;
      }
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int j = 0; j < last; j++) {
      register_store(c[i] + j * REGISTER_FLOATS, sums[i][j]);
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    register_store_some(c[i] + last * REGISTER_FLOATS, sums[i][last], rest);
  }
}

/* If `in_pairs`, each step takes two adjacent elements of a, and b's rows are interleaved. */
SPECIALIZED void sum_tile(const Block *block, const Strip *strip, TileSums sums, int first_row,
                          int rows, int registers, bool in_pairs) {
  const float *a[TILE_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) {
    a[i] = block->a + block->a_rows[first_row + i];
    UNROLLED for (int j = 0; j < registers; j++) {
      sums[i][j] = register_splat(0);
    }
  }
  const float *b = strip->b;
  const int64_t *offset = block->a_depth;
  const int64_t *end = offset + block->depth;
  do {
    UNROLLED for (int i = 0; i < rows; i++) {
      Register factor =
          in_pairs ? register_splat_pair(a[i] + *offset) : register_splat(a[i][*offset]);
      UNROLLED for (int j = 0; j < registers; j++) {
        Register term = register_load(b + j / 2 * strip->panel_stride + j % 2 * REGISTER_FLOATS);
        sums[i][j] = register_multiply_add(factor, term, sums[i][j]);
      }
    }
    offset += in_pairs ? 2 : 1;
    b += strip->row_stride;
  } while (offset < end);
}

SPECIALIZED void multiply_tile(const Block *block, const Strip *strip, int first_row, int rows,
                               int registers) {
  TileSums sums;
  sum_tile(block, strip, sums, first_row, rows, registers, false);
  store_tile(block, strip, sums, first_row, rows, registers);
}

/* All the block's rows, by one panel. Two middling tiles beat a full one and a thin one. */
SPECIALIZED void multiply_down(const Block *block, const Strip *strip, int registers) {
  int row = 0;
  for (; block->rows - row > TILE_ROWS + 2 || block->rows - row == TILE_ROWS; row += TILE_ROWS) {
    multiply_tile(block, strip, row, TILE_ROWS, registers);
  }
  for (; block->rows - row >= 4 && block->rows - row != 5; row += 4) {
    multiply_tile(block, strip, row, 4, registers);
  }
  switch (block->rows - row) {
  case 5:
    multiply_tile(block, strip, row, 5, registers);
    break;
  case 3:
    multiply_tile(block, strip, row, 3, registers);
    break;
  case 2:
    multiply_tile(block, strip, row, 2, registers);
    break;
  case 1:
    multiply_tile(block, strip, row, 1, registers);
    break;
  default:
    break;
  }
}

static void multiply_panel(const Block *block, const Strip *strip) {
  if (strip->columns > REGISTER_FLOATS) {
    multiply_down(block, strip, 2);
  } else {
    multiply_down(block, strip, 1);
  }
}

/* A few rows, by as many of the strip's panels as one tile takes. Returns the columns done. */
static int multiply_across(const Block *block, Strip *strip, int64_t columns) {
  int64_t registers = (columns + REGISTER_FLOATS - 1) / REGISTER_FLOATS;
  if (block->rows == 1 && registers >= 8) {
    strip->columns = smaller(columns, 4 * PANEL);
    multiply_tile(block, strip, 0, 1, 8);
  } else if (block->rows == 1 && registers >= 6) {
    strip->columns = smaller(columns, 3 * PANEL);
    multiply_tile(block, strip, 0, 1, 6);
  } else if (registers >= 4) {
    strip->columns = smaller(columns, 2 * PANEL);
    if (block->rows == 1) {
      multiply_tile(block, strip, 0, 1, 4);
    } else if (block->rows == 2) {
      multiply_tile(block, strip, 0, 2, 4);
    } else {
      multiply_tile(block, strip, 0, 3, 4);
    }
  } else {
    multiply_panel(block, strip);
  }
  return strip->columns;
}

static void pack_rows(float *panel, const float *b, int64_t stride, int64_t depth, int columns) {
  for (int64_t k = 0; k < depth; k++, panel += PANEL, b += stride) {
    register_store(panel, register_load_some(b, columns));
    register_store(panel + REGISTER_FLOATS,
                   register_load_some(b + REGISTER_FLOATS, columns - REGISTER_FLOATS));
  }
}

static void pack_columns(float *panel, const float *b, int64_t stride, int64_t depth, int columns) {
  for (int first = 0; first < PANEL; first += REGISTER_FLOATS) {
    int64_t k = 0;
    for (; first + REGISTER_FLOATS <= columns && k + REGISTER_FLOATS <= depth;
         k += REGISTER_FLOATS) {
      register_transpose(panel + k * PANEL + first, PANEL, b + first * stride + k, stride);
    }
    for (; k < depth; k++) {
      register_store(panel + k * PANEL + first, register_splat(0));
      for (int j = first; j < columns && j < first + REGISTER_FLOATS; j++) {
        panel[k * PANEL + j] = b[j * stride + k];
      }
    }
  }
}

/* Copies part of the panel that starts at `column`, with zeros past the last column. */
static void pack_panel(float *panel, const Product *product, int64_t first, int64_t depth,
                       int64_t column) {
  const float *b = (const float *)product->b + first * product->b_depth;
  b += column * product->b_columns;
  int columns = smaller(PANEL, product->columns - column);
  if (product->b_columns == 1) {
    pack_rows(panel, b, product->b_depth, depth, columns);
  } else {
    pack_columns(panel, b, product->b_columns, depth, columns);
  }
}

static void pack(const Product *product, float *packed) {
  for (int64_t column = 0; column < product->columns; column += PANEL) {
    pack_panel(packed + column * product->depth, product, 0, product->depth, column);
  }
}

/* How many columns of an unpacked b are best read where they are. */
static int64_t columns_in_place(const Product *product) {
  bool is_reused = product->rows > 2 * TILE_ROWS;
  bool is_scattered =
      product->b_depth > 2 * PANEL && product->depth * product->b_depth > NEAR_FLOATS;
  if (product->b_columns != 1 || (is_reused && is_scattered)) {
    return 0;
  }
  return product->columns % REGISTER_FLOATS == 0 ? product->columns
                                                 : product->columns / PANEL * PANEL;
}

/* A block that starts at depth `first`, by all the columns. */
static void multiply_block(const Product *product, const Block *block, int64_t first) {
  _Alignas(64) float panel[DEPTH_BLOCK * PANEL];
  int64_t ready = product->b_packed ? product->columns : columns_in_place(product);
  bool is_last = first + block->depth == product->depth;
  for (int64_t column = 0; column < product->columns;) {
    Strip strip = {.columns = smaller(PANEL, product->columns - column),
                   .b = panel,
                   .row_stride = PANEL,
                   .panel_stride = PANEL,
                   .bias = product->bias && is_last ? product->bias + column : NULL,
                   .c = (float *)product->c + column};
    if (product->b_packed) {
      strip.b = product->b_packed + column * product->depth + first * PANEL;
      strip.panel_stride = product->depth * PANEL;
    } else if (column < ready) {
      strip.b = (const float *)product->b + first * product->b_depth + column;
      strip.row_stride = product->b_depth;
    } else {
      pack_panel(panel, product, first, block->depth, column);
    }
    if (block->rows <= FEW_ROWS && column < ready) {
      column += multiply_across(block, &strip, ready - column);
    } else {
      multiply_panel(block, &strip);
      column += PANEL;
    }
  }
}

/* With one register of columns, a tile would load more than it multiplies. */
static bool is_better_in_pairs(const Product *product) {
  return product->columns <= REGISTER_FLOATS && product->rows >= 4 * TILE_ROWS &&
         product->a_run % 2 == 0 && product->b_columns == 1;
}

/* The same for such a product, and a block of whole tiles. */
static void multiply_block_in_pairs(const Product *product, const Block *block, int64_t first) {
  _Alignas(64) float panel[DEPTH_BLOCK * REGISTER_FLOATS];
  const float *b = (const float *)product->b + first * product->b_depth;
  for (int k = 0; k < block->depth; k += 2, b += 2 * product->b_depth) {
    register_interleave(panel + k * REGISTER_FLOATS, register_load_some(b, product->columns),
                        register_load_some(b + product->b_depth, product->columns));
  }
  Strip strip = {.columns = product->columns,
                 .b = panel,
                 .row_stride = PANEL,
                 .bias = first + block->depth == product->depth ? product->bias : NULL,
                 .c = product->c};
  for (int row = 0; row < block->rows; row += TILE_ROWS) {
    TileSums sums;
    sum_tile(block, &strip, sums, row, TILE_ROWS, 2, true);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      sums[i][0] = register_add_pairs(sums[i][0], sums[i][1]);
    }
    store_tile(block, &strip, sums, row, TILE_ROWS, 1);
  }
}

/* The offsets of `count` positions, written into `room` unless they exist already. */
static const int64_t *list_offsets(Spacing spacing, int64_t first, int count, int64_t *room) {
  if (spacing.offsets) {
    return spacing.offsets + first;
  }
  int64_t offset = first * spacing.stride;
  for (int i = 0; i < count; i++, offset += spacing.stride) {
    room[i] = offset;
  }
  return room;
}

/* The size of equal blocks, none above `most`, which is a multiple of `unit`. */
static int block_size(int64_t total, int most, int unit) {
  if (total <= most) {
    return most;
  }
  int64_t blocks = (total + most - 1) / most;
  return (total + blocks * unit - 1) / (blocks * unit) * unit;
}

static void multiply(const Product *product) {
  int64_t a_rows[ROW_BLOCK];
  int64_t c_rows[ROW_BLOCK];
  int64_t a_depth[DEPTH_BLOCK];
  bool is_streamed = !product->b_packed && product->rows <= 2 * TILE_ROWS &&
                     product->b_columns == 1 && product->columns >= 16 * PANEL &&
                     product->depth * product->columns > CACHED_FLOATS;
  int row_step = block_size(product->rows, ROW_BLOCK, TILE_ROWS);
  int depth_step =
      is_streamed ? STREAMED_DEPTH : block_size(product->depth, DEPTH_BLOCK, REGISTER_FLOATS);
  Block block = {.a = product->a};
  for (int64_t row = 0; row < product->rows; row += block.rows) {
    block.rows = smaller(row_step, product->rows - row);
    bool in_pairs = is_better_in_pairs(product) && block.rows >= TILE_ROWS;
    block.rows -= in_pairs ? block.rows % TILE_ROWS : 0;
    block.a_rows = list_offsets(product->a_rows, row, block.rows, a_rows);
    block.c_rows = list_offsets(product->c_rows, row, block.rows, c_rows);
    for (int64_t first = 0; first < product->depth; first += depth_step) {
      block.depth = smaller(depth_step, product->depth - first);
      block.a_depth = list_offsets(product->a_depth, first, block.depth, a_depth);
      block.accumulates = first > 0;
      if (in_pairs) {
        multiply_block_in_pairs(product, &block, first);
      } else {
        multiply_block(product, &block, first);
      }
    }
  }
}

const TileLoops VECTOR_NAME(tile_loops) = {multiply, pack};
