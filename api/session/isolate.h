/* Shields the library from its caller's floating-point mode, locale and stack size. */
#ifndef WHORL_API_SESSION_ISOLATE_H
#define WHORL_API_SESSION_ISOLATE_H

#include <fenv.h>
#include <locale.h>

#include "functions/support/status.h"

/* What the calling thread had. */
typedef struct {
  fenv_t floating_point;
  locale_t locale;
} Environment;

/* Gives the thread the default floating-point mode and the "C" locale, until it leaves. */
Environment environment_enter(void);
void environment_leave(const Environment *environment);

typedef Status IsolatedWork(void *context);

/* Does `work` in that environment, and on a stack that is deep enough for any pass over a program
 * nested MAX_NESTING deep. It runs on a thread of its own, for which the caller waits. */
MUST_CHECK Status run_isolated(IsolatedWork *work, void *context);

#endif
