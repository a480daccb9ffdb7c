/* Pools and their gradients. Each visits the windows in order, clipped to the image, so padding
 * never takes part. Float32 has vector loops; other types go an element at a time. */
#include <math.h>

#include "executor/kernels/network/channels.h"
#include "executor/threads/parallel.h"
#include "executor/vector/pool_loops.h"

typedef struct Job Job;

/* Handles one window, whose corner and whose result are at these offsets. */
typedef void Visit(const Job *job, const Patch *patch, int64_t corner, int64_t pooled);

struct Job {
  Window window;
  Visit *visit;
  const PoolLoops *loops; /* NULL unless all tensors are float32. */
  Tensor *images;         /* Those of the forward op, where they are needed. */
  Tensor *gradient;
  Tensor *output;
};

/* The offset of the first maximum, or of the first NaN, in the channel that starts at `corner`. */
static int64_t find_winner(const Tensor *images, const Patch *patch, int64_t corner) {
  int64_t winner = corner;
  double best = tensor_get_real(images, corner);
  for (PatchCursor at = {0}; !isnan(best) && patch_next(patch, &at);) {
    double value = tensor_get_real(images, corner + at.offset);
    /* Distinct 64-bit integers may be the same double. */
    bool breaks_tie =
        value == best && dtype_is_integer(images->dtype) &&
        tensor_get_integer(images, corner + at.offset) > tensor_get_integer(images, winner);
    if (value > best || isnan(value) || breaks_tie) {
      best = value;
      winner = corner + at.offset;
    }
  }
  return winner;
}

static void add_to(Tensor *tensor, int64_t index, double amount) {
  tensor_set_real(tensor, index, tensor_get_real(tensor, index) + amount);
}

/* Picks from the images themselves, or for a second derivative from the gradient. */
static void pick_maximum(const Job *job, const Patch *patch, int64_t corner, int64_t pooled) {
  if (job->loops && !job->gradient) {
    job->loops->maximum(patch, tensor_at(job->images, corner), tensor_at(job->output, pooled));
    return;
  }
  const Tensor *source = job->gradient ? job->gradient : job->images;
  for (int64_t channel = 0; channel < patch->channels; channel++) {
    int64_t winner = find_winner(job->images, patch, corner + channel);
    tensor_copy_elements(job->output, pooled + channel, source, winner, 1);
  }
}

static void route_gradient(const Job *job, const Patch *patch, int64_t corner, int64_t pooled) {
  if (job->loops) {
    job->loops->route(patch, tensor_at(job->images, corner), tensor_at(job->gradient, pooled),
                      tensor_at(job->output, corner));
    return;
  }
  for (int64_t channel = 0; channel < patch->channels; channel++) {
    add_to(job->output, find_winner(job->images, patch, corner + channel),
           tensor_get_real(job->gradient, pooled + channel));
  }
}

static void take_average(const Job *job, const Patch *patch, int64_t corner, int64_t pooled) {
  if (job->loops) {
    job->loops->average(patch, tensor_at(job->images, corner), tensor_at(job->output, pooled));
    return;
  }
  for (int64_t channel = 0; channel < patch->channels; channel++) {
    double sum = 0;
    PatchCursor at = {0};
    do {
      sum += tensor_get_real(job->images, corner + at.offset + channel);
    } while (patch_next(patch, &at));
    tensor_set_real(job->output, pooled + channel, sum / (double)patch_size(patch));
  }
}

static void spread_gradient(const Job *job, const Patch *patch, int64_t corner, int64_t pooled) {
  if (job->loops) {
    job->loops->spread(patch, tensor_at(job->gradient, pooled), tensor_at(job->output, corner));
    return;
  }
  for (int64_t channel = 0; channel < patch->channels; channel++) {
    double share = tensor_get_real(job->gradient, pooled + channel) / (double)patch_size(patch);
    PatchCursor at = {0};
    do {
      add_to(job->output, corner + at.offset + channel, share);
    } while (patch_next(patch, &at));
  }
}

/* Clips window `index` along one axis of the patch, and gives the offset of its first pixel. */
static inline int64_t clip(const Window *window, int axis, int64_t index, Patch *patch) {
  const WindowAxis *along = &window->axes[axis];
  int64_t begin = index * along->stride - along->before;
  int64_t end = begin + along->taps < along->input ? begin + along->taps : along->input;
  begin = begin > 0 ? begin : 0;
  patch->counts[axis] = end - begin;
  return begin * patch->steps[axis];
}

/* Visits rows of windows, numbered through all the images. */
static void visit_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Job *job = context;
  const Window *window = &job->window;
  const WindowAxis *axes = window->axes;
  Patch patch = {.channels = window->channels};
  patch.steps[2] = window->channels;
  patch.steps[1] = patch.steps[2] * axes[2].input;
  patch.steps[0] = patch.steps[1] * axes[1].input;
  int64_t pooled = begin * axes[2].output * window->channels;
  for (int64_t row = begin; row < end; row++) {
    int64_t plane = row / axes[1].output;
    int64_t start = plane / axes[0].output * patch.steps[0] * axes[0].input;
    start += clip(window, 0, plane % axes[0].output, &patch);
    start += clip(window, 1, row % axes[1].output, &patch);
    for (int64_t x = 0; x < axes[2].output; x++, pooled += window->channels) {
      int64_t corner = start + clip(window, 2, x, &patch);
      job->visit(job, &patch, corner, pooled);
    }
  }
}

