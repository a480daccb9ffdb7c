/* A complex number counts as two real ones here, which is also how its gradient is laid out. */
#include "tests/support/gradients.h"

#include <math.h>
#include <stdlib.h>

#include "autodiff/autodiff.h"
#include "autodiff/rule.h"
#include "functions/build/request.h"
#include "functions/ir/verify.h"

static bool is_inexact(DType dtype) {
  return dtype_is_floating(dtype) || dtype_is_complex(dtype);
}

Node *build_gradient(Builder *builder, Values of, Values wrt, int remat) {
  Value inputs[2 * MOST_CHECKED_VALUES];
  DType dtypes[2 * MOST_CHECKED_VALUES];
  DType results[MOST_CHECKED_VALUES];
  assert_true(of.count <= MOST_CHECKED_VALUES && wrt.count <= MOST_CHECKED_VALUES);
  for (int i = 0; i < of.count + wrt.count; i++) {
    inputs[i] = i < of.count ? of.items[i] : wrt.items[i - of.count];
    dtypes[i] = value_dtype(inputs[i]);
  }
  for (int i = 0; i < wrt.count; i++) {
    const Type *type = value_type(wrt.items[i]);
    results[i] = type->dtype == DTYPE_RESOURCE ? type_item(type)->dtype : type->dtype;
  }
  return build_node(builder, OP_Gradient, (Values){inputs, of.count + wrt.count},
                    ATTRS(attr_types("Tof", dtypes, of.count),
                          attr_types("Twrt", dtypes + of.count, wrt.count),
                          attr_types("Tseeds", dtypes, 0), attr_types("Tout", results, wrt.count),
                          attr_int(remat < 0 ? "checkpoints" : "remat", abs(remat))));
}

/* Begins a function that does the work of `function`, and gives its results. */
static Values begin_around(Builder *builder, Function *function, Value *parameters) {
  builder_begin(builder, function->library, "around");
  assert_true(function->parameter_count <= MOST_CHECKED_VALUES);
  for (int i = 0; i < function->parameter_count; i++) {
    parameters[i] = builder_parameter(builder, value_type(function_parameter(function, i)));
  }
  Value *results = build_inline(builder, function, (Values){parameters, function->parameter_count},
                                &function->library->arena);
  assert_ok(builder_take_status(builder));
  return (Values){results, function->result_count};
}

static Value add_to_loss(Builder *builder, Value loss, Value real, double phase) {
  Value flat =
      build_reshape(builder, build_cast(builder, real, DTYPE_FLOAT64), INT32_VECTOR(builder, -1));
  Value positions =
      build_cast(builder, build_iota(builder, build_dim(builder, flat, 0)), DTYPE_FLOAT64);
  Value angles = build_add(builder, build_scaled(builder, flat, 0.5),
                           build_shifted(builder, positions, phase));
  return build_add(builder, loss, build_total(builder, build_unary(builder, OP_Sin, angles)));
}

Function *loss_of(Function *function) {
  Builder builder;
  Value parameters[MOST_CHECKED_VALUES];
  Values results = begin_around(&builder, function, parameters);
  Value loss = build_scalar(&builder, DTYPE_FLOAT64, 0);
  Attrs to_real = ATTRS(attr_type("Tout", DTYPE_FLOAT64));
  for (int i = 0; i < results.count; i++) {
    Value result = results.items[i];
    if (dtype_is_complex(value_dtype(result))) {
      loss = add_to_loss(&builder, loss, build(&builder, OP_Imag, VALUES(result), to_real), -i);
      result = build(&builder, OP_Real, VALUES(result), to_real);
    }
    if (dtype_is_floating(value_dtype(result))) {
      loss = add_to_loss(&builder, loss, result, 0.4 + i);
    }
  }
  Function *finished;
  assert_ok(builder_finish(&builder, VALUES(loss), &finished));
  return finished;
}

Function *gradient_request_of(Function *function, int remat) {
  Builder builder;
  Value values[MOST_CHECKED_VALUES];
  Values results = begin_around(&builder, function, values);
  int count = 0;
  for (int i = 0; i < function->parameter_count; i++) {
    if (is_inexact(value_dtype(values[i]))) {
      values[count++] = values[i];
    }
  }
  Node *request = build_gradient(&builder, results, (Values){values, count}, remat);
  for (int i = 0; i < count; i++) {
    values[i] = node_output(request, i);
  }
  Function *finished;
  assert_ok(builder_finish(&builder, (Values){values, count}, &finished));
  return finished;
}

typedef struct {
  Function *loss;
  Tensor *const *inputs;
  GradientCheck check;
  int order;
} Comparison;

static int64_t real_count(const Tensor *tensor) {
  return (int64_t)(tensor_byte_size(tensor) / sizeof(double));
}

/* Element `k` of the direction of one probe. */
static double direction(int probe, int64_t k) {
  return cos(1.3 * (double)((k + 1) * (probe + 1)) + probe);
}

static void run_labelled(const Comparison *comparison, Function *function, Tensor *const *inputs,
                         Tensor **outputs) {
  assert_ok(status_note(run_function(function, inputs, outputs), "in %s, at order %d",
                        comparison->check.label, comparison->order));
}

