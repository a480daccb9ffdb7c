/* A folder of its own for each test that touches files. */
#ifndef WHORL_TESTS_SUPPORT_SCRATCH_H
#define WHORL_TESTS_SUPPORT_SCRATCH_H

#include "tests/support/testing.h"

/* Lists a test whose folder is made before it and removed after it. */
#define scratch_test(name)                                                                         \
  cmocka_unit_test_setup_teardown(name, scratch_folder_create, scratch_folder_remove)
int scratch_folder_create(void **state);
int scratch_folder_remove(void **state);

/* The path of `name` in the folder. It lives until the test ends. */
const char *scratch_path(const char *name);

/* Writes a file there, with the folders above it, and gives its path. */
const char *scratch_write(const char *name, Bytes content);

/* How many files and folders stand directly in it. */
int scratch_count(void);

#endif
