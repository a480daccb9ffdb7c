/* The values and the plain ops of edge_program. */
#include <math.h>

#include "functions/ops/sizes.h"
#include "tests/support/edge_scope.h"

#define PICK(scope, array) ((array)[dice_below((scope)->dice, COUNT_OF(array))])

enum { MOST_ELEMENTS = 10000 };

bool one_in(const EdgeScope *scope, int odds) {
  return dice_below(scope->dice, odds) == 0;
}

void scope_add(EdgeScope *scope, Value value) {
  int64_t count = shape_count(value_shape(value));
  if (count != UNKNOWN && count <= MOST_ELEMENTS && value_shape(value)->rank <= 3) {
    memmove(scope->values + 1, scope->values, sizeof(Value) * (EDGE_SCOPE_SIZE - 1));
    scope->values[0] = value;
  }
}

static void set_edge_element(const EdgeScope *scope, Tensor *tensor, int64_t at) {
  static const double reals[] = {0, -0.0, 1, -1, 2, 0.5, 4, -3, 0.3, 6e4, INFINITY, -INFINITY, NAN};
  static const int64_t integers[] = {0, 1,   -1,   2,         3,         4,
                                     8, 127, -128, INT32_MIN, INT32_MAX, INT64_MIN};
  static const char *const strings[] = {"", "a", "bc"};
  if (tensor->dtype == DTYPE_STRING) {
    assert_ok(tensor_set_string(tensor, at, bytes_of_string(PICK(scope, strings))));
  } else if (tensor->dtype == DTYPE_BOOL) {
    tensor_set_integer(tensor, at, one_in(scope, 2));
  } else if (dtype_is_integer(tensor->dtype)) {
    tensor_set_integer(tensor, at, PICK(scope, integers));
  } else {
    bool is_plain = tensor->count > 1 && !one_in(scope, (int)(tensor->count + 3) / 4);
    tensor_set_real(tensor, at, is_plain ? dice_between(scope->dice, -4, 4) : PICK(scope, reals));
  }
}

Tensor *edge_tensor(const EdgeScope *scope, const Type *type) {
  Tensor *tensor;
  assert_ok(tensor_create_zeroed(type->dtype, &type->shape, &tensor));
  assert_ok(arena_adopt_tensor(&scope->builder->library->arena, tensor));
  for (int64_t i = 0; i < tensor->count; i++) {
    set_edge_element(scope, tensor, i);
  }
  return tensor;
}

Type pick_type(const EdgeScope *scope) {
  int64_t a = scope->sizes[0];
  int64_t b = scope->sizes[1];
  Shape shapes[] = {SHAPE_SCALAR, SHAPE(a), SHAPE(b), SHAPE(a, b), SHAPE(a, b), SHAPE(2, a, b)};
  DType dtype = PICK(scope, scope->dtypes);
  return type_of(dtype, &PICK(scope, shapes));
}

Value pick_value(const EdgeScope *scope) {
  return scope->values[dice_below(scope->dice, one_in(scope, 2) ? 2 : EDGE_SCOPE_SIZE)];
}

/* One number in all places, in one of the ways that the optimiser sees through. */
static Value build_uniform(const EdgeScope *scope, Type type) {
  Builder *builder = scope->builder;
  Value scalar = build_constant(builder, edge_tensor(scope, &(Type){type.dtype}));
  Value sizes = build_vector(builder, DTYPE_INT32, type.shape.dims, type.shape.rank);
  return one_in(scope, 2) ? build_binary(builder, OP_Fill, sizes, scalar)
                          : build_binary(builder, OP_BroadcastTo, scalar, sizes);
}

