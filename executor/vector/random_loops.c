/* Blocks whose counters differ only in their low half are independent, so each takes a lane. */
#include "executor/vector/random_loops.h"

#include "executor/vector/philox_lanes.h"

/* A chunk is always drawn whole, so that no loop has a remainder to do one by one. */
enum { CHUNK_BLOCKS = 16, CHUNK_WORDS = 2 * CHUNK_BLOCKS };

/* The halves of the next blocks, in order. */
ALWAYS_INLINE void draw_chunk(Philox philox, u64 *bits) {
  u64 lows[PHILOX_LANES];
  u64 highs[PHILOX_LANES];
  WordLanes keys[PHILOX_VECTORS];
  for (int v = 0; v < PHILOX_VECTORS; v++) {
    keys[v] = (WordLanes){0} + philox.key;
  }
  for (int first = 0; first < CHUNK_BLOCKS; first += PHILOX_LANES) {
    for (int i = 0; i < PHILOX_LANES; i++) {
      lows[i] = philox.low + (u64)(first + i);
      highs[i] = philox.high + (lows[i] < philox.low);
    }
    PhiloxLanes lanes;
    __builtin_memcpy(lanes.low, lows, sizeof lows);
    __builtin_memcpy(lanes.high, highs, sizeof highs);
    philox_scramble_lanes(keys, &lanes);
    __builtin_memcpy(lows, lanes.low, sizeof lows);
    __builtin_memcpy(highs, lanes.high, sizeof highs);
    for (int i = 0; i < PHILOX_LANES; i++, bits += 2) {
      bits[0] = lows[i];
      bits[1] = highs[i];
    }
  }
}

static void transform_floats(const u64 *bits, f32 *out, bool is_normal) {
  if (is_normal) {
    for (int64_t i = 0; i < CHUNK_WORDS; i++) {
      f32 x = unit_float((u32)bits[i]);
      f32 y = unit_float((u32)(bits[i] >> 32));
      out[2 * i] = normal_f32(x, y, 0);
      out[2 * i + 1] = normal_f32(x, y, 1);
    }
    return;
  }
  for (int64_t i = 0; i < CHUNK_WORDS; i++) {
    out[2 * i] = unit_float((u32)bits[i]);
    out[2 * i + 1] = unit_float((u32)(bits[i] >> 32));
  }
}

static void transform_doubles(const u64 *bits, f64 *out, bool is_normal) {
  if (is_normal) {
    for (int64_t i = 0; i < CHUNK_BLOCKS; i++) {
      out[2 * i] = normal_f64(unit_double(bits[2 * i]), unit_double(bits[2 * i + 1]), 0);
      out[2 * i + 1] = normal_f64(unit_double(bits[2 * i]), unit_double(bits[2 * i + 1]), 1);
    }
    return;
  }
  for (int64_t i = 0; i < CHUNK_WORDS; i++) {
    out[i] = unit_double(bits[i]);
  }
}

static void draw(Philox philox, void *out, int64_t count, bool is_wide, bool is_normal) {
  u64 bits[CHUNK_WORDS];
  union {
    f32 floats[2 * CHUNK_WORDS];
    f64 doubles[CHUNK_WORDS];
  } spare;
  char *at = out;
  for (int64_t left = count * (is_wide ? 8 : 4); left > 0; left -= sizeof bits, at += sizeof bits) {
    void *target = left < (int64_t)sizeof bits ? (void *)&spare : at;
    draw_chunk(philox, bits);
    philox_skip(&philox, CHUNK_BLOCKS);
    if (is_wide) {
      transform_doubles(bits, target, is_normal);
    } else {
      transform_floats(bits, target, is_normal);
    }
    if (target == &spare) {
      __builtin_memcpy(at, &spare, (size_t)left);
      return;
    }
  }
}

static void normal_pair(double x, double y, bool is_wide, double out_pair[2]) {
  for (u32 which = 0; which < 2; which++) {
    out_pair[which] = is_wide ? normal_f64(x, y, which) : normal_f32((f32)x, (f32)y, which);
  }
}

const RandomLoops VECTOR_NAME(random_loops) = {draw, normal_pair};
