/* Applies an element program to whole tensors, block by block. */
#ifndef WHORL_EXECUTOR_ELEMENTS_BLOCK_LOOP_H
#define WHORL_EXECUTOR_ELEMENTS_BLOCK_LOOP_H

#include "executor/elements/walk.h"

/* `data` holds the inputs' first elements, then the outputs'. A sum is written as a double. */
void block_loop_run(const ElementProgram *program, const Walk *walk, char *const *data);

#endif
