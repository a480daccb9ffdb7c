/* Types are checked before there is any IR, so their trails are followed along edges. Only inside a
 * callee, which has been built already, does the IR's own tracker take over. */
#include "compat/import/diagnose.h"

#include "functions/cause/follow.h"

static bool is_bound(Edge edge) {
  return edge.index < edge.vertex->outputs.count && edge_port(edge)->dtype != DTYPE_INVALID;
}

/* Gives the operand that a callee hands back as this output, or "none" if the type arose inside. */
static Status cross_callee(Tracker *tracker, Edge edge, Trail *trail, Edge *out_next) {
  const Vertex *call = edge.vertex;
  const Function *callee = call->callees.items[call->callees.count - 1];
  *out_next = (Edge){0};
  if (!callee->finished || edge.index >= callee->result_count) {
    return STATUS_OK;
  }
  Clue clue = {callee->results[edge.index], QUALITY_DTYPE};
  TRY(tracker_follow(tracker, &clue, trail));
  const Node *source = clue.value.node;
  int position = call->inputs.count - callee->parameter_count + source->id;
  if (source->op == OP_Parameter && source->function == callee && position >= 0) {
    *out_next = call->inputs.items[position];
  }
  return STATUS_OK;
}

static Edge find_passing_input(Edge edge) {
  const Vertex *vertex = edge.vertex;
  if (vertex->kind != VERTEX_OP || vertex->op == OP_Unknown) {
    return (Edge){0};
  }
  for (int position = 0; position < vertex->inputs.count; position++) {
    Edge input = vertex->inputs.items[position];
    bool reads_it = input.vertex->op == OP_VarHandleOp &&
                    attrs_type(input.vertex->attrs, "dtype") == edge_port(edge)->dtype;
    if (input.vertex->op != OP_NextIteration &&
        (reads_it || op_passes_dtype(vertex->op, vertex->attrs, position, edge.index))) {
      return input;
    }
  }
  return (Edge){0};
}

/* Never takes a back edge, so it ends. */
static Status follow_edge(Tracker *tracker, Edge edge, Trail *trail) {
  while (edge.vertex && is_bound(edge)) {
    const Vertex *vertex = edge.vertex;
    TrailStep step = {vertex->origin, vertex->op, type_unknown_shape(edge_port(edge)->dtype)};
    TRY(trail_extend(&tracker->library->arena, trail, step));
    if (vertex->callees.count > 0 && vertex->op != OP_SymbolicGradient) {
      TRY(cross_callee(tracker, edge, trail, &edge));
    } else {
      edge = find_passing_input(edge);
    }
  }
  return STATUS_OK;
}

Status explain_edge_dtype(Status status, const char *subject, Edge edge) {
  Tracker tracker = {0};
  Trail trail = {0};
  Status shortage = tracker_begin(&tracker);
  if (!shortage) {
    shortage = follow_edge(&tracker, edge, &trail);
  }
  if (!shortage && trail.steps.count > 0) {
    status = trail_note(status, &trail, subject, "type");
  }
  status_free(shortage);
  tracker_free(&tracker);
  return status;
}

Status blame_or_note_caller(Status status, const Body *body, const Vertex *vertex) {
  enum { MOST_CALLERS = 8 };
  if (!status || !body->importer->has_abandoned_function) {
    return vertex_blame(status, vertex);
  }
  if (body->importer->depth >= MOST_CALLERS) {
    return body->importer->depth == MOST_CALLERS ? status_note(status, "through more calls")
                                                 : status;
  }
  Buffer name = {0};
  origin_print(&name, vertex->origin, op_name(vertex->op));
  status = status_note(status, "called from %s", buffer_string(&name));
  buffer_free(&name);
  return status;
}

bool vertex_was_tolerated(const Vertex *vertex) {
  return vertex->op == OP_Unknown && !vertex->origin->source;
}

/* Its inputs become controls, so that they are still checked but no output of theirs is named. */
static Status make_unknown(Body *body, Vertex *vertex) {
  for (int position = 0; position < vertex->inputs.count; position++) {
    TRY(ARRAY_PUSH(&body->arena, &vertex->controls, vertex->inputs.items[position].vertex));
  }
  vertex->op = OP_Unknown;
  vertex->inputs.count = vertex->input_names.count = 0;
  vertex->outputs.count = vertex->callees.count = 0;
  return body_origin(body, vertex->origin->name, NULL, &vertex->origin);
}

/* Whether it may have failed only because an earlier fault left one of its inputs without a type.
 */
static bool follows_fault(const Vertex *vertex) {
  for (int position = 0; position < vertex->inputs.count; position++) {
    Edge input = vertex->inputs.items[position];
    if (vertex_was_tolerated(input.vertex) && input.vertex->outputs.count > 0 && !is_bound(input)) {
      return true;
    }
  }
  return false;
}

Status tolerate_vertex(Status status, Body *body, Vertex *vertex) {
  Problems *problems = body->importer->problems;
  /* Nothing can be made of a loop that lacks a primitive, or of a function that was abandoned. */
  if (!status || !problems || status_code(status) == CODE_RESOURCE_EXHAUSTED ||
      vertex->kind != VERTEX_OP || vertex_is_primitive(vertex) ||
      body->importer->has_abandoned_function) {
    return status;
  }
  if (follows_fault(vertex)) {
    status_free(status);
  } else {
    problems_add(problems, status);
  }
  return make_unknown(body, vertex);
}
