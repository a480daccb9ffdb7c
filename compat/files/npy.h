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

/* Appends what precedes the elements of a plain type. Its length does not depend on the first size.
 */
void npy_encode_header(DType dtype, const Shape *shape, Buffer *buffer);

/* A file whose rows are read as they are needed. It lives as long as the arena. */
typedef struct NpyMap NpyMap;
MUST_CHECK Status npy_map(Arena *arena, const char *path, NpyMap **out_map, DType *out_dtype,
                          Shape *out_shape);

/* Fills each row of a new tensor with the file's row that `rows` names. */
MUST_CHECK Status npy_map_rows(NpyMap *map, const int64_t *rows, Tensor *batch);

#endif
