/* Binds a node's attributes and inputs to its op's definition. */
#include "functions/ops/op.h"

#include <inttypes.h>

typedef struct {
  Arena *arena;
  const OpDefinition *definition;
  Attr *attrs; /* One is unbound while its name is NULL. */
  const DType *input_types;
  int input_count;
  int mistyped; /* The input whose dtype made binding fail, or -1. */
} Binding;

int argument_length(const ArgumentDefinition *argument, Attrs attrs) {
  if (argument->count_attr >= 0) {
    return (int)attrs.items[argument->count_attr].integer;
  }
  bool is_list = argument->type_attr >= 0 && attrs.items[argument->type_attr].is_list;
  return is_list ? attrs.items[argument->type_attr].count : 1;
}

int arguments_length(Arguments arguments, Attrs attrs) {
  int length = 0;
  for (int i = 0; i < arguments.count; i++) {
    length += argument_length(&arguments.items[i], attrs);
  }
  return length;
}

const ArgumentDefinition *arguments_locate(Arguments arguments, Attrs attrs, int position,
                                           int *out_index) {
  for (int i = 0; i < arguments.count && position >= 0; i++) {
    int length = argument_length(&arguments.items[i], attrs);
    if (position < length) {
      *out_index = position;
      return &arguments.items[i];
    }
    position -= length;
  }
  return NULL;
}

static DType without_reference(DType dtype) {
  return dtype > DTYPE_REFERENCE_OFFSET ? dtype - DTYPE_REFERENCE_OFFSET : dtype;
}

DType arguments_dtype(Arguments arguments, Attrs attrs, int position) {
  int index;
  const ArgumentDefinition *argument = arguments_locate(arguments, attrs, position, &index);
  if (!argument || argument->type_attr < 0) {
    return argument ? argument->dtype : DTYPE_INVALID;
  }
  const Attr *attr = &attrs.items[argument->type_attr];
  return without_reference(attr->is_list ? attr->dtypes[index] : attr->dtype);
}

/* Whether a few bytes of a file stand for so many elements that only a run should make them. */
static bool is_mostly_repeats(const ShortTensor *short_tensor) {
  enum { MOST_EXPANDED = 4096, MOST_GROWTH = 16 };
  int64_t count = shape_count(&short_tensor->shape);
  return count > MOST_EXPANDED && count / MOST_GROWTH > short_tensor->elements->count;
}

static Status bind_given(Arena *arena, const AttrDefinition *wanted, const Attr *given, Attr *out) {
  if (given->kind == ATTR_OPAQUE) {
    return status_invalid("attribute '%s': %s", wanted->name, given->opaque->problem);
  }
  if (given->kind == ATTR_SHORT_TENSOR && wanted->kind == ATTR_TENSOR && !wanted->is_list) {
    if (is_mostly_repeats(given->short_tensor)) {
      TRY(attr_copy(arena, given, out));
      out->name = wanted->name;
      return STATUS_OK;
    }
    Tensor *tensor;
    TRY(short_tensor_expand(given->short_tensor, &tensor));
    TRY(arena_adopt_tensor(arena, tensor));
    *out = attr_tensor(wanted->name, tensor);
    return STATUS_OK;
  }
  if (wanted->is_list && (given->kind == ATTR_NONE || (given->is_list && given->count == 0))) {
    *out = (Attr){wanted->name, wanted->kind, true};
    return STATUS_OK;
  }
  if (given->kind != wanted->kind || given->is_list != wanted->is_list) {
    return status_invalid("attribute '%s' must be of kind %s, but is of kind %s", wanted->name,
                          attr_kind_name(wanted->kind, wanted->is_list),
                          attr_kind_name(given->kind, given->is_list));
  }
  TRY(attr_copy_value(arena, given, out));
  out->name = wanted->name;
  return STATUS_OK;
}

/* The position of the attribute that says how many tensors an argument has, or -1. */
static int length_attr(const OpDefinition *definition, const ArgumentDefinition *argument) {
  if (argument->count_attr >= 0) {
    return argument->count_attr;
  }
  bool is_list = argument->type_attr >= 0 && definition->attrs[argument->type_attr].is_list;
  return is_list ? argument->type_attr : -1;
}

