/* Blocks whose counters differ only in the lowest word are independent, so each takes a lane. */
#include "executor/vector/random_loops.h"

static int64_t draw_uniform(Philox philox, float *out, int64_t blocks) {
  uint32_t lowest = (uint32_t)philox.low;
  uint32_t count = blocks < UINT32_MAX - lowest ? (uint32_t)blocks : UINT32_MAX - lowest;
  for (uint32_t block = 0; block < count; block++, out += 4) {
    uint32_t words[] = {lowest + block, (uint32_t)(philox.low >> 32), (uint32_t)philox.high,
                        (uint32_t)(philox.high >> 32)};
    philox_scramble(philox.key, words);
    for (int i = 0; i < 4; i++) {
      out[i] = philox_unit_float(words[i]);
    }
  }
  return count;
}

const RandomLoops VECTOR_NAME(random_loops) = {draw_uniform};
