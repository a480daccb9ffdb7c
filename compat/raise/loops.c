/* Turns a frame into a loop.
 *
 * In general a back edge is two variables, its value and whether it is live, and so is an Exit; the
 * loop goes on while any back edge is live. Most loops need none of the flags. Each Merge is
 * assumed to be live in every iteration, which holds by induction if all back edges then prove to
 * have the same guard. If they do not, the frame is ragged, and the raising starts again. */
#include "compat/raise/raise.h"

/* A variable, and what it is to become if that is live. */
typedef struct {
  Vertex *source; /* The half of a NextIteration; NULL if the loop's form decides. */
  int value;      /* Positions among the variables. */
  int flag;       /* UNKNOWN if it is assumed to be live. */
} Carry;

struct Loop {
  Raiser *raiser;
  Body *body;
  Frame *frame;
  Vertex *vertex;
  Iteration *iteration;
  Guard *always;
  Edge is_first; /* Made when it is asked for. */
  ARRAY_OF(Carry) carries;
};

static Candidates alone(Candidate *candidate) {
  return (Candidates){candidate, 1};
}

static Edge variable_at(const Loop *loop, int position) {
  return vertex_output(loop->vertex->variables.items[position], 0);
}

/* Adds a variable that keeps its value, until told otherwise. */
static Status add_variable(Loop *loop, const Origin *origin, Edge initial, int *out_position) {
  Body *body = loop->body;
  Vertex *variable;
  TRY(body_add(body, VERTEX_PARAMETER, OP_Parameter, origin, &variable));
  TRY(vertex_add_output(body, variable, initial));
  TRY(guard_adopt(loop->raiser, loop->always, variable));
  *out_position = variable->position = loop->vertex->variables.count;
  TRY(ARRAY_PUSH(&body->arena, &loop->vertex->variables, variable));
  TRY(ARRAY_PUSH(&body->arena, &loop->vertex->inputs, initial));
  TRY(vertex_add_output(body, loop->vertex, initial));
  return ARRAY_PUSH(&body->arena, &loop->iteration->next, vertex_output(variable, 0));
}

static Status add_flag(Loop *loop, bool initial, int *out_position) {
  const Origin *origin = loop->vertex->origin;
  Edge value;
  TRY(floating_scalar(loop->raiser, loop->iteration->outside, origin, DTYPE_BOOL, initial, &value));
  return add_variable(loop, origin, value, out_position);
}

static Status add_unset_variable(Loop *loop, Vertex *like, int *out_position) {
  Edge absent;
  TRY(floating_absent(loop->raiser, loop->iteration->outside, vertex_output(like, 0), &absent));
  return add_variable(loop, like->origin, absent, out_position);
}

static Status first_iteration(Loop *loop, Guard **out_guard) {
  if (!loop->is_first.vertex) {
    int position;
    TRY(add_flag(loop, true, &position));
    loop->is_first = variable_at(loop, position);
    TRY(floating_scalar(loop->raiser, loop->always, loop->vertex->origin, DTYPE_BOOL, false,
                        &loop->iteration->next.items[position]));
  }
  return guard_by_flag(loop->raiser, loop->always, loop->is_first, out_guard);
}

/* Entering. */

static Edge entering_value(const Vertex *enter) {
  return edge_raised(vertex_output(enter->half, 0));
}

/* Narrows `guard` to where each Enter that the test cannot do without is live. */
static Status require_test_inputs(Raiser *raiser, Vertex *test, Guard **guard) {
  int mark = ++raiser->last_mark;
  VertexArray pending = {0};
  TRY(ARRAY_PUSH(&raiser->body->arena, &pending, test));
  while (pending.count > 0) {
    const Vertex *vertex = pending.items[--pending.count];
    Edge initial;
    vertex = merge_is_variable(vertex, &initial, NULL) ? initial.vertex : vertex;
    if (vertex->op == OP_Enter) {
      TRY(guard_and(raiser, *guard, vertex->half->raised->guard, guard));
    }
    bool is_strict =
        vertex->op != OP_Merge && vertex->op != OP_Exit && vertex->op != OP_ControlTrigger;
    for (int position = 0; is_strict && position < vertex_need_count(vertex); position++) {
      Vertex *need = vertex_need(vertex, position);
      if (raiser->marks[need->id] != mark) {
        raiser->marks[need->id] = mark;
        TRY(ARRAY_PUSH(&raiser->body->arena, &pending, need));
      }
    }
  }
  return STATUS_OK;
}

