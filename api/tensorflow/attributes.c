/* Reading an operation's attributes, which never change. One that was left out has its default. */
#include "api/tensorflow/handles.h"
#include "compat/files/proto/graph_file.h"

/* TensorFlow's getters differ in their code for an attribute that is `absent`. */
static const Attr *find_attr(const TF_Operation *operation, const char *name, StatusCode absent,
                             TF_Status *status) {
  /* A bound attribute comes first, since it knows the kind even of an empty list. */
  const Attr *attr = attrs_find(operation->inferred.attrs, name);
  attr = attr ? attr : attrs_find(operation->node->attrs, name);
  report(status,
         attr ? STATUS_OK
              : status_error(absent, "'%s' has no attribute '%s'", operation->node->name, name));
  return attr;
}

static const Attr *find_of_kind(const TF_Operation *operation, const char *name, AttrKind kind,
                                bool is_list, TF_Status *status) {
  bool is_typed_getter = is_list ? kind == ATTR_SHAPE || kind == ATTR_TENSOR : kind != ATTR_STRING;
  const Attr *attr =
      find_attr(operation, name, is_typed_getter ? CODE_NOT_FOUND : CODE_INVALID_ARGUMENT, status);
  if (!attr || (attr->is_list == is_list && attr->kind == kind) ||
      (is_list && attr->kind == ATTR_NONE)) {
    return attr;
  }
  report(status,
         status_invalid("attribute '%s' is of kind %s, not %s", name,
                        attr_kind_name(attr->kind, attr->is_list), attr_kind_name(kind, is_list)));
  return NULL;
}

/* The number of a list's values that fit, or 0 after a failure. */
static int find_list(const TF_Operation *operation, const char *name, AttrKind kind, int most,
                     TF_Status *status, const Attr **out_attr) {
  *out_attr = find_of_kind(operation, name, kind, true, status);
  if (!*out_attr) {
    return 0;
  }
  return (*out_attr)->count < most ? (*out_attr)->count : most;
}

static int64_t total_size(const Attr *attr) {
  if (attr->kind != ATTR_STRING && attr->kind != ATTR_SHAPE) {
    return -1;
  }
  if (!attr->is_list) {
    return attr->kind == ATTR_STRING ? (int64_t)attr->string.size : attr->shape->rank;
  }
  int64_t total = 0;
  for (int index = 0; index < attr->count; index++) {
    if (attr->kind == ATTR_STRING) {
      total += (int64_t)attr->strings[index].size;
    } else if (attr->shapes[index].rank > 0) {
      total += attr->shapes[index].rank;
    }
  }
  return total;
}

TF_AttrType attr_type_of(AttrKind kind) {
  static const TF_AttrType types[] = {
      [ATTR_NONE] = TF_ATTR_STRING,         [ATTR_INT] = TF_ATTR_INT,
      [ATTR_FLOAT] = TF_ATTR_FLOAT,         [ATTR_BOOL] = TF_ATTR_BOOL,
      [ATTR_TYPE] = TF_ATTR_TYPE,           [ATTR_STRING] = TF_ATTR_STRING,
      [ATTR_SHAPE] = TF_ATTR_SHAPE,         [ATTR_TENSOR] = TF_ATTR_TENSOR,
      [ATTR_FUNCTION] = TF_ATTR_FUNC,       [ATTR_PLACEHOLDER] = TF_ATTR_PLACEHOLDER,
      [ATTR_SHORT_TENSOR] = TF_ATTR_TENSOR, [ATTR_OPAQUE] = TF_ATTR_TENSOR,
  };
  return types[kind];
}

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *operation, const char *name,
                                            TF_Status *status) {
  const Attr *attr = find_attr(operation, name, CODE_INVALID_ARGUMENT, status);
  if (!attr) {
    return (TF_AttrMetadata){0, -1, TF_ATTR_STRING, -1};
  }
  return (TF_AttrMetadata){attr->is_list, attr->is_list ? attr->count : -1,
                           attr_type_of(attr->kind), total_size(attr)};
}

void TF_OperationGetAttrString(TF_Operation *operation, const char *name, void *value, size_t most,
                               TF_Status *status) {
  const Attr *attr = find_of_kind(operation, name, ATTR_STRING, false, status);
  if (attr && most > 0) {
    memcpy(value, attr->string.data, attr->string.size < most ? attr->string.size : most);
  }
}

void TF_OperationGetAttrStringList(TF_Operation *operation, const char *name, void **values,
                                   size_t *lengths, int most, void *storage, size_t storage_size,
                                   TF_Status *status) {
  const Attr *attr;
  int count = find_list(operation, name, ATTR_STRING, most, status, &attr);
  for (int index = 0; index < count; index++) {
    Bytes string = attr->strings[index];
    if (string.size > storage_size) {
      report(status, status_invalid("the storage is too small for the strings of '%s'", name));
      return;
    }
    values[index] = storage;
    lengths[index] = string.size;
    if (string.size > 0) {
      storage = mempcpy(storage, string.data, string.size);
      storage_size -= string.size;
    }
  }
}

void TF_OperationGetAttrInt(TF_Operation *operation, const char *name, int64_t *value,
                            TF_Status *status) {
  const Attr *attr = find_of_kind(operation, name, ATTR_INT, false, status);
  *value = attr ? attr->integer : 0;
}

void TF_OperationGetAttrIntList(TF_Operation *operation, const char *name, int64_t *values,
                                int most, TF_Status *status) {
  const Attr *attr;
  int count = find_list(operation, name, ATTR_INT, most, status, &attr);
  for (int index = 0; index < count; index++) {
    values[index] = attr->integers[index];
  }
}

