/* Direct products of float64. */
#include "executor/vector/math.h"
#include "executor/vector/registers.h"

typedef double Element;
typedef double Vector __attribute__((vector_size(sizeof(Register)), aligned(8), may_alias));

#define fused_element multiply_add_f64

#if defined(WHORL_BUILDING_AVX512)

#define fused _mm512_fmadd_pd

SPECIALIZED Vector add_pairs(Vector first, Vector second) {
  __m512i even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
  return _mm512_permutex2var_pd(first, even, second) +
         _mm512_permutex2var_pd(first, even + 1, second);
}

SPECIALIZED Vector totals_of(const Vector values[8]) {
  return add_pairs(add_pairs(add_pairs(values[0], values[1]), add_pairs(values[2], values[3])),
                   add_pairs(add_pairs(values[4], values[5]), add_pairs(values[6], values[7])));
}

#elif defined(WHORL_BUILDING_AVX2)

#define fused _mm256_fmadd_pd

SPECIALIZED Vector totals_of(const Vector values[4]) {
  __m256d low = _mm256_hadd_pd(values[0], values[1]);
  __m256d high = _mm256_hadd_pd(values[2], values[3]);
  return _mm256_blend_pd(low, high, 0xc) + _mm256_permute2f128_pd(low, high, 0x21);
}

#else

SPECIALIZED Vector fused(Vector a, Vector b, Vector c) {
  return (Vector){fused_element(a[0], b[0], c[0]), fused_element(a[1], b[1], c[1])};
}

SPECIALIZED Vector totals_of(const Vector values[2]) {
  return (Vector){values[0][0], values[1][0]} + (Vector){values[0][1], values[1][1]};
}

#endif

#include "executor/vector/direct/template.h"

const DirectLoops VECTOR_NAME(direct_float64) = {multiply, multiply_many};
