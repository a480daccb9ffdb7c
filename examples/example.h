/* What the examples share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <stdio.h>
#include <stdlib.h>

#include <whorl/whorl.h>

/* Ends the program if a call has failed. */
static inline void check(whorl_status *status) {
  if (status) {
    fprintf(stderr, "%s\n", whorl_status_message(status));
    whorl_status_free(status);
    exit(EXIT_FAILURE);
  }
}

/* The first element of one of a step's results. */
static inline double result(const whorl_step *step, int32_t index) {
  return whorl_tensor_real(whorl_step_result(step, index), 0);
}

/* Frees the graph, after writing it to the file that the command line names, if it names one. */
static inline int finish(whorl_graph *graph, int argc, char **argv) {
  check(argc > 1 ? whorl_graph_save(graph, argv[1]) : NULL);
  whorl_graph_free(graph);
  return EXIT_SUCCESS;
}

#endif
