/* Building graphs: values, any op, scopes for control flow, and gradients. whorl/ops.h adds a
 * function for each common op.
 *
 * Types and shapes are checked as each op is added. The first mistake sticks to the graph: from
 * then on these functions do nothing and return 0, and whatever uses the graph reports it. So build
 * without looking, and check once.
 *
 * A loop, a branch, a map, a scan or a function is a scope: what is built between its begin and its
 * end belongs to it. It may use any value from around it, but its own values leave only as its
 * results. Inside a scope, effects happen in the order in which they were built. At the top level a
 * node runs only if a step needs it; a block puts effects in order there.
 *
 * The `name` of a node or a scope may be NULL, which picks one. Scopes take arrays of values and
 * overwrite them with what replaces them. */
#ifndef WHORL_BUILDER_H
#define WHORL_BUILDER_H

#include "whorl/session.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One output of a node, or a node that has none. It is valid as long as its graph. 0 is no value.
 */
typedef int64_t whorl_value;

/* The graph's first mistake, if any. A scope or a back edge that is still open counts as one. */
whorl_status *whorl_graph_status(const whorl_graph *graph);

/* Says where in the caller's source the nodes from now on come from, for messages. Returns `graph`,
 * so that `whorl_add(WHORL_HERE(graph), x, y)` works. */
whorl_graph *whorl_at(whorl_graph *graph, const char *file, int32_t line);
#define WHORL_HERE(graph) whorl_at((graph), __FILE__, __LINE__)

/* ---- Values ---- */

/* An input, to be fed. The rank and any size may be WHORL_UNKNOWN. */
whorl_value whorl_placeholder(whorl_graph *graph, const char *name, int32_t type, int32_t rank,
                              const int64_t *sizes);

/* Constants. whorl_integer is an int32, and whorl_scalar_like has the type of `like`. */
whorl_value whorl_constant(whorl_graph *graph, const whorl_tensor *tensor);
whorl_value whorl_literal(whorl_graph *graph, int32_t type, const char *literal);
whorl_value whorl_scalar(whorl_graph *graph, int32_t type, double value);
whorl_value whorl_scalar_like(whorl_graph *graph, whorl_value like, double value);
whorl_value whorl_integer(whorl_graph *graph, int32_t value);

/* A tensor or a node that the graph already has at its top level, such as one that was loaded. */
whorl_value whorl_find(whorl_graph *graph, const char *name);

/* Another output of the node that gives `value`. */
whorl_value whorl_output(whorl_graph *graph, whorl_value value, int32_t index);

/* How many outputs that node has. */
int32_t whorl_output_count(const whorl_graph *graph, whorl_value value);

/* The same value from a node called `name`, by which steps and files know it. */
whorl_value whorl_name(whorl_graph *graph, whorl_value value, const char *name);

/* The name by which to feed, fetch or run a value of the top level; "" after a mistake. */
const char *whorl_value_name(whorl_graph *graph, whorl_value value);

/* What is known of a value; for a variable, of its content. A rank or a size may be WHORL_UNKNOWN.
 * A negative axis counts from the end. */
int32_t whorl_value_type(const whorl_graph *graph, whorl_value value);
int32_t whorl_value_rank(const whorl_graph *graph, whorl_value value);
int64_t whorl_value_size(const whorl_graph *graph, whorl_value value, int32_t axis);

/* ---- Any op ---- */

/* Adds a node of any op that Whorl has, under TensorFlow's name for it, and gives its first output.
 * Attributes that follow from the inputs or have a default may be left out. */
whorl_value whorl_op(whorl_graph *graph, const char *op, const char *name,
                     const whorl_value *inputs, int32_t input_count);

/* The names of those ops, as a vector of strings. */
whorl_status *whorl_list_ops(whorl_tensor **out_names);

/* What an op's attribute holds: "int", "float", "bool", "type", "string", "shape", "tensor",
 * "function", or "list of ints" and so on. It is "" if there is no such attribute. */
const char *whorl_op_attr_kind(const char *op, const char *attr);

