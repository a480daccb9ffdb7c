/* The elements of a tensor of any type, one at a time: reading, writing, comparing and printing. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "functions/support/containers/table.h"
#include "functions/support/float16.h"
#include "functions/support/tensor.h"

/* Out of range is undefined in C; x86, and so TensorFlow, gives the lowest value. */
static int64_t truncate_real(double value) {
  return fabs(value) < 0x1p63 ? (int64_t)value : INT64_MIN;
}

static bool is_inexact(DType dtype) {
  return dtype_is_floating(dtype) || dtype_is_complex(dtype);
}

static double get_inexact(const Tensor *tensor, int64_t index) {
  const void *element = tensor_at(tensor, index);
  switch (tensor->dtype) {
  case DTYPE_FLOAT16:
    return float16_to_float(*(const uint16_t *)element);
  case DTYPE_BFLOAT16:
    return bfloat16_to_float(*(const uint16_t *)element);
  case DTYPE_FLOAT32:
  case DTYPE_COMPLEX64:
    return *(const float *)element;
  default:
    return *(const double *)element;
  }
}

int64_t tensor_get_integer(const Tensor *tensor, int64_t index) {
  const void *element = tensor_at(tensor, index);
  switch (tensor->dtype) {
  case DTYPE_INT32:
  case DTYPE_QINT32:
    return *(const int32_t *)element;
  case DTYPE_INT64:
  case DTYPE_UINT64:
    return *(const int64_t *)element;
  case DTYPE_INT16:
  case DTYPE_QINT16:
    return *(const int16_t *)element;
  case DTYPE_INT8:
  case DTYPE_QINT8:
    return *(const int8_t *)element;
  case DTYPE_UINT32:
    return *(const uint32_t *)element;
  case DTYPE_UINT16:
  case DTYPE_QUINT16:
    return *(const uint16_t *)element;
  case DTYPE_UINT8:
  case DTYPE_QUINT8:
  case DTYPE_BOOL:
    return *(const uint8_t *)element;
  default:
    return is_inexact(tensor->dtype) ? truncate_real(get_inexact(tensor, index)) : 0;
  }
}

double tensor_get_real(const Tensor *tensor, int64_t index) {
  if (is_inexact(tensor->dtype)) {
    return get_inexact(tensor, index);
  }
  int64_t value = tensor_get_integer(tensor, index);
  return tensor->dtype == DTYPE_UINT64 ? (double)(uint64_t)value : (double)value;
}

static void set_inexact(Tensor *tensor, int64_t index, double value) {
  void *element = memset(tensor_at(tensor, index), 0, tensor->element_size);
  switch (tensor->dtype) {
  case DTYPE_FLOAT16:
    *(uint16_t *)element = float16_from_float((float)value);
    break;
  case DTYPE_BFLOAT16:
    *(uint16_t *)element = bfloat16_from_float((float)value);
    break;
  case DTYPE_FLOAT32:
  case DTYPE_COMPLEX64:
    *(float *)element = (float)value;
    break;
  default:
    *(double *)element = value;
  }
}

void tensor_set_integer(Tensor *tensor, int64_t index, int64_t value) {
  void *element = tensor_at(tensor, index);
  if (is_inexact(tensor->dtype)) {
    set_inexact(tensor, index, (double)value);
  } else if (tensor->element_size == 1) {
    *(uint8_t *)element = tensor->dtype == DTYPE_BOOL ? value != 0 : (uint8_t)value;
  } else if (tensor->element_size == 2) {
    *(uint16_t *)element = (uint16_t)value;
  } else if (tensor->element_size == 4) {
    *(uint32_t *)element = (uint32_t)value;
  } else if (!dtype_is_boxed(tensor->dtype)) {
    *(int64_t *)element = value;
  }
}

void tensor_set_real(Tensor *tensor, int64_t index, double value) {
  if (is_inexact(tensor->dtype)) {
    set_inexact(tensor, index, value);
  } else if (tensor->dtype == DTYPE_UINT64 && value >= 0 && value < 0x1p64) {
    *(uint64_t *)tensor_at(tensor, index) = (uint64_t)value;
  } else {
    tensor_set_integer(tensor, index,
                       tensor->dtype == DTYPE_BOOL ? value != 0 : truncate_real(value));
  }
}

Status tensor_set_string(Tensor *tensor, int64_t index, Bytes text) {
  Object *string = NULL; /* The empty string, which as padding is copied with no counting. */
  if (text.size > 0) {
    TRY(string_create(text, &string));
  }
  Object **element = tensor_at(tensor, index);
  object_release(*element);
  *element = string;
  return STATUS_OK;
}

