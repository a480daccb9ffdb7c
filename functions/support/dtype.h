/* Element types. */
#ifndef WHORL_FUNCTIONS_SUPPORT_DTYPE_H
#define WHORL_FUNCTIONS_SUPPORT_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers are TensorFlow's. A graph may hold others, which pass through but never run. */
typedef enum {
  DTYPE_INVALID = 0,
  DTYPE_FLOAT32 = 1,
  DTYPE_FLOAT64 = 2,
  DTYPE_INT32 = 3,
  DTYPE_UINT8 = 4,
  DTYPE_INT16 = 5,
  DTYPE_INT8 = 6,
  DTYPE_STRING = 7,
  DTYPE_COMPLEX64 = 8,
  DTYPE_INT64 = 9,
  DTYPE_BOOL = 10,
  DTYPE_QINT8 = 11,
  DTYPE_QUINT8 = 12,
  DTYPE_QINT32 = 13,
  DTYPE_BFLOAT16 = 14,
  DTYPE_QINT16 = 15,
  DTYPE_QUINT16 = 16,
  DTYPE_UINT16 = 17,
  DTYPE_COMPLEX128 = 18,
  DTYPE_FLOAT16 = 19,
  DTYPE_RESOURCE = 20,
  DTYPE_VARIANT = 21,
  DTYPE_UINT32 = 22,
  DTYPE_UINT64 = 23,
  DTYPE_COUNT,
  /* In a graph, a reference to a variable of type T is T + DTYPE_REFERENCE_OFFSET. */
  DTYPE_REFERENCE_OFFSET = 100,
} DType;

/* The bytes in an element, or 0 if Whorl has no such type. A bool is one byte, 0 or 1. */
size_t dtype_size(DType dtype);

/* "float32", or "unknown". */
const char *dtype_name(DType dtype);

/* The type that dtype_name calls `name`, or DTYPE_INVALID. */
DType dtype_from_name(const char *name, size_t length);

bool dtype_is_floating(DType dtype); /* The four real floating types. */
bool dtype_is_complex(DType dtype);
bool dtype_is_integer(DType dtype);
bool dtype_is_unsigned(DType dtype);
bool dtype_is_quantized(
    DType dtype); /* Such a type is no integer: only its own ops compute with it. */

/* The integer type that holds the levels of a quantized type. Any other type stays itself. */
DType dtype_stored(DType dtype);

/* The type of a complex type's real and imaginary parts. Any other type stays itself. */
DType dtype_of_parts(DType dtype);

/* Whether an element is a counted `Object *` rather than plain bytes. */
static inline bool dtype_is_boxed(DType dtype) {
  return dtype == DTYPE_STRING || dtype == DTYPE_RESOURCE || dtype == DTYPE_VARIANT;
}

#endif
