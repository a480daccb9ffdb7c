/* A function for each common op, and variables with their optimizers. whorl_op builds the rest.
 *
 * The ops mean what they do in TensorFlow. An axis may be negative, to count from the end. Where a
 * variable is given in place of a tensor, it is read at that point. */
#ifndef WHORL_OPS_H
#define WHORL_OPS_H

#include "whorl/builder.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Element by element, with NumPy's broadcasting ---- */

whorl_value whorl_add(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_subtract(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_multiply(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_divide(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_floor_divide(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_modulo(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_power(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_maximum(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_minimum(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_equal(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_not_equal(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_less(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_less_equal(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_greater(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_greater_equal(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_logical_and(whorl_graph *graph, whorl_value x, whorl_value y);
whorl_value whorl_logical_or(whorl_graph *graph, whorl_value x, whorl_value y);

whorl_value whorl_logical_not(whorl_graph *graph, whorl_value x);
whorl_value whorl_negate(whorl_graph *graph, whorl_value x);
whorl_value whorl_abs(whorl_graph *graph, whorl_value x);
whorl_value whorl_floor(whorl_graph *graph, whorl_value x);
whorl_value whorl_square(whorl_graph *graph, whorl_value x);
whorl_value whorl_sqrt(whorl_graph *graph, whorl_value x);
whorl_value whorl_exp(whorl_graph *graph, whorl_value x);
whorl_value whorl_log(whorl_graph *graph, whorl_value x);
whorl_value whorl_sin(whorl_graph *graph, whorl_value x);
whorl_value whorl_cos(whorl_graph *graph, whorl_value x);
whorl_value whorl_tanh(whorl_graph *graph, whorl_value x);
whorl_value whorl_sigmoid(whorl_graph *graph, whorl_value x);
whorl_value whorl_relu(whorl_graph *graph, whorl_value x);
whorl_value whorl_stop_gradient(whorl_graph *graph, whorl_value x);

whorl_value whorl_select(whorl_graph *graph, whorl_value condition, whorl_value if_true,
                         whorl_value if_false);
whorl_value whorl_cast(whorl_graph *graph, whorl_value x, int32_t type);

/* ---- Reductions, along one axis or WHORL_ALL_AXES ---- */

enum { WHORL_ALL_AXES = 0x7fffffff };

whorl_value whorl_sum(whorl_graph *graph, whorl_value x, int32_t axis);
whorl_value whorl_mean(whorl_graph *graph, whorl_value x, int32_t axis);
whorl_value whorl_max(whorl_graph *graph, whorl_value x, int32_t axis);
whorl_value whorl_min(whorl_graph *graph, whorl_value x, int32_t axis);
whorl_value whorl_argmax(whorl_graph *graph, whorl_value x, int32_t axis); /* As an int32. */

/* ---- Shapes and indices ---- */

whorl_value whorl_shape(whorl_graph *graph, whorl_value x);
whorl_value whorl_size(whorl_graph *graph, whorl_value x);
whorl_value whorl_zeros_like(whorl_graph *graph, whorl_value x);

/* One of `sizes` may be -1, for whatever is left. */
whorl_value whorl_reshape(whorl_graph *graph, whorl_value x, int32_t rank, const int64_t *sizes);
whorl_value whorl_transpose(whorl_graph *graph, whorl_value x, int32_t rank, const int64_t *axes);
whorl_value whorl_fill(whorl_graph *graph, whorl_value scalar, int32_t rank, const int64_t *sizes);

/* 0, 1, ... up to but not including `limit`. */
whorl_value whorl_range(whorl_graph *graph, whorl_value limit);

whorl_value whorl_concat(whorl_graph *graph, const whorl_value *parts, int32_t count, int32_t axis);
whorl_value whorl_stack(whorl_graph *graph, const whorl_value *parts, int32_t count, int32_t axis);
whorl_value whorl_gather(whorl_graph *graph, whorl_value x, whorl_value indices, int32_t axis);

/* ---- Networks ---- */

/* The product of matrices, or of batches of them. */
whorl_value whorl_matmul(whorl_graph *graph, whorl_value x, whorl_value y);

/* These work along the last axis. `labels` holds one class for each row of `logits`. */
whorl_value whorl_softmax(whorl_graph *graph, whorl_value logits);
whorl_value whorl_cross_entropy(whorl_graph *graph, whorl_value logits, whorl_value labels);

/* Images are [batch, height, width, channels], and a filter is [height, width, in, out].
 * `padding` is "SAME" or "VALID". */
whorl_value whorl_conv2d(whorl_graph *graph, whorl_value images, whorl_value filter, int32_t stride,
                         const char *padding);
whorl_value whorl_max_pool(whorl_graph *graph, whorl_value images, int32_t window, int32_t stride,
                           const char *padding);

/* Numbers in [0, 1), or of mean 0 and deviation 1. A seed of 0 makes them unpredictable. */
whorl_value whorl_random_uniform(whorl_graph *graph, int32_t type, int32_t rank,
                                 const int64_t *sizes, int64_t seed);
whorl_value whorl_random_normal(whorl_graph *graph, int32_t type, int32_t rank,
                                const int64_t *sizes, int64_t seed);

/* The same, but a function of two integer scalars alone, such as a path's number and a step's. They
 * have no stream to advance, so a map that draws them stays parallel, and a loop can be run again.
 * The numbers are those of TensorFlow's stateless ops for the seed [key, counter]. */
whorl_value whorl_keyed_uniform(whorl_graph *graph, int32_t type, int32_t rank,
                                const int64_t *sizes, whorl_value key, whorl_value counter);
whorl_value whorl_keyed_normal(whorl_graph *graph, int32_t type, int32_t rank, const int64_t *sizes,
                               whorl_value key, whorl_value counter);

/* ---- Reports. Each returns its node. ---- */

/* Writes a line to the session's output, with one of `values` in place of each "{}". */
whorl_value whorl_print(whorl_graph *graph, const char *format, const whorl_value *values,
                        int32_t count);

/* Fails the run with `message` unless the condition, a bool with one element, holds. */
whorl_value whorl_assert(whorl_graph *graph, whorl_value condition, const char *message);

/* ---- Variables ---- */

/* A variable of the top level. A session sets it to `initial`, which must need no feed, before it
 * runs its next step. It keeps the shape that is known of that value. */
whorl_value whorl_variable(whorl_graph *graph, const char *name, whorl_value initial);

/* A node that sets every variable so far to its initial value, for those who run a saved graph. */
whorl_value whorl_initializer(whorl_graph *graph, const char *name);

whorl_value whorl_read(whorl_graph *graph, whorl_value variable);

/* Each returns its node. */
whorl_value whorl_assign(whorl_graph *graph, whorl_value variable, whorl_value value);
whorl_value whorl_assign_add(whorl_graph *graph, whorl_value variable, whorl_value value);

/* ---- Training ----
 *
 * An optimizer moves each of `variables` against its gradient, once all of `gradients` are known,
 * and returns a node that does so. `rate` is a floating scalar. Each call makes variables of its
 * own for what it must remember. */

whorl_value whorl_gradient_descent(whorl_graph *graph, const whorl_value *variables,
                                   const whorl_value *gradients, int32_t count, whorl_value rate);
whorl_value whorl_momentum(whorl_graph *graph, const whorl_value *variables,
                           const whorl_value *gradients, int32_t count, whorl_value rate,
                           double momentum);
whorl_value whorl_adagrad(whorl_graph *graph, const whorl_value *variables,
                          const whorl_value *gradients, int32_t count, whorl_value rate,
                          double initial_sum);
whorl_value whorl_rmsprop(whorl_graph *graph, const whorl_value *variables,
                          const whorl_value *gradients, int32_t count, whorl_value rate,
                          double decay, double epsilon);
whorl_value whorl_adam(whorl_graph *graph, const whorl_value *variables,
                       const whorl_value *gradients, int32_t count, whorl_value rate, double beta1,
                       double beta2, double epsilon);

/* rate * factor ^ (step / period), as a float32. A staircase rounds that quotient down. */
whorl_value whorl_exponential_decay(whorl_graph *graph, double rate, whorl_value step,
                                    double period, double factor, int32_t staircase);

/* Falls from `rate` to 0 along half a cosine, and stays there once `step` reaches `period`. */
whorl_value whorl_cosine_decay(whorl_graph *graph, double rate, whorl_value step, double period);

#ifdef __cplusplus
}
#endif

#endif
