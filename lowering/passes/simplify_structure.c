/* Rules for ops that move elements or ask about shapes, and for those that do nothing at all on the
 * shapes that they turn out to get. */
#include "lowering/passes/simplify.h"

#include "functions/build/shorthands.h"
#include "functions/ops/families/math/matrices.h"
#include "functions/ops/inference.h"

enum { MOST_STEPS = 8 }; /* How far a rule looks back along a chain of nodes. */

static bool is_shape_of(Value shape, Value x) {
  return shape.node->op == OP_Shape && values_same_shape(shape.node->inputs[0], x);
}

static bool is_proven_reshape(const Node *node) {
  return node->proven && op_has(node->op, RESHAPES);
}

static Value reshaped(Simplifier *simplifier, Value x, const Shape *shape) {
  return simplify_build(simplifier, OP_Reshape, VALUES(x, simplify_shape(simplifier, shape)),
                        NO_ATTRS);
}

/* For a node that hands on the elements of input 0 in their order, if it keeps their number. */
static Value as_reshape(Simplifier *simplifier, const Node *node) {
  Value x = node->inputs[0];
  const Shape *shape = &node->types[0].shape;
  int64_t count = shape_count(shape);
  if (!node->proven || count <= 0 || count != shape_count(value_shape(x))) {
    return NO_VALUE;
  }
  for (int step = 0; step < MOST_STEPS; step++) {
    if (shape_equal(shape, value_shape(x))) {
      return x;
    }
    if (!is_proven_reshape(x.node)) {
      break;
    }
    x = x.node->inputs[0];
  }
  if (is_proven_reshape(node) && value_equal(x, node->inputs[0])) {
    return NO_VALUE;
  }
  return reshaped(simplifier, x, shape);
}

/* The gradient of a slice that only adds or drops axes, such as x[:, None]. */
static Value slice_gradient_as_reshape(Simplifier *simplifier, const Node *node) {
  const Shape *shape = &node->types[0].shape;
  bool fills_all = node->proven && value_is_all(node->inputs[3], 1) && shape_count(shape) > 0 &&
                   shape_count(shape) == shape_count(value_shape(node->inputs[4]));
  return fills_all ? reshaped(simplifier, node->inputs[4], shape) : NO_VALUE;
}

static bool reshape_is_idle(const Node *node) {
  const Shape *shape = value_shape(node->inputs[0]);
  Integers sizes;
  if (is_shape_of(node->inputs[1], node->inputs[0])) {
    return true;
  }
  if (value_shape(node->inputs[1])->rank != 1 || !value_integers(node->inputs[1], &sizes) ||
      sizes.count != shape->rank) {
    return false;
  }
  int wildcards = 0;
  for (int axis = 0; axis < sizes.count; axis++) {
    wildcards += sizes.values[axis] == -1;
    if (sizes.values[axis] == 0 ||
        (sizes.values[axis] != -1 && sizes.values[axis] != shape->dims[axis])) {
      return false;
    }
  }
  return wildcards <= 1;
}

static Value simplify_transpose(Simplifier *simplifier, const Node *node) {
  const Shape *shape = value_shape(node->inputs[0]);
  const Node *inner = node->inputs[0].node;
  Integers order;
  Integers inner_order;
  if (!value_integers(node->inputs[1], &order) || order.count != shape->rank) {
    return NO_VALUE;
  }
  bool is_identity = true;
  bool keeps_order = true; /* Of the axes that are longer than 1. */
  bool undoes = inner->op == OP_Transpose && !inner->problem &&
                value_integers(inner->inputs[1], &inner_order) && inner_order.count == order.count;
  int64_t last_long_axis = -1;
  for (int axis = 0; axis < order.count; axis++) {
    int64_t from = order.values[axis];
    if (from < 0 || from >= order.count) {
      return NO_VALUE;
    }
    is_identity &= from == axis;
    undoes = undoes && inner_order.values[from] == axis;
    if (shape->dims[from] != 1) {
      keeps_order &= from > last_long_axis;
      last_long_axis = from;
    }
  }
  if (is_identity || undoes) {
    return is_identity ? node->inputs[0] : inner->inputs[0];
  }
  return keeps_order ? as_reshape(simplifier, node) : NO_VALUE;
}

