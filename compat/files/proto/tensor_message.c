/* Converts shapes and tensors to and from messages.
 *
 * A TensorProto holds its elements as raw bytes or in one of a dozen typed lists. The lists are
 * reached through their descriptors, so that one piece of code serves them all. */
#include "compat/files/proto/tensor_message.h"

/* A tensor this small is always held whole, and is written as a list, which people can read. */
enum { SMALL_TENSOR = 16 };

Status shape_from_message(const Pb__TensorShapeProto *message, Shape *out_shape) {
  *out_shape = message && message->unknown_rank ? SHAPE_UNKNOWN : SHAPE_SCALAR;
  if (!message || message->unknown_rank) {
    return STATUS_OK;
  }
  if (message->n_dim > MAX_RANK) {
    return status_invalid("a shape has rank %zu, and the limit is %d", message->n_dim, MAX_RANK);
  }
  for (size_t axis = 0; axis < message->n_dim; axis++) {
    int64_t size = message->dim[axis]->size;
    if (size < UNKNOWN) {
      return status_invalid("a shape has the negative size %lld", (long long)size);
    }
    out_shape->dims[out_shape->rank++] = size;
  }
  return STATUS_OK;
}

Status shape_to_message(Arena *arena, const Shape *shape, Pb__TensorShapeProto **out_message) {
  TRY(message_new(arena, &pb__tensor_shape_proto__descriptor, out_message));
  Pb__TensorShapeProto *message = *out_message;
  if (shape->rank == UNKNOWN) {
    message->unknown_rank = true;
    return STATUS_OK;
  }
  message->n_dim = (size_t)shape->rank;
  TRY(message_new_list(arena, &pb__dim__descriptor, message->n_dim, &message->dim));
  for (int axis = 0; axis < shape->rank; axis++) {
    message->dim[axis]->size = shape->dims[axis];
  }
  return STATUS_OK;
}

/* The typed list that serves a dtype. */
typedef struct {
  const char *field;
  size_t item_size;
} ListKind;

static const ListKind list_kinds[DTYPE_COUNT] = {
    [DTYPE_FLOAT32] = {"float_val", 4},
    [DTYPE_FLOAT64] = {"double_val", 8},
    [DTYPE_FLOAT16] = {"half_val", 4},
    [DTYPE_BFLOAT16] = {"half_val", 4},
    [DTYPE_INT8] = {"int_val", 4},
    [DTYPE_INT16] = {"int_val", 4},
    [DTYPE_INT32] = {"int_val", 4},
    [DTYPE_INT64] = {"int64_val", 8},
    [DTYPE_UINT8] = {"int_val", 4},
    [DTYPE_UINT16] = {"int_val", 4},
    [DTYPE_UINT32] = {"uint32_val", 4},
    [DTYPE_UINT64] = {"uint64_val", 8},
    [DTYPE_QINT8] = {"int_val", 4},
    [DTYPE_QINT16] = {"int_val", 4},
    [DTYPE_QINT32] = {"int_val", 4},
    [DTYPE_QUINT8] = {"int_val", 4},
    [DTYPE_QUINT16] = {"int_val", 4},
    [DTYPE_BOOL] = {"bool_val", sizeof(protobuf_c_boolean)},
    [DTYPE_COMPLEX64] = {"scomplex_val", 4},
    [DTYPE_COMPLEX128] = {"dcomplex_val", 8},
    [DTYPE_STRING] = {"string_val", sizeof(ProtobufCBinaryData)},
};

typedef struct {
  size_t *length; /* In items, of which a complex element takes two. */
  void **items;
  size_t item_size;
  size_t items_per_element;
} TypedList;

static TypedList typed_list(const Pb__TensorProto *message, DType dtype) {
  const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(
      &pb__tensor_proto__descriptor, list_kinds[dtype].field);
  return (TypedList){(size_t *)((char *)message + field->quantifier_offset),
                     (void **)((char *)message + field->offset), list_kinds[dtype].item_size,
                     dtype_is_complex(dtype) ? 2 : 1};
}

