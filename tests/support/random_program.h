/* Seeded random programs: nests of loops, branches, calls, recursion and lists.
 *
 * Each is (x: float64[3], w: float64[3], s: float64[], n: int32[]) -> (float64[3], float64[]). It
 * is pure, ends for any n, keeps its values small, and is smooth almost everywhere. */
#ifndef WHORL_TESTS_SUPPORT_RANDOM_PROGRAM_H
#define WHORL_TESTS_SUPPORT_RANDOM_PROGRAM_H

#include "tests/support/testing.h"

enum { RANDOM_PROGRAM_INPUTS = 4, RANDOM_PROGRAM_OUTPUTS = 2 };

typedef struct {
  uint64_t seed;
  int depth;          /* How deep control flow nests. 2 or 3 is quick. */
  bool hides_shapes;  /* Whether the vectors are declared with unknown shapes. */
  bool has_recursion; /* Whether a function may call itself, which TensorFlow cannot run. */
} RandomProgramOptions;

/* Adds a finished function to `library`. */
Function *random_program(Library *library, RandomProgramOptions options);

/* Inputs that suit any such program, with n from 0 to 3. The caller releases them. */
void random_program_inputs(uint64_t seed, Tensor *inputs[RANDOM_PROGRAM_INPUTS]);

#endif
