/* Guesses which command or option a mistyped word meant. */
#ifndef WHORL_CLI_SPELLING_H
#define WHORL_CLI_SPELLING_H

typedef struct {
  const char *typed;
  const char *word; /* The nearest so far, or NULL if none was near. */
  int distance;
} Guess;

/* Offers one real word. */
void guess_consider(Guess *guess, const char *word);

#endif
