/* The optimizers, which expand into reads, arithmetic and assignments.
 *
 * Each rule is written once, for whole variables. A sparse op applies it in a loop to one row at a
 * time, so that an index that repeats sees its own earlier update. The variable itself changes by
 * one atomic subtraction, so steps that run at once lose none of each other's work. */
#include "functions/ops/rules.h"

typedef struct {
  Builder *builder;
  const Node *node;
  Value gradient;
  Value row; /* The index that is updated, or "none" for the whole. */
} Step;

typedef void Rule(const Step *step);

/* The input of this name, or "none". */
static Value input(const Step *step, const char *name) {
  Arguments inputs = op_definition(step->node->op)->inputs;
  for (int index = 0; index < inputs.count; index++) {
    if (strcmp(inputs.items[index].name, name) == 0) {
      return step->node->inputs[index];
    }
  }
  return NO_VALUE;
}

static bool has_input(const Step *step, const char *name) {
  return input(step, name).node != NULL;
}

static bool flag(const Step *step, const char *name) {
  return attrs_bool(step->node->attrs, name);
}

/* A setting such as the learning rate, which must be a scalar. */
static Value setting(const Step *step, const char *name) {
  return build_checked_shape(step->builder, input(step, name), &SHAPE_SCALAR);
}

static Value load(const Step *step, const char *slot) {
  Attrs attrs = ATTRS(attr_type("dtype", value_dtype(step->gradient)));
  if (step->row.node) {
    return build(step->builder, OP_ResourceGather, VALUES(input(step, slot), step->row), attrs);
  }
  return build(step->builder, OP_ReadVariableOp, VALUES(input(step, slot)), attrs);
}

/* Gives `value` back. */
static Value store(const Step *step, const char *slot, Value value) {
  Value handle = input(step, slot);
  if (step->row.node) {
    build_node(step->builder, OP_ResourceScatterUpdate, VALUES(handle, step->row, value), NO_ATTRS);
  } else {
    build_node(step->builder, OP_AssignVariableOp, VALUES(handle, value),
               ATTRS(attr_bool("validate_shape", true)));
  }
  return value;
}

static void descend(const Step *step, Value amount) {
  Value handle = input(step, "var");
  if (step->row.node) {
    build_node(step->builder, OP_ResourceScatterSub, VALUES(handle, step->row, amount), NO_ATTRS);
  } else {
    build_node(step->builder, OP_AssignSubVariableOp, VALUES(handle, amount), NO_ATTRS);
  }
}

static Value plus(const Step *step, Value x, Value y) {
  return build_add(step->builder, x, y);
}

static Value minus(const Step *step, Value x, Value y) {
  return build_subtract(step->builder, x, y);
}

static Value times(const Step *step, Value x, Value y) {
  return build_multiply(step->builder, x, y);
}

static Value over(const Step *step, Value x, Value y) {
  return build_divide(step->builder, x, y);
}

static Value root(const Step *step, Value x) {
  return build_unary(step->builder, OP_Sqrt, x);
}

static Value complement(const Step *step, Value x) {
  return minus(step, build_scalar_like(step->builder, x, 1), x);
}

static Value gradient_squared(const Step *step) {
  return times(step, step->gradient, step->gradient);
}

/* Moves the running mean in `slot` towards `sample`, and gives the new mean. */
static Value average(const Step *step, const char *slot, Value sample, Value decay) {
  Value mean = load(step, slot);
  Value change = times(step, minus(step, sample, mean), complement(step, decay));
  return store(step, slot, plus(step, mean, change));
}

static void gradient_descent(const Step *step) {
  descend(step, times(step, step->gradient, setting(step, "alpha")));
}

static void momentum(const Step *step) {
  Value inertia = setting(step, "momentum");
  Value kept = times(step, load(step, "accum"), inertia);
  Value velocity = store(step, "accum", plus(step, kept, step->gradient));
  if (flag(step, "use_nesterov")) {
    velocity = plus(step, step->gradient, times(step, velocity, inertia));
  }
  descend(step, times(step, velocity, setting(step, "lr")));
}

