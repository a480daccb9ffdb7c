/* Copies the nodes of one graph into another, under new names and with some inputs replaced.
 *
 * All that can be refused is checked before the first node is added. Nodes are added after their
 * inputs, back edges aside, so that types can be inferred. A frame whose name the graph already has
 * gets another, which keeps two copies of a loop apart. */
#include "compat/import.h"
#include "api/tensorflow/handles.h"

typedef enum { UNSEEN, OPEN, ORDERED } Progress;

typedef struct {
  const char *name; /* In the target. */
  Progress progress;
  int next_input; /* For the search. */
  TF_Operation *operation;
} Arrival;

typedef struct {
  TF_Graph *graph;
  const Graph *source;
  const TF_ImportGraphDefOptions *options;
  Arena arena;
  const char *prefix; /* With its slash, or "". */
  Table mappings;     /* By "node:index". */
  Table new_frames;   /* By their names in the source. */
  Table taken_names;
  Arrival *arrivals; /* By the id in the source. */
  ARRAY_OF(const GraphNode *) order;
} Import;

static Status mapping_key(Import *import, Bytes name, int index, Bytes *out_key) {
  const char *key;
  TRY(arena_format(&import->arena, &key, "%.*s:%d", (int)name.size, name.data, index));
  *out_key = bytes_of_string(key);
  return STATUS_OK;
}

/* The mapping of a tensor or of a control input, or NULL. */
static Status find_mapping(Import *import, Bytes name, int index, const Mapping **out_mapping) {
  Bytes key = {""};
  TRY(import->mappings.count ? mapping_key(import, name, index, &key) : STATUS_OK);
  *out_mapping = table_get(&import->mappings, key);
  return STATUS_OK;
}

static Status check_mapping(Import *import, const Mapping *mapping) {
  const char *name;
  TRY(output_name(&import->arena, import->graph, mapping->replacement, &name));
  if ((mapping->index == CONTROL_INDEX) != (mapping->replacement.index == CONTROL_INDEX)) {
    return status_invalid("only one of '%s' and '%s' is a control input", mapping->name, name);
  }
  Bytes key;
  TRY(mapping_key(import, bytes_of_string(mapping->name), mapping->index, &key));
  Type declared = {DTYPE_INVALID};
  /* A mapping of something that the file lacks is no error, but is listed in the results. */
  status_free(graph_declared_type(import->source, key.data, &declared));
  DType given = output_type(mapping->replacement)->dtype;
  if (declared.dtype != given && declared.dtype != DTYPE_INVALID && given != DTYPE_INVALID) {
    return status_invalid("'%s' is %s, and cannot be replaced by '%s', which is %s", key.data,
                          dtype_name(declared.dtype), name, dtype_name(given));
  }
  return table_set(&import->arena, &import->mappings, key, mapping);
}

static Status choose_prefix(Import *import) {
  const char *prefix = import->options->prefix ? import->options->prefix : "";
  Bytes bare = bytes_of_string(prefix);
  bare.size -= bare.size > 0 && bare.data[bare.size - 1] == '/';
  TRY(arena_string(&import->arena, bare, &prefix));
  if (*prefix && import->options->renames_prefix) {
    TRY(graph_unique_scope(import->graph, prefix, &prefix));
  }
  return arena_format(&import->arena, &import->prefix, "%s%s", prefix, *prefix ? "/" : "");
}

static Status choose_name(Import *import, const GraphNode *node) {
  const char **name = &import->arrivals[node->id].name;
  TRY(arena_format(&import->arena, name, "%s%s", import->prefix, node->name));
  if (!graph_find_operation(import->graph, bytes_of_string(*name))) {
    return STATUS_OK;
  }
  if (!import->options->renames_nodes) {
    return status_invalid("the graph already has an operation '%s'", *name);
  }
  size_t skipped = strlen(import->prefix);
  for (int number = 1;; number++) {
    TRY(arena_format(&import->arena, name, "%s%s_%d", import->prefix, node->name, number));
    Bytes text = bytes_of_string(*name);
    if (!graph_find_operation(import->graph, text) && !table_get(&import->taken_names, text) &&
        !graph_find_node(&import->source->body, bytes_of_string(*name + skipped))) {
      return table_set(&import->arena, &import->taken_names, text, node);
    }
  }
}

