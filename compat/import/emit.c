/* Builds the IR of a body whose vertices stand in scopes.
 *
 * Each scope becomes a function. A vertex may use the values of any scope around its own, which the
 * builder passes in as parameters, and its controls are all in its own scope. */
#include "compat/raise/raise.h"
#include "functions/build/shorthands.h"
#include "functions/graph/summary.h"

static Status emit_scope(Body *body, Builder *builder, const Scope *scope);

Status importer_descend(Importer *importer) {
  if (importer->depth >= MAX_NESTING) {
    return status_error(CODE_RESOURCE_EXHAUSTED,
                        "loops, branches and calls are nested more than %d deep", MAX_NESTING);
  }
  importer->depth++;
  return STATUS_OK;
}

void add_control(Builder *builder, Node *control) {
  Nodes old = builder->controls;
  Node **items;
  if (control &&
      builder_check(builder, ARENA_NEW(&builder->library->arena, &items, old.count + 1))) {
    for (int position = 0; position < old.count; position++) {
      items[position] = old.items[position];
    }
    items[old.count] = control;
    builder->controls = (Nodes){items, old.count + 1};
  }
}

/* Gives the builder the origin and the controls of a vertex. */
static Status enter_vertex(Builder *builder, const Vertex *vertex) {
  Node **items;
  TRY(ARENA_NEW(&builder->library->arena, &items, vertex->controls.count));
  int count = 0;
  for (int position = 0; position < vertex->controls.count; position++) {
    Node *control = vertex->controls.items[position]->node;
    if (control && control->function == builder->function) {
      items[count++] = control;
    }
  }
  builder->origin = vertex->origin;
  builder->controls = (Nodes){items, count};
  return STATUS_OK;
}

static Value edge_value(Builder *builder, Edge edge) {
  const Port *port = edge_port(edge);
  if (!edge.is_read) {
    return port->value;
  }
  return build(builder, OP_ReadVariableOp, VALUES(port->value),
               ATTRS(attr_type("dtype", port->dtype)));
}

/* A read belongs to its consumer, so it also waits for the effects behind the other inputs. */
static void order_reads(Builder *builder, const Vertex *vertex) {
  enum { MOST_INPUTS = 16 };
  bool reads = false;
  for (int position = 0; position < vertex->inputs.count; position++) {
    reads |= vertex->inputs.items[position].is_read;
  }
  if (!reads || vertex->kind != VERTEX_OP || vertex->inputs.count > MOST_INPUTS) {
    return;
  }
  for (int position = 0; position < vertex->inputs.count; position++) {
    Edge input = vertex->inputs.items[position];
    Node *producer = edge_port(input)->value.node;
    if (input.vertex->follows_effect && producer && producer->function == builder->function &&
        input.vertex->kind == VERTEX_OP && producer->output_count == 1) {
      add_control(builder, producer);
    }
  }
}

static Status input_values(Body *body, Builder *builder, const Vertex *vertex, Value **out_values) {
  TRY(ARENA_NEW(&body->arena, out_values, vertex->inputs.count));
  Nodes controls = builder->controls;
  order_reads(builder, vertex);
  for (int position = 0; position < vertex->inputs.count; position++) {
    (*out_values)[position] = edge_value(builder, vertex->inputs.items[position]);
  }
  builder->controls = controls;
  return STATUS_OK;
}

static Node *emit_unknown(Body *body, Builder *builder, const Vertex *vertex, Values inputs) {
  Type *types;
  if (!builder_check(builder, ARENA_NEW(&body->arena, &types, vertex->outputs.count))) {
    return NULL;
  }
  for (int index = 0; index < vertex->outputs.count; index++) {
    types[index] = type_unknown_shape(port_dtype(&vertex->outputs.items[index]));
  }
  return build_typed(builder, OP_Unknown, inputs, types, vertex->outputs.count);
}

