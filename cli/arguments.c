/* Parses options from one table. They may come in any order, as `--name value` or `--name=value`.
 */
#include "arguments.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spelling.h"
#include "terminal.h"

typedef enum {
  VALUE_NONE,
  VALUE_TEXT,
  VALUE_PAIR,          /* NAME=VALUE */
  VALUE_OPTIONAL_PAIR, /* NAME or NAME=VALUE */
  VALUE_KEYED,         /* NAME or KEY=NAME */
  VALUE_AMOUNT,        /* A number that may be 0. */
  VALUE_WHOLE,         /* A whole one that may be 0. */
  VALUE_COUNT,
  VALUE_SECONDS,
  VALUE_BYTES,
} ValueKind;

static const struct {
  const char *spelling;
  ValueKind kind;
  bool repeats;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_HELP] = {"--help", VALUE_NONE, true},
    [OPTION_CHECKPOINT] = {"--checkpoint", VALUE_TEXT},
    [OPTION_SIGNATURE] = {"--signature", VALUE_TEXT},
    [OPTION_TAGS] = {"--tags", VALUE_TEXT},
    [OPTION_FEED] = {"--feed", VALUE_PAIR, true},
    [OPTION_FEED_BYTES] = {"--feed-bytes", VALUE_PAIR, true},
    [OPTION_FETCH] = {"--fetch", VALUE_OPTIONAL_PAIR, true},
    [OPTION_TARGET] = {"--target", VALUE_TEXT, true},
    [OPTION_THEN] = {"--then", VALUE_NONE, true},
    [OPTION_THREADS] = {"--threads", VALUE_COUNT, true},
    [OPTION_NATIVE] = {"--native", VALUE_NONE, true},
    [OPTION_NO_NATIVE] = {"--no-native", VALUE_NONE, true},
    [OPTION_NO_OPTIMIZE] = {"--no-optimize", VALUE_NONE, true},
    [OPTION_TIMEOUT] = {"--timeout", VALUE_SECONDS, true},
    [OPTION_MEMORY_LIMIT] = {"--memory-limit", VALUE_BYTES, true},
    [OPTION_CALL_DEPTH] = {"--call-depth", VALUE_COUNT, true},
    [OPTION_ALLOW_READ] = {"--allow-read", VALUE_TEXT, true},
    [OPTION_ALLOW_WRITE] = {"--allow-write", VALUE_TEXT, true},
    [OPTION_WATCH] = {"--watch", VALUE_TEXT, true},
    [OPTION_CHECK_NUMERICS] = {"--check-numerics", VALUE_NONE, true},
    [OPTION_TRACE] = {"--trace", VALUE_NONE, true},
    [OPTION_PROFILE] = {"--profile", VALUE_NONE, true},
    [OPTION_SAVE] = {"--save", VALUE_TEXT},
    [OPTION_JSON] = {"--json", VALUE_NONE, true},
    [OPTION_SECONDS] = {"--seconds", VALUE_SECONDS, true},
    [OPTION_TO] = {"--to", VALUE_TEXT},
    [OPTION_KEEP] = {"--keep", VALUE_KEYED, true},
    [OPTION_FREEZE] = {"--freeze", VALUE_NONE, true},
    [OPTION_OUTPUT] = {"--output", VALUE_TEXT},
    [OPTION_OF] = {"--of", VALUE_TEXT, true},
    [OPTION_WRT] = {"--wrt", VALUE_TEXT, true},
    [OPTION_OVER] = {"--over", VALUE_TEXT, true},
    [OPTION_MODE] = {"--mode", VALUE_TEXT},
    [OPTION_NAME] = {"--name", VALUE_TEXT, true},
    [OPTION_REMAT] = {"--remat", VALUE_COUNT},
    [OPTION_INPUT] = {"--input", VALUE_KEYED, true},
    [OPTION_RESULT] = {"--output", VALUE_KEYED, true},
    [OPTION_SET] = {"--set", VALUE_PAIR, true},
    [OPTION_OTHER_CHECKPOINT] = {"--other-checkpoint", VALUE_TEXT},
    [OPTION_TOLERANCE] = {"--tolerance", VALUE_AMOUNT},
    [OPTION_SEED] = {"--seed", VALUE_COUNT},
    [OPTION_DEPTH] = {"--depth", VALUE_WHOLE},
    [OPTION_CHECKPOINTS] = {"--checkpoints", VALUE_COUNT},
    [OPTION_EACH] = {"--each", VALUE_PAIR, true},
    [OPTION_BATCH] = {"--batch", VALUE_COUNT},
    [OPTION_LOSS] = {"--loss", VALUE_TEXT},
    [OPTION_OPTIMIZER] = {"--optimizer", VALUE_TEXT},
    [OPTION_RATE] = {"--rate", VALUE_AMOUNT},
    [OPTION_EPOCHS] = {"--epochs", VALUE_COUNT},
    [OPTION_SHUFFLE] = {"--shuffle", VALUE_WHOLE},
    [OPTION_VALIDATE] = {"--validate", VALUE_AMOUNT},
    [OPTION_LOG] = {"--log", VALUE_TEXT},
    [OPTION_SAVE_EVERY] = {"--save-every", VALUE_SECONDS},
    [OPTION_RESUME] = {"--resume", VALUE_NONE, true},
    [OPTION_DOT] = {"--dot", VALUE_NONE, true},
    [OPTION_C] = {"--c", VALUE_NONE, true},
};

