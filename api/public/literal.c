/* Reads a literal in two passes: the first finds its shape and cuts out its elements, and the
 * second converts each, refusing what the type cannot hold exactly enough. */
#include "api/public/literal.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "api/session/isolate.h"

typedef struct {
  const char *text; /* Unquoted and unescaped. */
  bool quoted;
} Word;

typedef struct {
  Arena arena;
  const char *next;
  Shape shape; /* The rank and each size are UNKNOWN until they are first seen. */
  ARRAY_OF(Word) words;
} Literal;

static const char SPACES[] = " \t\r\n";

static char peek(Literal *literal) {
  literal->next += strspn(literal->next, SPACES);
  return *literal->next;
}

static Status unexpected(const Literal *literal, const char *expected) {
  if (!*literal->next) {
    return status_invalid("expected %s at the end", expected);
  }
  return status_invalid("expected %s before '%.20s'", expected, literal->next);
}

static char unescape(char letter) {
  return letter == 'n' ? '\n' : letter == 't' ? '\t' : letter == 'r' ? '\r' : letter;
}

static Status read_quoted(Literal *literal) {
  const char *end = literal->next + 1;
  while (*end && *end != *literal->next) {
    end += end[0] == '\\' && end[1] ? 2 : 1;
  }
  if (!*end) {
    return status_invalid("a quote is not closed");
  }
  char *text;
  TRY(ARENA_NEW(&literal->arena, &text, (size_t)(end - literal->next)));
  char *out = text;
  for (const char *in = literal->next + 1; in < end; in++) {
    *out++ = *in == '\\' ? unescape(*++in) : *in;
  }
  literal->next = end + 1;
  return ARRAY_PUSH(&literal->arena, &literal->words, (Word){text, true});
}

static Status read_word(Literal *literal) {
  if (peek(literal) == '"' || peek(literal) == '\'') {
    return read_quoted(literal);
  }
  Bytes word = {literal->next, strcspn(literal->next, " \t\r\n,[]")};
  if (word.size == 0) {
    return unexpected(literal, "an element");
  }
  const char *text;
  TRY(arena_string(&literal->arena, word, &text));
  literal->next += word.size;
  return ARRAY_PUSH(&literal->arena, &literal->words, (Word){text, false});
}

static Status agree_on_rank(Literal *literal, int rank) {
  if (literal->shape.rank != UNKNOWN && literal->shape.rank != rank) {
    return status_invalid("its elements are not all equally deep in brackets");
  }
  literal->shape.rank = rank;
  return STATUS_OK;
}

static Status read_item(Literal *literal, int depth) {
  if (peek(literal) != '[') {
    TRY(agree_on_rank(literal, depth));
    return read_word(literal);
  }
  if (depth == MAX_RANK) {
    return status_invalid("its rank is over %d", MAX_RANK);
  }
  literal->next++;
  int64_t count = 0;
  for (; peek(literal) != ']'; count++) {
    if (!peek(literal)) {
      return unexpected(literal, "']'");
    }
    TRY(read_item(literal, depth + 1));
    literal->next += peek(literal) == ',';
  }
  literal->next++;
  int64_t *size = &literal->shape.dims[depth];
  if (*size != UNKNOWN && *size != count) {
    return status_invalid("one row has %lld items and another %lld", (long long)*size,
                          (long long)count);
  }
  *size = count;
  return count == 0 ? agree_on_rank(literal, depth + 1) : STATUS_OK;
}

static bool parse_bool(const char *text, bool *out_value) {
  *out_value = strcasecmp(text, "true") == 0;
  return *out_value || strcasecmp(text, "false") == 0;
}

/* Reads "1.5", "2j" or "1.5-2j". */
static bool parse_complex(const char *text, double parts[2]) {
  char *end;
  parts[0] = strtod(text, &end);
  parts[1] = 0;
  if (end == text || !*end) {
    return end != text;
  }
  if (*end == '+' || *end == '-') {
    const char *start = end;
    parts[1] = strtod(start, &end);
  } else {
    parts[1] = parts[0];
    parts[0] = 0;
  }
  return strcmp(end, "j") == 0;
}

static bool parse_integer(const char *text, DType dtype, int64_t *out_value) {
  int spare_bits = 64 - 8 * (int)dtype_size(dtype);
  char *end;
  bool fits;
  errno = 0;
  if (dtype_is_unsigned(dtype)) {
    uint64_t value = strtoull(text, &end, 10);
    fits = *text != '-' && value <= UINT64_MAX >> spare_bits;
    *out_value = (int64_t)value;
  } else {
    *out_value = strtoll(text, &end, 10);
    fits = *out_value <= INT64_MAX >> spare_bits && *out_value >= -(INT64_MAX >> spare_bits) - 1;
  }
  return fits && !errno && end != text && !*end;
}

