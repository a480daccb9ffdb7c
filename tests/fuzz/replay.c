/* Stands in for libFuzzer: runs a target on each file named, and on a few damaged copies of it. */
#include <stdlib.h>
#include <string.h>

#include "compat/files/file.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/support/testing.h"

enum { DAMAGED_COPIES = 8 };

static Dice dice = {1};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity) {
  (void)capacity;
  if (size > 0) {
    data[dice_below(&dice, (int)size)] ^= 1 << dice_below(&dice, 8);
  }
  return size;
}

/* Each copy has exactly its size, so that a sanitizer sees a read past the end. */
static void replay(Bytes content) {
  for (int copy = 0; copy <= DAMAGED_COPIES && content.size > 0; copy++) {
    uint8_t *data = malloc(content.size);
    if (!data) {
      report_finding("out of memory");
    }
    memcpy(data, content.data, content.size);
    size_t size = copy == 0 ? content.size : LLVMFuzzerMutate(data, content.size, content.size);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
  }
}

int main(int argument_count, char **arguments) {
  LLVMFuzzerInitialize(&argument_count, &arguments);
  if (argument_count < 2) {
    report_finding("there is no file to replay");
  }
  for (int i = 1; i < argument_count; i++) {
    Bytes content;
    if (!succeeded(file_read(arguments[i], &content))) {
      report_finding("cannot read %s", arguments[i]);
    }
    replay(content);
    file_free(content);
  }
  return 0;
}
