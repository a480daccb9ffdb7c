/* Shape rules of the further solvers, and the expansions of functions that need a loop. */
#include <math.h>

#include "functions/build/loop_builder.h"
#include "functions/ops/families/math/matrices.h"
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

Status infer_lu(Inference *inference) {
  TRY(infer_square_matrices(inference));
  Shape *order = &inference->outputs[1].shape;
  *order = inference->outputs[0].shape;
  order->rank -= order->rank != UNKNOWN;
  return STATUS_OK;
}

/* Input 1 is a right-hand side with `rows` rows for each matrix of input 0, and its solution has as
 * many rows as that has columns. */
static Status infer_solution(Inference *inference, int64_t rows) {
  TRY(input_require_rank_at_least(inference, 0, 2));
  TRY(input_require_rank_at_least(inference, 1, 2));
  const Shape *matrix = input_shape(inference, 0);
  const Shape *right = input_shape(inference, 1);
  if (!sizes_agree(rows, shape_dim(right, -2))) {
    return status_invalid("the right-hand side, of shape %s, must have %lld rows",
                          shape_text(right).text, (long long)rows);
  }
  Shape *output = &inference->outputs[0].shape;
  Shape batch = matrices_batch(right);
  *output = matrices_batch(matrix);
  TRY(status_prefix(shape_merge(output, &batch, output), "the batches of matrices"));
  TRY(shape_append(output, shape_dim(matrix, -1)));
  return shape_append(output, shape_dim(right, -1));
}

Status infer_tridiagonal_solve(Inference *inference) {
  const Shape *diagonals = input_shape(inference, 0);
  if (!sizes_agree(shape_dim(diagonals, -2), 3)) {
    return status_invalid("there must be 3 diagonals, but their shape is %s",
                          shape_text(diagonals).text);
  }
  return infer_solution(inference, shape_dim(diagonals, -1));
}

Status infer_least_squares(Inference *inference) {
  TRY(input_require_rank(inference, 2, 0));
  return infer_solution(inference, shape_dim(input_shape(inference, 0), -2));
}

/* Identity matrices of this size, in the type of `x` and with its batch axes. */
static Value build_identities(Builder *builder, Value x, Value size) {
  Value batch = build_subvector(builder, build_shape(builder, x), 0, -2);
  Value shape = build_concat(builder, VALUES(batch, build_pack(builder, VALUES(size))), 0);
  Value ones = build_binary(builder, OP_Fill, shape, build_scalar_like(builder, x, 1));
  return build_unary(builder, OP_MatrixDiag, ones);
}

/* The regularizer, which counts only if `fast` is set, is one more equation for each unknown. */
void expand_regularized_least_squares(Builder *builder, const Node *node, Value *outputs) {
  Value matrix = node->inputs[0];
  Value identity = build_identities(builder, matrix, build_dim(builder, matrix, -1));
  Value weight =
      build_cast(builder, build_unary(builder, OP_Sqrt, node->inputs[2]), value_dtype(matrix));
  Value batch = build_subvector(builder, build_shape(builder, identity), 0, -1);
  Value width = build_pack(builder, VALUES(build_dim(builder, node->inputs[1], -1)));
  Value zeros = build_binary(builder, OP_Fill, build_concat(builder, VALUES(batch, width), 0),
                             build_scalar_like(builder, matrix, 0));
  matrix = build_concat(builder, VALUES(matrix, build_multiply(builder, identity, weight)), -2);
  Value right = build_concat(builder, VALUES(node->inputs[1], zeros), -2);
  outputs[0] = build(builder, OP_MatrixSolveLs, VALUES(matrix, right, node->inputs[2]),
                     ATTRS(attr_bool("fast", false)));
}

/* Each diagonal is a row [..., 1, size]. The elements that would lie outside the matrix are
 * ignored. */
void expand_tridiagonal_product(Builder *builder, const Node *node, Value *outputs) {
  Value right = node->inputs[3];
  Value size = build_dim(builder, right, -2);
  Value rows = build_expand_dims(builder, build_iota(builder, size), 1);
  Value column = build_concat(builder,
                              VALUES(build_subvector(builder, build_shape(builder, right), 0, -1),
                                     INT32_VECTOR(builder, 1)),
                              0);
  Value terms[3];
  for (int i = 0; i < 3; i++) {
    Value diagonal = build_reshape(builder, node->inputs[i], column);
    Value shift = build_int32(builder, i - 1);
    Value neighbours =
        build(builder, OP_Roll, VALUES(right, shift, build_int32(builder, -2)), NO_ATTRS);
    Value source = build_subtract(builder, rows, shift);
    Value is_inside =
        build_binary(builder, OP_Equal, source, build_binary(builder, OP_FloorMod, source, size));
    terms[i] = build_select(builder, is_inside, build_multiply(builder, diagonal, neighbours),
                            build_scalar_like(builder, right, 0));
  }
  outputs[0] = build(builder, OP_AddN, (Values){terms, 3}, NO_ATTRS);
}

/* How often each matrix must be halved for its norm to be at most one, as [..., 1, 1]. */
static Value build_halvings(Builder *builder, Value x) {
  Value sizes = build_magnitude(builder, build_unary(builder, OP_StopGradient, x));
  Value norm = build_reduce(builder, OP_Sum, sizes, build_int32(builder, -2), true);
  norm = build_reduce(builder, OP_Max, norm, build_int32(builder, -1), true);
  Value count = build_scaled(builder, build_unary(builder, OP_Log, norm), M_LOG2E);
  count = build_unary(builder, OP_Ceil, build_unary(builder, OP_Relu, count));
  return build_select(builder, build_unary(builder, OP_IsFinite, count), count,
                      build_scalar_like(builder, count, 0));
}

