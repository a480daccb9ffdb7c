/* A few windows go side by side, so that each weight is loaded once for all of them. */
#include "executor/vector/depthwise_loops.h"

#include "executor/vector/finish.h"
#include "functions/support/arithmetic.h"

enum { TILE_WINDOWS = 6 };

/* What the compiler may know of a run. With a stride, which counts taps, it sees that neighbouring
 * windows read the same pixels, and loads each once. */
typedef struct {
  int64_t tap_columns;
  int stride; /* Or 0. */
} Form;

/* `count` windows from `window` on, by one register of channels, of which `width` exist. */
SPECIALIZED void convolve_tile(const WindowRun *run, Form form, int64_t window, int count,
                               int64_t channel, int64_t width) {
  Register sums[TILE_WINDOWS] = {0};
  const float *pixels = run->image + window * run->window_step + channel;
  int span = form.stride ? (count - 1) * form.stride + (int)form.tap_columns : 0;
  const float *taps = run->filter + channel;
  for (int64_t row = 0; row < run->tap_rows; row++) {
    for (int64_t column = 0; !form.stride && column < form.tap_columns; column++) {
      Register weight = register_load_some(taps + column * run->channels, width);
      UNROLLED for (int i = 0; i < count; i++) {
        Register value =
            register_load_some(pixels + column * run->column_step + i * run->window_step, width);
        sums[i] = register_multiply_add(weight, value, sums[i]);
      }
    }
    const float *pixel = pixels;
    UNROLLED for (int x = 0; x < span; x++) {
      Register value = register_load(pixel);
      pixel += run->column_step;
      UNROLLED for (int i = 0; i < count; i++) {
        int column = x - i * form.stride;
        if (column >= 0 && column < form.tap_columns) {
          sums[i] =
              register_multiply_add(register_load(taps + column * run->channels), value, sums[i]);
        }
      }
    }
    pixels += run->row_step;
    taps += run->filter_row_step;
  }
  finish_registers(&run->finish, sums, count, channel, width);
  UNROLLED for (int i = 0; i < count; i++) {
    register_store_some(run->output + (window + i) * run->channels + channel, sums[i], width);
  }
}

SPECIALIZED void convolve_windows(const WindowRun *run, Form form, int64_t window, int count) {
  int64_t channel = 0;
  for (; channel + REGISTER_FLOATS <= run->channels; channel += REGISTER_FLOATS) {
    convolve_tile(run, form, window, count, channel, REGISTER_FLOATS);
  }
  if (!form.stride && channel < run->channels) {
    convolve_tile(run, form, window, count, channel, run->channels % REGISTER_FLOATS);
  }
}

/* The last tile overlaps the one before it, if that beats doing the rest in ones and twos. */
SPECIALIZED void convolve_run(const WindowRun *shared, Form form) {
  WindowRun run = *shared; /* Stores cannot touch a copy, so it stays in registers. */
  int64_t window = 0;
  for (; run.windows >= TILE_WINDOWS && window + 2 < run.windows; window += TILE_WINDOWS) {
    window = lesser(window, run.windows - TILE_WINDOWS);
    convolve_windows(&run, form, window, TILE_WINDOWS);
  }
  for (; window + 2 <= run.windows; window += 2) {
    convolve_windows(&run, form, window, 2);
  }
  if (window < run.windows) {
    convolve_windows(&run, form, window, 1);
  }
}

static bool has_form(const WindowRun *run, Form form) {
  return run->tap_columns == form.tap_columns && run->channels % REGISTER_FLOATS == 0 &&
         (run->windows == 1 || run->window_step == form.stride * run->column_step);
}

static void convolve(const WindowRun *run) {
  if (has_form(run, (Form){3, 1})) {
    convolve_run(run, (Form){3, 1});
  } else if (has_form(run, (Form){3, 2})) {
    convolve_run(run, (Form){3, 2});
  } else if (has_form(run, (Form){2, 1})) {
    convolve_run(run, (Form){2, 1}); /* The edges of those. */
  } else if (has_form(run, (Form){5, 1})) {
    convolve_run(run, (Form){5, 1});
  } else {
    convolve_run(run, (Form){run->tap_columns});
  }
}

const DepthwiseLoops VECTOR_NAME(depthwise_loops) = {convolve};
