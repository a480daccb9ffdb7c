/* Tensors as the API's caller sees them: bytes that it may write at any time.
 *
 * The library's own tensors never change once they are shared, so the two never share memory beyond
 * a call: a feed is borrowed, and a result is handed over only if nothing else sees it. */
#include "api/tensorflow/handles.h"

size_t TF_DataTypeSize(TF_DataType type) {
  if (type >= TF_FLOAT8_E5M2 && type <= TF_UINT4) {
    return 1;
  }
  return dtype_is_boxed((DType)type) ? 0 : dtype_size((DType)type);
}

Status shape_from_dims(const int64_t *dims, int rank, Shape *out_shape) {
  *out_shape = rank < 0 ? SHAPE_UNKNOWN : SHAPE_SCALAR;
  for (int axis = 0; axis < rank; axis++) {
    if (dims[axis] < UNKNOWN) {
      return status_invalid("a shape cannot have the size %lld", (long long)dims[axis]);
    }
    TRY(shape_append(out_shape, dims[axis]));
  }
  return STATUS_OK;
}

static Status check_size(const Shape *shape, size_t element_size, size_t size) {
  int64_t count = shape_count(shape);
  if (count == UNKNOWN || (element_size > 0 && (uint64_t)count > size / element_size)) {
    return status_invalid("%zu bytes are too few for shape %s", size, shape_text(shape).text);
  }
  return STATUS_OK;
}

/* A tensor that still lacks its storage, or NULL. */
static TF_Tensor *tensor_begin(TF_DataType type, const int64_t *dims, int rank, size_t size) {
  Shape shape;
  if (size > MAX_TENSOR_BYTES || !report(NULL, shape_from_dims(dims, rank, &shape)) ||
      !report(NULL, check_size(&shape, TF_DataTypeSize(type), size))) {
    return NULL;
  }
  TF_Tensor *tensor = memory_allocate(sizeof *tensor);
  if (tensor) {
    *tensor = (TF_Tensor){type, shape};
  }
  return tensor;
}

TF_Tensor *TF_AllocateTensor(TF_DataType type, const int64_t *dims, int rank, size_t size) {
  TF_Tensor *tensor = tensor_begin(type, dims, rank, size);
  if (tensor && !report(NULL, (type == TF_STRING ? tensor_create_zeroed : tensor_create)(
                                  DTYPE_UINT8, &SHAPE((int64_t)size), &tensor->storage))) {
    memory_free(tensor);
    return NULL;
  }
  return tensor;
}

typedef struct {
  void (*deallocator)(void *data, size_t size, void *argument);
  void *data;
  size_t size;
  void *argument;
} Loan;

static void return_loan(const Loan *loan) {
  if (loan->deallocator) {
    loan->deallocator(loan->data, loan->size, loan->argument);
  }
}

static void end_loan(void *loan) {
  return_loan(loan);
  memory_free(loan);
}

static Status borrow_storage(TF_Tensor *tensor, const Loan *terms) {
  static char nothing;
  if (!terms->data && terms->size > 0) {
    return status_invalid("the data is NULL");
  }
  Loan *loan;
  TRY(HEAP_NEW(&loan, 1));
  *loan = *terms;
  Status status =
      tensor_borrow(DTYPE_UINT8, &SHAPE((int64_t)terms->size), terms->data ? terms->data : &nothing,
                    end_loan, loan, &tensor->storage);
  if (status) {
    memory_free(loan);
  }
  return status;
}

TF_Tensor *TF_NewTensor(TF_DataType type, const int64_t *dims, int rank, void *data, size_t size,
                        void (*deallocator)(void *data, size_t size, void *argument),
                        void *argument) {
  Loan loan = {deallocator, data, size, argument};
  TF_Tensor *tensor = tensor_begin(type, dims, rank, size);
  if (!tensor || !report(NULL, borrow_storage(tensor, &loan))) {
    memory_free(tensor);
    return_loan(&loan);
    return NULL;
  }
  return tensor;
}

static void release_storage(TF_Tensor *tensor) {
  for (int64_t index = 0; tensor->owns_strings && index < shape_count(&tensor->shape); index++) {
    TF_TString_Dealloc((TF_TString *)tensor->storage->data + index);
  }
  tensor_release(tensor->storage);
}

void TF_DeleteTensor(TF_Tensor *tensor) {
  if (tensor) {
    release_storage(tensor);
    memory_free(tensor);
  }
}

TF_DataType TF_TensorType(const TF_Tensor *tensor) {
  return tensor->type;
}

int TF_NumDims(const TF_Tensor *tensor) {
  return tensor->shape.rank;
}

int64_t TF_Dim(const TF_Tensor *tensor, int axis) {
  return shape_dim(&tensor->shape, axis);
}

int64_t TF_TensorElementCount(const TF_Tensor *tensor) {
  return shape_count(&tensor->shape);
}

