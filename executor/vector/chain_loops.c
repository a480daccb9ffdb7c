/* The machine that runs chains. It is compiled once for each width of its accumulator. */
#include "executor/vector/chain_loops.h"

#include "executor/vector/registers.h"

enum { WIDE = 8, NARROW = 4 }; /* Registers in the accumulator. */

/* The elements that one run of the chain covers: `width` registers, or `part` of a single one. */
typedef struct {
  int64_t start;
  int width;
  int part;
} Strip;

SPECIALIZED Register load(const char *slot, Strip strip, int index) {
  const float *first = (const float *)slot + strip.start;
  return strip.width == 1 ? register_load_some(first, strip.part)
                          : register_load(first + (int64_t)index * REGISTER_FLOATS);
}

SPECIALIZED void store(char *slot, Strip strip, int index, Register value) {
  float *first = (float *)slot + strip.start;
  if (strip.width == 1) {
    register_store_some(first, value, strip.part);
  } else {
    register_store(first + (int64_t)index * REGISTER_FLOATS, value);
  }
}

#define HANDLER(code, first, second, ...)                                                          \
  case code:                                                                                       \
    UNROLLED for (int i = 0; i < strip.width; i++) {                                               \
      Register x = first;                                                                          \
      Register y __attribute__((unused)) = second;                                                 \
      values[i] = __VA_ARGS__;                                                                     \
    }                                                                                              \
    break;
#define RUN load(slot, strip, i)
#define ONE register_splat(*(const float *)slot)

/* NOLINTNEXTLINE(readability-function-size): the accumulator must stay in registers. */
SPECIALIZED void run_strip(const Link *link, char *const *slots, Strip strip) {
  Register values[WIDE] = {{0}};
  for (;; link++) {
    char *slot = slots[link->slot];
    switch (link->code) {
    case LINK_FORMS *LINK_END:
      return;
    case LINK_FORMS *LINK_STORE:
      UNROLLED for (int i = 0; i < strip.width; i++) {
        store(slot, strip, i, values[i]);
      }
      break;
      HANDLER(LINK_FORMS * LINK_LOAD, RUN, x, x)
      HANDLER(LINK_FORMS * LINK_LOAD + LINK_UNIFORM, ONE, x, x)
#define UNARY_LINK(op, ...) HANDLER(LINK_FORMS *LINK_##op, values[i], x, __VA_ARGS__)
#define BINARY_LINK(op, ...)                                                                       \
  HANDLER(LINK_FORMS *LINK_##op, values[i], RUN, __VA_ARGS__)                                      \
  HANDLER(LINK_FORMS *LINK_##op + LINK_UNIFORM, values[i], ONE, __VA_ARGS__)                       \
  HANDLER(LINK_FORMS *LINK_##op + LINK_REVERSED, RUN, values[i], __VA_ARGS__)                      \
  HANDLER(LINK_FORMS *LINK_##op + LINK_REVERSED + LINK_UNIFORM, ONE, values[i], __VA_ARGS__)
#include "executor/vector/chain_links.def"
    default:
      __builtin_unreachable();
    }
  }
}

static void run(const Link *chain, char *const *slots, int64_t count) {
  int64_t start = 0;
  for (; count - start >= WIDE * REGISTER_FLOATS; start += WIDE * REGISTER_FLOATS) {
    run_strip(chain, slots, (Strip){start, WIDE});
  }
  if (count - start >= NARROW * REGISTER_FLOATS) {
    run_strip(chain, slots, (Strip){start, NARROW});
    start += NARROW * REGISTER_FLOATS;
  }
  for (; start < count; start += REGISTER_FLOATS) {
    run_strip(chain, slots, (Strip){start, 1, (int)(count - start)});
  }
}

const ChainLoops VECTOR_NAME(chain_loops) = {run};
