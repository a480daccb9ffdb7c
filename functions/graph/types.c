/* The inferred nodes all stand in one function that is never finished or run.
 *
 * An ordinary op is built there as it would be in a program. Control flow, v1 primitives and ops on
 * references have no shape rules, so they get an opaque node with the types that their attributes
 * and inputs imply. A value that comes round a back edge has an unknown shape. */
#include "functions/graph/types.h"

#include <stdio.h>

#include "functions/build/builder.h"
#include "functions/cause/explain.h"
#include "functions/graph/declared.h"
#include "functions/graph/generic.h"

typedef struct {
  Inferred inferred; /* Its node is NULL until it is known. */
  bool is_pending;   /* Its inputs are being inferred, so an edge to it is a back edge. */
  int next_input;
} Memo;

struct GraphTypes {
  const Graph *graph;
  Library *library;
  Builder builder;
  ARRAY_OF(Memo) memos; /* By node id. */
  ARRAY_OF(const GraphNode *) stack;
  bool is_lenient; /* Failures will be dropped, so they are not worth explaining. */
};

Status graph_types_create(const Graph *graph, GraphTypes **out_graph_types) {
  GraphTypes *graph_types;
  TRY(HEAP_NEW(&graph_types, 1));
  graph_types->graph = graph;
  Status status = library_create(&graph_types->library);
  if (!status) {
    builder_begin(&graph_types->builder, graph_types->library, "types");
    status = builder_take_status(&graph_types->builder);
  }
  if (status) {
    graph_types_free(graph_types);
    return status;
  }
  *out_graph_types = graph_types;
  return STATUS_OK;
}

void graph_types_free(GraphTypes *graph_types) {
  if (graph_types) {
    library_free(graph_types->library);
    memory_free(graph_types);
  }
}

Status graph_types_opaque(GraphTypes *graph_types, const Type *types, int count,
                          const Node **out_node) {
  *out_node = build_typed(&graph_types->builder, OP_Unknown, NO_VALUES, types, count);
  return builder_take_status(&graph_types->builder);
}

Status graph_types_name_next(GraphTypes *graph_types, const char *name, const char *op,
                             const char *location) {
  Arena *arena = &graph_types->library->arena;
  GraphNode model = {.location = location};
  TRY(arena_string(arena, bytes_of_string(name), &model.name));
  TRY(arena_string(arena, bytes_of_string(op), &model.op));
  Origin origin = {.name = model.name};
  TRY(ARENA_COPY(arena, &origin.source, &model, 1));
  return ARENA_COPY(arena, &graph_types->builder.origin, &origin, 1);
}

Status graph_types_link(GraphTypes *graph_types, const Node *opaque, Values sources) {
  Node *node = graph_types->builder.function->nodes.items[opaque->id];
  TRY(ARENA_COPY(&graph_types->library->arena, &node->inputs, sources.items, sources.count));
  node->input_count = sources.count;
  return STATUS_OK;
}

static Status value_of_dtype(GraphTypes *graph_types, DType dtype, Value *out_value) {
  Type type = type_unknown_shape(dtype);
  const Node *node;
  TRY(graph_types_opaque(graph_types, &type, 1, &node));
  *out_value = node_output(node, 0);
  return STATUS_OK;
}

static Status join_inputs(Arena *arena, Values inputs, Type *out_type) {
  *out_type = *value_type(inputs.items[0]);
  for (int i = 1; i < inputs.count; i++) {
    TRY(type_join(arena, out_type, value_type(inputs.items[i]), out_type));
  }
  return STATUS_OK;
}

