/* The steps of whorl/session.h. A step resolves its names as it is given them, so that a run only
 * has to hand its arrays to the session. */
#include "api/public/step.h"

#include "api/public/literal.h"
#include "compat/import.h"

whorl_step *whorl_step_create(whorl_session *session) {
  whorl_step *step = session ? memory_allocate_zeroed(1, sizeof *step) : NULL;
  if (step) {
    step->session = session;
    atomic_fetch_add(&session->references, 1);
  }
  return step;
}

static void clear_results(whorl_step *step) {
  for (int i = 0; i < step->results.count; i++) {
    tensor_release(step->results.items[i]);
    step->results.items[i] = NULL;
  }
  for (int i = 0; i < REPORT_COUNT; i++) {
    buffer_free(&step->reports[i]);
    step->reports[i] = (Buffer){0};
  }
}

void whorl_step_free(whorl_step *step) {
  if (!step) {
    return;
  }
  clear_results(step);
  for (int i = 0; i < step->feeds.count; i++) {
    tensor_release(step->feeds.items[i]);
  }
  status_free(step->status);
  arena_free(&step->arena);
  whorl_session_free(step->session);
  memory_free(step);
}

static bool is_sound(const whorl_step *step) {
  return step && !step->status;
}

static Status push_name(whorl_step *step, Names *names, const char *name) {
  const char *copy;
  TRY(arena_string(&step->arena, bytes_of_string(name), &copy));
  return ARRAY_PUSH(&step->arena, names, copy);
}

/* "x:0" and "x" are one feed. */
static Bytes feed_key(const char *name) {
  TensorName parts = tensor_name_parse(name);
  return parts.index == 0 && !parts.is_control ? parts.node : bytes_of_string(name);
}

static Status feed(whorl_step *step, const char *given_name, Tensor *tensor) {
  TRY(require_argument(given_name, "the name of a feed"));
  if (!tensor) {
    return status_invalid("the tensor to feed to '%s' is NULL", given_name);
  }
  const char *name = resolve_input(step->session->graph, given_name);
  int *position = table_get(&step->feed_positions, feed_key(name));
  if (!position) {
    TRY(ARENA_COPY(&step->arena, &position, &step->feeds.count, 1));
    TRY(push_name(step, &step->feed_names, name));
    TRY(ARRAY_PUSH(&step->arena, &step->feeds, NULL));
    TRY(table_set_copy(&step->arena, &step->feed_positions, feed_key(name), position));
  }
  Tensor *previous = step->feeds.items[*position];
  step->feeds.items[*position] = tensor_retain(tensor);
  tensor_release(previous);
  return STATUS_OK;
}

void whorl_step_feed(whorl_step *step, const char *name, const whorl_tensor *tensor) {
  if (is_sound(step)) {
    step->status = feed(step, name, internal_tensor(tensor));
  }
}

static Status feed_literal(whorl_step *step, const char *name, const char *literal) {
  TRY(require_argument(name, "the name of a feed"));
  TRY(require_argument(literal, "the literal"));
  const whorl_graph *graph = step->session->graph;
  TRY(graph_handle_check(graph));
  TRY(require_node(graph, ROLE_FEED, resolve_input(graph, name)));
  Type type;
  TRY(graph_declared_type(graph->model.graph, resolve_input(graph, name), &type));
  Tensor *tensor;
  TRY(status_note(literal_parse(type.dtype, literal, &tensor), "while feeding '%s'", name));
  Status status = feed(step, name, tensor);
  tensor_release(tensor);
  return status;
}

void whorl_step_feed_literal(whorl_step *step, const char *name, const char *literal) {
  if (is_sound(step)) {
    step->status = feed_literal(step, name, literal);
  }
}

static Status fetch(whorl_step *step, const char *name) {
  TRY(require_argument(name, "the name of a fetch"));
  TRY(push_name(step, &step->fetches, resolve_output(step->session->graph, name)));
  return ARRAY_PUSH(&step->arena, &step->results, NULL);
}

