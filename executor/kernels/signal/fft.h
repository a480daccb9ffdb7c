/* The discrete Fourier transform of any length, in O(n log n) and in double precision. */
#ifndef WHORL_EXECUTOR_KERNELS_SIGNAL_FFT_H
#define WHORL_EXECUTOR_KERNELS_SIGNAL_FFT_H

#include "functions/support/tensor.h"

typedef struct {
  double re;
  double im;
} Complex;

/* Immutable, so any number of threads may use one. */
typedef struct {
  int64_t length;        /* Of the signal. */
  int64_t scratch_count; /* The Complex numbers that a transform needs besides its data. */
  int64_t points;        /* Of the complex transform: half the length of an even, real signal. */
  int64_t core;          /* Of the one that is really computed, whose factors are small. */
  const Complex *roots;
  const Complex *chirp; /* These two are NULL unless `core` differs from `points`. */
  const Complex *filter;
  const Complex *splits; /* NULL unless `points` differs from `length`. */
  Tensor *storage;       /* For the owner to release. */
} Fft;

/* `length` is positive. A real plan serves the last two functions, and another the first two. */
MUST_CHECK Status fft_plan(int64_t length, bool is_real, Fft *out_fft);

/* Each works in place on room for `length` numbers. The inverses divide by the length. */
void fft_forward(const Fft *fft, Complex *data, Complex *scratch);
void fft_inverse(const Fft *fft, Complex *data, Complex *scratch);

/* Between a signal in the real parts and the first length / 2 + 1 terms of its spectrum. */
void fft_forward_real(const Fft *fft, Complex *data, Complex *scratch);
void fft_inverse_real(const Fft *fft, Complex *data, Complex *scratch);

#endif
