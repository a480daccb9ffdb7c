/* Fixes one order for the vertices that agrees with the edges.
 *
 * Where the edges leave a choice, the graph's own order decides, except that a write to a variable
 * waits while anything else is ready. TensorFlow starts each read as soon as it can, so a loss that
 * is fetched beside a training step sees the old weights, and people rely on that. */
#include "compat/import/body.h"
#include "functions/support/containers/heap.h"

Status body_consumers(Body *body, Consumers *out_consumers) {
  int count = body->vertices.count;
  int *first;
  TRY(ARENA_NEW(&body->arena, &first, (size_t)count + 1));
  for (int id = 0; id < count; id++) {
    const Vertex *vertex = body->vertices.items[id];
    for (int position = 0; position < vertex_need_count(vertex); position++) {
      first[vertex_need(vertex, position)->id]++;
    }
  }
  for (int id = 0; id < count; id++) {
    if (__builtin_add_overflow(first[id], first[id + 1], &first[id + 1])) {
      return status_error(CODE_RESOURCE_EXHAUSTED, "the graph has too many edges");
    }
  }
  Vertex **items;
  TRY(ARENA_NEW(&body->arena, &items, first[count]));
  for (int id = count - 1; id >= 0; id--) {
    Vertex *vertex = body->vertices.items[id];
    for (int position = 0; position < vertex_need_count(vertex); position++) {
      items[--first[vertex_need(vertex, position)->id]] = vertex;
    }
  }
  *out_consumers = (Consumers){first, items};
  return STATUS_OK;
}

bool is_back_edge(const Vertex *producer, const Vertex *consumer) {
  return producer->op == OP_NextIteration && consumer->op == OP_Merge;
}

static int64_t priority(const Vertex *vertex) {
  const GraphNode *source = vertex->origin->source;
  int64_t lateness = vertex_is_sink(vertex) ? 2 : (vertex_effects(vertex) & WRITES_VARIABLE) != 0;
  return (lateness << 32) + (source ? source->id : 0);
}

static const Vertex *unsorted_need(const Vertex *vertex, const int *waiting) {
  int position = 0;
  while (waiting[vertex_need(vertex, position)->id] == 0 ||
         is_back_edge(vertex_need(vertex, position), vertex)) {
    position++;
  }
  return vertex_need(vertex, position);
}

/* Each vertex left over waits for another, so following those from any of them ends in a cycle. */
static Status report_cycle(Body *body, const int *waiting) {
  enum { MOST_SHOWN = 8 };
  bool *seen;
  TRY(ARENA_NEW(&body->arena, &seen, body->vertices.count));
  int id = 0;
  while (waiting[id] == 0) {
    id++;
  }
  const Vertex *start = body->vertices.items[id];
  for (; !seen[start->id]; start = unsorted_need(start, waiting)) {
    seen[start->id] = true;
  }
  Status status = vertex_blame(status_invalid("it depends on itself"), start);
  const Vertex *vertex = start;
  for (int shown = 0; shown < MOST_SHOWN && (shown == 0 || vertex != start); shown++) {
    const Vertex *next = unsorted_need(vertex, waiting);
    status = status_note(status, "'%s' needs '%s'", vertex->origin->name, next->origin->name);
    vertex = next;
  }
  return status_note(status, "the only way round a loop is from a NextIteration to a Merge");
}

static Status release_consumers(Body *body, const Vertex *vertex, Consumers consumers, int *waiting,
                                Queue *ready) {
  for (int use = consumers.first[vertex->id]; use < consumers.first[vertex->id + 1]; use++) {
    Vertex *consumer = consumers.items[use];
    if (!is_back_edge(vertex, consumer) && --waiting[consumer->id] == 0) {
      TRY(queue_push(&body->arena, ready, priority(consumer), consumer));
    }
  }
  return STATUS_OK;
}

Status body_sort(Body *body) {
  Consumers consumers;
  TRY(body_consumers(body, &consumers));
  int *waiting;
  TRY(ARENA_NEW(&body->arena, &waiting, body->vertices.count));
  Queue ready = {0};
  for (int id = 0; id < body->vertices.count; id++) {
    Vertex *vertex = body->vertices.items[id];
    for (int position = 0; position < vertex_need_count(vertex); position++) {
      waiting[id] += !is_back_edge(vertex_need(vertex, position), vertex);
    }
    if (waiting[id] == 0) {
      TRY(queue_push(&body->arena, &ready, priority(vertex), vertex));
    }
  }
  body->order.count = 0;
  while (ready.count > 0) {
    Vertex *vertex = queue_pop(&ready);
    TRY(ARRAY_PUSH(&body->arena, &body->order, vertex));
    TRY(release_consumers(body, vertex, consumers, waiting, &ready));
  }
  return body->order.count < body->vertices.count ? report_cycle(body, waiting) : STATUS_OK;
}
