/* The ways into the importer: a request to run, or a graph to write. */
#include "compat/cut.h"
#include "compat/import/body.h"

static Status check_feed(const Graph *graph, const Feed *feed, bool takes_any_shape) {
  Type declared;
  TRY(graph_declared_type(graph, feed->name, &declared));
  if (declared.dtype != DTYPE_INVALID && declared.dtype != feed->type.dtype) {
    return status_mention(status_invalid("'%s' is %s, but it is fed an array of %s", feed->name,
                                         dtype_name(declared.dtype), dtype_name(feed->type.dtype)),
                          feed->name);
  }
  if (!takes_any_shape && !shape_compatible(&declared.shape, &feed->type.shape)) {
    return status_mention(status_invalid("'%s' has shape %s, but it is fed an array of shape %s",
                                         feed->name, shape_text(&declared.shape).text,
                                         shape_text(&feed->type.shape).text),
                          feed->name);
  }
  return STATUS_OK;
}

static Status gather_request(Body *body, Builder *builder, const Request *request) {
  for (int position = 0; position < request->feed_count; position++) {
    const Feed *feed = &request->feeds[position];
    TRY(gather_feed(body, feed->name, feed->type.dtype));
    TRY(feed->name[0] == '^' ? STATUS_OK
                             : check_feed(body->importer->graph, feed, request->takes_any_shape));
    Vertex *parameter = body->parameters.items[position];
    builder->origin = parameter->origin;
    parameter->outputs.items[0].value = builder_parameter(builder, &feed->type);
  }
  Vertex *sink;
  for (int position = 0; position < request->fetch_count; position++) {
    TRY(gather_sink(body, VERTEX_RESULT, request->fetches[position], &sink));
  }
  for (int position = 0; position < request->target_count; position++) {
    TRY(gather_sink(body, VERTEX_TARGET, request->targets[position], &sink));
  }
  return builder_take_status(builder);
}

static Status finish_root(Body *body, Builder *builder, Function **out_root) {
  Importer *importer = body->importer;
  TRY(reference_find_reshaped(importer));
  Values results;
  TRY(body_build(body, builder, &results));
  TRY(builder_finish(builder, results, out_root));
  if (importer->needs_gradients) {
    TRY(instantiate_gradients(importer));
  }
  return importer->saw_recursion ? library_update_effects(*out_root) : STATUS_OK;
}

static Status build_request(Body *body, Builder *builder, const Request *request,
                            Function **out_root) {
  body->importer->problems = request->problems;
  body->importer->needs_gradients = request->keeps_gradients;
  TRY(gather_request(body, builder, request));
  TRY(body_prepare(body));
  return finish_root(body, builder, out_root);
}

/* All that one import holds. It must not move. */
typedef struct {
  Importer importer;
  Body body;
  Builder builder;
} Job;

static Status job_begin(Job *job, const Graph *graph, Library *library) {
  job->importer = (Importer){.graph = graph, .library = library};
  builder_begin(&job->builder, library, "main");
  return body_begin(&job->body, &job->importer, NULL);
}

static void job_end(Job *job) {
  status_free(builder_take_status(&job->builder));
  arena_free(&job->body.arena);
  arena_free(&job->importer.arena);
}

/* Goes on with a graph that has a node for each of the request's paths. */
static Status open_request(Arena *arena, const Graph **graph, Request *request) {
  int count = request->feed_count + request->fetch_count + request->target_count;
  const char **names;
  Feed *feeds;
  TRY(ARENA_NEW(arena, &names, count + 1));
  TRY(ARENA_COPY(arena, &feeds, request->feeds, request->feed_count));
  const char **fetches = names + request->feed_count;
  const char **targets = fetches + request->fetch_count;
  for (int i = 0; i < count; i++) {
    const char **name = &names[i];
    *name = name < fetches   ? feeds[i].name
            : name < targets ? request->fetches[name - fetches]
                             : request->targets[name - targets];
  }
  TRY(graph_open_paths(arena, graph, names, count));
  for (int i = 0; i < request->feed_count; i++) {
    feeds[i].name = names[i];
  }
  request->feeds = feeds;
  request->fetches = fetches;
  request->targets = targets;
  return STATUS_OK;
}

