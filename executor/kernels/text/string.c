/* Kernels that make each element of their output from strings, or each string from numbers. */
#include "executor/kernels/text/string.h"

#include "executor/kernels/array/indices.h"
#include "executor/kernels/text/text.h"
#include "executor/kernels/text/unicode.h"

Status output_texts(KernelCall *call, TextMaker *make) {
  TRY(kernel_output(call, 0));
  Buffer text = {0};
  Status status = STATUS_OK;
  for (int64_t index = 0; !status && index < call->outputs[0]->count; index++) {
    status = make(call, index, &text);
    status = status ? status : tensor_take_text(call->outputs[0], index, &text);
  }
  buffer_free(&text);
  return status;
}

static void append_bytes(Buffer *text, Bytes bytes) {
  buffer_append(text, bytes.data, bytes.size);
}

static Bytes separator_of(const KernelCall *call) {
  return attrs_find(call->node->attrs, "separator")->string;
}

static Status make_joined(const KernelCall *call, int64_t index, Buffer *text) {
  for (int input = 0; input < call->node->input_count; input++) {
    const Tensor *parts = call->inputs[input];
    if (input > 0) {
      append_bytes(text, separator_of(call));
    }
    append_bytes(text, tensor_string(parts, parts->shape.rank ? index : 0));
  }
  return STATUS_OK;
}

static Status run_join(KernelCall *call) {
  return output_texts(call, make_joined);
}

/* The axis that is named first changes fastest. */
static Status make_reduced(const KernelCall *call, int64_t index, Buffer *text) {
  const Tensor *parts = call->inputs[0];
  const Tensor *axes = call->inputs[1];
  const Shape *shape = &parts->shape;
  int64_t steps[MAX_RANK];
  tensor_steps(parts, steps);
  int order[MAX_RANK];
  bool is_joined[MAX_RANK] = {0};
  for (int64_t position = 0; position < axes->count; position++) {
    order[position] = (int)((tensor_index(axes, position) + shape->rank) % shape->rank);
    is_joined[order[position]] = true;
  }
  int64_t first = 0;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (!is_joined[axis]) {
      first += index % shape->dims[axis] * steps[axis];
      index /= shape->dims[axis];
    }
  }
  for (int64_t part = 0; part < parts->count / call->outputs[0]->count; part++) {
    int64_t offset = first;
    for (int64_t position = 0, rest = part; position < axes->count; position++) {
      offset += rest % shape->dims[order[position]] * steps[order[position]];
      rest /= shape->dims[order[position]];
    }
    if (part > 0) {
      append_bytes(text, separator_of(call));
    }
    append_bytes(text, tensor_string(parts, offset));
  }
  return STATUS_OK;
}

static Status run_reduce_join(KernelCall *call) {
  return output_texts(call, make_reduced);
}

/* `texts` has an empty buffer for each output. No separator follows an empty start. */
static Status join_segments(KernelCall *call, Buffer *texts) {
  const Tensor *ids = call->inputs[1];
  Tensor *output = call->outputs[0];
  int64_t width = output->count / output->shape.dims[0];
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    int64_t target = tensor_index(ids, index / width) * width + index % width;
    if (texts[target].size > 0) {
      append_bytes(&texts[target], separator_of(call));
    }
    append_bytes(&texts[target], tensor_string(call->inputs[0], index));
  }
  for (int64_t index = 0; index < output->count; index++) {
    TRY(tensor_take_text(output, index, &texts[index]));
  }
  return STATUS_OK;
}

static Status run_segment_join(KernelCall *call) {
  TRY(kernel_output(call, 0));
  TRY(indices_check(call->inputs[1], call->outputs[0]->shape.dims[0]));
  int64_t count = call->outputs[0]->count;
  if (count == 0) {
    return STATUS_OK;
  }
  Buffer *texts = NULL;
  TRY(HEAP_NEW(&texts, count));
  Status status = join_segments(call, texts);
  for (int64_t index = 0; index < count; index++) {
    buffer_free(&texts[index]);
  }
  memory_free(texts);
  return status;
}

