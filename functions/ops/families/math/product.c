/* Shape rules of matrix products, and the expansions of other products into them. */
#include "functions/ops/families/math/matrices.h"
#include "functions/ops/rules.h"

/* Appends the rows and columns of the product of the last two axes of `a` and `b`. */
static Status append_product(const Shape *a, bool transpose_a, const Shape *b, bool transpose_b,
                             Shape *output) {
  int64_t a_depth = shape_dim(a, transpose_a ? -2 : -1);
  int64_t b_depth = shape_dim(b, transpose_b ? -1 : -2);
  if (a_depth != b_depth && a_depth != UNKNOWN && b_depth != UNKNOWN) {
    return status_invalid(
        "cannot multiply matrices of shapes %s%s and %s%s: the inner sizes differ",
        shape_text(a).text, transpose_a ? " (transposed)" : "", shape_text(b).text,
        transpose_b ? " (transposed)" : "");
  }
  TRY(shape_append(output, shape_dim(a, transpose_a ? -1 : -2)));
  return shape_append(output, shape_dim(b, transpose_b ? -2 : -1));
}

Status infer_matmul(Inference *inference) {
  Attrs attrs = inference->node->attrs;
  TRY(input_require_rank(inference, 0, 2));
  TRY(input_require_rank(inference, 1, 2));
  Shape output = SHAPE_SCALAR;
  TRY(append_product(input_shape(inference, 0), attrs_bool(attrs, "transpose_a"),
                     input_shape(inference, 1), attrs_bool(attrs, "transpose_b"), &output));
  inference->outputs[0].shape = output;
  return STATUS_OK;
}

static Status multiply_batches(const Shape *x, bool transpose_x, const Shape *y, bool transpose_y,
                               Inference *inference) {
  Shape x_batch = matrices_batch(x);
  Shape y_batch = matrices_batch(y);
  Shape output;
  TRY(status_prefix(shape_broadcast(&x_batch, &y_batch, &output), "the batches of matrices"));
  TRY(append_product(x, transpose_x, y, transpose_y, &output));
  inference->outputs[0].shape = output;
  return STATUS_OK;
}

Status infer_batch_matmul(Inference *inference) {
  Attrs attrs = inference->node->attrs;
  TRY(input_require_rank_at_least(inference, 0, 2));
  TRY(input_require_rank_at_least(inference, 1, 2));
  return multiply_batches(input_shape(inference, 0), product_transposes(attrs, 0),
                          input_shape(inference, 1), product_transposes(attrs, 1), inference);
}

Status infer_permuted_product(Inference *inference) {
  Shape shapes[2];
  for (int side = 0; side < 2; side++) {
    const Attr *order = attrs_find(inference->node->attrs, side == 0 ? "order_a" : "order_b");
    TRY(input_require_rank(inference, side, order->count));
    shapes[side].rank = order->count;
    for (int axis = 0; axis < order->count; axis++) {
      shapes[side].dims[axis] = shape_dim(input_shape(inference, side), (int)order->integers[axis]);
    }
  }
  return multiply_batches(&shapes[0], false, &shapes[1], false, inference);
}

void expand_batch_matmul(Builder *builder, const Node *node, Value *outputs) {
  DType dtype = node->types[0].dtype;
  Value x = build_cast(builder, node->inputs[0], dtype);
  Value y = build_cast(builder, node->inputs[1], dtype);
  outputs[0] = build(builder, OP_BatchMatMulV2, VALUES(x, y),
                     ATTRS(attr_bool("adj_x", attrs_bool(node->attrs, "adj_x")),
                           attr_bool("adj_y", attrs_bool(node->attrs, "adj_y"))));
}

/* Its operands are dense; that they hold many zeros is only a hint. */
void expand_sparse_matmul(Builder *builder, const Node *node, Value *outputs) {
  Value a = build_cast(builder, node->inputs[0], DTYPE_FLOAT32);
  Value b = build_cast(builder, node->inputs[1], DTYPE_FLOAT32);
  outputs[0] = build_matmul(builder, a, b, attrs_bool(node->attrs, "transpose_a"),
                            attrs_bool(node->attrs, "transpose_b"));
}

Status infer_packed_weights(Inference *inference) {
  TRY(input_require_rank(inference, 0, 2));
  bool is_transposed = attrs_bool(inference->node->attrs, "transpose_b");
  inference->outputs[0].shape = matrices_packed_shape(input_shape(inference, 0), is_transposed);
  return STATUS_OK;
}

void expand_cross_product(Builder *builder, const Node *node, Value *outputs) {
  Attrs attrs = ATTRS(attr_int("num", 3), attr_int("axis", -1));
  Node *a = build_node(builder, OP_Unpack, VALUES(node->inputs[0]), attrs);
  Node *b = build_node(builder, OP_Unpack, VALUES(node->inputs[1]), attrs);
  Value parts[3];
  for (int i = 0; i < 3; i++) {
    int next = (i + 1) % 3;
    int last = (i + 2) % 3;
    parts[i] =
        build_subtract(builder, build_multiply(builder, node_output(a, next), node_output(b, last)),
                       build_multiply(builder, node_output(a, last), node_output(b, next)));
  }
  Value product = build_columns(builder, (Values){parts, 3});
  /* This changes nothing, but fails if the second operand is the larger. */
  outputs[0] = build_reshape(builder, product, build_shape(builder, node->inputs[0]));
}