void TF_OperationGetAttrFloat(TF_Operation *operation, const char *name, float *value,
                              TF_Status *status) {
  const Attr *attr = find_of_kind(operation, name, ATTR_FLOAT, false, status);
  *value = attr ? attr->real : 0;
}

void TF_OperationGetAttrFloatList(TF_Operation *operation, const char *name, float *values,
                                  int most, TF_Status *status) {
  const Attr *attr;
  int count = find_list(operation, name, ATTR_FLOAT, most, status, &attr);
  for (int index = 0; index < count; index++) {
    values[index] = attr->reals[index];
  }
}

void TF_OperationGetAttrBool(TF_Operation *operation, const char *name, unsigned char *value,
                             TF_Status *status) {
  const Attr *attr = find_of_kind(operation, name, ATTR_BOOL, false, status);
  *value = attr && attr->flag;
}

void TF_OperationGetAttrBoolList(TF_Operation *operation, const char *name, unsigned char *values,
                                 int most, TF_Status *status) {
  const Attr *attr;
  int count = find_list(operation, name, ATTR_BOOL, most, status, &attr);
  for (int index = 0; index < count; index++) {
    values[index] = attr->flags[index];
  }
}

void TF_OperationGetAttrType(TF_Operation *operation, const char *name, TF_DataType *value,
                             TF_Status *status) {
  const Attr *attr = find_of_kind(operation, name, ATTR_TYPE, false, status);
  *value = (TF_DataType)(attr ? attr->dtype : DTYPE_INVALID);
}

void TF_OperationGetAttrTypeList(TF_Operation *operation, const char *name, TF_DataType *values,
                                 int most, TF_Status *status) {
  const Attr *attr;
  int count = find_list(operation, name, ATTR_TYPE, most, status, &attr);
  for (int index = 0; index < count; index++) {
    values[index] = (TF_DataType)attr->dtypes[index];
  }
}

void TF_OperationGetAttrShape(TF_Operation *operation, const char *name, int64_t *dims, int most,
                              TF_Status *status) {
  const Attr *attr = find_of_kind(operation, name, ATTR_SHAPE, false, status);
  for (int axis = 0; attr && axis < attr->shape->rank && axis < most; axis++) {
    dims[axis] = attr->shape->dims[axis];
  }
}

void TF_OperationGetAttrShapeList(TF_Operation *operation, const char *name, int64_t **dims,
                                  int *ranks, int most, int64_t *storage, int storage_size,
                                  TF_Status *status) {
  const Attr *attr;
  int count = find_list(operation, name, ATTR_SHAPE, most, status, &attr);
  for (int index = 0; index < count; index++) {
    const Shape *shape = &attr->shapes[index];
    if (shape->rank > storage_size) {
      report(status, status_invalid("the storage is too small for the shapes of '%s'", name));
      return;
    }
    dims[index] = storage;
    ranks[index] = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++, storage_size--) {
      *storage++ = shape->dims[axis];
    }
  }
}

void TF_OperationGetAttrTensorShapeProto(TF_Operation *operation, const char *name,
                                         TF_Buffer *buffer, TF_Status *status) {
  const Attr *attr = find_of_kind(operation, name, ATTR_SHAPE, false, status);
  if (attr) {
    Buffer bytes = {0};
    report_bytes(status, shape_encode(attr->shape, &bytes), &bytes, buffer);
  }
}

void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *operation, const char *name,
                                             TF_Buffer **buffers, int most, TF_Status *status) {
  const Attr *attr;
  int count = find_list(operation, name, ATTR_SHAPE, most, status, &attr);
  for (int index = 0; index < count; index++) {
    Buffer bytes = {0};
    buffers[index] = TF_NewBuffer();
    if (!report_bytes(status, shape_encode(&attr->shapes[index], &bytes), &bytes, buffers[index])) {
      for (; index >= 0; index--) {
        TF_DeleteBuffer(buffers[index]);
        buffers[index] = NULL;
      }
      return;
    }
  }
}

void TF_OperationGetAttrTensor(TF_Operation *operation, const char *name, TF_Tensor **value,
                               TF_Status *status) {
  *value = NULL;
  const Attr *attr = find_attr(operation, name, CODE_NOT_FOUND, status);
  if (attr && attr->kind == ATTR_SHORT_TENSOR) {
    Tensor *tensor;
    Status result = short_tensor_expand(attr->short_tensor, &tensor);
    report(status, result ? result : tensor_hand_over(tensor, value));
    return;
  }
  attr = find_of_kind(operation, name, ATTR_TENSOR, false, status);
  if (attr) {
    report(status, tensor_hand_over(tensor_retain(attr->tensor), value));
  }
}

void TF_OperationGetAttrTensorList(TF_Operation *operation, const char *name, TF_Tensor **values,
                                   int most, TF_Status *status) {
  const Attr *attr;
  int count = find_list(operation, name, ATTR_TENSOR, most, status, &attr);
  for (int index = 0; index < count; index++) {
    if (!report(status, tensor_hand_over(tensor_retain(attr->tensors[index]), &values[index]))) {
      for (; index >= 0; index--) {
        TF_DeleteTensor(values[index]);
        values[index] = NULL;
      }
      return;
    }
  }
}

void TF_OperationGetAttrValueProto(TF_Operation *operation, const char *name, TF_Buffer *buffer,
                                   TF_Status *status) {
  const Attr *attr = find_attr(operation, name, CODE_INVALID_ARGUMENT, status);
  if (attr) {
    Buffer bytes = {0};
    report_bytes(status, attr_encode(attr, &bytes), &bytes, buffer);
  }
}
