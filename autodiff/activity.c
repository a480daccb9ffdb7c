/* Finds the active values of a program.
 *
 * All values of all functions are vertices of one graph, with an edge wherever a gradient can flow
 * back: from operands to parameters, from results to outputs, round each loop, and through each
 * other node by way of one more vertex. A value is active if a search forward from `wrt` and one
 * backward from `of` both reach it. That takes linear time whatever the nesting or recursion.
 *
 * A function with several callers gets the union of what they need. That may cost some work which
 * is dropped later, but never changes a result. */
#include "autodiff/activity.h"

typedef enum { FORWARD, BACKWARD } Direction;

enum { STACKS = 0 };

typedef struct {
  int target[2]; /* By direction. */
  int next[2];   /* The next edge that leaves the same vertex, counted from 1; or 0. */
} Edge;

typedef struct {
  int first_edge[2]; /* Counted from 1; or 0. */
  DType dtype;       /* Of the gradient. A handle learns it from where it came. */
  bool reached[2];
} Vertex;

typedef struct {
  Arena *arena;
  const Rule *const *rules;
  ProgramActivity *program;
  Vertex *vertices;
  int vertex_count; /* The first vertex stands for the contents of all stacks. */
  const Node *pop;  /* One that reads them, if any does. */
  ARRAY_OF(Edge) edges;
} Analysis;

bool dtype_has_gradient(DType dtype) {
  return dtype_is_floating(dtype) || dtype_is_complex(dtype) || dtype == DTYPE_VARIANT;
}

bool node_is_active(const FunctionActivity *activity, const Node *node) {
  bool input = false;
  bool output = false;
  for (int i = 0; i < node->output_count && !output; i++) {
    output = value_is_active(activity, node_output(node, i));
  }
  for (int i = 0; i < node->input_count && output && !input; i++) {
    input = value_is_active(activity, node->inputs[i]);
  }
  return input;
}

bool activity_forwards(const FunctionActivity *body, int index) {
  return body->accumulators &&
         value_equal(activity_accumulator(body, body->function->results[index]),
                     function_parameter(body->function, index));
}

Type activity_gradient_type(const FunctionActivity *activity, Value value) {
  const Type *type = value_type(value);
  if (type->dtype == DTYPE_RESOURCE) {
    return type_item(type) ? *type_item(type) : type_unknown_shape(activity_dtype(activity, value));
  }
  if (type->contents && type->contents->vacant) {
    return type_of(type->dtype, &type->shape);
  }
  return *type;
}

static FunctionActivity *activity_of(const Analysis *analysis, const Function *function) {
  return analysis->program->by_id[function->id];
}

static int vertex_of(const Analysis *analysis, Value value) {
  const FunctionActivity *activity = activity_of(analysis, value.node->function);
  return activity->first_vertex + activity_number(activity, value);
}

static Status add_vertices(Analysis *analysis, const Function *function) {
  FunctionActivity *activity;
  TRY(ARENA_NEW(analysis->arena, &activity, 1));
  activity->function = function;
  TRY(number_values(analysis->arena, function, &activity->first_output));
  int64_t count = (int64_t)activity_value_count(activity) + function->nodes.count;
  if (analysis->vertex_count + count > INT32_MAX) {
    return status_error(CODE_RESOURCE_EXHAUSTED, "the program is too large to differentiate");
  }
  activity->first_vertex = analysis->vertex_count;
  analysis->vertex_count += (int)count;
  analysis->program->by_id[function->id] = activity;
  return STATUS_OK;
}

bool node_hands_on(const Node *node) {
  bool stops = node->op == OP_StopGradient || node->op == OP_PreventGradient;
  return ((op_has(node->op, FORWARDS) && !stops) || node->op == OP_ReadVariableOp) &&
         !node_has_override(node);
}

/* Each of `wrt` is its own accumulator, since its gradient must leave out the other uses of its
 * input. */