Status import_request(const Graph *graph, const Request *request, Library *library,
                      Function **out_root) {
  Request opened = *request;
  TRY(open_request(&library->arena, &graph, &opened));
  Job job;
  Status status = job_begin(&job, graph, library);
  if (!status) {
    status = build_request(&job.body, &job.builder, &opened, out_root);
  }
  job_end(&job);
  return status;
}

/* Gives each kept node a token as its first sink, in the graph's order. */
static Status gather_kept(Body *body, const char *const *kept, int kept_count) {
  const GraphBody *source = body->source;
  const char **names;
  TRY(ARENA_NEW(&body->arena, &names, source->nodes.count));
  Vertex *sink;
  for (int position = 0; position < kept_count; position++) {
    const GraphNode *node;
    TRY(find_named_node(source, kept[position], "name to keep", &node));
    names[node->id] = node->name;
    if (tensor_name_parse(kept[position]).has_index) {
      /* This checks the index, and gives an unknown op that output. */
      TRY(gather_sink(body, VERTEX_RESULT, kept[position], &sink));
      sink->is_dropped = true;
    }
  }
  body->sinks.count = 0;
  for (int id = 0; id < source->nodes.count; id++) {
    if (kept_count == 0 || names[id]) {
      TRY(body_add(body, VERTEX_TOKEN, OP_NoOp, NULL, &sink));
      Vertex *vertex;
      TRY(gather_node(body, source->nodes.items[id], &vertex));
      sink->origin = vertex->origin;
      sink->is_optional = kept_count == 0;
      TRY(ARRAY_PUSH(&body->arena, &sink->controls, vertex));
      TRY(ARRAY_PUSH(&body->arena, &body->sinks, sink));
    }
  }
  return STATUS_OK;
}

/* Follows each token by a sink for all outputs of its node, which are known only once it is bound.
 */
static Status add_kept_results(Body *body) {
  VertexArray sinks = {0};
  for (int position = 0; position < body->sinks.count; position++) {
    Vertex *token = body->sinks.items[position];
    Vertex *vertex = token->controls.items[0];
    Vertex *sink;
    TRY(body_add(body, VERTEX_RESULT, OP_NoOp, token->origin, &sink));
    sink->is_optional = token->is_optional;
    for (int index = 0; index < vertex->outputs.count; index++) {
      Edge output = {vertex, index, vertex->outputs.items[index].carrier == CARRIES_REFERENCE};
      TRY(ARRAY_PUSH(&body->arena, &sink->inputs, output));
    }
    TRY(ARRAY_PUSH(&body->arena, &sinks, token));
    TRY(ARRAY_PUSH(&body->arena, &sinks, sink));
    sink->other_sink = token;
    token->other_sink = sink;
  }
  body->sinks = sinks;
  return STATUS_OK;
}

static Status list_kept_names(Body *body, ImportedGraph *imported) {
  KeptName *names;
  TRY(ARENA_NEW(&body->importer->library->arena, &names, body->sinks.count / 2));
  int count = 0;
  int next_result = 0;
  for (int position = 0; position < body->sinks.count; position += 2) {
    const Vertex *token = body->sinks.items[position];
    int result_count = token->other_sink->outputs.count;
    if (!token->is_dropped) {
      names[count++] =
          (KeptName){token->origin->source, next_result + 1, result_count, next_result};
      next_result += 1 + result_count;
    }
  }
  imported->names = names;
  imported->name_count = count;
  return STATUS_OK;
}

static Status build_for_writing(Body *body, Builder *builder, const char *const *kept,
                                int kept_count, ImportedGraph *imported) {
  body->importer->needs_gradients = body->importer->keeps_names = true;
  TRY(gather_kept(body, kept, kept_count));
  TRY(body_prepare(body));
  TRY(add_kept_results(body));
  TRY(finish_root(body, builder, &imported->root));
  return list_kept_names(body, imported);
}

Status import_for_writing(const Graph *graph, const char *const *kept, int kept_count,
                          Library *library, ImportedGraph *out_imported) {
  Job job;
  Status status = job_begin(&job, graph, library);
  if (!status) {
    status = build_for_writing(&job.body, &job.builder, kept, kept_count, out_imported);
  }
  job_end(&job);
  return status;
}
