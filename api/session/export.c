/* Exports each signature as one function, which takes its inputs and then what it captures:
 *
 *   cut the graph -> import -> decide branches, expand gradients -> write the function
 *
 * Reference variables become resources on the way, and v1's primitives loops and branches. */
#include "api/session/export.h"

#include "api/session/pipeline.h"
#include "compat/export.h"
#include "compat/files/file.h"
#include "compat/files/saved_model.h"
#include "executor/objects/lookup_table.h"
#include "executor/objects/variable.h"
#include "functions/graph/node_name.h"
#include "functions/graph/summary.h"

typedef struct {
  Session *session;
  const Model *model;
  Arena arena;
  SavedModel saved;
  Table objects; /* By their names in the session; assets by their paths. */
} Export;

/* One signature on its way. */
typedef struct {
  CutGraph cut;
  Pipeline pipeline;
  ARRAY_OF(Feed) feeds; /* The inputs, and then the assets. */
  SavedSignature saved;
} Part;

static Status add_object(Export *export, const char *name, SavedObject model,
                         SavedObject **out_object) {
  TRY(ARENA_COPY(&export->arena, out_object, &model, 1));
  TRY(table_set(&export->arena, &export->objects, bytes_of_string(name), *out_object));
  return ARRAY_PUSH(&export->arena, &export->saved.objects, *out_object);
}

/* Assets */

static Status add_asset(Export *export, const char *path, SavedObject **out_asset) {
  Arena *arena = &export->arena;
  *out_asset = table_get(&export->objects, bytes_of_string(path));
  if (*out_asset) {
    return STATUS_OK;
  }
  const char *home, *resolved;
  TRY(path_resolve(arena, export->model->folder ? export->model->folder : ".", &home));
  TRY(path_resolve(arena, path, &resolved));
  if (!export->model->folder || strncmp(resolved, home, strlen(home)) != 0 ||
      resolved[strlen(home)] != '/') {
    return status_error(CODE_PERMISSION_DENIED, "the asset '%s' is not in the model's folder",
                        path);
  }
  Bytes content;
  SavedObject asset = {SAVED_ASSET, "asset", .file = path_last_part(path)};
  for (int i = 0; i < export->saved.objects.count; i++) {
    const char *taken = export->saved.objects.items[i]->file;
    TRY(taken && strcmp(taken, asset.file) == 0
            ? arena_format(arena, &asset.file, "%d_%s", export->saved.objects.count, taken)
            : STATUS_OK);
  }
  TRY(file_read_into(arena, resolved, &content));
  TRY(tensor_create_string(content, &asset.values[0]));
  TRY(arena_adopt_tensor(arena, asset.values[0]));
  return add_object(export, path, asset, out_asset);
}

static Status feed_asset(Export *export, Part *part, const char *name, SavedObject *asset) {
  for (int i = 0; i < part->feeds.count; i++) {
    if (bytes_equal(tensor_name_parse(part->feeds.items[i].name).node,
                    tensor_name_parse(name).node)) {
      return STATUS_OK;
    }
  }
  TRY(ARRAY_PUSH(&export->arena, &part->feeds, (Feed){name, type_scalar(DTYPE_STRING)}));
  return ARRAY_PUSH(&export->arena, &part->saved.captures, asset);
}

/* TensorFlow 2 hands an asset's path to its functions through a variable. */
static Status feed_reads(Export *export, Part *part, const GraphNode *variable,
                         SavedObject *asset) {
  const GraphBody *body = &part->cut.graph->body;
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    bool reads =
        node_modern_op(node) == OP_ReadVariableOp && graph_input_node(body, node, 0) == variable;
    TRY(reads ? feed_asset(export, part, node->name, asset) : STATUS_OK);
  }
  return STATUS_OK;
}

static Status feed_assets(Export *export, Part *part) {
  const GraphBody *body = &part->cut.graph->body;
  for (int i = 0; i < export->model->assets.count; i++) {
    Asset given = export->model->assets.items[i];
    SavedObject *asset;
    TRY(add_asset(export, given.path, &asset));
    TRY(feed_asset(export, part, given.tensor, asset));
    const GraphNode *path = graph_find_node(body, tensor_name_parse(given.tensor).node);
    for (int id = 0; id < body->nodes.count; id++) {
      const GraphNode *node = body->nodes.items[id];
      bool keeps =
          strcmp(node->op, "AssignVariableOp") == 0 && graph_input_node(body, node, 1) == path;
      TRY(keeps ? feed_reads(export, part, graph_input_node(body, node, 0), asset) : STATUS_OK);
    }
  }
  return STATUS_OK;
}

