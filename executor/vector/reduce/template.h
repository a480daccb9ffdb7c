/* The body of the loops in loops.h, included once for each element type.
 *
 * The including file defines the types Element; Wrapping, in which sums and products may overflow;
 * and Bits, a signed integer as wide. Each loop is written for any operation, and is inlined into
 * a switch that makes the operation a constant. */
#ifndef WHORL_EXECUTOR_VECTOR_REDUCE_TEMPLATE_H
#define WHORL_EXECUTOR_VECTOR_REDUCE_TEMPLATE_H

#include <string.h>

#include "executor/vector/reduce/loops.h"

#ifdef WHORL_BUILDING_AVX2
#include <immintrin.h>
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define SPECIALISED static inline __attribute__((always_inline))

/* Calls `loop(how, ...)` with `how` as a constant. */
#define DISPATCH(loop, how, ...)                                                                   \
  ((how) == COMBINE_ADD       ? loop(COMBINE_ADD, __VA_ARGS__)                                     \
   : (how) == COMBINE_MAXIMUM ? loop(COMBINE_MAXIMUM, __VA_ARGS__)                                 \
   : (how) == COMBINE_MINIMUM ? loop(COMBINE_MINIMUM, __VA_ARGS__)                                 \
                              : loop(COMBINE_MULTIPLY, __VA_ARGS__))

typedef Element Vector
    __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Element)), may_alias));
typedef Wrapping WrappingVector __attribute__((vector_size(VECTOR_BYTES)));
typedef Bits Mask __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t Words __attribute__((vector_size(VECTOR_BYTES)));

#define IS_FLOATING ((Element)0.5 != 0)

enum {
  LANES = VECTOR_BYTES / sizeof(Element),
  GROUP = 4 * LANES,        /* Four accumulators hide the latency of an addition. */
  BLOCK_WIDTH = 64 * GROUP, /* The longest run that is summed in order. */
  BLOCK_ROWS = 32,
  SHORT_ROW = 16 * LANES,
  STRIP_WIDTH = 1024 / sizeof(Element), /* Of the partial rows that wait on the stack. */
};

SPECIALISED Element combine_elements(Combine how, Element a, Element b) {
  Element same = a;
  bool is_nan = a != same; /* Unlike isnan, this also suits integers. */
  switch (how) {
  case COMBINE_ADD:
    return (Element)((Wrapping)a + (Wrapping)b);
  case COMBINE_SUBTRACT:
    return (Element)((Wrapping)a - (Wrapping)b);
  case COMBINE_MULTIPLY:
    return (Element)(1U * (Wrapping)a * (Wrapping)b); /* Short ones would become signed. */
  case COMBINE_MINIMUM:
    return a < b || is_nan ? a : b;
  default:
    return a > b || is_nan ? a : b;
  }
}

SPECIALISED Vector combine_vectors(Combine how, Vector a, Vector b) {
  if (how == COMBINE_ADD) {
    return (Vector)((WrappingVector)a + (WrappingVector)b);
  }
  if (how == COMBINE_SUBTRACT) {
    return (Vector)((WrappingVector)a - (WrappingVector)b);
  }
  if (how == COMBINE_MULTIPLY) {
    return (Vector)((WrappingVector)a * (WrappingVector)b);
  }
  Vector same = a;
  Mask is_nan = (Mask)(a != same);
  Mask keeps_a = (how == COMBINE_MINIMUM ? (Mask)(a < b) : (Mask)(a > b)) | is_nan;
  return (Vector)(((Mask)a & keeps_a) | ((Mask)b & ~keeps_a));
}

SPECIALISED Vector load(const Element *source) {
  return *(const Vector *)source;
}

SPECIALISED void combine_runs(Combine how, Element *target, const Element *source, int64_t count) {
  int64_t done = 0;
  for (; done + LANES <= count; done += LANES) {
    *(Vector *)(target + done) = combine_vectors(how, load(target + done), load(source + done));
  }
  for (int i = 0; i < (count & (LANES - 1)); i++) {
    target[done + i] = combine_elements(how, target[done + i], source[done + i]);
  }
}

static void combine(Combine how, void *target, const void *source, int64_t count) {
  if (how == COMBINE_SUBTRACT) {
    combine_runs(COMBINE_SUBTRACT, target, source, count);
  } else {
    DISPATCH(combine_runs, how, target, source, count);
  }
}

SPECIALISED void combine_runs_at(Combine how, Element *target, const int64_t *offsets,
                                 const Element *source, int64_t rows, int64_t width, int64_t step) {
  for (int64_t row = 0; row < rows; row++, source += step) {
    int64_t offset = offsets[row];
    if (offset >= 0 && width == 1) {
      target[offset] = combine_elements(how, target[offset], *source);
    } else if (offset >= 0) {
      combine_runs(how, target + offset, source, width);
    }
  }
}

