/* Prints, assertions and formatted text. Tensors are summarised as TensorFlow does it, since the
 * text of StringFormat is a value that programs can see. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "executor/objects/handle.h"

typedef struct {
  Buffer *text;
  const Tensor *tensor;
  int64_t most;
  int64_t shown;
  bool quotes;
} Summary;

/* Uses few digits if they give the number back. */
static void append_real(Buffer *text, double value, bool is_double) {
  char digits[32];
  snprintf(digits, sizeof digits, "%.*g", is_double ? 15 : 6, value);
  bool is_exact = is_double ? strtod(digits, NULL) == value : strtof(digits, NULL) == value;
  if (isnan(value) || is_exact) {
    buffer_append_string(text, isnan(value) ? "nan" : digits);
  } else {
    buffer_format(text, "%.*g", is_double ? 17 : 9, value);
  }
}

static void append_element(const Summary *summary, int64_t index) {
  const Tensor *tensor = summary->tensor;
  Buffer *text = summary->text;
  if (tensor->dtype == DTYPE_STRING) {
    buffer_append_string(text, summary->quotes ? "\"" : "");
    buffer_append_escaped(text, string_bytes(tensor_object(tensor, index)));
    buffer_append_string(text, summary->quotes ? "\"" : "");
  } else if (dtype_is_floating(tensor->dtype)) {
    append_real(text, tensor_get_real(tensor, index), tensor->dtype == DTYPE_FLOAT64);
  } else if (dtype_is_boxed(tensor->dtype) || dtype_is_complex(tensor->dtype)) {
    buffer_append_string(text, "?");
  } else if (tensor->dtype == DTYPE_UINT64) {
    buffer_format(text, "%llu", (unsigned long long)tensor_get_integer(tensor, index));
  } else {
    buffer_format(text, "%lld", (long long)tensor_get_integer(tensor, index));
  }
}

/* The first elements, on one line: "[1 2][3...]". */
static void append_head(Summary *summary, int axis) {
  const Shape *shape = &summary->tensor->shape;
  int64_t size = axis < shape->rank ? shape->dims[axis] : 1;
  int64_t position = 0;
  for (; position < size && summary->shown < summary->most; position++) {
    if (axis + 1 < shape->rank) {
      buffer_append_string(summary->text, "[");
      append_head(summary, axis + 1);
      buffer_append_string(summary->text, "]");
    } else {
      buffer_append_string(summary->text, position ? " " : "");
      append_element(summary, summary->shown++);
    }
  }
  if (position < size && axis > 0 && axis + 1 == shape->rank) {
    buffer_append_string(summary->text, "...");
  }
}

/* Appends inputs from 1 on, each in brackets after `gap`. */
static void append_data(Buffer *text, const KernelCall *call, const char *gap) {
  int64_t most = attrs_int(call->node->attrs, "summarize");
  for (int input = 1; input < call->node->input_count; input++) {
    const Tensor *tensor = call->inputs[input];
    Summary summary = {text, tensor, most < 0 || most > tensor->count ? tensor->count : most};
    buffer_format(text, "%s[", gap);
    append_head(&summary, 0);
    buffer_append_string(text, summary.shown < tensor->count ? "...]" : "]");
  }
}

static void append_gap(const Summary *summary, int axis) {
  int deeper = summary->tensor->shape.rank - axis - 1;
  for (int line = 0; line < deeper; line++) {
    buffer_append_string(summary->text, "\n");
  }
  buffer_format(summary->text, "%*s", deeper ? axis + 1 : 1, "");
}

/* Both ends of each axis, laid out as NumPy does. The part has `count` elements from `first` on. */
static void append_ends(const Summary *summary, int axis, int64_t first, int64_t count) {
  if (axis == summary->tensor->shape.rank) {
    append_element(summary, first);
    return;
  }
  int64_t size = count ? summary->tensor->shape.dims[axis] : 0;
  buffer_append_string(summary->text, "[");
  for (int64_t position = 0; position < size; position++) {
    if (position > 0) {
      append_gap(summary, axis);
    }
    if (position == summary->most && size - position > summary->most) {
      buffer_append_string(summary->text, "...");
      position = size - summary->most - 1;
    } else {
      append_ends(summary, axis + 1, first + position * (count / size), count / size);
    }
  }
  buffer_append_string(summary->text, "]");
}

/* Hands the text to the host, and frees it. */
static Status print_text(const KernelCall *call, Buffer *text) {
  Status status = buffer_status(text);
  const Host *host = call->state ? state_host(call->state) : NULL;
  if (!status && host && host->print) {
    host->print(host->context, buffer_bytes(text));
  }
  buffer_free(text);
  return status;
}

