/* Turns attribute messages into attributes.
 *
 * A model must load even if some node that nobody needs holds a quantised tensor or a broken
 * shape. Such a value keeps its bytes and the reason, and fails only a request that uses it. */
#include <stdlib.h>

#include "compat/files/proto/attr_message.h"

_Static_assert(sizeof(Pb__DataType) == sizeof(DType), "lists of types are copied as they stand");

static Status read_string(Arena *arena, Bytes text, Bytes *out_string) {
  out_string->size = text.size;
  return arena_string(arena, text, &out_string->data);
}

static Status read_shapes(Arena *arena, Pb__TensorShapeProto *const *messages, size_t count,
                          const Shape **out_shapes) {
  Shape *shapes = NULL;
  TRY(ARENA_NEW(arena, &shapes, count));
  for (size_t i = 0; i < count; i++) {
    TRY(shape_from_message(messages[i], &shapes[i]));
  }
  *out_shapes = shapes;
  return STATUS_OK;
}

static Status read_functions(Arena *arena, Pb__NameAttrList *const *messages, size_t count,
                             const FunctionReference **out_functions) {
  FunctionReference *functions = NULL;
  TRY(ARENA_NEW(arena, &functions, count));
  for (size_t i = 0; i < count; i++) {
    TRY(arena_string(arena, bytes_of_string(messages[i]->name), &functions[i].name));
    TRY(attrs_from_entries(arena, messages[i]->attr, messages[i]->n_attr, &functions[i].attrs));
  }
  *out_functions = functions;
  return STATUS_OK;
}

static Status read_tensor(Arena *arena, const Pb__TensorProto *message, Attr *attr) {
  ShortTensor tensor;
  TRY(tensor_from_message(message, &tensor));
  TRY(arena_adopt_tensor(arena, tensor.elements));
  if (tensor.elements->count == shape_count(&tensor.shape)) {
    attr->kind = ATTR_TENSOR;
    attr->tensor = tensor.elements;
    return STATUS_OK;
  }
  attr->kind = ATTR_SHORT_TENSOR;
  return ARENA_COPY(arena, &attr->short_tensor, &tensor, 1);
}

static Status read_tensor_list(Arena *arena, const Pb__ListValue *list, Attr *attr) {
  Tensor **tensors = NULL;
  TRY(ARENA_NEW(arena, &tensors, list->n_tensor));
  for (size_t i = 0; i < list->n_tensor; i++) {
    Attr item = {0};
    TRY(read_tensor(arena, list->tensor[i], &item));
    if (item.kind != ATTR_TENSOR) {
      return status_invalid("a tensor in a list leaves out most of its elements");
    }
    tensors[i] = item.tensor;
  }
  attr->tensors = tensors;
  return STATUS_OK;
}

static Status read_string_list(Arena *arena, const Pb__ListValue *list, Attr *attr) {
  Bytes *strings = NULL;
  TRY(ARENA_NEW(arena, &strings, list->n_s));
  for (size_t i = 0; i < list->n_s; i++) {
    TRY(read_string(arena, bytes_of_field(list->s[i]), &strings[i]));
  }
  attr->strings = strings;
  return STATUS_OK;
}

static Status read_flag_list(Arena *arena, const Pb__ListValue *list, Attr *attr) {
  bool *flags = NULL;
  TRY(ARENA_NEW(arena, &flags, list->n_b));
  for (size_t i = 0; i < list->n_b; i++) {
    flags[i] = list->b[i] != 0;
  }
  attr->flags = flags;
  return STATUS_OK;
}

static Status find_list_kind(const Pb__ListValue *list, Attr *attr) {
  const size_t counts[] = {
      [ATTR_INT] = list->n_i,         [ATTR_FLOAT] = list->n_f,      [ATTR_BOOL] = list->n_b,
      [ATTR_TYPE] = list->n_type,     [ATTR_STRING] = list->n_s,     [ATTR_SHAPE] = list->n_shape,
      [ATTR_TENSOR] = list->n_tensor, [ATTR_FUNCTION] = list->n_func};
  attr->is_list = true;
  for (int kind = 0; kind < COUNT_OF(counts); kind++) {
    if (counts[kind] == 0) {
      continue;
    }
    if (attr->count > 0) {
      return status_invalid("a list holds values of several kinds");
    }
    attr->kind = (AttrKind)kind;
    attr->count = (int)counts[kind];
  }
  return STATUS_OK;
}

static Status read_list(Arena *arena, const Pb__ListValue *list, Attr *attr) {
  TRY(find_list_kind(list, attr));
  switch (attr->kind) {
  case ATTR_INT:
    return ARENA_COPY(arena, &attr->integers, list->i, list->n_i);
  case ATTR_FLOAT:
    return ARENA_COPY(arena, &attr->reals, list->f, list->n_f);
  case ATTR_TYPE:
    return ARENA_COPY(arena, &attr->dtypes, list->type, list->n_type);
  case ATTR_BOOL:
    return read_flag_list(arena, list, attr);
  case ATTR_STRING:
    return read_string_list(arena, list, attr);
  case ATTR_SHAPE:
    return read_shapes(arena, list->shape, list->n_shape, &attr->shapes);
  case ATTR_TENSOR:
    return read_tensor_list(arena, list, attr);
  case ATTR_FUNCTION:
    return read_functions(arena, list->func, list->n_func, &attr->functions);
  default:
    return STATUS_OK;
  }
}

