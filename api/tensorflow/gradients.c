/* TF_AddGradients. It only adds a node that names the gradient, which a run or a written file
 * expands, so a value and its gradient share one forward pass. */
#include "api/tensorflow/handles.h"
#include "functions/graph/request_node.h"

typedef struct {
  const TF_Output *items;
  int count;
} Outputs;

static Status describe(Arena *arena, const TF_Graph *graph, Outputs outputs,
                       RequestOperands *out_operands) {
  RequestOperand *operands;
  TRY(ARENA_NEW(arena, &operands, outputs.count < 0 ? 0 : outputs.count));
  *out_operands = (RequestOperands){operands};
  for (; out_operands->count < outputs.count; out_operands->count++) {
    TF_Output output = outputs.items[out_operands->count];
    const char *name;
    TRY(output_check(graph, output));
    TRY(output_name(arena, graph, output, &name));
    TRY(request_operand_find(graph->graph, name, &operands[out_operands->count]));
  }
  return STATUS_OK;
}

/* The nodes are made in `draft`, and then copied, so that each gets its operation. */
static Status add_gradients(TF_Graph *graph, Graph *draft, const char *prefix,
                            const Outputs operands[3], TF_Output *gradients) {
  RequestNode node = {OP_Gradient};
  TRY(graph_unique_scope(graph, prefix ? prefix : "gradients", &node.prefix));
  if (prefix && strcmp(prefix, node.prefix) != 0) {
    return status_invalid("the graph already has operations under '%s'", prefix);
  }
  TRY(describe(&draft->arena, graph, operands[0], &node.of));
  TRY(describe(&draft->arena, graph, operands[1], &node.wrt));
  TRY(describe(&draft->arena, graph, operands[2], &node.seeds));
  TRY(request_node_add(draft, &node));
  for (int id = 0; id < draft->body.nodes.count; id++) {
    TF_Operation *operation;
    TRY(graph_append(graph, draft->body.nodes.items[id], true, &operation));
    if (id > 0) {
      gradients[id - 1] = (TF_Output){operation, 0};
    }
  }
  return STATUS_OK;
}

void TF_AddGradientsWithPrefix(TF_Graph *graph, const char *prefix, TF_Output *of, int of_count,
                               TF_Output *wrt, int wrt_count, TF_Output *seeds, TF_Status *status,
                               TF_Output *gradients) {
  Graph *draft;
  if (!report(status, graph_create(&draft))) {
    return;
  }
  Outputs operands[] = {{of, of_count}, {wrt, wrt_count}, {seeds, seeds ? of_count : 0}};
  pthread_mutex_lock(&graph->lock);
  report(status, add_gradients(graph, draft, prefix, operands, gradients));
  pthread_mutex_unlock(&graph->lock);
  graph_release(draft);
}

void TF_AddGradients(TF_Graph *graph, TF_Output *of, int of_count, TF_Output *wrt, int wrt_count,
                     TF_Output *seeds, TF_Status *status, TF_Output *gradients) {
  TF_AddGradientsWithPrefix(graph, NULL, of, of_count, wrt, wrt_count, seeds, status, gradients);
}
