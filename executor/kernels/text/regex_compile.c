/* Parses a regular expression straight into steps. Jumps are relative, so that the steps of a part
 * can be moved or repeated as they are. */
#include "executor/kernels/text/regex.h"
#include "executor/kernels/text/text.h"

enum { MOST_STEPS = 250000, MOST_REPEATS = 1000, MOST_DEPTH = 100, LAST_CHARACTER = 0x10ffff };

typedef struct {
  bool ignores_case;
  bool dot_takes_newline;
  bool is_multiline;
  bool is_ungreedy;
} Flags;

typedef struct {
  Arena *arena;
  Regex *regex;
  Bytes rest;
  Flags flags;
  int depth;
  bool is_quoting; /* Between \Q and \E. */
} Parser;

/* The ASCII classes. Each pair of characters is a range. */
typedef struct {
  const char *name;
  const char *pairs;
} NamedClass;

static const NamedClass classes[] = {
    {"d", "09"},
    {"s", "\t\n\f\r  "},
    {"w", "09AZ__az"},
    {"alnum:]", "09AZaz"},
    {"alpha:]", "AZaz"},
    {"ascii:]", "\1\177"},
    {"blank:]", "\t\t  "},
    {"cntrl:]", "\1\37\177\177"},
    {"digit:]", "09"},
    {"graph:]", "!~"},
    {"lower:]", "az"},
    {"print:]", " ~"},
    {"punct:]", "!/:@[`{~"},
    {"space:]", "\t\r  "},
    {"upper:]", "AZ"},
    {"word:]", "09AZ__az"},
    {"xdigit:]", "09AFaf"},
};

enum { ESCAPED_CLASS_COUNT = 3 };

static bool accept(Parser *parser, const char *text) {
  size_t size = strlen(text);
  bool is_there = parser->rest.size >= size && memcmp(parser->rest.data, text, size) == 0;
  parser->rest = bytes_after(parser->rest, is_there ? size : 0);
  return is_there;
}

/* The byte that lies `ahead`, or NUL past the end. */
static char peek(const Parser *parser, size_t ahead) {
  return (char)(ahead < parser->rest.size ? parser->rest.data[ahead] : '\0');
}

static bool is_among(char character, const char *characters) {
  return character != '\0' && strchr(characters, character);
}

static Status insert(Parser *parser, int position, RegexStep step) {
  Regex *regex = parser->regex;
  int count = regex->steps.count;
  if (count >= MOST_STEPS) {
    return status_invalid("it is too large");
  }
  TRY(ARRAY_PUSH(parser->arena, &regex->steps, step));
  RegexStep *place = regex->steps.items + position;
  memmove(place + 1, place, (size_t)(count - position) * sizeof step);
  *place = step;
  return STATUS_OK;
}

static Status emit(Parser *parser, RegexStep step) {
  return insert(parser, parser->regex->steps.count, step);
}

/* Sets of characters. */

static Status add_set(Parser *parser, CharacterSet set) {
  return ARRAY_PUSH(parser->arena, &parser->regex->sets, set);
}

/* Some letters, such as the final sigma, are neither the small nor the capital form of their kind.
 * They get the small one beside them. */
static Status add_range(Parser *parser, int32_t first, int32_t last) {
  if (parser->flags.ignores_case && first == last) {
    TRY(add_set(parser, (CharacterSet){unicode_fold(first), unicode_fold(first)}));
  }
  return add_set(parser, (CharacterSet){first, last});
}

static Status add_class(Parser *parser, const NamedClass *named, bool is_negated) {
  return add_set(parser, (CharacterSet){.pairs = named->pairs, .is_negated = is_negated});
}

/* What follows \p or \P: one letter, or a name in braces. */
static Status parse_unicode_class(Parser *parser, bool is_negated) {
  bool has_braces = accept(parser, "{");
  CharacterSet set = {0, LAST_CHARACTER,
                      .is_negated = is_negated != (has_braces && accept(parser, "^"))};
  char name[32] = "";
  for (size_t size = 0;
       size < (has_braces ? sizeof name - 1 : 1) && peek(parser, 0) && peek(parser, 0) != '}';
       size++) {
    name[size] = peek(parser, 0);
    parser->rest = bytes_after(parser->rest, 1);
  }
  TRY(unicode_load());
  if ((has_braces && !accept(parser, "}")) ||
      (strcmp(name, "Any") != 0 && !unicode_class_find(name, &set.named))) {
    return status_invalid("it names the unknown class '%s'", name);
  }
  return add_set(parser, set);
}

