/* The types of operations. functions/graph/types.c infers them; this adds what it leaves to this
 * API, in which a reference to a variable has a type of its own. */
#include "api/tensorflow/handles.h"

Value output_value(TF_Output output) {
  const Node *node = output.oper ? output.oper->inferred.node : NULL;
  bool is_known = node && output.index >= 0 && output.index < node->output_count;
  return is_known ? node_output(node, output.index) : NO_VALUE;
}

const Type *output_type(TF_Output output) {
  return value_type(output_value(output));
}

const ArgumentDefinition *inferred_argument(const Inferred *inferred, bool is_input, int position) {
  const OpDefinition *definition = inferred->definition;
  int index;
  return definition ? arguments_locate(is_input ? definition->inputs : definition->outputs,
                                       inferred->attrs, position, &index)
                    : NULL;
}

static bool is_reference(const Inferred *inferred, bool is_input, int position) {
  const ArgumentDefinition *argument = inferred_argument(inferred, is_input, position);
  return argument && argument->is_reference;
}

bool output_is_reference(TF_Output output) {
  return output.oper && is_reference(&output.oper->inferred, false, output.index);
}

static Status opaque_value(GraphTypes *graph_types, const Type *type, Value *out_value) {
  const Node *node;
  TRY(graph_types_opaque(graph_types, type, 1, &node));
  *out_value = node_output(node, 0);
  return STATUS_OK;
}

/* An update of a reference is checked as its twin on a resource would be. */
static Status check_update(TF_Graph *graph, const Inferred *inferred, Value *inputs, int count) {
  Arena *arena = &graph->graph->arena;
  const char *op = inferred->definition->name;
  const char *twin;
  bool assigns = strncmp(op, "Assign", strlen("Assign")) == 0;
  TRY(arena_format(arena, &twin, assigns ? "%sVariableOp" : "Resource%s", op));
  if (!op_find(twin)) {
    return STATUS_OK;
  }
  for (int input = 0; input < count; input++) {
    if (is_reference(inferred, true, input)) {
      Contents contents = {CONTENTS_VARIABLE, false, 1, value_type(inputs[input])};
      Type handle;
      TRY(type_holding(arena, DTYPE_RESOURCE, contents, &handle));
      TRY(opaque_value(graph->graph_types, &handle, &inputs[input]));
    }
  }
  Inferred unused;
  return graph_types_infer(graph->graph_types, twin, inferred->attrs, (Values){inputs, count},
                           &unused);
}

Status operation_check(const TF_Operation *operation, const GraphNode *model,
                       Inferred *out_inferred) {
  TF_Graph *graph = operation->owner;
  int count = operation->input_count;
  if (!op_find(model->op) && !graph_find_function(graph->graph, model->op)) {
    return status_invalid("there is no op or function called '%s'", model->op);
  }
  Value *inputs;
  TRY(ARENA_NEW(&graph->graph->arena, &inputs, count));
  for (int input = 0; input < count; input++) {
    inputs[input] = output_value(operation->edges[input].source);
  }
  TRY(graph_types_name_next(graph->graph_types, model->name, model->op, NULL));
  TRY(graph_types_infer(graph->graph_types, model->op, model->attrs, (Values){inputs, count},
                        out_inferred));
  for (int input = 0; input < count; input++) {
    if (is_reference(out_inferred, true, input) &&
        !output_is_reference(operation->edges[input].source)) {
      return status_invalid("input %d must be a reference to a variable", input);
    }
  }
  return is_reference(out_inferred, true, 0) ? check_update(graph, out_inferred, inputs, count)
                                             : STATUS_OK;
}

Status operation_infer(TF_Operation *operation) {
  TF_Graph *graph = operation->owner;
  Inferred inferred;
  operation->output_count = 1;
  TRY(graph_types_of_node(graph->graph_types, operation->node, &inferred));
  if (inferred.definition || graph_find_function(graph->graph, operation->node->op)) {
    operation->inferred = inferred;
    operation->output_count = inferred.node->output_count;
  }
  return STATUS_OK;
}
