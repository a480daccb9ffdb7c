/* TensorFlow's fused LSTM and GRU cells, as formulas. Fusion makes them whole again.
 *
 * The letters are the ops' own: the LSTM has input, forget and output gates i, f and o, a candidate
 * ci, a state cs and its squashed form co; the GRU has reset and update gates r and u and a
 * candidate c. */
#include "functions/ops/rules.h"

/* The inputs of an LSTM cell. */
enum {
  LSTM_X,
  LSTM_CS_PREV,
  LSTM_H_PREV,
  LSTM_W,
  LSTM_WCI,
  LSTM_WCF,
  LSTM_WCO,
  LSTM_B,
  LSTM_INPUTS
};

/* Its outputs. */
enum { LSTM_I, LSTM_CS, LSTM_F, LSTM_O, LSTM_CI, LSTM_CO, LSTM_H, LSTM_OUTPUTS };

/* [x, h] * weights + bias. */
static Value dense_layer(Builder *builder, Value x, Value h, Value weights, Value bias) {
  Value joined = build_concat(builder, VALUES(x, h), 1);
  return build_binary(builder, OP_BiasAdd, build_matmul(builder, joined, weights, false, false),
                      bias);
}

static Node *split_columns(Builder *builder, Value matrix, int parts) {
  return build_node(builder, OP_Split, VALUES(build_int32(builder, 1), matrix),
                    ATTRS(attr_int("num_split", parts)));
}

/* sum + x * weights, if the node has peepholes. */
static Value add_peephole(Builder *builder, const Node *node, Value sum, Value x, Value weights) {
  if (!attrs_bool(node->attrs, "use_peephole")) {
    return sum;
  }
  return build_add(builder, sum, build_multiply(builder, x, weights));
}

static Value clip_state(Builder *builder, const Node *node, Value state) {
  double limit = attrs_float(node->attrs, "cell_clip");
  if (!(limit > 0)) {
    return state;
  }
  state = build_binary(builder, OP_Minimum, state, build_scalar_like(builder, state, limit));
  return build_binary(builder, OP_Maximum, state, build_scalar_like(builder, state, -limit));
}

/* One step, with the attributes of `node`. */
static void build_lstm_step(Builder *builder, const Node *node, const Value *in, Value *out) {
  Node *gates = split_columns(
      builder, dense_layer(builder, in[LSTM_X], in[LSTM_H_PREV], in[LSTM_W], in[LSTM_B]), 4);
  bool forget_is_second = node->op == OP_BlockLSTMV2;
  Value previous = in[LSTM_CS_PREV];
  Value i = add_peephole(builder, node, node_output(gates, 0), previous, in[LSTM_WCI]);
  Value f = node_output(gates, forget_is_second ? 1 : 2);
  f = build_add(builder, f, build_scalar_like(builder, f, attrs_float(node->attrs, "forget_bias")));
  f = add_peephole(builder, node, f, previous, in[LSTM_WCF]);
  out[LSTM_I] = build_unary(builder, OP_Sigmoid, i);
  out[LSTM_F] = build_unary(builder, OP_Sigmoid, f);
  out[LSTM_CI] = build_unary(builder, OP_Tanh, node_output(gates, forget_is_second ? 2 : 1));
  Value added = build_multiply(builder, out[LSTM_CI], out[LSTM_I]);
  Value kept = build_multiply(builder, previous, out[LSTM_F]);
  out[LSTM_CS] = clip_state(builder, node, build_add(builder, added, kept));
  Value o = add_peephole(builder, node, node_output(gates, 3), out[LSTM_CS], in[LSTM_WCO]);
  out[LSTM_O] = build_unary(builder, OP_Sigmoid, o);
  out[LSTM_CO] = build_unary(builder, OP_Tanh, out[LSTM_CS]);
  out[LSTM_H] = build_multiply(builder, out[LSTM_CO], out[LSTM_O]);
}

void expand_lstm_cell(Builder *builder, const Node *node, Value *outputs) {
  build_lstm_step(builder, node, node->inputs, outputs);
}

/* Gradients through y = sigmoid(x) or y = tanh(x), where y's is the product of `a` and `b`. */
static Value through(Builder *builder, Op gradient, Value y, Value a, Value b) {
  return build_binary(builder, gradient, y, build_multiply(builder, a, b));
}

