/* The command line, taken apart and checked before any file is opened. */
#ifndef WHORL_CLI_ARGUMENTS_H
#define WHORL_CLI_ARGUMENTS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  OPTION_HELP,
  OPTION_CHECKPOINT,
  OPTION_SIGNATURE,
  OPTION_TAGS,
  OPTION_FEED,
  OPTION_FEED_BYTES,
  OPTION_FETCH,
  OPTION_TARGET,
  OPTION_THEN,
  OPTION_THREADS,
  OPTION_NATIVE,
  OPTION_NO_NATIVE,
  OPTION_NO_OPTIMIZE,
  OPTION_TIMEOUT,
  OPTION_MEMORY_LIMIT,
  OPTION_CALL_DEPTH,
  OPTION_ALLOW_READ,
  OPTION_ALLOW_WRITE,
  OPTION_WATCH,
  OPTION_CHECK_NUMERICS,
  OPTION_TRACE,
  OPTION_PROFILE,
  OPTION_SAVE,
  OPTION_JSON,
  OPTION_SECONDS,
  OPTION_TO,
  OPTION_KEEP,
  OPTION_FREEZE,
  OPTION_OUTPUT,
  OPTION_OF,
  OPTION_WRT,
  OPTION_OVER,
  OPTION_MODE,
  OPTION_NAME,
  OPTION_REMAT,
  OPTION_INPUT,
  OPTION_RESULT, /* --output, for the commands whose signature it adds to. */
  OPTION_SET,
  OPTION_OTHER_CHECKPOINT,
  OPTION_TOLERANCE,
  OPTION_SEED,
  OPTION_DEPTH,
  OPTION_CHECKPOINTS,
  OPTION_EACH,
  OPTION_BATCH,
  OPTION_LOSS,
  OPTION_OPTIMIZER,
  OPTION_RATE,
  OPTION_EPOCHS,
  OPTION_SHUFFLE,
  OPTION_VALIDATE,
  OPTION_LOG,
  OPTION_SAVE_EVERY,
  OPTION_RESUME,
  OPTION_DOT,
  OPTION_C,
  OPTION_COUNT
} Option;

typedef uint64_t OptionSet;
#define ONLY(option) ((OptionSet)1 << (option))

typedef struct {
  Option option;
  const char *text; /* The value, or "" for a flag. Of NAME=VALUE, the name. */
  const char *rest; /* Of NAME=VALUE, the value; else NULL. */
  double number;    /* The value of a count, a time or a size. */
} Argument;

typedef struct {
  const char *command;
  const char *model;
  const char *other_model;
  bool takes_two_models;
  Argument *items; /* In the order given. */
  int count;
} Arguments;

/* Reads the words after the subcommand's name, which it may cut in two. `out_arguments->items` must
 * have room for one argument a word. Prints what is wrong and returns false if they are malformed.
 */
bool arguments_parse(char **words, int word_count, OptionSet allowed, OptionSet required,
                     Arguments *out_arguments);

/* Prints a complaint about the command line, and where to find help. */
__attribute__((format(printf, 2, 3))) void complain(const Arguments *arguments, const char *format,
                                                    ...);

bool has_option(const Arguments *arguments, Option option);

/* The value of an option, or `fallback` if it was not given. */
const char *option_text(const Arguments *arguments, Option option, const char *fallback);
double option_number(const Arguments *arguments, Option option, double fallback);

typedef struct {
  const char **items;
  int count;
} Texts;

/* Each value of a repeated option. The caller frees `items`. */
Texts option_texts(const Arguments *arguments, Option option);

#endif
