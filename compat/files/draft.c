/* Writes files and folders. Each is made beside its target, flushed, and renamed over it. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compat/files/file.h"
#include "functions/support/containers/table.h"

enum { MOST_LINKS = 40, TEMPORARY_ATTEMPTS = 100, EXCHANGE_NAMES = 2 };

/* How the name of each draft of `path` begins. */
static Status draft_stem(Arena *arena, const char *path, const char **out_stem) {
  const char *name = path_last_part(path);
  return arena_format(arena, out_stem, ".whorl-%08x-", (unsigned)hash_bytes(0, name, strlen(name)));
}

static Status name_temporary(Arena *arena, const char *path, const char **out_path) {
  static atomic_uint serial;
  const char *stem = NULL;
  TRY(draft_stem(arena, path, &stem));
  return arena_format(arena, out_path, "%.*s%s%ld-%u.tmp", (int)(path_last_part(path) - path), path,
                      stem, (long)getpid(), atomic_fetch_add(&serial, 1));
}

static Status open_temporary(Draft *draft) {
  errno = EEXIST;
  for (int attempt = 0; attempt < TEMPORARY_ATTEMPTS && errno == EEXIST; attempt++) {
    const char *name = NULL;
    TRY(name_temporary(&draft->arena, draft->path, &name));
    draft->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (draft->descriptor >= 0) {
      draft->temporary = name;
      return STATUS_OK;
    }
  }
  return system_failure("write", draft->path);
}

typedef enum { LINKS_TO_NAME, LINKS_TO_OWN_DESCRIPTOR, LINKS_TO_OTHERS_DESCRIPTOR } LinkEnd;

/* Replaces a path by what its links lead to, which need not exist. It stops at a link to an open
 * descriptor, such as /dev/stdout ends in: the name behind that one is not where the bytes go. */
static Status follow_links(Arena *arena, const char **path, LinkEnd *out_end) {
  char text[PATH_MAX];
  *out_end = LINKS_TO_NAME;
  for (int step = 0; step < MOST_LINKS; step++) {
    ssize_t size = readlink(*path, text, sizeof text);
    if (size <= 0) {
      return STATUS_OK;
    }
    const char *folder = NULL;
    TRY(path_folder(arena, *path, &folder));
    TRY(path_resolve(arena, folder, &folder));
    if (fnmatch("/proc/*/fd", folder, 0) == 0) {
      bool is_own = strtol(folder + strlen("/proc/"), NULL, 10) == getpid();
      *out_end = is_own ? LINKS_TO_OWN_DESCRIPTOR : LINKS_TO_OTHERS_DESCRIPTOR;
      return STATUS_OK;
    }
    bool is_absolute = text[0] == '/';
    TRY(arena_format(arena, path, "%s%s%.*s", is_absolute ? "" : folder, is_absolute ? "" : "/",
                     (int)size, text));
  }
  errno = ELOOP;
  return system_failure("write", *path);
}

static Status open_draft(Draft *draft, const char *path) {
  LinkEnd end;
  TRY(arena_string(&draft->arena, bytes_of_string(path), &draft->path));
  TRY(follow_links(&draft->arena, &draft->path, &end));
  struct stat info;
  bool exists = stat(draft->path, &info) == 0;
  if (end == LINKS_TO_OWN_DESCRIPTOR) {
    /* A copy shares the position, so what the process writes there later follows this. */
    int descriptor = (int)strtol(path_last_part(draft->path), NULL, 10);
    draft->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  } else if (end == LINKS_TO_OTHERS_DESCRIPTOR || (exists && !S_ISREG(info.st_mode))) {
    draft->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    TRY(open_temporary(draft));
    /* Some file systems have no permissions, which is no reason to fail. */
    (void)(exists && fchmod(draft->descriptor, info.st_mode & 0777));
  }
  return draft->descriptor < 0 ? system_failure("write", path) : STATUS_OK;
}

Status draft_open(Draft *draft, const char *path) {
  *draft = (Draft){.descriptor = -1};
  Status status = open_draft(draft, path);
  if (status) {
    draft_close(draft);
  }
  return status;
}

Status draft_append(Draft *draft, Bytes content) {
  size_t done = 0;
  while (done < content.size) {
    ssize_t written = write(draft->descriptor, content.data + done, content.size - done);
    if (written < 0 && errno != EINTR) {
      return system_failure("write", draft->path);
    }
    done += written > 0 ? (size_t)written : 0;
  }
  return STATUS_OK;
}

Status draft_rewrite_start(Draft *draft, Bytes content) {
  errno = ESPIPE;
  return draft->temporary &&
                 pwrite(draft->descriptor, content.data, content.size, 0) == (ssize_t)content.size
             ? STATUS_OK
             : system_failure("write", draft->path);
}

static Status open_in_place(Draft *draft, const char *path, int64_t *size) {
  TRY(arena_string(&draft->arena, bytes_of_string(path), &draft->path));
  draft->descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  struct stat info;
  bool is_open = draft->descriptor >= 0 && fstat(draft->descriptor, &info) == 0 &&
                 (info.st_size <= *size || ftruncate(draft->descriptor, *size) == 0);
  *size = is_open && info.st_size < *size ? info.st_size : *size;
  return is_open ? STATUS_OK : system_failure("write", path);
}

