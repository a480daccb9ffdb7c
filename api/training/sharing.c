/* A training op does not say where its gradients are. But what follows them, clipping and the
 * optimizer, works element by element or on their norms. So the search goes back from each write of
 * a variable through element-wise ops, and then drops what it found that follows another find. */
#include "api/training/sharing.h"

#include "compat/export.h"
#include "functions/graph/declared.h"

Status add_training_node(Graph *graph, const char *op, const char *const *inputs, int input_count,
                         Attrs attrs, const char **out_name) {
  GraphNode node = {
      .op = op, .inputs = (const char **)inputs, .input_count = input_count, .attrs = attrs};
  TRY(arena_format(&graph->arena, &node.name, "training/%s_%d", op, graph->body.nodes.count));
  TRY(graph_unique_name(graph, &graph->body, node.name, &node.name));
  *out_name = node.name;
  return graph_add_node(graph, &graph->body, &node, NULL);
}

Status add_conversion(Graph *graph, const char *input, DType from, DType to,
                      const char **out_name) {
  return add_training_node(graph, "Cast", INPUTS(input),
                           ATTRS(attr_type("SrcT", from), attr_type("DstT", to)), out_name);
}

/* "x" and "x:0" are one tensor. */
static Status tensor_key(Arena *arena, const char *name, const char **out_key) {
  TensorName parts = tensor_name_parse(name);
  return arena_format(arena, out_key, "%.*s:%d", (int)parts.node.size, parts.node.data,
                      parts.index);
}

typedef ARRAY_OF(int) Ids;

typedef struct {
  Arena *arena;
  const GraphBody *body;
  bool *needed;
  Ids *users; /* By the edges that carry values. */
  bool *from_data;
  Names found;
  Table is_found;
} Search;

static const GraphNode *node_of(const GraphBody *body, const char *name) {
  return graph_find_node(body, tensor_name_parse(name).node);
}

static const GraphNode *value_input(const Search *search, const GraphNode *node, int i) {
  return node->inputs[i][0] == '^' ? NULL : graph_input_node(search->body, node, i);
}

/* Gives the set of nodes whose inputs follow one of `names`. No path passes a node of `barred`. */
static Status find_followers(const Search *search, Names names, const bool *barred,
                             bool **out_set) {
  TRY(ARENA_NEW(search->arena, out_set, search->body->nodes.count));
  Ids pending = {0};
  for (int i = 0; i < names.count; i++) {
    const GraphNode *node = node_of(search->body, names.items[i]);
    TRY(node ? ARRAY_PUSH(search->arena, &pending, node->id) : STATUS_OK);
  }
  while (pending.count > 0) {
    Ids users = search->users[pending.items[--pending.count]];
    for (int i = 0; i < users.count; i++) {
      int user = users.items[i];
      if (!(*out_set)[user] && !(barred && barred[user])) {
        (*out_set)[user] = true;
        TRY(ARRAY_PUSH(search->arena, &pending, user));
      }
    }
  }
  return STATUS_OK;
}

/* The gradient of a sum is shaped by Reshape, and so is a batch, so the search stops there. */
static Status walk_back(Search *search, Ids pending) {
  bool *seen;
  TRY(ARENA_NEW(search->arena, &seen, search->body->nodes.count));
  while (pending.count > 0) {
    const GraphNode *node = search->body->nodes.items[pending.items[--pending.count]];
    for (int i = 0; i < node->input_count; i++) {
      const GraphNode *input = value_input(search, node, i);
      if (!input || !search->from_data[input->id] || seen[input->id]) {
        continue;
      }
      const char *key;
      TRY(tensor_key(search->arena, node->inputs[i], &key));
      if (op_has(node_modern_op(input), BROADCASTS | KEEPS_SHAPE | FORWARDS)) {
        seen[input->id] = true;
        TRY(ARRAY_PUSH(search->arena, &pending, input->id));
      } else if (!table_get(&search->is_found, bytes_of_string(key))) {
        TRY(table_set(search->arena, &search->is_found, bytes_of_string(key), input));
        TRY(ARRAY_PUSH(search->arena, &search->found, key));
      }
    }
  }
  return STATUS_OK;
}

static Status keep_first_finds(Search *search, const Graph *graph, Names fed, Ids writers,
                               Names *out_gradients) {
  bool *follows;
  bool *is_gradient;
  Names gradients = {0};
  bool is_cut = true;
  TRY(find_followers(search, search->found, NULL, &follows));
  TRY(ARENA_NEW(search->arena, &is_gradient, search->body->nodes.count));
  for (int i = 0; i < search->found.count; i++) {
    const char *name = search->found.items[i];
    int id = node_of(search->body, name)->id;
    Type type;
    TRY(graph_declared_type(graph, name, &type));
    is_gradient[id] = !follows[id];
    is_cut &= follows[id] || dtype_is_floating(type.dtype);
    TRY(follows[id] ? STATUS_OK : ARRAY_PUSH(search->arena, &gradients, name));
  }
  bool *leaks;
  TRY(find_followers(search, fed, is_gradient, &leaks));
  /* All are summed at once, so none may wait for a write that needs another. */
  bool *is_awaited = is_gradient;
  TRY(graph_select_needs(graph, is_awaited));
  for (int i = 0; i < writers.count; i++) {
    int id = writers.items[i];
    is_cut &= !leaks[id] && !(is_awaited[id] && search->from_data[id]);
  }
  *out_gradients = is_cut ? gradients : (Names){0};
  return STATUS_OK;
}

