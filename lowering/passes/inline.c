/* Inlines calls.
 *
 * Callees are weighed first, from the leaves up, so that the growth of the whole program is known
 * before a node is copied. They are then copied from the root down, so that a chain of calls costs
 * its length and not its square.
 *
 * A random op's stream is named after the calls that lead to it. A callee that draws is therefore
 * inlined wherever that can be done at all, and the loops and branches in it are copied for each
 * call, so that the chain of origins reaches the op. */
#include "functions/analysis/call_graph.h"
#include "functions/build/rewriter.h"
#include "lowering/passes/passes.h"

/* In nodes that the program gains. */
enum { GROWTH_PER_FUNCTION = 4000, GROWTH_IN_ALL = 50000, GROWTH_FOR_DRAWS = 1000000 };

typedef struct {
  Arena *scratch;
  CallGraph graph;
  bool *inlined;     /* By function id. */
  int64_t *sizes;    /* By function id: the nodes that a copy would make. */
  bool *per_call;    /* By function id: as a body or an arm, it is copied for each call path. */
  Function **copies; /* By function id: the copy that all other users share. */
  int depth;
} Inliner;

static bool is_inlined_call(const Inliner *inliner, const Node *node) {
  return node->op == OP_StatefulPartitionedCall && inliner->inlined[node->callees[0]->id];
}

static int64_t size_after_inlining(const Inliner *inliner, const Function *function) {
  int64_t size = function->nodes.count;
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int k = 0; k < node->callee_count; k++) {
      int callee = node->callees[k]->id;
      if (is_inlined_call(inliner, node) || inliner->per_call[callee]) {
        size += inliner->sizes[callee];
      }
    }
  }
  return size;
}

static void choose_callees(Inliner *inliner) {
  int64_t growth_so_far = 0;
  for (int i = 0; i < inliner->graph.functions.count; i++) {
    const Function *function = inliner->graph.functions.items[i];
    int id = function->id;
    if (inliner->graph.reentered[id] || inliner->graph.site_counts[id] == 0) {
      continue;
    }
    inliner->sizes[id] = size_after_inlining(inliner, function);
    int64_t growth = inliner->sizes[id] * (inliner->graph.site_counts[id] - 1);
    bool draws = function->effects & DRAWS_RANDOM;
    bool is_cheap = growth <= GROWTH_PER_FUNCTION && growth_so_far + growth <= GROWTH_IN_ALL;
    if (growth == 0 || is_cheap || (draws && growth_so_far + growth <= GROWTH_FOR_DRAWS)) {
      inliner->inlined[id] = true;
      inliner->per_call[id] = draws;
      growth_so_far += growth;
    }
  }
}

/* A copy of `origin` whose chain of callers goes on with `caller`. */
static Status chain_origin(Arena *arena, const Origin *origin, const Origin *caller,
                           const Origin **out_origin) {
  const Origin **link = out_origin;
  for (; origin; origin = origin->caller) {
    Origin *copy;
    TRY(ARENA_COPY(arena, &copy, origin, 1));
    *link = copy;
    link = &copy->caller;
  }
  *link = caller;
  return STATUS_OK;
}

/* One function's nodes on their way into another. */
typedef struct {
  Rewriter rewriter;
  const Origin *caller; /* The call that leads to them, or NULL. */
  bool is_inlined;      /* Otherwise they go into a copy of their function. */
} Splice;

static Status splice_nodes(Inliner *inliner, Splice *splice);

static Status copy_callee(Inliner *inliner, const Function *source, const Origin *caller,
                          Function **out_function) {
  bool is_shared = !caller || !inliner->per_call[source->id];
  if (is_shared && inliner->copies[source->id]) {
    *out_function = inliner->copies[source->id];
    return STATUS_OK;
  }
  Builder builder;
  Splice splice = {.caller = is_shared ? NULL : caller};
  if (!rewriter_begin_version(&splice.rewriter, &builder, source, inliner->scratch)) {
    return builder_take_status(&builder);
  }
  if (is_shared) {
    inliner->copies[source->id] = builder.function;
  }
  builder_check(&builder, splice_nodes(inliner, &splice));
  return rewriter_finish(&splice.rewriter, out_function);
}

static Status splice_call(Inliner *inliner, Splice *splice, const Node *call) {
  Builder *builder = splice->rewriter.builder;
  const Function *callee = call->callees[0];
  Values operands = {rewriter_inputs(&splice->rewriter, call), call->input_count};
  Splice inner = {.caller = call->origin, .is_inlined = true};
  if (!rewriter_begin(&inner.rewriter, builder, callee, inliner->scratch)) {
    return builder_take_status(builder);
  }
  if (splice->caller) {
    TRY(chain_origin(&builder->library->arena, call->origin, splice->caller, &inner.caller));
  }
  rewriter_bind_parameters(&inner.rewriter, operands);
  TRY(splice_nodes(inliner, &inner));
  for (int i = 0; i < call->output_count; i++) {
    rewriter_set(&splice->rewriter, node_output(call, i),
                 rewriter_get(&inner.rewriter, callee->results[i]));
  }
  return STATUS_OK;
}

static Status splice_node(Inliner *inliner, Splice *splice, const Node *model) {
  Builder *builder = splice->rewriter.builder;
  Node *node = rewriter_clone(&splice->rewriter, model);
  if (!node) {
    return builder_take_status(builder);
  }
  /* In a body or an arm, a failure gets the calls from the loop or branch around it. */
  bool draws_itself = op_definition(node->op)->effects & DRAWS_RANDOM;
  if (splice->caller && (splice->is_inlined || draws_itself)) {
    TRY(chain_origin(&builder->library->arena, model->origin, splice->caller, &node->origin));
  }
  for (int k = 0; k < node->callee_count; k++) {
    TRY(copy_callee(inliner, model->callees[k], splice->caller, &node->callees[k]));
  }
  return STATUS_OK;
}

static Status splice_nodes(Inliner *inliner, Splice *splice) {
  const Function *source = splice->rewriter.source;
  TRY(check_pass_depth(++inliner->depth));
  for (int id = source->parameter_count; id < source->nodes.count; id++) {
    const Node *node = source->nodes.items[id];
    TRY(is_inlined_call(inliner, node) ? splice_call(inliner, splice, node)
                                       : splice_node(inliner, splice, node));
  }
  inliner->depth--;
  return STATUS_OK;
}

static bool has_inlined_call(const Inliner *inliner) {
  for (int i = 0; i < inliner->graph.functions.count; i++) {
    const Function *function = inliner->graph.functions.items[i];
    for (int id = 0; id < function->nodes.count; id++) {
      if (is_inlined_call(inliner, function->nodes.items[id])) {
        return true;
      }
    }
  }
  return false;
}

Status inline_calls(Pipeline *pipeline) {
  Arena *scratch = &pipeline->scratch;
  Inliner inliner = {.scratch = scratch};
  TRY(call_graph_build(scratch, pipeline->root, &inliner.graph));
  TRY(ARENA_NEW(scratch, &inliner.inlined, inliner.graph.id_limit));
  TRY(ARENA_NEW(scratch, &inliner.sizes, inliner.graph.id_limit));
  TRY(ARENA_NEW(scratch, &inliner.per_call, inliner.graph.id_limit));
  TRY(ARENA_NEW(scratch, &inliner.copies, inliner.graph.id_limit));
  choose_callees(&inliner);
  return has_inlined_call(&inliner) ? copy_callee(&inliner, pipeline->root, NULL, &pipeline->root)
                                    : STATUS_OK;
}
