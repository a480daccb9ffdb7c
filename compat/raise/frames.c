/* Finds the frame of each vertex, which is that of its outputs, and cuts the frames apart.
 *
 * All that a vertex needs must lie in one frame. An Enter leads from there into the frame that it
 * names, and an Exit to the frame around. */
#include "compat/raise/raise.h"
#include "functions/graph/summary.h"

/* The first need that tells a vertex's frame, or NULL. */
static const Vertex *first_need(const Vertex *vertex) {
  for (int position = 0; position < vertex_need_count(vertex); position++) {
    if (!is_back_edge(vertex_need(vertex, position), vertex)) {
      return vertex_need(vertex, position);
    }
  }
  return NULL;
}

/* Notes where a vertex is, and how its value got there. */
static Status note_whereabouts(Status status, const char *role, const Vertex *vertex) {
  const Vertex *door = vertex;
  while (door->op != OP_Enter && door->op != OP_Exit && first_need(door)) {
    door = first_need(door);
  }
  const char *name = vertex->origin->name;
  const char *through = door->origin->name;
  if (vertex->frame->outer) {
    const char *how = door->op == OP_Enter ? "enters" : "comes back from an inner loop";
    return status_note(status, "%s '%s' is inside loop '%s', where it %s through '%s'", role, name,
                       vertex->frame->name, how, through);
  }
  if (door->op == OP_Exit) {
    return status_note(status, "%s '%s' is outside any loop: it left loop '%s' through '%s'", role,
                       name, first_need(door)->frame->name, through);
  }
  if (door->kind == VERTEX_PARAMETER && door->origin->source) {
    return status_note(status, "%s '%s' is outside any loop, since '%s' is fed", role, name,
                       through);
  }
  return status_note(status, "%s '%s' is outside any loop", role, name);
}

static const char *need_role(const Vertex *vertex, const Vertex *need) {
  for (int position = 0; position < vertex->inputs.count; position++) {
    if (vertex->inputs.items[position].vertex == need) {
      return "its input";
    }
  }
  return "its control input";
}

static Status report_mixed_frames(const Vertex *vertex, const Vertex *first, const Vertex *second) {
  Status status = vertex_blame(status_invalid("its inputs come from different frames"), vertex);
  status = note_whereabouts(status, need_role(vertex, first), first);
  status = note_whereabouts(status, need_role(vertex, second), second);
  if (op_has(vertex->op, TRANSFORMS)) {
    return status_note(
        status, "take the gradient with respect to what enters the loop, and of what leaves it");
  }
  return status_note(status, "a value gets into a loop only through an Enter, and out of it only "
                             "through an Exit; nothing inside a loop can be fed");
}

static Status report_no_frame(const Vertex *vertex) {
  Status status = vertex_blame(status_invalid("it is not inside a loop"), vertex);
  const Vertex *need = first_need(vertex);
  return need ? note_whereabouts(status, need_role(vertex, need), need) : status;
}

static Status enter_frame(Body *body, Table *frames, Frame *outer, Vertex *enter) {
  const char *name = attrs_string(enter->attrs, "frame_name");
  const char *key;
  TRY(arena_format(&body->arena, &key, "%d %s", outer->entrance ? outer->entrance->id : -1, name));
  enter->frame = table_get(frames, bytes_of_string(key));
  if (enter->frame) {
    return STATUS_OK;
  }
  if (outer->depth >= MAX_NESTING) {
    return vertex_blame(
        status_error(CODE_RESOURCE_EXHAUSTED, "loops are nested more than %d deep", MAX_NESTING),
        enter);
  }
  TRY(ARENA_NEW(&body->arena, &enter->frame, 1));
  *enter->frame = (Frame){name, outer, outer->depth + 1, enter};
  return table_set(&body->arena, frames, bytes_of_string(key), enter->frame);
}

