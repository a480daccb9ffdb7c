#include "functions/analysis/draws.h"

/* TensorFlow's numbers for Philox, and for leaving the choice open. */
static bool is_philox(Value algorithm) {
  const Tensor *given = value_constant(algorithm);
  if (given && given->count == 1) {
    return tensor_get_integer(given, 0) == 1 || tensor_get_integer(given, 0) == 3;
  }
  Op source = value_source(algorithm).node->op;
  return source == OP_StatelessRandomGetAlg || source == OP_StatelessRandomGetKeyCounterAlg;
}

static Value seeds_behind_key(const Node *node) {
  Value key = value_source(node->inputs[1]);
  Op op = key.node->op;
  bool is_made =
      (op == OP_StatelessRandomGetKeyCounter || op == OP_StatelessRandomGetKeyCounterAlg) &&
      key.index == 0 && value_equal(value_source(node->inputs[2]), node_output(key.node, 1));
  return is_made && is_philox(node->inputs[3]) ? key.node->inputs[0] : NO_VALUE;
}

bool draw_of_seeds(const Node *node, SeededDraw *out_draw) {
  static const Op twins[][2] = {
      {OP_StatelessRandomUniform, OP_StatelessRandomUniformV2},
      {OP_StatelessRandomUniformFullInt, OP_StatelessRandomUniformFullIntV2},
      {OP_StatelessRandomNormal, OP_StatelessRandomNormalV2},
      {OP_StatelessTruncatedNormal, OP_StatelessTruncatedNormalV2},
  };
  for (int i = 0; i < COUNT_OF(twins); i++) {
    if (node->op == twins[i][0] || node->op == twins[i][1]) {
      *out_draw = (SeededDraw){twins[i][0],
                               node->op == twins[i][0] ? node->inputs[1] : seeds_behind_key(node)};
      return out_draw->seeds.node;
    }
  }
  return false;
}
