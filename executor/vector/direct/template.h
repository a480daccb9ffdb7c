/* The body of the loops in loops.h, included once for each element type.
 *
 * The including file defines Element and Vector; fused(a, b, c), which is a * b + c, and
 * fused_element, the same for one lane; and totals_of(vectors), whose lane i is the sum of vector
 * i.
 */
#ifndef WHORL_EXECUTOR_VECTOR_DIRECT_TEMPLATE_H
#define WHORL_EXECUTOR_VECTOR_DIRECT_TEMPLATE_H

#include "executor/vector/direct/loops.h"
#include "functions/support/arithmetic.h"

enum {
  LANES = sizeof(Vector) / sizeof(Element),
  CHAINS = 8, /* So many independent sums hide the latency of the multiplier. */
  TILE_ROWS = 6,
  PANEL = 2 * LANES,
  PANEL_DEPTH = 256,
  DOT_BLOCK = PANEL_DEPTH * LANES,
  STREAMED_DEPTH = 16, /* The rows of b to read side by side, if it comes from far away. */
  NEAR_BYTES = 32 << 10,
};

SPECIALIZED Vector load(const Element *source) {
  return *(const Vector *)source;
}

SPECIALIZED Vector splat(Element value) {
  return value - (Vector){0};
}

/* Lines of a matrix, each to be dotted with a vector. */
typedef struct {
  const Element *lines;
  int64_t count;
  int64_t line_stride;
  const Element *vector;
  int64_t depth;
  Element *results;
  int64_t result_stride;
} Dots;

/* Lane i is for line i. The depth is at least LANES: the last vector overlaps the one before it,
 * and `fresh` masks what has been counted. */
typedef __typeof__((Vector){0} < 0) Mask;
SPECIALIZED Vector dot_lines(const Dots *dots, const Element *first, int count, Mask fresh) {
  Vector sums[LANES] = {{0}};
  int64_t k = 0;
  for (; k + LANES <= dots->depth; k += LANES) {
    Vector factor = load(dots->vector + k);
    UNROLLED for (int i = 0; i < count; i++) {
      sums[i] = fused(factor, load(first + i * dots->line_stride + k), sums[i]);
    }
  }
  if (k < dots->depth) {
    k = dots->depth - LANES;
    UNROLLED for (int i = 0; i < count; i++) {
      Vector terms = load(dots->vector + k) * load(first + i * dots->line_stride + k);
      sums[i] += (Vector)((Mask)terms & fresh);
    }
  }
  return totals_of(sums);
}

/* One long chain of additions would lose digits. */
SPECIALIZED Vector dot_blocks(Dots dots, const Element *first, int count, Mask fresh) {
  Vector sums = {0};
  for (int64_t left = dots.depth; left > 0; left -= dots.depth) {
    dots.depth = left < 2 * DOT_BLOCK ? left : DOT_BLOCK;
    sums += dot_lines(&dots, first, count, fresh);
    first += dots.depth;
    dots.vector += dots.depth;
  }
  return sums;
}

static void multiply_dots(Dots dots) {
  Mask fresh;
  for (int i = 0; i < LANES; i++) {
    fresh[i] = -(i >= LANES - dots.depth % LANES);
  }
  int64_t line = 0;
  for (; dots.count >= LANES && line < dots.count; line += LANES) {
    line = lesser(line, dots.count - LANES);
    Vector sums = dot_blocks(dots, dots.lines + line * dots.line_stride, LANES, fresh);
    if (dots.result_stride == 1) {
      *(Vector *)(dots.results + line) = sums;
      continue;
    }
    for (int i = 0; i < LANES; i++) {
      dots.results[(line + i) * dots.result_stride] = sums[i];
    }
  }
  for (; line < dots.count; line++) {
    dots.results[line * dots.result_stride] =
        dot_blocks(dots, dots.lines + line * dots.line_stride, 1, fresh)[0];
  }
}

/* Part of a product, whose b has whole vectors in its rows. */
typedef struct {
  const Element *a;
  int64_t a_rows;
  int64_t a_depth;
  const Element *b;
  int64_t b_depth;
  int64_t depth;
  Element *c;
  int64_t c_rows;
  int64_t columns;
  bool accumulates;
} Tile;

