/* Convolutions and their gradients, as products that read the images in place.
 *
 * Once the images are padded with zeros, the element that a tap sees lies at the offset of its
 * window plus the offset of the tap. Two short tables thus stand for the matrix of all patches:
 *
 *   forward            windows x taps      times  the filter
 *   filter's gradient  taps x windows      times  the output's gradient
 *   input's gradient   a forward pass over the output's gradient for each phase of the strides,
 *                      with those taps that reach the pixels of that phase
 */
#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/multiply.h"
#include "executor/kernels/network/channels.h"
#include "executor/kernels/network/depthwise.h"
#include "executor/kernels/network/winograd.h"
#include "executor/threads/parallel.h"
#include "functions/support/arithmetic.h"

/* Images with their channels last, which have `steps` elements between neighbours. */
typedef struct {
  void *data;
  int64_t sizes[SPATIAL_AXES];
  int64_t batch_step;
  int64_t steps[SPATIAL_AXES];
} Images;

static Images images_in(const Tensor *tensor) {
  const Shape *shape = &tensor->shape;
  Images images = {.data = tensor->data};
  int64_t step = shape->dims[shape->rank - 1];
  for (int axis = SPATIAL_AXES - 1, position = shape->rank - 2; axis >= 0; axis--, position--) {
    images.sizes[axis] = position > 0 ? shape->dims[position] : 1;
    images.steps[axis] = step;
    step *= images.sizes[axis];
  }
  images.batch_step = step;
  return images;
}

/* The zeros to put round images. */
typedef struct {
  int64_t before[SPATIAL_AXES];
  int64_t after[SPATIAL_AXES];
} Margins;

typedef struct {
  Images source;
  Images target;
  const int64_t *before;
  size_t size;
} Framing;

static void frame_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Framing *framing = context;
  const Images *source = &framing->source;
  const Images *target = &framing->target;
  size_t row_bytes = target->steps[1] * framing->size;
  size_t left_bytes = framing->before[2] * target->steps[2] * framing->size;
  size_t copied_bytes = source->steps[1] * framing->size;
  for (int64_t row = begin; row < end; row++) {
    char *to = (char *)target->data + row * row_bytes;
    int64_t plane = row / target->sizes[1];
    int64_t y = row % target->sizes[1] - framing->before[1];
    int64_t z = plane % target->sizes[0] - framing->before[0];
    if (y < 0 || y >= source->sizes[1] || z < 0 || z >= source->sizes[0]) {
      memset(to, 0, row_bytes);
      continue;
    }
    int64_t from =
        plane / target->sizes[0] * source->batch_step + z * source->steps[0] + y * source->steps[1];
    memset(to, 0, left_bytes);
    memcpy(to + left_bytes, (const char *)source->data + from * framing->size, copied_bytes);
    memset(to + left_bytes + copied_bytes, 0, row_bytes - left_bytes - copied_bytes);
  }
}

/* A view of images in the window's format, with their channels last and their margins. */
static Status frame(Scratch *scratch, const Window *window, Tensor *tensor, const Margins *margins,
                    Images *out_images) {
  TRY(channels_read(scratch, window, tensor, &tensor));
  *out_images = images_in(tensor);
  Shape shape = SHAPE(window->batch, 0, 0, 0, out_images->steps[2]);
  bool has_margins = false;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    has_margins |= margins->before[axis] + margins->after[axis] > 0;
    shape.dims[1 + axis] = margins->before[axis] + out_images->sizes[axis] + margins->after[axis];
  }
  if (!has_margins) {
    return STATUS_OK;
  }
  Tensor *framed;
  TRY(scratch_create(scratch, tensor->dtype, &shape, &framed));
  Framing framing = {*out_images, images_in(framed), margins->before, tensor->element_size};
  *out_images = framing.target;
  parallel_for(shape_product(&shape, 0, 3), 20 + 0.3 * out_images->steps[1], frame_rows, &framing);
  return STATUS_OK;
}

/* A regular set of offsets: the batch and space for windows, space and the channels for taps. */
enum { LATTICE_AXES = SPATIAL_AXES + 1 };
typedef struct {
  int64_t origin;
  int64_t counts[LATTICE_AXES];
  int64_t steps[LATTICE_AXES];
} Lattice;

