/* Numbers in text. */
#include "executor/kernels/text/text.h"

#include <errno.h>
#include <stdlib.h>

bool is_ascii_space(char character) {
  return character == ' ' || (character >= '\t' && character <= '\r');
}

Bytes bytes_trim(Bytes text) {
  while (text.size > 0 && is_ascii_space(text.data[0])) {
    text = bytes_after(text, 1);
  }
  while (text.size > 0 && is_ascii_space(text.data[text.size - 1])) {
    text.size--;
  }
  return text;
}

Status tensor_take_text(Tensor *tensor, int64_t index, Buffer *buffer) {
  TRY(buffer_status(buffer));
  TRY(tensor_set_string(tensor, index, buffer_bytes(buffer)));
  buffer->size = 0;
  return STATUS_OK;
}

/* Gives where the number ends, or `text` if there is none or it does not fit. */
static const char *parse_integer(Tensor *tensor, int64_t index, const char *text) {
  char *end;
  errno = 0;
  bool is_unsigned = dtype_is_unsigned(tensor->dtype);
  int64_t value = is_unsigned ? (int64_t)strtoull(text, &end, 10) : strtoll(text, &end, 10);
  tensor_set_integer(tensor, index, value);
  bool fits = errno == 0 && tensor_get_integer(tensor, index) == value;
  return fits && !(is_unsigned && text[0] == '-') ? end : text;
}

static const char *parse_real(Tensor *tensor, int64_t index, const char *text) {
  char *end;
  tensor_set_real(tensor, index,
                  tensor->dtype == DTYPE_FLOAT64 ? strtod(text, &end) : strtof(text, &end));
  return end;
}

Status tensor_parse_element(Tensor *tensor, int64_t index, Bytes text) {
  if (tensor->dtype == DTYPE_STRING) {
    return tensor_set_string(tensor, index, text);
  }
  text = bytes_trim(text);
  Buffer copy = {0};
  buffer_append(&copy, text.data, text.size);
  Status status = buffer_status(&copy);
  const char *start = buffer_string(&copy);
  const char *end = start;
  if (!status && dtype_is_integer(tensor->dtype)) {
    end = parse_integer(tensor, index, start);
  } else if (!status && dtype_is_floating(tensor->dtype)) {
    end = parse_real(tensor, index, start);
  }
  if (!status && (end == start || end != start + text.size)) {
    status = status_invalid("cannot convert '%.80s' to %s", start, dtype_name(tensor->dtype));
  }
  buffer_free(&copy);
  return status;
}
