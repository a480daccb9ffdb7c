/* What `run --each` and `train` share: the data, the cluster and the line of progress. */
#ifndef WHORL_CLI_BATCHES_H
#define WHORL_CLI_BATCHES_H

#include "command.h"

/* The arrays of --each, in batches of --batch; or NULL, after a report. */
whorl_data *open_data(const Arguments *arguments, const whorl_graph *graph);

/* Puts the session in the cluster that mpirun started, if any. The caller frees the cluster. */
bool join_cluster(whorl_session *session, whorl_cluster **out_cluster);

/* A whorl_batch_callback, whose context is the cluster. It stops the run after Ctrl-C. */
int32_t report_batch(void *cluster, int64_t epoch, int64_t rows_done, int64_t rows, double loss,
                     double validation_loss);

/* Does `whorl run` with --each. */
bool run_each(const Arguments *arguments, const whorl_graph *graph, whorl_session *session,
              whorl_cluster *cluster);

#endif
