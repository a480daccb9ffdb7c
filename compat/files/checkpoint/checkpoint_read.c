/* Reads checkpoints.
 *
 * Both formats come down to one picture: a tensor is a list of pieces, and each piece is a region
 * and a record. In a bundle the record says where the bytes lie in a data shard; in a V1 table it
 * holds the values. Opening reads the tables, and the shards are touched only by a read. */
#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/checkpoint/checkpoint_layout.h"
#include "compat/files/checkpoint/crc32c.h"
#include "compat/files/checkpoint/record_table.h"
#include "compat/files/proto/tensor_message.h"
#include "compat/files/region.h"
#include "functions/support/containers/table.h"

typedef struct {
  Region region;
  Bytes record;
} Piece;

typedef struct {
  StoredTensor stored;
  ARRAY_OF(Piece) pieces;
} Entry;

struct Checkpoint {
  Arena arena;
  const char *prefix;
  const char *main_file; /* The index, or the first V1 table. */
  uint64_t stamp;
  CheckpointFormat format;
  int shard_count;
  ARRAY_OF(Entry *) entries;
  Table entries_by_key;
};

/* One table while it is read. */
typedef struct {
  Checkpoint *checkpoint;
  RecordArray records;
  Table records_by_key;
  Unpacker unpacker;
} Loader;

/* Gives the entry for a key, which several V1 shards may share. */
static Status obtain_entry(Checkpoint *checkpoint, const char *key, Pb__DataType type,
                           const Pb__TensorShapeProto *shape, Entry **out_entry) {
  Arena *arena = &checkpoint->arena;
  StoredTensor stored = {.dtype = (DType)type};
  TRY(shape_from_message(shape, &stored.shape));
  if (shape_count(&stored.shape) == UNKNOWN) {
    return status_error(CODE_DATA_LOSS, "'%s' has an impossible shape", key);
  }
  Entry *entry = table_get(&checkpoint->entries_by_key, bytes_of_string(key));
  if (!entry) {
    TRY(arena_string(arena, bytes_of_string(key), &stored.key));
    TRY(ARENA_COPY(arena, &entry, &(Entry){.stored = stored}, 1));
    TRY(ARRAY_PUSH(arena, &checkpoint->entries, entry));
    TRY(table_set(arena, &checkpoint->entries_by_key, bytes_of_string(stored.key), entry));
  }
  if (entry->stored.dtype != stored.dtype || !shape_equal(&entry->stored.shape, &stored.shape)) {
    return status_error(CODE_DATA_LOSS, "'%s' is listed with two types or shapes", key);
  }
  *out_entry = entry;
  return STATUS_OK;
}

static Status add_slice(Loader *loader, Entry *entry, const Pb__TensorSliceProto *slice) {
  const StoredTensor *stored = &entry->stored;
  Piece piece = {.region = region_of_whole(&stored->shape)};
  if (slice->n_extent != (size_t)stored->shape.rank) {
    return status_error(CODE_DATA_LOSS, "a slice of '%s' has the wrong rank", stored->key);
  }
  for (int axis = 0; axis < stored->shape.rank; axis++) {
    const Pb__Extent *extent = slice->extent[axis];
    TRY(region_set_axis(&piece.region, &stored->shape, axis, extent->start, extent_length(extent)));
  }
  Buffer key = {0};
  append_slice_key(&key, stored->key, slice);
  const Record *record = table_get(&loader->records_by_key, buffer_bytes(&key));
  Status status = buffer_status(&key);
  buffer_free(&key);
  TRY(status);
  if (!record) {
    return status_error(CODE_DATA_LOSS, "a slice of '%s' is missing", stored->key);
  }
  piece.record = record->value;
  return ARRAY_PUSH(&loader->checkpoint->arena, &entry->pieces, piece);
}

static Status add_bundle_entry(Loader *loader, Record record) {
  Pb__BundleEntryProto *message = NULL;
  Entry *entry = NULL;
  TRY(message_unpack(&loader->unpacker, &pb__bundle_entry_proto__descriptor, record.value,
                     &message));
  TRY(obtain_entry(loader->checkpoint, record.key.data, message->dtype, message->shape, &entry));
  for (size_t i = 0; i < message->n_slices; i++) {
    TRY(add_slice(loader, entry, message->slices[i]));
  }
  if (message->n_slices > 0) {
    return STATUS_OK;
  }
  Piece whole = {region_of_whole(&entry->stored.shape), record.value};
  return ARRAY_PUSH(&loader->checkpoint->arena, &entry->pieces, whole);
}

