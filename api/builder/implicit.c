/* Implicit gradients, made of ordinary functions with registered gradients.
 *
 * The scope becomes a function R(x, p) of the unknowns and of all that it captured. A solution
 * passes through an identity whose gradient is that of the implicit function theorem: with J the
 * Jacobian of R by x, it solves J' w = g, and pulls -w back to p. The gradient of that solve is a
 * solve with J, and the other way round. These few functions are thus closed under differentiation,
 * to any order, and forward mode gets their transposes. */
#include "api/builder/graph_builder.h"
#include "functions/graph/node_name.h"
#include "whorl/ops.h"

typedef struct {
  whorl_graph *graph;
  const Scope *residual;
  int count; /* Of the unknowns, which come first among its parameters. */
  int width; /* Of all its parameters. */
  double tolerance;
  int max_iterations;
  const Scope *solution;
  const Scope *solvers[2]; /* By whether they solve with the transpose. */
} System;

/* Arrays of values live as long as the graph. After a failure they are NULL, which is checked only
 * where one is indexed. */
static whorl_value *new_values(const System *system, int count) {
  GraphBuilder *builder = builder_of(system->graph);
  whorl_value *values = NULL;
  return builder && graph_builder_check(system->graph, ARENA_NEW(&builder->arena, &values, count))
             ? values
             : NULL;
}

/* Calls `function` on a point, which is a value for each parameter of R, and on any `vector`. */
static whorl_value *call(const System *system, const Scope *function, const whorl_value *point,
                         const whorl_value *vector) {
  whorl_value *values = new_values(system, system->width + system->count);
  if (values) {
    memcpy(values, point, sizeof *values * system->width);
    memcpy(values + system->width, vector ? vector : point, sizeof *values * system->count);
    int count = system->width + (vector ? system->count : 0);
    spread_outputs(whorl_call(system->graph, function->name, values, count), values, system->count);
  }
  return values;
}

/* Begins a function of a point and of so many vectors, which are shaped like the unknowns. */
static whorl_value *begin_helper(const System *system, const char *role, int vectors) {
  whorl_graph *graph = system->graph;
  int count = system->width + vectors * system->count;
  whorl_value *parameters = new_values(system, count);
  const char *name;
  if (!parameters || !graph_builder_check(graph, invent_name(graph->builder, role, &name))) {
    return NULL;
  }
  whorl_function_begin(graph, name);
  for (int i = 0; i < count && !graph->status; i++) {
    int model = i < system->width ? i : (i - system->width) % system->count;
    Type type = *handle_type(graph->builder, system->residual->parameters.items[model]);
    graph_builder_check(graph, scope_add_parameter(graph->builder, &type, &parameters[i]));
  }
  return graph->status ? NULL : parameters;
}

static const Scope *end_helper(const System *system, const whorl_value *results, int count) {
  const Scope *scope = system->graph->builder->scope;
  whorl_function_end(system->graph, results, count);
  return scope;
}

/* The same point under new names, so that derivatives by it are partial ones. */
static whorl_value *detach(const System *system, const whorl_value *point) {
  whorl_value *copy = new_values(system, system->width);
  for (int i = 0; copy && i < system->width; i++) {
    copy[i] = emit(system->graph, &(NodePlan){.op = "Identity", .inputs = {&point[i], 1}});
  }
  return copy;
}

/* J v, or J' v, at a point that is detached. */
static whorl_value *product(const System *system, bool transposes, const whorl_value *point,
                            const whorl_value *v) {
  whorl_value *r = call(system, system->residual, point, NULL);
  whorl_value *result = new_values(system, system->count);
  if (transposes) {
    whorl_gradients(system->graph, r, v, system->count, point, system->count, 0, result);
  } else {
    whorl_tangents(system->graph, r, system->count, point, v, system->count, result);
  }
  return result;
}

/* The squared length of a vector, as a float64. */
static whorl_value squared_norm(const System *system, const whorl_value *v) {
  whorl_graph *graph = system->graph;
  whorl_value sum = whorl_scalar(graph, WHORL_FLOAT64, 0);
  for (int i = 0; v && i < system->count; i++) {
    whorl_value squares = whorl_square(graph, whorl_cast(graph, v[i], WHORL_FLOAT64));
    sum = whorl_add(graph, sum, whorl_sum(graph, squares, WHORL_ALL_AXES));
  }
  return sum;
}

