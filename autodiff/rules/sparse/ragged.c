/* Gradients of ragged tensors inside variants.
 *
 * The gradient of such a variant is one whose values are the gradient's. Whorl never reads its
 * splits, but TensorFlow adds only equal ones. A variant that holds nothing is zero. */
#include "autodiff/rule.h"

/* Variants shaped like `like`, from the splits and then the values of a ragged tensor. */
static Value build_variants(Builder *builder, Values parts, bool is_batch, Value like) {
  Value variants =
      build(builder, OP_RaggedTensorToVariant, parts, ATTRS(attr_bool("batched_input", is_batch)));
  return build_reshape_like(builder, variants, like);
}

/* The splits of one row that holds all `values`. */
static Value build_single_row(Builder *builder, Value values) {
  return build_pack(builder, VALUES(build_int32(builder, 0), build_dim(builder, values, 0)));
}

static Value to_variant_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value values = step_input(step, input);
  bool is_batch = attrs_bool(step->node->attrs, "batched_input");
  Value splits = is_batch ? step_input(step, 0) : build_single_row(builder, values);
  for (int level = 1; is_batch && level < input; level++) {
    splits = build_rows(builder, step_input(step, level), splits);
  }
  return build(builder, OP_RaggedTensorToVariantGradient,
               VALUES(step->gradient, splits, build_shape(builder, values)),
               ATTRS(attr_type("Tvalues", value_dtype(values))));
}

static void from_variant_gradient(const Step *step) {
  Builder *builder = step->builder;
  int depth = step->node->output_count - 1;
  int64_t stated = attrs_int(step->node->attrs, "input_ragged_rank");
  int64_t rank = stated >= 0 ? depth - stated : value_shape(step_input(step, 0))->rank;
  if (rank < 0 || rank > depth) {
    step_refuse(step, 0);
    return;
  }
  Value *parts = builder_new_values(builder, depth + 1);
  if (!parts) {
    return;
  }
  for (int level = 0; level < depth; level++) {
    parts[level] = step_output(step, level);
  }
  parts[depth] = step_gradient_or_zeros(step, depth);
  /* The rows of the level that the variants' last axis made are the variants themselves. */
  int first = rank > 0 ? (int)rank - 1 : 0;
  Values kept = {parts + first, depth + 1 - first};
  step_give(step, 0, build_variants(builder, kept, rank > 0, step_input(step, 0)));
}

static Value variant_values_gradient(const Step *step) {
  Value variants = step_input(step, 0);
  Value splits = value_shape(variants)->rank == 0 ? build_single_row(step->builder, step->gradient)
                                                  : step_input(step, 1);
  return build_variants(step->builder, VALUES(splits, step->gradient), true, variants);
}

static const Rule rules[] = {
    {OP_RaggedTensorToVariant, .each = to_variant_gradient},
    {OP_RaggedTensorFromVariant, .whole = from_variant_gradient},
    {OP_RaggedTensorToVariantGradient, variant_values_gradient},
};

const Rules ragged_rules = {rules, COUNT_OF(rules)};
