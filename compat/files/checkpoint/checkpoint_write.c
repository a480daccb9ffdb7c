/* Writes checkpoints, each tensor whole and all in one shard.
 *
 * A bundle is two files, and no rename replaces both at once. So a checkpoint that is overwritten
 * first becomes one of two shards, whose data has a name that the old index does not use. The usual
 * names are then free to change. Everything is on the disk before the first of these steps. */
#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/checkpoint/checkpoint_layout.h"
#include "compat/files/checkpoint/crc32c.h"
#include "compat/files/checkpoint/record_table.h"
#include "compat/files/proto/tensor_message.h"
#include "functions/support/containers/table.h"

enum { BUNDLE_VERSION = 1, INTERIM_SHARDS = 2 };

typedef struct {
  const char *prefix;
  Arena arena;
  RecordArray records;
  Buffer scratch;
} Writer;

static void close_draft(void *draft) {
  draft_close(draft);
}

/* A draft that is closed with the arena. */
static Status open_draft(Writer *writer, const char *path, Draft **out_draft) {
  TRY(ARENA_NEW(&writer->arena, out_draft, 1));
  TRY(draft_open(*out_draft, path));
  return arena_defer(&writer->arena, close_draft, *out_draft);
}

/* Moves the scratch buffer's content to the arena. */
static Status keep_scratch(Writer *writer, Bytes *out_bytes) {
  TRY(buffer_status(&writer->scratch));
  *out_bytes = buffer_bytes(&writer->scratch);
  char *data = writer->scratch.data;
  writer->scratch = (Buffer){0};
  return arena_defer(&writer->arena, memory_free, data);
}

static Status add_record(Writer *writer, Bytes key, const ProtobufCMessage *message) {
  Record record = {.key = key};
  TRY(message_pack(message, &writer->scratch));
  TRY(keep_scratch(writer, &record.value));
  return ARRAY_PUSH(&writer->arena, &writer->records, record);
}

static Status pack_strings(Writer *writer, const Tensor *tensor, Bytes *out_bytes,
                           uint32_t *out_crc) {
  Buffer *packed = &writer->scratch;
  uint32_t crc = 0;
  for (int64_t i = 0; i < tensor->count; i++) {
    size_t length = string_bytes(tensor_object(tensor, i)).size;
    uint32_t narrow = (uint32_t)length;
    wire_put_varint(packed, length);
    crc = crc32c_extend(crc, KEY_OF(narrow));
  }
  size_t lengths_size = packed->size;
  uint32_t masked = crc32c_mask(crc);
  buffer_append(packed, &masked, sizeof masked);
  for (int64_t i = 0; i < tensor->count; i++) {
    Bytes text = string_bytes(tensor_object(tensor, i));
    buffer_append(packed, text.data, text.size);
  }
  TRY(keep_scratch(writer, out_bytes));
  *out_crc =
      crc32c_extend(crc, (Bytes){out_bytes->data + lengths_size, out_bytes->size - lengths_size});
  return STATUS_OK;
}

static Status add_bundle_tensor(Writer *writer, Draft *data, KeyedTensor item, int64_t *offset) {
  const Tensor *tensor = item.tensor;
  Bytes bytes = {tensor->data, tensor_byte_size(tensor)};
  uint32_t crc = 0;
  if (tensor->dtype == DTYPE_STRING) {
    TRY(pack_strings(writer, tensor, &bytes, &crc));
  } else {
    crc = crc32c_extend(0, bytes);
  }
  TRY(draft_append(data, bytes));
  Pb__BundleEntryProto entry = PB__BUNDLE_ENTRY_PROTO__INIT;
  entry.dtype = (Pb__DataType)tensor->dtype;
  entry.offset = *offset;
  entry.size = (int64_t)bytes.size;
  entry.crc32c = crc32c_mask(crc);
  *offset += entry.size;
  TRY(shape_to_message(&writer->arena, &tensor->shape, &entry.shape));
  return add_record(writer, bytes_of_string(item.key), &entry.base);
}

/* A flushed draft of the table that holds the records so far and `header`. */
static Status draft_table(Writer *writer, const char *path, const ProtobufCMessage *header,
                          Draft **out_draft) {
  TRY(add_record(writer, bytes_of_string(""), header));
  RecordArray all = writer->records;
  TRY(ARENA_COPY(&writer->arena, &all.items, writer->records.items, (size_t)all.count));
  writer->records.count--;
  Bytes file;
  TRY(record_table_encode(&all, &writer->scratch));
  TRY(keep_scratch(writer, &file));
  TRY(open_draft(writer, path, out_draft));
  TRY(draft_append(*out_draft, file));
  return draft_flush(*out_draft);
}

static Status draft_index(Writer *writer, const char *path, int shard_count, Draft **out_draft) {
  Pb__VersionDef version = PB__VERSION_DEF__INIT;
  Pb__BundleHeaderProto header = PB__BUNDLE_HEADER_PROTO__INIT;
  version.producer = BUNDLE_VERSION;
  header.version = &version;
  header.num_shards = shard_count;
  return draft_table(writer, path, &header.base, out_draft);
}

