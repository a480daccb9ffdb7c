/* Reads a .npy file. Whatever is accepted must come back the same when it is written and read. */
#include "compat/files/npy.h"
#include "tests/fuzz/fuzzing.h"

static void check_round_trip(const Tensor *tensor) {
  Buffer buffer = {0};
  Tensor *again = NULL;
  if (succeeded(npy_encode(tensor, &buffer))) {
    Status status = npy_decode(buffer_bytes(&buffer), &again);
    if (status ? status_code(status) != CODE_RESOURCE_EXHAUSTED : !tensor_equal(tensor, again)) {
      report_finding("the array did not come back: %s", status_message(status));
    }
    status_free(status);
  }
  tensor_release(again);
  buffer_free(&buffer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Tensor *tensor = NULL;
  if (succeeded(npy_decode((Bytes){(const char *)data, size}, &tensor))) {
    check_round_trip(tensor);
    tensor_release(tensor);
  }
  return 0;
}
