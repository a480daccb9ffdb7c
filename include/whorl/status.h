/* Failures, and the few things that belong to no object. */
#ifndef WHORL_STATUS_H
#define WHORL_STATUS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A failure: a code and a message. NULL is success. The receiver frees it. */
typedef struct whorl_status whorl_status;

/* The codes. Their numbers are TensorFlow's. */
enum {
  WHORL_OK = 0,
  WHORL_CANCELLED = 1,
  WHORL_INVALID_ARGUMENT = 3,
  WHORL_DEADLINE_EXCEEDED = 4,
  WHORL_NOT_FOUND = 5,
  WHORL_ALREADY_EXISTS = 6,
  WHORL_PERMISSION_DENIED = 7,
  WHORL_RESOURCE_EXHAUSTED = 8,
  WHORL_FAILED_PRECONDITION = 9,
  WHORL_OUT_OF_RANGE = 11,
  WHORL_UNIMPLEMENTED = 12,
  WHORL_INTERNAL = 13,
  WHORL_UNAVAILABLE = 14,
  WHORL_DATA_LOSS = 15
};

int32_t whorl_status_code(const whorl_status *status);

/* One or more lines with no final line end, or "" for success. It lives as long as the status. */
const char *whorl_status_message(const whorl_status *status);

void whorl_status_free(whorl_status *status);

/* Frees text or bytes that the library handed over through a `char **` argument. */
void whorl_text_free(char *text);

/* The library's version, such as "0.1.0". */
const char *whorl_version(void);

#ifdef __cplusplus
}
#endif

#endif
