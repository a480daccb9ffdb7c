/* Where the results of a step go. Each function reports its own failure. */
#ifndef WHORL_CLI_RESULTS_H
#define WHORL_CLI_RESULTS_H

#include "arguments.h"
#include "terminal.h"

/* Prints one line, for people or as a JSON object. */
bool print_result(const char *name, const whorl_tensor *tensor, bool as_json);

/* Prints or writes each --fetch among `words`, from the step that they filled. */
bool deliver_results(const whorl_step *step, const Arguments *words, bool as_json);

#endif