Value pick_typed(const EdgeScope *scope, Type type) {
  int first = one_in(scope, 2) ? 0 : dice_below(scope->dice, EDGE_SCOPE_SIZE);
  for (int i = 0; i < 2 * EDGE_SCOPE_SIZE; i++) {
    Value value = scope->values[(first + i) % EDGE_SCOPE_SIZE];
    bool casts =
        i >= EDGE_SCOPE_SIZE && type.dtype != DTYPE_STRING && value_dtype(value) != DTYPE_STRING;
    if (shape_equal(value_shape(value), &type.shape) &&
        (casts || value_dtype(value) == type.dtype)) {
      return build_cast(scope->builder, value, type.dtype);
    }
  }
  return one_in(scope, 2) ? build_uniform(scope, type)
                          : build_constant(scope->builder, edge_tensor(scope, &type));
}

Value pick_index(const EdgeScope *scope, int64_t limit) {
  Builder *builder = scope->builder;
  Value shift = build_int32(builder, dice_below(scope->dice, limit > 0 ? (int)limit : 1));
  if (limit == 0 || one_in(scope, 4)) {
    return shift;
  }
  Value sum = build_add(builder, PICK(scope, scope->integers), shift);
  return build_binary(builder, OP_FloorMod, sum, build_int32(builder, limit));
}

Value pick_predicate(const EdgeScope *scope) {
  Value x = pick_typed(scope, type_scalar(DTYPE_FLOAT32));
  if (one_in(scope, 2)) {
    x = build_cast(scope->builder, pick_index(scope, 3), DTYPE_FLOAT32);
  }
  return build_binary(scope->builder, OP_Less, x, build_scalar_like(scope->builder, x, 1.5));
}

Value build_summable(Builder *builder, Value x) {
  if (!dtype_is_floating(value_dtype(x))) {
    return x;
  }
  Value above = build_binary(builder, OP_Maximum, x, build_scalar_like(builder, x, -4));
  Value within = build_binary(builder, OP_Minimum, above, build_scalar_like(builder, x, 4));
  Value is_infinite = build_unary(builder, OP_IsInf, x);
  return build_select(builder, is_infinite, x, build_unary(builder, OP_Round, within));
}

static bool can_be_summed(Value x) {
  DType dtype = value_dtype(x);
  return dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64 || dtype_is_integer(dtype);
}

/* The sign of a zero depends on the order of the terms. */
static Value without_minus_zero(Builder *builder, Value x) {
  return build_add(builder, x, build_scalar_like(builder, x, 0));
}

/* Builds the op if it takes these types. Two take more in the op table than in their kernels. */
static Value try_op(const EdgeScope *scope, Op op, Values inputs) {
  DType dtypes[3];
  for (int i = 0; i < inputs.count; i++) {
    dtypes[i] = value_dtype(inputs.items[i]);
  }
  Attrs bound;
  Status status = op_bind(&scope->builder->library->arena, op_definition(op), NO_ATTRS, dtypes,
                          inputs.count, &bound);
  bool fits = status == STATUS_OK && !(op == OP_AddV2 && dtypes[0] == DTYPE_BOOL) &&
              !(op == OP_FloorDiv && dtype_is_complex(dtypes[0]));
  status_free(status);
  return fits ? build(scope->builder, op, inputs, NO_ATTRS) : NO_VALUE;
}

static Value build_unary_op(const EdgeScope *scope, Value x) {
  static const Op ops[] = {OP_Neg,  OP_Neg,   OP_Abs,   OP_Square,     OP_Sqrt,     OP_Exp,
                           OP_Tanh, OP_Floor, OP_Relu,  OP_LogicalNot, OP_Identity, OP_ZerosLike,
                           OP_Sign, OP_IsNan, OP_Shape, OP_OnesLike,   OP_Size,     OP_Log};
  return try_op(scope, PICK(scope, ops), VALUES(x));
}

/* Something that broadcasts against `x`. */
static Value pick_partner(const EdgeScope *scope, Value x) {
  Type type = *value_type(x);
  int kind = dice_below(scope->dice, 6);
  if (kind < 2) {
    type.shape = SHAPE_SCALAR;
  } else if (kind == 2 && type.shape.rank > 0) {
    type.shape.dims[dice_below(scope->dice, type.shape.rank)] = 1;
  } else if (kind == 3 && type.shape.rank > 1) {
    shape_remove(&type.shape, 0);
  }
  return one_in(scope, 3) ? build_uniform(scope, type) : pick_typed(scope, type);
}

