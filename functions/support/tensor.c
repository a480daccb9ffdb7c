/* The life of a tensor. Its header and the elements that it owns share one block. */
#include "functions/support/tensor.h"

#include <inttypes.h>

#include "functions/support/pool.h"

enum { HEADER_SIZE = (sizeof(Tensor) + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT };

typedef struct {
  Tensor tensor;
  void (*release)(void *);
  void *context;
} BorrowedTensor;

static Status refuse_shape(DType dtype, const Shape *shape) {
  if (dtype_size(dtype) == 0) {
    return status_error(CODE_UNIMPLEMENTED, "element type %d is not supported", (int)dtype);
  }
  if (!shape_is_known(shape)) {
    return status_misshapen("a tensor cannot have the shape %s", shape_text(shape).text);
  }
  return status_error(CODE_RESOURCE_EXHAUSTED,
                      "a tensor of %s%s is too large: the limit is %" PRId64 " bytes",
                      dtype_name(dtype), shape_text(shape).text, MAX_TENSOR_BYTES);
}

/* An empty tensor's other sizes are bounded too, so that no kernel's strides can overflow. */
static inline Status count_elements(DType dtype, size_t element_size, const Shape *shape,
                                    int64_t *out_count) {
  int64_t extent = 1;
  bool is_empty = false;
  bool is_valid = shape->rank != UNKNOWN && element_size > 0;
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t size = shape->dims[axis];
    is_empty |= size == 0;
    is_valid &= size >= 0 && !__builtin_mul_overflow(extent, size ? size : 1, &extent);
  }
  int64_t limit = is_empty ? INT64_MAX / 16 : MAX_TENSOR_BYTES;
  if (!is_valid || extent > limit ||
      (!is_empty && extent * (int64_t)element_size > MAX_TENSOR_BYTES)) {
    return refuse_shape(dtype, shape);
  }
  *out_count = is_empty ? 0 : extent;
  return STATUS_OK;
}

static inline Status create_header(size_t block_bytes, DType dtype, size_t element_size,
                                   const Shape *shape, int64_t count, Tensor **out_tensor) {
  void *block;
  uint8_t size_class;
  TRY(block_allocate(block_bytes, &block, &size_class));
  Tensor *tensor = block;
  atomic_init(&tensor->references, 1);
  tensor->count = count;
  tensor->base = NULL;
  tensor->dtype = dtype;
  tensor->element_size = (uint8_t)element_size;
  tensor->size_class = size_class;
  tensor->borrowed = false;
  tensor->shape = *shape;
  *out_tensor = tensor;
  return STATUS_OK;
}

Status tensor_create(DType dtype, const Shape *shape, Tensor **out_tensor) {
  size_t element_size = dtype_size(dtype);
  int64_t count = 0;
  TRY(count_elements(dtype, element_size, shape, &count));
  size_t size = (size_t)count * element_size;
  Tensor *tensor;
  TRY(create_header(HEADER_SIZE + size, dtype, element_size, shape, count, &tensor));
  tensor->data = (char *)tensor + HEADER_SIZE;
  if (dtype_is_boxed(dtype)) {
    memset(tensor->data, 0, size);
  }
  *out_tensor = tensor;
  return STATUS_OK;
}

Status tensor_create_zeroed(DType dtype, const Shape *shape, Tensor **out_tensor) {
  TRY(tensor_create(dtype, shape, out_tensor));
  memset((*out_tensor)->data, 0, tensor_byte_size(*out_tensor));
  return STATUS_OK;
}

Status tensor_create_from(DType dtype, const Shape *shape, const void *elements,
                          Tensor **out_tensor) {
  TRY(tensor_create(dtype, shape, out_tensor));
  Tensor *tensor = *out_tensor;
  if (dtype_is_boxed(dtype)) {
    objects_assign(tensor->data, elements, tensor->count);
  } else if (tensor->count > 0) {
    memcpy(tensor->data, elements, tensor_byte_size(tensor));
  }
  return STATUS_OK;
}

Status tensor_create_scalar(DType dtype, double value, Tensor **out_tensor) {
  TRY(tensor_create(dtype, &SHAPE_SCALAR, out_tensor));
  tensor_set_real(*out_tensor, 0, value);
  return STATUS_OK;
}

