/* Puts placeholders and constants in the place of the tensors that a signature names. */
#include "compat/cut.h"

#include <stdlib.h>

#include "compat/export.h"
#include "functions/graph/declared.h"
#include "functions/graph/paths.h"
#include "functions/graph/summary.h"
#include "functions/graph/types.h"

typedef struct {
  Graph *graph;
  CutPoints roots; /* The outputs, and then the targets. */
  int output_count;
} Cutter;

Status graph_select_for(Graph *graph, CutPoints roots, bool **out_selected) {
  TRY(ARENA_NEW(&graph->arena, out_selected, graph->body.nodes.count + 1));
  memset(*out_selected, roots.count == 0, (size_t)graph->body.nodes.count);
  for (int i = 0; i < roots.count; i++) {
    const GraphNode *node;
    TRY(find_named_node(&graph->body, roots.items[i].name, "output", &node));
    (*out_selected)[node->id] = true;
  }
  return graph_select_needs(graph, *out_selected);
}

/* Appends the points under the names of nodes of `graph`, which is a copy of `source`. */
static Status open_points(Graph *graph, const Graph *source, CutPoints given, CutPoints *points) {
  for (int i = 0; i < given.count; i++) {
    CutPoint point = given.items[i];
    TRY(arena_string(&graph->arena, bytes_of_string(point.name), &point.name));
    TRY(point.key ? arena_string(&graph->arena, bytes_of_string(point.key), &point.key)
                  : STATUS_OK);
    TRY(graph_spell_path(&graph->arena, source, &point.name));
    TRY(graph_open_path(graph, point.name));
    TRY(ARRAY_PUSH(&graph->arena, points, point));
  }
  return STATUS_OK;
}

static GraphNode *node_of(const Graph *graph, const char *name) {
  return graph_find_node(&graph->body, tensor_name_parse(name).node);
}

static bool is_same_tensor(const char *a, const char *b) {
  TensorName first = tensor_name_parse(a);
  TensorName second = tensor_name_parse(b);
  return !first.is_control && first.index == second.index && bytes_equal(first.node, second.node);
}

static Status infer_shape(const Graph *graph, const char *name, Shape *shape) {
  GraphTypes *types;
  Inferred inferred;
  TRY(graph_types_create(graph, &types));
  Status status = graph_types_of_node(types, node_of(graph, name), &inferred);
  int index = tensor_name_parse(name).index;
  if (!status && index < inferred.node->output_count) {
    *shape = inferred.node->types[index].shape;
  }
  graph_types_free(types);
  return status;
}

static Status find_type(const Graph *graph, const char *name, Type *out_type) {
  TRY(graph_likely_type(graph, name, out_type));
  if (out_type->dtype == DTYPE_INVALID) {
    return status_error(CODE_UNIMPLEMENTED,
                        "nothing tells the type of '%s', as Whorl lacks the op %s", name,
                        node_of(graph, name)->op);
  }
  if (out_type->dtype == DTYPE_RESOURCE || out_type->dtype == DTYPE_VARIANT) {
    return status_invalid("'%s' is a handle or a list, and a signature holds only plain tensors",
                          name);
  }
  bool is_vague =
      out_type->shape.rank == UNKNOWN && !declared_variable(graph, node_of(graph, name));
  return is_vague ? infer_shape(graph, name, &out_type->shape) : STATUS_OK;
}

static Status redirect_users(Cutter *cutter, const char *old, const char *new) {
  const GraphBody *body = &cutter->graph->body;
  for (int id = 0; id < body->nodes.count; id++) {
    GraphNode *node = body->nodes.items[id];
    for (int i = 0; i < node->input_count; i++) {
      TRY(is_same_tensor(node->inputs[i], old) ? graph_set_input(cutter->graph, node, i, new)
                                               : STATUS_OK);
    }
  }
  for (int i = 0; i < cutter->output_count; i++) {
    CutPoint *output = &cutter->roots.items[i];
    output->name = is_same_tensor(output->name, old) ? new : output->name;
  }
  return STATUS_OK;
}

static Status redirect_variable(Cutter *cutter, const GraphNode *variable, const char *value) {
  const char *last;
  TRY(graph_thread_variable(cutter->graph, cutter->roots, variable, value, &last));
  for (int i = 0; i < cutter->output_count; i++) {
    CutPoint *output = &cutter->roots.items[i];
    output->name =
        declared_variable(cutter->graph, node_of(cutter->graph, output->name)) == variable
            ? last
            : output->name;
  }
  return STATUS_OK;
}

