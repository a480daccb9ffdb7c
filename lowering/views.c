/* Composes the strides of a chain of views, from its source outwards. */
#include "lowering/views.h"

#include "functions/ops/slicing.h"

enum {
  LONGEST_CHAIN = 4,
  MOST_PARTS = 32, /* Of a split, which is copied whole for each part that is read. */
};

Value view_operand(Value value) {
  const Node *node = value.node;
  return node->inputs[node->op == OP_Split || node->op == OP_Fill ? 1 : 0];
}

static View whole(Value value) {
  View view = {value};
  const Shape *shape = value_shape(value);
  int64_t stride = 1;
  for (int axis = shape_count(shape) > 0 ? shape->rank - 1 : -1; axis >= 0; axis--) {
    view.strides[axis] = shape->dims[axis] == 1 ? 0 : stride;
    stride *= shape->dims[axis];
  }
  return view;
}

static bool has_constant_settings(Value value) {
  for (int i = 0; i < value.node->input_count; i++) {
    Value input = value.node->inputs[i];
    if (input.node->op != OP_Const && !value_equal(input, view_operand(value))) {
      return false;
    }
  }
  return true;
}

static bool may_be_view(Value value) {
  switch (value.node->op) {
  case OP_Slice:
  case OP_StridedSlice:
  case OP_Split:
  case OP_SplitV:
  case OP_Unpack:
  case OP_Reshape:
  case OP_ExpandDims:
  case OP_Squeeze:
  case OP_BroadcastTo:
  case OP_Fill:
    return value.node->proven && !value.node->pinned && shape_count(value_shape(value)) > 0 &&
           shape_count(value_shape(view_operand(value))) > 0 && has_constant_settings(value);
  default:
    return false;
  }
}

/* Moves the strides from the axes of one shape to those of another, if they differ only in axes of
 * size 1. */
static bool renumber_axes(View *view, const Shape *from, const Shape *to) {
  View old = *view;
  int next = 0;
  for (int axis = 0; axis < to->rank; axis++) {
    view->strides[axis] = 0;
    if (to->dims[axis] == 1) {
      continue;
    }
    while (next < from->rank && from->dims[next] == 1) {
      next++;
    }
    if (next == from->rank || from->dims[next] != to->dims[axis]) {
      return false;
    }
    view->strides[axis] = old.strides[next++];
  }
  return true;
}

static bool apply_slice(View *view, const Node *node) {
  ResolvedSlice slice;
  if (!slice_of_node(node, &slice)) {
    return false;
  }
  Shape sizes = {slice.rank};
  for (int axis = 0; axis < slice.rank; axis++) {
    view->offset += slice.begin[axis] * view->strides[axis];
    view->strides[axis] *= slice.stride[axis];
    sizes.dims[axis] = slice.size[axis];
  }
  return renumber_axes(view, &sizes, &slice.shape);
}

static bool apply_split(View *view, Value part) {
  const Node *node = part.node;
  Shape sizes = *value_shape(view_operand(part));
  Integers given = {.values = {node->op == OP_Unpack ? attrs_int(node->attrs, "axis") : 0}};
  if (node->output_count > MOST_PARTS ||
      (node->op != OP_Unpack &&
       !value_integers(node->inputs[node->op == OP_Split ? 0 : 2], &given))) {
    return false;
  }
  int64_t axis = given.values[0] < 0 ? given.values[0] + sizes.rank : given.values[0];
  sizes.dims[axis] = node->op == OP_Unpack ? 1 : value_shape(part)->dims[axis];
  int64_t begin = node->op == OP_SplitV ? 0 : part.index * sizes.dims[axis];
  for (int i = 0; node->op == OP_SplitV && i < part.index; i++) {
    begin += node->types[i].shape.dims[axis];
  }
  view->offset += begin * view->strides[axis];
  return renumber_axes(view, &sizes, value_shape(part));
}

static void apply_broadcast(View *view, const Shape *from, const Shape *to) {
  int added = to->rank - from->rank;
  for (int axis = to->rank - 1; axis >= 0; axis--) {
    view->strides[axis] = axis >= added ? view->strides[axis - added] : 0;
  }
}

/* Turns the view of a value's operand into that of the value. */
static bool apply(View *view, Value value) {
  Value operand = view_operand(value);
  switch (value.node->op) {
  case OP_Slice:
  case OP_StridedSlice:
    return apply_slice(view, value.node);
  case OP_Split:
  case OP_SplitV:
  case OP_Unpack:
    return apply_split(view, value);
  case OP_BroadcastTo:
  case OP_Fill:
    apply_broadcast(view, value_shape(operand), value_shape(value));
    return value_shape(operand)->rank <= value_shape(value)->rank;
  default:
    if (!value_equal(view->source, operand)) {
      return renumber_axes(view, value_shape(operand), value_shape(value));
    }
    *view = whole(value);
    view->source = operand;
    return true;
  }
}

View view_of(Value value) {
  Value chain[LONGEST_CHAIN];
  int length = 0;
  for (; length < LONGEST_CHAIN && may_be_view(value); value = view_operand(value)) {
    chain[length++] = value;
  }
  View view = whole(value);
  while (length > 0) {
    Value next = chain[--length];
    if (!apply(&view, next)) {
      view = whole(next);
    }
  }
  return view;
}
