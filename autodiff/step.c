/* Runs one rule: in a reverse sweep, or on its own for forward mode. */
#include "autodiff/sweep.h"

bool step_begin(Step *step, Differentiation *differentiation, const Value *gradients) {
  step->differentiation = differentiation;
  step->gradients = gradients;
  step->gradient = gradients[0];
  return builder_check(step->builder,
                       ARENA_NEW(differentiation->scratch, &step->sums, step->source->input_count));
}

/* Zeros for a value of the source. Only a sweep knows the type of a variable's gradient. */
static Value zeros_for(const Step *step, Value value) {
  const Sweep *sweep = step->sweep;
  if (!sweep) {
    return build_zero_gradient(step->builder, value, value_dtype(value));
  }
  DType dtype = activity_dtype(sweep->activity, value);
  return sweep_zeros(sweep, value, dtype == DTYPE_INVALID ? value_dtype(value) : dtype);
}

Value step_gradient(const Step *step, int output) {
  return step->gradients[output];
}

Value step_gradient_or_zeros(const Step *step, int output) {
  Value gradient = step->gradients[output];
  return gradient.node ? gradient : zeros_for(step, node_output(step->source, output));
}

bool step_wants(const Step *step, int input) {
  return step->sums[input] != NULL;
}

void step_give(const Step *step, int input, Value gradient) {
  if (step_wants(step, input)) {
    *step->sums[input] = build_gradient_sum(step->builder, *step->sums[input], gradient);
  }
}

bool step_holds(const Step *step, int input) {
  return step_wants(step, input) && step->sums[input]->node;
}

Value step_take(const Step *step, int input) {
  if (!step_holds(step, input)) {
    return zeros_for(step, step->source->inputs[input]);
  }
  Value sum = *step->sums[input];
  *step->sums[input] = NO_VALUE;
  return sum;
}

Value step_unbroadcast(const Step *step, int input, Value gradient) {
  return step->keeps_broadcast
             ? gradient
             : build_unbroadcast(step->builder, gradient, node_inputs(step->node), input);
}

const char *step_gradient_name(const Step *step) {
  return step->differentiation->name;
}

static Status missing_rule(const Node *node) {
  Status status = status_error(CODE_UNIMPLEMENTED, "this op has no gradient, but lies on the path");
  status = node_blame(status, node);
  return status_note(status, "to treat its result as a constant, pass it through StopGradient");
}

static void run_rule(const Step *step) {
  const Node *node = step->source;
  const Rule *rule = step->differentiation->rules[step->node->op];
  if (!rule) {
    builder_check(step->builder, missing_rule(node));
  } else if (rule->whole) {
    rule->whole(step);
  } else if (rule->first && step_wants(step, 0)) {
    step_give(step, 0, rule->first(step));
  } else if (rule->each) {
    for (int i = 0; i < node->input_count; i++) {
      if (step_wants(step, i)) {
        step_give(step, i, rule->each(step, i));
      }
    }
  }
}

void step_apply_rule(const Step *step) {
  Node disguised = *step->node;
  if (builder_check(step->builder, node_rule_op(step->source, &disguised.op))) {
    Step other = *step;
    other.node = &disguised;
    other.real_node = step->node;
    run_rule(disguised.op == step->node->op ? step : &other);
  }
}