static Status select_needs(Arena *arena, const Graph *graph, Names targets, bool **out_needed) {
  TRY(ARENA_NEW(arena, out_needed, graph->body.nodes.count));
  for (int i = 0; i < targets.count; i++) {
    const GraphNode *target = node_of(&graph->body, targets.items[i]);
    if (target) {
      (*out_needed)[target->id] = true;
    }
  }
  return graph_select_needs(graph, *out_needed);
}

Status find_target_traits(Arena *arena, const Graph *graph, Names targets, NodeTraits *out_traits) {
  GraphSummary summary;
  bool *needed;
  TRY(summarize_graph(arena, graph, &summary));
  TRY(select_needs(arena, graph, targets, &needed));
  *out_traits = 0;
  for (int i = 0; i < targets.count; i++) {
    *out_traits |= node_of(&graph->body, targets.items[i]) ? 0 : TRAIT_ASSIGNS;
  }
  for (int id = 0; id < graph->body.nodes.count; id++) {
    const GraphNode *node = graph->body.nodes.items[id];
    if (needed[id]) {
      bool is_known = op_find(node->op) || graph_find_function(graph, node->op);
      *out_traits |= is_known ? summary_of_node(&summary, node) : TRAIT_ASSIGNS;
    }
  }
  return STATUS_OK;
}

Status find_gradients(Arena *arena, const Graph *graph, Names fed, Names targets,
                      Names *out_gradients) {
  const GraphBody *body = &graph->body;
  Search search = {arena, body};
  GraphSummary summary;
  *out_gradients = (Names){0};
  TRY(summarize_graph(arena, graph, &summary));
  TRY(select_needs(arena, graph, targets, &search.needed));
  TRY(ARENA_NEW(arena, &search.users, body->nodes.count));
  Ids writers = {0};
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    for (int i = 0; search.needed[id] && i < node->input_count; i++) {
      const GraphNode *input = value_input(&search, node, i);
      TRY(input ? ARRAY_PUSH(arena, &search.users[input->id], id) : STATUS_OK);
    }
    NodeTraits traits = search.needed[id] ? summary_of_node(&summary, node) : 0;
    TRY(traits & TRAIT_ASSIGNS ? ARRAY_PUSH(arena, &writers, id) : STATUS_OK);
  }
  TRY(find_followers(&search, fed, NULL, &search.from_data));
  Ids pending = {.count = writers.count, .capacity = writers.count};
  TRY(ARENA_COPY(arena, &pending.items, writers.items, writers.count));
  TRY(walk_back(&search, pending));
  return keep_first_finds(&search, graph, fed, writers, out_gradients);
}

/* Notes in `sums` what stands for each of the gradients that have this type. */
static Status sum_of_type(Arena *arena, Graph *graph, Names gradients, const char *weight,
                          DType dtype, Table *sums) {
  Names keys = {0};
  Names terms = {0};
  for (int i = 0; i < gradients.count; i++) {
    Type type;
    TRY(graph_declared_type(graph, gradients.items[i], &type));
    if (type.dtype == dtype) {
      const char *name;
      TRY(add_conversion(graph, weight, DTYPE_FLOAT64, dtype, &name));
      TRY(add_training_node(graph, "Mul", INPUTS(gradients.items[i], name),
                            ATTRS(attr_type("T", dtype)), &name));
      TRY(ARRAY_PUSH(arena, &terms, name));
      TRY(tensor_key(arena, gradients.items[i], &name));
      TRY(ARRAY_PUSH(arena, &keys, name));
    }
  }
  const char *sum = NULL;
  TRY(terms.count > 0
          ? add_training_node(graph, "HorovodGroupedAllreduce", terms.items, terms.count,
                              ATTRS(attr_type("T", dtype), attr_int("num_tensors", terms.count)),
                              &sum)
          : STATUS_OK);
  for (int i = 0; i < keys.count; i++) {
    const char *output;
    TRY(arena_format(arena, &output, "%s:%d", sum, i));
    TRY(table_set(arena, sums, bytes_of_string(keys.items[i]), output));
  }
  return STATUS_OK;
}

Status sum_gradients(Arena *arena, Graph *graph, Names gradients, const char *weight) {
  int old_count = graph->body.nodes.count;
  Table sums = {0};
  for (DType dtype = DTYPE_FLOAT32; dtype < DTYPE_COUNT; dtype++) {
    TRY(sum_of_type(arena, graph, gradients, weight, dtype, &sums));
  }
  for (int id = 0; id < old_count; id++) {
    GraphNode *node = graph->body.nodes.items[id];
    for (int i = 0; i < node->input_count && node->inputs[i][0] != '^'; i++) {
      const char *key;
      TRY(tensor_key(arena, node->inputs[i], &key));
      const char *sum = table_get(&sums, bytes_of_string(key));
      TRY(sum ? graph_set_input(graph, node, i, sum) : STATUS_OK);
    }
  }
  return STATUS_OK;
}