static int64_t lattice_count(const Lattice *lattice) {
  return lattice->counts[0] * lattice->counts[1] * lattice->counts[2] * lattice->counts[3];
}

/* How many of its offsets at a time are adjacent. */
static int64_t lattice_run(const Lattice *lattice) {
  int64_t run = 1;
  for (int axis = LATTICE_AXES - 1; axis >= 0; axis--) {
    if (lattice->counts[axis] != 1 && lattice->steps[axis] != run) {
      break;
    }
    run *= lattice->counts[axis];
  }
  return run;
}

/* Lists the offsets in `table`, and gives the spacing that reads them. */
static Spacing lattice_list(const Lattice *lattice, Tensor *table) {
  Lattice copy = *lattice;
  int64_t *next = table->data;
  for (int64_t i = 0; i < copy.counts[0]; i++) {
    for (int64_t j = 0; j < copy.counts[1]; j++) {
      for (int64_t k = 0; k < copy.counts[2]; k++) {
        int64_t offset = copy.origin + i * copy.steps[0] + j * copy.steps[1] + k * copy.steps[2];
        for (int64_t l = 0; l < copy.counts[3]; l++, offset += copy.steps[3]) {
          *next++ = offset;
        }
      }
    }
  }
  return (Spacing){.offsets = table->data};
}

static Status create_table(Scratch *scratch, int64_t count, Tensor **out_table) {
  return scratch_create(scratch, DTYPE_INT64, &SHAPE(count), out_table);
}

/* A step that is taken `count` - 1 times. One that is never taken may be too large to compute. */
static int64_t step_of(int64_t count, int64_t positions, int64_t step) {
  return count > 1 ? positions * step : 0;
}

typedef struct {
  Convolution convolution;
  /* A constant filter may have one of these forms. */
  const float *packed_filter;
  Tensor *winograd_filter;
} Plan;

/* What all three kernels work from. */
typedef struct {
  Convolution convolution;
  DType dtype;
  int64_t group_inputs; /* Channels. */
  int64_t group_outputs;
  Finish finish; /* Of the forward pass. */
  const Plan *plan;
  Scratch scratch;
} Job;

/* Does the product of the first group, and the like for the others. A group reads `a_channels`
 * channels of a, and makes as many columns as the product has. */
static Status multiply_groups(const Job *job, Product product, int64_t a_channels) {
  int64_t groups = job->convolution.groups;
  if (job->dtype == DTYPE_FLOAT32 && groups > 1 && a_channels == 1 && product.columns == 1) {
    product.columns = groups;
    multiply_depthwise(&product);
    return STATUS_OK;
  }
  size_t size = dtype_size(job->dtype);
  for (int64_t group = 0; group < groups; group++) {
    TRY(multiply(&product, job->dtype));
    product.a = (const char *)product.a + a_channels * size;
    product.b = (const char *)product.b + product.columns * size;
    product.c = (char *)product.c + product.columns * size;
    product.finish = finish_from(product.finish, product.columns);
  }
  return STATUS_OK;
}

/* The forward op's images as a matrix with a row for each window and a column for each tap. */
static Status describe_patches(Job *job, Tensor *input, Product *out_product) {
  const Window *window = &job->convolution.window;
  Margins margins;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const WindowAxis *along = &window->axes[axis];
    int64_t end = (along->output - 1) * along->stride + (along->taps - 1) * along->dilation + 1;
    int64_t lacking = end - along->before - along->input;
    margins.before[axis] = along->before;
    margins.after[axis] = lacking > 0 ? lacking : 0;
  }
  Images images;
  TRY(frame(&job->scratch, window, input, &margins, &images));
  Lattice windows = {.counts = {window->batch}, .steps = {images.batch_step}};
  Lattice taps = {.counts[SPATIAL_AXES] = job->group_inputs, .steps[SPATIAL_AXES] = 1};
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const WindowAxis *along = &window->axes[axis];
    windows.counts[1 + axis] = along->output;
    windows.steps[1 + axis] = step_of(along->output, along->stride, images.steps[axis]);
    taps.counts[axis] = along->taps;
    taps.steps[axis] = step_of(along->taps, along->dilation, images.steps[axis]);
  }
  Tensor *window_table;
  Tensor *tap_table;
  TRY(create_table(&job->scratch, lattice_count(&windows), &window_table));
  TRY(create_table(&job->scratch, lattice_count(&taps), &tap_table));
  *out_product = (Product){.rows = window_table->count,
                           .depth = tap_table->count,
                           .columns = job->group_outputs,
                           .a = images.data,
                           .a_rows = lattice_list(&windows, window_table),
                           .a_depth = lattice_list(&taps, tap_table),
                           .a_run = lattice_run(&taps),
                           .b_depth = job->convolution.output_channels,
                           .b_columns = 1,
                           .c_rows = {job->convolution.output_channels}};
  return STATUS_OK;
}

