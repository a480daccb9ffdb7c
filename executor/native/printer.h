/* What the printers of loops and of nests share. */
#ifndef WHORL_EXECUTOR_NATIVE_PRINTER_H
#define WHORL_EXECUTOR_NATIVE_PRINTER_H

#include "executor/machine/uses.h"
#include "executor/native/source.h"

/* What a register is to the loop that is being printed. */
typedef enum {
  UNSEEN,
  LITERAL,
  TEMPORARY, /* Written once, in this loop alone, and declared there. */
  VARIABLE,
  LOCAL_ARRAY, /* A slot whose elements are copied to the stack. */
  FRAME_ARRAY, /* A slot that stays in the frame, or a constant tensor. */
} Role;

typedef struct {
  Source *source;
  const Procedure *procedure;
  const Instruction *code;
  RegisterUse *uses;
  const Slot **slots; /* By register, like the next two; NULL for one that is no slot. */
  uint8_t *roles;
  bool *is_pending; /* It is written in the loop, needed after it, and not stored yet. */

  /* Of the outermost loop that is being printed. */
  int begin;
  int end;
  int64_t stack_bytes;
  Buffer head; /* Its declarations. */
  Buffer body;

  Buffer *text; /* Where lines go. */
  int depth;
} Printer;

/* print_loops.c */

Buffer *start_line(Printer *printer);
PRINTF_LIKE(2) void print_line(Printer *printer, const char *format, ...);

/* A scalar register as an operand, and as the left side of an assignment. */
Term value_of(const Printer *printer, int32_t index);
Term target_of(const Printer *printer, int32_t index);

/* Whether the loop's caller sees the register. */
bool is_shared(const Printer *printer, int32_t index);

/* print_nests.c */

/* Prints the nest at `position`, and in the same loops those after it that can share them. Gives
 * the position after the last. */
int print_nests(Printer *printer, int position, int end);

/* Copies a slot back to the frame, if the loop has worked on a copy. */
void print_slot_store(Printer *printer, int32_t index);

#endif