/* Scaling and squaring. At a norm of one, Taylor's series reaches float64's precision at term 18.
 */
void expand_matrix_exponential(Builder *builder, const Node *node, Value *outputs) {
  enum { TERMS = 18 };
  DType dtype = dtype_is_complex(node->types[0].dtype) ? DTYPE_COMPLEX128 : DTYPE_FLOAT64;
  Value x = build_cast(builder, node->inputs[0], dtype);
  Value halvings = build_halvings(builder, x);
  Value scale = build_binary(builder, OP_Pow, build_scalar_like(builder, halvings, 0.5), halvings);
  x = build_multiply(builder, x, build_cast(builder, scale, dtype));
  Value identity = build_identities(builder, x, build_dim(builder, x, -2));
  Value sum = identity;
  for (int term = TERMS; term > 0; term--) {
    Value product = build_binary(builder, OP_BatchMatMulV2, x, sum);
    sum = build_add(builder, identity, build_scaled(builder, product, 1.0 / term));
  }
  halvings = build_cast(builder, halvings, DTYPE_INT32);
  Value most = build_reduce(builder, OP_Max, build_flattened(builder, halvings),
                            build_int32(builder, 0), false);
  LoopBuilder loop;
  if (!loop_begin(&loop, builder, "squaring_condition", "squaring", 2)) {
    return;
  }
  Type type = type_unknown_shape(dtype);
  int power = loop_carry(&loop, sum, &type);
  int done = loop_carry_counter(&loop, build_int32(builder, 0), 1);
  Value square = build_binary(&loop.body, OP_BatchMatMulV2, loop.state[power], loop.state[power]);
  Value is_due = build_binary(&loop.body, OP_Less, loop.state[done], halvings);
  loop.next[power] = build_select(&loop.body, is_due, square, loop.state[power]);
  Node *end = loop_end(&loop, build_binary(&loop.condition, OP_Less, loop.tested[done], most));
  sum = build_reshape(builder, node_output(end, power), build_shape(builder, x));
  outputs[0] = build_cast(builder, sum, node->types[0].dtype);
}

/* log(exp(a) + exp(b)), with a finite gradient also where both are minus infinity. */
static Value build_log_sum(Builder *builder, Value a, Value b) {
  Value most = build_unary(builder, OP_StopGradient, build_binary(builder, OP_Maximum, a, b));
  Value is_finite = build_unary(builder, OP_IsFinite, most);
  Value terms[] = {a, b};
  for (int i = 0; i < 2; i++) {
    Value gap = build_select(builder, is_finite, build_subtract(builder, terms[i], most),
                             build_scalar_like(builder, a, 0));
    terms[i] = build_unary(builder, OP_Exp, gap);
  }
  return build_add(builder, most,
                   build_unary(builder, OP_Log, build_add(builder, terms[0], terms[1])));
}

/* For each element, the one `distance` before it in the scan, or minus infinity. */
static Value build_earlier(Builder *builder, const Node *node, Value x, Value places,
                           Value distance) {
  Value shift = build_scaled(builder, distance, attrs_bool(node->attrs, "reverse") ? -1 : 1);
  Value rolled = build(builder, OP_Roll, VALUES(x, shift, node->inputs[1]), NO_ATTRS);
  return build_select(builder, build_binary(builder, OP_Greater, places, distance), rolled,
                      build_scalar_like(builder, x, -INFINITY));
}

/* Each round doubles the run of elements that a result covers. Whole tensors go through vector
 * code, which makes up for the rounds, and no part of the sum can overflow or underflow. */
void expand_cumulative_logsumexp(Builder *builder, const Node *node, Value *outputs) {
  Value x = build_cast(builder, node->inputs[0],
                       node->types[0].dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32);
  Value shape = build_shape(builder, x);
  Value one = build_int32(builder, 1);
  Value places =
      build(builder, OP_Cumsum, VALUES(build_binary(builder, OP_Fill, shape, one), node->inputs[1]),
            ATTRS(*attrs_find(node->attrs, "reverse")));
  Value length = build_reduce(builder, OP_Max, build_flattened(builder, places),
                              build_int32(builder, 0), false);
  x = attrs_bool(node->attrs, "exclusive") ? build_earlier(builder, node, x, places, one) : x;
  LoopBuilder loop;
  if (!loop_begin(&loop, builder, "doubling_condition", "doubling", 2)) {
    return;
  }
  Type type = type_unknown_shape(value_dtype(x));
  int sums = loop_carry(&loop, x, &type);
  int run = loop_carry(&loop, one, value_type(one));
  Value earlier = build_earlier(&loop.body, node, loop.state[sums], places, loop.state[run]);
  loop.next[sums] = build_log_sum(&loop.body, loop.state[sums], earlier);
  loop.next[run] = build_scaled(&loop.body, loop.state[run], 2);
  Node *end = loop_end(&loop, build_binary(&loop.condition, OP_Less, loop.tested[run], length));
  outputs[0] = build_cast(builder, build_reshape(builder, node_output(end, sums), shape),
                          node->types[0].dtype);
}
