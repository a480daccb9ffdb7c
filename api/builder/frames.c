/* TensorFlow 1's primitives. Each node of the top level has a frame, so that a wiring mistake is
 * reported by the call that makes it. */
#include "api/builder/graph_builder.h"
#include "functions/graph/summary.h"

static const char *frame_text(GraphBuilder *builder, const Frame *frame) {
  const char *text = "outside any frame";
  if (frame) {
    status_free(arena_format(&builder->arena, &text, "in frame '%s'", frame->name));
  }
  return text;
}

static const Frame *frame_of(const GraphBuilder *builder, whorl_value value) {
  return slot_of(builder, value)->made->frame;
}

static bool has_op(const GraphBuilder *builder, whorl_value value, Op op) {
  const GraphNode *node = slot_of(builder, value)->made->node;
  return node && strcmp(node->op, op_name(op)) == 0;
}

static Status frames_differ(GraphBuilder *builder, whorl_value a, whorl_value b) {
  Status status = status_invalid("%s is %s, but %s is %s", handle_text(builder, a),
                                 frame_text(builder, frame_of(builder, a)), handle_text(builder, b),
                                 frame_text(builder, frame_of(builder, b)));
  return status_note(status, "a value comes into a frame by whorl_enter, and leaves by whorl_exit");
}

/* A copy of a constant that a control edge ties into the frame of `anchor`. */
static Status anchor_constant(GraphBuilder *builder, whorl_value anchor, whorl_value *constant) {
  NodePlan plan = {.op = "Const",
                   .controls = {&anchor, 1},
                   .attrs = slot_of(builder, *constant)->made->node->attrs};
  return add_node(builder, &plan, constant);
}

static whorl_value first_in_a_frame(const GraphBuilder *builder, Handles values) {
  for (int i = 0; i < values.count; i++) {
    if (frame_of(builder, values.items[i])) {
      return values.items[i];
    }
  }
  return 0;
}

static Status enter_frame(GraphBuilder *builder, Attrs attrs, const Frame **frame) {
  const Attr *name = attrs_find(attrs, "frame_name");
  if (!name || name->kind != ATTR_STRING || name->is_list || name->string.size == 0) {
    return status_invalid("the frame needs a name");
  }
  Frame *entered = table_get(&builder->frames, name->string);
  if (!entered) {
    TRY(ARENA_NEW(&builder->arena, &entered, 1));
    entered->parent = *frame;
    TRY(arena_string(&builder->arena, name->string, &entered->name));
    TRY(table_set_copy(&builder->arena, &builder->frames, name->string, entered));
  }
  if (entered->parent != *frame) {
    return status_invalid("the input is %s, but frame '%s' lies %s", frame_text(builder, *frame),
                          entered->name, frame_text(builder, entered->parent));
  }
  *frame = entered;
  return STATUS_OK;
}

static Status cross_border(GraphBuilder *builder, const NodePlan *plan, const Frame **frame) {
  Op op = node_modern_op(&(GraphNode){.op = plan->op});
  bool enters = op == OP_Enter;
  bool exits = op == OP_Exit;
  if (!enters && !exits && op != OP_NextIteration) {
    return STATUS_OK;
  }
  if (builder->scope->kind != SCOPE_TOP) {
    return status_invalid("loops can be wired by hand only at the top level");
  }
  if (enters) {
    return enter_frame(builder, plan->attrs, frame);
  }
  if (!*frame) {
    return status_invalid("its input is outside any frame");
  }
  *frame = exits ? (*frame)->parent : *frame;
  return STATUS_OK;
}

Status place_in_frame(GraphBuilder *builder, const NodePlan *plan, whorl_value *inputs,
                      const Frame **out_frame) {
  *out_frame = NULL;
  whorl_value anchor = first_in_a_frame(builder, plan->inputs);
  if (!anchor) {
    anchor = first_in_a_frame(builder, plan->controls);
  }
  if (anchor && builder->scope->kind != SCOPE_TOP) {
    return status_invalid("%s is %s, which a scope cannot reach into", handle_text(builder, anchor),
                          frame_text(builder, frame_of(builder, anchor)));
  }
  for (int i = 0; anchor && i < plan->inputs.count + plan->controls.count; i++) {
    bool is_data = i < plan->inputs.count;
    whorl_value input = is_data ? inputs[i] : plan->controls.items[i - plan->inputs.count];
    if (is_data && !frame_of(builder, input) && has_op(builder, input, OP_Const)) {
      TRY(anchor_constant(builder, anchor, &inputs[i]));
    } else if (frame_of(builder, input) != frame_of(builder, anchor)) {
      return frames_differ(builder, anchor, input);
    }
  }
  *out_frame = anchor ? frame_of(builder, anchor) : NULL;
  return cross_border(builder, plan, out_frame);
}