void complain(const Arguments *arguments, const char *format, ...) {
  fprintf(stderr, "whorl %s: ", arguments->command);
  va_list values;
  va_start(values, format);
  vfprintf(stderr, format, values);
  va_end(values);
  fprintf(stderr, "\nSee 'whorl %s --help'.\n", arguments->command);
}

/* Cuts `word` at its first '=', and gives what followed; or NULL. */
static char *cut_at_equals(char *word) {
  char *equals = strchr(word, '=');
  if (!equals) {
    return NULL;
  }
  *equals = '\0';
  return equals + 1;
}

static Option find_option(const char *word, OptionSet allowed) {
  if (strcmp(word, "--output") == 0 && (allowed & ONLY(OPTION_RESULT))) {
    return OPTION_RESULT;
  }
  const char *spelling = strcmp(word, "-o") == 0   ? "--output"
                         : strcmp(word, "-h") == 0 ? "--help"
                                                   : word;
  Option option = 0;
  while (option < OPTION_COUNT && strcmp(OPTIONS[option].spelling, spelling) != 0) {
    option++;
  }
  return option;
}

static bool parse_number(const char *text, ValueKind kind, double *out_number) {
  static const char UNITS[] = "KMGT";
  char *end;
  *out_number = strtod(text, &end);
  const char *unit = kind == VALUE_BYTES && *end ? strchr(UNITS, *end) : NULL;
  if (unit) {
    *out_number = ldexp(*out_number, 10 * (int)(unit - UNITS + 1));
    end++;
  }
  if (*end || !(*out_number > 0 && *out_number < 0x1p62)) {
    return false;
  }
  if (kind == VALUE_COUNT || kind == VALUE_WHOLE) {
    return *out_number < (kind == VALUE_COUNT ? 0x1p31 : 0x1p53) &&
           *out_number == floor(*out_number);
  }
  return kind == VALUE_SECONDS || *out_number >= 1;
}

/* Returns what the value should have been, or NULL if it is good. */
static const char *parse_value(char *value, Argument *argument) {
  ValueKind kind = OPTIONS[argument->option].kind;
  argument->text = value;
  switch (kind) {
  case VALUE_PAIR:
    argument->rest = cut_at_equals(value);
    return *value && argument->rest ? NULL : "NAME=FILE.npy or NAME=LITERAL";
  case VALUE_OPTIONAL_PAIR:
    argument->rest = cut_at_equals(value);
    return *value && (!argument->rest || *argument->rest) ? NULL : "NAME or NAME=FILE.npy";
  case VALUE_KEYED:
    argument->rest = cut_at_equals(value);
    return *value && (!argument->rest || *argument->rest) ? NULL : "NAME or KEY=NAME";
  case VALUE_AMOUNT:
    return strcmp(value, "0") == 0 || parse_number(value, VALUE_SECONDS, &argument->number)
               ? NULL
               : "a number that is not negative";
  case VALUE_WHOLE:
    return strcmp(value, "0") == 0 || parse_number(value, kind, &argument->number)
               ? NULL
               : "a whole number from 0 to below 2^53";
  case VALUE_COUNT:
    return parse_number(value, kind, &argument->number) ? NULL : "a whole number above 0";
  case VALUE_SECONDS:
    return parse_number(value, kind, &argument->number) ? NULL : "a number of seconds above 0";
  case VALUE_BYTES:
    return parse_number(value, kind, &argument->number) ? NULL : "a size such as 500M or 2G";
  default:
    return *value ? NULL : "a value";
  }
}

