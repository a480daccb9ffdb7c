/* Turns variables into constants, and makes look-up tables fill themselves. */
#ifndef WHORL_LOWERING_PASSES_FREEZE_H
#define WHORL_LOWERING_PASSES_FREEZE_H

#include "lowering/pass.h"

/* Where the present values come from. The caller releases what these give. */
typedef struct FreezeSource {
  void *context;
  /* The value of the variable that a VarHandleOp declares. */
  Status (*read_variable)(void *context, const Node *handle, Tensor **out_value);
  /* The keys and the values of the table that a node declares. */
  Status (*read_table)(void *context, const Node *handle, Tensor *out_entries[2]);
} FreezeSource;

/* A copy of the program in which each handle of a variable is the variable's value, through loops,
 * branches and calls too. Fails, naming the variable, if the program writes one. The types must be
 * specialised, since they tell which handles are those of variables. */
MUST_CHECK Status freeze_variables(Pipeline *pipeline);

#endif
