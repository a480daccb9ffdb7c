/* Regular expressions over UTF-8, in RE2's syntax.
 *
 * regex_compile.c turns a pattern into a program, and regex_match.c runs it, in time that is at
 * most the size of the program times that of the text. */
#ifndef WHORL_EXECUTOR_KERNELS_TEXT_REGEX_H
#define WHORL_EXECUTOR_KERNELS_TEXT_REGEX_H

#include "executor/kernels/text/unicode.h"
#include "functions/support/arena.h"

enum { REGEX_GROUPS = 10 }; /* The whole match, and the groups that a replacement can name. */

typedef enum {
  REGEX_TAKE,   /* One character, if it is in one of the sets [first, first + second). */
  REGEX_BYTE,   /* Any one byte. */
  REGEX_FORK,   /* Goes `first` steps on, and failing that `second`. */
  REGEX_JUMP,   /* Goes `first` steps on. */
  REGEX_SAVE,   /* Notes the position as bound `first`. */
  REGEX_ASSERT, /* `first` is the letter of an escape (A, z, b or B), or ^ or $ for a line's ends.
                 */
} RegexAction;

typedef struct {
  RegexAction action;
  int first;
  int second;
  bool is_negated;
  bool ignores_case;
} RegexStep;

/* A range of characters, unless it is a class of ASCII or of Unicode. */
typedef struct {
  int32_t first;
  int32_t last;
  const char *pairs; /* The ends of ranges. One that starts at 1 starts at NUL. */
  UnicodeClass named;
  bool is_negated;
} CharacterSet;

/* It has matched once it steps past its end. */
typedef struct {
  ARRAY_OF(RegexStep) steps;
  ARRAY_OF(CharacterSet) sets;
  int group_count;
} Regex;

MUST_CHECK Status regex_compile(Arena *arena, Bytes pattern, Regex *out_regex);

/* A search through one text. Set the first three members and zero the others. */
typedef struct {
  Arena *arena;
  const Regex *regex;
  Bytes text;
  int64_t bounds[2 * REGEX_GROUPS]; /* Where each group of the last match starts and ends, or -1. */
  uint64_t *visited;                /* A bit for each position and step. */
  int64_t farthest;
  ARRAY_OF(struct RegexChoice) choices;
} RegexSearch;

/* Finds the first match from byte `from` on, which must not be before the end of the last one. */
MUST_CHECK Status regex_find(RegexSearch *search, int64_t from, bool *out_found);

/* Whether all of the text matches. */
MUST_CHECK Status regex_match_whole(RegexSearch *search, bool *out_matches);

#endif
