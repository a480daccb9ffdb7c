/* Parses the rows of the op table into definitions.
 *
 * A row is parsed when it is first used, so start-up pays only for the ops of the model. The
 * results live in static pools that are sized from the table, so that no look-up can fail. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "functions/ops/op.h"
#include "functions/ops/rules.h"

typedef struct {
  const char *name;
  OpForm form;
  const char *inputs;
  const char *outputs;
  const char *attrs;
  Traits traits; /* With the effects. */
  ShapeRule *shape_rule;
  Expansion *expansion;
  Op modern; /* For a border op. */
} Row;

static const Row rows[OP_COUNT] = {
#define OP(name, inputs, outputs, attrs, traits, rule)                                             \
  {#name, FORM_PRIMITIVE, inputs, outputs, attrs, traits, rule},
#define COMPOSITE(name, inputs, outputs, attrs, traits, expansion)                                 \
  {#name, FORM_COMPOSITE, inputs, outputs, attrs, traits, NULL, expansion},
#define BORDER(name, inputs, outputs, attrs, twin)                                                 \
  {#name, FORM_BORDER, inputs, outputs, attrs, .modern = OP_##twin},
#define INTERNAL(name, inputs, outputs, attrs, traits, rule)                                       \
  {"_" #name, FORM_INTERNAL, inputs, outputs, attrs, traits, rule},
#include "functions/ops/ops.def"
};

/* No field of a row needs more than BYTES_PER_CHARACTER for each character of its text. */
enum { BYTES_PER_CHARACTER = 24, NAME_SLOTS = 4096 };
typedef struct {
#define OP(name, inputs, outputs, attrs, ...) char name##_text[sizeof(inputs outputs attrs) + 4];
#define COMPOSITE OP
#define BORDER OP
#define INTERNAL OP
#include "functions/ops/ops.def"
} AllText;
static_assert(NAME_SLOTS >= 2 * OP_COUNT, "the index by name must stay sparse");
static_assert((unsigned)ALL_EFFECTS < TRANSFORMS, "effects and traits share one column");

static max_align_t pool[sizeof(AllText) * BYTES_PER_CHARACTER / sizeof(max_align_t)];
static size_t pool_used;
static OpDefinition definitions[OP_COUNT];
static atomic_bool is_parsed[OP_COUNT];
static pthread_mutex_t parsing = PTHREAD_MUTEX_INITIALIZER;

static uint16_t by_name[NAME_SLOTS]; /* An op plus one, or zero. */
static pthread_once_t indexing = PTHREAD_ONCE_INIT;

static void *take(size_t size) {
  void *bytes = (char *)pool + pool_used;
  pool_used += (size + 7) / 8 * 8;
  assert(pool_used <= sizeof pool);
  return bytes;
}

/* Moves the cursor to the first of `stops`, or to the end, and gives what it passed. */
static Bytes scan_until(const char **cursor, const char *stops) {
  Bytes word = {*cursor, strcspn(*cursor, stops)};
  *cursor += word.size;
  return word;
}

static bool skip(const char **cursor, const char *text) {
  bool is_there = strncmp(*cursor, text, strlen(text)) == 0;
  *cursor += is_there ? strlen(text) : 0;
  return is_there;
}

static const char *scan_name(const char **cursor) {
  *cursor += strspn(*cursor, " ");
  Bytes word = scan_until(cursor, ":");
  skip(cursor, ":");
  return memcpy(take(word.size + 1), word.data, word.size);
}

static int count_fields(const char *text) {
  int count = 0;
  bool is_quoted = false;
  for (; *text; text++) {
    is_quoted ^= *text == '\'';
    count += *text == ':' && !is_quoted;
  }
  return count;
}

/* strtod would follow the host program's locale. */
static float scan_real(const char **cursor) {
  char *end;
  double sign = skip(cursor, "-") ? -1 : 1;
  double digits = (double)strtoll(*cursor, &end, 10);
  long exponent = 0;
  if (*end == '.') {
    for (end++; *end >= '0' && *end <= '9'; end++, exponent--) {
      digits = 10 * digits + (*end - '0');
    }
  }
  if (*end == 'e') {
    exponent += strtol(end + 1, &end, 10);
  }
  *cursor = end;
  if (skip(cursor, "inf")) {
    return (float)sign * __builtin_inff();
  }
  return (float)(sign * digits * __builtin_pow(10, (double)exponent));
}

static int64_t scan_integer(const char **cursor) {
  char *end;
  int64_t value = strtoll(*cursor, &end, 10);
  *cursor = end;
  return value;
}

static void scan_integers(const char **cursor, Attr *attr) {
  skip(cursor, "[");
  int64_t *values = take(strcspn(*cursor, "]") * sizeof *values);
  while (!skip(cursor, "]")) {
    values[attr->count++] = scan_integer(cursor);
    skip(cursor, ",");
  }
  attr->integers = values;
}

static Bytes scan_quoted(const char **cursor) {
  skip(cursor, "'");
  Bytes text = scan_until(cursor, "'");
  skip(cursor, "'");
  return (Bytes){memcpy(take(text.size + 1), text.data, text.size), text.size};
}

static const Attr *scan_default(const char **cursor, const AttrDefinition *definition) {
  static const Shape unknown = {.rank = UNKNOWN};
  static const Shape scalar = {.rank = 0};
  Attr *attr = take(sizeof *attr);
  *attr = (Attr){definition->name, definition->kind, definition->is_list};
  if (attr->is_list) {
    scan_integers(cursor, attr); /* Lists of other kinds default only to the empty one. */
  } else if (attr->kind == ATTR_STRING) {
    attr->string = scan_quoted(cursor);
  } else if (attr->kind == ATTR_INT) {
    attr->integer = scan_integer(cursor);
  } else if (attr->kind == ATTR_FLOAT) {
    attr->real = scan_real(cursor);
  } else if (attr->kind == ATTR_BOOL) {
    attr->flag = bytes_equal_string(scan_until(cursor, " "), "true");
  } else if (attr->kind == ATTR_SHAPE) {
    attr->shape = bytes_equal_string(scan_until(cursor, " "), "?") ? &unknown : &scalar;
  } else {
    Bytes name = scan_until(cursor, " ");
    attr->dtype = dtype_from_name(name.data, name.size);
  }
  return attr;
}

static void scan_attr(const char **cursor, AttrDefinition *definition) {
  static const AttrDefinition kinds[] = {
      {"type", ATTR_TYPE},
      {"number", ATTR_TYPE, .allowed = CLASS_NUMBER},
      {"real", ATTR_TYPE, .allowed = CLASS_REAL},
      {"inexact", ATTR_TYPE, .allowed = CLASS_INEXACT},
      {"floating", ATTR_TYPE, .allowed = CLASS_FLOATING},
      {"integer", ATTR_TYPE, .allowed = CLASS_INTEGER},
      {"quantized", ATTR_TYPE, .allowed = CLASS_QUANTIZED},
      {"int", ATTR_INT},
      {"float", ATTR_FLOAT},
      {"bool", ATTR_BOOL},
      {"string", ATTR_STRING},
      {"shape", ATTR_SHAPE},
      {"tensor", ATTR_TENSOR},
      {"func", ATTR_FUNCTION},
  };
  const char *name = scan_name(cursor);
  Bytes kind = scan_until(cursor, "[= ");
  for (int i = 0; i < COUNT_OF(kinds); i++) {
    if (bytes_equal_string(kind, kinds[i].name)) {
      *definition = kinds[i];
    }
  }
  assert(definition->kind != ATTR_NONE);
  definition->name = name;
  definition->is_list = skip(cursor, "[]");
  definition->fallback = skip(cursor, "=") ? scan_default(cursor, definition) : NULL;
}

static int attr_position(const OpDefinition *definition, Bytes name) {
  for (int i = 0; i < definition->attr_count; i++) {
    if (bytes_equal_string(name, definition->attrs[i].name)) {
      return i;
    }
  }
  return -1;
}

static Arguments parse_arguments(const OpDefinition *definition, const char *text) {
  int count = count_fields(text);
  ArgumentDefinition *items = take((size_t)count * sizeof *items);
  for (ArgumentDefinition *argument = items; argument < items + count; argument++) {
    argument->name = scan_name(&text);
    argument->is_reference = skip(&text, "&");
    argument->count_attr = -1;
    Bytes type = scan_until(&text, "* ");
    if (skip(&text, "*")) {
      argument->count_attr = attr_position(definition, type);
      type = scan_until(&text, " ");
    }
    argument->type_attr = attr_position(definition, type);
    if (argument->type_attr < 0) {
      argument->dtype = dtype_from_name(type.data, type.size);
      assert(argument->dtype != DTYPE_INVALID);
    }
  }
  return (Arguments){items, count};
}

static void parse_row(Op op) {
  const Row *row = &rows[op];
  OpDefinition *definition = &definitions[op];
  *definition = (OpDefinition){op, row->name, row->form, row->traits & ALL_EFFECTS};
  definition->shape_rule = row->shape_rule;
  definition->expansion = row->expansion;
  definition->attr_count = count_fields(row->attrs);
  AttrDefinition *attrs = take((size_t)definition->attr_count * sizeof *attrs);
  const char *cursor = row->attrs;
  for (int i = 0; i < definition->attr_count; i++) {
    scan_attr(&cursor, &attrs[i]);
  }
  definition->attrs = attrs;
  definition->inputs = parse_arguments(definition, row->inputs);
  definition->outputs = parse_arguments(definition, row->outputs);
}

const OpDefinition *op_definition(Op op) {
  if (!atomic_load_explicit(&is_parsed[op], memory_order_acquire)) {
    pthread_mutex_lock(&parsing);
    if (!atomic_load_explicit(&is_parsed[op], memory_order_relaxed)) {
      parse_row(op);
      atomic_store_explicit(&is_parsed[op], true, memory_order_release);
    }
    pthread_mutex_unlock(&parsing);
  }
  return &definitions[op];
}

const char *op_name(Op op) {
  return rows[op].name;
}

Op op_modern(Op op) {
  return rows[op].form == FORM_BORDER ? rows[op].modern : op;
}

bool op_has(Op op, Traits traits) {
  return rows[op].traits & traits;
}

/* The slot that holds the name, or the empty one where it belongs. */
static uint16_t *name_slot(const char *name) {
  size_t at = hash_bytes(0, name, strlen(name)) % NAME_SLOTS;
  while (by_name[at] && strcmp(rows[by_name[at] - 1].name, name) != 0) {
    at = (at + 1) % NAME_SLOTS;
  }
  return &by_name[at];
}

static void index_names(void) {
  for (int op = 0; op < OP_COUNT; op++) {
    *name_slot(rows[op].name) = (uint16_t)(op + 1);
  }
}

const OpDefinition *op_find(const char *name) {
  pthread_once(&indexing, index_names);
  int found = *name_slot(name);
  return found ? op_definition((Op)(found - 1)) : NULL;
}
