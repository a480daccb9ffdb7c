/* Kernels that read and write base64 and read CSV. */
#include "executor/kernels/text/string.h"
#include "executor/kernels/text/text.h"

/* Base64, in the alphabet that is safe in addresses. */

static const char digits[64] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static Status make_base64(const KernelCall *call, int64_t index, Buffer *text) {
  Bytes bytes = tensor_string(call->inputs[0], index);
  bool pads = attrs_bool(call->node->attrs, "pad");
  for (size_t at = 0; at < bytes.size; at += 3) {
    size_t count = bytes.size - at < 3 ? bytes.size - at : 3;
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; i++) {
      bits = bits << 8 | (i < count ? (uint8_t)bytes.data[at + i] : 0);
    }
    char group[4];
    for (size_t i = 0; i < 4; i++) {
      group[i] = (char)(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
    buffer_append(text, group, pads ? 4 : count + 1);
  }
  return STATUS_OK;
}

static Status make_bytes(const KernelCall *call, int64_t index, Buffer *bytes) {
  Bytes text = tensor_string(call->inputs[0], index);
  for (int most = text.size % 4 ? 0 : 2;
       most > 0 && text.size > 0 && text.data[text.size - 1] == '='; most--) {
    text.size--;
  }
  if (text.size % 4 == 1) {
    return status_invalid("string %lld cannot be base64 with %zu digits", (long long)index,
                          text.size);
  }
  for (size_t at = 0; at < text.size; at += 4) {
    size_t count = text.size - at < 4 ? text.size - at : 4;
    uint32_t bits = 0;
    for (size_t i = 0; i < 4; i++) {
      const char *digit = i < count ? memchr(digits, text.data[at + i], sizeof digits) : digits;
      if (!digit) {
        return status_invalid("byte %zu of string %lld is no digit of base64, which here has '-' "
                              "and '_' in place of '+' and '/'",
                              at + i, (long long)index);
      }
      bits = bits << 6 | (uint32_t)(digit - digits);
    }
    buffer_append(bytes, (uint8_t[]){bits >> 16, bits >> 8, bits}, count - 1);
  }
  return STATUS_OK;
}

static Status run_base64(KernelCall *call) {
  return output_texts(call, call->node->op == OP_EncodeBase64 ? make_base64 : make_bytes);
}

/* CSV. */

typedef struct {
  char delimiter;
  bool has_quotes;
  Bytes missing;       /* What a field says, besides nothing, if it has no value. */
  const Attr *columns; /* Those that are wanted. If there are none, all are. */
} Dialect;

static Status prepare_dialect(const KernelSetup *setup, const void **out_plan) {
  Attrs attrs = setup->node->attrs;
  Dialect dialect = {attrs_string(attrs, "field_delim")[0], attrs_bool(attrs, "use_quote_delim"),
                     attrs_find(attrs, "na_value")->string, attrs_find(attrs, "select_cols")};
  const Dialect *plan;
  TRY(ARENA_COPY(setup->arena, &plan, &dialect, 1));
  *out_plan = plan;
  return STATUS_OK;
}

/* Takes a field in quotes, within which a quote is doubled. */
static Status take_quoted(const Dialect *dialect, Bytes *rest, Buffer *field) {
  do {
    *rest = bytes_after(*rest, 1);
    const char *quote = memchr(rest->data, '"', rest->size);
    if (!quote) {
      return status_invalid("a quote is not closed");
    }
    size_t size = (size_t)(quote - rest->data);
    bool is_doubled = size + 1 < rest->size && quote[1] == '"';
    buffer_append(field, rest->data, size + is_doubled);
    *rest = bytes_after(*rest, size + 1);
  } while (rest->size > 0 && rest->data[0] == '"');
  return rest->size == 0 || rest->data[0] == dialect->delimiter
             ? STATUS_OK
             : status_invalid("a quote inside quotes must be doubled");
}

/* Takes a field off `*rest`, up to its delimiter. */
static Status take_field(const Dialect *dialect, Bytes *rest, Buffer *field) {
  field->size = 0;
  if (dialect->has_quotes && rest->size > 0 && rest->data[0] == '"') {
    return take_quoted(dialect, rest, field);
  }
  size_t size = 0;
  for (; size < rest->size && rest->data[size] != dialect->delimiter; size++) {
    char next = rest->data[size];
    if (next == '\n' || next == '\r' || (next == '"' && dialect->has_quotes)) {
      return status_invalid("a field that holds a quote or a line end must be in quotes");
    }
  }
  buffer_append(field, rest->data, size);
  *rest = bytes_after(*rest, size);
  return STATUS_OK;
}

static Status store_field(KernelCall *call, int output, int64_t record, const Buffer *field) {
  const Dialect *dialect = call->plan;
  const Tensor *fallback = call->inputs[1 + output];
  TRY(buffer_status(field));
  if (field->size > 0 && !bytes_equal(buffer_bytes(field), dialect->missing)) {
    return tensor_parse_element(call->outputs[output], record, buffer_bytes(field));
  }
  if (fallback->count == 0) {
    return status_invalid("it is missing, and has no default");
  }
  tensor_copy_elements(call->outputs[output], record, fallback, 0, 1);
  return STATUS_OK;
}

static Status parse_record(KernelCall *call, int64_t record, Buffer *field) {
  const Dialect *dialect = call->plan;
  int wanted = call->node->output_count;
  bool selects = dialect->columns->count > 0;
  Bytes rest = tensor_string(call->inputs[0], record);
  int64_t found = 0;
  bool goes_on = rest.size > 0;
  for (int64_t column = 0; goes_on && !(selects && found == wanted); column++) {
    Status status = take_field(dialect, &rest, field);
    if (!status && (!selects || column == dialect->columns->integers[found])) {
      status = found < wanted ? store_field(call, (int)found, record, field) : STATUS_OK;
      found++;
    }
    TRY(status_prefix(status, "field %lld", (long long)column));
    goes_on = rest.size > 0;
    rest = bytes_after(rest, goes_on);
  }
  return found == wanted
             ? STATUS_OK
             : status_invalid("it has %lld fields, but %d are wanted", (long long)found, wanted);
}

static Status run_csv(KernelCall *call) {
  for (int output = 0; output < call->node->output_count; output++) {
    TRY(kernel_output(call, output));
  }
  Buffer field = {0};
  Status status = STATUS_OK;
  for (int64_t record = 0; !status && record < call->inputs[0]->count; record++) {
    status = status_prefix(parse_record(call, record, &field), "record %lld", (long long)record);
  }
  buffer_free(&field);
  return status;
}

const Kernel format_kernels[] = {
    {OP_EncodeBase64, run_base64},
    {OP_DecodeBase64, run_base64},
    {OP_DecodeCSV, run_csv, prepare_dialect},
    {0},
};