/* Takes an escape such as \d or \W, if one comes next. */
static const NamedClass *accept_escaped_class(Parser *parser, bool *out_is_negated) {
  for (int position = 0; peek(parser, 0) == '\\' && position < ESCAPED_CLASS_COUNT; position++) {
    char letter = classes[position].name[0];
    *out_is_negated = peek(parser, 1) == letter - 'a' + 'A';
    if (*out_is_negated || peek(parser, 1) == letter) {
      parser->rest = bytes_after(parser->rest, 2);
      return &classes[position];
    }
  }
  return NULL;
}

static Status parse_named_class(Parser *parser) {
  bool is_negated = accept(parser, "^");
  for (int position = ESCAPED_CLASS_COUNT; position < COUNT_OF(classes); position++) {
    if (accept(parser, classes[position].name)) {
      return add_class(parser, &classes[position], is_negated);
    }
  }
  return status_invalid("it names an unknown class");
}

/* Takes at most `most` digits. Gives -1 if there is none, and never much more than a character. */
static int32_t parse_number(Parser *parser, int base, int most) {
  static const char digits[] = "0123456789abcdef";
  int32_t number = -1;
  for (; most > 0 && number <= LAST_CHARACTER; most--) {
    char next = peek(parser, 0);
    const char *digit = memchr(digits, next >= 'A' && next <= 'F' ? next + 'a' - 'A' : next, base);
    if (!digit) {
      break;
    }
    number = (number < 0 ? 0 : number) * base + (int32_t)(digit - digits);
    parser->rest = bytes_after(parser->rest, 1);
  }
  return number;
}

/* What follows a backslash, or -1 if it stands for no character. */
static int32_t parse_escape(Parser *parser) {
  static const char letters[] = "afnrtv";
  char next = peek(parser, 0);
  if (accept(parser, "x{")) {
    int32_t character = parse_number(parser, 16, INT32_MAX);
    return accept(parser, "}") ? character : -1;
  }
  if (accept(parser, "x")) {
    return parse_number(parser, 16, 2);
  }
  if (next == '0' || (is_among(next, "1234567") && is_among(peek(parser, 1), "01234567"))) {
    return parse_number(parser, 8, 3);
  }
  if (!is_among(next, letters) && !is_among(next, " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\t\n")) {
    return -1;
  }
  parser->rest = bytes_after(parser->rest, 1);
  return is_among(next, letters) ? "\a\f\n\r\t\v"[strchr(letters, next) - letters] : next;
}

static Status parse_character(Parser *parser, int32_t *out_character) {
  if (parser->rest.size == 0) {
    return status_invalid("it lacks a ']'");
  }
  *out_character =
      !parser->is_quoting && accept(parser, "\\") ? parse_escape(parser) : utf8_take(&parser->rest);
  return *out_character >= 0 && *out_character <= LAST_CHARACTER
             ? STATUS_OK
             : status_invalid("it holds a bad escape or bad UTF-8");
}

/* A character or a class, or between brackets also a range or a class by name. */
static Status parse_member(Parser *parser, bool is_bracketed) {
  bool is_negated = false;
  const NamedClass *named = accept_escaped_class(parser, &is_negated);
  if (named) {
    return add_class(parser, named, is_negated);
  }
  is_negated = peek(parser, 1) == 'P';
  if (accept(parser, "\\p") || accept(parser, "\\P")) {
    return parse_unicode_class(parser, is_negated);
  }
  if (is_bracketed && peek(parser, 0) == '[' && peek(parser, 1) == ':' &&
      memmem(parser->rest.data + 2, parser->rest.size - 2, ":]", 2)) {
    parser->rest = bytes_after(parser->rest, 2);
    return parse_named_class(parser);
  }
  int32_t first = 0;
  TRY(parse_character(parser, &first));
  int32_t last = first;
  if (is_bracketed && peek(parser, 1) != ']' && accept(parser, "-")) {
    TRY(parse_character(parser, &last));
  }
  return last < first ? status_invalid("a range runs backwards") : add_range(parser, first, last);
}

