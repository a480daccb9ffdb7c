/* A float32 softmax in three passes over a row: its maximum, the exponentials and their sum, and
 * the scaling. Lanes past the row's end read as minus infinity, and so add nothing. */
#include "executor/vector/softmax_loops.h"

#include <math.h>

#include "executor/vector/math.h"
#include "executor/vector/registers.h"

SPECIALIZED Register load_logits(const float *logits, int64_t count) {
  if (count >= REGISTER_FLOATS) {
    return register_load(logits);
  }
  RegisterMask lanes;
  UNROLLED for (int i = 0; i < REGISTER_FLOATS; i++) {
    lanes[i] = i;
  }
  return register_select(lanes < (int)count, register_load_part(logits, (int)count),
                         register_splat(-INFINITY));
}

/* A NaN is passed over here, and spreads through the sum. */
static float row_maximum(const float *logits, int64_t classes) {
  Register best = register_splat(-INFINITY);
  for (int64_t i = 0; i < classes; i += REGISTER_FLOATS) {
    Register value = load_logits(logits + i, classes - i);
    best = register_select(value > best, value, best);
  }
  float largest = best[0];
  UNROLLED for (int i = 1; i < REGISTER_FLOATS; i++) {
    largest = best[i] > largest ? best[i] : largest;
  }
  return largest;
}

SPECIALIZED Register register_exp(Register x) {
  float lanes[REGISTER_FLOATS];
  register_store(lanes, x);
#pragma omp simd
  for (int i = 0; i < REGISTER_FLOATS; i++) {
    lanes[i] = exp_f32(lanes[i]);
  }
  return register_load(lanes);
}

static void normalize(const float *logits, float *out, int64_t classes, bool takes_log) {
  float largest = row_maximum(logits, classes);
  Register sums = {0};
  for (int64_t i = 0; i < classes; i += REGISTER_FLOATS) {
    Register shifted = load_logits(logits + i, classes - i) - largest;
    Register power = register_exp(shifted);
    sums += power;
    register_store_some(out + i, takes_log ? shifted : power, classes - i);
  }
  float total = 0;
  UNROLLED for (int i = 0; i < REGISTER_FLOATS; i++) {
    total += sums[i];
  }
  float scale = takes_log ? 1 : 1 / total;
  float shift = takes_log ? logf(total) : 0;
  for (int64_t i = 0; i < classes; i += REGISTER_FLOATS) {
    Register value = register_load_some(out + i, classes - i);
    register_store_some(out + i, value * scale - shift, classes - i);
  }
}

const SoftmaxLoops VECTOR_NAME(softmax_loops) = {normalize};
