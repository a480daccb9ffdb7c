/* The result of anything that can fail: nothing on success, else a code and a message that
 * gathers notes as it travels up. Whoever receives a failure returns it or frees it. */
#ifndef WHORL_FUNCTIONS_SUPPORT_STATUS_H
#define WHORL_FUNCTIONS_SUPPORT_STATUS_H

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The numbers are TensorFlow's, so that they cross its C API unchanged. */
typedef enum {
  CODE_OK = 0,
  CODE_CANCELLED = 1,
  CODE_INVALID_ARGUMENT = 3,
  CODE_DEADLINE_EXCEEDED = 4,
  CODE_NOT_FOUND = 5,
  CODE_ALREADY_EXISTS = 6,
  CODE_PERMISSION_DENIED = 7,
  CODE_RESOURCE_EXHAUSTED = 8,
  CODE_FAILED_PRECONDITION = 9,
  CODE_OUT_OF_RANGE = 11,
  CODE_UNIMPLEMENTED = 12,
  CODE_INTERNAL = 13,
  CODE_UNAVAILABLE = 14,
  CODE_DATA_LOSS = 15,
} StatusCode;

typedef struct Failure *Status;

#define STATUS_OK ((Status)NULL)

/* Returns from the calling function if `expression` fails. */
#define TRY(expression)                                                                            \
  do {                                                                                             \
    Status tried = (expression);                                                                   \
    if (__builtin_expect(tried != STATUS_OK, 0)) {                                                 \
      return tried;                                                                                \
    }                                                                                              \
  } while (0)

/* A new failure. The message starts in lower case and has no final stop. */
MUST_CHECK PRINTF_LIKE(2) __attribute__((returns_nonnull, cold)) Status
    status_error(StatusCode code, const char *format, ...);

/* A failure with CODE_INVALID_ARGUMENT, the usual answer to bad input. */
MUST_CHECK PRINTF_LIKE(1) __attribute__((returns_nonnull, cold)) Status
    status_invalid(const char *format, ...);

/* An invalid argument whose fault is in shapes, so that it is worth tracing where they came from.
 */
#define status_misshapen(...) status_about_shapes(status_invalid(__VA_ARGS__))
MUST_CHECK Status status_about_shapes(Status status);

/* The failure for a refused allocation. It allocates nothing itself. */
MUST_CHECK __attribute__((returns_nonnull, cold)) Status status_out_of_memory(void);

/* Adds an indented line of context below the message. Success passes through. */
MUST_CHECK PRINTF_LIKE(2) Status status_note(Status status, const char *format, ...);

/* Puts text and ": " before the message. Success passes through. */
MUST_CHECK PRINTF_LIKE(2) Status status_prefix(Status status, const char *format, ...);

/* Records that the message speaks of a node, named as "node" or "node:0". Success passes through.
 */
MUST_CHECK Status status_mention(Status status, const char *name);

/* For work that goes on after a failure, and is checked once: keeps `status` in `*first` if that
 * holds none yet, and else frees it. Returns whether all is still well. */
bool status_keep_first(Status *first, Status status);

/* A failure of its own with the same code and message. Success passes through. */
MUST_CHECK Status status_copy(Status status);

StatusCode status_code(Status status);
bool status_concerns_shapes(Status status);
bool status_has_notes(Status status);
bool status_mentions(Status status, const char *name);

/* The message with its notes, or "" for success. It lives until `status` changes or is freed. */
const char *status_message(Status status);

/* Accepts success too. */
void status_free(Status status);

#endif
