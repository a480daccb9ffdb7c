/* Recognises a Saver by its form, whatever its nodes are called.
 *
 * Its readers, which are restore ops or calls of functions that hold one, all take the prefix from
 * one node, and all that depends on them ends in one node: the restore op. A graph may have several
 * Savers. Then the one that reads the most tensors wins, among those that the checkpoint suits. */
#include "compat/files/checkpoint/saver.h"

#include "compat/files/checkpoint/checkpoint.h"

typedef struct {
  ARRAY_OF(const GraphNode *) consumers;
  const GraphNode *prefix; /* For a reader: the node that names its checkpoint. */
  int64_t tensor_count;    /* For such a node: how many tensors are read through it. */
  bool misses_a_key;       /* For such a node: the checkpoint lacks one of those. */
  bool reached;
} Vertex;

typedef struct {
  const Graph *graph;
  Arena arena;
  Table counts; /* A function's name -> how many tensors it reads, as an int64_t. */
  Vertex *vertices;
  int prefix_count;
} Search;

static int64_t tensors_read_by_op(const GraphNode *node) {
  if (strcmp(node->op, "RestoreV2") == 0) {
    const Attr *dtypes = attrs_find(node->attrs, "dtypes");
    return dtypes && dtypes->is_list ? dtypes->count : 0;
  }
  return strcmp(node->op, "Restore") == 0 || strcmp(node->op, "RestoreSlice") == 0;
}

static Status count_in_functions(Search *search) {
  for (int i = 0; i < search->graph->functions.count; i++) {
    const GraphFunction *function = search->graph->functions.items[i];
    int64_t count = 0;
    for (int n = 0; n < function->body.nodes.count; n++) {
      count += tensors_read_by_op(function->body.nodes.items[n]);
    }
    if (count > 0) {
      const int64_t *kept = NULL;
      TRY(ARENA_COPY(&search->arena, &kept, &count, 1));
      TRY(table_set(&search->arena, &search->counts, bytes_of_string(function->name), kept));
    }
  }
  return STATUS_OK;
}

static int64_t tensors_read(const Search *search, const GraphNode *node) {
  const Attr *callee = search->counts.count > 0 ? attrs_find(node->attrs, "f") : NULL;
  bool is_call = callee && callee->kind == ATTR_FUNCTION && !callee->is_list;
  const int64_t *count =
      table_get(&search->counts, bytes_of_string(is_call ? callee->function->name : node->op));
  return count ? *count : tensors_read_by_op(node);
}

/* The source of a reader's first input, behind the copies that inlining a call leaves. */
static const GraphNode *prefix_of(const Search *search, const GraphNode *reader) {
  enum { MOST_COPIES = 16 };
  const GraphNode *node = graph_input_node(&search->graph->body, reader, 0);
  for (int i = 0; i < MOST_COPIES && node && strcmp(node->op, "Identity") == 0; i++) {
    node = graph_input_node(&search->graph->body, node, 0);
  }
  return node;
}

static Status find_readers(Search *search) {
  const GraphBody *body = &search->graph->body;
  for (int i = 0; i < body->nodes.count; i++) {
    int64_t count = tensors_read(search, body->nodes.items[i]);
    const GraphNode *prefix = count > 0 ? prefix_of(search, body->nodes.items[i]) : NULL;
    if (!prefix) {
      continue;
    }
    if (!search->vertices) {
      TRY(ARENA_NEW(&search->arena, &search->vertices, (size_t)body->nodes.count));
    }
    search->vertices[i].prefix = prefix;
    search->prefix_count += search->vertices[prefix->id].tensor_count == 0;
    search->vertices[prefix->id].tensor_count += count;
  }
  return STATUS_OK;
}