/* Here the velocity includes the learning rate and points downhill. */
static void keras_momentum(const Step *step) {
  Value inertia = setting(step, "momentum");
  Value push = times(step, step->gradient, setting(step, "lr"));
  Value velocity = minus(step, times(step, load(step, "accum"), inertia), push);
  store(step, "accum", velocity);
  if (flag(step, "use_nesterov")) {
    velocity = minus(step, times(step, velocity, inertia), push);
  }
  descend(step, build_unary(step->builder, OP_Neg, velocity));
}

static void adagrad(const Step *step) {
  Value total = load(step, "accum");
  if (flag(step, "update_slots")) {
    total = store(step, "accum", plus(step, total, gradient_squared(step)));
  }
  Value scale = root(step, total);
  if (has_input(step, "epsilon")) {
    scale = plus(step, scale, setting(step, "epsilon"));
  }
  descend(step, over(step, times(step, step->gradient, setting(step, "lr")), scale));
}

static void adadelta(const Step *step) {
  Value rho = setting(step, "rho");
  Value epsilon = setting(step, "epsilon");
  Value spread = plus(step, average(step, "accum", gradient_squared(step), rho), epsilon);
  Value reach = root(step, plus(step, load(step, "accum_update"), epsilon));
  Value update = times(step, over(step, reach, root(step, spread)), step->gradient);
  average(step, "accum_update", times(step, update, update), rho);
  descend(step, times(step, update, setting(step, "lr")));
}

static void adam(const Step *step) {
  Value correction = root(step, complement(step, setting(step, "beta2_power")));
  Value rate = times(step, setting(step, "lr"), correction);
  rate = over(step, rate, complement(step, setting(step, "beta1_power")));
  Value beta1 = setting(step, "beta1");
  Value mean = average(step, "m", step->gradient, beta1);
  Value spread = average(step, "v", gradient_squared(step), setting(step, "beta2"));
  if (has_input(step, "vhat")) {
    spread =
        store(step, "vhat", build_binary(step->builder, OP_Maximum, load(step, "vhat"), spread));
  }
  if (flag(step, "use_nesterov")) {
    Value fresh = times(step, step->gradient, complement(step, beta1));
    mean = plus(step, fresh, times(step, beta1, mean));
  }
  Value scale = plus(step, root(step, spread), setting(step, "epsilon"));
  descend(step, over(step, times(step, mean, rate), scale));
}

static void adamax(const Step *step) {
  Value correction = complement(step, setting(step, "beta1_power"));
  Value rate = over(step, setting(step, "lr"), correction);
  Value mean = average(step, "m", step->gradient, setting(step, "beta1"));
  Value old_peak = load(step, "v");
  Value faded = times(step, setting(step, "beta2"), old_peak);
  Value size = build_unary(step->builder, OP_Abs, step->gradient);
  Value peak = store(step, "v", build_binary(step->builder, OP_Maximum, faded, size));
  descend(step, times(step, rate, over(step, mean, plus(step, peak, setting(step, "epsilon")))));
}

static void rms_prop(const Step *step) {
  Value rho = setting(step, "rho");
  Value spread = average(step, "ms", gradient_squared(step), rho);
  if (has_input(step, "mg")) {
    Value mean = average(step, "mg", step->gradient, rho);
    spread = minus(step, spread, times(step, mean, mean));
  }
  Value scale = root(step, plus(step, spread, setting(step, "epsilon")));
  Value push = over(step, times(step, step->gradient, setting(step, "lr")), scale);
  Value velocity = load(step, "mom");
  Value kept = times(step, velocity, setting(step, "momentum"));
  descend(step, store(step, "mom", plus(step, kept, push)));
}

