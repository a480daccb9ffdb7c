/* A function for each row of operations.def: AddV2_f32(x, y), Neg_i32(x), f64_from_i32(x). */
#ifndef WHORL_EXECUTOR_ELEMENTS_SCALARS_H
#define WHORL_EXECUTOR_ELEMENTS_SCALARS_H

#include "executor/vector/angle_math.h"

#define PASTE_NOW(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_NOW(a, b, c)

#define UNARY(op, Result, cost, ...)                                                               \
  ALWAYS_INLINE Result PASTE(op, _, T)(T x) {                                                      \
    return __VA_ARGS__;                                                                            \
  }
#define BINARY(op, Result, cost, ...)                                                              \
  ALWAYS_INLINE Result PASTE(op, _, T)(T x, T y) {                                                 \
    return __VA_ARGS__;                                                                            \
  }
#define CAST(Result, ...) UNARY(Result##_from, Result, CHEAP, __VA_ARGS__)
#define MOSTLY(ARITY, op, Result, test, usual, rare)                                               \
  ARITY(op##_is_usual, int, CHEAP, test)                                                           \
  ARITY(op##_usually, Result, CHEAP, usual)                                                        \
  ARITY(op, Result, CHEAP, (test) ? (usual) : (rare))
#include "executor/elements/each_type.def"

#endif
