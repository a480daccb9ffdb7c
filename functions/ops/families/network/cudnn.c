/* cuDNN's recurrent networks, which expand into ordinary loops.
 *
 * A network has a cell for each layer and direction. Its parameters are one vector, which holds
 * first the weights of all cells and then their biases. A cell has a matrix [units, inputs] for
 * each gate, and then a matrix [units, units] for each; its biases come in the same order. The
 * gates of an LSTM are input, forget, candidate and output, and those of a GRU reset, update and
 * candidate. */
#include "functions/build/list_shorthands.h"
#include "functions/build/loop_builder.h"
#include "functions/ops/rules.h"

typedef enum { CELL_RELU, CELL_TANH, CELL_LSTM, CELL_GRU } CellKind;

typedef struct {
  CellKind kind;
  int gates;
  int directions;
  Value layers; /* The sizes are int32 scalars. */
  Value units;
  Value inputs; /* Of the first layer. */
  Value parameters;
  Value lengths; /* Of the sequences, or "none". */
} Network;

static Network read_network(Builder *builder, const Node *node) {
  Network network = {
      expansion_choice(builder, node, "rnn_mode", CHOICES("rnn_relu", "rnn_tanh", "lstm", "gru"))};
  network.gates = network.kind == CELL_LSTM ? 4 : network.kind == CELL_GRU ? 3 : 1;
  network.directions =
      1 + expansion_choice(builder, node, "direction", CHOICES("unidirectional", "bidirectional"));
  expansion_choice(builder, node, "input_mode", CHOICES("linear_input"));
  if (attrs_int(node->attrs, "num_proj") != 0) {
    refuse_expansion(
        builder, node,
        status_error(CODE_UNIMPLEMENTED, "Whorl lacks the projection that num_proj asks for"));
  }
  return network;
}

/* The network of an op whose first inputs are its sizes. */
static Network read_sized_network(Builder *builder, const Node *node) {
  Network network = read_network(builder, node);
  network.layers = node->inputs[0];
  network.units = node->inputs[1];
  network.inputs = node->inputs[2];
  return network;
}

/* Where a cell's parameters are. */

static Value build_gate_rows(Builder *builder, const Network *network) {
  return build_scaled(builder, network->units, network->gates);
}

static Value build_cell_inputs(Builder *builder, const Network *network, Value cell) {
  return build_select(builder, build_with_number(builder, OP_Less, cell, network->directions),
                      network->inputs, build_scaled(builder, network->units, network->directions));
}

static Value build_weights_before(Builder *builder, const Network *network, Value cell) {
  Value first = build_with_number(builder, OP_Minimum, cell, network->directions);
  Value later = build_scaled(builder, build_subtract(builder, cell, first), network->directions);
  Value columns = build_multiply(builder, build_add(builder, cell, later), network->units);
  columns = build_add(builder, columns, build_multiply(builder, first, network->inputs));
  return build_multiply(builder, columns, build_gate_rows(builder, network));
}

static Value build_cell_count(Builder *builder, const Network *network) {
  return build_scaled(builder, network->layers, network->directions);
}

static Value build_biases_before(Builder *builder, const Network *network, Value cell) {
  Value biases =
      build_multiply(builder, build_scaled(builder, cell, 2), build_gate_rows(builder, network));
  return build_add(
      builder, build_weights_before(builder, network, build_cell_count(builder, network)), biases);
}

static Value build_parameter_count(Builder *builder, const Network *network) {
  return build_biases_before(builder, network, build_cell_count(builder, network));
}

/* Reads a tensor of these sizes from the parameters at `*offset`, and moves that past it. */
static Value take(Builder *builder, const Network *network, Value *offset, Values sizes) {
  Value count =
      sizes.count > 1 ? build_multiply(builder, sizes.items[0], sizes.items[1]) : sizes.items[0];
  Value begin = build_pack(builder, VALUES(*offset));
  Value part =
      build(builder, OP_Slice,
            VALUES(network->parameters, begin, build_pack(builder, VALUES(count))), NO_ATTRS);
  *offset = build_add(builder, *offset, count);
  return build_reshape(builder, part, build_pack(builder, sizes));
}

/* The first of each pair is for the input, and the second for the state. */
typedef struct {
  Value weights[2];
  Value biases[2];
} Cell;

