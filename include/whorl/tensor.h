/* Tensors: dense, row-major arrays. They never change, so any number of threads may share one. */
#ifndef WHORL_TENSOR_H
#define WHORL_TENSOR_H

#include "whorl/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct whorl_tensor whorl_tensor;

/* The element types. Their numbers are TensorFlow's. */
enum {
  WHORL_NO_TYPE = 0,
  WHORL_FLOAT32 = 1,
  WHORL_FLOAT64 = 2,
  WHORL_INT32 = 3,
  WHORL_UINT8 = 4,
  WHORL_INT16 = 5,
  WHORL_INT8 = 6,
  WHORL_STRING = 7,
  WHORL_COMPLEX64 = 8,
  WHORL_INT64 = 9,
  WHORL_BOOL = 10,  /* One byte, 0 or 1. */
  WHORL_QINT8 = 11, /* The quantized types hold the integers of the same name. */
  WHORL_QUINT8 = 12,
  WHORL_QINT32 = 13,
  WHORL_BFLOAT16 = 14,
  WHORL_QINT16 = 15,
  WHORL_QUINT16 = 16,
  WHORL_UINT16 = 17,
  WHORL_COMPLEX128 = 18,
  WHORL_FLOAT16 = 19,
  WHORL_RESOURCE = 20, /* The handle of a variable or a table. */
  WHORL_VARIANT = 21,  /* A list or an optional. */
  WHORL_UINT32 = 22,
  WHORL_UINT64 = 23
};

/* A rank or a size that a graph leaves open. */
enum { WHORL_UNKNOWN = -1 };

/* "float32", or "unknown". */
const char *whorl_type_name(int32_t type);

/* A tensor of numbers or bools with a copy of `elements`, or of zeros if that is NULL. */
whorl_status *whorl_tensor_create(int32_t type, int32_t rank, const int64_t *sizes,
                                  const void *elements, whorl_tensor **out_tensor);

/* The same without copying. The library never writes to `elements`, and reads them only during a
 * call that is given this tensor or runs a step that it feeds. Between such calls the caller may
 * change them, so one borrowed tensor can feed a step again and again. */
whorl_status *whorl_tensor_borrow(int32_t type, int32_t rank, const int64_t *sizes,
                                  const void *elements, whorl_tensor **out_tensor);

/* Borrows, and calls `release(context)` on any thread once nothing refers to `elements` any more,
 * so that a binding can keep their owner alive. It is not called if this fails. */
typedef void (*whorl_release_callback)(void *context);
whorl_status *whorl_tensor_adopt(int32_t type, int32_t rank, const int64_t *sizes,
                                 const void *elements, whorl_release_callback release,
                                 void *context, whorl_tensor **out_tensor);

/* A tensor of strings, which may hold any bytes. If `lengths` is NULL, each ends at its NUL. */
whorl_status *whorl_tensor_create_strings(int32_t rank, const int64_t *sizes,
                                          const char *const *strings, const int64_t *lengths,
                                          whorl_tensor **out_tensor);

/* A tensor from a literal: 3, -1e-3, nan, 1+2j, true, "text", [[1, 2], [3, 4]]. WHORL_NO_TYPE picks
 * bool, int32, float32, complex64 or string by the look of the elements. */
whorl_status *whorl_tensor_parse(int32_t type, const char *literal, whorl_tensor **out_tensor);

/* Read and write arrays. A name that ends in .npz means NumPy's archive, one in .csv or .tsv a
 * table of numbers, and any other NumPy's .npy. A file appears whole or not at all. */
whorl_status *whorl_tensor_load(const char *path, whorl_tensor **out_tensor);
whorl_status *whorl_tensor_save(const whorl_tensor *tensor, const char *path);

/* whorl_tensor_load, with more to go by. `key` picks an archive's array, or a table's column by its
 * heading; NULL means the only array, or all columns. A table has no type or rank, and is read as
 * these, of which any may be left open. It is then float32, and has no axes of size 1. */
whorl_status *whorl_tensor_load_as(const char *path, const char *key, int32_t type, int32_t rank,
                                   const int64_t *sizes, whorl_tensor **out_tensor);

/* A file's whole content, such as a JPEG, as one string. */
whorl_status *whorl_tensor_load_bytes(const char *path, whorl_tensor **out_tensor);

/* Writes tensors to one .npz archive, each under its key. */
whorl_status *whorl_tensors_save(const whorl_tensor *const *tensors, const char *const *keys,
                                 int32_t count, const char *path);

/* A tensor of the caller's own with the same elements. Only borrowed elements are really copied. */
whorl_status *whorl_tensor_copy(const whorl_tensor *tensor, whorl_tensor **out_tensor);

void whorl_tensor_free(whorl_tensor *tensor);

/* These give 0 for a NULL tensor, and for an axis or an index that does not exist. */
int32_t whorl_tensor_type(const whorl_tensor *tensor);
int32_t whorl_tensor_rank(const whorl_tensor *tensor);
int64_t whorl_tensor_size(const whorl_tensor *tensor, int32_t axis);
int64_t whorl_tensor_count(const whorl_tensor *tensor);

/* One element of a tensor of numbers or bools, converted; of a complex one, the real part. `index`
 * counts in row-major order. */
double whorl_tensor_real(const whorl_tensor *tensor, int64_t index);
int64_t whorl_tensor_integer(const whorl_tensor *tensor, int64_t index);

/* The elements of a tensor of numbers or bools, else NULL. They live as long as the tensor. */
const void *whorl_tensor_data(const whorl_tensor *tensor);

/* One element of a tensor of strings, followed by a NUL; else NULL. `out_length` may be NULL. */
const char *whorl_tensor_string(const whorl_tensor *tensor, int64_t index, int64_t *out_length);

/* The elements in nested brackets: the first `most` of them, or all if that is negative. */
whorl_status *whorl_tensor_format(const whorl_tensor *tensor, int64_t most, char **out_text);

/* All of them as JSON. A complex number is a pair, and what JSON lacks is "nan", "inf" or "-inf". A
 * byte of a string that is not UTF-8 is the escape \udcXX. */
whorl_status *whorl_tensor_format_json(const whorl_tensor *tensor, char **out_text);

#ifdef __cplusplus
}
#endif

#endif