static Status check_counts(const Binding *binding, Arguments arguments) {
  for (int i = 0; i < arguments.count; i++) {
    int position = length_attr(binding->definition, &arguments.items[i]);
    const Attr *attr = position >= 0 ? &binding->attrs[position] : NULL;
    if (attr && attr->name) {
      int64_t count = attr->is_list ? attr->count : attr->integer;
      if (count < 0 || count > MAX_ARITY) {
        return status_invalid("attribute '%s' asks for %" PRId64 " tensors; the limit is %d",
                              attr->name, count, MAX_ARITY);
      }
    }
  }
  return STATUS_OK;
}

/* The number of tensors in each input whose length no attribute gives yet. */
static int open_length(const Binding *binding) {
  const OpDefinition *definition = binding->definition;
  Attrs attrs = {binding->attrs, definition->attr_count};
  int left = binding->input_count;
  int open = 0;
  for (int i = 0; i < definition->inputs.count; i++) {
    const ArgumentDefinition *argument = &definition->inputs.items[i];
    int position = length_attr(definition, argument);
    if (position >= 0 && !binding->attrs[position].name) {
      open++;
    } else {
      left -= position >= 0 ? argument_length(argument, attrs) : 1;
    }
  }
  return open > 0 && left > 0 ? left / open : 0;
}

static Status infer_type_attr(Binding *binding, int position, int first, int length) {
  const AttrDefinition *wanted = &binding->definition->attrs[position];
  Attr *attr = &binding->attrs[position];
  length = first + length <= binding->input_count ? length : 0;
  if (wanted->is_list) {
    DType *dtypes;
    TRY(ARENA_COPY(binding->arena, &dtypes, binding->input_types + (length ? first : 0), length));
    *attr = attr_types(wanted->name, dtypes, length);
  }
  for (int i = first; i < first + length && !attr->name; i++) {
    if (binding->input_types[i] != DTYPE_INVALID) {
      *attr = attr_type(wanted->name, without_reference(binding->input_types[i]));
    }
  }
  return STATUS_OK;
}

static Status infer_from_inputs(Binding *binding) {
  const OpDefinition *definition = binding->definition;
  int open = open_length(binding);
  int first = 0;
  for (int i = 0; i < definition->inputs.count; i++) {
    const ArgumentDefinition *argument = &definition->inputs.items[i];
    int position = length_attr(definition, argument);
    int length = 1;
    if (position >= 0 && binding->attrs[position].name) {
      length = argument_length(argument, (Attrs){binding->attrs, definition->attr_count});
    } else if (position >= 0) {
      length = open;
    }
    if (argument->count_attr >= 0) {
      binding->attrs[position] = attr_int(definition->attrs[position].name, length);
    }
    if (argument->type_attr >= 0 && !binding->attrs[argument->type_attr].name) {
      TRY(infer_type_attr(binding, argument->type_attr, first, length));
    }
    first += length;
  }
  return STATUS_OK;
}

static bool class_allows(TypeClass allowed, DType dtype) {
  switch (allowed) {
  case CLASS_NUMBER:
    return dtype_is_integer(dtype) || class_allows(CLASS_INEXACT, dtype);
  case CLASS_REAL:
    return dtype_is_integer(dtype) || dtype_is_floating(dtype);
  case CLASS_INEXACT:
    return dtype_is_floating(dtype) || dtype_is_complex(dtype);
  case CLASS_FLOATING:
    return dtype_is_floating(dtype);
  case CLASS_INTEGER:
    return dtype_is_integer(dtype);
  case CLASS_QUANTIZED:
    return dtype_is_quantized(dtype);
  default:
    return true;
  }
}

