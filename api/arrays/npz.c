/* libzip works on memory here, so that files keep their one door. It is loaded on first use. */
#include "api/arrays/npz.h"

#include <zip.h>

#include "compat/files/npy.h"
#include "executor/shared_library.h"

/* clang-format off */
#define ZIP_API(X) \
  X(zip_close) X(zip_discard) X(zip_error_fini) X(zip_error_strerror) X(zip_fclose) \
  X(zip_file_add) X(zip_file_set_mtime) X(zip_file_strerror) X(zip_fopen_index) X(zip_fread) \
  X(zip_get_name) X(zip_get_num_entries) X(zip_open_from_source) X(zip_set_file_compression) \
  X(zip_source_buffer_create) X(zip_source_free) X(zip_source_keep) X(zip_source_open) \
  X(zip_source_read) X(zip_strerror)
/* clang-format on */

static struct { ZIP_API(API_MEMBER) } api;

static SharedLibrary libzip = {"libzip", WHORL_ZIP_PATH, (const Symbol[]){ZIP_API(API_SYMBOL){0}}};

enum { CHUNK = 1 << 14, MOST_KEYS_LISTED = 12 };

static const char SUFFIX[] = ".npy";

/* The archive owns the source. */
static Status open_archive(Bytes bytes, int flags, zip_source_t **out_source, zip_t **out_archive) {
  TRY(shared_library_load(&libzip));
  zip_error_t error = {0};
  *out_source = api.zip_source_buffer_create(bytes.data, bytes.size, 0, &error);
  *out_archive = *out_source ? api.zip_open_from_source(*out_source, flags, &error) : NULL;
  Status status = STATUS_OK;
  if (!*out_archive) {
    status = status_invalid("this is not a whole .npz file: %s", api.zip_error_strerror(&error));
    api.zip_source_free(*out_source);
  }
  api.zip_error_fini(&error);
  return status;
}

static Status find_entry(zip_t *archive, const char *key, zip_uint64_t *out_entry) {
  Buffer keys = {0};
  int64_t arrays = 0;
  bool is_found = false;
  for (zip_int64_t i = 0; i < api.zip_get_num_entries(archive, 0) && !is_found; i++) {
    const char *name = api.zip_get_name(archive, (zip_uint64_t)i, 0);
    const char *suffix = name ? strrchr(name, '.') : NULL;
    if (suffix && strcmp(suffix, SUFFIX) == 0) {
      Bytes stem = {name, (size_t)(suffix - name)};
      *out_entry = (zip_uint64_t)i;
      is_found = key && bytes_equal_string(stem, key);
      if (arrays++ < MOST_KEYS_LISTED) {
        buffer_append_string(&keys, arrays == 1 ? ": " : ", ");
        buffer_append_escaped(&keys, stem);
      }
    }
  }
  Status status = STATUS_OK;
  if (key ? !is_found : arrays != 1) {
    status = status_error(CODE_NOT_FOUND, "it holds %lld arrays%s%s", (long long)arrays,
                          buffer_string(&keys), arrays > MOST_KEYS_LISTED ? ", ..." : "");
  }
  buffer_free(&keys);
  return key ? status_prefix(status, "there is no array '%s'", key) : status;
}

/* The buffer grows with what really comes, whatever size the archive claims. */
static Status read_entry(zip_t *archive, zip_uint64_t entry, Buffer *content) {
  zip_file_t *file = api.zip_fopen_index(archive, entry, 0);
  if (!file) {
    return status_invalid("the array cannot be unpacked: %s", api.zip_strerror(archive));
  }
  char chunk[CHUNK];
  zip_int64_t size = 0;
  while (!content->failed && (size = api.zip_fread(file, chunk, sizeof chunk)) > 0) {
    buffer_append(content, chunk, (size_t)size);
  }
  Status status = size < 0 ? status_error(CODE_DATA_LOSS, "the array is damaged: %s",
                                          api.zip_file_strerror(file))
                           : buffer_status(content);
  api.zip_fclose(file);
  return status;
}

Status npz_decode(Bytes bytes, const char *key, Tensor **out_tensor) {
  zip_source_t *source;
  zip_t *archive;
  TRY(open_archive(bytes, ZIP_RDONLY, &source, &archive));
  Buffer content = {0};
  zip_uint64_t entry = 0;
  Status status = find_entry(archive, key, &entry);
  status = status ? status : read_entry(archive, entry, &content);
  status = status ? status : npy_decode(buffer_bytes(&content), out_tensor);
  buffer_free(&content);
  api.zip_discard(archive);
  return status;
}

/* `content` holds the entry's name and then its bytes, and must outlive the archive. */
static Status add_entry(zip_t *archive, const Tensor *tensor, const char *key, Buffer *content) {
  enum { START_OF_1980 = 315619200 }; /* A fixed date, so that equal arrays give equal files. */
  buffer_format(content, "%s%s%c", key, SUFFIX, '\0');
  size_t start = content->size;
  TRY(npy_encode(tensor, content));
  TRY(buffer_status(content));
  zip_source_t *source =
      api.zip_source_buffer_create(content->data + start, content->size - start, 0, NULL);
  zip_int64_t entry =
      source ? api.zip_file_add(archive, content->data, source, ZIP_FL_ENC_GUESS) : -1;
  if (entry < 0) {
    api.zip_source_free(source);
    return status_invalid("cannot add the array '%s': %s", key, api.zip_strerror(archive));
  }
  api.zip_set_file_compression(archive, (zip_uint64_t)entry, ZIP_CM_STORE, 0);
  api.zip_file_set_mtime(archive, (zip_uint64_t)entry, START_OF_1980, 0);
  return STATUS_OK;
}

/* Ends the archive, and appends what that wrote. */
static Status close_archive(zip_t *archive, zip_source_t *source, Buffer *buffer) {
  api.zip_source_keep(source);
  zip_int64_t size = -1;
  if (api.zip_close(archive) != 0) {
    api.zip_discard(archive);
  } else if (api.zip_source_open(source) == 0) {
    char chunk[CHUNK];
    while ((size = api.zip_source_read(source, chunk, sizeof chunk)) > 0) {
      buffer_append(buffer, chunk, (size_t)size);
    }
  }
  api.zip_source_free(source);
  return size < 0 ? status_out_of_memory() : buffer_status(buffer);
}

static Status write_archive(Tensor *const *tensors, const char *const *keys, int count,
                            Buffer *contents, Buffer *buffer) {
  zip_source_t *source;
  zip_t *archive;
  TRY(open_archive((Bytes){0}, ZIP_TRUNCATE, &source, &archive));
  for (int i = 0; i < count; i++) {
    Status status = add_entry(archive, tensors[i], keys[i], &contents[i]);
    if (status) {
      api.zip_discard(archive);
      return status;
    }
  }
  return close_archive(archive, source, buffer);
}

Status npz_encode(Tensor *const *tensors, const char *const *keys, int count, Buffer *buffer) {
  Buffer *contents = memory_allocate_zeroed((size_t)count, sizeof *contents);
  if (!contents) {
    return status_out_of_memory();
  }
  Status status = write_archive(tensors, keys, count, contents, buffer);
  for (int i = 0; i < count; i++) {
    buffer_free(&contents[i]);
  }
  memory_free(contents);
  return status;
}
