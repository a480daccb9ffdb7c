/* What a register holds. Generated C shares this definition. */
#ifndef WHORL_EXECUTOR_MACHINE_REGISTER_H
#define WHORL_EXECUTOR_MACHINE_REGISTER_H

#include "executor/objects/list_rows.h"
#include "executor/vector/math.h"

typedef union {
  f32 f32;
  f64 f64;
  i32 i32;
  i64 i64;
  b8 b8;
  struct Tensor *tensor;
  void *address; /* Of a slot, of a list's ListRows, or of one of those rows. */
} Register;

#endif
