/* Shape rules of the ops that read and write image files. */
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

enum { MOST_CHANNELS = 4 };

Status infer_decode_image(Inference *inference) {
  const Node *node = inference->node;
  TRY(input_require_rank(inference, 0, 0));
  if (node->input_count > 1 && !shape_compatible(input_shape(inference, 1), &SHAPE(4))) {
    return status_invalid("crop_window must be [y, x, height, width]");
  }
  int64_t channels = attrs_int(node->attrs, "channels");
  if (channels < 0 || channels > MOST_CHANNELS) {
    return status_invalid("channels must be from 0 to %d, not %lld", MOST_CHANNELS,
                          (long long)channels);
  }
  DType dtype = inference->outputs[0].dtype;
  if (dtype != DTYPE_UINT8 && dtype != DTYPE_UINT16 && dtype != DTYPE_FLOAT32) {
    return status_invalid("an image cannot be decoded as %s", dtype_name(dtype));
  }
  if (node->op == OP_DecodeGif) {
    inference->outputs[0].shape = SHAPE(UNKNOWN, UNKNOWN, UNKNOWN, 3);
  } else if (!attrs_bool(node->attrs, "expand_animations")) {
    inference->outputs[0].shape = SHAPE(UNKNOWN, UNKNOWN, channels ? channels : UNKNOWN);
  }
  return STATUS_OK;
}

Status infer_image_shape(Inference *inference) {
  inference->outputs[0].shape = SHAPE(3);
  return input_require_rank(inference, 0, 0);
}

/* EncodePng takes a batch of images too. */
Status infer_encode_image(Inference *inference) {
  bool is_png = inference->node->op == OP_EncodePng;
  TRY(is_png ? input_require_rank_at_least(inference, 0, 3) : input_require_rank(inference, 0, 3));
  TRY(inference->node->input_count > 1 ? input_require_rank(inference, 1, 0) : STATUS_OK);
  const Shape *shape = input_shape(inference, 0);
  int64_t channels = shape_dim(shape, -1);
  if (shape_dim(shape, -3) == 0 || shape_dim(shape, -2) == 0 || channels == 0 ||
      channels > MOST_CHANNELS || (!is_png && channels % 2 == 0)) {
    return status_invalid("an image of shape %s cannot be encoded", shape_text(shape).text);
  }
  Shape *output = &inference->outputs[0].shape;
  *output = SHAPE_SCALAR;
  return is_png ? shape_extend(output, shape, 0, shape->rank - 3) : STATUS_OK;
}
