/* Checks a request for a gradient and appends its nodes. The names are checked first, so a refused
 * request leaves the graph as it was. */
#include "functions/graph/gradient_node.h"

#include "functions/graph/declared.h"
#include "functions/graph/node_name.h"
#include "functions/ops/op.h"

Status gradient_operand_find(const Graph *graph, const char *name, GradientOperand *out_operand) {
  Type type;
  TRY(graph_declared_type(graph, name, &type));
  *out_operand = (GradientOperand){name, type.dtype, type.dtype};
  const GraphNode *node = graph_find_node(&graph->body, tensor_name_parse(name).node);
  if (type.dtype == DTYPE_INVALID) {
    return status_error(CODE_UNIMPLEMENTED, "the type of '%s' is not known, as Whorl lacks op %s",
                        name, node ? node->op : "");
  }
  const Attr *held = node ? attrs_find(node->attrs, "dtype") : NULL;
  if (type.dtype == DTYPE_RESOURCE && held && held->kind == ATTR_TYPE && !held->is_list) {
    out_operand->value_dtype = held->dtype;
  }
  return STATUS_OK;
}

static bool is_differentiable(DType dtype) {
  return dtype_is_floating(dtype) || dtype_is_complex(dtype);
}

static Status check(const GradientNode *node) {
  if (node->of.count == 0 || node->wrt.count == 0) {
    return status_invalid("a gradient needs a tensor to differentiate, and one to do so by");
  }
  if (node->remat < 0) {
    return status_invalid("remat cannot be negative, but is %d", node->remat);
  }
  for (int i = 0; i < node->wrt.count; i++) {
    const GradientOperand *wrt = &node->wrt.items[i];
    if (!is_differentiable(wrt->value_dtype)) {
      return status_invalid("cannot differentiate with respect to '%s': it is %s, not floating",
                            wrt->name, dtype_name(wrt->value_dtype));
    }
  }
  for (int i = 0; i < node->seeds.count; i++) {
    const GradientOperand *seed = &node->seeds.items[i];
    const GradientOperand *of = &node->of.items[i];
    if (seed->dtype != of->dtype) {
      return status_invalid("the seed '%s' is %s, but '%s' is %s", seed->name,
                            dtype_name(seed->dtype), of->name, dtype_name(of->dtype));
    }
  }
  return STATUS_OK;
}

static Status name_outputs(const Graph *graph, const GradientNode *node, Arena *arena,
                           const char ***out_names) {
  TRY(node_name_check(node->prefix));
  TRY(ARENA_NEW(arena, out_names, node->wrt.count));
  for (int i = 0; i < node->wrt.count; i++) {
    const char **name = &(*out_names)[i];
    TRY(arena_format(arena, name, "%s/%d", node->prefix, i));
    if (graph_find_node(&graph->body, bytes_of_string(*name))) {
      return status_error(CODE_ALREADY_EXISTS,
                          "the graph already has a node '%s'; give the gradient another name",
                          *name);
    }
  }
  return STATUS_OK;
}

static Status list_operand_types(Arena *arena, const char *name, GradientOperands operands,
                                 bool of_values, Attr *out_attr) {
  DType *dtypes;
  TRY(ARENA_NEW(arena, &dtypes, operands.count));
  for (int i = 0; i < operands.count; i++) {
    dtypes[i] = of_values ? operands.items[i].value_dtype : operands.items[i].dtype;
  }
  *out_attr = attr_types(name, dtypes, operands.count);
  return STATUS_OK;
}

Status gradient_node_attrs(const GradientNode *node, Arena *arena, Attrs *out_attrs) {
  enum { ATTR_COUNT = 5 };
  TRY(check(node));
  Attr *attrs;
  TRY(ARENA_NEW(arena, &attrs, ATTR_COUNT));
  TRY(list_operand_types(arena, "Tof", node->of, false, &attrs[0]));
  TRY(list_operand_types(arena, "Twrt", node->wrt, false, &attrs[1]));
  TRY(list_operand_types(arena, "Tseeds", node->seeds, false, &attrs[2]));
  TRY(list_operand_types(arena, "Tout", node->wrt, true, &attrs[3]));
  attrs[4] = attr_int("remat", node->remat);
  *out_attrs = (Attrs){attrs, ATTR_COUNT};
  return STATUS_OK;
}

static void add_inputs(GraphNode *model, GradientOperands operands) {
  for (int i = 0; i < operands.count; i++) {
    model->inputs[model->input_count++] = operands.items[i].name;
  }
}

static Status add_gradient(Graph *graph, const GradientNode *node, Arena *arena,
                           GraphNode **out_node) {
  GraphNode model = {.op = op_name(OP_Gradient)};
  TRY(gradient_node_attrs(node, arena, &model.attrs));
  TRY(arena_format(arena, &model.name, "%s/gradients", node->prefix));
  TRY(graph_unique_name(graph, &graph->body, model.name, &model.name));
  TRY(ARENA_NEW(arena, &model.inputs, node->of.count + node->wrt.count + node->seeds.count));
  add_inputs(&model, node->of);
  add_inputs(&model, node->wrt);
  add_inputs(&model, node->seeds);
  return graph_add_node(graph, &graph->body, &model, out_node);
}

static Status add_nodes(Graph *graph, const GradientNode *node, Arena *arena) {
  const char **names;
  TRY(name_outputs(graph, node, arena, &names));
  GraphNode *gradient;
  TRY(add_gradient(graph, node, arena, &gradient));
  for (int i = 0; i < node->wrt.count; i++) {
    const char *input;
    TRY(arena_format(arena, &input, "%s:%d", gradient->name, i));
    GraphNode identity = {.name = names[i],
                          .op = "Identity",
                          .inputs = &input,
                          .input_count = 1,
                          .attrs = ATTRS(attr_type("T", node->wrt.items[i].value_dtype))};
    TRY(graph_add_node(graph, &graph->body, &identity, NULL));
  }
  return STATUS_OK;
}

Status gradient_node_add(Graph *graph, const GradientNode *node) {
  Arena scratch = {0};
  Status status = add_nodes(graph, node, &scratch);
  arena_free(&scratch);
  return status;
}
