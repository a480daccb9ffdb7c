/* All shadows stand in one function that is never finished or run.
 *
 * An ordinary op is built there as it would be in a program. Control flow, v1 primitives and ops on
 * references have no shape rules, so they get a stand-in with the types that their attributes and
 * inputs imply. A value that comes round a back edge has an unknown shape. */
#include "functions/graph/types.h"

#include <stdio.h>

#include "functions/build/builder.h"
#include "functions/cause/explain.h"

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

Status graph_types_create(const Graph *graph, GraphTypes **out_shadow) {
  GraphTypes *shadow;
  TRY(HEAP_NEW(&shadow, 1));
  shadow->graph = graph;
  Status status = library_create(&shadow->library);
  if (!status) {
    builder_begin(&shadow->builder, shadow->library, "shadow");
    status = builder_take_status(&shadow->builder);
  }
  if (status) {
    graph_types_free(shadow);
    return status;
  }
  *out_shadow = shadow;
  return STATUS_OK;
}

void graph_types_free(GraphTypes *shadow) {
  if (shadow) {
    library_free(shadow->library);
    memory_free(shadow);
  }
}

Status graph_types_opaque(GraphTypes *shadow, const Type *types, int count, const Node **out_node) {
  *out_node = build_typed(&shadow->builder, OP_Unknown, NO_VALUES, types, count);
  return builder_take_status(&shadow->builder);
}

Status graph_types_name_next(GraphTypes *shadow, const char *name, const char *op,
                             const char *location) {
  Arena *arena = &shadow->library->arena;
  GraphNode model = {.location = location};
  TRY(arena_string(arena, bytes_of_string(name), &model.name));
  TRY(arena_string(arena, bytes_of_string(op), &model.op));
  Origin origin = {.name = model.name};
  TRY(ARENA_COPY(arena, &origin.source, &model, 1));
  return ARENA_COPY(arena, &shadow->builder.origin, &origin, 1);
}

Status graph_types_link(GraphTypes *shadow, const Node *stand_in, Values sources) {
  Node *node = shadow->builder.function->nodes.items[stand_in->id];
  TRY(ARENA_COPY(&shadow->library->arena, &node->inputs, sources.items, sources.count));
  node->input_count = sources.count;
  return STATUS_OK;
}

