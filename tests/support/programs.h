/* Small pieces of IR, and questions about whole programs, for the tests of passes. */
#ifndef WHORL_TESTS_SUPPORT_PROGRAMS_H
#define WHORL_TESTS_SUPPORT_PROGRAMS_H

#include "tests/support/sketch.h"

/* A parameter with the type of a tensor given as text, or of unknown shape. */
Value parameter_like(Builder *builder, const char *text);
Value vague_parameter(Builder *builder, DType dtype);

/* A loop under construction whose variable 0 counts from 0 to a bound. It must not move. */
typedef struct {
  Builder *outer;
  Builder condition;
  Builder body;
  Value *initial;
  Value *state; /* The body's view of the variables after the counter. Overwrite with the next. */
  Value counter;
  int count;
} VagueLoop;

/* The variables are declared with unknown shapes. */
void vague_loop_begin(VagueLoop *loop, Builder *outer, Value trips, Values initial);

/* Output i + 1 of the loop is the final value of `initial` i. */
Node *vague_loop_end(VagueLoop *loop);

/* Finishes an outermost builder, which must not have failed, and verifies the program. */
Function *finish_program(Builder *builder, Values results);

/* The nodes of an op in one function. */
int count_own_ops(const Function *function, Op op);

/* The first node of an op in the program, looking in callees first. Fails the test if there is
 * none. */
const Node *find_op(Function *root, Op op);

/* Runs a function on tensors given as texts, and checks its results against others. */
#define assert_runs(function, inputs, outputs)                                                     \
  check_run((function), (inputs), (outputs), NULL, __FILE__, __LINE__)
#define assert_run_fails(function, inputs, words)                                                  \
  check_run((function), (inputs), NULL, (words), __FILE__, __LINE__)
void check_run(Function *function, const char *const *inputs, const char *const *outputs,
               const char *words, const char *file, int line);

#endif
