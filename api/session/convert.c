/* Converts a model in steps, each from one graph to a new one:
 *
 *   name by the signature -> keep -> rewrite through the IR -> lower to v1 -> keep
 *
 * Only what must change goes through the IR: gradients to expand, variables to freeze and
 * primitives to raise. All else is copied, so it need not be understood. */
#include "api/session/convert.h"

#include "api/session/pipeline.h"
#include "compat/cut.h"
#include "compat/export.h"
#include "executor/objects/lookup_table.h"
#include "executor/objects/variable.h"
#include "functions/graph/request_node.h"
#include "functions/graph/summary.h"
#include "lowering/passes/freeze.h"
#include "lowering/v1/lower.h"

typedef ARRAY_OF(const char *) Names;

typedef struct {
  const Conversion *conversion;
  Arena scratch;
  Graph *graph; /* The latest step's result. */
  Graph *next;  /* The one being made, or NULL. */
  Library *library;
  Names kept; /* If there are none, every name but the generated ones. */
} Converter;

static void advance(Converter *converter) {
  graph_release(converter->graph);
  converter->graph = converter->next;
  converter->next = NULL;
}

static Status new_selection(Converter *converter, bool **out_selected) {
  return ARENA_NEW(&converter->scratch, out_selected, converter->graph->body.nodes.count);
}

/* Selects the nodes that have one of `traits`, themselves or through their functions. */
static Status select_by_traits(Converter *converter, NodeTraits traits, bool **out_selected) {
  const GraphBody *body = &converter->graph->body;
  GraphSummary summary;
  TRY(summarize_graph(&converter->scratch, converter->graph, &summary));
  TRY(new_selection(converter, out_selected));
  for (int id = 0; id < body->nodes.count; id++) {
    (*out_selected)[id] = summary_of_node(&summary, body->nodes.items[id]) & traits;
  }
  return STATUS_OK;
}

static Status select_kept(Converter *converter, bool **out_selected) {
  const GraphBody *body = &converter->graph->body;
  TRY(new_selection(converter, out_selected));
  for (int id = 0; converter->kept.count == 0 && id < body->nodes.count; id++) {
    (*out_selected)[id] = !node_is_generated(body->nodes.items[id]);
  }
  for (int i = 0; i < converter->kept.count; i++) {
    const GraphNode *node;
    TRY(find_named_node(body, converter->kept.items[i], "name to keep", &node));
    (*out_selected)[node->id] = true;
  }
  return STATUS_OK;
}

/* Goes on with the selected nodes and what they need. */
static Status narrow(Converter *converter, bool *selected) {
  TRY(graph_select_needs(converter->graph, selected));
  TRY(graph_create_like(converter->graph, &converter->next));
  TRY(graph_copy_selected(converter->graph, selected, converter->next));
  advance(converter);
  return STATUS_OK;
}

static Status narrow_to_kept(Converter *converter) {
  bool *selected;
  TRY(select_kept(converter, &selected));
  return narrow(converter, selected);
}

static bool is_gradient_output(const Graph *graph, const GraphNode *node) {
  const GraphNode *input =
      node->input_count > 0 ? graph_find_node(&graph->body, tensor_name_parse(node->inputs[0]).node)
                            : NULL;
  return input && graph_node_is_request(input);
}

/* What to keep */

static bool uses_keys(const Conversion *conversion) {
  const Signature *signature = conversion->signature;
  for (int i = 0; signature && i < conversion->keep_count; i++) {
    if (signature_find(signature->inputs, conversion->keep[i]) ||
        signature_find(signature->outputs, conversion->keep[i])) {
      return true;
    }
  }
  return signature && (conversion->frozen_from || signature->is_users);
}

static Status keep_keys(Converter *converter, SignatureTensors tensors) {
  for (int i = 0; i < tensors.count; i++) {
    TRY(ARRAY_PUSH(&converter->scratch, &converter->kept, tensors.items[i].key));
  }
  return STATUS_OK;
}

