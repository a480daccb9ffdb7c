/* Each shorthand builds constants where ranks are known, and works them out at run time otherwise.
 * Lanes lie last only where all shapes are known. */
#include "functions/batch/lanes.h"

#include "functions/build/list_shorthands.h"
#include "functions/build/undef.h"
#include "functions/ops/inference.h"

Lanes lanes_inside(const Lanes *lanes, Builder *builder, Value mask) {
  Lanes inner = *lanes;
  inner.builder = builder;
  inner.mask = mask;
  return inner;
}

Value lanes_size(const Lanes *lanes) {
  return lanes->block_size ? build_int32(lanes->builder, lanes->block_size) : lanes->size;
}

bool type_can_vary(const Type *type) {
  if (type->dtype != DTYPE_VARIANT) {
    return type->dtype != DTYPE_RESOURCE && type->dtype != DTYPE_INVALID &&
           type->shape.rank < MAX_RANK;
  }
  return type->contents && type->contents->kind == CONTENTS_LIST && type_can_vary(type_item(type));
}

static Type variant_type(const Lanes *lanes, Contents contents) {
  Type type = type_scalar(DTYPE_VARIANT);
  Builder *builder = lanes->builder;
  builder_check(builder, type_holding(&builder->library->arena, DTYPE_VARIANT, contents, &type));
  return type;
}

Type lanes_type(const Lanes *lanes, const Type *row, Kind kind) {
  int64_t size = lanes->block_size ? lanes->block_size : UNKNOWN;
  Type type = *row;
  if (kind != UNIFORM && row->dtype == DTYPE_VARIANT) {
    Type item = lanes_type(lanes, type_item(row), kind_of_items(kind));
    Type parts[] = {variant_type(lanes, (Contents){CONTENTS_LIST, row->contents->vacant, 1, &item}),
                    type_of(DTYPE_INT32, &SHAPE(size))};
    return kind & RAGGED ? variant_type(lanes, (Contents){CONTENTS_OPTIONAL, false, 2, parts})
                         : parts[0];
  }
  if (kind != UNIFORM && row->shape.rank != UNKNOWN) {
    int first = lanes->is_last ? 0 : 1;
    memcpy(type.shape.dims + first, row->shape.dims, sizeof(int64_t) * (size_t)row->shape.rank);
    type.shape.dims[lanes->is_last ? row->shape.rank : 0] = size;
    type.shape.rank++;
  }
  return type;
}

/* The same integers as a constant, if they are known. */
static Value folded(Builder *builder, Value vector) {
  Integers integers;
  return vector.node && value_shape(vector)->rank == 1 && value_integers(vector, &integers)
             ? build_vector(builder, value_dtype(vector), integers.values, integers.count)
             : vector;
}

Value with_lane_entry(const Lanes *lanes, Value vector, Value entry) {
  Builder *builder = lanes->builder;
  Value rest = value_shape(vector)->rank == 1 ? vector : build_flattened(builder, vector);
  Value own = build_pack(builder, VALUES(build_cast(builder, entry, value_dtype(vector))));
  Value parts[] = {lanes->is_last ? rest : own, lanes->is_last ? own : rest};
  return folded(builder, build_concat(builder, (Values){parts, 2}, 0));
}

Value batch_shape(const Lanes *lanes, Value row_shape) {
  return with_lane_entry(lanes, row_shape, lanes_size(lanes));
}

Value row_shape(const Lanes *lanes, Value batch_shape) {
  Builder *builder = lanes->builder;
  return folded(builder, lanes->is_last ? build_subvector(builder, batch_shape, 0, -1)
                                        : build_subvector(builder, batch_shape, 1, INT32_MAX));
}

int64_t batch_axis(const Lanes *lanes, int64_t axis) {
  return lanes->is_last ? axis - (axis < 0) : axis + (axis >= 0 && axis < INT32_MAX);
}

Value batch_axes(const Lanes *lanes, Value axes) {
  Builder *builder = lanes->builder;
  int rank = value_shape(axes)->rank;
  Integers known;
  if (axes.node && (rank == 0 || rank == 1) && value_integers(axes, &known)) {
    for (int i = 0; i < known.count; i++) {
      known.values[i] = batch_axis(lanes, known.values[i]);
    }
    return rank == 0 ? build_scalar_like(builder, axes, (double)known.values[0])
                     : build_vector(builder, value_dtype(axes), known.values, known.count);
  }
  Value moves = build_with_number(builder, lanes->is_last ? OP_Less : OP_GreaterEqual, axes, 0);
  return build_select(builder, moves, build_shifted(builder, axes, lanes->is_last ? -1 : 1), axes);
}

Value build_axis_first(Builder *builder, Value x, int axis) {
  axis = axis < 0 ? axis + value_shape(x)->rank : axis;
  if (axis <= 0) {
    return x;
  }
  Value all = build_iota(builder, build_rank(builder, x));
  Value before = build_subvector(builder, all, 0, axis);
  Value after = build_subvector(builder, all, axis + 1, INT32_MAX);
  Value order = build_concat(builder, VALUES(INT32_VECTOR(builder, axis), before, after), 0);
  return build_binary(builder, OP_Transpose, x, folded(builder, order));
}

Value build_axis_last(Builder *builder, Value x, int axis) {
  int rank = value_shape(x)->rank;
  int64_t order[MAX_RANK];
  for (int i = 0; i < rank; i++) {
    order[i] = i == rank - 1 ? axis : i + (i >= axis);
  }
  return axis >= rank - 1 ? x
                          : build_binary(builder, OP_Transpose, x,
                                         build_vector(builder, DTYPE_INT32, order, rank));
}

