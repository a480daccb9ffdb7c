/* Projective transforms of images: each new pixel reads the old image where a matrix sends it.
 * Positions are computed in float32, as TensorFlow's are, so that both pick the same pixels. */
#include <math.h>

#include "executor/kernel.h"
#include "executor/threads/parallel.h"

enum { BATCH, HEIGHT, WIDTH, CHANNELS };

/* What lies beyond an image's edge. */
typedef enum { CONSTANT, REFLECT, WRAP, NEAREST, FILL_COUNT } Fill;

typedef struct {
  const Tensor *images;
  const Tensor *transforms;
  Tensor *output;
  Fill fill;
  float constant;
  bool blends;
} Warp;

/* Brings a position back into the image, unless the fill is a constant. */
static float fold_position(Fill fill, float position, int64_t size) {
  float length = (float)size;
  float last = length - 1;
  if (fill == CONSTANT || (position >= 0 && position <= last)) {
    return position;
  }
  if (fill == REFLECT) {
    position = fmodf(position, 2 * length);
    if (position < 0) {
      position = position < -length ? position + 2 * length : -position - 1;
    } else if (position >= length) {
      position = 2 * length - position - 1;
    }
  } else if (fill == WRAP && size > 1) {
    position -= length * (truncf(position / last) - (float)(position < 0));
  }
  return fminf(fmaxf(position, 0), last);
}

static double read_pixel(const Warp *warp, int64_t image, float y, float x, int64_t channel) {
  const int64_t *dims = warp->images->shape.dims;
  if (!(y >= 0 && (double)y < (double)dims[HEIGHT] && x >= 0 && (double)x < (double)dims[WIDTH])) {
    return warp->constant;
  }
  int64_t pixel = (image * dims[HEIGHT] + (int64_t)y) * dims[WIDTH] + (int64_t)x;
  return tensor_get_real(warp->images, pixel * dims[CHANNELS] + channel);
}

static double blend_row(const Warp *warp, int64_t image, float y, float x, int64_t channel) {
  float left = floorf(x);
  return (left + 1 - x) * read_pixel(warp, image, y, left, channel) +
         (x - left) * read_pixel(warp, image, y, left + 1, channel);
}

static double sample(const Warp *warp, int64_t image, float y, float x, int64_t channel) {
  if (!warp->blends) {
    return read_pixel(warp, image, roundf(y), roundf(x), channel);
  }
  float top = floorf(y);
  return (top + 1 - y) * blend_row(warp, image, top, x, channel) +
         (y - top) * blend_row(warp, image, top + 1, x, channel);
}

static void warp_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Warp *warp = context;
  const int64_t *old = warp->images->shape.dims;
  const int64_t *dims = warp->output->shape.dims;
  for (int64_t row = begin; row < end; row++) {
    int64_t image = row / dims[HEIGHT];
    const float *matrix = tensor_at(warp->transforms, 8 * image % warp->transforms->count);
    float y = (float)(row % dims[HEIGHT]);
    int64_t next = row * dims[WIDTH] * dims[CHANNELS];
    for (int64_t column = 0; column < dims[WIDTH]; column++) {
      float x = (float)column;
      float depth = matrix[6] * x + matrix[7] * y + 1;
      float old_x = (matrix[0] * x + matrix[1] * y + matrix[2]) / depth;
      float old_y = (matrix[3] * x + matrix[4] * y + matrix[5]) / depth;
      old_x = fold_position(warp->fill, old_x, old[WIDTH]);
      old_y = fold_position(warp->fill, old_y, old[HEIGHT]);
      for (int64_t channel = 0; channel < dims[CHANNELS]; channel++) {
        tensor_set_real(warp->output, next++,
                        depth == 0 ? warp->constant : sample(warp, image, old_y, old_x, channel));
      }
    }
  }
}

static Status run_warp(KernelCall *call) {
  static const char *const fill_names[FILL_COUNT] = {"CONSTANT", "REFLECT", "WRAP", "NEAREST"};
  const char *fill = attrs_string(call->node->attrs, "fill_mode");
  const char *interpolation = attrs_string(call->node->attrs, "interpolation");
  TRY(kernel_output(call, 0));
  Warp warp = {call->inputs[0], call->inputs[1], call->outputs[0],
               .blends = strcmp(interpolation, "BILINEAR") == 0};
  while (warp.fill < FILL_COUNT && strcmp(fill, fill_names[warp.fill]) != 0) {
    warp.fill++;
  }
  if (warp.fill == FILL_COUNT || (!warp.blends && strcmp(interpolation, "NEAREST") != 0)) {
    return status_invalid("there is no interpolation '%s' with fill mode '%s'", interpolation,
                          fill);
  }
  warp.constant = call->node->input_count > 3 ? (float)tensor_get_real(call->inputs[3], 0) : 0;
  const int64_t *dims = warp.output->shape.dims;
  if (warp.output->count > 0) {
    parallel_for(dims[BATCH] * dims[HEIGHT], 30 * (double)(dims[WIDTH] * dims[CHANNELS]), warp_rows,
                 &warp);
  }
  return STATUS_OK;
}

const Kernel warp_kernels[] = {
    {OP_ImageProjectiveTransformV2, run_warp},
    {OP_ImageProjectiveTransformV3, run_warp},
    {0},
};
