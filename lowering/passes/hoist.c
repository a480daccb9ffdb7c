/* Moves invariant work out of loops, innermost first.
 *
 * A node is invariant if it has no effect but to read what the loop cannot write, and each input is
 * a constant, a variable that the body forwards, or another invariant node. What the rest of the
 * loop uses of them comes back in as new forwarded variables.
 *
 * The condition always runs, but the body may not, and a node may fail. So what comes from the body
 * and could fail goes into a branch on the loop's first test:
 *
 *   moved = If(condition(initial)) { work } else { stand-ins }
 *   While(initial, moved)
 *
 * If the stand-ins would be large, the loop itself goes into that branch instead. A node that may
 * fail never overtakes an effect that would be seen after the failure. */
#include "functions/analysis/failures.h"
#include "functions/build/rewriter.h"
#include "functions/build/undef.h"
#include "lowering/passes/passes.h"

enum { READING_EFFECTS = READS_VARIABLE | READS_OBJECT };
enum { LARGEST_STAND_IN = 1 << 16 }; /* In elements. */

typedef enum {
  PLACE_INSIDE,
  PLACE_ANYWHERE, /* A constant or a forwarded variable. */
  PLACE_BEFORE,
  PLACE_GUARDED,
} Place;

/* What moves out of a condition or a body. */
typedef struct {
  const Function *function;
  Place *places; /* By node id. */
  bool moves_any;
  bool guards_any;
  bool guards_large;
  bool follows_effect; /* While planning: an earlier node has one that outlasts a failed run. */
  Rewriter outside;    /* The values that the moved nodes have before the loop. */
} Motion;

/* Whether it is both cheap and safe to run for a loop of no iterations. */
static bool is_harmless(const Node *node) {
  bool is_scalar = true;
  for (int i = 0; i < node->input_count; i++) {
    if (value_dtype(node->inputs[i]) == DTYPE_VARIANT) {
      return false; /* It may be a stand-in, which holds no list. */
    }
    is_scalar &= value_shape(node->inputs[i])->rank == 0;
  }
  return !node_may_fail(node) &&
         (op_has(node->op, COST_FIXED | READS_SHAPE) ||
          (is_scalar && node->output_count == 1 && node->types[0].shape.rank == 0));
}

static bool is_large(const Node *node) {
  for (int i = 0; i < node->output_count; i++) {
    const Shape *shape = &node->types[i].shape;
    int64_t count = shape_count(shape);
    if (shape_is_known(shape) && (count == UNKNOWN || count > LARGEST_STAND_IN)) {
      return true;
    }
  }
  return false;
}

static bool is_movable(const Node *node, Effects loop_effects) {
  Effects effects = node_effects(node);
  return !node->pinned && !(effects & ~READING_EFFECTS) &&
         !((effects & READS_VARIABLE) && (loop_effects & WRITES_VARIABLE)) &&
         !((effects & READS_OBJECT) && (loop_effects & WRITES_OBJECT));
}

static Place place_node(const Node *loop, const Motion *motion, const Node *node) {
  if (node->op == OP_Parameter) {
    return function_forwards(loop->callees[1], node->id) ? PLACE_ANYWHERE : PLACE_INSIDE;
  }
  if (node->op == OP_Const || node->op == OP_Absent) {
    return PLACE_ANYWHERE;
  }
  if (value_is_undef(node_output(node, 0)) || !is_movable(node, node_effects(loop)) ||
      (motion->follows_effect && node_may_fail(node))) {
    return PLACE_INSIDE;
  }
  bool is_guarded = motion->function == loop->callees[1] && !is_harmless(node);
  for (int i = 0; i < node->input_count; i++) {
    Place place = motion->places[node->inputs[i].node->id];
    if (place == PLACE_INSIDE) {
      return PLACE_INSIDE;
    }
    is_guarded |= place == PLACE_GUARDED;
  }
  if (!is_guarded) {
    return PLACE_BEFORE;
  }
  /* The guard runs the condition one more time. */
  return loop->callees[0]->effects & ~READING_EFFECTS ? PLACE_INSIDE : PLACE_GUARDED;
}

/* An empty list leaves only with a node that uses it. The first push would copy it anyway, and each
 * level of a nested gradient would carry the tapes of all levels within it. */
