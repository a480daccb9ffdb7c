/* Composes the strides of a chain of views, from its source outwards. */
#include "lowering/fusion/views.h"

#include "functions/ops/families/array/slicing.h"

enum {
  LONGEST_CHAIN = 4,
  MOST_PARTS = 32, /* Of a split, which is copied whole for each part that is read. */
};

static int operand_position(const Node *node) {
  return node->op == OP_StridedSliceGrad ? 4 : node->op == OP_Split || node->op == OP_Fill;
}

static Value view_operand(Value value) {
  return value.node->inputs[operand_position(value.node)];
}

bool view_reads_input(const Node *node, int input) {
  return input == operand_position(node) || (node->op == OP_ConcatV2 && input == 1);
}

static View dense_view(Value value) {
  View view = {value};
  const Shape *shape = value_shape(value);
  int64_t stride = 1;
  for (int axis = shape_count(shape) > 0 ? shape->rank - 1 : -1; axis >= 0; axis--) {
    view.axes[axis].stride = shape->dims[axis] == 1 ? 0 : stride;
    stride *= shape->dims[axis];
  }
  return view;
}

static bool has_constant_settings(Value value) {
  for (int i = 0; i < value.node->input_count; i++) {
    if (value.node->inputs[i].node->op != OP_Const && !view_reads_input(value.node, i)) {
      return false;
    }
  }
  return true;
}

static bool has_view_rule(Op op) {
  switch (op) {
  case OP_Slice:
  case OP_StridedSlice:
  case OP_Split:
  case OP_SplitV:
  case OP_Unpack:
  case OP_BroadcastTo:
  case OP_Fill:
  case OP_Pad:
  case OP_StridedSliceGrad:
  case OP_Roll:
  case OP_Transpose:
    return true;
  default:
    return op_has(op, RESHAPES);
  }
}

static bool may_be_view(Value value) {
  return has_view_rule(value.node->op) && value.node->proven && !value.node->pinned &&
         shape_count(value_shape(value)) > 0 && shape_count(value_shape(view_operand(value))) > 0 &&
         has_constant_settings(value);
}

/* Moves the strides from the axes of one shape to those of another, if they differ only in axes of
 * size 1. */
static bool renumber_axes(View *view, const Shape *from, const Shape *to) {
  View old = *view;
  int next = 0;
  for (int axis = 0; axis < to->rank; axis++) {
    view->axes[axis] = (ViewAxis){0};
    if (to->dims[axis] == 1) {
      continue;
    }
    while (next < from->rank && from->dims[next] == 1) {
      next++;
    }
    if (next == from->rank || from->dims[next] != to->dims[axis]) {
      return false;
    }
    view->axes[axis] = old.axes[next++];
  }
  return true;
}

/* Takes `size` of the `whole` positions of an axis. Fails if it skips through margins or a seam, or
 * takes nothing but margins. */
static bool narrow_axis(View *view, int index, int64_t whole, int64_t begin, int64_t step,
                        int64_t size) {
  ViewAxis *axis = &view->axes[index];
  view->offset += begin * axis->stride;
  axis->stride *= step;
  if (axis->seam > 0) {
    axis->seam -= begin;
    if (axis->seam <= 0 || axis->seam >= size) {
      view->offset += axis->seam <= 0 ? axis->jump : 0;
      axis->seam = axis->jump = 0;
    }
    return step == 1;
  }
  if (!view_axis_is_padded(*axis)) {
    return true;
  }
  int64_t before = axis->before - begin;
  int64_t after = axis->after - (whole - begin - size);
  axis->before = before > 0 ? (int32_t)before : 0;
  axis->after = after > 0 ? (int32_t)after : 0;
  return step == 1 && axis->before + axis->after < size;
}

