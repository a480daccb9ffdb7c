/* The steps that each node goes through: forwarding, sharing, folding, then the rules.
 *
 * A node that could fail is replaced only by something that fails alike, and a node with a problem
 * stays as it is. What is not replaced is marked if it may fail, so a rule may drop any operand. A
 * fold that fails, or whose result would be large, leaves its node. */
#include "lowering/passes/simplify.h"

#include "functions/build/shorthands.h"
#include "functions/ops/inference.h"
#include "functions/support/pool.h"
#include "lowering/passes/passes.h"

/* In elements. A larger result is folded only if it is no larger than the inputs. */
enum { SMALL_CONSTANT = 4096, LARGEST_FOLDED_INPUTS = 1 << 24 };

/* The sum of two strings joins them. */
static bool commutes(const Node *node) {
  return op_has(node->op, COMMUTES) && node->types[0].dtype != DTYPE_STRING;
}

static uint64_t hash_value(uint64_t seed, Value value) {
  uintptr_t words[] = {(uintptr_t)value.node, (uintptr_t)value.index};
  return hash_bytes(seed, words, sizeof words);
}

static uint64_t hash_node(const Node *node) {
  uint64_t hash = node->op;
  if (commutes(node)) {
    hash = hash_value(hash, node->inputs[0]) + hash_value(hash, node->inputs[1]);
  } else {
    for (int i = 0; i < node->input_count; i++) {
      hash = hash_value(hash, node->inputs[i]);
    }
  }
  for (int i = 0; i < node->attrs.count; i++) {
    hash = attr_hash(hash, &node->attrs.items[i]);
  }
  for (int k = 0; k < node->callee_count; k++) {
    hash = hash_bytes(hash, &node->callees[k]->id, sizeof(int));
  }
  return hash;
}

static bool same_inputs(const Node *a, const Node *b) {
  if (commutes(a) && value_equal(a->inputs[0], b->inputs[1])) {
    return value_equal(a->inputs[1], b->inputs[0]);
  }
  for (int i = 0; i < a->input_count; i++) {
    if (!value_equal(a->inputs[i], b->inputs[i])) {
      return false;
    }
  }
  return true;
}

static bool same_computation(const Node *a, const Node *b) {
  if (a->op != b->op || a->input_count != b->input_count || a->attrs.count != b->attrs.count ||
      a->callee_count != b->callee_count || !same_inputs(a, b)) {
    return false;
  }
  for (int i = 0; i < a->attrs.count; i++) {
    if (!attr_equal(&a->attrs.items[i], &b->attrs.items[i])) {
      return false;
    }
  }
  for (int k = 0; k < a->callee_count; k++) {
    if (a->callees[k] != b->callees[k]) {
      return false;
    }
  }
  return true;
}

/* Whether it is what it is by its name or its type, and not by its inputs and attributes. */
static bool has_identity(const Node *node) {
  if (node->op == OP_VarHandleOp) {
    return attrs_string(node->attrs, "shared_name")[0] == '\0';
  }
  return node->op == OP_Placeholder || node->op == OP_Absent || node_names_table(node) ||
         (node->input_count == 0 && node->output_count > 0 &&
          node->types[0].dtype == DTYPE_RESOURCE);
}

/* A node, and what its outputs were simplified to. */
typedef struct {
  uint64_t key[2];
  const Node *node;
  Value *outputs;
} Computation;

static bool is_foldable_type(const Type *type) {
  return type->dtype != DTYPE_VARIANT && type->dtype != DTYPE_RESOURCE;
}

/* The most elements that a folded output may have, or UNKNOWN if the node is not to be folded. */
static int64_t fold_limit(const Node *node) {
  int64_t input_size = 0;
  for (int i = 0; i < node->input_count; i++) {
    const Tensor *input = value_constant(node->inputs[i]);
    if (!input) {
      return UNKNOWN;
    }
    input_size += input->count;
  }
  int64_t limit = input_size > SMALL_CONSTANT ? input_size : SMALL_CONSTANT;
  for (int i = 0; i < node->output_count; i++) {
    const Shape *shape = &node->types[i].shape;
    bool is_small = shape_is_known(shape)
                        ? shape_count(shape) != UNKNOWN && shape_count(shape) <= limit
                        : input_size <= SMALL_CONSTANT;
    if (!is_small || !is_foldable_type(&node->types[i])) {
      return UNKNOWN;
    }
  }
  return input_size <= LARGEST_FOLDED_INPUTS ? limit : UNKNOWN;
}

/* Runs a node with memory for little more than `limit` elements, since values may decide how large
 * its outputs are. */
static Status evaluate_within(const Simplifier *simplifier, const Node *node, int64_t limit,
                              Tensor **tensors) {
  enum { BYTES_PER_ELEMENT = 64, LEAST_BYTES = 1 << 20 };
  MemoryBudget budget = {limit * BYTES_PER_ELEMENT + LEAST_BYTES};
  Pool pool = {.budget = &budget};
  Pool *outer = pool_enter(&pool);
  Status status = simplifier->evaluate(node, tensors, tensors + node->input_count);
  pool_enter(outer);
  pool_drain(&pool, 0);
  return status;
}

