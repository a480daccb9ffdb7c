/* Writes UTF-8, for escapes in text graphs, files saved as UTF-16 and NumPy's text arrays. */
#include "compat/files/unicode.h"

enum {
  HIGH_SURROGATES = 0xd800,
  LOW_SURROGATES = 0xdc00,
  SURROGATE_RANGE = 0x400,
  REPLACEMENT = 0xfffd,
  FIRST_PAIRED = 0x10000,
  LAST_CODE_POINT = 0x10ffff,
};

void append_utf8(Buffer *buffer, uint32_t code_point) {
  static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
  if (code_point > LAST_CODE_POINT || code_point - HIGH_SURROGATES < 2 * SURROGATE_RANGE) {
    code_point = REPLACEMENT;
  }
  size_t size = 1 + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= FIRST_PAIRED);
  uint8_t bytes[4];
  for (size_t i = size - 1; i > 0; i--, code_point >>= 6) {
    bytes[i] = 0x80 | (code_point & 0x3f);
  }
  bytes[0] = (uint8_t)(leads[size] | code_point);
  buffer_append(buffer, bytes, size);
}

size_t utf8_character_length(Bytes text) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, FIRST_PAIRED};
  const uint8_t *bytes = (const uint8_t *)text.data;
  size_t size = bytes[0] < 0xc0 ? 0 : 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
  if (size == 0 || size > text.size || bytes[0] >= 0xf8) {
    return bytes[0] < 0x80;
  }
  uint32_t code_point = bytes[0] & (0x7f >> size);
  for (size_t i = 1; i < size; i++) {
    if ((bytes[i] & 0xc0) != 0x80) {
      return 0;
    }
    code_point = code_point << 6 | (bytes[i] & 0x3f);
  }
  bool is_character = code_point >= least[size] && code_point <= LAST_CODE_POINT &&
                      code_point - HIGH_SURROGATES >= 2 * SURROGATE_RANGE;
  return is_character ? size : 0;
}

static uint32_t unit_at(Bytes text, size_t index) {
  const uint8_t *bytes = (const uint8_t *)text.data;
  size_t high = bytes[0] == 0xff;
  return (uint32_t)bytes[2 * index + high] << 8 | bytes[2 * index + 1 - high];
}

void append_utf16_as_utf8(Buffer *buffer, Bytes text) {
  size_t count = text.size / 2;
  for (size_t i = 1; i < count; i++) {
    uint32_t unit = unit_at(text, i);
    uint32_t next = i + 1 < count ? unit_at(text, i + 1) : 0;
    if (unit - HIGH_SURROGATES < SURROGATE_RANGE && next - LOW_SURROGATES < SURROGATE_RANGE) {
      unit = FIRST_PAIRED + (unit - HIGH_SURROGATES) * SURROGATE_RANGE + (next - LOW_SURROGATES);
      i++;
    }
    append_utf8(buffer, unit);
  }
}
