/* How a checkpoint's files are named and found, and how the keys of slices are spelt. */
#include "compat/files/checkpoint/checkpoint_layout.h"

#include <fnmatch.h>

#include "compat/files/checkpoint/checkpoint.h"

#define DIGITS "[0-9][0-9][0-9][0-9][0-9]"

enum { SHARD_SUFFIX_SIZE = sizeof "-00000-of-00001" - 1 };

Status shard_path(Arena *arena, const char *prefix, int shard, int shard_count,
                  const char **out_path) {
  return arena_format(arena, out_path, "%s.data-%05d-of-%05d", prefix, shard, shard_count);
}

bool is_shard_of(const char *path, const char *prefix) {
  size_t size = strlen(prefix);
  return strncmp(path, prefix, size) == 0 &&
         fnmatch(".data-" DIGITS "-of-" DIGITS, path + size, 0) == 0;
}

/* A Saver spells the shards of a V1 checkpoint with question marks. */
static bool has_shard_suffix(const char *name) {
  return fnmatch("*-????\?-of-" DIGITS, name, 0) == 0;
}

Status find_v1_files(Arena *arena, const char *prefix, NameArray *paths) {
  if (path_kind(prefix) == PATH_FILE) {
    return ARRAY_PUSH(arena, paths, prefix);
  }
  const char *folder = NULL;
  NameArray names = {0};
  TRY(path_folder(arena, prefix, &folder));
  TRY(path_kind(folder) == PATH_FOLDER ? folder_list(arena, folder, &names) : STATUS_OK);
  const char *stem = path_last_part(prefix);
  size_t stem_size = strlen(stem) - (has_shard_suffix(stem) ? SHARD_SUFFIX_SIZE : 0);
  for (int i = 0; i < names.count; i++) {
    const char *name = names.items[i];
    if (strlen(name) == stem_size + SHARD_SUFFIX_SIZE && memcmp(name, stem, stem_size) == 0 &&
        has_shard_suffix(name)) {
      const char *path = NULL;
      TRY(arena_format(arena, &path, "%s/%s", folder, name));
      TRY(ARRAY_PUSH(arena, paths, path));
    }
  }
  return STATUS_OK;
}

Status checkpoint_list_files(Arena *arena, const char *prefix, NameArray *paths) {
  const char *folder = NULL;
  NameArray names = {0};
  TRY(path_folder(arena, prefix, &folder));
  TRY(path_kind(folder) == PATH_FOLDER ? folder_list(arena, folder, &names) : STATUS_OK);
  const char *stem = path_last_part(prefix);
  size_t stem_size = strlen(stem);
  for (int i = 0; i < names.count; i++) {
    const char *suffix =
        strncmp(names.items[i], stem, stem_size) == 0 ? names.items[i] + stem_size : "";
    if (strcmp(suffix, INDEX_SUFFIX) == 0 || fnmatch(".data-*", suffix, 0) == 0) {
      const char *path = NULL;
      TRY(arena_format(arena, &path, "%s%s", prefix, suffix));
      TRY(ARRAY_PUSH(arena, paths, path));
    }
  }
  return find_v1_files(arena, prefix, paths);
}

static Status prefix_exists(Arena *arena, const char *prefix, bool *out_exists) {
  const char *index = NULL;
  NameArray files = {0};
  TRY(arena_format(arena, &index, "%s" INDEX_SUFFIX, prefix));
  bool is_bundle = path_kind(index) == PATH_FILE;
  TRY(is_bundle ? STATUS_OK : find_v1_files(arena, prefix, &files));
  *out_exists = is_bundle || files.count > 0;
  return STATUS_OK;
}

/* Sets `*out_prefix` to `name` in `folder`, if that is a checkpoint. */
static Status try_prefix(Arena *arena, const char *folder, Bytes name, const char **out_prefix) {
  const char *prefix = NULL;
  bool exists = false;
  TRY(arena_format(arena, &prefix, "%s/%.*s", folder, (int)name.size, name.data));
  TRY(prefix_exists(arena, prefix, &exists));
  *out_prefix = exists ? prefix : NULL;
  return STATUS_OK;
}

static Status try_latest(Arena *arena, const char *folder, const char **out_prefix) {
  bool exists = true;
  TRY(state_file_latest(arena, folder, out_prefix));
  TRY(*out_prefix ? prefix_exists(arena, *out_prefix, &exists) : STATUS_OK);
  return exists ? STATUS_OK
                : status_error(CODE_NOT_FOUND,
                               "'%s/checkpoint' names the checkpoint '%s', which is missing; give "
                               "the prefix of another in place of the folder",
                               folder, *out_prefix);
}

