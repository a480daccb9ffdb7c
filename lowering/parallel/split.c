/* Moves the independent nodes of a loop's body into the callee of a _Map or a _BlockMap. */
#include "lowering/parallel/split.h"

#include "functions/build/list_shorthands.h"
#include "functions/build/rewriter.h"

/* A body that is being split in two. */
typedef struct {
  const Independence *independence;
  const Function *body;
  Function *lanes;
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

/* Makes a _BlockMap of a call, and reads this iteration's results from its lists. */
static void read_blocks(Split *split, Node *map) {
  Builder *builder = &split->carried_builder;
  Arena *arena = &builder->library->arena;
  Values crossing = split->independence->crossing;
  Function *callees[] = {map->callees[0], split->lanes};
  if (!builder_check(builder, ARENA_COPY(arena, &map->callees, callees, 2)) ||
      !builder_check(builder, ARENA_NEW(arena, &map->types, crossing.count + 1))) {
    return;
  }
  map->op = OP_BlockMap;
  map->callee_count = split->lanes ? 2 : 1;
  map->output_count = crossing.count + 1;
  map->types[0] = type_scalar(DTYPE_INT32);
  for (int i = 0; i < crossing.count; i++) {
    const Type *row = value_type(crossing.items[i]);
    map->types[i + 1] = list_type(builder, row);
    rewriter_set(&split->carried, crossing.items[i],
                 build_list_item(builder, node_output(map, i + 1), node_output(map, 0),
                                 build_partial_shape(builder, &row->shape), row->dtype));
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
  if (map && fits_in_blocks(split->independence)) {
    read_blocks(split, map);
    return;
  }
  if (map) {
    map->op = OP_Map;
  }
  for (int i = 0; i < crossing.count; i++) {
    rewriter_set(&split->carried, crossing.items[i], node_output(map, i));
  }
}

Status split_body(Arena *scratch, const Independence *independence, Function *lanes,
                  Function **out_body) {
  const Function *body = independence->loop->callees[1];
  Split split = {independence, body, lanes};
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

bool fits_in_blocks(const Independence *independence) {
  enum { MOST_BYTES = 4096 };
  double bytes = 0;
  for (int i = 0; i < independence->crossing.count; i++) {
    const Type *type = value_type(independence->crossing.items[i]);
    if (!shape_is_known(&type->shape) || dtype_is_boxed(type->dtype) ||
        type->shape.rank == MAX_RANK) {
      return false;
    }
    bytes += guess_bytes(type);
  }
  return bytes <= MOST_BYTES;
}

const Node *body_map(const Function *body) {
  for (int id = body->parameter_count; id < body->nodes.count; id++) {
    if (op_is_map(body->nodes.items[id]->op)) {
      return body->nodes.items[id];
    }
  }
  return NULL;
}
