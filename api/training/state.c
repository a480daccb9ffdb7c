/* The state of a run: where its variables start, and what its checkpoints hold besides them. */
#include <math.h>

#include "api/session/restore.h"
#include "api/training/trainer.h"
#include "executor/kernels/state/random_source.h"
#include "executor/objects/variable.h"
#include "functions/graph/declared.h"
#include "functions/graph/summary.h"

static const char POSITION_KEY[] = "training/position";
static const char STREAM_PREFIX[] = "training/random/";

Tensor *inherited_tensor(const Trainer *trainer, const char *key) {
  const Heritage *heritage = session_heritage(trainer->owner);
  for (int i = 0; i < heritage->others.count; i++) {
    if (strcmp(heritage->others.items[i].key, key) == 0) {
      return (Tensor *)heritage->others.items[i].tensor;
    }
  }
  return NULL;
}

static bool read_record(const Tensor *tensor, DType dtype, void *record, size_t size) {
  bool fits = tensor && tensor->dtype == dtype && tensor_byte_size(tensor) == size;
  if (fits) {
    memcpy(record, tensor->data, size);
  }
  return fits;
}

static Status restore_streams(Trainer *trainer) {
  const Heritage *heritage = session_heritage(trainer->owner);
  for (int i = 0; i < heritage->others.count; i++) {
    KeyedTensor other = heritage->others.items[i];
    StreamPosition position;
    if (strncmp(other.key, STREAM_PREFIX, strlen(STREAM_PREFIX)) == 0 &&
        read_record(other.tensor, DTYPE_INT64, &position, sizeof position)) {
      TRY(stream_restore(trainer->state, other.key + strlen(STREAM_PREFIX), position));
    }
  }
  return STATUS_OK;
}

Status resume_training(Trainer *trainer) {
  const char *prefix = trainer->settings->prefix;
  if (!prefix || !trainer->settings->resumes) {
    return STATUS_OK;
  }
  const char *index;
  TRY(arena_format(&trainer->arena, &index, "%s.index", prefix));
  if (path_kind(index) != PATH_FILE && path_kind(prefix) != PATH_FILE) {
    return STATUS_OK;
  }
  Model model = *session_model(trainer->owner);
  model.checkpoint = prefix;
  model.init_op = NULL;
  Tensor *path;
  TRY(tensor_create_string(bytes_of_string(prefix), &path));
  TRY(arena_adopt_tensor(&trainer->arena, path));
  TRY(sandbox_allow_paths(session_sandbox(trainer->owner), path, false));
  TRY(session_restore(trainer->owner, &model));
  Position saved;
  if (!read_record(inherited_tensor(trainer, POSITION_KEY), DTYPE_FLOAT64, &saved, sizeof saved) ||
      !(saved.rows_done >= 0 && saved.rows_done < (double)trainer->rows) ||
      saved.plan != trainer->position.plan) {
    return status_invalid("cannot resume from '%s': it was not saved by training with this number "
                          "of rows, batch size, seed and validation share",
                          prefix);
  }
  trainer->position = saved;
  return restore_streams(trainer);
}

/* TensorFlow adds a variable's initialiser before anything else that assigns to it. */
Status initialize_variables(Trainer *trainer) {
  const Graph *graph = session_model(trainer->owner)->graph;
  for (int id = 0; id < graph->body.nodes.count; id++) {
    const GraphNode *node = graph->body.nodes.items[id];
    const GraphNode *variable =
        node_modern_op(node) == OP_AssignVariableOp
            ? declared_variable(graph, graph_input_node(&graph->body, node, 0))
            : NULL;
    if (variable) {
      const char *name;
      Tensor *value = NULL;
      TRY(resource_name(&trainer->arena, variable->attrs, variable->name, &name));
      status_free(variable_read(trainer->state, name, &value));
      tensor_release(value);
      Step step = {.targets = &node->name, .target_count = 1};
      TRY(status_note(value ? STATUS_OK : session_run(trainer->owner, &step, NULL),
                      "while initialising the variable '%s'", name));
    }
  }
  return STATUS_OK;
}

static bool is_finite(const Tensor *tensor) {
  for (int64_t i = 0; dtype_is_floating(tensor->dtype) && i < tensor->count; i++) {
    if (!isfinite(tensor_get_real(tensor, i))) {
      return false;
    }
  }
  return true;
}

/* The key makes processes fail that have other data, or resumed from another place. */
static Status align_variable(void *context, const char *name, Tensor *value) {
  Trainer *trainer = context;
  if (dtype_is_boxed(value->dtype) || strcmp(name, POSITION_KEY) == 0 ||
      strncmp(name, STREAM_PREFIX, strlen(STREAM_PREFIX)) == 0) {
    return STATUS_OK;
  }
  uint64_t key = hash_bytes(0, &trainer->position, sizeof trainer->position);
  Exchange exchange = {trainer->cluster, hash_bytes(key, name, strlen(name))};
  Tensor *first;
  TRY(cluster_broadcast(exchange, cluster_place(trainer->cluster).rank == 0, value, &first));
  Status status = variable_assign(trainer->state, name, first);
  if (!status && !is_finite(first)) {
    status = table_set(&trainer->arena, &trainer->unbounded, bytes_of_string(name), name);
  }
  tensor_release(first);
  return status;
}

Status align_variables(Trainer *trainer) {
  return status_note(variables_visit(trainer->state, align_variable, trainer),
                     "while giving all processes the same variables; each needs the same model, "
                     "data and checkpoint");
}

static Status require_finite(void *context, const char *name, Tensor *value) {
  const Trainer *trainer = context;
  return is_finite(value) || table_get(&trainer->unbounded, bytes_of_string(name))
             ? STATUS_OK
             : status_invalid("the variable '%s' is no longer finite, so nothing more was saved",
                              name);
}

/* As a variable, it is saved with the others. */
static Status keep_record(State *state, const char *key, DType dtype, const void *record,
                          size_t size) {
  Tensor *tensor;
  TRY(tensor_create_from(dtype, &SHAPE((int64_t)(size / dtype_size(dtype))), record, &tensor));
  Status status = variable_assign(state, key, tensor);
  tensor_release(tensor);
  return status;
}

static Status keep_stream(void *context, const char *name, StreamPosition *position) {
  Trainer *trainer = context;
  TRY(arena_format(&trainer->arena, &name, "%s%s", STREAM_PREFIX, name));
  return keep_record(trainer->state, name, DTYPE_INT64, position, sizeof *position);
}

Status save_training(Trainer *trainer) {
  TRY(variables_visit(trainer->state, require_finite, trainer));
  if (!trainer->settings->prefix || cluster_place(trainer->cluster).rank != 0) {
    return STATUS_OK;
  }
  TRY(keep_record(trainer->state, POSITION_KEY, DTYPE_FLOAT64, &trainer->position,
                  sizeof trainer->position));
  TRY(streams_visit(trainer->state, keep_stream, trainer));
  return session_save(trainer->owner, session_model(trainer->owner), trainer->settings->prefix);
}
