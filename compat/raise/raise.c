/* Takes a flat body through the steps that raise.h lists. */
#include "compat/raise/raise.h"

/* Each loop is first assumed to keep all its variables alive together. One that does not may upset
 * the loops around and after it, so the attempts are bounded by giving up on all. */
enum { HOPEFUL_ATTEMPTS = 3 };

static void mark_uses(Vertex *vertex) {
  if (vertex_is_sink(vertex) && vertex->other_sink) {
    return; /* It only keeps a name. */
  }
  bool is_variable = merge_is_variable(vertex, NULL, NULL);
  for (int position = 0; position < vertex->inputs.count; position++) {
    Edge input = vertex->inputs.items[position];
    edge_port(input)->is_used |= !is_variable;
    edge_port(input)->is_consumed |= !vertex_is_sink(vertex);
  }
  for (int position = 0; position < vertex->controls.count; position++) {
    Vertex *control = vertex->controls.items[position];
    if (control->op == OP_Enter || control->op == OP_NextIteration) {
      control->outputs.items[0].is_used = true;
    }
  }
  if (vertex->op == OP_Switch) {
    const Edge *inputs = vertex->inputs.items;
    /* For a reference variable, tf.cond switches the reference on the variable's read. */
    const Vertex *predicate = inputs[1].vertex;
    bool is_its_read = predicate->op == OP_Identity && !vertex->follows_writes &&
                       edge_port(inputs[0])->carrier == CARRIES_REFERENCE &&
                       edge_port(predicate->inputs.items[0]) == edge_port(inputs[0]);
    edge_port(inputs[1])->switches_itself |=
        is_its_read || edge_port(inputs[0]) == edge_port(inputs[1]);
  }
}

/* Feeding a name that the user asked to keep must reach its consumers. */
static void watch_kept_tensors(const Body *body) {
  for (int position = 0; position < body->sinks.count; position++) {
    const Vertex *sink = body->sinks.items[position];
    for (int index = 0; sink->other_sink && !sink->is_optional && index < sink->inputs.count;
         index++) {
      Edge kept = sink->inputs.items[index];
      Port *port = edge_port(kept);
      port->is_watched |= port->is_consumed && port->carrier == CARRIES_VALUE &&
                          kept.vertex->op != OP_Switch && kept.vertex->op != OP__SwitchN;
    }
  }
}

static void give_up_hope(const Body *body) {
  for (int id = 0; id < body->vertices.count; id++) {
    Frame *frame = body->vertices.items[id]->frame;
    if (frame) {
      frame->is_ragged = true;
    }
  }
}

Status body_raise(Body *body) {
  TRY(body_cut_frames(body));
  int flat_count = body->vertices.count;
  for (int id = 0; id < flat_count; id++) {
    mark_uses(body->vertices.items[id]);
  }
  watch_kept_tensors(body);
  Raiser raiser = {.must_restart = true};
  Iteration top;
  for (int attempt = 0; raiser.must_restart; attempt++) {
    if (attempt == HOPEFUL_ATTEMPTS) {
      give_up_hope(body);
    }
    raiser = (Raiser){body};
    TRY(ARENA_NEW(&body->arena, &raiser.marks, flat_count));
    iteration_begin(&top);
    TRY(raise_members(&raiser, body->frame, &top, NULL));
  }
  TRY(raise_sinks(&raiser, &top));
  return place_body(&raiser, &top);
}
