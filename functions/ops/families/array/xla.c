/* The expansions of XLA's slices, padding and products. */
#include "functions/ops/rules.h"
#include "functions/support/wire.h"

static Value build_shape_as(Builder *builder, Value x, Value like) {
  return build_cast(builder, build_shape(builder, x), value_dtype(like));
}

/* A start is moved as far as it must be for the part to lie inside the whole. */
static Value build_clamped_start(Builder *builder, Value whole, Value start, Value sizes) {
  Value last = build_subtract(builder, build_shape_as(builder, whole, start), sizes);
  start = build_reshape(builder, start, build_shape(builder, last));
  return build_with_number(builder, OP_Maximum, build_binary(builder, OP_Minimum, start, last), 0);
}

void expand_dynamic_slice(Builder *builder, const Node *node, Value *outputs) {
  Value start = build_clamped_start(builder, node->inputs[0], node->inputs[1], node->inputs[2]);
  outputs[0] = build(builder, OP_Slice, VALUES(node->inputs[0], start, node->inputs[2]), NO_ATTRS);
}

void expand_dynamic_update(Builder *builder, const Node *node, Value *outputs) {
  Value sizes = build_shape_as(builder, node->inputs[1], node->inputs[2]);
  Value start = build_clamped_start(builder, node->inputs[0], node->inputs[2], sizes);
  Value end = build_add(builder, start, sizes);
  Value strides = build_unary(builder, OP_OnesLike, sizes);
  outputs[0] = build(builder, OP_TensorStridedSliceUpdate,
                     VALUES(node->inputs[0], start, end, strides, node->inputs[1]), NO_ATTRS);
}

/* Negative padding cuts elements off. */
void expand_interior_pad(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs;
  build_requirement(builder, build_with_number(builder, OP_GreaterEqual, in[4], 0),
                    "padding_interior cannot be negative");
  Value strides = build_shifted(builder, in[4], 1);
  Value spread = build_multiply(builder, build_shape_as(builder, in[0], in[2]), strides);
  spread = build_unary(builder, OP_Relu, build_subtract(builder, spread, in[4]));
  Value start = build_unary(builder, OP_Relu, in[2]);
  Value end = build_add(builder, start, spread);
  Value shape = build_add(builder, end, build_unary(builder, OP_Relu, in[3]));
  Value padded = build_binary(builder, OP_Fill, shape, in[1]);
  padded = build(builder, OP_TensorStridedSliceUpdate, VALUES(padded, start, end, strides, in[0]),
                 NO_ATTRS);
  Value sizes = build_add(builder, build_add(builder, in[2], spread), in[3]);
  outputs[0] = build(builder, OP_Slice,
                     VALUES(padded, build_subtract(builder, start, in[2]), sizes), NO_ATTRS);
}

/* The axes in one repeated field of the message in "dimension_numbers", as a vector. */
static Value read_axes(Builder *builder, const Node *node, uint32_t number) {
  int64_t axes[MAX_RANK];
  int count = 0;
  Bytes rest = attrs_find(node->attrs, "dimension_numbers")->string;
  bool is_sound = true;
  for (WireField field; wire_take_field(&rest, &field);) {
    for (uint64_t axis = 0; is_sound && field.number == number && field.bytes.size > 0;) {
      is_sound = count < MAX_RANK && wire_take_varint(&field.bytes, &axis) && axis < MAX_RANK;
      if (is_sound) {
        axes[count++] = (int64_t)axis;
      }
    }
  }
  if (!is_sound || rest.size > 0) {
    refuse_expansion(builder, node, status_invalid("dimension_numbers is malformed"));
  }
  return build_vector(builder, DTYPE_INT32, axes, count);
}

enum { BATCH_AXES, FREE_AXES, SUMMED_AXES, GROUP_COUNT };

/* An operand of a product as [batch, free, summed], with the sizes that each of those stands for.
 */
static Value group_axes(Builder *builder, const Node *node, int side, Value *out_sizes) {
  enum { FIRST_SUMMED_FIELD = 1, FIRST_BATCH_FIELD = 3 };
  Value x = build_cast(builder, node->inputs[side], node->types[0].dtype);
  Value axes[GROUP_COUNT];
  axes[BATCH_AXES] = read_axes(builder, node, FIRST_BATCH_FIELD + side);
  axes[SUMMED_AXES] = read_axes(builder, node, FIRST_SUMMED_FIELD + side);
  Value named = build_concat(builder, VALUES(axes[BATCH_AXES], axes[SUMMED_AXES]), 0);
  axes[FREE_AXES] =
      build_binary(builder, OP_ListDiff, build_iota(builder, build_rank(builder, x)), named);
  Value counts[GROUP_COUNT];
  for (int group = 0; group < GROUP_COUNT; group++) {
    out_sizes[group] = build_rows(builder, build_shape(builder, x), axes[group]);
    counts[group] =
        build_reduce(builder, OP_Prod, out_sizes[group], build_int32(builder, 0), false);
  }
  x = build_binary(builder, OP_Transpose, x, build_concat(builder, (Values){axes, GROUP_COUNT}, 0));
  return build_reshape(builder, x, build_pack(builder, (Values){counts, GROUP_COUNT}));
}

/* Products always have full precision, which satisfies any "precision_config". */
void expand_general_dot(Builder *builder, const Node *node, Value *outputs) {
  Value sizes[2][GROUP_COUNT];
  Value left = group_axes(builder, node, 0, sizes[0]);
  Value right = group_axes(builder, node, 1, sizes[1]);
  right = build_binary(builder, OP_Transpose, right, INT32_VECTOR(builder, 0, 2, 1));
  for (int group = BATCH_AXES; group <= SUMMED_AXES; group += SUMMED_AXES) {
    build_requirement(builder, build_binary(builder, OP_Equal, sizes[0][group], sizes[1][group]),
                      "the axes that dimension_numbers pairs must have equal sizes");
  }
  Value shape = build_concat(
      builder, VALUES(sizes[0][BATCH_AXES], sizes[0][FREE_AXES], sizes[1][FREE_AXES]), 0);
  outputs[0] = build_reshape(builder, build_binary(builder, OP_BatchMatMulV2, left, right), shape);
}

void expand_binary_einsum(Builder *builder, const Node *node, Value *outputs) {
  outputs[0] = build(builder, OP_Einsum, node_inputs(node), node->attrs);
}

void expand_unchanged(Builder *builder, const Node *node, Value *outputs) {
  (void)builder;
  for (int i = 0; i < node->output_count; i++) {
    outputs[i] = node->inputs[i];
  }
}
