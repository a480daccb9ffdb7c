/* Vectors of floats exactly as wide as a register, for loops that count their registers. */
#ifndef WHORL_EXECUTOR_VECTOR_REGISTERS_H
#define WHORL_EXECUTOR_VECTOR_REGISTERS_H

#include <stdint.h>
#include <string.h>

#if defined(WHORL_BUILDING_AVX512)
#include <immintrin.h>
enum { REGISTER_FLOATS = 16 };
#elif defined(WHORL_BUILDING_AVX2)
#include <immintrin.h>
enum { REGISTER_FLOATS = 8 };
#elif defined(__aarch64__)
#include <arm_neon.h>
enum { REGISTER_FLOATS = 4 };
#else
enum { REGISTER_FLOATS = 4 };
#endif

/* It may stand at any float's address. */
typedef float Register
    __attribute__((vector_size(REGISTER_FLOATS * sizeof(float)), aligned(4), may_alias));

/* For a function whose loops have constant counts once it is inlined, and for those loops. */
#define SPECIALIZED static inline __attribute__((always_inline))
#if defined(WHORL_SANITIZED)
#define UNROLLED /* With a check on each access, unrolled tiles take minutes to compile. */
#elif defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)") /* A count would apply before inlining. */
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

SPECIALIZED Register register_load(const float *source) {
  return *(const Register *)source;
}

SPECIALIZED void register_store(float *target, Register value) {
  *(Register *)target = value;
}

/* What a comparison gives: each lane is all ones or all zeros. */
typedef int32_t RegisterMask __attribute__((vector_size(sizeof(Register))));

SPECIALIZED Register register_select(RegisterMask mask, Register if_set, Register if_clear) {
  return (Register)((mask & (RegisterMask)if_set) | (~mask & (RegisterMask)if_clear));
}

SPECIALIZED RegisterMask register_is_nan(Register value) {
  return value != value; /* NOLINT(misc-redundant-expression) */
}

#if defined(WHORL_BUILDING_AVX512)

/* The contracts are with the same functions for AVX2, below. */

SPECIALIZED Register register_splat(float value) {
  return _mm512_set1_ps(value);
}

SPECIALIZED Register register_multiply_add(Register a, Register b, Register c) {
  return _mm512_fmadd_ps(a, b, c);
}

SPECIALIZED Register register_clamp(Register value, Register low, Register high) {
  return _mm512_min_ps(high, _mm512_max_ps(low, value));
}

SPECIALIZED __mmask16 register_first_lanes(int count) {
  __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  return _mm512_cmpgt_epi32_mask(_mm512_set1_epi32(count), lanes);
}

SPECIALIZED Register register_load_part(const float *source, int count) {
  return _mm512_maskz_loadu_ps(register_first_lanes(count), source);
}

SPECIALIZED void register_store_part(float *target, Register value, int count) {
  _mm512_mask_storeu_ps(target, register_first_lanes(count), value);
}

SPECIALIZED Register register_splat_pair(const float *source) {
  double pair;
  memcpy(&pair, source, sizeof pair);
  return _mm512_castpd_ps(_mm512_set1_pd(pair));
}

SPECIALIZED Register register_splat_four(const float *source) {
  return _mm512_broadcast_f32x4(_mm_loadu_ps(source));
}

SPECIALIZED void register_interleave(float *target, Register a, Register b) {
  __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
  register_store(target, _mm512_permutex2var_ps(a, low, b));
  register_store(target + REGISTER_FLOATS, _mm512_permutex2var_ps(a, high, b));
}

SPECIALIZED Register register_add_pairs(Register first, Register second) {
  __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
  return _mm512_permutex2var_ps(first, even, second) + _mm512_permutex2var_ps(first, odd, second);
}

#elif defined(WHORL_BUILDING_AVX2)

SPECIALIZED Register register_splat(float value) {
  return _mm256_set1_ps(value);
}

/* a * b + c. */
SPECIALIZED Register register_multiply_add(Register a, Register b, Register c) {
  return _mm256_fmadd_ps(a, b, c);
}

/* A NaN stays. */
SPECIALIZED Register register_clamp(Register value, Register low, Register high) {
  return _mm256_min_ps(high, _mm256_max_ps(low, value));
}

