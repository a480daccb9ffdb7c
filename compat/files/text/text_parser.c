/* Translates the text format to the binary one, so that a single reader serves both.
 *
 *   message = { name [":"] (value | "[" [value {"," value}] "]") [";" | ","] }
 *   value   = word | string... | "{" message "}" | "<" message ">"
 *
 * A NULL descriptor or field stands for one that is unknown: it is parsed, and nothing is written.
 */
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "compat/files/text/text_format.h"
#include "compat/files/text/text_scanner.h"
#include "functions/support/host/plain_locale.h"

typedef ProtobufCFieldDescriptor Field;

typedef struct {
  Scanner scanner;
  Buffer *binary;
  locale_t locale;
  int depth;
} Parser;

/* A word with a NUL after it. One that is too long to be a name or a number is left empty. */
typedef struct {
  char text[128];
} Word;

static Word take_word(Parser *parser) {
  Bytes bytes = scanner_word(&parser->scanner);
  size_t size = bytes.size < sizeof(Word) ? bytes.size : 0;
  Word word;
  memcpy(word.text, bytes.data, size);
  word.text[size] = '\0';
  return word;
}

/* Reads an integer in [least, most] as the 64 bits of its varint. */
static bool read_integer(const char *text, int64_t least, uint64_t most, uint64_t *out_bits) {
  char *end = NULL;
  bool fits;
  errno = 0;
  if (text[0] == '-') {
    long long value = strtoll(text, &end, 0);
    fits = value >= least;
    *out_bits = (uint64_t)value;
  } else {
    *out_bits = strtoull(text, &end, 0);
    fits = *out_bits <= most;
  }
  return fits && errno == 0 && end != text && *end == '\0';
}

static bool read_bool(const char *text, uint64_t *out_bits) {
  static const char *const spellings[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
  for (int i = 0; i < COUNT_OF(spellings); i++) {
    if (strcmp(text, spellings[i]) == 0) {
      *out_bits = (uint64_t)i % 2;
      return true;
    }
  }
  return false;
}

static bool read_enum(const Field *field, const char *text, uint64_t *out_bits) {
  const ProtobufCEnumValue *value =
      protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, text);
  if (value) {
    *out_bits = (uint64_t)value->value;
  }
  return value || read_integer(text, INT32_MIN, INT32_MAX, out_bits);
}

static bool read_varint(const Field *field, const char *text, uint64_t *out_bits) {
  switch (field->type) {
  case PROTOBUF_C_TYPE_BOOL:
    return read_bool(text, out_bits);
  case PROTOBUF_C_TYPE_ENUM:
    return read_enum(field, text, out_bits);
  case PROTOBUF_C_TYPE_INT32:
    return read_integer(text, INT32_MIN, INT32_MAX, out_bits);
  case PROTOBUF_C_TYPE_INT64:
    return read_integer(text, INT64_MIN, INT64_MAX, out_bits);
  case PROTOBUF_C_TYPE_UINT32:
    return read_integer(text, 0, UINT32_MAX, out_bits);
  default:
    return read_integer(text, 0, UINT64_MAX, out_bits);
  }
}

static bool put_real(Parser *parser, const Field *field, const char *text) {
  char *end = NULL;
  if (field->type == PROTOBUF_C_TYPE_FLOAT) {
    float value = strtof_l(text, &end, parser->locale);
    wire_put_tag(parser->binary, field->id, WIRE_FIXED32);
    buffer_append(parser->binary, &value, sizeof value);
  } else {
    double value = strtod_l(text, &end, parser->locale);
    wire_put_tag(parser->binary, field->id, WIRE_FIXED64);
    buffer_append(parser->binary, &value, sizeof value);
  }
  return end != text && (*end == '\0' || strcmp(end, "f") == 0 || strcmp(end, "F") == 0);
}

