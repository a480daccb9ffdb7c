/* Executes an op as a graph of one node on placeholders, in a session of its own.
 *
 * A context keeps a fixed number of those, by the op's name, attributes and input types, so neither
 * time nor memory grows with the number of different ops. Only one that names an object, calls a
 * function or has a seeded stream shares the context's objects, which outlast it. */
#include "api/tensorflow/eager/eager.h"
#include "compat/files/proto/graph_file.h"
#include "executor/kernels/state/random_source.h"
#include "functions/graph/declared.h"
#include "functions/graph/generic.h"
#include "functions/graph/summary.h"

enum { LONGEST_KEY = 1 << 14 }; /* An op with larger attributes is not kept. */

static const char SEEDED_PREFIX[] = "seeded/";

struct PreparedOp {
  atomic_int references;
  Buffer key;
  Graph *graph; /* Its arena holds the names. */
  Session *session;
  Step step;
  bool uses_functions;
  bool is_anonymous; /* Each execution makes a new object, so it is not kept. */
};

static void prepared_release(PreparedOp *prepared) {
  if (prepared && atomic_fetch_sub(&prepared->references, 1) == 1) {
    session_free(prepared->session);
    graph_release(prepared->graph);
    buffer_free(&prepared->key);
    memory_free(prepared);
  }
}

static Status rewind_seeded(void *context, const char *name, StreamPosition *position) {
  (void)context;
  position->used = strstr(name, SEEDED_PREFIX) ? 0 : position->used;
  return STATUS_OK;
}

void cache_clear(TFE_Context *context, bool only_functions) {
  for (int set = 0; set < CACHE_SETS; set++) {
    for (PreparedOp **way = context->cache[set]; way < context->cache[set] + CACHE_WAYS; way++) {
      if (*way && (!only_functions || (*way)->uses_functions)) {
        prepared_release(*way);
        *way = NULL;
      }
    }
  }
}

void streams_rewind(TFE_Context *context) {
  status_free(streams_visit(session_state(context->session->session), rewind_seeded, NULL));
}

/* Preparing. */

typedef struct {
  const Graph *library;
  Graph *graph;
} Copying;

static Status copy_function(void *context, const char *name) {
  const Copying *copying = context;
  const GraphFunction *function = graph_find_function(copying->library, name);
  return !function || graph_find_function(copying->graph, name)
             ? STATUS_OK
             : graph_copy_function(copying->graph, function, name, NULL);
}

static Status copy_callees(const Graph *library, const GraphNode *node, Graph *graph) {
  Copying copying = {library, graph};
  TRY(visit_callees(library, node, copy_function, &copying));
  for (int index = 0; index < graph->functions.count; index++) {
    const GraphFunction *function = graph->functions.items[index];
    TRY(function->gradient ? copy_function(&copying, function->gradient) : STATUS_OK);
    for (int id = 0; id < function->body.nodes.count; id++) {
      TRY(visit_callees(library, function->body.nodes.items[id], copy_function, &copying));
    }
  }
  return STATUS_OK;
}

static Status add_placeholders(const TFE_Op *op, Graph *graph, GraphNode *node) {
  TRY(ARENA_NEW(&graph->arena, &node->inputs, op->inputs.count));
  for (; node->input_count < op->inputs.count; node->input_count++) {
    Attr dtype = attr_type("dtype", op->inputs.items[node->input_count]->tensor->dtype);
    GraphNode placeholder = {.op = "Placeholder", .attrs = {&dtype, 1}};
    TRY(arena_format(&graph->arena, &placeholder.name, "%s/input_%d", node->op, node->input_count));
    TRY(graph_add_node(graph, &graph->body, &placeholder, NULL));
    node->inputs[node->input_count] = placeholder.name;
  }
  return STATUS_OK;
}

static Status name_outputs(Graph *graph, const GraphNode *node, Step *step) {
  const OpDefinition *definition = op_find(node->op);
  const GraphFunction *function = graph_find_function(graph, node->op);
  DTypeArray results = {0};
  if (!definition && !function) {
    return status_error(CODE_NOT_FOUND, "there is no op or function called '%s'", node->op);
  }
  TRY(definition ? STATUS_OK : result_dtypes(&graph->arena, function, node->attrs, &results));
  step->fetch_count =
      definition ? arguments_length(definition->outputs, node->attrs) : results.count;
  const char **names;
  TRY(ARENA_NEW(&graph->arena, &names, step->fetch_count));
  for (int index = 0; index < step->fetch_count; index++) {
    TRY(arena_format(&graph->arena, &names[index], "%s:%d", node->name, index));
  }
  step->fetches = names;
  return STATUS_OK;
}

