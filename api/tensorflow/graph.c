/* Graphs: adding operations, finding them, rewiring them and writing them out. */
#include "api/session/convert.h"
#include "api/session/isolate.h"
#include "api/tensorflow/handles.h"
#include "compat/files/proto/graph_file.h"

static Status graph_start(TF_Graph *graph) {
  TRY(graph_create(&graph->graph));
  return graph_types_create(graph->graph, &graph->graph_types);
}

TF_Graph *TF_NewGraph(void) {
  TF_Graph *graph = memory_allocate(sizeof *graph);
  if (!graph) {
    return NULL;
  }
  *graph = (TF_Graph){1, PTHREAD_MUTEX_INITIALIZER};
  if (!report(NULL, graph_start(graph))) {
    TF_DeleteGraph(graph);
    return NULL;
  }
  return graph;
}

void TF_DeleteGraph(TF_Graph *graph) {
  if (!graph || atomic_fetch_sub(&graph->references, 1) != 1) {
    return;
  }
  graph_types_free(graph->graph_types);
  graph_release(graph->graph);
  pthread_mutex_destroy(&graph->lock);
  memory_free(graph);
}

Status own_texts_add(Arena *arena, OwnTexts *texts, OwnTexts added) {
  for (int index = 0; index < added.count; index++) {
    TRY(arena_adopt_tensor(arena, tensor_retain(added.items[index])));
    TRY(ARRAY_PUSH(arena, texts, added.items[index]));
  }
  return STATUS_OK;
}

TF_Operation *graph_find_operation(const TF_Graph *graph, Bytes name) {
  const GraphNode *node = graph_find_node(&graph->graph->body, name);
  return node ? graph->operations.items[node->id] : NULL;
}

TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *name) {
  pthread_mutex_lock(&graph->lock);
  TF_Operation *operation = graph_find_operation(graph, bytes_of_string(name));
  pthread_mutex_unlock(&graph->lock);
  return operation;
}

TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *position) {
  pthread_mutex_lock(&graph->lock);
  bool has_more = *position < (size_t)graph->operations.count;
  TF_Operation *operation = has_more ? graph->operations.items[(*position)++] : NULL;
  pthread_mutex_unlock(&graph->lock);
  return operation;
}

Status graph_unique_scope(TF_Graph *graph, const char *hint, const char **out_scope) {
  *out_scope = hint;
  for (int number = 1;; number++) {
    Bytes scope = bytes_of_string(*out_scope);
    if (!table_get(&graph->scopes, scope) && !graph_find_operation(graph, scope)) {
      return STATUS_OK;
    }
    /* After a few tries, skip ahead, so that many scopes of one name are not quadratic. */
    enum { SMALL_TRIES = 16 };
    TRY(arena_format(&graph->graph->arena, out_scope, "%s_%d", hint,
                     number < SMALL_TRIES ? number : number + graph->operations.count));
  }
}

Status output_check(const TF_Graph *graph, TF_Output output) {
  if (!output.oper || output.oper->owner != graph) {
    return status_invalid("%s%s", output.oper ? output.oper->node->name : "an operation is NULL",
                          output.oper ? " belongs to another graph" : "");
  }
  if (output.index < 0 ||
      (output.oper->inferred.node && output.index >= output.oper->output_count)) {
    return status_error(CODE_OUT_OF_RANGE, "'%s' has no output %d", output.oper->node->name,
                        output.index);
  }
  return STATUS_OK;
}

Status output_name(Arena *arena, const TF_Graph *graph, TF_Output output, const char **out_name) {
  if (output.index == CONTROL_INDEX && output.oper && output.oper->owner == graph) {
    return arena_format(arena, out_name, "^%s", output.oper->node->name);
  }
  TRY(output_check(graph, output));
  if (output.index == 0) {
    *out_name = output.oper->node->name;
    return STATUS_OK;
  }
  return arena_format(arena, out_name, "%s:%d", output.oper->node->name, output.index);
}

static TF_Output find_source(const TF_Graph *graph, const char *input) {
  TensorName name = tensor_name_parse(input);
  return (TF_Output){graph_find_operation(graph, name.node),
                     name.is_control ? CONTROL_INDEX : name.index};
}

static void link_edge(Edge *edge, TF_Output source) {
  edge->source = source;
  if (source.oper) {
    edge->next_use = source.oper->uses;
    source.oper->uses = edge;
    if (!source.oper->inferred.node && source.index >= source.oper->output_count &&
        source.index < MAX_ARITY) {
      source.oper->output_count = source.index + 1;
    }
  }
}

