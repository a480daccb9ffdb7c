/* NumPy's .npz files: ZIP archives with one .npy file for each array. */
#ifndef WHORL_API_ARRAYS_NPZ_H
#define WHORL_API_ARRAYS_NPZ_H

#include "functions/support/tensor.h"

/* The array called `key`, or with NULL the only one. Else CODE_NOT_FOUND, and a list of the keys.
 */
MUST_CHECK Status npz_decode(Bytes bytes, const char *key, Tensor **out_tensor);

/* Appends an archive, uncompressed as numpy.savez writes it. */
MUST_CHECK Status npz_encode(Tensor *const *tensors, const char *const *keys, int count,
                             Buffer *buffer);

#endif
