/* Nests guarded vertices in branches and loops.
 *
 * A scope is open while it is being filled, so a vertex sees just the values of open scopes. One
 * from an arm that has ended is carried out as an output of its branch, for which the other arms
 * give an undef. A control must stay within one scope, so across scopes it travels as a value. */
#include "compat/raise/raise.h"

static Status place_all(Raiser *raiser, Scope *scope, Guard *guard, VertexArray vertices);

static Status place_in(Body *body, Scope *scope, Vertex *vertex) {
  vertex->scope = scope;
  vertex->guard = vertex->guard ? vertex->guard : scope->guard;
  return ARRAY_PUSH(&body->arena, &scope->vertices, vertex);
}

static Status add_branch_output(Body *body, Vertex *branch, Edge like, Edge *out_output) {
  for (int arm = 0; arm < branch->scopes.count; arm++) {
    TRY(ARRAY_PUSH(&body->arena, &branch->scopes.items[arm]->results, (Edge){0}));
  }
  *out_output = vertex_output(branch, branch->outputs.count);
  return vertex_add_output(body, branch, like);
}

static Status carry_out(Body *body, Edge *edge) {
  const Scope *arm = edge->vertex->scope;
  if (!edge_port(*edge)->exported.vertex) {
    Edge value = vertex_output(edge->vertex, edge->index);
    Edge output;
    TRY(add_branch_output(body, arm->owner, value, &output));
    arm->results.items[output.index] = value;
    edge_port(*edge)->exported = output;
  }
  Edge exported = edge_port(*edge)->exported;
  *edge = (Edge){exported.vertex, exported.index, edge->is_read};
  return STATUS_OK;
}

/* Points an edge from a constant at a copy in `scope`. */
static Status copy_constant(Raiser *raiser, Scope *scope, Edge *edge) {
  Vertex *constant = edge->vertex;
  Vertex **copy = &raiser->placements[constant->id].copy;
  if (!*copy || (*copy)->scope != scope) {
    TRY(body_add(raiser->body, VERTEX_OP, constant->op, constant->origin, copy));
    (*copy)->source = constant->source;
    (*copy)->attrs = constant->attrs;
    TRY(vertex_add_output(raiser->body, *copy, vertex_output(constant, 0)));
    TRY(place_in(raiser->body, scope, *copy));
  }
  edge->vertex = *copy;
  return STATUS_OK;
}

/* Makes an edge lead to a value that `scope` sees. */
static Status link_edge(Raiser *raiser, Scope *scope, Edge *edge) {
  *edge = edge_resolve(*edge);
  Vertex *source = edge->vertex;
  if (source->is_floating ||
      (source->op == OP_Const && source->controls.count == 0 && !source->scope->is_open)) {
    TRY(copy_constant(raiser, scope, edge));
  }
  while (!edge->vertex->scope->is_open) {
    TRY(carry_out(raiser->body, edge));
  }
  return STATUS_OK;
}

/* A value that needs a vertex, and nothing else. */
static Status find_token(Raiser *raiser, Vertex *vertex, Edge *out_token) {
  *out_token = vertex_output(vertex, 0);
  if (vertex->op == OP_Identity) {
    return STATUS_OK;
  }
  Body *body = raiser->body;
  Vertex **token = &raiser->placements[vertex->id].token;
  if (!*token) {
    const Origin *anonymous;
    TRY(body_origin(body, vertex->origin->name, NULL, &anonymous));
    TRY(body_add_scalar(body, anonymous, DTYPE_BOOL, true, token));
    TRY(ARRAY_PUSH(&body->arena, &(*token)->controls, vertex));
    TRY(place_in(body, vertex->scope, *token));
  }
  *out_token = vertex_output(*token, 0);
  return STATUS_OK;
}

/* Replaces a control by one that stands in `scope`. */
static Status link_control(Raiser *raiser, Scope *scope, Vertex **control) {
  Vertex *awaited = *control;
  if (awaited->scope == scope) {
    return STATUS_OK;
  }
  Body *body = raiser->body;
  Vertex **wait = &raiser->placements[awaited->id].wait;
  if (!*wait || (*wait)->scope != scope) {
    Edge token;
    TRY(find_token(raiser, awaited, &token));
    TRY(link_edge(raiser, scope, &token));
    const Origin *anonymous;
    TRY(body_origin(body, awaited->origin->name, NULL, &anonymous));
    TRY(body_add_identity(body, anonymous, token, wait));
    (*wait)->follows_effect = true;
    TRY(place_in(body, scope, *wait));
  }
  *control = *wait;
  return STATUS_OK;
}