static Status read_value(Arena *arena, const Pb__AttrValue *message, Attr *attr) {
  switch (message->value_case) {
  case PB__ATTR_VALUE__VALUE_LIST:
    return read_list(arena, message->list, attr);
  case PB__ATTR_VALUE__VALUE_I:
    *attr = attr_int(attr->name, message->i);
    return STATUS_OK;
  case PB__ATTR_VALUE__VALUE_F:
    *attr = attr_float(attr->name, message->f);
    return STATUS_OK;
  case PB__ATTR_VALUE__VALUE_B:
    *attr = attr_bool(attr->name, message->b != 0);
    return STATUS_OK;
  case PB__ATTR_VALUE__VALUE_TYPE:
    *attr = attr_type(attr->name, (DType)message->type);
    return STATUS_OK;
  case PB__ATTR_VALUE__VALUE_S:
    attr->kind = ATTR_STRING;
    return read_string(arena, bytes_of_field(message->s), &attr->string);
  case PB__ATTR_VALUE__VALUE_PLACEHOLDER:
    attr->kind = ATTR_PLACEHOLDER;
    return read_string(arena, bytes_of_string(message->placeholder), &attr->string);
  case PB__ATTR_VALUE__VALUE_SHAPE:
    attr->kind = ATTR_SHAPE;
    return read_shapes(arena, &message->shape, 1, &attr->shape);
  case PB__ATTR_VALUE__VALUE_TENSOR:
    return read_tensor(arena, message->tensor, attr);
  case PB__ATTR_VALUE__VALUE_FUNC:
    attr->kind = ATTR_FUNCTION;
    return read_functions(arena, &message->func, 1, &attr->function);
  default:
    return STATUS_OK;
  }
}

static Status keep_opaque(Arena *arena, const Pb__AttrValue *message, const char *problem,
                          Attr *attr) {
  OpaqueAttr *opaque = NULL;
  uint8_t *encoded = NULL;
  TRY(ARENA_NEW(arena, &opaque, 1));
  TRY(ARENA_NEW(arena, &encoded, pb__attr_value__get_packed_size(message) + 1));
  opaque->encoded = (Bytes){(const char *)encoded, pb__attr_value__pack(message, encoded)};
  *attr = (Attr){.name = attr->name, .kind = ATTR_OPAQUE, .opaque = opaque};
  return arena_string(arena, bytes_of_string(problem), &opaque->problem);
}

Status attr_from_message(Arena *arena, const char *name, const Pb__AttrValue *message,
                         Attr *out_attr) {
  *out_attr = (Attr){0};
  TRY(arena_string(arena, bytes_of_string(name), &out_attr->name));
  Status problem = message ? read_value(arena, message, out_attr) : STATUS_OK;
  if (!problem || status_code(problem) == CODE_RESOURCE_EXHAUSTED) {
    return problem;
  }
  Status status = keep_opaque(arena, message, status_message(problem), out_attr);
  status_free(problem);
  return status;
}

/* Orders the addresses of attributes by name, and among equal names by address. */
static int compare_attrs(const void *left, const void *right) {
  const Attr *a = *(const Attr *const *)left;
  const Attr *b = *(const Attr *const *)right;
  int order = strcmp(a->name, b->name);
  return order != 0 ? order : (a > b) - (a < b);
}

Status attrs_put_in_order(Arena *arena, Attrs given, Attrs *out_attrs) {
  const Attr *few[16];
  const Attr **order = few;
  if (given.count == 0) {
    *out_attrs = NO_ATTRS;
    return STATUS_OK;
  }
  if (given.count > COUNT_OF(few)) {
    TRY(ARENA_NEW(arena, &order, given.count));
  }
  for (int i = 0; i < given.count; i++) {
    order[i] = &given.items[i];
  }
  qsort(order, given.count, sizeof(const Attr *), compare_attrs);
  Attr *attrs = NULL;
  TRY(ARENA_NEW(arena, &attrs, given.count));
  *out_attrs = (Attrs){attrs, 0};
  for (int i = 0; i < given.count; i++) {
    if (i + 1 == given.count || strcmp(order[i]->name, order[i + 1]->name) != 0) {
      attrs[out_attrs->count++] = *order[i];
    }
  }
  return STATUS_OK;
}

Status attrs_from_entries(Arena *arena, Pb__AttrEntry *const *entries, size_t count,
                          Attrs *out_attrs) {
  Attr *given = NULL;
  TRY(ARENA_NEW(arena, &given, count));
  for (size_t i = 0; i < count; i++) {
    TRY(attr_from_message(arena, entries[i]->key, entries[i]->value, &given[i]));
  }
  return attrs_put_in_order(arena, (Attrs){given, (int)count}, out_attrs);
}
