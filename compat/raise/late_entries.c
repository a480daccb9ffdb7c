/* Frees a loop from waiting for its own results.
 *
 * tf.gradients adds a counter and stacks to the forward loop. Under tf.control_dependencies, as for
 * the updates of a batch normalisation, those wait for nodes that may follow that very loop.
 * TensorFlow runs it, since there a loop's first variables can leave before its last have entered.
 * A While cannot, so the waiting moves from the late entries to the users of what they lead to.
 * That changes nothing else, as long as what no longer waits neither reads nor writes a variable. A
 * loop in which it does is refused. */
#include "compat/raise/raise.h"

/* Each set of vertices is an array by id. */
typedef struct {
  Body *body;
  Arena scratch;
  Frame *frame;
  Consumers consumers;
  bool *is_after; /* It follows an Exit of the frame. */
  bool *is_freed; /* It waited for one of those, or follows a vertex that did. */
  VertexArray awaited;
} Untangler;

static bool leaves(const Vertex *vertex, const Frame *frame) {
  return vertex->op == OP_Exit && vertex->inputs.items[0].vertex->frame == frame;
}

static bool enters(const Vertex *vertex, const Frame *frame) {
  return vertex->op == OP_Enter && vertex->frame == frame;
}

static VertexArray consumers_of(const Untangler *untangler, const Vertex *vertex) {
  const int *first = &untangler->consumers.first[vertex->id];
  return (VertexArray){untangler->consumers.items + first[0], first[1] - first[0]};
}

static Status mark_followers(Untangler *untangler, int count, bool *marks) {
  VertexArray pending = {0};
  for (int id = 0; id < count; id++) {
    TRY(marks[id] ? ARRAY_PUSH(&untangler->scratch, &pending, untangler->body->vertices.items[id])
                  : STATUS_OK);
  }
  while (pending.count > 0) {
    VertexArray next = consumers_of(untangler, pending.items[--pending.count]);
    for (int i = 0; i < next.count; i++) {
      TRY(marks[next.items[i]->id] ? STATUS_OK
                                   : ARRAY_PUSH(&untangler->scratch, &pending, next.items[i]));
      marks[next.items[i]->id] = true;
    }
  }
  return STATUS_OK;
}

static Status note_awaited(Untangler *untangler, const Vertex *waiter, Vertex *awaited) {
  untangler->is_freed[waiter->id] = true;
  for (int i = 0; i < untangler->awaited.count; i++) {
    if (untangler->awaited.items[i] == awaited) {
      return STATUS_OK;
    }
  }
  return ARRAY_PUSH(&untangler->scratch, &untangler->awaited, awaited);
}

/* Inside a loop, TensorFlow waits for a node by an Identity of its value that is only a control. */
static bool is_only_awaited(const Untangler *untangler, const Vertex *enter) {
  VertexArray copies = consumers_of(untangler, enter);
  bool is_unused =
      attrs_bool(enter->attrs, "is_constant") && enter->outputs.items[0].carrier != CARRIES_HANDLE;
  for (int i = 0; is_unused && i < copies.count; i++) {
    VertexArray users = consumers_of(untangler, copies.items[i]);
    is_unused = copies.items[i]->op == OP_Identity;
    for (int k = 0; is_unused && k < users.count; k++) {
      for (int position = 0; position < users.items[k]->inputs.count; position++) {
        is_unused &= users.items[k]->inputs.items[position].vertex != copies.items[i];
      }
    }
  }
  return is_unused;
}

static Status enter_a_constant(Untangler *untangler, Vertex *enter) {
  Vertex *constant;
  const Origin *anonymous;
  TRY(note_awaited(untangler, enter, enter->inputs.items[0].vertex));
  TRY(body_origin(untangler->body, enter->origin->name, NULL, &anonymous));
  TRY(body_add_scalar(untangler->body, anonymous, DTYPE_BOOL, true, &constant));
  constant->frame = enter->frame->outer;
  enter->inputs.items[0] = vertex_output(constant, 0);
  enter->outputs.items[0] = (Port){DTYPE_BOOL};
  VertexArray copies = consumers_of(untangler, enter);
  for (int i = 0; i < copies.count; i++) {
    if (copies.items[i]->inputs.items[0].vertex == enter) {
      copies.items[i]->inputs.items[0].is_read = false;
      copies.items[i]->outputs.items[0] = (Port){DTYPE_BOOL};
    }
  }
  return STATUS_OK;
}

/* Drops the late controls of an Enter, and of what computes its value. */
static Status free_entry(Untangler *untangler, Vertex *enter, int count) {
  VertexArray pending = {0};
  TRY(ARRAY_PUSH(&untangler->scratch, &pending, enter));
  while (pending.count > 0) {
    Vertex *vertex = pending.items[--pending.count];
    if (vertex->id >= count || !untangler->is_after[vertex->id] ||
        (vertex != enter && vertex_is_primitive(vertex)) ||
        (vertex_effects(vertex) & ~(Effects)CREATES_OBJECT)) {
      continue;
    }
    int kept = 0;
    for (int i = 0; i < vertex->controls.count; i++) {
      Vertex *control = vertex->controls.items[i];
      TRY(untangler->is_after[control->id] ? note_awaited(untangler, vertex, control) : STATUS_OK);
      vertex->controls.items[kept] = control;
      kept += !untangler->is_after[control->id];
    }
    vertex->controls.count = kept;
    untangler->is_after[vertex->id] = false;
    for (int i = 0; i < vertex->inputs.count; i++) {
      TRY(ARRAY_PUSH(&untangler->scratch, &pending, vertex->inputs.items[i].vertex));
    }
  }
  return STATUS_OK;
}

