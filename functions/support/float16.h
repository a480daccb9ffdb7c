/* Conversions of the 16-bit floats, rounding to nearest even. They have no branches, so a loop over
 * them vectorises. */
#ifndef WHORL_FUNCTIONS_SUPPORT_FLOAT16_H
#define WHORL_FUNCTIONS_SUPPORT_FLOAT16_H

#include <stdint.h>

typedef union {
  float value;
  uint32_t bits;
} FloatBits;

enum {
  FLOAT16_REBIAS = (127 - 15) << 23, /* The difference of the two exponent biases, in place. */
  FLOAT32_INFINITY = 0x7f800000,
};

/* Drops the low `count` bits, with ties going to the even result. */
static inline uint32_t bits_rounded_off(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static inline float float16_to_float(uint16_t bits) {
  int32_t magnitude = bits & 0x7fff;
  FloatBits subnormal = {(float)magnitude * 0x1p-24F};
  uint32_t other = ((uint32_t)magnitude << 13) + (magnitude < 0x7c00 ? 1 : 2) * FLOAT16_REBIAS;
  return (FloatBits){.bits = (magnitude < 0x0400 ? subnormal.bits : other) | (bits & 0x8000U) << 16}
      .value;
}

/* The last place of a float near a half is that of a subnormal float16. */
static inline uint16_t float16_from_float(float value) {
  uint32_t bits = (FloatBits){value}.bits;
  FloatBits magnitude = {.bits = bits & INT32_MAX};
  uint32_t subnormal = (FloatBits){magnitude.value + 0.5F}.bits - (FloatBits){0.5F}.bits;
  uint32_t normal = bits_rounded_off(magnitude.bits - FLOAT16_REBIAS, 13);
  uint32_t finite = magnitude.value < 0x1p-14F ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
  return (uint16_t)((bits >> 16 & 0x8000) | (magnitude.bits > FLOAT32_INFINITY ? 0x7e00 : finite));
}

static inline float bfloat16_to_float(uint16_t bits) {
  return (FloatBits){.bits = (uint32_t)bits << 16}.value;
}

static inline uint16_t bfloat16_from_float(float value) {
  uint32_t bits = (FloatBits){value}.bits;
  return (uint16_t)((bits & INT32_MAX) > FLOAT32_INFINITY ? 0x7fc0 : bits_rounded_off(bits, 16));
}

#endif