static Value build_binary_op(const EdgeScope *scope, Value x) {
  static const Op ops[] = {
      OP_AddV2,   OP_AddV2,      OP_AddV2,     OP_Sub,     OP_Mul,        OP_Mul,
      OP_RealDiv, OP_FloorDiv,   OP_FloorMod,  OP_Maximum, OP_Minimum,    OP_Less,
      OP_Equal,   OP_LogicalAnd, OP_LogicalOr, OP_Atan2,   OP_BitwiseXor, OP_SquaredDifference};
  Op op = PICK(scope, ops);
  Value y = pick_partner(scope, x);
  if (op_has(op, PARTIAL) && dtype_is_integer(value_dtype(y)) && !one_in(scope, 6)) {
    y = build_scalar_like(scope->builder, y, 1 + dice_below(scope->dice, 4));
  }
  if (one_in(scope, 4)) {
    Value there = try_op(scope, op, VALUES(y, x));
    Value back = try_op(scope, op, VALUES(x, y));
    return there.node ? build_pack(scope->builder, VALUES(there, back)) : NO_VALUE;
  }
  return try_op(scope, op, VALUES(x, y));
}

static Value build_power(const EdgeScope *scope, Value x) {
  static const double exponents[] = {0, 1, 2, 3, 0.5, -1};
  if (!dtype_is_floating(value_dtype(x)) && !dtype_is_integer(value_dtype(x))) {
    return NO_VALUE;
  }
  Value exponent = build_scalar_like(scope->builder, x, PICK(scope, exponents));
  return try_op(scope, OP_Pow, VALUES(build_summable(scope->builder, x), exponent));
}

static Value build_choice(const EdgeScope *scope, Value x) {
  Value condition = pick_partner(scope, pick_typed(scope, type_of(DTYPE_BOOL, value_shape(x))));
  return build_select(scope->builder, condition, x, pick_partner(scope, x));
}

static Value build_conversion(const EdgeScope *scope, Value x) {
  DType dtype = one_in(scope, 3) ? DTYPE_INT32 : PICK(scope, scope->dtypes);
  bool exists = dtype != DTYPE_STRING && value_dtype(x) != DTYPE_STRING;
  return exists ? build_cast(scope->builder, x, dtype) : NO_VALUE;
}

static Value build_cut(const EdgeScope *scope, Value x, int axis) {
  Builder *builder = scope->builder;
  Shape size = *value_shape(x);
  int64_t begin[MAX_RANK] = {0};
  begin[axis] = dice_below(scope->dice, (int)size.dims[axis] / 2 + 1);
  size.dims[axis] -= begin[axis];
  Value corner = build_vector(builder, DTYPE_INT32, begin, size.rank);
  Value part =
      build(builder, OP_Slice,
            VALUES(x, corner, build_vector(builder, DTYPE_INT32, size.dims, size.rank)), NO_ATTRS);
  int64_t amounts[2 * MAX_RANK] = {0};
  amounts[2 * axis + dice_below(scope->dice, 2)] = begin[axis];
  Value flat = build_vector(builder, DTYPE_INT32, amounts, 2 * size.rank);
  Value paddings = build_reshape(builder, flat, INT32_VECTOR(builder, -1, 2));
  bool pads = value_dtype(x) != DTYPE_STRING && one_in(scope, 2);
  Value padded = pads ? build_binary(builder, OP_Pad, part, paddings) : part;
  size.dims[axis] += pads ? begin[axis] : 0;
  return build(builder, OP_EnsureShape, VALUES(padded), ATTRS(attr_shape("shape", &size)));
}

static Value build_transposition(const EdgeScope *scope, Value x, int axis) {
  int rank = value_shape(x)->rank;
  int64_t order[] = {0, 1, 2};
  order[axis] = rank - 1;
  order[rank - 1] = axis;
  return build_binary(scope->builder, OP_Transpose, x,
                      build_vector(scope->builder, DTYPE_INT32, order, rank));
}

