/* Decides for each loop, and then splits the bodies, innermost first. */
#include "lowering/parallel/loops.h"

#include "functions/build/rewriter.h"
#include "functions/build/shorthands.h"
#include "lowering/parallel/independence.h"

/* Each loop gets a body of its own, so one that several share is multiplied. */
enum { MOST_MULTIPLIED_NODES = 20000 };

/* A body that is being split in two. */
typedef struct {
  const Independence *independence;
  const Function *body;
  bool *is_in_map; /* By node id. */
  Builder carried_builder;
  Builder independent_builder;
  Rewriter carried;
  Rewriter independent;
} Split;

static Role role_of(const Split *split, const Node *node) {
  return split->independence->roles[node->id];
}

static void find_nodes_of_map(const Split *split) {
  for (int id = split->body->nodes.count - 1; id >= 0; id--) {
    const Node *node = split->body->nodes.items[id];
    split->is_in_map[id] |= role_of(split, node) == ROLE_INDEPENDENT;
    for (int i = 0; split->is_in_map[id] && i < node->input_count; i++) {
      split->is_in_map[node->inputs[i].node->id] = true;
    }
  }
}

/* What an induction variable will be, `offset` iterations after it was `now`. */
static Value build_later_value(Split *split, int variable, Value now, Value offset) {
  Builder *builder = &split->independent_builder;
  if (function_forwards(split->body, variable)) {
    return now;
  }
  int64_t step = counter_step(split->body, variable);
  if (step != 0) {
    Value steps = build_cast(builder, offset, value_dtype(now));
    return build_add(builder, now,
                     build_multiply(builder, steps, build_scalar_like(builder, now, (double)step)));
  }
  Value length = build_unary(builder, OP_TensorListLength, now);
  length = build_subtract(builder, length, build_cast(builder, offset, DTYPE_INT32));
  length = build_binary(builder, OP_Maximum, length, build_int32(builder, 0));
  return build_binary(builder, OP_TensorListResize, now, length);
}

static void build_independent(Split *split) {
  Type offset_type = type_scalar(DTYPE_INT64);
  Value offset = builder_parameter(&split->independent_builder, &offset_type);
  for (int id = 0; id < split->body->nodes.count; id++) {
    const Node *node = split->body->nodes.items[id];
    if (split->is_in_map[id] && node->op == OP_Parameter) {
      Value now = rewriter_get(&split->carried, node_output(node, 0));
      rewriter_set(&split->independent, node_output(node, 0),
                   build_later_value(split, id, now, offset));
    } else if (split->is_in_map[id]) {
      rewriter_clone(&split->independent, node);
    }
  }
}

static void build_map(Split *split) {
  Builder *builder = &split->carried_builder;
  Values crossing = split->independence->crossing;
  Value *results = builder_new_values(builder, crossing.count);
  Value *state = builder_new_values(builder, split->body->parameter_count);
  if (builder_failed(builder)) {
    return;
  }
  for (int i = 0; i < split->body->parameter_count; i++) {
    state[i] = rewriter_get(&split->carried, function_parameter(split->body, i));
  }
  for (int i = 0; i < crossing.count; i++) {
    results[i] = rewriter_get(&split->independent, crossing.items[i]);
  }
  builder_return(&split->independent_builder, (Values){results, crossing.count});
  Value trips_left = build_trips_left(builder, &split->independence->bounds, state);
  Node *map = build_closure_call(builder, VALUES(trips_left), &split->independent_builder);
  if (map) {
    map->op = OP_Map;
  }
  for (int i = 0; i < crossing.count; i++) {
    rewriter_set(&split->carried, crossing.items[i], node_output(map, i));
  }
}

static Status split_body(Arena *scratch, const Independence *independence, Function **out_body) {
  const Function *body = independence->loop->callees[1];
  Split split = {independence, body};
  TRY(ARENA_NEW(scratch, &split.is_in_map, body->nodes.count));
  find_nodes_of_map(&split);
  builder_begin(&split.carried_builder, body->library, body->name);
  builder_keep_as_is(&split.carried_builder);
  split.carried_builder.origin = independence->loop->origin;
  builder_begin_inside(&split.independent_builder, &split.carried_builder, body->name);
  if (!rewriter_begin(&split.carried, &split.carried_builder, body, scratch) ||
      !rewriter_begin(&split.independent, &split.independent_builder, body, scratch)) {
    return builder_take_status(&split.carried_builder);
  }
  rewriter_copy_parameters(&split.carried);
  build_independent(&split);
  build_map(&split);
  for (int id = body->parameter_count; id < body->nodes.count; id++) {
    if (independence->roles[id] != ROLE_INDEPENDENT) {
      rewriter_clone(&split.carried, body->nodes.items[id]);
    }
  }
  return rewriter_finish(&split.carried, out_body);
}

/* A body with a _Map is compiled anew for each loop. Within shared bodies that would compound. */
static bool compounds(const ParallelPass *pass, const Independence *independence) {
  const Function *body = independence->loop->callees[1];
  for (int id = 0; pass->calls.site_counts[body->id] > 1 && id < body->nodes.count; id++) {
    if (body->nodes.items[id]->op == OP_While && independence->roles[id] == ROLE_CARRIED) {
      return true;
    }
  }
  return false;
}

/* Gives `reason` a text, unless the loop is to be split. */
static Status judge_loop(const ParallelPass *pass, const Node *loop, Independence *independence,
                         Buffer *reason) {
  static const char shared[] = "too many other loops share its body";
  const Function *body = loop->callees[1];
  if (pass->settings[loop->function->id].depth > DEEPEST_PARALLEL_WORK) {
    buffer_append_string(reason, "it lies in a recursion, or is nested too deep");
    return STATUS_OK;
  }
  if ((pass->calls.site_counts[body->id] - INT64_C(1)) * body->nodes.count >
      MOST_MULTIPLIED_NODES) {
    buffer_append_string(reason, shared);
    return STATUS_OK;
  }
  TRY(independence_find(pass, loop, independence));
  if (!independence_pays(independence)) {
    independence_explain(reason, pass, independence);
  } else if (compounds(pass, independence)) {
    buffer_append_string(reason, shared);
  } else if (pass->threads == 1) {
    buffer_append_string(reason, "the run has one thread");
  }
  return STATUS_OK;
}

typedef ARRAY_OF(Independence) Plans;

static Status plan_loop(const ParallelPass *pass, Node *loop, Plans *plans) {
  Independence independence;
  Buffer reason = {0};
  Status status = judge_loop(pass, loop, &independence, &reason);
  status = status ? status : buffer_status(&reason);
  if (!status && reason.size == 0) {
    status = ARRAY_PUSH(pass->scratch, plans, independence);
  } else if (!status && pass->explains) {
    status = set_serial_reason(loop, &reason);
  }
  buffer_free(&reason);
  return status;
}

/* All decisions come first, since the tables know nothing of new functions. */
Status form_parallel_loops(const ParallelPass *pass) {
  Plans plans = {0};
  for (int i = 0; i < pass->calls.functions.count; i++) {
    const Function *function = pass->calls.functions.items[i];
    for (int id = 0; id < function->nodes.count; id++) {
      if (function->nodes.items[id]->op == OP_While) {
        TRY(plan_loop(pass, function->nodes.items[id], &plans));
      }
    }
  }
  for (int i = 0; i < plans.count; i++) {
    TRY(split_body(pass->scratch, &plans.items[i], &plans.items[i].loop->callees[1]));
  }
  return STATUS_OK;
}
