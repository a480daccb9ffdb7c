/* Makes a program use its compiled code. */
#ifndef WHORL_EXECUTOR_NATIVE_ATTACH_H
#define WHORL_EXECUTOR_NATIVE_ATTACH_H

#include "executor/native/source.h"

/* `library` was compiled from `source`, and both must last as long as the program. It may be
 * running meanwhile. After a failure it is as it was. */
MUST_CHECK Status native_attach(Source *source, void *library);

#endif
