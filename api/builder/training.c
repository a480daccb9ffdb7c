/* Optimizers and learning rates. The optimizers are TensorFlow's own ops. */
#include <math.h>

#include "api/builder/graph_builder.h"

/* A variable for an optimizer's memory. It belongs to the top level, wherever the optimizer is. */
static whorl_value add_memory(whorl_graph *graph, const char *owner, const char *role,
                              const Type *type, double initial) {
  GraphBuilder *builder = builder_of(graph);
  const char *name;
  if (!builder ||
      !graph_builder_check(graph, arena_format(&builder->arena, &name, "%s/%s", owner, role)) ||
      !graph_builder_check(graph,
                           graph_unique_name(builder->graph, &builder->graph->body, name, &name))) {
    return 0;
  }
  if (!shape_is_known(&type->shape)) {
    graph_builder_check(graph,
                        status_invalid("the optimizer needs the whole shape of '%s', which is %s",
                                       owner, shape_text(&type->shape).text));
    return 0;
  }
  Scope *scope = builder->scope;
  builder->scope = &builder->top;
  whorl_value element = whorl_scalar(graph, (int32_t)type->dtype, initial);
  whorl_value memory =
      whorl_variable(graph, name, whorl_fill(graph, element, type->shape.rank, type->shape.dims));
  builder->scope = scope;
  return memory;
}

/* What an optimizer knows while it builds the update of one variable. */
typedef struct {
  whorl_graph *graph;
  whorl_value variable;
  const char *name;
  const Type *type;
  whorl_value gradient;
  whorl_value rate;
  whorl_value ready; /* A node that needs every gradient. */
  whorl_value count; /* For an optimizer that counts its steps: this one's number, from 1. */
  const double *settings;
} Update;

static whorl_value memory(const Update *update, const char *role, double initial) {
  return add_memory(update->graph, update->name, role, update->type, initial);
}

static whorl_value number(const Update *update, double value) {
  return whorl_scalar(update->graph, (int32_t)update->type->dtype, value);
}

static whorl_value apply(const Update *update, Op op, Handles inputs) {
  return emit(update->graph,
              &(NodePlan){.op = op_name(op), .inputs = inputs, .controls = {&update->ready, 1}});
}

static whorl_value descend(const Update *update) {
  return apply(update, OP_ResourceApplyGradientDescent,
               HANDLES(update->variable, update->rate, update->gradient));
}

static whorl_value descend_with_momentum(const Update *update) {
  whorl_value velocity = memory(update, "Momentum", 0);
  return apply(update, OP_ResourceApplyMomentum,
               HANDLES(update->variable, velocity, update->rate, update->gradient,
                       number(update, update->settings[0])));
}

static whorl_value descend_by_adagrad(const Update *update) {
  whorl_value sum = memory(update, "Adagrad", update->settings[0]);
  return apply(update, OP_ResourceApplyAdagrad,
               HANDLES(update->variable, sum, update->rate, update->gradient));
}

static whorl_value descend_by_rmsprop(const Update *update) {
  whorl_value mean_square = memory(update, "RMSProp", 1);
  whorl_value velocity = memory(update, "RMSProp", 0);
  whorl_value decay = number(update, update->settings[0]);
  whorl_value epsilon = number(update, update->settings[1]);
  return apply(update, OP_ResourceApplyRMSProp,
               HANDLES(update->variable, mean_square, velocity, update->rate, decay,
                       number(update, 0), epsilon, update->gradient));
}

static whorl_value descend_by_adam(const Update *update) {
  whorl_graph *graph = update->graph;
  whorl_value mean = memory(update, "Adam", 0);
  whorl_value mean_square = memory(update, "Adam", 0);
  whorl_value count = whorl_cast(graph, update->count, (int32_t)update->type->dtype);
  whorl_value beta1 = number(update, update->settings[0]);
  whorl_value beta2 = number(update, update->settings[1]);
  whorl_value power1 = whorl_power(graph, beta1, count);
  whorl_value power2 = whorl_power(graph, beta2, count);
  return apply(update, OP_ResourceApplyAdam,
               HANDLES(update->variable, mean, mean_square, power1, power2, update->rate, beta1,
                       beta2, number(update, update->settings[2]), update->gradient));
}

/* A node that needs those of `values` that the scope itself computes; the rest come before it. */
static whorl_value wait_for(whorl_graph *graph, Handles values) {
  HandleArray local = {0};
  for (int i = 0; i < values.count; i++) {
    if (slot_of(graph->builder, values.items[i])->made->scope == graph->builder->scope) {
      push_handle(graph, &local, values.items[i]);
    }
  }
  return whorl_group(graph, NULL, local.items, local.count);
}

