/* Prints loops as structured C.
 *
 * The compiler's jumps always nest, so each range of instructions is a block. Register N becomes
 * the variable vN. The frame's registers see a scalar only at the loop's two ends, and around the
 * instructions on tensors, which are handed back to the interpreter a row at a time. */
#include "executor/machine/uses.h"
#include "executor/native/source.h"

enum { MOST_OPS_NAMED = 4 };

typedef enum {
  UNSEEN,
  LITERAL,
  TEMPORARY, /* Written once, in this loop alone, and declared there. */
  VARIABLE,
} Role;

typedef struct {
  Source *source;
  const Procedure *procedure;
  const Instruction *code;
  RegisterUse *uses;
  uint8_t *roles;   /* By register, for the loop being printed, like the next. */
  bool *is_pending; /* It is written in the loop, needed after it, and not stored yet. */
  int depth;
} Printer;

static void print_block(Printer *printer, int begin, int end);

static Buffer *start_line(Printer *printer) {
  buffer_format(&printer->source->functions, "%*s", 2 * printer->depth, "");
  return &printer->source->functions;
}

PRINTF_LIKE(2) static void print_line(Printer *printer, const char *format, ...) {
  Buffer *buffer = start_line(printer);
  va_list arguments;
  va_start(arguments, format);
  buffer_format_list(buffer, format, arguments);
  va_end(arguments);
  buffer_append_string(buffer, "\n");
}

/* The member of Register that holds it. */
static const char *member_of(const Printer *printer, int32_t index) {
  const char *type = c_type(printer->procedure->dtypes.items[index]);
  return type ? type : "rows";
}

static Term declaration_of(const Printer *printer, int32_t index) {
  const char *type = c_type(printer->procedure->dtypes.items[index]);
  return type ? term_format("%s v%d", type, index) : term_format("ScalarRows *v%d", index);
}

static bool has_literal(const Printer *printer, int32_t index, Term *out_term) {
  const Procedure *procedure = printer->procedure;
  return printer->uses[index].write_count == 0 &&
         find_literal(procedure->dtypes.items[index], &procedure->initial.items[index], out_term);
}

static Term value_of(const Printer *printer, int32_t index) {
  Term literal;
  return has_literal(printer, index, &literal) ? literal : term_format("v%d", index);
}

static Term target_of(const Printer *printer, int32_t index) {
  return printer->roles[index] == TEMPORARY ? declaration_of(printer, index)
                                            : term_format("v%d", index);
}

static void print_guard(Printer *printer, int position) {
  const Instruction *at = &printer->code[position];
  Term operand = value_of(printer, at->c);
  bool is_positive_literal = operand.text[0] >= '1' && operand.text[0] <= '9';
  if (at->flag != GUARD_NONE && !is_positive_literal) {
    print_line(printer, "REQUIRE(%s %s 0, %d);", operand.text,
               at->flag == GUARD_NOT_ZERO ? "!=" : ">=", position);
  }
}

static void print_scalar_instruction(Printer *printer, int position) {
  const Instruction *at = &printer->code[position];
  if (!is_operation(at->opcode)) {
    print_line(printer, "%s = %s;", target_of(printer, at->a).text, value_of(printer, at->b).text);
    return;
  }
  print_guard(printer, position);
  Term operands[] = {value_of(printer, at->b), value_of(printer, at->c), value_of(printer, at->d)};
  Buffer *buffer = start_line(printer);
  buffer_format(buffer, "%s = ", target_of(printer, at->a).text);
  print_operation(printer->source, buffer, at->detail, operands);
  buffer_append_string(buffer, ";\n");
}

/* A row ends before an instruction that may box a scalar which the row itself has made. */
static int end_of_row(const Printer *printer, int begin, int end) {
  bool has_output = false;
  for (int position = begin; position < end; position++) {
    const Instruction *at = &printer->code[position];
    if (!is_on_tensors(at->opcode) || (has_output && at->opcode == DO_BOX)) {
      return position;
    }
    has_output |= scalar_operands(at).written != 0;
  }
  return end;
}

static void print_run(Printer *printer, int begin, int end) {
  Buffer *buffer = start_line(printer);
  buffer_format(buffer, "RUN(%d, %d);", begin, end - begin);
  int count = 0;
  for (int position = begin; position < end; position++) {
    Opcode opcode = printer->code[position].opcode;
    if ((opcode == DO_KERNEL || opcode == DO_PRODUCE || opcode == DO_TASKS) &&
        count++ < MOST_OPS_NAMED) {
      Op op = printer->procedure->locations.items[position].node->op;
      buffer_format(buffer, "%s%s", count == 1 ? " /* " : ", ", op_name(op));
    }
  }
  if (count > MOST_OPS_NAMED) {
    buffer_format(buffer, " and %d more", count - MOST_OPS_NAMED);
  }
  buffer_append_string(buffer, count > 0 ? " */\n" : "\n");
}

