/* Builds the list ops that stand for those on a TensorArray whose flow carries its elements. */
#include "compat/raise/raise.h"
#include "functions/build/array_shorthands.h"
#include "functions/ops/families/state/list_shapes.h"

/* What the array and the op together declare of the elements' shape. */
static Value build_element_shape(Builder *builder, const Vertex *vertex) {
  Shape shape = *attrs_find(vertex->array->attrs, "element_shape")->shape;
  const Attr *own = attrs_find(vertex->attrs, "element_shape");
  if (own && shape_compatible(&shape, own->shape)) {
    builder_check(builder, shape_merge(&shape, own->shape, &shape));
  }
  return build_partial_shape(builder, &shape);
}

static bool is_constant(Value value, int64_t wanted) {
  const Tensor *tensor = value_constant(value);
  return tensor && tensor->count == 1 && tensor_get_integer(tensor, 0) == wanted;
}

/* Whether the indices are those that TensorArray.stack makes. */
static bool counts_whole_list(Value indices, Value list) {
  const Node *range = indices.node;
  if (!range || range->op != OP_Range) {
    return false;
  }
  const Node *limit = range->inputs[1].node;
  return is_constant(range->inputs[0], 0) && is_constant(range->inputs[2], 1) &&
         limit->op == OP_TensorListLength && value_equal(limit->inputs[0], list);
}

/* The array itself only remembers which slots were read. */
static void mark_reads(Builder *builder, Value handle, Value indices, Value list) {
  if (!indices.node) {
    indices = build_iota(builder, build_unary(builder, OP_TensorListLength, list));
  }
  add_control(builder, build_node(builder, OP_MarkRead, VALUES(handle, indices), NO_ATTRS));
}

static Node *emit_read(Builder *builder, const Vertex *vertex, Op op, Values inputs) {
  Value list = builder_capture(builder, inputs.items[inputs.count - 1]);
  Value indices = inputs.count == 3 ? inputs.items[1] : NO_VALUE;
  Attrs attrs = ATTRS(attr_type("element_dtype", attrs_type(vertex->attrs, "dtype")));
  if (vertex->marks_reads) {
    mark_reads(builder, inputs.items[0], indices, list);
  }
  if (op == OP_TensorArrayConcatV3) {
    const Shape *rest = attrs_find(vertex->attrs, "element_shape_except0")->shape;
    Shape whole;
    builder_check(builder, shape_of_stack(UNKNOWN, rest, &whole));
    Value shape = build_partial_shape(builder, &whole);
    Value no_lengths = build_vector(builder, DTYPE_INT64, NULL, 0);
    return build_node(builder, OP_TensorListConcatV2, VALUES(list, shape, no_lengths), attrs);
  }
  Value shape = build_element_shape(builder, vertex);
  if (op == OP_TensorArrayReadV3) {
    return build_node(builder, OP_TensorListGetItem, VALUES(list, indices, shape), attrs);
  }
  if (!indices.node || counts_whole_list(indices, list)) {
    return build_node(builder, OP_TensorListStack, VALUES(list, shape), attrs);
  }
  return build_node(builder, OP_TensorListGather, VALUES(list, indices, shape), attrs);
}

static Node *emit_write(Builder *builder, const Vertex *vertex, Op op, Values inputs) {
  Value list = inputs.items[inputs.count - 1];
  Value value = inputs.items[inputs.count - 2];
  Value indices =
      inputs.count == 4 ? inputs.items[1] : build_iota(builder, build_dim(builder, value, 0));
  bool grows = attrs_bool(vertex->array->attrs, "dynamic_size");
  Attr once = attr_bool("_write_once", true);
  if (op == OP_TensorArrayWriteV3) {
    return build_node(builder, OP_TensorListSetItem, VALUES(list, indices, value),
                      ATTRS(attr_bool("resize_if_index_out_of_bounds", grows), once));
  }
  return build_node(builder, OP_TensorListScatterIntoExistingList, VALUES(list, value, indices),
                    ATTRS(attr_bool("_grows", grows), once));
}

Node *emit_list_op(Builder *builder, const Vertex *vertex, Values inputs) {
  Op op = op_modern(vertex->op);
  switch (op) {
  case OP_TensorArrayV3: {
    Value shape = build_element_shape(builder, vertex);
    return build_node(builder, OP_TensorListReserve, VALUES(shape, inputs.items[0]),
                      ATTRS(attr_type("element_dtype", attrs_type(vertex->array->attrs, "dtype"))));
  }
  case OP_TensorArraySizeV3:
    return build_node(builder, OP_TensorListLength, VALUES(inputs.items[1]), NO_ATTRS);
  case OP_TensorArrayWriteV3:
  case OP_TensorArrayScatterV3:
    return emit_write(builder, vertex, op, inputs);
  default:
    return emit_read(builder, vertex, op, inputs);
  }
}