static Status run_assert(KernelCall *call) {
  if (*(const bool *)call->inputs[0]->data) {
    return STATUS_OK;
  }
  Buffer text = {0};
  append_data(&text, call, " ");
  Status status = buffer_status(&text);
  status = status ? status : status_invalid("assertion failed:%s", buffer_string(&text));
  buffer_free(&text);
  return status;
}

/* How often a Print with `first_n` has run in the session. */
typedef struct {
  Object object;
  atomic_llong count;
} Tally;

static void tally_destroy(Object *object) {
  memory_free(object);
}

static const ObjectClass tally_class = {"tally", tally_destroy};

static Status tally_create(const void *argument, Object **out_object) {
  (void)argument;
  Tally *tally;
  TRY(HEAP_NEW(&tally, 1));
  object_init(&tally->object, &tally_class);
  *out_object = &tally->object;
  return STATUS_OK;
}

static Status prepare_print(const KernelSetup *setup, const void **out_plan) {
  Object *tally = NULL;
  if (attrs_int(setup->node->attrs, "first_n") >= 0) {
    TRY(require_state(setup));
    TRY(state_obtain(setup->state, &tally_class, setup->identity, tally_create, NULL, &tally));
  }
  *out_plan = tally;
  return STATUS_OK;
}

static Status run_print(KernelCall *call) {
  call->outputs[0] = tensor_retain(call->inputs[0]);
  Tally *tally = (Tally *)call->plan;
  if (tally && atomic_fetch_add(&tally->count, 1) >= attrs_int(call->node->attrs, "first_n")) {
    return STATUS_OK;
  }
  Buffer text = {0};
  buffer_append_string(&text, attrs_string(call->node->attrs, "message"));
  append_data(&text, call, "");
  buffer_append_string(&text, "\n");
  return print_text(call, &text);
}

/* Whatever `output_stream` names, the text goes to the host: a model opens no file. */
static Status run_print_string(KernelCall *call) {
  Bytes content = string_bytes(tensor_object(call->inputs[0], 0));
  Buffer text = {0};
  buffer_append(&text, content.data, content.size);
  buffer_append_string(&text, attrs_string(call->node->attrs, "end"));
  return print_text(call, &text);
}

static Status run_check_numerics(KernelCall *call) {
  Tensor *tensor = call->inputs[0];
  bool has_nan = false;
  bool has_infinity = false;
  for (int64_t index = 0; index < tensor->count; index++) {
    double value = tensor->dtype == DTYPE_FLOAT32 ? ((const float *)tensor->data)[index]
                                                  : tensor_get_real(tensor, index);
    has_nan |= isnan(value) != 0;
    has_infinity |= isinf(value) != 0;
  }
  if (has_nan || has_infinity) {
    return status_invalid("%s: the tensor has %s%s%s values",
                          attrs_string(call->node->attrs, "message"), has_infinity ? "Inf" : "",
                          has_nan && has_infinity ? " and " : "", has_nan ? "NaN" : "");
  }
  call->outputs[0] = tensor_retain(tensor);
  return STATUS_OK;
}

static Status fill_template(const KernelCall *call, Buffer *text) {
  const char *rest = attrs_string(call->node->attrs, "template");
  const char *placeholder = attrs_string(call->node->attrs, "placeholder");
  int64_t most = attrs_int(call->node->attrs, "summarize");
  int used = 0;
  for (const char *found; *placeholder && (found = strstr(rest, placeholder)); used++) {
    buffer_append(text, rest, (size_t)(found - rest));
    rest = found + strlen(placeholder);
    if (used < call->node->input_count) {
      Summary summary = {text, call->inputs[used], most, .quotes = true};
      append_ends(&summary, 0, 0, summary.tensor->count);
    }
  }
  if (used != call->node->input_count) {
    return status_invalid("the template has %d placeholders for %d inputs", used,
                          call->node->input_count);
  }
  buffer_append_string(text, rest);
  return buffer_status(text);
}

static Status run_format(KernelCall *call) {
  Buffer text = {0};
  Status status = fill_template(call, &text);
  status = status ? status : tensor_create_string(buffer_bytes(&text), &call->outputs[0]);
  buffer_free(&text);
  return status;
}

const Kernel report_kernels[] = {
    {OP_Assert, run_assert},
    {OP_Print, run_print, prepare_print, KERNEL_CHECKS_ITSELF},
    {OP_PrintV2, run_print_string},
    {OP_CheckNumerics, run_check_numerics, NULL, KERNEL_CHECKS_ITSELF},
    {OP_StringFormat, run_format, NULL, KERNEL_CHECKS_ITSELF},
    {0},
};