static Status keep_empty_lists(Arena *scratch, const Motion *motion) {
  bool *is_used; /* By a node that moves. */
  TRY(ARENA_NEW(scratch, &is_used, motion->function->nodes.count));
  for (int id = motion->function->nodes.count - 1; id >= 0; id--) {
    const Node *node = motion->function->nodes.items[id];
    if (node->op == OP_EmptyTensorList && !is_used[id]) {
      motion->places[id] = PLACE_INSIDE;
    }
    for (int i = 0; motion->places[id] >= PLACE_BEFORE && i < node->input_count; i++) {
      is_used[node->inputs[i].node->id] = true;
    }
  }
  return STATUS_OK;
}

static Status plan_motion(Arena *scratch, const Node *loop, int callee, Motion *motion) {
  motion->function = loop->callees[callee];
  TRY(ARENA_NEW(scratch, &motion->places, motion->function->nodes.count));
  for (int id = 0; id < motion->function->nodes.count; id++) {
    const Node *node = motion->function->nodes.items[id];
    motion->places[id] = place_node(loop, motion, node);
    motion->follows_effect |=
        (node_effects(node) & LASTING_EFFECTS) && !op_has(node->op, USES_ARRAYS);
  }
  TRY(keep_empty_lists(scratch, motion));
  for (int id = 0; id < motion->function->nodes.count; id++) {
    Place place = motion->places[id];
    motion->moves_any |= place >= PLACE_BEFORE;
    motion->guards_any |= place == PLACE_GUARDED;
    motion->guards_large |= place == PLACE_GUARDED && is_large(motion->function->nodes.items[id]);
  }
  return STATUS_OK;
}

static void move_nodes(Motion *motion, Place first, Place last) {
  for (int id = motion->function->parameter_count; id < motion->function->nodes.count; id++) {
    if (motion->places[id] >= first && motion->places[id] <= last) {
      rewriter_clone(&motion->outside, motion->function->nodes.items[id]);
    }
  }
}

static Node *build_guard(Builder *builder, Value first_test, Builder arms[2]) {
  Node *guard = build_branch(builder, OP_If, first_test, arms, 2);
  if (guard) {
    mark_if_check(guard);
  }
  return guard;
}

/* The arms give each output of each guarded node; eliminate_dead_code drops those not used. */
static void move_guarded(Builder *builder, Motion *motion, Value first_test) {
  Arena *scratch = motion->outside.scratch;
  ARRAY_OF(Value) olds = {0};
  ARRAY_OF(Value) values = {0};
  ARRAY_OF(Value) stand_ins = {0};
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "preheader");
  builder_begin_inside(&arms[1], builder, "no_iterations");
  motion->outside.builder = &arms[0];
  move_nodes(motion, PLACE_GUARDED, PLACE_GUARDED);
  motion->outside.builder = builder;
  for (int id = 0; id < motion->function->nodes.count; id++) {
    const Node *node = motion->function->nodes.items[id];
    for (int i = 0; motion->places[id] == PLACE_GUARDED && i < node->output_count; i++) {
      Value old = node_output(node, i);
      Value stand_in = build_undef(&arms[1], &node->types[i]);
      builder_check(builder, ARRAY_PUSH(scratch, &olds, old));
      builder_check(builder, ARRAY_PUSH(scratch, &values, rewriter_get(&motion->outside, old)));
      builder_check(builder, ARRAY_PUSH(scratch, &stand_ins, stand_in));
    }
  }
  builder_return(&arms[0], (Values){values.items, values.count});
  builder_return(&arms[1], (Values){stand_ins.items, stand_ins.count});
  const Node *guard = build_guard(builder, first_test, arms);
  for (int i = 0; guard && i < olds.count; i++) {
    rewriter_set(&motion->outside, olds.items[i], node_output(guard, i));
  }
}

