/* Prints loops as structured C.
 *
 * The compiler's jumps always nest, so each range of instructions is a block. Register N becomes
 * the variable vN. The frame's registers see a scalar only at the loop's two ends, and around the
 * instructions on tensors, which are handed back to the interpreter a row at a time. */
#include "executor/native/printer.h"

enum { MOST_OPS_NAMED = 4 };

static void print_block(Printer *printer, int begin, int end);

Buffer *start_line(Printer *printer) {
  buffer_format(printer->text, "%*s", 2 * printer->depth, "");
  return printer->text;
}

void print_line(Printer *printer, const char *format, ...) {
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
  return type ? type : "address";
}

static Term declaration_of(const Printer *printer, int32_t index) {
  const char *type = c_type(printer->procedure->dtypes.items[index]);
  return type ? term_format("%s v%d", type, index) : term_format("void *v%d", index);
}

static bool has_literal(const Printer *printer, int32_t index, Term *out_term) {
  const Procedure *procedure = printer->procedure;
  return printer->uses[index].write_count == 0 &&
         find_literal(procedure->dtypes.items[index], &procedure->initial.items[index], out_term);
}

Term value_of(const Printer *printer, int32_t index) {
  Term literal;
  return has_literal(printer, index, &literal) ? literal : term_format("v%d", index);
}