static Status prepare(const TFE_Op *op, PreparedOp *prepared) {
  TRY(graph_create(&prepared->graph));
  Graph *graph = prepared->graph;
  GraphNode model = {op->description->node.op, op->description->node.op};
  TRY(op_attrs(op, &graph->arena, &model.attrs));
  TRY(copy_callees(op->context->library, &model, graph));
  const Attr *shared = attrs_find_kind(model.attrs, "shared_name", ATTR_STRING);
  prepared->is_anonymous = shared && bytes_equal_string(shared->string, ANONYMOUS_NAME);
  prepared->uses_functions = !op_find(model.op) || op_takes_function(op_find(model.op));
  bool is_seeded = node_own_traits(graph, &model) & TRAIT_SEEDED;
  bool shares_objects =
      prepared->uses_functions || is_seeded || (shared && !prepared->is_anonymous);
  if (shares_objects) {
    /* Objects without a shared name go by that of their node. */
    unsigned long long hash = hash_bytes(0, prepared->key.data, prepared->key.size);
    TRY(arena_format(&graph->arena, &model.name, "%s%s_%016llx", is_seeded ? SEEDED_PREFIX : "",
                     model.op, hash));
  }
  GraphNode *node;
  TRY(add_placeholders(op, graph, &model));
  TRY(graph_add_node(graph, &graph->body, &model, &node));
  prepared->step = (Step){.feed_names = node->inputs,
                          .feed_count = node->input_count,
                          .targets = &node->name,
                          .target_count = 1};
  TRY(name_outputs(graph, node, &prepared->step));
  return session_create_beside(op->context->session->session, graph, shares_objects,
                               &prepared->session);
}

/* The cache. */

static Status describe_op(const TFE_Op *op, Buffer *key) {
  const TF_OperationDescription *description = op->description;
  TRY(status_copy(description->status));
  GraphNode node = description->node;
  node.attrs = (Attrs){description->attrs.items, description->attrs.count};
  node.device = "";
  buffer_append(key, &op->inputs.count, sizeof op->inputs.count);
  for (int index = 0; index < op->inputs.count; index++) {
    buffer_append(key, &op->inputs.items[index]->tensor->dtype, sizeof(DType));
  }
  TRY(node_encode(&node, key));
  return buffer_status(key);
}

/* Puts `prepared` first in its set. What stood at `way` makes room. */
static void move_to_front(PreparedOp **set, int way, PreparedOp *prepared) {
  atomic_fetch_add(&prepared->references, 1);
  prepared_release(set[way]);
  memmove(set + 1, set, (size_t)way * sizeof *set);
  set[0] = prepared;
}

/* The caller releases what it gets, also after a failure. The key may be taken over. */
static Status obtain_locked(const TFE_Op *op, Buffer *key, PreparedOp **out_prepared) {
  PreparedOp **set = op->context->cache[hash_bytes(0, key->data, key->size) % CACHE_SETS];
  for (int way = 0; way < CACHE_WAYS; way++) {
    if (set[way] && bytes_equal(buffer_bytes(&set[way]->key), buffer_bytes(key))) {
      *out_prepared = set[way];
      atomic_fetch_add(&set[way]->references, 1);
      move_to_front(set, way, set[way]);
      return STATUS_OK;
    }
  }
  TRY(HEAP_NEW(out_prepared, 1));
  PreparedOp *prepared = *out_prepared;
  *prepared = (PreparedOp){1, *key};
  *key = (Buffer){0};
  TRY(prepare(op, prepared));
  if (!prepared->is_anonymous && prepared->key.size <= LONGEST_KEY) {
    move_to_front(set, CACHE_WAYS - 1, prepared);
  }
  return STATUS_OK;
}

static Status obtain(const TFE_Op *op, PreparedOp **out_prepared) {
  Buffer key = {0};
  Status status = describe_op(op, &key);
  pthread_mutex_lock(&op->context->graph->lock);
  status = status ? status : obtain_locked(op, &key, out_prepared);
  pthread_mutex_unlock(&op->context->graph->lock);
  buffer_free(&key);
  return status;
}

/* Executing. */

/* The caller owns the tensors, whose array lives in the arena. */
static Status execute(const TFE_Op *op, const PreparedOp *prepared, Arena *arena, int *count,
                      Tensor ***out_tensors) {
  Step step = prepared->step;
  if (step.fetch_count > *count) {
    return status_invalid("%s has %d outputs, but there is room for %d", op->description->node.op,
                          step.fetch_count, *count);
  }
  *count = step.fetch_count;
  Tensor **feeds;
  TRY(ARENA_NEW(arena, &feeds, step.feed_count));
  TRY(ARENA_NEW(arena, out_tensors, step.fetch_count));
  for (int index = 0; index < step.feed_count; index++) {
    feeds[index] = op->inputs.items[index]->tensor;
  }
  step.feeds = feeds;
  return session_run(prepared->session, &step, *out_tensors);
}

void TFE_Execute(TFE_Op *op, TFE_TensorHandle **results, int *count, TF_Status *status) {
  Arena arena = {0};
  Tensor **tensors = NULL;
  PreparedOp *prepared = NULL;
  Status result = obtain(op, &prepared);
  if (!report(status, result ? result : execute(op, prepared, &arena, count, &tensors))) {
    *count = 0;
  }
  bool holds_all = true;
  for (int index = 0; index < *count; index++) {
    results[index] = handle_create(tensors[index], NULL);
    holds_all &= results[index] != NULL;
  }
  for (; !holds_all && *count > 0; --*count) {
    TFE_DeleteTensorHandle(results[*count - 1]);
    report(status, status_out_of_memory());
  }
  prepared_release(prepared);
  arena_free(&arena);
}