/* Each of these applies to the next whorl_op, and to no other function. */
void whorl_attr_int(whorl_graph *graph, const char *name, int64_t value);
void whorl_attr_float(whorl_graph *graph, const char *name, double value);
void whorl_attr_bool(whorl_graph *graph, const char *name, int32_t value);
void whorl_attr_type(whorl_graph *graph, const char *name, int32_t type);
void whorl_attr_string(whorl_graph *graph, const char *name, const char *value);
void whorl_attr_shape(whorl_graph *graph, const char *name, int32_t rank, const int64_t *sizes);
void whorl_attr_tensor(whorl_graph *graph, const char *name, const whorl_tensor *value);
void whorl_attr_function(whorl_graph *graph, const char *name, const char *function);

/* Turns the values that were given under `name`, any number of one kind, into one list. */
void whorl_attr_list(whorl_graph *graph, const char *name);

/* A list of integers at once. */
void whorl_attr_ints(whorl_graph *graph, const char *name, const int64_t *values, int32_t count);

/* Makes the next whorl_op run only after the node of `value`, which is of the same scope. */
void whorl_op_after(whorl_graph *graph, whorl_value value);

/* ---- Loops ---- */

/* Begins a loop over `state`, which holds the initial values and receives the loop's variables:
 *
 *   whorl_loop_begin(graph, "halving", &x, 1);
 *   whorl_loop_while(graph, whorl_greater(graph, x, limit));
 *   x = whorl_multiply(graph, x, half);
 *   whorl_loop_end(graph, &x, 1);
 *
 * A variable keeps its shape. To let sizes change, start it from whorl_relax_shape. */
void whorl_loop_begin(whorl_graph *graph, const char *name, whorl_value *state, int32_t count);

/* Ends the loop's condition, which is a bool with one element, and begins its body. */
void whorl_loop_while(whorl_graph *graph, whorl_value condition);

/* Begins the body of a loop that goes round `trips` times. Returns its counter, which starts at 0.
 */
whorl_value whorl_for_begin(whorl_graph *graph, const char *name, whorl_value trips,
                            whorl_value *state, int32_t count);

/* Ends either loop. `state` holds the next values and receives the final ones. Like every scope's
 * end, it returns the scope's node, which a step can run for its effects. */
whorl_value whorl_loop_end(whorl_graph *graph, whorl_value *state, int32_t count);

/* `value`, of which the builder knows only this shape from now on. */
whorl_value whorl_relax_shape(whorl_graph *graph, whorl_value value, int32_t rank,
                              const int64_t *sizes);

/* Begins a loop along the first axis of `sequences`, which are equally long and receive their
 * elements. Returns the index. The iterations run in parallel where they are independent. */
whorl_value whorl_map_begin(whorl_graph *graph, const char *name, whorl_value *sequences,
                            int32_t count);

/* `results` holds one iteration's values, and receives those of all, stacked. */
whorl_value whorl_map_end(whorl_graph *graph, whorl_value *results, int32_t count);

/* A map that also carries `state` as a loop does. */
whorl_value whorl_scan_begin(whorl_graph *graph, const char *name, whorl_value *state,
                             int32_t state_count, whorl_value *sequences, int32_t sequence_count);
whorl_value whorl_scan_end(whorl_graph *graph, whorl_value *state, int32_t state_count,
                           whorl_value *results, int32_t result_count);

/* ---- Branches ---- */

/* Only the arm that is chosen runs. Each arm ends by giving its results, the same number of the
 * same types; the last call overwrites them with the branch's. With no results, whorl_else may be
 * left out. The condition is a bool with one element. */
void whorl_if_begin(whorl_graph *graph, const char *name, whorl_value condition);
void whorl_else(whorl_graph *graph, const whorl_value *results, int32_t count);
whorl_value whorl_if_end(whorl_graph *graph, whorl_value *results, int32_t count);