Status tensor_check_storable(DType dtype, const Shape *shape) {
  if (dtype <= DTYPE_INVALID || dtype >= DTYPE_COUNT || !list_kinds[dtype].field) {
    const ProtobufCEnumValue *known =
        protobuf_c_enum_descriptor_get_value(&pb__data_type__descriptor, (int)dtype);
    return status_error(CODE_UNIMPLEMENTED, "Whorl cannot read or write tensors of type %s (%d)",
                        known ? known->name : "unknown", (int)dtype);
  }
  if (!shape_is_known(shape)) {
    return status_invalid("a tensor's shape %s has an unknown or negative size",
                          shape_text(shape).text);
  }
  int64_t count = shape_count(shape);
  if (count == UNKNOWN || count > MAX_TENSOR_BYTES / (int64_t)dtype_size(dtype)) {
    return status_invalid("a tensor of shape %s is too large", shape_text(shape).text);
  }
  return STATUS_OK;
}

void tensor_normalize_bools(Tensor *tensor) {
  uint8_t *flags = tensor->data;
  for (int64_t i = 0; tensor->dtype == DTYPE_BOOL && i < tensor->count; i++) {
    flags[i] = flags[i] != 0;
  }
}

/* Fills a tensor from a list that has at least as many elements. */
static Status fill_from_list(Tensor *tensor, TypedList list) {
  const void *items = *list.items;
  if (tensor->dtype == DTYPE_STRING) {
    const ProtobufCBinaryData *strings = items;
    for (int64_t i = 0; i < tensor->count; i++) {
      TRY(tensor_set_string(tensor, i, bytes_of_field(strings[i])));
    }
  } else if (tensor->element_size < list.item_size) {
    const int32_t *wide = items;
    for (int64_t i = 0; i < tensor->count; i++) {
      memcpy(tensor_at(tensor, i), &wide[i], tensor->element_size);
    }
  } else if (tensor->count > 0) {
    memcpy(tensor->data, items, tensor_byte_size(tensor));
  }
  return STATUS_OK;
}

/* Hands `tensor` to the caller if filling it succeeded, and releases it otherwise. */
static Status deliver(Status filled, Tensor *tensor, Tensor **out_tensor) {
  if (filled) {
    tensor_release(tensor);
    return filled;
  }
  *out_tensor = tensor;
  return STATUS_OK;
}

static Status create_from_list(TypedList list, DType dtype, const Shape *shape,
                               Tensor **out_tensor) {
  Tensor *tensor = NULL;
  TRY(tensor_create(dtype, shape, &tensor));
  return deliver(fill_from_list(tensor, list), tensor, out_tensor);
}

Status tensor_from_list(const Pb__TensorProto *message, DType dtype, const Shape *shape,
                        Tensor **out_tensor) {
  static const Pb__TensorProto empty = PB__TENSOR_PROTO__INIT;
  TRY(tensor_check_storable(dtype, shape));
  TypedList list = typed_list(message ? message : &empty, dtype);
  if (*list.length != (size_t)shape_count(shape) * list.items_per_element) {
    return status_invalid("a tensor of shape %s has %zu values", shape_text(shape).text,
                          *list.length);
  }
  return create_from_list(list, dtype, shape, out_tensor);
}

/* Raw strings are all the lengths, then all the bytes. */
static Status fill_strings(Tensor *tensor, Bytes content) {
  Bytes lengths = content;
  uint64_t length = 0;
  bool sound = true;
  for (int64_t i = 0; i < tensor->count && sound; i++) {
    sound = wire_take_varint(&content, &length);
  }
  for (int64_t i = 0; i < tensor->count && sound; i++) {
    Bytes text;
    sound = wire_take_varint(&lengths, &length) && wire_take_bytes(&content, length, &text);
    if (sound) {
      TRY(tensor_set_string(tensor, i, text));
    }
  }
  if (!sound || content.size > 0) {
    return status_invalid("the lengths in a tensor of strings disagree with its content");
  }
  return STATUS_OK;
}