static Status parse_set(Parser *parser) {
  RegexStep step = {REGEX_TAKE, parser->regex->sets.count,
                    .ignores_case = parser->flags.ignores_case};
  TRY(step.ignores_case ? unicode_load() : STATUS_OK);
  if (parser->is_quoting) {
    int32_t character = 0;
    TRY(parse_character(parser, &character));
    TRY(add_range(parser, character, character));
    parser->is_quoting = !accept(parser, "\\E");
  } else if (accept(parser, ".")) {
    step.is_negated = true;
    TRY(parser->flags.dot_takes_newline ? STATUS_OK : add_range(parser, '\n', '\n'));
  } else if (accept(parser, "[")) {
    step.is_negated = accept(parser, "^");
    do {
      TRY(parse_member(parser, true));
    } while (!accept(parser, "]"));
  } else {
    TRY(parse_member(parser, false));
  }
  step.second = parser->regex->sets.count - step.first;
  return emit(parser, step);
}

/* Groups and repetition. */

static Status parse_alternatives(Parser *parser);

static void parse_flags(Parser *parser) {
  bool value = true;
  for (; is_among(peek(parser, 0), "ismU-"); parser->rest = bytes_after(parser->rest, 1)) {
    char letter = peek(parser, 0);
    Flags *flags = &parser->flags;
    value = value && letter != '-';
    flags->ignores_case = letter == 'i' ? value : flags->ignores_case;
    flags->dot_takes_newline = letter == 's' ? value : flags->dot_takes_newline;
    flags->is_multiline = letter == 'm' ? value : flags->is_multiline;
    flags->is_ungreedy = letter == 'U' ? value : flags->is_ungreedy;
  }
}

/* Group 0 does not capture. */
static Status parse_group_body(Parser *parser, int group) {
  if (++parser->depth > MOST_DEPTH) {
    return status_invalid("its groups are nested too deep");
  }
  bool captures = group > 0 && group < REGEX_GROUPS;
  TRY(captures ? emit(parser, (RegexStep){REGEX_SAVE, 2 * group}) : STATUS_OK);
  TRY(parse_alternatives(parser));
  TRY(captures ? emit(parser, (RegexStep){REGEX_SAVE, 2 * group + 1}) : STATUS_OK);
  parser->depth--;
  return accept(parser, ")") ? STATUS_OK : status_invalid("it lacks a ')'");
}

static Status parse_group(Parser *parser) {
  Flags outer = parser->flags;
  int group = 0;
  const char *name_end = memchr(parser->rest.data, '>', parser->rest.size);
  if (name_end && accept(parser, "?P<")) {
    parser->rest = bytes_after(parser->rest, (size_t)(name_end + 1 - parser->rest.data));
    group = ++parser->regex->group_count;
  } else if (accept(parser, "?")) {
    parse_flags(parser);
    if (accept(parser, ")")) {
      return STATUS_OK; /* The flags hold to the end of the enclosing group. */
    }
    if (!accept(parser, ":")) {
      return status_invalid("it holds an unknown kind of group");
    }
  } else {
    group = ++parser->regex->group_count;
  }
  TRY(parse_group_body(parser, group));
  parser->flags = outer;
  return STATUS_OK;
}

static Status parse_atom(Parser *parser) {
  if (parser->is_quoting) {
    return parse_set(parser);
  }
  if (accept(parser, "\\C")) {
    return emit(parser, (RegexStep){REGEX_BYTE});
  }
  char next = peek(parser, 0);
  char assertion = '\0';
  if (accept(parser, "^") || accept(parser, "$")) {
    assertion = (char)(parser->flags.is_multiline ? next : next == '^' ? 'A' : 'z');
  } else if (next == '\\' && is_among(peek(parser, 1), "AzbB")) {
    assertion = peek(parser, 1);
    parser->rest = bytes_after(parser->rest, 2);
  }
  if (assertion) {
    return emit(parser, (RegexStep){REGEX_ASSERT, assertion});
  }
  if (is_among(next, "*+?")) {
    return status_invalid("'%c' has nothing to repeat", next);
  }
  return accept(parser, "(") ? parse_group(parser) : parse_set(parser);
}

