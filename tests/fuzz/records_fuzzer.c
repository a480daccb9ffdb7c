/* Splits bytes into lines and into TFRecords. The records can hold no more than was taken. */
#include "compat/files/records.h"
#include "tests/fuzz/fuzzing.h"

static void split(Bytes bytes, RecordFormat format, bool is_end) {
  Arena arena = {0};
  Records records = {0};
  Bytes rest = bytes;
  if (succeeded(records_split(&arena, format, is_end, &rest, &records))) {
    size_t held = 0;
    for (int i = 0; i < records.count; i++) {
      held += records.items[i].size;
    }
    if (held > bytes.size - rest.size || (is_end && records.count == 0 && rest.size > 0)) {
      report_finding("%d records hold %zu of %zu bytes", records.count, held, bytes.size);
    }
  }
  arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  for (int way = 0; way < 4; way++) {
    split((Bytes){(const char *)data, size}, way < 2 ? RECORDS_LINES : RECORDS_TFRECORD, way % 2);
  }
  return 0;
}
