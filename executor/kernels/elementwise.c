#include "executor/kernels/elementwise.h"

Status tensor_convert(Tensor *source, DType dtype, Tensor **out_tensor) {
  TRY(tensor_create(dtype, &source->shape, out_tensor));
  for (int64_t i = 0; i < source->count; i++) {
    tensor_set_real(*out_tensor, i, tensor_get_real(source, i));
  }
  return STATUS_OK;
}
