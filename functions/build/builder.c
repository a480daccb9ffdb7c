/* Builds nodes one at a time. builder_control.c builds those that have callees.
 *
 * Parameters may be added at any time, so they wait in the builder and move to the front of the
 * function when it is sealed. */
#include "functions/build/builder.h"

#include "functions/build/builder_internal.h"
#include "functions/ops/expansion.h"
#include "functions/ops/inference.h"

static const Origin unnamed = {.name = "?"};

void builder_begin(Builder *builder, Library *library, const char *name) {
  *builder = (Builder){library, .root = builder, .origin = &unnamed, .expands = true,
                       .pins_effects = true};
  builder_check(builder, library_add_function(library, name, &builder->function));
}

void builder_begin_inside(Builder *builder, Builder *outer, const char *name) {
  *builder = (Builder){outer->library,
                       .outer = outer,
                       .root = outer->root,
                       .origin = outer->origin,
                       .expands = outer->expands,
                       .pins_effects = outer->pins_effects};
  builder_check(builder, library_add_function(outer->library, name, &builder->function));
}

bool builder_check(Builder *builder, Status status) {
  return status_keep_first(&builder->root->status, status);
}

bool builder_failed(const Builder *builder) {
  return builder->root->status != STATUS_OK;
}

Status builder_take_status(Builder *builder) {
  Status status = builder->root->status;
  builder->root->status = STATUS_OK;
  return status;
}

Value *builder_new_values(Builder *builder, int count) {
  Value *values;
  return builder_check(builder, ARENA_NEW(&builder->library->arena, &values, count)) ? values
                                                                                     : NULL;
}

static Status create_parameter(Builder *builder, const Type *type, Node **out_node) {
  Arena *arena = &builder->library->arena;
  Node *node;
  Attr dtype = attr_type("T", type->dtype);
  TRY(ARENA_NEW(arena, &node, 1));
  *node = (Node){OP_Parameter,      .function = builder->function,
                 .output_count = 1, .proven = true,
                 .attrs.count = 1,  .origin = builder->origin ? builder->origin : &unnamed};
  TRY(ARENA_COPY(arena, &node->types, type, 1));
  TRY(ARENA_COPY(arena, &node->attrs.items, &dtype, 1));
  *out_node = node;
  return STATUS_OK;
}

Node *builder_new_parameter(Builder *builder, const Type *type) {
  Node *node = NULL;
  if (builder_failed(builder) || !builder_check(builder, create_parameter(builder, type, &node))) {
    return NULL;
  }
  return node;
}

Value builder_parameter(Builder *builder, const Type *type) {
  Node *node = builder_new_parameter(builder, type);
  if (!node ||
      !builder_check(builder, ARRAY_PUSH(&builder->library->arena, &builder->parameters, node))) {
    return NO_VALUE;
  }
  node->id = builder->parameters.count - 1;
  return node_output(node, 0);
}

Node *builder_find_capture(const Builder *builder, Value outer) {
  const Type *key = value_type(outer); /* Each output has a type of its own. */
  return table_get(&builder->captured, KEY_OF(key));
}

static Status add_capture(Builder *builder, Value outer, Node **out_parameter) {
  Arena *arena = &builder->library->arena;
  const Type *key = value_type(outer);
  TRY(create_parameter(builder, key, out_parameter));
  (*out_parameter)->origin = outer.node->origin;
  TRY(ARRAY_PUSH(arena, &builder->captures, (Capture){outer, *out_parameter}));
  return table_set_copy(arena, &builder->captured, KEY_OF(key), *out_parameter);
}

static Status refuse_value(const Builder *builder, Value value) {
  if (!value.node || value.index < 0 || value.index >= value.node->output_count) {
    return status_error(CODE_INTERNAL, "node '%s' uses a value that was never built",
                        builder->origin ? builder->origin->name : unnamed.name);
  }
  Status status = status_invalid("its value belongs to '%s', and cannot be used in '%s'",
                                 value.node->function->name, builder->function->name);
  return node_blame(status, value.node);
}

Value builder_capture(Builder *builder, Value value) {
  if (builder_failed(builder)) {
    return NO_VALUE;
  }
  bool exists = value.node && value.index >= 0 && value.index < value.node->output_count;
  if (exists && value.node->function == builder->function) {
    return value;
  }
  if (!exists || !builder->outer) {
    builder_check(builder, refuse_value(builder, value));
    return NO_VALUE;
  }
  Value outer = builder_capture(builder->outer, value);
  Node *parameter = outer.node ? builder_find_capture(builder, outer) : NULL;
  if (outer.node && !parameter &&
      !builder_check(builder, add_capture(builder, outer, &parameter))) {
    return NO_VALUE;
  }
  return node_output(parameter, 0);
}

