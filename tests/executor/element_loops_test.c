/* Each build of the element-wise loops that this CPU can run: the error bounds of vector/math.h,
 * and that a chain gives the bits of the plain loops. */
#include <float.h>
#include <math.h>

#include "executor/cpu.h"
#include "executor/elements/recipe.h"
#include "executor/vector/math.h"
#include "tests/support/testing.h"

enum {
  BATCH = 1021, /* Leaves a tail for every width of vector. */
  MOST_BUILDS = 3,
  BIT_STRIDE = 8191, /* Between the floats that are tried. */
};

typedef struct {
  const ElementLoops *elements;
  const ChainLoops *chains;
} Build;

static int find_builds(Build builds[MOST_BUILDS]) {
  int count = 0;
  builds[count++] = (Build){&element_loops_baseline, &chain_loops_baseline};
#ifdef WHORL_HAS_AVX2
  if (cpu_has_avx2()) {
    builds[count++] = (Build){&element_loops_avx2, &chain_loops_avx2};
  }
  if (cpu_has_avx512()) {
    builds[count++] = (Build){&element_loops_avx512, &chain_loops_avx512};
  }
#endif
  return count;
}

static const Operation *float_operation(const Build *build, Op op) {
  const Operation *row = build->elements->operations;
  while (row->op != op || row->operand != DTYPE_FLOAT32) {
    row++;
  }
  return row;
}

static const float SPECIAL[] = {0.0F,      -0.0F, 1.0F,    -1.0F,   INFINITY,
                                -INFINITY, NAN,   FLT_MAX, FLT_MIN, 88.72F};

/* In units in the last place. A result below 2e-38 may be zero. */
static double error_of(float actual, double exact) {
  if (actual == (float)exact || (isnan(actual) && isnan(exact)) ||
      (actual == 0 && fabs(exact) < 2e-38)) {
    return 0;
  }
  double error = fabs(actual - exact) / ldexp(1, ilogb(fmax(fabs(exact), FLT_MIN)) - 23);
  return isnan(error) ? INFINITY : error;
}

static void check_batch(const Operation *operation, const float *x, int count,
                        double (*exact)(double), double bound) {
  float y[BATCH];
  CpuMode mode = cpu_enter();
  operation->loop(y, x, x, x, count);
  cpu_leave(&mode);
  for (int i = 0; i < count; i++) {
    if (error_of(y[i], exact(x[i])) > bound) {
      fail_msg("%s(%a) is %a, not %a", op_name(operation->op), x[i], y[i], exact(x[i]));
    }
  }
}

/* A run takes a subnormal input for zero, so none is tried. */
static void check_bound(Op op, double (*exact)(double), double bound) {
  Build builds[MOST_BUILDS];
  for (int b = find_builds(builds) - 1; b >= 0; b--) {
    const Operation *operation = float_operation(&builds[b], op);
    check_batch(operation, SPECIAL, COUNT_OF(SPECIAL), exact, bound);
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
      float x[BATCH];
      for (int i = 0; i < BATCH; i++, bits += BIT_STRIDE) {
        x[i] = f32_of_bits((uint32_t)bits);
        x[i] = fpclassify(x[i]) == FP_SUBNORMAL ? 0 : x[i];
      }
      check_batch(operation, x, BATCH, exact, bound);
    }
  }
}

TEST(exponentials_keep_their_bounds) {
  check_bound(OP_Exp, exp, 2);
  check_bound(OP_Expm1, expm1, 3);
}

TEST(logarithms_keep_their_bounds) {
  check_bound(OP_Log, log, 3);
  check_bound(OP_Log1p, log1p, 4);
}

static double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

TEST(activations_keep_their_bounds) {
  check_bound(OP_Tanh, tanh, 4);
  check_bound(OP_Sigmoid, sigmoid, 4);
}

/* Applies one link to slot 0, with slot 1 as its operand. */
static void check_link(const Build *build, Op op, int code, int count, Dice *dice) {
  float slots[3][BATCH] = {{0}};
  float expected[BATCH];
  for (int i = 0; i < count; i++) {
    for (int slot = 0; slot < 2; slot++) {
      slots[slot][i] = dice_below(dice, 3) ? (float)dice_between(dice, -2, 2)
                                           : SPECIAL[dice_below(dice, COUNT_OF(SPECIAL))];
    }
  }
  const Link chain[] = {
      {LINK_FORMS * LINK_LOAD, 0}, {code, 1}, {LINK_FORMS * LINK_STORE, 2}, {LINK_END}};
  build->chains->run(chain, (char *[]){(char *)slots[0], (char *)slots[1], (char *)slots[2]},
                     count);
  for (int i = 0; code & LINK_UNIFORM && i < count; i++) {
    slots[1][i] = slots[1][0];
  }
  bool is_reversed = code & LINK_REVERSED;
  float_operation(build, op)->loop(expected, slots[is_reversed], slots[!is_reversed], NULL, count);
  for (int i = 0; i < count; i++) {
    assert_true(bits_of_f32(slots[2][i]) == bits_of_f32(expected[i]) ||
                (isnan(slots[2][i]) && isnan(expected[i])));
  }
  assert_int_equal(bits_of_f32(slots[2][count]), 0);
}

TEST(links_give_the_bits_of_their_loops) {
  static const struct {
    Op op;
    LinkVerb verb;
    int forms;
  } links[] = {
#define UNARY_LINK(op, ...) {OP_##op, LINK_##op, 1},
#define BINARY_LINK(op, ...) {OP_##op, LINK_##op, LINK_FORMS},
#include "executor/vector/chain_links.def"
  };
  static const int counts[] = {1, 3, 16, 31, 64, 100, 128, 333};
  Dice dice = {1};
  Build builds[MOST_BUILDS];
  for (int b = find_builds(builds) - 1; b >= 0; b--) {
    for (int i = 0; i < COUNT_OF(links); i++) {
      for (int form = 0; form < links[i].forms; form++) {
        for (int c = 0; c < COUNT_OF(counts); c++) {
          check_link(&builds[b], links[i].op, LINK_FORMS * (int)links[i].verb + form, counts[c],
                     &dice);
        }
      }
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(exponentials_keep_their_bounds),
      cmocka_unit_test(logarithms_keep_their_bounds),
      cmocka_unit_test(activations_keep_their_bounds),
      cmocka_unit_test(links_give_the_bits_of_their_loops),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
