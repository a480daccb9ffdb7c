/* Keeps and prints trails. If memory runs out, a note is merely shorter. */
#include "functions/cause/trail.h"

#include "functions/graph/graph.h"

enum { FIRST_SHOWN = 4, LAST_SHOWN = 3 };

static bool same_node(const Origin *a, const Origin *b) {
  return a == b || (a->source && a->source == b->source);
}

static bool only_hands_on(Op op) {
  switch (op) {
  case OP_Parameter:
  case OP_Identity:
  case OP_IdentityN:
  case OP_Enter:
  case OP_Exit:
  case OP_Switch:
  case OP_NextIteration:
    return true;
  default:
    return false;
  }
}

Status trail_extend(Arena *arena, Trail *trail, TrailStep step) {
  if (trail->steps.count > 0) {
    TrailStep *last = &trail->steps.items[trail->steps.count - 1];
    /* The first step stays, since it is the name that the failing node knows. */
    if (same_node(last->origin, step.origin) ||
        (trail->steps.count > 1 && only_hands_on(last->op))) {
      *last = step;
      return STATUS_OK;
    }
  }
  return ARRAY_PUSH(arena, &trail->steps, step);
}

static void print_node(Buffer *buffer, const TrailStep *step) {
  const Origin *origin = step->origin;
  buffer_append_name(buffer, origin->is_gradient ? "the gradient of " : "", origin->name);
  const char *op = step->op == OP_Parameter ? "a parameter" : op_name(step->op);
  buffer_append_string(buffer, " (");
  buffer_append_escaped(buffer, bytes_of_string(origin->source ? origin->source->op : op));
  buffer_append_string(buffer, ")");
}

static void print_place(Buffer *buffer, const Origin *origin) {
  if (origin->function) {
    buffer_append_name(buffer, " in function ", origin->function);
  }
  if (origin->source && origin->source->location) {
    buffer_format(buffer, " at %s", origin->source->location);
  }
}

void trail_print_source(Buffer *buffer, const Trail *trail) {
  const TrailStep *step = &trail->steps.items[trail->steps.count - 1];
  bool is_fed = step->op == OP_Parameter && step->origin->source && !step->origin->function;
  if (step->op == OP_VarHandleOp || step->op == OP_VariableV2 || step->op == OP_Variable) {
    buffer_append_name(buffer, "the variable ", step->origin->name);
  } else if (step->op == OP_Const && !step->origin->is_gradient) {
    buffer_append_name(buffer, "the constant ", step->origin->name);
  } else if (is_fed || step->op == OP_Placeholder) {
    buffer_append_name(buffer, "the input ", step->origin->name);
  } else {
    print_node(buffer, step);
  }
}

static Status note_step(Status status, const TrailStep *step, bool shows_shapes) {
  Buffer line = {0};
  print_node(&line, step);
  print_place(&line, step->origin);
  if (shows_shapes) {
    const Contents *contents = step->type.contents;
    bool is_variable = contents && contents->kind == CONTENTS_VARIABLE;
    buffer_append_string(&line, ": ");
    type_print(&line, is_variable ? &contents->items[0] : &step->type);
  }
  status = status_note(status, "  from %s", buffer_string(&line));
  buffer_free(&line);
  return status_mention(status, step->origin->name);
}

Status trail_note_steps(Status status, const Trail *trail) {
  int count = trail->steps.count;
  int hidden = count - FIRST_SHOWN - LAST_SHOWN;
  for (int i = 0; i < count; i++) {
    if (i == FIRST_SHOWN && hidden > 1) {
      status = status_note(status, "  through %d more nodes", hidden);
      i += hidden;
    }
    status = note_step(status, &trail->steps.items[i], trail->shows_shapes);
  }
  return status;
}

Status trail_note(Status status, const Trail *trail, const char *subject, const char *quality) {
  Buffer source = {0};
  trail_print_source(&source, trail);
  bool is_direct = trail->steps.count == 1;
  if (is_direct) {
    print_place(&source, trail->steps.items[0].origin);
  }
  status = status_note(status, "%s has its %s from %s%s", subject, quality, buffer_string(&source),
                       is_direct ? "" : ":");
  buffer_free(&source);
  return is_direct ? status_mention(status, trail->steps.items[0].origin->name)
                   : trail_note_steps(status, trail);
}
