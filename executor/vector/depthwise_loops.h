/* The inner loop of a float32 depthwise convolution, whose vectors lie along the channels. */
#ifndef WHORL_EXECUTOR_VECTOR_DEPTHWISE_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_DEPTHWISE_LOOPS_H

#include "executor/vector/product_loops.h"

/* Neighbouring windows in a row, of which the same taps lie inside the image. There may be no taps.
 * Steps are in floats; those along a row of the filter and of the output are `channels`. */
typedef struct {
  int64_t windows;
  int64_t channels;
  int64_t tap_rows;
  int64_t tap_columns;
  const float *image; /* Under the first of those taps, in the first window. */
  int64_t window_step;
  int64_t row_step;
  int64_t column_step;
  const float *filter; /* At the first of those taps. */
  int64_t filter_row_step;
  Finish finish;
  float *output;
} WindowRun;

typedef struct {
  void (*convolve)(const WindowRun *run);
} DepthwiseLoops;
VECTOR_DECLARE(DepthwiseLoops, depthwise_loops);

#endif
