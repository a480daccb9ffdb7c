/* whorl/tensor.h. */
#include "api/public/handles.h"
#include "api/public/literal.h"

static whorl_status *hand_over_tensor(Status status, Tensor *tensor, whorl_tensor **out_tensor) {
  if (status) {
    tensor_release(tensor);
  }
  *out_tensor = status ? NULL : public_tensor(tensor);
  return public_status(status);
}

const char *whorl_type_name(int32_t type) {
  return dtype_name((DType)type);
}

Status shape_from_caller(int rank, const int64_t *sizes, Shape *out_shape) {
  if (rank < UNKNOWN || rank > MAX_RANK) {
    return status_invalid("a rank must be from 0 to %d, but is %d", MAX_RANK, rank);
  }
  *out_shape = (Shape){.rank = rank};
  for (int axis = 0; axis < rank; axis++) {
    TRY(require_argument(sizes, "the array of sizes"));
    if (sizes[axis] < UNKNOWN) {
      return status_invalid("a size cannot be %lld", (long long)sizes[axis]);
    }
    out_shape->dims[axis] = sizes[axis];
  }
  return STATUS_OK;
}

static Status plain_shape(DType dtype, int rank, const int64_t *sizes, Shape *out_shape) {
  if (dtype_size(dtype) == 0 || dtype_is_boxed(dtype)) {
    return status_invalid("the type must be one of numbers or bools, but is %d (%s)", (int)dtype,
                          dtype_name(dtype));
  }
  return shape_from_caller(rank, sizes, out_shape);
}

static Status create(DType dtype, int rank, const int64_t *sizes, const void *elements,
                     Tensor **out_tensor) {
  Shape shape;
  TRY(plain_shape(dtype, rank, sizes, &shape));
  if (!elements) {
    return tensor_create_zeroed(dtype, &shape, out_tensor);
  }
  TRY(tensor_create_from(dtype, &shape, elements, out_tensor));
  /* Some languages write true as 255. */
  uint8_t *flags = (*out_tensor)->data;
  for (int64_t i = 0; dtype == DTYPE_BOOL && i < (*out_tensor)->count; i++) {
    flags[i] = flags[i] != 0;
  }
  return STATUS_OK;
}

whorl_status *whorl_tensor_create(int32_t type, int32_t rank, const int64_t *sizes,
                                  const void *elements, whorl_tensor **out_tensor) {
  Tensor *tensor = NULL;
  Status status = create((DType)type, rank, sizes, elements, &tensor);
  return hand_over_tensor(status, tensor, out_tensor);
}

static Status borrow(DType dtype, int rank, const int64_t *sizes, const void *elements,
                     whorl_release_callback release, void *context, Tensor **out_tensor) {
  Shape shape;
  TRY(plain_shape(dtype, rank, sizes, &shape));
  static const max_align_t nothing;
  elements = shape_count(&shape) == 0 ? &nothing : elements;
  TRY(require_argument(elements, "the array of elements"));
  size_t alignment = dtype_size(dtype) / (dtype_is_complex(dtype) ? 2 : 1);
  if ((uintptr_t)elements % alignment != 0) {
    return status_invalid("borrowed %s elements must be aligned to %zu bytes", dtype_name(dtype),
                          alignment);
  }
  return tensor_borrow(dtype, &shape, (void *)elements, release, context, out_tensor);
}

whorl_status *whorl_tensor_borrow(int32_t type, int32_t rank, const int64_t *sizes,
                                  const void *elements, whorl_tensor **out_tensor) {
  return whorl_tensor_adopt(type, rank, sizes, elements, NULL, NULL, out_tensor);
}

whorl_status *whorl_tensor_adopt(int32_t type, int32_t rank, const int64_t *sizes,
                                 const void *elements, whorl_release_callback release,
                                 void *context, whorl_tensor **out_tensor) {
  Tensor *tensor = NULL;
  Status status = borrow((DType)type, rank, sizes, elements, release, context, &tensor);
  return hand_over_tensor(status, tensor, out_tensor);
}

static Status create_strings(int rank, const int64_t *sizes, const char *const *strings,
                             const int64_t *lengths, Tensor **out_tensor) {
  Shape shape;
  TRY(shape_from_caller(rank, sizes, &shape));
  TRY(tensor_create(DTYPE_STRING, &shape, out_tensor));
  for (int64_t i = 0; i < (*out_tensor)->count; i++) {
    if (!strings || !strings[i] || (lengths && lengths[i] < 0)) {
      return status_invalid("string %lld is NULL or has a negative length", (long long)i);
    }
    Bytes text = {strings[i], lengths ? (size_t)lengths[i] : strlen(strings[i])};
    TRY(tensor_set_string(*out_tensor, i, text));
  }
  return STATUS_OK;
}