SPECIALIZED void store_sums(const Tile *tile, Element *target, Vector sums, int64_t count) {
  if (count >= LANES) {
    if (tile->accumulates) {
      sums += load(target);
    }
    *(Vector *)target = sums;
    return;
  }
  for (int i = 0; i < count; i++) {
    target[i] = tile->accumulates ? target[i] + sums[i] : sums[i];
  }
}

SPECIALIZED void add_step(const Tile *tile, Vector *sums, int64_t k, int rows, int vectors) {
  UNROLLED for (int i = 0; i < rows; i++) {
    Vector factor = splat(tile->a[i * tile->a_rows + k * tile->a_depth]);
    UNROLLED for (int j = 0; j < vectors; j++) {
      Vector terms = load(tile->b + k * tile->b_depth + j * LANES);
      sums[i * vectors + j] = fused(factor, terms, sums[i * vectors + j]);
    }
  }
}

/* A tile with too few sums keeps several sets of them, which take turns along the depth. */
SPECIALIZED void multiply_tile(const Tile *tile, int rows, int vectors) {
  int count = rows * vectors;
  int sets = count < CHAINS ? CHAINS / count : 1;
  Vector sums[2 * CHAINS];
  UNROLLED for (int i = 0; i < sets * count; i++) {
    sums[i] = (Vector){0};
  }
  int64_t k = 0;
  for (; k + sets <= tile->depth; k += sets) {
    UNROLLED for (int set = 0; set < sets; set++) {
      add_step(tile, sums + set * count, k + set, rows, vectors);
    }
  }
  for (; sets > 1 && k < tile->depth; k++) {
    add_step(tile, sums, k, rows, vectors);
  }
  UNROLLED for (int i = sets * count - 1; i >= count; i--) {
    sums[i - count] += sums[i];
  }
  UNROLLED for (int i = 0; i < count; i++) {
    int column = i % vectors * LANES;
    store_sums(tile, tile->c + i / vectors * tile->c_rows + column, sums[i],
               i % vectors < vectors - 1 ? LANES : tile->columns - column);
  }
}

SPECIALIZED int64_t multiply_rows(Tile *tile, int64_t left, int rows, int vectors) {
  for (; left >= rows; left -= rows) {
    multiply_tile(tile, rows, vectors);
    tile->a += rows * tile->a_rows;
    tile->c += rows * tile->c_rows;
  }
  return left;
}

/* All the rows, by at most PANEL columns. */
static void multiply_panel(Tile tile, int64_t rows) {
  if (tile.columns > LANES) {
    rows = multiply_rows(&tile, multiply_rows(&tile, rows, TILE_ROWS, 2), 4, 2);
    multiply_rows(&tile, multiply_rows(&tile, rows, 2, 2), 1, 2);
  } else {
    multiply_rows(&tile, multiply_rows(&tile, rows, 4, 1), 1, 1);
  }
}

/* For a b that is transposed, or that lacks the columns to fill a vector. */
static void multiply_copied_panel(Tile tile, int64_t rows, int64_t b_columns) {
  _Alignas(Vector) Element panel[PANEL_DEPTH][PANEL];
  for (int64_t k = 0; k < tile.depth; k++) {
    UNROLLED for (int j = 0; j < PANEL; j++) {
      panel[k][j] = j < tile.columns ? tile.b[k * tile.b_depth + j * b_columns] : 0;
    }
  }
  tile.b = panel[0];
  tile.b_depth = PANEL;
  multiply_panel(tile, rows);
}

static void multiply_block(const Product *product, Tile tile) {
  for (int64_t left = product->columns; left > 0; left -= tile.columns) {
    bool is_wide_row = product->rows == 1 && product->b_columns == 1;
    if (is_wide_row && left >= CHAINS * LANES) {
      tile.columns = CHAINS * LANES;
      multiply_tile(&tile, 1, CHAINS);
    } else {
      tile.columns = lesser(left, PANEL);
      if (product->b_columns == 1 && tile.columns % LANES == 0) {
        multiply_panel(tile, product->rows);
      } else {
        multiply_copied_panel(tile, product->rows, product->b_columns);
      }
    }
    tile.b += tile.columns * product->b_columns;
    tile.c += tile.columns;
  }
}

