/* Reading and setting a session's variables by name. */
#include "api/public/handles.h"
#include "executor/objects/variable.h"
#include "functions/graph/declared.h"

/* Gives the name by which the session's state knows a variable, and its declared type. */
static Status find_variable(Arena *arena, whorl_session *session, const char *name,
                            const char **out_name, Type *out_type) {
  TRY(require_argument(name, "the variable's name"));
  TRY(session_handle_start(session));
  const Graph *graph = session->graph->model.graph;
  const GraphNode *node;
  TRY(find_named_node(&graph->body, resolve_output(session->graph, name), "variable", &node));
  node = declared_variable(graph, node);
  if (!node) {
    return status_invalid("'%s' is not a variable", name);
  }
  TRY(graph_likely_type(graph, node->name, out_type));
  return resource_name(arena, node->attrs, node->name, out_name);
}

whorl_status *whorl_session_read_variable(whorl_session *session, const char *name,
                                          whorl_tensor **out_value) {
  Arena arena = {0};
  Type type;
  Tensor *value = NULL;
  Status status = find_variable(&arena, session, name, &name, &type);
  status = status ? status : variable_read(session_state(session->session), name, &value);
  arena_free(&arena);
  *out_value = status ? NULL : public_tensor(value);
  return public_status(status);
}

static Status assign(Arena *arena, whorl_session *session, const char *name, Tensor *value) {
  TRY(require_argument(value, "the value"));
  const char *stored_name;
  Type type;
  TRY(find_variable(arena, session, name, &stored_name, &type));
  if (type.dtype != value->dtype || !shape_compatible(&type.shape, &value->shape)) {
    return status_invalid("the variable '%s' is %s%s, but the value is %s%s", name,
                          dtype_name(type.dtype), shape_text(&type.shape).text,
                          dtype_name(value->dtype), shape_text(&value->shape).text);
  }
  Tensor *kept;
  TRY(variable_keepable(value, &kept));
  TRY(arena_adopt_tensor(arena, kept));
  return variable_assign(session_state(session->session), stored_name, kept);
}

whorl_status *whorl_session_assign_variable(whorl_session *session, const char *name,
                                            const whorl_tensor *value) {
  Arena arena = {0};
  Status status = assign(&arena, session, name, internal_tensor(value));
  arena_free(&arena);
  return public_status(status);
}
