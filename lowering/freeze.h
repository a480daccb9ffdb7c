/* Turns variables into constants. */
#ifndef WHORL_LOWERING_FREEZE_H
#define WHORL_LOWERING_FREEZE_H

#include "functions/ir.h"

/* Gives the value of the variable that a VarHandleOp declares, for the caller to release. */
typedef Status VariableReader(void *context, const Node *handle, Tensor **out_value);

/* A copy of the program in which each handle of a variable is the variable's value, through loops,
 * branches and calls too. Fails, naming the variable, if the program writes one. The types must be
 * specialised, since they tell which handles are those of variables. */
MUST_CHECK Status freeze_variables(Function *root, VariableReader *read, void *context,
                                   Function **out_root);

#endif