static Status load_bundle(Loader *loader, Bytes header_bytes) {
  Pb__BundleHeaderProto *header = NULL;
  TRY(message_unpack(&loader->unpacker, &pb__bundle_header_proto__descriptor, header_bytes,
                     &header));
  if (header->endianness != 0) {
    return status_error(CODE_UNIMPLEMENTED, "it was written on a big-endian machine");
  }
  loader->checkpoint->shard_count = header->num_shards;
  for (int i = 0; i < loader->records.count; i++) {
    Record record = loader->records.items[i];
    /* The header's key is empty, and that of a slice starts with a NUL. */
    if (record.key.data[0] != '\0') {
      TRY(add_bundle_entry(loader, record));
    }
  }
  return STATUS_OK;
}

static Status load_v1(Loader *loader, Bytes header_bytes) {
  Pb__SavedTensorSlices *header = NULL;
  TRY(message_unpack(&loader->unpacker, &pb__saved_tensor_slices__descriptor, header_bytes,
                     &header));
  for (size_t i = 0; header->meta && i < header->meta->n_tensor; i++) {
    const Pb__SavedSliceMeta *tensor = header->meta->tensor[i];
    Entry *entry = NULL;
    TRY(obtain_entry(loader->checkpoint, tensor->name, tensor->type, tensor->shape, &entry));
    for (size_t slice = 0; slice < tensor->n_slice; slice++) {
      TRY(add_slice(loader, entry, tensor->slice[slice]));
    }
  }
  return STATUS_OK;
}

static Status load_table(Loader *loader, Bytes file) {
  Arena *arena = &loader->checkpoint->arena;
  TRY(record_table_decode(arena, file, &loader->records));
  for (int i = 0; i < loader->records.count; i++) {
    const Record *record = &loader->records.items[i];
    TRY(table_set(arena, &loader->records_by_key, record->key, record));
  }
  const Record *header = table_get(&loader->records_by_key, bytes_of_string(""));
  if (!header) {
    return status_error(CODE_DATA_LOSS, "it has no header");
  }
  return loader->checkpoint->format == CHECKPOINT_BUNDLE ? load_bundle(loader, header->value)
                                                         : load_v1(loader, header->value);
}

static Status load_file(Checkpoint *checkpoint, const char *path) {
  Bytes file;
  TRY(file_read_into(&checkpoint->arena, path, &file));
  Loader loader = {.checkpoint = checkpoint};
  Status status = load_table(&loader, file);
  unpacker_free(&loader.unpacker);
  return status_prefix(status, "cannot read the checkpoint file '%s'", path);
}

static Status load(Checkpoint *checkpoint, const char *prefix) {
  Arena *arena = &checkpoint->arena;
  const char *index = NULL;
  NameArray files = {0};
  TRY(arena_string(arena, bytes_of_string(prefix), &checkpoint->prefix));
  TRY(arena_format(arena, &index, "%s" INDEX_SUFFIX, prefix));
  TRY(path_kind(index) == PATH_FILE ? STATUS_OK : find_v1_files(arena, checkpoint->prefix, &files));
  checkpoint->format = files.count > 0 ? CHECKPOINT_V1 : CHECKPOINT_BUNDLE;
  TRY(files.count > 0 ? STATUS_OK : ARRAY_PUSH(arena, &files, index));
  checkpoint->main_file = files.items[0];
  checkpoint->stamp = path_stamp(checkpoint->main_file);
  for (int i = 0; i < files.count; i++) {
    TRY(load_file(checkpoint, files.items[i]));
  }
  return STATUS_OK;
}

Status checkpoint_open(const char *prefix, Checkpoint **out_checkpoint) {
  Checkpoint *checkpoint = NULL;
  TRY(HEAP_NEW(&checkpoint, 1));
  Status status = load(checkpoint, prefix);
  if (status) {
    checkpoint_close(checkpoint);
    return status;
  }
  *out_checkpoint = checkpoint;
  return STATUS_OK;
}

void checkpoint_close(Checkpoint *checkpoint) {
  if (checkpoint) {
    arena_free(&checkpoint->arena);
    memory_free(checkpoint);
  }
}