/* Has the users of a vertex that was freed wait instead, unless they lead into the loop. */
static Status wait_after(Untangler *untangler, const Vertex *freed) {
  VertexArray users = consumers_of(untangler, freed);
  for (int i = 0; i < users.count; i++) {
    Vertex *user = users.items[i];
    bool waits = untangler->is_after[user->id] && !vertex_is_sink(user);
    for (int k = 0; waits && k < untangler->awaited.count; k++) {
      TRY(ARRAY_PUSH(&untangler->body->arena, &user->controls, untangler->awaited.items[k]));
    }
  }
  return STATUS_OK;
}

static bool lies_in(const Vertex *vertex, const Frame *frame) {
  const Frame *own = vertex->frame;
  while (own && own != frame) {
    own = own->outer;
  }
  return own != NULL;
}

static Status keep_order(Untangler *untangler, const Vertex *freed) {
  if (!lies_in(freed, untangler->frame)) {
    bool is_border = leaves(freed, untangler->frame) || !untangler->is_after[freed->id];
    return is_border ? wait_after(untangler, freed) : STATUS_OK;
  }
  if (vertex_effects(freed) & (READS_VARIABLE | WRITES_VARIABLE)) {
    return vertex_blame(status_error(CODE_UNIMPLEMENTED,
                                     "it uses a variable inside a loop, but must wait for '%s', "
                                     "which needs a result of that loop",
                                     untangler->awaited.items[0]->origin->name),
                        freed);
  }
  return STATUS_OK;
}

static Status untangle(Untangler *untangler) {
  Body *body = untangler->body;
  int count = body->vertices.count;
  TRY(ARENA_NEW(&untangler->scratch, &untangler->is_after, count));
  TRY(ARENA_NEW(&untangler->scratch, &untangler->is_freed, count));
  for (int id = 0; id < count; id++) {
    untangler->is_after[id] = leaves(body->vertices.items[id], untangler->frame);
  }
  TRY(mark_followers(untangler, count, untangler->is_after));
  for (int id = 0; id < count; id++) {
    Vertex *vertex = body->vertices.items[id];
    if (enters(vertex, untangler->frame) && untangler->is_after[id]) {
      bool has_late_value = untangler->is_after[vertex->inputs.items[0].vertex->id];
      TRY(has_late_value && is_only_awaited(untangler, vertex) ? enter_a_constant(untangler, vertex)
                                                               : STATUS_OK);
      TRY(free_entry(untangler, vertex, count));
    }
  }
  TRY(mark_followers(untangler, count, untangler->is_freed));
  for (int id = 0; id < count; id++) {
    TRY(untangler->is_freed[id] ? keep_order(untangler, body->vertices.items[id]) : STATUS_OK);
  }
  return STATUS_OK;
}

/* The outermost frames into which something that waits enters after something has left. */
static Status list_suspects(Body *body, VertexArray *entrances) {
  enum { UNSEEN, LEFT, LISTED } * states; /* By the id of a frame's entrance. */
  TRY(ARENA_NEW(&body->arena, &states, body->vertices.count));
  for (int position = 0; position < body->order.count; position++) {
    Vertex *vertex = body->order.items[position];
    const Vertex *input =
        vertex->op == OP_Exit || vertex->op == OP_Enter ? vertex->inputs.items[0].vertex : NULL;
    if (input && vertex->op == OP_Exit && states[input->frame->entrance->id] == UNSEEN) {
      states[input->frame->entrance->id] = LEFT;
    } else if (input && vertex->op == OP_Enter && vertex->frame->depth == 1 &&
               states[vertex->frame->entrance->id] == LEFT &&
               vertex->controls.count + input->controls.count > 0) {
      states[vertex->frame->entrance->id] = LISTED;
      TRY(ARRAY_PUSH(&body->arena, entrances, vertex));
    }
  }
  return STATUS_OK;
}

Status body_free_late_entries(Body *body) {
  VertexArray entrances = {0};
  Consumers consumers = {0};
  bool has_changed = false;
  TRY(list_suspects(body, &entrances));
  for (int i = 0; i < entrances.count; i++) {
    TRY(i == 0 || has_changed ? body_consumers(body, &consumers) : STATUS_OK);
    Untangler untangler = {body, .frame = entrances.items[i]->frame, .consumers = consumers};
    Status status = untangle(&untangler);
    has_changed = untangler.awaited.count > 0;
    arena_free(&untangler.scratch);
    TRY(status);
    TRY(has_changed ? body_sort(body) : STATUS_OK);
  }
  return STATUS_OK;
}
