/* Shape rules and expansions of the element-wise ops. */
#include "functions/ops/rules.h"

/* With incompatible_shape_error off, shapes that do not broadcast give one scalar answer. */
Status infer_equality(Inference *inference) {
  Status status = infer_broadcast(inference);
  if (attrs_bool(inference->node->attrs, "incompatible_shape_error")) {
    return status;
  }
  if (status) {
    status_free(status);
    inference->outputs[0].shape = SHAPE_SCALAR;
  } else if (!shape_is_known(input_shape(inference, 0)) ||
             !shape_is_known(input_shape(inference, 1))) {
    inference->outputs[0].shape = SHAPE_UNKNOWN;
  }
  return STATUS_OK;
}

Status infer_add_n(Inference *inference) {
  TRY(infer_same(inference));
  Type *sum = &inference->outputs[0];
  if (sum->dtype != DTYPE_VARIANT || !inference->arena) {
    return STATUS_OK;
  }
  Type joined = *input_type(inference, 0);
  for (int i = 1; i < inference->node->input_count; i++) {
    TRY(type_join(inference->arena, &joined, input_type(inference, i), &joined));
  }
  sum->contents = joined.contents;
  return STATUS_OK;
}

static Op current_name(Op op) {
  switch (op) {
  case OP_Inv:
    return OP_Reciprocal;
  case OP_InvGrad:
    return OP_ReciprocalGrad;
  case OP_Rint:
    return OP_Round;
  case OP_TruncateMod:
    return OP_Mod;
  case OP_DeepCopy:
    return OP_Identity;
  case OP_AccumulateNV2:
    return OP_AddN;
  case OP_CheckNumericsV2:
    return OP_CheckNumerics;
  case OP_ScatterNdNonAliasingAdd:
    return OP_TensorScatterAdd;
  case OP_SegmentSumV2:
    return OP_UnsortedSegmentSum;
  default:
    return OP_AddV2;
  }
}

void expand_renamed(Builder *builder, const Node *node, Value *outputs) {
  outputs[0] = build(builder, current_name(node->op), node_inputs(node), node->attrs);
}

/* Gives `x` axes of size one at its end, until it has `skipped` fewer than `model`. */
static Value align_to_front(Builder *builder, Value x, Value model, int skipped) {
  int rank = value_shape(x)->rank;
  int wanted = value_shape(model)->rank;
  if (rank == 0) {
    return x;
  }
  if (rank != UNKNOWN && wanted != UNKNOWN) {
    for (; rank < wanted - skipped; rank++) {
      x = build_expand_dims(builder, x, -1);
    }
    return x;
  }
  Value target = build_subtract(builder, build_rank(builder, model), build_int32(builder, skipped));
  Value missing = build_subtract(builder, target, build_rank(builder, x));
  Value ones =
      build_binary(builder, OP_Fill, build_pack(builder, VALUES(missing)), build_int32(builder, 1));
  return build_reshape(builder, x, build_concat(builder, VALUES(build_shape(builder, x), ones), 0));
}

void expand_bias_add(Builder *builder, const Node *node, Value *outputs) {
  Value value = node->inputs[0];
  Value bias = node->inputs[1];
  bool channels_first = strncmp(attrs_string(node->attrs, "data_format"), "NC", 2) == 0;
  Shape wanted = SHAPE(shape_dim(value_shape(value), channels_first ? 1 : -1));
  if (!shape_covers(&wanted, value_shape(bias))) {
    bias = build(builder, OP_EnsureShape, VALUES(bias), ATTRS(attr_shape("shape", &wanted)));
  }
  outputs[0] =
      build_add(builder, value, channels_first ? align_to_front(builder, bias, value, 1) : bias);
}

/* Unlike SelectV2, a vector of conditions picks whole rows. */
void expand_select(Builder *builder, const Node *node, Value *outputs) {
  Value condition = align_to_front(builder, node->inputs[0], node->inputs[1], 0);
  outputs[0] = build_select(builder, condition, node->inputs[1], node->inputs[2]);
}

void expand_approximate_equal(Builder *builder, const Node *node, Value *outputs) {
  Value difference = build_subtract(builder, node->inputs[0], node->inputs[1]);
  Value distance = build_magnitude(builder, difference);
  Value tolerance = build_scalar_like(builder, distance, attrs_float(node->attrs, "tolerance"));
  outputs[0] = build_binary(builder, OP_Less, distance, tolerance);
}

/* Serves the gradient too, whose last input is the features and whose first is what gets scaled. */
void expand_leaky_relu(Builder *builder, const Node *node, Value *outputs) {
  Value x = node->inputs[0];
  Value features = node->inputs[node->input_count - 1];
  Value is_positive = build_binary(builder, OP_Greater, features, build_scalar_like(builder, x, 0));
  Value alpha = build_scalar_like(builder, x, attrs_float(node->attrs, "alpha"));
  outputs[0] = build_select(builder, is_positive, x, build_multiply(builder, x, alpha));
}

static Value build_clip(Builder *builder, const Value *operands) {
  Value capped = build_binary(builder, OP_Minimum, operands[0], operands[2]);
  return build_binary(builder, OP_Maximum, capped, operands[1]);
}

/* The real and the imaginary parts of complex numbers are clipped apart. */
void expand_clip(Builder *builder, const Node *node, Value *outputs) {
  if (!dtype_is_complex(node->types[0].dtype)) {
    outputs[0] = build_clip(builder, node->inputs);
    return;
  }
  Value parts[2];
  for (int part = 0; part < 2; part++) {
    Value operands[3];
    for (int i = 0; i < 3; i++) {
      operands[i] = build_real_of(builder, part ? OP_Imag : OP_Real, node->inputs[i]);
    }
    parts[part] = build_clip(builder, operands);
  }
  outputs[0] = build_complex(builder, parts[0], parts[1]);
}

/* Other element-wise ops compute 16-bit floats as float32, whose neighbours are far closer. */
Status infer_next_after(Inference *inference) {
  DType dtype = inference->outputs[0].dtype;
  return dtype_size(dtype) == 2 ? status_invalid("NextAfter does not work on %s", dtype_name(dtype))
                                : infer_broadcast(inference);
}
