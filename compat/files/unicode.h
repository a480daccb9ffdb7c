/* Other encodings of text, turned into UTF-8. What is not a character becomes U+FFFD. */
#ifndef WHORL_COMPAT_FILES_UNICODE_H
#define WHORL_COMPAT_FILES_UNICODE_H

#include "functions/support/buffer.h"

void append_utf8(Buffer *buffer, uint32_t code_point);

/* `text` starts with a byte-order mark, which is dropped. */
void append_utf16_as_utf8(Buffer *buffer, Bytes text);

#endif
