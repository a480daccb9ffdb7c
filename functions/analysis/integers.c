/* Finds what can be known of a short integer tensor without running anything.
 *
 * Graphs compute sizes with Shape, slices, Pack and a little arithmetic. Following those ops back
 * keeps ranks and sizes known where only the batch size is not. Each question has a fixed budget of
 * steps, so it costs the same in a graph of any size. */
#include "functions/ops/inference.h"

enum { STEPS_PER_QUESTION = 64, CAPACITY = 2 * MAX_RANK };

static void follow(Value value, int *steps, Integers *out);

void tensor_integers(const Tensor *tensor, Integers *out_integers) {
  out_integers->count = (int)tensor->count;
  out_integers->all_known = true;
  for (int i = 0; i < out_integers->count; i++) {
    out_integers->values[i] = tensor_get_integer(tensor, i);
    out_integers->known[i] = true;
  }
}

/* Writes past the statically known length are dropped: the node would fail if it ran. */
static void set(Integers *out, int64_t position, int64_t value, bool known) {
  if (position >= 0 && position < out->count) {
    out->values[position] = known ? value : 0;
    out->known[position] = known;
  }
}

static void follow_sizes(const Shape *shape, Integers *out) {
  for (int axis = 0; axis < shape->rank; axis++) {
    set(out, axis, shape->dims[axis], shape->dims[axis] != UNKNOWN);
  }
}

/* Copies the elements of `source` from `first` on, every `stride`, to `position` and after. */
static int follow_run(Value source, int64_t first, int64_t stride, int position, int *steps,
                      Integers *out) {
  Integers whole;
  follow(source, steps, &whole);
  for (int64_t i = first; i >= 0 && i < whole.count && position < out->count; i += stride) {
    set(out, position++, whole.values[i], whole.known[i]);
  }
  return position;
}

static void follow_parts(const Node *node, int part_count, int *steps, Integers *out) {
  int position = 0;
  for (int i = 0; i < part_count && shape_count(value_shape(node->inputs[i])) != UNKNOWN; i++) {
    position = follow_run(node->inputs[i], 0, 1, position, steps, out);
  }
}

static bool follow_single(Value value, int *steps, int64_t *out_value) {
  Integers integers;
  follow(value, steps, &integers);
  *out_value = integers.count == 1 ? integers.values[0] : 0;
  return integers.count == 1 && integers.known[0];
}

/* For the ops that pick a run from a vector. The run's length is already in `out`. */
static void follow_slice(const Node *node, int *steps, Integers *out) {
  const Shape *shape = value_shape(node->inputs[0]);
  int64_t first;
  int64_t stride = 1;
  if (shape->rank != 1 || !follow_single(node->inputs[1], steps, &first)) {
    return;
  }
  if (node->op == OP_StridedSlice) {
    int64_t length = shape->dims[0];
    if (attrs_int(node->attrs, "ellipsis_mask") || attrs_int(node->attrs, "new_axis_mask") ||
        !follow_single(node->inputs[3], steps, &stride) || stride < 1 || stride > CAPACITY) {
      return;
    }
    first = first < 0 ? first + length : first;
    bool picks_one = attrs_int(node->attrs, "shrink_axis_mask") & 1;
    if (!picks_one && (first < 0 || attrs_int(node->attrs, "begin_mask") & 1)) {
      first = 0;
    }
  }
  follow_run(node->inputs[0], first, stride, 0, steps, out);
}

static bool calculate(Op op, int64_t x, int64_t y, int64_t *out_result) {
  switch (op) {
  case OP_Sub:
    return !__builtin_sub_overflow(x, y, out_result);
  case OP_Mul:
    return !__builtin_mul_overflow(x, y, out_result);
  case OP_FloorDiv:
  case OP_FloorMod:
    if (x < 0 || y <= 0) {
      return false;
    }
    *out_result = op == OP_FloorDiv ? x / y : x % y;
    return true;
  case OP_Maximum:
  case OP_Minimum:
    *out_result = (x > y) == (op == OP_Maximum) ? x : y;
    return true;
  default:
    return !__builtin_add_overflow(x, y, out_result);
  }
}

