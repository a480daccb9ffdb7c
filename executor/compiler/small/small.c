/* Chooses the rule for a node, and connects rules with the places of their block. */
#include "executor/compiler/small/small.h"

#include "functions/ops/inference.h"

bool has_small_values(const Node *node, int first_input) {
  bool all = true;
  for (int i = first_input; i < node->input_count; i++) {
    all &= is_small(value_type(node->inputs[i]));
  }
  for (int i = 0; i < node->output_count; i++) {
    all &= is_small(&node->types[i]);
  }
  return all;
}

Array input_array(const Site *site, int input) {
  Value value = site->node->inputs[input];
  return array_of(site->compiler, *place_of(site->block, value), value_shape(value));
}

int input_axis(const Site *site, int input, int rank) {
  Integers given;
  if (!value_integers(site->node->inputs[input], &given) || given.count != 1 ||
      given.values[0] < -rank || given.values[0] >= rank) {
    return UNKNOWN;
  }
  return (int)(given.values[0] < 0 ? given.values[0] + rank : given.values[0]);
}

/* A view must not outlive what it shows. A scalar's register may be written over after its last
 * use, and a tensor that the block owns is released there. */
static bool would_outlive(const Site *site, const Array *view) {
  bool outlives = false;
  for (int i = 0; i < site->node->input_count; i++) {
    Place *place = place_of(site->block, site->node->inputs[i]);
    if (place->index == view->index) {
      outlives |= place->is_owned || (place->is_scalar && !place->constant);
      place->is_writable = false;
    }
  }
  return outlives;
}

/* A copy that repeats no element which the view only repeats. */
static Array compact_copy(Compiler *compiler, Array view) {
  Array distinct = view;
  for (int axis = 0; axis < view.shape.rank; axis++) {
    distinct.shape.dims[axis] = view.strides[axis] == 0 ? 1 : view.shape.dims[axis];
  }
  return array_broadcast(array_copy(compiler, distinct), &view.shape);
}

static bool repeats_elements(const Array *array) {
  bool repeats = false;
  for (int axis = 0; axis < array->shape.rank; axis++) {
    repeats |= array->shape.dims[axis] > 1 && array->strides[axis] == 0;
  }
  return repeats;
}

void give_output(const Site *site, int output, Array array) {
  Value value = node_output(site->node, output);
  array = array_reshaped(array, value_shape(value));
  if (array.shape.rank > 0 && would_outlive(site, &array)) {
    array = compact_copy(site->compiler, array);
  }
  bool is_new = array.index >= site->first_register && array.base != BASE_TENSOR;
  if (array.shape.rank > 0) {
    bool is_writable = is_new && array.base == BASE_ADDRESS && !repeats_elements(&array);
    *place_of(site->block, value) = array_place(site->compiler, array, is_writable);
  } else if (is_new && array.base == BASE_SCALAR && !has_preferred_register(site->block, value)) {
    *place_of(site->block, value) = (Place){array.index, array.dtype, .is_scalar = true};
  } else {
    Place place = output_place(site->compiler, site->block, site->node, output);
    emit_copy(site->compiler, array_of(site->compiler, place, &array.shape), array);
  }
}

int begin_attempt(const Site *site, Array holds) {
  int test = emit_test(site->compiler, DO_IF, holds.index);
  if (!site->compiler->status) {
    site->compiler->procedure->code.items[test].flag = true;
  }
  return test;
}

void end_attempt(const Site *site, int attempt) {
  int leaving = emit_code(site->compiler, (Instruction){DO_ELSE});
  land_jump(site->compiler, attempt);
  emit_kernel_instead(site->compiler, site->block, site->node);
  land_jump(site->compiler, leaving);
}

/* Fusion has already put the nodes of one shape next to each other, which lets the native tier
 * print them as one loop. */
static bool compile_fused(const Site *site) {
  const Function *callee = site->node->callees[0];
  for (int id = callee->parameter_count; id < callee->nodes.count; id++) {
    const Node *member = callee->nodes.items[id];
    if (member->op != OP_Const && !has_small_values(member, member->input_count)) {
      return false;
    }
  }
  compile_inline(site->compiler, site->block, site->node);
  return true;
}

static SmallRule *rule_for(Op op) {
  switch (op) {
  case OP_Fused:
    return compile_fused;
  case OP_OneHot:
    return compile_one_hot;
  case OP_ArgMax:
  case OP_ArgMin:
    return compile_arg_extreme;
  case OP_Cumsum:
  case OP_Cumprod:
    return compile_scan;
  case OP_Softmax:
  case OP_LogSoftmax:
    return compile_softmax;
  case OP_MatMul:
  case OP_BatchMatMulV2:
  case OP_Dense:
    return compile_product;
  case OP_Cholesky:
    return compile_cholesky;
  case OP_MatrixTriangularSolve:
    return compile_triangular_solve;
  case OP_MatrixSolve:
  case OP_MatrixInverse:
  case OP_MatrixDeterminant:
    return compile_solve;
  default:
    return op_has(op, REDUCES) ? compile_reduction : compile_elementwise;
  }
}

bool compile_small_node(Compiler *compiler, Block *block, const Node *node) {
  if (!uses_slots(compiler) || node->problem || node->input_count == 0 || node->output_count == 0) {
    return false;
  }
  Site site = {compiler, block, node, compiler->procedure->initial.count};
  return rule_for(node->op)(&site) || compile_movement(&site) || compile_indexed_read(&site) ||
         compile_indexed_write(&site);
}
