/* Applies an element program to whole tensors, block by block. */
#ifndef WHORL_EXECUTOR_ELEMENTS_BLOCK_LOOP_H
#define WHORL_EXECUTOR_ELEMENTS_BLOCK_LOOP_H

#include "executor/elements/walk.h"

/* `data` holds the inputs' first elements, then the outputs', and then for each indexed input, at
 * its number, the int32 numbers of its runs. A transient output needs none. */
typedef struct {
  const ElementProgram *program;
  const Walk *walk;
  char *const *data;
} BlockLoop;

/* For a program with no transient outputs. */
void block_loop_run(const ElementProgram *program, const Walk *walk, char *const *data);

/* About equal parts of the elements, each of which one thread takes in order. */
typedef struct {
  int count;
  int64_t grain; /* Each begins at a multiple of this, which walk_grain divides. */
  /* Gets each block of the outputs, and the position of its first element. */
  void (*take)(void *context, int piece, char *const *outputs, int64_t position, int64_t length);
  void *context;
} Pieces;

void block_loop_run_pieces(const BlockLoop *loop, const Pieces *pieces);

#endif
