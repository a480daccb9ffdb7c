/* A TFRecord is its length in 8 bytes, the checksum of those, the data, and the checksum of that.
 */
#include "compat/files/records.h"

#include "compat/files/checkpoint/crc32c.h"
#include "compat/files/file.h"
#include "functions/support/wire.h"

enum { BLOCK_BYTES = 256 << 10, LENGTH_BYTES = 8, CHECKSUM_BYTES = 4 };

typedef enum { TAKEN, CUT_SHORT, DAMAGED } Outcome;

/* As in TensorFlow, a line loses every carriage return, and a last one needs no line feed. */
static Outcome take_line(bool is_end, Bytes *rest, Bytes *out_line) {
  const char *end = memchr(rest->data, '\n', rest->size);
  if (!end && !is_end) {
    return CUT_SHORT;
  }
  *out_line = (Bytes){rest->data, end ? (size_t)(end - rest->data) : rest->size};
  *rest = bytes_after(*rest, out_line->size + (end != NULL));
  return TAKEN;
}

static Status drop_returns(Arena *arena, Bytes *line) {
  if (!memchr(line->data, '\r', line->size)) {
    return STATUS_OK;
  }
  char *kept;
  TRY(ARENA_NEW(arena, &kept, line->size));
  size_t size = 0;
  for (size_t i = 0; i < line->size; i++) {
    kept[size] = line->data[i];
    size += line->data[i] != '\r';
  }
  *line = (Bytes){kept, size};
  return STATUS_OK;
}

static Outcome take_checked(Bytes *rest, uint64_t size, Bytes *out_bytes) {
  Bytes stored;
  if (!wire_take_bytes(rest, size, out_bytes) || !wire_take_bytes(rest, CHECKSUM_BYTES, &stored)) {
    return CUT_SHORT;
  }
  uint32_t checksum = crc32c_mask(crc32c_extend(0, *out_bytes));
  return memcmp(&checksum, stored.data, CHECKSUM_BYTES) == 0 ? TAKEN : DAMAGED;
}

static Outcome take_tfrecord(Bytes *rest, Bytes *out_record) {
  Bytes left = *rest;
  Bytes header;
  Outcome outcome = take_checked(&left, LENGTH_BYTES, &header);
  if (outcome == TAKEN) {
    uint64_t length;
    memcpy(&length, header.data, sizeof length);
    outcome = take_checked(&left, length, out_record);
  }
  *rest = outcome == TAKEN ? left : *rest;
  return outcome;
}

Status records_split(Arena *arena, RecordFormat format, bool is_end, Bytes *rest,
                     Records *records) {
  Outcome outcome = TAKEN;
  while (rest->size > 0 && outcome == TAKEN) {
    Bytes record;
    outcome =
        format == RECORDS_LINES ? take_line(is_end, rest, &record) : take_tfrecord(rest, &record);
    TRY(outcome == TAKEN && format == RECORDS_LINES ? drop_returns(arena, &record) : STATUS_OK);
    TRY(outcome == TAKEN ? ARRAY_PUSH(arena, records, record) : STATUS_OK);
  }
  if (records->count == 0 && (outcome == DAMAGED || (outcome == CUT_SHORT && is_end))) {
    return status_error(CODE_DATA_LOSS, "a record is %s",
                        outcome == DAMAGED ? "damaged, or the file is compressed" : "cut short");
  }
  return STATUS_OK;
}

/* A record that is longer than a block is read again with a larger one. */
static Status read_block(Arena *arena, const char *path, RecordFormat format, int64_t *offset,
                         Records *records) {
  uint64_t size;
  TRY(file_size(path, &size));
  uint64_t start = (uint64_t)*offset;
  uint64_t left = start < size ? size - start : 0;
  *offset = -1;
  for (uint64_t wanted = BLOCK_BYTES; records->count == 0 && left > 0; wanted *= 4) {
    arena_free(arena);
    size_t count = wanted < left ? wanted : left;
    char *block;
    TRY(ARENA_NEW(arena, &block, count));
    TRY(file_read_range(path, start, block, count));
    Bytes rest = {block, count};
    TRY(status_prefix(records_split(arena, format, count == left, &rest, records),
                      "cannot read '%s' at byte %llu", path, (unsigned long long)start));
    *offset = count - rest.size == left ? -1 : (int64_t)(start + count - rest.size);
  }
  return STATUS_OK;
}

Status records_read(const char *path, RecordFormat format, int64_t *offset, Tensor **out_records) {
  Arena arena = {0};
  Records records = {0};
  Status status = read_block(&arena, path, format, offset, &records);
  status = status ? status : tensor_create_strings(records.items, records.count, out_records);
  arena_free(&arena);
  return status;
}
