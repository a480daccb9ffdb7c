/* Writes the top level of a program, and sees that each of its names ends up on a node.
 *
 * As a rule the node that gives a name's outputs came from the node of that name, and bears it. If
 * there is none, as for the Exit of a loop, an Identity is added. Later nodes then use that one, so
 * that feeding the name has its effect. */
#include "compat/export/writer.h"
#include "functions/graph/request_node.h"

/* Preparing */

static Status drop_generated_names(ImportedGraph *imported) {
  Function *root = imported->root;
  KeptName *names;
  Value *results;
  TRY(ARENA_NEW(&root->library->arena, &names, imported->name_count));
  TRY(ARENA_NEW(&root->library->arena, &results, root->result_count));
  int name_count = 0;
  int count = 0;
  for (int i = 0; i < imported->name_count; i++) {
    KeptName name = imported->names[i];
    if (node_is_generated(name.source) || graph_node_is_request(name.source)) {
      continue;
    }
    names[name_count++] = (KeptName){name.source, count + 1, name.result_count, count};
    results[count++] = root->results[name.run_result];
    for (int k = 0; k < name.result_count; k++) {
      results[count++] = root->results[name.first_result + k];
    }
  }
  *imported = (ImportedGraph){root, names, name_count};
  root->results = results;
  root->result_count = count;
  return STATUS_OK;
}

static void drop_read_marks(Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    Node *node = function->nodes.items[id];
    if (node->op == OP_MarkRead) {
      node->op = OP_NoOp;
      node->input_count = 0;
      node->pinned = false;
    }
  }
}

Status export_prepare(ImportedGraph *imported, bool keeps_generated) {
  Library *library = imported->root->library;
  for (int i = 0; i < library->functions.count; i++) {
    drop_read_marks(library->functions.items[i]);
  }
  return keeps_generated ? STATUS_OK : drop_generated_names(imported);
}

/* Bearers */

/* A name that needs a node of its own. */
typedef struct Addition {
  const KeptName *name;
  struct Addition *next; /* Another that follows the same node. */
} Addition;

static Values name_values(const Writer *writer, const KeptName *name) {
  return (Values){writer->function->results + name->first_result, name->result_count};
}

/* The node that running the name runs, or NULL. */
static const Node *name_target(const Writer *writer, const KeptName *name) {
  const Node *token = writer->function->results[name->run_result].node;
  return token->controls.count > 0 ? token->controls.items[0] : NULL;
}

/* The op on a reference that gives the one which `read` reads, or NULL. */
static const Node *reference_giver(const Writer *writer, const Node *read) {
  if (read->op != OP_ReadVariableOp || !writer->plans[read->inputs[0].node->id].is_reference) {
    return NULL;
  }
  const Node *handle = read->inputs[0].node;
  const Node *giver = writer->plans[handle->id].is_transparent ? handle->controls.items[0] : handle;
  return giver->origin->source == read->origin->source ? giver : NULL;
}

static bool only_hands_on(const Node *node) {
  return node->op == OP_Identity || node->op == OP_IdentityN || node->op == OP_NoOp ||
         node->op == OP_ReadVariableOp || node->op == OP_Const;
}

static const Node *find_bearer(const Writer *writer, const KeptName *name) {
  Values values = name_values(writer, name);
  const Node *node = values.count > 0 ? values.items[0].node : name_target(writer, name);
  if (!node || node->origin->source != name->source || node->origin->is_gradient) {
    return NULL;
  }
  for (int i = 0; i < values.count; i++) {
    if (!value_equal(values.items[i], node_output(node, i))) {
      return NULL;
    }
  }
  const Node *giver = reference_giver(writer, node);
  if (giver) {
    return giver;
  }
  return is_own_source(writer, node) || only_hands_on(node) ? node : NULL;
}

