/* Refuses a program that needs ops that Whorl lacks or placeholders that nobody fed, all at once.
 */
#include "compat/import.h"
#include "functions/support/containers/table.h"
#include "functions/support/nearest.h"

enum { MOST_PLACEHOLDERS_SHOWN = 20 };

typedef struct {
  Arena arena;
  Table seen; /* The names of ops, and the addresses of placeholders' origins. */
  ARRAY_OF(const Node *) lacking;
  ARRAY_OF(const Node *) unfed;
} Findings;

static const char *lacking_op(const Node *node) {
  return node->origin->source->op;
}

static Status inspect_node(Findings *findings, const Node *node) {
  bool is_lacking = node->op == OP_Unknown && node->origin->source;
  if (!is_lacking && node->op != OP_Placeholder) {
    return STATUS_OK;
  }
  Bytes key = node->op == OP_Unknown ? bytes_of_string(lacking_op(node)) : KEY_OF(node->origin);
  if (table_get(&findings->seen, key)) {
    return STATUS_OK;
  }
  TRY(table_set(&findings->arena, &findings->seen, key, node));
  if (node->op == OP_Unknown) {
    return ARRAY_PUSH(&findings->arena, &findings->lacking, node);
  }
  return ARRAY_PUSH(&findings->arena, &findings->unfed, node);
}

static Status inspect_program(Findings *findings, Function *root) {
  FunctionArray functions = {0};
  TRY(function_closure(&findings->arena, root, &functions));
  for (int position = 0; position < functions.count; position++) {
    const Function *function = functions.items[position];
    for (int id = 0; id < function->nodes.count; id++) {
      TRY(inspect_node(findings, function->nodes.items[id]));
    }
  }
  return STATUS_OK;
}

/* Many real ops differ by little, so only a slip of one letter or of case is taken for one. */
static Status suggest_op(Status status, const char *name) {
  Nearest nearest = nearest_begin(bytes_of_string(name));
  for (Op op = 0; op < OP_COUNT; op++) {
    nearest_consider(&nearest, op_name(op));
  }
  bool is_slip = nearest.count > 0 && nearest.distances[0] <= 1;
  return is_slip ? status_note(status, "  the nearest that it has is %s", nearest.names[0])
                 : status;
}

static Status note_lacking(Status status, const Node *node) {
  const Origin *origin = node->origin;
  if (origin->function) {
    status = status_note(status, "%s, for node '%s' in function '%s'", lacking_op(node),
                         origin->name, origin->function);
  } else {
    status = status_note(status, "%s, for node '%s'", lacking_op(node), origin->name);
  }
  return suggest_op(status, lacking_op(node));
}

static Status note_unfed(Status status, const Findings *findings) {
  int count = findings->unfed.count;
  for (int position = 0; position < count && position < MOST_PLACEHOLDERS_SHOWN; position++) {
    const Node *node = findings->unfed.items[position];
    status = status_mention(status_note(status, "feed '%s' with %s%s", node->origin->name,
                                        dtype_name(node->types[0].dtype),
                                        shape_text(&node->types[0].shape).text),
                            node->origin->name);
  }
  if (count > MOST_PLACEHOLDERS_SHOWN) {
    status = status_note(status, "and %d more", count - MOST_PLACEHOLDERS_SHOWN);
  }
  return status;
}

static Status report(const Findings *findings) {
  int count = findings->lacking.count;
  if (count > 0) {
    Status status = status_error(CODE_UNIMPLEMENTED, "this needs %d op%s that Whorl lacks", count,
                                 count == 1 ? "" : "s");
    for (int position = 0; position < count; position++) {
      status = note_lacking(status, findings->lacking.items[position]);
    }
    status = status_note(status, "to do without an op, feed its output");
    return note_unfed(status, findings);
  }
  count = findings->unfed.count;
  if (count > 0) {
    Status status = status_invalid("this needs %d placeholder%s not fed", count,
                                   count == 1 ? " that is" : "s that are");
    return note_unfed(status, findings);
  }
  return STATUS_OK;
}

Status import_check_runnable(Function *root) {
  Findings findings = {0};
  Status status = inspect_program(&findings, root);
  if (!status) {
    status = report(&findings);
  }
  arena_free(&findings.arena);
  return status;
}