static Status try_only_index(Arena *arena, const char *folder, const char **out_prefix) {
  NameArray names = {0};
  TRY(folder_list(arena, folder, &names));
  for (int i = 0; i < names.count; i++) {
    const char *name = names.items[i];
    if (!path_has_suffix(name, INDEX_SUFFIX)) {
      continue;
    }
    if (*out_prefix) {
      return status_invalid("the folder '%s' holds several checkpoints; name one, such as '%s'",
                            folder, *out_prefix);
    }
    TRY(try_prefix(arena, folder, (Bytes){name, strlen(name) - strlen(INDEX_SUFFIX)}, out_prefix));
  }
  return STATUS_OK;
}

static Status locate_in_folder(Arena *arena, const char *folder, const char **out_prefix) {
  TRY(try_latest(arena, folder, out_prefix));
  if (!*out_prefix) {
    TRY(try_prefix(arena, folder, bytes_of_string("variables/variables"), out_prefix));
  }
  if (!*out_prefix) {
    TRY(try_only_index(arena, folder, out_prefix));
  }
  return *out_prefix ? STATUS_OK
                     : status_error(CODE_NOT_FOUND, "the folder '%s' holds no checkpoint", folder);
}

/* The size of the part of a file's name that follows its checkpoint's prefix. */
static size_t suffix_size(const char *path) {
  if (fnmatch("*.data-" DIGITS "-of-" DIGITS, path, 0) == 0) {
    return strlen(".data") + SHARD_SUFFIX_SIZE;
  }
  if (path_has_suffix(path, INDEX_SUFFIX) || path_has_suffix(path, ".meta")) {
    return strlen(strrchr(path, '.'));
  }
  return 0;
}

Status checkpoint_locate(Arena *arena, const char *path, const char **out_prefix) {
  const char *prefix = NULL;
  const char *index = NULL;
  bool exists = false;
  *out_prefix = NULL;
  TRY(arena_format(arena, &index, "%s" INDEX_SUFFIX, path));
  size_t size = strlen(path) - (path_kind(index) == PATH_FILE ? 0 : suffix_size(path));
  TRY(arena_string(arena, (Bytes){path, size}, &prefix));
  if (path_kind(index) != PATH_FILE && strcmp(path_last_part(path), "checkpoint") == 0 &&
      path_kind(path) == PATH_FILE) {
    TRY(path_folder(arena, path, &path));
  } else {
    TRY(prefix_exists(arena, prefix, &exists));
  }
  if (exists) {
    *out_prefix = prefix;
    return STATUS_OK;
  }
  if (path_kind(path) == PATH_FOLDER) {
    return locate_in_folder(arena, path, out_prefix);
  }
  return status_error(CODE_NOT_FOUND,
                      "there is no checkpoint '%s': '%s" INDEX_SUFFIX "' is missing", prefix,
                      prefix);
}

int64_t extent_length(const Pb__Extent *extent) {
  return extent->has_length_case == PB__EXTENT__HAS_LENGTH_LENGTH ? extent->length : UNKNOWN;
}

/* Appends a number so that bytes sort as numbers do: big-endian, with as many of its leading bits
 * flipped as it has bytes. */
static void append_ordered(Buffer *key, int64_t number) {
  enum { LONGEST = 10 };
  uint64_t magnitude = (uint64_t)(number < 0 ? ~number : number);
  int size = 1;
  while (size < LONGEST && magnitude >> (7 * size - 1) != 0) {
    size++;
  }
  uint8_t bytes[LONGEST];
  for (int i = size - 1; i >= 0; i--, number >>= 8) {
    bytes[i] = (uint8_t)number;
  }
  for (int bit = 0; bit < size; bit++) {
    bytes[bit / 8] ^= 0x80 >> bit % 8;
  }
  buffer_append(key, bytes, (size_t)size);
}

void append_slice_key(Buffer *key, const char *name, const Pb__TensorSliceProto *slice) {
  buffer_append(key, "\0", 1);
  for (const char *c = name; *c; c++) {
    buffer_append(key, c, 1);
    if (*c == '\xff') {
      buffer_append(key, "\0", 1);
    }
  }
  buffer_append(key, "\0\1", 2);
  /* The rank, after the number of its bytes. */
  const uint8_t rank[] = {slice->n_extent > 0, (uint8_t)slice->n_extent};
  buffer_append(key, rank, 1 + rank[0]);
  for (size_t axis = 0; axis < slice->n_extent; axis++) {
    append_ordered(key, slice->extent[axis]->start);
    append_ordered(key, extent_length(slice->extent[axis]));
  }
}
