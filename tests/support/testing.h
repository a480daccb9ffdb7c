/* cmocka, and what most tests need besides. */
#ifndef WHORL_TESTS_SUPPORT_TESTING_H
#define WHORL_TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "executor/program.h"
#include "functions/build/shorthands.h"
#include "lowering/pass.h"

/* Opens a test: `TEST(empty_list_has_no_elements) { ... }`. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* These free the status, and report the caller's line. */
#define assert_ok(status) check_ok((status), __FILE__, __LINE__)
#define assert_fails(status, words) check_fails((status), (words), __FILE__, __LINE__)
void check_ok(Status status, const char *file, int line);
void check_fails(Status status, const char *words, const char *file, int line);

/* A tensor from text such as "float32 [[1,2],[3,4]]", "int64 7", "bool [1,0]", "string ['a','b']"
 * or, with the shape stated, "float32[0,3] []". The caller releases it. */
Tensor *tensor_from_text(const char *text);

/* Checks the type, the shape and each element against such a text; floats within 1e-5. */
#define assert_tensor(tensor, expected) check_tensor((tensor), (expected), __FILE__, __LINE__)
void check_tensor(const Tensor *tensor, const char *expected, const char *file, int line);

/* Whether floats differ by at most tolerance * (1 + |expected|), and all else is equal. */
bool tensors_are_close(const Tensor *actual, const Tensor *expected, double tolerance);

/* A constant from such a text. */
Value build_from_text(Builder *builder, const char *text);

/* Runs one op, primitive or composite, on inputs given as such texts, once with their shapes known
 * and once with them unknown, and checks each output or the words of its failure:
 *   assert_op(OP_Sum, TEXTS("int32 [1,2]", "int32 0"), NO_ATTRS, TEXTS("int32 3")); */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define assert_op(op, inputs, attrs, outputs)                                                      \
  check_op((op), (inputs), (attrs), (outputs), NULL, __FILE__, __LINE__)
#define assert_op_fails(op, inputs, attrs, words)                                                  \
  check_op((op), (inputs), (attrs), NULL, (words), __FILE__, __LINE__)
void check_op(Op op, const char *const *inputs, Attrs attrs, const char *const *outputs,
              const char *words, const char *file, int line);

/* An attribute that lists integers: INTS("strides", 1, 2, 2, 1). */
#define INTS(name, ...)                                                                            \
  attr_ints((name), (const int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* The two halves of the pipeline after differentiation. Each leaves `root` alone. */
MUST_CHECK Status optimize_function(Function *root, Function **out_root);
MUST_CHECK Status compile_function(Function *root, State *state, const CompileOptions *options,
                                   Program **out_program);

/* What one pass makes of a clone of `root`. */
Function *after_pass(Function *root, Pass pass);

/* Compiles and runs a finished function without optimising it, in a fresh state. */
MUST_CHECK Status run_function(Function *function, Tensor *const *inputs, Tensor **outputs);

/* A seeded generator for property tests. */
typedef struct {
  uint64_t state;
} Dice;
int dice_below(Dice *dice, int limit);
double dice_between(Dice *dice, double low, double high);

#endif
