/* Runs a nest a point at a time, which for a few points is quicker than entering a vector loop.
 * There is a runner for copies, for sums, and for each operation that has a scalar instruction. */
#include "executor/elements/scalars.h"
#include "executor/nests/runners.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): types take none. */

#define RUNNER(name, Result, T, ...)                                                               \
  static void name(const Nest *nest, Register *registers) {                                        \
    const Route *routes = nest->routes;                                                            \
    Result *outs = (Result *)route_data(&routes[0], registers);                                    \
    const T *xs = (T *)route_data(&routes[1], registers);                                          \
    const T *ys = (T *)route_data(&routes[2], registers);                                          \
    const int32_t *out_at = routes[0].starts;                                                      \
    const int32_t *x_at = routes[1].starts;                                                        \
    const int32_t *y_at = routes[2].starts;                                                        \
    for (int32_t point = 0, count = nest->count; point < count; point++) {                         \
      Result *out = &outs[out_at[point]];                                                          \
      const T *x = &xs[x_at[point]];                                                               \
      const T *y __attribute__((unused)) = &ys[y_at[point]];                                       \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  }

#define UNARY(op, T, Result) RUNNER(run_##op##_##T, Result, T, *out = op##_##T(*x))
#define BINARY(op, T, Result) RUNNER(run_##op##_##T, Result, T, *out = op##_##T(*x, *y))
#define DIVISION BINARY
#define COMPARISON BINARY
#include "executor/machine/scalar_instructions.def"

#define COPY(T) RUNNER(copy_##T, T, T, memcpy(out, x, sizeof *x))
COPY(b8)
COPY(u32)
COPY(u64)

#define SUM(name, T, term)                                                                         \
  RUNNER(                                                                                          \
      name##_##T, T, T, ptrdiff_t k = 0; T sum = term;                                             \
      for (k = 1; k < nest->depth; k++) { sum += term; } *out = sum)
#define SUMS(T)                                                                                    \
  SUM(sum, T, x[k * nest->maps[1].step])                                                           \
  SUM(dot, T, x[k * nest->maps[1].step] * y[k * nest->maps[2].step])
SUMS(f32)
SUMS(f64)

RUNNER(
    any_truth, b8, b8, b8 any = 0;
    for (ptrdiff_t k = 0; k < nest->depth; k++) { any |= x[k * nest->maps[1].step]; } *out = any)

/* NOLINTEND(bugprone-macro-parentheses) */

static NestRunner *runner_of(const Operation *operation) {
  static NestRunner *const runners[] = {
#define UNARY(op, T, Result) run_##op##_##T,
#define BINARY UNARY
#define DIVISION UNARY
#define COMPARISON UNARY
#include "executor/machine/scalar_instructions.def"
  };
  int row = operation_scalar_row(operation);
  return row < 0 ? NULL : runners[row];
}

NestRunner *find_point_runner(const Nest *nest) {
  DType dtype = nest->maps[0].dtype;
  if (nest->kind == NEST_APPLY && nest->operation) {
    return runner_of(nest->operation);
  }
  if (nest->kind == NEST_APPLY) {
    return dtype == DTYPE_BOOL ? copy_b8 : dtype_size(dtype) == sizeof(u32) ? copy_u32 : copy_u64;
  }
  if (nest->kind == NEST_FOLD && nest->combine->op == OP_LogicalOr && !nest->operation &&
      nest->count == 1) {
    return any_truth;
  }
  if (nest->kind != NEST_FOLD || nest->combine->op != OP_AddV2 || !dtype_is_floating(dtype)) {
    return NULL;
  }
  if (nest->operation) {
    return dtype == DTYPE_FLOAT32 ? dot_f32 : dot_f64;
  }
  return dtype == DTYPE_FLOAT32 ? sum_f32 : sum_f64;
}
