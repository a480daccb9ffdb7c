/* Gives a graph the names of one of its signatures, since a plain GraphDef cannot hold one. */
#include "compat/export.h"

typedef struct {
  const Graph *source;
  const Signature *signature;
  Graph *result;
  Arena scratch;
  const char **names; /* By node id: the new name, or NULL if a Placeholder takes its place. */
  Table fed;          /* The key of each input, by its node and output. */
} Renaming;

static bool is_key(const Signature *signature, const char *name) {
  return signature_find(signature->inputs, name) || signature_find(signature->outputs, name);
}

static const GraphNode *node_of(const Renaming *renaming, const char *tensor) {
  return graph_find_node(&renaming->source->body, tensor_name_parse(tensor).node);
}

static Status check_tensor(const Renaming *renaming, const SignatureTensor *tensor) {
  if (!node_of(renaming, tensor->name)) {
    return status_error(CODE_NOT_FOUND, "'%s' of the signature '%s' is not a tensor of the graph",
                        tensor->key, renaming->signature->key);
  }
  return STATUS_OK;
}

/* What an input of the old graph is called in the new one. */
static Status rename_input(Renaming *renaming, const char *input, const char **out_input) {
  TensorName name = tensor_name_parse(input);
  const GraphNode *node = node_of(renaming, input);
  *out_input = input;
  if (!node) {
    return STATUS_OK;
  }
  int tensor[] = {node->id, name.index};
  const char *key = table_get(&renaming->fed, KEY_OF(tensor));
  const char *renamed = renaming->names[node->id] ? renaming->names[node->id] : key;
  if (key && renaming->names[node->id] && strcmp(node->op, "Placeholder") == 0) {
    key = NULL; /* It becomes an Identity, which its users go through. */
  }
  if (name.is_control && renamed) {
    return arena_format(&renaming->scratch, out_input, "^%s", renamed);
  }
  if (key) {
    *out_input = key;
  } else if (renamed && renamed != node->name) {
    TRY(arena_format(&renaming->scratch, out_input, "%s:%d", renamed, name.index));
  }
  return STATUS_OK;
}

static Status add_input(Renaming *renaming, const SignatureTensor *input) {
  TRY(check_tensor(renaming, input));
  const GraphNode *node = node_of(renaming, input->name);
  int tensor[] = {node->id, tensor_name_parse(input->name).index};
  TRY(table_set_copy(&renaming->scratch, &renaming->fed, KEY_OF(tensor), input->key));
  /* A signature's shape is only a hint, and some files get it wrong. */
  bool is_placeholder = strcmp(node->op, "Placeholder") == 0;
  GraphNode placeholder = {input->key, "Placeholder", node->device};
  Attr dtype = attr_type("dtype", input->dtype);
  placeholder.attrs = is_placeholder ? node->attrs : (Attrs){&dtype, 1};
  if (is_placeholder && is_key(renaming->signature, node->name)) {
    renaming->names[node->id] = NULL;
  }
  return graph_add_node(renaming->result, &renaming->result->body, &placeholder, NULL);
}

static Status add_output(Renaming *renaming, const SignatureTensor *output) {
  TRY(check_tensor(renaming, output));
  const char *input;
  TRY(rename_input(renaming, output->name, &input));
  if (strcmp(input, output->key) == 0) {
    return STATUS_OK; /* It is the input of that key. */
  }
  GraphNode identity = {output->key, "Identity", NULL, &input, 1};
  Attr dtype = attr_type("T", output->dtype % DTYPE_REFERENCE_OFFSET);
  identity.attrs = (Attrs){&dtype, 1};
  return graph_add_node(renaming->result, &renaming->result->body, &identity, NULL);
}

static Status make_way(Renaming *renaming, const GraphNode *node) {
  const char **name = &renaming->names[node->id];
  *name = node->name;
  for (int number = 1;
       is_key(renaming->signature, *name) ||
       (number > 1 && graph_find_node(&renaming->source->body, bytes_of_string(*name)));
       number++) {
    TRY(arena_format(&renaming->scratch, name, "%s/original_%d", node->name, number));
  }
  return STATUS_OK;
}

/* A variable that is known by its node's name must stay the same variable. */
static Status keep_shared_name(Renaming *renaming, const GraphNode *old, GraphNode *node) {
  const Attr *shared = attrs_find(old->attrs, "shared_name");
  bool is_variable = strcmp(old->op, "VariableV2") == 0 || strcmp(old->op, "Variable") == 0 ||
                     strcmp(old->op, "VarHandleOp") == 0;
  if (!is_variable || strcmp(old->name, node->name) == 0 ||
      (shared && shared->kind == ATTR_STRING && !shared->is_list && shared->string.size > 0)) {
    return STATUS_OK;
  }
  return graph_set_attr(renaming->result, node, attr_string("shared_name", old->name));
}

static Status copy_node_renamed(Renaming *renaming, const GraphNode *old) {
  GraphNode model = *old;
  int tensor[] = {old->id, 0};
  const char *key = table_get(&renaming->fed, KEY_OF(tensor));
  const Attr *dtype = attrs_find(old->attrs, "dtype");
  Attr type;
  model.name = renaming->names[old->id];
  if (key && dtype && strcmp(old->op, "Placeholder") == 0) {
    /* Its old name can still be fetched, and fed. */
    type = *dtype;
    type.name = "T";
    model = (GraphNode){model.name, "Identity", old->device, &key, 1, .attrs = {&type, 1}};
  } else {
    TRY(ARENA_NEW(&renaming->scratch, &model.inputs, old->input_count));
    for (int i = 0; i < old->input_count; i++) {
      TRY(rename_input(renaming, old->inputs[i], &model.inputs[i]));
    }
  }
  GraphNode *node;
  TRY(graph_add_node(renaming->result, &renaming->result->body, &model, &node));
  return keep_shared_name(renaming, old, node);
}

static Status rename_all(Renaming *renaming) {
  const GraphBody *body = &renaming->source->body;
  const Signature *signature = renaming->signature;
  bool *none;
  TRY(ARENA_NEW(&renaming->scratch, &none, body->nodes.count));
  TRY(ARENA_NEW(&renaming->scratch, &renaming->names, body->nodes.count));
  for (int id = 0; id < body->nodes.count; id++) {
    TRY(make_way(renaming, body->nodes.items[id]));
  }
  for (int i = 0; i < signature->inputs.count; i++) {
    TRY(add_input(renaming, &signature->inputs.items[i]));
  }
  for (int id = 0; id < body->nodes.count; id++) {
    TRY(renaming->names[id] ? copy_node_renamed(renaming, body->nodes.items[id]) : STATUS_OK);
  }
  for (int i = 0; i < signature->outputs.count; i++) {
    TRY(add_output(renaming, &signature->outputs.items[i]));
  }
  return graph_copy_selected(renaming->source, none, renaming->result);
}

Status graph_apply_signature(const Graph *source, const Signature *signature, Graph *result) {
  Renaming renaming = {source, signature, result};
  Status status = rename_all(&renaming);
  arena_free(&renaming.scratch);
  return status;
}
