/* TensorFlow's fused LSTM and GRU cells, as composites. Fusion makes them whole again.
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

static Value peephole_gradient(Builder *builder, const Node *node, Value weights, Value d_gate,
                               Value state) {
  if (!attrs_bool(node->attrs, "use_peephole")) {
    return build_zeros_like(builder, weights);
  }
  Value terms = build_multiply(builder, d_gate, state);
  return build_reduce(builder, OP_Sum, terms, build_int32(builder, 0), false);
}

/* The outputs of a step's gradient. */
enum { STEP_D_CS_PREV, STEP_D_GATES, STEP_D_WCI, STEP_D_WCF, STEP_D_WCO, STEP_GRADIENTS };

/* `saved` holds the step's outputs. As in TensorFlow, the clipping of the state is ignored. */
static void build_lstm_step_gradient(Builder *builder, const Node *node, const Value *in,
                                     const Value *saved, Value d_cs, Value d_h, Value *out) {
  Value previous = in[LSTM_CS_PREV];
  Value d_o = through(builder, OP_SigmoidGrad, saved[LSTM_O], d_h, saved[LSTM_CO]);
  d_cs =
      build_add(builder, through(builder, OP_TanhGrad, saved[LSTM_CO], d_h, saved[LSTM_O]), d_cs);
  d_cs = add_peephole(builder, node, d_cs, d_o, in[LSTM_WCO]);
  Value d_ci = through(builder, OP_TanhGrad, saved[LSTM_CI], d_cs, saved[LSTM_I]);
  Value d_f = through(builder, OP_SigmoidGrad, saved[LSTM_F], d_cs, previous);
  Value d_i = through(builder, OP_SigmoidGrad, saved[LSTM_I], d_cs, saved[LSTM_CI]);
  Value d_previous = build_multiply(builder, d_cs, saved[LSTM_F]);
  d_previous = add_peephole(builder, node, d_previous, d_i, in[LSTM_WCI]);
  out[STEP_D_CS_PREV] = add_peephole(builder, node, d_previous, d_f, in[LSTM_WCF]);
  out[STEP_D_GATES] = node->op == OP_BlockLSTMGradV2
                          ? build_concat(builder, VALUES(d_i, d_f, d_ci, d_o), 1)
                          : build_concat(builder, VALUES(d_i, d_ci, d_f, d_o), 1);
  out[STEP_D_WCI] = peephole_gradient(builder, node, in[LSTM_WCI], d_i, previous);
  out[STEP_D_WCF] = peephole_gradient(builder, node, in[LSTM_WCF], d_f, previous);
  out[STEP_D_WCO] = peephole_gradient(builder, node, in[LSTM_WCO], d_o, saved[LSTM_CS]);
}

void expand_lstm_cell_gradient(Builder *builder, const Node *node, Value *outputs) {
  const Value *saved = node->inputs + LSTM_INPUTS; /* All outputs but h, then two gradients. */
  build_lstm_step_gradient(builder, node, node->inputs, saved, saved[LSTM_H], saved[LSTM_H + 1],
                           outputs);
}

/* The gradients of a dense layer's x and h, as two outputs. */
static Node *dense_layer_gradient(Builder *builder, Value d_sum, Value x, Value weights) {
  Value joined = build_matmul(builder, d_sum, weights, false, true);
  Value sizes = build_pack(builder, VALUES(build_dim(builder, x, 1), build_int32(builder, -1)));
  return build_node(builder, OP_SplitV, VALUES(joined, sizes, build_int32(builder, 1)),
                    ATTRS(attr_int("num_split", 2)));
}

/* A loop over a sequence carries the number of steps done, and then what its op needs. */
enum { MOST_CARRIED = 3 + LSTM_OUTPUTS };

/* Replaces what is carried, but for the count, with its values after one more step. */
typedef void StepBuilder(Builder *body, const Node *node, Value *carried);