/* A sink that only keeps a name, if it can, has no use inside a loop. */
static Status check_sink(Vertex *sink, const Vertex *need) {
  if (!need->frame->outer || sink->is_dropped) {
    return STATUS_OK;
  }
  if (sink->is_optional) {
    sink->is_dropped = true;
    return STATUS_OK;
  }
  const char *verb = sink->kind == VERTEX_RESULT ? "fetched" : "run by name";
  Status status = status_invalid("'%s' cannot be %s, since it has a value in each iteration",
                                 need->origin->name, verb);
  status = note_whereabouts(vertex_blame(status, sink), "the node", need);
  return status_note(status, "name an Exit of the loop instead, or collect the values in an array");
}

static Status find_frame(Body *body, Table *frames, Vertex *vertex) {
  const Vertex *first = first_need(vertex);
  vertex->frame = first && !vertex_is_sink(vertex) ? first->frame : body->frame;
  for (int position = 0; position < vertex_need_count(vertex); position++) {
    const Vertex *need = vertex_need(vertex, position);
    if (vertex_is_sink(vertex)) {
      TRY(check_sink(vertex, need));
    } else if (!is_back_edge(need, vertex) && need->frame != vertex->frame) {
      return report_mixed_frames(vertex, first, need);
    }
  }
  if (vertex->op == OP_Enter) {
    return enter_frame(body, frames, vertex->frame, vertex);
  }
  if ((vertex->op == OP_Exit || vertex->op == OP_NextIteration) && !vertex->frame->outer) {
    return report_no_frame(vertex);
  }
  if (vertex->op == OP_Exit) {
    vertex->frame = vertex->frame->outer;
  }
  return STATUS_OK;
}

static Status check_back_edges(const Vertex *merge) {
  const Vertex *first = first_need(merge);
  for (int position = 0; position < vertex_need_count(merge); position++) {
    const Vertex *need = vertex_need(merge, position);
    if (need->frame != merge->frame) {
      return first ? report_mixed_frames(merge, first, need) : report_no_frame(merge);
    }
  }
  return STATUS_OK;
}

Status body_find_frames(Body *body) {
  Table frames = {0};
  TRY(ARENA_NEW(&body->arena, &body->frame, 1));
  for (int position = 0; position < body->order.count; position++) {
    Vertex *vertex = body->order.items[position];
    TRY(vertex_is_sink(vertex) ? STATUS_OK : find_frame(body, &frames, vertex));
  }
  for (int id = 0; id < body->vertices.count; id++) {
    Vertex *vertex = body->vertices.items[id];
    TRY(vertex_is_sink(vertex) ? find_frame(body, &frames, vertex) : STATUS_OK);
  }
  for (int position = 0; position < body->order.count; position++) {
    if (body->order.items[position]->op == OP_Merge) {
      TRY(check_back_edges(body->order.items[position]));
    }
  }
  return STATUS_OK;
}

bool merge_is_variable(const Vertex *merge, Edge *out_initial, Edge *out_next) {
  if (merge->op != OP_Merge || merge->inputs.count != 2) {
    return false;
  }
  bool is_swapped = merge->inputs.items[0].vertex->op == OP_NextIteration;
  Edge initial = merge->inputs.items[is_swapped];
  Edge next = merge->inputs.items[!is_swapped];
  if (out_initial) {
    *out_initial = initial;
  }
  if (out_next) {
    *out_next = next;
  }
  return initial.vertex->op == OP_Enter && !attrs_bool(initial.vertex->attrs, "is_constant") &&
         next.vertex->op == OP_NextIteration;
}

Status folder_origin(Body *body, const Origin *origin, const Origin *fallback,
                     const Origin **out_origin) {
  const char *name = fallback->name;
  const char *slash = strrchr(origin->name, '/');
  if (slash && slash > origin->name) {
    Bytes folder = {origin->name, (size_t)(slash - origin->name)};
    TRY(arena_string(&body->importer->library->arena, folder, &name));
  }
  return body_origin(body, name, NULL, out_origin);
}

/* Cutting. */