static Status add_beside(Graph *graph, const GraphNode *node, GraphNode model,
                         const char **out_name) {
  TRY(arena_format(&graph->arena, out_name, "%s/%s", node->name, model.op));
  TRY(graph_unique_name(graph, &graph->body, *out_name, out_name));
  model.name = *out_name;
  return graph_add_node(graph, &graph->body, &model, NULL);
}

/* Puts `model` in the place of a tensor, under the same name if that is all that its node gives. */
static Status replace_tensor(Cutter *cutter, GraphNode model, const char **name) {
  Graph *graph = cutter->graph;
  GraphNode *node = node_of(graph, *name);
  const GraphNode *variable = declared_variable(graph, node);
  const OpDefinition *definition = op_find(node->op);
  const ArgumentDefinition *output =
      definition && definition->outputs.count == 1 ? definition->outputs.items : NULL;
  if (!variable && output && output->count_attr < 0 &&
      (output->type_attr < 0 || !definition->attrs[output->type_attr].is_list)) {
    return graph_replace_node(graph, node, &model);
  }
  const char *old = *name;
  TRY(add_beside(graph, node, model, name));
  return variable ? redirect_variable(cutter, variable, *name) : redirect_users(cutter, old, *name);
}

static Status fix_tensor(Cutter *cutter, CutPoint point) {
  Type type;
  TRY(find_type(cutter->graph, point.name, &type));
  if (type.dtype != point.value->dtype || !shape_compatible(&type.shape, &point.value->shape)) {
    return status_invalid("'%s' is %s%s, but it is set to %s%s", point.name, dtype_name(type.dtype),
                          shape_text(&type.shape).text, dtype_name(point.value->dtype),
                          shape_text(&point.value->shape).text);
  }
  Attrs attrs = ATTRS(attr_type("dtype", type.dtype), attr_tensor("value", point.value),
                      attr_bool(FIXED_MARK, true));
  return replace_tensor(cutter, (GraphNode){.op = "Const", .attrs = attrs}, &point.name);
}

/* A variable that is only an output is simply read. */
static Status read_handles(Cutter *cutter) {
  for (int i = 0; i < cutter->output_count; i++) {
    const char **name = &cutter->roots.items[i].name;
    const GraphNode *variable = declared_variable(cutter->graph, node_of(cutter->graph, *name));
    const Attr *dtype = variable ? attrs_find(variable->attrs, "dtype") : NULL;
    if (dtype && strcmp(variable->op, "VarHandleOp") == 0) {
      const char *input = variable->name;
      GraphNode read = {
          .op = "ReadVariableOp", .inputs = &input, .input_count = 1, .attrs = {dtype, 1}};
      TRY(add_beside(cutter->graph, variable, read, name));
    }
  }
  return STATUS_OK;
}

static int compare_keys(const void *left, const void *right) {
  return strcmp(((const SignatureTensor *)left)->key, ((const SignatureTensor *)right)->key);
}

static Status describe_points(Graph *graph, const CutPoint *points, int count,
                              SignatureTensors *out_tensors) {
  SignatureTensor *tensors;
  TRY(ARENA_NEW(&graph->arena, &tensors, count + 1));
  for (int i = 0; i < count; i++) {
    Type type;
    TRY(find_type(graph, points[i].name, &type));
    tensors[i] = (SignatureTensor){points[i].key, points[i].name, type.dtype, type.shape};
  }
  qsort(tensors, (size_t)count, sizeof *tensors, compare_keys);
  for (int i = 1; i < count; i++) {
    if (strcmp(tensors[i - 1].key, tensors[i].key) == 0) {
      return status_invalid("the key '%s' is given twice", tensors[i].key);
    }
  }
  *out_tensors = (SignatureTensors){tensors, count};
  return STATUS_OK;
}

/* All types are found first, since a cut hides what lay above it. */
static Status make_placeholders(Cutter *cutter, CutPoints inputs) {
  Type *types;
  TRY(ARENA_NEW(&cutter->graph->arena, &types, inputs.count));
  for (int i = 0; i < inputs.count; i++) {
    TRY(find_type(cutter->graph, inputs.items[i].name, &types[i]));
  }
  for (int i = 0; i < inputs.count; i++) {
    Attrs attrs = ATTRS(attr_type("dtype", types[i].dtype), attr_shape("shape", &types[i].shape));
    TRY(replace_tensor(cutter, (GraphNode){.op = "Placeholder", .attrs = attrs},
                       &inputs.items[i].name));
  }
  return STATUS_OK;
}

