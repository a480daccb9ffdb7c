/* Sets up a run of training, and takes it through its epochs. */
#include <math.h>

#include "api/describe/training.h"
#include "api/training/trainer.h"
#include "compat/cut.h"
#include "executor/kernels/state/random_source.h"
#include "executor/objects/variable.h"
#include "functions/graph/declared.h"
#include "functions/support/host/deadline.h"

static Status run_rows(Trainer *trainer, Rows rows, double weight, Step step, Tensor **outputs) {
  Tensor **feeds = trainer->feeds.items;
  int count = trainer->data->columns.count;
  Status status = tensor_create_scalar(DTYPE_FLOAT64, weight, &feeds[0]);
  for (int i = 0; i < count && !status; i++) {
    status = column_take(&trainer->data->columns.items[i], rows, &feeds[1 + i]);
  }
  step.feed_names = trainer->feed_names.items;
  step.feeds = feeds;
  step.feed_count = trainer->feeds.count;
  status = status ? status : session_run(trainer->session, &step, outputs);
  for (int i = 0; i <= count; i++) {
    tensor_release(feeds[i]);
    feeds[i] = NULL;
  }
  return status;
}

/* How the values of a whole batch follow from those of two parts, if they do. `found` holds the
 * three in that order, and `share` is the first part's. */
static Sharing relate_parts(Tensor **const *found, int first, int end, double share) {
  double size = 0, off_mean = 0, off_sum = 0;
  for (int i = first; i < end; i++) {
    if (!shape_equal(&found[0][i]->shape, &found[1][i]->shape) ||
        !shape_equal(&found[0][i]->shape, &found[2][i]->shape)) {
      return SHARES_NONE;
    }
    for (int64_t j = 0; j < found[0][i]->count; j++) {
      double whole = tensor_get_real(found[0][i], j);
      double a = tensor_get_real(found[1][i], j);
      double b = tensor_get_real(found[2][i], j);
      size += whole * whole;
      off_mean += pow(whole - (share * a + (1 - share) * b), 2);
      off_sum += pow(whole - (a + b), 2);
    }
  }
  if (!(fmin(off_mean, off_sum) < 1e-8 * size)) {
    return SHARES_NONE;
  }
  return off_mean <= off_sum ? SHARES_AVERAGED : SHARES_SUMMED;
}

/* A model's own loss may be a mean, a sum or neither. The gradients of the first batch, whole and
 * in two uneven parts, tell which. One that draws random numbers shows as neither. */
static Status try_sharing(Trainer *trainer, Arena *scratch, Names gradients) {
  int64_t count = data_batch(trainer->data, 0, trainer->rows).count;
  int64_t split = (count + 2) / 3;
  const Rows trials[] = {{0, count}, {0, split}, {split, count - split}};
  Names fetches = {0};
  for (int i = 0; i < gradients.count + (trainer->loss != NULL); i++) {
    TRY(ARRAY_PUSH(scratch, &fetches, i < gradients.count ? gradients.items[i] : trainer->loss));
  }
  Tensor **found[COUNT_OF(trials)];
  for (int k = 0; k < COUNT_OF(trials); k++) {
    TRY(ARENA_NEW(scratch, &found[k], fetches.count));
    TRY(run_rows(trainer, trials[k], 1,
                 (Step){.fetches = fetches.items, .fetch_count = fetches.count}, found[k]));
    for (int i = 0; i < fetches.count; i++) {
      TRY(arena_adopt_tensor(scratch, found[k][i]));
    }
  }
  double share = (double)split / (double)count;
  trainer->sharing = relate_parts(found, 0, gradients.count, share);
  trainer->sums_loss = relate_parts(found, gradients.count, fetches.count, share) == SHARES_SUMMED;
  return STATUS_OK;
}

/* Processes that judged differently, as unseeded draws could make them, all take whole batches. */
static Status agree_on_sharing(Trainer *trainer) {
  Tensor *votes;
  TRY(tensor_create_zeroed(DTYPE_FLOAT64, &SHAPE(SHARES_SUMMED + 1), &votes));
  TRY(arena_adopt_tensor(&trainer->arena, votes));
  tensor_set_real(votes, trainer->sharing, 1);
  TRY(cluster_reduce((Exchange){trainer->cluster}, MERGE_ADD, votes));
  if (tensor_get_real(votes, trainer->sharing) < cluster_place(trainer->cluster).size) {
    trainer->sharing = SHARES_NONE;
  }
  return STATUS_OK;
}

typedef struct {
  Arena *arena;
  Names names;
  Tensors values;
} Snapshot;

static Status remember_variable(void *context, const char *name, Tensor *value) {
  Snapshot *snapshot = context;
  TRY(arena_adopt_tensor(snapshot->arena, tensor_retain(value)));
  TRY(ARRAY_PUSH(snapshot->arena, &snapshot->names, name));
  return ARRAY_PUSH(snapshot->arena, &snapshot->values, value);
}

