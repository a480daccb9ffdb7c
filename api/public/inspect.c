/* The part of whorl/graph.h that lists, describes and checks without running. */
#include "api/describe/describe.h"
#include "api/describe/sinks.h"
#include "api/describe/training.h"
#include "api/public/handles.h"
#include "api/session/diagnosis.h"

whorl_status *whorl_graph_list(const whorl_graph *graph, int32_t what, whorl_tensor **out_names) {
  *out_names = NULL;
  Arena scratch = {0};
  Names names = {0};
  Status status = graph_handle_check(graph);
  if (!status) {
    status = list_names(graph, what, &scratch, &names);
  }
  int64_t count = names.count;
  whorl_status *result = status
                             ? public_status(status)
                             : whorl_tensor_create_strings(1, &count, names.items, NULL, out_names);
  arena_free(&scratch);
  return result;
}

static Status find_type(const whorl_graph *graph, const char *name, Type *out_type) {
  TRY(graph_handle_check(graph));
  TRY(require_argument(name, "the name"));
  const Signature *signature = graph->signature;
  const SignatureTensor *tensor = signature ? signature_find(signature->inputs, name) : NULL;
  if (signature && !tensor) {
    tensor = signature_find(signature->outputs, name);
  }
  if (tensor) {
    *out_type = type_of(tensor->dtype, &tensor->shape);
    return STATUS_OK;
  }
  return graph_likely_type(graph->model.graph, name, out_type);
}

whorl_status *whorl_graph_tensor_type(const whorl_graph *graph, const char *name, int32_t *out_type,
                                      int32_t *out_rank, int64_t *out_sizes, int32_t capacity) {
  Type type;
  Status status = find_type(graph, name, &type);
  if (status) {
    type = type_scalar(DTYPE_INVALID);
  }
  if (out_type) {
    *out_type = (int32_t)type.dtype;
  }
  if (out_rank) {
    *out_rank = type.shape.rank;
  }
  for (int axis = 0; out_sizes && axis < type.shape.rank && axis < capacity; axis++) {
    out_sizes[axis] = type.shape.dims[axis];
  }
  return public_status(status);
}

typedef struct Inspection Inspection;

struct Inspection {
  const whorl_graph *graph;
  const char *const *names;
  int name_count;
  int style;
  int depth;
  bool is_for_people; /* It may leave out what a model's user is unlikely to want. */
  Status (*inspect)(Inspection *inspection, const Request *request);
  bool
      takes_targets; /* Whether, with no names, the graph's targets count as well as its outputs. */
  Pipeline pipeline;
  Buffer text;
};

/* Feeds each placeholder, and each input of the signature, as it is declared. */
static Status declare_feeds(const whorl_graph *handle, bool feeds_all, Arena *arena,
                            Request *request) {
  const Graph *graph = handle->model.graph;
  Names names = {0};
  TRY(feeds_all ? list_placeholders(graph, arena, &names) : STATUS_OK);
  for (int i = 0; handle->signature && i < handle->signature->inputs.count; i++) {
    const char *name = handle->signature->inputs.items[i].name;
    const GraphNode *node = graph_find_node(&graph->body, tensor_name_parse(name).node);
    if (node && (!feeds_all || strncmp(node->op, "Placeholder", strlen("Placeholder")) != 0)) {
      TRY(ARRAY_PUSH(arena, &names, name));
    }
  }
  Feed *feeds;
  TRY(ARENA_NEW(arena, &feeds, names.count));
  for (int i = 0; i < names.count; i++) {
    feeds[i].name = names.items[i];
    TRY(graph_declared_type(graph, feeds[i].name, &feeds[i].type));
  }
  request->feeds = feeds;
  request->feed_count = names.count;
  return STATUS_OK;
}

/* With none of its signatures in use, a model's outputs are those of them all. */
static Status list_usual_names(const Inspection *inspection, Arena *arena, Names *names) {
  const whorl_graph *graph = inspection->graph;
  const Model *model = &graph->model;
  TRY(list_names(graph, WHORL_LIST_OUTPUTS, arena, names));
  for (int i = 0; !graph->signature && i < model->signatures.count; i++) {
    SignatureTensors outputs = model->signatures.items[i].outputs;
    for (int k = 0; k < outputs.count; k++) {
      if (*outputs.items[k].name) {
        TRY(ARRAY_PUSH(arena, names, outputs.items[k].name));
      }
    }
  }
  return STATUS_OK;
}

static Status make_request(const Inspection *inspection, Arena *arena, Request *request) {
  const whorl_graph *graph = inspection->graph;
  Names names = {(const char **)inspection->names, inspection->name_count};
  Names fetches = {0};
  Names targets = {0};
  Roles roles = {0};
  if (inspection->name_count == 0 && inspection->is_for_people &&
      graph->model.signatures.count == 0) {
    TRY(find_roles(graph->model.graph, arena, &roles));
    names = roles.outputs;
    for (int i = 0; i < roles.losses.count; i++) {
      TRY(ARRAY_PUSH(arena, &names, roles.losses.items[i]));
    }
  }
  bool is_usual = names.count == 0;
  TRY(is_usual ? list_usual_names(inspection, arena, &names) : STATUS_OK);
  if (is_usual && inspection->takes_targets && graph->model.signatures.count == 0) {
    TRY(list_targets(graph->model.graph, arena, &targets));
  }
  for (int i = 0; i < names.count; i++) {
    const char *name = resolve_output(graph, names.items[i]);
    TRY(require_node(graph, ROLE_FETCH, name));
    bool is_valueless;
    TRY(find_if_valueless(graph->model.graph, name, &is_valueless));
    Names *kind = is_valueless ? &targets : &fetches;
    TRY(ARRAY_PUSH(arena, kind, name));
  }
  *request = (Request){.fetches = fetches.items,
                       .fetch_count = fetches.count,
                       .targets = targets.items,
                       .target_count = targets.count};
  return declare_feeds(graph, !(inspection->is_for_people && graph->signature), arena, request);
}

