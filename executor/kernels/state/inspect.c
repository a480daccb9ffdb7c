/* The kernels behind --watch and --check-numerics. */
#include <math.h>

#include "executor/kernel.h"

enum { MOST_WATCHED = 100, MOST_QUOTED = 8 };

static void describe(Buffer *text, const Tensor *tensor, int most) {
  buffer_format(text, "%s%s = ", dtype_name(tensor->dtype), shape_text(&tensor->shape).text);
  tensor_print(text, tensor, most);
}

static Status run_watch(KernelCall *call) {
  Buffer text = {0};
  buffer_format(&text, "%s: ", attrs_string(call->node->attrs, "name"));
  describe(&text, call->inputs[0], MOST_WATCHED);
  buffer_append_string(&text, "\n");
  Status status = buffer_status(&text);
  const Host *host = state_host(call->state);
  if (!status && host->print) {
    host->print(host->context, buffer_bytes(&text));
  }
  buffer_free(&text);
  return status;
}

typedef enum { FINITE, INFINITE, NOT_A_NUMBER } Health;

typedef struct {
  Health health;
  const Tensor *tensor; /* These two locate the first element that is so. */
  int64_t index;
} Finding;

static double part_of(const Tensor *tensor, int64_t index) {
  return tensor->dtype == DTYPE_COMPLEX64    ? ((const float *)tensor->data)[index]
         : tensor->dtype == DTYPE_COMPLEX128 ? ((const double *)tensor->data)[index]
                                             : tensor_get_real(tensor, index);
}

static Finding find_worst(Tensor *const *tensors, int count) {
  Finding worst = {FINITE};
  for (int i = 0; i < count; i++) {
    int parts = dtype_is_complex(tensors[i]->dtype) ? 2 : dtype_is_floating(tensors[i]->dtype);
    for (int64_t k = 0; k < parts * tensors[i]->count; k++) {
      double value = part_of(tensors[i], k);
      Health health = isnan(value) ? NOT_A_NUMBER : isinf(value) ? INFINITE : FINITE;
      if (health > worst.health) {
        worst = (Finding){health, tensors[i], k / parts};
      }
    }
  }
  return worst;
}

/* An input of the result's shape is most likely read element by element. */
static Status note_input(Status status, const Finding *made, const Tensor *input, int position) {
  Buffer text = {0};
  describe(&text, input, MOST_QUOTED);
  if (input->count > MOST_QUOTED && shape_equal(&input->shape, &made->tensor->shape)) {
    buffer_format(&text, ", whose element %lld is ", (long long)made->index);
    tensor_print_element(&text, input, made->index);
  }
  status = status_note(status, "input %d is %s", position, buffer_string(&text));
  buffer_free(&text);
  return status;
}

/* An infinity that was fed or written as a constant, such as a mask, may pass, but not turn NaN. */
static Status run_check_finite(KernelCall *call) {
  int inputs = (int)attrs_int(call->node->attrs, "inputs");
  Finding made = find_worst(call->inputs + inputs, call->node->input_count - inputs);
  if (made.health == FINITE || made.health <= find_worst(call->inputs, inputs).health) {
    return STATUS_OK;
  }
  Status status = status_invalid(
      "%s made %s, in element %lld of its result", attrs_string(call->node->attrs, "op"),
      made.health == INFINITE ? "an infinity" : "a NaN", (long long)made.index);
  for (int i = 0; i < inputs && i < MOST_QUOTED; i++) {
    status = note_input(status, &made, call->inputs[i], i);
  }
  return status;
}

const Kernel inspect_kernels[] = {
    {OP_Watch, run_watch, NULL, KERNEL_CHECKS_ITSELF},
    {OP_CheckFinite, run_check_finite, NULL, KERNEL_CHECKS_ITSELF},
    {0},
};
