/* Loop nests: how the interpreter and the native tier both compute on small tensors.
 *
 * A nest visits each point p of a small box. Each operand has an affine index map, which turns p
 * into the position of an element. So one nest also slices, transposes and broadcasts what it reads
 * and writes. No point reads what another point writes, except in a scatter, so the points may be
 * taken in any order. The order of a fold is fixed, which gives both tiers the same bits. */
#ifndef WHORL_EXECUTOR_NESTS_NEST_H
#define WHORL_EXECUTOR_NESTS_NEST_H

#include "executor/elements/operation.h"
#include "executor/machine/register.h"
#include "executor/vector/product_loops.h"

enum { NEST_MOST_AXES = 6, NEST_MOST_POINTS = 512, NEST_MOST_OPERANDS = 4 };

/* How an operand's register leads to its elements. */
typedef enum {
  BASE_SCALAR,  /* It holds the only one. */
  BASE_ADDRESS, /* It holds their address: that of a slot of the frame, or of a list's row. */
  BASE_TENSOR,  /* It holds a tensor. */
} Base;

typedef struct {
  int32_t index; /* The register. */
  Base base;
  DType dtype;
  int32_t offset;
  int32_t strides[NEST_MOST_AXES];
  int32_t step; /* From one term of a fold to the next. */
} IndexMap;

typedef enum {
  NEST_APPLY,   /* out[p] = operation(x[p], y[p], z[p]) */
  NEST_FOLD,    /* out[p] = combine over k < depth, from the left, of operation(x[p,k], y[p,k]) */
  NEST_GATHER,  /* out[p] = x[p + y[p]] */
  NEST_SCATTER, /* out[p + y[p]] = combine(out[p + y[p]], x[p]), for each p in order */
  NEST_PRODUCT, /* out = x y, by the loops of matrix products; z is y packed, or is left out */
} NestKind;

/* The interpreter's way through an operand: rows of one length, which start anywhere. */
typedef struct {
  int32_t index;
  Base base;
  int32_t offset; /* In bytes. */
  int32_t size;   /* Of an element. */
  int32_t length;
  int32_t stride;
  int32_t row_count;
  bool is_dense; /* One row with a stride of 1. */
  const int32_t *starts;
} Route;

typedef struct Nest Nest;

/* Does the work in the interpreter. It cannot fail: whoever made the nest has checked its indices
 * and divisors. */
typedef void NestRunner(const Nest *nest, Register *registers);

struct Nest {
  NestKind kind;
  int rank; /* No axis has a size of 1. */
  int32_t dims[NEST_MOST_AXES];
  int32_t depth;
  const Operation *operation; /* NULL passes x on. A fold's is NULL or Mul. */
  const Operation *combine;   /* For a scatter, NULL overwrites. */
  const Product *product;     /* All but its addresses. Its maps say only where operands begin. */
  int operand_count;
  IndexMap maps[NEST_MOST_OPERANDS]; /* Of out, x, y and z. The y that is added is an int32. */

  /* nest_prepare sets these. */
  NestRunner *run;
  ProductLoop *multiply; /* Or NULL if a product chooses its means as it runs. */
  int32_t count;         /* Of points. */
  Route routes[NEST_MOST_OPERANDS];
};

/* Plans the interpreter's work. The plan lives in `arena`. */
MUST_CHECK Status nest_prepare(Arena *arena, Nest *nest);

/* Does the work of a product, or of an operation on dense operands, from their first elements. */
void nest_run_loops(const Nest *nest, void *out, void *const *operands);

#endif
