/* A float32 convolution of flat images in which each channel makes one channel. */
#ifndef WHORL_EXECUTOR_KERNELS_NETWORK_DEPTHWISE_H
#define WHORL_EXECUTOR_KERNELS_NETWORK_DEPTHWISE_H

#include "executor/kernels/network/channels.h"
#include "executor/vector/product_loops.h"

/* The images and the output have their channels last, and the output is not empty. */
MUST_CHECK Status convolve_depthwise(Scratch *scratch, const Window *window, const float *images,
                                     const float *filter, Finish finish, float *output);

/* Whether that fills its vectors with neighbouring windows, and so suits even a single channel. */
bool depthwise_joins_windows(const Window *window);

#endif
