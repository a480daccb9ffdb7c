/* Makes, checks, loads and evicts entries. */
#include "executor/native/cache.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "executor/native/folder.h"
#include "executor/native/toolchain.h"
#include "functions/support/containers/table.h"

/* No compiler is left running for this long, so an older draft has been abandoned. */
enum { DRAFT_SECONDS = 3600 };

static const char ENTRY_SUFFIX[] = ".so";

/* A model chooses the numbers in its generated code, so the name under which that is cached must be
 * one that it cannot steer onto another program's. */
typedef struct {
  char text[SHA256_DIGEST_STRING_LENGTH];
} Digest;

static Digest sha256(Bytes message) {
  Digest digest;
  SHA256Data((const uint8_t *)message.data, message.size, digest.text);
  return digest;
}

/* The library is followed by its hash. The loader would crash on a file that a power cut or a full
 * disk has left incomplete. */
typedef uint64_t Seal;

static Status hash_start(Arena *arena, int file, off_t size, Seal *out_seal) {
  char *content;
  TRY(ARENA_NEW(arena, &content, size));
  if (pread(file, content, (size_t)size, 0) != size) {
    return status_error(CODE_UNAVAILABLE, "the compiled code cannot be read");
  }
  *out_seal = hash_bytes(0, content, (size_t)size);
  return STATUS_OK;
}

static Status check_seal(Arena *arena, int file, bool *out_is_sound) {
  struct stat entry;
  Seal stored;
  Seal actual = 0;
  if (fstat(file, &entry) != 0 || !S_ISREG(entry.st_mode) || !is_private(&entry) ||
      entry.st_size <= (off_t)sizeof stored || entry.st_size > MOST_CACHE_BYTES) {
    return STATUS_OK;
  }
  off_t size = entry.st_size - (off_t)sizeof stored;
  TRY(hash_start(arena, file, size, &actual));
  *out_is_sound = pread(file, &stored, sizeof stored, size) == sizeof stored && stored == actual;
  return STATUS_OK;
}

/* Leaves `*out_library` NULL if the entry is missing or damaged. */
static Status load_entry(Arena *arena, const char *path, void **out_library) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) {
    return STATUS_OK;
  }
  bool is_sound = false;
  Status status = check_seal(arena, file, &is_sound);
  if (is_sound) {
    futimens(file, NULL);
    *out_library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  }
  close(file);
  return status;
}

static Status append_seal(Arena *arena, int file) {
  off_t size = lseek(file, 0, SEEK_END);
  if (size <= 0) {
    return status_error(CODE_UNAVAILABLE, "the C compiler wrote nothing");
  }
  Seal seal = 0;
  TRY(hash_start(arena, file, size, &seal));
  if (write(file, &seal, sizeof seal) != sizeof seal || fchmod(file, S_IRWXU) != 0) {
    return status_error(CODE_UNAVAILABLE, "the compiled code cannot be stored: %s",
                        strerror(errno));
  }
  return STATUS_OK;
}

