/* In one dimension, pixels d and taps g give two outputs from four products:
 *
 *   m = (d0 - d2, d1 + d2, d2 - d1, d1 - d3) * (g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2)
 *   y = (m0 + m1 + m2, m1 - m2 - m3)
 *
 * Each transform is applied down the columns of a tile, and then along its rows. */
#include "executor/vector/winograd_loops.h"

#include "executor/vector/finish.h"

SPECIALIZED void spread_taps(Register *out, int step, Register g0, Register g1, Register g2) {
  out[0] = g0;
  out[step] = (g0 + g2 + g1) * 0.5F;
  out[2 * step] = (g0 + g2 - g1) * 0.5F;
  out[3 * step] = g2;
}

static void transform_filter(float *points, int64_t stride, const float *taps, int64_t count) {
  for (int64_t at = 0; at < count; at += REGISTER_FLOATS) {
    Register g[9];
    Register half[12];
    UNROLLED for (int i = 0; i < 9; i++) {
      g[i] = register_load_some(taps + i * count + at, count - at);
    }
    UNROLLED for (int x = 0; x < 3; x++) {
      spread_taps(half + x, 3, g[x], g[3 + x], g[6 + x]);
    }
    UNROLLED for (int y = 0; y < 4; y++) {
      Register row[4];
      spread_taps(row, 1, half[3 * y], half[3 * y + 1], half[3 * y + 2]);
      UNROLLED for (int x = 0; x < 4; x++) {
        register_store_some(points + (4 * y + x) * stride + at, row[x], count - at);
      }
    }
  }
}

SPECIALIZED void mix_pixels(Register *out, int step, const Register d[4]) {
  out[0] = d[0] - d[2];
  out[step] = d[1] + d[2];
  out[2 * step] = d[2] - d[1];
  out[3 * step] = d[1] - d[3];
}

SPECIALIZED void transform_input_lanes(float *points, int64_t stride, const float *const *pixels,
                                       int64_t at, int64_t width) {
  Register half[WINOGRAD_POINTS];
  Register line[4];
  UNROLLED for (int x = 0; x < 4; x++) {
    UNROLLED for (int y = 0; y < 4; y++) {
      line[y] = register_load_some(pixels[4 * y + x] + at, width);
    }
    mix_pixels(half + x, 4, line);
  }
  UNROLLED for (int y = 0; y < 4; y++) {
    mix_pixels(line, 1, half + 4 * y);
    UNROLLED for (int x = 0; x < 4; x++) {
      register_store_some(points + (4 * y + x) * stride + at, line[x], width);
    }
  }
}

static void transform_input(float *points, int64_t stride, const float *const *pixels,
                            int64_t channels) {
  int64_t at = 0;
  for (; at + REGISTER_FLOATS <= channels; at += REGISTER_FLOATS) {
    transform_input_lanes(points, stride, pixels, at, REGISTER_FLOATS);
  }
  if (at < channels) {
    transform_input_lanes(points, stride, pixels, at, channels - at);
  }
}

SPECIALIZED void sum_points(Register *out, int step, const Register m[4]) {
  out[0] = m[0] + m[1] + m[2];
  out[step] = m[1] - m[2] - m[3];
}

/* Gives zeros if the sums are finite. */
SPECIALIZED Register transform_output_lanes(float *const *pixels, const float *points,
                                            int64_t stride, const Finish *finish, int64_t at,
                                            int64_t width) {
  Register half[8];
  Register sums[4];
  UNROLLED for (int x = 0; x < 4; x++) {
    UNROLLED for (int y = 0; y < 4; y++) {
      sums[y] = register_load_some(points + (4 * y + x) * stride + at, width);
    }
    sum_points(half + x, 4, sums);
  }
  sum_points(sums, 1, half);
  sum_points(sums + 2, 1, half + 4);
  Register probe = (sums[0] + sums[1] + (sums[2] + sums[3])) * 0.0F;
  finish_registers(finish, sums, 4, at, width);
  UNROLLED for (int i = 0; i < 4; i++) {
    if (pixels[i]) {
      register_store_some(pixels[i] + at, sums[i], width);
    }
  }
  return probe;
}

static bool transform_output(float *const *pixels, const float *points, int64_t stride,
                             int64_t channels, const Finish *shared) {
  Finish finish = *shared; /* Stores cannot touch a copy, so it stays in registers. */
  Register probe = {0};
  int64_t at = 0;
  for (; at + REGISTER_FLOATS <= channels; at += REGISTER_FLOATS) {
    probe += transform_output_lanes(pixels, points, stride, &finish, at, REGISTER_FLOATS);
  }
  if (at < channels) {
    probe += transform_output_lanes(pixels, points, stride, &finish, at, channels - at);
  }
  bool is_finite = true;
  UNROLLED for (int i = 0; i < REGISTER_FLOATS; i++) {
    is_finite &= probe[i] == 0;
  }
  return is_finite;
}

const WinogradLoops VECTOR_NAME(winograd_loops) = {transform_filter, transform_input,
                                                   transform_output};
