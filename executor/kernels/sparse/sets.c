/* Kernels on sets. The members of both operands are sorted together, by set and then by value, so
 * that each run of equal ones is a candidate for the result. */
#include <math.h>
#include <stdlib.h>

#include "executor/kernels/array/indices.h"
#include "executor/kernels/text/text.h"
#include "functions/ops/expansion.h"
#include "functions/support/containers/table.h"

enum { IN_FIRST = 1, IN_SECOND = 2, IN_BOTH = IN_FIRST | IN_SECOND };

typedef struct {
  int64_t set; /* Its number, counted through the leading axes. */
  const Tensor *values;
  int64_t position;
  int sides;
} Member;

typedef struct {
  const Tensor *indices; /* NULL if it is dense. */
  const Tensor *values;
  Shape shape;
} Sets;

static int compare_members(const void *left, const void *right) {
  const Member *a = left;
  const Member *b = right;
  if (a->set != b->set) {
    return a->set < b->set ? -1 : 1;
  }
  if (a->values->dtype == DTYPE_STRING) {
    Bytes x = tensor_string(a->values, a->position);
    Bytes y = tensor_string(b->values, b->position);
    int order = memcmp(x.data, y.data, x.size < y.size ? x.size : y.size);
    return order ? order : (x.size > y.size) - (x.size < y.size);
  }
  int64_t x = tensor_index(a->values, a->position);
  int64_t y = tensor_index(b->values, b->position);
  return (x > y) - (x < y);
}

static Status read_sets(Tensor *const *inputs, bool is_sparse, Sets *out_sets) {
  *out_sets = (Sets){is_sparse ? inputs[0] : NULL, inputs[is_sparse], inputs[0]->shape};
  if (is_sparse) {
    out_sets->shape.rank = (int)inputs[2]->count;
    memcpy(out_sets->shape.dims, inputs[2]->data, tensor_byte_size(inputs[2]));
  }
  return shape_count(&out_sets->shape) < 0
             ? status_invalid("sets cannot have shape %s", shape_text(&out_sets->shape).text)
             : STATUS_OK;
}

static Status list_members(const KernelCall *call, const Sets *sets, int side, Member *members) {
  Positions positions = {sets->indices, &sets->shape, sets->shape.rank, sets->values->count, 1};
  TRY(sets->indices ? positions_check(&positions) : STATUS_OK);
  bool validates = attrs_bool(call->node->attrs, "validate_indices");
  int64_t previous = -1;
  for (int64_t i = 0; i < sets->values->count; i++) {
    int64_t offset = sets->indices ? position_offset(&positions, i) : i;
    if (validates && offset <= previous) {
      return status_invalid("indices[%lld] is repeated or out of order", (long long)i);
    }
    members[i] = (Member){offset / shape_dim(&sets->shape, -1), sets->values, i, side};
    previous = offset;
  }
  return STATUS_OK;
}

/* Leaves one of each run whose sides are among the bits of `wanted`, and gives how many that is. */
static int64_t keep_members(Member *members, int64_t count, unsigned wanted) {
  qsort(members, (size_t)count, sizeof *members, compare_members);
  int64_t kept = 0;
  for (int64_t next = 0; next < count;) {
    Member member = members[next];
    for (; next < count && compare_members(&member, &members[next]) == 0; next++) {
      member.sides |= members[next].sides;
    }
    if (wanted >> member.sides & 1) {
      members[kept++] = member;
    }
  }
  return kept;
}

static Status output_members(KernelCall *call, Shape shape, const Member *members, int64_t count) {
  int last = shape.rank - 1;
  TRY(kernel_output_shaped(call, 0, &SHAPE(count, shape.rank)));
  TRY(kernel_output_shaped(call, 1, &SHAPE(count)));
  shape.dims[last] = 0;
  for (int64_t i = 0, column = 0; i < count; i++) {
    column = i > 0 && members[i].set == members[i - 1].set ? column + 1 : 0;
    shape.dims[last] = column < shape.dims[last] ? shape.dims[last] : column + 1;
    int64_t *index = tensor_at(call->outputs[0], i * shape.rank);
    index[last] = column;
    int64_t set = members[i].set;
    for (int axis = last - 1; axis >= 0; set /= shape.dims[axis--]) {
      index[axis] = set % shape.dims[axis];
    }
    tensor_copy_elements(call->outputs[1], i, members[i].values, members[i].position, 1);
  }
  return tensor_create_from(DTYPE_INT64, &SHAPE(shape.rank), shape.dims, &call->outputs[2]);
}

/* The plan is the `wanted` of keep_members. */
static Status prepare_set_operation(const KernelSetup *setup, const void **out_plan) {
  static const unsigned wanted[] = {1 << IN_FIRST, 1 << IN_SECOND, 1 << IN_BOTH,
                                    1 << IN_FIRST | 1 << IN_SECOND | 1 << IN_BOTH};
  DType dtype = attrs_type(setup->node->attrs, "T");
  if (dtype != DTYPE_STRING && !dtype_is_integer(dtype)) {
    return status_invalid("sets hold integers or strings, not %s", dtype_name(dtype));
  }
  int operation = 0;
  TRY(attrs_choice(setup->node->attrs, "set_operation",
                   CHOICES("a-b", "b-a", "intersection", "union"), &operation));
  *out_plan = &wanted[operation];
  return STATUS_OK;
}