static Value peephole_gradient(Builder *builder, const Node *node, int input, Value d_gate,
                               Value state) {
  if (!attrs_bool(node->attrs, "use_peephole")) {
    return build_zeros_like(builder, node->inputs[input]);
  }
  Value terms = build_multiply(builder, d_gate, state);
  return build_reduce(builder, OP_Sum, terms, build_int32(builder, 0), false);
}

void expand_lstm_cell_gradient(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs;
  const Value *saved = in + LSTM_INPUTS; /* The forward outputs but h, then two gradients. */
  Value d_h = saved[LSTM_H + 1];
  Value previous = in[LSTM_CS_PREV];
  Value d_o = through(builder, OP_SigmoidGrad, saved[LSTM_O], d_h, saved[LSTM_CO]);
  Value d_cs = through(builder, OP_TanhGrad, saved[LSTM_CO], d_h, saved[LSTM_O]);
  d_cs = add_peephole(builder, node, build_add(builder, d_cs, saved[LSTM_H]), d_o, in[LSTM_WCO]);
  Value d_ci = through(builder, OP_TanhGrad, saved[LSTM_CI], d_cs, saved[LSTM_I]);
  Value d_f = through(builder, OP_SigmoidGrad, saved[LSTM_F], d_cs, previous);
  Value d_i = through(builder, OP_SigmoidGrad, saved[LSTM_I], d_cs, saved[LSTM_CI]);
  Value d_previous = build_multiply(builder, d_cs, saved[LSTM_F]);
  d_previous = add_peephole(builder, node, d_previous, d_i, in[LSTM_WCI]);
  outputs[0] = add_peephole(builder, node, d_previous, d_f, in[LSTM_WCF]);
  outputs[1] = build_concat(builder, VALUES(d_i, d_ci, d_f, d_o), 1);
  outputs[2] = peephole_gradient(builder, node, LSTM_WCI, d_i, previous);
  outputs[3] = peephole_gradient(builder, node, LSTM_WCF, d_f, previous);
  outputs[4] = peephole_gradient(builder, node, LSTM_WCO, d_o, saved[LSTM_CS]);
}

/* The loop over a sequence carries the time, the two states, and a list for each output. */
enum { CARRY_TIME, CARRY_CS, CARRY_H, CARRY_LISTS, CARRY_COUNT = CARRY_LISTS + LSTM_OUTPUTS };

static void begin_loop_function(Builder *inner, Builder *outer, const char *name,
                                const Value *initial, Value *out_parameters) {
  builder_begin_inside(inner, outer, name);
  for (int i = 0; i < CARRY_COUNT; i++) {
    DType dtype = value_dtype(initial[i]);
    Type type = i == CARRY_CS || i == CARRY_H ? type_unknown_shape(dtype) : type_scalar(dtype);
    out_parameters[i] = builder_parameter(inner, &type);
  }
}

static void build_sequence_body(Builder *body, const Node *node, Value steps, Value *carried) {
  Value time = carried[CARRY_TIME];
  Value in[LSTM_INPUTS];
  Value out[LSTM_OUTPUTS];
  memcpy(in, node->inputs + 1, sizeof in);
  in[LSTM_X] = build(body, OP_TensorListGetItem, VALUES(steps, time, build_int32(body, -1)),
                     ATTRS(attr_type("element_dtype", node->types[0].dtype)));
  in[LSTM_CS_PREV] = carried[CARRY_CS];
  in[LSTM_H_PREV] = carried[CARRY_H];
  build_lstm_step(body, node, in, out);
  carried[CARRY_TIME] = build_add(body, time, build_int32(body, 1));
  carried[CARRY_CS] = out[LSTM_CS];
  carried[CARRY_H] = out[LSTM_H];
  for (int i = 0; i < LSTM_OUTPUTS; i++) {
    Value *list = &carried[CARRY_LISTS + i];
    *list = build(body, OP_TensorListSetItem, VALUES(*list, time, out[i]), NO_ATTRS);
  }
  builder_return(body, (Values){carried, CARRY_COUNT});
}