static Value build_gather(const EdgeScope *scope, Value x, int axis) {
  Builder *builder = scope->builder;
  int64_t size = value_shape(x)->dims[axis];
  Value index = pick_index(scope, size + one_in(scope, 6));
  if (size > 0 && one_in(scope, 2)) {
    Value any = pick_typed(scope, type_of(DTYPE_INT32, &SHAPE(size)));
    index = build_binary(builder, OP_FloorMod, any, build_int32(builder, size + one_in(scope, 10)));
  }
  return build(builder, OP_GatherV2, VALUES(x, index, build_int32(builder, axis)), NO_ATTRS);
}

static Value build_movement(const EdgeScope *scope, Value x) {
  Builder *builder = scope->builder;
  int rank = value_shape(x)->rank;
  int axis = dice_below(scope->dice, rank > 0 ? rank : 1);
  switch (rank == 0 ? 0 : dice_below(scope->dice, 9)) {
  case 0:
    return build_expand_dims(builder, x, dice_below(scope->dice, rank + 1));
  case 1:
    return build_concat(builder, VALUES(x, pick_typed(scope, *value_type(x))), axis);
  case 2:
    return build_transposition(scope, x, axis);
  case 3:
    return build_reshape(builder, x, INT32_VECTOR(builder, one_in(scope, 8) ? 2 : 1, -1));
  case 4:
  case 5: {
    Value shift = build_int32(builder, dice_below(scope->dice, 7) - 3);
    return build(builder, OP_Roll, VALUES(x, shift, build_int32(builder, axis)), NO_ATTRS);
  }
  case 6:
    return build_cut(scope, x, axis);
  default:
    return build_gather(scope, x, axis);
  }
}

static Value build_reduction(const EdgeScope *scope, Value x) {
  static const Op ops[] = {OP_Sum, OP_Sum, OP_Mean, OP_Max, OP_Min};
  Builder *builder = scope->builder;
  int rank = value_shape(x)->rank;
  if (!can_be_summed(x)) {
    return NO_VALUE;
  }
  int64_t axes[3];
  int count = 0;
  for (int axis = 0; axis < rank; axis++) {
    axes[count] = axis;
    count += one_in(scope, 2);
  }
  Op op = PICK(scope, ops);
  Value terms = build_summable(builder, x);
  Value along = build_vector(builder, DTYPE_INT32, axes, count);
  bool keeps_axes = one_in(scope, 2);
  Value reduced = without_minus_zero(builder, build_reduce(builder, op, terms, along, keeps_axes));
  return keeps_axes && one_in(scope, 2) ? build_subtract(builder, x, reduced) : reduced;
}

static Value build_product(const EdgeScope *scope, Value x) {
  Builder *builder = scope->builder;
  if (value_shape(x)->rank != 2 || !can_be_summed(x)) {
    return NO_VALUE;
  }
  bool flips = one_in(scope, 2);
  int64_t inner = value_shape(x)->dims[!flips];
  int64_t columns = PICK(scope, scope->sizes);
  Value y =
      build_summable(builder, pick_typed(scope, type_of(value_dtype(x), &SHAPE(columns, inner))));
  y = build_transposition(scope, y, 0);
  Value product = build_matmul(builder, build_summable(builder, x), y, flips, false);
  Value bias = build_summable(builder, pick_typed(scope, type_of(value_dtype(x), &SHAPE(columns))));
  return without_minus_zero(builder, build_add(builder, product, bias));
}

Value build_random_op(const EdgeScope *scope) {
  static Value (*const makers[])(const EdgeScope *, Value) = {
      build_unary_op,  build_unary_op,  build_binary_op, build_binary_op,  build_binary_op,
      build_binary_op, build_power,     build_choice,    build_conversion, build_movement,
      build_movement,  build_reduction, build_reduction, build_product};
  Value x = pick_value(scope);
  return PICK(scope, makers)(scope, x);
}
