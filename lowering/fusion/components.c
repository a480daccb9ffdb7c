/* Splits a large tensor whose last axis is short into its components, one tensor for each position.
 *
 * Vectors cannot follow a row of three. But the differences of N points from each other, as three
 * matrices of N by N, have long rows; their squared lengths are plain sums of matrices; and all of
 * that fuses. Only nodes that cannot fail are split. Each element has the value that it had, except
 * that a sum may add in another order.
 *
 * A split value is stood for by the stack of its components. Split nodes look through that, so it
 * is dead unless some other node reads it. */
#include "functions/analysis/failures.h"
#include "functions/analysis/reductions.h"
#include "functions/analysis/uses.h"
#include "functions/build/array_shorthands.h"
#include "functions/build/rewriter.h"
#include "functions/ops/families/array/slicing.h"
#include "functions/support/containers/union_find.h"
#include "lowering/passes/passes.h"

enum {
  MOST_COMPONENTS = 7,
  MOST_IN_ALL = 16,      /* Of a tensor with several short axes, which are split in turn. */
  FEWEST_ELEMENTS = 513, /* Smaller tensors have loop nests, which lay them out well. */
  KERNEL_COST = 200,     /* Costs are in elements that move one at a time. */
};

typedef enum { WHOLE, ELEMENTWISE, JOIN, PART, REDUCTION } Role;

/* The nodes that hand components to each other are split together, or not at all. */
typedef struct {
  SetLink link;
  Role role;
  int split_uses;
  int64_t gain; /* A root has that of its set. */
} Member;

static int64_t width_of(Value value) {
  return value_shape(value)->rank > 0 ? shape_dim(value_shape(value), -1) : 1;
}

static int64_t count_of(Value value) {
  return shape_count(value_shape(value));
}

static bool has_components(Value value) {
  const Shape *shape = value_shape(value);
  if (shape_count(shape) < FEWEST_ELEMENTS) {
    return false;
  }
  int64_t in_all = 1;
  for (int axis = shape->rank - 1; axis > 0 && shape->dims[axis] <= MOST_COMPONENTS; axis--) {
    in_all *= shape->dims[axis];
  }
  return width_of(value) > 1 && in_all > 1 && in_all <= MOST_IN_ALL;
}

static bool is_last_axis(int64_t axis, Value value) {
  return axis == -1 || axis == value_shape(value)->rank - 1;
}

static bool is_stack_of_components(Value value) {
  return value.node->op == OP_Pack && is_last_axis(attrs_int(value.node->attrs, "axis"), value);
}

static bool joins_components(const Node *node) {
  Integers axis;
  return is_stack_of_components(node_output(node, 0)) ||
         (node->op == OP_ConcatV2 && value_integers(node->inputs[node->input_count - 1], &axis) &&
          is_last_axis(axis.values[0], node_output(node, 0)));
}

/* Whether a slice takes some whole components. */
static bool slices_components(const Node *node, ResolvedSlice *out_slice) {
  bool does = slice_of_node(node, out_slice) && shape_count(&out_slice->shape) > 0;
  for (int axis = 0; does && axis < out_slice->rank - 1; axis++) {
    does = out_slice->stride[axis] == 1 &&
           out_slice->size[axis] == value_shape(node->inputs[0])->dims[axis];
  }
  return does;
}

/* The kernel adds 16-bit floats more exactly than a chain of sums would. */
static bool can_reduce_components(const Node *node) {
  DType dtype = node->types[0].dtype;
  return reduced_axis_set(node) != 0 && reduction_combination(node) != OP_COUNT &&
         node->op != OP_Prod &&
         (dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64 || dtype == DTYPE_BOOL ||
          dtype_is_integer(dtype));
}

static Role role_of(const Node *node) {
  if (node->input_count == 0 || node->output_count == 0 || !node->proven || node->pinned ||
      node_effects(node) != PURE || node_may_fail(node)) {
    return WHOLE;
  }
  if (op_has(node->op, KEEPS_SHAPE | BROADCASTS) || node->op == OP_AddN ||
      node->op == OP_BroadcastTo) {
    return has_components(node_output(node, 0)) ? ELEMENTWISE : WHOLE;
  }
  if (has_components(node_output(node, 0)) && joins_components(node)) {
    return JOIN;
  }
  if (!has_components(node->inputs[0])) {
    return WHOLE;
  }
  if (op_has(node->op, REDUCES)) {
    return can_reduce_components(node) ? REDUCTION : WHOLE;
  }
  ResolvedSlice slice;
  bool unstacks =
      node->op == OP_Unpack && is_last_axis(attrs_int(node->attrs, "axis"), node->inputs[0]);
  return unstacks || slices_components(node, &slice) ? PART : WHOLE;
}

