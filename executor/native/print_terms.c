/* Prints types, literals and operations. An operation's C is its row of operations.def. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "executor/native/source.h"

const char *c_type(DType dtype) {
  switch (dtype) {
  case DTYPE_FLOAT32:
    return "f32";
  case DTYPE_FLOAT64:
    return "f64";
  case DTYPE_INT32:
    return "i32";
  case DTYPE_INT64:
    return "i64";
  case DTYPE_UINT64:
    return "u64";
  case DTYPE_BOOL:
    return "b8";
  case DTYPE_COMPLEX128:
    return "c128";
  default:
    return NULL;
  }
}

Term term_format(const char *format, ...) {
  Term term;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(term.text, sizeof term.text, format, arguments);
  va_end(arguments);
  return term;
}

/* Six digits, or as many more as it takes to read the same number back. */
static Term real_literal(double value, bool is_single) {
  Term digits = {0};
  for (int precision = 6; precision <= 17; precision++) {
    digits = term_format("%.*g", precision, value);
    if ((is_single ? strtof(digits.text, NULL) : strtod(digits.text, NULL)) == value) {
      break;
    }
  }
  return term_format("%s%s%s", digits.text, strpbrk(digits.text, ".e") ? "" : ".0",
                     is_single ? "f" : "");
}

/* The lowest integers have none, and a run takes a subnormal for zero where a compiler does not. */
bool find_literal(DType dtype, const Register *value, Term *out_term) {
  switch (dtype) {
  case DTYPE_FLOAT32:
    *out_term = real_literal(value->f32, true);
    return isnormal(value->f32) || (uint32_t)value->i32 << 1 == 0;
  case DTYPE_FLOAT64:
    *out_term = real_literal(value->f64, false);
    return isnormal(value->f64) || (uint64_t)value->i64 << 1 == 0;
  case DTYPE_INT32:
    *out_term = term_format("%" PRId32, value->i32);
    return value->i32 != INT32_MIN;
  case DTYPE_INT64:
    *out_term = term_format("%" PRId64, value->i64);
    return value->i64 != INT64_MIN;
  case DTYPE_BOOL:
    *out_term = term_format("%s", value->b8 ? "true" : "false");
    return true;
  default:
    return false;
  }
}

/* Whether it is one operator on its operands. Those that act on integers cannot overflow, so they
 * mean the same on a literal of a narrower type. */
static bool is_plain(const char *expression) {
  return strlen(expression) <= strlen("x ? y : z") &&
         strspn(expression, "xyz +-*/<>=!&|^~?:") == strlen(expression);
}

static void print_spelled_out(Buffer *buffer, const char *expression, const Term *operands) {
  for (const char *next = expression; *next; next++) {
    if (*next < 'x' || *next > 'z') {
      buffer_append(buffer, next, 1);
      continue;
    }
    const char *operand = operands[*next - 'x'].text;
    bool needs_parentheses = operand[0] == '-' && next > expression && next[-1] != ' ';
    buffer_format(buffer, needs_parentheses ? "(%s)" : "%s", operand);
  }
}

static void print_name(Buffer *buffer, const Operation *operation) {
  if (operation->op == OP_Cast) {
    buffer_format(buffer, "%s_from_%s", c_type(operation->result), c_type(operation->operand));
  } else {
    buffer_format(buffer, "%s_%s", op_name(operation->op), c_type(operation->operand));
  }
}

static void define_operation(Source *source, const Operation *operation) {
  if (table_get(&source->defined, KEY_OF(operation))) {
    return;
  }
  source_check(source,
               table_set_copy(&source->arena, &source->defined, KEY_OF(operation), operation));
  Buffer *buffer = &source->operations;
  buffer_format(buffer, "ALWAYS_INLINE %s ", c_type(operation->result));
  print_name(buffer, operation);
  for (int i = 0; i < operation->arity; i++) {
    DType dtype = operation->op == OP_SelectV2 && i == 0 ? DTYPE_BOOL : operation->operand;
    buffer_format(buffer, "%s%s %c", i == 0 ? "(" : ", ", c_type(dtype), 'x' + i);
  }
  buffer_format(buffer, ") {\n  return %s;\n}\n\n", operation->expression);
}

void print_operation(Source *source, Buffer *buffer, const Operation *operation,
                     const Term *operands) {
  if (is_plain(operation->expression)) {
    print_spelled_out(buffer, operation->expression, operands);
    return;
  }
  define_operation(source, operation);
  print_name(buffer, operation);
  for (int i = 0; i < operation->arity; i++) {
    buffer_format(buffer, "%s%s", i == 0 ? "(" : ", ", operands[i].text);
  }
  buffer_append_string(buffer, ")");
}
