/* Finds which variables of a TensorFlow 2 SavedModel may be trained.
 *
 * The object graph tells that of objects, whose names need not differ. But it also lists the
 * objects that each function captures, and a call in the graph passes their nodes last. Only a
 * variable that no call takes has to go by its name. */
#include "compat/files/proto/fields.h"
#include "compat/files/proto/meta_graph.h"
#include "functions/graph/declared.h"
#include "functions/graph/paths.h"
#include "functions/support/wire.h"

typedef struct {
  Model *model;
  Arena scratch;
  ARRAY_OF(Bytes) variables; /* By the id of an object; empty unless that is a variable. */
  Table calls;               /* From the name of a function to a node that calls it. */
} Matcher;

Status model_set_trainable(Model *model, Bytes variable, bool is_trainable) {
  static const bool ANSWERS[] = {false, true};
  return table_set_copy(&model->graph->arena, &model->trainable, variable, &ANSWERS[is_trainable]);
}

static bool is_trainable(Bytes variable) {
  uint64_t stated = 0;
  for (WireField field; wire_take_field(&variable, &field);) {
    if (field.number == VARIABLE_TRAINABLE) {
      wire_take_varint(&field.bytes, &stated);
    }
  }
  return stated != 0;
}

static Status note_by_name(Matcher *matcher, Bytes variable) {
  Bytes name = wire_find(variable, VARIABLE_NAME);
  bool counts =
      name.data && (is_trainable(variable) || !table_get(&matcher->model->trainable, name));
  TRY(counts ? model_set_trainable(matcher->model, name, is_trainable(variable)) : STATUS_OK);
  return ARRAY_PUSH(&matcher->scratch, &matcher->variables, variable);
}

static Status note_captures(Matcher *matcher, const GraphNode *call, Bytes ids) {
  const Graph *graph = matcher->model->graph;
  int position = graph_callee(graph, call)->parameters.count;
  uint64_t id;
  for (Bytes rest = ids; position >= 0 && wire_take_varint(&rest, &id);) {
    position--;
  }
  for (; position >= 0 && position < call->input_count && wire_take_varint(&ids, &id); position++) {
    const GraphNode *input = graph_input_node(&graph->body, call, position);
    const GraphNode *node = input ? declared_variable(graph, input) : NULL;
    if (node && id < (uint64_t)matcher->variables.count && matcher->variables.items[id].data) {
      TRY(model_set_trainable(matcher->model, bytes_of_string(node->name),
                              is_trainable(matcher->variables.items[id])));
    }
  }
  return STATUS_OK;
}

static Status match(Matcher *matcher, Bytes objects) {
  const Graph *graph = matcher->model->graph;
  for (int id = 0; objects.size > 0 && id < graph->body.nodes.count; id++) {
    const GraphNode *node = graph->body.nodes.items[id];
    const GraphFunction *callee = graph_callee(graph, node);
    TRY(callee ? table_set(&matcher->scratch, &matcher->calls, bytes_of_string(callee->name), node)
               : STATUS_OK);
  }
  Bytes rest = objects;
  for (WireField field; wire_take_field(&rest, &field);) {
    if (wire_field_is(&field, OBJECTS_NODE)) {
      TRY(note_by_name(matcher, wire_find(field.bytes, OBJECT_VARIABLE)));
    }
  }
  for (WireField field; wire_take_field(&objects, &field);) {
    Bytes name =
        wire_field_is(&field, OBJECTS_FUNCTION) ? wire_find(field.bytes, ENTRY_KEY) : (Bytes){0};
    const GraphNode *call = name.data ? table_get(&matcher->calls, name) : NULL;
    if (call) {
      Bytes trace = wire_find(field.bytes, ENTRY_VALUE);
      TRY(note_captures(matcher, call, wire_find(trace, TRACE_CAPTURE)));
    }
  }
  return STATUS_OK;
}

Status model_read_trainable(Model *model, Bytes objects) {
  Matcher matcher = {model};
  Status status = match(&matcher, objects);
  arena_free(&matcher.scratch);
  return status;
}
