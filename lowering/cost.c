/* The cost model: a fixed price for a kernel, and a price for each element or multiplication. */
#include "lowering/cost.h"

#include <math.h>

#include "functions/analysis/induction.h"

static const double SCALAR_COST = 1.5;
static const double KERNEL_COST = 30;
static const double STEP_COST = 5;
static const double ELEMENT_COST = 0.2;
static const double MULTIPLICATION_COST = 0.04;
static const double GUESSED_SIZE = 32;
static const double GUESSED_TRIPS = 32;
static const Cost RECURSION_COST = {1000, .is_guess = true};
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
  case OP_PermutedProduct:
    /* The left operand's elements for each row of the result, however it is transposed. */
    return element_count(value_shape(node->inputs[0])) * size_along(&node->types[0].shape, -1);
  case OP_Conv2D:
  case OP_ConvolutionLayer:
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

/* How many times as long as an addition an op takes for each element. */
static double element_weight(Op op) {
  return op_has(op, COST_HIGHEST) ? 10 : op_has(op, COST_HIGH) ? 4 : 1;
}

/* The steps of a _Fused pass their elements on in the cache, at about half the price. */
static double chain_cost(const Function *steps, double elements) {
  double cost = 0;
  for (int id = steps->parameter_count; id < steps->nodes.count; id++) {
    Op op = steps->nodes.items[id]->op;
    cost += op_has(op, COST_NONE)
                ? 0
                : STEP_COST + ELEMENT_COST * elements * (element_weight(op) - 0.5);
  }
  return cost;
}

static double kernel_cost(const Node *node) {
  double elements = 1;
  for (int i = op_has(node->op, READS_SHAPE | READS_PART) ? 1 : 0; i < node->input_count; i++) {
    elements = fmax(elements, element_count(value_shape(node->inputs[i])));
  }
  for (int i = 0; i < node->output_count; i++) {
    elements = fmax(elements, element_count(&node->types[i].shape));
  }
  if (op_has(node->op, COST_FIXED)) {
    return KERNEL_COST;
  }
  if (node->op != OP_Fused && elements <= 1) {
    return SCALAR_COST * element_weight(node->op);
  }
  double work = node->op == OP_Fused ? chain_cost(node->callees[0], elements)
                                     : ELEMENT_COST * elements * element_weight(node->op);
  return KERNEL_COST + work + MULTIPLICATION_COST * count_multiplications(node);
}

static Cost plain_cost(const Node *node) {
  double total = op_has(node->op, COST_NONE) ? 0 : fmin(kernel_cost(node), HIGHEST_COST);
  bool is_shared = total >= LEAST_PARALLEL_COST && !op_has(node->op, SERIAL);
  Cost cost = {total, is_shared ? total - LEAST_PARALLEL_COST / 2.0 : 0};
  for (int i = 0; i < node->output_count; i++) {
    cost.is_guess |= !shape_is_known(&node->types[i].shape);
  }
  return cost;
}

static Cost add_costs(Cost a, Cost b) {
  return (Cost){a.total + b.total, a.shareable + b.shareable, a.is_guess || b.is_guess};
}

static Cost repeat_cost(Cost cost, double times) {
  times = fmin(times, HIGHEST_COST / fmax(cost.total, 1));
  return (Cost){cost.total * times, cost.shareable * times, cost.is_guess};
}

Cost node_cost(const Cost *costs, const Node *node) {
  if (node->callee_count == 0 || node->op == OP_Fused) {
    return plain_cost(node);
  }
  Cost cost = {0};
  bool picks_one = node_first_operand(node) > 0;
  for (int i = 0; i < (op_is_map(node->op) ? 1 : node->callee_count); i++) {
    Cost callee = costs[node->callees[i]->id];
    if (!picks_one) {
      cost = add_costs(cost, callee);
    } else if (callee.total > cost.total) {
      cost = callee;
    }
  }
  if (op_is_map(node->op) || node->op == OP_Tasks) {
    cost.shareable = cost.total;
  }
  double trips = node->op == OP_While ? loop_constant_trips(node) : 1;
  cost.is_guess |= trips < 0;
  return repeat_cost(cost, trips < 0 ? GUESSED_TRIPS : trips);
}

double cost_on_threads(Cost cost, int threads) {
  return cost.total - cost.shareable + cost.shareable / threads;
}

double guess_bytes(const Type *type) {
  return element_count(&type->shape) * (double)dtype_size(type->dtype);
}

bool node_is_trivial(const Node *node) {
  if (op_has(node->op, COST_NONE)) {
    return true;
  }
  bool is_trivial = node->callee_count == 0 && node->output_count == 1;
  for (int i = 0; is_trivial && i < node->input_count; i++) {
    const Type *type = value_type(node->inputs[i]);
    is_trivial = type->shape.rank == 0 && !dtype_is_boxed(type->dtype);
  }
  return is_trivial && node->types[0].shape.rank == 0 && node_effects(node) == PURE;
}

Status costs_estimate(Arena *arena, Function *root, Cost **out_costs) {
  FunctionArray functions;
  TRY(function_closure(arena, root, &functions));
  TRY(ARENA_NEW(arena, out_costs, root->library->functions.count));
  for (int i = 0; i < functions.count; i++) {
    (*out_costs)[functions.items[i]->id] = RECURSION_COST;
  }
  for (int i = 0; i < functions.count; i++) {
    const Function *function = functions.items[i];
    Cost sum = {SCALAR_COST};
    for (int id = 0; id < function->nodes.count; id++) {
      sum = add_costs(sum, node_cost(*out_costs, function->nodes.items[id]));
    }
    (*out_costs)[function->id] = sum;
  }
  return STATUS_OK;
}
