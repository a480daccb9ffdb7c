/* The ways in which the interpreter runs a nest. */
#ifndef WHORL_EXECUTOR_NESTS_RUNNERS_H
#define WHORL_EXECUTOR_NESTS_RUNNERS_H

#include "executor/nests/nest.h"
#include "functions/support/tensor.h"

/* by_rows.c. These take any routes, but for run_dense, which also runs products. */
NestRunner run_dense, run_apply, run_fold, run_truth_fold, run_indexed;

/* by_points.c. A runner whose routes must have a row for each point, or NULL if there is none for
 * the nest's operations. */
NestRunner *find_point_runner(const Nest *nest);

/* The address of an operand's first element. */
ALWAYS_INLINE char *route_data(const Route *route, Register *registers) {
  Register *holder = &registers[route->index];
  void *address = holder->address;
  void *first = route->base == BASE_SCALAR ? holder : address;
  if (__builtin_expect(route->base == BASE_TENSOR, 0)) {
    first = holder->tensor->data;
  }
  return (char *)first + route->offset;
}

#endif