/* The number of first inputs whose components a node reads. */
static int count_operands(const Node *node, Role role) {
  if (role == JOIN) {
    return node->op == OP_Pack ? 0 : node->input_count - 1;
  }
  return role == ELEMENTWISE && node->op != OP_BroadcastTo ? node->input_count : role != WHOLE;
}

static bool gives_components(const Node *node, Role role) {
  return role == ELEMENTWISE || role == JOIN ||
         (role == PART && node->op != OP_Unpack && has_components(node_output(node, 0)) &&
          value_shape(node_output(node, 0))->rank == value_shape(node->inputs[0])->rank);
}

/* The elements that the node, as it is, handles one at a time. */
static int64_t awkward_work(const Node *node, Role role) {
  int64_t count = count_of(node_output(node, 0));
  if (role == REDUCTION) {
    bool has_long_rows = reduced_axis_set(node) >> (value_shape(node->inputs[0])->rank - 2) == 3;
    return has_long_rows ? 0 : count_of(node->inputs[0]) - KERNEL_COST * width_of(node->inputs[0]);
  }
  int64_t work = role == ELEMENTWISE ? 0 : count * node->output_count;
  for (int i = 0; role == ELEMENTWISE && i < count_operands(node, role); i++) {
    Value input = node->inputs[i];
    work += count_of(input) > width_of(input) && count_of(input) < count ? count : 0;
  }
  return work;
}

/* Unites the node with those that give it components, and pays its share of taking others apart. */
static void weigh_inputs(Member *members, const Uses *uses, const Node *node) {
  Member *member = &members[node->id];
  for (int i = 0; i < count_operands(node, member->role); i++) {
    Value input = node->inputs[i];
    Member *giver = &members[input.node->id];
    if (gives_components(input.node, giver->role)) {
      set_unite(member, giver);
      giver->split_uses++;
    } else if (width_of(input) > 1 && input.node->op != OP_Const) {
      member->gain -= (count_of(input) + KERNEL_COST) / uses[input.node->id].count;
    }
  }
}

/* Leaves in each root what splitting its set would gain. */
static void weigh_sets(Member *members, const Uses *uses, const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    members[id].role = role_of(node);
    members[id].gain = members[id].role == WHOLE ? 0 : awkward_work(node, members[id].role);
    weigh_inputs(members, uses, node);
  }
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    Member *root = set_find(&members[id]);
    root->gain += root == &members[id] ? 0 : members[id].gain;
    if (gives_components(node, members[id].role) && members[id].split_uses < uses[id].count) {
      root->gain -= count_of(node_output(node, 0)) + KERNEL_COST;
    }
  }
}

static Value reshaped(Builder *builder, Value x, const Shape *shape) {
  return build_reshape(builder, x, build_partial_shape(builder, shape));
}

/* x[..., index], where a last axis of size 1 is broadcast. Equal nodes are merged later. */
static Value component_of(Builder *builder, Value x, int64_t index) {
  if (!x.node || value_shape(x)->rank == 0) {
    return x;
  }
  Shape shape = *value_shape(x);
  int width = (int)shape.dims[--shape.rank];
  if (width == 1) {
    return reshaped(builder, x, &shape);
  }
  if (is_stack_of_components(x)) {
    return x.node->inputs[index];
  }
  int64_t order[MAX_RANK] = {shape.rank};
  for (int axis = 0; axis < shape.rank; axis++) {
    order[axis + 1] = axis;
  }
  x = build_binary(builder, OP_Transpose, x,
                   build_vector(builder, DTYPE_INT32, order, shape.rank + 1));
  return node_output(build_node(builder, OP_Unpack, VALUES(x), ATTRS(attr_int("num", width))),
                     (int)index);
}

static Value apply_to_component(Builder *builder, const Node *node, const Value *inputs,
                                int index) {
  if (node->op == OP_BroadcastTo) {
    Shape shape = node->types[0].shape;
    shape.rank--;
    return build_binary(builder, OP_BroadcastTo, component_of(builder, inputs[0], index),
                        build_partial_shape(builder, &shape));
  }
  Value *operands = builder_new_values(builder, node->input_count);
  for (int i = 0; operands && i < node->input_count; i++) {
    operands[i] = component_of(builder, inputs[i], index);
  }
  return operands ? node_output(build_like(builder, node, (Values){operands, node->input_count}), 0)
                  : NO_VALUE;
}

