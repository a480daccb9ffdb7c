/* Variables, and how sessions give them their initial values. */
#include "api/builder/graph_builder.h"
#include "executor/objects/variable.h"

static Status add_variable(GraphBuilder *builder, const char *name, whorl_value initial,
                           whorl_value *out_variable) {
  TRY(scope_require(builder, SCOPE_TOP, "whorl_variable"));
  TRY(require_tensors(builder, HANDLES(initial)));
  if (!name) {
    TRY(invent_name(builder, "variable", &name));
  }
  const Type *type = handle_type(builder, initial);
  NodePlan handle = {.op = "VarHandleOp",
                     .name = name,
                     .attrs =
                         ATTRS(attr_string("shared_name", name), attr_type("dtype", type->dtype),
                               attr_shape("shape", &type->shape))};
  TRY(add_node(builder, &handle, out_variable));
  NodePlan assignment = {
      .op = "AssignVariableOp", .inputs = HANDLES(*out_variable, initial), .is_unordered = true};
  TRY(arena_format(&builder->arena, &assignment.name, "%s/Assign", name));
  whorl_value initializer;
  TRY(add_node(builder, &assignment, &initializer));
  if (builder->has_read_variable) {
    TRY(ARRAY_PUSH(&builder->arena, &builder->initializer_breaks, builder->initializers.count));
  }
  builder->has_read_variable = false;
  return ARRAY_PUSH(&builder->arena, &builder->initializers, initializer);
}

whorl_value whorl_variable(whorl_graph *graph, const char *name, whorl_value initial) {
  whorl_value tensor = tensor_of(graph, initial);
  GraphBuilder *builder = builder_of(graph);
  whorl_value variable = 0;
  return builder && graph_builder_check(graph, add_variable(builder, name, tensor, &variable))
             ? variable
             : 0;
}

whorl_value whorl_initializer(whorl_graph *graph, const char *name) {
  const GraphBuilder *builder = builder_of(graph);
  return builder
             ? whorl_group(graph, name, builder->initializers.items, builder->initializers.count)
             : 0;
}

static const Type *require_variable(whorl_graph *graph, whorl_value variable) {
  GraphBuilder *builder = builder_of(graph);
  if (!builder || !graph_builder_check(graph, require_tensors(builder, HANDLES(variable)))) {
    return NULL;
  }
  const Type *type = variable_type(builder, variable);
  if (!type) {
    graph_builder_check(graph,
                        status_invalid("%s is not a variable", handle_text(builder, variable)));
  }
  return type;
}

whorl_value read_after(whorl_graph *graph, whorl_value variable, Handles controls) {
  const Type *type = require_variable(graph, variable);
  return emit(graph, &(NodePlan){.op = "ReadVariableOp",
                                 .inputs = {&variable, 1},
                                 .controls = controls,
                                 .attrs = ATTRS(attr_type("dtype", type ? type->dtype : 0))});
}

whorl_value whorl_read(whorl_graph *graph, whorl_value variable) {
  return read_after(graph, variable, NO_HANDLES);
}

bool require_fit(whorl_graph *graph, whorl_value variable, whorl_value value) {
  const Type *held = require_variable(graph, variable);
  if (!held || !graph_builder_check(graph, require_tensors(graph->builder, HANDLES(value)))) {
    return false;
  }
  GraphBuilder *builder = graph->builder;
  const Type *given = handle_type(builder, value);
  if (held->dtype == given->dtype && shape_compatible(&held->shape, &given->shape)) {
    return true;
  }
  return graph_builder_check(
      graph, status_invalid("the variable %s holds %s, but %s is %s",
                            handle_text(builder, variable), type_text(builder, held),
                            handle_text(builder, value), type_text(builder, given)));
}

static whorl_value update(whorl_graph *graph, Op op, whorl_value variable, whorl_value value) {
  whorl_value tensor = tensor_of(graph, value);
  require_fit(graph, variable, tensor);
  return emit(graph, &(NodePlan){.op = op_name(op), .inputs = HANDLES(variable, tensor)});
}

whorl_value whorl_assign(whorl_graph *graph, whorl_value variable, whorl_value value) {
  return update(graph, OP_AssignVariableOp, variable, value);
}

whorl_value whorl_assign_add(whorl_graph *graph, whorl_value variable, whorl_value value) {
  return update(graph, OP_AssignAddVariableOp, variable, value);
}

int graph_builder_variable_count(const GraphBuilder *builder) {
  return builder ? builder->initializers.count : 0;
}

/* A variable that was added to a loaded model has a value already if the checkpoint held one. */
static bool has_value(Session *session, const GraphNode *initializer) {
  Tensor *value = NULL;
  status_free(variable_read(session_state(session), initializer->inputs[0], &value));
  tensor_release(value);
  return value != NULL;
}

static Status run_initializers(const GraphBuilder *builder, Session *session, int first, int end) {
  const char **names;
  int count = 0;
  TRY(HEAP_NEW(&names, end - first));
  for (int i = first; i < end; i++) {
    const GraphNode *initializer = slot_of(builder, builder->initializers.items[i])->made->node;
    names[count] = initializer->name;
    count += !has_value(session, initializer);
  }
  Status status = session_run(session, &(Step){.targets = names, .target_count = count}, NULL);
  memory_free(names);
  return status_note(status, "while giving the variables their initial values");
}

Status graph_builder_initialize(const GraphBuilder *builder, Session *session, atomic_int *count) {
  for (int i = 0; builder && i <= builder->initializer_breaks.count; i++) {
    bool is_last = i == builder->initializer_breaks.count;
    int end = is_last ? builder->initializers.count : builder->initializer_breaks.items[i];
    if (end > atomic_load(count)) {
      TRY(run_initializers(builder, session, atomic_load(count), end));
      atomic_store(count, end);
    }
  }
  return STATUS_OK;
}
