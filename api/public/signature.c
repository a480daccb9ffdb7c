/* whorl/export.h. A signature resolves its names as it is given them, as a step does. */
#include "api/describe/sinks.h"
#include "api/public/handles.h"
#include "api/session/export.h"
#include "functions/graph/node_name.h"

struct whorl_signature {
  whorl_graph *graph;
  const Signature *base; /* Or NULL. */
  Status status;         /* The first mistake made in setting it up. */
  Arena arena;
  Cut cut;
};

whorl_signature *whorl_signature_create(const whorl_graph *graph, const char *key) {
  whorl_signature *signature = graph ? memory_allocate_zeroed(1, sizeof *signature) : NULL;
  if (!signature) {
    return NULL;
  }
  signature->graph = (whorl_graph *)graph;
  atomic_fetch_add(&signature->graph->references, 1);
  status_free(key ? model_find_signature(&graph->model, key, &signature->base) : STATUS_OK);
  signature->base = signature->base ? signature->base : graph->signature;
  signature->status = arena_string(
      &signature->arena, bytes_of_string(key ? key : "serving_default"), &signature->cut.key);
  return signature;
}

void whorl_signature_free(whorl_signature *signature) {
  if (signature) {
    status_free(signature->status);
    arena_free(&signature->arena);
    whorl_graph_free(signature->graph);
    memory_free(signature);
  }
}

static Status add_point(whorl_signature *signature, NameRole role, CutPoint point,
                        CutPoints *points) {
  Arena *arena = &signature->arena;
  const whorl_graph *graph = signature->graph;
  TRY(graph_handle_check(graph));
  TRY(require_argument(point.name, "the name"));
  TRY(point.key ? arena_string(arena, bytes_of_string(point.key), &point.key)
                : default_key(arena, point.name, &point.key));
  const char *name =
      role == ROLE_FEED ? resolve_input(graph, point.name) : resolve_output(graph, point.name);
  TRY(require_node(graph, role, name));
  TRY(arena_string(arena, bytes_of_string(name), &point.name));
  return ARRAY_PUSH(arena, points, point);
}

static bool is_sound(const whorl_signature *signature) {
  return signature && !signature->status;
}

void whorl_signature_input(whorl_signature *signature, const char *key, const char *name) {
  if (is_sound(signature)) {
    signature->status =
        add_point(signature, ROLE_FEED, (CutPoint){key, name}, &signature->cut.inputs);
  }
}

void whorl_signature_output(whorl_signature *signature, const char *key, const char *name) {
  if (is_sound(signature)) {
    signature->status =
        add_point(signature, ROLE_FETCH, (CutPoint){key, name}, &signature->cut.outputs);
  }
}

void whorl_signature_target(whorl_signature *signature, const char *name) {
  if (is_sound(signature)) {
    signature->status =
        add_point(signature, ROLE_TARGET, (CutPoint){NULL, name}, &signature->cut.targets);
  }
}

static Status add_fixed(whorl_signature *signature, const char *name, const Tensor *value) {
  CutPoint point = {NULL, name};
  TRY(require_argument(value, "the value"));
  TRY(tensor_clone(value, &point.value));
  TRY(arena_adopt_tensor(&signature->arena, point.value));
  CutPoints *fixed = &signature->cut.fixed;
  TRY(add_point(signature, ROLE_FEED, point, fixed));
  fixed->items[fixed->count - 1].key = NULL;
  return STATUS_OK;
}

void whorl_signature_set(whorl_signature *signature, const char *name, const whorl_tensor *value) {
  if (is_sound(signature)) {
    signature->status = add_fixed(signature, name, internal_tensor(value));
  }
}

static Status inherit(Arena *arena, SignatureTensors tensors, CutPoints *points) {
  for (int i = 0; i < tensors.count; i++) {
    if (!*tensors.items[i].name) {
      return status_error(CODE_UNIMPLEMENTED,
                          "'%s' is a sparse or composite tensor; name its parts instead",
                          tensors.items[i].key);
    }
    TRY(ARRAY_PUSH(arena, points, (CutPoint){tensors.items[i].key, tensors.items[i].name}));
  }
  return STATUS_OK;
}

/* Gives a cut what it leaves to the signature that it builds on. */
static Status complete_cut(Arena *arena, const Signature *base, Cut *cut) {
  if (!base) {
    return STATUS_OK;
  }
  if (cut->outputs.count == 0) {
    cut->method = cut->inputs.count == 0 && *base->method ? base->method : NULL;
    TRY(inherit(arena, base->outputs, &cut->outputs));
    /* A signature that is kept as it is also keeps the inputs that it does not need. */
    if (cut->inputs.count == 0 && cut->fixed.count == 0) {
      return inherit(arena, base->inputs, &cut->inputs);
    }
  }
  return inherit(arena, base->inputs, &cut->optional_inputs);
}

