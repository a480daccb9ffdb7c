/* Shape rules of convolutions. A gradient measures the forward op, and then checks that the
 * incoming gradient has the shape of its output. */
#include <inttypes.h>

#include "functions/ops/families/network/window.h"
#include "functions/ops/rules.h"

Status convolution_begin(const Node *node, Convolution *out_convolution) {
  Op op = node->op;
  bool is_solid =
      op == OP_Conv3D || op == OP_Conv3DBackpropInputV2 || op == OP_Conv3DBackpropFilterV2;
  *out_convolution = (Convolution){.is_depthwise = op == OP_DepthwiseConv2dNative ||
                                                   op == OP_DepthwiseConv2dNativeBackpropInput ||
                                                   op == OP_DepthwiseConv2dNativeBackpropFilter};
  out_convolution->is_depthwise |=
      op == OP_ConvolutionLayer && attrs_bool(node->attrs, "depthwise");
  Window *window = &out_convolution->window;
  TRY(window_begin(node, is_solid ? 5 : 4, window));
  const Attr *list = attrs_find(node->attrs, "strides");
  int64_t strides[SPATIAL_AXES];
  TRY(window_read_list(window, "strides", list->integers, list->count, strides, NULL));
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    window->axes[axis].stride = strides[axis];
  }
  return STATUS_OK;
}

static Status fit_channels(Convolution *convolution, const Shape *filter) {
  int64_t channels = convolution->window.channels;
  int64_t taken = shape_dim(filter, -2);
  int64_t made = shape_dim(filter, -1);
  convolution->output_channels =
      convolution->is_depthwise ? shape_product(&SHAPE(taken, made), 0, 2) : made;
  if (channels == UNKNOWN || taken == UNKNOWN) {
    return STATUS_OK;
  }
  bool is_grouped = !convolution->is_depthwise && 0 < taken && taken < channels;
  if (is_grouped ? channels % taken != 0 : channels != taken) {
    return status_invalid("the images have %" PRId64 " channels, but the filter, of shape %s, "
                          "takes %" PRId64,
                          channels, shape_text(filter).text, taken);
  }
  convolution->groups = convolution->is_depthwise ? channels : is_grouped ? channels / taken : 1;
  if (is_grouped && made != UNKNOWN && made % convolution->groups != 0) {
    return status_invalid("the filter's %" PRId64 " output channels do not fall into %" PRId64
                          " equal groups",
                          made, convolution->groups);
  }
  return STATUS_OK;
}

Status convolution_fit(Convolution *convolution, const Shape *images, const Shape *filter) {
  Window *window = &convolution->window;
  if (filter->rank != UNKNOWN && filter->rank != window->rank) {
    return status_invalid("the filter must have rank %d, but has shape %s", window->rank,
                          shape_text(filter).text);
  }
  for (int from_end = 1; from_end <= window->rank - 2; from_end++) {
    int64_t taps = shape_dim(filter, -2 - from_end);
    if (taps == 0) {
      return status_invalid("the filter, of shape %s, has no taps", shape_text(filter).text);
    }
    window->axes[SPATIAL_AXES - from_end].taps = taps;
  }
  TRY(window_fit(window, images));
  return fit_channels(convolution, filter);
}

static Status forward_shape(const Node *node, const Shape *images, const Shape *filter,
                            Shape *out_shape) {
  Convolution convolution;
  TRY(convolution_begin(node, &convolution));
  TRY(convolution_fit(&convolution, images, filter));
  *out_shape = window_output_shape(&convolution.window, convolution.output_channels);
  return STATUS_OK;
}

Status infer_convolution(Inference *inference) {
  return forward_shape(inference->node, input_shape(inference, 0), input_shape(inference, 1),
                       &inference->outputs[0].shape);
}

/* Checks the incoming gradient, and gives the output the shape `sizes`. */
static Status infer_gradient_of(Inference *inference, const Shape *images, const Shape *filter,
                                const Shape *sizes) {
  Shape forward;
  TRY(forward_shape(inference->node, images, filter, &forward));
  TRY(input_require_shape(inference, 2, &forward));
  inference->outputs[0].shape = sizes->rank == UNKNOWN ? shape_of_rank(forward.rank) : *sizes;
  return STATUS_OK;
}