/* Variables and tables */

static Status read_variable(Export *export, const Node *handle, const char *name,
                            SavedObject *variable) {
  TRY(status_note(variable_read(session_state(export->session), name, &variable->values[0]),
                  "an export needs the model's checkpoint"));
  TRY(arena_adopt_tensor(&export->arena, variable->values[0]));
  variable->type = type_of_tensor(variable->values[0]);
  const Shape *declared = attrs_find(handle->attrs, "shape")->shape;
  variable->type.shape =
      shape_compatible(declared, &variable->type.shape) ? *declared : SHAPE_UNKNOWN;
  variable->is_trainable = model_trains(export->model, handle->origin->name, variable->type.dtype);
  return STATUS_OK;
}

static Status read_table(Export *export, const Node *handle, SavedObject *table) {
  if (handle->input_count > 0) {
    return node_blame(status_error(CODE_UNIMPLEMENTED, "a table of this kind cannot be exported"),
                      handle);
  }
  table->kind = SAVED_TABLE;
  table->table = (GraphNode){.op = op_name(handle->op), .attrs = handle->attrs};
  TRY(lookup_table_read(session_state(export->session), handle, table->values));
  Status status = arena_adopt_tensor(&export->arena, table->values[0]);
  status_keep_first(&status, arena_adopt_tensor(&export->arena, table->values[1]));
  return status;
}

static Status capture(Export *export, const Node *handle, SavedSignature *saved) {
  const char *name;
  TRY(resource_name(&export->arena, handle->attrs, handle->origin->name, &name));
  SavedObject *object = table_get(&export->objects, bytes_of_string(name));
  if (!object) {
    Status misnamed = node_name_check(handle->origin->name);
    TRY(add_object(export, name,
                   (SavedObject){SAVED_VARIABLE, misnamed ? "object" : handle->origin->name},
                   &object));
    status_free(misnamed);
    TRY(handle->op == OP_VarHandleOp ? read_variable(export, handle, name, object)
                                     : read_table(export, handle, object));
  }
  return ARRAY_PUSH(&export->arena, &saved->captures, object);
}

/* A training graph's tables are filled by nodes that only its program knew to run. */
static Status fill_tables(const Export *export, const CutGraph *cut) {
  Step step = {.targets = cut->table_initializers, .target_count = cut->table_initializer_count};
  return export->model->init_op || step.target_count == 0
             ? STATUS_OK
             : status_note(session_run(export->session, &step, NULL),
                           "while filling the model's tables");
}

/* Signatures */

static void free_library(void *library) {
  library_free(library);
}

static Status import_cut(Export *export, const Cut *cut, Part *part) {
  Arena *arena = &export->arena;
  *part = (Part){0};
  TRY(graph_cut(arena, export->model->graph, cut, &part->cut));
  const Signature *signature = &part->cut.signature;
  const char **fetches;
  TRY(ARENA_NEW(arena, &fetches, signature->outputs.count));
  for (int i = 0; i < signature->outputs.count; i++) {
    fetches[i] = signature->outputs.items[i].name;
  }
  for (int i = 0; i < signature->inputs.count; i++) {
    const SignatureTensor *input = &signature->inputs.items[i];
    TRY(ARRAY_PUSH(arena, &part->feeds, (Feed){input->name, type_of(input->dtype, &input->shape)}));
  }
  TRY(feed_assets(export, part));
  Request request = {part->feeds.items,        part->feeds.count, fetches,
                     signature->outputs.count, part->cut.targets, part->cut.target_count};
  request.keeps_gradients = true;
  Pipeline *pipeline = &part->pipeline;
  TRY(library_create(&pipeline->library));
  TRY(arena_defer(arena, free_library, pipeline->library));
  TRY(import_request(part->cut.graph, &request, pipeline->library, &pipeline->root));
  TRY(export_prepare(&(ImportedGraph){pipeline->root}, true));
  return pipeline_prepare_to_export(pipeline);
}