void operation_link(TF_Operation *operation) {
  for (int input = 0; input < operation->node->input_count; input++) {
    if (!operation->edges[input].source.oper) {
      link_edge(&operation->edges[input],
                find_source(operation->owner, operation->node->inputs[input]));
    }
  }
}

static Status create_operation(TF_Graph *graph, const GraphNode *model,
                               TF_Operation **out_operation) {
  Arena *arena = &graph->graph->arena;
  TF_Operation *operation;
  TRY(ARENA_NEW(arena, &operation, 1));
  TRY(ARENA_NEW(arena, &operation->edges, model->input_count));
  operation->owner = graph;
  for (int input = 0; input < model->input_count; input++) {
    TF_Output source = find_source(graph, model->inputs[input]);
    operation->edges[input] = (Edge){source, {operation, input}};
    if (source.index != CONTROL_INDEX && operation->input_count++ != input) {
      return status_invalid("its control inputs must come last");
    }
  }
  *out_operation = operation;
  return STATUS_OK;
}

/* Checks `node`, and adds to it what binding found out, which a file must state. */
static Status complete_attrs(const TF_Operation *operation, GraphNode *node) {
  Inferred inferred = {0};
  TRY(operation_check(operation, node, &inferred));
  Attr *attrs;
  TRY(ARENA_NEW(&operation->owner->graph->arena, &attrs, node->attrs.count + inferred.attrs.count));
  int count = 0;
  for (; count < node->attrs.count; count++) {
    attrs[count] = node->attrs.items[count];
  }
  for (int index = 0; inferred.definition && index < inferred.attrs.count; index++) {
    const Attr *attr = &inferred.attrs.items[index];
    const Attr *fallback = inferred.definition->attrs[index].fallback;
    if (!attrs_find(node->attrs, attr->name) && !(fallback && attr_equal(attr, fallback))) {
      attrs[count++] = *attr;
    }
  }
  node->attrs = (Attrs){attrs, count};
  return STATUS_OK;
}

/* Notes the scopes and the frame that a node takes. */
static Status claim_names(TF_Graph *graph, const GraphNode *node) {
  Arena *arena = &graph->graph->arena;
  Bytes scope = bytes_of_string(node->name);
  for (const char *slash; (slash = memrchr(scope.data, '/', scope.size));) {
    scope.size = (size_t)(slash - scope.data);
    if (table_get(&graph->scopes, scope)) {
      break;
    }
    TRY(table_set(arena, &graph->scopes, scope, node));
  }
  const Attr *frame = attrs_find(node->attrs, "frame_name");
  if (frame && frame->kind == ATTR_STRING && !frame->is_list) {
    TRY(table_set(arena, &graph->frames, frame->string, node));
  }
  return STATUS_OK;
}

static Status append(TF_Graph *graph, GraphNode model, bool is_strict,
                     TF_Operation **out_operation) {
  if (graph_find_operation(graph, bytes_of_string(model.name))) {
    return status_invalid("the graph already has an operation of that name");
  }
  TF_Operation *operation = NULL;
  TRY(create_operation(graph, &model, &operation));
  TRY(is_strict ? complete_attrs(operation, &model) : STATUS_OK);
  TRY(ARRAY_PUSH(&graph->graph->arena, &graph->operations, operation));
  Status status = graph_add_node(graph->graph, &graph->graph->body, &model, &operation->node);
  if (status) {
    graph->operations.count--;
    return status;
  }
  for (int input = 0; input < model.input_count; input++) {
    link_edge(&operation->edges[input], operation->edges[input].source);
  }
  *out_operation = operation;
  TRY(operation_infer(operation));
  return claim_names(graph, operation->node);
}

Status graph_append(TF_Graph *graph, const GraphNode *model, bool is_strict,
                    TF_Operation **out_operation) {
  Environment environment = environment_enter();
  Status status = append(graph, *model, is_strict, out_operation);
  environment_leave(&environment);
  return status_prefix(status, "node '%s' (%s)", model->name, model->op);
}