bool checkpoint_is_current(const Checkpoint *checkpoint, const char *prefix) {
  return strcmp(checkpoint->prefix, prefix) == 0 &&
         checkpoint->stamp == path_stamp(checkpoint->main_file);
}

int checkpoint_shard_count(const Checkpoint *checkpoint) {
  return checkpoint->shard_count;
}

int checkpoint_count(const Checkpoint *checkpoint) {
  return checkpoint->entries.count;
}

const StoredTensor *checkpoint_at(const Checkpoint *checkpoint, int index) {
  return &checkpoint->entries.items[index]->stored;
}

const StoredTensor *checkpoint_find(const Checkpoint *checkpoint, Bytes key) {
  const Entry *entry = table_get(&checkpoint->entries_by_key, key);
  return entry ? &entry->stored : NULL;
}

/* One read. Its arena owns the tensors that it makes. */
typedef struct {
  const Checkpoint *checkpoint;
  const Entry *entry;
  Arena arena;
  Unpacker unpacker;
} Reading;

/* Strings are stored as their lengths, a checksum of those, and their bytes. The entry's checksum
 * takes each length as 32 bits. Bytes that do not add up leave `*out_sound` false. */
static Status unpack_strings(Bytes stored, Tensor *tensor, uint32_t *out_crc, bool *out_sound) {
  Bytes lengths = stored;
  uint64_t length = 0;
  bool sound = true;
  for (int64_t i = 0; i < tensor->count && sound; i++) {
    sound = wire_take_varint(&stored, &length);
    uint32_t narrow = (uint32_t)length;
    *out_crc = crc32c_extend(*out_crc, KEY_OF(narrow));
  }
  *out_crc = crc32c_extend(*out_crc, stored);
  Bytes text;
  sound = sound && wire_take_bytes(&stored, sizeof(uint32_t), &text);
  for (int64_t i = 0; i < tensor->count && sound; i++) {
    sound = wire_take_varint(&lengths, &length) && wire_take_bytes(&stored, length, &text);
    TRY(sound ? tensor_set_string(tensor, i, text) : STATUS_OK);
  }
  *out_sound = sound && stored.size == 0;
  return STATUS_OK;
}

static Status read_stored_bytes(Reading *reading, const Pb__BundleEntryProto *place,
                                const char *path, Tensor *tensor) {
  size_t size = (size_t)place->size;
  char *bytes = tensor->data;
  uint32_t crc = 0;
  bool sound = true;
  TRY(tensor->dtype == DTYPE_STRING ? ARENA_NEW(&reading->arena, &bytes, size + 1) : STATUS_OK);
  TRY(file_read_range(path, (uint64_t)place->offset, bytes, size));
  if (tensor->dtype == DTYPE_STRING) {
    TRY(unpack_strings((Bytes){bytes, size}, tensor, &crc, &sound));
  } else {
    crc = crc32c_extend(0, (Bytes){bytes, size});
    tensor_normalize_bools(tensor);
  }
  if (!sound || crc32c_mask(crc) != place->crc32c) {
    return status_error(CODE_DATA_LOSS, "its bytes in '%s' are damaged: the checksum is wrong",
                        path);
  }
  return STATUS_OK;
}

static Status read_bundle_piece(Reading *reading, const Piece *piece, Tensor **out_tensor) {
  const Checkpoint *checkpoint = reading->checkpoint;
  DType dtype = reading->entry->stored.dtype;
  Pb__BundleEntryProto *place = NULL;
  TRY(message_unpack(&reading->unpacker, &pb__bundle_entry_proto__descriptor, piece->record,
                     &place));
  int64_t count = shape_count(&piece->region.shape);
  bool size_fits = dtype == DTYPE_STRING ? place->size >= count
                                         : place->size == count * (int64_t)dtype_size(dtype);
  if (!size_fits || place->offset < 0 || place->shard_id < 0 ||
      place->shard_id >= checkpoint->shard_count) {
    return status_error(CODE_DATA_LOSS, "its entry in '%s' is damaged", checkpoint->main_file);
  }
  const char *path = NULL;
  uint64_t available = 0;
  TRY(shard_path(&reading->arena, checkpoint->prefix, place->shard_id, checkpoint->shard_count,
                 &path));
  TRY(file_size(path, &available));
  if ((uint64_t)place->offset + (uint64_t)place->size > available) {
    return status_error(CODE_DATA_LOSS, "'%s' is cut short", path);
  }
  TRY(tensor_create(dtype, &piece->region.shape, out_tensor));
  TRY(arena_adopt_tensor(&reading->arena, *out_tensor));
  return read_stored_bytes(reading, place, path, *out_tensor);
}

