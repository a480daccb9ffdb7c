/* SHA-256, as in FIPS 180-4. A model chooses the numbers in its generated code, so the name under
 * which that is cached must be one that it cannot steer onto another program's. */
#ifndef WHORL_EXECUTOR_NATIVE_SHA256_H
#define WHORL_EXECUTOR_NATIVE_SHA256_H

#include "functions/support/memory.h"

enum { DIGEST_LENGTH = 64 };

typedef struct {
  char text[DIGEST_LENGTH + 1]; /* In lower-case hexadecimal. */
} Digest;

Digest sha256(Bytes message);

#endif
