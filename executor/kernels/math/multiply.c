/* Chooses how to carry out a product, and shares it out among threads.
 *
 * OpenBLAS takes the products of complex types, and those of floats that are large
 * enough for its copying of both operands to pay. Whorl's own loops take all others.
 * Each thread gets whole rows or whole columns, so no sum is split. */
#include "executor/kernels/math/multiply.h"

#include <strings.h>

#include "executor/blas.h"
#include "executor/threads/parallel.h"
#include "executor/vector/direct/loops.h"
#include "functions/support/arithmetic.h"

enum {
  DOT_LINES = 4,               /* The most rows or columns for which dot products beat tiles. */
  DOT_DEPTH = 8,               /* The shortest run that they need. */
  MOST_DIRECT_STEPS = 1 << 21, /* The multiplications of float64 that need no blocking. */
  MOST_WIDE_STEPS = 1 << 25,   /* The same with AVX-512, whose tiles are wider. */
  SMALL_STEPS = 1 << 14,       /* Those of float32 that do not repay the tables of the tiles. */
  BLAS_SIZE = 128,
  BLAS_NANOSECONDS = 2000000, /* A shorter product would not repay loading it. */
  THIN_COLUMNS = 8,           /* So few half fill a register of AVX-512. */
  WIDE_DOUBLES = 16,          /* So many fill a tile of it. */
  FEWEST_SHARED_ROWS = 12,    /* That a thread needs to repay its reading all of b. */
  SERIAL_NANOSECONDS = 4000,
  /* A thread's share is cut further into parts of about this length, to even out the load. */
  PART_NANOSECONDS = 400000,
  GATHERED_ELEMENTS = 1 << 18,
};

static bool double_suits_blas(const Product *product) {
  double steps = (double)product->rows * (double)product->depth * (double)product->columns;
  return product->rows > DOT_LINES && product->columns > DOT_LINES && steps > MOST_DIRECT_STEPS &&
         (steps > MOST_WIDE_STEPS || !cpu_has_avx512());
}

Status multiply_prepare(const Product *product, DType dtype) {
  bool needs_blas =
      dtype_is_complex(dtype) || (dtype == DTYPE_FLOAT64 && double_suits_blas(product));
  return needs_blas
             ? blas_prepare(product->rows | product->depth | product->columns | product->b_depth)
             : STATUS_OK;
}

double product_cost(const Product *product, DType dtype) {
  /* A thin product is bound by its loads, and takes as long as one with a few more lines. */
  double rows = product->rows < 4 ? 4 : (double)product->rows;
  double columns = product->columns < 4 ? 4 : (double)product->columns;
  double each = dtype == DTYPE_FLOAT32    ? 0.018
                : dtype_is_integer(dtype) ? 1
                : dtype == DTYPE_FLOAT64  ? 0.04
                                          : 0.16;
  return rows * columns * ((double)product->depth + 4) * each;
}

static Product product_rows(const Product *whole, size_t size, int64_t begin, int64_t end) {
  Product part = *whole;
  part.rows = end - begin;
  if (part.a_rows.offsets) {
    part.a_rows.offsets += begin;
  } else {
    part.a = (const char *)part.a + begin * part.a_rows.stride * size;
  }
  if (part.c_rows.offsets) {
    part.c_rows.offsets += begin;
  } else {
    part.c = (char *)part.c + begin * part.c_rows.stride * size;
  }
  return part;
}

static Product product_columns(const Product *whole, size_t size, int64_t begin, int64_t end) {
  Product part = *whole;
  part.columns = end - begin;
  part.b = (const char *)part.b + begin * part.b_columns * size;
  part.b_packed = part.b_packed ? part.b_packed + begin * part.depth : NULL;
  part.finish = finish_from(part.finish, begin);
  part.c = (char *)part.c + begin * size;
  return part;
}

static bool is_strided(const Product *product) {
  return !product->a_rows.offsets && !product->a_depth.offsets && !product->c_rows.offsets;
}

/* OpenBLAS takes a CPU that is newer than itself for a very old one, and is then slow. */
static bool blas_uses_wide_vectors(void) {
  static const char *const narrow[] = {"Katmai", "Prescott", "Core2", "Nehalem", "Barcelona"};
  const char *core = blas()->core_name();
  for (int i = 0; i < COUNT_OF(narrow); i++) {
    if (strcasecmp(core, narrow[i]) == 0) {
      return false;
    }
  }
  return true;
}

