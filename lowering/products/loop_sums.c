/* A weight's gradient, summed over a loop, is one product after it:
 *
 *   a1' b1 + a2' b2 + ...  =  [a1; a2; ...]' [b1; b2; ...]
 *
 * Each iteration then copies two thin factors instead of passing over the whole sum. That takes
 * memory in proportion to the number of iterations, so it is done only in a loop that reads its way
 * through a list or a stack, as a backward loop does. */
#include "lowering/products/loop_products.h"

/* Copying an element to fresh memory and reading it back, against adding one to the sum. */
enum { COPY_COST = 3 };

static bool reads_sequence(const Function *body) {
  for (int id = 0; id < body->nodes.count; id++) {
    const Node *node = body->nodes.items[id];
    if (node->op == OP_TensorListPopBack || node->op == OP_StackPopV2 ||
        (node->op == OP_TensorListGetItem && node->inputs[0].node->op == OP_Parameter &&
         function_forwards(body, node->inputs[0].node->id))) {
      return true;
    }
  }
  return false;
}

static bool pays_to_collect(const Node *product, const Shape *sum) {
  if (product->op != OP_MatMul || product->problem || !attrs_bool(product->attrs, "transpose_a") ||
      attrs_bool(product->attrs, "transpose_b") || !shape_equal(&product->types[0].shape, sum)) {
    return false;
  }
  int64_t left = shape_count(value_shape(product->inputs[0]));
  int64_t right = shape_count(value_shape(product->inputs[1]));
  return left > 0 && right > 0 &&
         (double)shape_count(sum) > COPY_COST * ((double)left + (double)right);
}

/* Whether all that the body does with a variable is to add to it, step by step. */
static bool is_only_added_to(const Function *body, const Uses *uses, int variable) {
  const Node *node = body->nodes.items[variable];
  const Shape *shape = &node->types[0].shape;
  while (uses[node->id].count == 1 && uses[node->id].last && uses[node->id].last->op == OP_AddV2) {
    node = uses[node->id].last;
  }
  return shape->rank == 2 && shape_is_known(shape) && uses[node->id].count == 1 &&
         body->results[variable].node == node;
}

static Status find_in_variable(Arena *arena, const Function *body, const Uses *uses, int variable,
                               TermArray *terms) {
  const Node *before = body->nodes.items[variable];
  const Shape *shape = &before->types[0].shape;
  for (const Node *sum = uses[variable].last; sum; before = sum, sum = uses[sum->id].last) {
    const Node *addend = sum->inputs[sum->inputs[0].node == before].node;
    if (uses[addend->id].count == 1 && pays_to_collect(addend, shape)) {
      TRY(ARRAY_PUSH(arena, terms, (Term){variable, sum, addend}));
    }
  }
  return STATUS_OK;
}

Status terms_find(Arena *arena, const Node *loop, const Uses *uses, TermArray *out_terms) {
  const Function *body = loop->callees[1];
  Uses *tested;
  if (!reads_sequence(body)) {
    return STATUS_OK;
  }
  TRY(function_uses(arena, loop->callees[0], &tested));
  for (int i = 0; i < body->parameter_count; i++) {
    if (value_shape(loop->inputs[i])->rank == 2 && tested[i].count == 0 &&
        is_only_added_to(body, uses, i)) {
      TRY(find_in_variable(arena, body, uses, i, out_terms));
    }
  }
  return STATUS_OK;
}

Value term_collect(LoopBuilder *loop, Rewriter *inside, Term *term) {
  term->first_list = loop->count;
  for (int i = 0; i < 2; i++) {
    Value factor = term->product->inputs[i];
    loop_collect(loop, rewriter_get(inside, factor), value_type(factor));
  }
  const Value *addends = term->sum->inputs;
  return rewriter_get(inside, addends[addends[0].node == term->product]);
}

Value term_total(Builder *builder, const Node *finished, const Term *term) {
  Value factors[2];
  for (int i = 0; i < 2; i++) {
    const Type *item = value_type(term->product->inputs[i]);
    Value all = build_list_stack(builder, node_output(finished, term->first_list + i), item);
    factors[i] = build_reshape(builder, all, INT32_VECTOR(builder, -1, item->shape.dims[1]));
  }
  return build_matmul(builder, factors[0], factors[1], true, false);
}