int32_t whorl_step_fetch(whorl_step *step, const char *name) {
  if (is_sound(step)) {
    step->status = fetch(step, name);
  }
  return is_sound(step) ? step->fetches.count - 1 : 0;
}

static Status target(whorl_step *step, const char *name) {
  TRY(require_argument(name, "the name of a target"));
  return push_name(step, &step->targets, resolve_output(step->session->graph, name));
}

void whorl_step_target(whorl_step *step, const char *name) {
  if (is_sound(step)) {
    step->status = target(step, name);
  }
}

void whorl_step_watch(whorl_step *step, const char *name) {
  if (is_sound(step)) {
    step->status = require_argument(name, "the name to watch");
  }
  if (is_sound(step)) {
    step->status = push_name(step, &step->watched, resolve_output(step->session->graph, name));
  }
}

void whorl_step_set_check_numerics(whorl_step *step, int32_t wanted) {
  if (step) {
    step->checks_numerics = wanted != 0;
  }
}

static Buffer *wanted_report(whorl_step *step, int report) {
  return step->wants_report[report] ? &step->reports[report] : NULL;
}

static Status require_nodes(const whorl_step *step, NameRole role, Names names) {
  for (int i = 0; i < names.count; i++) {
    TRY(require_node(step->session->graph, role, names.items[i]));
  }
  return STATUS_OK;
}

/* Only here is it known which names a caller has to choose from. */
static Status find_unknown_name(const whorl_step *step) {
  TRY(require_nodes(step, ROLE_FEED, step->feed_names));
  TRY(require_nodes(step, ROLE_FETCH, step->fetches));
  return require_nodes(step, ROLE_TARGET, step->targets);
}

Status step_handle_start(whorl_step *step) {
  if (!step) {
    return status_out_of_memory();
  }
  /* A step that names what a broken graph lacks is only a symptom. */
  TRY(graph_handle_check(step->session->graph));
  TRY(status_copy(step->status));
  return session_handle_start(step->session);
}

static Status run(whorl_step *step) {
  clear_results(step);
  TRY(step_handle_start(step));
  Step request = {.feed_names = step->feed_names.items,
                  .feeds = step->feeds.items,
                  .feed_count = step->feeds.count,
                  .fetches = step->fetches.items,
                  .fetch_count = step->fetches.count,
                  .targets = step->targets.items,
                  .target_count = step->targets.count,
                  .probes = {step->checks_numerics, step->watched.items, step->watched.count},
                  .trace = wanted_report(step, WHORL_REPORT_TRACE),
                  .profile = wanted_report(step, WHORL_REPORT_PROFILE),
                  .profile_levels = step->profile_levels};
  Status status = session_run(step->session->session, &request, step->results.items);
  Status clearer = status_code(status) == CODE_NOT_FOUND ? find_unknown_name(step) : STATUS_OK;
  if (clearer) {
    status_free(status);
  }
  return clearer ? clearer : note_signature_keys(status, step->session->graph);
}

whorl_status *whorl_step_run(whorl_step *step) {
  return public_status(step ? run(step) : status_out_of_memory());
}

const whorl_tensor *whorl_step_result(const whorl_step *step, int32_t index) {
  bool exists = step && index >= 0 && index < step->results.count;
  return exists ? public_tensor(step->results.items[index]) : NULL;
}

static bool has_report(const whorl_step *step, int report) {
  return step && report >= 0 && report < REPORT_COUNT;
}

void whorl_step_set_report(whorl_step *step, int32_t report, int32_t wanted) {
  if (has_report(step, report)) {
    step->wants_report[report] = wanted != 0;
  } else if (is_sound(step)) {
    step->status = status_invalid("there is no report number %d", report);
  }
}

void whorl_step_set_profile_depth(whorl_step *step, int32_t depth) {
  if (is_sound(step) && depth < 0) {
    step->status = status_invalid("the depth cannot be negative, but is %d", depth);
  } else if (step) {
    step->profile_levels = depth < INT32_MAX ? depth + 1 : 0;
  }
}

const char *whorl_step_report(const whorl_step *step, int32_t report) {
  return has_report(step, report) ? buffer_string(&step->reports[report]) : "";
}
