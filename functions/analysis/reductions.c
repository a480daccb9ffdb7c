#include "functions/analysis/reductions.h"

#include "functions/ops/inference.h"

unsigned reduced_axis_set(const Node *reduction) {
  int rank = value_shape(reduction->inputs[0])->rank;
  Integers axes;
  if (rank <= 0 || value_shape(reduction->inputs[1])->rank > 1 ||
      reduction->inputs[1].node->op != OP_Const || !value_integers(reduction->inputs[1], &axes)) {
    return 0;
  }
  unsigned set = 0;
  for (int i = 0; i < axes.count; i++) {
    int64_t axis = axes.values[i] < 0 ? axes.values[i] + rank : axes.values[i];
    if (axis < 0 || axis >= rank || set >> axis & 1) {
      return 0;
    }
    set |= 1U << axis;
  }
  return set;
}

Op reduction_combination(const Node *reduction) {
  switch (reduction->op) {
  case OP_Sum:
    return OP_AddV2;
  case OP_Mean:
    return dtype_is_floating(reduction->types[0].dtype) ? OP_AddV2 : OP_COUNT;
  case OP_Prod:
    return OP_Mul;
  case OP_Max:
    return OP_Maximum;
  case OP_Min:
    return OP_Minimum;
  case OP_All:
    return OP_LogicalAnd;
  case OP_Any:
    return OP_LogicalOr;
  default:
    return OP_COUNT;
  }
}