static void begin_loop_function(Builder *inner, Builder *outer, const char *name, Values initial,
                                Value *out_parameters) {
  builder_begin_inside(inner, outer, name);
  for (int i = 0; i < initial.count; i++) {
    DType dtype = value_dtype(initial.items[i]);
    Type type = dtype_is_floating(dtype) ? type_unknown_shape(dtype) : type_scalar(dtype);
    out_parameters[i] = builder_parameter(inner, &type);
  }
}

static Value sequence_limit(Builder *builder, const Node *node) {
  return build_cast(builder, node->inputs[0], DTYPE_INT32);
}

static Node *build_sequence_loop(Builder *builder, const Node *node, Values initial,
                                 StepBuilder *build_step) {
  Value limit = sequence_limit(builder, node);
  Builder condition;
  Builder body;
  Value carried[MOST_CARRIED];
  begin_loop_function(&condition, builder, "lstm_condition", initial, carried);
  builder_return(&condition, VALUES(build_binary(&condition, OP_Less, carried[0], limit)));
  begin_loop_function(&body, builder, "lstm_step", initial, carried);
  build_step(&body, node, carried);
  carried[0] = build_add(&body, carried[0], build_int32(&body, 1));
  builder_return(&body, (Values){carried, initial.count});
  return build_loop(builder, initial, &condition, &body);
}

/* sequence[time], in a loop's body. */
static Value step_of(Builder *body, Value sequence, Value time) {
  Builder *outer = body->outer;
  Value list = build_binary(outer, OP_TensorListFromTensor, sequence, build_int32(outer, -1));
  return build(body, OP_TensorListGetItem, VALUES(list, time, build_int32(body, -1)),
               ATTRS(attr_type("element_dtype", value_dtype(sequence))));
}

/* A list with a slot for each step. Those past the limit stay unset, and so read as zeros. */
static Value reserve_steps(Builder *builder, const Node *node, Value step_shape) {
  Value length = build_dim(builder, node->inputs[1 + LSTM_X], 0);
  return build(builder, OP_TensorListReserve, VALUES(step_shape, length),
               ATTRS(attr_type("element_dtype", node->types[0].dtype)));
}

static Value stack_steps(Builder *builder, const Node *node, Value list, Value step_shape) {
  return build(builder, OP_TensorListStack, VALUES(list, step_shape),
               ATTRS(attr_type("element_dtype", node->types[0].dtype)));
}

/* The forward loop carries the two states, and a list for each output. */
enum { CARRY_CS = 1, CARRY_H, CARRY_LISTS };

static void build_forward_step(Builder *body, const Node *node, Value *carried) {
  Value in[LSTM_INPUTS];
  Value out[LSTM_OUTPUTS];
  memcpy(in, node->inputs + 1, sizeof in);
  in[LSTM_X] = step_of(body, in[LSTM_X], carried[0]);
  in[LSTM_CS_PREV] = carried[CARRY_CS];
  in[LSTM_H_PREV] = carried[CARRY_H];
  build_lstm_step(body, node, in, out);
  carried[CARRY_CS] = out[LSTM_CS];
  carried[CARRY_H] = out[LSTM_H];
  for (int i = 0; i < LSTM_OUTPUTS; i++) {
    Value *list = &carried[CARRY_LISTS + i];
    *list = build(body, OP_TensorListSetItem, VALUES(*list, carried[0], out[i]), NO_ATTRS);
  }
}

void expand_lstm_sequence(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs + 1;
  Value state_shape = build_shape(builder, in[LSTM_CS_PREV]);
  Value initial[MOST_CARRIED] = {build_int32(builder, 0), in[LSTM_CS_PREV], in[LSTM_H_PREV]};
  for (int i = 0; i < LSTM_OUTPUTS; i++) {
    initial[CARRY_LISTS + i] = reserve_steps(builder, node, state_shape);
  }
  Node *loop =
      build_sequence_loop(builder, node, (Values){initial, MOST_CARRIED}, build_forward_step);
  for (int i = 0; i < LSTM_OUTPUTS; i++) {
    outputs[i] = stack_steps(builder, node, node_output(loop, CARRY_LISTS + i), state_shape);
  }
}

