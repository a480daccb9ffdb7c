/* Adds one node: checks its inputs, infers its types, orders its effects and writes it. */
#include "api/builder/graph_builder.h"
#include "functions/graph/node_name.h"

enum { READING_EFFECTS = READS_VARIABLE | READS_OBJECT };

static Effects effects_of(const GraphBuilder *builder, const NodePlan *plan,
                          const Inferred *inferred) {
  if (plan->callee) {
    return plan->callee->is_open ? ALL_EFFECTS : plan->callee->effects;
  }
  const OpDefinition *definition = inferred->definition;
  if (!definition) {
    return graph_find_function(builder->graph, plan->op)->is_stateful ? ALL_EFFECTS : PURE;
  }
  if (op_takes_function(definition)) {
    return ALL_EFFECTS;
  }
  bool takes_reference = definition->inputs.count > 0 && definition->inputs.items[0].is_reference;
  return takes_reference ? WRITES_VARIABLE : definition->effects;
}

static Status check_attr_names(const OpDefinition *definition, Attrs attrs) {
  for (int i = 0; definition && i < attrs.count; i++) {
    const char *name = attrs.items[i].name;
    bool is_known = name[0] == '_';
    for (int k = 0; k < definition->attr_count; k++) {
      is_known |= strcmp(definition->attrs[k].name, name) == 0;
    }
    if (!is_known) {
      return status_invalid("the op has no attribute '%s'", name);
    }
  }
  return STATUS_OK;
}

Status inferred_values(GraphBuilder *builder, Handles handles, Value **out_values) {
  TRY(ARENA_NEW(&builder->arena, out_values, handles.count));
  for (int i = 0; i < handles.count; i++) {
    (*out_values)[i] = slot_of(builder, handles.items[i])->inferred;
  }
  return STATUS_OK;
}

static Status infer(GraphBuilder *builder, const NodePlan *plan, Inferred *out_inferred) {
  TRY(graph_types_name_next(builder->graph_types, plan->name, plan->op, builder->location));
  if (plan->callee) {
    *out_inferred = (Inferred){.attrs = plan->attrs};
    TRY(graph_types_opaque(builder->graph_types, plan->callee->results.items,
                           plan->callee->results.count, &out_inferred->node));
    return graph_types_link(builder->graph_types, out_inferred->node, plan->callee->last_given);
  }
  Value *values;
  TRY(inferred_values(builder, plan->inputs, &values));
  TRY(check_attr_names(op_find(plan->op), plan->attrs));
  Environment environment = environment_enter();
  Status status = graph_types_infer(builder->graph_types, plan->op, plan->attrs,
                                    (Values){values, plan->inputs.count}, out_inferred);
  environment_leave(&environment);
  return status;
}

/* A failure that has notes already leads to its cause. */
static Status note_inputs(GraphBuilder *builder, Status status, Handles inputs) {
  enum { MOST_NOTED = 6 };
  bool is_explained = status_has_notes(status);
  for (int i = 0; status && !is_explained && i < inputs.count && i < MOST_NOTED; i++) {
    status = status_note(status, "input %d is %s: %s", i, handle_text(builder, inputs.items[i]),
                         type_text(builder, handle_type(builder, inputs.items[i])));
  }
  return status;
}

/* The bound attributes without their defaults, which old readers refuse, and with annotations. */
static Status attrs_to_write(GraphBuilder *builder, Attrs given, const Inferred *inferred,
                             Attrs *out_attrs) {
  const OpDefinition *definition = inferred->definition;
  *out_attrs = given;
  if (!definition) {
    return STATUS_OK;
  }
  ARRAY_OF(Attr) kept = {0};
  for (int i = 0; i < definition->attr_count; i++) {
    const Attr *fallback = definition->attrs[i].fallback;
    if (!fallback || !attr_equal(fallback, &inferred->attrs.items[i])) {
      TRY(ARRAY_PUSH(&builder->arena, &kept, inferred->attrs.items[i]));
    }
  }
  for (int i = 0; i < given.count; i++) {
    if (!attrs_find(inferred->attrs, given.items[i].name)) {
      TRY(ARRAY_PUSH(&builder->arena, &kept, given.items[i]));
    }
  }
  *out_attrs = (Attrs){kept.items, kept.count};
  return STATUS_OK;
}

static bool keeps_order(const GraphBuilder *builder, const NodePlan *plan) {
  return !plan->is_unordered && (builder->scope->kind != SCOPE_TOP || builder->open_blocks > 0);
}

static Status gather_controls(GraphBuilder *builder, const NodePlan *plan, Effects effects,
                              HandleArray *controls) {
  const Scope *scope = builder->scope;
  for (int i = 0; i < plan->controls.count; i++) {
    const Made *made = slot_of(builder, plan->controls.items[i])->made;
    if (made->scope != scope) {
      return status_invalid("it cannot wait for %s, which belongs to %s",
                            handle_text(builder, made->first), scope_text(builder, made->scope));
    }
    if (made->node) {
      TRY(ARRAY_PUSH(&builder->arena, controls, made->first));
    }
  }
  if (!keeps_order(builder, plan) || !(effects & (LASTING_EFFECTS | READING_EFFECTS))) {
    return STATUS_OK;
  }
  for (int i = 0; (effects & LASTING_EFFECTS) && i < scope->order.reads.count; i++) {
    TRY(ARRAY_PUSH(&builder->arena, controls, scope->order.reads.items[i]));
  }
  return scope->order.last_write ? ARRAY_PUSH(&builder->arena, controls, scope->order.last_write)
                                 : STATUS_OK;
}

