/* Loops, maps and scans. Each becomes a While.
 *
 * A loop that counts carries its counter after the caller's state. A scan reads its sequences from
 * lists, and gains one more variable, a list, for each result when it ends. */
#include "api/builder/graph_builder.h"

static Status add_variable(GraphBuilder *builder, whorl_value initial, whorl_value *out_variable) {
  Type type = *handle_type(builder, initial);
  /* What a list holds at first says nothing of what the body stores in it. */
  if (type.dtype == DTYPE_VARIANT) {
    type.contents = NULL;
  }
  TRY(ARRAY_PUSH(&builder->arena, &builder->scope->operands, initial));
  TRY(scope_add_parameter(builder, &type, out_variable));
  return graph_types_link(builder->graph_types, slot_of(builder, *out_variable)->inferred.node,
                          VALUES(slot_of(builder, initial)->inferred));
}

static Status begin(GraphBuilder *builder, ScopeKind kind, const char *name, Handles initial,
                    whorl_value *state) {
  TRY(scope_begin(builder, kind, name, NO_HANDLES));
  for (int i = 0; i < initial.count; i++) {
    TRY(add_variable(builder, initial.items[i], &state[i]));
  }
  return STATUS_OK;
}

static bool begin_loop(whorl_graph *graph, ScopeKind kind, const char *name, whorl_value *state,
                       int count) {
  Handles initial = tensors_of(graph, (Handles){state, count});
  GraphBuilder *builder = builder_of(graph);
  if (builder && graph_builder_check(graph, begin(builder, kind, name, initial, state))) {
    return true;
  }
  spread_outputs(0, state, count);
  return false;
}

void whorl_loop_begin(whorl_graph *graph, const char *name, whorl_value *state, int32_t count) {
  begin_loop(graph, SCOPE_LOOP, name, state, count);
}

static void begin_body(whorl_graph *graph, whorl_value condition) {
  condition = as_scalar(graph, condition, DTYPE_BOOL, "a loop's condition");
  GraphBuilder *builder = builder_of(graph);
  if (builder && graph_builder_check(graph, scope_end_part(builder, HANDLES(condition)))) {
    graph_builder_check(graph, scope_begin_part(builder));
  }
}

static Status require_part(GraphBuilder *builder, ScopeKind kind, int part, const char *call) {
  TRY(scope_require(builder, kind, call));
  if (builder->scope->parts.count - 1 == part) {
    return STATUS_OK;
  }
  return status_error(CODE_FAILED_PRECONDITION, "%s",
                      part == BODY_PART ? "the loop has no condition; call whorl_loop_while first"
                                        : "the loop already has its condition");
}

void whorl_loop_while(whorl_graph *graph, whorl_value condition) {
  GraphBuilder *builder = builder_of(graph);
  if (builder &&
      graph_builder_check(graph, require_part(builder, SCOPE_LOOP, CONDITION_PART, __func__))) {
    begin_body(graph, condition);
  }
}

static whorl_value begin_counting(whorl_graph *graph, ScopeKind kind, const char *name,
                                  whorl_value trips, whorl_value *state, int count) {
  whorl_value zero = whorl_scalar_like(graph, trips, 0);
  if (!begin_loop(graph, kind, name, state, count)) {
    return 0;
  }
  Scope *scope = graph->builder->scope;
  scope->trips = trips;
  graph_builder_check(graph, add_variable(graph->builder, zero, &scope->counter));
  begin_body(graph, whorl_less(graph, scope->counter, trips));
  return graph->status ? 0 : scope->counter;
}

whorl_value whorl_for_begin(whorl_graph *graph, const char *name, whorl_value trips,
                            whorl_value *state, int32_t count) {
  DType dtype = whorl_value_type(graph, trips) == WHORL_INT64 ? DTYPE_INT64 : DTYPE_INT32;
  trips = as_scalar(graph, trips, dtype, "the number of trips");
  return begin_counting(graph, SCOPE_LOOP, name, trips, state, count);
}

/* Copies into the body what it uses of the condition. The names stay, and with them the handles. */
static Status repeat_condition(GraphBuilder *builder) {
  Scope *scope = builder->scope;
  const GraphBody *condition = &scope->parts.items[CONDITION_PART]->body;
  GraphBody *body = scope_body(builder, scope);
  while (scope->repeated.count > 0) {
    const GraphNode *node = scope->repeated.items[--scope->repeated.count];
    if (graph_find_node(body, bytes_of_string(node->name))) {
      continue;
    }
    TRY(graph_add_node(builder->graph, body, node, NULL));
    for (int i = 0; i < node->input_count; i++) {
      GraphNode *source = graph_find_node(condition, tensor_name_parse(node->inputs[i]).node);
      if (source) {
        TRY(ARRAY_PUSH(&builder->arena, &scope->repeated, source));
      }
    }
  }
  return STATUS_OK;
}

