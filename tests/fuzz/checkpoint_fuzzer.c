/* Opens a checkpoint and reads each tensor in it, whole and in part.
 *
 * The input is a 16-bit size, a data shard of that size, and the index. With a size of zero the
 * rest is a V1 checkpoint. The blocks get correct checksums first, or no change would get past
 * those. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/checkpoint/crc32c.h"
#include "functions/support/wire.h"
#include "tests/fuzz/fuzzing.h"

enum { FOOTER_SIZE = 48, TRAILER_SIZE = 5, PATH_SIZE = 128 };

static void seal_block(Buffer *table, uint64_t offset, uint64_t size) {
  if (offset > table->size || size > table->size || offset + size + TRAILER_SIZE > table->size) {
    return;
  }
  uint32_t checksum = crc32c_mask(crc32c_extend(0, (Bytes){table->data + offset, size + 1}));
  memcpy(table->data + offset + size + 1, &checksum, sizeof checksum);
}

/* A small table has one data block, which ends where the meta block starts. */
static void seal_table(Buffer *table) {
  if (table->size < FOOTER_SIZE) {
    return;
  }
  Bytes footer = {table->data + table->size - FOOTER_SIZE, FOOTER_SIZE};
  uint64_t handles[4];
  for (int i = 0; i < COUNT_OF(handles); i++) {
    if (!wire_take_varint(&footer, &handles[i])) {
      return;
    }
  }
  seal_block(table, 0, handles[0] - TRAILER_SIZE);
  seal_block(table, handles[0], handles[1]);
  seal_block(table, handles[2], handles[3]);
}

/* The library's own writer waits for the disk, which is too slow here. */
static void write_file(const char *path, Bytes content) {
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(content.data, 1, content.size, file) != content.size || fclose(file) != 0) {
    report_finding("cannot write %s", path);
  }
}

static void read_part(const Checkpoint *checkpoint, const StoredTensor *stored, Bytes slice) {
  Tensor *tensor = NULL;
  if (succeeded(checkpoint_read(checkpoint, bytes_of_string(stored->key), slice, stored->dtype,
                                &tensor))) {
    tensor_release(tensor);
  }
}

static void read_tensor(const Checkpoint *checkpoint, const StoredTensor *stored) {
  read_part(checkpoint, stored, bytes_of_string(""));
  Buffer slice = {0};
  for (int axis = 0; axis < stored->shape.rank; axis++) {
    buffer_format(&slice, "%lld ", (long long)stored->shape.dims[axis]);
  }
  for (int axis = 0; axis < stored->shape.rank; axis++) {
    buffer_append_string(&slice, axis == 0 ? "1,2" : ":-");
  }
  read_part(checkpoint, stored, buffer_bytes(&slice));
  buffer_free(&slice);
}

static void read_checkpoint(const char *folder, Bytes shard, Bytes table) {
  char prefix[PATH_SIZE];
  char index[PATH_SIZE];
  char data[PATH_SIZE];
  snprintf(prefix, sizeof prefix, "%s/model", folder);
  snprintf(index, sizeof index, "%s/model%s", folder, shard.size > 0 ? ".index" : "");
  snprintf(data, sizeof data, "%s/model.data-00000-of-00001", folder);
  write_file(index, table);
  write_file(data, shard);
  Checkpoint *checkpoint = NULL;
  if (succeeded(checkpoint_open(prefix, &checkpoint))) {
    for (int i = 0; i < checkpoint_count(checkpoint); i++) {
      read_tensor(checkpoint, checkpoint_at(checkpoint, i));
    }
    checkpoint_close(checkpoint);
  }
  unlink(index);
  unlink(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Bytes rest = {(const char *)data, size};
  Bytes header;
  Bytes shard;
  if (!wire_take_bytes(&rest, 2, &header) ||
      !wire_take_bytes(&rest, data[0] | data[1] << 8, &shard)) {
    return 0;
  }
  char folder[] = "/tmp/whorl-fuzz-XXXXXX";
  if (!mkdtemp(folder)) {
    report_finding("cannot make a temporary folder");
  }
  Buffer table = {0};
  buffer_append(&table, rest.data, rest.size);
  seal_table(&table);
  read_checkpoint(folder, shard, buffer_bytes(&table));
  buffer_free(&table);
  rmdir(folder);
  return 0;
}