/* Unicode reserves some code points never to be characters. */
static bool is_encodable(int64_t code) {
  return is_character(code) && (code & 0xfffe) != 0xfffe && (code < 0xfdd0 || code > 0xfdef);
}

static Status make_encoded(const KernelCall *call, int64_t index, Buffer *text) {
  const char *errors = attrs_string(call->node->attrs, "errors");
  int64_t replacement = attrs_int(call->node->attrs, "replacement_char");
  int64_t first = tensor_index(call->inputs[1], index);
  int64_t end = tensor_index(call->inputs[1], index + 1);
  if (first < 0 || end < first || end > call->inputs[0]->count) {
    return status_invalid("input_splits must rise from 0 to the number of values");
  }
  for (int64_t position = first; position < end; position++) {
    int64_t code = tensor_index(call->inputs[0], position);
    if (is_encodable(code)) {
      utf8_append(text, code);
    } else if (strcmp(errors, "strict") == 0 || !is_character(replacement)) {
      return status_invalid("%lld is no Unicode character", (long long)code);
    } else if (strcmp(errors, "ignore") != 0) {
      utf8_append(text, replacement);
    }
  }
  return STATUS_OK;
}

static Status run_unicode_encode(KernelCall *call) {
  const char *encoding = attrs_string(call->node->attrs, "output_encoding");
  if (strcmp(encoding, "UTF-8") != 0) {
    return status_error(CODE_UNIMPLEMENTED, "the only encoding is UTF-8, not '%s'", encoding);
  }
  return output_texts(call, make_encoded);
}

/* How AsString writes a number. */
typedef struct {
  const char *format; /* Takes the width, then a real's precision, then the number. */
  int width;
  int precision;
} Notation;

static Status prepare_notation(const KernelSetup *setup, const void **out_plan) {
  enum { MOST_DIGITS = 1 << 20 };
  Attrs attrs = setup->node->attrs;
  DType dtype = attrs_type(attrs, "T");
  const char *fill = attrs_string(attrs, "fill");
  int64_t width = attrs_int(attrs, "width");
  int64_t precision = attrs_int(attrs, "precision");
  bool scientific = attrs_bool(attrs, "scientific");
  bool shortest = attrs_bool(attrs, "shortest");
  bool is_inexact = dtype_is_floating(dtype) || dtype_is_complex(dtype);
  if (strlen(fill) > 1 || strspn(fill, " +-0#") != strlen(fill)) {
    return status_invalid("fill must be one of the characters ' +-0#', not '%s'", fill);
  }
  if ((scientific && shortest) || (!is_inexact && (scientific || shortest || precision >= 0))) {
    return status_invalid("this notation does not suit %s", dtype_name(dtype));
  }
  if (width > MOST_DIGITS || precision > MOST_DIGITS) {
    return status_invalid("the width and the precision must be at most %d", MOST_DIGITS);
  }
  const char *conversion = dtype_is_unsigned(dtype) ? "llu" : "lld";
  if (is_inexact) {
    conversion = shortest ? ".*g" : scientific ? ".*e" : ".*f";
  }
  Notation *notation;
  TRY(ARENA_NEW(setup->arena, &notation, 1));
  notation->width = width < 0 ? 0 : (int)width;
  notation->precision = precision < 0 ? -1 : (int)precision;
  *out_plan = notation;
  return arena_format(setup->arena, &notation->format, "%%%s*%s", fill, conversion);
}

static void append_number(Buffer *text, const Notation *notation, double value) {
  buffer_format(text, notation->format, notation->width, notation->precision, value);
}

