/* A float32 softmax in three passes over a row: its maximum, the exponentials and their sum, and
 * the scaling. Lanes past the row's end read as minus infinity, and so add nothing.
 * Rows that are too short for that go side by side, one in each lane. */
#include "executor/vector/softmax_loops.h"

#include <math.h>

#include "executor/vector/math.h"
#include "executor/vector/registers.h"

/* Rows go side by side if they are very short, or short and many. */
enum { VERY_FEW_CLASSES = 6, FEW_CLASSES = 20, SIDE_ROWS = 64 };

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
  float lanes[REGISTER_FLOATS];
  register_store(lanes, best);
  UNROLLED for (int half = REGISTER_FLOATS / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; i++) {
      lanes[i] = lanes[i + half] > lanes[i] ? lanes[i + half] : lanes[i];
    }
  }
  return lanes[0];
}

SPECIALIZED float sum_of_lanes(Register sums) {
  float lanes[REGISTER_FLOATS];
  register_store(lanes, sums);
  UNROLLED for (int half = REGISTER_FLOATS / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; i++) {
      lanes[i] += lanes[i + half];
    }
  }
  return lanes[0];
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

static void normalize_row(const float *logits, float *out, int64_t classes, bool takes_log) {
  float largest = row_maximum(logits, classes);
  Register sums = {0};
  for (int64_t i = 0; i < classes; i += REGISTER_FLOATS) {
    Register shifted = load_logits(logits + i, classes - i) - largest;
    Register power = register_exp(shifted);
    sums += power;
    register_store_some(out + i, takes_log ? shifted : power, classes - i);
  }
  float total = sum_of_lanes(sums);
  float scale = takes_log ? 1 : 1 / total;
  float shift = takes_log ? logf(total) : 0;
  for (int64_t i = 0; i < classes; i += REGISTER_FLOATS) {
    Register value = register_load_some(out + i, classes - i);
    register_store_some(out + i, value * scale - shift, classes - i);
  }
}

SPECIALIZED Register register_log(Register x) {
  float lanes[REGISTER_FLOATS];
  register_store(lanes, x);
#pragma omp simd
  for (int i = 0; i < REGISTER_FLOATS; i++) {
    lanes[i] = log_f32(lanes[i]);
  }
  return register_load(lanes);
}

/* For at most SIDE_ROWS rows of FEW_CLASSES. So many hide the latency of each step. */
static void normalize_side_by_side(const float *logits, float *out, int rows, int classes,
                                   bool takes_log) {
  float lanes[FEW_CLASSES][SIDE_ROWS];
  float largest[SIDE_ROWS];
  float totals[SIDE_ROWS] = {0};
  int width = (rows + REGISTER_FLOATS - 1) & -REGISTER_FLOATS;
  for (int j = 0; j < classes; j++) {
    for (int i = 0; i < rows; i++) {
      lanes[j][i] = logits[i * classes + j];
    }
    for (int i = rows; i < width; i++) {
      lanes[j][i] = 0;
    }
  }
  for (int i = 0; i < width; i += REGISTER_FLOATS) {
    Register best = register_splat(-INFINITY);
    for (int j = 0; j < classes; j++) {
      Register value = register_load(lanes[j] + i);
      best = register_select(value > best, value, best);
    }
    register_store(largest + i, best);
  }
  for (int j = 0; j < classes; j++) {
    for (int i = 0; i < width; i += REGISTER_FLOATS) {
      Register shifted = register_load(lanes[j] + i) - register_load(largest + i);
      Register power = register_exp(shifted);
      register_store(totals + i, register_load(totals + i) + power);
      register_store(lanes[j] + i, takes_log ? shifted : power);
    }
  }
  for (int i = 0; i < width; i += REGISTER_FLOATS) {
    Register scale = 1 / (takes_log ? register_splat(1) : register_load(totals + i));
    Register shift = takes_log ? register_log(register_load(totals + i)) : register_splat(0);
    for (int j = 0; j < classes; j++) {
      register_store(lanes[j] + i, register_load(lanes[j] + i) * scale - shift);
    }
  }
  for (int j = 0; j < classes; j++) {
    for (int i = 0; i < rows; i++) {
      out[i * classes + j] = lanes[j][i];
    }
  }
}

static void normalize(const float *logits, float *out, int64_t rows, int64_t classes,
                      bool takes_log) {
  if (classes > (rows < REGISTER_FLOATS ? VERY_FEW_CLASSES : FEW_CLASSES)) {
    for (int64_t row = 0; row < rows; row++) {
      normalize_row(logits + row * classes, out + row * classes, classes, takes_log);
    }
    return;
  }
  for (int64_t row = 0; row < rows; row += SIDE_ROWS) {
    int count = rows - row < SIDE_ROWS ? (int)(rows - row) : SIDE_ROWS;
    normalize_side_by_side(logits + row * classes, out + row * classes, count, (int)classes,
                           takes_log);
  }
}

const SoftmaxLoops VECTOR_NAME(softmax_loops) = {normalize};
