/* Splits the text format into tokens. Lines are counted only when a message needs them. */
#include "compat/files/text/text_scanner.h"

#include <string.h>

#include "functions/support/utf8.h"

enum { LONGEST_QUOTED_WORD = 40 };

Scanner scanner_of(Bytes text) {
  static const char mark[] = "\xef\xbb\xbf";
  size_t skipped = text.size >= 3 && memcmp(text.data, mark, 3) == 0 ? 3 : 0;
  return (Scanner){text.data + skipped, text.data + skipped, text.data + text.size};
}

static bool is_line_end(char c) {
  return c == '\n' || c == '\r';
}

/* The size of the space at `p`, or 0. Text pasted from a web page has no-break spaces. */
static int space_size(const char *p, const char *end) {
  if (*p == ' ' || (*p >= '\t' && *p <= '\r')) {
    return 1;
  }
  return *p == '\xc2' && end - p > 1 && p[1] == '\xa0' ? 2 : 0;
}

int scanner_peek(Scanner *scanner) {
  const char *p = scanner->next;
  while (p < scanner->end) {
    int size = space_size(p, scanner->end);
    if (size > 0) {
      p += size;
    } else if (*p == '#') {
      while (p < scanner->end && !is_line_end(*p)) {
        p++;
      }
    } else {
      break;
    }
  }
  scanner->next = p;
  return p < scanner->end ? (unsigned char)*p : END_OF_TEXT;
}

bool scanner_accept(Scanner *scanner, char symbol) {
  bool found = scanner_peek(scanner) == symbol;
  scanner->next += found;
  return found;
}

static bool is_word_character(char c) {
  char lower = (char)(c | ('a' - 'A'));
  return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '.' ||
         c == '-' || c == '+';
}

Bytes scanner_word(Scanner *scanner) {
  scanner_peek(scanner);
  const char *first = scanner->next;
  while (scanner->next < scanner->end && is_word_character(*scanner->next)) {
    scanner->next++;
  }
  return (Bytes){first, (size_t)(scanner->next - first)};
}

Status scanner_locate(const Scanner *scanner, const char *position, Status status) {
  size_t line = 1;
  const char *line_start = scanner->start;
  for (const char *p = scanner->start; p < position; p++) {
    bool continues = *p == '\r' && p + 1 < scanner->end && p[1] == '\n';
    if (is_line_end(*p) && !continues) {
      line++;
      line_start = p + 1;
    }
  }
  return status_prefix(status, "line %zu, column %td", line, position - line_start + 1);
}

Status scanner_expected(Scanner *scanner, const char *what) {
  int first = scanner_peek(scanner);
  const char *position = scanner->next;
  size_t size = scanner_word(scanner).size;
  Status status;
  if (first == END_OF_TEXT) {
    status = status_invalid("expected %s, but the text ends", what);
  } else if (first < ' ' || first > '~') {
    status = status_invalid("expected %s, but found the byte 0x%02x", what, (unsigned)first);
  } else {
    int shown = size > LONGEST_QUOTED_WORD ? LONGEST_QUOTED_WORD : (int)size;
    status = status_invalid("expected %s, but found '%.*s'", what, shown ? shown : 1, position);
  }
  return scanner_locate(scanner, position, status);
}

static uint32_t digit_value(char c) {
  char lower = (char)(c | ('a' - 'A'));
  if (c >= '0' && c <= '9') {
    return (uint32_t)(c - '0');
  }
  return lower >= 'a' && lower <= 'f' ? (uint32_t)(lower - 'a' + 10) : UINT32_MAX;
}

/* Takes up to `most` digits, and returns how many there were. */
static int take_digits(Scanner *scanner, uint32_t base, int most, uint32_t *out_value) {
  int count = 0;
  *out_value = 0;
  while (count < most && scanner->next < scanner->end && digit_value(*scanner->next) < base) {
    *out_value = *out_value * base + digit_value(*scanner->next++);
    count++;
  }
  return count;
}

/* Takes what follows a backslash. The value is a byte, or a code point if `*out_is_wide`. */
static bool take_escape(Scanner *scanner, uint32_t *out_value, bool *out_is_wide) {
  static const char letters[] = "abfnrtv\\?'\"";
  static const char meanings[] = "\a\b\f\n\r\t\v\\?'\"";
  if (take_digits(scanner, 8, 3, out_value) > 0) {
    return true;
  }
  if (scanner->next == scanner->end) {
    return false;
  }
  char letter = *scanner->next++;
  if (letter == 'x' || letter == 'X') {
    return take_digits(scanner, 16, 2, out_value) > 0;
  }
  if (letter == 'u' || letter == 'U') {
    int digits = letter == 'u' ? 4 : 8;
    *out_is_wide = true;
    return take_digits(scanner, 16, digits, out_value) == digits;
  }
  const char *found = memchr(letters, letter, sizeof letters - 1);
  *out_value = found ? (uint32_t)meanings[found - letters] : 0;
  return found != NULL;
}

/* Gathers bytes in batches, since the weights of a text graph are millions of escapes. */
typedef struct {
  Buffer *buffer; /* Or NULL. */
  size_t size;
  char bytes[256];
} Batch;

static void batch_flush(Batch *batch) {
  if (batch->buffer) {
    buffer_append(batch->buffer, batch->bytes, batch->size);
  }
  batch->size = 0;
}

static void batch_add(Batch *batch, uint32_t value, bool is_wide) {
  if (is_wide || batch->size == sizeof batch->bytes) {
    batch_flush(batch);
  }
  if (!is_wide) {
    batch->bytes[batch->size++] = (char)value;
  } else if (batch->buffer) {
    utf8_append(batch->buffer, value);
  }
}

static Status take_quoted(Scanner *scanner, Batch *batch) {
  const char *opening = scanner->next++;
  while (scanner->next < scanner->end && *scanner->next != '\n') {
    const char *position = scanner->next++;
    uint32_t value = (unsigned char)*position;
    bool is_wide = false;
    if (*position == *opening) {
      return STATUS_OK;
    }
    if (*position == '\\' && !take_escape(scanner, &value, &is_wide)) {
      return scanner_locate(scanner, position, status_invalid("a string has an unknown escape"));
    }
    batch_add(batch, value, is_wide);
  }
  return scanner_locate(scanner, opening, status_invalid("a string is not closed on its line"));
}

bool scanner_at_string(Scanner *scanner) {
  int first = scanner_peek(scanner);
  return first == '"' || first == '\'';
}

Status scanner_string(Scanner *scanner, Buffer *buffer) {
  if (!scanner_at_string(scanner)) {
    return scanner_expected(scanner, "a string in quotes");
  }
  Batch batch = {.buffer = buffer};
  while (scanner_at_string(scanner)) {
    TRY(take_quoted(scanner, &batch));
  }
  batch_flush(&batch);
  return STATUS_OK;
}