static Cell read_cell(Builder *builder, const Network *network, Value index) {
  Cell cell;
  Value rows = build_gate_rows(builder, network);
  Value weights = build_weights_before(builder, network, index);
  Value biases = build_biases_before(builder, network, index);
  for (int side = 0; side < 2; side++) {
    Value columns = side ? network->units : build_cell_inputs(builder, network, index);
    cell.weights[side] = take(builder, network, &weights, VALUES(rows, columns));
    cell.biases[side] = take(builder, network, &biases, VALUES(rows));
  }
  return cell;
}

/* Running. */

enum { HIDDEN, MEMORY, STATE_COUNT }; /* Only an LSTM changes its memory. */

static Node *split_gates(Builder *builder, const Network *network, Value sums) {
  return build_node(builder, OP_Split, VALUES(build_int32(builder, 1), sums),
                    ATTRS(attr_int("num_split", network->gates)));
}

static Value build_gate(Builder *builder, Op activation, const Node *gates, int gate) {
  return build_unary(builder, activation, node_output(gates, gate));
}

/* Advances the state, given what the input and the state each add to the gates. */
static void build_step(Builder *body, const Network *network, Value from_input, Value from_state,
                       Value *state) {
  Value sums = build_add(body, from_input, from_state);
  if (network->gates == 1) {
    state[HIDDEN] = build_unary(body, network->kind == CELL_RELU ? OP_Relu : OP_Tanh, sums);
    return;
  }
  Node *gates = split_gates(body, network, sums);
  Value first = build_gate(body, OP_Sigmoid, gates, 0);
  Value keep = build_gate(body, OP_Sigmoid, gates, 1);
  if (network->kind == CELL_LSTM) {
    Value added = build_multiply(body, first, build_gate(body, OP_Tanh, gates, 2));
    state[MEMORY] = build_add(body, build_multiply(body, keep, state[MEMORY]), added);
    Value shown = build_gate(body, OP_Sigmoid, gates, 3);
    state[HIDDEN] = build_multiply(body, shown, build_unary(body, OP_Tanh, state[MEMORY]));
    return;
  }
  Value reset = build_multiply(body, first, node_output(split_gates(body, network, from_state), 2));
  Value sum = build_add(body, node_output(split_gates(body, network, from_input), 2), reset);
  Value candidate = build_unary(body, OP_Tanh, sum);
  Value kept = build_multiply(body, keep, build_subtract(body, state[HIDDEN], candidate));
  state[HIDDEN] = build_add(body, kept, candidate);
}

/* What the input adds to the gates at each time, from one large product. */
static Value project_inputs(Builder *builder, const Cell *cell, Value x) {
  Value product = build(builder, OP_BatchMatMulV2, VALUES(x, cell->weights[0]),
                        ATTRS(attr_bool("adj_y", true)));
  return build_add(builder, product, cell->biases[0]);
}

/* Gives the cell's output at each time, and leaves the last state in `state`. Past the end of a
 * sequence the output is zero and the state stays. */
static Value build_sequence(Builder *builder, const Network *network, const Cell *cell, Value x,
                            Value *state) {
  Value projected = project_inputs(builder, cell, x);
  Value steps = build_dim(builder, x, 0);
  Value shape = build_shape(builder, state[HIDDEN]);
  Type type = type_of(value_dtype(x), &SHAPE(UNKNOWN, UNKNOWN));
  Value outputs = build(builder, OP_TensorListReserve, VALUES(shape, steps),
                        ATTRS(attr_type("element_dtype", type.dtype)));
  Type outputs_type = list_type(builder, &type);
  LoopBuilder loop;
  if (!loop_begin(&loop, builder, "cudnn_condition", "cudnn_step", STATE_COUNT + 2)) {
    return NO_VALUE;
  }
  loop_carry(&loop, state[HIDDEN], &type);
  loop_carry(&loop, state[MEMORY], &type);
  int list = loop_carry(&loop, outputs, &outputs_type);
  int time = loop_carry_counter(&loop, build_int32(builder, 0), 1);
  Builder *body = &loop.body;
  Value recurrent = build_matmul(body, loop.state[HIDDEN], cell->weights[1], false, true);
  recurrent = build_add(body, recurrent, cell->biases[1]);
  build_step(body, network, build_rows(body, projected, loop.state[time]), recurrent, loop.next);
  Value output = loop.next[HIDDEN];
  if (network->lengths.node) {
    Value lengths = build_expand_dims(builder, network->lengths, 1);
    Value goes_on = build_binary(body, OP_Less, loop.state[time], lengths);
    output = build_select(body, goes_on, output, build_scalar_like(body, output, 0));
    for (int i = 0; i < STATE_COUNT; i++) {
      loop.next[i] = build_select(body, goes_on, loop.next[i], loop.state[i]);
    }
  }
  loop.next[list] = build(body, OP_TensorListSetItem,
                          VALUES(loop.state[list], loop.state[time], output), NO_ATTRS);
  Node *end = loop_end(&loop, build_binary(&loop.condition, OP_Less, loop.tested[time], steps));
  state[HIDDEN] = node_output(end, HIDDEN);
  state[MEMORY] = node_output(end, MEMORY);
  return build(builder, OP_TensorListStack, VALUES(node_output(end, list), shape),
               ATTRS(attr_type("element_dtype", type.dtype)));
}

