/* The kernels that read and write image files. Whichever op reads a file, its first bytes tell the
 * format. */
#include "executor/kernels/image/codecs.h"

#include "executor/kernels/array/strided.h"
#include "executor/kernels/text/string.h"
#include "executor/kernels/text/text.h"

#ifdef WHORL_IMAGES
#define IF_BUILT(function) (function)
#else
#define IF_BUILT(function) NULL
#endif

static Status refuse_unbuilt(const char *format) {
  return status_error(CODE_UNIMPLEMENTED,
                      "this build of Whorl lacks %s; see the option WHORL_IMAGES", format);
}

static Status decode(const KernelCall *call, Tensor **out_frames, bool *out_is_animation) {
  static const struct {
    const char *name;
    const char *magic;
    Decoder *decode;
  } formats[] = {{"GIF", "GIF8", IF_BUILT(decode_gif)},
                 {"JPEG", "\xff\xd8\xff", IF_BUILT(decode_jpeg)},
                 {"PNG", "\x89PNG\r\n\x1a\n", IF_BUILT(decode_png)},
                 {"BMP", "BM", decode_bmp}};
  Bytes file = tensor_string(call->inputs[0], 0);
  for (int i = 0; i < COUNT_OF(formats); i++) {
    if (strncmp(file.data, formats[i].magic, strlen(formats[i].magic)) == 0) {
      *out_is_animation = i == 0;
      return formats[i].decode ? status_prefix(formats[i].decode(call, file, out_frames),
                                               "cannot decode the %s file", formats[i].name)
                               : refuse_unbuilt(formats[i].name);
    }
  }
  return status_invalid("these %zu bytes are no JPEG, PNG, GIF or BMP file", file.size);
}

/* Replaces the frames by a copy in which white is 1.0, or that has a zero as each low byte. */
static Status change_depth(Tensor **frames, DType dtype) {
  Tensor *old = *frames;
  if (old->dtype == dtype) {
    return STATUS_OK;
  }
  TRY(tensor_create(dtype, &old->shape, frames));
  float white = old->dtype == DTYPE_UINT8 ? UINT8_MAX : UINT16_MAX;
  float scale = dtype == DTYPE_FLOAT32 ? 1 / white : 1 << 8;
  for (int64_t i = 0; i < old->count; i++) {
    tensor_set_real(*frames, i, (float)tensor_get_integer(old, i) * scale);
  }
  tensor_release(old);
  return STATUS_OK;
}

static Status output_window(KernelCall *call, const Tensor *image) {
  const int32_t *window = call->inputs[1]->data;
  const int64_t *sizes = image->shape.dims + 1;
  for (int axis = 0; axis < 2; axis++) {
    if (window[axis] < 0 || window[2 + axis] < 1 || window[2 + axis] > sizes[axis] - window[axis]) {
      return status_invalid("crop_window does not lie inside the image of %lld by %lld",
                            (long long)sizes[0], (long long)sizes[1]);
    }
  }
  TRY(kernel_output_shaped(call, 0, &SHAPE(window[2], window[3], sizes[2])));
  int64_t width = window[3] * sizes[2];
  copy_rows(call->outputs[0], 0, width, image, (window[0] * sizes[1] + window[1]) * sizes[2],
            sizes[1] * sizes[2], window[2], width);
  return STATUS_OK;
}

static Status output_frames(KernelCall *call, Tensor *frames, bool is_animation) {
  const Node *node = call->node;
  const int64_t *sizes = frames->shape.dims;
  if (node->op == OP_DecodeGif || (is_animation && attrs_bool(node->attrs, "expand_animations"))) {
    call->outputs[0] = tensor_retain(frames);
    return STATUS_OK;
  }
  if (sizes[0] > 1 && node->op != OP_DecodeImage) {
    return status_invalid("the file has %lld frames; use DecodeGif or DecodeImage",
                          (long long)sizes[0]);
  }
  return node->input_count > 1
             ? output_window(call, frames)
             : tensor_view(frames, 0, &SHAPE(sizes[1], sizes[2], sizes[3]), &call->outputs[0]);
}

static Status run_decode(KernelCall *call) {
  Tensor *frames = NULL;
  bool is_animation = false;
  Status status = decode(call, &frames, &is_animation);
  status = status ? status : change_depth(&frames, call->types[0].dtype);
  status = status ? status : output_frames(call, frames, is_animation);
  tensor_release(frames);
  return status;
}

static Status run_measure(KernelCall *call) {
  Status (*measure)(Bytes, Shape *) = IF_BUILT(measure_jpeg);
  Shape shape = SHAPE_SCALAR;
  TRY(measure ? measure(tensor_string(call->inputs[0], 0), &shape) : refuse_unbuilt("JPEG"));
  TRY(kernel_output(call, 0));
  for (int axis = 0; axis < shape.rank; axis++) {
    tensor_set_index(call->outputs[0], axis, shape.dims[axis]);
  }
  return STATUS_OK;
}

static Status run_encode(KernelCall *call) {
  bool is_png = call->node->op == OP_EncodePng;
  Encoder *encode = is_png ? IF_BUILT(encode_png) : IF_BUILT(encode_jpeg);
  return encode ? output_texts(call, encode) : refuse_unbuilt(is_png ? "PNG" : "JPEG");
}

const Kernel codec_kernels[] = {
    {OP_DecodeImage, run_decode},
    {OP_DecodeJpeg, run_decode},
    {OP_DecodeAndCropJpeg, run_decode},
    {OP_DecodePng, run_decode},
    {OP_DecodeGif, run_decode},
    {OP_DecodeBmp, run_decode},
    {OP_ExtractJpegShape, run_measure},
    {OP_EncodeJpeg, run_encode},
    {OP_EncodeJpegVariableQuality, run_encode},
    {OP_EncodePng, run_encode},
    {0},
};
