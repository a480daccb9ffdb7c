/* Builds the optimizer from TensorFlow's ops, for resource and reference variables alike. */
#include "api/training/trainer.h"
#include "compat/export.h"
#include "executor/objects/variable.h"
#include "functions/graph/declared.h"
#include "functions/graph/request_node.h"

static Status add_number(Graph *graph, DType dtype, double value, const char **out_name) {
  Tensor *tensor;
  TRY(tensor_create_scalar(dtype, value, &tensor));
  TRY(arena_adopt_tensor(&graph->arena, tensor));
  return add_training_node(graph, "Const", NULL, 0,
                           ATTRS(attr_type("dtype", dtype), attr_tensor("value", tensor)),
                           out_name);
}

static Status push_number(Trainer *trainer, DType dtype, double value, Names *inputs) {
  const char *name;
  TRY(add_number(trainer->graph, dtype, value, &name));
  return ARRAY_PUSH(&trainer->arena, inputs, name);
}

/* A variable that starts as zeros, unless the session or its checkpoint has it already. */
static Status push_memory(Trainer *trainer, const char *op, const char *role, const char *owner,
                          Type type, Names *inputs) {
  const char *name;
  TRY(arena_format(&trainer->arena, &name, "training/%s/%s", role, owner));
  Tensor *value = NULL;
  status_free(variable_read(trainer->state, name, &value));
  Tensor *saved = inherited_tensor(trainer, name);
  if (saved && (!value || trainer->position.steps > 0)) {
    tensor_release(value);
    value = tensor_retain(saved);
  }
  TRY(value ? STATUS_OK : tensor_create_zeroed(type.dtype, &type.shape, &value));
  TRY(arena_adopt_tensor(&trainer->arena, value));
  TRY(variable_assign(trainer->state, name, value));
  TRY(add_training_node(trainer->graph, op, NULL, 0,
                        ATTRS(attr_type("dtype", type.dtype), attr_shape("shape", &type.shape),
                              attr_string("shared_name", name)),
                        &name));
  return ARRAY_PUSH(&trainer->arena, inputs, name);
}

/* Counts Adam's steps, and gives the number of this one, from 1. */
static Status add_counter(Trainer *trainer, const char **out_count) {
  Names inputs = {0};
  TRY(push_memory(trainer, "VariableV2", "adam", "steps", type_scalar(DTYPE_FLOAT64), &inputs));
  TRY(push_number(trainer, DTYPE_FLOAT64, 1, &inputs));
  return add_training_node(trainer->graph, "AssignAdd", inputs.items, inputs.count,
                           ATTRS(attr_type("T", DTYPE_FLOAT64)), out_count);
}

static Status push_power(Trainer *trainer, DType dtype, double base, const char *count,
                         Names *inputs) {
  const char *name;
  TRY(add_number(trainer->graph, DTYPE_FLOAT64, base, &name));
  TRY(add_training_node(trainer->graph, "Pow", INPUTS(name, count),
                        ATTRS(attr_type("T", DTYPE_FLOAT64)), &name));
  TRY(add_conversion(trainer->graph, name, DTYPE_FLOAT64, dtype, &name));
  return ARRAY_PUSH(&trainer->arena, inputs, name);
}

/* `ready` is a control input that needs the loss and every gradient. */
static Status add_update(Trainer *trainer, const GraphNode *variable, const char *gradient,
                         const char *count, const char *ready) {
  static const char *const OPS[] = {"ResourceApplyGradientDescent", "ResourceApplyMomentum",
                                    "ResourceApplyAdam"};
  static const double MOMENTUM = 0.9, BETA1 = 0.9, BETA2 = 0.999, EPSILON = 1e-8;
  Arena *arena = &trainer->arena;
  Optimizer optimizer = trainer->settings->optimizer;
  bool is_adam = optimizer == OPTIMIZER_ADAM;
  bool is_resource = strcmp(variable->op, "VarHandleOp") == 0;
  const char *kind = is_resource ? variable->op : "VariableV2";
  const char *name;
  Tensor *value;
  TRY(resource_name(arena, variable->attrs, variable->name, &name));
  TRY(variable_read(trainer->state, name, &value));
  Type type = type_of_tensor(value);
  tensor_release(value);
  Names inputs = {0};
  TRY(ARRAY_PUSH(arena, &inputs, variable->name));
  if (is_adam) {
    TRY(push_memory(trainer, kind, "mean", name, type, &inputs));
    TRY(push_memory(trainer, kind, "mean_square", name, type, &inputs));
    TRY(push_power(trainer, type.dtype, BETA1, count, &inputs));
    TRY(push_power(trainer, type.dtype, BETA2, count, &inputs));
  } else if (optimizer == OPTIMIZER_MOMENTUM) {
    TRY(push_memory(trainer, kind, "velocity", name, type, &inputs));
  }
  double rate = trainer->settings->rate;
  const double numbers[] = {rate > 0 ? rate : is_adam ? 0.001 : 0.01, BETA1, BETA2, EPSILON};
  for (int i = 0; i < (is_adam ? COUNT_OF(numbers) : 1); i++) {
    TRY(push_number(trainer, type.dtype, numbers[i], &inputs));
  }
  TRY(ARRAY_PUSH(arena, &inputs, gradient));
  TRY(optimizer == OPTIMIZER_MOMENTUM ? push_number(trainer, type.dtype, MOMENTUM, &inputs)
                                      : STATUS_OK);
  TRY(ARRAY_PUSH(arena, &inputs, ready));
  TRY(add_training_node(trainer->graph, OPS[optimizer] + (is_resource ? 0 : strlen("Resource")),
                        inputs.items, inputs.count, ATTRS(attr_type("T", type.dtype)), &name));
  return ARRAY_PUSH(arena, &trainer->targets, name);
}