/* A control with no effect behind it has told the guard all it had to. It stays only where no
 * primitive is involved, so that a written file keeps it, or where it is a check. */
static bool control_matters(const Scope *scope, const Vertex *vertex, const Vertex *control) {
  return control->follows_effect || vertex_is_sink(vertex) ||
         (control->scope == scope && (!scope->outer || vertex_may_check(control)));
}

static Status link_vertex(Raiser *raiser, Scope *scope, Vertex *vertex) {
  for (int position = 0; position < vertex->inputs.count; position++) {
    TRY(link_edge(raiser, scope, &vertex->inputs.items[position]));
  }
  int count = 0;
  for (int position = 0; position < vertex->controls.count; position++) {
    Vertex *control = vertex->controls.items[position];
    if (vertex->kind != VERTEX_LOOP && control_matters(scope, vertex, control)) {
      TRY(link_control(raiser, scope, &control));
      vertex->controls.items[count++] = control;
    }
  }
  vertex->controls.count = count;
  return STATUS_OK;
}

static Status add_scope(Body *body, Scope *outer, Vertex *owner, Guard *guard, Scope **out_scope) {
  TRY(ARENA_NEW(&body->arena, out_scope, 1));
  **out_scope = (Scope){outer, owner, guard};
  return ARRAY_PUSH(&body->arena, &owner->scopes, *out_scope);
}

/* Branches. */

static Status fill_arm(Raiser *raiser, Scope *arm, VertexArray vertices, VertexArray choices) {
  arm->is_open = true;
  TRY(place_all(raiser, arm, arm->guard, vertices));
  for (int index = 0; index < choices.count; index++) {
    Edge result = choices.items[index]->inputs.items[arm->guard->arm];
    TRY(link_edge(raiser, arm, &result));
    arm->results.items[index] = result;
  }
  arm->is_open = false;
  return STATUS_OK;
}

static Status begin_branch(Raiser *raiser, Scope *scope, const Fork *fork, VertexArray choices,
                           Vertex **out_branch) {
  Body *body = raiser->body;
  const Origin *origin;
  TRY(folder_origin(body, choices.count > 0 ? choices.items[0]->origin : fork->origin, fork->origin,
                    &origin));
  Op op = edge_port(fork->selector)->dtype == DTYPE_BOOL ? OP_If : OP_Case;
  TRY(body_add(body, VERTEX_BRANCH, op, origin, out_branch));
  Vertex *branch = *out_branch;
  TRY(ARRAY_PUSH(&body->arena, &branch->inputs, fork->selector));
  TRY(link_vertex(raiser, scope, branch));
  for (int arm = 0; arm < fork->arm_count; arm++) {
    Scope *inner;
    TRY(add_scope(body, scope, branch, &fork->arms[arm], &inner));
  }
  for (int index = 0; index < choices.count; index++) {
    Vertex *choice = choices.items[index];
    TRY(add_branch_output(body, branch, vertex_output(choice, 0), &choice->outputs.items->alias));
  }
  return STATUS_OK;
}

static Status place_branch(Raiser *raiser, Scope *scope, const Region *region) {
  Body *body = raiser->body;
  const Fork *fork = region->fork;
  VertexArray choices = {0};
  VertexArray *arms;
  TRY(ARENA_NEW(&body->arena, &arms, fork->arm_count));
  bool has_work = false;
  for (int position = 0; position < region->vertices.count; position++) {
    Vertex *vertex = region->vertices.items[position];
    const Guard *step = guard_ancestor(vertex->guard, fork->outer->depth + 1);
    VertexArray *list = step == fork->outer ? &choices : &arms[step->arm];
    TRY(ARRAY_PUSH(&body->arena, list, vertex));
    has_work |= !vertex->is_dropped && !vertex->is_floating;
  }
  if (!has_work) {
    return STATUS_OK;
  }
  Vertex *branch;
  TRY(begin_branch(raiser, scope, fork, choices, &branch));
  for (int arm = 0; arm < fork->arm_count; arm++) {
    TRY(fill_arm(raiser, branch->scopes.items[arm], arms[arm], choices));
  }
  return place_in(body, scope, branch);
}

