/* FarmHash's Fingerprint64. Trained models depend on each bit of it, so nothing here may change.
 * Texts of up to 64 bytes have a formula for each range of lengths; longer ones go by blocks. */
#include <endian.h>

#include "executor/kernels/text/text.h"

static const uint64_t PRIME_0 = UINT64_C(0xc3a5c85c97cb3127);
static const uint64_t PRIME_1 = UINT64_C(0xb492b66fbe98f273);
static const uint64_t PRIME_2 = UINT64_C(0x9ae16a3b2f90404f);

typedef struct {
  uint64_t first;
  uint64_t second;
} Pair;

static uint64_t word_at(const char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return le64toh(word);
}

static uint64_t half_word_at(const char *bytes) {
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  return le32toh(word);
}

static uint64_t rotate(uint64_t word, int bits) {
  return word >> bits | word << (64 - bits);
}

static uint64_t fold(uint64_t word) {
  return word ^ word >> 47;
}

static uint64_t mix(uint64_t x, uint64_t y, uint64_t factor) {
  return fold((y ^ fold((x ^ y) * factor)) * factor) * factor;
}

static uint64_t hash_up_to_16(const char *text, size_t size) {
  uint64_t factor = PRIME_2 + size * 2;
  if (size >= 8) {
    uint64_t head = word_at(text) + PRIME_2;
    uint64_t tail = word_at(text + size - 8);
    return mix(rotate(tail, 37) * factor + head, (rotate(head, 25) + tail) * factor, factor);
  }
  if (size >= 4) {
    return mix(size + (half_word_at(text) << 3), half_word_at(text + size - 4), factor);
  }
  if (size == 0) {
    return PRIME_2;
  }
  const uint8_t *bytes = (const uint8_t *)text;
  uint64_t start = bytes[0] + ((uint64_t)bytes[size / 2] << 8);
  uint64_t end = size + ((uint64_t)bytes[size - 1] << 2);
  return fold(start * PRIME_2 ^ end * PRIME_0) * PRIME_2;
}

static uint64_t hash_up_to_64(const char *text, size_t size) {
  const char *end = text + size;
  uint64_t factor = PRIME_2 + size * 2;
  uint64_t a = word_at(text) * (size <= 32 ? PRIME_1 : PRIME_2);
  uint64_t b = word_at(text + 8);
  uint64_t c = word_at(end - 8) * factor;
  uint64_t outer = rotate(a + b, 43) + rotate(c, 30) + word_at(end - 16) * PRIME_2;
  uint64_t hash = mix(outer, a + rotate(b + PRIME_2, 18) + c, factor);
  if (size <= 32) {
    return hash;
  }
  uint64_t e = word_at(text + 16) * factor;
  uint64_t f = word_at(text + 24);
  uint64_t g = (outer + word_at(end - 32)) * factor;
  uint64_t inner = rotate(e + f, 43) + rotate(g, 30) + (hash + word_at(end - 24)) * factor;
  return mix(inner, e + rotate(f + a, 18) + g, factor);
}

static Pair hash_32(const char *bytes, uint64_t a, uint64_t b) {
  uint64_t start = a + word_at(bytes);
  uint64_t last = word_at(bytes + 24);
  uint64_t sum = start + word_at(bytes + 8) + word_at(bytes + 16);
  return (Pair){sum + last, rotate(b + start + last, 21) + rotate(sum, 44) + start};
}

typedef struct {
  uint64_t x;
  uint64_t y;
  uint64_t z;
  Pair v;
  Pair w;
} Digest;

static void absorb(Digest *digest, const char *block, uint64_t factor, uint64_t weight) {
  Pair v = digest->v;
  Pair w = digest->w;
  uint64_t x = rotate(digest->x + digest->y + v.first + word_at(block + 8), 37) * factor;
  uint64_t y = rotate(digest->y + v.second + word_at(block + 48), 42) * factor;
  uint64_t z = rotate(digest->z + w.first, 33) * factor;
  x ^= w.second * weight;
  y += v.first * weight + word_at(block + 40);
  *digest = (Digest){z, y, x, hash_32(block, v.second * factor, x + w.first),
                     hash_32(block + 32, z + w.second, y + word_at(block + 16))};
}

uint64_t fingerprint(Bytes text) {
  if (text.size <= 64) {
    return (text.size <= 16 ? hash_up_to_16 : hash_up_to_64)(text.data, text.size);
  }
  const uint64_t seed = 81;
  Digest digest = {seed * PRIME_2 + word_at(text.data), seed * PRIME_1 + 113};
  digest.z = fold(digest.y * PRIME_2 + 113) * PRIME_2;
  for (size_t offset = 0; offset + 64 < text.size; offset += 64) {
    absorb(&digest, text.data + offset, PRIME_1, 1);
  }
  uint64_t factor = PRIME_1 + ((digest.z & 0xff) << 1);
  digest.w.first += (text.size - 1) % 64;
  digest.v.first += digest.w.first;
  digest.w.first += digest.v.first;
  absorb(&digest, text.data + text.size - 64, factor, 9);
  return mix(mix(digest.v.first, digest.w.first, factor) + fold(digest.y) * PRIME_0 + digest.z,
             mix(digest.v.second, digest.w.second, factor) + digest.x, factor);
}