static Status value_of_dtype(GraphTypes *shadow, DType dtype, Value *out_value) {
  Type type = type_unknown_shape(dtype);
  const Node *node;
  TRY(graph_types_opaque(shadow, &type, 1, &node));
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
static Status refine_declared(GraphTypes *shadow, const Inferred *inferred, Values inputs,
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
    return join_inputs(&shadow->library->arena, inputs, &types[0]);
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
static Status declare_outputs(GraphTypes *shadow, Values inputs, Inferred *inferred) {
  Arguments outputs = inferred->definition->outputs;
  int count = arguments_length(outputs, inferred->attrs);
  Type *types;
  TRY(HEAP_NEW(&types, count));
  for (int i = 0; i < count; i++) {
    types[i] = type_unknown_shape(arguments_dtype(outputs, inferred->attrs, i));
  }
  Status status = refine_declared(shadow, inferred, inputs, types, count);
  if (!status) {
    status = graph_types_opaque(shadow, types, count, &inferred->node);
  }
  memory_free(types);
  return status ? status : graph_types_link(shadow, inferred->node, inputs);
}

bool op_takes_function(const OpDefinition *definition) {
  for (int i = 0; i < definition->attr_count; i++) {
    if (definition->attrs[i].kind == ATTR_FUNCTION) {
      return true;
    }
  }
  return false;
}

static bool has_shape_rule(const OpDefinition *definition) {
  return definition->form != FORM_BORDER && !op_takes_function(definition);
}

static Status apply_shape_rule(GraphTypes *shadow, Values inputs, Inferred *inferred) {
  const Function *function = shadow->builder.function;
  int first = function->nodes.count;
  inferred->node = build_node(&shadow->builder, inferred->definition->op, inputs, inferred->attrs);
  TRY(builder_take_status(&shadow->builder));
  /* A composite's problem lies with one of the nodes of its expansion. */
  for (int i = first; i < function->nodes.count; i++) {
    const Node *node = function->nodes.items[i];
    if (node->problem) {
      Status status = status_invalid("%s", node->problem);
      return shadow->is_lenient ? status : explain_shapes(status, node, NULL, NULL);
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

static Status infer_op(GraphTypes *shadow, Attrs attrs, Values given, Inferred *inferred) {
  Arena *arena = &shadow->library->arena;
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
    int input = shadow->is_lenient ? -1 : op_mistyped_input(definition, attrs, dtypes, given.count);
    return explain_mistyped(status, input, given);
  }
  for (int i = 0; i < given.count; i++) {
    if (dtypes[i] == DTYPE_INVALID) {
      DType dtype = arguments_dtype(definition->inputs, inferred->attrs, i);
      TRY(value_of_dtype(shadow, dtype, &inputs[i]));
    }
  }
  return has_shape_rule(definition)
             ? apply_shape_rule(shadow, (Values){inputs, given.count}, inferred)
             : declare_outputs(shadow, (Values){inputs, given.count}, inferred);
}

typedef ARRAY_OF(Type) Types;

/* Appends the types that a function's parameter or result stands for, under a caller's `attrs`. */
static Status expand_argument(Arena *arena, const GraphArgument *argument, Attrs attrs,
                              Types *types) {
  const char *type_name = argument->type_list_attr ? argument->type_list_attr : argument->type_attr;
  const Attr *type = type_name ? attrs_find(attrs, type_name) : NULL;
  const Attr *number = argument->number_attr ? attrs_find(attrs, argument->number_attr) : NULL;
  bool has_type = type && type->kind == ATTR_TYPE;
  int64_t count = number && number->kind == ATTR_INT && !number->is_list ? number->integer : 1;
  if (type && type->is_list) {
    count = has_type ? type->count : 0;
  }
  if (count > MAX_ARITY - types->count) {
    return status_invalid("'%s' stands for too many tensors", argument->name);
  }
  for (int i = 0; i < count; i++) {
    DType dtype = !has_type ? argument->dtype : type->is_list ? type->dtypes[i] : type->dtype;
    TRY(ARRAY_PUSH(arena, types, type_unknown_shape(dtype)));
  }
  return STATUS_OK;
}

static Status infer_call(GraphTypes *shadow, const GraphFunction *function, Attrs attrs,
                         Values inputs, Inferred *inferred) {
  Arena *arena = &shadow->library->arena;
  Types parameters = {0};
  for (int i = 0; i < function->parameters.count; i++) {
    TRY(expand_argument(arena, &function->parameters.items[i], attrs, &parameters));
  }
  if (parameters.count != inputs.count) {
    return status_invalid("the function takes %d arguments, but is given %d", parameters.count,
                          inputs.count);
  }
  for (int i = 0; i < inputs.count; i++) {
    DType wanted = parameters.items[i].dtype;
    DType given = value_dtype(inputs.items[i]);
    if (wanted != DTYPE_INVALID && given != DTYPE_INVALID && wanted != given) {
      return status_invalid("argument %d must be %s, but is %s", i, dtype_name(wanted),
                            dtype_name(given));
    }
  }
  Types results = {0};
  for (int i = 0; i < function->results.count; i++) {
    TRY(expand_argument(arena, &function->results.items[i], attrs, &results));
  }
  return graph_types_opaque(shadow, results.items, results.count, &inferred->node);
}

Status graph_types_infer(GraphTypes *shadow, const char *op, Attrs attrs, Values inputs,
                         Inferred *out_inferred) {
  const OpDefinition *definition = op_find(op);
  if (definition && definition->form == FORM_INTERNAL && definition->op != OP_Gradient) {
    definition = NULL;
  }
  *out_inferred = (Inferred){.definition = definition, .attrs = attrs};
  if (definition) {
    return infer_op(shadow, attrs, inputs, out_inferred);
  }
  const GraphFunction *function = graph_find_function(shadow->graph, op);
  if (!function) {
    return status_error(CODE_NOT_FOUND, "Whorl has no op '%s', and the graph no such function", op);
  }
  return infer_call(shadow, function, attrs, inputs, out_inferred);
}

static bool is_out_of_memory(Status status) {
  return status == status_out_of_memory();
}

/* The outputs of a node that could not be inferred. */
static Status fall_back(GraphTypes *shadow, const GraphNode *node, Inferred *inferred) {
  if (inferred->definition) {
    Status status = op_bind(&shadow->library->arena, inferred->definition, node->attrs, NULL, 0,
                            &inferred->attrs);
    if (!status) {
      return declare_outputs(shadow, NO_VALUES, inferred);
    }
    if (is_out_of_memory(status)) {
      return status;
    }
    status_free(status);
  }
  *inferred = (Inferred){.attrs = node->attrs};
  return graph_types_opaque(shadow, NULL, 0, &inferred->node);
}

static const GraphNode *source_of(const GraphTypes *shadow, TensorName name) {
  return name.is_control ? NULL : graph_find_node(&shadow->graph->body, name.node);
}

static Status known_value(GraphTypes *shadow, TensorName name, Value *out_value) {
  const GraphNode *source = source_of(shadow, name);
  const Node *node = source ? shadow->memos.items[source->id].inferred.node : NULL;
  if (!node || name.index >= node->output_count) {
    return value_of_dtype(shadow, DTYPE_INVALID, out_value);
  }
  *out_value = node_output(node, name.index);
  return STATUS_OK;
}

static Status infer_graph_node(GraphTypes *shadow, const GraphNode *node, Inferred *out_inferred) {
  Value *inputs;
  int count = 0;
  TRY(ARENA_NEW(&shadow->library->arena, &inputs, node->input_count));
  for (int i = 0; i < node->input_count; i++) {
    TensorName name = tensor_name_parse(node->inputs[i]);
    if (!name.is_control) {
      TRY(known_value(shadow, name, &inputs[count++]));
    }
  }
  TRY(graph_types_name_next(shadow, node->name, node->op, node->location));
  Inferred inferred;
  shadow->is_lenient = true;
  Status status =
      graph_types_infer(shadow, node->op, node->attrs, (Values){inputs, count}, &inferred);
  shadow->is_lenient = false;
  if (status && !is_out_of_memory(status)) {
    status_free(status);
    status = fall_back(shadow, node, &inferred);
  }
  TRY(status);
  /* Early files wrote an unknown shape as a scalar one. */
  if (shadow->graph->producer <= 21 && strcmp(node->op, "Placeholder") == 0 &&
      inferred.node->output_count == 1 && inferred.node->types[0].shape.rank == 0) {
    inferred.node->types[0].shape = SHAPE_UNKNOWN;
  }
  *out_inferred = inferred;
  return STATUS_OK;
}

static Status push_if_new(GraphTypes *shadow, const GraphNode *node) {
  Memo *memo = node ? &shadow->memos.items[node->id] : NULL;
  if (memo && !memo->inferred.node && !memo->is_pending) {
    TRY(ARRAY_PUSH(&shadow->library->arena, &shadow->stack, node));
    *memo = (Memo){.is_pending = true};
  }
  return STATUS_OK;
}

static Status infer_ancestors(GraphTypes *shadow, const GraphNode *start) {
  while (shadow->memos.count < shadow->graph->body.nodes.count) {
    TRY(ARRAY_PUSH(&shadow->library->arena, &shadow->memos, (Memo){0}));
  }
  TRY(push_if_new(shadow, start));
  while (shadow->stack.count > 0) {
    const GraphNode *node = shadow->stack.items[shadow->stack.count - 1];
    Memo *memo = &shadow->memos.items[node->id];
    if (memo->next_input < node->input_count) {
      TensorName input = tensor_name_parse(node->inputs[memo->next_input++]);
      TRY(push_if_new(shadow, source_of(shadow, input)));
    } else {
      TRY(infer_graph_node(shadow, node, &memo->inferred));
      memo->is_pending = false;
      shadow->stack.count--;
    }
  }
  return STATUS_OK;
}

Status graph_types_of_node(GraphTypes *shadow, const GraphNode *node, Inferred *out_inferred) {
  Status status = infer_ancestors(shadow, node);
  while (shadow->stack.count > 0) {
    graph_types_forget(shadow, shadow->stack.items[--shadow->stack.count]);
  }
  TRY(status);
  *out_inferred = shadow->memos.items[node->id].inferred;
  return STATUS_OK;
}

Status graph_types_refine(GraphTypes *shadow, const GraphNode *node, int output,
                          const Shape *shape) {
  Inferred inferred;
  TRY(graph_types_of_node(shadow, node, &inferred));
  if (output < 0 || output >= inferred.node->output_count) {
    return status_error(CODE_OUT_OF_RANGE, "node '%s' has no output %d", node->name, output);
  }
  Shape merged;
  TRY(shape_merge(&inferred.node->types[output].shape, shape, &merged));
  inferred.node->types[output].shape = merged;
  return STATUS_OK;
}

void graph_types_forget(GraphTypes *shadow, const GraphNode *node) {
  if (node->id < shadow->memos.count) {
    shadow->memos.items[node->id] = (Memo){0};
  }
}
