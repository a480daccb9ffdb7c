#include "functions/graph/generic.h"

#include "functions/ops/op.h"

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

Status parameter_dtypes(Arena *arena, const GraphFunction *function, Attrs attrs,
                        DTypeArray *dtypes) {
  for (int i = 0; i < function->parameters.count; i++) {
    TRY(argument_dtypes(arena, function, &function->parameters.items[i], attrs, dtypes));
  }
  return STATUS_OK;
}

Status result_dtypes(Arena *arena, const GraphFunction *function, Attrs attrs, DTypeArray *dtypes) {
  for (int i = 0; i < function->results.count; i++) {
    TRY(argument_dtypes(arena, function, &function->results.items[i], attrs, dtypes));
  }
  return STATUS_OK;
}

static Status find_function_output(Arena *scratch, const GraphFunction *function, Attrs attrs,
                                   Bytes name, OutputRange *out_range) {
  DTypeArray types = {0};
  for (int i = 0; i < function->results.count; i++) {
    int first = types.count;
    TRY(argument_dtypes(scratch, function, &function->results.items[i], attrs, &types));
    if (bytes_equal_string(name, function->results.items[i].name)) {
      *out_range = (OutputRange){first, types.count - first};
    }
  }
  return STATUS_OK;
}

static Status find_op_output(const OpDefinition *definition, Attrs attrs, Bytes name,
                             OutputRange *out_range) {
  int first = 0;
  for (int i = 0; i < definition->outputs.count; i++) {
    const ArgumentDefinition *output = &definition->outputs.items[i];
    int position = output->count_attr >= 0 ? output->count_attr : output->type_attr;
    int64_t count = 1;
    if (position >= 0 && (output->count_attr >= 0 || definition->attrs[position].is_list)) {
      const Attr *attr = attrs_find(attrs, definition->attrs[position].name);
      attr = attr ? attr : definition->attrs[position].fallback;
      count = !attr ? -1 : attr->kind == ATTR_INT && !attr->is_list ? attr->integer : attr->count;
    }
    if (count < 0 || count > MAX_ARITY) {
      return status_invalid("attribute '%s' is missing or out of range",
                            definition->attrs[position].name);
    }
    if (bytes_equal_string(name, output->name)) {
      *out_range = (OutputRange){first, (int)count};
    }
    first += (int)count;
  }
  return STATUS_OK;
}

Status graph_output_range(Arena *scratch, const Graph *graph, const char *op, Attrs attrs,
                          Bytes name, OutputRange *out_range) {
  *out_range = (OutputRange){0, 0};
  const OpDefinition *definition = op_find(op);
  if (definition) {
    return find_op_output(definition, attrs, name, out_range);
  }
  const GraphFunction *function = graph_find_function(graph, op);
  return function ? find_function_output(scratch, function, attrs, name, out_range) : STATUS_OK;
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
