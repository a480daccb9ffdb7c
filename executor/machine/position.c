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

static void print_scope(Buffer *buffer, const Frame *frame, const Scope *scope) {
  const Node *node = scope->node;
  const char *kind = node->origin->is_gradient ? "the gradient of " : "";
  if (node->op == OP_While) {
    buffer_format(buffer, "in iteration %" PRId64 " of %sloop ",
                  frame->registers[scope->counter].i64, kind);
  } else if (node->op == OP_If) {
    buffer_format(buffer, "in the %s arm of %sbranch ", scope->arm == 0 ? "true" : "false", kind);
  } else if (node->op == OP_Case) {
    buffer_format(buffer, "in arm %d of %sbranch ", scope->arm, kind);
  } else {
    buffer_format(buffer, "called from %snode ", kind);
  }
  print_name(buffer, node);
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

void machine_print_position(Buffer *buffer, const Machine *machine) {
  int count = 0;
  for (const Frame *frame = machine->frame; frame; frame = frame->caller) {
    for (const Scope *scope = location_of(frame)->scope; scope; scope = scope->outer) {
      if (scope->node->op == OP_While && count++ < MOST_LOOPS_SHOWN) {
        buffer_append_string(buffer, count > 1 ? ", " : "");
        print_scope(buffer, frame, scope);
      }
    }
  }
  const Node *node = location_of(machine->frame)->node;
  if (count == 0 && node) {
    buffer_append_string(buffer, "at node ");
    print_name(buffer, node);
  }
}