/* out = x + factor y. */
static void add_scaled(const System *system, whorl_value *out, const whorl_value *x,
                       whorl_value factor, const whorl_value *y) {
  whorl_graph *graph = system->graph;
  for (int i = 0; !graph->status && i < system->count; i++) {
    whorl_value scale = whorl_cast(graph, factor, whorl_value_type(graph, y[i]));
    out[i] = whorl_add(graph, x[i], whorl_multiply(graph, scale, y[i]));
  }
}

/* The greatest magnitude in a vector, as a float64. */
static whorl_value largest(const System *system, const whorl_value *v) {
  whorl_graph *graph = system->graph;
  whorl_value most = whorl_scalar(graph, WHORL_FLOAT64, 0);
  for (int i = 0; v && i < system->count; i++) {
    whorl_value own = whorl_max(graph, whorl_abs(graph, v[i]), WHORL_ALL_AXES);
    most = whorl_maximum(graph, most, whorl_cast(graph, own, WHORL_FLOAT64));
  }
  return most;
}

static whorl_value quotient(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_DivNoNan, HANDLES(x, y), NO_ATTRS);
}

/* Replaces `v` by op(v, factor), worked out in float64, which the factor may need. */
static void rescale(const System *system, whorl_value *v, Op op, whorl_value factor) {
  whorl_graph *graph = system->graph;
  for (int i = 0; !graph->status && i < system->count; i++) {
    whorl_value wide =
        compute(graph, op, HANDLES(whorl_cast(graph, v[i], WHORL_FLOAT64), factor), NO_ATTRS);
    v[i] = whorl_cast(graph, wide, whorl_value_type(graph, v[i]));
  }
}

/* The square of the tolerance times `size`. */
static whorl_value allowance(const System *system, whorl_value size) {
  double square = system->tolerance * system->tolerance;
  return whorl_multiply(system->graph, size, whorl_scalar(system->graph, WHORL_FLOAT64, square));
}

/* Ends the condition of a loop that goes on while `is_far`. Gives the next count of its trips. */
static whorl_value iterate_while(const System *system, whorl_value is_far, whorl_value trips) {
  whorl_graph *graph = system->graph;
  whorl_value has_time = whorl_less(graph, trips, whorl_integer(graph, system->max_iterations));
  whorl_loop_while(graph, whorl_logical_and(graph, is_far, has_time));
  return whorl_add(graph, trips, whorl_integer(graph, 1));
}

/* Makes `values` fail to compute if `is_far`. */
static void require_convergence(const System *system, whorl_value is_far, const char *subject,
                                whorl_value *values) {
  whorl_graph *graph = system->graph;
  const char *message = "";
  graph_builder_check(graph, arena_format(&graph->builder->arena, &message,
                                          "%s '%s' did not converge to %g in %d iterations",
                                          subject, system->residual->name, system->tolerance,
                                          system->max_iterations));
  whorl_value holds = whorl_logical_not(graph, is_far);
  whorl_value check =
      emit(graph, &(NodePlan){.op = "Assert",
                              .inputs = HANDLES(holds, string_constant(graph, message)),
                              .is_unordered = true});
  for (int i = 0; i < system->count; i++) {
    values[i] = emit(
        graph, &(NodePlan){.op = "Identity", .inputs = {&values[i], 1}, .controls = {&check, 1}});
  }
}

/* Solves A v = b by conjugate gradients on the normal equations. That needs only products, holds
 * three vectors, and converges for any A that is not singular. The method squares b once and A
 * twice, so both are first brought near 1: b by its size, and A by the gain of its first product.
 */
