/* Reading and writing UTF-8. */
#ifndef WHORL_FUNCTIONS_SUPPORT_UTF8_H
#define WHORL_FUNCTIONS_SUPPORT_UTF8_H

#include "functions/support/buffer.h"

enum { MALFORMED_CHARACTER = -1 };

/* Whether a number is a code point, and no surrogate. */
static inline bool is_character(int64_t code) {
  return code >= 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

/* Takes one character off `*text`, which is not empty. A malformed one is the longest start of a
 * valid sequence, or else one byte. */
int32_t utf8_take(Bytes *text);

/* What is no character becomes U+FFFD. */
void utf8_append(Buffer *buffer, int64_t character);

/* Converts UTF-16 that starts with a byte-order mark, which is dropped. */
MUST_CHECK Status utf8_append_utf16(Buffer *buffer, Bytes text);

#endif
