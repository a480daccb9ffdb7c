/* The transforms of Winograd's F(2x2, 3x3), with vectors along the channels. A transformed tile is
 * WINOGRAD_POINTS runs of channels, which start `stride` floats apart. */
#ifndef WHORL_EXECUTOR_VECTOR_WINOGRAD_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_WINOGRAD_LOOPS_H

#include "executor/vector/product_loops.h"

enum { WINOGRAD_POINTS = 16 };

typedef struct {
  /* From nine adjacent taps of `count` weights each. */
  void (*transform_filter)(float *points, int64_t stride, const float *taps, int64_t count);
  /* From 4 x 4 pixels. */
  void (*transform_input)(float *points, int64_t stride, const float *const *pixels,
                          int64_t channels);
  /* To 2 x 2 pixels, of which any may be NULL. Says whether the sums were finite. */
  bool (*transform_output)(float *const *pixels, const float *points, int64_t stride,
                           int64_t channels, const Finish *finish);
} WinogradLoops;
VECTOR_DECLARE(WinogradLoops, winograd_loops);

#endif
