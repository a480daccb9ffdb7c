/* Splits three processes into a pair and a single one, and has Whorl count each part. */
#include <mpi.h>
#include <stdio.h>

#include <whorl/whorl.h>

int main(void) {
  int rank;
  MPI_Comm part;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &part);

  whorl_graph *graph = whorl_graph_create();
  whorl_value one = whorl_integer(graph, 1);
  whorl_op(graph, "HorovodAllreduce", "count", &one, 1);
  whorl_session *session = whorl_session_create(graph);
  whorl_cluster *cluster;
  whorl_status *status = whorl_cluster_adopt(&part, &cluster);
  whorl_session_set_cluster(session, cluster);
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, "count");
  status = status ? status : whorl_step_run(step);
  printf("%d:%d%s\n", rank, (int)whorl_tensor_integer(whorl_step_result(step, 0), 0),
         whorl_status_message(status));

  whorl_status_free(status);
  whorl_step_free(step);
  whorl_session_free(session);
  whorl_graph_free(graph);
  whorl_cluster_free(cluster);
  MPI_Comm_free(&part);
  return MPI_Finalize();
}