/* The state before each step, from the first one and those after each step. */
static Value earlier_states(Builder *builder, Value first, Value later) {
  return build_concat(builder, VALUES(build_expand_dims(builder, first, 0), later), 0);
}

/* The backward loop carries the gradient of each of the cell's inputs; that of x is a list. */
static void build_backward_step(Builder *body, const Node *node, Value *carried) {
  const Value *sequences = node->inputs + 1 + LSTM_INPUTS; /* The outputs, then two gradients. */
  Builder *outer = body->outer;
  Value *d = carried + 1;
  Value last = build_subtract(outer, sequence_limit(outer, node), build_int32(outer, 1));
  Value time = build_subtract(body, last, carried[0]);
  Value in[LSTM_INPUTS];
  memcpy(in, node->inputs + 1, sizeof in);
  in[LSTM_X] = step_of(body, in[LSTM_X], time);
  in[LSTM_CS_PREV] =
      step_of(body, earlier_states(outer, in[LSTM_CS_PREV], sequences[LSTM_CS]), time);
  in[LSTM_H_PREV] = step_of(body, earlier_states(outer, in[LSTM_H_PREV], sequences[LSTM_H]), time);
  Value saved[LSTM_OUTPUTS + 2];
  for (int i = 0; i < COUNT_OF(saved); i++) {
    saved[i] = step_of(body, sequences[i], time);
  }
  Value d_cs = build_add(body, d[LSTM_CS_PREV], saved[LSTM_OUTPUTS]);
  Value d_h = build_add(body, d[LSTM_H_PREV], saved[LSTM_OUTPUTS + 1]);
  Value step[STEP_GRADIENTS];
  build_lstm_step_gradient(body, node, in, saved, d_cs, d_h, step);

  Value d_gates = step[STEP_D_GATES];
  Node *d_joined = dense_layer_gradient(body, d_gates, in[LSTM_X], in[LSTM_W]);
  Value joined = build_concat(body, VALUES(in[LSTM_X], in[LSTM_H_PREV]), 1);
  d[LSTM_X] = build(body, OP_TensorListSetItem, VALUES(d[LSTM_X], time, node_output(d_joined, 0)),
                    NO_ATTRS);
  d[LSTM_CS_PREV] = step[STEP_D_CS_PREV];
  d[LSTM_H_PREV] = node_output(d_joined, 1);
  d[LSTM_W] = build_add(body, d[LSTM_W], build_matmul(body, joined, d_gates, true, false));
  d[LSTM_B] = build_add(body, d[LSTM_B], build_unary(body, OP_BiasAddGrad, d_gates));
  for (int i = 0; i < 3; i++) {
    d[LSTM_WCI + i] = build_add(body, d[LSTM_WCI + i], step[STEP_D_WCI + i]);
  }
}

void expand_lstm_sequence_gradient(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs + 1;
  Value x_shape = build_subvector(builder, build_shape(builder, in[LSTM_X]), 1, INT32_MAX);
  Value initial[1 + LSTM_INPUTS] = {build_int32(builder, 0)};
  for (int i = 0; i < LSTM_INPUTS; i++) {
    initial[1 + i] =
        i == LSTM_X ? reserve_steps(builder, node, x_shape) : build_zeros_like(builder, in[i]);
  }
  Node *loop =
      build_sequence_loop(builder, node, (Values){initial, COUNT_OF(initial)}, build_backward_step);
  for (int i = 0; i < LSTM_INPUTS; i++) {
    outputs[i] = node_output(loop, 1 + i);
  }
  outputs[LSTM_X] = stack_steps(builder, node, outputs[LSTM_X], x_shape);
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
