/* Direct products of float64. */
#include "executor/vector/math.h"
#include "executor/vector/registers.h"

typedef double Element;
typedef double Vector __attribute__((vector_size(sizeof(Register)), aligned(8), may_alias));

#define fused_element multiply_add_f64

#ifdef WHORL_BUILDING_AVX2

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

const DirectLoops VECTOR_NAME(direct_float64) = {multiply};
