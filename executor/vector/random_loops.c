/* Blocks whose counters differ only in their low half are independent, so each takes a lane. */
#include "executor/vector/random_loops.h"

#include "executor/vector/philox_lanes.h"

enum { CHUNK_BLOCKS = 64 };

/* The halves of the next `count` blocks in order, and perhaps of a few more. */
ALWAYS_INLINE void draw_chunk(Philox philox, int64_t count, u64 *bits) {
  u64 lows[PHILOX_LANES];
  u64 highs[PHILOX_LANES];
  WordLanes keys[PHILOX_VECTORS];
  for (int v = 0; v < PHILOX_VECTORS; v++) {
    keys[v] = (WordLanes){0} + philox.key;
  }
  for (int first = 0; first < count; first += PHILOX_LANES) {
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

static void transform_floats(const u64 *bits, f32 *out, int64_t pairs, bool is_normal) {
  if (is_normal) {
    for (int64_t i = 0; i < pairs; i++) {
      f32 x = unit_float((u32)bits[i]);
      f32 y = unit_float((u32)(bits[i] >> 32));
      out[2 * i] = normal_f32(x, y, 0);
      out[2 * i + 1] = normal_f32(x, y, 1);
    }
    return;
  }
  for (int64_t i = 0; i < pairs; i++) {
    out[2 * i] = unit_float((u32)bits[i]);
    out[2 * i + 1] = unit_float((u32)(bits[i] >> 32));
  }
}

static void transform_doubles(const u64 *bits, f64 *out, int64_t pairs, bool is_normal) {
  if (is_normal) {
    for (int64_t i = 0; i < pairs; i++) {
      out[2 * i] = normal_f64(unit_double(bits[2 * i]), unit_double(bits[2 * i + 1]), 0);
      out[2 * i + 1] = normal_f64(unit_double(bits[2 * i]), unit_double(bits[2 * i + 1]), 1);
    }
    return;
  }
  for (int64_t i = 0; i < 2 * pairs; i++) {
    out[i] = unit_double(bits[i]);
  }
}

static void draw_blocks(Philox philox, void *out, int64_t blocks, bool is_wide, bool is_normal) {
  u64 bits[2 * CHUNK_BLOCKS];
  for (int64_t first = 0; first < blocks; first += CHUNK_BLOCKS) {
    int64_t count = blocks - first < CHUNK_BLOCKS ? blocks - first : CHUNK_BLOCKS;
    draw_chunk(philox, count, bits);
    philox_skip(&philox, CHUNK_BLOCKS);
    if (is_wide) {
      transform_doubles(bits, (f64 *)out + 2 * first, count, is_normal);
    } else {
      transform_floats(bits, (f32 *)out + 4 * first, 2 * count, is_normal);
    }
  }
}

static void normal_pair(double x, double y, bool is_wide, double out_pair[2]) {
  for (u32 which = 0; which < 2; which++) {
    out_pair[which] = is_wide ? normal_f64(x, y, which) : normal_f32((f32)x, (f32)y, which);
  }
}

const RandomLoops VECTOR_NAME(random_loops) = {draw_blocks, normal_pair};
