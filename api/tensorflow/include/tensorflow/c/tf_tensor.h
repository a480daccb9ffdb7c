/* Dense, row-major tensors. The elements of a string tensor are TF_TString. */
#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Tensor TF_Tensor;

/* A tensor over the caller's memory. `deallocator` is called once, when that is no longer needed.
 * NULL if `size` is too small for the shape. */
TF_Tensor *TF_NewTensor(TF_DataType type, const int64_t *dims, int rank, void *data, size_t size,
                        void (*deallocator)(void *data, size_t size, void *argument),
                        void *argument);

/* A tensor with `size` bytes of its own for the caller to fill. Strings start empty, and the caller
 * deallocates those that it sets. */
TF_Tensor *TF_AllocateTensor(TF_DataType type, const int64_t *dims, int rank, size_t size);

void TF_DeleteTensor(TF_Tensor *tensor);

TF_DataType TF_TensorType(const TF_Tensor *tensor);
int TF_NumDims(const TF_Tensor *tensor);
int64_t TF_Dim(const TF_Tensor *tensor, int axis);
int64_t TF_TensorElementCount(const TF_Tensor *tensor);
size_t TF_TensorByteSize(const TF_Tensor *tensor);
void *TF_TensorData(const TF_Tensor *tensor);

/* Makes `to` show the bytes of `from` under another type and shape of the same size. */
void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to,
                          const int64_t *dims, int rank, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
