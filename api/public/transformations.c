/* The part of whorl/graph.h that asks for derivatives by name. */
#include "api/public/handles.h"
#include "functions/graph/request_node.h"

typedef struct {
  const char *const *items;
  int count;
} GivenNames;

typedef struct {
  whorl_graph *graph;
  RequestNode node; /* At first without its operands. */
  GivenNames of;
  GivenNames wrt;
  GivenNames seeds;
  Arena scratch;
} RequestCall;

static Status find_operands(RequestCall *call, GivenNames names, const char *role,
                            const char *(*resolve_name)(const whorl_graph *, const char *),
                            RequestOperands *out_operands) {
  TRY(require_names(names.items, names.count, role));
  RequestOperand *operands;
  TRY(ARENA_NEW(&call->scratch, &operands, names.count));
  for (int i = 0; i < names.count; i++) {
    const char *name = resolve_name(call->graph, names.items[i]);
    TRY(request_operand_find(call->graph->model.graph, name, &operands[i]));
  }
  *out_operands = (RequestOperands){operands, names.count};
  return STATUS_OK;
}

static Status add_nodes(void *context) {
  RequestCall *call = context;
  RequestNode *node = &call->node;
  TRY(graph_handle_check(call->graph));
  TRY(require_argument(node->prefix, "the prefix"));
  TRY(find_operands(call, call->of, "`of`", resolve_output, &node->of));
  TRY(find_operands(call, call->seeds, node->op == OP_Tangent ? "`tangents`" : "`seeds`",
                    resolve_input, &node->seeds));
  TRY(find_operands(call, call->wrt, "`wrt`", resolve_input, &node->wrt));
  return request_node_add(call->graph->model.graph, node);
}

static whorl_status *add_request(RequestCall call) {
  Status status = run_isolated(add_nodes, &call);
  arena_free(&call.scratch);
  return public_status(status);
}

whorl_status *whorl_graph_add_gradients(whorl_graph *graph, const char *prefix,
                                        const char *const *of, const char *const *seeds,
                                        int32_t of_count, const char *const *wrt, int32_t wrt_count,
                                        int32_t remat) {
  RequestNode node = {OP_Gradient, prefix, .options = ATTRS(attr_int("remat", remat))};
  return add_request(
      (RequestCall){graph, node, {of, of_count}, {wrt, wrt_count}, {seeds, seeds ? of_count : 0}});
}

whorl_status *whorl_graph_add_checkpointed_gradients(whorl_graph *graph, const char *prefix,
                                                     const char *const *of,
                                                     const char *const *seeds, int32_t of_count,
                                                     const char *const *wrt, int32_t wrt_count,
                                                     int32_t checkpoints) {
  RequestNode node = {OP_Gradient, prefix, .options = ATTRS(attr_int("checkpoints", checkpoints))};
  return add_request(
      (RequestCall){graph, node, {of, of_count}, {wrt, wrt_count}, {seeds, seeds ? of_count : 0}});
}

whorl_status *whorl_graph_add_tangents(whorl_graph *graph, const char *prefix,
                                       const char *const *of, int32_t of_count,
                                       const char *const *wrt, const char *const *tangents,
                                       int32_t wrt_count) {
  return add_request((RequestCall){graph,
                                   {OP_Tangent, prefix},
                                   {of, of_count},
                                   {wrt, wrt_count},
                                   {tangents, tangents ? wrt_count : 0}});
}

whorl_status *whorl_graph_add_vmap(whorl_graph *graph, const char *prefix, const char *const *of,
                                   int32_t of_count, const char *const *over,
                                   const char *const *batches, int32_t over_count) {
  return add_request((RequestCall){graph,
                                   {OP_Batch, prefix},
                                   {of, of_count},
                                   {over, over_count},
                                   {batches, batches ? over_count : 0}});
}

whorl_status *whorl_graph_add_jacobians(whorl_graph *graph, const char *prefix,
                                        const char *const *of, int32_t of_count,
                                        const char *const *wrt, int32_t wrt_count, int32_t mode) {
  RequestNode node = {OP_Jacobian, prefix, .options = ATTRS(jacobian_mode(mode))};
  return add_request((RequestCall){graph, node, {of, of_count}, {wrt, wrt_count}});
}
