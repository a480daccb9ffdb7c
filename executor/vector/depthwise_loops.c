/* A few windows go side by side, so that each weight is loaded once for all of them. */
#include "executor/vector/depthwise_loops.h"

#include "executor/vector/finish.h"

enum { TILE_WINDOWS = 6 };

/* `count` windows from `window` on, by one register of channels, of which `width` exist. */
SPECIALIZED void convolve_tile(const WindowRun *run, int64_t window, int count, int64_t channel,
                               int64_t width) {
  Register sums[TILE_WINDOWS] = {0};
  for (int64_t row = 0; row < run->tap_rows; row++) {
    const float *pixel = run->image + window * run->window_step + row * run->row_step + channel;
    const float *tap = run->filter + row * run->filter_row_step + channel;
    for (int64_t column = 0; column < run->tap_columns; column++) {
      Register weight = register_load_some(tap, width);
      UNROLLED for (int i = 0; i < count; i++) {
        Register value = register_load_some(pixel + i * run->window_step, width);
        sums[i] = register_multiply_add(weight, value, sums[i]);
      }
      pixel += run->column_step;
      tap += run->channels;
    }
  }
  finish_registers(&run->finish, sums, count, channel, width);
  UNROLLED for (int i = 0; i < count; i++) {
    register_store_some(run->output + (window + i) * run->channels + channel, sums[i], width);
  }
}

SPECIALIZED void convolve_windows(const WindowRun *run, int64_t window, int count) {
  int64_t channel = 0;
  for (; channel + REGISTER_FLOATS <= run->channels; channel += REGISTER_FLOATS) {
    convolve_tile(run, window, count, channel, REGISTER_FLOATS);
  }
  if (channel < run->channels) {
    convolve_tile(run, window, count, channel, run->channels % REGISTER_FLOATS);
  }
}

static void convolve(const WindowRun *shared) {
  WindowRun run = *shared; /* Stores cannot touch a copy, so it stays in registers. */
  int64_t window = 0;
  for (; window + TILE_WINDOWS <= run.windows; window += TILE_WINDOWS) {
    convolve_windows(&run, window, TILE_WINDOWS);
  }
  for (; window + 2 <= run.windows; window += 2) {
    convolve_windows(&run, window, 2);
  }
  if (window < run.windows) {
    convolve_windows(&run, window, 1);
  }
}

const DepthwiseLoops VECTOR_NAME(depthwise_loops) = {convolve};