static void multiply_tiles(const Product *product) {
  bool is_streamed = product->rows <= TILE_ROWS && product->b_columns == 1 &&
                     product->columns > CHAINS * LANES &&
                     product->depth * product->columns > NEAR_BYTES / (int64_t)sizeof(Element);
  int64_t step = is_streamed ? STREAMED_DEPTH : PANEL_DEPTH;
  for (int64_t k = 0; k < product->depth; k += step) {
    multiply_block(product, (Tile){.a = (const Element *)product->a + k * product->a_depth.stride,
                                   .a_rows = product->a_rows.stride,
                                   .a_depth = product->a_depth.stride,
                                   .b = (const Element *)product->b + k * product->b_depth,
                                   .b_depth = product->b_depth,
                                   .depth = lesser(step, product->depth - k),
                                   .c = product->c,
                                   .c_rows = product->c_rows.stride,
                                   .accumulates = k > 0});
  }
}

static void multiply_one_by_one(const Product *product) {
  for (int64_t i = 0; i < product->rows; i++) {
    const Element *a = (const Element *)product->a + i * product->a_rows.stride;
    for (int64_t j = 0; j < product->columns; j++) {
      const Element *b = (const Element *)product->b + j * product->b_columns;
      Element sum = 0;
      for (int64_t k = 0; k < product->depth; k++) {
        sum = fused_element(a[k * product->a_depth.stride], b[k * product->b_depth], sum);
      }
      ((Element *)product->c)[i * product->c_rows.stride + j] = sum;
    }
  }
}

/* The batch is the inner loop, since the others are too short to be predicted or unrolled. */
static void multiply_many(const Product *first, int64_t count, int64_t a_step, int64_t b_step) {
  Product product = *first; /* Stores cannot touch a copy, so it stays in registers. */
  int64_t c_step = product.rows * product.columns;
  for (int64_t done = 0; done < count; done += FEWEST_MANY) {
    done = lesser(done, count - FEWEST_MANY); /* The last ones overlap. */
    Element *c = (Element *)product.c + done * c_step;
    for (int64_t i = 0; i < product.rows; i++) {
      for (int64_t j = 0; j < product.columns; j++, c++) {
        const Element *a = (const Element *)product.a + done * a_step + i * product.a_rows.stride;
        const Element *b = (const Element *)product.b + done * b_step + j * product.b_columns;
        Element sums[FEWEST_MANY] = {0};
        for (int64_t k = 0; k < product.depth;
             k++, a += product.a_depth.stride, b += product.b_depth) {
          UNROLLED for (int n = 0; n < FEWEST_MANY; n++) {
            sums[n] = fused_element(a[n * a_step], b[n * b_step], sums[n]);
          }
        }
        UNROLLED for (int n = 0; n < FEWEST_MANY; n++) {
          c[n * c_step] = sums[n];
        }
      }
    }
  }
}

static void multiply(const Product *product) {
  Element *c = product->c;
  bool has_runs = product->a_depth.stride == 1 && product->b_depth == 1 && product->depth >= LANES;
  if (has_runs && product->columns == 1) {
    multiply_dots((Dots){product->a, product->rows, product->a_rows.stride, product->b,
                         product->depth, c, product->c_rows.stride});
  } else if (has_runs && product->rows == 1) {
    multiply_dots(
        (Dots){product->b, product->columns, product->b_columns, product->a, product->depth, c, 1});
  } else if (product->columns < LANES && product_is_tiny(product)) {
    multiply_one_by_one(product);
  } else {
    multiply_tiles(product);
  }
  for (int64_t i = 0; product->finish.bias && i < product->rows; i++) {
    for (int64_t j = 0; j < product->columns; j++) {
      c[i * product->c_rows.stride + j] += product->finish.bias[j];
    }
  }
}

#endif
