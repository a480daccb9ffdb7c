/* Runs commands as a user would. */
#ifndef WHORL_TESTS_SUPPORT_SHELL_H
#define WHORL_TESTS_SUPPORT_SHELL_H

#include "functions/support/buffer.h"

/* Appends what a script writes to standard output. Gives its exit status, or -1 after a signal. */
int run_shell(const char *script, Buffer *output);

#endif
