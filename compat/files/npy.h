/* NumPy's .npy files.
 *
 * Either byte order, C or Fortran order and every header version are read; what is written is
 * little-endian in C order. Strings travel as `|S` arrays, whose trailing NULs are padding (`<U` is
 * read too, as UTF-8), and bfloat16 as `<V2`. */
#ifndef WHORL_COMPAT_FILES_NPY_H
#define WHORL_COMPAT_FILES_NPY_H

#include "functions/support/tensor.h"

/* The caller owns the tensor, which keeps no reference to the bytes. */
MUST_CHECK Status npy_decode(Bytes bytes, Tensor **out_tensor);

/* Appends a file's content. Fails for variants and resources. */
MUST_CHECK Status npy_encode(const Tensor *tensor, Buffer *buffer);

/* The same on files. A failure names the path, and writing is whole or not at all. */
MUST_CHECK Status npy_read(const char *path, Tensor **out_tensor);
MUST_CHECK Status npy_write(const Tensor *tensor, const char *path);

#endif
