/* Reads and writes sorted tables.
 *
 *   file   = data block..., meta block, index block, footer
 *   block  = entry..., restart offset..., restart count, then a compression byte and a checksum
 *   entry  = bytes shared with the last key, new key bytes, value bytes; then key and value
 *   footer = the handles of the meta and index blocks, padding, a magic number
 *
 * A handle is a block's offset and size. The index block's values are the data blocks' handles. */
#include "compat/files/checkpoint/record_table.h"

#include <stdlib.h>
#include <string.h>

#include "compat/files/checkpoint/crc32c.h"
#include "compat/files/checkpoint/snappy.h"
#include "functions/support/wire.h"

static const uint64_t table_magic = 0xdb4775248b80fb57U;

enum { PLAIN, SNAPPY };

enum {
  HANDLES_SIZE = 40,
  FOOTER_SIZE = HANDLES_SIZE + sizeof table_magic,
  TRAILER_SIZE = 1 + sizeof(uint32_t),
  DATA_BLOCK_SIZE = 1 << 18,
  /* Shared prefixes make keys larger than their file, but in real files only a few times. */
  MOST_KEY_SWELLING = 256,
};

typedef struct {
  Arena *arena;
  Bytes file;
  size_t key_budget;
} Reader;

static Status damaged(const char *part) {
  return status_error(CODE_DATA_LOSS, "%s is damaged", part);
}

/* Takes a handle and gives its block, which may not start before `*floor`. That then moves past the
 * block, so that none is read twice. */
static Status take_block(Reader *reader, Bytes *handles, uint64_t *floor, Bytes *out_block) {
  uint64_t offset = 0;
  uint64_t size = 0;
  Bytes rest = reader->file;
  Bytes before;
  Bytes trailer;
  if (!wire_take_varint(handles, &offset) || !wire_take_varint(handles, &size) || offset < *floor ||
      !wire_take_bytes(&rest, offset, &before) || !wire_take_bytes(&rest, size, out_block) ||
      !wire_take_bytes(&rest, TRAILER_SIZE, &trailer)) {
    return damaged("the position of a block");
  }
  *floor = offset + size;
  uint32_t stored;
  memcpy(&stored, trailer.data + 1, sizeof stored);
  if (stored != crc32c_mask(crc32c_extend(0, (Bytes){out_block->data, size + 1}))) {
    return status_error(CODE_DATA_LOSS, "the block at byte %zu fails its checksum", before.size);
  }
  if (trailer.data[0] == SNAPPY) {
    return snappy_expand(reader->arena, *out_block, out_block);
  }
  return trailer.data[0] == PLAIN ? STATUS_OK : damaged("the type of a block");
}

/* Replaces `*record`, the one before, with the next. */
static Status take_record(Reader *reader, Bytes *rest, Record *record) {
  uint64_t shared = 0;
  uint64_t fresh_size = 0;
  uint64_t value_size = 0;
  Bytes fresh;
  if (!wire_take_varint(rest, &shared) || !wire_take_varint(rest, &fresh_size) ||
      !wire_take_varint(rest, &value_size) || !wire_take_bytes(rest, fresh_size, &fresh) ||
      !wire_take_bytes(rest, value_size, &record->value) || shared > record->key.size ||
      shared + fresh.size > reader->key_budget) {
    return damaged("an entry");
  }
  size_t size = shared + fresh.size;
  reader->key_budget -= size;
  char *key = NULL;
  TRY(ARENA_NEW(reader->arena, &key, size + 1));
  memcpy(key, record->key.data, shared);
  memcpy(key + shared, fresh.data, fresh.size);
  record->key = (Bytes){key, size};
  return STATUS_OK;
}

static Status read_block(Reader *reader, Bytes *handles, uint64_t *floor, RecordArray *records) {
  Bytes block = {"", 0};
  TRY(take_block(reader, handles, floor, &block));
  uint32_t restarts = 0;
  if (block.size >= sizeof restarts) {
    memcpy(&restarts, block.data + block.size - sizeof restarts, sizeof restarts);
  }
  if (restarts >= block.size / sizeof restarts) {
    return damaged("a block");
  }
  block.size -= (restarts + (size_t)1) * sizeof restarts;
  Record record = {.key = {"", 0}};
  while (block.size > 0) {
    TRY(take_record(reader, &block, &record));
    TRY(ARRAY_PUSH(reader->arena, records, record));
  }
  return STATUS_OK;
}