/* A loop does nothing unless a variable enters it, and its test can be made. */
static Status find_outside_guard(Loop *loop) {
  const Frame *frame = loop->frame;
  Guard *common[2] = {NULL, NULL}; /* Of the variables, and of the constants. */
  for (int position = 0; position < frame->enters.count; position++) {
    const Vertex *enter = frame->enters.items[position];
    Guard **found = &common[attrs_bool(enter->attrs, "is_constant")];
    Guard *guard = enter->half->raised->guard;
    *found = *found ? guard_common(*found, guard) : guard;
  }
  loop->iteration->outside = common[0] ? common[0] : common[1];
  return frame->test ? require_test_inputs(loop->raiser, frame->test, &loop->iteration->outside)
                     : STATUS_OK;
}

/* Whether an Enter is live, given that the loop runs; or "none" if it always is. */
static Status entering_flag(Loop *loop, const Vertex *enter, Edge *out_flag) {
  Candidate given = {.guard = enter->half->raised->guard};
  *out_flag = (Edge){0};
  if (guard_implies(loop->iteration->outside, given.guard)) {
    return STATUS_OK;
  }
  TRY(guard_graft(loop->raiser, loop->iteration->outside, given.guard, &given.guard));
  TRY(choose_flag(loop->raiser, loop->iteration->outside, alone(&given), enter->origin, out_flag));
  return ARRAY_PUSH(&loop->body->arena, &loop->vertex->controls, out_flag->vertex);
}

static Status raise_enter(Loop *loop, Vertex *enter) {
  Guard *guard = loop->always;
  if (!attrs_bool(enter->attrs, "is_constant")) {
    TRY(first_iteration(loop, &guard));
  }
  Edge flag;
  TRY(entering_flag(loop, enter, &flag));
  if (flag.vertex) {
    TRY(guard_by_flag(loop->raiser, guard, flag, &guard));
  }
  return raise_as_identity(loop->raiser, enter, entering_value(enter), guard);
}

/* Gives a back edge that no plain Merge consumes its own variables. */
static Status raise_back_edge(Loop *loop, Vertex *back_edge) {
  Carry carry = {back_edge->half};
  TRY(add_unset_variable(loop, back_edge, &carry.value));
  TRY(add_flag(loop, false, &carry.flag));
  TRY(ARRAY_PUSH(&loop->body->arena, &loop->carries, carry));
  Guard *guard;
  TRY(guard_by_flag(loop->raiser, loop->always, variable_at(loop, carry.flag), &guard));
  return raise_as_identity(loop->raiser, back_edge, variable_at(loop, carry.value), guard);
}

static Status raise_borders(Loop *loop) {
  const Frame *frame = loop->frame;
  for (int position = 0; position < frame->enters.count; position++) {
    Vertex *enter = frame->enters.items[position];
    TRY(ARRAY_PUSH(&loop->body->arena, &loop->vertex->controls, enter->half->raised));
    TRY(enter->outputs.items[0].is_used ? raise_enter(loop, enter) : STATUS_OK);
  }
  for (int position = 0; position < frame->back_edges.count; position++) {
    Vertex *back_edge = frame->back_edges.items[position];
    TRY(back_edge->outputs.items[0].is_used ? raise_back_edge(loop, back_edge) : STATUS_OK);
  }
  return STATUS_OK;
}

/* Variables. */

static Status raise_value_index(Loop *loop, Vertex *merge) {
  Raiser *raiser = loop->raiser;
  bool enters_second = merge->inputs.items[1].vertex->op == OP_Enter;
  Candidate entered = {0};
  Edge later, index;
  TRY(first_iteration(loop, &entered.guard));
  TRY(floating_scalar(raiser, loop->always, merge->origin, DTYPE_INT32, enters_second,
                      &entered.value));
  TRY(floating_scalar(raiser, loop->always, merge->origin, DTYPE_INT32, !enters_second, &later));
  TRY(choose(raiser, loop->always, alone(&entered), later, merge->origin, &index));
  return raise_second_output(raiser, merge, index);
}

