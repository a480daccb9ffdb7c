/* Writes checkpoints, each tensor whole and all in one shard.
 *
 * A bundle is two files, and no rename replaces both at once. But the name of a shard holds the
 * number of shards. So an index of one shard is first replaced by one of two, which leaves the
 * usual name of the data free to change. A killed save may leave that form, and the next goes on
 * from it. Savers take turns by a lock on the folder. */
#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/checkpoint/checkpoint_layout.h"
#include "compat/files/checkpoint/crc32c.h"
#include "compat/files/checkpoint/record_table.h"
#include "compat/files/proto/tensor_message.h"
#include "functions/support/containers/table.h"

enum { BUNDLE_VERSION = 1, INTERIM_SHARDS = 2 };

typedef struct {
  const char *prefix;
  const KeyedTensor *tensors;
  int count;
  const char *index; /* Its path. */
  Arena arena;
  FolderLock *lock;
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

static Status draft_index(Writer *writer, int shard_count, Draft **out_draft) {
  Pb__VersionDef version = PB__VERSION_DEF__INIT;
  Pb__BundleHeaderProto header = PB__BUNDLE_HEADER_PROTO__INIT;
  version.producer = BUNDLE_VERSION;
  header.version = &version;
  header.num_shards = shard_count;
  return draft_table(writer, writer->index, &header.base, out_draft);
}

static Status draft_data(Writer *writer, int shard_count, Draft **out_draft) {
  const char *path = NULL;
  TRY(shard_path(&writer->arena, writer->prefix, 0, shard_count, &path));
  TRY(open_draft(writer, path, out_draft));
  int64_t offset = 0;
  writer->records.count = 0;
  for (int i = 0; i < writer->count; i++) {
    TRY(add_bundle_tensor(writer, *out_draft, writer->tensors[i], &offset));
  }
  return draft_flush(*out_draft);
}

static Status commit(const Writer *writer, Draft *draft) {
  TRY(draft_commit(draft));
  folder_flush(writer->lock);
  return STATUS_OK;
}

/* Whether the checkpoint that is there now reads the data file that is about to be replaced. */
static Status find_if_data_is_in_use(const Writer *writer, bool *out_is_in_use) {
  Checkpoint *old = NULL;
  Status status =
      path_kind(writer->index) == PATH_FILE ? checkpoint_open(writer->prefix, &old) : STATUS_OK;
  *out_is_in_use = old && checkpoint_shard_count(old) == 1;
  checkpoint_close(old);
  if (status_code(status) == CODE_DATA_LOSS || status_code(status) == CODE_INVALID_ARGUMENT) {
    status_free(status); /* There is nothing left to lose. */
    return STATUS_OK;
  }
  return status;
}

/* Puts the new values in place as a checkpoint of two shards, of which the second is never read. */
static Status commit_interim(Writer *writer, const Draft *data) {
  const char *path = NULL;
  Draft *index = NULL;
  TRY(shard_path(&writer->arena, writer->prefix, 0, INTERIM_SHARDS, &path));
  TRY(draft_index(writer, INTERIM_SHARDS, &index));
  file_remove(path);
  if (!draft_link(data, path)) {
    Draft *copy = NULL;
    TRY(draft_data(writer, INTERIM_SHARDS, &copy));
    TRY(draft_commit(copy));
  }
  folder_flush(writer->lock);
  return commit(writer, index);
}

static Status remove_other_shards(Writer *writer) {
  NameArray paths = {0};
  const char *own = NULL;
  TRY(shard_path(&writer->arena, writer->prefix, 0, 1, &own));
  TRY(checkpoint_list_files(&writer->arena, writer->prefix, &paths));
  for (int i = 0; i < paths.count; i++) {
    if (is_shard_of(paths.items[i], writer->prefix) && strcmp(paths.items[i], own) != 0) {
      file_remove(paths.items[i]);
    }
  }
  return STATUS_OK;
}

static Status write_bundle(Writer *writer) {
  Draft *data = NULL;
  Draft *index = NULL;
  bool is_in_use = false;
  TRY(draft_data(writer, 1, &data));
  TRY(draft_index(writer, 1, &index));
  TRY(find_if_data_is_in_use(writer, &is_in_use));
  TRY(is_in_use ? commit_interim(writer, data) : STATUS_OK);
  TRY(commit(writer, data));
  TRY(commit(writer, index));
  return remove_other_shards(writer);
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

static Status write_v1(Writer *writer) {
  Pb__SavedTensorSliceMeta meta = PB__SAVED_TENSOR_SLICE_META__INIT;
  Pb__SavedTensorSlices header = PB__SAVED_TENSOR_SLICES__INIT;
  header.meta = &meta;
  meta.n_tensor = (size_t)writer->count;
  TRY(message_new_list(&writer->arena, &pb__saved_slice_meta__descriptor, meta.n_tensor,
                       &meta.tensor));
  for (int i = 0; i < writer->count; i++) {
    TRY(add_v1_tensor(writer, writer->tensors[i], meta.tensor[i]));
  }
  Draft *table = NULL;
  TRY(draft_table(writer, writer->prefix, &header.base, &table));
  TRY(commit(writer, table));
  file_remove(writer->index); /* An older bundle of this prefix would be read instead. */
  return STATUS_OK;
}

static Status remove_old_drafts(Writer *writer) {
  const char *paths[] = {writer->prefix, writer->index, NULL, NULL, NULL};
  TRY(shard_path(&writer->arena, writer->prefix, 0, 1, &paths[2]));
  TRY(shard_path(&writer->arena, writer->prefix, 0, INTERIM_SHARDS, &paths[3]));
  TRY(state_file_path(&writer->arena, writer->prefix, &paths[4]));
  for (int i = 0; i < COUNT_OF(paths); i++) {
    TRY(drafts_remove(&writer->arena, paths[i]));
  }
  return STATUS_OK;
}

static Status write_checkpoint(Writer *writer, CheckpointFormat format) {
  TRY(arena_format(&writer->arena, &writer->index, "%s" INDEX_SUFFIX, writer->prefix));
  TRY(folder_lock(&writer->arena, writer->prefix, true, &writer->lock));
  TRY(writer->lock->is_held ? remove_old_drafts(writer) : STATUS_OK);
  TRY(format == CHECKPOINT_V1 ? write_v1(writer) : write_bundle(writer));
  return state_file_update(&writer->arena, writer->prefix);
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
  Writer writer = {prefix, tensors, count};
  Status status = write_checkpoint(&writer, format);
  buffer_free(&writer.scratch);
  arena_free(&writer.arena);
  return status;
}
