/* Checks a request and appends its nodes. The names are checked first, so a refused request leaves
 * the graph as it was. */
#include "functions/graph/request_node.h"

#include "functions/graph/declared.h"
#include "functions/graph/node_name.h"
#include "functions/ops/families/state/list_shapes.h"

bool graph_node_is_request(const GraphNode *node) {
  const OpDefinition *definition = node->op[0] == '_' ? op_find(node->op) : NULL;
  return definition && op_has(definition->op, TRANSFORMS);
}

Status request_operand_find(const Graph *graph, const char *name, RequestOperand *out_operand) {
  Type type;
  TRY(graph_declared_type(graph, name, &type));
  *out_operand = (RequestOperand){name, type.dtype, type.dtype, type.shape};
  const GraphNode *node = graph_find_node(&graph->body, tensor_name_parse(name).node);
  if (type.dtype == DTYPE_INVALID) {
    return status_error(CODE_UNIMPLEMENTED, "the type of '%s' is not known, as Whorl lacks op %s",
                        name, node ? node->op : "");
  }
  node = declared_variable(graph, node) ? declared_variable(graph, node) : node;
  const Attr *held = node ? attrs_find(node->attrs, "dtype") : NULL;
  if (type.dtype == DTYPE_RESOURCE && held && held->kind == ATTR_TYPE && !held->is_list) {
    out_operand->value_dtype = held->dtype;
    out_operand->shape = SHAPE_UNKNOWN;
  }
  return STATUS_OK;
}

/* A gradient leads from `of` to `wrt`, and the others the opposite way. */
static RequestOperands seeded_operands(const RequestNode *node) {
  return node->op == OP_Gradient ? node->of : node->wrt;
}

/* What each output is like. A Jacobian has one for each `of` and `wrt`. */
static Status find_answered(const RequestNode *node, Arena *arena, RequestOperands *out_operands) {
  *out_operands = node->op == OP_Gradient ? node->wrt : node->of;
  if (node->op == OP_Jacobian) {
    RequestOperand *blocks;
    TRY(ARENA_NEW(arena, &blocks, (size_t)node->of.count * (size_t)node->wrt.count));
    *out_operands = (RequestOperands){blocks, node->of.count * node->wrt.count};
    for (int k = 0; k < out_operands->count; k++) {
      blocks[k] = node->of.items[k / node->wrt.count];
    }
  }
  return STATUS_OK;
}

static Status check_batch(const RequestNode *node) {
  if (node->of.count == 0 || node->wrt.count == 0) {
    return status_invalid("a batch needs a tensor to compute, and one to vary");
  }
  for (int i = 0; i < node->of.count + node->wrt.count; i++) {
    const RequestOperand *operand =
        i < node->of.count ? &node->of.items[i] : &node->wrt.items[i - node->of.count];
    if (operand->dtype == DTYPE_RESOURCE || operand->dtype == DTYPE_VARIANT) {
      return status_invalid(
          "cannot make a batch of '%s': it is a %s, not a tensor of numbers or strings",
          operand->name, dtype_name(operand->dtype));
    }
  }
  return STATUS_OK;
}

static Status check_jacobian(const RequestNode *node) {
  enum { MOST_BLOCKS = 1 << 16 };
  for (int i = 0; i < node->of.count + node->wrt.count; i++) {
    const RequestOperand *operand =
        i < node->of.count ? &node->of.items[i] : &node->wrt.items[i - node->of.count];
    DType dtype = i < node->of.count ? operand->dtype : operand->value_dtype;
    if (!dtype_is_floating(dtype)) {
      return status_invalid("a Jacobian relates real floating tensors, but '%s' is %s",
                            operand->name, dtype_name(dtype));
    }
  }
  if (*attrs_string(node->options, "mode") == '?') {
    return status_invalid("a Jacobian's mode must be one of the WHORL_MODE_ constants");
  }
  if ((int64_t)node->of.count * node->wrt.count > MOST_BLOCKS) {
    return status_invalid("a Jacobian may have at most %d blocks", MOST_BLOCKS);
  }
  return STATUS_OK;
}