Status raise_variable(Loop *loop, Vertex *merge) {
  Edge enter, next, flag;
  merge_is_variable(merge, &enter, &next);
  Carry carry = {next.vertex->half, .flag = UNKNOWN};
  Edge initial = entering_value(enter.vertex);
  initial.is_read = enter.is_read;
  TRY(add_variable(loop, merge->origin, initial, &carry.value));
  TRY(entering_flag(loop, enter.vertex, &flag));
  if (flag.vertex) {
    TRY(add_variable(loop, loop->vertex->origin, flag, &carry.flag));
  } else if (loop->frame->is_ragged) {
    TRY(add_flag(loop, true, &carry.flag));
  }
  Guard *guard = loop->always;
  if (carry.flag != UNKNOWN) {
    TRY(guard_by_flag(loop->raiser, guard, variable_at(loop, carry.flag), &guard));
  }
  TRY(ARRAY_PUSH(&loop->body->arena, &loop->carries, carry));
  TRY(raise_as_identity(loop->raiser, merge, variable_at(loop, carry.value), guard));
  return merge->outputs.items[1].is_used ? raise_value_index(loop, merge) : STATUS_OK;
}

/* Going round. */

static Candidate candidate_of(Vertex *half) {
  return (Candidate){vertex_output(half->raised, 0), half->raised->guard};
}

/* When there is another iteration, or NULL for never. Checks what was assumed about that. */
static Status find_onward_guard(Loop *loop, Guard **out_guard) {
  Candidates sources = {.count = loop->carries.count};
  TRY(ARENA_NEW(&loop->body->arena, &sources.items, sources.count));
  for (int position = 0; position < sources.count; position++) {
    sources.items[position] = candidate_of(loop->carries.items[position].source);
  }
  *out_guard = NULL;
  if (sources.count > 0) {
    TRY(guard_or(loop->raiser, sources, loop->vertex->origin, out_guard));
  }
  for (int position = 0; position < sources.count; position++) {
    const Carry *carry = &loop->carries.items[position];
    if (carry->flag == UNKNOWN && !guard_implies(*out_guard, carry->source->raised->guard)) {
      loop->frame->is_ragged = loop->raiser->must_restart = true;
    }
  }
  return STATUS_OK;
}

/* Lets a variable take the value of `source` in the iterations where that is live. */
static Status update_variable(Loop *loop, int position, Vertex *source) {
  Candidate fresh = candidate_of(source);
  return choose(loop->raiser, loop->always, alone(&fresh), variable_at(loop, position),
                source->origin, &loop->iteration->next.items[position]);
}

static Status flag_guard(Loop *loop, Guard *guard, Edge *out_flag) {
  Candidates live = {&(Candidate){.guard = guard}, guard != NULL};
  return choose_flag(loop->raiser, loop->always, live, loop->vertex->origin, out_flag);
}

/* The variable whose last value an Exit gives, if it leaves just when `body` does not run. */
static int leaving_variable(const Loop *loop, const Vertex *exit, const Guard *body) {
  const Vertex *half = exit->half->raised;
  const Vertex *value = edge_resolve(vertex_output(exit->half->raised, 0)).vertex;
  bool is_variable = value->kind == VERTEX_PARAMETER && value->guard == loop->always;
  return is_variable && half->guard == &body->fork->arms[false] ? value->position : UNKNOWN;
}

static bool can_test_first(Loop *loop, Guard *onward) {
  if (!onward || onward->depth != 1 || onward->arm != true ||
      edge_port(onward->fork->selector)->dtype != DTYPE_BOOL) {
    return false;
  }
  bool is_plain = true;
  for (int position = 0; position < loop->carries.count; position++) {
    const Carry *carry = &loop->carries.items[position];
    is_plain &= carry->flag == UNKNOWN && carry->source->raised->guard == onward;
  }
  for (int position = 0; position < loop->frame->exits.count; position++) {
    is_plain &= leaving_variable(loop, loop->frame->exits.items[position], onward) != UNKNOWN;
  }
  return is_plain && iteration_tests_first(loop->iteration, onward);
}

static Status close_testing_first(Loop *loop, Guard *onward, Carry *exits) {
  Iteration *iteration = loop->iteration;
  iteration->body = onward;
  iteration->goes_on = onward->fork->selector;
  for (int position = 0; position < loop->carries.count; position++) {
    const Carry *carry = &loop->carries.items[position];
    iteration->next.items[carry->value] = candidate_of(carry->source).value;
  }
  for (int position = 0; position < loop->frame->exits.count; position++) {
    int variable = leaving_variable(loop, loop->frame->exits.items[position], onward);
    exits[position] = (Carry){NULL, variable, UNKNOWN};
  }
  return STATUS_OK;
}