static const Scope *define_solver(const System *system, bool transposes) {
  whorl_graph *graph = system->graph;
  int n = system->count;
  whorl_value *point = begin_helper(system, "implicit_solve", 1);
  whorl_value *state = new_values(system, 3 * n + 4);
  if (!state) {
    return NULL;
  }
  whorl_value *v = state, *r = v + n, *direction = r + n;
  whorl_value *error = direction + n, *slope = error + 1, *gain = slope + 1, *trips = gain + 1;
  for (int i = 0; i < n; i++) {
    r[i] = point[system->width + i];
    v[i] = direction[i] = whorl_zeros_like(graph, r[i]);
  }
  whorl_value size = largest(system, r);
  rescale(system, r, OP_DivNoNan, size);
  *error = squared_norm(system, r);
  *slope = *gain = whorl_scalar(graph, WHORL_FLOAT64, 0);
  *trips = whorl_integer(graph, 0);
  whorl_value allowed = allowance(system, *error);

  whorl_loop_begin(graph, NULL, state, 3 * n + 4);
  *trips = iterate_while(system, whorl_greater(graph, *error, allowed), *trips);
  const whorl_value *here = detach(system, point);
  whorl_value *descent = product(system, !transposes, here, r);
  whorl_value is_first = whorl_equal(graph, *trips, whorl_integer(graph, 1));
  *gain = compute(graph, OP_SelectV2, HANDLES(is_first, largest(system, descent), *gain), NO_ATTRS);
  rescale(system, descent, OP_DivNoNan, *gain);
  whorl_value steepness = squared_norm(system, descent);
  add_scaled(system, direction, descent, quotient(graph, steepness, *slope), direction);
  whorl_value *image = product(system, transposes, here, direction);
  rescale(system, image, OP_DivNoNan, *gain);
  whorl_value step = quotient(graph, steepness, squared_norm(system, image));
  add_scaled(system, v, v, step, direction);
  add_scaled(system, r, r, whorl_negate(graph, step), image);
  *error = squared_norm(system, r);
  *slope = steepness;
  whorl_loop_end(graph, state, 3 * n + 4);
  rescale(system, v, OP_Mul, quotient(graph, size, *gain));

  /* An error that is not finite ends the loop too, and `v` must not then pass for an answer. */
  whorl_value zero_or_nan = whorl_subtract(graph, *error, *error);
  add_scaled(system, v, v, zero_or_nan, v);
  require_convergence(system, whorl_greater(graph, *error, allowed),
                      "the linear solve for the derivative of", v);
  return end_helper(system, v, n);
}

/* Minus the gradient of `of`, weighted by `seeds`, by each value of `point` from `first` on. The
 * others, and those that have none, get the ZerosLike that stands for no gradient. */
static whorl_value *pull_back(const System *system, const whorl_value *of, const whorl_value *seeds,
                              const whorl_value *point, int first) {
  whorl_graph *graph = system->graph;
  whorl_value *results = new_values(system, system->width + system->count);
  whorl_value *wrt = new_values(system, system->width);
  int count = 0;
  for (int i = 0; wrt && i < system->width; i++) {
    DType dtype = (DType)whorl_value_type(graph, point[i]);
    if (i >= first && (dtype_is_floating(dtype) || dtype_is_complex(dtype))) {
      wrt[count++] = point[i];
    } else {
      bool is_handle = handle_type(graph->builder, point[i])->dtype == DTYPE_RESOURCE;
      results[i] = compute(graph, OP_ZerosLike, HANDLES(point[is_handle ? 0 : i]), NO_ATTRS);
    }
  }
  if (count > 0) {
    whorl_gradients(graph, of, seeds, system->count, wrt, count, 0, wrt);
  }
  for (int i = 0; !graph->status && i < system->width; i++) {
    results[i] = results[i] ? results[i] : whorl_negate(graph, *wrt++);
  }
  return graph->status ? NULL : results;
}

static void end_gradient(const System *system, const Scope *of, const whorl_value *results,
                         int count) {
  const Scope *gradient = end_helper(system, results, count);
  if (!system->graph->status) {
    whorl_function_gradient(system->graph, of->name, gradient->name);
  }
}

