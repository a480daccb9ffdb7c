/* UTF-8, and numbers in text. */
#include "executor/kernels/text/text.h"

#include <errno.h>
#include <locale.h>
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

int32_t utf8_take(Bytes *text) {
  int lead = (uint8_t)text->data[0];
  *text = bytes_after(*text, 1);
  if (lead < 0xc2 || lead > 0xf4) {
    return lead < 0x80 ? lead : MALFORMED_CHARACTER;
  }
  int trailing = 1 + (lead >= 0xe0) + (lead >= 0xf0);
  int32_t character = lead & (0x3f >> trailing);
  /* The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF. */
  int least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  int most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (; trailing > 0; trailing--) {
    int next = text->size > 0 ? (uint8_t)text->data[0] : 0;
    if (next < least || next > most) {
      return MALFORMED_CHARACTER;
    }
    character = character << 6 | (next & 0x3f);
    *text = bytes_after(*text, 1);
    least = 0x80;
    most = 0xbf;
  }
  return character;
}

void utf8_append(Buffer *buffer, int32_t character) {
  static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
  int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  uint8_t bytes[4];
  for (int index = trailing; index > 0; index--) {
    bytes[index] = 0x80 | (character & 0x3f);
    character >>= 6;
  }
  bytes[0] = leads[trailing] | character;
  buffer_append(buffer, bytes, (size_t)trailing + 1);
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

static Status parse_real(Tensor *tensor, int64_t index, const char *text, const char **out_end) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) {
    return status_out_of_memory();
  }
  char *end;
  tensor_set_real(tensor, index,
                  tensor->dtype == DTYPE_FLOAT64 ? strtod_l(text, &end, plain)
                                                 : strtof_l(text, &end, plain));
  freelocale(plain);
  *out_end = end;
  return STATUS_OK;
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
    status = parse_real(tensor, index, start, &end);
  }
  if (!status && (end == start || end != start + text.size)) {
    status = status_invalid("cannot convert '%.80s' to %s", start, dtype_name(tensor->dtype));
  }
  buffer_free(&copy);
  return status;
}
