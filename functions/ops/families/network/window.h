/* The geometry of a window that slides over a batch of images, for convolutions and pools. Their
 * shape rules and their kernels share it.
 *
 * There are always three spatial axes: a flat image has a first axis of size 1. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_NETWORK_WINDOW_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_NETWORK_WINDOW_H

#include "functions/ops/inference.h"

enum { SPATIAL_AXES = 3 };

typedef enum { PADDING_VALID, PADDING_SAME, PADDING_EXPLICIT } Padding;

/* Tap t of output o reads position o * stride + t * dilation - before. Sizes may be UNKNOWN. */
typedef struct {
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before; /* Padding. */
  int64_t after;
  int64_t input;
  int64_t output;
} WindowAxis;

typedef struct {
  int rank; /* Of the images: 4 or 5. */
  bool channels_first;
  Padding padding;
  WindowAxis axes[SPATIAL_AXES];
  int64_t batch;
  int64_t channels;
} Window;

/* Starts a window from a node's format, padding and dilations, with single taps and unit strides.
 */
MUST_CHECK Status window_begin(const Node *node, int rank, Window *out_window);

/* Checks a list with one positive number for each axis of the images, such as `strides`, and picks
 * out the spatial ones. That of the batch must be 1, and so must that of the channels, unless
 * `out_channels` is there to receive it. */
MUST_CHECK Status window_read_list(const Window *window, const char *name, const int64_t *values,
                                   int count, int64_t out_spatial[SPATIAL_AXES],
                                   int64_t *out_channels);

/* Lays the window over images of this shape, which sets the sizes and the padding. */
MUST_CHECK Status window_fit(Window *window, const Shape *images);

/* The shape of the images that a fitted window makes, in its format. */
Shape window_output_shape(const Window *window, int64_t channels);

/* The input channels fall into `groups` runs, and each run feeds its own run of output channels. A
 * depthwise convolution has a group for each input channel. */
typedef struct {
  Window window;
  bool is_depthwise;
  int64_t groups;
  int64_t output_channels;
} Convolution;

/* Reads the attributes of a convolution or of one of its gradients. */
MUST_CHECK Status convolution_begin(const Node *node, Convolution *out_convolution);

/* Completes it with the shapes of the forward op's inputs. */
MUST_CHECK Status convolution_fit(Convolution *convolution, const Shape *images,
                                  const Shape *filter);

/* A pool slides over space or over runs of `channel_run` channels, never both. */
typedef struct {
  Window window;
  int64_t channel_run;
} Pooling;

/* Measures a pool or one of its gradients over `images`, the shape of the forward op's input. */
MUST_CHECK Status pooling_fit(Inference *inference, const Shape *images, Pooling *out_pooling);

#endif