static bool is_matrix_transpose(Value value) {
  Integers order;
  return value.node->op == OP_Transpose && !value.node->problem &&
         value_integers(value.node->inputs[1], &order) && order.count == 2 &&
         order.values[0] == 1 && order.values[1] == 0;
}

/* An outer product gets the one form in which sums of them are collected: transpose(row) row. */
static Value as_product_of_rows(Simplifier *simplifier, const Node *node) {
  const Shape *a = value_shape(node->inputs[0]);
  const Shape *result = &node->types[0].shape;
  if (!node->proven || attrs_bool(node->attrs, "transpose_a") || shape_count(result) <= 1 ||
      shape_dim(a, 1) != 1) {
    return NO_VALUE;
  }
  Value left = reshaped(simplifier, node->inputs[0], &SHAPE(1, result->dims[0]));
  Value right = reshaped(simplifier, node->inputs[1], &SHAPE(1, result->dims[1]));
  return simplify_value(simplifier, build_matmul(simplifier->builder, left, right, true, false));
}

static Value absorb_transposes(Simplifier *simplifier, const Node *node) {
  bool flips_a = is_matrix_transpose(node->inputs[0]);
  bool flips_b = is_matrix_transpose(node->inputs[1]);
  if (!flips_a && !flips_b) {
    return as_product_of_rows(simplifier, node);
  }
  Value a = flips_a ? node->inputs[0].node->inputs[0] : node->inputs[0];
  Value b = flips_b ? node->inputs[1].node->inputs[0] : node->inputs[1];
  return simplify_value(simplifier,
                        build_matmul(simplifier->builder, a, b,
                                     attrs_bool(node->attrs, "transpose_a") != flips_a,
                                     attrs_bool(node->attrs, "transpose_b") != flips_b));
}

/* A batch of one product, as an Einsum may leave, is a plain one to the later passes. They already
 * know a batch that shares a matrix. An adjoint of complex numbers is no transpose. */
static Value unbatch_product(Simplifier *simplifier, const Node *node) {
  const Type *type = &node->types[0];
  Shape batch = matrices_batch(&type->shape);
  if (!node->proven || value_shape(node->inputs[1])->rank <= 2 || shape_count(&batch) != 1 ||
      !dtype_is_floating(type->dtype)) {
    return NO_VALUE;
  }
  Value factors[2];
  for (int side = 0; side < 2; side++) {
    const Shape *shape = value_shape(node->inputs[side]);
    if (shape_count(shape) <= 0) {
      return NO_VALUE;
    }
    factors[side] = reshaped(simplifier, node->inputs[side],
                             &SHAPE(shape_dim(shape, -2), shape_dim(shape, -1)));
  }
  Value product =
      build_matmul(simplifier->builder, factors[0], factors[1], product_transposes(node->attrs, 0),
                   product_transposes(node->attrs, 1));
  return reshaped(simplifier, simplify_value(simplifier, product), &type->shape);
}

/* A row of a transposed matrix is a column of the matrix, and has the same indices to fail on. */
static Value gather_column(Simplifier *simplifier, const Node *node) {
  if (!node->proven || !is_matrix_transpose(node->inputs[0]) ||
      value_shape(node->inputs[1])->rank != 0 || !value_is_all(node->inputs[2], 0) ||
      attrs_int(node->attrs, "batch_dims") != 0) {
    return NO_VALUE;
  }
  Value axis = simplify_value(simplifier, build_int32(simplifier->builder, 1));
  return simplify_build(simplifier, OP_GatherV2,
                        VALUES(node->inputs[0].node->inputs[0], node->inputs[1], axis), NO_ATTRS);
}

