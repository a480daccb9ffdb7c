/* Kernels that cut strings into a number of pieces that only the text tells. Each goes over its
 * input twice: once to count, with its outputs still NULL, and once to fill them. */
#include <strings.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/text/text.h"

/* Splitting. */

typedef struct {
  KernelCall *call;
  Bytes separator;
  int64_t row;
  int64_t column;
  int64_t count;
  int64_t widest;
} Splitter;

static Status emit_token(Splitter *splitter, const char *start, size_t size) {
  Tensor **outputs = splitter->call->outputs;
  if (outputs[1]) {
    tensor_set_index(outputs[0], 2 * splitter->count, splitter->row);
    tensor_set_index(outputs[0], 2 * splitter->count + 1, splitter->column);
    TRY(tensor_set_string(outputs[1], splitter->count, (Bytes){start, size}));
  }
  splitter->count++;
  splitter->column++;
  return STATUS_OK;
}

/* Cuts at each byte of the separator, or between all bytes if it is empty. */
static Status split_at_bytes(Splitter *splitter, Bytes text) {
  Bytes set = splitter->separator;
  bool skips_empty = attrs_bool(splitter->call->node->attrs, "skip_empty");
  size_t start = 0;
  for (size_t end = 0; text.size > 0 && end <= text.size; end++) {
    if (set.size == 0) {
      TRY(end < text.size ? emit_token(splitter, text.data + end, 1) : STATUS_OK);
    } else if (end == text.size || memchr(set.data, text.data[end], set.size)) {
      TRY(end > start || !skips_empty ? emit_token(splitter, text.data + start, end - start)
                                      : STATUS_OK);
      start = end + 1;
    }
  }
  return STATUS_OK;
}

static size_t span_while(Bytes text, bool is_space) {
  size_t size = 0;
  while (size < text.size && is_ascii_space(text.data[size]) == is_space) {
    size++;
  }
  return size;
}

/* Cuts at the whole separator, or at runs of white space. What is left after `maxsplit` cuts is a
 * token even if it is empty. */
static Status split_at_separator(Splitter *splitter, Bytes text) {
  Bytes separator = splitter->separator;
  int64_t most = attrs_int(splitter->call->node->attrs, "maxsplit");
  bool is_at_spaces = separator.size == 0;
  if (is_at_spaces && most != 0) {
    text = bytes_after(text, span_while(text, true));
  }
  while (splitter->column != most) {
    const char *found = is_at_spaces ? text.data + span_while(text, false)
                                     : memmem(text.data, text.size, separator.data, separator.size);
    if (is_at_spaces && text.size == 0) {
      return STATUS_OK;
    }
    if (!found) {
      break;
    }
    TRY(emit_token(splitter, text.data, (size_t)(found - text.data)));
    text = bytes_after(text, (size_t)(found - text.data));
    text = bytes_after(text, is_at_spaces ? span_while(text, true) : separator.size);
  }
  return emit_token(splitter, text.data, text.size);
}

static Status split_all(KernelCall *call, Splitter *splitter) {
  *splitter = (Splitter){call, tensor_string(call->inputs[1], 0)};
  for (; splitter->row < call->inputs[0]->count; splitter->row++) {
    Bytes text = tensor_string(call->inputs[0], splitter->row);
    splitter->column = 0;
    TRY(call->node->op == OP_StringSplit ? split_at_bytes(splitter, text)
                                         : split_at_separator(splitter, text));
    splitter->widest = splitter->column > splitter->widest ? splitter->column : splitter->widest;
  }
  return STATUS_OK;
}

static Status run_split(KernelCall *call) {
  Splitter splitter;
  TRY(split_all(call, &splitter));
  int64_t shape[] = {splitter.row, splitter.widest};
  TRY(kernel_output_shaped(call, 0, &SHAPE(splitter.count, 2)));
  TRY(kernel_output_shaped(call, 1, &SHAPE(splitter.count)));
  TRY(tensor_create_from(DTYPE_INT64, &SHAPE(2), shape, &call->outputs[2]));
  return split_all(call, &splitter);
}

/* N-grams. */

typedef struct {
  KernelCall *call;
  int64_t first; /* The row's place among the words. */
  int64_t length;
  int64_t count;
  Buffer text;
} Grams;

/* Joins `width` words from `start` on. Those outside the row are padding. */
static Status emit_gram(Grams *grams, int64_t start, int64_t width) {
  Attrs attrs = grams->call->node->attrs;
  Bytes separator = attrs_find(attrs, "separator")->string;
  for (int64_t position = start; position < start + width && !grams->text.failed; position++) {
    Bytes word = position >= 0 && position < grams->length
                     ? tensor_string(grams->call->inputs[0], grams->first + position)
                     : attrs_find(attrs, position < 0 ? "left_pad" : "right_pad")->string;
    buffer_append(&grams->text, separator.data, position > start ? separator.size : 0);
    buffer_append(&grams->text, word.data, word.size);
  }
  TRY(kernel_poll(grams->call));
  return tensor_take_text(grams->call->outputs[0], grams->count++, &grams->text);
}