static void refuse_option(const Arguments *arguments, const char *word, OptionSet allowed) {
  Guess guess = {word};
  for (Option option = 0; option < OPTION_COUNT; option++) {
    if (allowed & ONLY(option)) {
      guess_consider(&guess, OPTIONS[option].spelling);
    }
  }
  if (guess.word) {
    complain(arguments, "there is no option %s; did you mean %s?", word, guess.word);
  } else {
    complain(arguments, "there is no option %s", word);
  }
}

/* Reads the option at `words[0]`. Returns how many words it took, or 0 if it is malformed. */
static int parse_option(char **words, int word_count, OptionSet allowed, Arguments *arguments) {
  char *value = cut_at_equals(words[0]);
  Argument argument = {.option = find_option(words[0], allowed), .text = ""};
  if (argument.option == OPTION_COUNT || !(allowed & ONLY(argument.option))) {
    refuse_option(arguments, words[0], allowed);
    return 0;
  }
  if (!OPTIONS[argument.option].repeats && has_option(arguments, argument.option)) {
    complain(arguments, "%s is given twice", words[0]);
    return 0;
  }
  int taken = 1;
  const char *wanted = value ? "no value" : NULL;
  if (OPTIONS[argument.option].kind != VALUE_NONE) {
    if (!value && word_count > 1 && strncmp(words[1], "--", 2) != 0) {
      value = words[taken++];
    }
    wanted = parse_value(value ? value : strchr(words[0], '\0'), &argument);
  }
  if (wanted) {
    complain(arguments, "%s takes %s", words[0], wanted);
    return 0;
  }
  arguments->items[arguments->count++] = argument;
  return taken;
}

static bool is_complete(const Arguments *arguments, OptionSet required) {
  if (!arguments->model || (arguments->takes_two_models && !arguments->other_model)) {
    complain(arguments, "the %smodel is missing", arguments->model ? "second " : "");
    return false;
  }
  for (Option option = 0; option < OPTION_COUNT; option++) {
    if ((required & ONLY(option)) && !has_option(arguments, option)) {
      complain(arguments, "%s is missing",
               option == OPTION_OUTPUT ? "-o" : OPTIONS[option].spelling);
      return false;
    }
  }
  return true;
}

bool arguments_parse(char **words, int word_count, OptionSet allowed, OptionSet required,
                     Arguments *out_arguments) {
  for (int i = 0; i < word_count;) {
    if (words[i][0] == '-' && words[i][1]) {
      int taken = parse_option(words + i, word_count - i, allowed, out_arguments);
      if (taken == 0) {
        return false;
      }
      i += taken;
    } else if (out_arguments->model && out_arguments->takes_two_models &&
               !out_arguments->other_model) {
      out_arguments->other_model = words[i++];
    } else if (out_arguments->model) {
      complain(out_arguments,
               "'%s' follows the model '%s'; repeat an option to give it more values", words[i],
               out_arguments->model);
      return false;
    } else {
      out_arguments->model = words[i++];
    }
  }
  return has_option(out_arguments, OPTION_HELP) || is_complete(out_arguments, required);
}

static const Argument *find_last(const Arguments *arguments, Option option) {
  for (int i = arguments->count - 1; i >= 0; i--) {
    if (arguments->items[i].option == option) {
      return &arguments->items[i];
    }
  }
  return NULL;
}

bool has_option(const Arguments *arguments, Option option) {
  return find_last(arguments, option) != NULL;
}

const char *option_text(const Arguments *arguments, Option option, const char *fallback) {
  const Argument *argument = find_last(arguments, option);
  return argument ? argument->text : fallback;
}

double option_number(const Arguments *arguments, Option option, double fallback) {
  const Argument *argument = find_last(arguments, option);
  return argument ? argument->number : fallback;
}

Texts option_texts(const Arguments *arguments, Option option) {
  Texts texts = {allocate_or_exit((size_t)arguments->count, sizeof *texts.items), 0};
  for (int i = 0; i < arguments->count; i++) {
    if (arguments->items[i].option == option) {
      texts.items[texts.count++] = arguments->items[i].text;
    }
  }
  return texts;
}
