/* Gradients of the Fourier transforms. Each is linear, so its gradient is its adjoint. */
#include "autodiff/rule.h"

typedef enum { FORWARD, INVERSE, REAL_FORWARD, REAL_INVERSE, KIND_COUNT } Kind;

enum { MOST_AXES = 3 };

/* By the number of axes that are transformed, less one. */
static const Op transforms[MOST_AXES][KIND_COUNT] = {
    {OP_FFT, OP_IFFT, OP_RFFT, OP_IRFFT},
    {OP_FFT2D, OP_IFFT2D, OP_RFFT2D, OP_IRFFT2D},
    {OP_FFT3D, OP_IFFT3D, OP_RFFT3D, OP_IRFFT3D},
};

static int axis_count(const Step *step) {
  for (int axes = 1; axes < MOST_AXES; axes++) {
    for (int kind = 0; kind < KIND_COUNT; kind++) {
      if (transforms[axes - 1][kind] == step->node->op) {
        return axes;
      }
    }
  }
  return MOST_AXES;
}

static Op sibling(const Step *step, Kind kind) {
  return transforms[axis_count(step) - 1][kind];
}

/* The sizes of `x` along the transformed axes. */
static Value lengths_of(const Step *step, Value x) {
  return build_subvector(step->builder, build_shape(step->builder, x), -axis_count(step),
                         INT32_MAX);
}

static Value build_volume(Builder *builder, Value lengths, Value like) {
  Value volume = build_reduce(builder, OP_Prod, lengths, build_int32(builder, 0), false);
  return build_cast(builder, volume, value_dtype(like));
}

static Value adjoint_transform(const Step *step, Value spectrum) {
  Builder *builder = step->builder;
  Value inverse = build_unary(builder, sibling(step, INVERSE), spectrum);
  return build_multiply(builder, inverse,
                        build_volume(builder, lengths_of(step, spectrum), inverse));
}

static Value transform_gradient(const Step *step) {
  return adjoint_transform(step, step->gradient);
}

static Value inverse_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value spectrum = build_unary(builder, sibling(step, FORWARD), step->gradient);
  return build_divide(builder, spectrum,
                      build_volume(builder, lengths_of(step, spectrum), spectrum));
}

/* Cuts the transformed axes of `x` to `lengths`, or pads them with zeros. */
static Value fit_lengths(const Step *step, Value x, Value lengths) {
  Builder *builder = step->builder;
  int axes = axis_count(step);
  Value common = build_binary(builder, OP_Minimum, lengths_of(step, x), lengths);
  Value end = build_concat(builder, VALUES(INT32_VECTOR(builder, 0), common), 0);
  Value begin = build_vector(builder, DTYPE_INT32, (const int64_t[]){0, 0, 0, 0}, axes + 1);
  Value strides = build_vector(builder, DTYPE_INT32, (const int64_t[]){1, 1, 1, 1}, axes + 1);
  Attrs last_axes = ATTRS(attr_int("ellipsis_mask", 1));
  Value part = build(builder, OP_StridedSlice, VALUES(x, begin, end, strides), last_axes);
  Value batch = build_subvector(builder, build_shape(builder, x), 0, -axes);
  Value shape = build_concat(builder, VALUES(batch, lengths), 0);
  return build(builder, OP_StridedSliceGrad, VALUES(shape, begin, end, strides, part), last_axes);
}

static Value real_transform_gradient(const Step *step) {
  Value x = step_input(step, 0);
  Value spectrum = fit_lengths(step, step->gradient, step_input(step, 1));
  Value signal = build(step->builder, OP_Real, VALUES(adjoint_transform(step, spectrum)),
                       ATTRS(attr_type("Tout", value_dtype(x))));
  return fit_lengths(step, signal, lengths_of(step, x));
}

/* Along the last axis, each frequency stands for its mirror image too, unless it is its own. */
static Value real_inverse_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 0);
  Value lengths = step_input(step, 1);
  Value spectrum = build(builder, sibling(step, REAL_FORWARD), VALUES(step->gradient, lengths),
                         ATTRS(attr_type("Tcomplex", value_dtype(x))));
  Value doubled = build_scaled(builder, build_iota(builder, build_dim(builder, spectrum, -1)), 2);
  Value distance = build_binary(builder, OP_FloorMod, doubled, build_element(builder, lengths, -1));
  Value copies = build_shifted(builder, build_unary(builder, OP_Sign, distance), 1);
  Value weights = build_divide(builder, build_cast(builder, copies, value_dtype(x)),
                               build_volume(builder, lengths, x));
  return fit_lengths(step, build_multiply(builder, spectrum, weights), lengths_of(step, x));
}

static const Rule rules[] = {
    {OP_FFT, transform_gradient},         {OP_FFT2D, transform_gradient},
    {OP_FFT3D, transform_gradient},       {OP_IFFT, inverse_gradient},
    {OP_IFFT2D, inverse_gradient},        {OP_IFFT3D, inverse_gradient},
    {OP_RFFT, real_transform_gradient},   {OP_RFFT2D, real_transform_gradient},
    {OP_RFFT3D, real_transform_gradient}, {OP_IRFFT, real_inverse_gradient},
    {OP_IRFFT2D, real_inverse_gradient},  {OP_IRFFT3D, real_inverse_gradient},
};

const Rules signal_rules = {rules, COUNT_OF(rules)};