/* For v = A^-1 b and u = A'^-1 g, the gradient of b is u, and that of the point is -d(u' A v). */
static void define_solver_gradient(const System *system, bool transposes) {
  const whorl_value *point = begin_helper(system, "implicit_solve_gradient", 2);
  if (!point) {
    return;
  }
  const whorl_value *b = point + system->width;
  const whorl_value *v = call(system, system->solvers[transposes], point, b);
  const whorl_value *u = call(system, system->solvers[!transposes], point, b + system->count);
  const whorl_value *here = detach(system, point);
  const whorl_value *image = product(system, false, here, transposes ? u : v);
  whorl_value *results = pull_back(system, image, transposes ? v : u, here, 0);
  if (results) {
    memcpy(results + system->width, u, sizeof *u * system->count);
  }
  end_gradient(system, system->solvers[transposes], results, system->width + system->count);
}

/* The solution passes through its function again, so that higher derivatives see it move. */
static void define_solution_gradient(const System *system) {
  whorl_value *point = begin_helper(system, "implicit_solution_gradient", 1);
  const whorl_value *solution = call(system, system->solution, point, NULL);
  if (!solution) {
    return;
  }
  memcpy(point, solution, sizeof *point * system->count);
  const whorl_value *w = call(system, system->solvers[true], point, point + system->width);
  const whorl_value *here = detach(system, point);
  const whorl_value *r = call(system, system->residual, here, NULL);
  end_gradient(system, system->solution, pull_back(system, r, w, here, system->count),
               system->width);
}

static void define_helpers(System *system) {
  system->solution =
      end_helper(system, begin_helper(system, "implicit_solution", 0), system->count);
  system->solvers[false] = define_solver(system, false);
  system->solvers[true] = define_solver(system, true);
  define_solver_gradient(system, false);
  define_solver_gradient(system, true);
  define_solution_gradient(system);
}

/* Replaces the unknowns of `point` by x + R(x) until that changes them little. */
static void find_fixed_point(const System *system, whorl_value *point) {
  whorl_graph *graph = system->graph;
  int n = system->count;
  whorl_value *state = new_values(system, n + 2);
  if (!state) {
    return;
  }
  whorl_value *is_far = state + n, *trips = is_far + 1;
  memcpy(state, point, sizeof *state * n);
  *is_far = whorl_scalar(graph, WHORL_BOOL, 1);
  *trips = whorl_integer(graph, 0);
  whorl_loop_begin(graph, NULL, state, n + 2);
  *trips = iterate_while(system, *is_far, *trips);
  memcpy(point, state, sizeof *state * n);
  const whorl_value *change = call(system, system->residual, point, NULL);
  whorl_value one = whorl_scalar(graph, WHORL_FLOAT64, 1);
  add_scaled(system, state, state, one, change);
  /* A difference, so that two infinities do not count as near. */
  whorl_value allowed = allowance(system, whorl_add(graph, one, squared_norm(system, state)));
  whorl_value margin = whorl_subtract(graph, allowed, squared_norm(system, change));
  whorl_value is_finite = compute(graph, OP_IsFinite, HANDLES(margin), NO_ATTRS);
  whorl_value is_near = whorl_greater_equal(graph, margin, whorl_scalar_like(graph, margin, 0));
  *is_far = whorl_logical_not(graph, whorl_logical_and(graph, is_finite, is_near));
  whorl_loop_end(graph, state, n + 2);
  require_convergence(system, *is_far, "the fixed point", state);
  memcpy(point, state, sizeof *state * n);
}

static Status begin_scope(GraphBuilder *builder, const char *name, Handles given,
                          whorl_value *unknowns) {
  if (given.count == 0) {
    return status_invalid("a fixed point or a root needs an unknown");
  }
  TRY(name ? node_name_check(name) : STATUS_OK);
  TRY(invent_function_name(builder, name ? name : "implicit", "residual", &name));
  TRY(scope_begin(builder, SCOPE_FUNCTION, name, given));
  Scope *scope = builder->scope;
  scope->parent = scope->previous;
  for (int i = 0; i < given.count; i++) {
    Type type = *handle_type(builder, given.items[i]);
    if (!dtype_is_floating(type.dtype)) {
      return status_invalid("the unknown %s is not floating", handle_text(builder, given.items[i]));
    }
    TRY(scope_add_parameter(builder, &type, &unknowns[i]));
    TRY(ARRAY_PUSH(&builder->arena, &scope->results, type));
  }
  return table_set(&builder->arena, &builder->functions, bytes_of_string(scope->name), scope);
}