static bool keeps_channels_apart(const Job *job) {
  const Window *window = &job->convolution.window;
  return job->dtype == DTYPE_FLOAT32 && window->rank == 4 && job->group_inputs == 1 &&
         job->group_outputs == 1 &&
         (job->convolution.groups > 1 || depthwise_joins_windows(window));
}

/* `*out_is_done` stays false if the plain way must be taken. */
static Status try_winograd(const Job *job, const Convolution *convolution, const float *images,
                           const float *filter, float *output, bool *out_is_done) {
  Tensor *prepared = job->plan->winograd_filter;
  if (!prepared) {
    TRY(winograd_prepare(filter, convolution->window.channels, convolution->output_channels,
                         &prepared));
  }
  Status status =
      winograd_convolve(convolution, images, prepared, job->finish, output, out_is_done);
  if (!job->plan->winograd_filter) {
    tensor_release(prepared);
  }
  return status;
}

static Status convolve(Job *job, Tensor *input, Tensor *filter, Tensor *output) {
  const Window *window = &job->convolution.window;
  Tensor *working;
  TRY(channels_begin_write(&job->scratch, window, output, &working));
  bool is_done = false;
  if (job->dtype == DTYPE_FLOAT32 &&
      winograd_suits(&job->convolution, job->plan->winograd_filter)) {
    Tensor *images;
    TRY(channels_read(&job->scratch, window, input, &images));
    TRY(try_winograd(job, &job->convolution, images->data, filter->data, working->data, &is_done));
  }
  if (keeps_channels_apart(job)) {
    TRY(channels_read(&job->scratch, window, input, &input));
    TRY(convolve_depthwise(&job->scratch, window, input->data, filter->data, job->finish,
                           working->data));
  } else if (!is_done) {
    Product product;
    TRY(describe_patches(job, input, &product));
    product.b = filter->data;
    product.b_packed = job->convolution.groups == 1 ? job->plan->packed_filter : NULL;
    product.finish = job->finish;
    product.c = working->data;
    TRY(multiply_groups(job, product, job->group_inputs));
  }
  channels_end_write(output, working);
  return STATUS_OK;
}

static Status differentiate_filter(Job *job, Tensor *input, Tensor *gradient, Tensor *output) {
  Product patches;
  TRY(describe_patches(job, input, &patches));
  TRY(channels_read(&job->scratch, &job->convolution.window, gradient, &gradient));
  Product product = patches;
  product.rows = patches.depth;
  product.depth = patches.rows;
  product.a_rows = patches.a_depth;
  product.a_depth = patches.a_rows;
  product.a_run = 1;
  product.b = gradient->data;
  product.c = output->data;
  return multiply_groups(job, product, job->group_inputs);
}

/* Along one axis, the taps that reach the pixels `start`, `start` + stride and so on. They are
 * listed from the last, which reads the lowest position of the output's gradient. */
typedef struct {
  int64_t start;
  int64_t pixels;
  int64_t taps;
  int64_t last_tap;
  int64_t tap_step;
  int64_t position; /* What the last tap reads for the first pixel. It may lie in a margin. */
  int64_t position_step;
} Phase;

static Phase phase_at(const WindowAxis *along, int64_t start) {
  Phase phase = {start, (along->input - start + along->stride - 1) / along->stride};
  for (int64_t tap = along->taps - 1; tap >= 0; tap--) {
    int64_t distance = start + along->before - tap * along->dilation;
    if (distance % along->stride != 0) {
      continue;
    }
    if (phase.taps == 0) {
      phase.last_tap = tap;
      phase.position = distance / along->stride;
    } else if (phase.taps == 1) {
      phase.tap_step = phase.last_tap - tap;
      phase.position_step = distance / along->stride - phase.position;
    }
    phase.taps++;
  }
  return phase;
}

