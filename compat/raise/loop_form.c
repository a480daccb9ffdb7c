/* Tells whether an iteration has the form of a While: a test, then a body.
 *
 * A While's body sees only the variables and what lies outside the loop. It may have its own copy
 * of an Identity or of work that no iteration changes, since that costs nothing once it is hoisted.
 * If it needs more of the test's work, the whole iteration becomes the body instead. */
#include "compat/raise/raise.h"

static Mobility mobility_for(const Vertex *consumer, const Vertex *need) {
  bool is_outside = need->guard->iteration != consumer->guard->iteration;
  return is_outside || need->is_floating ? INVARIANT : need->mobility;
}

/* What a control on a vertex waits for. */
static const Vertex *awaited(Vertex *control) {
  return control->is_dropped ? edge_resolve(vertex_output(control, 0)).vertex : control;
}

void vertex_find_mobility(Vertex *vertex) {
  bool is_plain = vertex->kind == VERTEX_OP && vertex->callees.count == 0 &&
                  vertex_effects(vertex) == PURE && vertex->guard->depth == 0;
  Mobility mobility = is_plain ? INVARIANT : FIXED;
  for (int position = 0; position < vertex->inputs.count; position++) {
    Mobility input = mobility_for(vertex, edge_resolve(vertex->inputs.items[position]).vertex);
    input = input == REPEATABLE && vertex->op != OP_Identity ? FIXED : input;
    mobility = input < mobility ? input : mobility;
  }
  for (int position = 0; position < vertex->controls.count; position++) {
    Vertex *control = vertex->controls.items[position];
    if (control->follows_effect && mobility_for(vertex, awaited(control)) == FIXED) {
      mobility = FIXED;
    }
  }
  vertex->mobility = vertex->kind == VERTEX_PARAMETER ? REPEATABLE : mobility;
}

static bool lies_under(const Vertex *vertex, const Guard *body) {
  return guard_ancestor(vertex->guard, 1) == body;
}

static bool precedes_test(const Vertex *vertex, const Fork *test) {
  return guard_ancestor(vertex->guard, 1)->fork != test;
}

static bool body_may_use(const Vertex *vertex, const Vertex *need, const Guard *body) {
  return lies_under(need, body) || mobility_for(vertex, need) != FIXED;
}

static bool fits_in_body(const Vertex *vertex, const Guard *body) {
  for (int position = 0; position < vertex->inputs.count; position++) {
    if (!body_may_use(vertex, edge_resolve(vertex->inputs.items[position]).vertex, body)) {
      return false;
    }
  }
  for (int position = 0; position < vertex->controls.count; position++) {
    Vertex *control = vertex->controls.items[position];
    bool matters = control->follows_effect || vertex->kind == VERTEX_LOOP;
    if (matters && !body_may_use(vertex, awaited(control), body)) {
      return false;
    }
  }
  return true;
}

static bool fits_in_condition(const Vertex *vertex, const Fork *test) {
  for (int position = 0; position < vertex_need_count(vertex); position++) {
    if (!precedes_test(vertex_need(vertex, position), test)) {
      return false;
    }
  }
  return vertex->fork != test;
}

bool iteration_tests_first(Iteration *iteration, Guard *body) {
  for (int position = 0; position < iteration->vertices.count; position++) {
    Vertex *vertex = iteration->vertices.items[position];
    if (precedes_test(vertex, body->fork)) {
      vertex_find_mobility(vertex);
      if (!fits_in_condition(vertex, body->fork)) {
        return false;
      }
    } else if (lies_under(vertex, body) && !fits_in_body(vertex, body)) {
      return false;
    }
  }
  return true;
}
