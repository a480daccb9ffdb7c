/* A graph does not say which of its nodes matter, so these are guesses, and only ever shown.
 *
 * tf.gradients names its nodes after those that they differentiate, which gives the loss. The loss
 * needs some placeholders and outputs of input pipelines. Those that lead to a use of a weight are
 * inputs, and the others labels. The prediction is where the values from the first meet those from
 * the second, or what the graph's author computed from that. */
#include "api/describe/training.h"

#include "api/describe/sinks.h"
#include "compat/export.h"
#include "functions/graph/declared.h"
#include "functions/graph/summary.h"

/* Each set of nodes is an array by node id. */
typedef struct {
  const Graph *graph;
  const GraphBody *body;
  Arena *arena;
  Roles *roles;
  bool *backward;    /* Follows the seed of a gradient. */
  bool *forward;     /* A loss needs it. */
  bool *in_pipeline; /* A queue or an iterator needs it. */
  bool *from_data;   /* Follows a source of data. */
  bool *from_weights;
  bool *to_weights; /* A use of a weight needs it. */
  bool *from_labels;
  bool *predicts; /* Is or follows the prediction. */
  bool *in_use;   /* An output needs it. */
} Search;

static bool op_says(const GraphNode *node, const char *word) {
  return strstr(node->op, word) != NULL;
}

static bool is_pipeline(const GraphNode *node) {
  return op_says(node, "IteratorGetNext") || op_says(node, "QueueDequeue");
}

const char *flag_value_in_use(const GraphNode *node) {
  const Attr *dtype = attrs_find_kind(node->attrs, "dtype", ATTR_TYPE);
  const Attr *shape = attrs_find_kind(node->attrs, "shape", ATTR_SHAPE);
  bool is_given = op_says(node, "Placeholder") || is_variable_node(node);
  if (!is_given || !dtype || (shape && shape->shape->rank > 0)) {
    return NULL;
  }
  if (dtype->dtype == DTYPE_BOOL) {
    return "false";
  }
  if (!dtype_is_floating(dtype->dtype) || is_variable_node(node)) {
    return NULL;
  }
  return strcasestr(node->name, "keep") ? "1" : strcasestr(node->name, "drop") ? "0" : NULL;
}

static bool gives_data(const Search *search, const GraphNode *node) {
  return !search->in_pipeline[node->id] &&
         (is_pipeline(node) ||
          (node_modern_op(node) == OP_Placeholder && !flag_value_in_use(node)));
}

static Status add_once(Search *search, Names *names, const char *name) {
  for (int i = 0; i < names->count; i++) {
    if (strcmp(names->items[i], name) == 0) {
      return STATUS_OK;
    }
  }
  return ARRAY_PUSH(search->arena, names, name);
}

/* If `node` is SCOPE/LOSS_grad/... and takes SCOPE/Fill or SCOPE/grad_ys_0, notes LOSS. */
static Status note_loss(Search *search, const GraphNode *node, const GraphNode *seed) {
  const char *slash = seed ? strrchr(seed->name, '/') : NULL;
  if (!slash || (strcmp(slash, "/Fill") != 0 && strcmp(slash, "/grad_ys_0") != 0)) {
    return STATUS_OK;
  }
  size_t scope = (size_t)(slash + 1 - seed->name);
  const char *end =
      strncmp(node->name, seed->name, scope) == 0 ? strstr(node->name + scope, "_grad/") : NULL;
  const GraphNode *loss =
      end ? graph_find_node(search->body,
                            (Bytes){node->name + scope, (size_t)(end - node->name) - scope})
          : NULL;
  if (!loss) {
    return STATUS_OK;
  }
  search->backward[seed->id] = search->forward[loss->id] = true;
  return add_once(search, &search->roles->losses, loss->name);
}

static Status find_losses(Search *search) {
  for (int id = 0; id < search->body->nodes.count; id++) {
    const GraphNode *node = search->body->nodes.items[id];
    for (int i = 0; i < node->input_count; i++) {
      const GraphNode *input = graph_input_node(search->body, node, i);
      TRY(note_loss(search, node, input));
      if (input && is_pipeline(node)) {
        search->in_pipeline[input->id] = true;
      }
    }
  }
  return STATUS_OK;
}

