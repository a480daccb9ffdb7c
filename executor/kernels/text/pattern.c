/* Kernels that match and replace regular expressions. */
#include "executor/kernel.h"
#include "executor/kernels/text/regex.h"
#include "executor/kernels/text/text.h"

typedef struct {
  Regex regex;
  Bytes rewrite;
} Pattern;

/* In a rewrite, \0 to \9 stand for groups and \\ for a backslash. */
static Status pattern_create(Arena *arena, Bytes expression, Bytes rewrite, Pattern **out_pattern) {
  TRY(ARENA_NEW(arena, out_pattern, 1));
  Pattern *pattern = *out_pattern;
  pattern->rewrite = rewrite;
  TRY(regex_compile(arena, expression, &pattern->regex));
  for (size_t index = 0; index < rewrite.size; index++) {
    if (rewrite.data[index] != '\\') {
      continue;
    }
    int group = rewrite.data[++index] - '0'; /* A NUL follows the last byte. */
    bool is_group = group >= 0 && group < REGEX_GROUPS && group <= pattern->regex.group_count;
    if (!is_group && rewrite.data[index] != '\\') {
      return status_invalid("the rewrite '%.80s' names no group of the pattern", rewrite.data);
    }
  }
  return STATUS_OK;
}

static void append_span(Buffer *result, const RegexSearch *search, int64_t start, int64_t end) {
  if (start >= 0 && end > start) {
    buffer_append(result, search->text.data + start, (size_t)(end - start));
  }
}

static void append_rewrite(Buffer *result, Bytes rewrite, const RegexSearch *search) {
  for (size_t index = 0; index < rewrite.size; index++) {
    if (rewrite.data[index] == '\\' && rewrite.data[++index] != '\\') {
      const int64_t *bounds = search->bounds + (ptrdiff_t)2 * (rewrite.data[index] - '0');
      append_span(result, search, bounds[0], bounds[1]);
    } else {
      buffer_append(result, rewrite.data + index, 1);
    }
  }
}

/* An empty match right after another is passed over. */
static Status replace(RegexSearch *search, Bytes rewrite, bool repeats, Buffer *result) {
  int64_t size = (int64_t)search->text.size;
  int64_t copied = 0;
  int64_t last_end = -1;
  for (int64_t from = 0; repeats || last_end < 0;) {
    bool is_found = false;
    TRY(regex_find(search, from, &is_found));
    if (!is_found || last_end == size) {
      break;
    }
    if (search->bounds[1] == last_end) {
      Bytes rest = bytes_after(search->text, (size_t)from);
      utf8_take(&rest);
      from = size - (int64_t)rest.size;
      continue;
    }
    append_span(result, search, copied, search->bounds[0]);
    append_rewrite(result, rewrite, search);
    from = copied = last_end = search->bounds[1];
  }
  append_span(result, search, copied, size);
  return STATUS_OK;
}

static Status apply_to_element(KernelCall *call, const Pattern *pattern, RegexSearch *search,
                               int64_t index) {
  Tensor *output = call->outputs[0];
  if (output->dtype == DTYPE_BOOL) {
    return regex_match_whole(search, tensor_at(output, index));
  }
  Buffer result = {0};
  bool repeats = attrs_bool(call->node->attrs, "replace_global");
  Status status = replace(search, pattern->rewrite, repeats, &result);
  status = status ? status : tensor_take_text(output, index, &result);
  buffer_free(&result);
  return status;
}

static Status apply(KernelCall *call, const Pattern *pattern) {
  TRY(kernel_output(call, 0));
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    Arena arena = {0};
    RegexSearch search = {&arena, &pattern->regex, tensor_string(call->inputs[0], index)};
    Status status = apply_to_element(call, pattern, &search, index);
    arena_free(&arena);
    TRY(status ? status : kernel_poll(call));
  }
  return STATUS_OK;
}

static Status prepare_pattern(const KernelSetup *setup, const void **out_plan) {
  const Attr *rewrite = attrs_find(setup->node->attrs, "rewrite");
  Pattern *pattern = NULL;
  TRY(pattern_create(setup->arena, attrs_find(setup->node->attrs, "pattern")->string,
                     rewrite ? rewrite->string : bytes_of_string(""), &pattern));
  *out_plan = pattern;
  return STATUS_OK;
}

static Status run_prepared(KernelCall *call) {
  return apply(call, call->plan);
}

static Status run_given(KernelCall *call) {
  bool has_rewrite = call->node->input_count > 2;
  Bytes rewrite = has_rewrite ? tensor_string(call->inputs[2], 0) : bytes_of_string("");
  Arena arena = {0};
  Pattern *pattern = NULL;
  Status status = pattern_create(&arena, tensor_string(call->inputs[1], 0), rewrite, &pattern);
  status = status ? status : apply(call, pattern);
  arena_free(&arena);
  return status;
}

const Kernel pattern_kernels[] = {
    {OP_RegexReplace, run_given},
    {OP_RegexFullMatch, run_given},
    {OP_StaticRegexReplace, run_prepared, prepare_pattern},
    {OP_StaticRegexFullMatch, run_prepared, prepare_pattern},
    {0},
};
