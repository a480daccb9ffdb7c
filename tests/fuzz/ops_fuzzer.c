/* Reads its input as a short straight program of any ops, with small and awkward operands.
 *
 * The program runs twice: as it stands, with every shape unknown; and optimised, with what is
 * known of each operand chosen by the input. Where the first succeeds, so must the second, and with
 * the same shapes. That tests each kernel, and each shape rule and rewrite against it. */
#include <math.h>

#include "api/session/pipeline.h"
#include "executor/kernel.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/support/testing.h"

enum { MOST_NODES = 4, MOST_INPUTS = 20, MOST_VALUES = 96, MOST_LISTED = 5 };

typedef struct {
  Bytes bytes; /* What is left of the input. Past its end all is zero. */
  bool knows_shapes;
  Builder builder;
  Shape last_shape;
  Tensor *feeds[MOST_NODES * MOST_INPUTS];
  int feed_count;
  Value values[MOST_VALUES];
  int value_count;
  Tensor *results[MOST_VALUES];
} Trial;

static int choose(Trial *trial, int limit) {
  if (trial->bytes.size == 0) {
    return 0;
  }
  trial->bytes.size--;
  return (uint8_t)*trial->bytes.data++ % limit;
}

static int64_t choose_integer(Trial *trial) {
  static const int64_t integers[] = {1,  0,  2,         1,         0,         2,        3,
                                     -1, 1,  0,         4,         5,         -2,       -3,
                                     17, 70, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
  return integers[choose(trial, COUNT_OF(integers))];
}

static double choose_real(Trial *trial) {
  static const double reals[] = {1, 0.5, 0, -1, 2, 3.25, 0.1, 1e30, -1e30, INFINITY, NAN};
  return reals[choose(trial, COUNT_OF(reals))];
}

static Bytes choose_string(Trial *trial) {
  static const char *const strings[] = {
      "",          "VALID",      "SAME",       "EXPLICIT",     "NCHW",           "REFLECT",
      "SYMMETRIC", "LEFT_RIGHT", "ROW_SPLITS", "VALUE_ROWIDS", "FIRST_DIM_SIZE", "ab,bc->ac",
      "...aa->a",  "a b,c",      "-1.5",       "{} %s",        "IGNORE",         "\xff\xc3"};
  return bytes_of_string(strings[choose(trial, COUNT_OF(strings))]);
}

/* Operands often have to agree, so half the shapes repeat the last one. */
static Shape choose_shape(Trial *trial) {
  static const int64_t sizes[] = {2, 1, 3, 2, 1, 4, 0, 9};
  if (choose(trial, 2)) {
    trial->last_shape.rank = (const int[]){0, 1, 2, 0, 1, 2, 3, 4, 4, 5}[choose(trial, 10)];
    for (int axis = 0; axis < trial->last_shape.rank; axis++) {
      trial->last_shape.dims[axis] = sizes[choose(trial, COUNT_OF(sizes))];
    }
  }
  return trial->last_shape;
}

static DType choose_dtype(Trial *trial, TypeClass allowed) {
  if (choose(trial, 4) != 3) {
    return allowed == CLASS_INTEGER ? DTYPE_INT32 : DTYPE_FLOAT32;
  }
  DType dtype = (DType)choose(trial, DTYPE_COUNT);
  return dtype_size(dtype) > 0 ? dtype : DTYPE_INT64;
}

static Status choose_tensor(Trial *trial, DType dtype, Tensor **out_tensor) {
  Shape shape = choose_shape(trial);
  TRY(tensor_create(dtype, &shape, out_tensor));
  Tensor *tensor = *out_tensor;
  for (int64_t i = 0; i < tensor->count; i++) {
    if (i >= 8) {
      tensor_copy_elements(tensor, i, tensor, i - 7, 1);
    } else if (dtype == DTYPE_STRING) {
      TRY(tensor_set_string(tensor, i, choose_string(trial)));
    } else if (dtype_is_integer(dtype)) {
      tensor_set_integer(tensor, i, choose_integer(trial));
    } else if (!dtype_is_boxed(dtype)) {
      tensor_set_real(tensor, i, choose_real(trial));
    }
  }
  return STATUS_OK;
}

/* Room for an attribute's value. */
typedef union {
  int64_t integers[MOST_LISTED];
  float reals[MOST_LISTED];
  DType dtypes[MOST_LISTED];
  Bytes strings[MOST_LISTED];
  Shape shapes[MOST_LISTED];
} Items;

/* Gives false for a kind that it cannot make. */
static bool choose_item(Trial *trial, const AttrDefinition *definition, Items *items, int i,
                        Attr *attr) {
  switch (definition->kind) {
  case ATTR_INT:
    attr->integer = items->integers[i] = choose_integer(trial);
    return true;
  case ATTR_FLOAT:
    attr->real = items->reals[i] = (float)choose_real(trial);
    return true;
  case ATTR_TYPE:
    attr->dtype = items->dtypes[i] = choose_dtype(trial, definition->allowed);
    return true;
  case ATTR_STRING:
    attr->string = items->strings[i] = choose_string(trial);
    return true;
  case ATTR_SHAPE:
    items->shapes[i] = choose_shape(trial);
    attr->shape = &items->shapes[i];
    return true;
  case ATTR_BOOL:
    attr->flag = choose(trial, 2);
    return !definition->is_list;
  default:
    return false;
  }
}

static bool choose_attr(Trial *trial, const AttrDefinition *definition, Items *items, Attr *attr) {
  *attr = (Attr){definition->name, definition->kind, definition->is_list};
  if (!attr->is_list) {
    return choose_item(trial, definition, items, 0, attr);
  }
  attr->count = (4 + choose(trial, MOST_LISTED + 1)) % (MOST_LISTED + 1); /* As strides have. */
  for (int i = 0; i < attr->count; i++) {
    if (!choose_item(trial, definition, items, i, attr)) {
      return false;
    }
  }
  attr->integers = items->integers; /* Every kind of list starts there. */
  return true;
}

static Status choose_attrs(Trial *trial, const OpDefinition *definition, Attrs *out_attrs) {
  Arena *arena = &trial->builder.library->arena;
  Attr *attrs = NULL;
  Items *items = NULL;
  TRY(ARENA_NEW(arena, &attrs, definition->attr_count));
  TRY(ARENA_NEW(arena, &items, definition->attr_count));
  int count = 0;
  for (int i = 0; i < definition->attr_count; i++) {
    const AttrDefinition *attr = &definition->attrs[i];
    if (strstr(attr->name, "seed")) {
      attrs[count++] = attr_int(attr->name, 7);
    } else if (!attr->fallback || choose(trial, 3) == 2) {
      count += choose_attr(trial, attr, &items[i], &attrs[count]);
    }
  }
  return op_bind(arena, definition, (Attrs){attrs, count}, NULL, 0, out_attrs);
}

/* An earlier value of this type, or a new constant or parameter. */
static Value choose_operand(Trial *trial, DType dtype) {
  Builder *builder = &trial->builder;
  int skipped = choose(trial, dtype == DTYPE_VARIANT || dtype == DTYPE_RESOURCE ? 2 : 5);
  for (int i = trial->value_count - 1; i >= 0; i--) {
    if (value_dtype(trial->values[i]) == dtype && skipped-- == 0) {
      return trial->values[i];
    }
  }
  Tensor *tensor = NULL;
  Status status = choose_tensor(trial, dtype, &tensor);
  if (tensor) {
    builder_check(builder, arena_adopt_tensor(&builder->library->arena, tensor));
  }
  if (!builder_check(builder, status)) {
    return NO_VALUE;
  }
  int knowledge = choose(trial, 8);
  if (trial->knows_shapes && knowledge < 3 && !dtype_is_boxed(dtype)) {
    return build_constant(builder, tensor);
  }
  Type type = trial->knows_shapes ? type_of_tensor(tensor) : type_unknown_shape(dtype);
  if (knowledge > 5 && type.shape.rank > 0) {
    type.shape.dims[knowledge == 6 ? 0 : type.shape.rank - 1] = UNKNOWN;
  }
  trial->feeds[trial->feed_count++] = tensor;
  return builder_parameter(builder, &type);
}

static bool is_plain_op(const OpDefinition *definition) {
  if (definition->form == FORM_COMPOSITE) {
    return true;
  }
  return definition->form == FORM_PRIMITIVE && kernel_find(definition->op);
}

static void add_node(Trial *trial) {
  int high = choose(trial, 256);
  const OpDefinition *definition =
      op_definition((Op)((high * 256 + choose(trial, 256)) % OP_COUNT));
  Attrs attrs = NO_ATTRS;
  if (!is_plain_op(definition) || !succeeded(choose_attrs(trial, definition, &attrs))) {
    return;
  }
  int count = arguments_length(definition->inputs, attrs);
  if (count > MOST_INPUTS ||
      arguments_length(definition->outputs, attrs) > MOST_VALUES - trial->value_count) {
    return;
  }
  Value inputs[MOST_INPUTS];
  for (int i = 0; i < count; i++) {
    inputs[i] = choose_operand(trial, arguments_dtype(definition->inputs, attrs, i));
  }
  Node *node = build_node(&trial->builder, definition->op, (Values){inputs, count}, attrs);
  for (int i = 0; node && i < node->output_count; i++) {
    trial->values[trial->value_count++] = node_output(node, i);
  }
}

static Status compile_and_run(Trial *trial, Function *function, State *state) {
  Pipeline pipeline = {function->library, function};
  TRY(trial->knows_shapes ? pipeline_optimize(&pipeline) : STATUS_OK);
  Program *program = NULL;
  TRY(pipeline_finish(&pipeline, state, &(CompileOptions){.threads = 1}, &program));
  RunOptions limits = {.time_limit = 0.2, .memory_limit = 2 << 20};
  Status status = program_run(program, &limits, trial->feeds, trial->results);
  program_free(program);
  return status;
}

static Status run_trial(Trial *trial) {
  Library *library = NULL;
  TRY(library_create(&library));
  builder_begin(&trial->builder, library, "fuzzed");
  for (int i = 0; i < MOST_NODES && trial->bytes.size > 0; i++) {
    add_node(trial);
  }
  Function *function = NULL;
  State *state = NULL;
  Status status =
      builder_finish(&trial->builder, (Values){trial->values, trial->value_count}, &function);
  status = status ? status : state_create(&(Host){0}, &state);
  status = status ? status : compile_and_run(trial, function, state);
  state_free(state);
  library_free(library);
  return status;
}

static void compare(const Trial *plain, const Trial *optimised, Status status) {
  if (status_code(status) == CODE_RESOURCE_EXHAUSTED ||
      status_code(status) == CODE_DEADLINE_EXCEEDED) {
    return;
  }
  /* A composite checks what it knows of its operands' shapes, and broadcasts where it knows
   * nothing.
   */
  if (strstr(status_message(status), "(EnsureShape)")) {
    return;
  }
  if (status) {
    report_finding("only the optimised program fails: %s", status_message(status));
  }
  for (int i = 0; i < plain->value_count; i++) {
    if (!shape_equal(&plain->results[i]->shape, &optimised->results[i]->shape)) {
      report_finding("result %d is %s, but %s when optimised", i,
                     shape_text(&plain->results[i]->shape).text,
                     shape_text(&optimised->results[i]->shape).text);
    }
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Trial plain = {{(const char *)data, size}};
  Trial optimised = {plain.bytes, .knows_shapes = true};
  bool plain_runs = succeeded(run_trial(&plain));
  Status status = run_trial(&optimised);
  if (plain_runs) {
    compare(&plain, &optimised, status);
  }
  succeeded(status);
  for (int i = 0; i < MOST_VALUES; i++) {
    tensor_release(plain.results[i]);
    tensor_release(optimised.results[i]);
  }
  return 0;
}