static Status find_accumulators(const Analysis *analysis, FunctionActivity *activity, Values wrt) {
  Value *accumulators;
  TRY(ARENA_NEW(analysis->arena, &accumulators, activity_value_count(activity)));
  for (int i = 0; i < wrt.count; i++) {
    accumulators[activity_number(activity, wrt.items[i])] = wrt.items[i];
  }
  for (int id = 0; id < activity->function->nodes.count; id++) {
    const Node *node = activity->function->nodes.items[id];
    for (int i = 0; i < node->output_count; i++) {
      Value *accumulator = &accumulators[activity->first_output[id] + i];
      bool same =
          node_hands_on(node) ||
          (node->op == OP_While && activity_forwards(activity_of(analysis, node->callees[1]), i));
      if (!accumulator->node) {
        *accumulator =
            same ? accumulators[activity_number(activity, node->inputs[i])] : node_output(node, i);
      }
    }
  }
  activity->accumulators = accumulators;
  return STATUS_OK;
}

static Status add_edge(Analysis *analysis, int from, int to) {
  Vertex *source = &analysis->vertices[from];
  Vertex *target = &analysis->vertices[to];
  Edge edge = {{to, from}, {source->first_edge[FORWARD], target->first_edge[BACKWARD]}};
  TRY(ARRAY_PUSH(analysis->arena, &analysis->edges, edge));
  source->first_edge[FORWARD] = analysis->edges.count;
  target->first_edge[BACKWARD] = analysis->edges.count;
  return STATUS_OK;
}

/* An op that Whorl lacks may give anything, so it counts as being on the path. */
static bool carries_gradient(Value value, bool as_handle) {
  DType dtype = value_dtype(value);
  return dtype_has_gradient(dtype) || dtype == DTYPE_INVALID ||
         (as_handle && dtype == DTYPE_RESOURCE);
}

static Status link_values(Analysis *analysis, Value from, Value to) {
  if (!carries_gradient(from, true) || !carries_gradient(to, true)) {
    return STATUS_OK;
  }
  return add_edge(analysis, vertex_of(analysis, from), vertex_of(analysis, to));
}

static Status link_loop(Analysis *analysis, const Node *node) {
  const Function *body = node->callees[1];
  for (int i = 0; i < node->input_count; i++) {
    Value variable = function_parameter(body, i);
    TRY(link_values(analysis, node->inputs[i], variable));
    TRY(link_values(analysis, body->results[i], variable));
    TRY(link_values(analysis, variable, node_output(node, i)));
  }
  return STATUS_OK;
}

static Status link_callee(Analysis *analysis, const Node *node, const Function *callee) {
  const Value *operands = node->inputs + node_first_operand(node);
  for (int i = 0; i < callee->parameter_count; i++) {
    TRY(link_values(analysis, operands[i], function_parameter(callee, i)));
  }
  for (int i = 0; i < node->output_count; i++) {
    TRY(link_values(analysis, callee->results[i], node_output(node, i)));
  }
  return STATUS_OK;
}

/* Any input may reach any output. */
static Status link_through(Analysis *analysis, const FunctionActivity *activity, const Node *node) {
  int middle = activity->first_vertex + activity_value_count(activity) + node->id;
  bool is_registered = node_has_registered_gradient(node);
  bool reads = is_registered || (node_effects(node) & READS_VARIABLE);
  for (int i = 0; i < node->input_count; i++) {
    if (carries_gradient(node->inputs[i], reads) &&
        (!is_registered || registered_gradient_reaches(node, i))) {
      TRY(add_edge(analysis, vertex_of(analysis, node->inputs[i]), middle));
    }
  }
  for (int i = 0; i < node->output_count; i++) {
    if (carries_gradient(node_output(node, i), false)) {
      TRY(add_edge(analysis, middle, vertex_of(analysis, node_output(node, i))));
    }
  }
  return STATUS_OK;
}

static Status link_node(Analysis *analysis, const FunctionActivity *activity, const Node *node) {
  const Rule *rule = node_has_override(node) ? NULL : analysis->rules[node->op];
  if (node->op == OP_StackPushV2 && carries_gradient(node->inputs[1], false)) {
    TRY(add_edge(analysis, vertex_of(analysis, node->inputs[1]), STACKS));
  } else if (node->op == OP_StackPopV2 && carries_gradient(node_output(node, 0), false)) {
    analysis->pop = node;
    TRY(add_edge(analysis, STACKS, vertex_of(analysis, node_output(node, 0))));
  }
  if (node->op == OP_While) {
    TRY(link_loop(analysis, node));
  } else if (node_is_control_flow(node) && !node_has_registered_gradient(node)) {
    for (int i = 0; i < node->callee_count; i++) {
      TRY(link_callee(analysis, node, node->callees[i]));
    }
  } else if (node_hands_on(node)) {
    for (int i = 0; i < node->output_count; i++) {
      TRY(link_values(analysis, node->inputs[i], node_output(node, i)));
    }
  } else if (node->input_count > 0 && (!rule || rule->first || rule->each || rule->whole)) {
    TRY(link_through(analysis, activity, node));
  }
  return STATUS_OK;
}

