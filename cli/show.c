/* whorl show: what a model offers, and what it does. */
#include <stdio.h>
#include <stdlib.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl show MODEL [--fetch NAME]... [--depth N] [--dot | --c]\n"
    "\n"
    "Prints a model's signatures, inputs, outputs and variables, and then its program as nested\n"
    "text. Loops and branches of either form are shown as loops and branches. For a training\n"
    "run's graph it guesses the inputs, outputs and flags, and suggests the line that exports it.\n"
    "\n"
    "Examples:\n"
    "  whorl show my_model/ | less\n"
    "  whorl show loop.pb --fetch y --dot | dot -Tsvg > loop.svg\n"
    "\n"
    "Options:\n"
    "  --fetch NAME  show only what these names need (default: outputs and targets)\n"
    "  --depth N     fold each loop, branch and call that lies in N others into one node\n"
    "  --dot         print the program for Graphviz, with a box for each loop and branch\n"
    "  --c           print the C that --native would compile\n";

static bool print_description(const Arguments *arguments, const whorl_graph *graph, int32_t style,
                              Texts names, const char *lead) {
  char *text;
  if (!succeeded(whorl_graph_describe_to_depth(graph, style, names.items, names.count,
                                               chosen_depth(arguments), &text))) {
    return false;
  }
  fputs(lead, stdout);
  print_harmless(stdout, text);
  whorl_text_free(text);
  return true;
}

static bool show(const Arguments *arguments, whorl_graph *graph) {
  Texts names = option_texts(arguments, OPTION_FETCH);
  bool done;
  if (has_option(arguments, OPTION_DOT)) {
    done = print_description(arguments, graph, WHORL_DESCRIBE_DOT, names, "");
  } else if (has_option(arguments, OPTION_C)) {
    done = print_description(arguments, graph, WHORL_DESCRIBE_C, names, "");
  } else {
    done = print_description(arguments, graph, WHORL_DESCRIBE_INTERFACE, names, "") &&
           print_description(arguments, graph, WHORL_DESCRIBE_PROGRAM, names, "\n");
  }
  free(names.items);
  return done;
}

static bool accepts(const Arguments *arguments) {
  if (has_option(arguments, OPTION_DOT) && has_option(arguments, OPTION_C)) {
    complain(arguments, "give --dot or --c, not both");
    return false;
  }
  return true;
}

const Command SHOW_COMMAND = {
    .name = "show",
    .summary = "print a model's inputs, outputs, variables and program",
    .help = HELP,
    .options = ONLY(OPTION_FETCH) | ONLY(OPTION_DEPTH) | ONLY(OPTION_DOT) | ONLY(OPTION_C),
    .accepts = accepts,
    .perform = show,
};
