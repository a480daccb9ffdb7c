/* So little is computed for each pixel that padding a copy of the images would double the time.
 * Each window is clipped to the image instead, and those inside it go as one run.
 *
 * A few channels would leave the vectors nearly empty. With a unit stride, several neighbouring
 * windows are then taken for one that has all their channels, under a filter that repeats. */
#include "executor/kernels/network/depthwise.h"

#include "executor/threads/parallel.h"
#include "executor/vector/depthwise_loops.h"

enum { FEW_CHANNELS = 8, JOINED_WINDOWS = 16 };

typedef struct {
  const WindowAxis *down;
  const WindowAxis *across;
  WindowRun whole;  /* Its pointers are the starts of the tensors. */
  WindowRun joined; /* The same for joined windows, if its filter is not NULL. */
} Job;

/* The taps of one window that lie inside the image, along one axis. */
typedef struct {
  int64_t first;
  int64_t count;
  int64_t position; /* Under the first. */
} Taps;

static Taps taps_inside(const WindowAxis *along, int64_t window) {
  int64_t start = window * along->stride - along->before;
  int64_t first = start < 0 ? (-start - 1) / along->dilation + 1 : 0;
  int64_t end = start < along->input ? (along->input - start - 1) / along->dilation + 1 : 0;
  end = end < along->taps ? end : along->taps;
  return first < end ? (Taps){first, end - first, start + first * along->dilation} : (Taps){0};
}

/* One past the last window whose last tap lies inside the image. There must be such a window. */
static int64_t end_of_whole_windows(const WindowAxis *along) {
  int64_t last_start = along->input - 1 + along->before - (along->taps - 1) * along->dilation;
  int64_t end = last_start / along->stride + 1;
  return end < along->output ? end : along->output;
}

/* Does a run of at least JOINED_WINDOWS whole windows. The last of them may be done twice. */
static void convolve_joined(const Job *job, const WindowRun *run) {
  WindowRun joined = job->joined;
  joined.windows = run->windows / JOINED_WINDOWS;
  joined.tap_rows = run->tap_rows;
  joined.tap_columns = run->tap_columns;
  joined.filter += (run->filter - job->whole.filter) * JOINED_WINDOWS;
  joined.image = run->image;
  joined.output = run->output;
  VECTOR_SELECT_WIDEST(depthwise_loops)->convolve(&joined);
  if (run->windows % JOINED_WINDOWS != 0) {
    joined.windows = 1;
    joined.image += (run->windows - JOINED_WINDOWS) * run->channels;
    joined.output += (run->windows - JOINED_WINDOWS) * run->channels;
    VECTOR_SELECT_WIDEST(depthwise_loops)->convolve(&joined);
  }
}

/* Rows of windows, numbered through all the images. */
static void convolve_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Job *job = context;
  const WindowAxis *across = job->across;
  const WindowRun *whole = &job->whole;
  WindowRun run = *whole;
  for (int64_t row = begin; row < end; row++) {
    Taps rows = taps_inside(job->down, row % job->down->output);
    int64_t image_row = row / job->down->output * job->down->input + rows.position;
    run.tap_rows = rows.count;
    for (int64_t x = 0; x < across->output; x += run.windows) {
      Taps columns = taps_inside(across, x);
      run.windows = columns.count == across->taps ? end_of_whole_windows(across) - x : 1;
      run.tap_columns = columns.count;
      run.image = whole->image + (image_row * across->input + columns.position) * run.channels;
      run.filter = whole->filter + rows.first * run.filter_row_step + columns.first * run.channels;
      run.output = whole->output + (row * across->output + x) * run.channels;
      if (job->joined.filter && run.windows >= JOINED_WINDOWS) {
        convolve_joined(job, &run);
      } else {
        VECTOR_SELECT_WIDEST(depthwise_loops)->convolve(&run);
      }
    }
  }
}

/* A step that leaves the image is never taken, and may be too large to compute. */
static int64_t step_within(const WindowAxis *along, int64_t positions, int64_t floats) {
  return positions < along->input ? positions * floats : 0;
}

bool depthwise_joins_windows(const Window *window) {
  const WindowAxis *across = &window->axes[2];
  return window->channels <= FEW_CHANNELS && across->stride == 1 &&
         across->output >= JOINED_WINDOWS;
}

/* Repeats each of `rows` vectors over the channels, if there are any, at `*next`. */
static const float *repeat_rows(const float *source, int64_t rows, int64_t channels, float **next) {
  const float *first = source ? *next : NULL;
  for (int64_t i = 0; source && i < rows * JOINED_WINDOWS; i++, *next += channels) {
    memcpy(*next, source + i / JOINED_WINDOWS * channels, (size_t)channels * sizeof **next);
  }
  return first;
}

static Status plan_joined(Scratch *scratch, Job *job) {
  enum { FINISH_ROWS = 3 };
  const WindowRun *whole = &job->whole;
  int64_t taps = job->down->taps * job->across->taps;
  Tensor *room;
  TRY(scratch_create(scratch, DTYPE_FLOAT32,
                     &SHAPE(taps + FINISH_ROWS, JOINED_WINDOWS, whole->channels), &room));
  float *next = room->data;
  WindowRun *joined = &job->joined;
  *joined = *whole;
  joined->channels *= JOINED_WINDOWS;
  joined->window_step = joined->channels;
  joined->filter_row_step *= JOINED_WINDOWS;
  joined->filter = repeat_rows(whole->filter, taps, whole->channels, &next);
  joined->finish.scale = repeat_rows(whole->finish.scale, 1, whole->channels, &next);
  joined->finish.bias = repeat_rows(whole->finish.bias, 1, whole->channels, &next);
  joined->finish.shift = repeat_rows(whole->finish.shift, 1, whole->channels, &next);
  return STATUS_OK;
}

Status convolve_depthwise(Scratch *scratch, const Window *window, const float *images,
                          const float *filter, Finish finish, float *output) {
  const WindowAxis *down = &window->axes[1];
  const WindowAxis *across = &window->axes[2];
  int64_t channels = window->channels;
  Job job = {down,
             across,
             {.channels = channels,
              .image = images,
              .window_step = step_within(across, across->stride, channels),
              .row_step = step_within(down, down->dilation, across->input * channels),
              .column_step = step_within(across, across->dilation, channels),
              .filter = filter,
              .filter_row_step = across->taps * channels,
              .finish = finish}};
  job.whole.output = output;
  TRY(depthwise_joins_windows(window) ? plan_joined(scratch, &job) : STATUS_OK);
  double taps = (double)down->taps * (double)across->taps;
  double row_cost = 50 + (double)across->output * (double)channels * (0.2 + 0.03 * taps);
  parallel_for(window->batch * down->output, row_cost, convolve_rows, &job);
  return STATUS_OK;
}
