/* Other encodings of text, turned into UTF-8. What is not a character becomes U+FFFD. */
#ifndef WHORL_COMPAT_FILES_UNICODE_H
#define WHORL_COMPAT_FILES_UNICODE_H

#include "functions/support/buffer.h"

void append_utf8(Buffer *buffer, uint32_t code_point);

/* The bytes of the UTF-8 character that starts `text`, which is not empty; 0 if there is none. */
size_t utf8_character_length(Bytes text);

/* `text` starts with a byte-order mark, which is dropped. */
void append_utf16_as_utf8(Buffer *buffer, Bytes text);

#endif
