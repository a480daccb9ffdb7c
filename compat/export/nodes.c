/* Writes the nodes of one function, with their names, inputs and controls. */
#include "compat/export/writer.h"

#include "functions/analysis/call_graph.h"

Status writer_begin(Writer *writer, Exporter *exporter, const Function *function, GraphBody *body) {
  Arena *scratch = &exporter->scratch;
  int count = function->nodes.count;
  *writer = (Writer){exporter, function, body, body == &exporter->result->body};
  TRY(number_values(scratch, function, &writer->first_output));
  TRY(ARENA_NEW(scratch, &writer->tensors, writer->first_output[count]));
  TRY(ARENA_NEW(scratch, &writer->controls, count));
  TRY(ARENA_NEW(scratch, &writer->plans, count));
  for (int id = 0; id < count; id++) {
    const Node *node = function->nodes.items[id];
    for (int i = 0; i < node->controls.count; i++) {
      writer->plans[node->controls.items[i]->id].is_waited_for = true;
    }
  }
  return function_uses(scratch, function, &writer->uses);
}

bool node_has_op(const Node *node, const OpDefinition *was) {
  return node->op == (op_takes_function(was) ? op_modern(was->op) : was->op);
}

bool is_own_source(const Writer *writer, const Node *node) {
  const GraphNode *source = node->origin->source;
  if (!source || node->origin->is_gradient || writer->is_top_level != !node->origin->function) {
    return false;
  }
  const OpDefinition *definition = op_find(source->op);
  if (writer->plans[node->id].original || node->op == OP_Unknown) {
    return true;
  }
  return definition ? node_has_op(node, definition) : node->op == OP_StatefulPartitionedCall;
}

/* Import tests each predicate whose shape it does not know yet, with an op that old TensorFlows
 * lack. */
static bool gives_its_input(const Node *node) {
  if (node->op == OP_ToBool) {
    return value_dtype(node->inputs[0]) == DTYPE_BOOL && value_shape(node->inputs[0])->rank == 0;
  }
  return node->op == OP_Identity;
}

void plan_identities(Writer *writer) {
  for (int id = 0; id < writer->function->nodes.count; id++) {
    const Node *node = writer->function->nodes.items[id];
    Plan *plan = &writer->plans[id];
    if (!gives_its_input(node) || node->controls.count > 0 || node->pinned || plan->name ||
        plan->original) {
      continue;
    }
    /* To wait for a loop or a call is less than to wait for one of its outputs. */
    const Node *input = node->inputs[0].node;
    bool is_needed = plan->is_waited_for && (input->op == OP_Parameter || input->callee_count > 0 ||
                                             writer->plans[input->id].is_transparent);
    bool is_users = writer->is_top_level && is_own_source(writer, node) &&
                    !node_is_generated(node->origin->source);
    plan->is_transparent |= !is_needed && !is_users;
  }
}

/* Names */

static bool is_taken(const Writer *writer, const char *name) {
  Bytes key = bytes_of_string(name);
  return graph_find_node(writer->body, key) || table_get(&writer->reserved, key) ||
         (writer->is_top_level && graph_find_node(&writer->exporter->source->body, key));
}

Status fresh_node_name(Writer *writer, const char *hint, const char **out_name) {
  enum { SMALL_TRIES = 8 }; /* After these, the count of nodes is almost always a free number. */
  Arena *scratch = &writer->exporter->scratch;
  const char *name = hint;
  for (int number = 1; is_taken(writer, name); number++) {
    int offset = number > SMALL_TRIES ? writer->body->nodes.count + (int)writer->reserved.count : 0;
    TRY(arena_format(scratch, &name, "%s_%d", hint, number + offset));
  }
  return arena_string(&writer->exporter->result->arena, bytes_of_string(name), out_name);
}

/* Whether a node may have the name of the one that it came from. */
static bool inherits_name(const Writer *writer, const Node *node) {
  Bytes name = bytes_of_string(node->origin->name);
  return is_own_source(writer, node) && !graph_find_node(writer->body, name) &&
         !table_get(&writer->reserved, name);
}

static Status choose_name(Writer *writer, const Node *node, GraphNode *written) {
  enum { LONGEST_STEM = 200 };
  Arena *arena = &writer->exporter->result->arena;
  const Origin *origin = node->origin;
  const char *hint = writer->plans[node->id].name;
  if (hint || inherits_name(writer, node)) {
    return arena_string(arena, bytes_of_string(hint ? hint : origin->name), &written->name);
  }
  const GraphNode *source = origin->source;
  bool was_moved = source && !origin->is_gradient && strcmp(source->op, written->op) == 0;
  const char *stem = source || strcmp(origin->name, "?") != 0 ? origin->name : "node";
  TRY(arena_format(&writer->exporter->scratch, &hint, "%s%.*s%s%s",
                   origin->is_gradient ? "gradients/" : "", LONGEST_STEM, stem,
                   was_moved ? "" : "/", was_moved ? "" : written->op));
  TRY(fresh_node_name(writer, hint, &written->name));
  if (writer->is_top_level && !node_is_generated(written)) {
    Attr *attrs;
    TRY(ARENA_NEW(arena, &attrs, written->attrs.count + 1));
    for (int i = 0; i < written->attrs.count; i++) {
      attrs[i] = written->attrs.items[i];
    }
    attrs[written->attrs.count] = generated_mark();
    written->attrs = (Attrs){attrs, written->attrs.count + 1};
  }
  return STATUS_OK;
}