static Status link_function(Analysis *analysis, const FunctionActivity *activity) {
  for (int id = 0; id < activity->function->nodes.count; id++) {
    const Node *node = activity->function->nodes.items[id];
    for (int i = 0; i < node->output_count; i++) {
      DType dtype = node->types[i].dtype;
      analysis->vertices[vertex_of(analysis, node_output(node, i))].dtype =
          dtype == DTYPE_INVALID ? DTYPE_FLOAT32 : dtype;
    }
    TRY(link_node(analysis, activity, node));
  }
  return STATUS_OK;
}

static Status search(const Analysis *analysis, Values starts, Direction direction) {
  int *stack;
  int depth = 0;
  TRY(ARENA_NEW(analysis->arena, &stack, (size_t)analysis->vertex_count + starts.count));
  for (int i = 0; i < starts.count; i++) {
    if (carries_gradient(starts.items[i], direction == FORWARD)) {
      stack[depth] = vertex_of(analysis, starts.items[i]);
      analysis->vertices[stack[depth++]].reached[direction] = true;
    }
  }
  while (depth > 0) {
    const Vertex *vertex = &analysis->vertices[stack[--depth]];
    for (int at = vertex->first_edge[direction]; at != 0;) {
      const Edge *edge = &analysis->edges.items[at - 1];
      Vertex *next = &analysis->vertices[edge->target[direction]];
      if (!next->reached[direction]) {
        next->reached[direction] = true;
        stack[depth++] = edge->target[direction];
        if (direction == FORWARD && next->dtype == DTYPE_RESOURCE) {
          next->dtype = vertex->dtype;
        }
      }
      at = edge->next[direction];
    }
  }
  return STATUS_OK;
}

static Status record_activity(const Analysis *analysis, FunctionActivity *activity) {
  TRY(ARENA_NEW(analysis->arena, &activity->dtypes, activity_value_count(activity)));
  for (int number = 0; number < activity_value_count(activity); number++) {
    const Vertex *vertex = &analysis->vertices[activity->first_vertex + number];
    if (vertex->reached[FORWARD] && vertex->reached[BACKWARD]) {
      activity->dtypes[number] = vertex->dtype;
    }
  }
  return STATUS_OK;
}

Status activity_analyze(Arena *arena, const Node *request, const Rule *const *rules,
                        ProgramActivity *out_program) {
  *out_program = (ProgramActivity){0};
  Analysis analysis = {.arena = arena, .rules = rules, .program = out_program, .vertex_count = 1};
  RequestInputs inputs = request_inputs(request);
  const FunctionArray *functions = &out_program->functions;
  TRY(function_closure(arena, request->function, &out_program->functions));
  TRY(ARENA_NEW(arena, &out_program->by_id, request->function->library->functions.count));
  for (int i = 0; i < functions->count; i++) {
    TRY(add_vertices(&analysis, functions->items[i]));
  }
  TRY(ARENA_NEW(arena, &analysis.vertices, analysis.vertex_count));
  for (int i = 0; i < functions->count; i++) {
    FunctionActivity *activity = activity_of(&analysis, functions->items[i]);
    TRY(find_accumulators(&analysis, activity,
                          activity->function == request->function ? inputs.wrt : NO_VALUES));
    TRY(link_function(&analysis, activity));
  }
  for (int i = 0; i < inputs.wrt.count; i++) {
    Value partner = request->op == OP_Tangent ? inputs.seeds.items[i] : node_output(request, i);
    analysis.vertices[vertex_of(&analysis, inputs.wrt.items[i])].dtype = value_dtype(partner);
  }
  TRY(search(&analysis, inputs.wrt, FORWARD));
  TRY(search(&analysis, inputs.of, BACKWARD));
  if (analysis.vertices[STACKS].reached[FORWARD] && analysis.vertices[STACKS].reached[BACKWARD]) {
    out_program->pop = analysis.pop;
  }
  for (int i = 0; i < functions->count; i++) {
    TRY(record_activity(&analysis, activity_of(&analysis, functions->items[i])));
  }
  return STATUS_OK;
}