static const char *expectation(const Field *field) {
  switch (field->type) {
  case PROTOBUF_C_TYPE_BOOL:
    return "true or false";
  case PROTOBUF_C_TYPE_ENUM:
    return "a type such as DT_FLOAT";
  case PROTOBUF_C_TYPE_FLOAT:
  case PROTOBUF_C_TYPE_DOUBLE:
    return "a number";
  default:
    return "an integer within the field's range";
  }
}

static Status parse_number(Parser *parser, const Field *field) {
  Scanner before = parser->scanner;
  Word word = take_word(parser);
  bool sound;
  if (field->type == PROTOBUF_C_TYPE_FLOAT || field->type == PROTOBUF_C_TYPE_DOUBLE) {
    sound = put_real(parser, field, word.text);
  } else {
    uint64_t bits = 0;
    sound = read_varint(field, word.text, &bits);
    wire_put_tag(parser->binary, field->id, WIRE_VARINT);
    wire_put_varint(parser->binary, bits);
  }
  return sound ? STATUS_OK : scanner_expected(&before, expectation(field));
}

static Status parse_fields(Parser *parser, const Descriptor *descriptor, int closer);

static Status parse_braces(Parser *parser, const Descriptor *descriptor) {
  Scanner *scanner = &parser->scanner;
  bool curly = scanner_accept(scanner, '{');
  if (!curly && !scanner_accept(scanner, '<')) {
    return scanner_expected(scanner, "'{'");
  }
  if (++parser->depth > MAX_MESSAGE_DEPTH) {
    return scanner_locate(scanner, scanner->next,
                          status_invalid("braces nest more than %d deep", MAX_MESSAGE_DEPTH));
  }
  TRY(parse_fields(parser, descriptor, curly ? '}' : '>'));
  parser->depth--;
  scanner->next++;
  return STATUS_OK;
}

static Status skip_value(Parser *parser) {
  Scanner *scanner = &parser->scanner;
  int first = scanner_peek(scanner);
  if (first == '{' || first == '<') {
    return parse_braces(parser, NULL);
  }
  if (scanner_at_string(scanner)) {
    return scanner_string(scanner, NULL);
  }
  return scanner_word(scanner).size > 0 ? STATUS_OK : scanner_expected(scanner, "a value");
}

static Status parse_value(Parser *parser, const Field *field) {
  if (!field) {
    return skip_value(parser);
  }
  bool is_message = field->type == PROTOBUF_C_TYPE_MESSAGE;
  if (!is_message && field->type != PROTOBUF_C_TYPE_STRING &&
      field->type != PROTOBUF_C_TYPE_BYTES) {
    return parse_number(parser, field);
  }
  size_t mark = wire_open(parser->binary, field->id);
  TRY(is_message ? parse_braces(parser, field->descriptor)
                 : scanner_string(&parser->scanner, parser->binary));
  wire_close(parser->binary, mark);
  return STATUS_OK;
}

static Status parse_values(Parser *parser, const Field *field) {
  Scanner *scanner = &parser->scanner;
  bool may_repeat = !field || field->label == PROTOBUF_C_LABEL_REPEATED;
  if (!may_repeat || !scanner_accept(scanner, '[')) {
    return parse_value(parser, field);
  }
  while (!scanner_accept(scanner, ']')) {
    TRY(parse_value(parser, field));
    if (scanner_peek(scanner) != ']' && !scanner_accept(scanner, ',')) {
      return scanner_expected(scanner, "',' or ']'");
    }
  }
  return STATUS_OK;
}

/* Whether one letter changed, added, dropped or swapped with the next turns `a` into `b`. */
static bool one_slip_apart(const char *a, const char *b) {
  while (*a && *a == *b) {
    a++;
    b++;
  }
  if ((*a && strcmp(a + 1, b) == 0) || (*b && strcmp(a, b + 1) == 0)) {
    return true;
  }
  if (!*a || !*b) {
    return false;
  }
  return strcmp(a + 1, b + 1) == 0 || (a[0] == b[1] && a[1] == b[0] && strcmp(a + 2, b + 2) == 0);
}