static Value joined_component(Builder *builder, const Node *node, const Value *inputs, int index) {
  int part = 0;
  for (; index >= width_of(node->inputs[part]); part++) {
    index -= (int)width_of(node->inputs[part]);
  }
  return component_of(builder, inputs[part], index);
}

/* The result's components, or all of it if the last axis is reduced. Gives their number. */
static int reduce_components(Builder *builder, const Node *node, Value x, Value *parts) {
  int last = value_shape(node->inputs[0])->rank - 1;
  unsigned set = reduced_axis_set(node);
  int count = (int)width_of(node->inputs[0]);
  for (int i = 0; i < count; i++) {
    parts[i] = component_of(builder, x, i);
  }
  for (int i = 1; set >> last && i < count; i++) {
    parts[0] = build_binary(builder, reduction_combination(node), parts[0], parts[i]);
  }
  count = set >> last ? 1 : count;
  int64_t axes[MAX_RANK];
  int axis_count = 0;
  for (int axis = 0; axis < last; axis++) {
    axes[axis_count] = axis;
    axis_count += (int)(set >> axis & 1);
  }
  int64_t terms = count_of(node->inputs[0]) / count_of(node_output(node, 0));
  for (int i = 0; i < count; i++) {
    if (axis_count > 0) {
      parts[i] = build_reduce(builder, node->op == OP_Mean ? OP_Sum : node->op, parts[i],
                              build_vector(builder, DTYPE_INT32, axes, axis_count), false);
    }
    if (node->op == OP_Mean) {
      parts[i] = build_with_number(builder, OP_RealDiv, parts[i], (double)terms);
    }
  }
  return count;
}

static int split_result(Builder *builder, const Node *node, Role role, const Value *inputs,
                        Value *parts) {
  if (role == REDUCTION) {
    return reduce_components(builder, node, inputs[0], parts);
  }
  ResolvedSlice slice = {0};
  int last = value_shape(node->inputs[0])->rank - 1;
  int count =
      (int)(role == PART && slices_components(node, &slice) ? slice.size[last]
                                                            : width_of(node_output(node, 0)));
  for (int i = 0; i < count; i++) {
    parts[i] = role == ELEMENTWISE ? apply_to_component(builder, node, inputs, i)
               : role == JOIN
                   ? joined_component(builder, node, inputs, i)
                   : component_of(builder, inputs[0], slice.begin[last] + i * slice.stride[last]);
  }
  return count;
}

static bool is_split(Member *members, const Node *node) {
  return node->op != OP_Pack && ((Member *)set_find(&members[node->id]))->gain > 0;
}

static bool replace_node(Rewriter *rewriter, const Node *node, void *context) {
  Member *members = context;
  const Value *inputs = is_split(members, node) ? rewriter_inputs(rewriter, node) : NULL;
  if (!inputs) {
    return false;
  }
  Builder *builder = rewriter->builder;
  builder->origin = node->origin;
  if (node->op == OP_Unpack) {
    for (int i = 0; i < node->output_count; i++) {
      rewriter_set(rewriter, node_output(node, i), component_of(builder, inputs[0], i));
    }
    return true;
  }
  Value parts[MOST_COMPONENTS];
  int count = split_result(builder, node, members[node->id].role, inputs, parts);
  Value whole = count == 1 ? parts[0] : build_columns(builder, (Values){parts, count});
  const Shape *shape = &node->types[0].shape;
  bool has_shape = !whole.node || shape_equal(value_shape(whole), shape);
  rewriter_set(rewriter, node_output(node, 0), has_shape ? whole : reshaped(builder, whole, shape));
  return true;
}

Status split_components(Pipeline *pipeline, Function *function) {
  Member *members;
  Uses *uses;
  TRY(ARENA_NEW(&pipeline->scratch, &members, function->nodes.count));
  TRY(function_uses(&pipeline->scratch, function, &uses));
  weigh_sets(members, uses, function);
  for (int id = 0; id < function->nodes.count; id++) {
    if (is_split(members, function->nodes.items[id])) {
      pipeline->changed = true;
      return function_rebuild_in_place(&pipeline->scratch, function, replace_node, members);
    }
  }
  return STATUS_OK;
}