/* The windows of one image may overlap, so gradients give each image to one thread. */
static void visit_images(void *context, int64_t begin, int64_t end, int worker) {
  const WindowAxis *axes = ((const Job *)context)->window.axes;
  int64_t rows = axes[0].output * axes[1].output;
  visit_rows(context, begin * rows, end * rows, worker);
}

/* A pool over channels is one along the rows of images with a single channel. */
static void slide_over_channels(Window *window, int64_t run) {
  WindowAxis *axes = window->axes;
  axes[2].input *= window->channels;
  axes[2].output = axes[2].input / run;
  axes[2].taps = run;
  axes[2].stride = run;
  window->channels = 1;
}

static void visit_all(Job *job) {
  const Window *window = &job->window;
  const WindowAxis *axes = window->axes;
  double taps = (double)axes[0].taps * (double)axes[1].taps * (double)axes[2].taps;
  double row_cost = (double)axes[2].output *
                    (5 + taps * (1 + (double)window->channels * (job->loops ? 0.15 : 5)));
  int64_t rows = axes[0].output * axes[1].output;
  if (job->visit == route_gradient || job->visit == spread_gradient) {
    parallel_for(window->batch, row_cost * (double)rows, visit_images, job);
  } else {
    parallel_for(window->batch * rows, row_cost, visit_rows, job);
  }
}

static Status pool_channels_last(Job *job, Scratch *scratch, Tensor *output, int64_t channel_run) {
  if (job->images) {
    TRY(channels_read(scratch, &job->window, job->images, &job->images));
  }
  if (job->gradient) {
    TRY(channels_read(scratch, &job->window, job->gradient, &job->gradient));
  }
  TRY(channels_begin_write(scratch, &job->window, output, &job->output));
  if (job->visit == route_gradient || job->visit == spread_gradient) {
    memset(job->output->data, 0, tensor_byte_size(output));
  }
  if (channel_run > 1) {
    slide_over_channels(&job->window, channel_run);
  }
  visit_all(job);
  channels_end_write(output, job->output);
  return STATUS_OK;
}

/* `images` and `gradient` are NULL where the op has no use for them. */
static Status run_pool(KernelCall *call, Visit *visit, Tensor *images, Tensor *gradient) {
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  if (output->count == 0 || (images && images->count == 0) || (gradient && gradient->count == 0)) {
    memset(output->data, 0, tensor_byte_size(output));
    return STATUS_OK;
  }
  Inference inference = {.node = call->node, .tensors = call->inputs};
  Pooling pooling;
  TRY(pooling_fit(&inference, images ? &images->shape : &output->shape, &pooling));
  bool is_float = output->dtype == DTYPE_FLOAT32 && (!images || images->dtype == DTYPE_FLOAT32);
  Job job = {pooling.window, visit, is_float ? VECTOR_SELECT_WIDEST(pool_loops) : NULL, images,
             gradient};
  Scratch scratch = {0};
  Status status = pool_channels_last(&job, &scratch, output, pooling.channel_run);
  scratch_release(&scratch);
  return status;
}

static Status run_max_pool(KernelCall *call) {
  return run_pool(call, pick_maximum, call->inputs[0], NULL);
}

static Status run_max_pool_gradient(KernelCall *call) {
  return run_pool(call, route_gradient, call->inputs[0], call->inputs[2]);
}

static Status run_max_pool_second_gradient(KernelCall *call) {
  return run_pool(call, pick_maximum, call->inputs[0], call->inputs[2]);
}

static Status run_average_pool(KernelCall *call) {
  return run_pool(call, take_average, call->inputs[0], NULL);
}

static Status run_average_pool_gradient(KernelCall *call) {
  return run_pool(call, spread_gradient, NULL, call->inputs[1]);
}

const Kernel pool_kernels[] = {
    {OP_MaxPool, run_max_pool, NULL, KERNEL_WIDENS_HALVES},
    {OP_MaxPoolV2, run_max_pool, NULL, KERNEL_WIDENS_HALVES},
    {OP_MaxPool3D, run_max_pool, NULL, KERNEL_WIDENS_HALVES},
    {OP_MaxPoolGrad, run_max_pool_gradient, NULL, KERNEL_WIDENS_HALVES},
    {OP_MaxPoolGradV2, run_max_pool_gradient, NULL, KERNEL_WIDENS_HALVES},
    {OP_MaxPool3DGrad, run_max_pool_gradient, NULL, KERNEL_WIDENS_HALVES},
    {OP_MaxPoolGradGrad, run_max_pool_second_gradient, NULL, KERNEL_WIDENS_HALVES},
    {OP_MaxPoolGradGradV2, run_max_pool_second_gradient, NULL, KERNEL_WIDENS_HALVES},
    {OP_MaxPool3DGradGrad, run_max_pool_second_gradient, NULL, KERNEL_WIDENS_HALVES},
    {OP_AvgPool, run_average_pool, NULL, KERNEL_WIDENS_HALVES},
    {OP_AvgPool3D, run_average_pool, NULL, KERNEL_WIDENS_HALVES},
    {OP_AvgPoolGrad, run_average_pool_gradient, NULL, KERNEL_WIDENS_HALVES},
    {OP_AvgPool3DGrad, run_average_pool_gradient, NULL, KERNEL_WIDENS_HALVES},
    {0},
};
