/* Takes a body from its sinks to the IR; body.h lists the stages. */
#include "compat/import/body.h"

/* A Switch does not pass on the effects behind its predicate. Its branch needs those anyway, and
 * the control edges that tie constants into an arm would otherwise all seem to matter. */
static bool passes_effects(const Vertex *producer, const Vertex *consumer) {
  if (consumer->op != OP_Switch && consumer->op != OP__SwitchN) {
    return true;
  }
  return producer != consumer->inputs.items[1].vertex;
}

static Status mark_effects(Body *body) {
  Consumers consumers;
  TRY(body_consumers(body, &consumers));
  VertexArray pending = {0};
  for (int id = 0; id < body->vertices.count; id++) {
    Vertex *vertex = body->vertices.items[id];
    if (vertex_effects(vertex) != PURE) {
      vertex->follows_effect = true;
      TRY(ARRAY_PUSH(&body->arena, &pending, vertex));
    }
  }
  while (pending.count > 0) {
    const Vertex *vertex = pending.items[--pending.count];
    for (int use = consumers.first[vertex->id]; use < consumers.first[vertex->id + 1]; use++) {
      Vertex *consumer = consumers.items[use];
      if (!consumer->follows_effect && passes_effects(vertex, consumer)) {
        consumer->follows_effect = true;
        TRY(ARRAY_PUSH(&body->arena, &pending, consumer));
      }
    }
  }
  return STATUS_OK;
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

static bool has_primitives(const Body *body) {
  for (int id = 0; id < body->vertices.count; id++) {
    if (vertex_is_primitive(body->vertices.items[id])) {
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
  TRY(mark_effects(body));
  TRY(body_sort(body)); /* Again, now that the effects of calls are known. */
  if (has_primitives(body)) {
    return status_error(CODE_UNIMPLEMENTED, "the graph holds v1 control flow");
  }
  body->top.vertices = body->order;
  return body_emit(body, builder, out_results);
}
