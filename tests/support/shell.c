#include "tests/support/shell.h"

#include <stdio.h>
#include <sys/wait.h>

#include "tests/support/testing.h"

int run_shell(const char *script, Buffer *output) {
  FILE *shell = popen(script, "r");
  assert_non_null(shell);
  char block[4096];
  for (size_t size; (size = fread(block, 1, sizeof block, shell)) > 0;) {
    buffer_append(output, block, size);
  }
  int status = pclose(shell);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