static Status find_steps(Search *search) {
  Names targets = {0};
  TRY(graph_select_users(search->graph, search->backward));
  TRY(list_targets(search->graph, search->arena, &targets));
  for (int i = 0; i < targets.count; i++) {
    const GraphNode *node = graph_find_node(search->body, bytes_of_string(targets.items[i]));
    TRY(search->backward[node->id] ? add_once(search, &search->roles->steps, node->name)
                                   : STATUS_OK);
  }
  return STATUS_OK;
}

static bool uses_weight(const Search *search, const GraphNode *node) {
  static const char *const LAYERS[] = {"MatMul", "Conv", "Einsum", "Gather",
                                       "LSTM",   "GRU",  "While"};
  bool is_layer = false;
  for (int i = 0; i < COUNT_OF(LAYERS); i++) {
    is_layer |= op_says(node, LAYERS[i]);
  }
  for (int i = 0; is_layer && i < node->input_count; i++) {
    const GraphNode *input = graph_input_node(search->body, node, i);
    if (search->from_weights[input->id] && !search->from_data[input->id]) {
      return true;
    }
  }
  return false;
}

static Status follow_data_and_weights(Search *search) {
  TRY(graph_select_needs(search->graph, search->forward));
  TRY(graph_select_needs(search->graph, search->in_pipeline));
  for (int id = 0; id < search->body->nodes.count; id++) {
    const GraphNode *node = search->body->nodes.items[id];
    search->from_data[id] = search->forward[id] && gives_data(search, node);
    search->from_weights[id] =
        is_variable_node(node) && !search->in_pipeline[id] && !flag_value_in_use(node);
  }
  TRY(graph_select_users(search->graph, search->from_data));
  TRY(graph_select_users(search->graph, search->from_weights));
  bool has_layers = false;
  for (int id = 0; id < search->body->nodes.count; id++) {
    search->to_weights[id] =
        search->forward[id] && uses_weight(search, search->body->nodes.items[id]);
    has_layers |= search->to_weights[id];
  }
  return has_layers ? graph_select_needs(search->graph, search->to_weights) : STATUS_OK;
}

/* Appends each source of data that a node of the set takes, unless it is `known`. Marks its takers.
 */
static Status list_sources(Search *search, const bool *set, Names known, Names *names,
                           bool *takers) {
  for (int id = 0; id < search->body->nodes.count; id++) {
    const GraphNode *node = search->body->nodes.items[id];
    for (int i = 0; i < node->input_count; i++) {
      const GraphNode *source = graph_input_node(search->body, node, i);
      if (!source || node->inputs[i][0] == '^' || !gives_data(search, source)) {
        continue;
      }
      const char *name = source->name;
      TRY(is_pipeline(source) ? arena_format(search->arena, &name, "%s:%d", name,
                                             tensor_name_parse(node->inputs[i]).index)
                              : STATUS_OK);
      bool is_known = false;
      for (int k = 0; k < known.count; k++) {
        is_known |= strcmp(known.items[k], name) == 0;
      }
      TRY(set[id] && !is_known ? add_once(search, names, name) : STATUS_OK);
      if (takers) {
        takers[id] |= !is_known;
      }
    }
  }
  return STATUS_OK;
}

static bool only_measures(const GraphNode *node) {
  return op_find(node->op) && op_has(op_find(node->op)->op, READS_SHAPE);
}

static bool is_unlabelled_result(const Search *search, const GraphNode *node) {
  int id = node->id;
  return search->from_data[id] && search->from_weights[id] && !search->from_labels[id] &&
         !search->backward[id] && !only_measures(node);
}

/* Steps back over what a loss does to a prediction by itself: reshaping, logarithms and constants.
 */
static const GraphNode *before_the_loss(const Search *search, const GraphNode *node) {
  enum { MOST_STEPS = 8 };
  for (int step = 0; step < MOST_STEPS && node->input_count > 0; step++) {
    const GraphNode *first = graph_input_node(search->body, node, 0);
    const GraphNode *second = graph_input_node(search->body, node, 1);
    Op op = node_modern_op(node);
    bool has_constant = op != OP_Unknown && op_has(op, BROADCASTS) && second &&
                        (node_modern_op(first) == OP_Const || node_modern_op(second) == OP_Const);
    if (op != OP_Reshape && op != OP_Log && !has_constant) {
      break;
    }
    node = has_constant && node_modern_op(first) == OP_Const ? second : first;
  }
  return node;
}

