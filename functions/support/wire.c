/* Reads and writes the wire format's varints, tags and lengths. */
#include "functions/support/wire.h"

enum {
  VARINT_MORE = 0x80,
  VARINT_BITS = 0x7f,
  LONGEST_VARINT = 10,
  /* A varint may be longer than it needs to be, so a length can be filled in without moving the
   * bytes that follow it. */
  RESERVED_LENGTH = 5,
};

bool wire_take_bytes(Bytes *rest, uint64_t size, Bytes *out_bytes) {
  if (size > rest->size) {
    return false;
  }
  *out_bytes = (Bytes){rest->data, size};
  if (size > 0) {
    rest->data += size;
    rest->size -= size;
  }
  return true;
}

bool wire_take_varint(Bytes *rest, uint64_t *out_value) {
  uint64_t value = 0;
  for (size_t i = 0; i < rest->size && i < LONGEST_VARINT; i++) {
    uint8_t byte = (uint8_t)rest->data[i];
    value |= (uint64_t)(byte & VARINT_BITS) << (7 * i);
    if (!(byte & VARINT_MORE)) {
      rest->data += i + 1;
      rest->size -= i + 1;
      *out_value = value;
      return true;
    }
  }
  return false;
}

static bool take_payload(Bytes *rest, WireField *field) {
  uint64_t value = 0;
  Bytes after = *rest;
  switch (field->type) {
  case WIRE_VARINT:
    return wire_take_varint(&after, &value) &&
           wire_take_bytes(rest, rest->size - after.size, &field->bytes);
  case WIRE_FIXED64:
    return wire_take_bytes(rest, sizeof(uint64_t), &field->bytes);
  case WIRE_FIXED32:
    return wire_take_bytes(rest, sizeof(uint32_t), &field->bytes);
  case WIRE_BYTES:
    return wire_take_varint(rest, &value) && wire_take_bytes(rest, value, &field->bytes);
  }
  return false;
}

/* The commonest field by far: a tag of one byte, and a length of one byte. */
static bool take_short_field(Bytes *rest, WireField *out_field) {
  const uint8_t *head = (const uint8_t *)rest->data;
  if (rest->size < 2 || ((head[0] | head[1]) & VARINT_MORE) || (head[0] & 7) != WIRE_BYTES ||
      head[0] >> 3 == 0 || head[1] > rest->size - 2) {
    return false;
  }
  *out_field = (WireField){head[0] >> 3, WIRE_BYTES, {rest->data + 2, head[1]}};
  rest->data += 2 + head[1];
  rest->size -= 2 + head[1];
  return true;
}

bool wire_take_field(Bytes *rest, WireField *out_field) {
  if (take_short_field(rest, out_field)) {
    return true;
  }
  Bytes after = *rest;
  uint64_t tag = 0;
  if (!wire_take_varint(&after, &tag) || tag >> 3 == 0 || tag > UINT32_MAX) {
    return false;
  }
  *out_field = (WireField){.number = (uint32_t)(tag >> 3), .type = (WireType)(tag & 7)};
  if (!take_payload(&after, out_field)) {
    return false;
  }
  *rest = after;
  return true;
}

Bytes wire_find(Bytes message, uint32_t number) {
  for (WireField field; wire_take_field(&message, &field);) {
    if (wire_field_is(&field, number)) {
      return field.bytes;
    }
  }
  return (Bytes){NULL, 0};
}

void wire_put_varint(Buffer *buffer, uint64_t value) {
  uint8_t bytes[LONGEST_VARINT];
  size_t size = 0;
  for (; value > VARINT_BITS; value >>= 7) {
    bytes[size++] = (uint8_t)(value | VARINT_MORE);
  }
  bytes[size++] = (uint8_t)value;
  buffer_append(buffer, bytes, size);
}

void wire_put_tag(Buffer *buffer, uint32_t number, WireType type) {
  wire_put_varint(buffer, (uint64_t)number << 3 | type);
}

size_t wire_open(Buffer *buffer, uint32_t number) {
  static const char room[RESERVED_LENGTH];
  wire_put_tag(buffer, number, WIRE_BYTES);
  buffer_append(buffer, room, sizeof room);
  return buffer->size;
}

void wire_close(Buffer *buffer, size_t mark) {
  if (buffer->failed) {
    return;
  }
  uint8_t *length = (uint8_t *)buffer->data + mark - RESERVED_LENGTH;
  uint64_t size = buffer->size - mark;
  for (int i = 0; i < RESERVED_LENGTH; i++, size >>= 7) {
    length[i] = (uint8_t)((size & VARINT_BITS) | (i + 1 < RESERVED_LENGTH ? VARINT_MORE : 0));
  }
}