/* Builds what is left of a condition or a body, which captures what has moved. */
static void build_remainder(Builder *inner, const Motion *motion) {
  const Function *source = motion->function;
  Rewriter rewriter;
  if (!rewriter_begin(&rewriter, inner, source, motion->outside.scratch)) {
    return;
  }
  rewriter_copy_parameters(&rewriter);
  for (int id = source->parameter_count; id < source->nodes.count; id++) {
    const Node *node = source->nodes.items[id];
    if (motion->places[id] < PLACE_BEFORE) {
      rewriter_clone(&rewriter, node);
      continue;
    }
    for (int i = 0; i < node->output_count; i++) {
      Value old = node_output(node, i);
      rewriter_set(&rewriter, old, rewriter_get(&motion->outside, old));
    }
  }
  const Value *results = rewriter_results(&rewriter);
  builder_return(inner, (Values){results, results ? source->result_count : 0});
}

static Value build_first_test(Builder *builder, const Node *old, Values initial, Arena *scratch) {
  const Value *results = build_inline(builder, old->callees[0], initial, scratch);
  builder->origin = old->origin;
  return results ? results[0] : NO_VALUE;
}

/* Builds the moved nodes and the loop. If it `is_entered`, the first test is known to pass. */
static Node *rebuild_loop(Builder *builder, const Node *old, Values initial, Motion motions[2],
                          bool is_entered, Arena *scratch) {
  for (int k = 0; k < 2; k++) {
    if (!rewriter_begin(&motions[k].outside, builder, motions[k].function, scratch)) {
      return NULL;
    }
    rewriter_bind_parameters(&motions[k].outside, initial);
    move_nodes(&motions[k], PLACE_ANYWHERE, is_entered ? PLACE_GUARDED : PLACE_BEFORE);
  }
  if (motions[1].guards_any && !is_entered) {
    move_guarded(builder, &motions[1], build_first_test(builder, old, initial, scratch));
  }
  Builder parts[2];
  for (int k = 0; k < 2; k++) {
    builder_begin_inside(&parts[k], builder, motions[k].function->name);
    build_remainder(&parts[k], &motions[k]);
  }
  builder->origin = old->origin;
  Node *loop = build_loop(builder, initial, &parts[0], &parts[1]);
  if (loop) {
    loop->pinned = old->pinned;
    loop->checks = old->checks;
    loop->attrs = old->attrs;
  }
  return loop;
}

static Node *build_guarded_loop(Builder *builder, const Node *old, Values initial,
                                Motion motions[2], Arena *scratch) {
  Value first_test = build_first_test(builder, old, initial, scratch);
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "iterations");
  builder_begin_inside(&arms[1], builder, "no_iterations");
  Node *loop = rebuild_loop(&arms[0], old, initial, motions, true, scratch);
  Value *outputs = builder_new_values(builder, initial.count);
  for (int i = 0; outputs && i < initial.count; i++) {
    outputs[i] = node_output(loop, i);
  }
  builder_return(&arms[0], (Values){outputs, initial.count});
  builder_return(&arms[1], initial);
  return build_guard(builder, first_test, arms);
}

static bool replace_node(Rewriter *rewriter, const Node *node, void *context) {
  Motion *motions = ((Motion **)context)[node->id];
  if (!motions) {
    rewriter_clone(rewriter, node);
    return true;
  }
  Builder *builder = rewriter->builder;
  Values initial = {rewriter_inputs(rewriter, node), node->input_count};
  rewriter_leave(rewriter, node,
                 motions[1].guards_large
                     ? build_guarded_loop(builder, node, initial, motions, rewriter->scratch)
                     : rebuild_loop(builder, node, initial, motions, false, rewriter->scratch));
  return true;
}

Status hoist_invariants(Pipeline *pipeline, Function *function) {
  Arena *scratch = &pipeline->scratch;
  Motion **motions; /* By node id: those of a loop's condition and body, if anything moves. */
  TRY(ARENA_NEW(scratch, &motions, function->nodes.count));
  bool moves_any = false;
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (node->op != OP_While) {
      continue;
    }
    Motion *pair;
    TRY(ARENA_NEW(scratch, &pair, 2));
    TRY(plan_motion(scratch, node, 0, &pair[0]));
    TRY(plan_motion(scratch, node, 1, &pair[1]));
    if (pair[0].moves_any || pair[1].moves_any) {
      motions[id] = pair;
      moves_any = true;
    }
  }
  pipeline->changed |= moves_any;
  return moves_any ? function_rebuild_in_place(scratch, function, replace_node, motions)
                   : STATUS_OK;
}