SPECIALIZED __m256i register_first_lanes(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/* Reads the first `count` floats, of which there may be none or too many, and zeroes the rest. */
SPECIALIZED Register register_load_part(const float *source, int count) {
  return _mm256_maskload_ps(source, register_first_lanes(count));
}

/* Writes fewer floats than a register holds. A masked store would be slow on AMD's cores. */
SPECIALIZED void register_store_part(float *target, Register value, int count) {
  __m128 part = _mm256_castps256_ps128(value);
  if (count & 4) {
    _mm_storeu_ps(target, part);
    part = _mm256_extractf128_ps(value, 1);
    target += 4;
  }
  if (count & 2) {
    _mm_storeu_si64(target, _mm_castps_si128(part));
    part = _mm_movehl_ps(part, part);
    target += 2;
  }
  if (count & 1) {
    _mm_store_ss(target, part);
  }
}

/* Lane i of the result is the sum of all lanes of values[i]. */
SPECIALIZED Register register_totals(const Register values[REGISTER_FLOATS]) {
  __m256 low =
      _mm256_hadd_ps(_mm256_hadd_ps(values[0], values[1]), _mm256_hadd_ps(values[2], values[3]));
  __m256 high =
      _mm256_hadd_ps(_mm256_hadd_ps(values[4], values[5]), _mm256_hadd_ps(values[6], values[7]));
  return _mm256_blend_ps(low, high, 0xf0) + _mm256_permute2f128_ps(low, high, 0x21);
}

/* Two adjacent floats, again and again. */
SPECIALIZED Register register_splat_pair(const float *source) {
  double pair;
  memcpy(&pair, source, sizeof pair);
  return _mm256_castpd_ps(_mm256_set1_pd(pair));
}

SPECIALIZED Register register_splat_four(const float *source) {
  return _mm256_loadu2_m128(source, source);
}

/* Pairs each lane of `a` with the same lane of `b`, in order, in two registers. */
SPECIALIZED void register_interleave(float *target, Register a, Register b) {
  __m256 low = _mm256_unpacklo_ps(a, b);
  __m256 high = _mm256_unpackhi_ps(a, b);
  register_store(target, _mm256_permute2f128_ps(low, high, 0x20));
  register_store(target + REGISTER_FLOATS, _mm256_permute2f128_ps(low, high, 0x31));
}

/* Adds up each pair that register_interleave made, in the lane that it came from. */
SPECIALIZED Register register_add_pairs(Register first, Register second) {
  __m256d halves = _mm256_castps_pd(_mm256_hadd_ps(first, second));
  return _mm256_castpd_ps(_mm256_permute4x64_pd(halves, 0xd8));
}

#else

SPECIALIZED Register register_splat(float value) {
  return (Register){value, value, value, value};
}

SPECIALIZED Register register_multiply_add(Register a, Register b, Register c) {
#ifdef __aarch64__
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

SPECIALIZED Register register_clamp(Register value, Register low, Register high) {
  return register_select(value < low, low, register_select(value > high, high, value));
}

static inline Register register_load_part(const float *source, int count) {
  Register value = {0};
  for (int i = 0; i < count && i < REGISTER_FLOATS; i++) {
    value[i] = source[i];
  }
  return value;
}

static inline void register_store_part(float *target, Register value, int count) {
  for (int i = 0; i < count && i < REGISTER_FLOATS; i++) {
    target[i] = value[i];
  }
}

SPECIALIZED Register register_totals(const Register values[REGISTER_FLOATS]) {
  Register totals = {0};
  UNROLLED for (int i = 0; i < REGISTER_FLOATS; i++) {
    totals += (Register){values[0][i], values[1][i], values[2][i], values[3][i]};
  }
  return totals;
}

SPECIALIZED Register register_splat_pair(const float *source) {
  return (Register){source[0], source[1], source[0], source[1]};
}

SPECIALIZED Register register_splat_four(const float *source) {
  return register_load(source);
}

SPECIALIZED void register_interleave(float *target, Register a, Register b) {
  register_store(target, (Register){a[0], b[0], a[1], b[1]});
  register_store(target + REGISTER_FLOATS, (Register){a[2], b[2], a[3], b[3]});
}

SPECIALIZED Register register_add_pairs(Register first, Register second) {
  return (Register){first[0], first[2], second[0], second[2]} +
         (Register){first[1], first[3], second[1], second[3]};
}

#endif

#if defined(WHORL_BUILDING_AVX512) || defined(WHORL_BUILDING_AVX2)

enum { SQUARE_FLOATS = 8 };

/* Transposes a square of floats, SQUARE_FLOATS wide. */
SPECIALIZED void transpose_square(float *target, int64_t target_stride, const float *source,
                                  int64_t source_stride) {
  UNROLLED for (int half = 0; half < 8; half += 4) {
    __m256 rows[4];
    UNROLLED for (int i = 0; i < 4; i++) {
      rows[i] = _mm256_loadu2_m128(source + (i + 4) * source_stride + half,
                                   source + i * source_stride + half);
    }
    UNROLLED for (int pair = 0; pair < 4; pair += 2) {
      __m256 upper =
          pair ? _mm256_unpackhi_ps(rows[0], rows[1]) : _mm256_unpacklo_ps(rows[0], rows[1]);
      __m256 lower =
          pair ? _mm256_unpackhi_ps(rows[2], rows[3]) : _mm256_unpacklo_ps(rows[2], rows[3]);
      float *row = target + (half + pair) * target_stride;
      _mm256_storeu_ps(row, _mm256_shuffle_ps(upper, lower, 0x44));
      _mm256_storeu_ps(row + target_stride, _mm256_shuffle_ps(upper, lower, 0xee));
    }
  }
}

#else

enum { SQUARE_FLOATS = 4 };

SPECIALIZED void transpose_square(float *target, int64_t target_stride, const float *source,
                                  int64_t source_stride) {
  UNROLLED for (int i = 0; i < REGISTER_FLOATS; i++) {
    register_store(target + i * target_stride,
                   (Register){source[i], source[source_stride + i], source[2 * source_stride + i],
                              source[3 * source_stride + i]});
  }
}

#endif

/* These touch `count` floats, or a whole register if there are enough. */

SPECIALIZED Register register_load_some(const float *source, int64_t count) {
  if (__builtin_expect(count >= REGISTER_FLOATS, 1)) {
    return register_load(source);
  }
  return register_load_part(source, (int)count);
}

SPECIALIZED void register_store_some(float *target, Register value, int64_t count) {
  if (__builtin_expect(count >= REGISTER_FLOATS, 1)) {
    register_store(target, value);
  } else {
    register_store_part(target, value, (int)count);
  }
}

#endif
