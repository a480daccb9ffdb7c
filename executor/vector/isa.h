/* Vector code is written once, with the compiler's vector types, and each source file in this
 * folder is compiled twice: for any CPU, and for AVX2 with FMA. A file exports a table of inner
 * loops, which take pointers and counts, allocate nothing and cannot fail:
 *
 *   VECTOR_DECLARE(SumLoops, sum_loops);                     in its header
 *   const SumLoops VECTOR_NAME(sum_loops) = {...};           in the file
 *   VECTOR_SELECT(sum_loops)->add_rows(...)                  in a kernel
 *
 * The few files that cmake/Library.cmake lists are compiled for AVX-512 too. Their tables are
 * chosen with VECTOR_SELECT_WIDEST. */
#ifndef WHORL_EXECUTOR_VECTOR_ISA_H
#define WHORL_EXECUTOR_VECTOR_ISA_H

#include <stdbool.h>

/* Whether the CPU has AVX2 and FMA, and WHORL_BASELINE=1 does not forbid them. */
bool cpu_has_avx2(void);

/* Whether it also has AVX-512, and WHORL_AVX512=0 does not forbid that. */
bool cpu_has_avx512(void);

#if defined(WHORL_BUILDING_AVX512)
#define VECTOR_NAME(name) name##_avx512
#elif defined(WHORL_BUILDING_AVX2)
#define VECTOR_NAME(name) name##_avx2
#else
#define VECTOR_NAME(name) name##_baseline
#endif

#ifdef WHORL_HAS_AVX2
#define VECTOR_DECLARE(Loops, name) extern const Loops name##_baseline, name##_avx2, name##_avx512
#define VECTOR_SELECT(name) (cpu_has_avx2() ? &name##_avx2 : &name##_baseline)
#define VECTOR_SELECT_WIDEST(name) (cpu_has_avx512() ? &name##_avx512 : VECTOR_SELECT(name))
#else
#define VECTOR_DECLARE(Loops, name) extern const Loops name##_baseline
#define VECTOR_SELECT(name) (&name##_baseline)
#define VECTOR_SELECT_WIDEST(name) (&name##_baseline)
#endif

#endif