static Node *emit_placeholder(const Body *body, Builder *builder, const Vertex *vertex) {
  Shape shape = declared_shape(body->importer->graph, op_name(vertex->op), vertex->attrs);
  DType dtype = attrs_type(vertex->attrs, "dtype");
  return build_node(builder, OP_Placeholder, NO_VALUES,
                    ATTRS(attr_type("dtype", dtype), attr_shape("shape", &shape)));
}

static Node *emit_op(Body *body, Builder *builder, const Vertex *vertex, Value *values) {
  Values inputs = {values, vertex->inputs.count};
  if (vertex->callees.count > 0) {
    return emit_call(builder, vertex, values);
  }
  if (vertex->array) {
    return emit_list_op(builder, vertex, inputs);
  }
  if (vertex->source && attrs_find(vertex->source->attrs, ABSENT_MARK) && inputs.count == 0 &&
      vertex->outputs.count == 1) {
    DType dtype = vertex->outputs.items[0].dtype;
    return build_node(builder, OP_Absent, NO_VALUES, ATTRS(attr_type("dtype", dtype)));
  }
  switch (op_modern(vertex->op)) {
  case OP_Unknown:
    return emit_unknown(body, builder, vertex, inputs);
  case OP_Placeholder:
    return emit_placeholder(body, builder, vertex);
  case OP_VarHandleOp:
    return emit_handle(builder, body, vertex);
  case OP_Identity: /* What it carries may have changed type. */
    return build_node(builder, OP_Identity, inputs, NO_ATTRS);
  default:
    return op_definition(vertex->op)->form == FORM_BORDER
               ? emit_old_op(builder, vertex, inputs)
               : build_node(builder, vertex->op, inputs, vertex->attrs);
  }
}

/* Fills an inner builder from a scope, and returns. */
static Status emit_inner(Body *body, Builder *builder, const Scope *scope) {
  TRY(importer_descend(body->importer));
  TRY(emit_scope(body, builder, scope));
  body->importer->depth--;
  const Vertex *owner = scope->owner;
  builder->origin = owner->origin;
  Value *results;
  TRY(ARENA_NEW(&body->arena, &results, scope->results.count));
  for (int index = 0; index < scope->results.count; index++) {
    Edge result = scope->results.items[index];
    if (result.vertex) {
      results[index] = builder_capture(builder, edge_value(builder, result));
    } else {
      DType dtype = port_dtype(&owner->outputs.items[index]);
      results[index] = build(builder, OP_Absent, NO_VALUES, ATTRS(attr_type("dtype", dtype)));
    }
  }
  builder_return(builder, (Values){results, scope->results.count});
  return STATUS_OK;
}

static Status begin_inner(Builder *inner, Builder *outer, const Vertex *owner, const char *part) {
  const char *name;
  TRY(arena_format(&outer->library->arena, &name, "%s/%s", owner->origin->name, part));
  builder_begin_inside(inner, outer, name);
  return STATUS_OK;
}

/* The scopes of an If stand as a Switch's outputs do, false first. */
static Status emit_branch(Body *body, Builder *builder, Vertex *branch, Value selector) {
  int count = branch->scopes.count;
  Builder *arms;
  TRY(ARENA_NEW(&body->arena, &arms, count));
  for (int arm = 0; arm < count; arm++) {
    bool is_if = branch->op == OP_If;
    TRY(begin_inner(&arms[arm], builder, branch, !is_if ? "arm" : arm == 0 ? "then" : "else"));
    TRY(emit_inner(body, &arms[arm], branch->scopes.items[is_if ? 1 - arm : arm]));
  }
  branch->node = build_branch(builder, branch->op, selector, arms, count);
  return STATUS_OK;
}

static void declare_variables(Builder *builder, const Vertex *loop) {
  for (int index = 0; index < loop->variables.count; index++) {
    Vertex *variable = loop->variables.items[index];
    Port *port = &variable->outputs.items[0];
    Type type = type_unknown_shape(port_dtype(port));
    builder->origin = variable->origin;
    port->value = builder_parameter(builder, &type);
  }
}

