/* Runs a nest a row at a time. Operands that are not dense are first laid out in a row, so that the
 * vector loops of executor/elements/ do the arithmetic. */
#include "executor/kernels/math/multiply.h"
#include "executor/nests/runners.h"

typedef struct {
  _Alignas(64) char bytes[NEST_MOST_POINTS * sizeof(Register)];
} Scratch;

/* Copies between the elements on a route and a dense row of them. The size is a constant wherever
 * this is inlined. */
ALWAYS_INLINE void move_sized(const Route *route, char *spread, char *dense, int size, bool reads) {
  const int32_t *starts = route->starts;
  int32_t length = route->length;
  ptrdiff_t stride = (ptrdiff_t)route->stride * size;
  for (int32_t row = 0, rows = route->row_count; row < rows; row++, dense += length * size) {
    char *at = spread + (ptrdiff_t)starts[row] * size;
    if (length == 1) {
      copy_scalar(reads ? dense : at, reads ? at : dense, size);
    } else if (stride == size) {
      memmove(reads ? dense : at, reads ? at : dense, (size_t)length * size);
    } else if (stride == 0) {
      Register element;
      copy_scalar(&element, at, size);
#pragma omp simd
      for (int32_t i = 0; i < length; i++) {
        copy_scalar(dense + i * size, &element, size);
      }
    } else {
      for (int32_t i = 0; i < length; i++, at += stride) {
        copy_scalar(reads ? dense + i * size : at, reads ? at : dense + i * size, size);
      }
    }
  }
}

ALWAYS_INLINE void move(const Route *route, char *spread, char *dense, bool reads) {
  if (route->size == 8) {
    move_sized(route, spread, dense, 8, reads);
  } else if (route->size == 4) {
    move_sized(route, spread, dense, 4, reads);
  } else {
    move_sized(route, spread, dense, 1, reads);
  }
}

static void read_route(const Route *route, char *spread, char *dense) {
  move(route, spread, dense, true);
}

static void write_route(const Route *route, char *spread, char *dense) {
  move(route, spread, dense, false);
}

/* Gives the operand's elements in a row, where they lie or in `scratch`. */
static inline char *laid_out(const Route *route, char *data, Scratch *scratch) {
  if (route->is_dense) {
    return data;
  }
  read_route(route, data, scratch->bytes);
  return scratch->bytes;
}

#define DATA_OF(nest, registers)                                                                   \
  {                                                                                                \
    route_data(&(nest)->routes[0], registers), route_data(&(nest)->routes[1], registers),          \
        route_data(&(nest)->routes[2], registers), route_data(&(nest)->routes[3], registers)       \
  }

void nest_run_loops(const Nest *nest, void *out, void *const *operands) {
  if (nest->kind != NEST_PRODUCT) {
    nest->operation->loop(out, operands[0], operands[1], operands[2], nest->count);
    return;
  }
  Product product = *nest->product;
  product.c = out;
  product.a = operands[0];
  product.b = operands[1];
  product.b_packed = nest->operand_count == NEST_MOST_OPERANDS ? operands[2] : NULL;
  if (nest->multiply) {
    nest->multiply(&product);
  } else {
    multiply_strided(&product, nest->maps[0].dtype);
  }
}

void run_dense(const Nest *nest, Register *registers) {
  void *data[] = DATA_OF(nest, registers);
  nest_run_loops(nest, data[0], data + 1);
}

void run_apply(const Nest *nest, Register *registers) {
  char *data[] = DATA_OF(nest, registers);
  Scratch scratch[NEST_MOST_OPERANDS];
  const Route *routes = nest->routes;
  char *rows[NEST_MOST_OPERANDS] = {routes[0].is_dense ? data[0] : scratch[0].bytes};
  if (nest->operation) {
    for (int i = 1; i < nest->operand_count; i++) {
      rows[i] = laid_out(&routes[i], data[i], &scratch[i]);
    }
    nest->operation->loop(rows[0], rows[1], rows[2], rows[3], nest->count);
  } else if (routes[0].is_dense) {
    read_route(&routes[1], data[1], rows[0]);
  } else {
    rows[0] = laid_out(&routes[1], data[1], &scratch[1]);
  }
  if (!routes[0].is_dense) {
    write_route(&routes[0], data[0], rows[0]);
  }
}

void run_fold(const Nest *nest, Register *registers) {
  char *data[] = DATA_OF(nest, registers);
  Scratch scratch[NEST_MOST_OPERANDS];
  const Route *routes = nest->routes;
  char *total = routes[0].is_dense ? data[0] : scratch[0].bytes;
  for (int32_t k = 0; k < nest->depth; k++) {
    char *rows[NEST_MOST_OPERANDS] = {0};
    for (int i = 1; i < nest->operand_count; i++) {
      char *term = data[i] + (ptrdiff_t)k * nest->maps[i].step * routes[i].size;
      rows[i] = laid_out(&routes[i], term, &scratch[i]);
    }
    if (nest->operation) {
      nest->operation->loop(scratch[1].bytes, rows[1], rows[2], NULL, nest->count);
      rows[1] = scratch[1].bytes;
    }
    if (k == 0) {
      memcpy(total, rows[1], (size_t)nest->count * routes[0].size);
    } else {
      nest->combine->loop(total, total, rows[1], NULL, nest->count);
    }
  }
  if (!routes[0].is_dense) {
    write_route(&routes[0], data[0], total);
  }
}

void run_truth_fold(const Nest *nest, Register *registers) {
  char *data[] = DATA_OF(nest, registers);
  u64 flip = nest->combine->op == OP_LogicalAnd ? ~(u64)0 : 0; /* All is "not any not". */
  for (int32_t first = 0; first < nest->count; first += sizeof(u64)) {
    u64 any = 0;
    for (int32_t k = 0; k < nest->depth; k++) {
      u64 word;
      memcpy(&word, data[1] + first + (ptrdiff_t)k * nest->maps[1].step, sizeof word);
      any |= word ^ flip;
    }
    any ^= flip;
    memcpy(data[0] + first, &any, sizeof any);
  }
}

void run_indexed(const Nest *nest, Register *registers) {
  char *data[] = DATA_OF(nest, registers);
  const Route *routes = nest->routes;
  int32_t size = routes[0].size;
  int32_t length = routes[0].length;
  for (int32_t row = 0; row < routes[0].row_count; row++) {
    ptrdiff_t shift = ((const int32_t *)data[2])[routes[2].starts[row]];
    char *to = data[0] + (routes[0].starts[row] + (nest->kind == NEST_SCATTER ? shift : 0)) * size;
    char *from = data[1] + (routes[1].starts[row] + (nest->kind == NEST_GATHER ? shift : 0)) * size;
    if (nest->combine) {
      nest->combine->loop(to, to, from, NULL, length);
    } else if (length == 1) {
      copy_scalar(to, from, size);
    } else {
      memcpy(to, from, (size_t)length * size);
    }
  }
}