/* Loops. */

static Status link_results(Raiser *raiser, Scope *scope, const Edge *results, int count) {
  for (int index = 0; index < count; index++) {
    Edge result = results[index];
    TRY(link_edge(raiser, scope, &result));
    TRY(ARRAY_PUSH(&raiser->body->arena, &scope->results, result));
  }
  return STATUS_OK;
}

/* The body was linked as if it lay inside the condition, so it repeats what it may have used. */
static Status repeat_in_body(Body *body, const Scope *condition, Scope *inside) {
  VertexArray own = inside->vertices;
  inside->vertices = (VertexArray){0};
  for (int position = 0; position < condition->vertices.count; position++) {
    Vertex *vertex = condition->vertices.items[position];
    vertex_find_mobility(vertex);
    TRY(vertex->mobility != FIXED ? ARRAY_PUSH(&body->arena, &inside->vertices, vertex)
                                  : STATUS_OK);
  }
  for (int position = 0; position < own.count; position++) {
    TRY(ARRAY_PUSH(&body->arena, &inside->vertices, own.items[position]));
  }
  return STATUS_OK;
}

static Status fill_testing_first(Raiser *raiser, Iteration *iteration, Scope *condition,
                                 Scope *inside) {
  Body *body = raiser->body;
  VertexArray before = {0};
  VertexArray after = {0};
  for (int position = 0; position < iteration->vertices.count; position++) {
    Vertex *vertex = iteration->vertices.items[position];
    const Guard *step = guard_ancestor(vertex->guard, 1);
    if (step->fork != iteration->body->fork) {
      TRY(ARRAY_PUSH(&body->arena, &before, vertex));
    } else if (step == iteration->body) {
      TRY(ARRAY_PUSH(&body->arena, &after, vertex));
    }
  }
  TRY(place_all(raiser, condition, &iteration->always, before));
  TRY(link_results(raiser, condition, &iteration->goes_on, 1));
  inside->guard = iteration->body;
  TRY(place_all(raiser, inside, iteration->body, after));
  TRY(link_results(raiser, inside, iteration->next.items, iteration->next.count));
  return repeat_in_body(body, condition, inside);
}

static Status place_loop(Raiser *raiser, Scope *scope, Vertex *loop) {
  Body *body = raiser->body;
  Iteration *iteration = loop->iteration;
  Scope *condition, *inside;
  TRY(add_scope(body, scope, loop, &iteration->always, &condition));
  TRY(add_scope(body, scope, loop, &iteration->always, &inside));
  condition->is_open = inside->is_open = true;
  if (iteration->body) {
    TRY(fill_testing_first(raiser, iteration, condition, inside));
  } else {
    TRY(place_all(raiser, inside, &iteration->always, iteration->vertices));
    TRY(link_results(raiser, inside, iteration->next.items, iteration->next.count));
    TRY(ARRAY_PUSH(&body->arena, &condition->results, iteration->goes_on));
  }
  condition->is_open = inside->is_open = false;
  return STATUS_OK;
}

static Status place_vertex(Raiser *raiser, Scope *scope, Vertex *vertex) {
  if (vertex->is_dropped || vertex->is_floating) {
    return STATUS_OK;
  }
  TRY(link_vertex(raiser, scope, vertex));
  if (vertex->kind == VERTEX_LOOP) {
    TRY(place_loop(raiser, scope, vertex));
  }
  return place_in(raiser->body, scope, vertex);
}

static Status place_all(Raiser *raiser, Scope *scope, Guard *guard, VertexArray vertices) {
  Importer *importer = raiser->body->importer;
  TRY(importer_descend(importer));
  RegionArray regions;
  TRY(find_regions(raiser, guard, vertices, &regions));
  for (int position = 0; position < regions.count; position++) {
    const Region *region = &regions.items[position];
    TRY(region->fork ? place_branch(raiser, scope, region)
                     : place_vertex(raiser, scope, region->vertices.items[0]));
  }
  importer->depth--;
  return STATUS_OK;
}

Status place_body(Raiser *raiser, Iteration *top) {
  Scope *scope = &raiser->body->top;
  *scope = (Scope){.guard = &top->always, .is_open = true};
  TRY(ARENA_NEW(&raiser->body->arena, &raiser->placements, raiser->body->vertices.count));
  return place_all(raiser, scope, scope->guard, top->vertices);
}
