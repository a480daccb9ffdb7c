/* A loop for each row of operations.def, left to the compiler to vectorise. */
#include "executor/elements/operation.h"
#include "executor/elements/scalars.h"
#include "executor/vector/philox_lanes.h"
#include "functions/support/float16.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): types and declarations take none. */

/* An element is read before it is written, so `out` may be an operand although the loop is simd. */
#define LOOP(name, Result, X, Y, element)                                                          \
  static void name(void *out, const void *xs, const void *ys, const void *zs, int64_t count) {     \
    const X *x = xs;                                                                               \
    const Y *y __attribute__((unused)) = ys;                                                       \
    const Y *z __attribute__((unused)) = zs;                                                       \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                      \
      ((Result *)out)[i] = element;                                                                \
    }                                                                                              \
  }

#define UNARY(op, Result, ...) LOOP(PASTE(op, _loop_, T), Result, T, T, PASTE(op, _, T)(x[i]))
#define BINARY(op, Result, ...)                                                                    \
  LOOP(PASTE(op, _loop_, T), Result, T, T, PASTE(op, _, T)(x[i], y[i]))
#define CAST(Result, ...) UNARY(Result##_from, Result, CHEAP)
#define UNARY_OPERANDS (((const T *)xs)[i])
#define BINARY_OPERANDS (((const T *)xs)[i], ((const T *)ys)[i])
#define APPLY(function, operands) function operands
/* One rare element sends all through the scalar function, which gives the others the same bits. */
#define MOSTLY(ARITY, op, Result, ...)                                                             \
  ARITY(op##_usually, Result, CHEAP)                                                               \
  static void PASTE(op, _loop_, T)(void *out, const void *xs, const void *ys, const void *zs,      \
                                   int64_t count) {                                                \
    int are_usual = 1;                                                                             \
    for (int64_t i = 0; i < count; i++) {                                                          \
      are_usual &= APPLY(PASTE(op, _is_usual_, T), ARITY##_OPERANDS);                              \
    }                                                                                              \
    if (are_usual) {                                                                               \
      PASTE(op, _usually_loop_, T)(out, xs, ys, zs, count);                                        \
    }                                                                                              \
    for (int64_t i = 0; !are_usual && i < count; i++) {                                            \
      ((Result *)out)[i] = APPLY(PASTE(op, _, T), ARITY##_OPERANDS);                               \
    }                                                                                              \
  }
#include "executor/elements/each_type.def"

/* Selecting only moves bits, so types of one size share a loop. */
typedef u32 __attribute__((may_alias)) Bits32;
typedef u64 __attribute__((may_alias)) Bits64;
LOOP(select_8, b8, b8, b8, (y[i] & (0 - x[i])) | (z[i] & (x[i] - 1)))
LOOP(select_32, Bits32, b8, Bits32, (y[i] & (0 - (u32)x[i])) | (z[i] & ((u32)x[i] - 1)))
LOOP(select_64, Bits64, b8, Bits64, (y[i] & (0 - (u64)x[i])) | (z[i] & ((u64)x[i] - 1)))
LOOP(select_128, c128, b8, c128, x[i] ? y[i] : z[i])

typedef _Complex float c64;
#define CONVERSIONS(name, Narrow, Wide, widen, narrow)                                             \
  LOOP(widen_##name, Wide, Narrow, Narrow, widen(x[i]))                                            \
  LOOP(narrow_##name, Narrow, Wide, Wide, narrow(x[i]))
/* NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number. */
CONVERSIONS(INT8, int8_t, i64, (i64), (int8_t))
CONVERSIONS(INT16, int16_t, i64, (i64), (int16_t))
CONVERSIONS(UINT8, uint8_t, i64, (i64), (uint8_t))
CONVERSIONS(UINT16, uint16_t, i64, (i64), (uint16_t))
CONVERSIONS(UINT32, uint32_t, i64, (i64), (uint32_t))
CONVERSIONS(FLOAT16, uint16_t, f32, float16_to_float, float16_from_float)
CONVERSIONS(BFLOAT16, uint16_t, f32, bfloat16_to_float, bfloat16_from_float)
CONVERSIONS(COMPLEX64, c64, c128, (c128), (c64))

/* A shift's distance is limited by the type's own width, so narrow types cannot be widened for it.
 */
#define DISTANCE(Narrow)                                                                           \
  (y[i] <= 0 ? 0 : y[i] < 8 * (i64)sizeof(Narrow) ? (i64)y[i] : 8 * (i64)sizeof(Narrow) - 1)
#define SHIFTS(name, Narrow)                                                                       \
  LOOP(left_shift_##name, Narrow, Narrow, Narrow, (Narrow)((u32)x[i] << DISTANCE(Narrow)))         \
  LOOP(right_shift_##name, Narrow, Narrow, Narrow, (Narrow)(x[i] >> DISTANCE(Narrow)))
/* NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number. */
SHIFTS(INT8, int8_t)
SHIFTS(INT16, int16_t)
SHIFTS(UINT8, uint8_t)
SHIFTS(UINT16, uint16_t)
SHIFTS(UINT32, uint32_t)

LOOP(unit_floats, f32, u32, u32, unit_float(x[i]))
LOOP(unit_doubles, f64, u64, u64, unit_double(x[i]))
#define NORMAL_LOOPS(T)                                                                            \
  LOOP(first_normal_##T, T, T, T, normal_##T(x[i], y[i], 0))                                       \
  LOOP(second_normal_##T, T, T, T, normal_##T(x[i], y[i], 1))
NORMAL_LOOPS(f32)
NORMAL_LOOPS(f64)

static void draw_bits(void *out, const void *xs, const void *ys, const void *zs, int64_t count) {
  const i64 *x = xs;
  const i64 *y = ys;
  const i64 *z = zs;
  int64_t i = 0;
  for (; i + PHILOX_LANES <= count; i += PHILOX_LANES) {
    random_bits_in_lanes((WordLanes *)((i64 *)out + i), (const WordLanes *)(x + i),
                         (const WordLanes *)(y + i), (const WordLanes *)(z + i));
  }
  for (; i < count; i++) {
    ((i64 *)out)[i] = random_bits(x[i], y[i], z[i]);
  }
}

/* Four vectors of partial sums hide the adder's latency, and keep the rounding error small. */
#define SUM_LOOP(T)                                                                                \
  static void sum_##T(void *total, const void *xs, const void *ys, const void *zs,                 \
                      int64_t count) {                                                             \
    typedef T Vector __attribute__((vector_size(32), aligned(sizeof(T)), may_alias));              \
    const int64_t lanes = sizeof(Vector) / sizeof(T);                                              \
    const Vector *x = xs;                                                                          \
    Vector sums[4] = {{0}};                                                                        \
    int64_t i = 0;                                                                                 \
    for (; i + 4 <= count / lanes; i += 4) {                                                       \
      sums[0] += x[i], sums[1] += x[i + 1], sums[2] += x[i + 2], sums[3] += x[i + 3];              \
    }                                                                                              \
    Vector all = (sums[0] + sums[1]) + (sums[2] + sums[3]);                                        \
    for (; i < count / lanes; i++) {                                                               \
      all += x[i];                                                                                 \
    }                                                                                              \
    T sum = 0;                                                                                     \
    for (int64_t lane = 0; lane < lanes / 2; lane++) {                                             \
      sum += all[lane] + all[lane + lanes / 2];                                                    \
    }                                                                                              \
    for (i *= lanes; i < count; i++) {                                                             \
      sum += ((const T *)xs)[i];                                                                   \
    }                                                                                              \
    (void)ys, (void)zs, *(double *)total += sum;                                                   \
  }
SUM_LOOP(f32)
SUM_LOOP(f64)

/* NOLINTEND(bugprone-macro-parentheses) */

static void fill(void *out, const void *element, size_t size, int64_t count) {
  if (size == sizeof(Bits32)) {
    Bits32 bits = *(const Bits32 *)element;
    for (int64_t i = 0; i < count; i++) {
      ((Bits32 *)out)[i] = bits;
    }
  } else if (size == sizeof(Bits64)) {
    Bits64 bits;
    memcpy(&bits, element, sizeof bits); /* A complex64 is less aligned. */
    for (int64_t i = 0; i < count; i++) {
      ((Bits64 *)out)[i] = bits;
    }
  } else if (size == 1) {
    memset(out, *(const uint8_t *)element, (size_t)count);
  } else {
    for (int64_t i = 0; i < count; i++) {
      memcpy((char *)out + (size_t)i * size, element, size);
    }
  }
}

#define CHEAP 0.08F
#define FAIR 0.4F
#define SLOW SCALAR_COST

#define TYPE_f32 DTYPE_FLOAT32
#define TYPE_f64 DTYPE_FLOAT64
#define TYPE_i32 DTYPE_INT32
#define TYPE_i64 DTYPE_INT64
#define TYPE_u64 DTYPE_UINT64
#define TYPE_b8 DTYPE_BOOL
#define TYPE_c128 DTYPE_COMPLEX128

enum { UNARY_COUNT = 1, BINARY_COUNT = 2 };

#define TEXT_NOW(...) #__VA_ARGS__
#define ROW(op, name, Result, arity, cost, prefers_loop, ...)                                      \
  {op,   PASTE(TYPE, _, T),      PASTE(TYPE, _, Result), arity,                                    \
   cost, PASTE(name, _loop_, T), TEXT_NOW(__VA_ARGS__),  prefers_loop},
#define SELECT_ROW(dtype, loop)                                                                    \
  { OP_SelectV2, dtype, dtype, 3, CHEAP, loop, "x ? y : z" }
#define CONVERSION_ROWS(narrow, wide)                                                              \
  {OP_Cast, DTYPE_##narrow, DTYPE_##wide, 1, FAIR, widen_##narrow}, {                              \
    OP_Cast, DTYPE_##wide, DTYPE_##narrow, 1, FAIR, narrow_##narrow                                \
  }
#define SHIFT_ROW(op, dtype, loop)                                                                 \
  { op, dtype, dtype, 2, FAIR, loop }
#define SHIFT_ROWS(narrow)                                                                         \
  SHIFT_ROW(OP_LeftShift, DTYPE_##narrow, left_shift_##narrow),                                    \
      SHIFT_ROW(OP_RightShift, DTYPE_##narrow, right_shift_##narrow)
#define NORMAL_ROW(op, T, loop, expression)                                                        \
  { op, TYPE_##T, TYPE_##T, 2, 4 * FAIR, loop, expression }
#define NORMAL_ROWS(T)                                                                             \
  NORMAL_ROW(OP_FirstNormal, T, first_normal_##T, "normal_" #T "(x, y, 0)"),                       \
      NORMAL_ROW(OP_SecondNormal, T, second_normal_##T, "normal_" #T "(x, y, 1)")

static const Operation operations[] = {
#define UNARY(op, Result, cost, ...) ROW(OP_##op, op, Result, 1, cost, false, __VA_ARGS__)
#define BINARY(op, Result, cost, ...) ROW(OP_##op, op, Result, 2, cost, false, __VA_ARGS__)
#define CAST(Result, ...) ROW(OP_Cast, Result##_from, Result, 1, CHEAP, false, __VA_ARGS__)
#define MOSTLY(ARITY, op, Result, test, usual, rare)                                               \
  ROW(OP_##op, op, Result, ARITY##_COUNT, 3 * FAIR, true, (test) ? (usual) : (rare))
#include "executor/elements/each_type.def"
    SELECT_ROW(DTYPE_BOOL, select_8),
    SELECT_ROW(DTYPE_FLOAT32, select_32),
    SELECT_ROW(DTYPE_INT32, select_32),
    SELECT_ROW(DTYPE_FLOAT64, select_64),
    SELECT_ROW(DTYPE_INT64, select_64),
    SELECT_ROW(DTYPE_UINT64, select_64),
    SELECT_ROW(DTYPE_COMPLEX128, select_128),
    CONVERSION_ROWS(INT8, INT64),
    CONVERSION_ROWS(INT16, INT64),
    CONVERSION_ROWS(UINT8, INT64),
    CONVERSION_ROWS(UINT16, INT64),
    CONVERSION_ROWS(UINT32, INT64),
    CONVERSION_ROWS(FLOAT16, FLOAT32),
    CONVERSION_ROWS(BFLOAT16, FLOAT32),
    CONVERSION_ROWS(COMPLEX64, COMPLEX128),
    SHIFT_ROWS(INT8),
    SHIFT_ROWS(INT16),
    SHIFT_ROWS(UINT8),
    SHIFT_ROWS(UINT16),
    SHIFT_ROWS(UINT32),
    {OP_RandomBits, DTYPE_INT64, DTYPE_INT64, 3, SLOW, draw_bits, "random_bits(x, y, z)", true},
    {OP_UnitFloat, DTYPE_INT32, DTYPE_FLOAT32, 1, CHEAP, unit_floats, "unit_float(x)"},
    {OP_UnitDouble, DTYPE_INT64, DTYPE_FLOAT64, 1, CHEAP, unit_doubles, "unit_double(x)"},
    NORMAL_ROWS(f32),
    NORMAL_ROWS(f64),
    {OP_Sum, DTYPE_FLOAT32, DTYPE_FLOAT64, 1, CHEAP, sum_f32},
    {OP_Sum, DTYPE_FLOAT64, DTYPE_FLOAT64, 1, CHEAP, sum_f64},
};

const ElementLoops VECTOR_NAME(element_loops) = {operations, COUNT_OF(operations), fill};