whorl_status *whorl_tensor_create_strings(int32_t rank, const int64_t *sizes,
                                          const char *const *strings, const int64_t *lengths,
                                          whorl_tensor **out_tensor) {
  Tensor *tensor = NULL;
  Status status = create_strings(rank, sizes, strings, lengths, &tensor);
  return hand_over_tensor(status, tensor, out_tensor);
}

whorl_status *whorl_tensor_parse(int32_t type, const char *literal, whorl_tensor **out_tensor) {
  Tensor *tensor = NULL;
  Status status = require_argument(literal, "the literal");
  if (!status) {
    status = literal_parse((DType)type, literal, &tensor);
  }
  return hand_over_tensor(status, tensor, out_tensor);
}

whorl_status *whorl_tensor_copy(const whorl_tensor *tensor, whorl_tensor **out_tensor) {
  Tensor *source = internal_tensor(tensor);
  Tensor *copy = NULL;
  Status status = require_argument(source, "the tensor");
  if (source && source->borrowed) {
    status = tensor_clone(source, &copy);
  } else if (source) {
    copy = tensor_retain(source);
  }
  return hand_over_tensor(status, copy, out_tensor);
}

void whorl_tensor_free(whorl_tensor *tensor) {
  tensor_release(internal_tensor(tensor));
}

int32_t whorl_tensor_type(const whorl_tensor *tensor) {
  return tensor ? (int32_t)internal_tensor(tensor)->dtype : WHORL_NO_TYPE;
}

int32_t whorl_tensor_rank(const whorl_tensor *tensor) {
  return tensor ? internal_tensor(tensor)->shape.rank : 0;
}

int64_t whorl_tensor_size(const whorl_tensor *tensor, int32_t axis) {
  bool exists = axis >= 0 && axis < whorl_tensor_rank(tensor);
  return exists ? internal_tensor(tensor)->shape.dims[axis] : 0;
}

int64_t whorl_tensor_count(const whorl_tensor *tensor) {
  return tensor ? internal_tensor(tensor)->count : 0;
}

const void *whorl_tensor_data(const whorl_tensor *tensor) {
  const Tensor *source = internal_tensor(tensor);
  return source && !dtype_is_boxed(source->dtype) ? source->data : NULL;
}

static bool has_element(const whorl_tensor *tensor, int64_t index) {
  return index >= 0 && index < whorl_tensor_count(tensor);
}

double whorl_tensor_real(const whorl_tensor *tensor, int64_t index) {
  if (!has_element(tensor, index) || !whorl_tensor_data(tensor)) {
    return 0;
  }
  return tensor_get_real(internal_tensor(tensor), index);
}

int64_t whorl_tensor_integer(const whorl_tensor *tensor, int64_t index) {
  if (!has_element(tensor, index) || !whorl_tensor_data(tensor)) {
    return 0;
  }
  const Tensor *source = internal_tensor(tensor);
  if (dtype_is_integer(source->dtype)) {
    return tensor_get_integer(source, index);
  }
  /* Converting a NaN could trap. */
  Environment environment = environment_enter();
  int64_t value = tensor_get_integer(source, index);
  environment_leave(&environment);
  return value;
}

const char *whorl_tensor_string(const whorl_tensor *tensor, int64_t index, int64_t *out_length) {
  Bytes text = {NULL, 0};
  if (has_element(tensor, index) && whorl_tensor_type(tensor) == WHORL_STRING) {
    text = string_bytes(tensor_object(internal_tensor(tensor), index));
  }
  if (out_length) {
    *out_length = (int64_t)text.size;
  }
  return text.data;
}

whorl_status *whorl_tensor_format(const whorl_tensor *tensor, int64_t most, char **out_text) {
  Buffer text = {0};
  Status status = require_argument(tensor, "the tensor");
  if (!status) {
    Environment environment = environment_enter();
    tensor_print(&text, internal_tensor(tensor), most < 0 ? INT64_MAX : most);
    environment_leave(&environment);
  }
  return hand_over_text(status, &text, out_text);
}