static Status inspect_request(void *context) {
  Inspection *inspection = context;
  TRY(graph_handle_check(inspection->graph));
  TRY(require_names(inspection->names, inspection->name_count, "`names`"));
  TRY(library_create(&inspection->pipeline.library));
  Request request;
  Status status = make_request(inspection, &inspection->pipeline.library->arena, &request);
  if (!status) {
    status = inspection->inspect(inspection, &request);
  }
  library_free(inspection->pipeline.library);
  return status;
}

static Status describe_c(Inspection *inspection, const Request *request) {
  State *state;
  TRY(state_create(&(Host){0}, &state));
  Program *program;
  Status status = pipeline_compile(&inspection->pipeline, inspection->graph->model.graph, request,
                                   state, &(CompileOptions){0}, &program);
  if (!status) {
    status = program_print_c(&inspection->text, program);
    program_free(program);
  }
  state_free(state);
  return status;
}

static Status import_typed(Inspection *inspection, const Request *request) {
  TRY(pipeline_import(&inspection->pipeline, inspection->graph->model.graph, request));
  return pipeline_specialize(&inspection->pipeline);
}

static Status describe_program(Inspection *inspection, const Request *request) {
  TRY(import_typed(inspection, request));
  Function *root = inspection->pipeline.root;
  return inspection->style == WHORL_DESCRIBE_DOT
             ? program_draw(&inspection->text, root, inspection->depth)
             : program_list(&inspection->text, root, inspection->depth);
}

static Status print_interface(Inspection *inspection, const Table *inferred) {
  const whorl_graph *graph = inspection->graph;
  return interface_print(&inspection->text, &graph->model, graph->signature, inferred);
}

static Status print_inferred_interface(Inspection *inspection, const Request *request) {
  TRY(import_typed(inspection, request));
  Table inferred = {0};
  for (int i = 0; i < request->fetch_count; i++) {
    TRY(table_set(&inspection->pipeline.library->arena, &inferred,
                  bytes_of_string(request->fetches[i]),
                  function_result_type(inspection->pipeline.root, i)));
  }
  return print_interface(inspection, &inferred);
}

/* A signature states its own shapes, and a graph that cannot be imported still has an interface. */
static Status describe_interface(Inspection *inspection) {
  TRY(graph_handle_check(inspection->graph));
  if (inspection->graph->model.signatures.count == 0) {
    inspection->name_count = 0;
    inspection->inspect = print_inferred_interface;
    Status status = run_isolated(inspect_request, inspection);
    if (!status || status_code(status) == CODE_RESOURCE_EXHAUSTED) {
      return status;
    }
    status_free(status);
    buffer_free(&inspection->text);
  }
  return print_interface(inspection, &(Table){0});
}

static Status describe(Inspection *inspection) {
  switch (inspection->style) {
  case WHORL_DESCRIBE_INTERFACE:
    return describe_interface(inspection);
  case WHORL_DESCRIBE_PROGRAM:
  case WHORL_DESCRIBE_DOT:
    inspection->inspect = describe_program;
    inspection->takes_targets = true;
    return run_isolated(inspect_request, inspection);
  case WHORL_DESCRIBE_C:
    inspection->inspect = describe_c;
    return run_isolated(inspect_request, inspection);
  default:
    return status_invalid("there is no style number %d", inspection->style);
  }
}

whorl_status *whorl_graph_describe_to_depth(const whorl_graph *graph, int32_t style,
                                            const char *const *names, int32_t name_count,
                                            int32_t depth, char **out_text) {
  Inspection inspection = {graph, names, name_count,
                           style, depth, .is_for_people = style != WHORL_DESCRIBE_C};
  Status status = depth < 0 ? status_invalid("the depth cannot be negative, but is %d", depth)
                            : describe(&inspection);
  return hand_over_text(status, &inspection.text, out_text);
}

whorl_status *whorl_graph_describe(const whorl_graph *graph, int32_t style,
                                   const char *const *names, int32_t name_count, char **out_text) {
  return whorl_graph_describe_to_depth(graph, style, names, name_count, INT32_MAX, out_text);
}

static Status check(Inspection *inspection, const Request *request) {
  return diagnose_request(inspection->graph->model.graph, request);
}

whorl_status *whorl_graph_check(const whorl_graph *graph, const char *const *names,
                                int32_t name_count) {
  Inspection inspection = {graph, names, name_count, .inspect = check, .takes_targets = true};
  return public_status(run_isolated(inspect_request, &inspection));
}