static int print_row(Printer *printer, int begin, int block_end) {
  int end = end_of_row(printer, begin, block_end);
  int32_t last_stored = 0;
  for (int position = begin; position < end; position++) {
    int32_t index = scalar_operands(&printer->code[position]).read[0];
    if (index != last_stored && printer->uses[index].write_count > 0) {
      last_stored = index;
      print_line(printer, "r[%d].%s = v%d;", index, member_of(printer, index), index);
    }
  }
  print_run(printer, begin, end);
  for (int position = begin; position < end; position++) {
    int32_t index = scalar_operands(&printer->code[position]).written;
    if (index != 0) {
      print_line(printer, "%s = r[%d].%s;", target_of(printer, index).text, index,
                 member_of(printer, index));
    }
  }
  return end;
}

static void print_nested(Printer *printer, int begin, int end) {
  printer->depth++;
  print_block(printer, begin, end);
  printer->depth--;
}

static Term address_of(const Printer *printer, int32_t index) {
  Term value = value_of(printer, index);
  return printer->roles[index] == LITERAL
             ? term_format("&(%s){%s}", member_of(printer, index), value.text)
             : term_format("&%s", value.text);
}

static int print_list_access(Printer *printer, int position) {
  const Instruction *at = &printer->code[position];
  Buffer *buffer = start_line(printer);
  buffer_append_string(buffer, "if (UNLIKELY(!");
  if (at->opcode == DO_PUSH) {
    buffer_format(buffer, "rows_push(v%d, %s, %d)", at->b, address_of(printer, at->c).text,
                  at->size);
  } else if (at->opcode == DO_POP) {
    buffer_format(buffer, "rows_pop(v%d, &v%d, %d)", at->b, at->a, at->size);
  } else if (at->opcode == DO_GET) {
    buffer_format(buffer, "rows_get(v%d, %s, &v%d, %d)", at->b, value_of(printer, at->c).text,
                  at->a, at->size);
  } else {
    buffer_format(buffer, "rows_set(v%d, %s, %s, %d, %s)", at->b, value_of(printer, at->c).text,
                  address_of(printer, at->a).text, at->size, at->flag ? "true" : "false");
  }
  buffer_append_string(buffer, ")) {\n");
  print_nested(printer, position + 1, position + at->jump);
  print_line(printer, "}");
  return position + at->jump;
}

/* Whether the instructions from `position` to `end` are one branch. */
static bool is_whole_branch(const Printer *printer, int position, int end) {
  const Instruction *at = &printer->code[position];
  return position < end && (at->opcode == DO_IF || at->opcode == DO_IF_EQUAL) &&
         position + at->jump - 1 + at[at->jump - 1].jump == end;
}

static int print_branch(Printer *printer, int position) {
  int first_else = position + printer->code[position].jump - 1;
  int end = first_else + printer->code[first_else].jump;
  for (const char *opening = "if"; is_whole_branch(printer, position, end); opening = "} else if") {
    const Instruction *at = &printer->code[position];
    if (at->opcode == DO_IF) {
      print_line(printer, "%s (%s) {", opening, value_of(printer, at->b).text);
    } else {
      print_line(printer, "%s (%s == %d) {", opening, value_of(printer, at->b).text, at->c);
    }
    print_nested(printer, position + 1, position + at->jump - 1);
    position += at->jump;
  }
  if (position < end) {
    print_line(printer, "} else {");
    print_nested(printer, position, end);
  }
  print_line(printer, "}");
  return end;
}

/* A MARK after the loop reports how often it went round. */
static void print_exit(Printer *printer, const Instruction *at) {
  const Instruction *after = at + at->jump;
  print_line(printer, "if (!%s) {", value_of(printer, at->b).text);
  if (after->opcode == DO_MARK) {
    print_line(printer, "  r[%d].i64 = iteration;", after[-1].a);
  }
  print_line(printer, "  break;");
  print_line(printer, "}");
}

static int print_loop(Printer *printer, int position) {
  int end = position + printer->code[position].jump;
  /* The interpreter may hand an outermost loop over at any of its back edges. */
  Term first = term_format(printer->depth == 1 ? "r[%d].i64" : "0", printer->code[position].a);
  print_line(printer, "for (i64 iteration = %s;; iteration++) {", first.text);
  print_nested(printer, position + 1, end);
  print_line(printer, "}");
  return end;
}

/* The inner loop's iteration hides that of the loop around it, which a failure names too. */
static int print_inner_loop(Printer *printer, int position) {
  const Scope *scope = enclosing_loop(printer->procedure->locations.items[position].scope);
  print_line(printer, "r[%d].i64 = iteration;", scope->counter);
  return print_loop(printer, position);
}

