/* Derivatives of random nested programs agree with finite differences. */
#include <stdio.h>

#include "tests/support/gradients.h"
#include "tests/support/random_program.h"

static void check_programs(int first_seed, int count, RandomProgramOptions options,
                           GradientCheck check) {
  for (int seed = first_seed; seed < first_seed + count; seed++) {
    Library *library;
    Tensor *inputs[RANDOM_PROGRAM_INPUTS];
    char label[32];
    snprintf(label, sizeof label, "program %d", seed);
    check.label = label;
    options.seed = (uint64_t)seed;
    assert_ok(library_create(&library));
    random_program_inputs(options.seed, inputs);
    assert_gradients(random_program(library, options), inputs, check);
    for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
      tensor_release(inputs[i]);
    }
    library_free(library);
  }
}

TEST(first_and_second_derivatives) {
  check_programs(0, 20, (RandomProgramOptions){.depth = 2}, (GradientCheck){.order = 2});
}

TEST(deep_nests) {
  check_programs(100, 6, (RandomProgramOptions){.depth = 4}, (GradientCheck){.order = 1});
}

TEST(unknown_shapes) {
  check_programs(200, 10, (RandomProgramOptions){.depth = 2, .hides_shapes = true},
                 (GradientCheck){.order = 2});
}

TEST(recursion) {
  check_programs(300, 15, (RandomProgramOptions){.depth = 2, .has_recursion = true},
                 (GradientCheck){.order = 2});
}

TEST(third_derivatives) {
  check_programs(400, 12, (RandomProgramOptions){.depth = 1, .has_recursion = true},
                 (GradientCheck){.order = 3});
}

TEST(loops_that_recompute) {
  check_programs(500, 10, (RandomProgramOptions){.depth = 2},
                 (GradientCheck){.order = 2, .remat = 2});
}

TEST(loops_with_few_checkpoints) {
  check_programs(600, 5, (RandomProgramOptions){.depth = 1},
                 (GradientCheck){.order = 2, .remat = -2});
  check_programs(700, 5, (RandomProgramOptions){.depth = 2},
                 (GradientCheck){.order = 1, .remat = -2});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(first_and_second_derivatives),
      cmocka_unit_test(deep_nests),
      cmocka_unit_test(unknown_shapes),
      cmocka_unit_test(recursion),
      cmocka_unit_test(third_derivatives),
      cmocka_unit_test(loops_that_recompute),
      cmocka_unit_test(loops_with_few_checkpoints),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