static Status compile_draft(Arena *arena, const Toolchain *toolchain, Bytes source,
                            const char *draft, Stop stop, void **out_library) {
  TRY(toolchain_compile(toolchain, source, draft, stop));
  int file = open(draft, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  Status status = append_seal(arena, file);
  if (file >= 0) {
    close(file);
  }
  TRY(status);
  *out_library = dlopen(draft, RTLD_NOW | RTLD_LOCAL);
  return *out_library
             ? STATUS_OK
             : status_error(CODE_UNAVAILABLE, "the compiled code cannot be loaded: %s", dlerror());
}

/* The draft is loaded before it becomes an entry, which another process may evict at once. */
static Status make_entry(Arena *arena, const Toolchain *toolchain, Bytes source, const char *path,
                         Stop stop, void **out_library) {
  const char *draft;
  TRY(arena_format(arena, &draft, "%s.XXXXXX", path));
  int file = mkostemp((char *)draft, O_CLOEXEC);
  if (file < 0) {
    return status_error(CODE_UNAVAILABLE, "'%s' cannot be written: %s", path, strerror(errno));
  }
  close(file);
  Status status = compile_draft(arena, toolchain, source, draft, stop, out_library);
  if (status || rename(draft, path) != 0) {
    unlink(draft);
  }
  return status;
}

typedef struct {
  const char *name;
  time_t used;
  off_t size;
} Entry;

typedef ARRAY_OF(Entry) Entries;

static int compare_newest_first(const void *first, const void *second) {
  const Entry *a = first;
  const Entry *b = second;
  return (a->used < b->used) - (a->used > b->used);
}

/* Removes abandoned drafts on the way, and passes over files that are not Whorl's. */
static Status list_entries(Arena *arena, DIR *folder, Entries *entries) {
  for (const struct dirent *item = readdir(folder); item; item = readdir(folder)) {
    const char *suffix = item->d_name + strspn(item->d_name, "0123456789abcdef");
    struct stat file;
    if (suffix != item->d_name + sizeof(Digest) - 1 ||
        strncmp(suffix, ENTRY_SUFFIX, strlen(ENTRY_SUFFIX)) != 0 ||
        fstatat(dirfd(folder), item->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    if (strcmp(suffix, ENTRY_SUFFIX) == 0) {
      Entry entry = {NULL, file.st_mtime, file.st_size};
      TRY(arena_string(arena, bytes_of_string(item->d_name), &entry.name));
      TRY(ARRAY_PUSH(arena, entries, entry));
    } else if (time(NULL) - file.st_mtime > DRAFT_SECONDS) {
      unlinkat(dirfd(folder), item->d_name, 0);
    }
  }
  return STATUS_OK;
}

static Status evict(Arena *arena, const char *path) {
  DIR *folder = opendir(path);
  if (!folder) {
    return STATUS_OK;
  }
  Entries entries = {0};
  Status status = list_entries(arena, folder, &entries);
  if (entries.count > 0) {
    qsort(entries.items, (size_t)entries.count, sizeof(Entry), compare_newest_first);
  }
  off_t total = 0;
  for (int i = 0; i < entries.count; i++) {
    total += entries.items[i].size;
    if (total > MOST_CACHE_BYTES) {
      unlinkat(dirfd(folder), entries.items[i].name, 0);
    }
  }
  closedir(folder);
  return status;
}

static Status entry_path(Arena *arena, const char *folder, const Toolchain *toolchain, Bytes source,
                         const char **out_path) {
  const char *key;
  TRY(arena_format(arena, &key, "%s %s", sha256(source).text, toolchain->identity));
  return arena_format(arena, out_path, "%s/%s%s", folder, sha256(bytes_of_string(key)).text,
                      ENTRY_SUFFIX);
}

static Status find_entry(Arena *arena, Bytes source, void **out_library) {
  Toolchain toolchain;
  const char *path;
  TRY(toolchain_find(arena, &toolchain));
  TRY(folder_find(arena, &path));
  if (!path) {
    return STATUS_OK;
  }
  TRY(entry_path(arena, path, &toolchain, source, &path));
  return load_entry(arena, path, out_library);
}

Status cache_find(Bytes source, void **out_library) {
  Arena arena = {0};
  *out_library = NULL;
  Status status = find_entry(&arena, source, out_library);
  arena_free(&arena);
  return status;
}

static Status load_from(Arena *arena, const Folder *folder, const Toolchain *toolchain,
                        Bytes source, Stop stop, void **out_library) {
  const char *path;
  TRY(entry_path(arena, folder->path, toolchain, source, &path));
  TRY(load_entry(arena, path, out_library));
  if (*out_library) {
    return STATUS_OK;
  }
  TRY(make_entry(arena, toolchain, source, path, stop, out_library));
  if (folder->is_temporary) {
    unlink(path);
    return STATUS_OK;
  }
  return evict(arena, folder->path);
}

static Status find_and_load(Arena *arena, Bytes source, Stop stop, void **out_library) {
  Toolchain toolchain;
  Folder folder;
  TRY(toolchain_find(arena, &toolchain));
  TRY(folder_open(arena, &folder));
  Status status = load_from(arena, &folder, &toolchain, source, stop, out_library);
  folder_close(&folder);
  return status;
}

Status cache_load(Bytes source, Stop stop, void **out_library) {
  Arena arena = {0};
  *out_library = NULL;
  Status status = find_and_load(&arena, source, stop, out_library);
  if (status && *out_library) {
    dlclose(*out_library);
    *out_library = NULL;
  }
  arena_free(&arena);
  return status;
}