/* Refines the outputs of an op that has no shape rule. */
static Status refine_declared(GraphTypes *graph_types, const Inferred *inferred, Values inputs,
                              Type *types, int count) {
  const OpDefinition *definition = inferred->definition;
  const Attr *shapes = attrs_find(inferred->attrs, "output_shapes");
  for (int i = 0; shapes && shapes->count == count && i < count; i++) {
    types[i].shape = shapes->shapes[i];
  }
  const Attr *shape = attrs_find(inferred->attrs, "shape");
  if (shape && count == 1) {
    types[0].shape = *shape->shape;
  }
  if (inputs.count == 0 || count == 0) {
    return STATUS_OK;
  }
  switch (definition->op) {
  case OP_Merge:
  case OP_RefMerge:
    types[1].shape = SHAPE_SCALAR;
    return join_inputs(&graph_types->library->arena, inputs, &types[0]);
  case OP_Enter:
  case OP_RefEnter:
    if (attrs_bool(inferred->attrs, "is_constant") || types[0].dtype == DTYPE_RESOURCE) {
      types[0] = *value_type(inputs.items[0]);
    }
    return STATUS_OK;
  case OP_Switch:
  case OP_RefSwitch:
  case OP__SwitchN:
  case OP_Exit:
  case OP_NextIteration:
  case OP_DestroyTemporaryVariable:
    for (int i = 0; i < count; i++) {
      types[i] = *value_type(inputs.items[0]);
    }
    return STATUS_OK;
  case OP_LoopCond:
  case OP_IsVariableInitialized:
  case OP_CountUpTo:
    types[0].shape = SHAPE_SCALAR;
    return STATUS_OK;
  case OP_Assign:
    types[0] = *value_type(inputs.items[1]);
    return STATUS_OK;
  default:
    if (definition->outputs.items[0].is_reference &&
        types[0].dtype == value_dtype(inputs.items[0])) {
      types[0] = *value_type(inputs.items[0]);
    }
    return STATUS_OK;
  }
}

/* Gives a node whose attributes are bound the outputs that they declare. */
static Status declare_outputs(GraphTypes *graph_types, Values inputs, Inferred *inferred) {
  Arguments outputs = inferred->definition->outputs;
  int count = arguments_length(outputs, inferred->attrs);
  Type *types;
  TRY(HEAP_NEW(&types, count));
  for (int i = 0; i < count; i++) {
    types[i] = type_unknown_shape(arguments_dtype(outputs, inferred->attrs, i));
  }
  Status status = refine_declared(graph_types, inferred, inputs, types, count);
  if (!status) {
    status = graph_types_opaque(graph_types, types, count, &inferred->node);
  }
  memory_free(types);
  return status ? status : graph_types_link(graph_types, inferred->node, inputs);
}

static bool has_shape_rule(const OpDefinition *definition) {
  return definition->form != FORM_BORDER && !op_takes_function(definition);
}

static Status apply_shape_rule(GraphTypes *graph_types, Values inputs, Inferred *inferred) {
  const Function *function = graph_types->builder.function;
  int first = function->nodes.count;
  inferred->node =
      build_node(&graph_types->builder, inferred->definition->op, inputs, inferred->attrs);
  TRY(builder_take_status(&graph_types->builder));
  /* A composite's problem lies with one of the nodes of its expansion. */
  for (int i = first; i < function->nodes.count; i++) {
    const Node *node = function->nodes.items[i];
    if (node->problem) {
      Status status = status_invalid("%s", node->problem);
      return graph_types->is_lenient ? status : explain_shapes(status, node, NULL, NULL);
    }
  }
  return STATUS_OK;
}

static Status explain_mistyped(Status status, int input, Values inputs) {
  if (input < 0) {
    return status;
  }
  char subject[32];
  snprintf(subject, sizeof subject, "input %d", input);
  return explain_dtype(status, subject, inputs.items[input]);
}

