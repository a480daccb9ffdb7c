/* Prints messages in the text format, walking their structs as the descriptors lay them out. */
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compat/files/text/text_format.h"
#include "functions/support/host/plain_locale.h"

typedef ProtobufCFieldDescriptor Field;

static void print_quoted(Buffer *buffer, Bytes text) {
  char batch[256];
  size_t size = 0;
  buffer_append_string(buffer, "\"");
  for (size_t i = 0; i < text.size; i++) {
    unsigned char c = (unsigned char)text.data[i];
    if (c == '"' || c == '\\' || c == '\n') {
      batch[size++] = '\\';
      batch[size++] = (char)(c == '\n' ? 'n' : c);
    } else if (c < ' ' || c > '~') {
      batch[size++] = '\\';
      for (int shift = 6; shift >= 0; shift -= 3) {
        batch[size++] = (char)('0' + (c >> shift & 7));
      }
    } else {
      batch[size++] = (char)c;
    }
    if (size + 4 > sizeof batch || i + 1 == text.size) {
      buffer_append(buffer, batch, size);
      size = 0;
    }
  }
  buffer_append_string(buffer, "\"");
}

/* Prints few digits if they read back as the same value, and otherwise as many as always do. */
static void print_real(Buffer *buffer, double value, bool is_single) {
  if (isnan(value)) {
    buffer_append_string(buffer, "nan");
    return;
  }
  char text[32];
  snprintf(text, sizeof text, "%.*g", is_single ? 6 : 15, value);
  if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) != value) {
    snprintf(text, sizeof text, "%.*g", is_single ? 9 : 17, value);
  }
  buffer_append_string(buffer, text);
}

static void print_enum(Buffer *buffer, const Field *field, int number) {
  const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(field->descriptor, number);
  if (value) {
    buffer_append_string(buffer, value->name);
  } else {
    buffer_format(buffer, "%d", number);
  }
}

static void print_scalar(Buffer *buffer, const Field *field, const void *member) {
  switch (field->type) {
  case PROTOBUF_C_TYPE_STRING:
    print_quoted(buffer, bytes_of_string(*(char *const *)member));
    break;
  case PROTOBUF_C_TYPE_BYTES:
    print_quoted(buffer, bytes_of_field(*(const ProtobufCBinaryData *)member));
    break;
  case PROTOBUF_C_TYPE_FLOAT:
    print_real(buffer, *(const float *)member, true);
    break;
  case PROTOBUF_C_TYPE_DOUBLE:
    print_real(buffer, *(const double *)member, false);
    break;
  case PROTOBUF_C_TYPE_BOOL:
    buffer_append_string(buffer, *(const protobuf_c_boolean *)member ? "true" : "false");
    break;
  case PROTOBUF_C_TYPE_ENUM:
    print_enum(buffer, field, *(const int *)member);
    break;
  case PROTOBUF_C_TYPE_INT32:
    buffer_format(buffer, "%" PRId32, *(const int32_t *)member);
    break;
  case PROTOBUF_C_TYPE_INT64:
    buffer_format(buffer, "%" PRId64, *(const int64_t *)member);
    break;
  case PROTOBUF_C_TYPE_UINT64:
    buffer_format(buffer, "%" PRIu64, *(const uint64_t *)member);
    break;
  default:
    buffer_format(buffer, "%" PRIu32, *(const uint32_t *)member);
    break;
  }
}

static size_t member_size(const Field *field) {
  switch (field->type) {
  case PROTOBUF_C_TYPE_STRING:
  case PROTOBUF_C_TYPE_MESSAGE:
    return sizeof(void *);
  case PROTOBUF_C_TYPE_BYTES:
    return sizeof(ProtobufCBinaryData);
  case PROTOBUF_C_TYPE_DOUBLE:
  case PROTOBUF_C_TYPE_INT64:
  case PROTOBUF_C_TYPE_UINT64:
    return sizeof(uint64_t);
  default:
    return sizeof(uint32_t);
  }
}

/* Whether a single field has a value to write: in a oneof any, elsewhere one that is not zero. */
static bool is_set(const Field *field, const char *message) {
  static const char zeros[sizeof(uint64_t)];
  const void *member = message + field->offset;
  if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
    return *(const uint32_t *)(message + field->quantifier_offset) == field->id;
  }
  switch (field->type) {
  case PROTOBUF_C_TYPE_STRING:
    return **(char *const *)member != '\0';
  case PROTOBUF_C_TYPE_BYTES:
    return ((const ProtobufCBinaryData *)member)->len > 0;
  default:
    return memcmp(member, zeros, member_size(field)) != 0;
  }
}

static void print_indent(Buffer *buffer, int depth) {
  for (int level = 0; level < depth; level++) {
    buffer_append_string(buffer, "  ");
  }
}

static void print_fields(Buffer *buffer, const ProtobufCMessage *message, int depth);

static void print_field(Buffer *buffer, const Field *field, const void *member, int depth) {
  print_indent(buffer, depth);
  buffer_append_string(buffer, field->name);
  if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
    buffer_append_string(buffer, " {\n");
    print_fields(buffer, *(ProtobufCMessage *const *)member, depth + 1);
    print_indent(buffer, depth);
    buffer_append_string(buffer, "}\n");
  } else {
    buffer_append_string(buffer, ": ");
    print_scalar(buffer, field, member);
    buffer_append_string(buffer, "\n");
  }
}

static void print_fields(Buffer *buffer, const ProtobufCMessage *message, int depth) {
  const char *base = (const char *)message;
  for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
    const Field *field = &message->descriptor->fields[i];
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
      size_t count = *(const size_t *)(base + field->quantifier_offset);
      const char *items = *(char *const *)(base + field->offset);
      for (size_t item = 0; item < count; item++) {
        print_field(buffer, field, items + item * member_size(field), depth);
      }
    } else if (is_set(field, base)) {
      print_field(buffer, field, base + field->offset, depth);
    }
  }
}

Status text_print(const ProtobufCMessage *message, Buffer *buffer) {
  locale_t callers = uselocale(plain_locale());
  print_fields(buffer, message, 0);
  uselocale(callers);
  return buffer_status(buffer);
}
