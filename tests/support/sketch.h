/* A short way to write a program with loops, and to look at what became of it. */
#ifndef WHORL_TESTS_SUPPORT_SKETCH_H
#define WHORL_TESTS_SUPPORT_SKETCH_H

#include "tests/support/testing.h"

enum { MOST_SKETCH_VALUES = 12 };

/* A function under construction, with a tensor for each parameter. It must not move. */
typedef struct {
  Library *library; /* Owns the tensors too. */
  Builder builder;
  Tensor *inputs[MOST_SKETCH_VALUES];
  int input_count;
  Dice dice;
} Sketch;

/* Gives the builder. End with library_free(sketch->library). */
Builder *sketch_begin(Sketch *sketch);

/* A parameter, fed with the tensor of a text, or with float64 between -0.5 and 0.5. */
Value sketch_input(Sketch *sketch, const char *text);
Value sketch_random_input(Sketch *sketch, Shape shape);

Function *sketch_finish(Sketch *sketch, Values results);

/* Runs a function of the sketch's parameters. The outputs live as long as the library. */
Tensor **sketch_run(Sketch *sketch, Function *function);

/* `for (counter = 0; counter < trips; counter++)`, whose variables keep their types. */
typedef struct {
  Builder condition;
  Builder body;
  Value counter;
  Value state[MOST_SKETCH_VALUES];
  Value initial[MOST_SKETCH_VALUES];
} CountedLoop;

/* Gives the body's builder. */
Builder *counted_loop_begin(CountedLoop *loop, Builder *outer, int trips, Values initial);

/* The node's first outputs match `initial`. */
Node *counted_loop_end(CountedLoop *loop, Values next);

/* How many nodes have this op, in all functions of a program; or only in the bodies of loops. */
int count_in_program(Function *root, Op op);
int count_in_loops(Function *root, Op op);

/* Checks that two floating tensors agree in shape, and in value but for rounding. */
void assert_close(const Tensor *actual, const Tensor *expected);

#endif