static Status commit_bundle(Writer *writer, Draft *data) {
  const char *index_path = NULL;
  const char *interim_path = NULL;
  Draft *index = NULL;
  TRY(arena_format(&writer->arena, &index_path, "%s" INDEX_SUFFIX, writer->prefix));
  TRY(shard_path(&writer->arena, writer->prefix, 0, INTERIM_SHARDS, &interim_path));
  TRY(draft_index(writer, index_path, 1, &index));
  bool overwrites = path_kind(index_path) == PATH_FILE && path_kind(data->path) == PATH_FILE;
  bool bridged = false;
  /* If that name is taken, the old index may be using it. */
  if (overwrites && path_kind(interim_path) == PATH_MISSING) {
    Draft *interim = NULL;
    TRY(draft_index(writer, index_path, INTERIM_SHARDS, &interim));
    bridged = draft_link(data, interim_path);
    TRY(bridged ? draft_commit(interim) : STATUS_OK);
  }
  TRY(draft_commit(data));
  TRY(draft_commit(index));
  if (bridged) {
    file_remove(interim_path);
  }
  return STATUS_OK;
}

static Status write_bundle(Writer *writer, const KeyedTensor *tensors, int count) {
  const char *path = NULL;
  Draft *data = NULL;
  TRY(shard_path(&writer->arena, writer->prefix, 0, 1, &path));
  TRY(open_draft(writer, path, &data));
  int64_t offset = 0;
  for (int i = 0; i < count; i++) {
    TRY(add_bundle_tensor(writer, data, tensors[i], &offset));
  }
  TRY(draft_flush(data));
  return commit_bundle(writer, data);
}

/* Adds the record of a tensor's one slice, and describes it in `meta`. */
static Status add_v1_tensor(Writer *writer, KeyedTensor item, Pb__SavedSliceMeta *meta) {
  Arena *arena = &writer->arena;
  meta->name = field_of_string(item.key);
  meta->type = (Pb__DataType)item.tensor->dtype;
  meta->n_slice = 1;
  TRY(shape_to_message(arena, &item.tensor->shape, &meta->shape));
  TRY(message_new_list(arena, &pb__tensor_slice_proto__descriptor, 1, &meta->slice));
  Pb__TensorSliceProto *whole = meta->slice[0];
  whole->n_extent = (size_t)item.tensor->shape.rank;
  TRY(message_new_list(arena, &pb__extent__descriptor, whole->n_extent, &whole->extent));

  Pb__SavedSlice slice = PB__SAVED_SLICE__INIT;
  Pb__SavedTensorSlices record = PB__SAVED_TENSOR_SLICES__INIT;
  record.data = &slice;
  slice.name = meta->name;
  slice.slice = whole;
  TRY(tensor_to_list(arena, item.tensor, &slice.data));
  Bytes key;
  append_slice_key(&writer->scratch, item.key, whole);
  TRY(keep_scratch(writer, &key));
  return add_record(writer, key, &record.base);
}

static Status write_v1(Writer *writer, const KeyedTensor *tensors, int count) {
  Pb__SavedTensorSliceMeta meta = PB__SAVED_TENSOR_SLICE_META__INIT;
  Pb__SavedTensorSlices header = PB__SAVED_TENSOR_SLICES__INIT;
  header.meta = &meta;
  meta.n_tensor = (size_t)count;
  TRY(message_new_list(&writer->arena, &pb__saved_slice_meta__descriptor, meta.n_tensor,
                       &meta.tensor));
  for (int i = 0; i < count; i++) {
    TRY(add_v1_tensor(writer, tensors[i], meta.tensor[i]));
  }
  const char *index_path = NULL;
  Draft *table = NULL;
  TRY(arena_format(&writer->arena, &index_path, "%s" INDEX_SUFFIX, writer->prefix));
  TRY(draft_table(writer, writer->prefix, &header.base, &table));
  TRY(draft_commit(table));
  file_remove(index_path); /* An older bundle of this prefix would be read instead. */
  return STATUS_OK;
}

Status checkpoint_write(const char *prefix, CheckpointFormat format, const KeyedTensor *tensors,
                        int count) {
  if (*path_last_part(prefix) == '\0') {
    return status_invalid("'%s' is no prefix for a checkpoint's files; try '%smodel'", prefix,
                          prefix);
  }
  for (int i = 0; i < count; i++) {
    Status status = tensor_check_storable(tensors[i].tensor->dtype, &tensors[i].tensor->shape);
    TRY(status_prefix(status, "cannot save '%s'", tensors[i].key));
  }
  Writer writer = {.prefix = prefix};
  Status status = format == CHECKPOINT_V1 ? write_v1(&writer, tensors, count)
                                          : write_bundle(&writer, tensors, count);
  buffer_free(&writer.scratch);
  arena_free(&writer.arena);
  return status;
}
