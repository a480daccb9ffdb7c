/* What the fuzz targets share. */
#include "tests/fuzz/fuzzing.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_modest(size_t size) {
  return size <= 8 << 20;
}

int LLVMFuzzerInitialize(int *argument_count, char ***arguments) {
  (void)argument_count;
  (void)arguments;
  memory_set_gate(is_modest);
  return 0;
}

void report_finding(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("finding: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("\n", stderr);
  va_end(arguments);
  abort();
}

void check_failure(int code, const char *message) {
  if (code == CODE_INTERNAL || (code != CODE_OK && message[0] == '\0')) {
    report_finding("failure %d: %s", code, message);
  }
}

bool succeeded(Status status) {
  check_failure(status_code(status), status_message(status));
  status_free(status);
  return status == STATUS_OK;
}