static Status create_from_content(Bytes content, DType dtype, const Shape *shape,
                                  Tensor **out_tensor) {
  bool is_string = dtype == DTYPE_STRING;
  size_t needed = (size_t)shape_count(shape) * (is_string ? 1 : dtype_size(dtype));
  if (is_string ? content.size < needed : content.size != needed) {
    return status_invalid("a %s tensor of shape %s needs %zu bytes, but has %zu", dtype_name(dtype),
                          shape_text(shape).text, needed, content.size);
  }
  Tensor *tensor = NULL;
  TRY(tensor_create(dtype, shape, &tensor));
  if (is_string) {
    return deliver(fill_strings(tensor, content), tensor, out_tensor);
  }
  memcpy(tensor->data, content.data, content.size);
  tensor_normalize_bools(tensor);
  *out_tensor = tensor;
  return STATUS_OK;
}

Status tensor_from_message(const Pb__TensorProto *message, ShortTensor *out_tensor) {
  if (!message) {
    return status_invalid("a tensor is missing");
  }
  DType dtype = (DType)message->dtype;
  Shape *shape = &out_tensor->shape;
  TRY(shape_from_message(message->tensor_shape, shape));
  TRY(tensor_check_storable(dtype, shape));
  int64_t count = shape_count(shape);
  if (message->tensor_content.len > 0 && count > 0) {
    Bytes content = bytes_of_field(message->tensor_content);
    return create_from_content(content, dtype, shape, &out_tensor->elements);
  }
  TypedList list = typed_list(message, dtype);
  int64_t given = (int64_t)(*list.length / list.items_per_element);
  if (given >= count) {
    return create_from_list(list, dtype, shape, &out_tensor->elements);
  }
  TRY(create_from_list(list, dtype, &SHAPE(given), &out_tensor->elements));
  if (count > SMALL_TENSOR) {
    return STATUS_OK;
  }
  ShortTensor first = *out_tensor;
  Status status = short_tensor_expand(&first, &out_tensor->elements);
  tensor_release(first.elements);
  return status;
}

/* Puts the first `count` elements in the message's typed list. */
static Status write_list(Arena *arena, const Tensor *tensor, int64_t count,
                         Pb__TensorProto *message) {
  TypedList list = typed_list(message, tensor->dtype);
  *list.length = (size_t)count * list.items_per_element;
  if (tensor->dtype == DTYPE_STRING) {
    TRY(ARENA_NEW(arena, &message->string_val, (size_t)count));
    for (int64_t i = 0; i < count; i++) {
      message->string_val[i] = field_of_bytes(string_bytes(tensor_object(tensor, i)));
    }
  } else if (tensor->element_size < list.item_size) {
    int32_t *wide = NULL;
    TRY(ARENA_NEW(arena, &wide, (size_t)count));
    for (int64_t i = 0; i < count; i++) {
      wide[i] = dtype_is_floating(tensor->dtype) ? *(const uint16_t *)tensor_at(tensor, i)
                                                 : (int32_t)tensor_get_integer(tensor, i);
    }
    *list.items = wide;
  } else {
    *list.items = tensor->data;
  }
  return STATUS_OK;
}

Status tensor_to_list(Arena *arena, const Tensor *tensor, Pb__TensorProto **out_message) {
  TRY(message_new(arena, &pb__tensor_proto__descriptor, out_message));
  return write_list(arena, tensor, tensor->count, *out_message);
}

/* Whether a large tensor has one value throughout, so that writing it once is enough. */
static bool is_uniform(const Tensor *tensor) {
  return tensor->count > SMALL_TENSOR && tensor->dtype != DTYPE_STRING &&
         memcmp(tensor->data, tensor_at(tensor, 1),
                tensor_byte_size(tensor) - tensor->element_size) == 0;
}

Status tensor_to_message(Arena *arena, const Tensor *elements, const Shape *shape,
                         Pb__TensorProto **out_message) {
  TRY(tensor_check_storable(elements->dtype, shape));
  TRY(message_new(arena, &pb__tensor_proto__descriptor, out_message));
  Pb__TensorProto *message = *out_message;
  message->dtype = (Pb__DataType)elements->dtype;
  TRY(shape_to_message(arena, shape, &message->tensor_shape));
  if (is_uniform(elements)) {
    return write_list(arena, elements, 1, message);
  }
  if (elements->count <= SMALL_TENSOR || elements->count < shape_count(shape) ||
      elements->dtype == DTYPE_STRING) {
    return write_list(arena, elements, elements->count, message);
  }
  message->tensor_content = field_of_bytes((Bytes){elements->data, tensor_byte_size(elements)});
  return STATUS_OK;
}