/* With AVX-512, Whorl's tiles are as quick at any size. */
static bool float_suits_blas(const Product *product, double cost) {
  if (cpu_has_avx512() || cost < BLAS_NANOSECONDS || product->rows < BLAS_SIZE ||
      product->columns < BLAS_SIZE || product->depth < BLAS_SIZE || product->b_packed ||
      !finish_does_nothing(product->finish) || !is_strided(product) ||
      (product->rows | product->depth | product->columns | product->b_depth |
       product->a_rows.stride | product->a_depth.stride | product->b_columns) > INT32_MAX) {
    return false;
  }
  Status status = blas_load();
  if (status) {
    status_free(status);
    return false;
  }
  return blas_uses_wide_vectors() || !cpu_has_avx2();
}

/* An operand as OpenBLAS describes it. */
typedef struct {
  CBLAS_TRANSPOSE transpose;
  int stride;
} BlasLayout;

static BlasLayout blas_layout(int64_t rows, int64_t row_stride, int64_t columns,
                              int64_t column_stride) {
  if (column_stride == 1 && row_stride >= columns) {
    return (BlasLayout){CblasNoTrans, row_stride};
  }
  return (BlasLayout){CblasTrans, column_stride > rows ? column_stride : rows};
}

static void multiply_by_blas(const Product *product, DType dtype) {
  int m = product->rows;
  int n = product->columns;
  int k = product->depth;
  int c_stride = product->c_rows.stride;
  BlasLayout a = blas_layout(m, product->a_rows.stride, k, product->a_depth.stride);
  BlasLayout b = blas_layout(k, product->b_depth, n, product->b_columns);
  if (dtype == DTYPE_FLOAT32) {
    blas()->sgemm(CblasRowMajor, a.transpose, b.transpose, m, n, k, 1, product->a, a.stride,
                  product->b, b.stride, 0, product->c, c_stride);
  } else if (dtype == DTYPE_FLOAT64) {
    blas()->dgemm(CblasRowMajor, a.transpose, b.transpose, m, n, k, 1, product->a, a.stride,
                  product->b, b.stride, 0, product->c, c_stride);
  } else if (dtype == DTYPE_COMPLEX64) {
    blas()->cgemm(CblasRowMajor, a.transpose, b.transpose, m, n, k, (const float[]){1, 0},
                  product->a, a.stride, product->b, b.stride, (const float[]){0, 0}, product->c,
                  c_stride);
  } else {
    blas()->zgemm(CblasRowMajor, a.transpose, b.transpose, m, n, k, (const double[]){1, 0},
                  product->a, a.stride, product->b, b.stride, (const double[]){0, 0}, product->c,
                  c_stride);
  }
}

/* Sums wrap, so their low bits depend neither on the sign nor on the width that they are made in.
 */
static inline uint64_t load_bits(const void *elements, int64_t index, size_t size) {
  switch (size) {
  case 1:
    return ((const uint8_t *)elements)[index];
  case 2:
    return ((const uint16_t *)elements)[index];
  case 4:
    return ((const uint32_t *)elements)[index];
  default:
    return ((const uint64_t *)elements)[index];
  }
}

static inline void store_bits(void *elements, int64_t index, size_t size, uint64_t bits) {
  switch (size) {
  case 1:
    ((uint8_t *)elements)[index] = bits;
    break;
  case 2:
    ((uint16_t *)elements)[index] = bits;
    break;
  case 4:
    ((uint32_t *)elements)[index] = bits;
    break;
  default:
    ((uint64_t *)elements)[index] = bits;
  }
}

/* Adds a multiple of one row of b to a row of c at a time, which vectorises for a constant size. */
static inline __attribute__((always_inline)) void add_integer_rows(const Product *product,
                                                                   size_t size) {
  for (int64_t i = 0; i < product->rows; i++) {
    char *sums = (char *)product->c + i * product->c_rows.stride * size;
    memset(sums, 0, product->columns * size);
    for (int64_t k = 0; k < product->depth; k++) {
      uint64_t factor =
          load_bits(product->a, i * product->a_rows.stride + k * product->a_depth.stride, size);
      const char *terms = (const char *)product->b + k * product->b_depth * size;
      int64_t columns = product->columns;
#pragma omp simd
      for (int64_t j = 0; j < columns; j++) {
        store_bits(sums, j, size, load_bits(sums, j, size) + factor * load_bits(terms, j, size));
      }
    }
  }
}

