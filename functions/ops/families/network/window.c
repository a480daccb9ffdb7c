/* Reads a window's attributes and measures its output, as TensorFlow does. Each attribute is held
 * below 2^31, so that only the sizes of tensors can make the arithmetic overflow. */
#include "functions/ops/families/network/window.h"

#include <inttypes.h>

static int channel_axis(const Window *window) {
  return window->channels_first ? 1 : window->rank - 1;
}

/* The first of the three spatial axes that the images really have. */
static int first_spatial(const Window *window) {
  return SPATIAL_AXES - (window->rank - 2);
}

/* Where a spatial axis stands in the images' shape. */
static int image_axis(const Window *window, int spatial) {
  return spatial - first_spatial(window) + (window->channels_first ? 2 : 1);
}

static Status read_format(Attrs attrs, Window *window) {
  const char *format = attrs_string(attrs, "data_format");
  const char *last = window->rank == 4 ? "NHWC" : "NDHWC";
  const char *first = window->rank == 4 ? "NCHW" : "NCDHW";
  if (strcmp(format, last) == 0) {
    return STATUS_OK;
  }
  window->channels_first = true;
  if (strcmp(format, first) != 0) {
    return status_invalid("data_format must be %s or %s, but is '%s'", last, first, format);
  }
  return STATUS_OK;
}

static Status read_explicit_padding(const Attr *list, Window *window) {
  if (list->count != 2 * window->rank) {
    return status_invalid("explicit_paddings must have %d numbers, but has %d", 2 * window->rank,
                          list->count);
  }
  for (int i = 0; i < list->count; i++) {
    int64_t amount = list->integers[i];
    if (amount < 0 || amount > INT32_MAX) {
      return status_invalid("explicit_paddings holds %" PRId64 ", which is out of range", amount);
    }
    if (amount != 0 && (i / 2 == 0 || i / 2 == channel_axis(window))) {
      return status_invalid("explicit_paddings cannot pad the batch or the channels");
    }
  }
  for (int axis = first_spatial(window); axis < SPATIAL_AXES; axis++) {
    window->axes[axis].before = list->integers[2 * image_axis(window, axis)];
    window->axes[axis].after = list->integers[2 * image_axis(window, axis) + 1];
  }
  return STATUS_OK;
}

static Status read_padding(Attrs attrs, Window *window) {
  const char *padding = attrs_string(attrs, "padding");
  const Attr *list = attrs_find(attrs, "explicit_paddings");
  if (strcmp(padding, "VALID") == 0) {
    window->padding = PADDING_VALID;
  } else if (strcmp(padding, "SAME") == 0) {
    window->padding = PADDING_SAME;
  } else if (list && strcmp(padding, "EXPLICIT") == 0) {
    window->padding = PADDING_EXPLICIT;
    return read_explicit_padding(list, window);
  } else {
    return status_invalid("padding must be %s, but is '%s'",
                          list ? "SAME, VALID or EXPLICIT" : "SAME or VALID", padding);
  }
  return STATUS_OK;
}

Status window_begin(const Node *node, int rank, Window *out_window) {
  *out_window = (Window){.rank = rank};
  TRY(read_format(node->attrs, out_window));
  int64_t dilations[SPATIAL_AXES] = {1, 1, 1};
  const Attr *list = attrs_find(node->attrs, "dilations");
  if (list) {
    TRY(window_read_list(out_window, "dilations", list->integers, list->count, dilations, NULL));
  }
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    out_window->axes[axis] =
        (WindowAxis){.taps = 1, .stride = 1, .dilation = dilations[axis], .input = 1, .output = 1};
  }
  return read_padding(node->attrs, out_window);
}

Status window_read_list(const Window *window, const char *name, const int64_t *values, int count,
                        int64_t out_spatial[SPATIAL_AXES], int64_t *out_channels) {
  if (count != window->rank) {
    return status_invalid("%s must have %d numbers, but has %d", name, window->rank, count);
  }
  for (int i = 0; i < count; i++) {
    if (values[i] < 1 || values[i] > INT32_MAX) {
      return status_invalid("%s must be positive and below 2^31, but holds %" PRId64, name,
                            values[i]);
    }
  }
  int64_t channels = values[channel_axis(window)];
  if (values[0] != 1 || (channels != 1 && !out_channels)) {
    return status_invalid("%s must be 1 for the %s", name, values[0] != 1 ? "batch" : "channels");
  }
  if (out_channels) {
    *out_channels = channels;
  }
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    out_spatial[axis] = axis < first_spatial(window) ? 1 : values[image_axis(window, axis)];
  }
  return STATUS_OK;
}

static Status fit_axis(WindowAxis *axis, Padding padding) {
  axis->output = UNKNOWN;
  if (axis->input == UNKNOWN || axis->stride == UNKNOWN) {
    return STATUS_OK;
  }
  if (axis->input > MAX_TENSOR_BYTES || axis->taps > INT32_MAX) {
    return status_invalid("the image or the window is too large");
  }
  if (padding == PADDING_SAME) {
    axis->output = (axis->input + axis->stride - 1) / axis->stride;
  }
  if (axis->taps == UNKNOWN) {
    return STATUS_OK;
  }
  int64_t span = (axis->taps - 1) * axis->dilation + 1;
  if (padding == PADDING_SAME) {
    int64_t lacking = (axis->output - 1) * axis->stride + span - axis->input;
    axis->before = lacking > 0 ? lacking / 2 : 0;
    axis->after = lacking > 0 ? lacking - axis->before : 0;
    return STATUS_OK;
  }
  int64_t padded = axis->before + axis->input + axis->after;
  axis->output = (padded - span + axis->stride) / axis->stride;
  if (axis->output < 0) {
    return status_invalid("a window that spans %" PRId64 " does not fit in a size of %" PRId64,
                          span, padded);
  }
  return STATUS_OK;
}

Status window_fit(Window *window, const Shape *images) {
  if (images->rank != UNKNOWN && images->rank != window->rank) {
    return status_invalid("the images must have rank %d, but have shape %s", window->rank,
                          shape_text(images).text);
  }
  window->batch = shape_dim(images, 0);
  window->channels = shape_dim(images, channel_axis(window));
  for (int axis = first_spatial(window); axis < SPATIAL_AXES; axis++) {
    window->axes[axis].input = shape_dim(images, image_axis(window, axis));
    Status status = fit_axis(&window->axes[axis], window->padding);
    if (status) {
      return status_prefix(status, "along axis %d of images of shape %s", image_axis(window, axis),
                           shape_text(images).text);
    }
  }
  return STATUS_OK;
}

Shape window_output_shape(const Window *window, int64_t channels) {
  Shape shape = {.rank = window->rank, .dims = {window->batch}};
  shape.dims[channel_axis(window)] = channels;
  for (int axis = first_spatial(window); axis < SPATIAL_AXES; axis++) {
    shape.dims[image_axis(window, axis)] = window->axes[axis].output;
  }
  return shape;
}
