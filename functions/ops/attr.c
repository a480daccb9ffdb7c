/* Making, reading, copying, comparing and printing attributes. */
#include "functions/ops/attr.h"

#include <inttypes.h>

#include "functions/support/containers/table.h"

Attr attr_int(const char *name, int64_t value) {
  return (Attr){name, ATTR_INT, .integer = value};
}

Attr attr_float(const char *name, float value) {
  return (Attr){name, ATTR_FLOAT, .real = value};
}

Attr attr_bool(const char *name, bool value) {
  return (Attr){name, ATTR_BOOL, .flag = value};
}

Attr attr_type(const char *name, DType value) {
  return (Attr){name, ATTR_TYPE, .dtype = value};
}

Attr attr_string(const char *name, const char *value) {
  return (Attr){name, ATTR_STRING, .string = bytes_of_string(value)};
}

Attr attr_shape(const char *name, const Shape *value) {
  return (Attr){name, ATTR_SHAPE, .shape = value};
}

Attr attr_tensor(const char *name, Tensor *value) {
  return (Attr){name, ATTR_TENSOR, .tensor = value};
}

Attr attr_function(const char *name, const FunctionReference *value) {
  return (Attr){name, ATTR_FUNCTION, .function = value};
}

Attr attr_ints(const char *name, const int64_t *values, int count) {
  return (Attr){name, ATTR_INT, true, count, .integers = values};
}

Attr attr_types(const char *name, const DType *values, int count) {
  return (Attr){name, ATTR_TYPE, true, count, .dtypes = values};
}

const Attr *attrs_find(Attrs attrs, const char *name) {
  for (int i = 0; i < attrs.count; i++) {
    const char *other = attrs.items[i].name;
    if (other[0] == name[0] && strcmp(other, name) == 0) {
      return &attrs.items[i];
    }
  }
  return NULL;
}

const Attr *attrs_find_kind(Attrs attrs, const char *name, AttrKind kind) {
  const Attr *attr = attrs_find(attrs, name);
  return attr && attr->kind == kind && !attr->is_list ? attr : NULL;
}

static const Attr *find_single(Attrs attrs, const char *name, AttrKind kind) {
  static const Attr absent = {.string = {NULL, 0}};
  const Attr *attr = attrs_find(attrs, name);
  return attr && attr->kind == kind && !attr->is_list ? attr : &absent;
}

int64_t attrs_int(Attrs attrs, const char *name) {
  return find_single(attrs, name, ATTR_INT)->integer;
}

float attrs_float(Attrs attrs, const char *name) {
  return find_single(attrs, name, ATTR_FLOAT)->real;
}

bool attrs_bool(Attrs attrs, const char *name) {
  return find_single(attrs, name, ATTR_BOOL)->flag;
}

DType attrs_type(Attrs attrs, const char *name) {
  return find_single(attrs, name, ATTR_TYPE)->dtype;
}

const char *attrs_string(Attrs attrs, const char *name) {
  const char *text = find_single(attrs, name, ATTR_STRING)->string.data;
  return text ? text : "";
}

/* A single value is treated as a list of one from here on. */

static int item_count(const Attr *attr) {
  if (attr->kind == ATTR_NONE) {
    return 0;
  }
  return attr->is_list ? attr->count : 1;
}

static size_t item_size(AttrKind kind) {
  static const size_t sizes[] = {
      [ATTR_INT] = sizeof(int64_t),       [ATTR_FLOAT] = sizeof(float),
      [ATTR_BOOL] = sizeof(bool),         [ATTR_TYPE] = sizeof(DType),
      [ATTR_STRING] = sizeof(Bytes),      [ATTR_SHAPE] = sizeof(Shape),
      [ATTR_TENSOR] = sizeof(Tensor *),   [ATTR_FUNCTION] = sizeof(FunctionReference),
      [ATTR_PLACEHOLDER] = sizeof(Bytes), [ATTR_SHORT_TENSOR] = sizeof(ShortTensor),
      [ATTR_OPAQUE] = sizeof(OpaqueAttr),
  };
  return sizes[kind];
}

/* Whether the union points to the items, rather than holding the one. */
static bool is_indirect(const Attr *attr) {
  return attr->is_list || attr->kind == ATTR_SHAPE || attr->kind == ATTR_FUNCTION ||
         attr->kind == ATTR_SHORT_TENSOR || attr->kind == ATTR_OPAQUE;
}

static void *item_at(const Attr *attr, int index) {
  const void *items = is_indirect(attr) ? attr->integers : &attr->integer;
  return (char *)items + (size_t)index * item_size(attr->kind);
}