Value *builder_capture_all(Builder *builder, Values values, int extra) {
  Value *captured =
      builder_failed(builder) ? NULL : builder_new_values(builder, values.count + extra);
  for (int i = 0; captured && i < values.count; i++) {
    captured[i] = builder_capture(builder, values.items[i]);
  }
  return builder_failed(builder) ? NULL : captured;
}

void builder_return(Builder *builder, Values results) {
  Value *captured = builder_capture_all(builder, results, 0);
  if (captured) {
    builder->function->results = captured;
    builder->function->result_count = results.count;
  }
}

Status builder_seal(Builder *builder) {
  Function *function = builder->function;
  int parameter_count = builder->parameters.count;
  int count = parameter_count + function->nodes.count;
  Node **nodes;
  TRY(ARENA_NEW(&builder->library->arena, &nodes, count));
  for (int i = 0; i < count; i++) {
    nodes[i] = i < parameter_count ? builder->parameters.items[i]
                                   : function->nodes.items[i - parameter_count];
  }
  function->nodes.items = nodes;
  function->nodes.count = function->nodes.capacity = count;
  function->parameter_count = parameter_count;
  function_renumber(function);
  function->effects = function_gather_effects(function);
  function->declared_results = NULL;
  function->finished = true;
  return STATUS_OK;
}

Status builder_finish(Builder *builder, Values results, Function **out_function) {
  builder_return(builder, results);
  TRY(builder_take_status(builder));
  TRY(builder_seal(builder));
  *out_function = builder->function;
  return STATUS_OK;
}

Node *builder_start_node(Builder *builder, Op op, Values inputs) {
  Value *captured = builder_capture_all(builder, inputs, 0);
  Node *node;
  if (!captured || !builder_check(builder, ARENA_NEW(&builder->library->arena, &node, 1))) {
    return NULL;
  }
  *node = (Node){op,
                 .function = builder->function,
                 .inputs = captured,
                 .input_count = inputs.count,
                 .controls = builder->controls,
                 .origin = builder->origin ? builder->origin : &unnamed};
  return node;
}

Node *builder_add_node(Builder *builder, Node *node, Status status) {
  Function *function = builder->function;
  if (!builder_check(builder, node_blame(status, node)) ||
      !builder_check(builder, ARRAY_PUSH(&builder->library->arena, &function->nodes, node))) {
    return NULL;
  }
  node->id = function->nodes.count - 1;
  node->pinned = builder->pins_effects && node_effects(node) & LASTING_EFFECTS;
  return node;
}

static Status check_constant(const Node *node) {
  const Attr *value = &node->attrs.items[0];
  DType dtype = (value->kind == ATTR_TENSOR ? value->tensor : value->short_tensor->elements)->dtype;
  if (dtype != node->types[0].dtype) {
    return status_invalid("its dtype is %s, but its value is of %s",
                          dtype_name(node->types[0].dtype), dtype_name(dtype));
  }
  return STATUS_OK;
}

/* Sets the attributes and the outputs' dtypes. */
static Status bind_node(Node *node, Attrs attrs) {
  Arena *arena = &node->function->library->arena;
  const OpDefinition *definition = op_definition(node->op);
  DType few[8];
  DType *dtypes = few;
  if (node->input_count > COUNT_OF(few)) {
    TRY(ARENA_NEW(arena, &dtypes, node->input_count));
  }
  for (int i = 0; i < node->input_count; i++) {
    dtypes[i] = value_dtype(node->inputs[i]);
  }
  TRY(op_bind(arena, definition, attrs, dtypes, node->input_count, &node->attrs));
  node->output_count = arguments_length(definition->outputs, node->attrs);
  TRY(ARENA_NEW(arena, &node->types, node->output_count));
  for (int i = 0; i < node->output_count; i++) {
    node->types[i] = type_unknown_shape(arguments_dtype(definition->outputs, node->attrs, i));
  }
  return node->op == OP_Const ? check_constant(node) : STATUS_OK;
}

static bool should_expand(const Builder *builder, const Node *node) {
  return builder->expands && expansion_of(node);
}

