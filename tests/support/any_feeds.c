/* Feeds a graph from what it declares of its inputs. */
#include "tests/support/any_feeds.h"

#include <stddef.h>

#include "functions/support/limits.h"

static whorl_status *feed_input(const whorl_graph *graph, whorl_step *step, const char *name) {
  int32_t type = 0;
  int32_t rank = 0;
  int64_t sizes[MAX_RANK];
  whorl_status *status = whorl_graph_tensor_type(graph, name, &type, &rank, sizes, MAX_RANK);
  if (status) {
    return status;
  }
  if (rank <= 0) {
    whorl_step_feed_literal(step, name, type == WHORL_BOOL ? "true" : "3");
    return NULL;
  }
  for (int axis = 0; axis < rank; axis++) {
    sizes[axis] = sizes[axis] == WHORL_UNKNOWN ? 3 : sizes[axis];
  }
  whorl_tensor *zeros = NULL;
  status = whorl_tensor_create(type, rank, sizes, NULL, &zeros);
  if (!status) {
    whorl_step_feed(step, name, zeros);
  }
  whorl_tensor_free(zeros);
  return status;
}

whorl_status *feed_all_inputs(const whorl_graph *graph, whorl_step *step) {
  whorl_tensor *names = NULL;
  whorl_status *status = whorl_graph_list(graph, WHORL_LIST_INPUTS, &names);
  for (int64_t i = 0; !status && i < whorl_tensor_count(names); i++) {
    status = feed_input(graph, step, whorl_tensor_string(names, i, NULL));
  }
  whorl_tensor_free(names);
  return status;
}

const char *first_of_floats(const whorl_graph *graph, const whorl_tensor *names) {
  for (int64_t i = 0; i < whorl_tensor_count(names); i++) {
    const char *name = whorl_tensor_string(names, i, NULL);
    int32_t type = 0;
    whorl_status_free(whorl_graph_tensor_type(graph, name, &type, NULL, NULL, 0));
    if (type == WHORL_FLOAT32 || type == WHORL_FLOAT64) {
      return name;
    }
  }
  return NULL;
}
