/* Computes CRC-32C with SSE 4.2 where there is that, and with a table elsewhere. */
#include "compat/files/checkpoint/crc32c.h"

#include <pthread.h>
#include <string.h>

static uint32_t remainders[256];

static void fill_remainders(void) {
  const uint32_t polynomial = 0x82f63b78U;
  for (int byte = 0; byte < COUNT_OF(remainders); byte++) {
    uint32_t remainder = (uint32_t)byte;
    for (int bit = 0; bit < 8; bit++) {
      remainder = remainder >> 1 ^ (remainder & 1 ? polynomial : 0);
    }
    remainders[byte] = remainder;
  }
}

uint32_t crc32c_extend_portably(uint32_t crc, Bytes bytes) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_remainders);
  uint32_t state = ~crc;
  for (size_t i = 0; i < bytes.size; i++) {
    state = state >> 8 ^ remainders[(state ^ (uint8_t)bytes.data[i]) & 0xff];
  }
  return ~state;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t extend_with_sse(uint32_t crc, Bytes bytes) {
  uint64_t state = ~crc;
  size_t done = 0;
  for (uint64_t word; done + sizeof word <= bytes.size; done += sizeof word) {
    memcpy(&word, bytes.data + done, sizeof word);
    state = __builtin_ia32_crc32di(state, word);
  }
  for (; done < bytes.size; done++) {
    state = __builtin_ia32_crc32qi((uint32_t)state, (uint8_t)bytes.data[done]);
  }
  return ~(uint32_t)state;
}
#endif

uint32_t crc32c_extend(uint32_t crc, Bytes bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) {
    return extend_with_sse(crc, bytes);
  }
#endif
  return crc32c_extend_portably(crc, bytes);
}
