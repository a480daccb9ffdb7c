/* TF_NewWhile. The condition and the body are built in graphs of their own, on placeholders, and
 * then imported between TensorFlow 1's primitives, which is the form that callers expect to see. */
#include "api/tensorflow/handles.h"

typedef struct {
  TF_Graph *graph;
  const char *name;
  int count;
  TF_Output *merges;
  TF_Output *switches;
  TF_Output *values; /* What the stage so far has made of each variable. */
  Arena arena;
} Loop;

/* Adds `PREFIX/OP_INDEX`. */
static Status add(TF_Graph *graph, const char *prefix, const char *op, int index,
                  const TF_Output *inputs, int input_count, Attrs attrs, TF_Output *out_output) {
  Arena *arena = &graph->graph->arena;
  const char *names[2];
  GraphNode node = {.op = op, .inputs = names, .input_count = input_count, .attrs = attrs};
  TRY(arena_format(arena, &node.name, index ? "%s/%s_%d" : "%s/%s", prefix, op, index));
  for (int input = 0; input < input_count; input++) {
    TRY(output_name(arena, graph, inputs[input], &names[input]));
  }
  out_output->index = 0;
  return graph_append(graph, &node, true, &out_output->oper);
}

static Status add_placeholders(TF_Graph *part, const TF_Output *initial, int count,
                               TF_Output **out_inputs) {
  TRY(ARENA_NEW(&part->graph->arena, out_inputs, count));
  for (int index = 0; index < count; index++) {
    Attr dtype = attr_type("dtype", output_type(initial[index])->dtype);
    TRY(add(part, "loop_input", "Placeholder", index, NULL, 0, ATTRS(dtype),
            &(*out_inputs)[index]));
  }
  return STATUS_OK;
}

/* `ports` receives the condition's inputs, the body's, and room for the body's outputs. */
static Status begin_loop(TF_Graph *graph, const TF_Output *initial, int count, TF_Graph *condition,
                         TF_Graph *body, TF_Output *ports[3]) {
  if (!condition || !body) {
    return status_out_of_memory();
  }
  if (count < 1) {
    return status_invalid("a loop needs at least one input");
  }
  for (int index = 0; index < count; index++) {
    TRY(output_check(graph, initial[index]));
  }
  condition->parent = graph;
  TRY(ARENA_COPY(&condition->graph->arena, &condition->loop_inputs, initial, count));
  TRY(add_placeholders(condition, initial, count, &ports[0]));
  TRY(add_placeholders(body, initial, count, &ports[1]));
  return ARENA_NEW(&body->graph->arena, &ports[2], count);
}

TF_WhileParams TF_NewWhile(TF_Graph *graph, TF_Output *inputs, int count, TF_Status *status) {
  TF_Graph *condition = TF_NewGraph();
  TF_Graph *body = TF_NewGraph();
  TF_Output *ports[3];
  pthread_mutex_lock(&graph->lock);
  bool has_begun = report(status, begin_loop(graph, inputs, count, condition, body, ports));
  pthread_mutex_unlock(&graph->lock);
  if (!has_begun) {
    TF_DeleteGraph(condition);
    TF_DeleteGraph(body);
    return (TF_WhileParams){0};
  }
  return (TF_WhileParams){count, condition, ports[0], {NULL, -1}, body, ports[1], ports[2]};
}

void TF_AbortWhile(const TF_WhileParams *loop) {
  TF_DeleteGraph(loop->cond_graph);
  TF_DeleteGraph(loop->body_graph);
}

static Status check_part(const TF_Graph *part, TF_Output output, DType wanted) {
  if (!output.oper) {
    return status_invalid("it is not set");
  }
  TRY(output_check(part, output));
  DType given = output_type(output)->dtype;
  if (given != wanted && given != DTYPE_INVALID) {
    return status_invalid("it must be %s, but is %s", dtype_name(wanted), dtype_name(given));
  }
  return STATUS_OK;
}

static Status check_loop(const TF_WhileParams *parts) {
  TRY(status_prefix(check_part(parts->cond_graph, parts->cond_output, DTYPE_BOOL), "cond_output"));
  const Shape *shape = &output_type(parts->cond_output)->shape;
  if (shape->rank > 0) {
    return status_invalid("cond_output must be a scalar, but has shape %s", shape_text(shape).text);
  }
  for (int index = 0; index < parts->ninputs; index++) {
    DType dtype = output_type(parts->body_inputs[index])->dtype;
    TRY(status_prefix(check_part(parts->body_graph, parts->body_outputs[index], dtype),
                      "body_outputs[%d]", index));
  }
  return parts->name ? STATUS_OK : status_invalid("the loop's name is not set");
}