static void follow_arithmetic(const Node *node, int *steps, Integers *out) {
  Integers x;
  Integers y;
  follow(node->inputs[0], steps, &x);
  follow(node->inputs[1], steps, &y);
  if ((x.count != 1 && x.count != out->count) || (y.count != 1 && y.count != out->count)) {
    return;
  }
  for (int i = 0; i < out->count; i++) {
    int left = x.count == 1 ? 0 : i;
    int right = y.count == 1 ? 0 : i;
    int64_t result = 0;
    bool known = x.known[left] && y.known[right] &&
                 calculate(node->op, x.values[left], y.values[right], &result);
    set(out, i, result, known);
  }
}

static void follow_range(const Node *node, int *steps, Integers *out) {
  int64_t value;
  int64_t delta;
  bool known = follow_single(node->inputs[0], steps, &value) &&
               follow_single(node->inputs[2], steps, &delta);
  for (int i = 0; known && i < out->count; i++) {
    set(out, i, value, true);
    known = calculate(OP_AddV2, value, delta, &value);
  }
}

static void follow_node(const Node *node, int output, int *steps, Integers *out) {
  bool is_vector = node->types[output].shape.rank == 1;
  const Shape *first_shape = node->input_count > 0 ? value_shape(node->inputs[0]) : NULL;
  switch (node->op) {
  case OP_Shape:
  case OP_ShapeN:
    follow_sizes(value_shape(node->inputs[output]), out);
    break;
  case OP_Size:
    set(out, 0, shape_count(first_shape), shape_count(first_shape) != UNKNOWN);
    break;
  case OP_Rank:
    set(out, 0, first_shape->rank, first_shape->rank != UNKNOWN);
    break;
  case OP_Unpack:
    follow_run(node->inputs[0], first_shape->rank == 1 ? output : -1, 1, 0, steps, out);
    break;
  case OP_Pack:
    follow_parts(node, is_vector || !attrs_int(node->attrs, "axis") ? node->input_count : 0, steps,
                 out);
    break;
  case OP_ConcatV2:
    follow_parts(node, is_vector ? node->input_count - 1 : 0, steps, out);
    break;
  case OP_Slice:
  case OP_StridedSlice:
  case OP_GatherV2:
    follow_slice(node, steps, out);
    break;
  case OP_Range:
    follow_range(node, steps, out);
    break;
  case OP_Add:
  case OP_AddV2:
  case OP_Sub:
  case OP_Mul:
  case OP_FloorDiv:
  case OP_FloorMod:
  case OP_Maximum:
  case OP_Minimum:
    follow_arithmetic(node, steps, out);
    break;
  default:
    /* A placeholder's default gives way to a feed. */
    if (node->op == OP_Cast ||
        (op_has(node->op, FORWARDS | RESHAPES) && node->op != OP_PlaceholderWithDefault)) {
      follow_run(node->inputs[output], 0, 1, 0, steps, out);
    }
    break;
  }
}

static void follow(Value value, int *steps, Integers *out) {
  const Type *type = value_type(value);
  int64_t count = shape_count(&type->shape);
  *out = (Integers){.count = count > CAPACITY ? UNKNOWN : (int)count};
  if (out->count == UNKNOWN) {
    return;
  }
  const Tensor *constant = value_constant(value);
  if (constant && dtype_is_integer(type->dtype)) {
    tensor_integers(constant, out);
    return;
  }
  if ((type->dtype == DTYPE_INT32 || type->dtype == DTYPE_INT64) && --*steps >= 0) {
    follow_node(value.node, value.index, steps, out);
  }
  out->all_known = true;
  for (int i = 0; i < out->count; i++) {
    /* What would wrap in 32 bits is left to the kernel. */
    out->known[i] &= type->dtype == DTYPE_INT64 || out->values[i] == (int32_t)out->values[i];
    out->all_known &= out->known[i];
  }
}

bool value_integers(Value value, Integers *out_integers) {
  int steps = STEPS_PER_QUESTION;
  follow(value, &steps, out_integers);
  return out_integers->all_known;
}
