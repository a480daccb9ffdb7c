/* The general float32 product, as a sum of outer products held in registers.
 *
 * A tile of c, six rows by one panel, stays in registers while the depth is walked: each step
 * loads a row of a panel of b and broadcasts six elements of a. A panel stays in the first cache
 * while a block of a's rows, which fits the second, goes past it. With fewer than four rows the
 * tile is wider instead, so that enough sums are in flight.
 *
 * Only b is ever copied, a panel at a time and onto the stack, and only where that pays. */
#include "executor/vector/finish.h"
#include "functions/support/arithmetic.h"

#ifdef WHORL_BUILDING_AVX512
/* With twice the registers a panel is wider, and a tile that lacks its last register is taller. */
enum { PANEL_REGISTERS = 4, TALL_ROWS = 8, ROW_BLOCK = 384, PANEL_DEPTH = 192 };
#else
enum { PANEL_REGISTERS = 2, TALL_ROWS = 6, ROW_BLOCK = 192, PANEL_DEPTH = 320 };
#endif

enum {
  PANEL = PANEL_REGISTERS * REGISTER_FLOATS, /* Columns. */
  PANEL_FLOATS = PANEL_DEPTH * PANEL,
  MOST_DEPTH = PANEL_DEPTH * PANEL_REGISTERS, /* A narrow panel is deeper. */
  TILE_ROWS = 6,
  TILE_REGISTERS = 8, /* The most along a row. */
  FEW_ROWS = 3,
  FETCHING_TILES = 4,
  LINE_FLOATS = 16, /* In a line of the cache. */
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
  Finish finish;
  float *c;
  const float *next_b;      /* Where the following strip lies, to fetch it meanwhile; or NULL. */
  int64_t next_row_stride;  /* For each step of the depth. */
  int64_t next_tile_stride; /* Between the shares of the first tiles. */
} Strip;

typedef Register TileSums[TILE_REGISTERS][TALL_ROWS];