static Status apply_signature(Converter *converter) {
  const Signature *signature = converter->conversion->signature;
  const Graph *model = converter->conversion->model->graph;
  if (converter->kept.count == 0 && signature->outputs.count > 0) {
    TRY(keep_keys(converter, signature->inputs));
    TRY(keep_keys(converter, signature->outputs));
    for (int id = 0; id < model->body.nodes.count; id++) {
      const GraphNode *node = model->body.nodes.items[id];
      if (is_gradient_output(model, node)) {
        TRY(ARRAY_PUSH(&converter->scratch, &converter->kept, node->name));
      }
    }
  }
  TRY(graph_create_like(converter->graph, &converter->next));
  TRY(graph_apply_signature(converter->graph, signature, converter->next));
  advance(converter);
  return STATUS_OK;
}

/* A frozen graph has no use for initialisers, restore ops and training steps. */
static Status drop_assignments(Converter *converter) {
  const Graph *graph = converter->graph;
  bool *selected;
  TRY(select_by_traits(converter, TRAIT_ASSIGNS, &selected));
  TRY(graph_select_users(graph, selected));
  for (int id = 0; id < graph->body.nodes.count; id++) {
    selected[id] = !selected[id] || is_gradient_output(graph, graph->body.nodes.items[id]);
  }
  return narrow(converter, selected);
}

/* Through the IR */

static Status read_variable(void *context, const Node *handle, Tensor **out_value) {
  Converter *converter = context;
  const char *name;
  TRY(resource_name(&converter->scratch, handle->attrs, handle->origin->name, &name));
  return variable_read(session_state(converter->conversion->frozen_from), name, out_value);
}

static Status read_table(void *context, const Node *handle, Tensor *out_entries[2]) {
  const Converter *converter = context;
  return lookup_table_read(session_state(converter->conversion->frozen_from), handle, out_entries);
}

static Status transform(Converter *converter, Function **root) {
  FreezeSource source = {converter, read_variable, read_table};
  Pipeline pipeline = {converter->library, *root,
                       .frozen = converter->conversion->frozen_from ? &source : NULL};
  TRY(pipeline_prepare_to_write(&pipeline));
  *root = pipeline.root;
  return STATUS_OK;
}

/* Rewrites what `names` need, or all if there are none, and copies the nodes in `copied`. */
static Status rewrite(Converter *converter, Names names, const bool *copied) {
  const Graph *graph = converter->graph;
  ImportedGraph imported;
  TRY(library_create(&converter->library));
  TRY(import_for_writing(graph, names.items, names.count, converter->library, &imported));
  TRY(export_prepare(&imported, names.count > 0));
  TRY(transform(converter, &imported.root));
  TRY(graph_create_like(graph, &converter->next));
  TRY(export_program(graph, &imported, converter->next));
  TRY(graph_copy_selected(graph, copied, converter->next));
  library_free(converter->library);
  converter->library = NULL;
  advance(converter);
  return STATUS_OK;
}

/* The names of `part` that the user or the rest of the graph knows it by. */
static Status find_border(Converter *converter, const bool *part, Names *out_names) {
  const GraphBody *body = &converter->graph->body;
  bool *kept;
  TRY(select_kept(converter, &kept));
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    if (part[id] && kept[id] && !graph_node_is_request(node)) {
      TRY(ARRAY_PUSH(&converter->scratch, out_names, node->name));
    }
    for (int i = 0; !part[id] && i < node->input_count; i++) {
      TensorName name = tensor_name_parse(node->inputs[i]);
      if (part[graph_find_node(body, name.node)->id]) {
        TRY(ARRAY_PUSH(&converter->scratch, out_names, node->inputs[i] + name.is_control));
      }
    }
  }
  return STATUS_OK;
}

/* Raising renames what lies in loops and branches and turns arrays into lists, which a node that is
 * only copied could not follow. */