static bool store_inexact(Tensor *tensor, int64_t index, const char *text) {
  double parts[2];
  if (!parse_complex(text, parts)) {
    return false;
  }
  if (tensor->dtype == DTYPE_COMPLEX128) {
    memcpy(tensor_at(tensor, index), parts, sizeof parts);
  } else if (tensor->dtype == DTYPE_COMPLEX64) {
    float narrow[2] = {(float)parts[0], (float)parts[1]};
    memcpy(tensor_at(tensor, index), narrow, sizeof narrow);
  } else {
    tensor_set_real(tensor, index, parts[0]);
    return !strchr(text, 'j') && (!isfinite(parts[0]) || isfinite(tensor_get_real(tensor, index)));
  }
  return true;
}

bool literal_store(Tensor *tensor, int64_t index, const char *text) {
  int64_t value = 0;
  bool valid;
  if (tensor->dtype == DTYPE_BOOL) {
    bool flag;
    valid = parse_bool(text, &flag) || strcmp(text, "0") == 0 || strcmp(text, "1") == 0;
    value = flag || *text == '1';
  } else if (dtype_is_integer(dtype_stored(tensor->dtype))) {
    valid = parse_integer(text, dtype_stored(tensor->dtype), &value);
  } else {
    return store_inexact(tensor, index, text);
  }
  tensor_set_integer(tensor, index, value);
  return valid;
}

static Status store_words(const Literal *literal, Tensor *tensor) {
  for (int i = 0; i < literal->words.count; i++) {
    Word word = literal->words.items[i];
    if (tensor->dtype == DTYPE_STRING) {
      TRY(tensor_set_string(tensor, i, bytes_of_string(word.text)));
    } else if (word.quoted || !literal_store(tensor, i, word.text)) {
      return status_invalid("'%.40s' is not a value of type %s", word.text,
                            dtype_name(tensor->dtype));
    }
  }
  return STATUS_OK;
}

/* The narrowest of a few common types that suits every element. */
static DType guess_type(const Literal *literal) {
  static const DType ladder[] = {DTYPE_BOOL,    DTYPE_INT32,     DTYPE_INT64,
                                 DTYPE_FLOAT32, DTYPE_COMPLEX64, DTYPE_STRING};
  int highest = 0;
  for (int i = 0; i < literal->words.count; i++) {
    Word word = literal->words.items[i];
    bool flag;
    int64_t integer;
    double parts[2];
    bool is_number = parse_complex(word.text, parts);
    bool suits[] = {parse_bool(word.text, &flag), parse_integer(word.text, DTYPE_INT32, &integer),
                    parse_integer(word.text, DTYPE_INT64, &integer),
                    is_number && !strchr(word.text, 'j'), is_number};
    while (highest < COUNT_OF(suits) && (word.quoted || !suits[highest])) {
      highest++;
    }
  }
  return literal->words.count > 0 ? ladder[highest] : DTYPE_FLOAT32;
}

static Status parse(Literal *literal, DType dtype, Tensor **out_tensor) {
  if (dtype == DTYPE_STRING && strspn(literal->next, "[\"'") == 0) {
    return tensor_create_string(bytes_of_string(literal->next), out_tensor);
  }
  if (dtype == DTYPE_RESOURCE || dtype == DTYPE_VARIANT) {
    return status_invalid("a %s cannot be written down", dtype_name(dtype));
  }
  TRY(read_item(literal, 0));
  if (peek(literal)) {
    return unexpected(literal, "the end");
  }
  TRY(tensor_create(dtype ? dtype : guess_type(literal), &literal->shape, out_tensor));
  return store_words(literal, *out_tensor);
}

Status literal_parse(DType dtype, const char *text, Tensor **out_tensor) {
  Literal literal = {.next = text, .shape = shape_of_rank(MAX_RANK)};
  literal.shape.rank = UNKNOWN;
  Tensor *tensor = NULL;
  Environment environment = environment_enter();
  Status status = parse(&literal, dtype, &tensor);
  environment_leave(&environment);
  arena_free(&literal.arena);
  if (status) {
    tensor_release(tensor);
    return status_prefix(status, "cannot read the literal '%.60s'", text);
  }
  *out_tensor = tensor;
  return STATUS_OK;
}
