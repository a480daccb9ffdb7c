/* A reverse pass g is linear in its seed, so its gradient by that seed is its transpose, which
 * turns the inputs' tangents v into the outputs' tangents t. Any seed will do, and zero is
 * cheapest.
 *
 * A registered gradient may be any program, though. An adaptive solver has nothing to adapt to at
 * zero, a StopGradient hides the seed from the derivative, and a pass that clips or adds a term has
 * no transpose at all. Unless it is known to be linear, it is therefore transposed at a seed of
 * ordinary size, and t must satisfy <t, w> = <v, g(w)> for another seed w. If it does not, that
 * equation gives t itself, one element for each unit seed, and is then checked again. */
#include "autodiff/forward/transpose.h"

#include <math.h>

#include "functions/build/loop_builder.h"

/* A linear pass scales with its seed, also this far and across zero. */
static const double FAR_SCALE = -256;

/* The share of their terms by which the products may differ. It leaves room for a solver's error.
 */
static const double TOLERANCE = 1e-3;

static bool is_wanted(const Transposition *transposition, int output) {
  return dtype_has_gradient(value_dtype(transposition->outputs.items[output])) &&
         (!transposition->active || transposition->active[output] != DTYPE_INVALID);
}

/* Between a half and three halves of `scale`, in no pattern that a gradient is likely to cancel. */
static Value build_probe(Builder *builder, Value like, double scale, double phase) {
  Value count = build_unary(builder, OP_Size, like);
  Value places = build_cast(builder, build_iota(builder, count), DTYPE_FLOAT64);
  Value angles = build_shifted(builder, build_scaled(builder, places, 2.4), phase);
  Value wave = build_scaled(builder, build_unary(builder, OP_Sin, angles), scale / 2);
  Value flat = build_cast(builder, build_shifted(builder, wave, scale), value_dtype(like));
  return build_reshape(builder, flat, build_shape(builder, like));
}

static Value *build_seeds(const Transposition *transposition, double scale, double phase) {
  Builder *builder = transposition->builder;
  Value *seeds = builder_new_values(builder, transposition->outputs.count);
  for (int i = 0; seeds && i < transposition->outputs.count; i++) {
    Value output = transposition->outputs.items[i];
    seeds[i] = transposition->suspect && is_wanted(transposition, i)
                   ? build_probe(builder, output, scale, phase + i)
                   : build_zero_gradient(builder, output, value_dtype(output));
  }
  return seeds;
}

static void request_transpose(const Transposition *transposition, const Value *seeds,
                              const Value *gradients, Value *out_tangents) {
  Builder *builder = transposition->builder;
  Values tangents = transposition->tangents;
  int width = transposition->outputs.count;
  Value *of = builder_new_values(builder, tangents.count);
  Value *weights = builder_new_values(builder, tangents.count);
  Value *wrt = builder_new_values(builder, width);
  DType *dtypes;
  if (!wrt || !builder_check(builder, ARENA_NEW(&builder->library->arena, &dtypes, width))) {
    return;
  }
  RequestInputs inputs = {{of}, {wrt}, {weights}};
  for (int i = 0; i < tangents.count; i++) {
    if (tangents.items[i].node) {
      of[inputs.of.count++] = gradients[i];
      weights[inputs.seeds.count++] = tangents.items[i];
    }
  }
  for (int i = 0; i < width; i++) {
    if (is_wanted(transposition, i)) {
      dtypes[inputs.wrt.count] = value_dtype(seeds[i]);
      wrt[inputs.wrt.count++] = seeds[i];
    }
  }
  Node *request = build_request(builder, OP_Gradient, inputs, dtypes, inputs.wrt.count);
  for (int i = 0, next = 0; i < width; i++) {
    if (is_wanted(transposition, i)) {
      out_tangents[i] = node_output(request, next++);
    }
  }
}

/* A real inner product, and the error that it may have. Both are float64. */
typedef struct {
  Value sum;
  Value slack;
} Product;