static Status read_piece(Reading *reading, const Piece *piece, Tensor **out_tensor) {
  if (reading->checkpoint->format == CHECKPOINT_BUNDLE) {
    return read_bundle_piece(reading, piece, out_tensor);
  }
  Pb__SavedTensorSlices *message = NULL;
  TRY(message_unpack(&reading->unpacker, &pb__saved_tensor_slices__descriptor, piece->record,
                     &message));
  TRY(tensor_from_list(message->data ? message->data->data : NULL, reading->entry->stored.dtype,
                       &piece->region.shape, out_tensor));
  return arena_adopt_tensor(&reading->arena, *out_tensor);
}

static int64_t overlap_count(const Piece *piece, const Region *wanted) {
  Region overlap = region_overlap(&piece->region, wanted);
  return shape_count(&overlap.shape);
}

static Status read_region(Reading *reading, const Region *wanted, Tensor **out_tensor) {
  const Piece *pieces = reading->entry->pieces.items;
  int piece_count = reading->entry->pieces.count;
  int64_t count = shape_count(&wanted->shape);
  int64_t covered = 0;
  for (int i = 0; i < piece_count && covered <= count; i++) {
    int64_t shared = overlap_count(&pieces[i], wanted);
    if (shared == count && shape_equal(&pieces[i].region.shape, &wanted->shape)) {
      return read_piece(reading, &pieces[i], out_tensor);
    }
    covered += shared;
  }
  if (covered != count) {
    return status_error(CODE_DATA_LOSS, "its slices do not cover it; a shard may be missing");
  }
  /* The pieces come first, so that a forged shape is found out before it costs memory. */
  Tensor **parts = NULL;
  TRY(ARENA_NEW(&reading->arena, &parts, (size_t)piece_count));
  for (int i = 0; i < piece_count; i++) {
    bool is_needed = overlap_count(&pieces[i], wanted) > 0;
    TRY(is_needed ? read_piece(reading, &pieces[i], &parts[i]) : STATUS_OK);
  }
  TRY(tensor_create_zeroed(reading->entry->stored.dtype, &wanted->shape, out_tensor));
  for (int i = 0; i < piece_count; i++) {
    if (parts[i]) {
      region_copy(*out_tensor, wanted, parts[i], &pieces[i].region);
    }
  }
  return arena_adopt_tensor(&reading->arena, *out_tensor);
}

static Status read_slice(Reading *reading, Bytes slice, DType dtype, Tensor **out_tensor) {
  const StoredTensor *stored = &reading->entry->stored;
  TRY(tensor_check_storable(stored->dtype, &stored->shape));
  if (stored->dtype != dtype) {
    return status_invalid("it is stored as %s, but the model wants %s", dtype_name(stored->dtype),
                          dtype_name(dtype));
  }
  Shape whole = stored->shape;
  Region wanted = region_of_whole(&whole);
  TRY(slice.size > 0 ? region_parse(slice, &whole, &wanted) : STATUS_OK);
  if (!shape_equal(&whole, &stored->shape)) {
    return status_invalid("it is stored with shape %s, but the model wants %s",
                          shape_text(&stored->shape).text, shape_text(&whole).text);
  }
  Tensor *tensor = NULL;
  TRY(read_region(reading, &wanted, &tensor));
  *out_tensor = tensor_retain(tensor);
  return STATUS_OK;
}

Status checkpoint_read(const Checkpoint *checkpoint, Bytes key, Bytes slice, DType dtype,
                       Tensor **out_tensor) {
  Reading reading = {checkpoint, table_get(&checkpoint->entries_by_key, key)};
  if (!reading.entry) {
    return status_error(CODE_NOT_FOUND, "the checkpoint '%s' has no tensor '%.*s'",
                        checkpoint->prefix, (int)key.size, key.data);
  }
  Status status = read_slice(&reading, slice, dtype, out_tensor);
  arena_free(&reading.arena);
  unpacker_free(&reading.unpacker);
  return status_prefix(status, "cannot read '%s' from the checkpoint '%s'",
                       reading.entry->stored.key, checkpoint->prefix);
}