static Status record_effects(GraphBuilder *builder, const NodePlan *plan, Effects effects,
                             whorl_value value) {
  Scope *scope = builder->scope;
  scope->effects |= effects;
  builder->has_read_variable |= (effects & READS_VARIABLE) != 0;
  if (!keeps_order(builder, plan)) {
    return STATUS_OK;
  }
  if (effects & LASTING_EFFECTS) {
    scope->order.last_write = value;
    scope->order.reads.count = 0;
    return STATUS_OK;
  }
  return effects & READING_EFFECTS ? ARRAY_PUSH(&builder->arena, &scope->order.reads, value)
                                   : STATUS_OK;
}

static Status write_node(GraphBuilder *builder, const NodePlan *plan, const Inferred *inferred,
                         Handles controls, GraphNode **out_node) {
  GraphNode model = {.name = plan->name, .op = plan->op, .location = builder->location};
  TRY(attrs_to_write(builder, plan->attrs, inferred, &model.attrs));
  TRY(ARENA_NEW(&builder->arena, &model.inputs, plan->inputs.count + controls.count));
  for (int i = 0; i < plan->inputs.count; i++) {
    TRY(scope_reference(builder, builder->scope, plan->inputs.items[i],
                        &model.inputs[model.input_count++]));
  }
  for (int i = 0; i < controls.count; i++) {
    TRY(arena_format(&builder->arena, &model.inputs[model.input_count++], "^%s",
                     slot_of(builder, controls.items[i])->made->name));
  }
  return graph_add_node(builder->graph, scope_body(builder, builder->scope), &model, out_node);
}

static bool is_repeatable(const GraphBuilder *builder, const NodePlan *plan, Effects effects) {
  for (int i = 0; i < plan->inputs.count; i++) {
    const Made *source = slot_of(builder, plan->inputs.items[i])->made;
    if (source->scope == builder->scope && source->node && !source->is_repeatable) {
      return false;
    }
  }
  return effects == PURE && !plan->callee && plan->controls.count == 0;
}

/* `plan` has a name, and inputs that may be replaced. */
static Status add_named_node(GraphBuilder *builder, const NodePlan *plan, whorl_value *out_value) {
  Made *made;
  TRY(ARENA_NEW(&builder->arena, &made, 1));
  TRY(place_in_frame(builder, plan, (whorl_value *)plan->inputs.items, &made->frame));
  Inferred inferred;
  TRY(note_inputs(builder, infer(builder, plan, &inferred), plan->inputs));
  Effects effects = effects_of(builder, plan, &inferred);
  HandleArray controls = {0};
  TRY(gather_controls(builder, plan, effects, &controls));
  TRY(write_node(builder, plan, &inferred, HANDLES_OF(controls), &made->node));
  made->name = made->node->name;
  made->location = builder->location;
  made->scope = builder->scope;
  made->part = builder->scope->parts.count - 1;
  made->is_repeatable = is_repeatable(builder, plan, effects);
  TRY(add_slots(builder, made, &inferred));
  *out_value = made->first;
  if (plan->callee) {
    TRY(ARRAY_PUSH(&builder->arena, &builder->uses, (Use){made->node, made->scope, plan->callee}));
  }
  return record_effects(builder, plan, effects, made->first);
}

static Status check_and_add(GraphBuilder *builder, NodePlan *plan, whorl_value *out_value) {
  TRY(require_tensors(builder, plan->inputs));
  TRY(require_usable(builder, plan->controls));
  if (plan->name) {
    TRY(node_name_check(plan->name));
  } else {
    TRY(invent_name(builder, plan->op + (plan->op[0] == '_'), &plan->name));
  }
  whorl_value *inputs;
  TRY(ARENA_COPY(&builder->arena, &inputs, plan->inputs.items, plan->inputs.count));
  plan->inputs.items = inputs;
  return add_named_node(builder, plan, out_value);
}

Status add_node(GraphBuilder *builder, const NodePlan *plan, whorl_value *out_value) {
  NodePlan copy = *plan;
  Status status = check_and_add(builder, &copy, out_value);
  return plan->name ? status_prefix(status, "cannot add '%s' (%s)", plan->name, plan->op)
                    : status_prefix(status, "cannot add %s", plan->op);
}

whorl_value emit(whorl_graph *graph, const NodePlan *plan) {
  GraphBuilder *builder = builder_of(graph);
  whorl_value value = 0;
  return builder && graph_builder_check(graph, add_node(builder, plan, &value)) ? value : 0;
}

whorl_value tensor_of(whorl_graph *graph, whorl_value value) {
  GraphBuilder *builder = builder_of(graph);
  return builder && variable_type(builder, value) ? whorl_read(graph, value) : value;
}

Handles tensors_of(whorl_graph *graph, Handles values) {
  GraphBuilder *builder = builder_of(graph);
  whorl_value *tensors;
  if (!builder || !graph_builder_check(graph, require_tensors(builder, values)) ||
      !graph_builder_check(graph, ARENA_NEW(&builder->arena, &tensors, values.count))) {
    return NO_HANDLES;
  }
  for (int i = 0; i < values.count; i++) {
    tensors[i] = tensor_of(graph, values.items[i]);
  }
  return graph->status ? NO_HANDLES : (Handles){tensors, values.count};
}

whorl_value compute(whorl_graph *graph, Op op, Handles inputs, Attrs attrs) {
  return emit(graph,
              &(NodePlan){.op = op_name(op), .inputs = tensors_of(graph, inputs), .attrs = attrs});
}
