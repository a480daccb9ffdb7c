/* Stockham's form of the fast Fourier transform, which needs no reordering: each pass splits off
 * one factor of the length, reading one array and writing another.
 *
 * A length with a large prime factor becomes a convolution of a power-of-two length (Bluestein). A
 * real signal of even length is transformed as half as many complex numbers. */
#include "executor/kernels/signal/fft.h"

#include <math.h>

enum { LARGEST_RADIX = 31 };

static inline Complex add(Complex a, Complex b) {
  return (Complex){a.re + b.re, a.im + b.im};
}

static inline Complex subtract(Complex a, Complex b) {
  return (Complex){a.re - b.re, a.im - b.im};
}

static inline Complex multiply(Complex a, Complex b) {
  return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static inline Complex times_minus_i(Complex a) {
  return (Complex){a.im, -a.re};
}

/* The conjugate of `a`, times `factor`. */
static inline Complex reflect(Complex a, double factor) {
  return (Complex){a.re * factor, -a.im * factor};
}

/* exp(-2 pi i k / n), exact at the quarter turns. */
static Complex root_of_unity(int64_t k, int64_t n) {
  static const Complex quarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  double angle = -M_PI_2 * (double)(4 * k % n) / (double)n;
  return multiply(quarters[4 * k / n % 4], (Complex){cos(angle), sin(angle)});
}

/* The factor that the next pass takes, or 0 if all are too large. */
static int next_radix(int64_t length) {
  if (length % 4 == 0) {
    return 4;
  }
  for (int radix = 2; radix <= LARGEST_RADIX; radix++) {
    if (length % radix == 0) {
      return radix;
    }
  }
  return 0;
}

/* One pass over `stride` interleaved sequences, each of which it cuts into runs of `span`. */
typedef struct {
  const Complex *roots;
  int64_t span;
  int64_t stride;
} Pass;

static void pass_of_four(Pass pass, const Complex *restrict source, Complex *restrict target) {
  int64_t stride = pass.stride;
  int64_t gap = pass.span * stride;
  for (int64_t p = 0; p < pass.span; p++) {
    Complex first = pass.roots[p * stride];
    Complex second = pass.roots[2 * p * stride];
    Complex third = pass.roots[3 * p * stride];
    const Complex *x = source + p * stride;
    Complex *y = target + 4 * p * stride;
    for (int64_t q = 0; q < stride; q++) {
      Complex even_sum = add(x[q], x[q + 2 * gap]);
      Complex even_difference = subtract(x[q], x[q + 2 * gap]);
      Complex odd_sum = add(x[q + gap], x[q + 3 * gap]);
      Complex odd_difference = times_minus_i(subtract(x[q + gap], x[q + 3 * gap]));
      y[q] = add(even_sum, odd_sum);
      y[q + stride] = multiply(add(even_difference, odd_difference), first);
      y[q + 2 * stride] = multiply(subtract(even_sum, odd_sum), second);
      y[q + 3 * stride] = multiply(subtract(even_difference, odd_difference), third);
    }
  }
}

static void pass_of_any(Pass pass, int radix, const Complex *restrict source,
                        Complex *restrict target) {
  int64_t stride = pass.stride;
  int64_t gap = pass.span * stride;
  for (int k = 0; k < radix; k++) {
    Complex weights[LARGEST_RADIX];
    for (int j = 0; j < radix; j++) {
      weights[j] = pass.roots[j * k % radix * gap];
    }
    for (int64_t p = 0; p < pass.span; p++) {
      Complex twiddle = pass.roots[k * p * stride];
      const Complex *x = source + p * stride;
      Complex *y = target + (radix * p + k) * stride;
      for (int64_t q = 0; q < stride; q++) {
        Complex sum = x[q];
        for (int j = 1; j < radix; j++) {
          sum = add(sum, multiply(x[q + j * gap], weights[j]));
        }
        y[q] = multiply(sum, twiddle);
      }
    }
  }
}

static void transform_core(const Fft *fft, Complex *data, Complex *spare) {
  Complex *source = data;
  Complex *target = spare;
  for (Pass pass = {fft->roots, fft->core, 1}; pass.span > 1;) {
    int radix = next_radix(pass.span);
    pass.span /= radix;
    if (radix == 4) {
      pass_of_four(pass, source, target);
    } else {
      pass_of_any(pass, radix, source, target);
    }
    pass.stride *= radix;
    Complex *written = target;
    target = source;
    source = written;
  }
  if (source != data) {
    memcpy(data, source, (size_t)fft->core * sizeof *data);
  }
}

void fft_forward(const Fft *fft, Complex *data, Complex *scratch) {
  if (!fft->chirp) {
    transform_core(fft, data, scratch);
    return;
  }
  for (int64_t i = 0; i < fft->core; i++) {
    scratch[i] = i < fft->points ? multiply(data[i], fft->chirp[i]) : (Complex){0, 0};
  }
  transform_core(fft, scratch, scratch + fft->core);
  for (int64_t i = 0; i < fft->core; i++) {
    scratch[i] = reflect(multiply(scratch[i], fft->filter[i]), 1);
  }
  transform_core(fft, scratch, scratch + fft->core);
  for (int64_t i = 0; i < fft->points; i++) {
    data[i] = multiply(reflect(scratch[i], 1 / (double)fft->core), fft->chirp[i]);
  }
}

/* The inverse is the forward transform between two conjugations. */
void fft_inverse(const Fft *fft, Complex *data, Complex *scratch) {
  for (int64_t i = 0; i < fft->points; i++) {
    data[i].im = -data[i].im;
  }
  fft_forward(fft, data, scratch);
  double scale = 1 / (double)fft->points;
  for (int64_t i = 0; i < fft->points; i++) {
    data[i] = reflect(data[i], scale);
  }
}

/* Turns the spectrum of (even samples + i odd samples) into that of all samples, or back. Terms k
 * and points - k depend on each other alone. */
static void recombine(const Fft *fft, Complex *data, bool is_inverse) {
  for (int64_t k = 0; k <= fft->points / 2; k++) {
    Complex own = {data[k].re / 2, data[k].im / 2};
    Complex mirrored = reflect(data[fft->points - k], 0.5);
    Complex turn = times_minus_i(fft->splits[k]);
    Complex even = add(own, mirrored);
    Complex odd = multiply(subtract(own, mirrored), is_inverse ? reflect(turn, 1) : turn);
    data[k] = add(even, odd);
    data[fft->points - k] = reflect(subtract(even, odd), 1);
  }
}

void fft_forward_real(const Fft *fft, Complex *data, Complex *scratch) {
  for (int64_t i = 0; i < fft->points; i++) {
    data[i] =
        fft->splits ? (Complex){data[2 * i].re, data[2 * i + 1].re} : (Complex){data[i].re, 0};
  }
  fft_forward(fft, data, scratch);
  if (fft->splits) {
    data[fft->points] = data[0];
    recombine(fft, data, false);
  }
}

void fft_inverse_real(const Fft *fft, Complex *data, Complex *scratch) {
  data[0].im = 0;
  if (!fft->splits) {
    for (int64_t k = 1; k <= fft->length / 2; k++) {
      data[fft->length - k] = reflect(data[k], 1);
    }
    fft_inverse(fft, data, scratch);
    return;
  }
  data[fft->points].im = 0;
  recombine(fft, data, true);
  fft_inverse(fft, data, scratch);
  for (int64_t i = fft->points - 1; i >= 0; i--) {
    data[2 * i + 1].re = data[i].im;
    data[2 * i].re = data[i].re;
  }
}

static int64_t core_length(int64_t points) {
  int64_t rest = points;
  for (int radix = next_radix(rest); radix > 0; radix = next_radix(rest)) {
    rest /= radix;
  }
  if (rest == 1) {
    return points;
  }
  int64_t core = 1;
  while (core < 2 * points - 1) {
    core *= 2;
  }
  return core;
}

/* Fills zeroed room for the chirp, the filter, and as much again to transform the filter in. */
static void plan_convolution(Fft *fft, Complex *chirp) {
  Complex *filter = chirp + fft->points;
  int64_t square = 0;
  for (int64_t k = 0; k < fft->points; k++) {
    chirp[k] = root_of_unity(square, 2 * fft->points);
    filter[k] = reflect(chirp[k], 1);
    filter[(fft->core - k) % fft->core] = filter[k];
    square = (square + 2 * k + 1) % (2 * fft->points);
  }
  transform_core(fft, filter, filter + fft->core);
  fft->chirp = chirp;
  fft->filter = filter;
}

Status fft_plan(int64_t length, bool is_real, Fft *out_fft) {
  int64_t points = is_real && length % 2 == 0 ? length / 2 : length;
  int64_t core = core_length(points);
  int64_t split_count = points < length ? points / 2 + 1 : 0;
  int64_t convolution_count = core > points ? points + 2 * core : 0;
  Fft fft = {length, core > points ? 2 * core : core, points, core};
  TRY(tensor_create_zeroed(DTYPE_COMPLEX128, &SHAPE(core + split_count + convolution_count),
                           &fft.storage));
  Complex *roots = fft.storage->data;
  Complex *splits = roots + core;
  for (int64_t k = 0; k < core; k++) {
    roots[k] = root_of_unity(k, core);
  }
  for (int64_t k = 0; k < split_count; k++) {
    splits[k] = root_of_unity(k, length);
  }
  fft.roots = roots;
  fft.splits = split_count > 0 ? splits : NULL;
  if (convolution_count > 0) {
    plan_convolution(&fft, splits + split_count);
  }
  *out_fft = fft;
  return STATUS_OK;
}