/* Gives the outputs of a composite's node, which is bound but is not added. */
static Value *expand(Builder *builder, const Node *node) {
  Value *outputs = builder_new_values(builder, node->output_count);
  if (!outputs) {
    return NULL;
  }
  expansion_of(node)(builder, node, outputs);
  return builder_failed(builder) ? NULL : outputs;
}

/* Adds a bound node, or its expansion and one node that stands for all of that. */
static Node *add_bound_node(Builder *builder, Node *node) {
  if (!should_expand(builder, node)) {
    return builder_add_node(builder, node, infer_node(node));
  }
  int first = builder->function->nodes.count;
  Value *outputs = expand(builder, node);
  ARRAY_OF(Node *) needed = {0};
  for (int i = first; outputs && i < builder->function->nodes.count; i++) {
    Node *part = builder->function->nodes.items[i];
    if (node_effects(part) & LASTING_EFFECTS) {
      builder_check(builder, ARRAY_PUSH(&builder->library->arena, &needed, part));
    }
  }
  Op op = node->output_count > 0 ? OP_IdentityN : OP_NoOp;
  Node *whole = build_node(builder, op, (Values){outputs, node->output_count}, NO_ATTRS);
  if (whole && needed.count > 0) {
    whole->controls = (Nodes){needed.items, needed.count};
  }
  return whole;
}

static Node *start_bound_node(Builder *builder, Op op, Values inputs, Attrs attrs) {
  Node *node = builder_start_node(builder, op, inputs);
  if (!node || !builder_check(builder, node_blame(bind_node(node, attrs), node))) {
    return NULL;
  }
  if (op == OP_Const && node->attrs.items[0].kind == ATTR_SHORT_TENSOR) {
    Value whole = build_short_tensor(builder, node->attrs.items[0].short_tensor);
    return start_bound_node(builder, OP_Identity, VALUES(whole), NO_ATTRS);
  }
  return node;
}

Node *build_node(Builder *builder, Op op, Values inputs, Attrs attrs) {
  Node *node = start_bound_node(builder, op, inputs, attrs);
  return node ? add_bound_node(builder, node) : NULL;
}

Value build(Builder *builder, Op op, Values inputs, Attrs attrs) {
  Node *node = start_bound_node(builder, op, inputs, attrs);
  if (node && should_expand(builder, node) && node->output_count > 0 &&
      !(node_effects(node) & LASTING_EFFECTS)) {
    const Value *outputs = expand(builder, node);
    return outputs ? outputs[0] : NO_VALUE;
  }
  return node_output(node ? add_bound_node(builder, node) : NULL, 0);
}

Value build_unary(Builder *builder, Op op, Value x) {
  return build(builder, op, VALUES(x), NO_ATTRS);
}

Value build_binary(Builder *builder, Op op, Value x, Value y) {
  return build(builder, op, VALUES(x, y), NO_ATTRS);
}

static Node *copy_plain(Builder *builder, const Node *model, Values inputs) {
  Node *node = builder_start_node(builder, model->op, inputs);
  if (!node || !builder_check(builder, ARENA_COPY(&builder->library->arena, &node->types,
                                                  model->types, model->output_count))) {
    return NULL;
  }
  node->output_count = model->output_count;
  node->attrs = model->attrs;
  node->callees = model->callees;
  node->callee_count = model->callee_count;
  /* An _Absent keeps its type, which a pass may have refined. */
  bool keeps_types = model->op == OP_Unknown || model->op == OP_Absent || model->callee_count > 0;
  return keeps_types ? builder_add_node(builder, node, STATUS_OK) : add_bound_node(builder, node);
}

Node *build_like(Builder *builder, const Node *model, Values inputs) {
  Node *node = node_is_control_flow(model) || model->op == OP_SymbolicGradient
                   ? build_control(builder, model->op, inputs, model->callees, model->callee_count)
                   : copy_plain(builder, model, inputs);
  if (node) {
    node->pinned = model->pinned;
  }
  return node;
}

Node *build_typed(Builder *builder, Op op, Values inputs, const Type *types, int output_count) {
  Node *node = builder_start_node(builder, op, inputs);
  if (!node) {
    return NULL;
  }
  node->output_count = output_count;
  Arena *arena = &builder->library->arena;
  Status status = ARENA_COPY(arena, &node->types, types, output_count);
  if (!status && op == OP_Absent) {
    status = op_bind(arena, op_definition(op), ATTRS(attr_type("dtype", types[0].dtype)), NULL, 0,
                     &node->attrs);
  }
  return builder_add_node(builder, node, status);
}