static bool apply_slice(View *view, const Node *node) {
  ResolvedSlice slice;
  if (!slice_of_node(node, &slice)) {
    return false;
  }
  Shape sizes = *value_shape(node->inputs[0]);
  for (int axis = 0; axis < slice.rank; axis++) {
    if (!narrow_axis(view, axis, sizes.dims[axis], slice.begin[axis], slice.stride[axis],
                     slice.size[axis])) {
      return false;
    }
    sizes.dims[axis] = slice.size[axis];
  }
  return renumber_axes(view, &sizes, &slice.shape);
}

static void pad_axis(View *view, int index, int64_t before, int64_t after) {
  ViewAxis *axis = &view->axes[index];
  view->offset -= before * axis->stride;
  axis->before += (int32_t)before;
  axis->after += (int32_t)after;
}

static bool apply_pad(View *view, const Node *node) {
  Integers paddings;
  if (!value_integers(node->inputs[1], &paddings)) {
    return false;
  }
  for (int i = 0; i < paddings.count; i += 2) {
    pad_axis(view, i / 2, paddings.values[i], paddings.values[i + 1]);
  }
  return true;
}

/* The gradient of a slice without gaps is a padding. */
static bool apply_slice_gradient(View *view, const Node *node) {
  Integers bounds[3];
  for (int i = 0; i < COUNT_OF(bounds); i++) {
    if (!value_integers(node->inputs[1 + i], &bounds[i])) {
      return false;
    }
  }
  const Shape *padded = &node->types[0].shape;
  SliceMasks masks = slice_masks(node->attrs);
  ResolvedSlice slice;
  Status status = slice_resolve_strided(padded, &masks, bounds, &slice);
  bool pads = status == STATUS_OK && slice.is_known;
  status_free(status);
  Shape sizes = *padded;
  for (int axis = 0; pads && axis < sizes.rank; axis++) {
    sizes.dims[axis] = slice.size[axis];
    pads = slice.stride[axis] == 1;
  }
  pads = pads && renumber_axes(view, &slice.shape, &sizes);
  for (int axis = 0; pads && axis < sizes.rank; axis++) {
    pad_axis(view, axis, slice.begin[axis],
             padded->dims[axis] - slice.begin[axis] - slice.size[axis]);
  }
  return pads;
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
  int64_t whole = sizes.dims[axis];
  sizes.dims[axis] = node->op == OP_Unpack ? 1 : value_shape(part)->dims[axis];
  int64_t begin = node->op == OP_SplitV ? 0 : part.index * sizes.dims[axis];
  for (int i = 0; node->op == OP_SplitV && i < part.index; i++) {
    begin += node->types[i].shape.dims[axis];
  }
  return narrow_axis(view, (int)axis, whole, begin, 1, sizes.dims[axis]) &&
         renumber_axes(view, &sizes, value_shape(part));
}

static void apply_broadcast(View *view, const Shape *from, const Shape *to) {
  int added = to->rank - from->rank;
  for (int axis = to->rank - 1; axis >= 0; axis--) {
    view->axes[axis] = axis >= added ? view->axes[axis - added] : (ViewAxis){0};
  }
}

static bool apply_roll(View *view, const Node *node) {
  const Shape *shape = &node->types[0].shape;
  Integers shifts;
  Integers axes;
  if (!value_integers(node->inputs[1], &shifts) || !value_integers(node->inputs[2], &axes)) {
    return false;
  }
  for (int i = 0; i < axes.count; i++) {
    int64_t index = axes.values[i] < 0 ? axes.values[i] + shape->rank : axes.values[i];
    int64_t size = shape->dims[index];
    int64_t shift = (shifts.values[i] % size + size) % size;
    ViewAxis *axis = &view->axes[index];
    if (axis->seam > 0 || view_axis_is_padded(*axis)) {
      return false;
    }
    if (shift > 0 && axis->stride != 0) {
      view->offset += (size - shift) * axis->stride;
      axis->seam = shift;
      axis->jump = -size * axis->stride;
    }
  }
  return true;
}