/* A language model's labels are its inputs too, so a cross entropy counts as labelled anyway. */
static Status mark_labelled(Search *search) {
  for (int id = 0; id < search->body->nodes.count; id++) {
    search->from_labels[id] |= op_says(search->body->nodes.items[id], "CrossEntropy");
  }
  return graph_select_users(search->graph, search->from_labels);
}

static Status find_predictions(Search *search, Names *predictions) {
  for (int id = 0; id < search->body->nodes.count; id++) {
    const GraphNode *node = search->body->nodes.items[id];
    for (int i = 0; search->forward[id] && search->from_labels[id] && i < node->input_count; i++) {
      const GraphNode *input = before_the_loss(search, graph_input_node(search->body, node, i));
      const Attr *type = attrs_find_kind(input->attrs, "T", ATTR_TYPE);
      if (node->inputs[i][0] != '^' && type && dtype_is_floating(type->dtype) &&
          is_unlabelled_result(search, input)) {
        search->predicts[input->id] = true;
        TRY(add_once(search, predictions, input->name));
      }
    }
  }
  return graph_select_users(search->graph, search->predicts);
}

static Status find_outputs(Search *search) {
  Names predictions = {0}, sinks = {0};
  Names *outputs = &search->roles->outputs;
  TRY(find_predictions(search, &predictions));
  TRY(list_outputs(search->graph, search->arena, &sinks));
  for (int i = 0; i < sinks.count; i++) {
    const GraphNode *node = graph_find_node(search->body, bytes_of_string(sinks.items[i]));
    bool was_named = node_modern_op(node) == OP_Identity && !strstr(node->name, "Identity");
    bool is_output = (search->predicts[node->id] || was_named) &&
                     is_unlabelled_result(search, node) && !op_says(node, "Summary");
    TRY(is_output ? add_once(search, outputs, node->name) : STATUS_OK);
  }
  *outputs = outputs->count > 0 ? *outputs : predictions;
  for (int i = 0; i < outputs->count; i++) {
    search->in_use[graph_find_node(search->body, bytes_of_string(outputs->items[i]))->id] = true;
  }
  return graph_select_needs(search->graph, search->in_use);
}

static Status search_graph(Search *search) {
  Roles *roles = search->roles;
  Names features = {0}, labels = {0};
  TRY(find_losses(search));
  if (roles->losses.count == 0) {
    return STATUS_OK;
  }
  TRY(find_steps(search));
  TRY(follow_data_and_weights(search));
  TRY(list_sources(search, search->to_weights, (Names){0}, &features, NULL));
  TRY(list_sources(search, search->forward, features, &labels, search->from_labels));
  TRY(mark_labelled(search));
  TRY(find_outputs(search));
  const bool *served = roles->outputs.count > 0 ? search->in_use : search->forward;
  TRY(list_sources(search, served, (Names){0}, &roles->inputs, NULL));
  TRY(list_sources(search, search->forward, roles->inputs, &roles->labels, NULL));
  for (int id = 0; id < search->body->nodes.count; id++) {
    const GraphNode *node = search->body->nodes.items[id];
    TRY(served[id] && !search->in_pipeline[id] && flag_value_in_use(node)
            ? add_once(search, &roles->flags, node->name)
            : STATUS_OK);
  }
  return STATUS_OK;
}

Status find_roles(const Graph *graph, Arena *arena, Roles *out_roles) {
  *out_roles = (Roles){0};
  Search search = {graph, &graph->body, arena, out_roles};
  bool **sets[] = {&search.backward,    &search.forward,      &search.in_pipeline,
                   &search.from_data,   &search.from_weights, &search.to_weights,
                   &search.from_labels, &search.predicts,     &search.in_use};
  for (int i = 0; i < COUNT_OF(sets); i++) {
    TRY(ARENA_NEW(arena, sets[i], graph->body.nodes.count));
  }
  Status status = search_graph(&search);
  if (status_code(status) == CODE_NOT_FOUND || (!status && out_roles->steps.count == 0)) {
    *out_roles = (Roles){0}; /* It has gradients but trains nothing, or it lacks a node. */
    status_free(status);
    return STATUS_OK;
  }
  return status;
}
