/* The cost model: a fixed price for a kernel, and a price for each element or multiplication. */
#include "lowering/cost.h"

#include <math.h>

static const double SCALAR_COST = 1.5;
static const double KERNEL_COST = 30;
static const double ELEMENT_COST = 0.2;
static const double MULTIPLICATION_COST = 0.04;
static const double GUESSED_SIZE = 32;
static const double GUESSED_TRIPS = 32;
static const double HIGHEST_COST = 1e15;

static double size_along(const Shape *shape, int axis) {
  return shape_dim(shape, axis) == UNKNOWN ? GUESSED_SIZE : (double)shape_dim(shape, axis);
}

static double element_count(const Shape *shape) {
  double count = shape->rank == UNKNOWN ? GUESSED_SIZE : 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    count *= size_along(shape, axis);
  }
  return count;
}

static double count_multiplications(const Node *node) {
  double outputs = node->output_count > 0 ? element_count(&node->types[0].shape) : 0;
  switch (node->op) {
  case OP_MatMul:
  case OP_BatchMatMulV2:
  case OP_Dense:
    /* The left operand's elements for each row of the result, however it is transposed. */
    return element_count(value_shape(node->inputs[0])) * size_along(&node->types[0].shape, -1);
  case OP_Conv2D:
  case OP_Conv3D:
  case OP_Conv2DBackpropInput:
  case OP_DepthwiseConv2dNative:
    return outputs * element_count(value_shape(node->inputs[1])) /
           fmax(1, size_along(&node->types[0].shape, -1));
  case OP_Conv2DBackpropFilter:
    return outputs * element_count(value_shape(node->inputs[2])) /
           fmax(1, size_along(&node->types[0].shape, -1));
  default:
    return 0;
  }
}

/* These look at a part of their first input at most. */
static bool ignores_input_size(Op op) {
  return op == OP_Shape || op == OP_Size || op == OP_Rank || op == OP_StridedSlice ||
         op == OP_Slice || op == OP_GatherV2 || op == OP_GatherNd;
}

static bool is_free(Op op) {
  return op == OP_Parameter || op == OP_Const || op == OP_Absent || op == OP_Identity;
}

static bool moves_no_elements(Op op) {
  return op == OP_Reshape || op == OP_ExpandDims || op == OP_Squeeze || op == OP_ReadVariableOp ||
         op == OP_TensorListGetItem || op == OP_TensorListPopBack || op == OP_TensorListFromTensor;
}

static double kernel_cost(const Node *node) {
  double elements = 1;
  for (int i = ignores_input_size(node->op) ? 1 : 0; i < node->input_count; i++) {
    elements = fmax(elements, element_count(value_shape(node->inputs[i])));
  }
  for (int i = 0; i < node->output_count; i++) {
    elements = fmax(elements, element_count(&node->types[i].shape));
  }
  if (moves_no_elements(node->op)) {
    return KERNEL_COST;
  }
  if (node->op == OP_Fused) {
    const Function *steps = node->callees[0];
    elements *= (steps->nodes.count - steps->parameter_count) / 2.0;
  }
  return elements <= 1 ? SCALAR_COST
                       : KERNEL_COST + ELEMENT_COST * elements +
                             MULTIPLICATION_COST * count_multiplications(node);
}

Cost node_cost(const Cost *costs, const Node *node) {
  if (node->callee_count == 0 || node->op == OP_Fused) {
    double cost = is_free(node->op) ? 0 : fmin(kernel_cost(node), HIGHEST_COST);
    return (Cost){cost, cost};
  }
  Cost cost = {0};
  bool picks_one = node_first_operand(node) > 0;
  for (int i = 0; i < node->callee_count; i++) {
    Cost callee = costs[node->callees[i]->id];
    cost.total = picks_one ? fmax(cost.total, callee.total) : cost.total + callee.total;
    cost.largest = fmax(cost.largest, callee.largest);
  }
  cost.total = fmin(cost.total * (node->op == OP_While ? GUESSED_TRIPS : 1), HIGHEST_COST);
  if (node->op == OP_Map || node->op == OP_Tasks) {
    cost.largest = HIGHEST_COST; /* It takes all the threads. */
  }
  return cost;
}

Status costs_estimate(Arena *arena, Function *root, Cost **out_costs) {
  FunctionArray functions;
  TRY(function_closure(arena, root, &functions));
  TRY(ARENA_NEW(arena, out_costs, root->library->functions.count));
  for (int i = 0; i < functions.count; i++) {
    const Function *function = functions.items[i];
    Cost sum = {SCALAR_COST};
    for (int id = 0; id < function->nodes.count; id++) {
      Cost cost = node_cost(*out_costs, function->nodes.items[id]);
      sum = (Cost){sum.total + cost.total, fmax(sum.largest, cost.largest)};
    }
    (*out_costs)[function->id] = sum;
  }
  return STATUS_OK;
}
