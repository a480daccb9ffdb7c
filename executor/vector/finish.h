/* The last steps of a layer, taken while its sums are still in registers. */
#ifndef WHORL_EXECUTOR_VECTOR_FINISH_H
#define WHORL_EXECUTOR_VECTOR_FINISH_H

#include "executor/vector/product_loops.h"
#include "executor/vector/registers.h"

/* Finishes registers that each hold the columns from `column` on, of which `width` exist. */
SPECIALIZED void finish_registers(const Finish *finish, Register *sums, int count, int64_t column,
                                  int64_t width) {
  if (finish->shift) {
    Register shift = register_load_some(finish->shift + column, width);
    UNROLLED for (int i = 0; i < count; i++) {
      sums[i] += shift;
    }
  }
  if (finish->scale) {
    Register scale = register_load_some(finish->scale + column, width);
    UNROLLED for (int i = 0; i < count; i++) {
      sums[i] *= scale;
    }
  }
  if (finish->bias) {
    Register bias = register_load_some(finish->bias + column, width);
    UNROLLED for (int i = 0; i < count; i++) {
      sums[i] += bias;
    }
  }
  if (finish->ceiling > 0) {
    Register ceiling = register_splat(finish->ceiling);
    UNROLLED for (int i = 0; i < count; i++) {
      sums[i] = register_clamp(sums[i], register_splat(0), ceiling);
    }
  }
}

#endif