Value row_rank(const Lanes *lanes, Mapped x) {
  int rank = value_shape(x.value)->rank;
  int own = x.kind == UNIFORM ? 0 : 1;
  return rank == UNKNOWN ? build_shifted(lanes->builder, build_rank(lanes->builder, x.value), -own)
                         : build_int32(lanes->builder, rank - own);
}

Value align_rank(const Lanes *lanes, Mapped x, Value rank) {
  Builder *builder = lanes->builder;
  int own = value_shape(x.value)->rank;
  if (lanes->is_last || x.kind == UNIFORM) {
    bool lacks_axis = lanes->is_last && x.kind == UNIFORM && own != 0;
    return lacks_axis ? build_expand_dims(builder, x.value, -1) : x.value;
  }
  Integers wanted;
  if (own != UNKNOWN && rank.node && value_integers(rank, &wanted)) {
    for (; own - 1 < wanted.values[0]; own++) {
      x.value = build_expand_dims(builder, x.value, 1);
    }
    return x.value;
  }
  Value missing = build_pack(builder, VALUES(build_subtract(builder, rank, row_rank(lanes, x))));
  Value ones = build_binary(builder, OP_Fill, missing, build_int32(builder, 1));
  Value rest = row_shape(lanes, build_shape(builder, x.value));
  return build_reshape(builder, x.value,
                       batch_shape(lanes, build_concat(builder, VALUES(ones, rest), 0)));
}

Value spread(const Lanes *lanes, Mapped x) {
  if (x.kind != UNIFORM) {
    return x.value;
  }
  Builder *builder = lanes->builder;
  Value shape = batch_shape(lanes, build_shape(builder, x.value));
  /* A Fill of an undef would be an undef, whose shape passes feel free to change. */
  return build_binary(builder, OP_BroadcastTo, align_rank(lanes, x, NO_VALUE), shape);
}

Value widen(const Lanes *lanes, Mapped x, Kind kind, const Type *type) {
  if (x.kind == kind) {
    return x.value;
  }
  if (type->dtype != DTYPE_VARIANT) {
    return spread(lanes, x);
  }
  Type wide = lanes_type(lanes, type, kind);
  return value_is_undef(x.value) ? build_undef(lanes->builder, &wide)
                                 : widen_list(lanes, x, kind, type);
}

Value narrow_mask(const Lanes *lanes, Value condition) {
  return lanes->mask.node ? build_binary(lanes->builder, OP_LogicalAnd, lanes->mask, condition)
                          : condition;
}

Value any_lane(const Lanes *lanes, Value mask) {
  return build_reduce(lanes->builder, OP_Any, mask, INT32_VECTOR(lanes->builder, 0), false);
}

Value all_running(const Lanes *lanes, Value condition) {
  Value violates = narrow_mask(lanes, build_unary(lanes->builder, OP_LogicalNot, condition));
  return build_unary(lanes->builder, OP_LogicalNot, any_lane(lanes, violates));
}

static Value rank_and_shape(const Lanes *lanes, Value x) {
  return with_lane_entry(lanes, build_shape(lanes->builder, x), build_rank(lanes->builder, x));
}

static void require_one_shape(const Lanes *lanes, Value a, Value b) {
  Builder *builder = lanes->builder;
  Value sizes[] = {rank_and_shape(lanes, a), rank_and_shape(lanes, b)};
  Value equal = build(builder, OP_Equal, (Values){sizes, 2},
                      ATTRS(attr_bool("incompatible_shape_error", false)));
  Value holds = build_reduce(builder, OP_All, build_flattened(builder, equal),
                             INT32_VECTOR(builder, 0), false);
  Value text = build_string(builder, "the rows of a batch must agree on the shapes that a loop or "
                                     "a branch gives; use a map for rows that do not");
  build_node(builder, OP_Assert, VALUES(holds, text), NO_ATTRS);
}

Value blend(const Lanes *lanes, Mapped chosen, Value other, const Type *row) {
  if (!shape_is_known(&row->shape)) {
    chosen = (Mapped){spread(lanes, chosen), BATCHED};
    require_one_shape(lanes, chosen.value, other);
  }
  Value rank = row_rank(lanes, (Mapped){other, BATCHED});
  Value mask = align_rank(lanes, (Mapped){lanes->mask, BATCHED}, rank);
  return build_select(lanes->builder, mask, align_rank(lanes, chosen, rank), other);
}

Value shadow(const Lanes *lanes, Value x) {
  if (!lanes->mask.node) {
    return x;
  }
  Builder *builder = lanes->builder;
  Value flags = build_cast(builder, lanes->mask, DTYPE_INT32);
  Value first = build(builder, OP_ArgMax, VALUES(flags, build_int32(builder, 0)),
                      ATTRS(attr_type("output_type", DTYPE_INT32)));
  Value row = build_picked(builder, x, first, lanes->is_last ? -1 : 0);
  Value rank = row_rank(lanes, (Mapped){x, BATCHED});
  Value mask = align_rank(lanes, (Mapped){lanes->mask, BATCHED}, rank);
  return build_select(builder, mask, x, align_rank(lanes, (Mapped){row, UNIFORM}, rank));
}

Mapped shadow_operand(const Lanes *lanes, Mapped x) {
  if (!lanes->block_size && x.kind == BATCHED && !dtype_is_boxed(value_dtype(x.value))) {
    x.value = shadow(lanes, x.value);
  }
  return x;
}
