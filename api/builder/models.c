/* whorl_call_model: freezes a model in v2 form, and builds its nodes again in the current scope. */
#include "api/builder/graph_builder.h"
#include "api/session/convert.h"
#include "functions/graph/declared.h"

typedef struct {
  GraphBuilder *builder;
  Arena scratch;
  Conversion conversion; /* Keeps the inputs and then the outputs. */
  Handles arguments;
  Graph *frozen; /* A private copy, whose nodes are in dependency order. */
  const char *prefix;
  whorl_value *built; /* By node id: its first output. */
} ModelCall;

static Status freeze(void *context) {
  ModelCall *call = context;
  return convert_model(&call->conversion, &call->frozen);
}

static Status rename_function(ModelCall *call, const char **name) {
  return *name && graph_find_function(call->frozen, *name)
             ? arena_format(&call->frozen->arena, name, "%s_%s", call->prefix, *name)
             : STATUS_OK;
}

static Status rename_callees(ModelCall *call, const GraphBody *body) {
  for (int id = 0; id < body->nodes.count; id++) {
    GraphNode *node = body->nodes.items[id];
    TRY(rename_function(call, &node->op));
    for (int i = 0; i < node->attrs.count; i++) {
      const Attr *attr = &node->attrs.items[i];
      for (int k = 0; attr->kind == ATTR_FUNCTION && k < (attr->is_list ? attr->count : 1); k++) {
        const FunctionReference *callee = attr->is_list ? &attr->functions[k] : attr->function;
        TRY(rename_function(call, (const char **)&callee->name));
      }
    }
  }
  return STATUS_OK;
}

/* Two models, or one model before and after training, use the same names for different functions.
 */
static Status copy_functions(ModelCall *call) {
  TRY(invent_name(call->builder, "model", &call->prefix));
  TRY(rename_callees(call, &call->frozen->body));
  for (int i = 0; i < call->frozen->functions.count; i++) {
    GraphFunction *function = call->frozen->functions.items[i];
    const char *name = function->name;
    TRY(rename_function(call, &name));
    TRY(rename_function(call, &function->gradient));
    TRY(rename_callees(call, &function->body));
    TRY(graph_copy_function(call->builder->graph, function, name, NULL));
  }
  return STATUS_OK;
}

/* The argument that stands for a tensor of the model, or 0. */
static whorl_value find_argument(const ModelCall *call, TensorName name) {
  for (int i = 0; i < call->arguments.count; i++) {
    TensorName input = tensor_name_parse(call->conversion.keep[i]);
    if (bytes_equal(input.node, name.node) && (name.is_control || input.index == name.index)) {
      return call->arguments.items[i];
    }
  }
  return 0;
}

static int source_of(const ModelCall *call, TensorName name) {
  return graph_find_node(&call->frozen->body, name.node)->id;
}

static whorl_value value_of(const ModelCall *call, TensorName name) {
  whorl_value argument = find_argument(call, name);
  return argument ? argument : call->built[source_of(call, name)] + name.index;
}

static void mark_needed(const ModelCall *call, const char *input, bool *needed) {
  TensorName name = tensor_name_parse(input);
  needed[source_of(call, name)] |= !find_argument(call, name);
}

/* The builder refuses attributes that an op lacks, and these two speak of the model's own nodes. */
static bool carries_over(const GraphNode *node, const char *attr) {
  const OpDefinition *definition = op_find(node->op);
  for (int i = 0; definition && i < definition->attr_count; i++) {
    if (strcmp(definition->attrs[i].name, attr) == 0) {
      return true;
    }
  }
  return attr[0] == '_' ? strcmp(attr, "_class") != 0 && strcmp(attr, "_generated") != 0
                        : !definition;
}