/* Whether a reader is seen to ask for a key that the checkpoint lacks. */
static bool misses_a_key(const Search *search, const GraphNode *reader,
                         const Checkpoint *checkpoint) {
  const GraphNode *names = graph_input_node(&search->graph->body, reader, 1);
  const Attr *value = names ? attrs_find(names->attrs, "value") : NULL;
  if (!value || value->kind != ATTR_TENSOR || value->is_list ||
      value->tensor->dtype != DTYPE_STRING) {
    return false;
  }
  for (int64_t i = 0; i < value->tensor->count; i++) {
    if (!checkpoint_find(checkpoint, string_bytes(tensor_object(value->tensor, i)))) {
      return true;
    }
  }
  return false;
}

static Status compare_with_checkpoint(Search *search, const char *path) {
  const GraphBody *body = &search->graph->body;
  Checkpoint *checkpoint = NULL;
  TRY(checkpoint_open(path, &checkpoint));
  for (int i = 0; i < body->nodes.count; i++) {
    const GraphNode *prefix = search->vertices[i].prefix;
    if (prefix && misses_a_key(search, body->nodes.items[i], checkpoint)) {
      search->vertices[prefix->id].misses_a_key = true;
    }
  }
  checkpoint_close(checkpoint);
  return STATUS_OK;
}

static bool outranks(const Vertex *a, const Vertex *b) {
  return a->misses_a_key != b->misses_a_key ? b->misses_a_key : a->tensor_count > b->tensor_count;
}

static const GraphNode *choose_prefix(const Search *search) {
  const GraphNode *best = NULL;
  for (int i = 0; i < search->graph->body.nodes.count; i++) {
    const GraphNode *prefix = search->vertices[i].prefix;
    if (prefix && (!best || outranks(&search->vertices[prefix->id], &search->vertices[best->id]))) {
      best = prefix;
    }
  }
  return best;
}

static Status link_consumers(Search *search) {
  const GraphBody *body = &search->graph->body;
  for (int i = 0; i < body->nodes.count; i++) {
    const GraphNode *node = body->nodes.items[i];
    for (int input = 0; input < node->input_count; input++) {
      const GraphNode *source = graph_input_node(&search->graph->body, node, input);
      if (source) {
        TRY(ARRAY_PUSH(&search->arena, &search->vertices[source->id].consumers, node));
      }
    }
  }
  return STATUS_OK;
}

/* The one node in which all that follows the readers ends, or NULL if there are several. */
static Status find_end(Search *search, const GraphNode *prefix, const GraphNode **out_end) {
  const GraphBody *body = &search->graph->body;
  ARRAY_OF(const GraphNode *) pending = {0};
  for (int i = 0; i < body->nodes.count; i++) {
    if (search->vertices[i].prefix == prefix) {
      TRY(ARRAY_PUSH(&search->arena, &pending, body->nodes.items[i]));
    }
  }
  int end_count = 0;
  while (pending.count > 0) {
    const GraphNode *node = pending.items[--pending.count];
    Vertex *vertex = &search->vertices[node->id];
    if (vertex->reached) {
      continue;
    }
    vertex->reached = true;
    if (vertex->consumers.count == 0) {
      *out_end = ++end_count == 1 ? node : NULL;
    }
    for (int i = 0; i < vertex->consumers.count; i++) {
      TRY(ARRAY_PUSH(&search->arena, &pending, vertex->consumers.items[i]));
    }
  }
  return STATUS_OK;
}

static Status find_saver(Search *search, Model *model) {
  TRY(count_in_functions(search));
  TRY(find_readers(search));
  if (search->prefix_count == 0) {
    return STATUS_OK;
  }
  if (search->prefix_count > 1 && model->checkpoint) {
    TRY(compare_with_checkpoint(search, model->checkpoint));
  }
  const GraphNode *prefix = choose_prefix(search);
  const GraphNode *end = NULL;
  TRY(link_consumers(search));
  TRY(find_end(search, prefix, &end));
  if (prefix && end) {
    model->restore_feed = prefix->name;
    model->restore_op = end->name;
  }
  return STATUS_OK;
}

Status saver_find(Model *model) {
  Search search = {.graph = model->graph};
  Status status = find_saver(&search, model);
  arena_free(&search.arena);
  return status;
}
