/* Takes matrix products out of loops, where one large product is quicker than many thin ones.
 *
 * loop_projections.c moves products before a loop, and loop_sums.c after it. This file finds the
 * loops, and rebuilds each around what those two leave in it. */
#include "lowering/products/loop_products.h"

#include "lowering/passes/passes.h"

typedef struct {
  Projection **projections; /* By the id of the body's node that each replaces. */
  Term **steps;             /* Likewise. */
  TermArray terms;
  int chunk_count; /* Of the projections. */
} LoopPlan;

Value build_matrix_band(Builder *builder, Value matrix, int axis, int64_t first, int64_t count) {
  int64_t begin[2] = {0, 0};
  int64_t size[2] = {-1, -1};
  begin[axis] = first;
  size[axis] = count;
  Value corner = build_vector(builder, DTYPE_INT64, begin, 2);
  return build(builder, OP_Slice,
               VALUES(matrix, corner, build_vector(builder, DTYPE_INT64, size, 2)), NO_ATTRS);
}

static bool holds_product(const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    if (function->nodes.items[id]->op == OP_MatMul) {
      return true;
    }
  }
  return false;
}

/* Leaves `*out_plan` NULL if nothing moves. */
static Status plan_loop(Arena *scratch, const Node *loop, LoopPlan **out_plan) {
  const Function *body = loop->callees[1];
  LoopPlan *plan;
  Uses *uses;
  TRY(ARENA_NEW(scratch, &plan, 1));
  TRY(ARENA_NEW(scratch, &plan->projections, body->nodes.count));
  TRY(ARENA_NEW(scratch, &plan->steps, body->nodes.count));
  TRY(function_uses(scratch, body, &uses));
  TRY(terms_find(scratch, loop, uses, &plan->terms));
  for (int i = 0; i < plan->terms.count; i++) {
    plan->steps[plan->terms.items[i].sum->id] = &plan->terms.items[i];
    *out_plan = plan;
  }
  for (int id = 0; id < body->nodes.count; id++) {
    Projection found;
    if (projection_find(loop, uses, body->nodes.items[id], &found)) {
      TRY(ARENA_COPY(scratch, &plan->projections[found.sum ? found.sum->id : id], &found, 1));
      plan->chunk_count += found.is_chunked;
      *out_plan = plan;
    }
  }
  return STATUS_OK;
}

static void build_body(LoopBuilder *loop, Rewriter *inside, const LoopPlan *plan) {
  const Function *body = inside->source;
  rewriter_bind_parameters(inside, (Values){loop->state, body->parameter_count});
  for (int id = body->parameter_count; id < body->nodes.count; id++) {
    const Node *node = body->nodes.items[id];
    loop->body.origin = loop->outer->origin = node->origin;
    if (plan->projections[id]) {
      rewriter_set(inside, node_output(node, 0),
                   projection_build(loop, inside, plan->projections[id]));
    } else if (plan->steps[id]) {
      rewriter_set(inside, node_output(node, 0), term_collect(loop, inside, plan->steps[id]));
    } else {
      rewriter_rebuild(inside, node);
    }
  }
  for (int i = 0; i < body->result_count; i++) {
    loop->next[i] = rewriter_get(inside, body->results[i]);
  }
}

static bool replace_loop(Rewriter *rewriter, const Node *old, void *context) {
  const LoopPlan *plan = ((LoopPlan **)context)[old->id];
  Builder *builder = rewriter->builder;
  if (!plan) {
    return false;
  }
  LoopBuilder loop;
  Rewriter inside;
  if (!loop_begin_like(&loop, builder, old->callees[0], old->callees[1],
                       rewriter_inputs(rewriter, old), 2 * plan->terms.count + plan->chunk_count) ||
      !rewriter_begin(&inside, &loop.body, old->callees[1], rewriter->scratch)) {
    return true;
  }
  build_body(&loop, &inside, plan);
  Value proceeds = loop_inline_condition(&loop, old->callees[0], rewriter->scratch);
  rewriter_enter(rewriter, old);
  Node *finished = loop_end(&loop, proceeds);
  rewriter_leave(rewriter, old, finished);
  for (int i = 0; finished && i < plan->terms.count; i++) {
    const Term *term = &plan->terms.items[i];
    Value variable = node_output(old, term->variable);
    builder->origin = term->product->origin;
    Value total = term_total(builder, finished, term);
    rewriter_set(rewriter, variable, build_add(builder, rewriter_get(rewriter, variable), total));
  }
  return true;
}

Status move_loop_products(Pipeline *pipeline, Function *function) {
  Arena *scratch = &pipeline->scratch;
  LoopPlan **plans;
  TRY(ARENA_NEW(scratch, &plans, function->nodes.count));
  bool moves_any = false;
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (node->op == OP_While && holds_product(node->callees[1])) {
      TRY(plan_loop(scratch, node, &plans[id]));
      moves_any |= plans[id] != NULL;
    }
  }
  pipeline->changed |= moves_any;
  return moves_any ? function_rebuild_in_place(scratch, function, replace_loop, plans) : STATUS_OK;
}
