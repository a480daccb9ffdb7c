/* Gradients of the Fourier transforms. Each is linear, so its gradient is its adjoint. */
#include "autodiff/rule.h"

static Value build_length(Builder *builder, Value x) {
  return build_cast(builder, build_dim(builder, x, -1), value_dtype(x));
}

static Value adjoint_transform(Builder *builder, Value spectrum) {
  Value inverse = build_unary(builder, OP_IFFT, spectrum);
  return build_multiply(builder, inverse, build_length(builder, spectrum));
}

static Value transform_gradient(const Step *step) {
  return adjoint_transform(step->builder, step->gradient);
}

static Value inverse_gradient(const Step *step) {
  Value spectrum = build_unary(step->builder, OP_FFT, step->gradient);
  return build_divide(step->builder, spectrum, build_length(step->builder, spectrum));
}

/* Cuts the last axis of `x` to `length`, or pads it with zeros. */
static Value fit_length(Builder *builder, Value x, Value length) {
  Value common = build_binary(builder, OP_Minimum, build_dim(builder, x, -1), length);
  Value begin = INT32_VECTOR(builder, 0, 0);
  Value end = build_pack(builder, VALUES(build_int32(builder, 0), common));
  Value strides = INT32_VECTOR(builder, 1, 1);
  Attrs last_axis = ATTRS(attr_int("ellipsis_mask", 1));
  Value part = build(builder, OP_StridedSlice, VALUES(x, begin, end, strides), last_axis);
  Value batch = build_subvector(builder, build_shape(builder, x), 0, -1);
  Value shape = build_concat(builder, VALUES(batch, build_pack(builder, VALUES(length))), 0);
  return build(builder, OP_StridedSliceGrad, VALUES(shape, begin, end, strides, part), last_axis);
}

static Value real_transform_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 0);
  Value spectrum =
      fit_length(builder, step->gradient, build_element(builder, step_input(step, 1), 0));
  Value signal = build(builder, OP_Real, VALUES(adjoint_transform(builder, spectrum)),
                       ATTRS(attr_type("Tout", value_dtype(x))));
  return fit_length(builder, signal, build_dim(builder, x, -1));
}

/* Each frequency stands for its mirror image too, except those that are their own. */
static Value real_inverse_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 0);
  Value length = build_element(builder, step_input(step, 1), 0);
  Value spectrum = build(builder, OP_RFFT, VALUES(step->gradient, step_input(step, 1)),
                         ATTRS(attr_type("Tcomplex", value_dtype(x))));
  Value doubled = build_scaled(builder, build_iota(builder, build_dim(builder, spectrum, -1)), 2);
  Value distance = build_binary(builder, OP_FloorMod, doubled, length);
  Value copies = build_shifted(builder, build_unary(builder, OP_Sign, distance), 1);
  Value weights = build_divide(builder, build_cast(builder, copies, value_dtype(x)),
                               build_cast(builder, length, value_dtype(x)));
  return fit_length(builder, build_multiply(builder, spectrum, weights), build_dim(builder, x, -1));
}

static const Rule rules[] = {
    {OP_FFT, transform_gradient},
    {OP_IFFT, inverse_gradient},
    {OP_RFFT, real_transform_gradient},
    {OP_IRFFT, real_inverse_gradient},
};

const Rules signal_rules = {rules, COUNT_OF(rules)};