Status graph_update_edge(TF_Graph *graph, TF_Output source, TF_Input target) {
  TRY(output_check(graph, source));
  TF_Operation *operation = target.oper;
  if (!operation || operation->owner != graph || target.index < 0 ||
      target.index >= operation->input_count) {
    return status_error(CODE_OUT_OF_RANGE, "there is no such input %d to update", target.index);
  }
  Edge *edge = &operation->edges[target.index];
  const Type *old = output_type(edge->source);
  const Type *given = output_type(source);
  bool is_known = old->dtype != DTYPE_INVALID && given->dtype != DTYPE_INVALID;
  if (is_known && (old->dtype != given->dtype || !shape_compatible(&old->shape, &given->shape))) {
    return status_invalid("input %d of '%s' is %s%s, but '%s' gives %s%s", target.index,
                          operation->node->name, dtype_name(old->dtype),
                          shape_text(&old->shape).text, source.oper->node->name,
                          dtype_name(given->dtype), shape_text(&given->shape).text);
  }
  const char *name;
  TRY(output_name(&graph->graph->arena, graph, source, &name));
  TRY(graph_set_input(graph->graph, operation->node, target.index, name));
  if (edge->source.oper) {
    Edge **link = &edge->source.oper->uses;
    while (*link != edge) {
      link = &(*link)->next_use;
    }
    *link = edge->next_use;
  }
  link_edge(edge, source);
  return STATUS_OK;
}

void TF_UpdateEdge(TF_Graph *graph, TF_Output source, TF_Input target, TF_Status *status) {
  pthread_mutex_lock(&graph->lock);
  report(status, graph_update_edge(graph, source, target));
  pthread_mutex_unlock(&graph->lock);
}

static Status read_shape(TF_Graph *graph, TF_Output output, Shape *out_shape) {
  pthread_mutex_lock(&graph->lock);
  Status status = output_check(graph, output);
  *out_shape = status ? SHAPE_UNKNOWN : output_type(output)->shape;
  pthread_mutex_unlock(&graph->lock);
  return status;
}

int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status) {
  Shape shape;
  report(status, read_shape(graph, output, &shape));
  return shape.rank;
}

void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int rank,
                            TF_Status *status) {
  Shape shape;
  if (!report(status, read_shape(graph, output, &shape))) {
    return;
  }
  if (rank != shape.rank) {
    report(status,
           status_invalid("'%s' has rank %d, not %d", output.oper->node->name, shape.rank, rank));
    return;
  }
  for (int axis = 0; axis < rank; axis++) {
    dims[axis] = shape.dims[axis];
  }
}

static Status refine_shape(TF_Graph *graph, TF_Output output, const int64_t *dims, int rank) {
  TRY(output_check(graph, output));
  Shape shape;
  TRY(shape_from_dims(dims, rank, &shape));
  return output.oper->inferred.node
             ? graph_types_refine(graph->graph_types, output.oper->node, output.index, &shape)
             : STATUS_OK;
}

void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims, int rank,
                            TF_Status *status) {
  pthread_mutex_lock(&graph->lock);
  report(status, refine_shape(graph, output, dims, rank));
  pthread_mutex_unlock(&graph->lock);
}

typedef struct {
  Graph *graph;
  Buffer bytes;
} Encoded;

/* Converting expands the gradients, which TensorFlow would not know. */
static Status encode_graph(void *context) {
  Encoded *encoded = context;
  Graph *plain;
  TRY(convert_model(&(Conversion){&(Model){.graph = encoded->graph}}, &plain));
  Status status = graph_encode(plain, ENCODING_BINARY, &encoded->bytes);
  graph_release(plain);
  return status;
}

void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *buffer, TF_Status *status) {
  Encoded encoded = {graph->graph};
  pthread_mutex_lock(&graph->lock);
  report_bytes(status, run_isolated(encode_graph, &encoded), &encoded.bytes, buffer);
  pthread_mutex_unlock(&graph->lock);
}

void TF_GraphVersions(TF_Graph *graph, TF_Buffer *buffer, TF_Status *status) {
  Buffer bytes = {0};
  pthread_mutex_lock(&graph->lock);
  report_bytes(status, versions_encode(graph->graph, &bytes), &bytes, buffer);
  pthread_mutex_unlock(&graph->lock);
}

static Status encode_op(const Graph *graph, const char *op, Buffer *bytes) {
  const OpDefinition *definition = op_find(op);
  if (definition) {
    return op_encode(definition, bytes);
  }
  const GraphFunction *function = graph_find_function(graph, op);
  return function ? function_signature_encode(function, bytes)
                  : status_error(CODE_NOT_FOUND, "there is no op or function called '%s'", op);
}

void TF_GraphGetOpDef(TF_Graph *graph, const char *op, TF_Buffer *buffer, TF_Status *status) {
  Buffer bytes = {0};
  pthread_mutex_lock(&graph->lock);
  report_bytes(status, encode_op(graph->graph, op, &bytes), &bytes, buffer);
  pthread_mutex_unlock(&graph->lock);
}
