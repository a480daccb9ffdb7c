/* Shape rules of image ops. Images are [batch, height, width, channels], and boxes [count, 4]. */
#include <inttypes.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

enum { BATCH, HEIGHT, WIDTH, CHANNELS, IMAGE_RANK };

static Status check_area(const Shape *images) {
  if (images->dims[HEIGHT] == 0 || images->dims[WIDTH] == 0) {
    return status_invalid("images of shape %s have no pixels", shape_text(images).text);
  }
  return STATUS_OK;
}

static Status read_images(const Inference *inference, int input, Shape *out_shape) {
  Attrs attrs = inference->node->attrs;
  if (attrs_bool(attrs, "align_corners") && attrs_bool(attrs, "half_pixel_centers")) {
    return status_invalid("align_corners and half_pixel_centers cannot both be set");
  }
  TRY(input_shape_of_rank(inference, input, IMAGE_RANK, out_shape));
  return check_area(out_shape);
}

/* Sets the height and the width of `images` from an input. */
static Status read_size(Inference *inference, int input, Shape *images) {
  Shape size;
  TRY(input_require_rank(inference, input, 1));
  TRY(input_as_shape(inference, input, &size));
  if (!sizes_agree(size.rank, 2)) {
    return status_invalid("the size must be a height and a width, but is %s",
                          shape_text(&size).text);
  }
  images->dims[HEIGHT] = shape_dim(&size, 0);
  images->dims[WIDTH] = shape_dim(&size, 1);
  return check_area(images);
}

/* Fails unless an input has a shape that `wanted` allows, and adds to `wanted` what it tells. */
static Status match(const Inference *inference, int input, Shape *wanted) {
  TRY(input_require_shape(inference, input, wanted));
  return shape_merge(input_shape(inference, input), wanted, wanted);
}

/* Checks the scale and the translation, if the op has them. */
static Status check_placement(const Inference *inference) {
  for (int input = 2; input < inference->node->input_count; input++) {
    TRY(match(inference, input, &SHAPE(2)));
  }
  return STATUS_OK;
}

Status infer_resize(Inference *inference) {
  TRY(check_placement(inference));
  TRY(read_images(inference, 0, &inference->outputs[0].shape));
  return read_size(inference, 1, &inference->outputs[0].shape);
}

Status infer_resize_gradient(Inference *inference) {
  TRY(check_placement(inference));
  Shape gradient;
  Shape *images = &inference->outputs[0].shape;
  TRY(read_images(inference, 0, &gradient));
  TRY(read_images(inference, 1, images));
  gradient.dims[HEIGHT] = UNKNOWN;
  gradient.dims[WIDTH] = UNKNOWN;
  return shape_merge(images, &gradient, images);
}

/* Checks boxes, and the vector after them that has an element for each. */
static Status read_boxes(const Inference *inference, int input, int64_t *out_count) {
  Shape boxes = SHAPE(UNKNOWN, 4);
  TRY(match(inference, input, &boxes));
  Shape vector = SHAPE(boxes.dims[0]);
  TRY(match(inference, input + 1, &vector));
  *out_count = vector.dims[0];
  return STATUS_OK;
}

static Status check_crop_method(const Inference *inference) {
  const char *method = attrs_string(inference->node->attrs, "method");
  if (strcmp(method, "bilinear") != 0 && strcmp(method, "nearest") != 0) {
    return status_invalid("the method must be 'bilinear' or 'nearest', but is '%s'", method);
  }
  return STATUS_OK;
}

Status infer_crop_and_resize(Inference *inference) {
  TRY(check_crop_method(inference));
  Shape *crops = &inference->outputs[0].shape;
  TRY(read_images(inference, 0, crops));
  TRY(read_boxes(inference, 1, &crops->dims[BATCH]));
  return read_size(inference, 3, crops);
}

Status infer_crop_gradient(Inference *inference) {
  TRY(check_crop_method(inference));
  Shape crops;
  int64_t box_count = 0;
  TRY(read_images(inference, 0, &crops));
  TRY(read_boxes(inference, 1, &box_count));
  TRY(match(inference, 0, &SHAPE(box_count, UNKNOWN, UNKNOWN, UNKNOWN)));
  Shape *images = &inference->outputs[0].shape;
  TRY(input_as_shape(inference, 3, images));
  TRY(shape_merge(images, &SHAPE(UNKNOWN, UNKNOWN, UNKNOWN, crops.dims[CHANNELS]), images));
  return check_area(images);
}

static Status require_scalars_from(const Inference *inference, int first) {
  for (int input = first; input < inference->node->input_count; input++) {
    TRY(input_require_rank(inference, input, 0));
  }
  return STATUS_OK;
}

Status infer_warp(Inference *inference) {
  Shape *images = &inference->outputs[0].shape;
  TRY(read_images(inference, 0, images));
  Shape transforms = SHAPE(UNKNOWN, 8);
  TRY(match(inference, 1, &transforms));
  if (transforms.dims[0] != 1 && !sizes_agree(transforms.dims[0], images->dims[BATCH])) {
    return status_invalid("there must be one transform, or one for each image");
  }
  TRY(require_scalars_from(inference, 3));
  return read_size(inference, 2, images);
}

Status infer_suppression(Inference *inference) {
  const Node *node = inference->node;
  int64_t box_count = 0;
  int64_t selected = UNKNOWN;
  TRY(read_boxes(inference, 0, &box_count));
  TRY(require_scalars_from(inference, 2));
  if (attrs_bool(node->attrs, "pad_to_max_output_size")) {
    TRY(input_one_size(inference, 2, "max_output_size", &selected));
  }
  for (int i = 0; i < node->output_count; i++) {
    bool is_count = i > 0 && i == node->output_count - 1;
    inference->outputs[i].shape = is_count ? SHAPE_SCALAR : SHAPE(selected);
  }
  return STATUS_OK;
}

Status infer_combined_suppression(Inference *inference) {
  Shape boxes = SHAPE(UNKNOWN, UNKNOWN, UNKNOWN, 4);
  TRY(match(inference, 0, &boxes));
  Shape scores = SHAPE(boxes.dims[0], boxes.dims[1], boxes.dims[2] == 1 ? UNKNOWN : boxes.dims[2]);
  TRY(match(inference, 1, &scores));
  TRY(require_scalars_from(inference, 2));
  int64_t per_class = 0;
  int64_t total = 0;
  TRY(input_one_size(inference, 2, "max_output_size_per_class", &per_class));
  TRY(input_one_size(inference, 3, "max_total_size", &total));
  if (attrs_bool(inference->node->attrs, "pad_per_class")) {
    int64_t most = 0;
    TRY(size_multiply(per_class, scores.dims[2], &most));
    total = most < total ? most : total; /* UNKNOWN is the least of all. */
  }
  int64_t batch = scores.dims[0];
  inference->outputs[0].shape = SHAPE(batch, total, 4);
  inference->outputs[1].shape = SHAPE(batch, total);
  inference->outputs[2].shape = SHAPE(batch, total);
  inference->outputs[3].shape = SHAPE(batch);
  return STATUS_OK;
}
