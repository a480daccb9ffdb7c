/* The other two hashes by which TensorFlow puts strings in buckets. Trained models depend on each
 * bit of them. */
#include "executor/kernels/text/text.h"

enum { WORD = sizeof(uint64_t) };

/* Up to eight bytes, as a little-endian number. */
static uint64_t first_word(Bytes text) {
  uint64_t word = 0;
  for (size_t index = 0; index < text.size && index < WORD; index++) {
    word |= (uint64_t)(uint8_t)text.data[index] << 8 * index;
  }
  return word;
}

uint64_t murmur_hash(Bytes text) {
  const uint64_t factor = UINT64_C(0xc6a4a7935bd1e995);
  uint64_t hash = UINT64_C(0xdecafcaffe) ^ text.size * factor;
  for (; text.size >= WORD; text = bytes_after(text, WORD)) {
    uint64_t word = first_word(text) * factor;
    hash = (hash ^ (word ^ word >> 47) * factor) * factor;
  }
  if (text.size > 0) {
    hash = (hash ^ first_word(text)) * factor;
  }
  hash = (hash ^ hash >> 47) * factor;
  return hash ^ hash >> 47;
}

static uint64_t rotate_left(uint64_t word, int bits) {
  return word << bits | word >> (64 - bits);
}

static void sip_mix(uint64_t *sum, uint64_t *other, int bits) {
  *sum += *other;
  *other = rotate_left(*other, bits) ^ *sum;
}

static void sip_rounds(uint64_t state[4], int count) {
  for (; count > 0; count--) {
    sip_mix(&state[0], &state[1], 13);
    sip_mix(&state[2], &state[3], 16);
    state[0] = rotate_left(state[0], 32);
    sip_mix(&state[0], &state[3], 21);
    sip_mix(&state[2], &state[1], 17);
    state[2] = rotate_left(state[2], 32);
  }
}

static void sip_absorb(uint64_t state[4], uint64_t word) {
  state[3] ^= word;
  sip_rounds(state, 2);
  state[0] ^= word;
}

uint64_t sip_hash(Bytes text, uint64_t first_key, uint64_t second_key) {
  uint64_t state[] = {
      first_key ^ UINT64_C(0x736f6d6570736575), second_key ^ UINT64_C(0x646f72616e646f6d),
      first_key ^ UINT64_C(0x6c7967656e657261), second_key ^ UINT64_C(0x7465646279746573)};
  uint64_t length = (uint64_t)text.size << 56;
  for (; text.size >= WORD; text = bytes_after(text, WORD)) {
    sip_absorb(state, first_word(text));
  }
  sip_absorb(state, length | first_word(text));
  state[2] ^= 0xff;
  sip_rounds(state, 4);
  return state[0] ^ state[1] ^ state[2] ^ state[3];
}
