/* The host may have set a locale with a decimal comma, on which no result may depend. */
#ifndef WHORL_FUNCTIONS_SUPPORT_HOST_PLAIN_LOCALE_H
#define WHORL_FUNCTIONS_SUPPORT_HOST_PLAIN_LOCALE_H

#include <locale.h>

/* The "C" locale, for uselocale or strtod_l. glibc and musl both give a static object for it, so
 * this cannot fail, and there is nothing to free. */
static inline locale_t plain_locale(void) {
  return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

#endif