/* `most` is -1 for no limit. */
typedef struct {
  int least;
  int most;
} Repeats;

/* A brace that starts no count is an ordinary character. */
static bool accept_repeats(Parser *parser, Repeats *out_repeats) {
  char next = peek(parser, 0);
  if (accept(parser, "*") || accept(parser, "+") || accept(parser, "?")) {
    *out_repeats = (Repeats){next == '+', next == '?' ? 1 : -1};
    return true;
  }
  Bytes start = parser->rest;
  out_repeats->least = accept(parser, "{") ? parse_number(parser, 10, INT32_MAX) : -1;
  out_repeats->most =
      accept(parser, ",") ? parse_number(parser, 10, INT32_MAX) : out_repeats->least;
  bool is_count = out_repeats->least >= 0 && accept(parser, "}");
  parser->rest = is_count ? parser->rest : start;
  return is_count;
}

static Status emit_fork(Parser *parser, int more, int done, bool is_lazy) {
  return emit(parser, (RegexStep){REGEX_FORK, is_lazy ? done : more, is_lazy ? more : done});
}

/* Replaces the steps from `start` on by as many copies as may be needed. */
static Status repeat(Parser *parser, int start, Repeats repeats, bool is_lazy) {
  bool is_open = repeats.most < 0;
  int copies = !is_open ? repeats.most : repeats.least > 0 ? repeats.least : 1;
  if (copies > MOST_REPEATS || copies < repeats.least) {
    return status_invalid("it has a bad count of repeats");
  }
  int size = parser->regex->steps.count - start;
  if (size == 0) {
    return STATUS_OK;
  }
  const RegexStep *part;
  TRY(ARENA_COPY(parser->arena, &part, parser->regex->steps.items + start, size));
  parser->regex->steps.count = start;
  for (int copy = 0; copy < copies; copy++) {
    if (copy >= repeats.least) {
      TRY(emit_fork(parser, 1, (copies - copy) * (size + 1) + is_open, is_lazy));
    }
    for (int step = 0; step < size; step++) {
      TRY(emit(parser, part[step]));
    }
  }
  return is_open ? emit_fork(parser, -size, 1, is_lazy) : STATUS_OK;
}

static Status parse_sequence(Parser *parser) {
  while (parser->rest.size > 0 && (parser->is_quoting || !is_among(peek(parser, 0), "|)"))) {
    if (!parser->is_quoting && accept(parser, "\\Q")) {
      parser->is_quoting = !accept(parser, "\\E");
      continue;
    }
    int start = parser->regex->steps.count;
    TRY(parse_atom(parser));
    Repeats repeats;
    if (!parser->is_quoting && accept_repeats(parser, &repeats)) {
      TRY(repeat(parser, start, repeats, accept(parser, "?") != parser->flags.is_ungreedy));
    }
  }
  return STATUS_OK;
}

/* Each alternative but the last ends in a jump, which holds the place of the one before it until
 * the end is known. */
static Status parse_alternatives(Parser *parser) {
  Regex *regex = parser->regex;
  int start = regex->steps.count;
  int jump = -1;
  TRY(parse_sequence(parser));
  while (accept(parser, "|")) {
    TRY(insert(parser, start, (RegexStep){REGEX_FORK, 1, regex->steps.count - start + 2}));
    TRY(emit(parser, (RegexStep){REGEX_JUMP, jump}));
    start = regex->steps.count;
    jump = start - 1;
    TRY(parse_sequence(parser));
  }
  while (jump >= 0) {
    int earlier = regex->steps.items[jump].first;
    regex->steps.items[jump].first = regex->steps.count - jump;
    jump = earlier;
  }
  return STATUS_OK;
}

Status regex_compile(Arena *arena, Bytes pattern, Regex *out_regex) {
  *out_regex = (Regex){0};
  Parser parser = {arena, out_regex, pattern};
  Status status = parse_alternatives(&parser);
  if (!status && parser.rest.size > 0) {
    status = status_invalid("it has a ')' too many");
  }
  return status_prefix(status, "cannot use the pattern '%.80s'", pattern.data);
}