/* The state of a pass over all phases. The tensors have room for the largest. */
typedef struct {
  Job *job;
  const Tensor *filter;
  Margins margins;
  Images gradient;
  Images result;
  Tensor *weights;
  Tensor *window_table;
  Tensor *tap_table;
  Tensor *pixel_table;
} Backward;

/* Gathers the taps of a phase, as [tap, output channel within its group, input channel]. */
static void gather_weights(const Backward *backward, const Phase *phases) {
  const Job *job = backward->job;
  const Convolution *convolution = &job->convolution;
  int64_t channels = convolution->window.channels;
  int64_t source_step = backward->filter->count;
  int64_t target_step =
      phases[0].taps * phases[1].taps * phases[2].taps * job->group_outputs * channels;
  StridedCopy copy;
  strided_begin(&copy, 0, 0);
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    source_step /= convolution->window.axes[axis].taps;
    target_step /= phases[axis].taps;
    copy.source_offset += phases[axis].last_tap * source_step;
    strided_add_axis(&copy, phases[axis].taps, target_step, -phases[axis].tap_step * source_step);
  }
  strided_add_axis(&copy, job->group_outputs, channels, 1);
  strided_add_axis(&copy, convolution->groups, job->group_inputs, job->group_outputs);
  strided_add_axis(&copy, job->group_inputs, 1, convolution->output_channels);
  strided_run(&copy, backward->weights, backward->filter);
}

/* With unit strides and dilations, the one phase is this convolution of the output's gradient. */
static Convolution reverse_convolution(const Backward *backward, const Phase *phases) {
  Convolution reverse = backward->job->convolution;
  reverse.output_channels = reverse.window.channels;
  reverse.window.channels = backward->job->convolution.output_channels;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    WindowAxis *along = &reverse.window.axes[axis];
    along->output = along->input;
    along->input = backward->gradient.sizes[axis];
    along->before = -(phases[axis].position + backward->margins.before[axis]);
  }
  return reverse;
}

static bool has_unit_steps(const Window *window) {
  bool has = true;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    has &= window->axes[axis].stride == 1 && window->axes[axis].dilation == 1;
  }
  return has;
}

static Status differentiate_phase(const Backward *backward, const Phase *phases) {
  Job *job = backward->job;
  const Window *window = &job->convolution.window;
  Convolution reverse = reverse_convolution(backward, phases);
  if (keeps_channels_apart(job) && has_unit_steps(window)) {
    gather_weights(backward, phases);
    return convolve_depthwise(&job->scratch, &reverse.window, backward->gradient.data,
                              backward->weights->data, (Finish){0}, backward->result.data);
  }
  Lattice pixels = {.counts = {window->batch}, .steps = {backward->result.batch_step}};
  Lattice windows = {.counts = {window->batch}, .steps = {backward->gradient.batch_step}};
  Lattice taps = {.counts[SPATIAL_AXES] = job->group_outputs, .steps[SPATIAL_AXES] = 1};
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const Phase *phase = &phases[axis];
    int64_t result_step = backward->result.steps[axis];
    int64_t step = backward->gradient.steps[axis];
    pixels.origin += phase->start * result_step;
    pixels.counts[1 + axis] = phase->pixels;
    pixels.steps[1 + axis] = step_of(phase->pixels, window->axes[axis].stride, result_step);
    windows.origin += (phase->position + backward->margins.before[axis]) * step;
    windows.counts[1 + axis] = phase->pixels;
    windows.steps[1 + axis] = step;
    taps.counts[axis] = phase->taps;
    taps.steps[axis] = phase->position_step * step;
  }
  Product product = {.rows = lattice_count(&pixels),
                     .depth = lattice_count(&taps),
                     .columns = job->group_inputs,
                     .a = backward->gradient.data,
                     .a_rows = lattice_list(&windows, backward->window_table),
                     .a_depth = lattice_list(&taps, backward->tap_table),
                     .a_run = lattice_run(&taps),
                     .b = backward->weights->data,
                     .b_depth = window->channels,
                     .b_columns = 1,
                     .c = backward->result.data,
                     .c_rows = lattice_list(&pixels, backward->pixel_table)};
  if (product.depth > 0) {
    gather_weights(backward, phases);
  }
  bool is_done = false;
  if (job->dtype == DTYPE_FLOAT32 && winograd_suits(&reverse, false)) {
    TRY(try_winograd(job, &reverse, product.a, product.b, product.c, &is_done));
  }
  return is_done ? STATUS_OK : multiply_groups(job, product, job->group_outputs);
}

