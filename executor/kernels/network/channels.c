/* Moves the channels of images between the second axis and the last, by transposing each image. */
#include "executor/kernels/network/channels.h"

#include <assert.h>

#include "executor/kernels/array/strided.h"

Status scratch_create(Scratch *scratch, DType dtype, const Shape *shape, Tensor **out_tensor) {
  assert(scratch->count < COUNT_OF(scratch->tensors));
  TRY(tensor_create(dtype, shape, out_tensor));
  scratch->tensors[scratch->count++] = *out_tensor;
  return STATUS_OK;
}

void scratch_release(Scratch *scratch) {
  while (scratch->count > 0) {
    tensor_release(scratch->tensors[--scratch->count]);
  }
}

/* Each image of `target` has `rows` rows, which are the columns of the same one in `source`. */
static void transpose_images(Tensor *target, const Tensor *source, int64_t rows) {
  if (target->count == 0) {
    return;
  }
  int64_t size = target->count / target->shape.dims[0];
  StridedCopy copy;
  strided_begin(&copy, 0, 0);
  strided_add_axis(&copy, target->shape.dims[0], size, size);
  strided_add_axis(&copy, rows, size / rows, 1);
  strided_add_axis(&copy, size / rows, 1, rows);
  strided_run(&copy, target, source);
}

Status channels_begin_write(Scratch *scratch, const Window *window, Tensor *images,
                            Tensor **out_working) {
  *out_working = images;
  if (!window->channels_first) {
    return STATUS_OK;
  }
  Shape shape = images->shape;
  memcpy(shape.dims + 1, images->shape.dims + 2, (shape.rank - 2) * sizeof shape.dims[0]);
  shape.dims[shape.rank - 1] = images->shape.dims[1];
  return scratch_create(scratch, images->dtype, &shape, out_working);
}

void channels_end_write(Tensor *images, const Tensor *working) {
  if (working != images) {
    transpose_images(images, working, images->shape.dims[1]);
  }
}

Status channels_read(Scratch *scratch, const Window *window, Tensor *images, Tensor **out_images) {
  TRY(channels_begin_write(scratch, window, images, out_images));
  if (*out_images != images) {
    transpose_images(*out_images, images, shape_product(&images->shape, 2, images->shape.rank));
  }
  return STATUS_OK;
}