SPECIALIZED void store_tile(const Block *block, const Strip *strip, TileSums sums, int first_row,
                            int rows, int registers) {
  float *c[TALL_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) {
    c[i] = strip->c + block->c_rows[first_row + i];
  }
  int last = registers - 1;
  int rest = strip->columns - last * REGISTER_FLOATS; /* In the last register. */
  if (block->accumulates) {
    UNROLLED for (int i = 0; i < rows; i++) {
      UNROLLED for (int j = 0; j < registers; j++) {
        sums[j][i] +=
            register_load_some(c[i] + j * REGISTER_FLOATS, j < last ? REGISTER_FLOATS : rest);
      }
    }
  }
  if (!finish_does_nothing(strip->finish)) {
    UNROLLED for (int j = 0; j < registers; j++) {
      finish_registers(&strip->finish, sums[j], rows, j * REGISTER_FLOATS,
                       j < last ? REGISTER_FLOATS : rest);
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int j = 0; j < last; j++) {
      register_store(c[i] + j * REGISTER_FLOATS, sums[j][i]);
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    register_store_some(c[i] + last * REGISTER_FLOATS, sums[last][i], rest);
  }
}

SPECIALIZED Register splat_group(const float *source, int group) {
  if (group == 1) {
    return register_splat(*source);
  }
  return group == 2 ? register_splat_pair(source) : register_splat_four(source);
}

/* Each step takes `group` adjacent elements of a, and as many rows of b, interleaved. */
SPECIALIZED void sum_tile(const Block *block, const Strip *strip, TileSums sums, int first_row,
                          int rows, int registers, int group, bool fetches) {
  const float *a[TALL_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) {
    a[i] = block->a + block->a_rows[first_row + i];
    UNROLLED for (int j = 0; j < registers; j++) {
      sums[j][i] = register_splat(0);
    }
  }
  /* A tile of few rows can afford to stop at the last column, so b needs no padding for it. */
  int rest = strip->columns - (registers - 1) * REGISTER_FLOATS;
  const float *b = strip->b;
  const int64_t *offset = block->a_depth;
  const int64_t *end = offset + block->depth;
  const float *next =
      fetches ? strip->next_b + first_row / TILE_ROWS * strip->next_tile_stride : NULL;
  do {
    if (fetches) {
      __builtin_prefetch(next, 0, 2);
      next += strip->next_row_stride;
    }
    UNROLLED for (int i = 0; i < rows; i++) {
      Register factor = splat_group(a[i] + *offset, group);
      UNROLLED for (int j = 0; j < registers; j++) {
        const float *terms = b + j / PANEL_REGISTERS * strip->panel_stride;
        terms += j % PANEL_REGISTERS * REGISTER_FLOATS;
        bool may_be_cut = rows <= FEW_ROWS && j == registers - 1;
        Register term = register_load_some(terms, may_be_cut ? rest : REGISTER_FLOATS);
        sums[j][i] = register_multiply_add(factor, term, sums[j][i]);
      }
    }
    offset += group;
    b += strip->row_stride;
  } while (offset < end);
}

SPECIALIZED void multiply_tile(const Block *block, const Strip *strip, int first_row, int rows,
                               int registers) {
  TileSums sums;
  sum_tile(block, strip, sums, first_row, rows, registers, 1, false);
  store_tile(block, strip, sums, first_row, rows, registers);
}

SPECIALIZED void multiply_tile_if(bool fits, const Block *block, const Strip *strip, int first_row,
                                  int rows, int registers) {
  if (fits) {
    multiply_tile(block, strip, first_row, rows, registers);
  }
}

/* Turns `rows`, which is at most `most_rows`, into a constant. Clang sees through no loop here. */
SPECIALIZED void multiply_rows(const Block *block, const Strip *strip, int first_row, int rows,
                               int registers, int most_rows) {
  if (most_rows > TILE_ROWS) {
    multiply_tile_if(rows == TALL_ROWS, block, strip, first_row, TALL_ROWS, registers);
    multiply_tile_if(rows == TALL_ROWS - 1, block, strip, first_row, TALL_ROWS - 1, registers);
  }
  multiply_tile_if(rows == 6 && most_rows >= 6, block, strip, first_row, 6, registers);
  multiply_tile_if(rows == 5 && most_rows >= 5, block, strip, first_row, 5, registers);
  multiply_tile_if(rows == 4 && most_rows >= 4, block, strip, first_row, 4, registers);
  multiply_tile_if(rows == 3, block, strip, first_row, 3, registers);
  multiply_tile_if(rows == 2, block, strip, first_row, 2, registers);
  multiply_tile_if(rows == 1, block, strip, first_row, 1, registers);
}

/* One tile of any size. Inlined into its caller's loop, it would run short of address registers. */
static __attribute__((noinline)) void multiply_any_tile(const Block *block, const Strip *strip,
                                                        int first_row, int rows, int registers) {
  if (registers == PANEL_REGISTERS) {
    multiply_rows(block, strip, first_row, rows, PANEL_REGISTERS, TILE_ROWS);
  } else if (registers == 1) {
    multiply_rows(block, strip, first_row, rows, 1, TALL_ROWS);
  } else if (registers == 2 && PANEL_REGISTERS > 2) {
    multiply_rows(block, strip, first_row, rows, 2, TALL_ROWS);
  } else if (registers == 3 && PANEL_REGISTERS > 3) {
    multiply_rows(block, strip, first_row, rows, 3, TALL_ROWS);
  }
}

SPECIALIZED void multiply_fetching_tile_if(bool fits, const Block *block, const Strip *strip,
                                           int first_row, int rows) {
  TileSums sums;
  if (fits) {
    sum_tile(block, strip, sums, first_row, rows, PANEL_REGISTERS, 1, true);
    store_tile(block, strip, sums, first_row, rows, PANEL_REGISTERS);
  }
}

/* A tile of more than a few rows, which fetches its share of the next strip. */
static __attribute__((noinline)) void multiply_fetching_tile(const Block *block, const Strip *strip,
                                                             int first_row, int rows) {
  multiply_fetching_tile_if(rows == 6, block, strip, first_row, 6);
  multiply_fetching_tile_if(rows == 5, block, strip, first_row, 5);
  multiply_fetching_tile_if(rows == 4, block, strip, first_row, 4);
}

/* All the block's rows, by one panel. Two middling tiles beat a full one and a thin one. */
static void multiply_panel(const Block *block, const Strip *strip) {
  int registers = (strip->columns + REGISTER_FLOATS - 1) / REGISTER_FLOATS;
  int most = registers < PANEL_REGISTERS ? TALL_ROWS : TILE_ROWS;
  for (int row = 0, rows; row < block->rows; row += rows) {
    int rest = block->rows - row;
    rows = rest <= most ? rest : rest <= most + FEW_ROWS ? rest / 2 : most;
    if (strip->next_b && row < FETCHING_TILES * TILE_ROWS && rows > FEW_ROWS &&
        registers == PANEL_REGISTERS) {
      multiply_fetching_tile(block, strip, row, rows);
    } else {
      multiply_any_tile(block, strip, row, rows, registers);
    }
  }
}

/* A few rows, by as many of the strip's panels as one tile takes. Returns the columns done. */
static int multiply_across(const Block *block, Strip *strip, int64_t columns) {
  int64_t registers = (columns + REGISTER_FLOATS - 1) / REGISTER_FLOATS;
  if (block->rows == 1 && registers >= 8) {
    strip->columns = lesser(columns, 8 * REGISTER_FLOATS);
    multiply_tile(block, strip, 0, 1, 8);
  } else if (block->rows == 1 && (registers == 6 || (registers == 7 && PANEL_REGISTERS == 2))) {
    strip->columns = lesser(columns, 6 * REGISTER_FLOATS);
    multiply_tile(block, strip, 0, 1, 6);
  } else if (registers >= 4 && PANEL_REGISTERS < 4) {
    strip->columns = lesser(columns, 4 * REGISTER_FLOATS);
    multiply_rows(block, strip, 0, block->rows, 4, FEW_ROWS);
  } else {
    multiply_panel(block, strip);
  }
  return strip->columns;
}

/* Room for part of a panel, whose rows are `width` apart. */
typedef struct {
  float *floats;
  int64_t width;
  int64_t depth;
  int columns;
} Panel;

static void pack_rows(Panel panel, const float *b, int64_t stride) {
  for (int64_t k = 0; k < panel.depth; k++, panel.floats += panel.width, b += stride) {
    UNROLLED for (int j = 0; j < PANEL; j += REGISTER_FLOATS) {
      if (j < panel.columns) {
        register_store(panel.floats + j, register_load_some(b + j, panel.columns - j));
      }
    }
  }
}

static void pack_columns(Panel panel, const float *b, int64_t stride) {
  int whole = panel.columns / REGISTER_FLOATS * REGISTER_FLOATS;
  for (int64_t k = 0; whole < panel.columns && k < panel.depth; k++) {
    register_store(panel.floats + k * panel.width + whole, register_splat(0));
  }
  for (int first = 0; first < panel.columns; first += SQUARE_FLOATS) {
    int end = lesser(first + SQUARE_FLOATS, panel.columns);
    int64_t k = 0;
    for (; end - first == SQUARE_FLOATS && k + SQUARE_FLOATS <= panel.depth; k += SQUARE_FLOATS) {
      transpose_square(panel.floats + k * panel.width + first, panel.width, b + first * stride + k,
                       stride);
    }
    for (; k < panel.depth; k++) {
      for (int j = first; j < end; j++) {
        panel.floats[k * panel.width + j] = b[j * stride + k];
      }
    }
  }
}

/* Copies b from row `first` and from `column` on, and fills the last register with zeros. */
static void pack_panel(Panel panel, const Product *product, int64_t first, int64_t column) {
  const float *b = (const float *)product->b + first * product->b_depth;
  b += column * product->b_columns;
  panel.columns = lesser(PANEL, product->columns - column);
  if (product->b_columns == 1) {
    pack_rows(panel, b, product->b_depth);
  } else {
    pack_columns(panel, b, product->b_columns);
  }
}

/* The floats in a row of the product's widest panel. */
static int panel_width(const Product *product) {
  int columns = lesser(PANEL, product->columns);
  return (columns + REGISTER_FLOATS - 1) / REGISTER_FLOATS * REGISTER_FLOATS;
}

static void pack(const Product *product, float *packed) {
  for (int64_t column = 0; column < product->columns; column += PANEL) {
    pack_panel((Panel){packed + column * product->depth, PANEL, product->depth}, product, 0,
               column);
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
  return product->columns % REGISTER_FLOATS == 0 || product->rows <= FEW_ROWS
             ? product->columns
             : product->columns / PANEL * PANEL;
}

/* Notes where the strip after the one at `column` will be read from, if that is row by row. */
static void look_ahead(const Product *product, const Block *block, int64_t first, int64_t column,
                       Strip *strip) {
  if (PANEL < LINE_FLOATS || product->depth * product->columns <= 2 * (int64_t)NEAR_FLOATS) {
    return;
  }
  column += PANEL;
  if (column >= product->columns) {
    column = 0;
    first = first + block->depth < product->depth ? first + block->depth : 0;
  }
  if (product->b_packed) {
    strip->next_b = product->b_packed + column * product->depth + first * PANEL;
    strip->next_row_stride = PANEL / FETCHING_TILES;
    strip->next_tile_stride = block->depth * strip->next_row_stride;
  } else if (product->b_columns == 1) {
    strip->next_b = (const float *)product->b + first * product->b_depth + column;
    strip->next_row_stride = product->b_depth;
    strip->next_tile_stride = PANEL / FETCHING_TILES;
  }
}

/* A block that starts at depth `first`, by all the columns. */
static void multiply_block(const Product *product, const Block *block, int64_t first) {
  _Alignas(64) float panel[PANEL_FLOATS];
  int64_t ready = product->b_packed ? product->columns : columns_in_place(product);
  bool is_last = first + block->depth == product->depth;
  for (int64_t column = 0; column < product->columns;) {
    Strip strip = {.columns = lesser(PANEL, product->columns - column),
                   .b = panel,
                   .row_stride = PANEL,
                   .panel_stride = PANEL,
                   .finish = is_last ? finish_from(product->finish, column) : (Finish){0},
                   .c = (float *)product->c + column};
    if (product->b_packed) {
      strip.b = product->b_packed + column * product->depth + first * PANEL;
      strip.panel_stride = product->depth * PANEL;
    } else if (column < ready) {
      strip.b = (const float *)product->b + first * product->b_depth + column;
      strip.row_stride = product->b_depth;
    } else {
      strip.row_stride = panel_width(product);
      pack_panel((Panel){panel, strip.row_stride, block->depth}, product, first, column);
    }
    if (block->rows <= FEW_ROWS && column < ready) {
      column += multiply_across(block, &strip, ready - column);
    } else {
      look_ahead(product, block, first, column, &strip);
      multiply_panel(block, &strip);
      column += PANEL;
    }
  }
}

/* With one register of columns or less, a tile would load more than it multiplies. It then spreads
 * this many steps of the depth over two registers. */
static int group_size(const Product *product) {
  if (product->columns > REGISTER_FLOATS || product->rows < 4 * TILE_ROWS ||
      product->b_columns != 1) {
    return 1;
  }
  if (2 * product->columns <= REGISTER_FLOATS && product->a_run % 4 == 0) {
    return 4;
  }
  return product->a_run % 2 == 0 ? 2 : 1;
}

SPECIALIZED void multiply_grouped_tile(const Block *block, const Strip *strip, int first_row,
                                       int group) {
  TileSums sums;
  sum_tile(block, strip, sums, first_row, TILE_ROWS, 2, group, false);
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    sums[0][i] = register_add_pairs(sums[0][i], sums[1][i]);
    if (group == 4) {
      sums[0][i] = register_add_pairs(sums[0][i], sums[0][i]);
    }
  }
  store_tile(block, strip, sums, first_row, TILE_ROWS, 1);
}

static __attribute__((noinline)) void
multiply_any_grouped_tile(const Block *block, const Strip *strip, int first_row, int group) {
  if (group == 4) {
    multiply_grouped_tile(block, strip, first_row, 4);
  } else {
    multiply_grouped_tile(block, strip, first_row, 2);
  }
}

/* Fills two registers with `group` rows of b, so that the elements of each column are adjacent. */
static void interleave_rows(float *target, const Product *product, int64_t first, int group) {
  Register rows[4];
  for (int i = 0; i < group; i++) {
    rows[i] = register_load_some((const float *)product->b + (first + i) * product->b_depth,
                                 product->columns);
  }
  for (int i = 0; group == 4 && i < 2; i++) {
    register_interleave(target, rows[i], rows[i + 2]);
    rows[i] = register_load(target);
  }
  register_interleave(target, rows[0], rows[1]);
}

/* multiply_block for such a product, and a block of whole tiles. */
static void multiply_block_in_groups(const Product *product, const Block *block, int64_t first,
                                     int group) {
  _Alignas(64) float panel[PANEL_FLOATS];
  Strip strip = {.columns = product->columns,
                 .b = panel,
                 .row_stride = 2 * (int64_t)REGISTER_FLOATS,
                 .finish = first + block->depth == product->depth ? product->finish : (Finish){0},
                 .c = product->c};
  for (int k = 0; k < block->depth; k += group) {
    interleave_rows(panel + k / group * strip.row_stride, product, first + k, group);
  }
  for (int row = 0; row < block->rows; row += TILE_ROWS) {
    multiply_any_grouped_tile(block, &strip, row, group);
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
  int64_t a_depth[MOST_DEPTH];
  bool is_streamed = !product->b_packed && product->rows <= 2 * TILE_ROWS &&
                     product->b_columns == 1 && product->columns >= 256 &&
                     product->depth * product->columns > CACHED_FLOATS;
  int row_step = block_size(product->rows, ROW_BLOCK, WHOLE_TILE_ROWS);
  int deepest = PANEL_FLOATS / SQUARE_FLOATS / panel_width(product) * SQUARE_FLOATS;
  int depth_step =
      is_streamed ? STREAMED_DEPTH : block_size(product->depth, deepest, SQUARE_FLOATS);
  Block block = {.a = product->a};
  for (int64_t row = 0; row < product->rows; row += block.rows) {
    block.rows = lesser(row_step, product->rows - row);
    int group = block.rows >= TILE_ROWS ? group_size(product) : 1;
    block.rows -= group > 1 ? block.rows % TILE_ROWS : 0;
    block.a_rows = list_offsets(product->a_rows, row, block.rows, a_rows);
    block.c_rows = list_offsets(product->c_rows, row, block.rows, c_rows);
    for (int64_t first = 0; first < product->depth; first += depth_step) {
      block.depth = lesser(depth_step, product->depth - first);
      block.a_depth = list_offsets(product->a_depth, first, block.depth, a_depth);
      block.accumulates = first > 0;
      if (group > 1) {
        multiply_block_in_groups(product, &block, first, group);
      } else {
        multiply_block(product, &block, first);
      }
    }
  }
}

const TileLoops VECTOR_NAME(tile_loops) = {multiply, pack};