Status record_table_decode(Arena *arena, Bytes file, RecordArray *records) {
  if (file.size < FOOTER_SIZE ||
      memcmp(file.data + file.size - sizeof table_magic, &table_magic, sizeof table_magic) != 0) {
    return status_error(CODE_DATA_LOSS, "it is cut short, or is not a checkpoint");
  }
  Reader reader = {arena, file, file.size * MOST_KEY_SWELLING};
  Bytes handles = {file.data + file.size - FOOTER_SIZE, HANDLES_SIZE};
  Bytes meta_block;
  RecordArray index = {0};
  uint64_t floor = 0;
  TRY(take_block(&reader, &handles, &floor, &meta_block));
  TRY(read_block(&reader, &handles, &floor, &index));
  for (size_t i = 0; i < handles.size; i++) {
    if (handles.data[i] != 0) {
      return damaged("the footer");
    }
  }
  floor = 0;
  for (int i = 0; i < index.count; i++) {
    TRY(read_block(&reader, &index.items[i].value, &floor, records));
  }
  return STATUS_OK;
}

/* A block that is being written. No key shares bytes, so each entry is a restart. */
typedef struct {
  Buffer entries;
  Buffer restarts;
} Block;

static void put_fixed32(Buffer *buffer, uint32_t value) {
  buffer_append(buffer, &value, sizeof value);
}

static void block_add(Block *block, Record record) {
  put_fixed32(&block->restarts, (uint32_t)block->entries.size);
  wire_put_varint(&block->entries, 0);
  wire_put_varint(&block->entries, record.key.size);
  wire_put_varint(&block->entries, record.value.size);
  buffer_append(&block->entries, record.key.data, record.key.size);
  buffer_append(&block->entries, record.value.data, record.value.size);
}

/* Moves a block to the file, and appends its handle to `handle`. */
static void block_finish(Block *block, Buffer *file, Buffer *handle) {
  if (block->restarts.size == 0) {
    put_fixed32(&block->restarts, 0);
  }
  size_t start = file->size;
  buffer_append(file, buffer_string(&block->entries), block->entries.size);
  buffer_append(file, buffer_string(&block->restarts), block->restarts.size);
  put_fixed32(file, (uint32_t)(block->restarts.size / sizeof(uint32_t)));
  wire_put_varint(handle, start);
  wire_put_varint(handle, file->size - start);
  buffer_append(file, &(char){PLAIN}, 1);
  file->failed |= block->entries.failed || block->restarts.failed || handle->failed;
  if (!file->failed) {
    Bytes covered = {file->data + start, file->size - start};
    put_fixed32(file, crc32c_mask(crc32c_extend(0, covered)));
  }
  buffer_free(&block->entries);
  buffer_free(&block->restarts);
  *block = (Block){0};
}

static int compare_records(const void *left, const void *right) {
  Bytes a = ((const Record *)left)->key;
  Bytes b = ((const Record *)right)->key;
  int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
  return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

Status record_table_encode(RecordArray *records, Buffer *file) {
  qsort(records->items, (size_t)records->count, sizeof(Record), compare_records);
  Block block = {0};
  Block index = {0};
  for (int i = 0; i < records->count; i++) {
    block_add(&block, records->items[i]);
    if (block.entries.size >= DATA_BLOCK_SIZE || i + 1 == records->count) {
      Buffer handle = {0};
      block_finish(&block, file, &handle);
      block_add(&index, (Record){records->items[i].key, buffer_bytes(&handle)});
      buffer_free(&handle);
    }
  }
  static const char padding[HANDLES_SIZE];
  Buffer handles = {0};
  block_finish(&block, file, &handles); /* The meta block is empty. */
  block_finish(&index, file, &handles);
  buffer_append(file, buffer_string(&handles), handles.size);
  buffer_append(file, padding, HANDLES_SIZE - handles.size);
  buffer_append(file, &table_magic, sizeof table_magic);
  buffer_free(&handles);
  return buffer_status(file);
}