static void ftrl(const Step *step) {
  Builder *builder = step->builder;
  Value rate = setting(step, "lr");
  Value l1 = setting(step, "l1");
  Value l2 = setting(step, "l2");
  Value power = build_unary(builder, OP_Neg, setting(step, "lr_power"));
  Value weights = load(step, "var");
  Value old_total = load(step, "accum");
  Value total = store(step, "accum", plus(step, old_total, gradient_squared(step)));
  Value scale = build_binary(builder, OP_Pow, total, power);
  Value growth = minus(step, scale, build_binary(builder, OP_Pow, old_total, power));
  Value gradient = step->gradient;
  if (has_input(step, "l2_shrinkage")) {
    Value shrinkage = setting(step, "l2_shrinkage");
    gradient = plus(step, gradient, times(step, plus(step, shrinkage, shrinkage), weights));
  }
  if (flag(step, "multiply_linear_by_lr")) {
    gradient = times(step, gradient, rate);
    l1 = times(step, l1, rate);
    l2 = times(step, l2, rate);
  } else {
    growth = over(step, growth, rate);
    scale = over(step, scale, rate);
  }
  Value change = minus(step, gradient, times(step, growth, weights));
  Value linear = store(step, "linear", plus(step, load(step, "linear"), change));
  Value excess = minus(step, times(step, l1, build_unary(builder, OP_Sign, linear)), linear);
  Value solution = over(step, excess, plus(step, scale, plus(step, l2, l2)));
  Value survives = build_binary(builder, OP_Greater, build_unary(builder, OP_Abs, linear), l1);
  Value zero = build_scalar_like(builder, rate, 0);
  store(step, "var", build_select(builder, survives, solution, zero));
}

static void apply_to_rows(const Step *whole, Rule *rule) {
  Builder *builder = whole->builder;
  Value indices = build_checked_shape(builder, input(whole, "indices"), &SHAPE(UNKNOWN));
  /* Looping over the longer of the two makes a difference in their lengths an error. */
  Value index_count = build_dim(builder, indices, 0);
  Value count =
      build_binary(builder, OP_Maximum, index_count, build_dim(builder, whole->gradient, 0));
  Value zero = build_int32(builder, 0);
  Type counter = type_scalar(DTYPE_INT32);

  Builder condition;
  builder_begin_inside(&condition, builder, "rows_left");
  Value position = builder_parameter(&condition, &counter);
  builder_return(&condition, VALUES(build_binary(&condition, OP_Less, position, count)));

  Builder body;
  builder_begin_inside(&body, builder, "update_row");
  body.pins_effects = true;
  position = builder_parameter(&body, &counter);
  Value axis = build_int32(&body, 0);
  Step step = {&body, whole->node};
  step.row = build(&body, OP_GatherV2, VALUES(indices, position, axis), NO_ATTRS);
  step.gradient = build(&body, OP_GatherV2, VALUES(whole->gradient, position, axis), NO_ATTRS);
  rule(&step);
  builder_return(&body, VALUES(build_add(&body, position, build_int32(&body, 1))));
  build_loop(builder, VALUES(zero), &condition, &body);
}

static Rule *rule_of(Op op) {
  switch (op) {
  case OP_ResourceApplyMomentum:
  case OP_ResourceSparseApplyMomentum:
    return momentum;
  case OP_ResourceApplyKerasMomentum:
  case OP_ResourceSparseApplyKerasMomentum:
    return keras_momentum;
  case OP_ResourceApplyAdagrad:
  case OP_ResourceApplyAdagradV2:
  case OP_ResourceSparseApplyAdagrad:
  case OP_ResourceSparseApplyAdagradV2:
    return adagrad;
  case OP_ResourceApplyAdadelta:
  case OP_ResourceSparseApplyAdadelta:
    return adadelta;
  case OP_ResourceApplyAdam:
  case OP_ResourceApplyAdamWithAmsgrad:
    return adam;
  case OP_ResourceApplyAdaMax:
    return adamax;
  case OP_ResourceApplyRMSProp:
  case OP_ResourceApplyCenteredRMSProp:
  case OP_ResourceSparseApplyRMSProp:
  case OP_ResourceSparseApplyCenteredRMSProp:
    return rms_prop;
  case OP_ResourceApplyFtrl:
  case OP_ResourceApplyFtrlV2:
  case OP_ResourceSparseApplyFtrl:
  case OP_ResourceSparseApplyFtrlV2:
    return ftrl;
  default:
    return gradient_descent;
  }
}

void expand_optimizer(Builder *builder, const Node *node, Value *outputs) {
  (void)outputs;
  Step step = {builder, node};
  step.gradient = input(&step, has_input(&step, "grad") ? "grad" : "delta");
  if (has_input(&step, "indices")) {
    apply_to_rows(&step, rule_of(node->op));
    return;
  }
  const Type *declared = type_item(value_type(input(&step, "var")));
  if (declared) {
    step.gradient = build_checked_shape(builder, step.gradient, &declared->shape);
  }
  rule_of(node->op)(&step);
}
