/* A loop's condition is read as a conjunction of comparisons between a counter and a limit. */
#include "functions/analysis/induction.h"

#include <math.h>
#include <stdlib.h>

#include "functions/build/shorthands.h"

int64_t counter_step(const Function *body, int variable) {
  Value parameter = function_parameter(body, variable);
  const Node *sum = value_source(body->results[variable]).node;
  DType dtype = value_dtype(parameter);
  if ((dtype != DTYPE_INT32 && dtype != DTYPE_INT64) || value_shape(parameter)->rank != 0 ||
      (sum->op != OP_AddV2 && sum->op != OP_Add && sum->op != OP_Sub)) {
    return 0;
  }
  for (int side = 0; side < (sum->op == OP_Sub ? 1 : 2); side++) {
    const Tensor *amount = value_constant(sum->inputs[1 - side]);
    if (amount && amount->shape.rank == 0 &&
        value_equal(value_source(sum->inputs[side]), parameter)) {
      int64_t step = tensor_get_integer(amount, 0);
      return step < -INT32_MAX || step > INT32_MAX ? 0 : sum->op == OP_Sub ? -step : step;
    }
  }
  return 0;
}

bool loop_invariant(const Node *loop, Value value) {
  const Node *node = value.node;
  return node->op == OP_Const ||
         (node->op == OP_Parameter && function_forwards(loop->callees[1], node->id));
}

bool loop_counts_from_zero(const Node *loop, int variable) {
  const Tensor *start = value_constant(loop->inputs[variable]);
  return start && start->dtype == DTYPE_INT32 && counter_step(loop->callees[1], variable) == 1 &&
         start->count == 1 && tensor_get_integer(start, 0) == 0;
}

static bool read_bound(const Node *loop, const Node *test, Bound *out_bound) {
  bool is_less = test->op == OP_Less || test->op == OP_LessEqual;
  if (!is_less && test->op != OP_Greater && test->op != OP_GreaterEqual) {
    return false;
  }
  for (int side = 0; side < 2; side++) {
    const Node *counter = value_source(test->inputs[side]).node;
    Value limit = value_source(test->inputs[1 - side]);
    int64_t step = counter->op == OP_Parameter ? counter_step(loop->callees[1], counter->id) : 0;
    bool is_below_limit = is_less == (side == 0);
    if (step != 0 && (step > 0) == is_below_limit && value_shape(limit)->rank == 0 &&
        loop_invariant(loop, limit)) {
      bool includes_limit = test->op == OP_LessEqual || test->op == OP_GreaterEqual;
      *out_bound = (Bound){counter->id, step, limit, includes_limit};
      return true;
    }
  }
  return false;
}

Bounds loop_bounds(const Node *loop) {
  Bounds bounds = {0};
  const Node *unread[MOST_BOUNDS] = {value_source(loop->callees[0]->results[0]).node};
  for (int unread_count = 1; unread_count > 0;) {
    const Node *test = unread[--unread_count];
    if (test->op == OP_ToBool && type_equal(test->types, value_type(test->inputs[0]))) {
      unread[unread_count++] = value_source(test->inputs[0]).node;
    } else if (test->op == OP_LogicalAnd && bounds.count + unread_count + 2 <= MOST_BOUNDS) {
      unread[unread_count++] = value_source(test->inputs[1]).node;
      unread[unread_count++] = value_source(test->inputs[0]).node;
    } else if (read_bound(loop, test, &bounds.items[bounds.count])) {
      bounds.count++;
    } else if (!loop_invariant(loop, node_output(test, 0)) || bounds.count + unread_count == 0) {
      bounds.obstacle = bounds.obstacle ? bounds.obstacle : test;
    }
  }
  return bounds;
}

/* Whether a counter can step on from this value without wrapping, and doubles count it exactly. */
static bool counts_safely(const Tensor *value, int64_t step) {
  double highest = value->dtype == DTYPE_INT32 ? INT32_MAX : 0x1p51;
  return fabs(tensor_get_real(value, 0)) + fabs((double)step) <= highest;
}

double loop_constant_trips(const Node *loop) {
  Bounds bounds = loop_bounds(loop);
  double trips = bounds.obstacle ? -1 : INFINITY;
  for (const Bound *bound = bounds.items; bound < bounds.items + bounds.count; bound++) {
    const Node *source = bound->limit.node;
    const Tensor *start = value_constant(loop->inputs[bound->counter]);
    const Tensor *limit =
        value_constant(source->op == OP_Const ? bound->limit : loop->inputs[source->id]);
    if (!start || !limit || start->count != 1 || limit->count != 1) {
      return -1;
    }
    if (!counts_safely(start, bound->step) || !counts_safely(limit, bound->step)) {
      continue;
    }
    double steps = (tensor_get_real(limit, 0) - tensor_get_real(start, 0)) / (double)bound->step;
    trips = fmin(trips, fmax(0, bound->includes_limit ? floor(steps) + 1 : ceil(steps)));
  }
  return isinf(trips) ? -1 : trips;
}

static Value build_trips_within(Builder *builder, const Bound *bound, const Value *state) {
  const Node *source = bound->limit.node;
  Value limit = source->op == OP_Const ? build_constant(builder, value_constant(bound->limit))
                                       : state[source->id];
  limit = build_cast(builder, limit, DTYPE_INT64);
  Value counter = build_cast(builder, state[bound->counter], DTYPE_INT64);
  Value distance = bound->step > 0 ? build_subtract(builder, limit, counter)
                                   : build_subtract(builder, counter, limit);
  double stride = (double)llabs(bound->step);
  double rounding = bound->includes_limit ? stride : stride - 1;
  if (rounding > 0) {
    distance = build_add(builder, distance, build_scalar(builder, DTYPE_INT64, rounding));
  }
  if (stride == 1) {
    return distance;
  }
  return build_binary(builder, OP_FloorDiv, distance, build_scalar(builder, DTYPE_INT64, stride));
}

Value build_trips_left(Builder *builder, const Bounds *bounds, const Value *state) {
  Value trips = build_trips_within(builder, &bounds->items[0], state);
  for (int i = 1; i < bounds->count; i++) {
    Value other = build_trips_within(builder, &bounds->items[i], state);
    trips = build_binary(builder, OP_Minimum, trips, other);
  }
  return trips;
}
