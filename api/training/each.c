/* Runs a step over all rows, and joins its results in files or in memory. */
#include <math.h>

#include "api/arrays/csv.h"
#include "api/training/data.h"
#include "api/training/sharing.h"
#include "compat/files/file.h"

/* Where one fetch's results go. */
typedef struct {
  const char *name;
  const char *path; /* Or NULL. */
  char separator;   /* Of a table, or else NUL. */
  DType dtype;      /* DTYPE_INVALID until the first result. */
  Shape shape;      /* Of all so far. */
  int64_t foreseen; /* The rows that the file's header states. */
  bool streams;
  Draft draft;
  Tensors parts; /* Unless it streams. */
} Output;

typedef struct {
  whorl_step *step;
  const whorl_data *data;
  Cluster *cluster;
  Arena arena;
  Output *outputs;
  Buffer text;
} Scoring;

static void close_draft(void *draft) {
  draft_close(draft);
}

/* Spends the text. */
static Status write_text(Scoring *scoring, Output *output, Status (*write)(Draft *, Bytes)) {
  TRY(buffer_status(&scoring->text));
  Status status = write(&output->draft, buffer_bytes(&scoring->text));
  buffer_free(&scoring->text);
  scoring->text = (Buffer){0};
  return status;
}

/* An archive, and an array of strings, which are padded to the longest, must wait for the end. */
static Status begin_output(Scoring *scoring, Output *output, const Tensor *part, Rows batch) {
  output->dtype = part->dtype;
  output->shape = part->shape;
  output->shape.dims[0] = 0;
  const char *path = output->path;
  output->streams = path && !dtype_is_boxed(part->dtype) && !path_has_extension(path, ".npz");
  if (!output->streams) {
    return STATUS_OK;
  }
  output->separator = (char)(path_has_extension(path, ".csv")   ? ','
                             : path_has_extension(path, ".tsv") ? '\t'
                                                                : '\0');
  TRY(draft_open(&output->draft, path));
  TRY(arena_defer(&scoring->arena, close_draft, &output->draft));
  if (output->separator) {
    return STATUS_OK;
  }
  Shape whole = part->shape;
  output->foreseen = whole.dims[0] = part->shape.dims[0] / batch.count * scoring->data->rows;
  npy_encode_header(part->dtype, &whole, &scoring->text);
  return write_text(scoring, output, draft_append);
}

static Status append_part(Scoring *scoring, Output *output, Tensor *part, Rows batch) {
  TRY(output->dtype ? STATUS_OK : begin_output(scoring, output, part, batch));
  Shape shape = part->shape;
  shape.dims[0] = output->shape.dims[0];
  if (!shape_equal(&shape, &output->shape)) {
    return status_invalid("a result of shape %s cannot follow those before it, which make %s",
                          shape_text(&part->shape).text, shape_text(&output->shape).text);
  }
  output->shape.dims[0] += part->shape.dims[0];
  if (!output->streams) {
    TRY(arena_adopt_tensor(&scoring->arena, tensor_retain(part)));
    return ARRAY_PUSH(&scoring->arena, &output->parts, part);
  }
  if (!output->separator) {
    return draft_append(&output->draft, (Bytes){part->data, tensor_byte_size(part)});
  }
  Environment environment = environment_enter();
  Status status = csv_encode(part, output->separator, &scoring->text);
  environment_leave(&environment);
  return status ? status : write_text(scoring, output, draft_append);
}

static Status collect(Scoring *scoring, Output *output, Tensor *result, Rows batch, Rows share) {
  if (result->shape.rank == 0) {
    return status_invalid("a scalar has no first axis along which to join the batches");
  }
  Shape shape = result->shape;
  shape.dims[0] = share.count > 0 ? shape.dims[0] : 0;
  Tensor *own;
  Tensor *part;
  TRY(tensor_view(result, 0, &shape, &own));
  Status status = cluster_gather((Exchange){scoring->cluster, (uint64_t)batch.first}, own, &part);
  tensor_release(own);
  TRY(status);
  bool keeps = !output->path || cluster_place(scoring->cluster).rank == 0;
  status = keeps ? append_part(scoring, output, part, batch) : STATUS_OK;
  tensor_release(part);
  return status;
}

