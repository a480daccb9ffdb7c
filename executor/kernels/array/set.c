/* Kernels that pick elements out: the true ones, the distinct ones, and those that another tensor
 * lacks. Equal elements are found through a hash table of positions, in a scratch tensor. */
#include <math.h>

#include "executor/kernels/array/strided.h"
#include "functions/support/containers/table.h"

static inline bool is_true(const Tensor *tensor, int64_t index) {
  if (tensor->dtype == DTYPE_BOOL) {
    return ((const bool *)tensor->data)[index];
  }
  if (tensor->dtype == DTYPE_COMPLEX64 && ((const float *)tensor->data)[2 * index + 1] != 0) {
    return true;
  }
  if (tensor->dtype == DTYPE_COMPLEX128 && ((const double *)tensor->data)[2 * index + 1] != 0) {
    return true;
  }
  return tensor_get_real(tensor, index) != 0;
}

/* Writes the position of each of `count` true elements. Each position is written and then kept or
 * not, since a branch on a mask is mispredicted half of the time. */
static void list_positions(const Tensor *input, int64_t count, int64_t *next) {
  int rank = input->shape.rank;
  int64_t length = input->shape.dims[rank - 1];
  int64_t position[MAX_RANK] = {0};
  const int64_t *end = next + count * rank;
  for (int64_t start = 0; next < end; start += length) {
    int64_t *first = next;
    for (int64_t column = 0; column < length && next < end; column++) {
      next[rank - 1] = column;
      next += (int64_t)is_true(input, start + column) * rank;
    }
    for (; rank > 1 && first < next; first += rank) {
      memcpy(first, position, (size_t)(rank - 1) * sizeof *first);
    }
    for (int axis = rank - 2; axis >= 0 && ++position[axis] == input->shape.dims[axis]; axis--) {
      position[axis] = 0;
    }
  }
}

static Status run_where(KernelCall *call) {
  const Tensor *input = call->inputs[0];
  if (dtype_is_boxed(input->dtype)) {
    return kernel_unsupported(call, input->dtype);
  }
  int64_t count = 0;
  for (int64_t i = 0; i < input->count; i++) {
    count += is_true(input, i);
  }
  TRY(kernel_output_shaped(call, 0, &SHAPE(count, input->shape.rank)));
  if (call->outputs[0]->count > 0) {
    list_positions(input, count, call->outputs[0]->data);
  }
  return STATUS_OK;
}

/* Bytes that are the same for equal elements; NULL for a NaN, which equals nothing. */
static Bytes identity_of(const Tensor *tensor, int64_t index) {
  static const char zeros[sizeof(double)];
  if (tensor->dtype == DTYPE_STRING) {
    return string_bytes(tensor_object(tensor, index));
  }
  const char *bytes = tensor_at(tensor, index);
  if (dtype_is_floating(tensor->dtype)) {
    double value = tensor_get_real(tensor, index);
    if (isnan(value) || value == 0) {
      bytes = value == 0 ? zeros : NULL;
    }
  }
  return (Bytes){bytes, tensor->element_size};
}

/* Some of the elements of `members`. A slot holds a position plus one, or 0 if it is free. */
typedef struct {
  const Tensor *members;
  Tensor *slots;
} ElementSet;

static Status set_create(const Tensor *members, ElementSet *out_set) {
  int64_t capacity = 1;
  while (capacity <= 2 * members->count) {
    capacity *= 2;
  }
  out_set->members = members;
  return tensor_create_zeroed(DTYPE_INT64, &SHAPE(capacity), &out_set->slots);
}

/* The slot of the member that equals an element, or the free one for it. NULL for a NaN. */
static int64_t *set_find(const ElementSet *set, const Tensor *tensor, int64_t index) {
  Bytes identity = identity_of(tensor, index);
  if (!identity.data) {
    return NULL;
  }
  int64_t *slots = set->slots->data;
  uint64_t mask = (uint64_t)set->slots->count - 1;
  uint64_t place = hash_bytes(0, identity.data, identity.size) & mask;
  while (slots[place] != 0 && !bytes_equal(identity, identity_of(set->members, slots[place] - 1))) {
    place = (place + 1) & mask;
  }
  return &slots[place];
}

/* Numbers the distinct elements in order of appearance, and gives how many there are. */
static int64_t number_distinct(const ElementSet *set, int64_t *numbers) {
  int64_t count = 0;
  for (int64_t i = 0; i < set->members->count; i++) {
    int64_t *slot = set_find(set, set->members, i);
    if (slot && *slot == 0) {
      *slot = i + 1;
    }
    numbers[i] = slot && *slot != i + 1 ? numbers[*slot - 1] : count++;
  }
  return count;
}

static Status output_distinct(KernelCall *call, const ElementSet *set, int64_t *numbers) {
  Shape shape = SHAPE(number_distinct(set, numbers));
  TRY(kernel_output_shaped(call, 0, &shape));
  TRY(kernel_output(call, 1));
  Tensor *counts = NULL;
  if (call->node->op == OP_UniqueWithCounts) {
    TRY(tensor_create_zeroed(call->types[2].dtype, &shape, &call->outputs[2]));
    counts = call->outputs[2];
  }
  int64_t written = 0;
  for (int64_t i = 0; i < set->members->count; i++) {
    tensor_set_index(call->outputs[1], i, numbers[i]);
    if (numbers[i] == written) {
      tensor_copy_elements(call->outputs[0], written++, set->members, i, 1);
    }
    if (counts) {
      tensor_set_index(counts, numbers[i], tensor_index(counts, numbers[i]) + 1);
    }
  }
  return STATUS_OK;
}

static Status output_missing(KernelCall *call, const ElementSet *set, int64_t *positions) {
  number_distinct(set, positions);
  const Tensor *input = call->inputs[0];
  int64_t count = 0;
  for (int64_t i = 0; i < input->count; i++) {
    const int64_t *slot = set_find(set, input, i);
    if (!slot || *slot == 0) {
      positions[count++] = i;
    }
  }
  TRY(kernel_output_shaped(call, 0, &SHAPE(count)));
  TRY(kernel_output_shaped(call, 1, &SHAPE(count)));
  for (int64_t i = 0; i < count; i++) {
    tensor_copy_elements(call->outputs[0], i, input, positions[i], 1);
    tensor_set_index(call->outputs[1], i, positions[i]);
  }
  return STATUS_OK;
}

/* The set is of the last input. The scratch has room for a number for each element of either. */
static Status run_with_set(KernelCall *call) {
  const Tensor *members = call->inputs[call->node->input_count - 1];
  ElementSet set;
  TRY(set_create(members, &set));
  Tensor *scratch = NULL;
  int64_t room = members->count > call->inputs[0]->count ? members->count : call->inputs[0]->count;
  Status status = tensor_create(DTYPE_INT64, &SHAPE(room), &scratch);
  if (status == STATUS_OK) {
    status = call->node->op == OP_ListDiff ? output_missing(call, &set, scratch->data)
                                           : output_distinct(call, &set, scratch->data);
  }
  tensor_release(scratch);
  tensor_release(set.slots);
  return status;
}

const Kernel set_kernels[] = {
    {OP_Where, run_where, NULL, KERNEL_CHECKS_ITSELF},
    {OP_Unique, run_with_set},
    {OP_UniqueWithCounts, run_with_set},
    {OP_ListDiff, run_with_set},
    {0},
};