static Status make_number(const KernelCall *call, int64_t index, Buffer *text) {
  const Notation *notation = call->plan;
  const Tensor *input = call->inputs[0];
  const void *element = tensor_at(input, index);
  if (dtype_is_floating(input->dtype)) {
    append_number(text, notation, tensor_get_real(input, index));
  } else if (dtype_is_integer(input->dtype)) {
    buffer_format(text, notation->format, notation->width,
                  (long long)tensor_get_integer(input, index));
  } else if (dtype_is_complex(input->dtype)) {
    for (int part = 0; part < 2; part++) {
      buffer_append_string(text, part ? "," : "(");
      append_number(text, notation,
                    input->dtype == DTYPE_COMPLEX64 ? ((const float *)element)[part]
                                                    : ((const double *)element)[part]);
    }
    buffer_append_string(text, ")");
  } else if (input->dtype == DTYPE_BOOL) {
    buffer_append_string(text, *(const bool *)element ? "true" : "false");
  } else if (input->dtype == DTYPE_STRING) {
    Bytes string = tensor_string(input, index);
    int padding = string.size < (size_t)notation->width ? notation->width - (int)string.size : 0;
    bool pads_end = strchr(notation->format, '-');
    buffer_format(text, "%*s", pads_end ? 0 : padding, "");
    append_bytes(text, string);
    buffer_format(text, "%*s", pads_end ? padding : 0, "");
  } else {
    return kernel_unsupported(call, input->dtype);
  }
  return STATUS_OK;
}

static Status run_as_string(KernelCall *call) {
  return output_texts(call, make_number);
}

static Status run_to_number(KernelCall *call) {
  TRY(kernel_output(call, 0));
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    TRY(tensor_parse_element(call->outputs[0], index, tensor_string(call->inputs[0], index)));
  }
  return STATUS_OK;
}

/* The plan is NULL if positions count bytes rather than characters. */
static Status prepare_unit(const KernelSetup *setup, const void **out_plan) {
  const char *unit = attrs_string(setup->node->attrs, "unit");
  *out_plan = strcmp(unit, "UTF8_CHAR") == 0 ? unit : NULL;
  if (!*out_plan && strcmp(unit, "BYTE") != 0) {
    return status_invalid("unit must be BYTE or UTF8_CHAR, not '%s'", unit);
  }
  return STATUS_OK;
}

static bool starts_unit(const KernelCall *call, char byte) {
  return !call->plan || (byte & 0xc0) != 0x80;
}

static int64_t count_units(const KernelCall *call, Bytes text) {
  int64_t count = 0;
  for (size_t index = 0; index < text.size; index++) {
    count += starts_unit(call, text.data[index]);
  }
  return count;
}

/* The bytes in the first `count` units, or in all if there are fewer. */
static size_t span_of_units(const KernelCall *call, Bytes text, int64_t count) {
  size_t size = 0;
  for (; size < text.size; size++) {
    if (starts_unit(call, text.data[size]) && count-- == 0) {
      break;
    }
  }
  return size;
}

static Status run_length(KernelCall *call) {
  TRY(kernel_output(call, 0));
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    tensor_set_index(call->outputs[0], index,
                     count_units(call, tensor_string(call->inputs[0], index)));
  }
  return STATUS_OK;
}

static Status make_substring(const KernelCall *call, int64_t index, Buffer *text) {
  const Shape *whole = &call->outputs[0]->shape;
  Bytes string = tensor_string(call->inputs[0], broadcast_index(call->inputs[0], whole, index));
  int64_t bounds = broadcast_index(call->inputs[1], whole, index);
  int64_t position = tensor_index(call->inputs[1], bounds);
  int64_t wanted = tensor_index(call->inputs[2], bounds);
  int64_t length = count_units(call, string);
  if (position < -length || position > length) {
    return status_invalid("pos %lld is out of range for a string of length %lld",
                          (long long)position, (long long)length);
  }
  Bytes rest =
      bytes_after(string, span_of_units(call, string, position < 0 ? position + length : position));
  buffer_append(text, rest.data, wanted < 0 ? rest.size : span_of_units(call, rest, wanted));
  return STATUS_OK;
}

static Status run_substring(KernelCall *call) {
  return output_texts(call, make_substring);
}

static Status make_stripped(const KernelCall *call, int64_t index, Buffer *text) {
  append_bytes(text, bytes_trim(tensor_string(call->inputs[0], index)));
  return STATUS_OK;
}

static Status run_strip(KernelCall *call) {
  return output_texts(call, make_stripped);
}

/* The plan is NULL if only ASCII letters change. */
static Status prepare_case(const KernelSetup *setup, const void **out_plan) {
  const char *encoding = attrs_string(setup->node->attrs, "encoding");
  *out_plan = *encoding ? encoding : NULL;
  if (*encoding && strcmp(encoding, "utf-8") != 0) {
    return status_invalid("encoding must be '' or 'utf-8', not '%s'", encoding);
  }
  return *encoding ? unicode_load() : STATUS_OK;
}

