/* The integers and fields of which protocol buffers and checkpoint tables are made.
 * A reader takes from the front of `*rest`, and returns false if what it wants is not all there. */
#ifndef WHORL_FUNCTIONS_SUPPORT_WIRE_H
#define WHORL_FUNCTIONS_SUPPORT_WIRE_H

#include "functions/support/buffer.h"

/* Files are little-endian, and their numbers are copied as they stand. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Whorl needs a little-endian CPU");

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;

typedef struct {
  uint32_t number;
  WireType type;
  Bytes bytes; /* The payload; of a varint, its encoding. */
} WireField;

bool wire_take_bytes(Bytes *rest, uint64_t size, Bytes *out_bytes);
bool wire_take_varint(Bytes *rest, uint64_t *out_value);

/* Leaves `*rest` alone on failure, so a message is sound if a loop over its fields empties it. */
bool wire_take_field(Bytes *rest, WireField *out_field);

/* The payload of the first length-prefixed field of this number; its data is NULL if none is. */
Bytes wire_find(Bytes message, uint32_t number);

/* Whether it is the length-prefixed field of this number. */
static inline bool wire_field_is(const WireField *field, uint32_t number) {
  return field->number == number && field->type == WIRE_BYTES;
}

void wire_put_varint(Buffer *buffer, uint64_t value);
void wire_put_tag(Buffer *buffer, uint32_t number, WireType type);

/* Starts a length-prefixed field whose length is not known yet, and gives a mark for wire_close. */
size_t wire_open(Buffer *buffer, uint32_t number);
void wire_close(Buffer *buffer, size_t mark);

#endif