static Status own_bytes(Arena *arena, Bytes *bytes) {
  return arena_string(arena, *bytes, &bytes->data);
}

static Status own_function(Arena *arena, FunctionReference *function) {
  TRY(arena_string(arena, bytes_of_string(function->name), &function->name));
  Attr *copies;
  TRY(ARENA_NEW(arena, &copies, function->attrs.count));
  for (int i = 0; i < function->attrs.count; i++) {
    TRY(attr_copy(arena, &function->attrs.items[i], &copies[i]));
  }
  function->attrs.items = copies;
  return STATUS_OK;
}

static Status own_opaque(Arena *arena, OpaqueAttr *opaque) {
  TRY(own_bytes(arena, &opaque->encoded));
  return opaque->problem ? arena_string(arena, bytes_of_string(opaque->problem), &opaque->problem)
                         : STATUS_OK;
}

/* Turns a shallow copy of an item into a deep one. */
static Status own_item(Arena *arena, AttrKind kind, void *item) {
  switch (kind) {
  case ATTR_STRING:
  case ATTR_PLACEHOLDER:
    return own_bytes(arena, item);
  case ATTR_TENSOR:
    return arena_adopt_tensor(arena, tensor_retain(*(Tensor **)item));
  case ATTR_SHORT_TENSOR:
    return arena_adopt_tensor(arena, tensor_retain(((ShortTensor *)item)->elements));
  case ATTR_FUNCTION:
    return own_function(arena, item);
  case ATTR_OPAQUE:
    return own_opaque(arena, item);
  default:
    return STATUS_OK;
  }
}

Status attr_copy_value(Arena *arena, const Attr *attr, Attr *out_attr) {
  Attr copy = *attr;
  int count = item_count(attr);
  if (is_indirect(attr) && count > 0) {
    TRY(arena_copy(arena, &copy.integers, attr->integers, (size_t)count, item_size(attr->kind)));
  }
  for (int i = 0; i < count; i++) {
    TRY(own_item(arena, copy.kind, item_at(&copy, i)));
  }
  *out_attr = copy;
  return STATUS_OK;
}

Status attr_copy(Arena *arena, const Attr *attr, Attr *out_attr) {
  TRY(attr_copy_value(arena, attr, out_attr));
  const char *name = out_attr->name;
  return name ? arena_string(arena, bytes_of_string(name), &out_attr->name) : STATUS_OK;
}

Status short_tensor_expand(const ShortTensor *short_tensor, Tensor **out_tensor) {
  const Tensor *given = short_tensor->elements;
  if (given->count == 0) {
    return tensor_create_zeroed(given->dtype, &short_tensor->shape, out_tensor);
  }
  Tensor *tensor;
  TRY(tensor_create(given->dtype, &short_tensor->shape, &tensor));
  int64_t filled = given->count < tensor->count ? given->count : tensor->count;
  tensor_copy_elements(tensor, 0, given, 0, filled);
  int64_t last = filled - 1;
  while (filled < tensor->count) { /* The run of repeats doubles each time. */
    int64_t run = filled - last < tensor->count - filled ? filled - last : tensor->count - filled;
    tensor_copy_elements(tensor, filled, tensor, last, run);
    filled += run;
  }
  *out_tensor = tensor;
  return STATUS_OK;
}

static bool functions_equal(const FunctionReference *a, const FunctionReference *b) {
  if (strcmp(a->name, b->name) != 0 || a->attrs.count != b->attrs.count) {
    return false;
  }
  for (int i = 0; i < a->attrs.count; i++) {
    const Attr *other = attrs_find(b->attrs, a->attrs.items[i].name);
    if (!other || !attr_equal(&a->attrs.items[i], other)) {
      return false;
    }
  }
  return true;
}

static bool short_tensors_equal(const ShortTensor *a, const ShortTensor *b) {
  return shape_equal(&a->shape, &b->shape) && tensor_equal(a->elements, b->elements);
}

static bool items_equal(AttrKind kind, const void *a, const void *b) {
  switch (kind) {
  case ATTR_STRING:
  case ATTR_PLACEHOLDER:
    return bytes_equal(*(const Bytes *)a, *(const Bytes *)b);
  case ATTR_OPAQUE:
    return bytes_equal(((const OpaqueAttr *)a)->encoded, ((const OpaqueAttr *)b)->encoded);
  case ATTR_SHAPE:
    return shape_equal(a, b);
  case ATTR_TENSOR:
    return tensor_equal(*(Tensor *const *)a, *(Tensor *const *)b);
  case ATTR_SHORT_TENSOR:
    return short_tensors_equal(a, b);
  case ATTR_FUNCTION:
    return functions_equal(a, b);
  default:
    return memcmp(a, b, item_size(kind)) == 0;
  }
}