Status infer_convolution_input_gradient(Inference *inference) {
  const Shape *filter = input_shape(inference, 1);
  Shape images;
  TRY(input_as_shape(inference, 0, &images));
  if (inference->node->op == OP_Conv2DBackpropInput && images.rank == 2) {
    /* Only the height and the width are given. */
    int64_t batch = shape_dim(input_shape(inference, 2), 0);
    int64_t channels = shape_dim(filter, -2);
    images = strcmp(attrs_string(inference->node->attrs, "data_format"), "NCHW") == 0
                 ? SHAPE(batch, channels, images.dims[0], images.dims[1])
                 : SHAPE(batch, images.dims[0], images.dims[1], channels);
  }
  return infer_gradient_of(inference, &images, filter, &images);
}

Status infer_convolution_filter_gradient(Inference *inference) {
  Shape filter;
  TRY(input_as_shape(inference, 1, &filter));
  return infer_gradient_of(inference, input_shape(inference, 0), &filter, &filter);
}

/* The steps of a general convolution with one spatial axis get a second one, of 1, in front. */
static Attr with_height(const Node *node, const char *name, int at, int64_t *steps, int per_axis) {
  const Attr *given = attrs_find(node->attrs, name);
  if (given->count != 3 * per_axis) {
    return *given;
  }
  for (int i = 0; i < 4 * per_axis; i++) {
    int axis = i / per_axis;
    steps[i] = axis == at ? per_axis == 1 : given->integers[axis < at ? i : i - per_axis];
  }
  return attr_ints(name, steps, 4 * per_axis);
}

/* The batch axes become one. The number of groups follows from the shapes. */
void expand_general_convolution(Builder *builder, const Node *node, Value *outputs) {
  int channels_first =
      expansion_choice(builder, node, "data_format", CHOICES("CHANNELS_LAST", "CHANNELS_FIRST"));
  int rank = attrs_find(node->attrs, "strides")->count;
  if (rank < 3 || rank > 5 ||
      (rank == 5 && attrs_find(node->attrs, "explicit_paddings")->count > 0)) {
    refuse_expansion(
        builder, node,
        status_invalid("Conv needs 1 to 3 spatial axes, and at most 2 with explicit_paddings"));
    return;
  }
  Value shape = build_shape(builder, node->inputs[0]);
  Value batch = build_subvector(builder, shape, 0, 1 - rank);
  Value count = build_reduce(builder, OP_Prod, batch, build_int32(builder, 0), true);
  Value x = build_reshape(
      builder, node->inputs[0],
      build_concat(builder, VALUES(count, build_subvector(builder, shape, 1 - rank, INT32_MAX)),
                   0));
  Value filter = node->inputs[1];
  Value depth = build_scaled(builder, build_dim(builder, filter, -2),
                             (double)attrs_int(node->attrs, "groups"));
  build_requirement(
      builder,
      build_binary(builder, OP_Equal, depth, build_dim(builder, x, channels_first ? 1 : -1)),
      "the input's channels must be groups times the filter's");
  int height = 1 + channels_first;
  if (rank == 3) {
    x = build_expand_dims(builder, x, height);
    filter = build_expand_dims(builder, filter, 0);
  }
  static const char *const formats[2][2] = {{"NHWC", "NCHW"}, {"NDHWC", "NCDHW"}};
  int64_t steps[3][8];
  Attr attrs[] = {attr_string("data_format", formats[rank == 5][channels_first]),
                  *attrs_find(node->attrs, "padding"),
                  with_height(node, "strides", height, steps[0], 1),
                  with_height(node, "explicit_paddings", height, steps[1], 2),
                  with_height(node, "dilations", height, steps[2], 1)};
  int attr_count = COUNT_OF(attrs) - (attrs_find(node->attrs, "dilations")->count == 0);
  Value y = build(builder, rank == 5 ? OP_Conv3D : OP_Conv2D, VALUES(x, filter),
                  (Attrs){attrs, attr_count});
  y = rank == 3 ? build(builder, OP_Squeeze, VALUES(y),
                        ATTRS(attr_ints("squeeze_dims", &(int64_t){height}, 1)))
                : y;
  Value rest = build_subvector(builder, build_shape(builder, y), 1, INT32_MAX);
  outputs[0] = build_reshape(builder, y, build_concat(builder, VALUES(batch, rest), 0));
}