Term target_of(const Printer *printer, int32_t index) {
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

/* Whether the instruction makes sure of a unique tensor, which as a rule is there already. */
static bool is_claim(Opcode opcode) {
  return opcode == DO_RENEW || opcode == DO_OWN;
}

/* A row ends before an instruction that may box a scalar which the row itself has made. */
static int end_of_row(const Printer *printer, int begin, int end) {
  bool has_output = false;
  for (int position = begin; position < end; position++) {
    const Instruction *at = &printer->code[position];
    if (!is_on_tensors(at->opcode) || is_claim(at->opcode) ||
        (has_output && at->opcode == DO_BOX)) {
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

static Term row_of(const Printer *printer, const Instruction *at, Opcode access, int size) {
  if (access == DO_PUSH || access == DO_POP) {
    return term_format("row_%s(v%d, %d)", access == DO_PUSH ? "pushed" : "popped", at->b, size);
  }
  Term index = value_of(printer, at->c);
  return access == DO_GET ? term_format("row_at(v%d, %s, %d)", at->b, index.text, size)
                          : term_format("row_to_set(v%d, %s, %d, %s)", at->b, index.text, size,
                                        at->flag ? "true" : "false");
}

static int print_list_access(Printer *printer, int position) {
  const Instruction *at = &printer->code[position];
  bool stores = at->opcode == DO_PUSH || at->opcode == DO_SET;
  Term row = row_of(printer, at, at->opcode, at->size);
  Term scalar = address_of(printer, at->opcode == DO_PUSH ? at->c : at->a);
  print_line(printer, "if (UNLIKELY(!try_copy(%s, %s, %d))) {", stores ? row.text : scalar.text,
             stores ? scalar.text : row.text, at->size);
  print_nested(printer, position + 1, position + at->jump);
  print_line(printer, "}");
  return position + at->jump;
}

/* Whether the instructions from `position` to `end` are one branch. */
static bool is_whole_branch(const Printer *printer, int position, int end) {
  const Instruction *at = &printer->code[position];
  return position < end && is_test(at->opcode) &&
         position + at->jump - 1 + at[at->jump - 1].jump == end;
}

static int print_branch(Printer *printer, int position) {
  int first_else = position + printer->code[position].jump - 1;
  int end = first_else + printer->code[first_else].jump;
  for (const char *opening = "if"; is_whole_branch(printer, position, end); opening = "} else if") {
    const Instruction *at = &printer->code[position];
    if (at->opcode == DO_IF) {
      print_line(printer, at->flag ? "%s (LIKELY(%s)) {" : "%s (%s) {", opening,
                 value_of(printer, at->b).text);
    } else if (at->opcode == DO_IF_EQUAL) {
      print_line(printer, "%s (%s == %d) {", opening, value_of(printer, at->b).text, at->c);
    } else {
      Term row = row_of(printer, at, at->opcode - (DO_IF_PUSH - DO_PUSH), at->d);
      print_line(printer, "%s (LIKELY(v%d = %s)) {", opening, at->a, row.text);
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
  case DO_NEST:
    return print_nests(printer, position, end);
  case DO_LOOP:
    return print_inner_loop(printer, position);
  case DO_EXIT_UNLESS:
    print_exit(printer, at);
    return position + 1;
  case DO_REPEAT:
    print_line(printer, "POLL(%d, %d);", position, at->c);
    return position + 1;
  case DO_PUSH:
  case DO_POP:
  case DO_GET:
  case DO_SET:
    return print_list_access(printer, position);
  case DO_RENEW:
  case DO_OWN:
    print_line(printer, "if (UNLIKELY(!is_own(r[%d]))) RUN(%d, 1);", at->a, position);
    return position + 1;
  default:
    if (is_test(at->opcode)) {
      return print_branch(printer, position);
    }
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

bool is_shared(const Printer *printer, int32_t index) {
  const RegisterUse *use = &printer->uses[index];
  return use->first < printer->begin || use->last >= printer->end || use->write_count == 0;
}

static void declare(Printer *printer, int32_t index) {
  bool is_address = printer->procedure->dtypes.items[index] == DTYPE_INVALID;
  Term literal;
  if (has_literal(printer, index, &literal)) {
    printer->roles[index] = LITERAL;
  } else if (is_shared(printer, index)) {
    printer->roles[index] = VARIABLE;
    print_line(printer, "%s = r[%d].%s;", declaration_of(printer, index).text, index,
               member_of(printer, index));
  } else if (printer->uses[index].write_count == 1 && !is_address) {
    printer->roles[index] = TEMPORARY;
  } else {
    printer->roles[index] = VARIABLE;
    print_line(printer, "%s = 0;", declaration_of(printer, index).text);
  }
}

/* Slots and constant tensors are declared when a nest first names them. */
static void print_declarations(Printer *printer) {
  for (int position = printer->begin; position < printer->end; position++) {
    ScalarOperands operands = scalar_operands(&printer->code[position]);
    int32_t all[] = {operands.read[0], operands.read[1], operands.read[2], operands.written};
    for (int i = 0; i < COUNT_OF(all); i++) {
      if (all[i] != 0 && printer->roles[all[i]] == UNSEEN && !printer->slots[all[i]]) {
        declare(printer, all[i]);
      }
    }
    printer->is_pending[operands.written] =
        operands.written && is_shared(printer, operands.written);
  }
}

static void print_stores(Printer *printer) {
  for (int position = printer->begin; position < printer->end; position++) {
    int32_t index = scalar_operands(&printer->code[position]).written;
    if (printer->is_pending[index] && printer->slots[index]) {
      print_slot_store(printer, index);
    } else if (printer->is_pending[index]) {
      print_line(printer, "r[%d].%s = v%d;", index, member_of(printer, index), index);
    }
    printer->is_pending[index] = false;
  }
}

/* Clearing the whole table for each of many loops would take quadratic time. */
static void forget_roles(Printer *printer) {
  for (const Instruction *at = printer->code + printer->begin; at < printer->code + printer->end;
       at++) {
    int32_t all[] = {at->a, at->b, at->c, at->d};
    for (int i = 0; i < COUNT_OF(all); i++) {
      if (all[i] > 0 && all[i] < printer->procedure->initial.count) {
        printer->roles[all[i]] = UNSEEN;
      }
    }
  }
}

static void append_part(Source *source, Buffer *part) {
  buffer_append_string(&source->functions, buffer_string(part));
  source_check(source, buffer_status(part));
  buffer_free(part);
}

static void print_function(Printer *printer, int begin) {
  Source *source = printer->source;
  Instruction *loop = &printer->procedure->code.items[begin];
  printer->begin = begin;
  printer->end = begin + loop->jump;
  printer->stack_bytes = 0;
  printer->text = &printer->head;
  print_line(printer, "Status loop_%d(Register *r, const LoopHost *host) {", source->loops.count);
  printer->depth++;
  print_line(printer, "Status status;");
  print_line(printer, "i64 fuel = FULL_FUEL;");
  print_declarations(printer);
  printer->text = &printer->body;
  print_loop(printer, begin);
  print_stores(printer);
  print_line(printer, "return 0;");
  printer->depth--;
  print_line(printer, "}\n");
  append_part(source, &printer->head);
  append_part(source, &printer->body);
  forget_roles(printer);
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
  source_check(source, ARENA_NEW(arena, &printer.slots, procedure->initial.count));
  for (int i = 0; i < procedure->slots.count && !source->status; i++) {
    printer.slots[procedure->slots.items[i].index] = &procedure->slots.items[i];
  }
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