static Status record_result(GraphBuilder *builder, int position, whorl_value next) {
  Scope *scope = builder->scope;
  Type type = *handle_type(builder, scope->parameters.items[position]);
  const Type *given = handle_type(builder, next);
  if (type.dtype != given->dtype || !shape_compatible(&type.shape, &given->shape)) {
    Status status = status_invalid("variable %d of the loop starts as %s, but %s makes it %s",
                                   position, type_text(builder, &type), handle_text(builder, next),
                                   type_text(builder, given));
    return type.dtype == given->dtype
               ? status_note(status, "to let its shape change, start it from whorl_relax_shape")
               : status;
  }
  type.shape = shape_join(&type.shape, &given->shape);
  return ARRAY_PUSH(&builder->arena, &scope->results, type);
}

/* `next` has a value for each of the loop's variables. */
static Status finish(GraphBuilder *builder, Handles next, whorl_value *out_loop) {
  Scope *scope = builder->scope;
  TRY(scope_end_part(builder, next));
  for (int i = 0; i < next.count; i++) {
    TRY(record_result(builder, i, next.items[i]));
  }
  TRY(repeat_condition(builder));
  FunctionReference condition = {scope->parts.items[CONDITION_PART]->name};
  FunctionReference body = {scope->parts.items[BODY_PART]->name};
  return scope_end(builder, "While",
                   ATTRS(attr_function("cond", &condition), attr_function("body", &body)),
                   out_loop);
}

static Status require_state(GraphBuilder *builder, ScopeKind kind, int count, const char *call) {
  TRY(require_part(builder, kind, BODY_PART, call));
  int wanted = builder->scope->parameters.count - (builder->scope->counter != 0);
  if (count != wanted) {
    return status_invalid("the loop began with %d variables, but ends with %d", wanted, count);
  }
  return STATUS_OK;
}

/* The next values of the caller's state, and of the counter. */
static HandleArray advance(whorl_graph *graph, Handles state) {
  HandleArray next = {0};
  Handles values = tensors_of(graph, state);
  for (int i = 0; i < values.count; i++) {
    push_handle(graph, &next, values.items[i]);
  }
  whorl_value counter = graph->builder->scope->counter;
  if (counter) {
    push_handle(graph, &next, whorl_add(graph, counter, whorl_scalar_like(graph, counter, 1)));
  }
  return next;
}

static whorl_value end_loop(whorl_graph *graph, HandleArray next) {
  whorl_value loop = 0;
  bool is_done =
      !graph->status && graph_builder_check(graph, finish(graph->builder, HANDLES_OF(next), &loop));
  return is_done ? loop : 0;
}

whorl_value whorl_loop_end(whorl_graph *graph, whorl_value *state, int32_t count) {
  GraphBuilder *builder = builder_of(graph);
  whorl_value loop = 0;
  if (builder && graph_builder_check(graph, require_state(builder, SCOPE_LOOP, count, __func__))) {
    loop = end_loop(graph, advance(graph, (Handles){state, count}));
  }
  spread_outputs(loop, state, count);
  return loop;
}

/* In the lists' convention, where the scalar -1 is an unknown rank. */
static whorl_value list_shape(whorl_graph *graph, Shape shape) {
  return shape.rank == UNKNOWN ? whorl_integer(graph, -1)
                               : integer_vector(graph, shape.dims, shape.rank);
}

static Shape element_shape(const Shape *sequence) {
  Shape shape = shape_of_rank(sequence->rank == UNKNOWN ? UNKNOWN : sequence->rank - 1);
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = sequence->dims[axis + 1];
  }
  return shape;
}

static Status measure_sequences(GraphBuilder *builder, Handles sequences, int64_t *out_length) {
  if (sequences.count == 0) {
    return status_invalid("a map or a scan needs a sequence; whorl_range makes one from a count");
  }
  *out_length = UNKNOWN;
  for (int i = 0; i < sequences.count; i++) {
    const Type *type = handle_type(builder, sequences.items[i]);
    int64_t length = shape_dim(&type->shape, 0);
    if (type->shape.rank == 0) {
      return status_invalid("%s is a scalar, not a sequence",
                            handle_text(builder, sequences.items[i]));
    }
    if (length != UNKNOWN && *out_length != UNKNOWN && length != *out_length) {
      return status_invalid("the sequence %s has %lld elements, but an earlier one has %lld",
                            handle_text(builder, sequences.items[i]), (long long)length,
                            (long long)*out_length);
    }
    *out_length = length == UNKNOWN ? *out_length : length;
  }
  return STATUS_OK;
}