static const Attr *frame_of(const GraphNode *node) {
  const Attr *frame = attrs_find(node->attrs, "frame_name");
  return frame && frame->kind == ATTR_STRING && !frame->is_list ? frame : NULL;
}

static Status choose_frame(Import *import, const GraphNode *node) {
  const Attr *frame = frame_of(node);
  if (!frame || table_get(&import->new_frames, frame->string)) {
    return STATUS_OK;
  }
  const char *name;
  TRY(arena_format(&import->arena, &name, "%s%s", import->prefix, frame->string.data));
  while (table_get(&import->graph->frames, bytes_of_string(name))) {
    /* The node's new name is unique, so this all but always ends the search. */
    TRY(arena_format(&import->arena, &name, "%s/%s", import->arrivals[node->id].name, name));
  }
  return table_set(&import->arena, &import->new_frames, frame->string, name);
}

static bool is_back_edge(const GraphNode *source, const GraphNode *target) {
  return strstr(source->op, "NextIteration") && strstr(target->op, "Merge");
}

/* The node that an input waits for, or NULL if it waits for none of the file's. */
static Status find_awaited(Import *import, const GraphNode *node, int input,
                           const GraphNode **out_awaited) {
  TensorName name = tensor_name_parse(node->inputs[input]);
  const Mapping *mapping;
  TRY(find_mapping(import, name.node, name.is_control ? CONTROL_INDEX : name.index, &mapping));
  const GraphNode *source = graph_find_node(&import->source->body, name.node);
  if (!mapping && !source) {
    return status_invalid("node '%s' has the input '%s', which the file lacks", node->name,
                          node->inputs[input]);
  }
  if (!name.is_control && input > 0 && node->inputs[input - 1][0] == '^') {
    return status_invalid("the control inputs of node '%s' must come last", node->name);
  }
  *out_awaited = mapping || is_back_edge(source, node) ? NULL : source;
  return STATUS_OK;
}

static Status order_nodes(Import *import) {
  const GraphBody *body = &import->source->body;
  ARRAY_OF(const GraphNode *) stack = {0};
  for (int root = 0; root < body->nodes.count; root++) {
    if (import->arrivals[root].progress == UNSEEN) {
      TRY(ARRAY_PUSH(&import->arena, &stack, body->nodes.items[root]));
    }
    while (stack.count > 0) {
      const GraphNode *node = stack.items[stack.count - 1];
      Arrival *arrival = &import->arrivals[node->id];
      arrival->progress = OPEN;
      if (arrival->next_input == node->input_count) {
        arrival->progress = ORDERED;
        stack.count--;
        TRY(ARRAY_PUSH(&import->arena, &import->order, node));
        continue;
      }
      const GraphNode *awaited = NULL;
      TRY(find_awaited(import, node, arrival->next_input++, &awaited));
      if (awaited && import->arrivals[awaited->id].progress == OPEN) {
        return status_invalid("node '%s' is on a cycle that is no loop", awaited->name);
      }
      if (awaited && import->arrivals[awaited->id].progress == UNSEEN) {
        TRY(ARRAY_PUSH(&import->arena, &stack, awaited));
      }
    }
  }
  return STATUS_OK;
}

static Status check_returned(Import *import, const Mapping *returned, int count) {
  for (int index = 0; index < count; index++) {
    Bytes name = bytes_of_string(returned[index].name);
    const Mapping *mapping;
    TRY(find_mapping(import, name, returned[index].index, &mapping));
    if (!mapping && !graph_find_node(&import->source->body, name)) {
      return status_invalid("'%s' is to be returned, but the file lacks it", name.data);
    }
  }
  return STATUS_OK;
}

