/* UTF-8. */
#include "functions/support/utf8.h"

#include <errno.h>
#include <iconv.h>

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

void utf8_append(Buffer *buffer, int64_t character) {
  static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
  character = is_character(character) ? character : 0xfffd;
  int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  uint8_t bytes[4];
  for (int index = trailing; index > 0; index--) {
    bytes[index] = 0x80 | (character & 0x3f);
    character >>= 6;
  }
  bytes[0] = leads[trailing] | character;
  buffer_append(buffer, bytes, (size_t)trailing + 1);
}

Status utf8_append_utf16(Buffer *buffer, Bytes text) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if ((intptr_t)converter == -1) {
    return status_error(CODE_UNAVAILABLE, "the C library cannot convert UTF-16");
  }
  bool is_valid = true;
  while (is_valid && text.size > 0) {
    char piece[4096];
    char *end = piece;
    size_t room = sizeof piece;
    is_valid = iconv(converter, (char **)&text.data, &text.size, &end, &room) != (size_t)-1 ||
               errno == E2BIG;
    buffer_append(buffer, piece, sizeof piece - room);
  }
  iconv_close(converter);
  return is_valid ? buffer_status(buffer) : status_invalid("the text is damaged UTF-16");
}
