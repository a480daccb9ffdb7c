/* The names of the variables are the standard's. */
#include "executor/native/sha256.h"

#include <stdio.h>
#include <string.h>

enum { BLOCK_BYTES = 64, ROUNDS = 64, LENGTH_BYTES = 8 };

/* The fractions of the square roots and of the cube roots of the first primes. */
static const uint32_t INITIAL_STATE[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                          0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
static const uint32_t ROUND_CONSTANTS[ROUNDS] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotate(uint32_t word, int distance) {
  return word >> distance | word << (32 - distance);
}

static void expand_block(const unsigned char *block, uint32_t *w) {
  for (int t = 0; t < 16; t++, block += 4) {
    w[t] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
  }
  for (int t = 16; t < ROUNDS; t++) {
    uint32_t sigma0 = rotate(w[t - 15], 7) ^ rotate(w[t - 15], 18) ^ w[t - 15] >> 3;
    uint32_t sigma1 = rotate(w[t - 2], 17) ^ rotate(w[t - 2], 19) ^ w[t - 2] >> 10;
    w[t] = sigma1 + w[t - 7] + sigma0 + w[t - 16];
  }
}

static void absorb_block(uint32_t *state, const unsigned char *block) {
  uint32_t w[ROUNDS];
  expand_block(block, w);
  /* Each round's working variables, a to h, start one place before those of the last. */
  uint32_t history[ROUNDS + 8];
  memcpy(history + ROUNDS, state, sizeof INITIAL_STATE);
  for (int t = 0; t < ROUNDS; t++) {
    uint32_t *v = history + ROUNDS - t;
    uint32_t choice = (v[4] & v[5]) ^ (~v[4] & v[6]);
    uint32_t majority = (v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]);
    uint32_t sum0 = rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22);
    uint32_t sum1 = rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25);
    uint32_t t1 = v[7] + sum1 + choice + ROUND_CONSTANTS[t] + w[t];
    v[3] += t1;
    v[-1] = t1 + sum0 + majority;
  }
  for (int i = 0; i < 8; i++) {
    state[i] += history[i];
  }
}

Digest sha256(Bytes message) {
  uint32_t state[8];
  memcpy(state, INITIAL_STATE, sizeof state);
  size_t left = message.size % BLOCK_BYTES;
  for (size_t done = 0; done < message.size - left; done += BLOCK_BYTES) {
    absorb_block(state, (const unsigned char *)message.data + done);
  }
  unsigned char tail[2 * BLOCK_BYTES] = {0};
  size_t tail_size = left + LENGTH_BYTES < BLOCK_BYTES ? BLOCK_BYTES : 2 * BLOCK_BYTES;
  memcpy(tail, message.data + message.size - left, left);
  tail[left] = 0x80;
  for (int i = 0; i < LENGTH_BYTES; i++) {
    tail[tail_size - 1 - i] = (unsigned char)((uint64_t)message.size * 8 >> (8 * i));
  }
  for (size_t done = 0; done < tail_size; done += BLOCK_BYTES) {
    absorb_block(state, tail + done);
  }
  Digest digest;
  for (int i = 0; i < 8; i++) {
    snprintf(digest.text + 8 * i, sizeof digest.text - 8 * i, "%08x", (unsigned)state[i]);
  }
  return digest;
}