/* The node that a file would hold for the loop, with what its Enter says about running it. */
static Status imagine_while(Body *body, const char *name, const Vertex *enter,
                            const Origin **out_origin) {
  Arena *arena = &body->importer->library->arena;
  const GraphNode *source = enter->origin->source;
  Attr attrs[] = {attr_int("parallel_iterations", attrs_int(enter->attrs, "parallel_iterations")),
                  generated_mark()};
  GraphNode model = {name, op_name(OP_While), source ? source->device : "",
                     .attrs.count = COUNT_OF(attrs)};
  const GraphNode *node;
  TRY(ARENA_COPY(arena, &model.attrs.items, attrs, COUNT_OF(attrs)));
  TRY(ARENA_COPY(arena, &node, &model, 1));
  return body_origin(body, name, node, out_origin);
}

static Status add_loop(Body *body, Frame *frame) {
  const Origin *namesake = frame->test ? frame->test->origin : frame->entrance->origin;
  const Origin *origin;
  TRY(folder_origin(body, namesake, namesake, &origin));
  TRY(imagine_while(body, origin->name, frame->entrance, &origin));
  TRY(body_add(body, VERTEX_LOOP, OP_While, origin, &frame->loop));
  frame->loop->frame = frame->outer;
  frame->loop->inner = frame;
  return STATUS_OK;
}

/* Moves the needs of a vertex to an Identity that stays in their frame. */
static Status split_off_needs(Body *body, Vertex *vertex) {
  Vertex *half;
  TRY(body_add_identity(body, vertex->origin, vertex->inputs.items[0], &half));
  half->frame = vertex->inputs.items[0].vertex->frame;
  half->controls = vertex->controls;
  half->follows_effect = vertex->follows_effect;
  half->follows_writes = vertex->follows_writes;
  half->is_half = true;
  vertex->half = half;
  vertex->inputs = (EdgeArray){0};
  vertex->controls = (VertexArray){0};
  return STATUS_OK;
}

static Status cut_vertex(Body *body, Vertex *vertex) {
  Arena *arena = &body->arena;
  Frame *frame = vertex->frame;
  switch (vertex->op) {
  case OP_Enter:
    if (!frame->loop) {
      TRY(add_loop(body, frame));
    }
    TRY(split_off_needs(body, vertex));
    TRY(ARRAY_PUSH(arena, &frame->loop->controls, vertex->half));
    return ARRAY_PUSH(arena, &frame->enters, vertex);
  case OP_Exit:
    TRY(split_off_needs(body, vertex));
    frame = vertex->half->frame;
    TRY(ARRAY_PUSH(arena, &vertex->controls, frame->loop));
    return ARRAY_PUSH(arena, &frame->exits, vertex);
  case OP_NextIteration:
    TRY(split_off_needs(body, vertex));
    return ARRAY_PUSH(arena, &frame->back_edges, vertex);
  default:
    return STATUS_OK;
  }
}

/* A loop has the effects of all that it holds. */
static void share_effects(const Vertex *vertex) {
  Effects effects = vertex_effects(vertex);
  for (const Frame *frame = vertex->frame; frame->outer && effects & ~frame->loop->inner_effects;
       frame = frame->outer) {
    frame->loop->inner_effects |= effects;
  }
}

Status body_cut_frames(Body *body) {
  for (int position = 0; position < body->order.count; position++) {
    Vertex *vertex = body->order.items[position];
    if (vertex->op == OP_LoopCond) {
      vertex->frame->test = vertex->frame->test_count++ == 0 ? vertex : NULL;
    }
  }
  for (int position = 0; position < body->order.count; position++) {
    TRY(cut_vertex(body, body->order.items[position]));
  }
  for (int id = 0; id < body->vertices.count; id++) {
    share_effects(body->vertices.items[id]);
  }
  TRY(body_sort(body));
  for (int position = 0; position < body->order.count; position++) {
    Vertex *vertex = body->order.items[position];
    TRY(ARRAY_PUSH(&body->arena, &vertex->frame->members, vertex));
  }
  return STATUS_OK;
}