/* Gives the position after the statement. */
static int print_statement(Printer *printer, int position, int end) {
  const Instruction *at = &printer->code[position];
  switch (at->opcode) {
  case DO_IF:
  case DO_IF_EQUAL:
    return print_branch(printer, position);
  case DO_LOOP:
    return print_inner_loop(printer, position);
  case DO_EXIT_UNLESS:
    print_exit(printer, at);
    return position + 1;
  case DO_REPEAT:
    print_line(printer, "POLL(%d);", position);
    return position + 1;
  case DO_PUSH:
  case DO_POP:
  case DO_GET:
  case DO_SET:
    return print_list_access(printer, position);
  default:
    if (is_on_tensors(at->opcode)) {
      return print_row(printer, position, end);
    }
    print_scalar_instruction(printer, position);
    return position + 1;
  }
}

static void print_block(Printer *printer, int begin, int end) {
  for (int position = begin; position < end;) {
    position = print_statement(printer, position, end);
  }
}

static void declare(Printer *printer, int32_t index, int begin, int end) {
  const RegisterUse *use = &printer->uses[index];
  bool is_shared = use->first < begin || use->last >= end || use->write_count == 0;
  Term literal;
  if (has_literal(printer, index, &literal)) {
    printer->roles[index] = LITERAL;
  } else if (!is_shared && use->write_count == 1) {
    printer->roles[index] = TEMPORARY;
  } else if (is_shared) {
    printer->roles[index] = VARIABLE;
    print_line(printer, "%s = r[%d].%s;", declaration_of(printer, index).text, index,
               member_of(printer, index));
  } else {
    printer->roles[index] = VARIABLE;
    print_line(printer, "%s = 0;", declaration_of(printer, index).text);
  }
}

static void print_declarations(Printer *printer, int begin, int end) {
  for (int position = begin; position < end; position++) {
    ScalarOperands operands = scalar_operands(&printer->code[position]);
    int32_t all[] = {operands.read[0], operands.read[1], operands.read[2], operands.written};
    for (int i = 0; i < COUNT_OF(all); i++) {
      if (all[i] != 0 && printer->roles[all[i]] == UNSEEN) {
        declare(printer, all[i], begin, end);
      }
    }
    const RegisterUse *use = &printer->uses[operands.written];
    printer->is_pending[operands.written] = use->first < begin || use->last >= end;
  }
}

/* Also clears the tables for the next loop. */
static void print_stores(Printer *printer, int begin, int end) {
  for (int position = begin; position < end; position++) {
    ScalarOperands operands = scalar_operands(&printer->code[position]);
    int32_t index = operands.written;
    if (printer->is_pending[index]) {
      print_line(printer, "r[%d].%s = v%d;", index, member_of(printer, index), index);
    }
    printer->is_pending[index] = false;
    printer->roles[index] = UNSEEN;
    for (int i = 0; i < COUNT_OF(operands.read); i++) {
      printer->roles[operands.read[i]] = UNSEEN;
    }
  }
}

static void print_function(Printer *printer, int begin) {
  Source *source = printer->source;
  Instruction *loop = &printer->procedure->code.items[begin];
  print_line(printer, "Status loop_%d(Register *r, const LoopHost *host) {", source->loops.count);
  printer->depth++;
  print_line(printer, "Status status;");
  print_line(printer, "i64 fuel = FULL_FUEL;");
  print_declarations(printer, begin, begin + loop->jump);
  print_loop(printer, begin);
  print_stores(printer, begin, begin + loop->jump);
  print_line(printer, "return 0;");
  printer->depth--;
  print_line(printer, "}\n");
  source_check(source, ARRAY_PUSH(&source->arena, &source->loops, loop));
}

/* A call leaves the interpreter's loop for another frame, which C cannot follow. */
static int next_call(const Procedure *procedure, int position) {
  while (position < procedure->code.count && procedure->code.items[position].opcode != DO_CALL) {
    position++;
  }
  return position;
}

void print_loops(Source *source, const Procedure *procedure) {
  Printer printer = {source, procedure, procedure->code.items};
  Arena *arena = &source->arena;
  source_check(source, find_register_uses(arena, procedure, &printer.uses));
  source_check(source, ARENA_NEW(arena, &printer.roles, procedure->initial.count));
  source_check(source, ARENA_NEW(arena, &printer.is_pending, procedure->initial.count));
  int call = -1;
  for (int position = 0; position < procedure->code.count && !source->status;) {
    const Instruction *at = &printer.code[position];
    call = call < position ? next_call(procedure, position) : call;
    if (at->opcode == DO_LOOP && position + at->jump <= call) {
      print_function(&printer, position);
      position += at->jump;
    } else {
      position++;
    }
  }
}