static Status infer_op(GraphTypes *graph_types, Attrs attrs, Values given, Inferred *inferred) {
  Arena *arena = &graph_types->library->arena;
  const OpDefinition *definition = inferred->definition;
  DType *dtypes;
  Value *inputs;
  TRY(ARENA_NEW(arena, &dtypes, given.count));
  TRY(ARENA_COPY(arena, &inputs, given.items, given.count));
  for (int i = 0; i < given.count; i++) {
    dtypes[i] = value_dtype(inputs[i]);
  }
  Status status = op_bind(arena, definition, attrs, dtypes, given.count, &inferred->attrs);
  if (status) {
    int input =
        graph_types->is_lenient ? -1 : op_mistyped_input(definition, attrs, dtypes, given.count);
    return explain_mistyped(status, input, given);
  }
  for (int i = 0; i < given.count; i++) {
    if (dtypes[i] == DTYPE_INVALID) {
      DType dtype = arguments_dtype(definition->inputs, inferred->attrs, i);
      TRY(value_of_dtype(graph_types, dtype, &inputs[i]));
    }
  }
  return has_shape_rule(definition)
             ? apply_shape_rule(graph_types, (Values){inputs, given.count}, inferred)
             : declare_outputs(graph_types, (Values){inputs, given.count}, inferred);
}

static Status infer_call(GraphTypes *graph_types, const GraphFunction *function, Attrs attrs,
                         Values inputs, Inferred *inferred) {
  Arena *arena = &graph_types->library->arena;
  DTypeArray parameters = {0};
  TRY(parameter_dtypes(arena, function, attrs, &parameters));
  if (parameters.count != inputs.count) {
    return status_invalid("the function takes %d arguments, but is given %d", parameters.count,
                          inputs.count);
  }
  for (int i = 0; i < inputs.count; i++) {
    DType wanted = parameters.items[i];
    DType given = value_dtype(inputs.items[i]);
    if (wanted != DTYPE_INVALID && given != DTYPE_INVALID && wanted != given) {
      return status_invalid("argument %d must be %s, but is %s", i, dtype_name(wanted),
                            dtype_name(given));
    }
  }
  DTypeArray results = {0};
  Type *types;
  TRY(result_dtypes(arena, function, attrs, &results));
  TRY(ARENA_NEW(arena, &types, results.count));
  for (int i = 0; i < results.count; i++) {
    types[i] = type_unknown_shape(results.items[i]);
  }
  return graph_types_opaque(graph_types, types, results.count, &inferred->node);
}

Status graph_types_infer(GraphTypes *graph_types, const char *op, Attrs attrs, Values inputs,
                         Inferred *out_inferred) {
  const OpDefinition *definition = op_find(op);
  if (definition && definition->form == FORM_INTERNAL && !op_has(definition->op, TRANSFORMS)) {
    definition = NULL;
  }
  *out_inferred = (Inferred){.definition = definition, .attrs = attrs};
  if (definition) {
    return infer_op(graph_types, attrs, inputs, out_inferred);
  }
  const GraphFunction *function = graph_find_function(graph_types->graph, op);
  if (!function) {
    return status_error(CODE_NOT_FOUND, "Whorl has no op '%s', and the graph no such function", op);
  }
  return infer_call(graph_types, function, attrs, inputs, out_inferred);
}

static bool is_out_of_memory(Status status) {
  return status == status_out_of_memory();
}

/* The outputs of a node that could not be inferred. */
static Status fall_back(GraphTypes *graph_types, const GraphNode *node, Inferred *inferred) {
  if (inferred->definition) {
    Status status = op_bind(&graph_types->library->arena, inferred->definition, node->attrs, NULL,
                            0, &inferred->attrs);
    if (!status) {
      return declare_outputs(graph_types, NO_VALUES, inferred);
    }
    if (is_out_of_memory(status)) {
      return status;
    }
    status_free(status);
  }
  *inferred = (Inferred){.attrs = node->attrs};
  return graph_types_opaque(graph_types, NULL, 0, &inferred->node);
}

static const GraphNode *source_of(const GraphTypes *graph_types, TensorName name) {
  return name.is_control ? NULL : graph_find_node(&graph_types->graph->body, name.node);
}

static Status known_value(GraphTypes *graph_types, TensorName name, Value *out_value) {
  const GraphNode *source = source_of(graph_types, name);
  const Node *node = source ? graph_types->memos.items[source->id].inferred.node : NULL;
  if (!node || name.index >= node->output_count) {
    return value_of_dtype(graph_types, DTYPE_INVALID, out_value);
  }
  *out_value = node_output(node, name.index);
  return STATUS_OK;
}