static bool fold(Simplifier *simplifier, const Node *node, Value *outputs) {
  int64_t limit = fold_limit(node);
  Tensor **tensors;
  if (limit == UNKNOWN ||
      !builder_check(simplifier->builder, ARENA_NEW(simplifier->scratch, &tensors,
                                                    node->input_count + node->output_count))) {
    return false;
  }
  for (int i = 0; i < node->input_count; i++) {
    tensors[i] = value_constant(node->inputs[i]);
  }
  Tensor **results = tensors + node->input_count;
  Status status = evaluate_within(simplifier, node, limit, tensors);
  if (status) {
    status_free(status);
    return false;
  }
  bool fits = true;
  for (int i = 0; i < node->output_count; i++) {
    fits &= results[i]->count <= limit;
  }
  for (int i = 0; i < node->output_count; i++) {
    if (fits) {
      outputs[i] = simplify_value(simplifier, build_constant(simplifier->builder, results[i]));
    }
    tensor_release(results[i]);
  }
  return fits;
}

/* Sizes and what is computed from them may be known although the inputs are not. An empty result
 * is known by its shape alone, which does not say that the node succeeds. */
static Value fold_integers(Simplifier *simplifier, const Node *node) {
  const Type *type = &node->types[0];
  Integers integers;
  if ((type->dtype != DTYPE_INT32 && type->dtype != DTYPE_INT64) || !shape_is_known(&type->shape) ||
      !value_integers(node_output(node, 0), &integers) ||
      integers.count != shape_count(&type->shape) || (integers.count == 0 && node_may_fail(node))) {
    return NO_VALUE;
  }
  Tensor *tensor;
  if (!builder_check(simplifier->builder, tensor_create(type->dtype, &type->shape, &tensor))) {
    return NO_VALUE;
  }
  for (int i = 0; i < integers.count; i++) {
    tensor_set_integer(tensor, i, integers.values[i]);
  }
  Value constant = build_constant(simplifier->builder, tensor);
  tensor_release(tensor);
  return simplify_value(simplifier, constant);
}

static bool unwrap_optional(const Node *node, Value *outputs) {
  const Node *maker = node->op == OP_OptionalGetValue ? node->inputs[0].node : NULL;
  if (!maker || maker->op != OP_OptionalFromValue || maker->input_count != node->output_count) {
    return false;
  }
  for (int i = 0; i < node->output_count; i++) {
    if (!type_covers(&node->types[i], value_type(maker->inputs[i]))) {
      return false;
    }
  }
  memcpy(outputs, maker->inputs, (size_t)node->output_count * sizeof *outputs);
  return true;
}

static void rewrite(Simplifier *simplifier, const Node *node, Value *outputs) {
  if (node->op == OP_Const || node->problem || node->callee_count > 0 ||
      node_effects(node) != PURE || fold(simplifier, node, outputs) ||
      unwrap_optional(node, outputs) || node->output_count != 1) {
    return;
  }
  Value simpler = fold_integers(simplifier, node);
  if (!simpler.node) {
    simpler = simplify_structure(simplifier, node);
  }
  if (!simpler.node) {
    simpler = simplify_arithmetic(simplifier, node);
  }
  if (simpler.node) {
    outputs[0] = simpler;
  }
}

static void remember(Simplifier *simplifier, Computation computation) {
  Arena *scratch = simplifier->scratch;
  Computation *kept;
  if (builder_check(simplifier->builder, ARENA_COPY(scratch, &kept, &computation, 1)) &&
      builder_check(simplifier->builder, ARENA_COPY(scratch, &kept->outputs, computation.outputs,
                                                    computation.node->output_count))) {
    builder_check(simplifier->builder,
                  table_set(scratch, &simplifier->computed, KEY_OF(kept->key), kept));
  }
}

void simplify_node(Simplifier *simplifier, Node *node, Value *outputs) {
  if (!node) {
    return;
  }
  for (int i = 0; i < node->output_count; i++) {
    outputs[i] = node_output(node, i);
  }
  mark_if_check(node);
  Effects effects = node_effects(node);
  simplifier->write_count += (effects & (WRITES_VARIABLE | WRITES_OBJECT)) != 0;
  if ((effects & ~(READS_VARIABLE | READS_OBJECT)) || node->output_count == 0 ||
      has_identity(node)) {
    return;
  }
  /* Two reads agree if nothing was written between them. */
  Computation computation = {
      {hash_node(node), effects ? simplifier->write_count : 0}, node, outputs};
  const Computation *earlier = table_get(&simplifier->computed, KEY_OF(computation.key));
  if (earlier && same_computation(earlier->node, node)) {
    memcpy(outputs, earlier->outputs, (size_t)node->output_count * sizeof *outputs);
  } else {
    rewrite(simplifier, node, outputs);
    remember(simplifier, computation);
  }
  node->checks &= outputs[0].node == node;
}

Value simplify_value(Simplifier *simplifier, Value value) {
  Value simpler = NO_VALUE;
  simplify_node(simplifier, value.node, &simpler);
  return simpler;
}

Value simplify_build(Simplifier *simplifier, Op op, Values inputs, Attrs attrs) {
  return simplify_value(simplifier, build(simplifier->builder, op, inputs, attrs));
}

Value simplify_shape(Simplifier *simplifier, const Shape *shape) {
  DType dtype = DTYPE_INT32;
  for (int axis = 0; axis < shape->rank; axis++) {
    dtype = shape->dims[axis] > INT32_MAX ? DTYPE_INT64 : dtype;
  }
  return simplify_value(simplifier,
                        build_vector(simplifier->builder, dtype, shape->dims, shape->rank));
}
