/* The inner loops of float32 pools. Each handles one window, all channels at once. */
#ifndef WHORL_EXECUTOR_VECTOR_POOL_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_POOL_LOOPS_H

#include <stdint.h>

#include "executor/vector/isa.h"

/* The pixels of a window that lie inside the image: at least one. Steps are in elements. */
typedef struct {
  int64_t counts[3];
  int64_t steps[3];
  int64_t channels;
} Patch;

typedef struct {
  /* A NaN anywhere gives NaN. */
  void (*maximum)(const Patch *patch, const float *corner, float *out);
  void (*average)(const Patch *patch, const float *corner, float *out);
  /* Adds each gradient to the first pixel that holds the maximum. */
  void (*route)(const Patch *patch, const float *corner, const float *gradient, float *out_corner);
  /* Shares each gradient among all the pixels. */
  void (*spread)(const Patch *patch, const float *gradient, float *out_corner);
} PoolLoops;
VECTOR_DECLARE(PoolLoops, pool_loops);

static inline int64_t patch_size(const Patch *patch) {
  return patch->counts[0] * patch->counts[1] * patch->counts[2];
}

/* A walk over a patch's pixels: `PatchCursor at = {0}; do { ... } while (patch_next(patch, &at));`
 */
typedef struct {
  int64_t offset;
  int64_t indices[3];
} PatchCursor;

static inline __attribute__((always_inline)) bool patch_next(const Patch *patch, PatchCursor *at) {
#pragma GCC unroll 3
  for (int axis = 2; axis >= 0; axis--) {
    if (++at->indices[axis] < patch->counts[axis]) {
      at->offset += patch->steps[axis];
      return true;
    }
    at->offset -= (at->indices[axis] - 1) * patch->steps[axis];
    at->indices[axis] = 0;
  }
  return false;
}

#endif