Status name_tensor(const Writer *writer, Value value, const char **out_name) {
  *out_name = writer->tensors[writer->first_output[value.node->id] + value.index];
  if (*out_name) {
    return STATUS_OK;
  }
  return node_blame(status_error(CODE_UNIMPLEMENTED,
                                 "it would have to move into a new function, but Whorl lacks this "
                                 "op and so cannot name its outputs there"),
                    value.node);
}

/* In a function, an output is "node:name:index". */
static Status name_output_inside(Writer *writer, const GraphNode *written, Attrs bound,
                                 int position, const char **out_name) {
  Arena *arena = &writer->exporter->result->arena;
  const OpDefinition *definition = op_find(written->op);
  const GraphFunction *called = graph_find_function(writer->exporter->source, written->op);
  const char *output = NULL;
  int index = 0;
  if (definition && definition->outputs.count == 1) {
    output = definition->outputs.items[0].name;
    index = position;
  } else if (definition) {
    output = arguments_locate(definition->outputs, bound, position, &index)->name;
  } else if (called) {
    output = called->results.items[position].name;
  }
  return output ? arena_format(arena, out_name, "%s:%s:%d", written->name, output, index)
                : STATUS_OK;
}

static Status name_outputs(Writer *writer, const Node *node, const GraphNode *written) {
  const char **tensors = &writer->tensors[writer->first_output[node->id]];
  for (int i = 0; i < node->output_count; i++) {
    if (!writer->is_top_level) {
      TRY(name_output_inside(writer, written, node->attrs, i, &tensors[i]));
    } else if (i == 0) {
      tensors[i] = written->name;
    } else {
      TRY(arena_format(&writer->exporter->result->arena, &tensors[i], "%s:%d", written->name, i));
    }
  }
  writer->controls[node->id] = written->name;
  return STATUS_OK;
}

/* Inputs */

static Status set_inputs(Writer *writer, const Node *node, GraphNode *written) {
  Arena *arena = &writer->exporter->result->arena;
  TRY(ARENA_NEW(arena, &written->inputs, (size_t)node->input_count + (size_t)node->controls.count));
  for (int i = 0; i < node->input_count; i++) {
    TRY(name_tensor(writer, node->inputs[i], &written->inputs[written->input_count++]));
  }
  Table seen = {0};
  for (int i = 0; i < node->controls.count; i++) {
    const char *control = writer->controls[node->controls.items[i]->id];
    if (node->controls.count > 1 && table_get(&seen, bytes_of_string(control))) {
      continue;
    }
    if (node->controls.count > 1) {
      TRY(table_set(&writer->exporter->scratch, &seen, bytes_of_string(control), control));
    }
    TRY(arena_format(arena, &written->inputs[written->input_count++], "^%s", control));
  }
  return STATUS_OK;
}

/* The handle that an op on a reference gives back is its own output in the file. */
static void pass_through(Writer *writer, const Node *node) {
  const char **tensor = &writer->tensors[writer->first_output[node->id]];
  if (writer->plans[node->id].is_reference && node->controls.count > 0) {
    *tensor = writer->controls[node->id] = writer->controls[node->controls.items[0]->id];
    return;
  }
  Value input = node->inputs[0];
  *tensor = writer->tensors[writer->first_output[input.node->id] + input.index];
  writer->controls[node->id] = writer->controls[input.node->id];
}

Status write_node(Writer *writer, const Node *node) {
  Graph *graph = writer->exporter->result;
  if (writer->plans[node->id].is_transparent) {
    const char *input;
    TRY(name_tensor(writer, node->inputs[0], &input));
    pass_through(writer, node);
    return STATUS_OK;
  }
  GraphNode *written;
  TRY(ARENA_NEW(&graph->arena, &written, 1));
  TRY(describe_node(writer, node, written));
  TRY(choose_name(writer, node, written));
  TRY(set_inputs(writer, node, written));
  if (node->origin->source && !writer->exporter->is_for_python) {
    TRY(arena_string(&graph->arena, bytes_of_string(node->origin->source->device),
                     &written->device));
  }
  TRY(graph_adopt_node(graph, writer->body, written));
  return name_outputs(writer, node, written);
}
