/* The fallback: a loop over the lanes, in the form that map_fn has, so that it may still run in
 * parallel. Under a mask it goes over the running lanes alone. */
#include "functions/batch/batcher.h"
#include "functions/build/list_shorthands.h"
#include "functions/build/loop_builder.h"
#include "functions/build/rewriter.h"
#include "functions/graph/graph.h"

static Value build_list_of_rows(Builder *builder, Value batch, Value running) {
  Value rows = running.node ? build_rows(builder, batch, running) : batch;
  return build_binary(builder, OP_TensorListFromTensor, rows,
                      build_subvector(builder, build_shape(builder, rows), 1, INT32_MAX));
}

static void map_rows(LoopBuilder *loop, const Function *function, const Value *lists,
                     const Mapped *operands, Value count, Arena *scratch) {
  Builder *body = &loop->body;
  Value index = loop->state[loop_carry_counter(loop, build_int32(loop->outer, 0), 1)];
  Value *rows = builder_new_values(body, function->parameter_count);
  for (int i = 0; rows && i < function->parameter_count; i++) {
    const Type *row = value_type(function_parameter(function, i));
    rows[i] = operands[i].kind == UNIFORM
                  ? operands[i].value
                  : build_list_item(body, lists[i], index, build_partial_shape(body, &row->shape),
                                    row->dtype);
  }
  const Value *results =
      rows ? build_inline(body, function, (Values){rows, function->parameter_count}, scratch)
           : NULL;
  for (int i = 0; results && i < function->result_count; i++) {
    const Type *row = function_result_type(function, i);
    Type type = list_type(body, row);
    Value list = build(loop->outer, OP_TensorListReserve,
                       VALUES(build_partial_shape(loop->outer, &row->shape), count),
                       ATTRS(attr_type("element_dtype", row->dtype)));
    int variable = loop_carry(loop, list, &type);
    loop->next[variable] = build(body, OP_TensorListSetItem,
                                 VALUES(loop->state[variable], index, results[i]), NO_ATTRS);
  }
}

/* For each lane, its place among the running ones. An idle lane gets a neighbour's. */
static Value build_places(Builder *builder, Value mask) {
  Value counts = build_binary(builder, OP_Cumsum, build_cast(builder, mask, DTYPE_INT32),
                              build_int32(builder, 0));
  return build_with_number(builder, OP_Maximum, build_shifted(builder, counts, -1), 0);
}

void build_row_map(const Lanes *lanes, const Function *function, const Node *cause,
                   const Mapped *operands, Mapped *results) {
  Builder *builder = lanes->builder;
  Arena *scratch = &lanes->batcher->scratch;
  const char *op = cause->op == OP_Unknown && cause->origin->source ? cause->origin->source->op
                                                                    : op_name(cause->op);
  const char *name;
  LoopBuilder loop;
  Value *lists = builder_new_values(builder, function->parameter_count);
  if (!builder_check(builder, arena_format(scratch, &name, BATCH_MAP_PREFIX "%s", op)) || !lists ||
      !loop_begin(&loop, builder, "has_row", name, function->result_count + 1)) {
    return;
  }
  Value running = lanes->mask.node
                      ? build_flattened(builder, build_unary(builder, OP_Where, lanes->mask))
                      : NO_VALUE;
  Value count = running.node ? build_dim(builder, running, 0) : lanes_size(lanes);
  for (int i = 0; i < function->parameter_count; i++) {
    if (operands[i].kind != UNIFORM) {
      lists[i] = build_list_of_rows(builder, operands[i].value, running);
    }
  }
  map_rows(&loop, function, lists, operands, count, scratch);
  Node *map = loop_end(&loop, build_binary(&loop.condition, OP_Less, loop.tested[0], count));
  for (int i = 0; i < function->result_count; i++) {
    Value all =
        build_list_stack(builder, node_output(map, i + 1), function_result_type(function, i));
    all = running.node ? build_rows(builder, all, build_places(builder, lanes->mask)) : all;
    results[i] = (Mapped){all, BATCHED};
  }
}