static void dot_integers(const Product *product, size_t size) {
  for (int64_t i = 0; i < product->rows; i++) {
    for (int64_t j = 0; j < product->columns; j++) {
      uint64_t sum = 0;
      for (int64_t k = 0; k < product->depth; k++) {
        sum +=
            load_bits(product->a, i * product->a_rows.stride + k * product->a_depth.stride, size) *
            load_bits(product->b, k * product->b_depth + j * product->b_columns, size);
      }
      store_bits(product->c, i * product->c_rows.stride + j, size, sum);
    }
  }
}

static void multiply_integers(const Product *product, size_t size) {
  if (product->b_columns != 1 || product->columns == 1) {
    dot_integers(product, size);
  } else if (size == sizeof(int32_t)) {
    add_integer_rows(product, sizeof(int32_t));
  } else {
    add_integer_rows(product, size);
  }
}

/* Two tiny matrices; or a matrix and a vector, or two small ones, that whole vectors can read. */
static bool float_suits_direct_loops(const Product *product) {
  if (product->b_packed || product->finish.scale || product->finish.ceiling != 0 ||
      !is_strided(product)) {
    return false;
  }
  if (product->a_depth.stride == 1 && product->b_depth == 1 && product->depth >= DOT_DEPTH) {
    return product->rows == 1 || product->columns == 1;
  }
  if (product_is_tiny(product)) {
    return true;
  }
  bool is_small = product->rows * product->columns <= SMALL_STEPS / product->depth;
  /* Only the tiles are built for AVX-512, which reads a large b from the cache more quickly. */
  bool suits_wide_tiles = cpu_has_avx512() && product->columns >= PACKED_COLUMNS &&
                          product->columns * product->depth >= SMALL_STEPS / 2;
  return (product->rows == 1 || is_small) && !suits_wide_tiles && product->b_columns == 1 &&
         product->columns % THIN_COLUMNS == 0;
}

static ProductLoop *loop_for_floats(const Product *product) {
  bool has_runs = product->a_run >= DOT_DEPTH;
  if (float_suits_direct_loops(product)) {
    return VECTOR_SELECT(direct_float32)->multiply;
  }
  if (product->columns <= DOT_LINES && has_runs &&
      (product->b_depth == 1 || product->depth <= NARROW_DEPTH)) {
    return VECTOR_SELECT(dot_loops)->multiply_narrow;
  }
  if (product->rows <= DOT_LINES && has_runs && product->a_run == product->depth &&
      product->b_depth == 1 && !product->b_packed) {
    return VECTOR_SELECT(dot_loops)->multiply_flat;
  }
  bool is_thin =
      product->columns <= THIN_COLUMNS && product->rows < WHOLE_TILE_ROWS && !product->b_packed;
  return (is_thin ? VECTOR_SELECT(tile_loops) : VECTOR_SELECT_WIDEST(tile_loops))->multiply;
}

/* AVX-512 gains only where a tile has the rows to reuse what it loads, and fills its registers. */
static ProductLoop *loop_for_doubles(const Product *product) {
  bool is_wide = product->rows > DOT_LINES && product->columns >= WIDE_DOUBLES;
  return (is_wide ? VECTOR_SELECT_WIDEST(direct_float64) : VECTOR_SELECT(direct_float64))->multiply;
}

typedef enum { BY_FLOAT_LOOPS, BY_DOUBLE_LOOPS, BY_CHANNELS, BY_BLAS, BY_INTEGER_LOOPS } Means;

/* How the rows or the columns are shared out. */
typedef struct {
  int64_t parts;
  int64_t part_size;
} Cut;

/* At most `parts` parts, each of whole units. */
static Cut cut_into(int64_t total, int64_t unit, int64_t parts) {
  int64_t part_size = divide_up(total, parts * unit) * unit;
  return (Cut){divide_up(total, part_size), part_size};
}

static int64_t cut_start(Cut cut, int64_t part, int64_t total) {
  return part < cut.parts ? part * cut.part_size : total;
}

typedef struct {
  const Product *product;
  DType dtype;
  Means means;
  Cut rows;
  Cut columns;
} Shares;

