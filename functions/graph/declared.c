#include "functions/graph/declared.h"

#include "functions/graph/generic.h"
#include "functions/graph/paths.h"
#include "functions/graph/summary.h"
#include "functions/support/nearest.h"

Status find_named_node(const GraphBody *body, const char *name, const char *role,
                       const GraphNode **out_node) {
  Bytes node = tensor_name_parse(name).node;
  *out_node = graph_find_node(body, node);
  if (*out_node) {
    return STATUS_OK;
  }
  Nearest nearest = nearest_begin(node);
  for (int id = 0; id < body->nodes.count; id++) {
    nearest_consider(&nearest, body->nodes.items[id]->name);
  }
  return nearest_note(status_error(CODE_NOT_FOUND, "the %s '%s' does not exist", role, name),
                      &nearest);
}

const GraphNode *declared_variable(const Graph *graph, const GraphNode *node) {
  enum { MOST_COPIES = 16 };
  for (int step = 0; node && step < MOST_COPIES; step++) {
    if (node_modern_op(node) == OP_VarHandleOp) {
      return strcmp(node->op, "TemporaryVariable") != 0 ? node : NULL;
    }
    const Attr *type = attrs_find_kind(node->attrs, "T", ATTR_TYPE);
    bool hands_on = strcmp(node->op, "Identity") == 0 && type && type->dtype == DTYPE_RESOURCE;
    node = hands_on ? graph_input_node(&graph->body, node, 0) : NULL;
  }
  return NULL;
}

Shape declared_shape(const Graph *graph, const char *op, Attrs attrs) {
  enum { LAST_PRODUCER_OF_VAGUE_PLACEHOLDERS = 21 };
  const Attr *attr = attrs_find_kind(attrs, "shape", ATTR_SHAPE);
  bool is_vague =
      strcmp(op, "Variable") == 0 ||
      (strcmp(op, "Placeholder") == 0 && graph->producer <= LAST_PRODUCER_OF_VAGUE_PLACEHOLDERS);
  return !attr || (is_vague && attr->shape->rank == 0) ? SHAPE_UNKNOWN : *attr->shape;
}

Status resource_name(Arena *arena, Attrs attrs, const char *node, const char **out_name) {
  const Attr *container = attrs_find_kind(attrs, "container", ATTR_STRING);
  const Attr *shared = attrs_find_kind(attrs, "shared_name", ATTR_STRING);
  const char *folder = container ? container->string.data : "";
  return arena_format(arena, out_name, "%s%s%s", folder, *folder ? "/" : "",
                      shared && shared->string.data[0] &&
                              !bytes_equal_string(shared->string, ANONYMOUS_NAME)
                          ? shared->string.data
                          : node);
}

/* Files that lack a type attribute leave it to the first input, so follow at most this many. */
enum { MOST_FOLLOWED = 64 };

static Status declared_type(Arena *arena, const Graph *graph, const char *name, int followed,
                            Type *type);

static Status no_such_output(const char *name, const GraphNode *node, int count) {
  return status_invalid("there is no tensor '%s': '%s' has %d output%s", name, node->name, count,
                        count == 1 ? "" : "s");
}

static Status type_of_call(Arena *arena, const GraphFunction *function, const GraphNode *node,
                           const char *name, Type *type) {
  DTypeArray dtypes = {0};
  TRY(result_dtypes(arena, function, node->attrs, &dtypes));
  int index = tensor_name_parse(name).index;
  if (index >= dtypes.count) {
    return no_such_output(name, node, dtypes.count);
  }
  type->dtype = dtypes.items[index];
  return STATUS_OK;
}

/* Binds with all that the inputs tell, for a node whose own attributes are not enough. */
static Status bind_by_inputs(Arena *arena, const Graph *graph, const GraphNode *node, int followed,
                             Attrs *out_attrs) {
  DType *dtypes;
  TRY(ARENA_NEW(arena, &dtypes, (size_t)node->input_count + 1));
  int count = 0;
  for (; count < node->input_count && node->inputs[count][0] != '^'; count++) {
    Type type;
    /* Only the first input is followed far, which keeps the search from branching. */
    int distance = count == 0 ? followed + 1 : MOST_FOLLOWED;
    TRY(declared_type(arena, graph, node->inputs[count], distance, &type));
    dtypes[count] = type.dtype;
  }
  return op_bind(arena, op_find(node->op), node->attrs, dtypes, count, out_attrs);
}

/* A node that does not bind is no error here: that shows, with its context, if it is needed. */
static Status excuse(Status status, bool *out_bound) {
  *out_bound = status == STATUS_OK;
  if (status_code(status) == CODE_RESOURCE_EXHAUSTED) {
    return status;
  }
  status_free(status);
  return STATUS_OK;
}