static Value reverse_time(Builder *builder, const Network *network, Value x) {
  if (!network->lengths.node) {
    return build_binary(builder, OP_ReverseV2, x, INT32_VECTOR(builder, 0));
  }
  return build(builder, OP_ReverseSequence, VALUES(x, network->lengths),
               ATTRS(attr_int("seq_dim", 0), attr_int("batch_dim", 1)));
}

/* Gives the layer's output. `states` have a row for each cell, and this layer's rows advance. */
static Value build_layer(Builder *builder, const Network *network, Value layer, Value x,
                         Value *states) {
  Value outputs[2];
  for (int direction = 0; direction < network->directions; direction++) {
    Value index =
        build_shifted(builder, build_scaled(builder, layer, network->directions), direction);
    Cell cell = read_cell(builder, network, index);
    Value state[STATE_COUNT];
    for (int i = 0; i < STATE_COUNT; i++) {
      state[i] = build_rows(builder, states[i], index);
    }
    Value y = build_sequence(builder, network, &cell,
                             direction ? reverse_time(builder, network, x) : x, state);
    outputs[direction] = direction ? reverse_time(builder, network, y) : y;
    Value place = build_reshape(builder, index, INT32_VECTOR(builder, 1, 1));
    for (int i = 0; i < STATE_COUNT; i++) {
      states[i] =
          build(builder, OP_TensorScatterUpdate,
                VALUES(states[i], place, build_expand_dims(builder, state[i], 0)), NO_ATTRS);
    }
  }
  return network->directions > 1 ? build_concat(builder, (Values){outputs, 2}, 2) : outputs[0];
}

/* The layers after the first all take inputs of one shape, so a loop serves however many there are.
 */
static Value build_later_layers(Builder *builder, const Network *network, Value x, Value *states) {
  Type type = type_of(value_dtype(x), &SHAPE(UNKNOWN, UNKNOWN, UNKNOWN));
  LoopBuilder loop;
  if (!loop_begin(&loop, builder, "cudnn_layers_condition", "cudnn_layer", STATE_COUNT + 2)) {
    return NO_VALUE;
  }
  loop_carry(&loop, states[HIDDEN], &type);
  loop_carry(&loop, states[MEMORY], &type);
  int flow = loop_carry(&loop, x, &type);
  int layer = loop_carry_counter(&loop, build_int32(builder, 1), 1);
  loop.next[flow] =
      build_layer(&loop.body, network, loop.state[layer], loop.state[flow], loop.next);
  Node *end =
      loop_end(&loop, build_binary(&loop.condition, OP_Less, loop.tested[layer], network->layers));
  states[HIDDEN] = node_output(end, HIDDEN);
  states[MEMORY] = node_output(end, MEMORY);
  return node_output(end, flow);
}

/* Swaps the batch with the time or with the cells, if the node has the batch first. */
static Value swap_batch(Builder *builder, const Node *node, Value x) {
  x = build_checked_shape(builder, x, &SHAPE(UNKNOWN, UNKNOWN, UNKNOWN));
  bool swaps = node->op == OP_CudnnRNNV3 && !attrs_bool(node->attrs, "time_major");
  return swaps ? build_binary(builder, OP_Transpose, x, INT32_VECTOR(builder, 1, 0, 2)) : x;
}

