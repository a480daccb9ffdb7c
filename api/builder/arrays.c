/* The ops of whorl/ops.h that take attributes or constants: reductions, shapes, networks, reports.
 * Each constant is built in a statement or an array of its own, so that names come out the same
 * under every compiler. */
#include "api/builder/graph_builder.h"

static whorl_value all_axes(whorl_graph *graph, whorl_value x) {
  int rank = whorl_value_rank(graph, x);
  if (rank == UNKNOWN) {
    return whorl_range(graph, compute(graph, OP_Rank, HANDLES(x), NO_ATTRS));
  }
  int64_t axes[MAX_RANK];
  for (int axis = 0; axis < MAX_RANK; axis++) {
    axes[axis] = axis;
  }
  return integer_vector(graph, axes, rank);
}

static whorl_value reduce(whorl_graph *graph, Op op, whorl_value x, int32_t axis) {
  whorl_value axes = axis == WHORL_ALL_AXES ? all_axes(graph, x) : whorl_integer(graph, axis);
  return compute(graph, op, HANDLES(x, axes), NO_ATTRS);
}

whorl_value whorl_sum(whorl_graph *graph, whorl_value x, int32_t axis) {
  return reduce(graph, OP_Sum, x, axis);
}

whorl_value whorl_mean(whorl_graph *graph, whorl_value x, int32_t axis) {
  return reduce(graph, OP_Mean, x, axis);
}

whorl_value whorl_max(whorl_graph *graph, whorl_value x, int32_t axis) {
  return reduce(graph, OP_Max, x, axis);
}

whorl_value whorl_min(whorl_graph *graph, whorl_value x, int32_t axis) {
  return reduce(graph, OP_Min, x, axis);
}

whorl_value whorl_argmax(whorl_graph *graph, whorl_value x, int32_t axis) {
  if (axis == WHORL_ALL_AXES) {
    x = whorl_reshape(graph, x, 1, (int64_t[]){-1});
    axis = 0;
  }
  return compute(graph, OP_ArgMax, HANDLES(x, whorl_integer(graph, axis)),
                 ATTRS(attr_type("output_type", DTYPE_INT32)));
}

