#include "executor/kernels/state/random_source.h"

#include <sys/random.h>

#include "executor/kernels/array/strided.h"
#include "executor/objects/handle.h"
#include "executor/vector/random_loops.h"

typedef struct {
  Object object;
  Philox start;
  atomic_ullong used; /* In blocks. */
} Stream;

static void stream_destroy(Object *object) {
  memory_free(object);
}

static const ObjectClass stream_class = {"random stream", stream_destroy};

static Status stream_allocate(const void *seeds, Object **out_object) {
  const uint64_t *words = seeds;
  Stream *stream;
  TRY(HEAP_NEW(&stream, 1));
  object_init(&stream->object, &stream_class);
  stream->start = (Philox){.key = words[0], .high = words[1]};
  *out_object = &stream->object;
  return STATUS_OK;
}

static Status stream_create(const void *argument, Object **out_object) {
  const Node *node = argument;
  uint64_t seeds[] = {attrs_int(node->attrs, "seed"), attrs_int(node->attrs, "seed2")};
  if (seeds[0] == 0 && seeds[1] == 0 && getrandom(seeds, sizeof seeds, 0) != sizeof seeds) {
    return status_error(CODE_UNAVAILABLE, "the system gave no random seed");
  }
  return stream_allocate(seeds, out_object);
}

static void stream_move(Stream *stream, StreamPosition position) {
  stream->start = (Philox){.key = position.key, .high = position.high};
  atomic_store(&stream->used, position.used);
}

typedef struct {
  StreamVisitor *visit;
  void *context;
} StreamVisit;

static Status visit_stream(void *context, const char *name, Object *object) {
  const StreamVisit *visit = context;
  Stream *stream = (Stream *)object;
  StreamPosition position = {stream->start.key, stream->start.high, atomic_load(&stream->used)};
  TRY(visit->visit(visit->context, name, &position));
  stream_move(stream, position);
  return STATUS_OK;
}

Status streams_visit(State *state, StreamVisitor *visit, void *context) {
  return state_visit(state, &stream_class, visit_stream, &(StreamVisit){visit, context});
}

Status stream_restore(State *state, const char *name, StreamPosition position) {
  Object *stream;
  TRY(state_obtain(state, &stream_class, name, stream_allocate, (uint64_t[2]){0}, &stream));
  stream_move((Stream *)stream, position);
  return STATUS_OK;
}

Status prepare_stream(const KernelSetup *setup, const void **out_plan) {
  TRY(require_state(setup));
  Object *stream;
  TRY(state_obtain(setup->state, &stream_class, setup->identity, stream_create, setup->node,
                   &stream));
  *out_plan = stream;
  return STATUS_OK;
}

Philox philox_of_seeds(const Tensor *seeds) {
  Philox scrambler = {PHILOX_SEED_KEY, tensor_index(seeds, 0), tensor_index(seeds, 1)};
  uint32_t words[4];
  philox_next(&scrambler, words);
  return (Philox){.key = join_words(words[0], words[1]), .high = join_words(words[2], words[3])};
}

Philox stream_take(const void *plan, uint64_t blocks) {
  Stream *stream = (Stream *)plan;
  Philox philox = stream->start;
  philox_skip(&philox, atomic_fetch_add(&stream->used, blocks));
  return philox;
}

Status take_source(const KernelCall *call, int input, uint64_t blocks, Philox *out_philox) {
  if (call->plan) {
    *out_philox = stream_take(call->plan, blocks);
  } else if (call->inputs[input]->count == 2) {
    *out_philox = philox_of_seeds(call->inputs[input]);
  } else {
    TRY(philox_check_algorithm(tensor_index(call->inputs[input + 2], 0)));
    const uint64_t *counter = call->inputs[input + 1]->data;
    *out_philox = (Philox){*(const uint64_t *)call->inputs[input]->data, counter[0], counter[1]};
  }
  return STATUS_OK;
}

void next_normals(Words *words, bool is_wide, double out_pair[2]) {
  double x = is_wide ? next_unit_double(words) : unit_float(next_word(words));
  double y = is_wide ? next_unit_double(words) : unit_float(next_word(words));
  VECTOR_SELECT_WIDEST(random_loops)->normal_pair(x, y, is_wide, out_pair);
}

int64_t first_above(const double *totals, int64_t count, double bound) {
  int64_t low = 0;
  while (low < count) {
    int64_t middle = low + (count - low) / 2;
    if (totals[middle] > bound) {
      count = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}
