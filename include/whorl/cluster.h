/* Clusters: processes that run one program together, over MPI.
 *
 * A session that is given a cluster runs its collective ops across it, and shares the batches of
 * whorl/training.h out in it. All processes must make the same calls in the same order, each from
 * one thread at a time. Those that do not, get a status that says how they differ. */
#ifndef WHORL_CLUSTER_H
#define WHORL_CLUSTER_H

#include "whorl/session.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct whorl_cluster whorl_cluster;

/* The processes that mpirun or srun started together with this one. It starts MPI, unless the
 * program has. A process that was started alone is a cluster of one, and loads no MPI. */
whorl_status *whorl_cluster_join(whorl_cluster **out_cluster);

/* The processes of a program's own communicator, which is given as the address of an MPI_Comm.
 * Whorl talks on a duplicate. Free the cluster before MPI_Finalize. */
whorl_status *whorl_cluster_adopt(const void *communicator, whorl_cluster **out_cluster);

/* Leaves the cluster, and ends MPI if joining started it. Call it after a failure too: processes
 * that wait for this one then fail as well. If an exchange was given up halfway, nothing can tell
 * them, and this aborts the whole job. */
void whorl_cluster_free(whorl_cluster *cluster);

/* This process's number, from 0, and how many there are. NULL counts as a cluster of one. */
int32_t whorl_cluster_rank(const whorl_cluster *cluster);
int32_t whorl_cluster_size(const whorl_cluster *cluster);

/* NULL puts the session on its own again. No run may be in progress. If the session has no number
 * of threads yet, it gets this process's share of the CPUs that it has in common with others. */
void whorl_session_set_cluster(whorl_session *session, whorl_cluster *cluster);

/* Whether the graph has an op whose result depends on the cluster. */
int32_t whorl_graph_communicates(const whorl_graph *graph);

#ifdef __cplusplus
}
#endif

#endif