static Status plan(Import *import) {
  const TF_ImportGraphDefOptions *options = import->options;
  const GraphBody *body = &import->source->body;
  if (options->lacked_memory) {
    return status_out_of_memory();
  }
  for (int index = 0; index < options->mappings.count; index++) {
    TRY(check_mapping(import, &options->mappings.items[index]));
  }
  TRY(check_returned(import, options->returned_outputs.items, options->returned_outputs.count));
  TRY(check_returned(import, options->returned_operations.items,
                     options->returned_operations.count));
  TRY(choose_prefix(import));
  TRY(ARENA_NEW(&import->arena, &import->arrivals, body->nodes.count));
  for (int id = 0; id < body->nodes.count; id++) {
    TRY(choose_name(import, body->nodes.items[id]));
    TRY(choose_frame(import, body->nodes.items[id]));
  }
  return order_nodes(import);
}

/* Sets `*inherits` if the input leads to another imported node, and so to the added controls. */
static Status rename_input(Import *import, const GraphNode *node, const char *input, bool *inherits,
                           const char **out_input) {
  TensorName name = tensor_name_parse(input);
  const Mapping *mapping;
  TRY(find_mapping(import, name.node, name.is_control ? CONTROL_INDEX : name.index, &mapping));
  if (mapping) {
    return output_name(&import->arena, import->graph, mapping->replacement, out_input);
  }
  const GraphNode *source = graph_find_node(&import->source->body, name.node);
  *inherits |= !is_back_edge(source, node);
  return arena_format(&import->arena, out_input, "%s%s%s", name.is_control ? "^" : "",
                      import->arrivals[source->id].name, name.node.data + name.node.size);
}

static Status rename_inputs(Import *import, const GraphNode *node, GraphNode *copy) {
  const TF_ImportGraphDefOptions *options = import->options;
  TRY(ARENA_NEW(&import->arena, &copy->inputs, node->input_count + options->controls.count));
  bool inherits = false;
  for (int input = 0; input < node->input_count; input++) {
    TRY(rename_input(import, node, node->inputs[input], &inherits, &copy->inputs[input]));
  }
  for (int index = 0; !inherits && index < options->controls.count; index++) {
    TF_Output control = {options->controls.items[index], CONTROL_INDEX};
    TRY(output_name(&import->arena, import->graph, control, &copy->inputs[copy->input_count++]));
  }
  return STATUS_OK;
}

/* TensorFlow refuses a file in which a node is to be placed with one that is missing. */
static Status rename_colocations(Import *import, Attr *attr) {
  static const char MARK[] = "loc:@";
  Bytes *strings;
  TRY(ARENA_COPY(&import->arena, &strings, attr->strings, attr->count));
  attr->strings = strings;
  for (int index = 0; index < attr->count; index++) {
    const char *text = strings[index].data;
    const GraphNode *partner =
        strncmp(text, MARK, strlen(MARK)) == 0
            ? graph_find_node(&import->source->body, bytes_of_string(text + strlen(MARK)))
            : NULL;
    if (partner) {
      TRY(arena_format(&import->arena, &text, "%s%s", MARK, import->arrivals[partner->id].name));
      strings[index] = bytes_of_string(text);
    }
  }
  return STATUS_OK;
}

static Status rename_attrs(Import *import, const GraphNode *node, GraphNode *copy) {
  Attr *attrs;
  TRY(ARENA_COPY(&import->arena, &attrs, node->attrs.items, node->attrs.count));
  copy->attrs.items = attrs;
  for (int index = 0; index < node->attrs.count; index++) {
    Attr *attr = &attrs[index];
    if (attr->kind == ATTR_STRING && attr->is_list && strcmp(attr->name, "_class") == 0) {
      TRY(rename_colocations(import, attr));
    }
  }
  const Attr *frame = frame_of(node);
  if (frame) {
    const char *name = table_get(&import->new_frames, frame->string);
    attrs[frame - node->attrs.items].string = bytes_of_string(name);
  }
  return STATUS_OK;
}

