/* Takes a body from its sinks to the IR; body.h lists the stages. */
#include "compat/raise/raise.h"

static bool is_predicate(const Vertex *producer, const Vertex *consumer) {
  return (consumer->op == OP_Switch || consumer->op == OP__SwitchN) &&
         producer == consumer->inputs.items[1].vertex;
}

/* Marks all that needs a marked vertex, directly or not. */
static Status spread_effects(Body *body, Consumers consumers, bool through_predicates) {
  VertexArray pending = {0};
  for (int id = 0; id < body->vertices.count; id++) {
    Vertex *vertex = body->vertices.items[id];
    TRY(vertex->follows_effect ? ARRAY_PUSH(&body->arena, &pending, vertex) : STATUS_OK);
  }
  while (pending.count > 0) {
    const Vertex *vertex = pending.items[--pending.count];
    for (int use = consumers.first[vertex->id]; use < consumers.first[vertex->id + 1]; use++) {
      Vertex *consumer = consumers.items[use];
      if (!consumer->follows_effect && (through_predicates || !is_predicate(vertex, consumer))) {
        consumer->follows_effect = true;
        TRY(ARRAY_PUSH(&body->arena, &pending, consumer));
      }
    }
  }
  return STATUS_OK;
}

static bool ends_construct(const Vertex *vertex) {
  return vertex->op == OP_Exit || vertex->op == OP_ControlTrigger ||
         (vertex->op == OP_Merge && !merge_is_variable(vertex, NULL, NULL));
}

/* The effects behind a predicate count only after its branch or loop. All inside needs them anyway,
 * and the control edges that tie constants into an arm would otherwise all seem to matter. */
static Status mark_effects(Body *body) {
  Consumers consumers;
  TRY(body_consumers(body, &consumers));
  for (int round = 0; round < (body->frame ? 2 : 1); round++) {
    for (int id = 0; id < body->vertices.count; id++) {
      Vertex *vertex = body->vertices.items[id];
      vertex->follows_effect =
          vertex_effects(vertex) != PURE || (vertex->follows_effect && ends_construct(vertex));
    }
    TRY(spread_effects(body, consumers, round == 0));
  }
  return body_mark_writes(body, consumers);
}

/* Drops the targets that were only added in case they had an effect. */
static void drop_idle_targets(Body *body) {
  for (int position = 0; position < body->sinks.count; position++) {
    Vertex *sink = body->sinks.items[position];
    if (sink->is_pinned_if_lasting) {
      sink->is_dropped = !(vertex_effects(sink->controls.items[0]) & LASTING_EFFECTS);
    }
  }
}

static void mark_gradient_inputs(Body *body) {
  for (int id = 0; id < body->vertices.count; id++) {
    const Vertex *vertex = body->vertices.items[id];
    for (int position = 0; op_has(vertex->op, TRANSFORMS) && position < vertex->inputs.count;
         position++) {
      Port *port = edge_port(vertex->inputs.items[position]);
      port->is_differentiated = port->is_watched = true;
    }
  }
}

static Status keep_flat(Body *body) {
  for (int position = 0; position < body->order.count; position++) {
    TRY(vertex_read_afresh(body, body->order.items[position]));
  }
  body->top.vertices = body->order;
  return STATUS_OK;
}

static bool any_vertex(const Body *body, bool (*test)(const Vertex *)) {
  for (int id = 0; id < body->vertices.count; id++) {
    if (test(body->vertices.items[id])) {
      return true;
    }
  }
  return false;
}

Status body_prepare(Body *body) {
  TRY(gather_needs(body));
  TRY(body_sort(body));
  return body_bind(body);
}

Status body_build(Body *body, Builder *builder, Values *out_results) {
  drop_idle_targets(body);
  mark_gradient_inputs(body);
  bool has_primitives = any_vertex(body, vertex_is_primitive);
  bool has_arrays = any_vertex(body, vertex_creates_array);
  TRY(has_primitives || has_arrays ? body_find_frames(body) : STATUS_OK);
  TRY(has_primitives ? body_free_late_entries(body) : STATUS_OK);
  TRY(has_arrays ? body_convert_arrays(body) : STATUS_OK);
  TRY(mark_effects(body));
  TRY(body_sort(body)); /* Again, now that the effects of calls are known. */
  TRY(has_primitives ? body_raise(body) : keep_flat(body));
  return body_emit(body, builder, out_results);
}
