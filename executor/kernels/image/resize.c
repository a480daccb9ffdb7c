/* Resizes and crops images.
 *
 * Every method is separable: along each axis, a new pixel is a weighted sum of a few old ones, its
 * taps. The methods differ only in those, and a gradient sends values back along the same taps.
 * Positions are computed in float32, as TensorFlow's are, so that both pick the same pixels. */
#include <float.h>
#include <math.h>

#include "executor/kernel.h"
#include "executor/kernels/image/image_filters.h"
#include "executor/kernels/math/elementwise.h"
#include "executor/threads/parallel.h"

enum { BATCH, HEIGHT, WIDTH, CHANNELS };

enum { COLOURS = 3, MOST_CHANNELS = 16 }; /* That are resized side by side. */

typedef enum { NEAREST, BILINEAR, BICUBIC, AREA, FILTERED } Method;

typedef struct {
  int64_t pixel;
  float weight;
} Tap;

typedef struct {
  Method method;
  bool aligns_corners;
  bool centers_pixels;
  int64_t old_size;
  int64_t new_size;
  float scale;
  int64_t tap_count; /* For each new pixel. */
  Tap *taps;
  /* For the filtered method. */
  const ImageFilter *filter;
  float offset;
  float spread; /* How many old pixels a unit of the filter spans. */
} Axis;

static Tap tap_at(const Axis *axis, float position, float weight) {
  int64_t pixel = position > 0 ? (int64_t)fminf(position, (float)axis->old_size) : 0;
  return (Tap){pixel < axis->old_size ? pixel : axis->old_size - 1, weight};
}

static void find_linear_taps(const Axis *axis, float position, Tap *taps) {
  float fraction = position - floorf(position);
  taps[0] = tap_at(axis, floorf(position), 1 - fraction);
  taps[1] = tap_at(axis, ceilf(position), fraction);
}

/* Keys' kernel. With centred pixels, taps beyond the edge are dropped instead of clamped. */
static void find_cubic_taps(const Axis *axis, float position, Tap *taps) {
  const float steps = 1024; /* TensorFlow looks its weights up in a table of this size. */
  float a = axis->centers_pixels ? -0.5F : -0.75F;
  float fraction = rintf((position - floorf(position)) * steps) / steps;
  float sum = 0;
  for (int i = 0; i < 4; i++) {
    float pixel = floorf(position) + (float)(i - 1);
    float x = fabsf((float)(i - 1) - fraction);
    float weight = i == 1 || i == 2 ? ((a + 2) * x - (a + 3)) * x * x + 1
                                    : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
    bool is_dropped = axis->centers_pixels && (pixel < 0 || pixel >= (float)axis->old_size);
    taps[i] = tap_at(axis, pixel, is_dropped ? 0 : weight);
    sum += taps[i].weight;
  }
  for (int i = 0; i < 4 && axis->centers_pixels; i++) {
    taps[i].weight /= sum;
  }
}

static void find_area_taps(const Axis *axis, float start, float end, Tap *taps) {
  for (int64_t i = 0; i < axis->tap_count; i++) {
    float pixel = floorf(start) + (float)i;
    float covered = fminf(pixel + 1, end) - fmaxf(pixel, start);
    taps[i] = covered > 0 ? tap_at(axis, pixel, covered / axis->scale) : tap_at(axis, start, 0);
  }
}

/* A position outside the image gets no weight. */
static void find_filtered_taps(const Axis *axis, float position, Tap *taps) {
  bool is_inside = position >= 0 && position <= (float)axis->old_size;
  float radius = axis->filter->radius;
  float first = fmaxf(ceilf(position - radius * axis->spread - 0.5F), 0);
  float sum = 0;
  for (int64_t i = 0; i < axis->tap_count; i++) {
    float pixel = first + (float)i;
    float distance = fabsf((pixel + 0.5F - position) * (1 / axis->spread));
    bool counts = is_inside && pixel < (float)axis->old_size && distance <= radius;
    taps[i] = tap_at(axis, pixel, counts ? axis->filter->weigh(distance, radius) : 0);
    sum += taps[i].weight;
  }
  for (int64_t i = 0; i < axis->tap_count; i++) {
    taps[i].weight = fabsf(sum) >= 1000 * FLT_MIN ? taps[i].weight / sum : 0;
  }
}