bool attr_equal(const Attr *a, const Attr *b) {
  int count = item_count(a);
  if (a->is_list != b->is_list || count != item_count(b) || (count > 0 && a->kind != b->kind)) {
    return false;
  }
  for (int i = 0; i < count; i++) {
    if (!items_equal(a->kind, item_at(a, i), item_at(b, i))) {
      return false;
    }
  }
  return true;
}

static uint64_t hash_item(uint64_t seed, AttrKind kind, const void *item) {
  switch (kind) {
  case ATTR_STRING:
  case ATTR_PLACEHOLDER:
    return hash_bytes(seed, ((const Bytes *)item)->data, ((const Bytes *)item)->size);
  case ATTR_SHAPE:
    return shape_hash(seed, item);
  case ATTR_TENSOR:
    return seed * 31 + tensor_hash(*(Tensor *const *)item);
  case ATTR_SHORT_TENSOR:
    return seed * 31 + tensor_hash(((const ShortTensor *)item)->elements);
  case ATTR_FUNCTION: {
    const char *name = ((const FunctionReference *)item)->name;
    return hash_bytes(seed, name, strlen(name));
  }
  case ATTR_OPAQUE:
    return seed;
  default:
    return hash_bytes(seed, item, item_size(kind));
  }
}

uint64_t attr_hash(uint64_t seed, const Attr *attr) {
  for (int i = 0; i < item_count(attr); i++) {
    seed = hash_item(seed, attr->kind, item_at(attr, i));
  }
  return seed;
}

static void print_item(Buffer *buffer, AttrKind kind, const void *item) {
  enum { MOST_ELEMENTS = 8 };
  switch (kind) {
  case ATTR_INT:
    buffer_format(buffer, "%" PRId64, *(const int64_t *)item);
    break;
  case ATTR_FLOAT:
    buffer_format(buffer, "%g", (double)*(const float *)item);
    break;
  case ATTR_BOOL:
    buffer_append_string(buffer, *(const bool *)item ? "true" : "false");
    break;
  case ATTR_TYPE:
    buffer_append_string(buffer, dtype_name(*(const DType *)item));
    break;
  case ATTR_STRING:
  case ATTR_PLACEHOLDER:
    buffer_append_string(buffer, kind == ATTR_STRING ? "\"" : "$\"");
    buffer_append_escaped(buffer, *(const Bytes *)item);
    buffer_append_string(buffer, "\"");
    break;
  case ATTR_SHAPE:
    buffer_append_string(buffer, shape_text(item).text);
    break;
  case ATTR_TENSOR:
    tensor_print(buffer, *(Tensor *const *)item, MOST_ELEMENTS);
    break;
  case ATTR_SHORT_TENSOR:
    tensor_print(buffer, ((const ShortTensor *)item)->elements, MOST_ELEMENTS);
    buffer_append_string(buffer, "...");
    break;
  case ATTR_FUNCTION:
    buffer_append_escaped(buffer, bytes_of_string(((const FunctionReference *)item)->name));
    break;
  default:
    buffer_append_string(buffer, "?");
  }
}

void attr_print(Buffer *buffer, const Attr *attr) {
  buffer_append_string(buffer, attr->is_list ? "[" : "");
  for (int i = 0; i < item_count(attr); i++) {
    buffer_append_string(buffer, i > 0 ? ", " : "");
    print_item(buffer, attr->kind, item_at(attr, i));
  }
  buffer_append_string(buffer, attr->is_list ? "]" : "");
}

const char *attr_kind_name(AttrKind kind, bool is_list) {
  static const char *const names[][2] = {
      [ATTR_NONE] = {"nothing", "empty list"},
      [ATTR_INT] = {"int", "list of ints"},
      [ATTR_FLOAT] = {"float", "list of floats"},
      [ATTR_BOOL] = {"bool", "list of bools"},
      [ATTR_TYPE] = {"type", "list of types"},
      [ATTR_STRING] = {"string", "list of strings"},
      [ATTR_SHAPE] = {"shape", "list of shapes"},
      [ATTR_TENSOR] = {"tensor", "list of tensors"},
      [ATTR_FUNCTION] = {"function", "list of functions"},
      [ATTR_PLACEHOLDER] = {"placeholder", "placeholder"},
      [ATTR_SHORT_TENSOR] = {"tensor", "tensor"},
      [ATTR_OPAQUE] = {"unreadable value", "unreadable value"},
  };
  return names[kind][is_list];
}