/* A newer TensorFlow's field may be skipped, but skipping `flaot_val` would give wrong answers. */
static Status refuse_slip(const Descriptor *descriptor, const char *name) {
  for (unsigned i = 0; i < descriptor->n_fields; i++) {
    if (one_slip_apart(name, descriptor->fields[i].name)) {
      return status_invalid("a %s has no field '%s'; did you mean '%s'?", descriptor->short_name,
                            name, descriptor->fields[i].name);
    }
  }
  return STATUS_OK;
}

/* Takes a name in brackets: an extension, or the type of what an Any spells out. Of those, only
 * the assets that old SavedModels list matter. */
static Status parse_type_name(Parser *parser, const Descriptor *descriptor,
                              const Field **out_field) {
  static const Field asset = {.name = "value",
                              .id = ENTRY_VALUE,
                              .type = PROTOBUF_C_TYPE_MESSAGE,
                              .descriptor = &pb__asset_file_def__descriptor};
  Bytes last;
  do {
    last = scanner_word(&parser->scanner);
  } while (scanner_accept(&parser->scanner, '/'));
  if (descriptor == &pb__any__descriptor && bytes_equal_string(last, "tensorflow.AssetFileDef")) {
    *out_field = &asset;
  }
  return scanner_accept(&parser->scanner, ']') ? STATUS_OK
                                               : scanner_expected(&parser->scanner, "']'");
}

static Status parse_name(Parser *parser, const Descriptor *descriptor, const Field **out_field) {
  Scanner *scanner = &parser->scanner;
  if (scanner_accept(scanner, '[')) {
    return parse_type_name(parser, descriptor, out_field);
  }
  Scanner before = *scanner;
  Word name = take_word(parser);
  if (name.text[0] == '\0') {
    return scanner_expected(&before, parser->depth > 0 ? "a field or a closing brace" : "a field");
  }
  if (!descriptor) {
    return STATUS_OK;
  }
  *out_field = protobuf_c_message_descriptor_get_field_by_name(descriptor, name.text);
  Status slip = *out_field ? STATUS_OK : refuse_slip(descriptor, name.text);
  return slip ? scanner_locate(scanner, before.next, slip) : STATUS_OK;
}

/* Parses up to `closer`, which it leaves. */
static Status parse_fields(Parser *parser, const Descriptor *descriptor, int closer) {
  Scanner *scanner = &parser->scanner;
  while (scanner_peek(scanner) != closer) {
    const Field *field = NULL;
    TRY(parse_name(parser, descriptor, &field));
    int next = scanner_peek(scanner);
    if (!scanner_accept(scanner, ':') && next != '{' && next != '<' && next != '[') {
      return scanner_expected(scanner, "':' or '{'");
    }
    TRY(parse_values(parser, field));
    if (!scanner_accept(scanner, ';')) {
      scanner_accept(scanner, ',');
    }
  }
  return STATUS_OK;
}

static Status parse_text(Parser *parser, const Descriptor *const *candidates, int candidate_count) {
  Scanner start = parser->scanner;
  if (scanner_peek(&start) == END_OF_TEXT) {
    return STATUS_OK;
  }
  Word first = take_word(parser);
  parser->scanner = start;
  for (int i = 0; i < candidate_count; i++) {
    if (protobuf_c_message_descriptor_get_field_by_name(candidates[i], first.text)) {
      TRY(parse_fields(parser, candidates[i], END_OF_TEXT));
      return buffer_status(parser->binary);
    }
  }
  return status_prefix(scanner_expected(&start, "one of its fields"), "this text is not a %s",
                       candidates[0]->short_name);
}

Status text_parse(Bytes text, const Descriptor *const *candidates, int candidate_count,
                  Buffer *binary) {
  Parser parser = {scanner_of(text), binary, plain_locale()};
  return parse_text(&parser, candidates, candidate_count);
}
