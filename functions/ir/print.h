/* The IR as text, for those who work on Whorl. */
#ifndef WHORL_FUNCTIONS_IR_PRINT_H
#define WHORL_FUNCTIONS_IR_PRINT_H

#include "functions/ir/ir.h"

/* Appends one function, a node to a line. */
void function_print(Buffer *buffer, const Function *function);

/* Appends `root` and all that it calls. */
MUST_CHECK Status program_print(Buffer *buffer, Function *root);

#endif
