/* The whorl command: picks the subcommand, checks its words, loads the model and hands it over. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "spelling.h"

static const Command *const COMMANDS[] = {&RUN_COMMAND,
                                          &TRAIN_COMMAND,
                                          &BENCH_COMMAND,
                                          &CONVERT_COMMAND,
                                          &GRAD_COMMAND,
                                          &JVP_COMMAND,
                                          &JACOBIAN_COMMAND,
                                          &VMAP_COMMAND,
                                          &EXPORT_COMMAND,
                                          &COMPARE_COMMAND,
                                          &SHOW_COMMAND,
                                          &CHECK_COMMAND,
                                          NULL};

static const OptionSet COMMON_OPTIONS =
    ONLY(OPTION_HELP) | ONLY(OPTION_CHECKPOINT) | ONLY(OPTION_SIGNATURE) | ONLY(OPTION_TAGS);

static const char MODEL_HELP[] =
    "MODEL is a GraphDef or a MetaGraph, binary or text, or a SavedModel's folder.\n"
    "  --checkpoint PREFIX  restore the variables from this checkpoint\n"
    "  --signature KEY      let this signature's keys stand for its tensors\n"
    "  --tags A,B           pick one of a SavedModel's graphs (default: serve)\n";

static void print_overview(FILE *stream) {
  fputs("Whorl runs, differentiates and converts TensorFlow graphs with loops and branches.\n\n"
        "usage: whorl COMMAND MODEL [OPTION]...\n\n",
        stream);
  for (const Command *const *command = COMMANDS; *command; command++) {
    fprintf(stream, "  %-9s%s\n", (*command)->name, (*command)->summary);
  }
  fputs("\nExamples:\n"
        "  whorl show model.pb\n"
        "  whorl run model.pb --feed x=input.npy --feed steps=100 --fetch y\n"
        "  whorl grad model.pb --of y --wrt x -o with_gradient.pb\n"
        "  whorl convert model.pb --to v2 -o modern.pb\n\n"
        "'whorl COMMAND --help' tells more. The exit status is 0 when done, 1 when the model, an\n"
        "array or the run is at fault, and 2 when the command line is.\n",
        stream);
}

static const Command *find_command(const char *name) {
  const Command *const *command = COMMANDS;
  while (*command && strcmp((*command)->name, name) != 0) {
    command++;
  }
  return *command;
}

static void refuse_command(const char *name) {
  Guess guess = {name};
  for (const Command *const *command = COMMANDS; *command; command++) {
    guess_consider(&guess, (*command)->name);
  }
  guess_consider(&guess, "--help");
  guess_consider(&guess, "--version");
  if (guess.word) {
    fprintf(stderr, "whorl: there is no command '%s'; did you mean '%s'?\n", name, guess.word);
  } else {
    fprintf(stderr, "whorl: there is no command '%s'\n\n", name);
    print_overview(stderr);
  }
}

static int print_help(const Command *command) {
  if (command) {
    printf("%s\n%s", command->help, MODEL_HELP);
  } else {
    print_overview(stdout);
  }
  return EXIT_DONE;
}

static int perform(const Command *command, const Arguments *arguments) {
  if (has_option(arguments, OPTION_HELP)) {
    return print_help(command);
  }
  if (command->accepts && !command->accepts(arguments)) {
    return EXIT_USAGE;
  }
  const char *output =
      option_text(arguments, OPTION_OUTPUT, option_text(arguments, OPTION_SAVE, NULL));
  if (output && !can_write(output)) {
    return EXIT_FAULT;
  }
  whorl_graph *graph;
  const char *signature = option_text(arguments, OPTION_SIGNATURE, NULL);
  bool done =
      succeeded(whorl_graph_load(arguments->model, option_text(arguments, OPTION_TAGS, NULL),
                                 option_text(arguments, OPTION_CHECKPOINT, NULL), &graph)) &&
      report_repairs(graph) &&
      (!signature || succeeded(whorl_graph_use_signature(graph, signature))) &&
      command->perform(arguments, graph);
  whorl_graph_free(graph);
  return done ? EXIT_DONE : EXIT_FAULT;
}

static int dispatch(char **words, int count) {
  if (count <= 0) {
    print_overview(stderr);
    return EXIT_USAGE;
  }
  const char *name = words[0];
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
    return print_help(count > 1 ? find_command(words[1]) : NULL);
  }
  if (strcmp(name, "--version") == 0) {
    printf("whorl %s\n", whorl_version());
    return EXIT_DONE;
  }
  const Command *command = find_command(name);
  if (!command) {
    refuse_command(name);
    return EXIT_USAGE;
  }
  Arguments arguments = {.command = name,
                         .takes_two_models = command->takes_two_models,
                         .items = allocate_or_exit((size_t)count, sizeof(Argument))};
  bool is_well_formed = arguments_parse(words + 1, count - 1, command->options | COMMON_OPTIONS,
                                        command->required, &arguments);
  int status = is_well_formed ? perform(command, &arguments) : EXIT_USAGE;
  free(arguments.items);
  return status;
}

int main(int argc, char **argv) {
  seconds_elapsed();
  handle_signals();
  int status = dispatch(argv + 1, argc - 1);
  int failure = flush_output();
  if (failure != 0 && status == EXIT_DONE) {
    /* A reader that has seen enough, such as head, needs no message. */
    if (failure != EPIPE) {
      fprintf(stderr, "whorl: cannot write to standard output: %s\n", strerror(failure));
    }
    return EXIT_FAULT;
  }
  return status;
}
