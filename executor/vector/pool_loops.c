/* Float32 pools. A register of channels at a time walks over the window's pixels. */
#include "executor/vector/pool_loops.h"

#include "executor/vector/registers.h"

SPECIALIZED Register largest(const Patch *patch, const float *corner, int64_t count) {
  Register best = register_load_some(corner, count);
  for (PatchCursor at = {0}; patch_next(patch, &at);) {
    Register value = register_load_some(corner + at.offset, count);
    best = register_select((value > best) | register_is_nan(value), value, best);
  }
  return best;
}

static void maximum(const Patch *patch, const float *corner, float *out) {
  for (int64_t channel = 0; channel < patch->channels; channel += REGISTER_FLOATS) {
    int64_t count = patch->channels - channel;
    register_store_some(out + channel, largest(patch, corner + channel, count), count);
  }
}

static void average(const Patch *patch, const float *corner, float *out) {
  float size = (float)patch_size(patch);
  for (int64_t channel = 0; channel < patch->channels; channel += REGISTER_FLOATS) {
    int64_t count = patch->channels - channel;
    Register sum = {0};
    PatchCursor at = {0};
    do {
      sum += register_load_some(corner + at.offset + channel, count);
    } while (patch_next(patch, &at));
    register_store_some(out + channel, sum / size, count);
  }
}

static void route(const Patch *patch, const float *corner, const float *gradient,
                  float *out_corner) {
  const Register zero = {0};
  for (int64_t channel = 0; channel < patch->channels; channel += REGISTER_FLOATS) {
    int64_t count = patch->channels - channel;
    Register best = largest(patch, corner + channel, count);
    Register unplaced = register_load_some(gradient + channel, count);
    PatchCursor at = {0};
    do {
      Register value = register_load_some(corner + at.offset + channel, count);
      RegisterMask wins = (value == best) | register_is_nan(value);
      float *out = out_corner + at.offset + channel;
      Register sum = register_load_some(out, count) + register_select(wins, unplaced, zero);
      register_store_some(out, sum, count);
      unplaced = register_select(wins, zero, unplaced);
    } while (patch_next(patch, &at));
  }
}

static void spread(const Patch *patch, const float *gradient, float *out_corner) {
  float size = (float)patch_size(patch);
  for (int64_t channel = 0; channel < patch->channels; channel += REGISTER_FLOATS) {
    int64_t count = patch->channels - channel;
    Register share = register_load_some(gradient + channel, count) / size;
    PatchCursor at = {0};
    do {
      float *out = out_corner + at.offset + channel;
      register_store_some(out, register_load_some(out, count) + share, count);
    } while (patch_next(patch, &at));
  }
}

const PoolLoops VECTOR_NAME(pool_loops) = {maximum, average, route, spread};