static void check_network(Builder *builder, const Node *node, const Network *network) {
  Value count = build_dim(builder, network->parameters, 0);
  build_requirement(
      builder,
      build_binary(builder, OP_GreaterEqual, count, build_parameter_count(builder, network)),
      "params is too short for a network of these sizes");
  if (attrs_float(node->attrs, "dropout") > 0 && attrs_bool(node->attrs, "is_training")) {
    build_requirement(builder, build_with_number(builder, OP_Equal, network->layers, 1),
                      "Whorl lacks cuDNN's dropout between layers");
  }
}

/* Nothing is reserved for cuDNN's own gradient ops, since Whorl differentiates the loops. */
void expand_cudnn_network(Builder *builder, const Node *node, Value *outputs) {
  Network network = read_network(builder, node);
  bool has_memory = network.kind == CELL_LSTM;
  Value x = swap_batch(builder, node, node->inputs[0]);
  Value states[STATE_COUNT] = {swap_batch(builder, node, node->inputs[1])};
  states[MEMORY] = has_memory ? swap_batch(builder, node, node->inputs[2]) : states[HIDDEN];
  network.layers = build_with_number(builder, OP_FloorDiv, build_dim(builder, states[HIDDEN], 0),
                                     network.directions);
  network.units = build_dim(builder, states[HIDDEN], 2);
  network.inputs = build_dim(builder, x, 2);
  network.parameters = build_checked_shape(builder, node->inputs[3], &SHAPE(UNKNOWN));
  network.lengths = node->input_count > 4 ? node->inputs[4] : NO_VALUE;
  check_network(builder, node, &network);
  bool has_one_layer = shape_dim(value_shape(states[HIDDEN]), 0) == network.directions;
  x = build_layer(builder, &network, build_int32(builder, 0), x, states);
  x = has_one_layer ? x : build_later_layers(builder, &network, x, states);
  outputs[0] = swap_batch(builder, node, x);
  outputs[1] = swap_batch(builder, node, states[HIDDEN]);
  outputs[2] =
      has_memory ? swap_batch(builder, node, states[MEMORY]) : build_scalar_like(builder, x, 0);
  for (int i = 3; i < node->output_count; i++) {
    outputs[i] = build_vector(builder, node->types[i].dtype, NULL, 0);
  }
}

/* The parameters. */

void expand_cudnn_size(Builder *builder, const Node *node, Value *outputs) {
  Network network = read_sized_network(builder, node);
  Value count = build_cast(builder, build_parameter_count(builder, &network), node->types[0].dtype);
  outputs[0] = build_reshape(builder, count, INT32_VECTOR(builder, 1));
}

void expand_cudnn_pack(Builder *builder, const Node *node, Value *outputs) {
  enum { SIZE_COUNT = 3 };
  Network network = read_sized_network(builder, node);
  int count = node->input_count - SIZE_COUNT;
  Value *parts = builder_new_values(builder, count);
  for (int i = 0; parts && i < count; i++) {
    parts[i] = build_flattened(builder, node->inputs[SIZE_COUNT + i]);
  }
  Value shape = build_flattened(builder, build_parameter_count(builder, &network));
  outputs[0] = build_reshape(builder, build_concat(builder, (Values){parts, count}, 0), shape);
}

void expand_cudnn_unpack(Builder *builder, const Node *node, Value *outputs) {
  Network network = read_sized_network(builder, node);
  network.parameters = node->inputs[3];
  int count = node->output_count / 2;
  int per_cell = 2 * network.gates;
  Value wanted = build_scaled(builder, build_cell_count(builder, &network), 2 * per_cell);
  build_requirement(builder, build_with_number(builder, OP_Equal, wanted, node->output_count),
                    "the numbers of weights and biases do not suit the network");
  Value offset = build_int32(builder, 0);
  for (int i = 0; i < count; i++) {
    Value columns = i % per_cell < network.gates
                        ? build_cell_inputs(builder, &network, build_int32(builder, i / per_cell))
                        : network.units;
    outputs[i] = take(builder, &network, &offset, VALUES(network.units, columns));
  }
  for (int i = count; i < node->output_count; i++) {
    outputs[i] = take(builder, &network, &offset, VALUES(network.units));
  }
}
