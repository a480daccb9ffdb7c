/* A weight's gradient, summed over a loop, is one product after it:
 *
 *   a1' b1 + a2' b2 + ...  =  [a1; a2; ...]' [b1; b2; ...]
 *
 * Each iteration then copies two thin factors instead of passing over the whole sum. A
 * backward loop already holds memory for each iteration. Any other multiplies what it has
 * collected whenever that fills a chunk. */
#include "functions/analysis/induction.h"
#include "functions/support/arithmetic.h"
#include "lowering/products/loop_products.h"

/* Copying an element to fresh memory and reading it back, against adding one to the sum. */
enum { COPY_COST = 3 };

/* Whether a value is a counter, before its step or after it. */
static bool steps_with_counter(const Function *body, Value value) {
  const Node *counter = value.node->input_count > 0 ? value.node->inputs[0].node : value.node;
  return counter->op == OP_Parameter && counter_step(body, counter->id) != 0 &&
         (counter == value.node || value_equal(body->results[counter->id], value));
}

/* Whether the loop holds memory for each iteration anyway, and not much less than `elements`. */
static bool holds_memory(const Function *body, int64_t elements) {
  int64_t held = 0;
  for (int id = 0; id < body->nodes.count; id++) {
    const Node *node = body->nodes.items[id];
    if (node->op == OP_TensorListPopBack || node->op == OP_StackPopV2) {
      return true;
    }
    if (node->op == OP_TensorListGetItem && steps_with_counter(body, node->inputs[1])) {
      held += greater(shape_count(&node->types[0].shape), 0);
    }
  }
  return 2 * held >= elements;
}

static int64_t elements_in_step(const Node *product) {
  return shape_count(value_shape(product->inputs[0])) +
         shape_count(value_shape(product->inputs[1]));
}

static int64_t steps_in_chunk(const Node *product) {
  return CHUNK_ELEMENTS / elements_in_step(product);
}

static bool needs_chunks(const Node *loop, const Node *product) {
  double trips = loop_constant_trips(loop);
  return !product->origin->is_gradient &&
         !holds_memory(loop->callees[1], elements_in_step(product)) &&
         (trips < 0 || trips > (double)steps_in_chunk(product));
}

static bool pays_to_collect(const Node *product, const Shape *sum) {
  enum { SMALL_SUM = 128 }; /* It is added to in registers, or in the lanes of a map. */
  if (product->op != OP_MatMul || !product->proven || !attrs_bool(product->attrs, "transpose_a") ||
      attrs_bool(product->attrs, "transpose_b") || !shape_equal(&product->types[0].shape, sum)) {
    return false;
  }
  int64_t left = shape_count(value_shape(product->inputs[0]));
  int64_t right = shape_count(value_shape(product->inputs[1]));
  return left > 0 && right > 0 && shape_count(sum) > SMALL_SUM &&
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

static Status find_in_variable(Arena *arena, const Node *loop, const Uses *uses, int variable,
                               TermArray *terms) {
  const Node *before = loop->callees[1]->nodes.items[variable];
  const Shape *shape = &before->types[0].shape;
  for (const Node *sum = uses[variable].last; sum; before = sum, sum = uses[sum->id].last) {
    const Node *addend = sum->inputs[sum->inputs[0].node == before].node;
    if (uses[addend->id].count == 1 && pays_to_collect(addend, shape)) {
      TRY(ARRAY_PUSH(arena, terms, (Term){variable, sum, addend, needs_chunks(loop, addend)}));
    }
  }
  return STATUS_OK;
}

Status terms_find(Arena *arena, const Node *loop, const Uses *uses, TermArray *out_terms) {
  const Function *body = loop->callees[1];
  Uses *tested;
  TRY(function_uses(arena, loop->callees[0], &tested));
  for (int i = 0; i < body->parameter_count; i++) {
    if (value_shape(loop->inputs[i])->rank == 2 && tested[i].count == 0 &&
        is_only_added_to(body, uses, i)) {
      TRY(find_in_variable(arena, loop, uses, i, out_terms));
    }
  }
  return STATUS_OK;
}

static Value multiply_collected(Builder *builder, const Term *term, const Value lists[2]) {
  Value factors[2];
  for (int i = 0; i < 2; i++) {
    const Type *item = value_type(term->product->inputs[i]);
    Value all = build_list_stack(builder, lists[i], item);
    factors[i] = build_reshape(builder, all, INT32_VECTOR(builder, -1, item->shape.dims[1]));
  }
  return build_matmul(builder, factors[0], factors[1], true, false);
}

/* If `lists` fill a chunk, adds their product to the sum and empties them. Gives the sum. */
static Value flush_chunk(Builder *body, const Term *term, Value sum, Value lists[2]) {
  const Type *items[] = {value_type(term->product->inputs[0]),
                         value_type(term->product->inputs[1])};
  Value length = build_unary(body, OP_TensorListLength, lists[0]);
  Value is_full =
      build_binary(body, OP_GreaterEqual, length, build_int32(body, steps_in_chunk(term->product)));
  Builder arms[2];
  builder_begin_inside(&arms[0], body, "next_chunk");
  builder_begin_inside(&arms[1], body, "same_chunk");
  Value total = build_add(&arms[0], sum, multiply_collected(&arms[0], term, lists));
  Value empty = build_empty_list(&arms[0], items[0]);
  builder_return(&arms[0], VALUES(total, empty, build_empty_list(&arms[0], items[1])));
  builder_return(&arms[1], VALUES(sum, lists[0], lists[1]));
  const Node *branch = build_branch(body, OP_If, is_full, arms, 2);
  lists[0] = node_output(branch, 1);
  lists[1] = node_output(branch, 2);
  return node_output(branch, 0);
}

Value term_collect(LoopBuilder *loop, Rewriter *inside, Term *term) {
  term->first_list = loop->count;
  for (int i = 0; i < 2; i++) {
    Value factor = term->product->inputs[i];
    loop_collect(loop, rewriter_get(inside, factor), value_type(factor));
  }
  const Value *addends = term->sum->inputs;
  Value sum = rewriter_get(inside, addends[addends[0].node == term->product]);
  return term->is_chunked ? flush_chunk(&loop->body, term, sum, &loop->next[term->first_list])
                          : sum;
}

Value term_total(Builder *builder, const Node *finished, const Term *term) {
  Value lists[] = {node_output(finished, term->first_list),
                   node_output(finished, term->first_list + 1)};
  return multiply_collected(builder, term, lists);
}