/* Fusion reads a padding in place. A short axis is left joined, to be split into components. */
static Value join_as_pad(Simplifier *simplifier, const Node *node) {
  enum { SHORTEST_AXIS = 8 };
  const Shape *shape = &node->types[0].shape;
  Integers given;
  if (!node->proven || shape_count(shape) <= 0 ||
      !value_integers(node->inputs[node->input_count - 1], &given)) {
    return NO_VALUE;
  }
  int64_t axis = given.values[0] + (given.values[0] < 0 ? shape->rank : 0);
  int64_t amounts[2 * MAX_RANK] = {0};
  Value middle = NO_VALUE;
  for (int i = 0; i < node->input_count - 1; i++) {
    const Shape *part = value_shape(node->inputs[i]);
    if (shape_count(part) <= 0 || (middle.node && !value_is_padding(node->inputs[i]))) {
      return NO_VALUE;
    }
    if (value_is_padding(node->inputs[i])) {
      amounts[2 * axis + (middle.node != NULL)] += part->dims[axis];
    } else {
      middle = node->inputs[i];
    }
  }
  if (!middle.node || shape->dims[axis] < SHORTEST_AXIS) {
    return NO_VALUE;
  }
  Value flat = build_vector(simplifier->builder, DTYPE_INT64, amounts, 2 * shape->rank);
  Value paddings = reshaped(simplifier, simplify_value(simplifier, flat), &SHAPE(shape->rank, 2));
  return simplify_build(simplifier, OP_Pad, VALUES(middle, paddings), NO_ATTRS);
}

/* Filling by shape frees the value that only lent its shape. */
static Value as_fill(Simplifier *simplifier, const Node *node, double number) {
  const Type *type = &node->types[0];
  if (dtype_is_boxed(type->dtype) || !shape_is_known(&type->shape)) {
    return NO_VALUE;
  }
  Value shape = simplify_shape(simplifier, &type->shape);
  Value fill = simplify_value(simplifier, build_scalar(simplifier->builder, type->dtype, number));
  return simplify_build(simplifier, OP_Fill, VALUES(shape, fill), NO_ATTRS);
}

static Value ask_earlier(Simplifier *simplifier, const Node *node) {
  Value source = value_shape_source(node->inputs[0]);
  if (value_equal(source, node->inputs[0])) {
    return NO_VALUE;
  }
  DType out_type = node->types[0].dtype;
  return simplify_build(simplifier, node->op, VALUES(source),
                        ATTRS(attr_type("out_type", out_type)));
}

static bool is_empty_vector(Value value) {
  return value_shape(value)->rank == 1 && value_shape(value)->dims[0] == 0;
}

static Value input_if(const Node *node, int input, bool condition) {
  return condition ? node->inputs[input] : NO_VALUE;
}

Value simplify_structure(Simplifier *simplifier, const Node *node) {
  const Type *type = &node->types[0];
  switch (node->op) {
  case OP_Reshape:
    return reshape_is_idle(node) ? node->inputs[0] : as_reshape(simplifier, node);
  case OP_BroadcastTo:
    return is_shape_of(node->inputs[1], node->inputs[0]) ? node->inputs[0]
                                                         : as_reshape(simplifier, node);
  case OP_Tile:
  case OP_Slice:
  case OP_Pad:
    return as_reshape(simplifier, node);
  case OP_StridedSlice:
    return value_is_all(node->inputs[3], 1) ? as_reshape(simplifier, node) : NO_VALUE;
  case OP_StridedSliceGrad:
    return slice_gradient_as_reshape(simplifier, node);
  case OP_Transpose:
    return simplify_transpose(simplifier, node);
  case OP_MatMul:
    return absorb_transposes(simplifier, node);
  case OP_BatchMatMulV2:
    return unbatch_product(simplifier, node);
  case OP_GatherV2:
    return gather_column(simplifier, node);
  case OP_ConcatV2:
    return join_as_pad(simplifier, node);
  case OP_ZerosLike:
    return as_fill(simplifier, node, 0);
  case OP_OnesLike:
    return as_fill(simplifier, node, 1);
  case OP_Shape:
  case OP_Size:
    return ask_earlier(simplifier, node);
  case OP_Fill:
    return input_if(node, 1, node->proven && type->shape.rank == 0);
  case OP_Cast:
    return input_if(node, 0, type->dtype == value_dtype(node->inputs[0]));
  case OP_ToBool:
    return input_if(node, 0, type_equal(type, value_type(node->inputs[0])));
  case OP_EnsureShape:
    return input_if(node, 0, shape_covers(&type->shape, value_shape(node->inputs[0])));
  default:
    if (op_has(node->op, REDUCES) && is_empty_vector(node->inputs[1])) {
      return node->inputs[0];
    }
    return op_has(node->op, RESHAPES | REDUCES) ? as_reshape(simplifier, node) : NO_VALUE;
  }
}
