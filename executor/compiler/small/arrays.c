/* Makes arrays, and views of them. */
#include "executor/compiler/small/arrays.h"

/* An axis of this size fills a vector of float32, or two of float64. */
enum { VECTOR_AXIS = 8 };

bool is_addressable(const Type *type) {
  int64_t count = shape_count(&type->shape);
  return is_register_dtype(type->dtype) && type->shape.rank <= SMALL_MOST_AXES && count > 0 &&
         count <= INT32_MAX / (int64_t)sizeof(Register);
}

bool is_small(const Type *type) {
  return is_addressable(type) && shape_count(&type->shape) <= NEST_MOST_POINTS;
}

Array array_at(int32_t index, Base base, DType dtype, const Shape *shape) {
  Array array = {index, base, dtype, *shape};
  int32_t stride = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    array.strides[axis] = shape->dims[axis] == 1 ? 0 : stride;
    stride *= (int32_t)shape->dims[axis];
  }
  return array;
}

static int last_axis_of_at_least(const Shape *shape, int64_t size) {
  int axis = shape->rank - 1;
  while (axis >= 0 && shape->dims[axis] < size) {
    axis--;
  }
  return axis;
}

/* The last axis that is long enough for vectors lies innermost, so that eight 3-vectors are three
 * rows of eight; or else the last that is half as long. Since only the shape decides, the operands
 * of an element-wise op agree. */
static void lay_out(Array *array) {
  const Shape *shape = &array->shape;
  int inner = last_axis_of_at_least(shape, VECTOR_AXIS);
  inner = inner < 0 ? last_axis_of_at_least(shape, VECTOR_AXIS / 2) : inner;
  if (inner < 0) {
    return;
  }
  array->strides[inner] = 1;
  int32_t stride = (int32_t)shape->dims[inner];
  for (int step = 1; step < shape->rank; step++) {
    int axis = (inner - step + shape->rank) % shape->rank;
    array->strides[axis] = shape->dims[axis] == 1 ? 0 : stride;
    stride *= (int32_t)shape->dims[axis];
  }
}

Array array_new(Compiler *compiler, DType dtype, const Shape *shape) {
  int64_t count = shape_count(shape);
  if (count == 1) {
    return array_at(new_register(compiler, dtype), BASE_SCALAR, dtype, shape);
  }
  Array array = array_at(new_slot(compiler, dtype, (int32_t)count), BASE_ADDRESS, dtype, shape);
  lay_out(&array);
  return array;
}

static bool is_uniform(const Tensor *tensor) {
  size_t rest = tensor_byte_size(tensor) - tensor->element_size;
  return tensor->count <= NEST_MOST_POINTS && memcmp(tensor->data, tensor_at(tensor, 1), rest) == 0;
}

Array array_of(Compiler *compiler, Place place, const Shape *shape) {
  if (place.array) {
    return *place.array;
  }
  if (!place.is_scalar && place.constant && is_uniform(place.constant)) {
    int32_t index = constant_scalar(compiler, place.dtype, place.constant->data);
    return array_broadcast(array_at(index, BASE_SCALAR, place.dtype, &SHAPE_SCALAR), shape);
  }
  return array_at(place.index, place.is_scalar ? BASE_SCALAR : BASE_TENSOR, place.dtype, shape);
}

Array array_scalar(Compiler *compiler, DType dtype, double value) {
  Register bits = {.i64 = 0};
  Tensor holder = {.data = &bits, .count = 1, .dtype = dtype, .element_size = dtype_size(dtype)};
  tensor_set_real(&holder, 0, value);
  return array_at(constant_scalar(compiler, dtype, &bits), BASE_SCALAR, dtype, &SHAPE_SCALAR);
}

static Status create_positions(Arena *arena, const Shape *shape, Tensor **out_tensor) {
  TRY(tensor_create(DTYPE_INT32, shape, out_tensor));
  for (int32_t i = 0; i < (*out_tensor)->count; i++) {
    ((int32_t *)(*out_tensor)->data)[i] = i;
  }
  return arena_adopt_tensor(arena, *out_tensor);
}

Array array_positions(Compiler *compiler, const Shape *shape, int axis) {
  Shape along = *shape;
  for (int other = 0; other < shape->rank; other++) {
    along.dims[other] = other == axis ? shape->dims[axis] : 1;
  }
  Tensor *tensor;
  if (!compiler_check(compiler, create_positions(&compiler->program->arena, &along, &tensor))) {
    return array_at(NO_REGISTER, BASE_TENSOR, DTYPE_INT32, &along);
  }
  return array_of(compiler, constant_place(compiler, tensor), &along);
}

Array array_slice(Array array, int axis, int64_t begin, int64_t size) {
  axis += axis < 0 ? array.shape.rank : 0;
  array.offset += (int32_t)begin * array.strides[axis];
  array.shape.dims[axis] = size;
  array.strides[axis] = size == 1 ? 0 : array.strides[axis];
  return array;
}

Array array_transposed(Array array) {
  Array swapped = array;
  for (int axis = array.shape.rank - 2, other = axis + 1; axis < array.shape.rank;
       axis++, other--) {
    swapped.shape.dims[axis] = array.shape.dims[other];
    swapped.strides[axis] = array.strides[other];
  }
  return swapped;
}

Array array_with_axis(Array array, int axis) {
  array.shape.rank++;
  axis += axis < 0 ? array.shape.rank : 0;
  for (int later = array.shape.rank - 1; later > axis; later--) {
    array.shape.dims[later] = array.shape.dims[later - 1];
    array.strides[later] = array.strides[later - 1];
  }
  array.shape.dims[axis] = 1;
  array.strides[axis] = 0;
  return array;
}

Array array_broadcast(Array array, const Shape *shape) {
  while (array.shape.rank < shape->rank) {
    array = array_with_axis(array, 0);
  }
  array.shape = *shape;
  return array;
}

Array array_reshaped(Array array, const Shape *shape) {
  Array reshaped = array;
  reshaped.shape = *shape;
  for (int axis = 0, next = 0; axis < shape->rank; axis++) {
    while (next < array.shape.rank && array.shape.dims[next] == 1) {
      next++;
    }
    reshaped.strides[axis] = shape->dims[axis] == 1 ? 0 : array.strides[next++];
  }
  return reshaped;
}

bool array_equal(const Array *a, const Array *b) {
  return a->index == b->index && a->offset == b->offset && shape_equal(&a->shape, &b->shape) &&
         memcmp(a->strides, b->strides, (size_t)a->shape.rank * sizeof *a->strides) == 0;
}