size_t TF_TensorByteSize(const TF_Tensor *tensor) {
  return tensor_byte_size(tensor->storage);
}

void *TF_TensorData(const TF_Tensor *tensor) {
  return tensor->storage->data;
}

static Status bitcast(const TF_Tensor *from, TF_DataType type, TF_Tensor *to, const int64_t *dims,
                      int rank) {
  Shape shape;
  TRY(shape_from_dims(dims, rank, &shape));
  size_t size = (size_t)TF_TensorElementCount(from) * TF_DataTypeSize(from->type);
  if (TF_DataTypeSize(type) == 0 || TF_DataTypeSize(from->type) == 0) {
    return status_invalid("only plain elements can be cast bit for bit");
  }
  TRY(check_size(&shape, TF_DataTypeSize(type), size));
  if ((size_t)shape_count(&shape) * TF_DataTypeSize(type) != size) {
    return status_invalid("%zu bytes are too many for shape %s", size, shape_text(&shape).text);
  }
  Tensor *storage = tensor_retain(from->storage);
  release_storage(to);
  *to = (TF_Tensor){type, shape, storage};
  return STATUS_OK;
}

void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to,
                          const int64_t *dims, int rank, TF_Status *status) {
  report(status, bitcast(from, type, to, dims, rank));
}

static Status copy_strings_in(const TF_Tensor *source, Tensor *target) {
  for (int64_t index = 0; index < target->count; index++) {
    const TF_TString *string = (const TF_TString *)TF_TensorData(source) + index;
    TRY(tensor_set_string(target, index,
                          (Bytes){TF_TString_GetDataPointer(string), TF_TString_GetSize(string)}));
  }
  return STATUS_OK;
}

Status tensor_keep(const TF_Tensor *source, Tensor **out_tensor) {
  if (!source) {
    return status_invalid("the tensor is NULL");
  }
  DType dtype = (DType)source->type;
  if (dtype == DTYPE_RESOURCE || dtype == DTYPE_VARIANT) {
    if (source->storage->dtype != dtype) {
      return status_invalid("only a run can make a tensor of type %s", dtype_name(dtype));
    }
    return tensor_clone(source->storage, out_tensor);
  }
  if (dtype == DTYPE_STRING) {
    TRY(check_size(&source->shape, sizeof(TF_TString), TF_TensorByteSize(source)));
    Tensor *strings;
    TRY(tensor_create(dtype, &source->shape, &strings));
    Status status = copy_strings_in(source, strings);
    if (status) {
      tensor_release(strings);
      return status;
    }
    *out_tensor = strings;
    return STATUS_OK;
  }
  TRY(tensor_create_from(dtype, &source->shape, TF_TensorData(source), out_tensor));
  uint8_t *bytes = (*out_tensor)->data;
  for (int64_t index = 0; dtype == DTYPE_BOOL && index < (*out_tensor)->count; index++) {
    bytes[index] = bytes[index] != 0;
  }
  return STATUS_OK;
}

Status tensor_lend(const TF_Tensor *source, Tensor **out_tensor) {
  size_t size = source ? TF_DataTypeSize(source->type) : 0;
  if (size == 0 || source->type == TF_BOOL || (uintptr_t)TF_TensorData(source) % size != 0) {
    return tensor_keep(source, out_tensor);
  }
  return tensor_borrow((DType)source->type, &source->shape, TF_TensorData(source), NULL, NULL,
                       out_tensor);
}

static Status copy_strings_out(const Tensor *source, TF_Tensor *target) {
  TRY(tensor_create_zeroed(DTYPE_UINT8, &SHAPE(source->count, sizeof(TF_TString)),
                           &target->storage));
  target->owns_strings = true;
  for (int64_t index = 0; index < source->count; index++) {
    TF_TString *string = (TF_TString *)target->storage->data + index;
    Bytes text = string_bytes(tensor_object(source, index));
    TF_TString_Copy(string, text.data, text.size);
    if (TF_TString_GetSize(string) != text.size) {
      return status_out_of_memory();
    }
  }
  return STATUS_OK;
}

static Status fill_handle(Tensor *tensor, TF_Tensor *handle) {
  *handle = (TF_Tensor){(TF_DataType)tensor->dtype, tensor->shape};
  if (tensor->dtype == DTYPE_STRING) {
    return copy_strings_out(tensor, handle);
  }
  if (!tensor_is_unique(tensor)) {
    return tensor_clone(tensor, &handle->storage);
  }
  handle->storage = tensor_retain(tensor);
  return STATUS_OK;
}

Status tensor_hand_over(Tensor *tensor, TF_Tensor **out_tensor) {
  TF_Tensor *handle = NULL;
  Status status = HEAP_NEW(&handle, 1);
  status = status ? status : fill_handle(tensor, handle);
  tensor_release(tensor);
  if (status) {
    TF_DeleteTensor(handle);
    handle = NULL;
  }
  *out_tensor = handle;
  return status;
}