static void combine_at(Combine how, void *target, const int64_t *offsets, const void *source,
                       int64_t rows, int64_t width, int64_t step) {
  if (how == COMBINE_SUBTRACT) {
    combine_runs_at(COMBINE_SUBTRACT, target, offsets, source, rows, width, step);
  } else {
    DISPATCH(combine_runs_at, how, target, offsets, source, rows, width, step);
  }
}

/* Folds the upper half onto the lower, again and again, without leaving the registers. */
SPECIALISED Element reduce_lanes(Combine how, Vector vector) {
  Words words = (Words)vector;
#ifdef WHORL_BUILDING_AVX2
  words = (Words)combine_vectors(how, vector,
                                 (Vector)__builtin_shufflevector(words, words, 2, 3, 0, 1));
  vector = combine_vectors(how, (Vector)words,
                           (Vector)__builtin_shufflevector(words, words, 1, 0, 3, 2));
#else
  vector = combine_vectors(how, vector, (Vector)__builtin_shufflevector(words, words, 1, 0));
#endif
#pragma GCC unroll 3
  for (int bytes = 4; bytes >= (int)sizeof(Element); bytes /= 2) {
    vector = combine_vectors(how, vector, (Vector)((Words)vector >> 8 * bytes));
  }
  return vector[0];
}

/* Reduces a whole number of vectors, at least one, to one. */
SPECIALISED Vector reduce_vectors(Combine how, const Element *source, int64_t count) {
  Vector total = load(source);
  int64_t done = LANES;
  if (count >= GROUP) {
    Vector second = load(source + LANES);
    Vector third = load(source + 2 * LANES);
    Vector fourth = load(source + 3 * LANES);
    for (done = GROUP; done + GROUP <= count; done += GROUP) {
      total = combine_vectors(how, total, load(source + done));
      second = combine_vectors(how, second, load(source + done + LANES));
      third = combine_vectors(how, third, load(source + done + 2 * LANES));
      fourth = combine_vectors(how, fourth, load(source + done + 3 * LANES));
    }
    total = combine_vectors(how, combine_vectors(how, total, second),
                            combine_vectors(how, third, fourth));
  }
  for (; done < count; done += LANES) {
    total = combine_vectors(how, total, load(source + done));
  }
  return total;
}

SPECIALISED void reduce_short_rows(Combine how, Element *target, const Element *source,
                                   int64_t rows, int64_t width) {
  int64_t whole = width & -LANES;
  for (int64_t row = 0; row < rows; row++, source += width) {
    Element total = whole > 0 ? reduce_lanes(how, reduce_vectors(how, source, whole)) : source[0];
    for (int i = whole == 0; i < (width & (LANES - 1)); i++) {
      total = combine_elements(how, total, source[whole + i]);
    }
    target[row] = total;
  }
}

SPECIALISED void reduce_rows_across(Combine how, Element *target, const Element *source,
                                    int64_t rows, int width) {
#pragma omp simd
  for (int64_t row = 0; row < rows; row++) {
    Element total = source[row * width];
#pragma GCC unroll 4
    for (int i = 1; i < width; i++) {
      total = combine_elements(how, total, source[row * width + i]);
    }
    target[row] = total;
  }
}

/* With a constant width, the compiler gives each row a lane. */
SPECIALISED void reduce_tiny_rows(Combine how, Element *target, const Element *source, int64_t rows,
                                  int64_t width) {
  if (width == 2) {
    reduce_rows_across(how, target, source, rows, 2);
  } else if (width == 3) {
    reduce_rows_across(how, target, source, rows, 3);
  } else {
    reduce_rows_across(how, target, source, rows, 4);
  }
}

static void reduce_rows(Combine how, void *target, const void *source, int64_t rows,
                        int64_t width) {
  bool is_tiny = IS_FLOATING && width >= 2 && width <= 4;
  if (is_tiny && how == COMBINE_ADD) {
    reduce_tiny_rows(COMBINE_ADD, target, source, rows, width);
    return;
  }
  if (is_tiny && how == COMBINE_MAXIMUM) {
    reduce_tiny_rows(COMBINE_MAXIMUM, target, source, rows, width);
    return;
  }
  if (width <= BLOCK_WIDTH) {
    DISPATCH(reduce_short_rows, how, target, source, rows, width);
    return;
  }
  int64_t half = width / 2 & -GROUP;
  for (int64_t row = 0; row < rows; row++) {
    const Element *start = (const Element *)source + row * width;
    Element halves[2];
    reduce_rows(how, &halves[0], start, 1, half);
    reduce_rows(how, &halves[1], start + half, 1, width - half);
    ((Element *)target)[row] = combine_elements(how, halves[0], halves[1]);
  }
}

