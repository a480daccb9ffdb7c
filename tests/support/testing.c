/* Tensors from text, and checks on statuses and tensors. */
#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>

void check_ok(Status status, const char *file, int line) {
  if (status) {
    print_error("%s\n", status_message(status));
    status_free(status);
    _fail(file, line);
  }
}

void check_fails(Status status, const char *words, const char *file, int line) {
  bool matches = status && strstr(status_message(status), words);
  if (!matches) {
    print_error("expected a failure with '%s', but got: %s\n", words,
                status ? status_message(status) : "success");
  }
  status_free(status);
  if (!matches) {
    _fail(file, line);
  }
}

static const char *skip_element(const char *at) {
  return *at == '\'' ? strchr(at + 1, '\'') + 1 : at + strcspn(at, ",]");
}

/* The size of each axis is counted in the first list at its depth. */
static Shape measure(const char *at) {
  Shape shape = {.rank = (int)strspn(at, "[")};
  bool is_counted[MAX_RANK] = {false};
  for (int depth = 0; *at;) {
    bool starts_item = !strchr(",] ", *at);
    if (starts_item && depth > 0 && !is_counted[depth - 1]) {
      shape.dims[depth - 1]++;
    }
    if (*at == ']') {
      is_counted[--depth] = true;
    }
    depth += *at == '[';
    at = starts_item && *at != '[' ? skip_element(at) : at + 1;
  }
  return shape;
}

static Shape parse_stated_shape(const char *at) {
  Shape shape = {0};
  for (char *end = (char *)at; end[0] != ']' && end[1] != ']';) {
    shape.dims[shape.rank++] = strtoll(end + 1, &end, 10);
  }
  return shape;
}

static void parse_element(Tensor *tensor, int64_t index, const char *at) {
  if (tensor->dtype == DTYPE_STRING) {
    assert_ok(
        tensor_set_string(tensor, index, (Bytes){at + 1, (size_t)(skip_element(at) - at - 2)}));
  } else if (dtype_is_integer(tensor->dtype)) {
    tensor_set_integer(tensor, index, (int64_t)strtoull(at, NULL, 10));
  } else {
    char *end;
    tensor_set_real(tensor, index, *at == 't' ? 1 : strtod(at, &end));
    if (tensor->dtype == DTYPE_COMPLEX64) { /* As in 1+2j. */
      ((float *)tensor_at(tensor, index))[1] = strtof(end, NULL);
    } else if (tensor->dtype == DTYPE_COMPLEX128) {
      ((double *)tensor_at(tensor, index))[1] = strtod(end, NULL);
    }
  }
}

Tensor *tensor_from_text(const char *text) {
  size_t length = strcspn(text, "[ ");
  const char *at = strchr(text, ' ') + 1;
  Shape shape = text[length] == '[' ? parse_stated_shape(text + length) : measure(at);
  Tensor *tensor = NULL;
  assert_ok(tensor_create_zeroed(dtype_from_name(text, length), &shape, &tensor));
  for (int64_t i = 0; i < tensor->count; i++) {
    at += strspn(at, "[], ");
    assert_true(*at != '\0');
    parse_element(tensor, i, at);
    at = skip_element(at);
  }
  return tensor;
}

static bool is_close(double actual, double expected, double tolerance) {
  return actual == expected || (isnan(actual) && isnan(expected)) ||
         (isfinite(expected) && fabs(actual - expected) <= tolerance * (1 + fabs(expected)));
}

static double imaginary_part(const Tensor *tensor, int64_t index) {
  if (tensor->dtype == DTYPE_COMPLEX64) {
    return ((const float *)tensor_at(tensor, index))[1];
  }
  return tensor->dtype == DTYPE_COMPLEX128 ? ((const double *)tensor_at(tensor, index))[1] : 0;
}

bool tensors_are_close(const Tensor *actual, const Tensor *expected, double tolerance) {
  if (!dtype_is_floating(expected->dtype) && !dtype_is_complex(expected->dtype)) {
    return tensor_equal(actual, expected);
  }
  bool agree = actual->dtype == expected->dtype && shape_equal(&actual->shape, &expected->shape);
  for (int64_t i = 0; agree && i < actual->count; i++) {
    agree = is_close(tensor_get_real(actual, i), tensor_get_real(expected, i), tolerance) &&
            is_close(imaginary_part(actual, i), imaginary_part(expected, i), tolerance);
  }
  return agree;
}

void check_tensor(const Tensor *tensor, const char *expected, const char *file, int line) {
  assert_non_null(tensor);
  Tensor *wanted = tensor_from_text(expected);
  bool agree = tensors_are_close(tensor, wanted, 1e-5);
  tensor_release(wanted);
  if (!agree) {
    Buffer text = {0};
    tensor_print(&text, tensor, 200);
    print_error("expected %s\nbut got  %s%s %s\n", expected, dtype_name(tensor->dtype),
                shape_text(&tensor->shape).text, buffer_string(&text));
    buffer_free(&text);
    _fail(file, line);
  }
}

Value build_from_text(Builder *builder, const char *text) {
  Tensor *tensor = tensor_from_text(text);
  Value value = build_constant(builder, tensor);
  tensor_release(tensor);
  return value;
}

static uint32_t roll(Dice *dice) {
  dice->state = dice->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (uint32_t)(hash_bytes(0, &dice->state, sizeof dice->state) >> 32);
}

int dice_below(Dice *dice, int limit) {
  return (int)(roll(dice) % (uint32_t)limit);
}

double dice_between(Dice *dice, double low, double high) {
  return low + (high - low) * (roll(dice) * 0x1p-32);
}
