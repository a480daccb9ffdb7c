/* Copies into generated C the definitions that it needs from the library's own headers.
 * cmake/NativeHeaders.cmake lists those headers. */
#ifndef WHORL_EXECUTOR_NATIVE_EXCERPTS_H
#define WHORL_EXECUTOR_NATIVE_EXCERPTS_H

#include "functions/support/buffer.h"

/* Appends each definition that `code` names, and those that they name, in the headers' order. */
MUST_CHECK Status print_excerpts(Buffer *buffer, Bytes code);

#endif