static whorl_value optimize_all(Update update, whorl_value (*build_update)(const Update *),
                                const whorl_value *variables, Handles given_gradients) {
  whorl_graph *graph = update.graph;
  Handles gradients = tensors_of(graph, given_gradients);
  DType rate_type = (DType)whorl_value_type(graph, update.rate);
  whorl_value rate =
      as_scalar(graph, update.rate, dtype_is_floating(rate_type) ? rate_type : DTYPE_FLOAT32,
                "a learning rate");
  if (!rate || !graph_builder_check(
                   graph, require_usable(graph->builder, (Handles){variables, gradients.count}))) {
    return 0;
  }
  update.ready = wait_for(graph, gradients);
  HandleArray updates = {0};
  for (int i = 0; i < gradients.count && require_fit(graph, variables[i], gradients.items[i]);
       i++) {
    update.variable = variables[i];
    update.name = slot_of(graph->builder, variables[i])->made->name;
    update.type = variable_type(graph->builder, variables[i]);
    update.gradient = gradients.items[i];
    update.rate = whorl_cast(graph, rate, (int32_t)update.type->dtype);
    push_handle(graph, &updates, build_update(&update));
  }
  return whorl_group(graph, NULL, updates.items, updates.count);
}

whorl_value whorl_gradient_descent(whorl_graph *graph, const whorl_value *variables,
                                   const whorl_value *gradients, int32_t count, whorl_value rate) {
  return optimize_all((Update){.graph = graph, .rate = rate}, descend, variables,
                      (Handles){gradients, count});
}

whorl_value whorl_momentum(whorl_graph *graph, const whorl_value *variables,
                           const whorl_value *gradients, int32_t count, whorl_value rate,
                           double momentum) {
  return optimize_all((Update){.graph = graph, .rate = rate, .settings = &momentum},
                      descend_with_momentum, variables, (Handles){gradients, count});
}

whorl_value whorl_adagrad(whorl_graph *graph, const whorl_value *variables,
                          const whorl_value *gradients, int32_t count, whorl_value rate,
                          double initial_sum) {
  return optimize_all((Update){.graph = graph, .rate = rate, .settings = &initial_sum},
                      descend_by_adagrad, variables, (Handles){gradients, count});
}

whorl_value whorl_rmsprop(whorl_graph *graph, const whorl_value *variables,
                          const whorl_value *gradients, int32_t count, whorl_value rate,
                          double decay, double epsilon) {
  const double settings[] = {decay, epsilon};
  return optimize_all((Update){.graph = graph, .rate = rate, .settings = settings},
                      descend_by_rmsprop, variables, (Handles){gradients, count});
}

whorl_value whorl_adam(whorl_graph *graph, const whorl_value *variables,
                       const whorl_value *gradients, int32_t count, whorl_value rate, double beta1,
                       double beta2, double epsilon) {
  const double settings[] = {beta1, beta2, epsilon};
  Type counter_type = type_scalar(DTYPE_INT64);
  whorl_value steps = add_memory(graph, "Adam", "steps", &counter_type, 0);
  whorl_value counted = whorl_assign_add(graph, steps, whorl_scalar(graph, WHORL_INT64, 1));
  Update update = {.graph = graph,
                   .rate = rate,
                   .count = read_after(graph, steps, HANDLES(counted)),
                   .settings = settings};
  return optimize_all(update, descend_by_adam, variables, (Handles){gradients, count});
}

/* step / period, as a float32 scalar. */
static whorl_value progress(whorl_graph *graph, whorl_value step, double period) {
  if (!isgreater(period, 0)) {
    graph_builder_check(graph, status_invalid("a decay's period must be above 0"));
  }
  step = as_scalar(graph, step, (DType)whorl_value_type(graph, step), "a decay's step");
  step = whorl_cast(graph, step, WHORL_FLOAT32);
  return whorl_divide(graph, step, whorl_scalar(graph, WHORL_FLOAT32, period));
}

static whorl_value scale(whorl_graph *graph, whorl_value x, double factor) {
  return whorl_multiply(graph, x, whorl_scalar(graph, WHORL_FLOAT32, factor));
}

whorl_value whorl_exponential_decay(whorl_graph *graph, double rate, whorl_value step,
                                    double period, double factor, int32_t staircase) {
  whorl_value exponent = progress(graph, step, period);
  if (staircase) {
    exponent = whorl_floor(graph, exponent);
  }
  return scale(graph, whorl_power(graph, whorl_scalar(graph, WHORL_FLOAT32, factor), exponent),
               rate);
}

whorl_value whorl_cosine_decay(whorl_graph *graph, double rate, whorl_value step, double period) {
  whorl_value one = whorl_scalar(graph, WHORL_FLOAT32, 1);
  whorl_value angle = scale(graph, whorl_minimum(graph, progress(graph, step, period), one), M_PI);
  return scale(graph, whorl_add(graph, whorl_cos(graph, angle), one), rate / 2);
}