/* Only if the rows stay whole. The kernel does the others better, tile by tile. */
static bool apply_transpose(View *view, const Node *node) {
  View old = *view;
  Integers order;
  if (!value_integers(node->inputs[1], &order) || order.count == 0 ||
      order.values[order.count - 1] != order.count - 1) {
    return false;
  }
  for (int axis = 0; axis < order.count; axis++) {
    view->axes[axis] = old.axes[order.values[axis] + (order.values[axis] < 0 ? order.count : 0)];
  }
  return true;
}

static bool mixes_seams_and_margins(const View *view, int rank) {
  bool has_seam = false;
  bool has_margins = false;
  for (int axis = 0; axis < rank; axis++) {
    has_seam |= view->axes[axis].seam > 0;
    has_margins |= view_axis_is_padded(view->axes[axis]);
  }
  return has_seam && has_margins;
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
  case OP_Pad:
    return shape_count(value_shape(value)) <= INT32_MAX && apply_pad(view, value.node);
  case OP_StridedSliceGrad:
    return shape_count(value_shape(value)) <= INT32_MAX && apply_slice_gradient(view, value.node);
  case OP_Roll:
    return apply_roll(view, value.node);
  case OP_Transpose:
    return apply_transpose(view, value.node);
  case OP_BroadcastTo:
  case OP_Fill:
    apply_broadcast(view, value_shape(operand), value_shape(value));
    return value_shape(operand)->rank <= value_shape(value)->rank;
  default:
    if (!value_equal(view->source, operand)) {
      return renumber_axes(view, value_shape(operand), value_shape(value));
    }
    *view = dense_view(value);
    view->source = operand;
    return true;
  }
}

static View follow_views(Value value, bool sees_joins);

static bool is_plain(ViewAxis axis) {
  return axis.seam == 0 && !view_axis_is_padded(axis);
}

/* Two parts of one tensor, joined as people write a roll or repeat an edge, meet at a seam. */
static View joined_view(Value value) {
  const Node *node = value.node;
  const Shape *shape = value_shape(value);
  Integers given;
  if (node->op != OP_ConcatV2 || node->input_count != 3 || !node->proven || node->pinned ||
      !has_constant_settings(value) || !value_integers(node->inputs[2], &given) ||
      shape_count(value_shape(node->inputs[0])) <= 0 ||
      shape_count(value_shape(node->inputs[1])) <= 0) {
    return dense_view(value);
  }
  int64_t joined = given.values[0] < 0 ? given.values[0] + shape->rank : given.values[0];
  int64_t seam = value_shape(node->inputs[0])->dims[joined];
  View view = follow_views(node->inputs[0], false);
  View second = follow_views(node->inputs[1], false);
  /* A part of one position has no stride of its own. */
  view.axes[joined].stride = (seam > 1 ? view : second).axes[joined].stride;
  bool fits = value_equal(view.source, second.source) && view.axes[joined].stride != 0;
  for (int axis = 0; axis < shape->rank; axis++) {
    fits &= is_plain(view.axes[axis]) && is_plain(second.axes[axis]) &&
            (view.axes[axis].stride == second.axes[axis].stride ||
             value_shape(node->inputs[1])->dims[axis] == 1);
  }
  view.axes[joined].seam = seam;
  view.axes[joined].jump = second.offset - view.offset - seam * view.axes[joined].stride;
  return fits ? view : dense_view(value);
}

static View follow_views(Value value, bool sees_joins) {
  Value chain[LONGEST_CHAIN];
  int length = 0;
  for (; length < LONGEST_CHAIN && may_be_view(value); value = view_operand(value)) {
    chain[length++] = value;
  }
  View view = sees_joins ? joined_view(value) : dense_view(value);
  while (length > 0) {
    Value next = chain[--length];
    if (!apply(&view, next) || mixes_seams_and_margins(&view, value_shape(next)->rank)) {
      view = dense_view(next);
    }
  }
  return view;
}

View view_of(Value value) {
  return follow_views(value, true);
}
