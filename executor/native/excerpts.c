/* The headers are read as paragraphs, which end where a blank line is followed by an unindented
 * one. A paragraph defines the names that its unindented lines declare. Since a name is defined
 * before it is used, one sweep from the last paragraph to the first finds all that are needed. */
#include "executor/native/excerpts.h"

#include <string.h>

#include "functions/support/containers/table.h"

static const unsigned char HEADERS[] = {
#include "native_headers.inc"
    0};

typedef ARRAY_OF(Bytes) Paragraphs;

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_in_word(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* The next word from `*cursor` on, outside comments, or an empty one at `end`. */
static Bytes next_word(const char **cursor, const char *end) {
  const char *start = *cursor;
  while (start < end && !is_in_word(*start)) {
    start = starts_with(start, "/*") ? strstr(start, "*/") + 2 : start + 1;
  }
  for (*cursor = start; *cursor < end && is_in_word(**cursor); ++*cursor) {
  }
  return (Bytes){start, (size_t)(*cursor - start)};
}

static Status note_words(Arena *arena, Table *words, Bytes code) {
  const char *cursor = code.data;
  while (cursor < code.data + code.size) {
    Bytes word = next_word(&cursor, code.data + code.size);
    TRY(table_set(arena, words, word, word.data));
  }
  return STATUS_OK;
}

/* The macro that a line defines, or the last word on it before a parenthesis or a semicolon. */
static Bytes declared_name(const char *line, const char *end) {
  const char *cursor = line;
  if (starts_with(line, "#define ")) {
    cursor += strlen("#define ");
    return next_word(&cursor, end);
  }
  Bytes name = {line, 0};
  while (cursor < end && *line != ' ' && *line != '#') {
    Bytes word = next_word(&cursor, end);
    name = cursor < end && (*cursor == '(' || *cursor == ';') ? word : name;
  }
  return name;
}

static bool is_needed(Bytes paragraph, const Table *words) {
  for (const char *line = paragraph.data; line < paragraph.data + paragraph.size;) {
    const char *end = strchr(line, '\n');
    Bytes name = declared_name(line, end);
    if (name.size > 0 && table_get(words, name)) {
      return true;
    }
    line = end + 1;
  }
  return false;
}

static Status split_headers(Arena *arena, Paragraphs *paragraphs) {
  const char *start = (const char *)HEADERS;
  for (const char *gap = strstr(start, "\n\n"); gap; gap = strstr(gap + 2, "\n\n")) {
    if (gap[2] != ' ') {
      TRY(ARRAY_PUSH(arena, paragraphs, (Bytes){start, (size_t)(gap + 2 - start)}));
      start = gap + 2;
    }
  }
  return STATUS_OK;
}

static Status choose_paragraphs(Arena *arena, Bytes code, Paragraphs *chosen) {
  Paragraphs all = {0};
  Table words = {0};
  TRY(split_headers(arena, &all));
  TRY(note_words(arena, &words, code));
  for (int i = all.count - 1; i >= 0; i--) {
    if (is_needed(all.items[i], &words)) {
      TRY(ARRAY_PUSH(arena, chosen, all.items[i]));
      TRY(note_words(arena, &words, all.items[i]));
    }
  }
  return STATUS_OK;
}

Status print_excerpts(Buffer *buffer, Bytes code) {
  Arena arena = {0};
  Paragraphs chosen = {0};
  Status status = choose_paragraphs(&arena, code, &chosen);
  for (int i = chosen.count - 1; i >= 0; i--) {
    buffer_append(buffer, chosen.items[i].data, chosen.items[i].size);
  }
  arena_free(&arena);
  return status;
}