Status tensor_create_string(Bytes text, Tensor **out_tensor) {
  Object *string;
  TRY(string_create(text, &string));
  return tensor_create_boxed(DTYPE_STRING, string, out_tensor);
}

Status tensor_create_strings(const Bytes *texts, int64_t count, Tensor **out_tensor) {
  Tensor *tensor;
  TRY(tensor_create(DTYPE_STRING, &SHAPE(count), &tensor));
  for (int64_t i = 0; i < count; i++) {
    Status status = tensor_set_string(tensor, i, texts[i]);
    if (status) {
      tensor_release(tensor);
      return status;
    }
  }
  *out_tensor = tensor;
  return STATUS_OK;
}

Status tensor_create_boxed(DType dtype, Object *object, Tensor **out_tensor) {
  Status status = tensor_create(dtype, &SHAPE_SCALAR, out_tensor);
  if (status) {
    object_release(object);
    return status;
  }
  *(Object **)(*out_tensor)->data = object;
  return STATUS_OK;
}

Status tensor_borrow(DType dtype, const Shape *shape, void *elements, void (*release)(void *),
                     void *context, Tensor **out_tensor) {
  size_t element_size = dtype_size(dtype);
  int64_t count = 0;
  TRY(count_elements(dtype, element_size, shape, &count));
  if (dtype_is_boxed(dtype)) {
    return status_invalid("a tensor of %s cannot borrow memory", dtype_name(dtype));
  }
  if (!elements && count > 0) {
    return status_invalid("a tensor of %" PRId64 " elements cannot borrow a null pointer", count);
  }
  Tensor *tensor;
  TRY(create_header(sizeof(BorrowedTensor), dtype, element_size, shape, count, &tensor));
  tensor->data = elements ? elements : tensor;
  tensor->borrowed = true;
  ((BorrowedTensor *)tensor)->release = release;
  ((BorrowedTensor *)tensor)->context = context;
  *out_tensor = tensor;
  return STATUS_OK;
}

Status tensor_view(Tensor *source, int64_t offset, const Shape *shape, Tensor **out_view) {
  int64_t count = shape_count(shape);
  if (count <= 0) {
    return tensor_create(source->dtype, shape, out_view);
  }
  Tensor *view;
  TRY(create_header(sizeof(Tensor), source->dtype, source->element_size, shape, count, &view));
  view->data = tensor_at(source, offset);
  view->base = tensor_retain(source->base ? source->base : source);
  *out_view = view;
  return STATUS_OK;
}

Status tensor_clone(const Tensor *source, Tensor **out_tensor) {
  return tensor_create_from(source->dtype, &source->shape, source->data, out_tensor);
}

static void release_elements(Tensor *tensor) {
  if (tensor->borrowed) {
    const BorrowedTensor *borrowed = (BorrowedTensor *)tensor;
    if (borrowed->release) {
      borrowed->release(borrowed->context);
    }
  } else if (dtype_is_boxed(tensor->dtype)) {
    for (int64_t i = 0; i < tensor->count; i++) {
      object_release(tensor_object(tensor, i));
    }
  }
}

/* Most references are the only one, and a load costs less than a locked decrement. */
static bool drop_reference(Tensor *tensor) {
  return atomic_load_explicit(&tensor->references, memory_order_acquire) == 1 ||
         atomic_fetch_sub_explicit(&tensor->references, 1, memory_order_acq_rel) == 1;
}

void tensor_release(Tensor *tensor) {
  while (tensor && drop_reference(tensor)) {
    Tensor *base = tensor->base;
    if (!base) {
      release_elements(tensor);
    }
    block_free(tensor, tensor->size_class);
    tensor = base;
  }
}

static void release_adopted(void *tensor) {
  tensor_release(tensor);
}

Status arena_adopt_tensor(Arena *arena, Tensor *tensor) {
  return arena_defer(arena, release_adopted, tensor);
}

void objects_assign(Object **target, Object *const *source, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    Object *old = target[i];
    target[i] = object_retain(source[i]);
    object_release(old);
  }
}
