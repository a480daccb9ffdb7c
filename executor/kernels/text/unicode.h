/* Unicode's tables of cases, categories and scripts, which come from libunistring. */
#ifndef WHORL_EXECUTOR_KERNELS_TEXT_UNICODE_H
#define WHORL_EXECUTOR_KERNELS_TEXT_UNICODE_H

#include "functions/support/buffer.h"

/* The other functions may be called only once this has succeeded. */
MUST_CHECK Status unicode_load(void);

/* Appends UTF-8 text in upper or in lower case. One character may become several, and what is
 * malformed becomes U+FFFD. */
MUST_CHECK Status unicode_append_cased(Buffer *buffer, Bytes text, bool is_upper);

/* The one character that stands for all cases of this one. */
int32_t unicode_fold(int32_t character);

/* The capital of a folded character, or the character itself. */
int32_t unicode_capital(int32_t character);

/* A script, or else a set of general categories. */
typedef struct {
  const void *script;
  uint32_t categories;
} UnicodeClass;

/* Finds the class of a name such as "L", "Nd" or "Greek". Returns whether there is one. */
bool unicode_class_find(const char *name, UnicodeClass *out_class);

bool unicode_class_has(UnicodeClass characters, int32_t character);

#endif
