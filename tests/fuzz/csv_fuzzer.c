/* Reads a table. Whatever is accepted must come back the same when it is written and read. */
#include "api/arrays/csv.h"
#include "tests/fuzz/fuzzing.h"

static void check_round_trip(const Tensor *matrix) {
  Buffer text = {0};
  Buffer second = {0};
  Tensor *again = NULL;
  if (matrix->count > 0 && succeeded(csv_encode(matrix, ',', &text))) {
    Status status = csv_decode(buffer_bytes(&text), NULL, matrix->dtype, &again);
    status = status ? status : csv_encode(again, ',', &second);
    if (status ? status_code(status) != CODE_RESOURCE_EXHAUSTED
               : !bytes_equal(buffer_bytes(&text), buffer_bytes(&second))) {
      report_finding("the table did not come back: %s", status_message(status));
    }
    status_free(status);
  }
  tensor_release(again);
  buffer_free(&text);
  buffer_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const DType dtypes[] = {DTYPE_FLOAT64, DTYPE_INT8, DTYPE_BOOL, DTYPE_COMPLEX64};
  for (int i = 0; i <= COUNT_OF(dtypes); i++) {
    Tensor *matrix = NULL;
    const char *heading = i == COUNT_OF(dtypes) ? "b" : NULL;
    if (succeeded(csv_decode((Bytes){(const char *)data, size}, heading,
                             dtypes[i % COUNT_OF(dtypes)], &matrix))) {
      check_round_trip(matrix);
      tensor_release(matrix);
    }
  }
  return 0;
}