/* Reduces the columns of `vector_count` adjacent vectors, which stay in registers. */
SPECIALISED void reduce_column_group(Combine how, Element *target, const Element *source,
                                     int64_t rows, int64_t step, int vector_count) {
  Vector totals[4];
  for (int i = 0; i < vector_count; i++) {
    totals[i] = load(source + i * LANES);
  }
  for (int64_t row = 1; row < rows; row++) {
    for (int i = 0; i < vector_count; i++) {
      totals[i] = combine_vectors(how, totals[i], load(source + row * step + i * LANES));
    }
  }
  for (int i = 0; i < vector_count; i++) {
    *(Vector *)(target + i * LANES) = totals[i];
  }
}

SPECIALISED void reduce_few_rows(Combine how, Element *target, const Element *source, int64_t rows,
                                 int64_t width, int64_t step) {
  if (width < LANES) {
    for (int64_t column = 0; column < width; column++) {
      Element total = source[column];
      for (int64_t row = 1; row < rows; row++) {
        total = combine_elements(how, total, source[row * step + column]);
      }
      target[column] = total;
    }
    return;
  }
  int64_t done = 0;
  for (; done + GROUP <= width; done += GROUP) {
    reduce_column_group(how, target + done, source + done, rows, step, 4);
  }
  if (done + 2 * LANES <= width) {
    reduce_column_group(how, target + done, source + done, rows, step, 2);
    done += 2 * LANES;
  }
  for (; done < width; done += LANES) {
    int64_t column = done + LANES <= width ? done : width - LANES; /* The last one overlaps. */
    reduce_column_group(how, target + column, source + column, rows, step, 1);
  }
}

static void reduce_columns(Combine how, void *target, const void *source, int64_t rows,
                           int64_t width, int64_t step) {
  if (width < LANES && step == width && rows >= GROUP) {
    /* Several narrow rows go as one that fills whole vectors. Those left over follow its totals. */
    Element rest[2 * LANES * LANES];
    int64_t left = rows % LANES;
    reduce_columns(how, rest, source, rows / LANES, LANES * width, LANES * width);
    memcpy(rest + LANES * width, (const Element *)source + (rows - left) * width,
           (size_t)(left * width) * sizeof(Element));
    reduce_columns(how, target, rest, LANES + left, width, width);
    return;
  }
  if (rows <= BLOCK_ROWS) {
    DISPATCH(reduce_few_rows, how, target, source, rows, width, step);
    return;
  }
  int64_t half = rows / 2;
  for (int64_t column = 0; column < width; column += STRIP_WIDTH) {
    int64_t strip = width - column < STRIP_WIDTH ? width - column : STRIP_WIDTH;
    const Element *start = (const Element *)source + column;
    Element second_half[STRIP_WIDTH];
    reduce_columns(how, (Element *)target + column, start, half, strip, step);
    reduce_columns(how, second_half, start + half * step, rows - half, strip, step);
    combine(how, (Element *)target + column, second_half, strip);
  }
}

/* The first lane that is set, or LANES. */
SPECIALISED int first_lane(Mask mask) {
#ifdef WHORL_BUILDING_AVX2
  uint64_t bytes = (uint32_t)_mm256_movemask_epi8((__m256i)mask);
  return __builtin_ctzll(bytes | UINT64_C(1) << VECTOR_BYTES) / (int)sizeof(Element);
#else
  Words words = (Words)mask;
  int bit = words[0] ? __builtin_ctzll(words[0]) : words[1] ? 64 + __builtin_ctzll(words[1]) : 128;
  return bit / (8 * (int)sizeof(Element));
#endif
}

SPECIALISED Mask matches(bool wants_equal, const Element *source, Element bound) {
  return wants_equal ? (Mask)(load(source) == bound) : ~(Mask)(load(source) <= bound);
}

/* The first element that equals `bound`, or else the first that is not at most `bound`. */
SPECIALISED int64_t find_first(bool wants_equal, const Element *source, int64_t count,
                               Element bound) {
  int64_t done = 0;
  for (; done + 2 * LANES <= count; done += 2 * LANES) {
    Mask low = matches(wants_equal, source + done, bound);
    Mask high = matches(wants_equal, source + done + LANES, bound);
    if (first_lane(low | high) < LANES) {
      int lane = first_lane(low);
      return done + lane + (lane == LANES) * first_lane(high);
    }
  }
  while (done < count && (wants_equal ? source[done] != bound : source[done] <= bound)) {
    done++;
  }
  return done;
}

static int64_t find_above(const void *source, int64_t count, const void *bound) {
  return find_first(false, source, count, *(const Element *)bound);
}

/* Any number beats a NaN. */
SPECIALISED bool beats(Combine how, Element value, Element best) {
  Element same = value;
  return (value == same) & !(how == COMBINE_MINIMUM ? value >= best : value <= best);
}

