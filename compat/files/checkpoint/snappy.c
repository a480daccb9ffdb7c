/* Expands Snappy's raw format: the full size, then a run of elements. Each is a literal or a copy
 * of earlier output, as the low two bits of its first byte say. */
#include "compat/files/checkpoint/snappy.h"

#include <string.h>

#include "functions/support/wire.h"

enum { LITERAL, NEAR_COPY, FAR_COPY, FARTHEST_COPY };

enum {
  LONGEST_SHORT_LITERAL = 60, /* Larger values count the bytes of a length that follows. */
  MOST_EXPANSION = 22,        /* At best, three bytes stand for 64. */
};

typedef struct {
  char *data;
  size_t size;
  size_t capacity;
} Output;

static bool take_number(Bytes *rest, size_t size, uint64_t *out_number) {
  Bytes bytes;
  *out_number = 0;
  if (!wire_take_bytes(rest, size, &bytes)) {
    return false;
  }
  memcpy(out_number, bytes.data, size);
  return true;
}

static bool expand_literal(Bytes *rest, uint64_t last, Output *output) {
  if (last >= LONGEST_SHORT_LITERAL &&
      !take_number(rest, last - LONGEST_SHORT_LITERAL + 1, &last)) {
    return false;
  }
  Bytes literal;
  if (last >= output->capacity - output->size || !wire_take_bytes(rest, last + 1, &literal)) {
    return false;
  }
  memcpy(output->data + output->size, literal.data, literal.size);
  output->size += literal.size;
  return true;
}

static bool expand_copy(Bytes *rest, uint64_t tag, Output *output) {
  static const size_t distance_sizes[] = {[NEAR_COPY] = 1, [FAR_COPY] = 2, [FARTHEST_COPY] = 4};
  uint64_t distance = 0;
  uint64_t length = (tag >> 2) + 1;
  if (!take_number(rest, distance_sizes[tag & 3], &distance)) {
    return false;
  }
  if ((tag & 3) == NEAR_COPY) {
    length = (tag >> 2 & 7) + 4;
    distance |= tag >> 5 << 8;
  }
  if (distance == 0 || distance > output->size || length > output->capacity - output->size) {
    return false;
  }
  /* Byte by byte, since a copy may overlap what it makes. */
  for (size_t end = output->size + length; output->size < end; output->size++) {
    output->data[output->size] = output->data[output->size - distance];
  }
  return true;
}

Status snappy_expand(Arena *arena, Bytes compressed, Bytes *out_bytes) {
  uint64_t size = 0;
  bool sound = wire_take_varint(&compressed, &size) && size <= compressed.size * MOST_EXPANSION;
  Output output = {.capacity = sound ? size : 0};
  TRY(ARENA_NEW(arena, &output.data, output.capacity + 1));
  for (uint64_t tag = 0; sound && take_number(&compressed, 1, &tag);) {
    sound = (tag & 3) == LITERAL ? expand_literal(&compressed, tag >> 2, &output)
                                 : expand_copy(&compressed, tag, &output);
  }
  if (!sound || output.size != size) {
    return status_error(CODE_DATA_LOSS, "a compressed block is damaged");
  }
  *out_bytes = (Bytes){output.data, output.size};
  return STATUS_OK;
}