static double loss_after_step(const Comparison *comparison, int input, int probe, double step) {
  Tensor *inputs[MOST_CHECKED_VALUES];
  memcpy(inputs, comparison->inputs, sizeof *inputs * comparison->loss->parameter_count);
  assert_ok(tensor_clone(comparison->inputs[input], &inputs[input]));
  double *elements = inputs[input]->data;
  for (int64_t k = 0; k < real_count(inputs[input]); k++) {
    elements[k] += step * direction(probe, k);
  }
  Tensor *loss;
  run_labelled(comparison, comparison->loss, inputs, &loss);
  double value = tensor_get_real(loss, 0);
  tensor_release(loss);
  tensor_release(inputs[input]);
  return value;
}

static void compare_input(const Comparison *comparison, int input, const Tensor *gradient) {
  const Tensor *point = comparison->inputs[input];
  if (gradient->dtype != point->dtype || !shape_equal(&gradient->shape, &point->shape)) {
    fail_msg("%s, order %d: input %d has the shape %s, but its gradient %s",
             comparison->check.label, comparison->order, input, shape_text(&point->shape).text,
             shape_text(&gradient->shape).text);
  }
  double step = comparison->check.coarse ? 1e-2 : 1e-6;
  double tolerance = comparison->check.coarse ? 2e-3 : 2e-6;
  for (int probe = 0; probe < 2; probe++) {
    double claimed = 0;
    double size = 1;
    for (int64_t k = 0; k < real_count(gradient); k++) {
      claimed += ((const double *)gradient->data)[k] * direction(probe, k);
      size += fabs(((const double *)gradient->data)[k]);
    }
    double above = loss_after_step(comparison, input, probe, step);
    double measured = (above - loss_after_step(comparison, input, probe, -step)) / (2 * step);
    if (!(fabs(claimed - measured) <= tolerance * size)) {
      fail_msg("%s, order %d, input %d: the gradient says %.9g, but differences say %.9g",
               comparison->check.label, comparison->order, input, claimed, measured);
    }
  }
}

/* The direction of probe 0 for one input, as a constant. */
static Value build_direction(Builder *builder, const Tensor *point, const Tensor *gradient,
                             double *slope, double *size) {
  Tensor *tangent;
  assert_ok(tensor_clone(point, &tangent));
  for (int64_t k = 0; k < real_count(tangent); k++) {
    ((double *)tangent->data)[k] = direction(0, k);
    *slope += ((const double *)gradient->data)[k] * direction(0, k);
    *size += fabs(((const double *)gradient->data)[k]);
  }
  Value constant = build_constant(builder, tangent);
  tensor_release(tangent);
  return constant;
}

/* Forward mode must give the product of the gradients and the direction. */
static void compare_tangent(const Comparison *comparison, Tensor *const *gradients) {
  Builder builder;
  Value values[MOST_CHECKED_VALUES];
  Value seeds[MOST_CHECKED_VALUES];
  Values loss = begin_around(&builder, comparison->loss, values);
  double slope = 0;
  double size = 1;
  int count = 0;
  for (int i = 0; i < comparison->loss->parameter_count; i++) {
    if (is_inexact(value_dtype(values[i]))) {
      seeds[count] =
          build_direction(&builder, comparison->inputs[i], gradients[count], &slope, &size);
      values[count++] = values[i];
    }
  }
  Node *request =
      build_request(&builder, OP_Tangent, (RequestInputs){loss, {values, count}, {seeds, count}},
                    &(DType){DTYPE_FLOAT64}, 1);
  Function *function;
  assert_ok(builder_finish(&builder, VALUES(node_output(request, 0)), &function));
  assert_ok(status_note(expand_requests(function, &function), "in %s", comparison->check.label));
  assert_ok(verify_program(function));
  Tensor *tangent;
  run_labelled(comparison, function, comparison->inputs, &tangent);
  double found = tensor_get_real(tangent, 0);
  tensor_release(tangent);
  if (!(fabs(found - slope) <= (comparison->check.coarse ? 1e-5 : 1e-10) * size)) {
    fail_msg("%s, order %d: the tangent is %.12g, but the gradient says %.12g",
             comparison->check.label, comparison->order, found, slope);
  }
}

void assert_gradients(Function *function, Tensor *const *inputs, GradientCheck check) {
  for (int order = 1; order <= check.order; order++) {
    Comparison comparison = {loss_of(function), inputs, check, order};
    Function *request = gradient_request_of(comparison.loss, check.remat);
    assert_ok(status_note(expand_requests(request, &function), "in %s", check.label));
    assert_ok(verify_program(function));
    Tensor *gradients[MOST_CHECKED_VALUES];
    run_labelled(&comparison, function, inputs, gradients);
    compare_tangent(&comparison, gradients);
    for (int input = 0, next = 0; input < function->parameter_count; input++) {
      if (is_inexact(inputs[input]->dtype)) {
        compare_input(&comparison, input, gradients[next]);
        tensor_release(gradients[next++]);
      }
    }
  }
}