static Status check(const RequestNode *node) {
  TRY(node->op == OP_Batch      ? check_batch(node)
      : node->op == OP_Jacobian ? check_jacobian(node)
                                : STATUS_OK);
  if (node->of.count == 0 || node->wrt.count == 0) {
    return status_invalid("a gradient needs a tensor to differentiate, and one to do so by");
  }
  for (int i = 0; i < node->options.count; i++) {
    const Attr *option = &node->options.items[i];
    if (option->kind == ATTR_INT && option->integer < 0) {
      return status_invalid("%s cannot be negative, but is %lld", option->name,
                            (long long)option->integer);
    }
  }
  for (int i = 0; node->op != OP_Batch && i < node->wrt.count; i++) {
    const RequestOperand *wrt = &node->wrt.items[i];
    if (!dtype_is_floating(wrt->value_dtype) && !dtype_is_complex(wrt->value_dtype)) {
      return status_invalid("cannot differentiate with respect to '%s': it is %s, not floating",
                            wrt->name, dtype_name(wrt->value_dtype));
    }
  }
  for (int i = 0; i < node->seeds.count; i++) {
    const RequestOperand *seed = &node->seeds.items[i];
    const RequestOperand *seeded = &seeded_operands(node).items[i];
    if (seed->dtype != seeded->value_dtype) {
      return status_invalid("the %s '%s' is %s, but '%s' is %s",
                            node->op == OP_Tangent ? "tangent"
                            : node->op == OP_Batch ? "batch"
                                                   : "seed",
                            seed->name, dtype_name(seed->dtype), seeded->name,
                            dtype_name(seeded->value_dtype));
    }
  }
  return STATUS_OK;
}

static Status list_operand_types(Arena *arena, const char *name, RequestOperands operands,
                                 bool of_values, Attr *out_attr) {
  DType *dtypes;
  TRY(ARENA_NEW(arena, &dtypes, operands.count));
  for (int i = 0; i < operands.count; i++) {
    dtypes[i] = of_values ? operands.items[i].value_dtype : operands.items[i].dtype;
  }
  *out_attr = attr_types(name, dtypes, operands.count);
  return STATUS_OK;
}

Status request_node_attrs(const RequestNode *node, Arena *arena, Attrs *out_attrs) {
  enum { TYPE_LISTS = 4 };
  TRY(check(node));
  Attr *attrs;
  TRY(ARENA_NEW(arena, &attrs, TYPE_LISTS + node->options.count));
  TRY(list_operand_types(arena, "Tof", node->of, false, &attrs[0]));
  TRY(list_operand_types(arena, "Twrt", node->wrt, false, &attrs[1]));
  TRY(list_operand_types(arena, "Tseeds", node->seeds, false, &attrs[2]));
  RequestOperands answered;
  TRY(find_answered(node, arena, &answered));
  TRY(list_operand_types(arena, "Tout", answered, true, &attrs[3]));
  for (int i = 0; i < node->options.count; i++) {
    attrs[TYPE_LISTS + i] = node->options.items[i];
  }
  *out_attrs = (Attrs){attrs, TYPE_LISTS + node->options.count};
  return STATUS_OK;
}

/* New tensors called PREFIX/INFIX0, PREFIX/INFIX1..., like the values of `models`. With `columns`
 * above 0 they have two numbers, as in PREFIX/0/1. */
