/* Growing text or bytes. */
#include "functions/support/buffer.h"

#include "functions/support/host/plain_locale.h"
#include "functions/support/utf8.h"
#include <stdio.h>
#include <string.h>

/* Makes room for `extra` more bytes and a NUL. */
static bool reserve(Buffer *buffer, size_t extra) {
  if (buffer->failed || extra > PTRDIFF_MAX / 2 - buffer->size) {
    buffer->failed = true;
    return false;
  }
  size_t needed = buffer->size + extra + 1;
  if (needed <= buffer->capacity) {
    return true;
  }
  size_t capacity = buffer->capacity ? 2 * buffer->capacity : 128;
  capacity = capacity < needed ? needed : capacity;
  char *data = memory_reallocate(buffer->data, capacity);
  if (!data) {
    buffer->failed = true;
    return false;
  }
  buffer->data = data;
  buffer->capacity = capacity;
  return true;
}

void buffer_append(Buffer *buffer, const void *data, size_t size) {
  if (size > 0 && reserve(buffer, size)) {
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
  }
}

void buffer_append_string(Buffer *buffer, const char *string) {
  buffer_append(buffer, string, strlen(string));
}

void buffer_format_list(Buffer *buffer, const char *format, va_list arguments) {
  char brief[256];
  va_list again;
  va_copy(again, arguments);
  locale_t callers = uselocale(plain_locale());
  int length = vsnprintf(brief, sizeof brief, format, arguments);
  if (length < 0) {
    buffer->failed = true;
  } else if ((size_t)length < sizeof brief) {
    buffer_append(buffer, brief, (size_t)length);
  } else if (reserve(buffer, (size_t)length)) {
    vsnprintf(buffer->data + buffer->size, (size_t)length + 1, format, again);
    buffer->size += (size_t)length;
  }
  uselocale(callers);
  va_end(again);
}

void buffer_format(Buffer *buffer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  buffer_format_list(buffer, format, arguments);
  va_end(arguments);
}

void buffer_append_escaped(Buffer *buffer, Bytes text) {
  static const char special[] = "\"'\\\n\r\t";
  static const char letters[] = "\"'\\nrt";
  while (text.size > 0) {
    const char *start = text.data;
    const char *found = memchr(special, *start, sizeof special - 1);
    int32_t character = utf8_take(&text);
    if (found) {
      buffer_format(buffer, "\\%c", letters[found - special]);
    } else if (character >= 0xa0 || (character >= ' ' && character <= '~')) {
      buffer_append(buffer, start, (size_t)(text.data - start));
    } else {
      for (; start < text.data; start++) {
        buffer_format(buffer, "\\%03o", (unsigned char)*start);
      }
    }
  }
}

const char *buffer_string(const Buffer *buffer) {
  return buffer->data ? buffer->data : "";
}

Bytes buffer_bytes(const Buffer *buffer) {
  return (Bytes){buffer_string(buffer), buffer->size};
}

Status buffer_status(const Buffer *buffer) {
  return buffer->failed ? status_out_of_memory() : STATUS_OK;
}

void buffer_free(Buffer *buffer) {
  memory_free(buffer->data);
  *buffer = (Buffer){0};
}

void buffer_append_name(Buffer *buffer, const char *before, const char *name) {
  buffer_format(buffer, "%s'", before);
  buffer_append_escaped(buffer, bytes_of_string(name));
  buffer_append_string(buffer, "'");
}