/* Imports a part, with `loop->values` for its inputs, and gives what its `outputs` became. */
static Status import_part(Loop *loop, const char *role, const TF_Graph *part,
                          const TF_Output *inputs, const TF_Output *outputs, int output_count,
                          TF_Output *out_results) {
  TRY(own_texts_add(&loop->graph->graph->arena, &loop->graph->own_texts, part->own_texts));
  TF_ImportGraphDefOptions options = {.skips_mapped = true};
  TRY(arena_format(&loop->arena, &options.prefix, "%s/%s", loop->name, role));
  for (int index = 0; index < loop->count; index++) {
    const char *name = inputs[index].oper->node->name;
    TF_ImportGraphDefOptionsAddInputMapping(&options, name, 0, loop->values[index]);
    TF_ImportGraphDefOptionsRemapControlDependency(&options, name, loop->values[index].oper);
  }
  /* This ties the nodes that have no inputs into the frame. */
  TF_ImportGraphDefOptionsAddControlDependency(&options, loop->values[0].oper);
  for (int index = 0; index < output_count; index++) {
    TF_ImportGraphDefOptionsAddReturnOutput(&options, outputs[index].oper->node->name,
                                            outputs[index].index);
  }
  TF_ImportGraphDefResults *results;
  Status status = graph_import(loop->graph, part->graph, &options, &results);
  if (!status) {
    memcpy(out_results, results->outputs.items, (size_t)output_count * sizeof *out_results);
    TF_DeleteImportGraphDefResults(results);
  }
  arena_free(&options.arena);
  return status;
}

/* Each Enter stands in for its back edge until that exists. */
static Status enter_loop(Loop *loop, const TF_Output *initial) {
  const char *frame = loop->name;
  while (table_get(&loop->graph->frames, bytes_of_string(frame))) {
    TRY(arena_format(&loop->arena, &frame, "%s/frame", frame));
  }
  for (int index = 0; index < loop->count; index++) {
    TF_Output entered;
    TRY(add(loop->graph, loop->name, "Enter", index, &initial[index], 1,
            ATTRS(attr_string("frame_name", frame)), &entered));
    TRY(add(loop->graph, loop->name, "Merge", index, (TF_Output[]){entered, entered}, 2, NO_ATTRS,
            &loop->merges[index]));
    loop->values[index] = loop->merges[index];
  }
  return STATUS_OK;
}

static Status switch_on(Loop *loop, TF_Output predicate) {
  TRY(add(loop->graph, loop->name, "LoopCond", 0, &predicate, 1, NO_ATTRS, &predicate));
  for (int index = 0; index < loop->count; index++) {
    TF_Output *routed = &loop->switches[index];
    TRY(add(loop->graph, loop->name, "Switch", index, (TF_Output[]){loop->merges[index], predicate},
            2, NO_ATTRS, routed));
    TRY(add(loop->graph, loop->name, "Identity", index, &(TF_Output){routed->oper, 1}, 1, NO_ATTRS,
            &loop->values[index]));
  }
  return STATUS_OK;
}

static Status close_loop(Loop *loop, TF_Output *outputs) {
  /* A new loop outdates no program. */
  uint64_t edit_count = loop->graph->graph->edit_count;
  for (int index = 0; index < loop->count; index++) {
    TF_Output next;
    TRY(add(loop->graph, loop->name, "NextIteration", index, &loop->values[index], 1, NO_ATTRS,
            &next));
    TRY(graph_update_edge(loop->graph, next, (TF_Input){loop->merges[index].oper, 1}));
    TRY(add(loop->graph, loop->name, "Exit", index, &loop->switches[index], 1, NO_ATTRS,
            &outputs[index]));
  }
  loop->graph->graph->edit_count = edit_count;
  return STATUS_OK;
}

static Status finish_loop(Loop *loop, const TF_WhileParams *parts, TF_Output *outputs) {
  TRY(check_loop(parts));
  TRY(graph_unique_scope(loop->graph, *parts->name ? parts->name : "while", &loop->name));
  TRY(ARENA_NEW(&loop->arena, &loop->merges, loop->count));
  TRY(ARENA_NEW(&loop->arena, &loop->switches, loop->count));
  TRY(ARENA_NEW(&loop->arena, &loop->values, loop->count));
  TRY(enter_loop(loop, parts->cond_graph->loop_inputs));
  TF_Output predicate;
  TRY(import_part(loop, "cond", parts->cond_graph, parts->cond_inputs, &parts->cond_output, 1,
                  &predicate));
  TRY(switch_on(loop, predicate));
  TRY(import_part(loop, "body", parts->body_graph, parts->body_inputs, parts->body_outputs,
                  loop->count, loop->values));
  return close_loop(loop, outputs);
}

void TF_FinishWhile(const TF_WhileParams *loop, TF_Status *status, TF_Output *outputs) {
  if (!loop->cond_graph || !loop->cond_graph->parent) {
    report(status, status_invalid("the loop did not come from a successful TF_NewWhile"));
    return;
  }
  Loop finishing = {loop->cond_graph->parent, .count = loop->ninputs};
  pthread_mutex_lock(&finishing.graph->lock);
  report(status, finish_loop(&finishing, loop, outputs));
  pthread_mutex_unlock(&finishing.graph->lock);
  arena_free(&finishing.arena);
  TF_AbortWhile(loop);
}