whorl_value whorl_scan_begin(whorl_graph *graph, const char *name, whorl_value *state,
                             int32_t state_count, whorl_value *sequences, int32_t sequence_count) {
  Handles tensors = tensors_of(graph, (Handles){sequences, sequence_count});
  GraphBuilder *builder = builder_of(graph);
  int64_t length = UNKNOWN;
  if (!builder || !graph_builder_check(graph, measure_sequences(builder, tensors, &length))) {
    spread_outputs(0, state, state_count);
    spread_outputs(0, sequences, sequence_count);
    return 0;
  }
  for (int i = 0; i < tensors.count; i++) {
    Shape shape = element_shape(&handle_type(builder, tensors.items[i])->shape);
    sequences[i] = compute(graph, OP_TensorListFromTensor,
                           HANDLES(tensors.items[i], list_shape(graph, shape)), NO_ATTRS);
  }
  whorl_value trips = length == UNKNOWN
                          ? compute(graph, OP_TensorListLength, HANDLES(sequences[0]), NO_ATTRS)
                          : whorl_scalar(graph, WHORL_INT32, (double)length);
  whorl_value index = begin_counting(graph, SCOPE_SCAN, name, trips, state, state_count);
  for (int i = 0; i < tensors.count; i++) {
    const Type *type = handle_type(builder, tensors.items[i]);
    whorl_value shape = list_shape(graph, element_shape(&type->shape));
    sequences[i] = compute(graph, OP_TensorListGetItem, HANDLES(sequences[i], index, shape),
                           ATTRS(attr_type("element_dtype", type->dtype)));
  }
  return index;
}

/* Adds a variable that collects `result`, and gives its next value. */
static whorl_value collect(whorl_graph *graph, whorl_value result) {
  GraphBuilder *builder = graph->builder;
  Scope *scope = builder->scope;
  const Type *type = handle_type(builder, result);
  builder->scope = scope->previous;
  whorl_value empty =
      compute(graph, OP_TensorListReserve, HANDLES(list_shape(graph, type->shape), scope->trips),
              ATTRS(attr_type("element_dtype", type->dtype)));
  builder->scope = scope;
  whorl_value list = 0;
  if (!graph->status) {
    graph_builder_check(graph, add_variable(builder, empty, &list));
  }
  return compute(graph, OP_TensorListSetItem, HANDLES(list, scope->counter, result), NO_ATTRS);
}

static whorl_value stack_list(whorl_graph *graph, whorl_value list, const Type *element,
                              whorl_value trips) {
  const Tensor *length = value_constant(slot_of(graph->builder, trips)->inferred);
  return compute(graph, OP_TensorListStack, HANDLES(list, list_shape(graph, element->shape)),
                 ATTRS(attr_type("element_dtype", element->dtype),
                       attr_int("num_elements", length ? tensor_get_integer(length, 0) : -1)));
}

whorl_value whorl_scan_end(whorl_graph *graph, whorl_value *state, int32_t state_count,
                           whorl_value *results, int32_t result_count) {
  GraphBuilder *builder = builder_of(graph);
  whorl_value loop = 0;
  whorl_value trips = builder ? builder->scope->trips : 0;
  Handles elements = NO_HANDLES;
  if (builder && graph_builder_check(graph, require_state(builder, SCOPE_SCAN, state_count,
                                                          "the end of a map or a scan"))) {
    HandleArray next = advance(graph, (Handles){state, state_count});
    elements = tensors_of(graph, (Handles){results, result_count});
    for (int i = 0; i < elements.count; i++) {
      push_handle(graph, &next, collect(graph, elements.items[i]));
    }
    loop = end_loop(graph, next);
  }
  spread_outputs(loop, state, state_count);
  spread_outputs(0, results, result_count);
  for (int i = 0; loop && i < elements.count; i++) {
    results[i] = stack_list(graph, loop + state_count + 1 + i,
                            handle_type(builder, elements.items[i]), trips);
  }
  return loop;
}

whorl_value whorl_map_begin(whorl_graph *graph, const char *name, whorl_value *sequences,
                            int32_t count) {
  return whorl_scan_begin(graph, name, NULL, 0, sequences, count);
}

whorl_value whorl_map_end(whorl_graph *graph, whorl_value *results, int32_t count) {
  return whorl_scan_end(graph, NULL, 0, results, count);
}