whorl_value whorl_shape(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Shape, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_size(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Size, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_zeros_like(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_ZerosLike, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_reshape(whorl_graph *graph, whorl_value x, int32_t rank, const int64_t *sizes) {
  return compute(graph, OP_Reshape, HANDLES(x, integer_vector(graph, sizes, rank)), NO_ATTRS);
}

whorl_value whorl_transpose(whorl_graph *graph, whorl_value x, int32_t rank, const int64_t *axes) {
  return compute(graph, OP_Transpose, HANDLES(x, integer_vector(graph, axes, rank)), NO_ATTRS);
}

whorl_value whorl_fill(whorl_graph *graph, whorl_value scalar, int32_t rank, const int64_t *sizes) {
  return compute(graph, OP_Fill, HANDLES(integer_vector(graph, sizes, rank), scalar), NO_ATTRS);
}

whorl_value whorl_range(whorl_graph *graph, whorl_value limit) {
  whorl_value zero = whorl_scalar_like(graph, limit, 0);
  whorl_value one = whorl_scalar_like(graph, limit, 1);
  return compute(graph, OP_Range, HANDLES(zero, limit, one), NO_ATTRS);
}

whorl_value whorl_concat(whorl_graph *graph, const whorl_value *parts, int32_t count,
                         int32_t axis) {
  Handles tensors = tensors_of(graph, (Handles){parts, count});
  /* TensorFlow's op takes at least two. */
  if (tensors.count == 1) {
    return tensors.items[0];
  }
  HandleArray inputs = {0};
  for (int i = 0; i < tensors.count; i++) {
    push_handle(graph, &inputs, tensors.items[i]);
  }
  push_handle(graph, &inputs, whorl_integer(graph, axis));
  return compute(graph, OP_ConcatV2, HANDLES_OF(inputs), NO_ATTRS);
}

whorl_value whorl_stack(whorl_graph *graph, const whorl_value *parts, int32_t count, int32_t axis) {
  return compute(graph, OP_Pack, (Handles){parts, count}, ATTRS(attr_int("axis", axis)));
}

whorl_value whorl_gather(whorl_graph *graph, whorl_value x, whorl_value indices, int32_t axis) {
  return compute(graph, OP_GatherV2, HANDLES(x, indices, whorl_integer(graph, axis)), NO_ATTRS);
}

whorl_value whorl_matmul(whorl_graph *graph, whorl_value x, whorl_value y) {
  bool is_plain = whorl_value_rank(graph, x) == 2 && whorl_value_rank(graph, y) == 2;
  return compute(graph, is_plain ? OP_MatMul : OP_BatchMatMulV2, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_softmax(whorl_graph *graph, whorl_value logits) {
  return compute(graph, OP_Softmax, HANDLES(logits), NO_ATTRS);
}

whorl_value whorl_cross_entropy(whorl_graph *graph, whorl_value logits, whorl_value labels) {
  return compute(graph, OP_SparseSoftmaxCrossEntropyWithLogits, HANDLES(logits, labels), NO_ATTRS);
}

whorl_value whorl_conv2d(whorl_graph *graph, whorl_value images, whorl_value filter, int32_t stride,
                         const char *padding) {
  const int64_t strides[] = {1, stride, stride, 1};
  return compute(
      graph, OP_Conv2D, HANDLES(images, filter),
      ATTRS(attr_ints("strides", strides, 4), attr_string("padding", padding ? padding : "")));
}

whorl_value whorl_max_pool(whorl_graph *graph, whorl_value images, int32_t window, int32_t stride,
                           const char *padding) {
  const int64_t sizes[] = {1, window, window, 1};
  const int64_t strides[] = {1, stride, stride, 1};
  return compute(graph, OP_MaxPool, HANDLES(images),
                 ATTRS(attr_ints("ksize", sizes, 4), attr_ints("strides", strides, 4),
                       attr_string("padding", padding ? padding : "")));
}

static whorl_value draw(whorl_graph *graph, Op op, int type, whorl_value shape, int64_t seed) {
  return compute(graph, op, HANDLES(shape),
                 ATTRS(attr_type("dtype", (DType)type), attr_int("seed", seed)));
}

whorl_value whorl_random_uniform(whorl_graph *graph, int32_t type, int32_t rank,
                                 const int64_t *sizes, int64_t seed) {
  return draw(graph, OP_RandomUniform, type, integer_vector(graph, sizes, rank), seed);
}

whorl_value whorl_random_normal(whorl_graph *graph, int32_t type, int32_t rank,
                                const int64_t *sizes, int64_t seed) {
  return draw(graph, OP_RandomStandardNormal, type, integer_vector(graph, sizes, rank), seed);
}

static Status check_format(const char *format, int count) {
  TRY(require_argument(format, "the format"));
  int places = 0;
  for (const char *place = strstr(format, "{}"); place; place = strstr(place + 2, "{}")) {
    places++;
  }
  if (places != count) {
    return status_invalid("the format '%s' has %d places, but is given %d values", format, places,
                          count);
  }
  return STATUS_OK;
}

whorl_value whorl_print(whorl_graph *graph, const char *format, const whorl_value *values,
                        int32_t count) {
  if (!graph_builder_check(graph, check_format(format, count))) {
    return 0;
  }
  whorl_value line =
      count == 0
          ? string_constant(graph, format)
          : compute(graph, OP_StringFormat, (Handles){values, count},
                    ATTRS(attr_string("template", format), attr_string("placeholder", "{}")));
  return compute(graph, OP_PrintV2, HANDLES(line), NO_ATTRS);
}

whorl_value whorl_assert(whorl_graph *graph, whorl_value condition, const char *message) {
  whorl_value holds = as_scalar(graph, condition, DTYPE_BOOL, "an assertion's condition");
  return compute(graph, OP_Assert, HANDLES(holds, string_constant(graph, message)), NO_ATTRS);
}

static whorl_value draw_keyed(whorl_graph *graph, Op op, int type, whorl_value shape,
                              whorl_value key, whorl_value counter) {
  whorl_value first = whorl_cast(graph, key, WHORL_INT64);
  whorl_value second = whorl_cast(graph, counter, WHORL_INT64);
  whorl_value seeds = compute(graph, OP_Pack, HANDLES(first, second), NO_ATTRS);
  return compute(graph, op, HANDLES(shape, seeds), ATTRS(attr_type("dtype", (DType)type)));
}

whorl_value whorl_keyed_uniform(whorl_graph *graph, int32_t type, int32_t rank,
                                const int64_t *sizes, whorl_value key, whorl_value counter) {
  return draw_keyed(graph, OP_StatelessRandomUniform, type, integer_vector(graph, sizes, rank), key,
                    counter);
}

whorl_value whorl_keyed_normal(whorl_graph *graph, int32_t type, int32_t rank, const int64_t *sizes,
                               whorl_value key, whorl_value counter) {
  return draw_keyed(graph, OP_StatelessRandomNormal, type, integer_vector(graph, sizes, rank), key,
                    counter);
}