static Status declared_type(Arena *arena, const Graph *graph, const char *name, int followed,
                            Type *type) {
  *type = type_unknown_shape(DTYPE_INVALID);
  NodePath path;
  TRY(graph_find_path(graph, name, &path)
          ? STATUS_OK
          : find_named_node(&graph->body, name, "tensor", &path.node));
  const GraphNode *node = path.node;
  const OpDefinition *definition = op_find(node->op);
  if (!definition) {
    const GraphFunction *function = graph_find_function(graph, node->op);
    return function ? type_of_call(arena, function, node, name, type) : STATUS_OK;
  }
  Attrs attrs;
  bool bound;
  TRY(excuse(op_bind(arena, definition, node->attrs, NULL, 0, &attrs), &bound));
  if (!bound && path.depth == 0 && followed < MOST_FOLLOWED) {
    TRY(excuse(bind_by_inputs(arena, graph, node, followed, &attrs), &bound));
  }
  if (!bound) {
    return STATUS_OK;
  }
  int index = tensor_name_parse(name).index;
  int count = arguments_length(definition->outputs, attrs);
  if (index >= count) {
    return no_such_output(name, node, count);
  }
  type->dtype = arguments_dtype(definition->outputs, attrs, index);
  Op op = definition->op;
  if (op == OP_Placeholder || op == OP_PlaceholderV2 || op == OP_PlaceholderWithDefault) {
    type->shape = declared_shape(graph, node->op, attrs);
  }
  return STATUS_OK;
}

Status graph_declared_type(const Graph *graph, const char *name, Type *out_type) {
  Arena arena = {0};
  Status status = declared_type(&arena, graph, name, 0, out_type);
  arena_free(&arena);
  return status;
}

/* The type at which the first node that says so takes a tensor. */
static Status type_by_consumers(Arena *arena, const Graph *graph, TensorName name, DType *dtype) {
  for (int id = 0; *dtype == DTYPE_INVALID && id < graph->body.nodes.count; id++) {
    const GraphNode *node = graph->body.nodes.items[id];
    for (int i = 0; i < node->input_count; i++) {
      TensorName input = tensor_name_parse(node->inputs[i]);
      if (input.is_control || input.index != name.index || !bytes_equal(input.node, name.node) ||
          !op_find(node->op)) {
        continue;
      }
      Attrs attrs;
      bool bound;
      Arguments inputs = op_find(node->op)->inputs;
      TRY(excuse(op_bind(arena, op_find(node->op), node->attrs, NULL, 0, &attrs), &bound));
      *dtype =
          bound && i < arguments_length(inputs, attrs) ? arguments_dtype(inputs, attrs, i) : *dtype;
    }
  }
  return STATUS_OK;
}

static const Attr *list_with_item(const GraphNode *node, const char *name, AttrKind kind,
                                  int index) {
  const Attr *list = attrs_find(node->attrs, name);
  return list && list->kind == kind && list->is_list && index < list->count ? list : NULL;
}

Status graph_likely_type(const Graph *graph, const char *name, Type *out_type) {
  TRY(graph_declared_type(graph, name, out_type));
  NodePath path;
  graph_find_path(graph, name, &path);
  const GraphNode *variable = path.depth == 0 ? declared_variable(graph, path.node) : NULL;
  const Attr *held = variable ? attrs_find_kind(variable->attrs, "dtype", ATTR_TYPE) : NULL;
  if (held) {
    *out_type = (Type){held->dtype, declared_shape(graph, variable->op, variable->attrs)};
    return STATUS_OK;
  }
  static const char *const SHAPES[] = {"_output_shapes", "output_shapes"};
  static const char *const TYPES[] = {"output_types", "component_types"};
  TensorName parts = tensor_name_parse(name);
  for (int i = 0; i < COUNT_OF(SHAPES); i++) {
    const Attr *shapes = list_with_item(path.node, SHAPES[i], ATTR_SHAPE, parts.index);
    const Attr *types = list_with_item(path.node, TYPES[i], ATTR_TYPE, parts.index);
    if (shapes && out_type->shape.rank == UNKNOWN && node_modern_op(path.node) != OP_Placeholder) {
      out_type->shape = shapes->shapes[parts.index];
    }
    if (types && out_type->dtype == DTYPE_INVALID) {
      out_type->dtype = types->dtypes[parts.index];
    }
  }
  Arena arena = {0};
  Status status = type_by_consumers(&arena, graph, parts, &out_type->dtype);
  arena_free(&arena);
  return status;
}