static bool is_listed(CutPoints points, CutPoint point) {
  for (int i = 0; i < points.count; i++) {
    const CutPoint *other = &points.items[i];
    if (is_same_tensor(other->name, point.name) ||
        (other->key && point.key && strcmp(other->key, point.key) == 0)) {
      return true;
    }
  }
  return false;
}

static Status check_distinct(CutPoints inputs, CutPoints fixed) {
  for (int i = 0; i < inputs.count + fixed.count; i++) {
    CutPoint point = {.name = i < inputs.count ? inputs.items[i].name
                                               : fixed.items[i - inputs.count].name};
    if (is_listed((CutPoints){inputs.items, i < inputs.count ? i : inputs.count}, point) ||
        is_listed((CutPoints){fixed.items, i - inputs.count}, point)) {
      return status_invalid("'%s' is given twice as an input or a fixed tensor", point.name);
    }
  }
  return STATUS_OK;
}

static Status add_needed_inputs(Cutter *cutter, CutPoints optional, CutPoints fixed,
                                CutPoints *inputs) {
  bool *needed;
  int first = inputs->count;
  TRY(graph_select_for(cutter->graph, cutter->roots, &needed));
  for (int i = 0; i < optional.count; i++) {
    CutPoint point = optional.items[i];
    const GraphNode *node = node_of(cutter->graph, point.name);
    if (node && needed[node->id] && !is_listed(*inputs, point) && !is_listed(fixed, point)) {
      TRY(ARRAY_PUSH(&cutter->graph->arena, inputs, point));
    }
  }
  return inputs->count > first
             ? make_placeholders(cutter, (CutPoints){inputs->items + first, inputs->count - first})
             : STATUS_OK;
}

static Status find_table_initializers(const Cutter *cutter, CutGraph *cut) {
  Graph *graph = cutter->graph;
  bool *needed;
  TRY(graph_select_for(graph, cutter->roots, &needed));
  TRY(ARENA_NEW(&graph->arena, &cut->table_initializers, graph->body.nodes.count));
  for (int id = 0; id < graph->body.nodes.count; id++) {
    const GraphNode *node = graph->body.nodes.items[id];
    const GraphNode *table = graph_input_node(&graph->body, node, 0);
    Op op = node_modern_op(node);
    if ((op == OP_InitializeTableV2 || op == OP_InitializeTableFromTextFileV2 ||
         op == OP_LookupTableImportV2) &&
        node_modern_op(table) == OP_HashTableV2 && needed[table->id]) {
      cut->table_initializers[cut->table_initializer_count++] = node->name;
    }
  }
  return STATUS_OK;
}

static Status describe_cut(const Cutter *cutter, CutPoints inputs, CutGraph *cut) {
  Graph *graph = cutter->graph;
  TRY(describe_points(graph, inputs.items, inputs.count, &cut->signature.inputs));
  TRY(describe_points(graph, cutter->roots.items, cutter->output_count, &cut->signature.outputs));
  TRY(ARENA_NEW(&graph->arena, &cut->targets, cutter->roots.count));
  for (int i = cutter->output_count; i < cutter->roots.count; i++) {
    cut->targets[cut->target_count++] = cutter->roots.items[i].name;
  }
  return find_table_initializers(cutter, cut);
}

Status graph_cut(Arena *arena, const Graph *source, const Cut *cut, CutGraph *out_cut) {
  *out_cut = (CutGraph){0};
  TRY(graph_copy(arena, source, &out_cut->graph));
  Graph *graph = out_cut->graph;
  Cutter cutter = {graph, .output_count = cut->outputs.count};
  CutPoints inputs = {0}, optional = {0}, fixed = {0};
  TRY(arena_string(&graph->arena, bytes_of_string(cut->key), &out_cut->signature.key));
  TRY(open_points(graph, source, cut->outputs, &cutter.roots));
  TRY(open_points(graph, source, cut->targets, &cutter.roots));
  TRY(open_points(graph, source, cut->inputs, &inputs));
  TRY(open_points(graph, source, cut->optional_inputs, &optional));
  TRY(open_points(graph, source, cut->fixed, &fixed));
  TRY(check_distinct(inputs, fixed));
  for (int i = 0; i < fixed.count; i++) {
    TRY(fix_tensor(&cutter, fixed.items[i]));
  }
  TRY(make_placeholders(&cutter, inputs));
  TRY(add_needed_inputs(&cutter, optional, fixed, &inputs));
  TRY(read_handles(&cutter));
  return describe_cut(&cutter, inputs, out_cut);
}