static bool stands_alone(const Graph *graph, const bool *part) {
  for (int id = 0; id < graph->body.nodes.count; id++) {
    if (part[id] &&
        (node_own_traits(graph, graph->body.nodes.items[id]) & (TRAIT_PRIMITIVE | TRAIT_ARRAY))) {
      return false;
    }
  }
  return true;
}

static Status rewrite_what_must_change(Converter *converter) {
  const Graph *graph = converter->graph;
  int count = graph->body.nodes.count;
  /* TensorFlow's Python cannot import a generic function, so v2 gets its instances. */
  NodeTraits raised =
      converter->conversion->form == CONVERT_TO_V2 ? TRAIT_PRIMITIVE | TRAIT_GENERIC : 0;
  bool *part;
  bool *copied;
  TRY(select_by_traits(converter, TRAIT_GRADIENT | raised, &part));
  TRY(new_selection(converter, &copied));
  bool *fixed;
  TRY(select_by_traits(converter, TRAIT_FIXED, &fixed));
  if (converter->conversion->frozen_from || (count > 0 && memchr(fixed, true, (size_t)count))) {
    return rewrite(converter, converter->kept, copied);
  }
  if (count <= 0 || !memchr(part, true, (size_t)count)) {
    return STATUS_OK;
  }
  for (int id = 0; id < count; id++) {
    part[id] |= is_gradient_output(graph, graph->body.nodes.items[id]);
  }
  TRY(graph_select_needs(graph, part));
  if (!stands_alone(graph, part)) {
    return rewrite(converter, converter->kept, copied);
  }
  Names border = {0};
  TRY(find_border(converter, part, &border));
  for (int id = 0; id < count; id++) {
    copied[id] = !part[id];
  }
  return rewrite(converter, border, copied);
}

/* Lowering makes nodes in loops and branches too, which have no mark; so it keeps by name. */
static Status lower(Converter *converter) {
  bool *named;
  TRY(select_kept(converter, &named));
  if (converter->kept.count == 0) {
    for (int id = 0; id < converter->graph->body.nodes.count; id++) {
      const char *name = converter->graph->body.nodes.items[id]->name;
      if (named[id]) {
        TRY(arena_string(&converter->scratch, bytes_of_string(name), &name));
        TRY(ARRAY_PUSH(&converter->scratch, &converter->kept, name));
      }
    }
  }
  TRY(lower_graph(converter->graph, named, &converter->next));
  advance(converter);
  return narrow_to_kept(converter);
}

static Status run_steps(Converter *converter) {
  const Conversion *conversion = converter->conversion;
  for (int i = 0; i < conversion->keep_count; i++) {
    TRY(ARRAY_PUSH(&converter->scratch, &converter->kept, conversion->keep[i]));
  }
  const Graph *opened = converter->graph;
  TRY(graph_open_paths(&converter->scratch, &opened, converter->kept.items, converter->kept.count));
  converter->next = graph_retain((Graph *)opened);
  advance(converter);
  if (uses_keys(conversion)) {
    TRY(apply_signature(converter));
  }
  if (conversion->frozen_from && converter->kept.count == 0) {
    TRY(drop_assignments(converter));
  }
  TRY(narrow_to_kept(converter));
  const Graph *before = converter->graph;
  TRY(rewrite_what_must_change(converter));
  if (converter->graph != before) {
    TRY(narrow_to_kept(converter));
  }
  return conversion->form == CONVERT_TO_V1 ? lower(converter) : STATUS_OK;
}

Status convert_model(const Conversion *conversion, Graph **out_graph) {
  Converter converter = {conversion, .graph = graph_retain(conversion->model->graph)};
  Status status = run_steps(&converter);
  library_free(converter.library);
  graph_release(converter.next);
  arena_free(&converter.scratch);
  if (status) {
    graph_release(converter.graph);
    return status;
  }
  *out_graph = converter.graph;
  return STATUS_OK;
}