static void find_taps(Axis *axis) {
  float shift = axis->centers_pixels ? 0.5F : 0;
  for (int64_t i = 0; i < axis->new_size; i++) {
    Tap *taps = axis->taps + i * axis->tap_count;
    float position = ((float)i + shift) * axis->scale;
    switch (axis->method) {
    case NEAREST:
      taps[0] = tap_at(axis, axis->aligns_corners ? roundf(position) : floorf(position), 1);
      break;
    case BILINEAR:
      find_linear_taps(axis, position - shift, taps);
      break;
    case BICUBIC:
      find_cubic_taps(axis, position - shift, taps);
      break;
    case AREA:
      find_area_taps(axis, position, (float)(i + 1) * axis->scale, taps);
      break;
    case FILTERED:
      find_filtered_taps(axis, position + axis->offset, taps);
      break;
    }
  }
}

static Axis describe_axis(const Node *node, Method method, int64_t old_size, int64_t new_size) {
  static const int64_t tap_counts[] = {
      [NEAREST] = 1, [BILINEAR] = 2, [BICUBIC] = 4, [FILTERED] = 0};
  Axis axis = {method, attrs_bool(node->attrs, "align_corners"),
               attrs_bool(node->attrs, "half_pixel_centers"), old_size, new_size};
  int ends = axis.aligns_corners && new_size > 1;
  axis.scale = (float)(old_size - ends) / (float)(new_size - ends);
  axis.tap_count = method == AREA ? (int64_t)axis.scale + 2 : tap_counts[method];
  return axis;
}

/* Reads the filter, and the scale and translation along the axis at `position`. */
static Status describe_filter(const KernelCall *call, int position, Axis *axis) {
  Attrs attrs = call->node->attrs;
  float zoom = (float)tensor_get_real(call->inputs[2], position);
  if (!(zoom > 0)) {
    return status_invalid("the scale must be positive");
  }
  TRY(image_filter_find(attrs_string(attrs, "kernel_type"), &axis->filter));
  axis->centers_pixels = true;
  axis->scale = 1 / zoom;
  axis->offset = -axis->scale * (float)tensor_get_real(call->inputs[3], position);
  axis->spread = attrs_bool(attrs, "antialias") ? fmaxf(axis->scale, 1) : 1;
  float span = 2 * ceilf(axis->filter->radius * axis->spread) + 1;
  axis->tap_count = span < (float)axis->old_size ? (int64_t)span : axis->old_size;
  return STATUS_OK;
}

/* `original` is the image before resizing and `resized` the one after, whichever of them is
 * written. */
typedef struct {
  Axis rows;
  Axis columns;
  Tensor *original;
  Tensor *resized;
  Tensor *storage; /* Of the taps. */
  Tensor *blends;  /* An old row for each thread, or NULL. */
} Resize;

static Status resize_plan(const KernelCall *call, Method method, const Shape *old,
                          const Shape *resized, Resize *resize) {
  resize->rows = describe_axis(call->node, method, old->dims[HEIGHT], resized->dims[HEIGHT]);
  resize->columns = describe_axis(call->node, method, old->dims[WIDTH], resized->dims[WIDTH]);
  if (method == FILTERED) {
    TRY(describe_filter(call, 0, &resize->rows));
    TRY(describe_filter(call, 1, &resize->columns));
  }
  int64_t row_taps = resize->rows.tap_count * resize->rows.new_size;
  int64_t column_taps = resize->columns.tap_count * resize->columns.new_size;
  TRY(tensor_create(DTYPE_INT64, &SHAPE(row_taps + column_taps, sizeof(Tap) / sizeof(int64_t)),
                    &resize->storage));
  resize->rows.taps = resize->storage->data;
  resize->columns.taps = resize->rows.taps + row_taps;
  return STATUS_OK;
}

/* Ends a kernel that has worked on `resize`. */
static Status resize_free(Resize *resize, Status status) {
  tensor_release(resize->original);
  tensor_release(resize->resized);
  tensor_release(resize->storage);
  tensor_release(resize->blends);
  return status;
}

/* The index of the first element of the old row that a tap of new row `row` names. */
static int64_t old_row_start(const Resize *resize, int64_t row, Tap tap) {
  const int64_t *dims = resize->original->shape.dims;
  return (row / resize->rows.new_size * dims[HEIGHT] + tap.pixel) * dims[WIDTH] * dims[CHANNELS];
}

