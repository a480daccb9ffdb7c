/* Growing text or bytes on the heap. A zeroed Buffer is empty and ready.
 * A failed allocation sticks, so a writer appends freely and checks once. */
#ifndef WHORL_FUNCTIONS_SUPPORT_BUFFER_H
#define WHORL_FUNCTIONS_SUPPORT_BUFFER_H

#include <stdarg.h>

#include "functions/support/memory.h"

typedef struct {
  char *data; /* Followed by a NUL, unless it is NULL. */
  size_t size;
  size_t capacity;
  bool failed;
} Buffer;

void buffer_append(Buffer *buffer, const void *data, size_t size);
void buffer_append_string(Buffer *buffer, const char *string);
PRINTF_LIKE(2) void buffer_format(Buffer *buffer, const char *format, ...);
void buffer_format_list(Buffer *buffer, const char *format, va_list arguments);

/* Appends `text` with quotes, backslashes, control characters and all that is not UTF-8 escaped as
 * in C. */
void buffer_append_escaped(Buffer *buffer, Bytes text);

/* Appends `before`, and then the name, escaped and in single quotes. */
void buffer_append_name(Buffer *buffer, const char *before, const char *name);

/* The content so far, never NULL. It lives until the buffer changes. */
const char *buffer_string(const Buffer *buffer);
Bytes buffer_bytes(const Buffer *buffer);

MUST_CHECK Status buffer_status(const Buffer *buffer);
void buffer_free(Buffer *buffer);

#endif
