#include "functions/ops/expansion.h"

#include "functions/ops/rules.h"

/* The bits of a floating or complex type's fraction; 0 for other types. */
static int fraction_bits(DType dtype) {
  switch (dtype_of_parts(dtype)) {
  case DTYPE_BFLOAT16:
    return 7;
  case DTYPE_FLOAT16:
    return 10;
  case DTYPE_FLOAT32:
    return 23;
  case DTYPE_FLOAT64:
    return 52;
  default:
    return 0;
  }
}

static int bits_truncated(const Node *cast) {
  int kept = fraction_bits(cast->types[0].dtype);
  return kept && attrs_bool(cast->attrs, "Truncate")
             ? fraction_bits(value_dtype(cast->inputs[0])) - kept
             : 0;
}

static Value build_truncated(Builder *builder, Value x, int bits) {
  size_t size = dtype_size(value_dtype(x));
  DType word = size == 8 ? DTYPE_INT64 : size == 4 ? DTYPE_INT32 : DTYPE_INT16;
  Value words = build_bitcast(builder, build_unary(builder, OP_StopGradient, x), word);
  words = build_with_number(builder, OP_BitwiseAnd, words, -(double)(INT64_C(1) << bits));
  Value truncated =
      build_straight_through(builder, build_bitcast(builder, words, value_dtype(x)), x);
  return build_select(builder, build_unary(builder, OP_IsNan, x), x, truncated);
}

/* The bits that will not fit are cleared first, so that nothing is left to round. */
static void expand_truncating_cast(Builder *builder, const Node *node, Value *outputs) {
  Value x = node->inputs[0];
  if (dtype_is_complex(value_dtype(x))) {
    Value real = build_truncated(builder, build_real_of(builder, OP_Real, x), bits_truncated(node));
    x = build_complex(
        builder, real,
        build_truncated(builder, build_real_of(builder, OP_Imag, x), bits_truncated(node)));
  } else {
    x = build_truncated(builder, x, bits_truncated(node));
  }
  outputs[0] = build_cast(builder, x, node->types[0].dtype);
}

/* A cast sees the levels of a quantized type as plain integers. */
static void expand_quantized_cast(Builder *builder, const Node *node, Value *outputs) {
  DType dtype = node->types[0].dtype;
  Value x = build_bitcast(builder, node->inputs[0], dtype_stored(value_dtype(node->inputs[0])));
  outputs[0] = build_bitcast(builder, build_cast(builder, x, dtype_stored(dtype)), dtype);
}

/* A sum of 16-bit floats is rounded once, or else one large term would swallow the small ones. */
static void expand_wide_sum(Builder *builder, const Node *node, Value *outputs) {
  Value *terms = builder_new_values(builder, node->input_count);
  for (int i = 0; terms && i < node->input_count; i++) {
    terms[i] = build_cast(builder, node->inputs[i], DTYPE_FLOAT32);
  }
  Value sum = build(builder, OP_AddN, (Values){terms, node->input_count}, NO_ATTRS);
  outputs[0] = build_cast(builder, sum, node->types[0].dtype);
}

Expansion *expansion_of(const Node *node) {
  DType dtype = node->output_count > 0 ? node->types[0].dtype : DTYPE_INVALID;
  switch (node->op) {
  case OP_Cast:
    if (dtype_is_quantized(dtype) || dtype_is_quantized(value_dtype(node->inputs[0]))) {
      return expand_quantized_cast;
    }
    return bits_truncated(node) > 0 ? expand_truncating_cast : NULL;
  case OP_AddN:
    return node->input_count > 2 && dtype_is_floating(dtype) && dtype_size(dtype) == 2
               ? expand_wide_sum
               : NULL;
  case OP_MatrixSolveLs:
    return attrs_bool(node->attrs, "fast") ? expand_regularized_least_squares : NULL;
  default:
    return op_definition(node->op)->expansion;
  }
}

Status attrs_choice(Attrs attrs, const char *name, const char *const *choices, int *out_position) {
  const char *given = attrs_string(attrs, name);
  Buffer list = {0};
  for (*out_position = 0; choices[*out_position]; ++*out_position) {
    if (strcmp(given, choices[*out_position]) == 0) {
      return STATUS_OK;
    }
  }
  for (int i = 0; choices[i]; i++) {
    buffer_append_name(&list, i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
  }
  Status status = status_invalid("%s must be %s, not '%s'", name, buffer_string(&list), given);
  buffer_free(&list);
  *out_position = 0;
  return status;
}

int expansion_choice(Builder *builder, const Node *node, const char *name,
                     const char *const *choices) {
  int position = 0;
  Status status = attrs_choice(node->attrs, name, choices, &position);
  if (status) {
    refuse_expansion(builder, node, status);
  }
  return position;
}

void build_requirement(Builder *builder, Value holds, const char *message) {
  if (value_shape(holds)->rank != 0) {
    holds = build_reduce(builder, OP_All, build_flattened(builder, holds), build_int32(builder, 0),
                         false);
  }
  build_node(builder, OP_Assert, VALUES(holds, build_string(builder, message)), NO_ATTRS);
}

void build_range_check(Builder *builder, Value indices, Value limit, const char *message) {
  Value has_begun = build_with_number(builder, OP_GreaterEqual, indices, 0);
  Value has_not_ended =
      build_binary(builder, OP_Less, indices, build_cast(builder, limit, value_dtype(indices)));
  build_requirement(builder, build_binary(builder, OP_LogicalAnd, has_begun, has_not_ended),
                    message);
}

Value build_bitcast(Builder *builder, Value x, DType dtype) {
  return value_dtype(x) == dtype
             ? x
             : build(builder, OP_Bitcast, VALUES(x), ATTRS(attr_type("type", dtype)));
}

Value build_real_of(Builder *builder, Op op, Value x) {
  return build(builder, op, VALUES(x), ATTRS(attr_type("Tout", dtype_of_parts(value_dtype(x)))));
}

Value build_magnitude(Builder *builder, Value x) {
  return dtype_is_complex(value_dtype(x)) ? build_real_of(builder, OP_ComplexAbs, x)
                                          : build_unary(builder, OP_Abs, x);
}

Value build_complex(Builder *builder, Value real, Value imaginary) {
  DType dtype = value_dtype(real) == DTYPE_FLOAT64 ? DTYPE_COMPLEX128 : DTYPE_COMPLEX64;
  return build(builder, OP_Complex, VALUES(real, imaginary), ATTRS(attr_type("Tout", dtype)));
}

/* What is taken away is always zero, and carries the gradient. */
Value build_straight_through(Builder *builder, Value value, Value source) {
  source = build_select(builder, build_unary(builder, OP_IsFinite, source), source,
                        build_scalar_like(builder, source, 0));
  Value nothing = build_subtract(builder, build_unary(builder, OP_StopGradient, source), source);
  return build_subtract(builder, build_unary(builder, OP_StopGradient, value), nothing);
}