/* Gradients may wait for updates, such as those of moving averages, which a trial must undo. */
static Status choose_sharing(Trainer *trainer, Arena *scratch, Names gradients) {
  Snapshot before = {scratch};
  TRY(variables_visit(trainer->state, remember_variable, &before));
  TRY(try_sharing(trainer, scratch, gradients));
  for (int i = 0; i < before.values.count; i++) {
    TRY(variable_assign(trainer->state, before.names.items[i], before.values.items[i]));
  }
  return agree_on_sharing(trainer);
}

static Status share_targets(Trainer *trainer, bool communicates, Names *out_gradients) {
  Names fed = {trainer->feed_names.items + 1, trainer->data->columns.count};
  TRY(find_gradients(&trainer->arena, trainer->graph, fed, trainer->targets, out_gradients));
  trainer->sharing = communicates ? SHARES_AVERAGED : SHARES_NONE;
  if (!communicates && out_gradients->count > 0 &&
      data_batch(trainer->data, 0, trainer->rows).count > 1) {
    Arena scratch = {0}; /* It comes to hold four times as much as the variables. */
    Status status = choose_sharing(trainer, &scratch, *out_gradients);
    arena_free(&scratch);
    TRY(status_note(status, "while trying the model on shares of a batch"));
  }
  if (communicates || trainer->sharing == SHARES_NONE) {
    out_gradients->count = 0;
  }
  if (trainer->sharing == SHARES_NONE && cluster_place(trainer->cluster).rank == 0) {
    session_remark(trainer->owner,
                   bytes_of_string("whorl: the training op has no dense gradients that add up over "
                                   "the rows, so each process takes whole batches\n"));
  }
  return STATUS_OK;
}

/* The mean of its elements, so that a loss for each row serves too. */
static Status add_loss(Trainer *trainer, const char *name) {
  Graph *graph = trainer->graph;
  Type type;
  TRY(status_note(graph_declared_type(graph, name, &type),
                  "the loss must be a tensor that the model computes"));
  if (!dtype_is_floating(type.dtype)) {
    return status_invalid("the loss '%s' is %s, not floating", name, dtype_name(type.dtype));
  }
  Tensor *last;
  const char *axis;
  TRY(tensor_create_from(DTYPE_INT32, &SHAPE(1), &(int32_t){-1}, &last));
  TRY(arena_adopt_tensor(&trainer->arena, last));
  TRY(add_training_node(graph, "Const", NULL, 0,
                        ATTRS(attr_type("dtype", DTYPE_INT32), attr_tensor("value", last)), &axis));
  Attrs attrs = ATTRS(attr_type("T", type.dtype));
  TRY(add_training_node(graph, "Reshape", INPUTS(name, axis), attrs, &name));
  TRY(add_training_node(graph, "Mean", INPUTS(name, axis), attrs, &name));
  return add_conversion(graph, name, type.dtype, DTYPE_FLOAT64, &trainer->loss);
}

static Status push_feed(Trainer *trainer, const char *name, Tensor *value) {
  TRY(ARRAY_PUSH(&trainer->arena, &trainer->feed_names, name));
  return ARRAY_PUSH(&trainer->arena, &trainer->feeds, value);
}

static Status list_feeds(Trainer *trainer) {
  const whorl_step *step = trainer->step;
  const char *name;
  TRY(add_training_node(trainer->graph, "Placeholder", NULL, 0,
                        ATTRS(attr_type("dtype", DTYPE_FLOAT64)), &name));
  TRY(push_feed(trainer, name, NULL));
  for (int i = 0; i < trainer->data->columns.count; i++) {
    name = resolve_input(step->session->graph, trainer->data->columns.items[i].name);
    TRY(require_node(step->session->graph, ROLE_FEED, name));
    TRY(push_feed(trainer, name, NULL));
  }
  for (int i = 0; i < step->feeds.count; i++) {
    TRY(push_feed(trainer, step->feed_names.items[i], step->feeds.items[i]));
  }
  return STATUS_OK;
}

static Status copy_graph(Trainer *trainer) {
  const Graph *source = session_model(trainer->owner)->graph;
  TRY(graph_copy(&trainer->arena, source, &trainer->graph));
  if (source->home) {
    trainer->graph->home =
        graph_find_node(&trainer->graph->body, bytes_of_string(source->home->name));
  }
  return session_create_beside(trainer->owner, trainer->graph, true, &trainer->session);
}

