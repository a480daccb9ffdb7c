/* Says where a machine stands, in the user's names. */
#include <inttypes.h>

#include "executor/machine/machine.h"

enum { MOST_NOTES = 12, MOST_LOOPS_SHOWN = 3 };

static const Location *location_of(const Frame *frame) {
  return &frame->procedure->locations.items[frame->at - frame->procedure->code.items];
}

static void print_name(Buffer *buffer, const Node *node) {
  buffer_append_string(buffer, "'");
  buffer_append_escaped(buffer, bytes_of_string(node->origin->name));
  buffer_append_string(buffer, "'");
}

void print_construct(Buffer *buffer, const Node *node) {
  buffer_append_string(buffer, node->origin->is_gradient ? "the gradient of " : "");
  if (node->op == OP_While) {
    buffer_append_string(buffer, "loop ");
  } else {
    buffer_append_string(buffer, node_first_operand(node) > 0 ? "branch " : "node ");
  }
  print_name(buffer, node);
}

static void print_scope(Buffer *buffer, const Frame *frame, const Scope *scope) {
  const Node *node = scope->node;
  if (node->op == OP_While) {
    buffer_format(buffer, "in iteration %" PRId64 " of ", frame->registers[scope->counter].i64);
  } else if (node->op == OP_If) {
    buffer_format(buffer, "in the %s arm of ", scope->arm == 0 ? "true" : "false");
  } else if (node->op == OP_Case) {
    buffer_format(buffer, "in arm %d of ", scope->arm);
  } else {
    buffer_append_string(buffer, "called from ");
  }
  print_construct(buffer, node);
}

/* Inlined calls are noted where they begin: at the outermost scope that came through them. */
static Status note_scope(Status status, const Frame *frame, const Scope *scope,
                         const Origin **inner) {
  if ((*inner)->caller != scope->node->origin->caller) {
    status = origin_note_callers(status, *inner);
  }
  *inner = scope->node->origin;
  Buffer text = {0};
  print_scope(&text, frame, scope);
  status = status_note(status, "%s", buffer_string(&text));
  buffer_free(&text);
  return status;
}

static Status name_node(Machine *machine, Status status, const Node *node) {
  Buffer name = {0};
  node_print_name(&name, node);
  status = status_prefix(status, "%s", buffer_string(&name));
  buffer_free(&name);
  machine->failed_node = node;
  return status;
}

Status machine_explain(Machine *machine, Status status) {
  static const Origin nowhere = {0};
  const Node *node = location_of(machine->frame)->node;
  const Origin *inner = &nowhere;
  if (node && !machine->failed_node) { /* Otherwise the failure came from parallel work. */
    status = name_node(machine, status, node);
    inner = node->origin;
  }
  int64_t count = 0;
  for (const Frame *frame = machine->frame; frame; frame = frame->caller) {
    for (const Scope *scope = location_of(frame)->scope; scope; scope = scope->outer) {
      if (++count <= MOST_NOTES) {
        status = note_scope(status, frame, scope, &inner);
      }
    }
  }
  if (count > MOST_NOTES) {
    return status_note(status, "and %" PRId64 " more levels", count - MOST_NOTES);
  }
  return origin_note_callers(status, inner);
}

/* Prints a frame's loops after the `count` that came before, and gives the new count. The loop of a
 * _Map that works ahead is `lead` iterations further than its own counter says. */
static int print_loops(Buffer *buffer, const Frame *frame, int64_t lead, int count) {
  for (const Scope *scope = location_of(frame)->scope; scope; scope = scope->outer) {
    if (scope->node->op == OP_While && count++ < MOST_LOOPS_SHOWN) {
      buffer_format(buffer, "%sin iteration %" PRId64 " of ", count > 1 ? ", " : "",
                    frame->registers[scope->counter].i64 + lead);
      print_construct(buffer, scope->node);
      lead = 0;
    }
  }
  return count;
}

void machine_print_position(Buffer *buffer, const Machine *machine) {
  int count = 0;
  int64_t item = 0;
  for (const Machine *level = machine; level; level = level->parent) {
    for (const Frame *frame = level->frame; frame; frame = frame->caller) {
      count = print_loops(buffer, frame, frame->at->opcode == DO_PRODUCE ? item : 0, count);
    }
    item = machine_is_item(level) ? level->item : 0;
  }
  const Node *node = location_of(machine->frame)->node;
  if (count == 0 && node) {
    buffer_append_string(buffer, "at node ");
    print_name(buffer, node);
  }
}