static Status infer_graph_node(GraphTypes *graph_types, const GraphNode *node,
                               Inferred *out_inferred) {
  Value *inputs;
  int count = 0;
  TRY(ARENA_NEW(&graph_types->library->arena, &inputs, node->input_count));
  for (int i = 0; i < node->input_count; i++) {
    TensorName name = tensor_name_parse(node->inputs[i]);
    if (!name.is_control) {
      TRY(known_value(graph_types, name, &inputs[count++]));
    }
  }
  TRY(graph_types_name_next(graph_types, node->name, node->op, node->location));
  Inferred inferred;
  graph_types->is_lenient = true;
  Status status =
      graph_types_infer(graph_types, node->op, node->attrs, (Values){inputs, count}, &inferred);
  graph_types->is_lenient = false;
  if (status && !is_out_of_memory(status)) {
    status_free(status);
    status = fall_back(graph_types, node, &inferred);
  }
  TRY(status);
  if (strcmp(node->op, "Placeholder") == 0 && inferred.node->output_count == 1) {
    inferred.node->types[0].shape = declared_shape(graph_types->graph, node->op, node->attrs);
  }
  *out_inferred = inferred;
  return STATUS_OK;
}

static Status push_if_new(GraphTypes *graph_types, const GraphNode *node) {
  Memo *memo = node ? &graph_types->memos.items[node->id] : NULL;
  if (memo && !memo->inferred.node && !memo->is_pending) {
    TRY(ARRAY_PUSH(&graph_types->library->arena, &graph_types->stack, node));
    *memo = (Memo){.is_pending = true};
  }
  return STATUS_OK;
}

static Status infer_ancestors(GraphTypes *graph_types, const GraphNode *start) {
  while (graph_types->memos.count < graph_types->graph->body.nodes.count) {
    TRY(ARRAY_PUSH(&graph_types->library->arena, &graph_types->memos, (Memo){0}));
  }
  TRY(push_if_new(graph_types, start));
  while (graph_types->stack.count > 0) {
    const GraphNode *node = graph_types->stack.items[graph_types->stack.count - 1];
    Memo *memo = &graph_types->memos.items[node->id];
    if (memo->next_input < node->input_count) {
      TensorName input = tensor_name_parse(node->inputs[memo->next_input++]);
      TRY(push_if_new(graph_types, source_of(graph_types, input)));
    } else {
      TRY(infer_graph_node(graph_types, node, &memo->inferred));
      memo->is_pending = false;
      graph_types->stack.count--;
    }
  }
  return STATUS_OK;
}

Status graph_types_of_node(GraphTypes *graph_types, const GraphNode *node, Inferred *out_inferred) {
  Status status = infer_ancestors(graph_types, node);
  while (graph_types->stack.count > 0) {
    graph_types_forget(graph_types, graph_types->stack.items[--graph_types->stack.count]);
  }
  TRY(status);
  *out_inferred = graph_types->memos.items[node->id].inferred;
  return STATUS_OK;
}

Status graph_types_refine(GraphTypes *graph_types, const GraphNode *node, int output,
                          const Shape *shape) {
  Inferred inferred;
  TRY(graph_types_of_node(graph_types, node, &inferred));
  if (output < 0 || output >= inferred.node->output_count) {
    return status_error(CODE_OUT_OF_RANGE, "node '%s' has no output %d", node->name, output);
  }
  Shape merged;
  TRY(shape_merge(&inferred.node->types[output].shape, shape, &merged));
  inferred.node->types[output].shape = merged;
  return STATUS_OK;
}

void graph_types_forget(GraphTypes *graph_types, const GraphNode *node) {
  if (node->id < graph_types->memos.count) {
    graph_types->memos.items[node->id] = (Memo){0};
  }
}
