/* The formats of image files. All but BMP need a library, which is loaded when it is first needed.
 * A build without WHORL_IMAGES leaves those out. */
#ifndef WHORL_EXECUTOR_KERNELS_IMAGE_CODECS_H
#define WHORL_EXECUTOR_KERNELS_IMAGE_CODECS_H

#include "executor/kernel.h"

/* Reads the file in input 0, as the node's attributes ask, into a tensor of uint8 or uint16 with
 * the shape [frames, height, width, channels]. The tensor is made, and so counted against the
 * memory limit, before any pixel is decoded. The caller releases it, after a failure too. */
typedef Status Decoder(const KernelCall *call, Bytes file, Tensor **out_frames);
Decoder decode_bmp, decode_gif, decode_jpeg, decode_png;

/* Appends the file of image `index` of input 0. */
typedef Status Encoder(const KernelCall *call, int64_t index, Buffer *file);
Encoder encode_jpeg, encode_png;

/* The [height, width, channels] that a JPEG file states. */
MUST_CHECK Status measure_jpeg(Bytes file, Shape *out_shape);

#endif