static Status score_batch(Scoring *scoring, Rows batch) {
  whorl_step *step = scoring->step;
  Rows share = rows_share(batch, cluster_place(scoring->cluster));
  for (int i = 0; i < scoring->data->columns.count; i++) {
    const Column *column = &scoring->data->columns.items[i];
    Tensor *rows;
    TRY(column_take(column, share, &rows));
    whorl_step_feed(step, column->name, public_tensor(rows));
    tensor_release(rows);
  }
  TRY((Status)whorl_step_run(step));
  for (int i = 0; i < step->fetches.count; i++) {
    Output *output = &scoring->outputs[i];
    TRY(status_prefix(collect(scoring, output, step->results.items[i], batch, share),
                      "cannot join '%s'", output->name));
  }
  return STATUS_OK;
}

static Status finish_output(Scoring *scoring, Output *output, Tensor **out_result) {
  if (output->streams) {
    if (!output->separator && output->foreseen != output->shape.dims[0]) {
      npy_encode_header(output->dtype, &output->shape, &scoring->text);
      TRY(write_text(scoring, output, draft_rewrite_start));
    }
    TRY(draft_flush(&output->draft));
    return draft_commit(&output->draft);
  }
  TRY(tensor_create(output->dtype, &output->shape, out_result));
  int64_t offset = 0;
  for (int i = 0; i < output->parts.count; i++) {
    const Tensor *part = output->parts.items[i];
    tensor_copy_elements(*out_result, offset, part, 0, part->count);
    offset += part->count;
  }
  return output->path ? (Status)whorl_tensor_save(public_tensor(*out_result), output->path)
                      : STATUS_OK;
}

/* Each process would apply a target to its own share alone, unless the graph itself joins them. */
static Status check_targets(Scoring *scoring) {
  const whorl_step *step = scoring->step;
  const Graph *graph = session_model(step->session->session)->graph;
  for (int i = 0; cluster_place(scoring->cluster).size > 1 && i < step->targets.count; i++) {
    NodeTraits traits;
    TRY(find_target_traits(&scoring->arena, graph, (Names){&step->targets.items[i], 1}, &traits));
    if (!(traits & TRAIT_COLLECTIVE)) {
      return status_invalid("each process would run the target '%s' on its own rows alone; train "
                            "shares a training op",
                            step->targets.items[i]);
    }
  }
  return STATUS_OK;
}

static Status score(Scoring *scoring, const char *const *paths, whorl_batch_callback callback,
                    void *context) {
  whorl_step *step = scoring->step;
  TRY(data_check(scoring->data));
  TRY(step_handle_start(step));
  scoring->cluster = state_cluster(session_state(step->session->session));
  TRY(check_targets(scoring));
  TRY(ARENA_NEW(&scoring->arena, &scoring->outputs, step->fetches.count));
  for (int i = 0; i < step->fetches.count; i++) {
    scoring->outputs[i] = (Output){step->fetches.items[i], paths ? paths[i] : NULL};
  }
  int64_t rows = scoring->data->rows;
  for (int64_t done = 0; done < rows;) {
    Rows batch = data_batch(scoring->data, done, rows);
    done += batch.count;
    TRY(status_note(score_batch(scoring, batch), "in the batch of rows %lld to %lld",
                    (long long)batch.first, (long long)done - 1));
    if (callback && callback(context, 1, done, rows, NAN, NAN)) {
      return status_error(CODE_CANCELLED, "interrupted after %lld rows", (long long)done);
    }
  }
  for (int i = 0; i < step->fetches.count; i++) {
    Output *output = &scoring->outputs[i];
    tensor_release(step->results.items[i]);
    step->results.items[i] = NULL;
    TRY(output->dtype ? finish_output(scoring, output, &step->results.items[i]) : STATUS_OK);
  }
  return STATUS_OK;
}

whorl_status *whorl_step_run_each(whorl_step *step, const whorl_data *data,
                                  const char *const *paths, whorl_batch_callback callback,
                                  void *context) {
  Scoring scoring = {step, data};
  Status status = score(&scoring, paths, callback, context);
  arena_free(&scoring.arena);
  buffer_free(&scoring.text);
  return public_status(status);
}
