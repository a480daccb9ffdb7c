#include "functions/graph/generic.h"

static Status substitute_references(Arena *arena, Attr *attr, Attrs arguments) {
  int count = attr->is_list ? attr->count : 1;
  FunctionReference *references;
  TRY(ARENA_COPY(arena, &references, attr->functions, count));
  for (int index = 0; index < count; index++) {
    TRY(attrs_substitute(arena, references[index].attrs, arguments, &references[index].attrs));
  }
  attr->functions = references;
  return STATUS_OK;
}

Status attrs_substitute(Arena *arena, Attrs attrs, Attrs arguments, Attrs *out_attrs) {
  Attr *items = NULL;
  for (int position = 0; position < attrs.count; position++) {
    const Attr *attr = &attrs.items[position];
    if (attr->kind != ATTR_PLACEHOLDER && attr->kind != ATTR_FUNCTION) {
      continue;
    }
    if (!items) {
      TRY(ARENA_COPY(arena, &items, attrs.items, attrs.count));
    }
    if (attr->kind == ATTR_FUNCTION) {
      TRY(substitute_references(arena, &items[position], arguments));
      continue;
    }
    const Attr *value = attrs_find(arguments, attr->string.data);
    if (!value) {
      return status_invalid("its attribute '%s' stands for the caller's '%s', which is not given",
                            attr->name, attr->string.data);
    }
    items[position] = *value;
    items[position].name = attr->name;
  }
  *out_attrs = items ? (Attrs){items, attrs.count} : attrs;
  return STATUS_OK;
}

static const Attr *given_or_default(const GraphFunction *function, Attrs given, const char *name) {
  const Attr *attr = attrs_find(given, name);
  for (int position = 0; !attr && position < function->declared_attrs.count; position++) {
    const GraphAttrDeclaration *declaration = &function->declared_attrs.items[position];
    attr = strcmp(declaration->name, name) == 0 ? declaration->fallback : NULL;
  }
  return attr;
}

static Status require_attr(const GraphFunction *function, Attrs given, const char *name,
                           AttrKind kind, bool is_list, const Attr **out_attr) {
  const Attr *attr = given_or_default(function, given, name);
  bool is_empty_list = attr && attr->is_list && attr->count == 0;
  if (!attr || attr->is_list != is_list || (attr->kind != kind && !is_empty_list)) {
    return status_invalid("function '%s' needs the attribute '%s' (%s)", function->name, name,
                          attr_kind_name(kind, is_list));
  }
  *out_attr = attr;
  return STATUS_OK;
}

Status argument_dtypes(Arena *arena, const GraphFunction *function, const GraphArgument *argument,
                       Attrs attrs, DTypeArray *dtypes) {
  const Attr *attr;
  if (argument->type_list_attr) {
    TRY(require_attr(function, attrs, argument->type_list_attr, ATTR_TYPE, true, &attr));
    for (int index = 0; index < attr->count; index++) {
      TRY(ARRAY_PUSH(arena, dtypes, attr->dtypes[index]));
    }
    return STATUS_OK;
  }
  DType dtype = argument->dtype;
  if (argument->type_attr) {
    TRY(require_attr(function, attrs, argument->type_attr, ATTR_TYPE, false, &attr));
    dtype = attr->dtype;
  }
  int64_t count = 1;
  if (argument->number_attr) {
    TRY(require_attr(function, attrs, argument->number_attr, ATTR_INT, false, &attr));
    count = attr->integer;
  }
  if (count < 0 || count > MAX_ARITY - dtypes->count) {
    return status_invalid("function '%s' cannot have %lld tensors for '%s'", function->name,
                          (long long)count, argument->name);
  }
  for (int64_t index = 0; index < count; index++) {
    TRY(ARRAY_PUSH(arena, dtypes, dtype));
  }
  return STATUS_OK;
}

Status function_arguments(Arena *arena, const GraphFunction *function, Attrs given,
                          Attrs *out_arguments) {
  Attr *items;
  TRY(ARENA_NEW(arena, &items, function->declared_attrs.count));
  int count = 0;
  for (int position = 0; position < function->declared_attrs.count; position++) {
    const char *name = function->declared_attrs.items[position].name;
    const Attr *attr = given_or_default(function, given, name);
    if (attr) {
      Attr named = *attr;
      named.name = name;
      TRY(attr_copy(arena, &named, &items[count++]));
    }
  }
  *out_arguments = (Attrs){items, count};
  return STATUS_OK;
}
