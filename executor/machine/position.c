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

static bool holds_loop_of(const Function *function, const Origin *origin) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (node->op == OP_While && node->origin == origin) {
      return true;
    }
  }
  return false;
}

/* Whether it is a branch that a pass made for the work that it took out of a loop. */
static bool guards_loop(const Node *node) {
  return node->op == OP_If && (holds_loop_of(node->function, node->origin) ||
                               holds_loop_of(node->callees[0], node->origin));
}

static void print_scope(Buffer *buffer, const Frame *frame, const Scope *scope) {
  const Node *node = scope->node;
  if (guards_loop(node)) {
    buffer_append_string(buffer, "in iteration 0 of loop ");
    print_name(buffer, node);
    return;
  }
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

/* The notes on the scopes around a failure, from the inside out. */
typedef struct {
  Status status;
  const Origin *inner; /* Of the node or the scope that was noted last. */
  const Node *last;    /* That scope's node, or NULL. */
  int64_t repeats;     /* How often it has come again since, as the call of a recursion does. */
  int64_t count;
} Account;

static void note_repeats(Account *account) {
  if (account->repeats > 0) {
    account->status = status_note(account->status, "and so %" PRId64 " more time%s",
                                  account->repeats, account->repeats == 1 ? "" : "s");
  }
  account->repeats = 0;
}

/* A pass may put a branch in or around a loop, under the loop's name. The user wrote none. */
static bool is_part_of_loop(const Account *account, const Scope *scope) {
  const Node *inside = account->last;
  const Node *outside = scope->outer ? scope->outer->node : NULL;
  const Origin *origin = scope->node->origin;
  return scope->node->op == OP_If &&
         ((inside && inside->op == OP_While && inside->origin == origin) ||
          (outside && outside->op == OP_While && outside->origin == origin));
}

/* Inlined calls are noted where they begin: at the outermost scope that came through them. */
static void note_scope(Account *account, const Frame *frame, const Scope *scope) {
  const Node *node = scope->node;
  if (node->op == OP_StatefulPartitionedCall && account->last &&
      account->last->origin->source == node->origin->source && account->last->op == node->op) {
    account->repeats++;
    return;
  }
  note_repeats(account);
  if (is_part_of_loop(account, scope) || ++account->count > MOST_NOTES) {
    return;
  }
  if (account->inner->caller != node->origin->caller) {
    account->status = origin_note_callers(account->status, account->inner);
  }
  account->inner = node->origin;
  account->last = account->count < MOST_NOTES ? node : NULL;
  Buffer text = {0};
  print_scope(&text, frame, scope);
  account->status = status_note(account->status, "%s", buffer_string(&text));
  buffer_free(&text);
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
  Account account = {status, &nowhere};
  if (node && !machine->failed_node) { /* Otherwise the failure came from parallel work. */
    account = (Account){name_node(machine, status, node), node->origin};
  }
  for (const Frame *frame = machine->frame; frame; frame = frame->caller) {
    for (const Scope *scope = location_of(frame)->scope; scope; scope = scope->outer) {
      note_scope(&account, frame, scope);
    }
  }
  note_repeats(&account);
  if (account.count > MOST_NOTES) {
    return status_note(account.status, "and %" PRId64 " more levels", account.count - MOST_NOTES);
  }
  return origin_note_callers(account.status, account.inner);
}

int64_t machine_loop_depth(const Machine *machine) {
  int64_t depth = 0;
  for (const Machine *level = machine; level; level = level->parent) {
    for (const Frame *frame = level->frame; frame; frame = frame->caller) {
      for (const Scope *scope = location_of(frame)->scope; scope; scope = scope->outer) {
        depth += scope->node->op == OP_While;
      }
    }
  }
  return depth;
}

/* Prints a frame's loops after the `count` that came before, and gives the new count. The loop of a
 * _Map's item is `lead` iterations further than its own counter says. */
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
