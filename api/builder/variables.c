/* Variables, and how sessions give them their initial values. */
#include "api/builder/author.h"

static Status add_variable(Author *author, const char *name, whorl_value initial,
                           whorl_value *out_variable) {
  TRY(scope_require(author, SCOPE_TOP, "whorl_variable"));
  TRY(require_tensors(author, HANDLES(initial)));
  if (!name) {
    TRY(invent_name(author, "variable", &name));
  }
  const Type *type = handle_type(author, initial);
  NodePlan handle = {.op = "VarHandleOp",
                     .name = name,
                     .attrs =
                         ATTRS(attr_string("shared_name", name), attr_type("dtype", type->dtype),
                               attr_shape("shape", &type->shape))};
  TRY(add_node(author, &handle, out_variable));
  NodePlan assignment = {
      .op = "AssignVariableOp", .inputs = HANDLES(*out_variable, initial), .is_unordered = true};
  TRY(arena_format(&author->arena, &assignment.name, "%s/Assign", name));
  whorl_value initializer;
  TRY(add_node(author, &assignment, &initializer));
  if (author->has_read_variable) {
    TRY(ARRAY_PUSH(&author->arena, &author->initializer_breaks, author->initializers.count));
  }
  author->has_read_variable = false;
  return ARRAY_PUSH(&author->arena, &author->initializers, initializer);
}

whorl_value whorl_variable(whorl_graph *graph, const char *name, whorl_value initial) {
  whorl_value tensor = tensor_of(graph, initial);
  Author *author = author_of(graph);
  whorl_value variable = 0;
  return author && author_check(graph, add_variable(author, name, tensor, &variable)) ? variable
                                                                                      : 0;
}

whorl_value whorl_initializer(whorl_graph *graph, const char *name) {
  const Author *author = author_of(graph);
  return author ? whorl_group(graph, name, author->initializers.items, author->initializers.count)
                : 0;
}

static const Type *require_variable(whorl_graph *graph, whorl_value variable) {
  Author *author = author_of(graph);
  if (!author || !author_check(graph, require_tensors(author, HANDLES(variable)))) {
    return NULL;
  }
  const Type *type = variable_type(author, variable);
  if (!type) {
    author_check(graph, status_invalid("%s is not a variable", handle_text(author, variable)));
  }
  return type;
}

whorl_value read_after(whorl_graph *graph, whorl_value variable, Handles controls) {
  const Type *type = require_variable(graph, variable);
  return emit(graph, &(NodePlan){.op = "ReadVariableOp",
                                 .inputs = {&variable, 1},
                                 .controls = controls,
                                 .attrs = ATTRS(attr_type("dtype", type ? type->dtype : 0))});
}

whorl_value whorl_read(whorl_graph *graph, whorl_value variable) {
  return read_after(graph, variable, NO_HANDLES);
}

bool require_fit(whorl_graph *graph, whorl_value variable, whorl_value value) {
  const Type *held = require_variable(graph, variable);
  if (!held || !author_check(graph, require_tensors(graph->author, HANDLES(value)))) {
    return false;
  }
  Author *author = graph->author;
  const Type *given = handle_type(author, value);
  if (held->dtype == given->dtype && shape_compatible(&held->shape, &given->shape)) {
    return true;
  }
  return author_check(graph, status_invalid("the variable %s holds %s, but %s is %s",
                                            handle_text(author, variable), type_text(author, held),
                                            handle_text(author, value), type_text(author, given)));
}

static whorl_value update(whorl_graph *graph, Op op, whorl_value variable, whorl_value value) {
  whorl_value tensor = tensor_of(graph, value);
  require_fit(graph, variable, tensor);
  return emit(graph, &(NodePlan){.op = op_name(op), .inputs = HANDLES(variable, tensor)});
}

whorl_value whorl_assign(whorl_graph *graph, whorl_value variable, whorl_value value) {
  return update(graph, OP_AssignVariableOp, variable, value);
}

whorl_value whorl_assign_add(whorl_graph *graph, whorl_value variable, whorl_value value) {
  return update(graph, OP_AssignAddVariableOp, variable, value);
}

int author_variable_count(const Author *author) {
  return author ? author->initializers.count : 0;
}

static Status run_initializers(const Author *author, Session *session, int first, int end) {
  const char **names;
  TRY(HEAP_NEW(&names, end - first));
  for (int i = first; i < end; i++) {
    names[i - first] = slot_of(author, author->initializers.items[i])->reference;
  }
  Status status =
      session_run(session, &(Step){.targets = names, .target_count = end - first}, NULL);
  memory_free(names);
  return status_note(status, "while giving the variables their initial values");
}

Status author_initialize(const Author *author, Session *session, atomic_int *count) {
  for (int i = 0; author && i <= author->initializer_breaks.count; i++) {
    bool is_last = i == author->initializer_breaks.count;
    int end = is_last ? author->initializers.count : author->initializer_breaks.items[i];
    if (end > atomic_load(count)) {
      TRY(run_initializers(author, session, atomic_load(count), end));
      atomic_store(count, end);
    }
  }
  return STATUS_OK;
}
