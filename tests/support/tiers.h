/* Runs one function in the interpreter and as machine code, and checks that the two agree. */
#ifndef WHORL_TESTS_SUPPORT_TIERS_H
#define WHORL_TESTS_SUPPORT_TIERS_H

#include "executor/program.h"
#include "tests/support/scratch.h"

/* Lists a test that has a scratch folder, with the cache of compiled code in "cache/whorl" there.
 */
#define native_test(name)                                                                          \
  cmocka_unit_test_setup_teardown(name, native_scratch_create, scratch_folder_remove)
int native_scratch_create(void **state);

typedef struct {
  const Function *root;
  State *state;
  Program *interpreted;
  Program *native;
  RunOptions options; /* For both. */
} Tiers;

/* Fails the test if the native tier refuses. */
Tiers tiers_compile(Function *root);
void tiers_free(Tiers *tiers);

/* Gives the outcome that both have: the same bits, any NaN being as good as another, or the same
 * message. The outputs live as long as the function's library. */
MUST_CHECK Status tiers_run(const Tiers *tiers, Tensor *const *inputs, Tensor ***out_outputs);

/* Runs on tensors given as texts, and checks the results, or the words of the failure. */
#define assert_tiers(tiers, inputs, outputs)                                                       \
  check_tiers((tiers), (inputs), (outputs), NULL, __FILE__, __LINE__)
#define assert_tiers_fail(tiers, inputs, words)                                                    \
  check_tiers((tiers), (inputs), NULL, (words), __FILE__, __LINE__)
void check_tiers(const Tiers *tiers, const char *const *inputs, const char *const *outputs,
                 const char *words, const char *file, int line);

/* How often the generated C has these words. */
int count_in_source(const Program *program, const char *words);

#endif