SPECIALISED int32_t locate_one_by_one(Combine how, const Element *source, int32_t count,
                                      int64_t step) {
  Element best = source[0];
  int32_t place = 0;
  for (int32_t i = 1; i < count; i++) {
    bool is_better = beats(how, source[i * step], best);
    best = is_better ? source[i * step] : best;
    place = is_better ? i : place;
  }
  return place;
}

/* For a row of at least one vector. The last overlaps, and no branch depends on the elements. */
SPECIALISED int32_t locate_in_short_row(Combine how, const Element *source, int32_t width) {
  Vector extremes = load(source + width - LANES);
  for (int32_t i = 0; i < width - LANES; i += LANES) {
    extremes = combine_vectors(how, extremes, load(source + i));
  }
  Element extreme = reduce_lanes(how, extremes);
  int32_t place = width - LANES + first_lane(matches(true, source + width - LANES, extreme));
  for (int32_t i = (width - 1) / LANES * LANES - LANES; i >= 0; i -= LANES) {
    int lane = first_lane(matches(true, source + i, extreme));
    place ^= (place ^ (i + lane)) & -(lane < LANES);
  }
  return place;
}

/* The extreme of a row is quick to find, and then so is its place, unless it is a NaN. */
SPECIALISED void locate_row_by_row(Combine how, int32_t *places, const Element *source,
                                   int64_t rows, int32_t width) {
  for (int64_t row = 0; row < rows; row++, source += width) {
    int32_t place = width;
    if (width > SHORT_ROW) {
      Element extreme;
      reduce_rows(how, &extreme, source, 1, width);
      place = (int32_t)find_first(true, source, width, extreme);
    } else if (width >= LANES) {
      place = locate_in_short_row(how, source, width);
    }
    places[row] = place < width ? place : locate_one_by_one(how, source, width, 1);
  }
}

static void locate_in_rows(Combine how, int32_t *places, const void *source, int64_t rows,
                           int32_t width) {
  if (how == COMBINE_MINIMUM) {
    locate_row_by_row(COMBINE_MINIMUM, places, source, rows, width);
  } else {
    locate_row_by_row(COMBINE_MAXIMUM, places, source, rows, width);
  }
}

typedef int32_t Places __attribute__((vector_size(LANES * sizeof(int32_t)), aligned(4), may_alias));

/* For the columns of `vector_count` adjacent vectors, which stay in registers. */
SPECIALISED void locate_in_group(Combine how, int32_t *places, const Element *source, int32_t rows,
                                 int64_t step, int vector_count) {
  Vector bests[2];
  Places found[2] = {{0}};
  for (int i = 0; i < vector_count; i++) {
    bests[i] = load(source + i * LANES);
  }
  for (int32_t row = 1; row < rows; row++) {
    for (int i = 0; i < vector_count; i++) {
      Vector value = load(source + row * step + i * LANES);
      Vector same = value;
      Mask loses = (Mask)(how == COMBINE_MINIMUM ? value >= bests[i] : value <= bests[i]);
      Mask wins = (Mask)(value == same) & ~loses;
      bests[i] = (Vector)(((Mask)value & wins) | ((Mask)bests[i] & ~wins));
      found[i] ^= (found[i] ^ row) & __builtin_convertvector(wins, Places);
    }
  }
  for (int i = 0; i < vector_count; i++) {
    *(Places *)(places + i * LANES) = found[i];
  }
}

SPECIALISED void locate_side_by_side(Combine how, int32_t *places, const Element *source,
                                     int32_t rows, int64_t width, int64_t step) {
  int64_t done = 0;
  for (; width < LANES && done < width; done++) {
    places[done] = locate_one_by_one(how, source + done, rows, step);
  }
  for (; done + 2 * LANES <= width; done += 2 * LANES) {
    locate_in_group(how, places + done, source + done, rows, step, 2);
  }
  for (; done < width; done += LANES) {
    int64_t column = done + LANES <= width ? done : width - LANES; /* The last one overlaps. */
    locate_in_group(how, places + column, source + column, rows, step, 1);
  }
}

static void locate_in_columns(Combine how, int32_t *places, const void *source, int32_t rows,
                              int64_t width, int64_t step) {
  if (how == COMBINE_MINIMUM) {
    locate_side_by_side(COMBINE_MINIMUM, places, source, rows, width, step);
  } else {
    locate_side_by_side(COMBINE_MAXIMUM, places, source, rows, width, step);
  }
}

#define REDUCE_LOOPS                                                                               \
  {                                                                                                \
    combine, reduce_rows, reduce_columns, combine_at, locate_in_rows, locate_in_columns,           \
        find_above                                                                                 \
  }

#endif