/* The same for any number of arms, chosen by an int32. An index out of range picks the last. */
void whorl_case_begin(whorl_graph *graph, const char *name, whorl_value index);
void whorl_case_next(whorl_graph *graph, const whorl_value *results, int32_t count);
whorl_value whorl_case_end(whorl_graph *graph, whorl_value *results, int32_t count);

/* ---- Functions ---- */

/* Begins a function called `name`. Wherever it is begun, it sees only the top level's values. */
void whorl_function_begin(whorl_graph *graph, const char *name);
whorl_value whorl_parameter(whorl_graph *graph, int32_t type, int32_t rank, const int64_t *sizes);

/* Declares the next result. Only a function that is called before its end, by recursion, must. */
void whorl_declare_result(whorl_graph *graph, int32_t type, int32_t rank, const int64_t *sizes);

void whorl_function_end(whorl_graph *graph, const whorl_value *results, int32_t count);

/* Calls a function that was built or loaded. Gives its first result; whorl_output gives the rest.
 */
whorl_value whorl_call(whorl_graph *graph, const char *function, const whorl_value *arguments,
                       int32_t count);

/* Builds what another graph computes for `outputs` when its `inputs` are `arguments`. The names are
 * those that a step of `model` takes. Its variables become constants with their present values. */
void whorl_call_model(whorl_graph *graph, whorl_session *model, const char *const *inputs,
                      const whorl_value *arguments, int32_t input_count, const char *const *outputs,
                      int32_t output_count, whorl_value *out_values);

/* ---- Effects at the top level ---- */

/* Effects between these two happen in order. The values stay usable afterwards. The end returns a
 * node that does all of the effects. */
void whorl_block_begin(whorl_graph *graph);
whorl_value whorl_block_end(whorl_graph *graph, const char *name);

/* A node that needs all of `values`, in any order. */
whorl_value whorl_group(whorl_graph *graph, const char *name, const whorl_value *values,
                        int32_t count);

/* ---- Gradients ---- */

/* The gradient of the sum of the elements of `of` with respect to a floating value or a variable.
 * Inside a scope, `wrt` and the path to `of` may lie around it; that part is computed again, so it
 * can have no effects. The variables of a loop count as independent. */
whorl_value whorl_gradient(whorl_graph *graph, whorl_value of, whorl_value wrt);

/* Several at once, from one backward pass. `seeds` and `remat` are as in whorl_graph_add_gradients.
 */
void whorl_gradients(whorl_graph *graph, const whorl_value *of, const whorl_value *seeds,
                     int32_t of_count, const whorl_value *wrt, int32_t wrt_count, int32_t remat,
                     whorl_value *out_gradients);

/* The same, with `checkpoints` as in whorl_graph_add_checkpointed_gradients. */
void whorl_checkpointed_gradients(whorl_graph *graph, const whorl_value *of,
                                  const whorl_value *seeds, int32_t of_count,
                                  const whorl_value *wrt, int32_t wrt_count, int32_t checkpoints,
                                  whorl_value *out_gradients);

/* Forward mode: how fast `of` changes as `wrt` moves along `tangent`, which has its type and shape.
 * The tangent of a gradient is the product of the Hessian and a vector. */
whorl_value whorl_tangent(whorl_graph *graph, whorl_value of, whorl_value wrt, whorl_value tangent);

/* The same for each of `of`, as all of `wrt` move at once. */
void whorl_tangents(whorl_graph *graph, const whorl_value *of, int32_t of_count,
                    const whorl_value *wrt, const whorl_value *tangents, int32_t wrt_count,
                    whorl_value *out_tangents);

/* The derivative of each element of `of` by each element of `wrt`, in the shape of the one and then
 * of the other. `mode` is a WHORL_MODE_ constant. */
whorl_value whorl_jacobian(whorl_graph *graph, whorl_value of, whorl_value wrt, int32_t mode);

/* Several from one sweep. The block for of[i] and wrt[j] is out_blocks[i * wrt_count + j]. */
void whorl_jacobians(whorl_graph *graph, const whorl_value *of, int32_t of_count,
                     const whorl_value *wrt, int32_t wrt_count, int32_t mode,
                     whorl_value *out_blocks);