static Status name_like(const Graph *graph, const char *prefix, const char *infix, int columns,
                        RequestOperands models, Arena *arena, RequestOperands *out_named) {
  RequestOperand *named;
  TRY(ARENA_COPY(arena, &named, models.items, models.count));
  for (int i = 0; i < models.count; i++) {
    named[i].dtype = named[i].value_dtype;
    TRY(columns > 0
            ? arena_format(arena, &named[i].name, "%s/%d/%d", prefix, i / columns, i % columns)
            : arena_format(arena, &named[i].name, "%s/%s%d", prefix, infix, i));
    if (graph_find_node(&graph->body, bytes_of_string(named[i].name))) {
      return status_error(CODE_ALREADY_EXISTS,
                          "the graph already has a node '%s'; give the gradient another name",
                          named[i].name);
    }
  }
  *out_named = (RequestOperands){named, models.count};
  return STATUS_OK;
}

static Status add_placeholders(Graph *graph, RequestOperands operands, bool are_batches) {
  for (int i = 0; i < operands.count; i++) {
    const RequestOperand *operand = &operands.items[i];
    Shape shape = operand->shape;
    TRY(are_batches ? shape_of_stack(UNKNOWN, &operand->shape, &shape) : STATUS_OK);
    GraphNode placeholder = {
        .name = operand->name,
        .op = op_name(OP_Placeholder),
        .attrs = ATTRS(attr_type("dtype", operand->dtype), attr_shape("shape", &shape))};
    TRY(graph_add_node(graph, &graph->body, &placeholder, NULL));
  }
  return STATUS_OK;
}

static Status add_request(Graph *graph, const RequestNode *node, Attrs attrs, Arena *arena,
                          GraphNode **out_node) {
  GraphNode model = {.op = op_name(node->op), .attrs = attrs};
  TRY(arena_format(arena, &model.name, "%s/%s", node->prefix,
                   op_definition(node->op)->outputs.items[0].name));
  TRY(graph_unique_name(graph, &graph->body, model.name, &model.name));
  TRY(ARENA_NEW(arena, &model.inputs, node->of.count + node->wrt.count + node->seeds.count));
  const RequestOperands runs[] = {node->of, node->wrt, node->seeds};
  for (int run = 0; run < COUNT_OF(runs); run++) {
    for (int i = 0; i < runs[run].count; i++) {
      model.inputs[model.input_count++] = runs[run].items[i].name;
    }
  }
  return graph_add_node(graph, &graph->body, &model, out_node);
}

static Status add_nodes(Graph *graph, RequestNode node, Arena *arena) {
  RequestOperands outputs;
  Attrs attrs;
  bool lacks_seeds = (node.op == OP_Tangent || node.op == OP_Batch) && node.seeds.count == 0;
  TRY(node_name_check(node.prefix));
  TRY(check(&node));
  TRY(find_answered(&node, arena, &outputs));
  TRY(name_like(graph, node.prefix, "", node.op == OP_Jacobian ? node.wrt.count : 0, outputs, arena,
                &outputs));
  TRY(lacks_seeds ? name_like(graph, node.prefix, "in/", 0, node.wrt, arena, &node.seeds)
                  : STATUS_OK);
  TRY(request_node_attrs(&node, arena, &attrs));
  TRY(lacks_seeds ? add_placeholders(graph, node.seeds, node.op == OP_Batch) : STATUS_OK);
  GraphNode *request;
  TRY(add_request(graph, &node, attrs, arena, &request));
  for (int i = 0; i < outputs.count; i++) {
    const char *input;
    TRY(arena_format(arena, &input, "%s:%d", request->name, i));
    GraphNode identity = {.name = outputs.items[i].name,
                          .op = op_name(OP_Identity),
                          .inputs = &input,
                          .input_count = 1,
                          .attrs = ATTRS(attr_type("T", outputs.items[i].dtype))};
    TRY(graph_add_node(graph, &graph->body, &identity, NULL));
  }
  return STATUS_OK;
}

Status request_node_add(Graph *graph, const RequestNode *node) {
  Arena scratch = {0};
  Status status = add_nodes(graph, *node, &scratch);
  arena_free(&scratch);
  return status;
}