static Status emit_loop(Body *body, Builder *builder, Vertex *loop, const Value *initial) {
  Builder *parts;
  TRY(ARENA_NEW(&body->arena, &parts, 2));
  for (int part = 0; part < 2; part++) {
    TRY(begin_inner(&parts[part], builder, loop, part == 0 ? "condition" : "body"));
    declare_variables(&parts[part], loop);
    TRY(emit_inner(body, &parts[part], loop->scopes.items[part]));
  }
  loop->node = build_loop(builder, (Values){initial, loop->inputs.count}, &parts[0], &parts[1]);
  return STATUS_OK;
}

static Status emit_sink(Body *body, Builder *builder, Vertex *sink, const Value *inputs) {
  if (sink->kind == VERTEX_TARGET) {
    for (int position = 0; position < builder->controls.count; position++) {
      builder->controls.items[position]->pinned = true;
    }
    return STATUS_OK;
  }
  if (sink->kind == VERTEX_TOKEN) {
    Port port = {.value = build_scalar(builder, DTYPE_BOOL, 1)};
    return ARRAY_PUSH(&body->arena, &sink->outputs, port);
  }
  for (int position = 0; position < sink->inputs.count; position++) {
    TRY(ARRAY_PUSH(&body->arena, &sink->outputs, (Port){.value = inputs[position]}));
  }
  return STATUS_OK;
}

/* Whether users of its outputs may take its inputs instead. */
static bool is_bypassed(const Body *body, const Vertex *vertex) {
  return vertex->op == OP_IdentityN && vertex->source && !body->importer->keeps_names &&
         vertex->controls.count == 0 && vertex->inputs.count == vertex->outputs.count &&
         attrs_find(vertex->source->attrs, BEARER_MARK);
}

static Status emit_vertex(Body *body, Builder *builder, Vertex *vertex) {
  Value *inputs;
  TRY(enter_vertex(builder, vertex));
  TRY(input_values(body, builder, vertex, &inputs));
  switch (vertex->kind) {
  case VERTEX_PARAMETER:
    return STATUS_OK;
  case VERTEX_OP:
    vertex->node = emit_op(body, builder, vertex, inputs);
    break;
  case VERTEX_BRANCH:
    TRY(emit_branch(body, builder, vertex, inputs[0]));
    break;
  case VERTEX_LOOP:
    TRY(emit_loop(body, builder, vertex, inputs));
    break;
  default:
    return emit_sink(body, builder, vertex, inputs);
  }
  for (int index = 0; index < vertex->outputs.count; index++) {
    vertex->outputs.items[index].value =
        is_bypassed(body, vertex) ? inputs[index] : node_output(vertex->node, index);
  }
  return STATUS_OK;
}

static Status emit_scope(Body *body, Builder *builder, const Scope *scope) {
  for (int position = 0; position < scope->vertices.count; position++) {
    Vertex *vertex = scope->vertices.items[position];
    if (!vertex->is_dropped) {
      TRY(emit_vertex(body, builder, vertex));
    }
    builder->controls = (Nodes){0};
    TRY(builder_take_status(builder));
  }
  return STATUS_OK;
}

static Status collect_results(Body *body, Values *out_results) {
  ARRAY_OF(Value) results = {0};
  for (int position = 0; position < body->sinks.count; position++) {
    const Vertex *sink = body->sinks.items[position];
    for (int index = 0; index < sink->outputs.count; index++) {
      TRY(ARRAY_PUSH(&body->arena, &results, sink->outputs.items[index].value));
    }
  }
  *out_results = (Values){results.items, results.count};
  return STATUS_OK;
}

Status body_emit(Body *body, Builder *builder, Values *out_results) {
  builder->expands = false;
  builder->pins_effects = false;
  TRY(emit_scope(body, builder, &body->top));
  return collect_results(body, out_results);
}
