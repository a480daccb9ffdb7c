/* Makes and removes the tests' temporary folders. */
#include "tests/support/scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "compat/files/file.h"

static Arena arena;
static const char *folder;

int scratch_folder_create(void **state) {
  (void)state;
  const char *parent = getenv("TMPDIR");
  assert_ok(arena_format(&arena, &folder, "%s/whorl-test-XXXXXX", parent ? parent : "/tmp"));
  return mkdtemp((char *)folder) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
  (void)info;
  (void)kind;
  (void)walk;
  return remove(path);
}

int scratch_folder_remove(void **state) {
  (void)state;
  int result = nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  arena_free(&arena);
  return result;
}

const char *scratch_path(const char *name) {
  const char *path = NULL;
  assert_ok(arena_format(&arena, &path, "%s/%s", folder, name));
  return path;
}

const char *scratch_write(const char *name, Bytes content) {
  char *path = (char *)scratch_path(name);
  for (size_t at = strlen(folder) + 1; path[at]; at++) {
    if (path[at] == '/') {
      path[at] = '\0';
      mkdir(path, S_IRWXU);
      path[at] = '/';
    }
  }
  assert_ok(file_write(path, content));
  return path;
}

int scratch_count(void) {
  NameArray names = {0};
  assert_ok(folder_list(&arena, folder, &names));
  return names.count - 2; /* "." and ".." */
}