static double rounding_of(DType dtype) {
  return dtype == DTYPE_FLOAT64 || dtype == DTYPE_COMPLEX128  ? 0x1p-52
         : dtype == DTYPE_FLOAT32 || dtype == DTYPE_COMPLEX64 ? 0x1p-23
         : dtype == DTYPE_FLOAT16                             ? 0x1p-10
                                                              : 0x1p-7;
}

/* Leaves out the tangents that are "none". A gradient that cancels keeps the rounding error of its
 * seed, whose size is about 1. */
static Product build_product(Builder *builder, Values tangents, const Value *gradients) {
  Value zero = build_scalar(builder, DTYPE_FLOAT64, 0);
  Product product = {zero, zero};
  for (int i = 0; gradients && i < tangents.count; i++) {
    if (!tangents.items[i].node) {
      continue;
    }
    DType dtype = value_dtype(tangents.items[i]);
    DType wide = dtype_is_complex(dtype) ? DTYPE_COMPLEX128 : DTYPE_FLOAT64;
    Value tangent = build_conjugate(builder, build_cast(builder, tangents.items[i], wide));
    Value terms = build_multiply(builder, tangent, build_cast(builder, gradients[i], wide));
    terms = build_cast(builder, terms, DTYPE_FLOAT64);
    Value sizes = build_unary(builder, OP_Abs, terms);
    Value lengths = build_unary(builder, OP_Abs, build_cast(builder, tangent, DTYPE_FLOAT64));
    double rounding = 4 * rounding_of(dtype);
    Value slack = build_add(builder, build_scaled(builder, sizes, TOLERANCE + rounding),
                            build_scaled(builder, lengths, rounding));
    product.sum = build_add(builder, product.sum, build_total(builder, terms));
    product.slack = build_add(builder, product.slack, build_total(builder, slack));
  }
  return product;
}

/* <v, g(seeds)>. */
static Product build_response(const Transposition *transposition, const Value *seeds) {
  return build_product(transposition->builder, transposition->tangents,
                       seeds ? transposition->pull_back(transposition, seeds) : NULL);
}

/* A NaN agrees with everything, so that it reaches the result as it would in a gradient. */
static Value build_agreement(Builder *builder, Product a, Product b) {
  Value gap = build_unary(builder, OP_Abs, build_subtract(builder, a.sum, b.sum));
  Value differs = build_binary(builder, OP_Greater, gap, build_add(builder, a.slack, b.slack));
  return build_unary(builder, OP_LogicalNot, differs);
}

/* The tangent of one real output, from a reverse pass for each of its elements. */
static Value build_by_elements(Builder *builder, Transposition transposition, int output) {
  Value like = transposition.outputs.items[output];
  Value count = build_unary(builder, OP_Size, like);
  Value places = build_reshape(builder, build_iota(builder, count), build_shape(builder, like));
  LoopBuilder loop;
  if (!loop_begin(&loop, builder, "has_element", "element_tangent", 2)) {
    return NO_VALUE;
  }
  int counter = loop_carry_counter(&loop, build_int32(builder, 0), 1);
  transposition.builder = &loop.body;
  transposition.suspect = NULL;
  Value *seeds = build_seeds(&transposition, 0, 0);
  if (seeds) {
    Value is_here = build_binary(&loop.body, OP_Equal, places, loop.state[counter]);
    seeds[output] = build_cast(&loop.body, is_here, value_dtype(like));
  }
  Type scalar = type_of(DTYPE_FLOAT64, &SHAPE_SCALAR);
  int list = loop_collect(&loop, build_response(&transposition, seeds).sum, &scalar);
  Node *end = loop_end(&loop, build_binary(&loop.condition, OP_Less, loop.tested[counter], count));
  Value flat = build_list_stack(builder, node_output(end, list), &scalar);
  return build_reshape(builder, build_cast(builder, flat, value_dtype(like)),
                       build_shape(builder, like));
}