static Status add_node(Import *import, const GraphNode *node) {
  const Mapping *mapping;
  TRY(find_mapping(import, bytes_of_string(node->name), 0, &mapping));
  if (mapping && import->options->skips_mapped) {
    return STATUS_OK;
  }
  Arrival *arrival = &import->arrivals[node->id];
  GraphNode copy = *node;
  copy.name = arrival->name;
  copy.device = *node->device ? node->device : import->options->device;
  TRY(rename_inputs(import, node, &copy));
  TRY(rename_attrs(import, node, &copy));
  return graph_append(import->graph, &copy, false, &arrival->operation);
}

static Status add_all(Import *import) {
  Graph *target = import->graph->graph;
  for (int index = 0; index < import->source->functions.count; index++) {
    TRY(graph_merge_function(target, import->source->functions.items[index]));
  }
  if (target->body.nodes.count == 0 || import->source->producer < target->producer) {
    target->producer = import->source->producer;
  }
  int first = import->graph->operations.count;
  for (int index = 0; index < import->order.count; index++) {
    TRY(add_node(import, import->order.items[index]));
  }
  for (int index = first; index < import->graph->operations.count; index++) {
    operation_link(import->graph->operations.items[index]);
  }
  return STATUS_OK;
}

static TF_Operation *arrived(const Import *import, const char *name) {
  const GraphNode *node = graph_find_node(&import->source->body, bytes_of_string(name));
  return node ? import->arrivals[node->id].operation : NULL;
}

static bool is_used(const Import *import, const Mapping *mapping) {
  const GraphBody *body = &import->source->body;
  for (int id = 0; id < body->nodes.count; id++) {
    for (int input = 0; input < body->nodes.items[id]->input_count; input++) {
      TensorName name = tensor_name_parse(body->nodes.items[id]->inputs[input]);
      if (bytes_equal_string(name.node, mapping->name) &&
          mapping->index == (name.is_control ? CONTROL_INDEX : name.index)) {
        return true;
      }
    }
  }
  return false;
}

static Status gather_results(Import *import, TF_ImportGraphDefResults *results) {
  const TF_ImportGraphDefOptions *options = import->options;
  Arena *arena = &results->arena;
  for (int index = 0; index < options->returned_outputs.count; index++) {
    const Mapping *wanted = &options->returned_outputs.items[index];
    const Mapping *mapping;
    TRY(find_mapping(import, bytes_of_string(wanted->name), wanted->index, &mapping));
    TF_Output output =
        mapping ? mapping->replacement : (TF_Output){arrived(import, wanted->name), wanted->index};
    TRY(output.index == CONTROL_INDEX ? STATUS_OK : output_check(import->graph, output));
    TRY(ARRAY_PUSH(arena, &results->outputs, output));
  }
  for (int index = 0; index < options->returned_operations.count; index++) {
    TF_Operation *operation = arrived(import, options->returned_operations.items[index].name);
    TRY(ARRAY_PUSH(arena, &results->operations, operation));
  }
  for (int index = 0; !options->skips_mapped && index < options->mappings.count; index++) {
    const Mapping *mapping = &options->mappings.items[index];
    const TF_Operation *operation = arrived(import, mapping->name);
    if ((!operation || mapping->index >= operation->output_count) && !is_used(import, mapping)) {
      const char *name;
      TRY(arena_string(arena, bytes_of_string(mapping->name), &name));
      TRY(ARRAY_PUSH(arena, &results->missing_names, name));
      TRY(ARRAY_PUSH(arena, &results->missing_indices, mapping->index));
    }
  }
  return STATUS_OK;
}

Status graph_import(TF_Graph *graph, const Graph *source, const TF_ImportGraphDefOptions *options,
                    TF_ImportGraphDefResults **out_results) {
  static const TF_ImportGraphDefOptions defaults;
  Import import = {graph, source, options ? options : &defaults};
  TF_ImportGraphDefResults *results;
  TRY(HEAP_NEW(&results, 1));
  Status status = plan(&import);
  status = status ? status : add_all(&import);
  status = status ? status : gather_results(&import, results);
  arena_free(&import.arena);
  if (status || !out_results) {
    TF_DeleteImportGraphDefResults(results);
  } else {
    *out_results = results;
  }
  return status;
}
