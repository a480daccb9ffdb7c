/* The words, numbers and strings of the text format. Space and comments may precede each. */
#ifndef WHORL_COMPAT_FILES_TEXT_TEXT_SCANNER_H
#define WHORL_COMPAT_FILES_TEXT_TEXT_SCANNER_H

#include "functions/support/buffer.h"

typedef struct {
  const char *start;
  const char *next;
  const char *end;
} Scanner;

enum { END_OF_TEXT = -1 };

/* Starts after a byte-order mark, if there is one. */
Scanner scanner_of(Bytes text);

/* The first character of the next token, or END_OF_TEXT. */
int scanner_peek(Scanner *scanner);

/* Takes the next character if it is `symbol`. */
bool scanner_accept(Scanner *scanner, char symbol);

/* Takes a name or a number with its sign. It is empty if something else comes next. */
Bytes scanner_word(Scanner *scanner);

bool scanner_at_string(Scanner *scanner);

/* Takes one or more strings in a row, and appends their bytes unless `buffer` is NULL. */
MUST_CHECK Status scanner_string(Scanner *scanner, Buffer *buffer);

/* Puts the line and the column of `position` before a failure's message. */
MUST_CHECK Status scanner_locate(const Scanner *scanner, const char *position, Status status);

/* The failure "expected WHAT, but found" the next token. */
MUST_CHECK Status scanner_expected(Scanner *scanner, const char *what);

#endif
