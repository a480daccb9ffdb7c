/* The element-wise ops of whorl/ops.h. */
#include "api/builder/graph_builder.h"

whorl_value whorl_add(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_AddV2, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_subtract(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_Sub, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_multiply(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_Mul, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_divide(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_RealDiv, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_floor_divide(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_FloorDiv, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_modulo(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_FloorMod, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_power(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_Pow, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_maximum(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_Maximum, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_minimum(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_Minimum, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_equal(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_Equal, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_not_equal(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_NotEqual, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_less(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_Less, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_less_equal(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_LessEqual, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_greater(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_Greater, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_greater_equal(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_GreaterEqual, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_logical_and(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_LogicalAnd, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_logical_or(whorl_graph *graph, whorl_value x, whorl_value y) {
  return compute(graph, OP_LogicalOr, HANDLES(x, y), NO_ATTRS);
}

whorl_value whorl_logical_not(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_LogicalNot, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_negate(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Neg, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_abs(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Abs, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_floor(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Floor, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_square(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Square, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_sqrt(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Sqrt, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_exp(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Exp, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_log(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Log, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_sin(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Sin, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_cos(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Cos, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_tanh(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Tanh, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_sigmoid(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Sigmoid, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_relu(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_Relu, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_stop_gradient(whorl_graph *graph, whorl_value x) {
  return compute(graph, OP_StopGradient, HANDLES(x), NO_ATTRS);
}

whorl_value whorl_select(whorl_graph *graph, whorl_value condition, whorl_value if_true,
                         whorl_value if_false) {
  return compute(graph, OP_SelectV2, HANDLES(condition, if_true, if_false), NO_ATTRS);
}

whorl_value whorl_cast(whorl_graph *graph, whorl_value x, int32_t type) {
  if (whorl_value_type(graph, x) == type) {
    return tensor_of(graph, x);
  }
  return compute(graph, OP_Cast, HANDLES(x), ATTRS(attr_type("DstT", (DType)type)));
}