/* The list with which the loop begins, and from which this one was made; or "none". */
static Edge first_version(const Loop *loop, Edge list) {
  while (list.vertex && edge_port(list)->dtype == DTYPE_VARIANT) {
    const Vertex *maker = list.vertex;
    if (maker->guard->iteration != loop->iteration) {
      return list;
    }
    if (maker->kind == VERTEX_PARAMETER) {
      return loop->vertex->inputs.items[maker->position];
    }
    int input = maker->kind == VERTEX_LOOP ? list.index : 0;
    list = input < maker->inputs.count ? maker->inputs.items[input] : (Edge){0};
  }
  return (Edge){0};
}

/* An Exit needs no flag if it is live whenever the loop does not go on. */
static Status carry_exit(Loop *loop, Vertex *exit, Guard *onward, Carry *out_carry) {
  Candidate cases[] = {candidate_of(exit->half), {.guard = onward, .position = 1}};
  *out_carry = (Carry){.flag = UNKNOWN};
  /* A gradient asks each list for its length, which an undef could not tell. */
  Edge list = first_version(loop, cases[0].value);
  TRY(list.vertex ? add_variable(loop, exit->origin, list, &out_carry->value)
                  : add_unset_variable(loop, exit, &out_carry->value));
  TRY(update_variable(loop, out_carry->value, exit->half));
  if (candidates_cover(loop->always, (Candidates){cases, onward ? 2 : 1})) {
    return STATUS_OK;
  }
  TRY(add_flag(loop, false, &out_carry->flag));
  Candidate left = candidate_of(exit->half);
  TRY(floating_scalar(loop->raiser, loop->always, exit->origin, DTYPE_BOOL, true, &left.value));
  return choose(loop->raiser, loop->always, alone(&left), variable_at(loop, out_carry->flag),
                exit->origin, &loop->iteration->next.items[out_carry->flag]);
}

static Status close_testing_last(Loop *loop, Guard *onward, Carry *exits) {
  Iteration *iteration = loop->iteration;
  for (int position = 0; position < loop->carries.count; position++) {
    const Carry *carry = &loop->carries.items[position];
    TRY(update_variable(loop, carry->value, carry->source));
    if (carry->flag != UNKNOWN) {
      TRY(flag_guard(loop, carry->source->raised->guard, &iteration->next.items[carry->flag]));
    }
  }
  for (int position = 0; position < loop->frame->exits.count; position++) {
    TRY(carry_exit(loop, loop->frame->exits.items[position], onward, &exits[position]));
  }
  int goes_on;
  TRY(add_flag(loop, true, &goes_on));
  iteration->goes_on = variable_at(loop, goes_on);
  return flag_guard(loop, onward, &iteration->next.items[goes_on]);
}

static Status raise_exits(Loop *loop, const Carry *exits) {
  for (int position = 0; position < loop->frame->exits.count; position++) {
    Guard *guard = loop->iteration->outside;
    if (exits[position].flag != UNKNOWN) {
      Edge flag = vertex_output(loop->vertex, exits[position].flag);
      TRY(guard_by_flag(loop->raiser, guard, flag, &guard));
    }
    Edge value = vertex_output(loop->vertex, exits[position].value);
    TRY(raise_as_identity(loop->raiser, loop->frame->exits.items[position], value, guard));
  }
  return STATUS_OK;
}

Status raise_loop(Raiser *raiser, Frame *frame) {
  Body *body = raiser->body;
  Loop loop = {raiser, body, frame};
  TRY(body_add(body, VERTEX_LOOP, OP_While, frame->loop->origin, &loop.vertex));
  loop.vertex->inner_effects = frame->loop->inner_effects;
  Iteration *iteration;
  TRY(ARENA_NEW(&body->arena, &iteration, 1));
  iteration_begin(iteration);
  loop.iteration = loop.vertex->iteration = iteration;
  loop.always = &iteration->always;
  TRY(find_outside_guard(&loop));
  TRY(raise_borders(&loop));
  TRY(raise_members(raiser, frame, iteration, &loop));
  Guard *onward;
  TRY(find_onward_guard(&loop, &onward));
  Carry *exits;
  TRY(ARENA_NEW(&body->arena, &exits, frame->exits.count));
  TRY(can_test_first(&loop, onward) ? close_testing_first(&loop, onward, exits)
                                    : close_testing_last(&loop, onward, exits));
  TRY(guard_adopt(raiser, iteration->outside, loop.vertex));
  return raise_exits(&loop, exits);
}