/* The Jacobian of whorl_gradient(graph, of, wrt). */
whorl_value whorl_hessian(whorl_graph *graph, whorl_value of, whorl_value wrt);

/* ---- Batching ---- */

/* `of` as it is for each row of `batch` in the place of `over`, stacked. Build `of` for one row,
 * from a value of the same scope that stands for it: an input, which then needs no feed, or
 * batch[0]. */
whorl_value whorl_vmap(whorl_graph *graph, whorl_value of, whorl_value over, whorl_value batch);

/* The same for each of `of`, with a batch for each of `over`. All have the same number of rows. */
void whorl_vmaps(whorl_graph *graph, const whorl_value *of, int32_t of_count,
                 const whorl_value *over, const whorl_value *batches, int32_t over_count,
                 whorl_value *out_batches);

/* Gives a function a custom gradient, which every derivative through its calls then uses. That is a
 * function of its arguments and then of the gradient of each result, which gives the gradient of
 * each argument; whorl_zeros_like stands for none. Both have ended, and use no value from around
 * them. Forward mode takes the gradient to be linear in what it is given, and transposes it. */
void whorl_function_gradient(whorl_graph *graph, const char *function, const char *gradient);

/* ---- Implicit gradients ----
 *
 * These scopes give a solution whose derivatives, in either mode and of any order, are those of the
 * exact solution by the values that the scope uses from around it. They keep nothing of the
 * iterations that found it. A derivative solves a linear system to the relative `tolerance`, and
 * the step fails if `max_iterations` are not enough. The scope runs many times, so it should have
 * no effects. Each end returns the first value of the solution. */

/* Repeats the scope until it changes `state` by less than the tolerance, or else fails the step.
 * `state` holds the first guess and receives the variables; at the end it holds their next values
 * and receives the fixed point. */
void whorl_fixed_point_begin(whorl_graph *graph, const char *name, whorl_value *state,
                             int32_t count);
whorl_value whorl_fixed_point_end(whorl_graph *graph, whorl_value *state, int32_t count,
                                  double tolerance, int32_t max_iterations);

/* For a root that was found by any means, such as a loop of Newton steps. `unknowns` holds it and
 * receives the variables of the equations. `residuals` holds a value shaped like each, which is
 * zero at the root, and receives the root. */
void whorl_root_begin(whorl_graph *graph, const char *name, whorl_value *unknowns, int32_t count);
whorl_value whorl_root_end(whorl_graph *graph, whorl_value *residuals, int32_t count,
                           double tolerance, int32_t max_iterations);

/* ---- TensorFlow 1's primitives, for loops and branches wired by hand at the top level ----
 *
 * An op's inputs must all be in one frame; only constants are brought into a frame as needed. */

/* Brings a value into the loop called `frame`: for its first iteration, or if constant for all. */
whorl_value whorl_enter(whorl_graph *graph, whorl_value value, const char *frame,
                        int32_t is_constant);

/* The Merge that heads a loop's variable. It must be given its back edge before the graph is used.
 */
whorl_value whorl_loop_merge(whorl_graph *graph, whorl_value entered);
void whorl_back_edge(whorl_graph *graph, whorl_value merge, whorl_value next_iteration);

/* The Merge that joins a branch: whichever of `values` is live. */
whorl_value whorl_merge(whorl_graph *graph, const whorl_value *values, int32_t count);

/* Sends `value` to one side and leaves the other dead. Either `out_` argument may be NULL. */
void whorl_switch(whorl_graph *graph, whorl_value value, whorl_value condition,
                  whorl_value *out_if_false, whorl_value *out_if_true);

whorl_value whorl_loop_cond(whorl_graph *graph, whorl_value condition);
whorl_value whorl_next_iteration(whorl_graph *graph, whorl_value value);
whorl_value whorl_exit(whorl_graph *graph, whorl_value value);

#ifdef __cplusplus
}
#endif

#endif
