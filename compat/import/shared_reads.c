/* Lets an op that comes after a write to a reference variable see that write.
 *
 * tf.Variable reads a reference once, by an Identity, and every later use in the graph takes that
 * tensor. In TensorFlow it shares the variable's memory, so a loop's test or an op under a control
 * dependency sees the assignments before it, and graphs rely on that. Here tensors never change, so
 * such an op gets a read of its own. That is harmless where nothing was written, which allows many
 * variables to share one bit of a mask. */
#include "compat/raise/raise.h"
#include "functions/graph/summary.h"

static bool is_reference_variable(const Vertex *vertex) {
  return vertex->op == OP_Variable || vertex->op == OP_VariableV2;
}

static uint64_t variable_bit(const Vertex *variable) {
  return UINT64_C(1) << variable->source->id % 64;
}

/* The bit of the reference variable that a vertex writes: none, or all if it is not clear which. */
static uint64_t written_bits(const Vertex *vertex) {
  enum { MOST_STEPS = 32 };
  if (vertex->inputs.count == 0 || !op_has_references(op_definition(vertex->op)) ||
      !(vertex_effects(vertex) & WRITES_VARIABLE)) {
    return 0;
  }
  for (int step = 0; step < MOST_STEPS && vertex->inputs.count > 0 && vertex->op != OP_Merge;
       step++) {
    vertex = vertex->inputs.items[0].vertex;
  }
  return is_reference_variable(vertex) ? variable_bit(vertex) : UINT64_MAX;
}

Status body_mark_writes(Body *body, Consumers consumers) {
  VertexArray pending = {0};
  for (int id = 0; id < body->vertices.count; id++) {
    Vertex *vertex = body->vertices.items[id];
    TRY(written_bits(vertex) ? ARRAY_PUSH(&body->arena, &pending, vertex) : STATUS_OK);
  }
  while (pending.count > 0) {
    const Vertex *vertex = pending.items[--pending.count];
    uint64_t bits = vertex->follows_writes | written_bits(vertex);
    for (int use = consumers.first[vertex->id]; use < consumers.first[vertex->id + 1]; use++) {
      Vertex *consumer = consumers.items[use];
      if (bits & ~consumer->follows_writes) {
        consumer->follows_writes |= bits;
        TRY(ARRAY_PUSH(&body->arena, &pending, consumer));
      }
    }
  }
  return STATUS_OK;
}

/* Whether it reads a reference variable for all who come later, and not at a time of its own. What
 * a Switch or an Enter reads counts too: its controls only say when the branch or loop begins. */
static bool is_shared_read(const Vertex *vertex) {
  return vertex->op == OP_Identity && (vertex->controls.count == 0 || vertex->reads_at_border) &&
         !vertex->outputs.items[0].is_differentiated && vertex->inputs.items[0].is_read &&
         is_reference_variable(vertex->inputs.items[0].vertex);
}

Status vertex_read_afresh(Body *body, Vertex *vertex) {
  bool may_read =
      vertex->kind == VERTEX_OP && !op_has(vertex->op, TRANSFORMS) && vertex->follows_writes;
  for (int position = 0; may_read && position < vertex->inputs.count; position++) {
    Vertex *shared = edge_resolve(vertex->inputs.items[position]).vertex;
    if (is_shared_read(shared) &&
        vertex->follows_writes & variable_bit(shared->inputs.items[0].vertex)) {
      vertex->inputs.items[position] = shared->inputs.items[0];
      TRY(shared->reads_at_border ? ARRAY_PUSH(&body->arena, &vertex->controls, shared)
                                  : STATUS_OK);
    }
  }
  return STATUS_OK;
}
