/* The ops that name functions: each spelling of a loop, a branch or a call becomes one of the IR's
 * four, and SymbolicGradient gets its callee. */
#include "compat/datasets.h"
#include "compat/import/diagnose.h"
#include "functions/build/loop_builder.h"
#include "functions/build/shorthands.h"
#include "functions/cause/explain.h"

/* The inputs from `first` on are the arguments, after `skipped` that the op supplies itself. The
 * graph's function says what they must be, since in a recursion the IR's is not finished yet. */
static Status check_operands(Body *body, const Vertex *vertex, const FunctionReference *reference,
                             int first, int skipped) {
  const GraphFunction *callee = graph_find_function(body->importer->graph, reference->name);
  Attrs arguments;
  DTypeArray dtypes = {0};
  TRY(function_arguments(&body->arena, callee, reference->attrs, &arguments));
  TRY(parameter_dtypes(&body->arena, callee, arguments, &dtypes));
  int count = vertex->inputs.count - first + skipped;
  if (dtypes.count != count) {
    return status_invalid("function '%s' takes %d arguments but is given %d", callee->name,
                          dtypes.count, count);
  }
  for (int position = skipped; position < count; position++) {
    DType wanted = dtypes.items[position];
    Edge operand = vertex->inputs.items[first + position - skipped];
    Port *port = edge_port(operand);
    if (port->dtype == DTYPE_INVALID) {
      port->dtype = wanted;
    }
    if (port->dtype != wanted) {
      Status status = status_invalid("function '%s' takes %s as argument %d, but '%s' is %s",
                                     callee->name, dtype_name(wanted), position,
                                     operand.vertex->origin->name, dtype_name(port->dtype));
      return explain_edge_dtype(status, "the argument", operand);
    }
  }
  return STATUS_OK;
}

static Status check_outputs(const Function *callee, const Vertex *vertex) {
  if (callee->result_count != vertex->outputs.count) {
    return status_invalid("function '%s' must give %d result%s but gives %d", callee->name,
                          vertex->outputs.count, vertex->outputs.count == 1 ? "" : "s",
                          callee->result_count);
  }
  for (int index = 0; index < callee->result_count; index++) {
    DType given = function_result_type(callee, index)->dtype;
    DType wanted = vertex->outputs.items[index].dtype;
    if (given != wanted) {
      Status status = status_invalid("function '%s' must give %s as result %d but gives %s",
                                     callee->name, dtype_name(wanted), index, dtype_name(given));
      return callee->finished ? explain_dtype(status, "the result", callee->results[index])
                              : status;
    }
  }
  return STATUS_OK;
}

static Status add_callee(Body *body, Vertex *vertex, const FunctionReference *reference,
                         FunctionUse use, Function **out_callee) {
  TRY(instantiate(body->importer, reference, use, out_callee));
  return ARRAY_PUSH(&body->arena, &vertex->callees, *out_callee);
}

/* Adds a callee that takes the inputs from `first` on and gives the vertex's outputs. */
static Status add_worker(Body *body, Vertex *vertex, const FunctionReference *reference, int first,
                         int skipped) {
  Function *callee;
  TRY(add_callee(body, vertex, reference, USE_PLAIN, &callee));
  TRY(check_operands(body, vertex, reference, first, skipped));
  return check_outputs(callee, vertex);
}

static const FunctionReference *named(const Vertex *vertex, const char *attr) {
  return attrs_find(vertex->attrs, attr)->function;
}

static Status bind_while(Body *body, Vertex *vertex) {
  Function *condition;
  TRY(add_callee(body, vertex, named(vertex, "cond"), USE_AS_CONDITION, &condition));
  TRY(check_operands(body, vertex, named(vertex, "cond"), 0, 0));
  if (condition->result_count != 1) {
    return status_invalid("the condition '%s' must give 1 result but gives %d", condition->name,
                          condition->result_count);
  }
  return add_worker(body, vertex, named(vertex, "body"), 0, 0);
}

static Status bind_case(Body *body, Vertex *vertex) {
  const Attr *branches = attrs_find(vertex->attrs, "branches");
  for (int arm = 0; arm < branches->count; arm++) {
    TRY(add_worker(body, vertex, &branches->functions[arm], 1, 0));
  }
  return branches->count > 0 ? STATUS_OK : status_invalid("it has no branches");
}

