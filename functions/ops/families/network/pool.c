/* Shape rules of pools and their gradients. The V2 ops take the window's size and strides as their
 * last two inputs, and the others as attributes. */
#include <inttypes.h>

#include "functions/ops/families/network/window.h"
#include "functions/ops/rules.h"

/* One number for each spatial axis and one for the channels, all UNKNOWN until they are known. */
typedef struct {
  int64_t spatial[SPATIAL_AXES];
  int64_t channels;
} AxisList;

static Status read_list(Inference *inference, const Window *window, const char *name, int from_end,
                        AxisList *out_list) {
  const Attr *attr = attrs_find(inference->node->attrs, name);
  if (attr) {
    return window_read_list(window, name, attr->integers, attr->count, out_list->spatial,
                            &out_list->channels);
  }
  Integers given;
  TRY(input_integers(inference, inference->node->input_count - from_end, &given));
  if (!given.all_known) {
    *out_list = (AxisList){{UNKNOWN, UNKNOWN, UNKNOWN}, UNKNOWN};
    return STATUS_OK;
  }
  return window_read_list(window, name, given.values, given.count, out_list->spatial,
                          &out_list->channels);
}

static Status check_channel_run(const Window *window, const AxisList *taps,
                                const AxisList *strides) {
  if (taps->channels != strides->channels) {
    return status_invalid("ksize and strides must be equal for the channels");
  }
  if (taps->channels == 1) {
    return STATUS_OK;
  }
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    if (taps->spatial[axis] != 1 || strides->spatial[axis] != 1 ||
        window->padding == PADDING_EXPLICIT) {
      return status_invalid("a pool can slide over space or over channels, but not over both");
    }
  }
  if (window->channels != UNKNOWN && window->channels % taps->channels != 0) {
    return status_invalid("%" PRId64 " channels do not fall into runs of %" PRId64,
                          window->channels, taps->channels);
  }
  return STATUS_OK;
}

Status pooling_fit(Inference *inference, const Shape *images, Pooling *out_pooling) {
  Op op = inference->node->op;
  bool is_solid = op == OP_MaxPool3D || op == OP_MaxPool3DGrad || op == OP_MaxPool3DGradGrad ||
                  op == OP_AvgPool3D || op == OP_AvgPool3DGrad;
  Window *window = &out_pooling->window;
  TRY(window_begin(inference->node, is_solid ? 5 : 4, window));
  AxisList taps;
  AxisList strides;
  TRY(read_list(inference, window, "ksize", 2, &taps));
  TRY(read_list(inference, window, "strides", 1, &strides));
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    WindowAxis *along = &window->axes[axis];
    along->taps = taps.spatial[axis];
    along->stride = strides.spatial[axis];
    if (along->taps != UNKNOWN && (along->before >= along->taps || along->after >= along->taps)) {
      return status_invalid("the padding must be smaller than the window");
    }
  }
  TRY(window_fit(window, images));
  out_pooling->channel_run = taps.channels;
  bool is_known = taps.channels != UNKNOWN && strides.channels != UNKNOWN;
  return is_known ? check_channel_run(window, &taps, &strides) : STATUS_OK;
}

static Status pooled_shape(Inference *inference, const Shape *images, Shape *out_shape) {
  Pooling pooling;
  TRY(pooling_fit(inference, images, &pooling));
  int64_t channels = pooling.window.channels;
  bool is_known = channels != UNKNOWN && pooling.channel_run != UNKNOWN;
  *out_shape =
      window_output_shape(&pooling.window, is_known ? channels / pooling.channel_run : UNKNOWN);
  return STATUS_OK;
}

Status infer_pool(Inference *inference) {
  return pooled_shape(inference, input_shape(inference, 0), &inference->outputs[0].shape);
}

Status infer_max_pool_gradient(Inference *inference) {
  Shape pooled;
  TRY(pooled_shape(inference, input_shape(inference, 0), &pooled));
  TRY(input_require_shape(inference, 1, &pooled));
  TRY(input_require_shape(inference, 2, &pooled));
  return infer_unchanged(inference);
}

Status infer_max_pool_second_gradient(Inference *inference) {
  TRY(infer_pool(inference));
  TRY(input_require_shape(inference, 1, &inference->outputs[0].shape));
  return input_require_shape(inference, 2, input_shape(inference, 0));
}

Status infer_average_pool_gradient(Inference *inference) {
  Shape images;
  Shape pooled;
  TRY(input_as_shape(inference, 0, &images));
  TRY(pooled_shape(inference, &images, &pooled));
  TRY(input_require_shape(inference, 1, &pooled));
  inference->outputs[0].shape = images.rank == UNKNOWN ? shape_of_rank(pooled.rank) : images;
  return STATUS_OK;
}