whorl_value whorl_enter(whorl_graph *graph, whorl_value value, const char *frame,
                        int32_t is_constant) {
  return emit(graph, &(NodePlan){.op = "Enter",
                                 .inputs = {&value, 1},
                                 .attrs = ATTRS(attr_string("frame_name", frame ? frame : ""),
                                                attr_bool("is_constant", is_constant != 0))});
}

whorl_value whorl_merge(whorl_graph *graph, const whorl_value *values, int32_t count) {
  return emit(graph, &(NodePlan){.op = "Merge", .inputs = {values, count}});
}

static Status add_loop_merge(GraphBuilder *builder, whorl_value entered, whorl_value *out_merge) {
  TRY(require_tensors(builder, HANDLES(entered)));
  if (!has_op(builder, entered, OP_Enter) ||
      attrs_bool(slot_of(builder, entered)->made->node->attrs, "is_constant")) {
    return status_invalid("a loop's Merge takes an Enter that is not constant, but is given %s",
                          handle_text(builder, entered));
  }
  TRY(add_node(builder, &(NodePlan){.op = "Merge", .inputs = {&entered, 1}}, out_merge));
  slot_of(builder, *out_merge)->made->awaits_back_edge = true;
  builder->open_back_edges++;
  return ARRAY_PUSH(&builder->arena, &builder->loop_merges, *out_merge);
}

whorl_value whorl_loop_merge(whorl_graph *graph, whorl_value entered) {
  GraphBuilder *builder = builder_of(graph);
  whorl_value merge = 0;
  return builder && graph_builder_check(graph, add_loop_merge(builder, entered, &merge)) ? merge
                                                                                         : 0;
}

static Status add_back_edge(GraphBuilder *builder, whorl_value merge, whorl_value next) {
  TRY(require_tensors(builder, HANDLES(merge, next)));
  Made *head = slot_of(builder, merge)->made;
  if (!head->awaits_back_edge) {
    return status_invalid("%s is not from whorl_loop_merge, or has its back edge already",
                          handle_text(builder, merge));
  }
  if (!has_op(builder, next, OP_NextIteration)) {
    return status_invalid("it must come from whorl_next_iteration, but comes from %s",
                          handle_text(builder, next));
  }
  if (frame_of(builder, next) != head->frame) {
    return frames_differ(builder, merge, next);
  }
  DType dtype = handle_type(builder, head->first)->dtype;
  if (handle_type(builder, next)->dtype != dtype) {
    return status_invalid("%s is %s, but %s is %s", handle_text(builder, merge), dtype_name(dtype),
                          handle_text(builder, next),
                          dtype_name(handle_type(builder, next)->dtype));
  }
  TRY(graph_set_input(builder->graph, head->node, 1, slot_of(builder, next)->reference));
  head->awaits_back_edge = false;
  builder->open_back_edges--;
  return graph_set_attr(builder->graph, head->node, attr_int("N", 2));
}

void whorl_back_edge(whorl_graph *graph, whorl_value merge, whorl_value next_iteration) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, status_prefix(add_back_edge(builder, merge, next_iteration),
                                             "cannot add a back edge"));
  }
}

/* Nothing may stand between a LoopCond and its Switch, and a shape that is unknown is left so. */
static whorl_value as_predicate(whorl_graph *graph, whorl_value condition) {
  return whorl_value_rank(graph, condition) == WHORL_UNKNOWN
             ? tensor_of(graph, condition)
             : as_scalar(graph, condition, DTYPE_BOOL, "a Switch's condition");
}

void whorl_switch(whorl_graph *graph, whorl_value value, whorl_value condition,
                  whorl_value *out_if_false, whorl_value *out_if_true) {
  whorl_value fork = emit(
      graph, &(NodePlan){.op = "Switch", .inputs = HANDLES(value, as_predicate(graph, condition))});
  spread_outputs(fork, out_if_false, 1);
  spread_outputs(fork ? fork + 1 : 0, out_if_true, 1);
}

whorl_value whorl_loop_cond(whorl_graph *graph, whorl_value condition) {
  return compute(graph, OP_LoopCond, HANDLES(as_predicate(graph, condition)), NO_ATTRS);
}

whorl_value whorl_next_iteration(whorl_graph *graph, whorl_value value) {
  return emit(graph, &(NodePlan){.op = "NextIteration", .inputs = {&value, 1}});
}

whorl_value whorl_exit(whorl_graph *graph, whorl_value value) {
  return emit(graph, &(NodePlan){.op = "Exit", .inputs = {&value, 1}});
}