static Status choose_variables(Trainer *trainer, const char *loss, bool *chosen) {
  const Graph *graph = trainer->graph;
  Names named = trainer->settings->variables;
  for (int i = 0; i < named.count; i++) {
    const GraphNode *node;
    TRY(find_named_node(&graph->body, named.items[i], "variable", &node));
    if (!declared_variable(graph, node)) {
      return status_invalid("'%s' is not a variable", named.items[i]);
    }
    chosen[declared_variable(graph, node)->id] = true;
  }
  if (named.count > 0) {
    return STATUS_OK;
  }
  const GraphNode *root = graph_find_node(&graph->body, tensor_name_parse(loss).node);
  for (int id = 0; id < graph->body.nodes.count; id++) {
    chosen[id] = !root || id == root->id; /* A loss inside a call may need any. */
  }
  TRY(graph_select_needs(graph, chosen));
  for (int id = 0; id < graph->body.nodes.count; id++) {
    const GraphNode *node = graph->body.nodes.items[id];
    const Attr *dtype = attrs_find_kind(node->attrs, "dtype", ATTR_TYPE);
    chosen[id] &= declared_variable(graph, node) == node && dtype &&
                  model_trains(session_model(trainer->owner), node->name, dtype->dtype);
  }
  return STATUS_OK;
}

Status add_optimizer(Trainer *trainer, const char *loss, Names *out_gradients) {
  Arena *arena = &trainer->arena;
  Graph *graph = trainer->graph;
  bool *chosen;
  TRY(ARENA_NEW(arena, &chosen, graph->body.nodes.count));
  TRY(choose_variables(trainer, loss, chosen));
  ARRAY_OF(RequestOperand) wrt = {0};
  RequestOperand operand;
  for (int id = 0; id < graph->body.nodes.count; id++) {
    if (chosen[id]) {
      TRY(request_operand_find(graph, graph->body.nodes.items[id]->name, &operand));
      TRY(ARRAY_PUSH(arena, &wrt, operand));
    }
  }
  if (wrt.count == 0) {
    return status_invalid("the loss '%s' depends on no variable that can be trained", loss);
  }
  const char *prefix;
  TRY(arena_format(arena, &prefix, "%s/gradient", trainer->loss));
  TRY(request_operand_find(graph, trainer->loss, &operand));
  TRY(request_node_add(graph,
                       &(RequestNode){OP_Gradient, prefix, {&operand, 1}, {wrt.items, wrt.count}}));
  Names controls = {0};
  for (int i = 0; i <= wrt.count; i++) {
    const char *control;
    TRY(i < wrt.count ? arena_format(arena, &control, "^%s/%d", prefix, i)
                      : arena_format(arena, &control, "^%s", trainer->loss));
    TRY(ARRAY_PUSH(arena, &controls, control));
    TRY(i < wrt.count ? ARRAY_PUSH(arena, out_gradients, control + 1) : STATUS_OK);
  }
  const char *ready;
  const char *count = NULL;
  TRY(add_training_node(graph, "NoOp", controls.items, controls.count, NO_ATTRS, &ready));
  TRY(arena_format(arena, &ready, "^%s", ready));
  TRY(trainer->settings->optimizer == OPTIMIZER_ADAM ? add_counter(trainer, &count) : STATUS_OK);
  for (int i = 0; i < wrt.count; i++) {
    const GraphNode *variable = graph_find_node(&graph->body, bytes_of_string(wrt.items[i].name));
    TRY(add_update(trainer, variable, out_gradients->items[i], count, ready));
  }
  return STATUS_OK;
}
