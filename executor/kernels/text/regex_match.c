/* Runs a regular expression by backtracking. Where a step has failed at a position it would fail
 * again, so each pair is tried only once, and no pattern takes exponential time. */
#include "executor/kernels/text/regex.h"
#include "executor/kernels/text/text.h"

/* What to do after a failure: try a step at a position, or put a position back in a bound. */
typedef struct RegexChoice {
  int step;
  int bound; /* Or -1. */
  int64_t position;
} RegexChoice;

static bool set_has(const CharacterSet *set, int32_t character) {
  if (set->named.script || set->named.categories) {
    return unicode_class_has(set->named, character);
  }
  if (!set->pairs) {
    return character >= set->first && character <= set->last;
  }
  for (const char *pair = set->pairs; *pair; pair += 2) {
    if ((character >= pair[0] || pair[0] == 1) && character <= pair[1]) {
      return true;
    }
  }
  return false;
}

/* A negated set leaves out all cases of its members. */
static bool in_sets(const Regex *regex, const RegexStep *step, int32_t character) {
  int32_t folded = step->ignores_case ? unicode_fold(character) : character;
  int32_t capital = step->ignores_case ? unicode_capital(folded) : character;
  for (int index = step->first; index < step->first + step->second; index++) {
    const CharacterSet *set = &regex->sets.items[index];
    bool has = set_has(set, character) ||
               (step->ignores_case && (set_has(set, folded) || set_has(set, capital)));
    if (has != set->is_negated) {
      return true;
    }
  }
  return false;
}

static bool is_letter(int32_t character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
}

static bool take(const RegexSearch *search, const RegexStep *step, int64_t *position) {
  Bytes rest = bytes_after(search->text, (size_t)*position);
  int32_t character = rest.size > 0 ? utf8_take(&rest) : MALFORMED_CHARACTER;
  *position = rest.data - search->text.data;
  return character != MALFORMED_CHARACTER &&
         in_sets(search->regex, step, character) != step->is_negated;
}

static bool is_word(char character) {
  return is_letter(character) || (character >= '0' && character <= '9') || character == '_';
}

static bool holds(Bytes text, int assertion, int64_t position) {
  bool is_end = (size_t)position == text.size;
  char before = (char)(position > 0 ? text.data[position - 1] : '\n');
  char after = (char)(is_end ? '\n' : text.data[position]);
  switch (assertion) {
  case 'A':
    return position == 0;
  case 'z':
    return is_end;
  case '^':
    return before == '\n';
  case '$':
    return after == '\n';
  default:
    return (is_word(before) != is_word(after)) == (assertion == 'b');
  }
}

static int64_t words_per_position(const RegexSearch *search) {
  return search->regex->steps.count / 64 + 1;
}

/* Returns whether this is the first visit. */
static bool visit(RegexSearch *search, RegexChoice at) {
  uint64_t *word = &search->visited[at.position * words_per_position(search) + at.step / 64];
  uint64_t bit = UINT64_C(1) << at.step % 64;
  bool is_first = !(*word & bit);
  *word |= bit;
  search->farthest = at.position > search->farthest ? at.position : search->farthest;
  return is_first;
}

/* Follows the preferred way from a choice, and notes the others. Sets where the match ends, if the
 * way leads to one. */
static Status follow(RegexSearch *search, RegexChoice at, int64_t *out_end) {
  for (bool goes_on = true; goes_on && visit(search, at); at.step++) {
    if (at.step == search->regex->steps.count) {
      *out_end = at.position;
      break;
    }
    const RegexStep *step = &search->regex->steps.items[at.step];
    if (step->action == REGEX_TAKE) {
      goes_on = take(search, step, &at.position);
    } else if (step->action == REGEX_BYTE) {
      goes_on = (size_t)at.position++ < search->text.size;
    } else if (step->action == REGEX_ASSERT) {
      goes_on = holds(search->text, step->first, at.position);
    } else if (step->action == REGEX_SAVE) {
      RegexChoice undo = {0, step->first, search->bounds[step->first]};
      TRY(ARRAY_PUSH(search->arena, &search->choices, undo));
      search->bounds[step->first] = at.position;
    } else {
      RegexChoice other = {at.step + step->second, -1, at.position};
      TRY(step->action == REGEX_FORK ? ARRAY_PUSH(search->arena, &search->choices, other)
                                     : STATUS_OK);
      at.step += step->first - 1;
    }
  }
  return STATUS_OK;
}

/* Looks for a match that starts at `start`, and ends at `least_end` or later. */
static Status match_at(RegexSearch *search, int64_t start, int64_t least_end, bool *out_found) {
  int64_t end = -1;
  search->choices.count = 0;
  TRY(follow(search, (RegexChoice){0, -1, start}, &end));
  while (end < least_end && search->choices.count > 0) {
    RegexChoice choice = search->choices.items[--search->choices.count];
    if (choice.bound >= 0) {
      search->bounds[choice.bound] = choice.position;
    } else {
      TRY(follow(search, choice, &end));
    }
  }
  search->bounds[0] = start;
  search->bounds[1] = end;
  *out_found = end >= least_end;
  return STATUS_OK;
}

/* Not all visits of an earlier search were failures, so those that lie ahead are forgotten. */
static Status begin_search(RegexSearch *search, int64_t from) {
  int64_t width = words_per_position(search);
  if (!search->visited) {
    TRY(ARENA_NEW(search->arena, &search->visited, (search->text.size + 1) * width));
  } else if (from <= search->farthest) {
    memset(search->visited + from * width, 0,
           (size_t)((search->farthest + 1 - from) * width) * sizeof *search->visited);
  }
  search->farthest = 0;
  for (int bound = 0; bound < COUNT_OF(search->bounds); bound++) {
    search->bounds[bound] = -1;
  }
  return STATUS_OK;
}

Status regex_find(RegexSearch *search, int64_t from, bool *out_found) {
  TRY(begin_search(search, from));
  for (Bytes rest = bytes_after(search->text, (size_t)from);; utf8_take(&rest)) {
    TRY(match_at(search, rest.data - search->text.data, 0, out_found));
    if (*out_found || rest.size == 0) {
      return STATUS_OK;
    }
  }
}

Status regex_match_whole(RegexSearch *search, bool *out_matches) {
  TRY(begin_search(search, 0));
  return match_at(search, 0, (int64_t)search->text.size, out_matches);
}