static int64_t phase_count(const WindowAxis *along) {
  return along->stride < along->input ? along->stride : along->input;
}

static Status begin_backward(Job *job, Tensor *gradient, Backward *backward) {
  const Window *window = &job->convolution.window;
  int64_t pixels = window->batch;
  int64_t taps = job->group_outputs;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const WindowAxis *along = &window->axes[axis];
    int64_t lowest = (along->before - (along->taps - 1) * along->dilation) / along->stride;
    int64_t end = (along->input - 1 + along->before) / along->stride + 1;
    backward->margins.before[axis] = lowest < 0 ? -lowest : 0;
    backward->margins.after[axis] = end > along->output ? end - along->output : 0;
    pixels *= (along->input + along->stride - 1) / along->stride;
    taps *= along->taps;
  }
  Scratch *scratch = &job->scratch;
  TRY(frame(scratch, window, gradient, &backward->margins, &backward->gradient));
  TRY(scratch_create(scratch, job->dtype, &backward->filter->shape, &backward->weights));
  TRY(create_table(scratch, pixels, &backward->window_table));
  TRY(create_table(scratch, pixels, &backward->pixel_table));
  return create_table(scratch, taps, &backward->tap_table);
}

static Status differentiate_input(Job *job, Tensor *filter, Tensor *gradient, Tensor *output) {
  const Window *window = &job->convolution.window;
  Backward backward = {.job = job, .filter = filter};
  Tensor *working;
  TRY(begin_backward(job, gradient, &backward));
  TRY(channels_begin_write(&job->scratch, window, output, &working));
  backward.result = images_in(working);
  const WindowAxis *axes = window->axes;
  for (int64_t z = 0; z < phase_count(&axes[0]); z++) {
    for (int64_t y = 0; y < phase_count(&axes[1]); y++) {
      for (int64_t x = 0; x < phase_count(&axes[2]); x++) {
        Phase phases[] = {phase_at(&axes[0], z), phase_at(&axes[1], y), phase_at(&axes[2], x)};
        TRY(differentiate_phase(&backward, phases));
      }
    }
  }
  channels_end_write(output, working);
  return STATUS_OK;
}

/* The filter of a forward op, if that is constant and worth holding in a second form. */
static const Tensor *filter_to_prepare(const Node *node, const Convolution *convolution) {
  enum { SMALL_FILTER = 4096, FEW_COLUMNS = 16, HUGE_FILTER = 1 << 23 };
  bool is_forward =
      node->op == OP_Conv2D || node->op == OP_Conv3D || node->op == OP_ConvolutionLayer;
  const Tensor *filter = is_forward && !node->problem ? value_constant(node->inputs[1]) : NULL;
  return filter && filter->dtype == DTYPE_FLOAT32 && !convolution->is_depthwise &&
                 filter->count > SMALL_FILTER && filter->count < HUGE_FILTER &&
                 shape_dim(&filter->shape, -1) > FEW_COLUMNS
             ? filter
             : NULL;
}

static Status prepare_filter(const KernelSetup *setup, const Tensor *filter, Plan *plan) {
  enum { MANY_WINDOWS = 2048 }; /* So many repay copying the filter's panels on the way. */
  int64_t columns = shape_dim(&filter->shape, -1);
  int64_t outputs = shape_count(&setup->node->types[0].shape);
  Convolution fitted = plan->convolution;
  TRY(convolution_fit(&fitted, value_shape(setup->node->inputs[0]), &filter->shape));
  if (winograd_suits(&fitted, true)) {
    TRY(winograd_prepare(filter->data, fitted.window.channels, columns, &plan->winograd_filter));
    return arena_adopt_tensor(setup->arena, plan->winograd_filter);
  }
  if (outputs / columns >= MANY_WINDOWS) {
    return STATUS_OK;
  }
  Product product = {.depth = filter->count / columns,
                     .columns = columns,
                     .b = filter->data,
                     .b_depth = columns,
                     .b_columns = 1};
  Tensor *packed;
  TRY(tensor_create(DTYPE_FLOAT32,
                    &SHAPE(divide_up(columns, PACKED_COLUMNS), product.depth, PACKED_COLUMNS),
                    &packed));
  multiply_pack(&product, packed->data);
  plan->packed_filter = packed->data;
  return arena_adopt_tensor(setup->arena, packed);
}

