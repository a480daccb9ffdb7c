/* Turns attributes into messages that borrow from them. */
#include <stdlib.h>

#include "compat/files/proto/attr_message.h"

static Status write_function(Arena *arena, const FunctionReference *function,
                             Pb__NameAttrList **out_message) {
  TRY(message_new(arena, &pb__name_attr_list__descriptor, out_message));
  Pb__NameAttrList *message = *out_message;
  message->name = field_of_string(function->name);
  return attrs_to_entries(arena, function->attrs, &message->attr, &message->n_attr);
}

/* Makes room for the items of a list, or borrows them where their layout is the message's. */
static Status start_list(Arena *arena, const Attr *attr, Pb__ListValue *list) {
  size_t count = (size_t)attr->count;
  switch (attr->kind) {
  case ATTR_INT:
    list->n_i = count;
    list->i = (int64_t *)attr->integers;
    return STATUS_OK;
  case ATTR_FLOAT:
    list->n_f = count;
    list->f = (float *)attr->reals;
    return STATUS_OK;
  case ATTR_TYPE:
    list->n_type = count;
    return ARENA_NEW(arena, &list->type, count);
  case ATTR_BOOL:
    list->n_b = count;
    return ARENA_NEW(arena, &list->b, count);
  case ATTR_STRING:
    list->n_s = count;
    return ARENA_NEW(arena, &list->s, count);
  case ATTR_SHAPE:
    list->n_shape = count;
    return ARENA_NEW(arena, &list->shape, count);
  case ATTR_TENSOR:
    list->n_tensor = count;
    return ARENA_NEW(arena, &list->tensor, count);
  case ATTR_FUNCTION:
    list->n_func = count;
    return ARENA_NEW(arena, &list->func, count);
  default:
    return STATUS_OK;
  }
}

static Status write_item(Arena *arena, const Attr *attr, int i, Pb__ListValue *list) {
  switch (attr->kind) {
  case ATTR_TYPE:
    list->type[i] = (Pb__DataType)attr->dtypes[i];
    return STATUS_OK;
  case ATTR_BOOL:
    list->b[i] = attr->flags[i];
    return STATUS_OK;
  case ATTR_STRING:
    list->s[i] = field_of_bytes(attr->strings[i]);
    return STATUS_OK;
  case ATTR_SHAPE:
    return shape_to_message(arena, &attr->shapes[i], &list->shape[i]);
  case ATTR_TENSOR:
    return tensor_to_message(arena, attr->tensors[i], &attr->tensors[i]->shape, &list->tensor[i]);
  case ATTR_FUNCTION:
    return write_function(arena, &attr->functions[i], &list->func[i]);
  default:
    return STATUS_OK;
  }
}

static Status write_list(Arena *arena, const Attr *attr, Pb__AttrValue *message) {
  message->value_case = PB__ATTR_VALUE__VALUE_LIST;
  TRY(message_new(arena, &pb__list_value__descriptor, &message->list));
  TRY(start_list(arena, attr, message->list));
  for (int i = 0; i < attr->count; i++) {
    TRY(write_item(arena, attr, i, message->list));
  }
  return STATUS_OK;
}

static Status write_value(Arena *arena, const Attr *attr, Pb__AttrValue *message) {
  switch (attr->kind) {
  case ATTR_INT:
    message->value_case = PB__ATTR_VALUE__VALUE_I;
    message->i = attr->integer;
    return STATUS_OK;
  case ATTR_FLOAT:
    message->value_case = PB__ATTR_VALUE__VALUE_F;
    message->f = attr->real;
    return STATUS_OK;
  case ATTR_BOOL:
    message->value_case = PB__ATTR_VALUE__VALUE_B;
    message->b = attr->flag;
    return STATUS_OK;
  case ATTR_TYPE:
    message->value_case = PB__ATTR_VALUE__VALUE_TYPE;
    message->type = (Pb__DataType)attr->dtype;
    return STATUS_OK;
  case ATTR_STRING:
    message->value_case = PB__ATTR_VALUE__VALUE_S;
    message->s = field_of_bytes(attr->string);
    return STATUS_OK;
  case ATTR_PLACEHOLDER:
    message->value_case = PB__ATTR_VALUE__VALUE_PLACEHOLDER;
    message->placeholder = field_of_string(attr->string.data);
    return STATUS_OK;
  case ATTR_SHAPE:
    message->value_case = PB__ATTR_VALUE__VALUE_SHAPE;
    return shape_to_message(arena, attr->shape, &message->shape);
  case ATTR_TENSOR:
    message->value_case = PB__ATTR_VALUE__VALUE_TENSOR;
    return tensor_to_message(arena, attr->tensor, &attr->tensor->shape, &message->tensor);
  case ATTR_SHORT_TENSOR:
    message->value_case = PB__ATTR_VALUE__VALUE_TENSOR;
    return tensor_to_message(arena, attr->short_tensor->elements, &attr->short_tensor->shape,
                             &message->tensor);
  case ATTR_FUNCTION:
    message->value_case = PB__ATTR_VALUE__VALUE_FUNC;
    return write_function(arena, attr->function, &message->func);
  default:
    return STATUS_OK;
  }
}

static void free_unpacker(void *unpacker) {
  unpacker_free(unpacker);
}

static Status write_opaque(Arena *arena, const OpaqueAttr *opaque, Pb__AttrValue **out_message) {
  Unpacker *unpacker = NULL;
  TRY(ARENA_NEW(arena, &unpacker, 1));
  TRY(arena_defer(arena, free_unpacker, unpacker));
  return message_unpack(unpacker, &pb__attr_value__descriptor, opaque->encoded, out_message);
}

Status attr_to_message(Arena *arena, const Attr *attr, Pb__AttrValue **out_message) {
  if (attr->kind == ATTR_OPAQUE) {
    return write_opaque(arena, attr->opaque, out_message);
  }
  TRY(message_new(arena, &pb__attr_value__descriptor, out_message));
  return attr->is_list ? write_list(arena, attr, *out_message)
                       : write_value(arena, attr, *out_message);
}

static int compare_entries(const void *left, const void *right) {
  return strcmp((*(Pb__AttrEntry *const *)left)->key, (*(Pb__AttrEntry *const *)right)->key);
}

Status attrs_to_entries(Arena *arena, Attrs attrs, Pb__AttrEntry ***out_entries,
                        size_t *out_count) {
  if (attrs.count == 0) {
    return STATUS_OK;
  }
  *out_count = (size_t)attrs.count;
  TRY(message_new_list(arena, &pb__attr_entry__descriptor, *out_count, out_entries));
  Pb__AttrEntry **entries = *out_entries;
  for (int i = 0; i < attrs.count; i++) {
    const Attr *attr = &attrs.items[i];
    entries[i]->key = field_of_string(attr->name);
    Status status = attr_to_message(arena, attr, &entries[i]->value);
    TRY(status_prefix(status, "attribute '%s'", attr->name));
  }
  qsort(entries, *out_count, sizeof *entries, compare_entries);
  return STATUS_OK;
}