static const Tap *taps_of(const Axis *axis, int64_t index) {
  return axis->taps + index % axis->new_size * axis->tap_count;
}

static void pick_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Resize *resize = context;
  int64_t channels = resize->original->shape.dims[CHANNELS];
  int64_t width = resize->columns.new_size;
  for (int64_t row = begin; row < end; row++) {
    int64_t start = old_row_start(resize, row, *taps_of(&resize->rows, row));
    for (int64_t x = 0; x < width; x++) {
      tensor_copy_elements(resize->resized, (row * width + x) * channels, resize->original,
                           start + resize->columns.taps[x].pixel * channels, channels);
    }
  }
}

/* add_row for the first `count` channels, whose sums stay in registers if that is a constant. */
static inline __attribute__((always_inline)) void
add_channels(const Axis *columns, int64_t channels, int count, const float *restrict source,
             float weight, float *restrict target) {
  const Tap *tap = columns->taps;
  for (int64_t x = 0; x < columns->new_size; x++, target += channels) {
    float sums[MOST_CHANNELS] = {0};
    for (const Tap *last = tap + columns->tap_count; tap < last; tap++) {
#pragma GCC unroll 16
      for (int channel = 0; channel < count; channel++) {
        sums[channel] += tap->weight * source[tap->pixel * channels + channel];
      }
    }
#pragma GCC unroll 16
    for (int channel = 0; channel < count; channel++) {
      target[channel] += weight * sums[channel];
    }
  }
}

/* Adds `weight` times an old row, resized, to a new one. */
static void add_row(const Axis *columns, int64_t channels, const float *source, float weight,
                    float *target) {
  int64_t done = 0;
  for (; done + MOST_CHANNELS <= channels; done += MOST_CHANNELS) {
    add_channels(columns, channels, MOST_CHANNELS, source + done, weight, target + done);
  }
  for (; done + COLOURS <= channels; done += COLOURS) {
    add_channels(columns, channels, COLOURS, source + done, weight, target + done);
  }
  for (; done < channels; done++) {
    add_channels(columns, channels, 1, source + done, weight, target + done);
  }
}

/* The old rows are blended first, which vectorises, so that only one row is resized. */
static void blend_rows(void *context, int64_t begin, int64_t end, int worker) {
  const Resize *resize = context;
  int64_t channels = resize->original->shape.dims[CHANNELS];
  int64_t old_size = resize->columns.old_size * channels;
  int64_t row_size = resize->columns.new_size * channels;
  float *blend = tensor_at(resize->blends, worker * old_size);
  for (int64_t row = begin; row < end; row++) {
    const Tap *taps = taps_of(&resize->rows, row);
    memset(blend, 0, (size_t)old_size * sizeof *blend);
    for (int64_t i = 0; i < resize->rows.tap_count; i++) {
      const float *source = tensor_at(resize->original, old_row_start(resize, row, taps[i]));
      float weight = taps[i].weight;
#pragma omp simd
      for (int64_t at = 0; at < old_size; at++) {
        blend[at] += weight * source[at];
      }
    }
    float *target = tensor_at(resize->resized, row * row_size);
    memset(target, 0, (size_t)row_size * sizeof *target);
    add_row(&resize->columns, channels, blend, 1, target);
  }
}

static Method method_of(Op op) {
  switch (op) {
  case OP_ResizeBilinear:
  case OP_ResizeBilinearGrad:
    return BILINEAR;
  case OP_ResizeBicubic:
  case OP_ResizeBicubicGrad:
    return BICUBIC;
  case OP_ScaleAndTranslate:
  case OP_ScaleAndTranslateGrad:
    return FILTERED;
  case OP_ResizeArea:
    return AREA;
  default:
    return NEAREST;
  }
}

/* About the nanoseconds for one new row. */
static double row_cost(const Resize *resize) {
  const Axis *columns = &resize->columns;
  double channels = (double)resize->original->shape.dims[CHANNELS];
  return (double)resize->rows.tap_count * (double)columns->old_size * channels / 8 +
         (double)columns->tap_count * (double)columns->new_size * (1 + channels / 4);
}

