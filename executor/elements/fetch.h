/* Brings together the elements of one block of an input that is not dense. */
#ifndef WHORL_EXECUTOR_ELEMENTS_FETCH_H
#define WHORL_EXECUTOR_ELEMENTS_FETCH_H

#include "executor/elements/walk.h"

/* Where a block is. The last index is its first column. */
typedef struct {
  int64_t position;
  int64_t length;
  int64_t end; /* Of the last block. */
  int64_t indices[MAX_RANK];
} Block;

/* An input that has to be looked up for each block. */
typedef struct {
  const Access *access;
  char *data;
  int64_t size; /* Of an element. */
  char *buffer;
  int slot;
  const int32_t *runs; /* Which of its runs an indexed input reads. */
} Scattered;

/* Gives the block where it lies, if that is in one piece, and else in the input's buffer. */
char *fetch_block(const Scattered *input, const Walk *walk, const Block *block);

#endif