void expand_lstm_sequence(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs + 1;
  Attrs element = ATTRS(attr_type("element_dtype", node->types[0].dtype));
  Value limit = build_cast(builder, node->inputs[0], DTYPE_INT32);
  Value steps =
      build_binary(builder, OP_TensorListFromTensor, in[LSTM_X], build_int32(builder, -1));
  Value state_shape = build_shape(builder, in[LSTM_CS_PREV]);
  Value length = build_dim(builder, in[LSTM_X], 0);
  Value initial[CARRY_COUNT] = {build_int32(builder, 0), in[LSTM_CS_PREV], in[LSTM_H_PREV]};
  for (int i = CARRY_LISTS; i < CARRY_COUNT; i++) {
    /* The steps past the limit stay unset, and so read as zeros. */
    initial[i] = build(builder, OP_TensorListReserve, VALUES(state_shape, length), element);
  }
  if (builder_failed(builder)) {
    return;
  }

  Builder condition;
  Builder body;
  Value carried[CARRY_COUNT];
  begin_loop_function(&condition, builder, "lstm_condition", initial, carried);
  builder_return(&condition, VALUES(build_binary(&condition, OP_Less, carried[CARRY_TIME], limit)));
  begin_loop_function(&body, builder, "lstm_step", initial, carried);
  build_sequence_body(&body, node, steps, carried);
  Node *loop = build_loop(builder, (Values){initial, CARRY_COUNT}, &condition, &body);
  for (int i = 0; i < LSTM_OUTPUTS; i++) {
    Value list = node_output(loop, CARRY_LISTS + i);
    outputs[i] = build(builder, OP_TensorListStack, VALUES(list, state_shape), element);
  }
}

/* The inputs of a GRU cell, and then the further ones of its gradient. */
enum { GRU_X, GRU_H_PREV, GRU_W_RU, GRU_W_C, GRU_B_RU, GRU_B_C, GRU_R, GRU_U, GRU_C, GRU_D_H };

void expand_gru_cell(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs;
  Value h = in[GRU_H_PREV];
  Node *gates =
      split_columns(builder, dense_layer(builder, in[GRU_X], h, in[GRU_W_RU], in[GRU_B_RU]), 2);
  Value r = build_unary(builder, OP_Sigmoid, node_output(gates, 0));
  Value u = build_unary(builder, OP_Sigmoid, node_output(gates, 1));
  Value reset = build_multiply(builder, h, r);
  Value c = build_unary(builder, OP_Tanh,
                        dense_layer(builder, in[GRU_X], reset, in[GRU_W_C], in[GRU_B_C]));
  outputs[0] = r;
  outputs[1] = u;
  outputs[2] = c;
  outputs[3] = build_add(builder, build_multiply(builder, u, build_subtract(builder, h, c)), c);
}

/* The gradients of a dense layer's x and h, as two outputs. */
static Node *dense_layer_gradient(Builder *builder, Value d_sum, Value x, Value weights) {
  Value joined = build_matmul(builder, d_sum, weights, false, true);
  Value sizes = build_pack(builder, VALUES(build_dim(builder, x, 1), build_int32(builder, -1)));
  return build_node(builder, OP_SplitV, VALUES(joined, sizes, build_int32(builder, 1)),
                    ATTRS(attr_int("num_split", 2)));
}

void expand_gru_cell_gradient(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs;
  Value h = in[GRU_H_PREV];
  Value d_h = in[GRU_D_H];
  Value renewed = build_subtract(builder, build_scalar_like(builder, h, 1), in[GRU_U]);
  Value d_c = through(builder, OP_TanhGrad, in[GRU_C], d_h, renewed);
  Value d_u =
      through(builder, OP_SigmoidGrad, in[GRU_U], d_h, build_subtract(builder, h, in[GRU_C]));
  Node *from_candidate = dense_layer_gradient(builder, d_c, in[GRU_X], in[GRU_W_C]);
  Value d_reset = node_output(from_candidate, 1);
  Value d_r = through(builder, OP_SigmoidGrad, in[GRU_R], d_reset, h);
  Value d_gates = build_concat(builder, VALUES(d_r, d_u), 1);
  Node *from_gates = dense_layer_gradient(builder, d_gates, in[GRU_X], in[GRU_W_RU]);
  Value d_h_prev = build_multiply(builder, d_reset, in[GRU_R]);
  d_h_prev = build_add(builder, d_h_prev, build_multiply(builder, d_h, in[GRU_U]));
  outputs[0] = build_add(builder, node_output(from_candidate, 0), node_output(from_gates, 0));
  outputs[1] = build_add(builder, d_h_prev, node_output(from_gates, 1));
  outputs[2] = d_c;
  outputs[3] = d_gates;
}