static void multiply_share(const Shares *shares, int64_t row_part, int64_t column_part) {
  const Product *whole = shares->product;
  size_t size = dtype_size(shares->dtype);
  int64_t column = cut_start(shares->columns, column_part, whole->columns);
  Product part = product_rows(whole, size, cut_start(shares->rows, row_part, whole->rows),
                              cut_start(shares->rows, row_part + 1, whole->rows));
  part = product_columns(&part, size, column,
                         cut_start(shares->columns, column_part + 1, whole->columns));
  switch (shares->means) {
  case BY_FLOAT_LOOPS:
    (*loop_for_floats(&part))(&part);
    break;
  case BY_DOUBLE_LOOPS:
    (*loop_for_doubles(&part))(&part);
    break;
  case BY_CHANNELS:
    part.a = (const float *)part.a + column;
    VECTOR_SELECT(dot_loops)->multiply_channels(&part);
    break;
  case BY_BLAS:
    multiply_by_blas(&part, shares->dtype);
    break;
  case BY_INTEGER_LOOPS:
    multiply_integers(&part, size);
    break;
  }
}

static void multiply_shares(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Shares *shares = context;
  for (int64_t i = begin; i < end; i++) {
    multiply_share(shares, i / shares->columns.parts, i % shares->columns.parts);
  }
}

/* Rows stay with the thread that made them in the layer before, so only b may have to come from
 * another core. Packed weights do not change, and each core keeps its own copy. */
static bool is_best_cut_into_rows(const Product *product, int64_t width) {
  double b = product->b_packed ? 0 : (double)product->depth * (double)product->columns;
  double a_and_c = (double)product->rows * (double)(product->depth + product->columns);
  return product->rows >= product->columns ||
         (product->rows >= FEWEST_SHARED_ROWS * width && b <= a_and_c);
}

/* Cuts along one side, and along the other too if that leaves threads idle. */
static void share_out(const Product *product, DType dtype, Means means, double cost) {
  int64_t width = parallel_width();
  int64_t parts = width;
  bool cuts_rows = is_best_cut_into_rows(product, width);
  int64_t length = cuts_rows ? product->rows : product->columns;
  /* Each part copies the panels of b again, so it must keep enough rows to be worth that. */
  while (width > 1 && means != BY_BLAS && cost / parts > 2 * PART_NANOSECONDS &&
         length / parts > 16 * WHOLE_TILE_ROWS) {
    parts *= 2;
  }
  while (cost / parts > 2 * LONGEST_CHUNK && parts < length) {
    parts *= 2;
  }
  Shares shares = {product, dtype, means};
  if (cuts_rows) {
    shares.rows = cut_into(product->rows, 1, parts);
    shares.columns = cut_into(product->columns, PACKED_COLUMNS, parts / shares.rows.parts);
  } else {
    shares.columns = cut_into(product->columns, PACKED_COLUMNS, parts);
    shares.rows = cut_into(product->rows, 1, parts / shares.columns.parts);
  }
  parts = shares.rows.parts * shares.columns.parts;
  (means == BY_BLAS ? blas_parallel_for : parallel_for)(parts, cost / parts, multiply_shares,
                                                        &shares);
}

/* A product with nothing to sum. */
static void fill_with_bias(const Product *product, size_t size) {
  for (int64_t i = 0; i < product->rows; i++) {
    char *row = (char *)product->c + spacing_offset(product->c_rows, i) * size;
    if (product->finish.bias) {
      memcpy(row, product->finish.bias, product->columns * size);
    } else {
      memset(row, 0, product->columns * size);
    }
  }
}

/* A transposed matrix times a column is a row times that matrix, which reads it in order. */
static bool is_transposed_row(const Product *product) {
  return product->columns == 1 && product->rows > 1 && product->a_rows.stride == 1 &&
         product->c_rows.stride == 1 && finish_does_nothing(product->finish) && is_strided(product);
}

static Product transposed_row(const Product *product) {
  return (Product){.rows = 1,
                   .depth = product->depth,
                   .columns = product->rows,
                   .a = product->b,
                   .a_rows = {1},
                   .a_depth = {product->b_depth},
                   .a_run = 1,
                   .b = product->a,
                   .b_depth = product->a_depth.stride,
                   .b_columns = 1,
                   .c = product->c,
                   .c_rows = {product->rows}};
}

ProductLoop *multiply_brief_loop(const Product *product, DType dtype) {
  if (product->rows == 0 || product->columns == 0 || product->depth == 0 ||
      product_cost(product, dtype) >= SERIAL_NANOSECONDS || is_transposed_row(product)) {
    return NULL;
  }
  return dtype == DTYPE_FLOAT32   ? loop_for_floats(product)
         : dtype == DTYPE_FLOAT64 ? loop_for_doubles(product)
                                  : NULL;
}

