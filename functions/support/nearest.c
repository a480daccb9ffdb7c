/* Nearness is the number of edits, blind to case. People also leave out a name's scope or its end,
 * so a name that holds the mistyped one whole counts as near. */
#include "functions/support/nearest.h"

#include <ctype.h>
#include <string.h>

#include "functions/support/arithmetic.h"

enum { LONGEST_COMPARED = 200 };

/* Gives up, with more than `limit`, as soon as that is certain. */
static int edit_distance(Bytes a, Bytes b, int limit) {
  if (a.size > LONGEST_COMPARED || b.size > a.size + limit || a.size > b.size + limit) {
    return limit + 1;
  }
  int row[LONGEST_COMPARED + 1];
  for (size_t column = 0; column <= a.size; column++) {
    row[column] = (int)column;
  }
  for (size_t line = 0; line < b.size; line++) {
    int diagonal = row[0];
    int best = ++row[0];
    for (size_t column = 0; column < a.size; column++) {
      bool differs = tolower((unsigned char)a.data[column]) != tolower((unsigned char)b.data[line]);
      int cost = lesser(diagonal + differs, lesser(row[column], row[column + 1]) + 1);
      diagonal = row[column + 1];
      row[column + 1] = cost;
      best = lesser(best, cost);
    }
    if (best > limit) {
      return best;
    }
  }
  return row[a.size];
}

Nearest nearest_begin(Bytes typed) {
  return (Nearest){.typed = typed, .limit = typed.size < 12 ? (int)(typed.size + 1) / 3 : 4};
}

void nearest_consider(Nearest *nearest, const char *name) {
  Bytes typed = nearest->typed;
  Bytes candidate = bytes_of_string(name);
  int distance = edit_distance(typed, candidate, nearest->limit);
  if (distance > nearest->limit) {
    if (typed.size < 3 || !memmem(candidate.data, candidate.size, typed.data, typed.size)) {
      return;
    }
    distance = candidate.size > LONGEST_COMPARED ? LONGEST_COMPARED : (int)candidate.size;
  }
  int slot = nearest->count;
  for (; slot > 0 && nearest->distances[slot - 1] > distance; slot--) {
    if (slot < MOST_SUGGESTED) {
      nearest->names[slot] = nearest->names[slot - 1];
      nearest->distances[slot] = nearest->distances[slot - 1];
    }
  }
  if (slot < MOST_SUGGESTED) {
    nearest->names[slot] = name;
    nearest->distances[slot] = distance;
    nearest->count = lesser(nearest->count + 1, MOST_SUGGESTED);
  }
}

Status nearest_note(Status status, const Nearest *nearest) {
  const char *const *names = nearest->names;
  switch (nearest->count) {
  case 0:
    return status;
  case 1:
    return status_note(status, "did you mean '%s'?", names[0]);
  case 2:
    return status_note(status, "did you mean '%s' or '%s'?", names[0], names[1]);
  default:
    return status_note(status, "did you mean '%s', '%s' or '%s'?", names[0], names[1], names[2]);
  }
}