void whorl_root_begin(whorl_graph *graph, const char *name, whorl_value *unknowns, int32_t count) {
  Handles given = tensors_of(graph, (Handles){unknowns, count});
  GraphBuilder *builder = builder_of(graph);
  if (!builder || !graph_builder_check(graph, begin_scope(builder, name, given, unknowns))) {
    spread_outputs(0, unknowns, count);
  }
}

void whorl_fixed_point_begin(whorl_graph *graph, const char *name, whorl_value *state,
                             int32_t count) {
  whorl_root_begin(graph, name, state, count);
}

static Status check_end(GraphBuilder *builder, const System *system, Handles values) {
  const Scope *scope = builder->scope;
  if (scope->kind != SCOPE_FUNCTION || scope->operands.count == 0) {
    return status_error(CODE_FAILED_PRECONDITION, "no fixed point or root ends in %s",
                        scope_text(builder, scope));
  }
  if (values.count != scope->operands.count || values.count != scope->parameters.count) {
    return status_invalid("it began with %d unknowns, but ends with %d values",
                          scope->operands.count, values.count);
  }
  if (!(system->tolerance > 0) || system->max_iterations <= 0) {
    return status_invalid("the tolerance and the number of iterations must be positive");
  }
  return require_tensors(builder, values);
}

/* Makes parameters of the captures. Gives the point at which the scope was begun. */
static Status close_scope(GraphBuilder *builder, HandleArray *point) {
  Scope *scope = builder->scope;
  TRY(scopes_bind_captures(builder));
  for (int i = 0; i < scope->operands.count; i++) {
    TRY(ARRAY_PUSH(&builder->arena, point, scope->operands.items[i]));
  }
  for (int i = 0; i < scope->captures.count; i++) {
    whorl_value capture = scope->captures.items[i];
    if (handle_type(builder, capture)->dtype == DTYPE_VARIANT) {
      return status_error(CODE_UNIMPLEMENTED,
                          "a fixed point or a root cannot use the list %s from "
                          "around it; stack it first",
                          handle_text(builder, capture));
    }
    TRY(ARRAY_PUSH(&builder->arena, point, capture));
    TRY(ARRAY_PUSH(&builder->arena, &scope->parameters, capture));
  }
  scope->captures.count = 0;
  return STATUS_OK;
}

static whorl_value end_scope(System system, bool iterates, whorl_value *values) {
  whorl_graph *graph = system.graph;
  GraphBuilder *builder = builder_of(graph);
  HandleArray point = {0};
  if (builder &&
      graph_builder_check(graph, check_end(builder, &system, (Handles){values, system.count}))) {
    system.residual = builder->scope;
    for (int i = 0; i < system.count; i++) {
      values[i] = iterates ? whorl_subtract(graph, values[i], system.residual->parameters.items[i])
                           : whorl_name(graph, tensor_of(graph, values[i]), NULL);
    }
    graph_builder_check(graph, close_scope(builder, &point));
    whorl_function_end(graph, values, system.count);
  }
  system.width = point.count;
  if (builder_of(graph)) {
    define_helpers(&system);
  }
  if (iterates) {
    find_fixed_point(&system, point.items);
  }
  const whorl_value *solution = call(&system, system.solution, point.items, NULL);
  whorl_value first = solution ? solution[0] : 0;
  spread_outputs(first, values, system.count);
  return first;
}

whorl_value whorl_root_end(whorl_graph *graph, whorl_value *residuals, int32_t count,
                           double tolerance, int32_t max_iterations) {
  System system = {graph, NULL, count, .tolerance = tolerance, .max_iterations = max_iterations};
  return end_scope(system, false, residuals);
}

whorl_value whorl_fixed_point_end(whorl_graph *graph, whorl_value *state, int32_t count,
                                  double tolerance, int32_t max_iterations) {
  System system = {graph, NULL, count, .tolerance = tolerance, .max_iterations = max_iterations};
  return end_scope(system, true, state);
}