void multiply_strided(const Product *product, DType dtype) {
  if (product->rows == 0 || product->columns == 0) {
    return;
  }
  if (product->depth == 0) {
    fill_with_bias(product, dtype_size(dtype));
    return;
  }
  Product row;
  if (is_transposed_row(product)) {
    row = transposed_row(product);
    product = &row;
  }
  ProductLoop *loop = multiply_brief_loop(product, dtype);
  if (loop) {
    loop(product);
    return;
  }
  double cost = product_cost(product, dtype);
  if (dtype == DTYPE_FLOAT64) {
    share_out(product, dtype, double_suits_blas(product) ? BY_BLAS : BY_DOUBLE_LOOPS, cost);
  } else if (dtype != DTYPE_FLOAT32) {
    share_out(product, dtype, dtype_is_integer(dtype) ? BY_INTEGER_LOOPS : BY_BLAS, cost);
  } else {
    share_out(product, dtype, float_suits_blas(product, cost) ? BY_BLAS : BY_FLOAT_LOOPS, cost);
  }
}

void multiply_depthwise(const Product *product) {
  if (product->depth == 0) {
    fill_with_bias(product, sizeof(float));
  } else if (product->rows > 0 && product->columns > 0) {
    share_out(product, DTYPE_FLOAT32, BY_CHANNELS, 4 * product_cost(product, DTYPE_FLOAT32));
  }
}

typedef struct {
  const Product *product;
  float *packed;
} Packing;

static void pack_runs(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Packing *packing = context;
  const Product *whole = packing->product;
  begin *= PACKED_COLUMNS;
  end = end * PACKED_COLUMNS < whole->columns ? end * PACKED_COLUMNS : whole->columns;
  Product part = *whole;
  part.columns = end - begin;
  part.b = (const float *)whole->b + begin * whole->b_columns;
  VECTOR_SELECT_WIDEST(tile_loops)->pack(&part, packing->packed + begin * whole->depth);
}

void multiply_pack(const Product *product, float *packed) {
  Packing packing = {product, packed};
  parallel_for((product->columns + PACKED_COLUMNS - 1) / PACKED_COLUMNS,
               3.0 * (double)product->depth, pack_runs, &packing);
}

/* Copies the rows of a side by side into `room`, multiplies there, and copies the rows of c out. */
static void multiply_gathered(const Product *product, DType dtype, char *room) {
  size_t size = dtype_size(dtype);
  Product dense = *product;
  dense.a = room;
  dense.a_rows = (Spacing){product->depth};
  dense.a_depth = (Spacing){1};
  for (int64_t i = 0; i < product->rows; i++) {
    const char *row = (const char *)product->a + spacing_offset(product->a_rows, i) * size;
    for (int64_t k = 0; k < product->depth; k += product->a_run) {
      memcpy(room, row + spacing_offset(product->a_depth, k) * size, product->a_run * size);
      room += product->a_run * size;
    }
  }
  dense.c = room;
  dense.c_rows = (Spacing){product->columns};
  multiply_strided(&dense, dtype);
  for (int64_t i = 0; i < product->rows; i++) {
    memcpy((char *)product->c + spacing_offset(product->c_rows, i) * size,
           room + i * product->columns * size, product->columns * size);
  }
}

Status multiply(const Product *product, DType dtype) {
  TRY(multiply_prepare(product, dtype));
  bool is_empty = product->rows == 0 || product->columns == 0 || product->depth == 0;
  if (dtype == DTYPE_FLOAT32 || is_empty || is_strided(product)) {
    multiply_strided(product, dtype);
    return STATUS_OK;
  }
  int64_t row_size = product->depth + product->columns;
  int64_t step = GATHERED_ELEMENTS / row_size + 1;
  step = step < product->rows ? step : product->rows;
  Tensor *room;
  TRY(tensor_create(dtype, &SHAPE(step, row_size), &room));
  for (int64_t row = 0; row < product->rows; row += step) {
    int64_t end = row + step < product->rows ? row + step : product->rows;
    Product part = product_rows(product, room->element_size, row, end);
    multiply_gathered(&part, dtype, room->data);
  }
  tensor_release(room);
  return STATUS_OK;
}