static Status prepare_convolution(const KernelSetup *setup, const void **out_plan) {
  Plan *plan;
  TRY(ARENA_NEW(setup->arena, &plan, 1));
  *out_plan = plan;
  TRY(convolution_begin(setup->node, &plan->convolution));
  const Tensor *filter = filter_to_prepare(setup->node, &plan->convolution);
  return filter ? prepare_filter(setup, filter, plan) : STATUS_OK;
}

static Finish finish_of(const KernelCall *call) {
  if (call->node->op != OP_ConvolutionLayer) {
    return (Finish){0};
  }
  return (Finish){floats_unless_empty(call->inputs[2]), floats_unless_empty(call->inputs[3]),
                  attrs_float(call->node->attrs, "ceiling"), floats_unless_empty(call->inputs[4])};
}

typedef Status Pass(Job *job, Tensor *first, Tensor *second, Tensor *output);

/* Runs a pass on two tensors, given the shapes of the forward op's inputs. */
static Status run_pass(KernelCall *call, Pass *pass, Tensor *first, Tensor *second,
                       const Shape *images, const Shape *filter) {
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  Finish finish = finish_of(call);
  bool sums_nothing = first->count == 0 || second->count == 0;
  if (output->count == 0 || (sums_nothing && finish_does_nothing(finish))) {
    memset(output->data, 0, tensor_byte_size(output));
    return STATUS_OK;
  }
  const Plan *plan = call->plan;
  Job job = {plan->convolution, output->dtype, .finish = finish, .plan = plan};
  TRY(convolution_fit(&job.convolution, images, filter));
  job.group_inputs = job.convolution.window.channels / job.convolution.groups;
  job.group_outputs = job.convolution.output_channels / job.convolution.groups;
  Status status = pass(&job, first, second, output);
  scratch_release(&job.scratch);
  return status;
}

static Status run_forward(KernelCall *call) {
  Tensor *const *inputs = call->inputs;
  return run_pass(call, convolve, inputs[0], inputs[1], &inputs[0]->shape, &inputs[1]->shape);
}

static Status run_input_gradient(KernelCall *call) {
  Tensor *const *inputs = call->inputs;
  return run_pass(call, differentiate_input, inputs[1], inputs[2], &call->types[0].shape,
                  &inputs[1]->shape);
}

static Status run_filter_gradient(KernelCall *call) {
  Tensor *const *inputs = call->inputs;
  return run_pass(call, differentiate_filter, inputs[0], inputs[2], &inputs[0]->shape,
                  &call->types[0].shape);
}

const Kernel convolution_kernels[] = {
    {OP_Conv2D, run_forward, prepare_convolution, KERNEL_WIDENS_HALVES},
    {OP_ConvolutionLayer, run_forward, prepare_convolution},
    {OP_Conv3D, run_forward, prepare_convolution, KERNEL_WIDENS_HALVES},
    {OP_DepthwiseConv2dNative, run_forward, prepare_convolution, KERNEL_WIDENS_HALVES},
    {OP_Conv2DBackpropInput, run_input_gradient, prepare_convolution, KERNEL_WIDENS_HALVES},
    {OP_Conv3DBackpropInputV2, run_input_gradient, prepare_convolution, KERNEL_WIDENS_HALVES},
    {OP_DepthwiseConv2dNativeBackpropInput, run_input_gradient, prepare_convolution,
     KERNEL_WIDENS_HALVES},
    {OP_Conv2DBackpropFilter, run_filter_gradient, prepare_convolution, KERNEL_WIDENS_HALVES},
    {OP_Conv3DBackpropFilterV2, run_filter_gradient, prepare_convolution, KERNEL_WIDENS_HALVES},
    {OP_DepthwiseConv2dNativeBackpropFilter, run_filter_gradient, prepare_convolution,
     KERNEL_WIDENS_HALVES},
    {0},
};
