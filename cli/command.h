/* The subcommands, each defined in the file of its name, and what they share. */
#ifndef WHORL_CLI_COMMAND_H
#define WHORL_CLI_COMMAND_H

#include "arguments.h"
#include "feeds.h"

typedef struct {
  const char *name;
  const char *summary;
  const char *help;
  OptionSet options; /* Besides --help and those that name a model. */
  OptionSet required;
  bool takes_two_models; /* It loads the second itself. */
  /* Unless NULL, complains and returns false if the options make no sense together. */
  bool (*accepts)(const Arguments *arguments);
  /* Reports its own failure, and returns whether there was none. */
  bool (*perform)(const Arguments *arguments, whorl_graph *graph);
} Command;

extern const Command RUN_COMMAND;
extern const Command TRAIN_COMMAND;
extern const Command BENCH_COMMAND;
extern const Command CONVERT_COMMAND;
extern const Command GRAD_COMMAND;
extern const Command JVP_COMMAND;
extern const Command JACOBIAN_COMMAND;
extern const Command VMAP_COMMAND;
extern const Command EXPORT_COMMAND;
extern const Command COMPARE_COMMAND;
extern const Command SHOW_COMMAND;
extern const Command CHECK_COMMAND;

#define STEP_OPTIONS                                                                               \
  (ONLY(OPTION_FEED) | ONLY(OPTION_FEED_BYTES) | ONLY(OPTION_FETCH) | ONLY(OPTION_TARGET))
#define SESSION_OPTIONS                                                                            \
  (ONLY(OPTION_THREADS) | ONLY(OPTION_NATIVE) | ONLY(OPTION_NO_NATIVE) | ONLY(OPTION_TIMEOUT) |    \
   ONLY(OPTION_MEMORY_LIMIT) | ONLY(OPTION_CALL_DEPTH) | ONLY(OPTION_NO_OPTIMIZE) |                \
   ONLY(OPTION_ALLOW_READ) | ONLY(OPTION_ALLOW_WRITE))

/* A session with the command line's settings, attached to the terminal. Exits if a folder that is
 * to be allowed does not exist. */
whorl_session *open_session(const Arguments *arguments, const whorl_graph *graph);
void close_session(whorl_session *session);

/* The value of --depth. */
int32_t chosen_depth(const Arguments *arguments);

/* The arguments from `first` up to the next --then. */
Arguments step_at(const Arguments *arguments, int first);

/* Gives a step the feeds, fetches and targets among `arguments`. */
bool fill_step(whorl_step *step, const Arguments *arguments, const whorl_graph *graph);

/* A signature with the --input, --output, --target and --set among `arguments`; or NULL. */
whorl_signature *make_signature(const Arguments *arguments, const whorl_graph *graph,
                                const char *key);

/* The graph as --input, --output and --set cut it; or NULL. */
whorl_graph *cut_graph(const Arguments *arguments, const whorl_graph *graph);

/* Runs a step, unless Ctrl-C came first. */
bool run_step(whorl_step *step);

/* Converts the graph as --input, --set, --keep and --freeze say, and writes it to the file that -o
 * names. */
bool write_converted(const Arguments *arguments, const whorl_graph *graph, int32_t form);

/* The seconds since the command began. */
double seconds_elapsed(void);

#endif
