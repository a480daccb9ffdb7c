/* whorl/cluster.h. A whorl_cluster is a Cluster under another name. */
#include "executor/cluster/cluster.h"

#include <stdlib.h>

#include "api/public/handles.h"
#include "executor/threads/parallel.h"
#include "functions/graph/summary.h"

static whorl_status *open_cluster(Status status, const void *communicator,
                                  whorl_cluster **out_cluster) {
  Cluster *cluster = NULL;
  status = status ? status : cluster_open(communicator, &cluster);
  *out_cluster = (whorl_cluster *)cluster;
  return public_status(status_note(status, "while joining the other processes"));
}

whorl_status *whorl_cluster_join(whorl_cluster **out_cluster) {
  return open_cluster(STATUS_OK, NULL, out_cluster);
}

whorl_status *whorl_cluster_adopt(const void *communicator, whorl_cluster **out_cluster) {
  return open_cluster(require_argument(communicator, "the communicator"), communicator,
                      out_cluster);
}

void whorl_cluster_free(whorl_cluster *cluster) {
  if (cluster) {
    cluster_leave((Cluster *)cluster);
  }
}

int32_t whorl_cluster_rank(const whorl_cluster *cluster) {
  return cluster_place((const Cluster *)cluster).rank;
}

int32_t whorl_cluster_size(const whorl_cluster *cluster) {
  return cluster_place((const Cluster *)cluster).size;
}

void whorl_session_set_cluster(whorl_session *session, whorl_cluster *cluster) {
  if (!session) {
    return;
  }
  state_set_cluster(session_state(session->session), (Cluster *)cluster);
  int sharers = cluster_place((Cluster *)cluster).cpu_sharers;
  SessionSettings *settings = session_lock_settings(session->session);
  if (settings->threads == 0 && sharers > 1 && !getenv("OMP_NUM_THREADS")) {
    int share = parallel_default_threads() / sharers;
    settings->threads = share > 1 ? share : 1;
  }
  session_unlock_settings(session->session);
}

static bool body_communicates(const GraphBody *body) {
  for (int id = 0; id < body->nodes.count; id++) {
    if (op_has(node_modern_op(body->nodes.items[id]), COMMUNICATES)) {
      return true;
    }
  }
  return false;
}

int32_t whorl_graph_communicates(const whorl_graph *graph) {
  const Graph *nodes = graph ? graph->model.graph : NULL;
  bool found = nodes && body_communicates(&nodes->body);
  for (int i = 0; nodes && i < nodes->functions.count; i++) {
    found |= body_communicates(&nodes->functions.items[i]->body);
  }
  return found;
}