/* Sets `additions`, by node id, to the names that are added right after that node. */
static Status plan_names(Writer *writer, const ImportedGraph *imported, Addition **additions) {
  for (int i = imported->name_count - 1; i >= 0; i--) {
    const KeptName *name = &imported->names[i];
    const Node *bearer = find_bearer(writer, name);
    TRY(table_set(&writer->exporter->scratch, &writer->reserved,
                  bytes_of_string(name->source->name), name));
    if (bearer) {
      writer->plans[bearer->id].name = name->source->name;
      writer->plans[bearer->id].is_transparent = false;
      continue;
    }
    Values values = name_values(writer, name);
    int last = values.count > 0 ? 0 : writer->function->results[name->run_result].node->id;
    for (int k = 0; k < values.count; k++) {
      last = values.items[k].node->id > last ? values.items[k].node->id : last;
    }
    Addition *addition;
    TRY(ARENA_NEW(&writer->exporter->scratch, &addition, 1));
    *addition = (Addition){name, additions[last]};
    additions[last] = addition;
  }
  return STATUS_OK;
}

/* From here on a value goes by the added name, unless it has a name of the user's already. */
static Status redirect_users(Writer *writer, const KeptName *name, const char *added) {
  Values values = name_values(writer, name);
  for (int i = 0; i < values.count; i++) {
    const Node *node = values.items[i].node;
    bool is_nameless = !writer->plans[node->id].name && !is_own_source(writer, node);
    if (is_nameless && (node_is_control_flow(node) || node->origin->source == name->source)) {
      const char **tensor =
          &writer->tensors[writer->first_output[node->id] + values.items[i].index];
      TRY(arena_format(&writer->exporter->result->arena, tensor, i > 0 ? "%s:%d" : "%s", added, i));
    }
  }
  return STATUS_OK;
}

static Status add_bearer(Writer *writer, const KeptName *name) {
  Arena *scratch = &writer->exporter->scratch;
  Values values = name_values(writer, name);
  const Node *target = name_target(writer, name);
  GraphNode model = {name->source->name, "NoOp", name->source->device};
  DType *dtypes;
  TRY(ARENA_NEW(scratch, &dtypes, values.count + 1));
  TRY(ARENA_NEW(scratch, &model.inputs, values.count + 1));
  for (int i = 0; i < values.count; i++) {
    dtypes[i] = value_dtype(values.items[i]);
    TRY(name_tensor(writer, values.items[i], &model.inputs[model.input_count++]));
  }
  Attr types =
      values.count == 1 ? attr_type("T", dtypes[0]) : attr_types("T", dtypes, values.count);
  if (values.count > 0) {
    model.op = values.count == 1 ? "Identity" : "IdentityN";
    model.attrs = (Attrs){&types, 1};
  } else if (target) {
    TRY(arena_format(scratch, &model.inputs[model.input_count++], "^%s",
                     writer->controls[target->id]));
  }
  TRY(graph_add_node(writer->exporter->result, writer->body, &model, NULL));
  return redirect_users(writer, name, model.name);
}

static Status write_program(Exporter *exporter, const ImportedGraph *imported) {
  const Function *root = imported->root;
  Writer writer;
  Addition **additions;
  TRY(exporter_begin(exporter, imported->root));
  TRY(ARENA_NEW(&exporter->scratch, &additions, root->nodes.count));
  TRY(writer_begin(&writer, exporter, root, &exporter->result->body));
  TRY(plan_references(&writer));
  TRY(plan_names(&writer, imported, additions));
  plan_identities(&writer);
  for (int id = 0; id < root->nodes.count; id++) {
    TRY(write_node(&writer, root->nodes.items[id]));
    for (const Addition *addition = additions[id]; addition; addition = addition->next) {
      TRY(add_bearer(&writer, addition->name));
    }
  }
  return write_pending_functions(exporter);
}

Status export_program(const Graph *source, const ImportedGraph *imported, Graph *result) {
  Exporter exporter = {source, result};
  Status status = write_program(&exporter, imported);
  arena_free(&exporter.scratch);
  return status;
}