bool tensor_equal(const Tensor *a, const Tensor *b) {
  if (a->dtype != b->dtype || !shape_equal(&a->shape, &b->shape)) {
    return false;
  }
  if (a->dtype != DTYPE_STRING) {
    return a->data == b->data || memcmp(a->data, b->data, tensor_byte_size(a)) == 0;
  }
  for (int64_t i = 0; i < a->count; i++) {
    if (!bytes_equal(string_bytes(tensor_object(a, i)), string_bytes(tensor_object(b, i)))) {
      return false;
    }
  }
  return true;
}

uint64_t tensor_hash(const Tensor *tensor) {
  enum { SAMPLES = 32 };
  uint64_t hash = shape_hash(tensor->dtype, &tensor->shape);
  for (int64_t i = 0; i < tensor->count; i += 1 + tensor->count / SAMPLES) {
    Bytes element = {tensor_at(tensor, i), tensor->element_size};
    if (tensor->dtype == DTYPE_STRING) {
      element = string_bytes(tensor_object(tensor, i));
    }
    hash = hash_bytes(hash, element.data, element.size);
  }
  return hash;
}

/* Prints the fewest digits that read back as the same number. */
static void print_real(Buffer *buffer, double value, bool is_double) {
  char text[32];
  for (int digits = 6; digits <= 17; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (isnan(value) || (is_double ? strtod(text, NULL) : strtof(text, NULL)) == value) {
      break;
    }
  }
  char *comma = strchr(text, ','); /* The host program may have set such a locale. */
  if (comma) {
    *comma = '.';
  }
  buffer_append_string(buffer, isnan(value) ? "nan" : text);
}

static void print_complex(Buffer *buffer, const Tensor *tensor, int64_t index) {
  bool is_double = tensor->dtype == DTYPE_COMPLEX128;
  const void *parts = tensor_at(tensor, index);
  double imaginary = is_double ? ((const double *)parts)[1] : ((const float *)parts)[1];
  print_real(buffer, get_inexact(tensor, index), is_double);
  buffer_append_string(buffer, signbit(imaginary) && !isnan(imaginary) ? "" : "+");
  print_real(buffer, imaginary, is_double);
  buffer_append_string(buffer, "j");
}

void tensor_print_element(Buffer *buffer, const Tensor *tensor, int64_t index) {
  DType dtype = tensor->dtype;
  if (dtype == DTYPE_STRING) {
    buffer_append_string(buffer, "\"");
    buffer_append_escaped(buffer, string_bytes(tensor_object(tensor, index)));
    buffer_append_string(buffer, "\"");
  } else if (dtype_is_boxed(dtype)) {
    const Object *object = tensor_object(tensor, index);
    buffer_format(buffer, "<%s>", object ? object->kind->name : "none");
  } else if (dtype == DTYPE_BOOL) {
    buffer_append_string(buffer, tensor_get_integer(tensor, index) ? "true" : "false");
  } else if (dtype == DTYPE_UINT64) {
    buffer_format(buffer, "%" PRIu64, (uint64_t)tensor_get_integer(tensor, index));
  } else if (dtype_is_integer(dtype_stored(dtype))) {
    buffer_format(buffer, "%" PRId64, tensor_get_integer(tensor, index));
  } else if (dtype_is_complex(dtype)) {
    print_complex(buffer, tensor, index);
  } else {
    print_real(buffer, get_inexact(tensor, index), dtype == DTYPE_FLOAT64);
  }
}

/* Prints the sub-array along `axis` that starts at element `first`. */
static void print_axis(Buffer *buffer, const Tensor *tensor, int axis, int64_t first,
                       int64_t most) {
  if (axis == tensor->shape.rank) {
    tensor_print_element(buffer, tensor, first);
    return;
  }
  int64_t stride = shape_product(&tensor->shape, axis + 1, tensor->shape.rank);
  buffer_append_string(buffer, "[");
  for (int64_t i = 0; i < tensor->shape.dims[axis]; i++) {
    buffer_append_string(buffer, i > 0 ? ", " : "");
    if (first + i * stride >= most) {
      buffer_append_string(buffer, "...");
      break;
    }
    print_axis(buffer, tensor, axis + 1, first + i * stride, most);
  }
  buffer_append_string(buffer, "]");
}

void tensor_print(Buffer *buffer, const Tensor *tensor, int64_t most) {
  if (tensor->count == 0) {
    buffer_append_string(buffer, "[]");
  } else {
    print_axis(buffer, tensor, 0, 0, most);
  }
}
