/* whorl check: a model's problems, without running it. */
#include <stdio.h>
#include <stdlib.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl check MODEL [--fetch NAME]...\n"
    "\n"
    "Lists all that would keep a model from running, without running it: ops that Whorl lacks,\n"
    "types and shapes that do not fit, and loops that are wired wrongly. The exit status is 1 if\n"
    "there is any.\n"
    "\n"
    "Examples:\n"
    "  whorl check model.pb\n"
    "  whorl check model.meta --fetch logits --fetch train\n"
    "\n"
    "Options:\n"
    "  --fetch NAME  check only what these tensors or nodes need\n";

static bool check(const Arguments *arguments, whorl_graph *graph) {
  Texts names = option_texts(arguments, OPTION_FETCH);
  whorl_status *status = whorl_graph_check(graph, names.items, names.count);
  free(names.items);
  /* A training graph often has summaries and queues that nobody means to run. */
  bool may_be_unneeded = whorl_status_code(status) == WHORL_UNIMPLEMENTED && names.count == 0;
  bool is_sound = succeeded(status);
  if (may_be_unneeded) {
    fputs("  to check only what you will run, name that with --fetch\n", stderr);
  }
  if (is_sound) {
    printf("%s: no problems found\n", arguments->model);
  }
  return is_sound;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .summary = "list a model's problems without running it",
    .help = HELP,
    .options = ONLY(OPTION_FETCH),
    .perform = check,
};