/* Replaces the real `tangents` by those found element by element, if `is_needed`. */
static void fall_back(const Transposition *transposition, Value is_needed, Value *tangents) {
  for (int i = 0; i < transposition->outputs.count; i++) {
    if (tangents[i].node && dtype_is_floating(value_dtype(tangents[i]))) {
      Builder arms[2];
      builder_begin_inside(&arms[0], transposition->builder, "by_elements");
      builder_return(&arms[0], VALUES(build_by_elements(&arms[0], *transposition, i)));
      builder_begin_inside(&arms[1], transposition->builder, "transposed");
      builder_return(&arms[1], VALUES(tangents[i]));
      tangents[i] = node_output(build_branch(transposition->builder, OP_If, is_needed, arms, 2), 0);
    }
  }
}

/* The check belongs to the tangents, so a step that needs none of them does not run it. */
static void require(const Transposition *transposition, Value holds, Value *tangents) {
  Builder *builder = transposition->builder;
  const char *message;
  Node **check;
  if (!builder_check(builder, ARENA_NEW(&builder->library->arena, &check, 1)) ||
      !builder_check(builder, arena_format(&builder->library->arena, &message,
                                           "forward mode cannot transpose the custom gradient %s: "
                                           "it does not act linearly on the gradient it is given",
                                           transposition->suspect->name))) {
    return;
  }
  bool pins_effects = builder->pins_effects;
  Nodes controls = builder->controls;
  builder->pins_effects = false;
  *check = build_node(builder, OP_Assert, VALUES(holds, build_string(builder, message)), NO_ATTRS);
  builder->controls = (Nodes){check, 1};
  for (int i = 0; i < transposition->outputs.count; i++) {
    if (tangents[i].node) {
      tangents[i] = build_unary(builder, OP_Identity, tangents[i]);
    }
  }
  builder->controls = controls;
  builder->pins_effects = pins_effects;
}

/* `gradients` are those at which `tangents` were found. A pass that does not even scale with its
 * seed is refused without the cost of going through the elements. */
static void verify(const Transposition *transposition, const Value *gradients, Value *tangents) {
  Builder *builder = transposition->builder;
  Product far = build_response(transposition, build_seeds(transposition, FAR_SCALE, 0));
  far.sum = build_scaled(builder, far.sum, 1 / FAR_SCALE);
  far.slack = build_scaled(builder, far.slack, 1 / fabs(FAR_SCALE));
  Value scales =
      build_agreement(builder, build_product(builder, transposition->tangents, gradients), far);

  const Value *other = build_seeds(transposition, 1, 2);
  Product expected = build_response(transposition, other);
  Values found = {tangents, transposition->outputs.count};
  Value fits = build_agreement(builder, build_product(builder, found, other), expected);
  if (transposition->is_repeatable) {
    Value misfits = build_unary(builder, OP_LogicalNot, fits);
    fall_back(transposition, build_binary(builder, OP_LogicalAnd, scales, misfits), tangents);
    fits = build_agreement(builder, build_product(builder, found, other), expected);
  }
  require(transposition, build_binary(builder, OP_LogicalAnd, scales, fits), tangents);
}

static Status check_probeable(const Transposition *transposition) {
  bool has_list = false;
  for (int i = 0; i < transposition->outputs.count; i++) {
    has_list |= is_wanted(transposition, i) &&
                value_dtype(transposition->outputs.items[i]) == DTYPE_VARIANT;
  }
  for (int i = 0; i < transposition->tangents.count; i++) {
    Value tangent = transposition->tangents.items[i];
    has_list |= tangent.node && value_dtype(tangent) == DTYPE_VARIANT;
  }
  return has_list ? status_error(CODE_UNIMPLEMENTED,
                                 "forward mode cannot check on lists that the custom gradient '%s' "
                                 "is linear; stack them first",
                                 transposition->suspect->name)
                  : STATUS_OK;
}

void build_transposition(const Transposition *transposition, Value *out_tangents) {
  Builder *builder = transposition->builder;
  if (transposition->suspect && !builder_check(builder, check_probeable(transposition))) {
    return;
  }
  const Value *seeds = build_seeds(transposition, 1, 0);
  const Value *gradients = seeds ? transposition->pull_back(transposition, seeds) : NULL;
  if (builder_failed(builder)) {
    return;
  }
  request_transpose(transposition, seeds, gradients, out_tangents);
  if (transposition->suspect) {
    verify(transposition, gradients, out_tangents);
  }
}