/* A function that is one op, on the first inputs of a SymbolicGradient. */
static Status wrap_op(Body *body, const Vertex *vertex, Op op, Attrs attrs, Function **out_callee) {
  Builder builder;
  builder_begin(&builder, body->importer->library, op_name(op));
  builder.origin = vertex->origin;
  builder.expands = false;
  int count = vertex->outputs.count;
  Value *operands = builder_new_values(&builder, count);
  for (int position = 0; operands && position < count; position++) {
    Type type = type_unknown_shape(edge_port(vertex->inputs.items[position])->dtype);
    operands[position] = builder_parameter(&builder, &type);
  }
  Node *node = build_node(&builder, op, (Values){operands, count}, attrs);
  int result_count = node ? node->output_count : 0;
  Value *results = builder_new_values(&builder, result_count);
  for (int index = 0; results && index < result_count; index++) {
    results[index] = node_output(node, index);
  }
  return builder_finish(&builder, (Values){results, result_count}, out_callee);
}

static Status bind_symbolic_gradient(Body *body, Vertex *vertex) {
  const FunctionReference *reference = named(vertex, "f");
  const OpDefinition *op = op_find(reference->name);
  bool is_plain_op = op && (op->form == FORM_PRIMITIVE || op->form == FORM_COMPOSITE) &&
                     !op_takes_function(op) && vertex->outputs.count <= vertex->inputs.count;
  Function *callee;
  if (is_plain_op) {
    TRY(wrap_op(body, vertex, op->op, reference->attrs, &callee));
    TRY(ARRAY_PUSH(&body->arena, &vertex->callees, callee));
  } else {
    TRY(add_callee(body, vertex, reference, USE_PLAIN, &callee));
  }
  body->importer->needs_gradients = true;
  if (vertex->inputs.count != callee->parameter_count + callee->result_count ||
      vertex->outputs.count != callee->parameter_count) {
    return status_invalid("the gradient of '%s' has %d inputs and %d outputs, not %d and %d",
                          callee->name, callee->parameter_count + callee->result_count,
                          callee->parameter_count, vertex->inputs.count, vertex->outputs.count);
  }
  return STATUS_OK;
}

/* The function of a dataset is checked when that is lowered, and its operands are known. */
static Status bind_dataset(Body *body, Vertex *vertex) {
  for (int position = 0; position < vertex->attrs.count; position++) {
    const Attr *attr = &vertex->attrs.items[position];
    Function *callee;
    TRY(attr->kind == ATTR_FUNCTION ? add_callee(body, vertex, attr->function, USE_PLAIN, &callee)
                                    : STATUS_OK);
  }
  return STATUS_OK;
}

Status bind_callees(Body *body, Vertex *vertex) {
  switch (op_modern(vertex->op)) {
  case OP_While:
    return bind_while(body, vertex);
  case OP_If:
    TRY(add_worker(body, vertex, named(vertex, "then_branch"), 1, 0));
    return add_worker(body, vertex, named(vertex, "else_branch"), 1, 0);
  case OP_Case:
    return bind_case(body, vertex);
  case OP_For:
    return add_worker(body, vertex, named(vertex, "body"), 3, 1);
  case OP_StatefulPartitionedCall:
    return add_worker(body, vertex, named(vertex, "f"), 0, 0);
  case OP_RemoteCall:
    return add_worker(body, vertex, named(vertex, "f"), 1, 0);
  case OP_SymbolicGradient:
    return bind_symbolic_gradient(body, vertex);
  default:
    return op_uses_dataset(vertex->op) ? bind_dataset(body, vertex) : STATUS_OK;
  }
}

Status bind_named_call(Body *body, Vertex *vertex, const GraphFunction *function, Attrs given) {
  Function *callee;
  FunctionReference reference = {function->name, given};
  TRY(add_callee(body, vertex, &reference, USE_AS_OP, &callee));
  TRY(check_operands(body, vertex, &reference, 0, 0));
  vertex->op = OP_StatefulPartitionedCall;
  vertex->attrs = given;
  for (int index = 0; index < callee->result_count; index++) {
    Port port = {.dtype = function_result_type(callee, index)->dtype};
    TRY(ARRAY_PUSH(&body->arena, &vertex->outputs, port));
  }
  return STATUS_OK;
}

