/* Builds a _Fused node for each group. Constants and views are copied into every callee that reads
 * them, and stay outside only if something else does. */
#include "lowering/fusion/fuse.h"

#include "functions/build/rewriter.h"
#include "functions/build/shorthands.h"
#include "lowering/fusion/fuse_groups.h"
#include "lowering/fusion/views.h"

/* The rebuilding of one function. */
typedef struct {
  Arena *arena;
  Uses *uses;
  Group **groups;    /* By node id. */
  bool *is_read;     /* By node id: a node of the new function reads it. */
  bool *is_absorbed; /* By node id: some callee holds a copy of it. */
} Fusion;

typedef struct {
  Value old;
  Value copy;
} Copy;

/* The building of one callee. */
typedef struct {
  Fusion *fusion;
  Builder builder;
  ARRAY_OF(Copy) copies;
  ARRAY_OF(Value) operands; /* Of the new function, one for each parameter. */
  const Rewriter *outer;
} Callee;

/* Whether a node is a gather that has moved into the group of its user. */
static bool is_indexed(const Fusion *fusion, const Node *node) {
  const Node *user = fusion->uses[node->id].last;
  return node->op == OP_GatherV2 && user && fusion->groups[user->id] &&
         is_indexed_read(fusion->uses, user, node_output(node, 0));
}

/* Notes the nodes from `source` to a view of it, with their constants. */
static void note_view(Fusion *fusion, Value value, Value source) {
  const Node *node = value.node;
  if (value_equal(value, source)) {
    *(node->op == OP_Const ? &fusion->is_absorbed[node->id] : &fusion->is_read[node->id]) = true;
    return;
  }
  fusion->is_absorbed[node->id] = true;
  for (int i = 0; i < node->input_count; i++) {
    note_view(fusion, node->inputs[i], view_reads_input(node, i) ? source : node->inputs[i]);
  }
}

static void note_reads_of_member(Fusion *fusion, const Node *member) {
  for (int i = 0; i < member->input_count; i++) {
    Value input = member->inputs[i];
    if (fusion->groups[input.node->id] != fusion->groups[member->id]) {
      note_view(fusion, input, view_of(input).source);
    }
  }
}

static bool is_dropped(const Fusion *fusion, const Node *node) {
  return fusion->is_absorbed[node->id] && !fusion->is_read[node->id];
}

static Status find_reads(Fusion *fusion, const Function *function) {
  TRY(ARENA_NEW(fusion->arena, &fusion->is_read, function->nodes.count));
  TRY(ARENA_NEW(fusion->arena, &fusion->is_absorbed, function->nodes.count));
  for (int i = 0; i < function->result_count; i++) {
    fusion->is_read[function->results[i].node->id] = true;
  }
  for (int id = function->nodes.count - 1; id >= 0; id--) {
    const Node *node = function->nodes.items[id];
    if (fusion->groups[id]) {
      note_reads_of_member(fusion, node);
    } else if (!is_dropped(fusion, node)) {
      for (int i = 0; i < node->input_count; i++) {
        fusion->is_read[node->inputs[i].node->id] = true;
      }
    }
  }
  return STATUS_OK;
}

static Value find_copy(const Callee *callee, Value old) {
  for (int i = callee->copies.count - 1; i >= 0; i--) {
    if (value_equal(callee->copies.items[i].old, old)) {
      return callee->copies.items[i].copy;
    }
  }
  return NO_VALUE;
}

static Value keep_copy(Callee *callee, Value old, Value copy) {
  builder_check(&callee->builder,
                ARRAY_PUSH(callee->fusion->arena, &callee->copies, (Copy){old, copy}));
  return copy;
}

static Value copy_node(Callee *callee, Value old, const Value *inputs) {
  callee->builder.origin = old.node->origin;
  Node *copy = build_like(&callee->builder, old.node, (Values){inputs, old.node->input_count});
  return node_output(copy, old.index);
}

static Value add_operand(Callee *callee, Value operand) {
  builder_check(&callee->builder, ARRAY_PUSH(callee->fusion->arena, &callee->operands, operand));
  return builder_parameter(&callee->builder, value_type(operand));
}

