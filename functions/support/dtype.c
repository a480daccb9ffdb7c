/* The facts about each element type. */
#include "functions/support/dtype.h"

#include <string.h>

typedef enum { OTHER, FLOATING, COMPLEX, SIGNED, UNSIGNED } Family;

typedef struct {
  const char *name;
  size_t size;
  Family family;
  DType stored; /* Of a quantized type. */
} Facts;

static const Facts all_facts[DTYPE_COUNT] = {
    [DTYPE_FLOAT16] = {"float16", 2, FLOATING},
    [DTYPE_BFLOAT16] = {"bfloat16", 2, FLOATING},
    [DTYPE_FLOAT32] = {"float32", 4, FLOATING},
    [DTYPE_FLOAT64] = {"float64", 8, FLOATING},
    [DTYPE_COMPLEX64] = {"complex64", 8, COMPLEX},
    [DTYPE_COMPLEX128] = {"complex128", 16, COMPLEX},
    [DTYPE_INT8] = {"int8", 1, SIGNED},
    [DTYPE_INT16] = {"int16", 2, SIGNED},
    [DTYPE_INT32] = {"int32", 4, SIGNED},
    [DTYPE_INT64] = {"int64", 8, SIGNED},
    [DTYPE_UINT8] = {"uint8", 1, UNSIGNED},
    [DTYPE_UINT16] = {"uint16", 2, UNSIGNED},
    [DTYPE_UINT32] = {"uint32", 4, UNSIGNED},
    [DTYPE_UINT64] = {"uint64", 8, UNSIGNED},
    [DTYPE_QINT8] = {"qint8", 1, OTHER, DTYPE_INT8},
    [DTYPE_QINT16] = {"qint16", 2, OTHER, DTYPE_INT16},
    [DTYPE_QINT32] = {"qint32", 4, OTHER, DTYPE_INT32},
    [DTYPE_QUINT8] = {"quint8", 1, OTHER, DTYPE_UINT8},
    [DTYPE_QUINT16] = {"quint16", 2, OTHER, DTYPE_UINT16},
    [DTYPE_BOOL] = {"bool", 1, OTHER},
    [DTYPE_STRING] = {"string", sizeof(void *), OTHER},
    [DTYPE_RESOURCE] = {"resource", sizeof(void *), OTHER},
    [DTYPE_VARIANT] = {"variant", sizeof(void *), OTHER},
};

static const Facts *facts_of(DType dtype) {
  return &all_facts[(unsigned)dtype < DTYPE_COUNT ? dtype : DTYPE_INVALID];
}

size_t dtype_size(DType dtype) {
  return facts_of(dtype)->size;
}

const char *dtype_name(DType dtype) {
  return facts_of(dtype)->name ? facts_of(dtype)->name : "unknown";
}

DType dtype_from_name(const char *name, size_t length) {
  for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    const char *known = all_facts[dtype].name;
    if (known && length > 0 && known[0] == name[0] && strlen(known) == length &&
        memcmp(known, name, length) == 0) {
      return dtype;
    }
  }
  return DTYPE_INVALID;
}

bool dtype_is_floating(DType dtype) {
  return facts_of(dtype)->family == FLOATING;
}

bool dtype_is_complex(DType dtype) {
  return facts_of(dtype)->family == COMPLEX;
}

bool dtype_is_integer(DType dtype) {
  return facts_of(dtype)->family == SIGNED || dtype_is_unsigned(dtype);
}

bool dtype_is_unsigned(DType dtype) {
  return facts_of(dtype)->family == UNSIGNED;
}

bool dtype_is_quantized(DType dtype) {
  return facts_of(dtype)->stored != DTYPE_INVALID;
}

DType dtype_stored(DType dtype) {
  return dtype_is_quantized(dtype) ? facts_of(dtype)->stored : dtype;
}

DType dtype_of_parts(DType dtype) {
  return dtype == DTYPE_COMPLEX64    ? DTYPE_FLOAT32
         : dtype == DTYPE_COMPLEX128 ? DTYPE_FLOAT64
                                     : dtype;
}
