/* Runs a sketch on a chosen number of threads, and builds work that is worth them. */
#ifndef WHORL_TESTS_SUPPORT_THREADED_H
#define WHORL_TESTS_SUPPORT_THREADED_H

#include "executor/machine/code.h"
#include "tests/support/sketch.h"

/* All that can be seen of a run. It lives as long as the sketch's library. */
typedef struct {
  Tensor **outputs;
  const char *error; /* "" after a success. */
  const char *printed;
  const char *report;
} Witness;

typedef enum { NO_REPORT, TRACE_REPORT, PROFILE_REPORT, SHALLOW_PROFILE_REPORT } ReportKind;

/* Compiles a function of the sketch's parameters, and runs it once in a fresh state. */
Witness witness_run(Sketch *sketch, Function *function, int threads, ReportKind report);

/* Checks that several thread counts give the bits, the error and the printing of one thread. */
Witness witness_any_threads(Sketch *sketch, Function *function);

/* How many PRODUCE or TASKS instructions the function has, compiled for two threads. */
int count_forks(Function *function, Opcode opcode);

/* Gives this name to the nodes that are built from now on. */
void name_next_nodes(Builder *builder, const char *name);

/* A loop named "churn" that goes round `trips` times, an int32, and gives a float64 like `x`. */
Value build_churn(Builder *builder, Value x, Value trips);

/* `x` times an integer scalar. */
Value build_scaled_by(Builder *builder, Value x, Value factor);

/* A node of this name that fails if the int32 `x` is `limit` or more. */
void build_check_below(Builder *builder, const char *name, Value x, int limit);

/* Prints a scalar and a space. */
void build_print(Builder *builder, Value x);

#define assert_contains(text, words) check_contains((text), (words), __FILE__, __LINE__)
void check_contains(const char *text, const char *words, const char *file, int line);

#endif
