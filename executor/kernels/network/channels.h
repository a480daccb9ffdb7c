/* Convolutions and pools work with the channels last. These serve the other format. */
#ifndef WHORL_EXECUTOR_KERNELS_NETWORK_CHANNELS_H
#define WHORL_EXECUTOR_KERNELS_NETWORK_CHANNELS_H

#include "executor/kernel.h"
#include "functions/ops/families/network/window.h"

/* The tensors that one call holds for a while. Zeroed is empty. */
typedef struct {
  Tensor *tensors[9];
  int count;
} Scratch;

/* A new tensor that lives until scratch_release. */
MUST_CHECK Status scratch_create(Scratch *scratch, DType dtype, const Shape *shape,
                                 Tensor **out_tensor);
void scratch_release(Scratch *scratch);

/* Images in the window's format, with their channels last: the same tensor, or a scratch copy. */
MUST_CHECK Status channels_read(Scratch *scratch, const Window *window, Tensor *images,
                                Tensor **out_images);

/* Where to compute such images with their channels last, and the step that then delivers them. */
MUST_CHECK Status channels_begin_write(Scratch *scratch, const Window *window, Tensor *images,
                                       Tensor **out_working);
void channels_end_write(Tensor *images, const Tensor *working);

#endif
