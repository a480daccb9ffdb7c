/* CRC-32C, the checksum of checkpoints. */
#ifndef WHORL_COMPAT_FILES_CHECKPOINT_CRC32C_H
#define WHORL_COMPAT_FILES_CHECKPOINT_CRC32C_H

#include "functions/support/memory.h"

/* The checksum of what `crc` covers, followed by `bytes`. That of nothing is 0. */
uint32_t crc32c_extend(uint32_t crc, Bytes bytes);

/* The same without the CPU's own instruction. */
uint32_t crc32c_extend_portably(uint32_t crc, Bytes bytes);

/* The form in which files store a checksum. */
static inline uint32_t crc32c_mask(uint32_t crc) {
  return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

#endif
