/* Uniform and normal numbers, several blocks at a time. */
#ifndef WHORL_EXECUTOR_VECTOR_RANDOM_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_RANDOM_LOOPS_H

#include "executor/kernels/state/philox.h"
#include "executor/vector/isa.h"

typedef struct {
  /* Makes `count` numbers: four floats or two doubles of each block from the counter on. */
  void (*draw)(Philox philox, void *out, int64_t count, bool is_wide, bool is_normal);
  /* The two normal numbers that it makes of two uniform ones. */
  void (*normal_pair)(double x, double y, bool is_wide, double out_pair[2]);
} RandomLoops;
VECTOR_DECLARE(RandomLoops, random_loops);

#endif