Value build_predicate(Builder *builder, Value x) {
  bool is_ready = value_dtype(x) == DTYPE_BOOL && value_shape(x)->rank == 0;
  return is_ready ? x : build_unary(builder, OP_ToBool, x);
}

/* Whether counting from `index` by `delta` has yet to reach `limit`. */
static Value build_before_limit(Builder *builder, Value index, Value limit, Value delta) {
  Value rises = build_binary(builder, OP_Greater, delta, build_int32(builder, 0));
  Value below = build_binary(builder, OP_Less, index, limit);
  Value above = build_binary(builder, OP_Greater, index, limit);
  return build_select(builder, rises, below, above);
}

/* Counting must lead to the limit, unless it starts there. */
static Node *build_range_check(Builder *builder, Value start, Value limit, Value delta) {
  Value moves = build_binary(builder, OP_NotEqual, delta, build_int32(builder, 0));
  Value approaches = build_before_limit(builder, start, limit, delta);
  Value arrives = build_binary(builder, OP_LogicalAnd, moves, approaches);
  Value is_there = build_binary(builder, OP_Equal, start, limit);
  Value holds = build_binary(builder, OP_LogicalOr, arrives, is_there);
  Value message = build_string(builder, "invalid start, limit and delta:");
  return build_node(builder, OP_Assert, VALUES(holds, message, start, limit, delta), NO_ATTRS);
}

static Value build_ensure_scalar(Builder *builder, Value x) {
  return build(builder, OP_EnsureShape, VALUES(x), ATTRS(attr_shape("shape", &SHAPE_SCALAR)));
}

static Node *emit_for(Builder *builder, Function *step, Values inputs) {
  Value start = build_ensure_scalar(builder, inputs.items[0]);
  Value limit = build_ensure_scalar(builder, inputs.items[1]);
  Value delta = build_ensure_scalar(builder, inputs.items[2]);
  int count = inputs.count - 3;
  Value *operands = builder_new_values(builder, count + 1);
  LoopBuilder loop;
  if (!loop_begin(&loop, builder, "for_condition", "for_body", count + 1)) {
    return NULL;
  }
  /* The counter is the loop's last variable, but the step's first operand. */
  for (int index = 0; index < count; index++) {
    Type type = type_unknown_shape(value_dtype(inputs.items[3 + index]));
    operands[index + 1] = loop.state[loop_carry(&loop, inputs.items[3 + index], &type)];
  }
  Type counter = type_scalar(DTYPE_INT32);
  operands[0] = loop.state[loop_carry(&loop, start, &counter)];
  Value proceeds = build_before_limit(&loop.condition, loop.tested[count], limit, delta);
  loop.body.pins_effects = true;
  Node *call = build_control(&loop.body, OP_StatefulPartitionedCall, (Values){operands, count + 1},
                             &step, 1);
  for (int index = 0; index < count; index++) {
    loop.next[index] = node_output(call, index);
  }
  loop.next[count] = build_add(&loop.body, operands[0], delta);
  add_control(builder, build_range_check(builder, start, limit, delta));
  return loop_end(&loop, proceeds);
}

static Node *emit_dataset(Builder *builder, const Vertex *vertex, Values inputs) {
  Node *node = build_node(builder, vertex->op, inputs, vertex->attrs);
  if (node && builder_check(builder, ARENA_COPY(&builder->library->arena, &node->callees,
                                                vertex->callees.items, 1))) {
    node->callee_count = 1;
  }
  return node;
}

Node *emit_call(Builder *builder, const Vertex *vertex, Value *inputs) {
  Op op = op_modern(vertex->op);
  Values operands = {inputs, vertex->inputs.count};
  if (op_uses_dataset(op)) {
    return emit_dataset(builder, vertex, operands);
  }
  if (op == OP_For) {
    return emit_for(builder, vertex->callees.items[0], operands);
  }
  if (op == OP_RemoteCall) {
    /* Its first input names a device, and there is only one. */
    op = OP_StatefulPartitionedCall;
    operands = (Values){inputs + 1, operands.count - 1};
  }
  if (op == OP_If) {
    inputs[0] = build_predicate(builder, inputs[0]);
  }
  return build_control(builder, op, operands, vertex->callees.items, vertex->callees.count);
}
