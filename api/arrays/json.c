/* whorl_tensor_format_json. */
#include <math.h>

#include "api/public/handles.h"
#include "functions/support/utf8.h"

/* A byte that is no part of a UTF-8 character becomes the lone surrogate U+DC00 + byte, which is
 * how Python's "surrogateescape" gets it back. */
static void append_text(Buffer *json, Bytes text) {
  buffer_append_string(json, "\"");
  while (text.size > 0) {
    const char *start = text.data;
    int32_t code = utf8_take(&text);
    if (code == MALFORMED_CHARACTER) {
      for (; start < text.data; start++) {
        buffer_format(json, "\\udc%02x", (unsigned char)*start);
      }
    } else if (code < ' ' || code == '"' || code == '\\' || (code >= 0x7f && code < 0xa0)) {
      buffer_format(json, code == '"' || code == '\\' ? "\\%c" : "\\u%04x", code);
    } else {
      buffer_append(json, start, (size_t)(text.data - start));
    }
  }
  buffer_append_string(json, "\"");
}

static void append_element(Buffer *json, const Tensor *tensor, int64_t index) {
  if (tensor->dtype == DTYPE_STRING) {
    append_text(json, string_bytes(tensor_object(tensor, index)));
  } else if (dtype_is_complex(tensor->dtype)) {
    Tensor parts = {.data = tensor_at(tensor, index),
                    .dtype = tensor->dtype == DTYPE_COMPLEX64 ? DTYPE_FLOAT32 : DTYPE_FLOAT64,
                    .element_size = tensor->element_size / 2};
    for (int part = 0; part < 2; part++) {
      buffer_append_string(json, part == 0 ? "[" : ", ");
      append_element(json, &parts, part);
    }
    buffer_append_string(json, "]");
  } else {
    const char *quote = isfinite(tensor_get_real(tensor, index)) ? "" : "\"";
    buffer_append_string(json, quote);
    tensor_print_element(json, tensor, index);
    buffer_append_string(json, quote);
  }
}

static void append_axis(Buffer *json, const Tensor *tensor, int axis, int64_t position) {
  if (axis == tensor->shape.rank) {
    append_element(json, tensor, position);
    return;
  }
  int64_t size = tensor->count == 0 ? 0 : tensor->shape.dims[axis];
  buffer_append_string(json, "[");
  for (int64_t i = 0; i < size; i++) {
    buffer_append_string(json, i > 0 ? ", " : "");
    append_axis(json, tensor, axis + 1, position * size + i);
  }
  buffer_append_string(json, "]");
}

whorl_status *whorl_tensor_format_json(const whorl_tensor *tensor, char **out_text) {
  const Tensor *source = internal_tensor(tensor);
  Buffer json = {0};
  Status status = require_argument(source, "the tensor");
  if (source && dtype_is_boxed(source->dtype) && source->dtype != DTYPE_STRING) {
    status = status_invalid("JSON cannot hold a value of type %s", dtype_name(source->dtype));
  } else if (source) {
    Environment environment = environment_enter();
    append_axis(&json, source, 0, 0);
    environment_leave(&environment);
  }
  return hand_over_text(status, &json, out_text);
}