static Status build_again(ModelCall *call, const GraphNode *node) {
  if (strcmp(node->op, "Placeholder") == 0) {
    return status_invalid("the model's input '%s' is not given", node->name);
  }
  HandleArray inputs = {0};
  HandleArray controls = {0};
  ARRAY_OF(Attr) attrs = {0};
  for (int i = 0; i < node->input_count; i++) {
    TensorName name = tensor_name_parse(node->inputs[i]);
    if (!name.is_control || !find_argument(call, name)) {
      TRY(ARRAY_PUSH(&call->scratch, name.is_control ? &controls : &inputs, value_of(call, name)));
    }
  }
  for (int i = 0; i < node->attrs.count; i++) {
    if (carries_over(node, node->attrs.items[i].name)) {
      TRY(ARRAY_PUSH(&call->scratch, &attrs, node->attrs.items[i]));
    }
  }
  NodePlan plan = {
      node->op, NULL, HANDLES_OF(inputs), HANDLES_OF(controls), {attrs.items, attrs.count}};
  TRY(arena_format(&call->builder->arena, &plan.name, "%s/%s", call->prefix, node->name));
  return add_node(call->builder, &plan, &call->built[node->id]);
}

static Status build_outputs(ModelCall *call, whorl_value *out_values) {
  const GraphBody *body = &call->frozen->body;
  const char *const *outputs = call->conversion.keep + call->arguments.count;
  int output_count = call->conversion.keep_count - call->arguments.count;
  bool *needed;
  TRY(ARENA_NEW(&call->scratch, &needed, body->nodes.count));
  TRY(ARENA_NEW(&call->scratch, &call->built, body->nodes.count));
  for (int i = 0; i < output_count; i++) {
    mark_needed(call, outputs[i], needed);
  }
  for (int id = body->nodes.count - 1; id >= 0; id--) {
    for (int i = 0; needed[id] && i < body->nodes.items[id]->input_count; i++) {
      mark_needed(call, body->nodes.items[id]->inputs[i], needed);
    }
  }
  for (int id = 0; id < body->nodes.count; id++) {
    TRY(needed[id] ? build_again(call, body->nodes.items[id]) : STATUS_OK);
  }
  for (int i = 0; i < output_count; i++) {
    out_values[i] = value_of(call, tensor_name_parse(outputs[i]));
  }
  return STATUS_OK;
}

static Status call_model(ModelCall *call, whorl_session *session, const char *const *inputs,
                         const char *const *outputs, int output_count, whorl_value *out_values) {
  int input_count = call->arguments.count;
  TRY(require_names(inputs, input_count, "`inputs`"));
  TRY(require_names(outputs, output_count, "`outputs`"));
  TRY(require_argument(output_count > 0 ? out_values : NULL, "the array of outputs"));
  TRY(session_handle_start(session));
  const whorl_graph *model = session->graph;
  const char **names;
  TRY(ARENA_NEW(&call->scratch, &names, input_count + output_count));
  for (int i = 0; i < input_count + output_count; i++) {
    bool is_input = i < input_count;
    names[i] = is_input ? resolve_input(model, inputs[i])
                        : resolve_output(model, outputs[i - input_count]);
    TRY(require_node(model, is_input ? ROLE_FEED : ROLE_FETCH, names[i]));
    Type declared;
    TRY(graph_declared_type(model->model.graph, names[i], &declared));
    const Type *given = is_input ? handle_type(call->builder, call->arguments.items[i]) : &declared;
    if ((declared.dtype && declared.dtype != given->dtype) ||
        !shape_compatible(&declared.shape, &given->shape)) {
      return status_invalid("the model's input '%s' is %s, but is given %s", inputs[i],
                            type_text(call->builder, &declared), type_text(call->builder, given));
    }
  }
  call->conversion = (Conversion){.model = &model->model,
                                  .form = CONVERT_TO_V2,
                                  .keep = names,
                                  .keep_count = input_count + output_count,
                                  .frozen_from = session->session};
  TRY(run_isolated(freeze, call));
  TRY(copy_functions(call));
  return build_outputs(call, out_values);
}

void whorl_call_model(whorl_graph *graph, whorl_session *model, const char *const *inputs,
                      const whorl_value *arguments, int32_t input_count, const char *const *outputs,
                      int32_t output_count, whorl_value *out_values) {
  ModelCall call = {.arguments = tensors_of(graph, (Handles){arguments, input_count})};
  call.builder = builder_of(graph);
  if (!call.builder ||
      !graph_builder_check(
          graph, status_prefix(call_model(&call, model, inputs, outputs, output_count, out_values),
                               "cannot call the model"))) {
    spread_outputs(0, out_values, output_count);
  }
  graph_release(call.frozen);
  arena_free(&call.scratch);
}
