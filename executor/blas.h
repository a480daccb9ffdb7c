/* OpenBLAS and the LAPACK inside it, loaded when first needed.
 *
 * Loading takes as long as a small model does in all, and reserves a great deal of address space.
 * Most programs never need it. */
#ifndef WHORL_EXECUTOR_BLAS_H
#define WHORL_EXECUTOR_BLAS_H

#include <cblas.h>

#include "executor/threads/parallel.h"
#include "functions/support/status.h"

/* Fortran passes all by address, and the length of each character argument last. */
typedef void LapackFactor(const int *rows, const int *columns, void *matrix, const int *stride,
                          int *pivots, int *info);
typedef void LapackCholesky(const char *triangle, const int *size, void *matrix, const int *stride,
                            int *info, size_t triangle_length);
typedef void LapackReflect(const int *rows, const int *columns, double *matrix, const int *stride,
                           double *scales, double *scratch, const int *scratch_size, int *info);
typedef void LapackUnfold(const int *rows, const int *columns, const int *reflections,
                          double *matrix, const int *stride, const double *scales, double *scratch,
                          const int *scratch_size, int *info);
typedef void LapackSingular(const char *job, const int *rows, const int *columns, double *matrix,
                            const int *stride, double *values, double *left, const int *left_stride,
                            double *right, const int *right_stride, double *scratch,
                            const int *scratch_size, int *integers, int *info, size_t job_length);
typedef void LapackEigen(const char *job, const char *triangle, const int *size, double *matrix,
                         const int *stride, double *values, double *scratch,
                         const int *scratch_size, int *integers, const int *integer_count,
                         int *info, size_t job_length, size_t triangle_length);
typedef void LapackTridiagonal(const int *size, const int *sides, double *below, double *middle,
                               double *above, double *right, const int *right_stride, int *info);
typedef void LapackLeast(const int *rows, const int *columns, const int *sides, double *matrix,
                         const int *stride, double *right, const int *right_stride, double *values,
                         const double *cutoff, int *rank, double *scratch, const int *scratch_size,
                         int *info);

/* These complex routines need real scratch too. */
typedef void LapackComplexSingular(const char *job, const int *rows, const int *columns,
                                   double *matrix, const int *stride, double *values, double *left,
                                   const int *left_stride, double *right, const int *right_stride,
                                   double *scratch, const int *scratch_size, double *reals,
                                   int *integers, int *info, size_t job_length);
typedef void LapackComplexEigen(const char *job, const char *triangle, const int *size,
                                double *matrix, const int *stride, double *values, double *scratch,
                                const int *scratch_size, double *reals, const int *real_count,
                                int *integers, const int *integer_count, int *info,
                                size_t job_length, size_t triangle_length);
typedef void LapackComplexLeast(const int *rows, const int *columns, const int *sides,
                                double *matrix, const int *stride, double *right,
                                const int *right_stride, double *values, const double *cutoff,
                                int *rank, double *scratch, const int *scratch_size, double *reals,
                                int *info);

typedef struct {
  __typeof__(cblas_sgemm) *sgemm;
  __typeof__(cblas_dgemm) *dgemm;
  __typeof__(cblas_cgemm) *cgemm;
  __typeof__(cblas_zgemm) *zgemm;
  __typeof__(cblas_dtrsm) *dtrsm;
  __typeof__(cblas_ztrsm) *ztrsm;
  LapackFactor *dgetrf;
  LapackFactor *zgetrf;
  LapackCholesky *dpotrf;
  LapackCholesky *zpotrf;
  LapackReflect *dgeqrf;
  LapackReflect *zgeqrf;
  LapackUnfold *dorgqr;
  LapackUnfold *zungqr;
  LapackSingular *dgesdd;
  LapackComplexSingular *zgesdd;
  LapackEigen *dsyevd;
  LapackComplexEigen *zheevd;
  LapackTridiagonal *dgtsv;
  LapackTridiagonal *zgtsv;
  LapackLeast *dgelss;
  LapackComplexLeast *zgelss;
  __typeof__(openblas_get_corename) *core_name;
} Blas;

/* Loads the library unless it is loaded, or says why it cannot. Any thread may call it. */
MUST_CHECK Status blas_load(void);

/* blas_load, for matrices with no size or stride above `size`, which must fit an int. */
MUST_CHECK Status blas_prepare(int64_t size);

/* parallel_for, for work that calls the routines. OpenBLAS needs a large buffer for each thread
 * that is inside it, and has only so many, so threads beyond the number of cores wait their turn.
 */
void blas_parallel_for(int64_t count, double item_cost, ParallelWork *work, void *context);

/* The routines. blas_load must have succeeded. */
const Blas *blas(void);

#endif
