#include "batches.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "results.h"

enum { DEFAULT_BATCH = 32 };

whorl_data *open_data(const Arguments *arguments, const whorl_graph *graph) {
  whorl_data *data =
      whorl_data_create((int64_t)option_number(arguments, OPTION_BATCH, DEFAULT_BATCH));
  for (int i = 0; i < arguments->count; i++) {
    const Argument *each = &arguments->items[i];
    if (each->option == OPTION_EACH && has_extension(each->rest, ".npy")) {
      whorl_data_map(data, each->text, each->rest);
    } else if (each->option == OPTION_EACH) {
      whorl_tensor *array = read_value(each, graph);
      if (!array) {
        whorl_data_free(data);
        return NULL;
      }
      whorl_data_add(data, each->text, array);
      whorl_tensor_free(array);
    }
  }
  return data;
}

bool join_cluster(whorl_session *session, whorl_cluster **out_cluster) {
  bool done = succeeded(whorl_cluster_join(out_cluster));
  whorl_session_set_cluster(session, *out_cluster);
  return done;
}

int32_t report_batch(void *cluster, int64_t epoch, int64_t rows_done, int64_t rows, double loss,
                     double validation_loss) {
  static double shown_at;
  bool ends_epoch = rows_done == rows && !isnan(loss);
  if (whorl_cluster_rank(cluster) == 0 && (ends_epoch || seconds_elapsed() - shown_at > 0.2)) {
    shown_at = seconds_elapsed();
    char line[160];
    snprintf(line, sizeof line,
             isnan(loss) ? "epoch %lld: %lld of %lld rows"
                         : "epoch %lld: %lld of %lld rows, loss %.6g",
             (long long)epoch, (long long)rows_done, (long long)rows, loss);
    if (ends_epoch) {
      clear_progress();
      fprintf(stderr, isnan(validation_loss) ? "%s\n" : "%s, validation loss %.6g\n", line,
              validation_loss);
    } else {
      show_progress(line);
    }
  }
  return was_interrupted();
}

/* An archive may take several fetches, so it is written from the joined results. */
bool run_each(const Arguments *arguments, const whorl_graph *graph, whorl_session *session,
              whorl_cluster *cluster) {
  const char **paths = allocate_or_exit((size_t)arguments->count, sizeof *paths);
  int count = 0;
  for (int i = 0; i < arguments->count; i++) {
    const char *path = arguments->items[i].rest;
    if (arguments->items[i].option == OPTION_FETCH) {
      paths[count++] = path && !has_extension(path, ".npz") ? path : NULL;
    }
  }
  whorl_data *data = open_data(arguments, graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_set_check_numerics(step, has_option(arguments, OPTION_CHECK_NUMERICS));
  bool done = data && fill_step(step, arguments, graph) &&
              succeeded(whorl_step_run_each(step, data, paths, report_batch, cluster)) &&
              (whorl_cluster_rank(cluster) != 0 ||
               deliver_results(step, arguments, has_option(arguments, OPTION_JSON)));
  whorl_step_free(step);
  whorl_data_free(data);
  free(paths);
  return done;
}
