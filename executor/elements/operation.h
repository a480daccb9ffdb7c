/* Element-wise operations as data: for one op on one type, its loop, its cost and its C. */
#ifndef WHORL_EXECUTOR_ELEMENTS_OPERATION_H
#define WHORL_EXECUTOR_ELEMENTS_OPERATION_H

#include "executor/vector/isa.h"
#include "functions/ops/op.h"

/* out[i] = f(x[i], y[i], z[i]), of which f may ignore the last ones. `out` may be an operand. */
typedef void ElementLoop(void *out, const void *x, const void *y, const void *z, int64_t count);

/* The cost of an operation that calls a library for each element, or is as slow. */
#define SCALAR_COST 6.0F

typedef struct {
  Op op;
  DType operand; /* For SelectV2, that of its two choices. */
  DType result;
  int arity;
  float cost; /* Nanoseconds for an element, roughly. */
  ElementLoop *loop;
  const char *expression; /* In x, y and z; NULL if the native tier must call the loop. */
  bool prefers_loop;      /* On many elements, no compiler makes as much of the expression. */
} Operation;

typedef struct {
  const Operation *operations;
  int count;
  /* Repeats one element of 1, 2, 4, 8 or 16 bytes. */
  void (*fill)(void *out, const void *element, size_t size, int64_t count);
} ElementLoops;

/* The computing types' operations, which include Sum: it adds its operands to the double at `out`.
 */
VECTOR_DECLARE(ElementLoops, element_loops);

/* The type in which elements of `dtype` are computed: float32 for the halves, int64 for the other
 * narrow integers and complex128 for complex64. */
DType dtype_computed(DType dtype);

/* The operation for `op` on a computing type, or NULL. `result` matters only to Cast, which also
 * exists between each narrow type and its computing type. Shifts exist for every integer type. */
const Operation *operation_find(Op op, DType operand, DType result);

/* Whether it works on floats, and may keep a loop that holds it from using this CPU's vectors. */
bool operation_lacks_vectors(const Operation *operation);

/* Its position in machine/scalar_instructions.def, or -1. */
int operation_scalar_row(const Operation *operation);

/* What an operation demands of its second operand. */
typedef enum { GUARD_NONE, GUARD_NOT_ZERO, GUARD_NOT_NEGATIVE } Guard;
Guard operation_guard(Op op, DType operand);

/* The failure for an operand that breaks the guard. */
MUST_CHECK Status guard_failure(Guard guard);

#endif