static Status complete_attr(const AttrDefinition *wanted, Attr *attr) {
  static const char *const classes[] = {
      [CLASS_NUMBER] = "a numeric",    [CLASS_REAL] = "an integer or floating",
      [CLASS_FLOATING] = "a floating", [CLASS_INEXACT] = "a floating or complex",
      [CLASS_INTEGER] = "an integer",  [CLASS_QUANTIZED] = "a quantized",
  };
  if (!attr->name && !wanted->fallback) {
    return status_invalid("attribute '%s' is missing", wanted->name);
  }
  if (!attr->name) {
    *attr = *wanted->fallback;
  }
  if (attr->kind == ATTR_TYPE && !attr->is_list && !class_allows(wanted->allowed, attr->dtype)) {
    return status_invalid("attribute '%s' must be %s type, but is %s", wanted->name,
                          classes[wanted->allowed], dtype_name(attr->dtype));
  }
  return STATUS_OK;
}

static Status check_inputs(Binding *binding, Attrs attrs) {
  Arguments inputs = binding->definition->inputs;
  int expected = arguments_length(inputs, attrs);
  if (binding->input_count != expected) {
    return status_invalid("it takes %d input%s, but has %d", expected, expected == 1 ? "" : "s",
                          binding->input_count);
  }
  for (int i = 0; i < expected; i++) {
    DType given = without_reference(binding->input_types[i]);
    DType wanted = arguments_dtype(inputs, attrs, i);
    if (given != wanted && given != DTYPE_INVALID) {
      int index;
      binding->mistyped = i;
      return status_invalid("input %d (%s) must be %s, but is %s", i,
                            arguments_locate(inputs, attrs, i, &index)->name, dtype_name(wanted),
                            dtype_name(given));
    }
  }
  return STATUS_OK;
}

/* The first input that has the type of an attribute, or -1. */
static int find_input_of_type(const Binding *binding, const Attr *attr) {
  bool is_one_type = attr->name && attr->kind == ATTR_TYPE && !attr->is_list;
  for (int i = 0; is_one_type && i < binding->input_count; i++) {
    if (without_reference(binding->input_types[i]) == attr->dtype) {
      return i;
    }
  }
  return -1;
}

static Status bind_all(Binding *binding, Attrs given, Attrs *out_attrs) {
  const OpDefinition *definition = binding->definition;
  if (binding->input_count > MAX_ARITY) {
    return status_invalid("it has %d inputs; the limit is %d", binding->input_count, MAX_ARITY);
  }
  TRY(ARENA_NEW(binding->arena, &binding->attrs, definition->attr_count));
  for (int i = 0; i < definition->attr_count; i++) {
    const Attr *attr = attrs_find(given, definition->attrs[i].name);
    if (attr) {
      TRY(bind_given(binding->arena, &definition->attrs[i], attr, &binding->attrs[i]));
    }
  }
  TRY(check_counts(binding, definition->inputs));
  TRY(check_counts(binding, definition->outputs));
  if (binding->input_types) {
    TRY(infer_from_inputs(binding));
  }
  for (int i = 0; i < definition->attr_count; i++) {
    Status status = complete_attr(&definition->attrs[i], &binding->attrs[i]);
    if (status) {
      binding->mistyped =
          binding->input_types ? find_input_of_type(binding, &binding->attrs[i]) : -1;
      return status;
    }
  }
  *out_attrs = (Attrs){binding->attrs, definition->attr_count};
  return binding->input_types ? check_inputs(binding, *out_attrs) : STATUS_OK;
}

Status op_bind(Arena *arena, const OpDefinition *definition, Attrs given, const DType *input_types,
               int input_count, Attrs *out_attrs) {
  Binding binding = {arena, definition, NULL, input_types, input_count};
  return bind_all(&binding, given, out_attrs);
}

int op_mistyped_input(const OpDefinition *definition, Attrs given, const DType *input_types,
                      int input_count) {
  Arena scratch = {0};
  Binding binding = {&scratch, definition, NULL, input_types, input_count, .mistyped = -1};
  Attrs attrs;
  status_free(bind_all(&binding, given, &attrs));
  arena_free(&scratch);
  return binding.mistyped;
}

bool op_takes_function(const OpDefinition *definition) {
  for (int i = 0; i < definition->attr_count; i++) {
    if (definition->attrs[i].kind == ATTR_FUNCTION) {
      return true;
    }
  }
  return false;
}
