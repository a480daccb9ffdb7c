/* The words are few and short, so the search for the fewest slips simply tries them all. */
#include "spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { MOST_SLIPS = 2, SHORTEST_WITH_TWO_SLIPS = 5, SHORTEST_BEGINNING = 3 };

/* A slip drops, adds or changes a letter, or swaps two. */
static bool is_within(const char *a, const char *b, int slips) {
  while (*a && tolower((unsigned char)*a) == *b) {
    a++;
    b++;
  }
  if (slips == 0 || !*a || !*b) {
    return strlen(a) + strlen(b) <= (size_t)slips;
  }
  bool is_swap = a[0] == b[1] && a[1] == b[0];
  return is_within(a + 1, b, slips - 1) || is_within(a, b + 1, slips - 1) ||
         is_within(a + 1, b + 1, slips - 1) || (is_swap && is_within(a + 2, b + 2, slips - 1));
}

/* Negative if they are not near. One that begins the other is near, but the least so. */
static int measure(const char *typed, const char *word) {
  size_t shorter = strlen(typed) < strlen(word) ? strlen(typed) : strlen(word);
  int most = shorter >= SHORTEST_WITH_TWO_SLIPS ? MOST_SLIPS : shorter > 1;
  for (int slips = 0; slips <= most; slips++) {
    if (is_within(typed, word, slips)) {
      return slips;
    }
  }
  return shorter >= SHORTEST_BEGINNING && strncmp(typed, word, shorter) == 0 ? MOST_SLIPS + 1 : -1;
}

void guess_consider(Guess *guess, const char *word) {
  int distance = measure(guess->typed + strspn(guess->typed, "-"), word + strspn(word, "-"));
  if (distance >= 0 && (!guess->word || distance < guess->distance)) {
    guess->word = word;
    guess->distance = distance;
  }
}