/* Which placeholders are needed shows only once the fixed tensors have decided their branches. */
static Status import_with_placeholders(Export *export, Cut cut, Part *part) {
  TRY(import_cut(export, &cut, part));
  const Function *root = part->pipeline.root;
  bool takes_any = cut.inputs.count == 0;
  cut.inputs = takes_any ? (CutPoints){0} : cut.inputs;
  for (int id = 0; takes_any && id < root->nodes.count; id++) {
    CutPoint input = {.name = root->nodes.items[id]->origin->name};
    if (root->nodes.items[id]->op == OP_Placeholder) {
      TRY(default_key(&export->arena, input.name, &input.key));
      TRY(ARRAY_PUSH(&export->arena, &cut.inputs, input));
    }
  }
  return takes_any && cut.inputs.count > 0 ? import_cut(export, &cut, part) : STATUS_OK;
}

static Status check_program(Export *export, Function *root) {
  TRY(status_note(import_check_runnable(root),
                  "for an export, name it as an input or set its value"));
  FunctionArray functions = {0};
  bool *is_defined;
  TRY(function_closure(&export->arena, root, &functions));
  TRY(ARENA_NEW(&export->arena, &is_defined, root->library->functions.count));
  for (int i = 0; i < functions.count; i++) {
    const Function *function = functions.items[i];
    for (int id = 0; id < function->nodes.count; id++) {
      const Node *node = function->nodes.items[id];
      for (int k = 0; k < node->callee_count; k++) {
        if (!is_defined[node->callees[k]->id]) {
          return node_blame(
              status_error(CODE_UNIMPLEMENTED,
                           "it is recursive, and TensorFlow loads no such SavedModel"),
              node);
        }
      }
    }
    is_defined[function->id] = true;
  }
  return STATUS_OK;
}

static Status describe_outputs(Export *export, const Function *root, SignatureTensors *outputs) {
  SignatureTensor *tensors;
  TRY(ARENA_COPY(&export->arena, &tensors, outputs->items, outputs->count));
  for (int i = 0; i < outputs->count; i++) {
    tensors[i].shape = function_result_type(root, i)->shape;
  }
  outputs->items = tensors;
  return STATUS_OK;
}

static Status add_signature(Export *export, const Cut *cut) {
  if (cut->outputs.count == 0) {
    return status_invalid("it has no output");
  }
  for (int i = 0; i < export->saved.signatures.count; i++) {
    if (strcmp(export->saved.signatures.items[i].signature.key, cut->key) == 0) {
      return status_invalid("another has the same key");
    }
  }
  Part part;
  TRY(import_with_placeholders(export, *cut, &part));
  Function *root = part.pipeline.root;
  TRY(check_program(export, root));
  TRY(fill_tables(export, &part.cut));
  SavedSignature *saved = &part.saved;
  Captures handles = {0};
  root->name = cut->key;
  saved->signature = part.cut.signature;
  saved->signature.method = cut->method;
  TRY(describe_outputs(export, root, &saved->signature.outputs));
  TRY(export_closure(part.cut.graph, root, export->saved.graph, &saved->function, &handles));
  for (int i = 0; i < handles.count; i++) {
    TRY(capture(export, handles.items[i], saved));
  }
  bool *none;
  TRY(ARENA_NEW(&export->arena, &none, part.cut.graph->body.nodes.count));
  TRY(graph_copy_selected(part.cut.graph, none, export->saved.graph));
  return ARRAY_PUSH(&export->arena, &export->saved.signatures, *saved);
}

static Status export_all(Export *export, const Cut *cuts, int count, const char *folder) {
  TRY(saved_model_check_folder(folder));
  TRY(graph_create(&export->saved.graph));
  for (int i = 0; i < count; i++) {
    TRY(status_prefix(add_signature(export, &cuts[i]), "cannot export the signature '%s'",
                      cuts[i].key));
  }
  return saved_model_write(&export->saved, folder);
}

Status session_export(Session *session, const Cut *cuts, int count, const char *folder) {
  Export export = {session, session_model(session)};
  Status status = export_all(&export, cuts, count, folder);
  graph_release(export.saved.graph);
  arena_free(&export.arena);
  return status;
}
