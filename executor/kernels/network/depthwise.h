/* A float32 convolution of flat images in which each channel makes one channel. */
#ifndef WHORL_EXECUTOR_KERNELS_NETWORK_DEPTHWISE_H
#define WHORL_EXECUTOR_KERNELS_NETWORK_DEPTHWISE_H

#include "executor/vector/product_loops.h"
#include "functions/ops/families/network/window.h"

/* The images and the output have their channels last, and the output is not empty. */
void convolve_depthwise(const Window *window, const float *images, const float *filter,
                        Finish finish, float *output);

#endif