static Status cut_of(Arena *arena, const whorl_signature *signature, Cut *out_cut) {
  if (!signature) {
    return status_out_of_memory();
  }
  TRY(graph_handle_check(signature->graph));
  TRY(status_copy(signature->status));
  *out_cut = signature->cut;
  return complete_cut(arena, signature->base, out_cut);
}

typedef struct {
  const whorl_signature *signature;
  whorl_session *session;
  const char *folder;
  whorl_signature *const *signatures;
  int count;
  Arena arena;
  whorl_graph *result;
} Call;

static void release_handle(void *graph) {
  whorl_graph_free(graph);
}

/* The new model starts as the old one did, and fills its tables if that did not. */
static Status add_init_op(const CutGraph *cut, Model *model) {
  GraphNode group = {.op = "NoOp", .input_count = cut->table_initializer_count};
  Graph *graph = cut->graph;
  if (model->init_op || group.input_count == 0) {
    return STATUS_OK;
  }
  TRY(ARENA_NEW(&graph->arena, &group.inputs, group.input_count));
  for (int i = 0; i < group.input_count; i++) {
    TRY(arena_format(&graph->arena, &group.inputs[i], "^%s", cut->table_initializers[i]));
  }
  TRY(graph_unique_name(graph, &graph->body, "init_tables", &group.name));
  model->init_op = group.name;
  return graph_add_node(graph, &graph->body, &group, NULL);
}

static Status cut_graph(void *context) {
  Call *call = context;
  Cut cut;
  CutGraph made;
  TRY(cut_of(&call->arena, call->signature, &cut));
  whorl_graph *source = call->signature->graph;
  if (cut.targets.count > 0) {
    return status_invalid("only an export can have targets; in a graph, keep them by name");
  }
  TRY(graph_cut(&call->arena, source->model.graph, &cut, &made));
  Model model = source->model;
  Arena *arena = &made.graph->arena;
  atomic_fetch_add(&source->references, 1); /* The model borrows its names and paths. */
  TRY(arena_defer(arena, release_handle, source));
  TRY(add_init_op(&made, &model));
  made.signature.method = "";
  made.signature.is_users =
      call->signature->cut.inputs.count + call->signature->cut.outputs.count > 0;
  TRY(ARENA_COPY(arena, &model.signatures.items, &made.signature, 1));
  model.signatures.count = model.signatures.capacity =
      made.signature.is_users || call->signature->base;
  model.graph = graph_retain(made.graph);
  TRY(graph_handle_create(&model, &call->result));
  graph_handle_use(call->result, model.signatures.count > 0 ? model.signatures.items : NULL);
  return STATUS_OK;
}

whorl_status *whorl_signature_cut(const whorl_signature *signature, whorl_graph **out_graph) {
  Call call = {signature};
  Status status = run_isolated(cut_graph, &call);
  arena_free(&call.arena);
  *out_graph = call.result;
  return public_status(status);
}

static Status add_usual_outputs(Arena *arena, const Graph *graph, Cut *cut) {
  Names names = {0};
  TRY(list_outputs(graph, arena, &names));
  for (int i = 0; i < names.count; i++) {
    CutPoint output = {.name = names.items[i]};
    TRY(default_key(arena, output.name, &output.key));
    TRY(ARRAY_PUSH(arena, &cut->outputs, output));
  }
  return STATUS_OK;
}

static Status export(void *context) {
  Call *call = context;
  const whorl_graph *graph = call->session->graph;
  int own_count = graph->model.signatures.count;
  int count = call->count > 0 ? call->count : own_count > 0 ? own_count : 1;
  Cut *cuts;
  TRY(ARENA_NEW(&call->arena, &cuts, count));
  for (int i = 0; i < count; i++) {
    if (call->count > 0) {
      TRY(cut_of(&call->arena, call->signatures[i], &cuts[i]));
      TRY(call->signatures[i]->graph == graph
              ? STATUS_OK
              : status_invalid("a signature belongs to another graph"));
    } else {
      const Signature *own = own_count > 0 ? &graph->model.signatures.items[i] : NULL;
      cuts[i].key = own ? own->key : "serving_default";
      TRY(complete_cut(&call->arena, own, &cuts[i]));
    }
    TRY(cuts[i].outputs.count == 0 && own_count == 0
            ? add_usual_outputs(&call->arena, graph->model.graph, &cuts[i])
            : STATUS_OK);
  }
  return session_export(call->session->session, cuts, count, call->folder);
}

static Status start_and_export(Call *call) {
  TRY(require_argument(call->folder, "the folder"));
  TRY(call->count > 0 ? require_argument(call->signatures, "`signatures`") : STATUS_OK);
  TRY(session_handle_start(call->session));
  return run_isolated(export, call);
}

whorl_status *whorl_session_export(whorl_session *session, const char *folder,
                                   whorl_signature *const *signatures, int32_t signature_count) {
  Call call = {NULL, session, folder, signatures, signature_count};
  Status status = start_and_export(&call);
  arena_free(&call.arena);
  return public_status(status);
}