static Status resize_forward(KernelCall *call, Resize *resize) {
  Method method = method_of(call->node->op);
  const Shape *shape = &resize->resized->shape;
  TRY(tensor_convert(call->inputs[0], resize->resized->dtype, &resize->original));
  TRY(resize_plan(call, method, &resize->original->shape, shape, resize));
  find_taps(&resize->rows);
  find_taps(&resize->columns);
  if (method != NEAREST) {
    TRY(tensor_create(DTYPE_FLOAT32,
                      &SHAPE(parallel_width(), resize->columns.old_size, shape->dims[CHANNELS]),
                      &resize->blends));
  }
  parallel_for(shape->dims[BATCH] * shape->dims[HEIGHT], row_cost(resize),
               method == NEAREST ? pick_rows : blend_rows, resize);
  return STATUS_OK;
}

static Status run_resize(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Resize resize = {.resized = tensor_retain(call->outputs[0])};
  return resize_free(&resize,
                     resize.resized->count > 0 ? resize_forward(call, &resize) : STATUS_OK);
}

/* Sends a new row back to one of the old rows of an image. */
static void spread_row(const Resize *resize, int64_t row, int64_t image, Tap row_tap) {
  const Axis *columns = &resize->columns;
  int64_t channels = resize->original->shape.dims[CHANNELS];
  const double *source = tensor_at(resize->resized, row * columns->new_size * channels);
  int64_t start = old_row_start(resize, image * resize->rows.new_size, row_tap);
  double *target = tensor_at(resize->original, start);
  const Tap *tap = columns->taps;
  for (int64_t x = 0; x < columns->new_size; x++, source += channels) {
    for (const Tap *last = tap + columns->tap_count; tap < last; tap++) {
      double share = (double)row_tap.weight * tap->weight;
#pragma omp simd
      for (int64_t channel = 0; channel < channels; channel++) {
        target[tap->pixel * channels + channel] += share * source[channel];
      }
    }
  }
}

static void spread_image(const Resize *resize, int64_t resized, int64_t image) {
  for (int64_t y = 0; y < resize->rows.new_size; y++) {
    for (int64_t i = 0; i < resize->rows.tap_count; i++) {
      spread_row(resize, resized * resize->rows.new_size + y, image, taps_of(&resize->rows, y)[i]);
    }
  }
}

static void spread_images(void *resize, int64_t begin, int64_t end, int worker) {
  (void)worker;
  for (int64_t image = begin; image < end; image++) {
    spread_image(resize, image, image);
  }
}

static Status resize_backward(KernelCall *call, Resize *resize) {
  TRY(tensor_create_zeroed(DTYPE_FLOAT64, &call->types[0].shape, &resize->original));
  if (resize->original->count > 0) {
    TRY(tensor_convert(call->inputs[0], DTYPE_FLOAT64, &resize->resized));
    const Shape *shape = &resize->resized->shape;
    TRY(resize_plan(call, method_of(call->node->op), &resize->original->shape, shape, resize));
    find_taps(&resize->rows);
    find_taps(&resize->columns);
    double rows = (double)shape->dims[HEIGHT] * (double)resize->rows.tap_count;
    parallel_for(shape->dims[BATCH], rows * row_cost(resize), spread_images, resize);
  }
  return tensor_convert(resize->original, call->types[0].dtype, &call->outputs[0]);
}

static Status run_resize_grad(KernelCall *call) {
  Resize resize = {0};
  return resize_free(&resize, resize_backward(call, &resize));
}

/* Finds the taps between two fractions of an axis. A pixel outside the image gets no weight. */
static void find_crop_taps(Axis *axis, float from, float to) {
  float last = (float)(axis->old_size - 1);
  float step = axis->new_size > 1 ? (to - from) * last / (float)(axis->new_size - 1) : 0;
  for (int64_t i = 0; i < axis->new_size; i++) {
    Tap *taps = axis->taps + i * axis->tap_count;
    float position = axis->new_size > 1 ? from * last + (float)i * step : (from + to) / 2 * last;
    if (!(position >= 0 && position <= last)) {
      memset(taps, 0, (size_t)axis->tap_count * sizeof *taps);
    } else if (axis->method == BILINEAR) {
      find_linear_taps(axis, position, taps);
    } else {
      taps[0] = tap_at(axis, roundf(position), 1);
    }
  }
}