static Status build_step(void *context) {
  Trainer *trainer = context;
  const whorl_step *step = trainer->step;
  TRY(copy_graph(trainer));
  TRY(list_feeds(trainer));
  NodeTraits traits;
  TRY(find_target_traits(&trainer->arena, trainer->graph, step->targets, &traits));
  if (step->targets.count > 0 && !(traits & TRAIT_ASSIGNS)) {
    return status_invalid(
        "the target '%s' changes no variable; to minimise it, name it as the loss",
        step->targets.items[0]);
  }
  Roles roles = {.losses = step->fetches};
  if (step->fetches.count == 0) {
    TRY(find_roles(trainer->graph, &trainer->arena, &roles));
  }
  if (roles.losses.count == 1) {
    TRY(add_loss(trainer, roles.losses.items[0]));
  } else if (trainer->settings->validation > 0) {
    return status_invalid("validation needs the name of the loss");
  }
  Names gradients = {0};
  bool is_shared = cluster_place(trainer->cluster).size > 1;
  trainer->sharing = SHARES_AVERAGED;
  trainer->targets = step->targets.count > 0 ? step->targets : (Names){0};
  TRY(step->targets.count == 0 ? add_optimizer(trainer, step->fetches.items[0], &gradients)
                               : STATUS_OK);
  TRY(align_variables(trainer));
  if (!is_shared) {
    return STATUS_OK;
  }
  TRY(step->targets.count > 0 ? share_targets(trainer, traits & TRAIT_COLLECTIVE, &gradients)
                              : STATUS_OK);
  return sum_gradients(&trainer->arena, trainer->graph, gradients, trainer->feed_names.items[0]);
}

static Status set_up(Trainer *trainer) {
  const whorl_training *settings = trainer->settings;
  const whorl_step *step = trainer->step;
  if (step->fetches.count > 1 || step->fetches.count + step->targets.count == 0) {
    return status_invalid("a step that trains needs a target, or one fetch, which is the loss");
  }
  trainer->owner = step->session->session;
  trainer->state = session_state(trainer->owner);
  trainer->cluster = state_cluster(trainer->state);
  int64_t rows = trainer->data->rows;
  trainer->rows = rows - llround(settings->validation * (double)rows);
  if (trainer->rows == 0 || (settings->validation > 0 && trainer->rows == rows)) {
    return status_invalid("%lld rows are too few to hold back that share", (long long)rows);
  }
  const int64_t plan[] = {rows, trainer->rows, trainer->data->batch_size, settings->shuffles,
                          settings->seed};
  trainer->position.plan = (uint32_t)hash_bytes(0, plan, sizeof plan);
  TRY(resume_training(trainer));
  TRY(initialize_variables(trainer));
  return run_isolated(build_step, trainer);
}

/* Gives each process's share of each batch draws of its own, which no earlier batch affects. */
static Status place_stream(void *context, const char *name, StreamPosition *position) {
  (void)name;
  const Trainer *trainer = context;
  Place place = cluster_place(trainer->cluster);
  uint64_t rank = trainer->sharing == SHARES_NONE ? 0 : (uint64_t)place.rank;
  position->used = ((uint64_t)trainer->position.steps * (uint64_t)place.size + rank) << 32;
  return STATUS_OK;
}

/* Runs a batch, and tells all processes its loss and whether any of them wants to stop. */
static Status run_batch(Trainer *trainer, Rows batch, Names targets, double *out_loss,
                        bool *stops) {
  Place place = cluster_place(trainer->cluster);
  Rows share = trainer->sharing == SHARES_NONE ? batch : rows_share(batch, place);
  double part = trainer->sharing == SHARES_NONE ? 1.0 / place.size
                                                : (double)share.count / (double)batch.count;
  double weight = trainer->sharing == SHARES_SUMMED ? share.count > 0 : part;
  double loss_weight =
      trainer->sharing != SHARES_NONE && trainer->sums_loss ? share.count > 0 : part;
  Step step = {.fetches = &trainer->loss,
               .fetch_count = trainer->loss != NULL,
               .targets = targets.items,
               .target_count = targets.count};
  Tensor *loss = NULL;
  TRY(place.size > 1 ? streams_visit(trainer->state, place_stream, trainer) : STATUS_OK);
  TRY(run_rows(trainer, share, weight, step, &loss));
  const double own[] = {loss ? loss_weight * tensor_get_real(loss, 0) : NAN, *stops};
  tensor_release(loss);
  Tensor *sums;
  TRY(tensor_create_from(DTYPE_FLOAT64, &SHAPE(COUNT_OF(own)), own, &sums));
  Status status = cluster_reduce((Exchange){trainer->cluster}, MERGE_ADD, sums);
  *out_loss = tensor_get_real(sums, 0);
  *stops = tensor_get_real(sums, 1) > 0;
  tensor_release(sums);
  return status;
}