static Status combine_sets(KernelCall *call, const Sets sets[2], Member *members) {
  TRY(list_members(call, &sets[0], IN_FIRST, members));
  TRY(list_members(call, &sets[1], IN_SECOND, members + sets[0].values->count));
  int64_t count = sets[0].values->count + sets[1].values->count;
  return output_members(call, sets[0].shape, members,
                        keep_members(members, count, *(const unsigned *)call->plan));
}

static Status run_set_operation(KernelCall *call) {
  bool is_sparse = call->node->op == OP_SparseToSparseSetOperation;
  Sets sets[2];
  TRY(read_sets(call->inputs, is_sparse, &sets[0]));
  TRY(read_sets(call->inputs + (is_sparse ? 3 : 1), call->node->op != OP_DenseToDenseSetOperation,
                &sets[1]));
  if (memcmp(sets[0].shape.dims, sets[1].shape.dims, (sets[0].shape.rank - 1) * sizeof(int64_t)) !=
      0) {
    return status_misshapen("the shapes %s and %s may differ only in their last size",
                            shape_text(&sets[0].shape).text, shape_text(&sets[1].shape).text);
  }
  Member *members;
  TRY(HEAP_NEW(&members, sets[0].values->count + sets[1].values->count));
  Status status = combine_sets(call, sets, members);
  memory_free(members);
  return status;
}

/* Distinct slices. */

/* Sets `key` to bytes that are the same for equal slices. One with a NaN equals no other. */
static void describe_slice(const Tensor *x, AxisSplit split, int64_t slice, Buffer *key) {
  key->size = 0;
  for (int64_t i = 0; i < split.outer * split.inner; i++) {
    int64_t index = (i / split.inner * split.size + slice) * split.inner + i % split.inner;
    double real = dtype_is_floating(x->dtype) ? tensor_get_real(x, index) : 1;
    Bytes bytes = real == 0 ? bytes_of_string("") : element_bytes(x, index);
    int64_t size = isnan(real) ? -1 - slice : (int64_t)bytes.size;
    buffer_append(key, &size, sizeof size);
    buffer_append(key, bytes.data, bytes.size);
  }
}

/* Makes output 1, and sets the first position of each distinct slice. */
static Status number_slices(KernelCall *call, AxisSplit split, Arena *arena, Buffer *key,
                            int64_t *firsts, int64_t *out_count) {
  Table seen = {0};
  TRY(kernel_output(call, 1));
  for (int64_t slice = 0; slice < call->outputs[1]->count; slice++) {
    describe_slice(call->inputs[0], split, slice, key);
    TRY(buffer_status(key));
    int64_t *first = table_get(&seen, buffer_bytes(key));
    if (!first) {
      first = &firsts[(*out_count)++];
      *first = slice;
      TRY(table_set_copy(arena, &seen, buffer_bytes(key), first));
    }
    tensor_set_index(call->outputs[1], slice, first - firsts);
  }
  return STATUS_OK;
}

static Status find_unique_slices(KernelCall *call, Arena *arena, Buffer *key) {
  const Tensor *x = call->inputs[0];
  int axis = call->inputs[1]->count ? tensor_axis(call->inputs[1], x->shape.rank) : 0;
  AxisSplit split = tensor_split_at(x, axis);
  int64_t *firsts;
  int64_t count = 0;
  TRY(ARENA_NEW(arena, &firsts, x->shape.dims[axis]));
  TRY(number_slices(call, split, arena, key, firsts, &count));
  Shape shape = x->shape;
  shape.dims[axis] = count;
  TRY(kernel_output_shaped(call, 0, &shape));
  for (int64_t i = 0; i < count && x->count > 0; i++) {
    copy_rows(call->outputs[0], i * split.inner, count * split.inner, x, firsts[i] * split.inner,
              split.size * split.inner, split.outer, split.inner);
  }
  if (call->node->output_count > 2) {
    TRY(tensor_create_zeroed(call->types[2].dtype, &SHAPE(count), &call->outputs[2]));
    for (int64_t slice = 0; slice < call->outputs[1]->count; slice++) {
      int64_t number = tensor_index(call->outputs[1], slice);
      tensor_set_index(call->outputs[2], number, tensor_index(call->outputs[2], number) + 1);
    }
  }
  return STATUS_OK;
}

static Status run_unique_slices(KernelCall *call) {
  Arena arena = {0};
  Buffer key = {0};
  Status status = find_unique_slices(call, &arena, &key);
  buffer_free(&key);
  arena_free(&arena);
  return status;
}

const Kernel sets_kernels[] = {
    {OP_DenseToDenseSetOperation, run_set_operation, prepare_set_operation},
    {OP_DenseToSparseSetOperation, run_set_operation, prepare_set_operation},
    {OP_SparseToSparseSetOperation, run_set_operation, prepare_set_operation},
    {OP_UniqueV2, run_unique_slices},
    {OP_UniqueWithCountsV2, run_unique_slices},
    {0},
};
