/* Growing text or bytes. */
#include "functions/support/buffer.h"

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
  int length = vsnprintf(brief, sizeof brief, format, arguments);
  if (length < 0) {
    buffer->failed = true;
  } else if ((size_t)length < sizeof brief) {
    buffer_append(buffer, brief, (size_t)length);
  } else if (reserve(buffer, (size_t)length)) {
    vsnprintf(buffer->data + buffer->size, (size_t)length + 1, format, again);
    buffer->size += (size_t)length;
  }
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
  for (size_t i = 0; i < text.size; i++) {
    unsigned char byte = (unsigned char)text.data[i];
    const char *found = memchr(special, byte, sizeof special - 1);
    if (found) {
      buffer_format(buffer, "\\%c", letters[found - special]);
    } else if (byte < ' ' || byte == 127) {
      buffer_format(buffer, "\\%03o", byte);
    } else {
      buffer_append(buffer, &byte, 1);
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