static Status validate(Trainer *trainer, double *out_loss) {
  int64_t end = trainer->data->rows;
  double sum = 0;
  for (int64_t done = trainer->rows; done < end;) {
    Rows batch = data_batch(trainer->data, done, end);
    double loss;
    TRY(run_batch(trainer, batch, (Names){0}, &loss, &(bool){false}));
    sum += loss * (double)batch.count;
    done += batch.count;
  }
  *out_loss = end > trainer->rows ? sum / (double)(end - trainer->rows) : NAN;
  return STATUS_OK;
}

static Status log_batch(Position *at, Draft *log, double loss, double validation_loss) {
  Buffer line = {0};
  Environment environment = environment_enter();
  buffer_format(&line, "%s%.0f,%.0f,", at->log_size == 0 ? "epoch,step,loss,validation_loss\n" : "",
                at->epoch + 1, at->steps);
  buffer_format(&line, isnan(loss) ? "," : "%.9g,", loss);
  buffer_format(&line, isnan(validation_loss) ? "\n" : "%.9g\n", validation_loss);
  environment_leave(&environment);
  at->log_size += (double)line.size;
  Status status = buffer_status(&line);
  status = status ? status : draft_append(log, buffer_bytes(&line));
  buffer_free(&line);
  return status;
}

static Status train_batch(Trainer *trainer, Draft *log, double *out_validation_loss, bool *stops) {
  Position *at = &trainer->position;
  Rows batch = data_batch(trainer->data, (int64_t)at->rows_done, trainer->rows);
  batch.shuffled = trainer->settings->shuffles ? trainer->rows : 0;
  batch.key = (uint64_t)trainer->settings->seed * 0x9e3779b97f4a7c15U + (uint64_t)at->epoch;
  double loss;
  at->steps++;
  TRY(run_batch(trainer, batch, trainer->targets, &loss, stops));
  if (trainer->loss && !isfinite(loss)) {
    return status_invalid("the loss is %s, which is not finite, so nothing more was saved",
                          isnan(loss) ? "nan" : "inf");
  }
  at->rows_done += (double)batch.count;
  at->loss_sum += trainer->loss ? loss * (double)batch.count : 0;
  TRY(at->rows_done == (double)trainer->rows ? validate(trainer, out_validation_loss) : STATUS_OK);
  return log ? log_batch(at, log, loss, *out_validation_loss) : STATUS_OK;
}

/* A wish to stop travels with the next batch, so that all processes stop after the same one. */
static Status train(Trainer *trainer, Draft *log, whorl_batch_callback callback, void *context) {
  const whorl_training *settings = trainer->settings;
  Position *at = &trainer->position;
  double saved_at = deadline_clock();
  bool wants_to_stop = false;
  bool stops = false;
  while (at->epoch < (double)settings->epochs && !stops) {
    double validation_loss = NAN;
    stops = wants_to_stop;
    Status status = train_batch(trainer, log, &validation_loss, &stops);
    TRY(status_note(status, "in step %.0f of training, in epoch %.0f", at->steps, at->epoch + 1));
    wants_to_stop |=
        callback && callback(context, (int64_t)at->epoch + 1, (int64_t)at->rows_done, trainer->rows,
                             trainer->loss ? at->loss_sum / at->rows_done : NAN, validation_loss);
    stops |= wants_to_stop && cluster_place(trainer->cluster).size == 1;
    if (at->rows_done == (double)trainer->rows) {
      at->epoch++;
      at->rows_done = at->loss_sum = 0;
    }
    if (settings->save_seconds > 0 && deadline_clock() - saved_at >= settings->save_seconds) {
      TRY(save_training(trainer));
      saved_at = deadline_clock();
    }
  }
  TRY(save_training(trainer));
  return at->epoch < (double)settings->epochs
             ? status_error(CODE_CANCELLED, "interrupted after step %.0f%s", at->steps,
                            settings->prefix ? ", which is saved and can be resumed" : "")
             : STATUS_OK;
}

static Status train_with_log(Trainer *trainer, whorl_batch_callback callback, void *context) {
  const char *path = trainer->settings->log;
  if (!path || cluster_place(trainer->cluster).rank != 0) {
    return train(trainer, NULL, callback, context);
  }
  Draft log;
  int64_t size = (int64_t)trainer->position.log_size;
  TRY(draft_open_in_place(&log, path, &size));
  trainer->position.log_size = (double)size;
  Status status = train(trainer, &log, callback, context);
  draft_close(&log);
  return status;
}

whorl_status *whorl_training_run(const whorl_training *training, whorl_step *step,
                                 const whorl_data *data, whorl_batch_callback callback,
                                 void *context) {
  Trainer trainer = {training, step, data};
  Status status = training ? status_copy(training->status) : status_out_of_memory();
  status = status ? status : data_check(data);
  status = status ? status : step_handle_start(step);
  status = status ? status : set_up(&trainer);
  status = status ? status : train_with_log(&trainer, callback, context);
  session_free(trainer.session);
  arena_free(&trainer.arena);
  return public_status(status);
}
