/* Reads files with POSIX calls.
 *
 * Files are read, not mapped, so that one which shrinks meanwhile gives an error and no signal. */
#include "compat/files/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "functions/support/containers/table.h"

enum { FIRST_PIPE_CAPACITY = 1 << 16 };

/* A pipe or a device may never end. */
#define MAX_PIPE_BYTES ((size_t)1 << 31)

Status system_failure(const char *action, const char *path) {
  int number = errno;
  StatusCode code = CODE_FAILED_PRECONDITION;
  if (number == ENOENT || number == ENOTDIR) {
    code = CODE_NOT_FOUND;
  } else if (number == EACCES || number == EPERM || number == EROFS) {
    code = CODE_PERMISSION_DENIED;
  }
  return status_error(code, "cannot %s '%s': %s", action, path, strerror(number));
}

PathKind path_kind(const char *path) {
  struct stat info;
  if (stat(path, &info) != 0) {
    return PATH_MISSING;
  }
  return S_ISDIR(info.st_mode) ? PATH_FOLDER : PATH_FILE;
}

bool path_has_suffix(const char *path, const char *suffix) {
  size_t size = strlen(path);
  size_t suffix_size = strlen(suffix);
  return size >= suffix_size && strcmp(path + size - suffix_size, suffix) == 0;
}

bool path_has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

const char *path_last_part(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

Status path_folder(Arena *arena, const char *path, const char **out_folder) {
  size_t size = (size_t)(path_last_part(path) - path);
  Bytes folder = size == 0 ? bytes_of_string(".") : (Bytes){path, size > 1 ? size - 1 : size};
  return arena_string(arena, folder, out_folder);
}

Status path_resolve(Arena *arena, const char *path, const char **out_path) {
  char resolved[PATH_MAX];
  if (!realpath(path, resolved)) {
    return system_failure("read", path);
  }
  return arena_string(arena, bytes_of_string(resolved), out_path);
}

uint64_t path_stamp(const char *path) {
  struct stat info;
  if (stat(path, &info) != 0) {
    return 0;
  }
  int64_t facts[] = {(int64_t)info.st_ino, info.st_size, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
  return hash_bytes(0, facts, sizeof facts) | 1;
}

static Status read_names(Arena *arena, DIR *folder, NameArray *names) {
  for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
    const char *name = NULL;
    TRY(arena_string(arena, bytes_of_string(entry->d_name), &name));
    TRY(ARRAY_PUSH(arena, names, name));
  }
  return STATUS_OK;
}

static int compare_names(const void *left, const void *right) {
  return strcmp(*(const char *const *)left, *(const char *const *)right);
}

Status folder_list(Arena *arena, const char *folder, NameArray *names) {
  DIR *stream = opendir(folder);
  if (!stream) {
    return system_failure("read", folder);
  }
  Status status = read_names(arena, stream, names);
  closedir(stream);
  if (names->count > 0) {
    qsort(names->items, (size_t)names->count, sizeof *names->items, compare_names);
  }
  return status;
}

/* Reads until `target` is full or the file ends. */
static Status read_some(int descriptor, const char *path, char *target, size_t size,
                        size_t *out_size) {
  *out_size = 0;
  while (*out_size < size) {
    ssize_t got = read(descriptor, target + *out_size, size - *out_size);
    if (got == 0) {
      break;
    }
    if (got < 0 && errno != EINTR) {
      return system_failure("read", path);
    }
    *out_size += got > 0 ? (size_t)got : 0;
  }
  return STATUS_OK;
}

/* Leaves what it allocated in `*content`, also on failure. */
static Status read_to_end(int descriptor, const char *path, Bytes *content) {
  struct stat info;
  if (fstat(descriptor, &info) != 0) {
    return system_failure("read", path);
  }
  size_t capacity = info.st_size > 0 ? (size_t)info.st_size + 1 : FIRST_PIPE_CAPACITY;
  for (;; capacity *= 2) {
    char *data = memory_reallocate((char *)content->data, capacity);
    if (!data) {
      return status_out_of_memory();
    }
    content->data = data;
    size_t got = 0;
    TRY(read_some(descriptor, path, data + content->size, capacity - content->size, &got));
    content->size += got;
    if (content->size < capacity) {
      data[content->size] = '\0';
      return STATUS_OK;
    }
    if (capacity >= MAX_PIPE_BYTES) {
      return status_invalid("cannot read '%s': it has not ended after 2 GiB", path);
    }
  }
}

Status file_read(const char *path, Bytes *out_content) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return system_failure("read", path);
  }
  Bytes content = {NULL, 0};
  Status status = read_to_end(descriptor, path, &content);
  close(descriptor);
  if (status) {
    file_free(content);
    return status;
  }
  *out_content = content;
  return STATUS_OK;
}

void file_free(Bytes content) {
  memory_free((char *)content.data);
}

Status file_read_into(Arena *arena, const char *path, Bytes *out_content) {
  uint64_t size = 0;
  TRY(file_size(path, &size)); /* Opening a pipe could wait for ever. */
  TRY(file_read(path, out_content));
  return arena_defer(arena, memory_free, (char *)out_content->data);
}

Status file_read_range(const char *path, uint64_t offset, void *target, size_t size) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return system_failure("read", path);
  }
  size_t got = 0;
  Status status = lseek(descriptor, (off_t)offset, SEEK_SET) < 0
                      ? system_failure("read", path)
                      : read_some(descriptor, path, target, size, &got);
  close(descriptor);
  if (!status && got < size) {
    return status_error(CODE_DATA_LOSS, "'%s' is cut short", path);
  }
  return status;
}

Status file_size(const char *path, uint64_t *out_size) {
  struct stat info;
  if (stat(path, &info) != 0) {
    return system_failure("read", path);
  }
  if (!S_ISREG(info.st_mode)) {
    return status_invalid("cannot read '%s': it is not a regular file", path);
  }
  *out_size = (uint64_t)info.st_size;
  return STATUS_OK;
}

static void unmap(void *subject) {
  const Bytes *content = subject;
  munmap((void *)content->data, content->size);
}

Status file_map(Arena *arena, const char *path, Bytes *out_content) {
  struct stat info;
  if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0) {
    TRY(file_read(path, out_content));
    return arena_defer(arena, memory_free, (void *)out_content->data);
  }
  Bytes *content;
  TRY(ARENA_NEW(arena, &content, 1));
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return system_failure("read", path);
  }
  void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
  Status status = data == MAP_FAILED ? system_failure("map", path) : STATUS_OK;
  close(descriptor);
  TRY(status);
  *out_content = *content = (Bytes){data, (size_t)info.st_size};
  return arena_defer(arena, unmap, content);
}