static Value import_source(Callee *callee, Value old) {
  Value copy = find_copy(callee, old);
  if (copy.node) {
    return copy;
  }
  if (old.node->op == OP_Const) {
    return keep_copy(callee, old, copy_node(callee, old, NULL));
  }
  return keep_copy(callee, old, add_operand(callee, rewriter_get(callee->outer, old)));
}

/* Outside, the gather stands for its checked indices. */
static Value import_gather(Callee *callee, const Node *gather) {
  Value table = import_source(callee, gather->inputs[0]);
  Value indices = add_operand(callee, rewriter_get(callee->outer, node_output(gather, 0)));
  callee->builder.origin = gather->origin;
  return build(&callee->builder, OP_GatherV2,
               VALUES(table, indices, build_int32(&callee->builder, 0)), NO_ATTRS);
}

/* Copies the short chain of views from `source` to `old`. Their other inputs are constants. */
static Value import_view(Callee *callee, Value old, Value source) {
  if (value_equal(old, source)) {
    return import_source(callee, old);
  }
  Value inputs[VIEW_MOST_INPUTS];
  for (int i = 0; i < old.node->input_count; i++) {
    Value input = old.node->inputs[i];
    inputs[i] = import_view(callee, input, view_reads_input(old.node, i) ? source : input);
  }
  return copy_node(callee, old, inputs);
}

static void copy_member(Callee *callee, const Node *member) {
  Value *inputs = builder_new_values(&callee->builder, member->input_count);
  for (int i = 0; inputs && i < member->input_count; i++) {
    Value old = member->inputs[i];
    inputs[i] = find_copy(callee, old);
    if (!inputs[i].node) {
      inputs[i] = keep_copy(callee, old,
                            is_indexed(callee->fusion, old.node)
                                ? import_gather(callee, old.node)
                                : import_view(callee, old, view_of(old).source));
    }
  }
  Value old = node_output(member, 0);
  keep_copy(callee, old, copy_node(callee, old, inputs));
}

static void build_group(Fusion *fusion, Rewriter *rewriter, const Group *group) {
  Callee callee = {fusion, .outer = rewriter};
  builder_begin(&callee.builder, rewriter->builder->library, "fused");
  Value outputs[GROUP_MOST_MEMBERS];
  Value results[GROUP_MOST_MEMBERS];
  int count = 0;
  for (int m = 0; m < group->members.count; m++) {
    const Node *member = group->members.items[m];
    copy_member(&callee, member);
    if (fusion->is_read[member->id]) {
      outputs[count] = node_output(member, 0);
      results[count++] = find_copy(&callee, node_output(member, 0));
    }
  }
  Function *function;
  if (!builder_check(rewriter->builder,
                     builder_finish(&callee.builder, (Values){results, count}, &function))) {
    return;
  }
  rewriter->builder->origin = group->members.items[group->members.count - 1]->origin;
  Node *fused = build_control(rewriter->builder, OP_Fused,
                              (Values){callee.operands.items, callee.operands.count}, &function, 1);
  for (int i = 0; i < count; i++) {
    rewriter_set(rewriter, outputs[i], node_output(fused, i));
  }
}

static bool replace_node(Rewriter *rewriter, const Node *node, void *context) {
  Fusion *fusion = context;
  const Group *group = fusion->groups[node->id];
  if (group && group->position == node->id) {
    build_group(fusion, rewriter, group);
  }
  if (is_indexed(fusion, node)) {
    rewriter_enter(rewriter, node);
    rewriter_leave(rewriter, node,
                   build_node(rewriter->builder, OP_CheckedIndices,
                              VALUES(rewriter_get(rewriter, node->inputs[1])),
                              ATTRS(attr_int("limit", value_shape(node->inputs[0])->dims[0]))));
  } else if (!group && !is_dropped(fusion, node)) {
    rewriter_clone(rewriter, node);
  }
  return true;
}

Status fuse_elementwise(Pipeline *pipeline, Function *function) {
  Fusion fusion = {&pipeline->scratch};
  TRY(function_uses(fusion.arena, function, &fusion.uses));
  TRY(find_fusion_groups(fusion.arena, function, fusion.uses, pipeline->fusion, &fusion.groups));
  for (int id = 0; id < function->nodes.count; id++) {
    if (fusion.groups[id]) {
      TRY(find_reads(&fusion, function));
      return function_rebuild_in_place(fusion.arena, function, replace_node, &fusion);
    }
  }
  return STATUS_OK;
}