static void crop_box(const Resize *resize, int64_t image, float outside, float *target) {
  const int64_t *dims = resize->original->shape.dims;
  int64_t row_size = resize->columns.new_size * dims[CHANNELS];
  for (int64_t y = 0; y < resize->rows.new_size; y++, target += row_size) {
    const Tap *taps = taps_of(&resize->rows, y);
    for (int64_t i = 0; i < resize->rows.tap_count; i++) {
      int64_t start = old_row_start(resize, image * resize->rows.new_size, taps[i]);
      add_row(&resize->columns, dims[CHANNELS], tensor_at(resize->original, start), taps[i].weight,
              target);
    }
    for (int64_t x = 0; x < resize->columns.new_size; x++) {
      bool is_outside = taps[0].weight == 0 || taps_of(&resize->columns, x)->weight == 0;
      for (int64_t channel = 0; is_outside && channel < dims[CHANNELS]; channel++) {
        target[x * dims[CHANNELS] + channel] = outside;
      }
    }
  }
}

static Status plan_crops(const KernelCall *call, const Shape *crops, Resize *resize) {
  bool is_nearest = strcmp(attrs_string(call->node->attrs, "method"), "nearest") == 0;
  return resize_plan(call, is_nearest ? NEAREST : BILINEAR, &resize->original->shape, crops,
                     resize);
}

/* Finds the taps of one box, and the image that it is of. */
static Status place_box(const KernelCall *call, int64_t index, Resize *resize, int64_t *out_image) {
  int64_t image_count = resize->original->shape.dims[BATCH];
  *out_image = tensor_get_integer(call->inputs[2], index);
  if (*out_image < 0 || *out_image >= image_count) {
    return status_invalid("box %lld is of image %lld, but there are %lld", (long long)index,
                          (long long)*out_image, (long long)image_count);
  }
  const float *box = tensor_at(call->inputs[1], 4 * index);
  find_crop_taps(&resize->rows, box[0], box[2]);
  find_crop_taps(&resize->columns, box[1], box[3]);
  return STATUS_OK;
}

static Status crop_boxes(KernelCall *call, Resize *resize) {
  Tensor *crops = call->outputs[0];
  TRY(tensor_convert(call->inputs[0], DTYPE_FLOAT32, &resize->original));
  TRY(plan_crops(call, &crops->shape, resize));
  int64_t box_count = crops->shape.dims[BATCH];
  for (int64_t i = 0; i < box_count; i++) {
    int64_t image = 0;
    TRY(place_box(call, i, resize, &image));
    crop_box(resize, image, attrs_float(call->node->attrs, "extrapolation_value"),
             tensor_at(crops, i * (crops->count / box_count)));
  }
  return STATUS_OK;
}

static Status run_crop_and_resize(KernelCall *call) {
  TRY(tensor_create_zeroed(DTYPE_FLOAT32, &call->types[0].shape, &call->outputs[0]));
  Resize resize = {0};
  return resize_free(&resize, call->outputs[0]->count > 0 ? crop_boxes(call, &resize) : STATUS_OK);
}

static Status spread_boxes(KernelCall *call, Resize *resize) {
  TRY(tensor_create_zeroed(DTYPE_FLOAT64, &call->types[0].shape, &resize->original));
  TRY(tensor_convert(call->inputs[0], DTYPE_FLOAT64, &resize->resized));
  if (resize->resized->count > 0) {
    TRY(plan_crops(call, &resize->resized->shape, resize));
    for (int64_t i = 0; i < resize->resized->shape.dims[BATCH]; i++) {
      int64_t image = 0;
      TRY(place_box(call, i, resize, &image));
      spread_image(resize, i, image);
    }
  }
  return tensor_convert(resize->original, call->types[0].dtype, &call->outputs[0]);
}

static Status run_crop_gradient(KernelCall *call) {
  Resize resize = {0};
  return resize_free(&resize, spread_boxes(call, &resize));
}

const Kernel resize_kernels[] = {
    {OP_ResizeBilinear, run_resize},
    {OP_ResizeNearestNeighbor, run_resize},
    {OP_ResizeBicubic, run_resize},
    {OP_ResizeArea, run_resize},
    {OP_ScaleAndTranslate, run_resize},
    {OP_ResizeBilinearGrad, run_resize_grad},
    {OP_ResizeNearestNeighborGrad, run_resize_grad},
    {OP_ResizeBicubicGrad, run_resize_grad},
    {OP_ScaleAndTranslateGrad, run_resize_grad},
    {OP_CropAndResize, run_crop_and_resize},
    {OP_CropAndResizeGradImage, run_crop_gradient},
    {0},
};
