/* Turns the names that a caller gives into the graph's own, and helps with those that are neither.
 */
#include "api/describe/sinks.h"
#include "api/public/handles.h"
#include "functions/graph/paths.h"
#include "functions/support/nearest.h"

enum { MOST_LISTED = 8 };

static const char *resolve(SignatureTensors first, SignatureTensors second, const char *name) {
  const SignatureTensor *tensor = signature_find(first, name);
  if (!tensor) {
    tensor = signature_find(second, name);
  }
  return tensor && *tensor->name ? tensor->name : name;
}

const char *resolve_input(const whorl_graph *graph, const char *name) {
  const Signature *signature = graph->signature;
  return signature ? resolve(signature->inputs, signature->outputs, name) : name;
}

const char *resolve_output(const whorl_graph *graph, const char *name) {
  const Signature *signature = graph->signature;
  return signature ? resolve(signature->outputs, signature->inputs, name) : name;
}

static Status list_keys(SignatureTensors tensors, Arena *arena, Names *names) {
  for (int i = 0; i < tensors.count; i++) {
    TRY(ARRAY_PUSH(arena, names, tensors.items[i].key));
  }
  return STATUS_OK;
}

Status list_names(const whorl_graph *handle, int what, Arena *arena, Names *names) {
  const Graph *graph = handle->model.graph;
  const Signature *signature = handle->signature;
  switch (what) {
  case WHORL_LIST_NODES:
    return list_nodes(graph, arena, names);
  case WHORL_LIST_INPUTS:
    return signature ? list_keys(signature->inputs, arena, names)
                     : list_placeholders(graph, arena, names);
  case WHORL_LIST_OUTPUTS:
    if (signature) {
      return list_keys(signature->outputs, arena, names);
    }
    return handle->model.signatures.count > 0 ? STATUS_OK : list_outputs(graph, arena, names);
  case WHORL_LIST_VARIABLES:
    return list_variables(graph, arena, names);
  case WHORL_LIST_SIGNATURES:
    for (int i = 0; i < handle->model.signatures.count; i++) {
      TRY(ARRAY_PUSH(arena, names, handle->model.signatures.items[i].key));
    }
    return STATUS_OK;
  case WHORL_LIST_REPAIRS:
    for (int i = 0; i < handle->model.repairs.count; i++) {
      TRY(ARRAY_PUSH(arena, names, handle->model.repairs.items[i]));
    }
    return STATUS_OK;
  default:
    return status_invalid("there is no list number %d", what);
  }
}

static Status note_list(Status status, const char *what, Names names) {
  Buffer text = {0};
  for (int i = 0; i < names.count && i < MOST_LISTED; i++) {
    buffer_append_string(&text, i > 0 ? ", '" : "'");
    buffer_append_escaped(&text, bytes_of_string(names.items[i]));
    buffer_append_string(&text, "'");
  }
  if (names.count > MOST_LISTED) {
    buffer_format(&text, " and %d more", names.count - MOST_LISTED);
  }
  if (names.count > 0) {
    status = status_note(status, "the model's %s%s %s", what, names.count > 1 ? "s are" : " is",
                         buffer_string(&text));
  }
  buffer_free(&text);
  return status;
}

static Status note_other_signature(Status status, const whorl_graph *graph, const char *name) {
  const Model *model = &graph->model;
  for (int i = 0; i < model->signatures.count; i++) {
    const Signature *signature = &model->signatures.items[i];
    if (signature != graph->signature &&
        (signature_find(signature->inputs, name) || signature_find(signature->outputs, name))) {
      return status_note(status, "that is a key of the signature '%s', which is not in use",
                         signature->key);
    }
  }
  if (graph->signature) {
    return status;
  }
  Arena scratch = {0};
  Names keys = {0};
  status_free(list_names(graph, WHORL_LIST_SIGNATURES, &scratch, &keys));
  status = note_list(status, "unused signature", keys);
  arena_free(&scratch);
  return status;
}

/* The usual names for the role are tried first, since a graph has many that only look alike. */
static Status note_choices(Status status, const whorl_graph *graph, NameRole role, Bytes name) {
  Arena scratch = {0};
  Names usual = {0};
  status_free(role == ROLE_TARGET
                  ? list_targets(graph->model.graph, &scratch, &usual)
                  : list_names(graph, role == ROLE_FEED ? WHORL_LIST_INPUTS : WHORL_LIST_OUTPUTS,
                               &scratch, &usual));
  Nearest nearest = nearest_begin(name);
  for (int i = 0; i < usual.count; i++) {
    nearest_consider(&nearest, usual.items[i]);
  }
  const GraphBody *body = &graph->model.graph->body;
  bool is_usual = nearest.count > 0;
  for (int id = 0; !is_usual && id < body->nodes.count; id++) {
    nearest_consider(&nearest, body->nodes.items[id]->name);
  }
  status = nearest_note(status, &nearest);
  if (!is_usual) {
    static const char *const KINDS[] = {"input", "output", "target"};
    status = note_list(status, KINDS[role], usual);
  }
  arena_free(&scratch);
  return status;
}

Status require_node(const whorl_graph *graph, NameRole role, const char *name) {
  static const char *const ROLES[] = {"feed", "fetch", "target"};
  Bytes node = tensor_name_parse(name).node;
  NodePath path;
  if (graph_find_path(graph->model.graph, name, &path)) {
    return STATUS_OK;
  }
  Status status = status_error(CODE_NOT_FOUND, "the %s '%s' does not exist", ROLES[role], name);
  return note_choices(note_other_signature(status, graph, name), graph, role, node);
}

Status note_signature_keys(Status status, const whorl_graph *graph) {
  for (int i = 0; status && graph->signature && i < graph->signature->inputs.count; i++) {
    const SignatureTensor *input = &graph->signature->inputs.items[i];
    Bytes node = tensor_name_parse(input->name).node;
    if (node.size > 0 && !bytes_equal_string(node, input->key) &&
        status_mentions(status, input->name)) {
      status = status_note(status, "the signature calls '%.*s' by the key '%s'", (int)node.size,
                           node.data, input->key);
    }
  }
  return status;
}