static Status emit_grams(Grams *grams, int64_t width, int64_t padding) {
  int64_t count = grams->length + 2 * padding - width + 1;
  if (!grams->call->outputs[0]) {
    grams->count += count > 0 ? count : 0;
    return grams->count <= INT32_MAX ? STATUS_OK : status_invalid("there are too many n-grams");
  }
  for (int64_t index = 0; index < count; index++) {
    TRY(emit_gram(grams, index - padding, width));
  }
  return STATUS_OK;
}

static Status emit_row(Grams *grams) {
  Attrs attrs = grams->call->node->attrs;
  const Attr *widths = attrs_find(attrs, "ngram_widths");
  int64_t padding = attrs_int(attrs, "pad_width");
  int64_t before = grams->count;
  for (int index = 0; index < widths->count; index++) {
    int64_t width = widths->integers[index];
    TRY(emit_grams(grams, width, padding < 0 || padding >= width ? width - 1 : padding));
  }
  if (grams->count > before || grams->length == 0 ||
      !attrs_bool(attrs, "preserve_short_sequences")) {
    return STATUS_OK;
  }
  if (padding < 0 || padding > INT32_MAX) {
    return status_invalid("cannot preserve a short sequence with pad_width %lld",
                          (long long)padding);
  }
  return emit_grams(grams, grams->length + 2 * padding, padding);
}

static Status emit_rows(Grams *grams) {
  const Tensor *splits = grams->call->inputs[1];
  int64_t words = grams->call->inputs[0]->count;
  grams->count = 0;
  grams->first = 0;
  for (int64_t row = 0; row < splits->count; row++) {
    int64_t end = tensor_index(splits, row);
    if (end < grams->first || end > (row ? words : 0) ||
        (row + 1 == splits->count && end != words)) {
      return status_invalid("data_splits must rise from 0 to %lld", (long long)words);
    }
    grams->length = end - grams->first;
    TRY(row > 0 && words > 0 ? emit_row(grams) : STATUS_OK);
    tensor_set_index(grams->call->outputs[1], row, grams->count);
    grams->first = end;
  }
  return STATUS_OK;
}

static Status run_ngrams(KernelCall *call) {
  Grams grams = {call};
  TRY(kernel_output(call, 1));
  TRY(emit_rows(&grams));
  TRY(kernel_output_shaped(call, 0, &SHAPE(grams.count)));
  Status status = emit_rows(&grams);
  buffer_free(&grams.text);
  return status;
}

/* Characters. */

static Status decode_all(KernelCall *call, int64_t *out_count) {
  Attrs attrs = call->node->attrs;
  const char *errors = attrs_string(attrs, "errors");
  int32_t first_valid = attrs_bool(attrs, "replace_control_characters") ? ' ' : 0;
  int64_t count = 0;
  tensor_set_index(call->outputs[0], 0, 0);
  for (int64_t row = 0; row < call->inputs[0]->count; row++) {
    for (Bytes rest = tensor_string(call->inputs[0], row); rest.size > 0;) {
      int64_t offset = rest.data - tensor_string(call->inputs[0], row).data;
      int64_t character = utf8_take(&rest);
      if (character == MALFORMED_CHARACTER && strcmp(errors, "strict") == 0) {
        return status_invalid("string %lld is not valid UTF-8", (long long)row);
      }
      if (character < first_valid && strcmp(errors, "ignore") == 0) {
        continue;
      }
      if (call->outputs[1]) {
        tensor_set_index(call->outputs[1], count,
                         character < first_valid ? attrs_int(attrs, "replacement_char")
                                                 : character);
      }
      if (call->outputs[1] && call->node->output_count > 2) {
        tensor_set_index(call->outputs[2], count, offset);
      }
      count++;
    }
    tensor_set_index(call->outputs[0], row + 1, count);
  }
  *out_count = count;
  return STATUS_OK;
}

static Status run_unicode_decode(KernelCall *call) {
  const char *encoding = attrs_string(call->node->attrs, "input_encoding");
  if (strcasecmp(encoding, "UTF-8") != 0 && strcasecmp(encoding, "UTF8") != 0) {
    return status_error(CODE_UNIMPLEMENTED, "the only encoding is UTF-8, not '%s'", encoding);
  }
  int64_t count = 0;
  TRY(kernel_output(call, 0));
  TRY(decode_all(call, &count));
  for (int output = 1; output < call->node->output_count; output++) {
    TRY(kernel_output_shaped(call, output, &SHAPE(count)));
  }
  return decode_all(call, &count);
}

const Kernel token_kernels[] = {
    {OP_StringSplit, run_split},
    {OP_StringSplitV2, run_split},
    {OP_StringNGrams, run_ngrams},
    {OP_UnicodeDecode, run_unicode_decode},
    {OP_UnicodeDecodeWithOffsets, run_unicode_decode},
    {0},
};
