/* Processes that exchange tensors. NULL, or a cluster of one, exchanges nothing and needs no MPI.
 */
#ifndef WHORL_EXECUTOR_CLUSTER_CLUSTER_H
#define WHORL_EXECUTOR_CLUSTER_CLUSTER_H

#include "executor/cluster/transport.h"
#include "functions/support/tensor.h"

/* It begins with an Object, by which it is counted. */
typedef struct Cluster Cluster;

/* `communicator` points to an MPI_Comm, or is NULL for what a launcher started. */
MUST_CHECK Status cluster_open(const void *communicator, Cluster **out_cluster);

/* Tells the others, and drops the caller's reference. Later exchanges fail. */
void cluster_leave(Cluster *cluster);

Place cluster_place(const Cluster *cluster);

typedef struct {
  Cluster *cluster;
  uint64_t key;   /* Processes whose keys differ are not in the same exchange, and fail. */
  double timeout; /* The seconds to wait for the others, or 0 for no limit. */
} Exchange;

/* Merges the elements of all processes into each one's unique tensor, of a real type but no half.
 */
MUST_CHECK Status cluster_reduce(Exchange exchange, Merge merge, Tensor *tensor);

/* Gives the tensor of the one process that `sends`. That of another only shows the form to expect,
 * and may be NULL. */
MUST_CHECK Status cluster_broadcast(Exchange exchange, bool sends, Tensor *tensor,
                                    Tensor **out_tensor);

/* Gives the tensors of all processes, joined along their first axis. */
MUST_CHECK Status cluster_gather(Exchange exchange, Tensor *tensor, Tensor **out_tensor);

#endif
