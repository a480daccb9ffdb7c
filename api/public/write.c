/* The parts of the public API that convert and write graphs. */
#include "api/public/handles.h"
#include "api/session/convert.h"
#include "compat/files/proto/graph_file.h"
#include "functions/graph/request_node.h"

typedef struct {
  Conversion conversion;
  Graph *result;
} ConvertCall;

static Status convert(void *context) {
  ConvertCall *call = context;
  return convert_model(&call->conversion, &call->result);
}

static Status convert_graph(const whorl_graph *graph, Session *frozen_from, int form,
                            const char *const *keep, int keep_count, whorl_graph **out_graph) {
  TRY(graph_handle_check(graph));
  TRY(require_names(keep, keep_count, "`keep`"));
  if (form < WHORL_FORM_ANY || form > WHORL_FORM_V2) {
    return status_invalid("there is no form number %d", form);
  }
  ConvertCall call = {{.model = &graph->model,
                       .signature = graph->signature,
                       .form = (ConvertForm)form,
                       .keep = keep,
                       .keep_count = keep_count,
                       .frozen_from = frozen_from}};
  TRY(run_isolated(convert, &call));
  return graph_handle_create(&(Model){.graph = call.result}, out_graph);
}

whorl_status *whorl_graph_convert(const whorl_graph *graph, int32_t form, const char *const *keep,
                                  int32_t keep_count, whorl_graph **out_graph) {
  *out_graph = NULL;
  return public_status(convert_graph(graph, NULL, form, keep, keep_count, out_graph));
}

whorl_status *whorl_session_freeze(whorl_session *session, int32_t form, const char *const *keep,
                                   int32_t keep_count, whorl_graph **out_graph) {
  *out_graph = NULL;
  Status status = session_handle_start(session);
  if (!status) {
    status = convert_graph(session->graph, session->session, form, keep, keep_count, out_graph);
  }
  return public_status(status);
}

static bool holds_request(const GraphBody *body) {
  for (int i = 0; i < body->nodes.count; i++) {
    if (graph_node_is_request(body->nodes.items[i])) {
      return true;
    }
  }
  return false;
}

static bool has_requests_to_write_out(const Graph *graph) {
  for (int i = 0; i < graph->functions.count; i++) {
    if (holds_request(&graph->functions.items[i]->body)) {
      return true;
    }
  }
  return holds_request(&graph->body);
}

typedef struct {
  const whorl_graph *graph;
  const char *path; /* Or NULL, to fill `bytes`. */
  Encoding encoding;
  Buffer bytes;
} Writing;

static Status write_graph(void *context) {
  Writing *writing = context;
  TRY(graph_handle_check(writing->graph));
  const Model *model = &writing->graph->model;
  Graph *converted = NULL;
  if (has_requests_to_write_out(model->graph)) {
    TRY(convert_model(&(Conversion){.model = model}, &converted));
  }
  const Graph *graph = converted ? converted : model->graph;
  Status status = writing->path ? graph_write(graph, writing->path)
                                : graph_encode(graph, writing->encoding, &writing->bytes);
  graph_release(converted);
  return status;
}

whorl_status *whorl_graph_save(const whorl_graph *graph, const char *path) {
  Status status = require_argument(path, "the path");
  return public_status(status ? status : run_isolated(write_graph, &(Writing){graph, path}));
}

whorl_status *whorl_graph_encode(const whorl_graph *graph, int32_t as_text, char **out_bytes,
                                 int64_t *out_size) {
  Writing writing = {.graph = graph, .encoding = as_text ? ENCODING_TEXT : ENCODING_BINARY};
  Status status = run_isolated(write_graph, &writing);
  int64_t size = (int64_t)writing.bytes.size;
  whorl_status *result = hand_over_text(status, &writing.bytes, out_bytes);
  *out_size = result ? 0 : size;
  return result;
}