Status draft_open_in_place(Draft *draft, const char *path, int64_t *size) {
  *draft = (Draft){.descriptor = -1};
  Status status = open_in_place(draft, path, size);
  if (status) {
    draft_close(draft);
  }
  return status;
}

Status draft_flush(Draft *draft) {
  if (draft->temporary && fsync(draft->descriptor) != 0 && errno != EINVAL) {
    return system_failure("write", draft->path);
  }
  return STATUS_OK;
}

Status draft_commit(Draft *draft) {
  if (draft->temporary && rename(draft->temporary, draft->path) != 0) {
    return system_failure("write", draft->path);
  }
  draft->temporary = NULL;
  return STATUS_OK;
}

bool draft_link(const Draft *draft, const char *path) {
  return draft->temporary && link(draft->temporary, path) == 0;
}

void file_remove(const char *path) {
  unlink(path);
}

void draft_close(Draft *draft) {
  if (draft->descriptor >= 0) {
    close(draft->descriptor);
  }
  if (draft->temporary) {
    unlink(draft->temporary);
  }
  arena_free(&draft->arena);
  *draft = (Draft){.descriptor = -1};
}

static Status write_and_commit(Draft *draft, Bytes content) {
  TRY(draft_append(draft, content));
  TRY(draft_flush(draft));
  return draft_commit(draft);
}

Status file_write(const char *path, Bytes content) {
  Draft draft;
  TRY(draft_open(&draft, path));
  Status status = write_and_commit(&draft, content);
  draft_close(&draft);
  return status;
}

Status drafts_remove(Arena *arena, const char *path) {
  const char *folder = NULL;
  const char *stem = NULL;
  NameArray names = {0};
  TRY(path_folder(arena, path, &folder));
  TRY(draft_stem(arena, path, &stem));
  TRY(folder_list(arena, folder, &names));
  for (int i = 0; i < names.count; i++) {
    if (strncmp(names.items[i], stem, strlen(stem)) == 0) {
      const char *draft = NULL;
      TRY(arena_format(arena, &draft, "%s/%s", folder, names.items[i]));
      file_remove(draft);
    }
  }
  return STATUS_OK;
}

/* Folders */

static void unlock_folder(void *subject) {
  const FolderLock *lock = subject;
  flock(lock->descriptor, LOCK_UN); /* Closing would leave it to a child that was forked since. */
  close(lock->descriptor);
}

Status folder_lock(Arena *arena, const char *path, bool is_exclusive, FolderLock **out_lock) {
  const char *folder = NULL;
  TRY(path_folder(arena, path, &folder));
  TRY(ARENA_NEW(arena, out_lock, 1));
  FolderLock *lock = *out_lock;
  lock->descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock->descriptor < 0) {
    return is_exclusive ? system_failure("write", path) : STATUS_OK;
  }
  do {
    lock->is_held = flock(lock->descriptor, is_exclusive ? LOCK_EX : LOCK_SH) == 0;
  } while (!lock->is_held && errno == EINTR);
  return arena_defer(arena, unlock_folder, lock);
}

void folder_flush(const FolderLock *lock) {
  fsync(lock->descriptor);
}

Status folder_make_all(Arena *arena, const char *path) {
  if (path_kind(path) != PATH_MISSING || strcmp(path, ".") == 0) {
    return STATUS_OK;
  }
  const char *parent;
  TRY(path_folder(arena, path, &parent));
  TRY(folder_make_all(arena, parent));
  return mkdir(path, 0777) == 0 || errno == EEXIST ? STATUS_OK : system_failure("create", path);
}

void folder_remove(const char *path) {
  rmdir(path);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
  (void)info, (void)kind, (void)place;
  return remove(path);
}

static void remove_tree(void *path) {
  enum { MOST_OPEN_FOLDERS = 8 };
  nftw(path, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

Status folder_draft_open(Arena *arena, const char *path, FolderDraft *out_draft) {
  size_t size = strlen(path);
  while (size > 1 && path[size - 1] == '/') {
    size--;
  }
  LinkEnd end;
  TRY(arena_string(arena, (Bytes){path, size}, &out_draft->path));
  TRY(follow_links(arena, &out_draft->path, &end));
  errno = EEXIST;
  for (int attempt = 0; attempt < TEMPORARY_ATTEMPTS && errno == EEXIST; attempt++) {
    TRY(name_temporary(arena, out_draft->path, &out_draft->temporary));
    if (mkdir(out_draft->temporary, 0777) == 0) {
      return arena_defer(arena, remove_tree, (char *)out_draft->temporary);
    }
  }
  return system_failure("write", path);
}

Status folder_draft_commit(const FolderDraft *draft) {
  /* After an exchange the old folder has the draft's name, and goes with the arena. */
  bool is_done = rename(draft->temporary, draft->path) == 0 ||
                 ((errno == ENOTEMPTY || errno == EEXIST) &&
                  syscall(SYS_renameat2, AT_FDCWD, draft->temporary, AT_FDCWD, draft->path,
                          EXCHANGE_NAMES) == 0);
  return is_done ? STATUS_OK : system_failure("replace", draft->path);
}