static Status make_cased(const KernelCall *call, int64_t index, Buffer *text) {
  bool is_upper = call->node->op == OP_StringUpper;
  Bytes string = tensor_string(call->inputs[0], index);
  if (call->plan) {
    return unicode_append_cased(text, string, is_upper);
  }
  append_bytes(text, string);
  char first = is_upper ? 'a' : 'A';
  for (size_t at = 0; at < text->size; at++) {
    if (text->data[at] >= first && text->data[at] < first + 26) {
      text->data[at] ^= 'a' - 'A';
    }
  }
  return STATUS_OK;
}

static Status run_case(KernelCall *call) {
  return output_texts(call, make_cased);
}

static uint64_t hash_text(const Node *node, Bytes text) {
  if (node->op == OP_StringToHashBucketStrong) {
    const int64_t *key = attrs_find(node->attrs, "key")->integers;
    return sip_hash(text, key[0], key[1]);
  }
  return node->op == OP_StringToHashBucket ? murmur_hash(text) : fingerprint(text);
}

static Status run_hash_bucket(KernelCall *call) {
  TRY(kernel_output(call, 0));
  uint64_t buckets = attrs_int(call->node->attrs, "num_buckets");
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    uint64_t bucket = hash_text(call->node, tensor_string(call->inputs[0], index)) % buckets;
    tensor_set_index(call->outputs[0], index, (int64_t)bucket);
  }
  return STATUS_OK;
}

static void reverse_each(char *bytes, size_t size, size_t width) {
  for (char *word = bytes; word < bytes + size; word += width) {
    for (size_t low = 0; low < width / 2; low++) {
      char kept = word[low];
      word[low] = word[width - 1 - low];
      word[width - 1 - low] = kept;
    }
  }
}

static Status run_decode_raw(KernelCall *call) {
  const Tensor *input = call->inputs[0];
  DType dtype = call->types[0].dtype;
  size_t width = dtype_size(dtype);
  size_t size = input->count ? tensor_string(input, 0).size : 0;
  if (size % width != 0) {
    return status_invalid("%zu bytes are no whole number of %s", size, dtype_name(dtype));
  }
  Shape shape = input->shape;
  TRY(shape_append(&shape, (int64_t)(size / width)));
  TRY(kernel_output_shaped(call, 0, &shape));
  char *bytes = call->outputs[0]->data;
  for (int64_t index = 0; index < input->count; index++) {
    Bytes string = tensor_string(input, index);
    if (string.size != size) {
      return status_invalid("string %lld has %zu bytes, but the first has %zu", (long long)index,
                            string.size, size);
    }
    memcpy(bytes + index * size, string.data, size);
  }
  size_t total = tensor_byte_size(call->outputs[0]);
  for (size_t index = 0; dtype == DTYPE_BOOL && index < total; index++) {
    bytes[index] = (char)(bytes[index] != 0);
  }
  if (!attrs_bool(call->node->attrs, "little_endian")) {
    reverse_each(bytes, total, dtype_is_complex(dtype) ? width / 2 : width);
  }
  return STATUS_OK;
}

const Kernel string_kernels[] = {
    {OP_StringJoin, run_join},
    {OP_ReduceJoin, run_reduce_join},
    {OP_AsString, run_as_string, prepare_notation},
    {OP_StringToNumber, run_to_number},
    {OP_StringLength, run_length, prepare_unit},
    {OP_Substr, run_substring, prepare_unit},
    {OP_StringStrip, run_strip},
    {OP_StringLower, run_case, prepare_case},
    {OP_StringUpper, run_case, prepare_case},
    {OP_StringToHashBucketFast, run_hash_bucket},
    {OP_StringToHashBucketStrong, run_hash_bucket},
    {OP_StringToHashBucket, run_hash_bucket},
    {OP_UnsortedSegmentJoin, run_segment_join},
    {OP_UnicodeEncode, run_unicode_encode},
    {OP_DecodeRaw, run_decode_raw},
    {0},
};
