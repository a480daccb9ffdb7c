/* Each build of the element-wise loops that this CPU can run: the error bounds of vector/math.h,
 * and that a chain gives the bits of the plain loops. */
#include <float.h>
#include <math.h>

#include "executor/cpu.h"
#include "executor/elements/element_program.h"
#include "executor/vector/math.h"
#include "tests/support/testing.h"

enum {
  SAMPLES = 50015, /* Leaves a tail for every width of vector. */
  LONGEST_RUN = 400,
  MOST_BUILDS = 3,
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

static const Operation *find_operation(const Build *build, Op op, DType dtype) {
  const Operation *row = build->elements->operations;
  while (row->op != op || row->operand != dtype) {
    row++;
  }
  return row;
}

static const float SPECIAL[] = {0.0F, -0.0F,   1.0F,    -1.0F,  INFINITY, -INFINITY,
                                NAN,  FLT_MAX, FLT_MIN, 88.72F, 709.78F,  -707.5F};

typedef long double Exact(long double x);

/* In units in the last place. */
static long double error_of(double actual, long double exact, DType dtype) {
  bool is_single = dtype == DTYPE_FLOAT32;
  long double least = is_single ? FLT_MIN : DBL_MIN;
  if (actual == (is_single ? (float)exact : (double)exact) || (isnan(actual) && isnan(exact)) ||
      (actual == 0 && fabsl(exact) < 2 * least)) {
    return 0;
  }
  long double unit =
      ldexpl(is_single ? FLT_EPSILON : DBL_EPSILON, ilogbl(fmaxl(fabsl(exact), least)));
  long double error = fabsl(actual - exact) / unit;
  return isnan(error) ? INFINITY : error;
}

/* Special values first. Then any bits, and as many values of the sizes that models use. A run takes
 * a subnormal input for zero, so there is none. */
static void fill_samples(Tensor *samples, Dice *dice) {
  for (int i = 0; i < samples->count; i++) {
    for (int byte = 0; byte < samples->element_size; byte++) {
      ((uint8_t *)tensor_at(samples, i))[byte] = (uint8_t)dice_below(dice, UINT8_MAX + 1);
    }
    double least = samples->dtype == DTYPE_FLOAT32 ? FLT_MIN : DBL_MIN;
    if (i < COUNT_OF(SPECIAL)) {
      tensor_set_real(samples, i, SPECIAL[i]);
    } else if (i % 2 || fabs(tensor_get_real(samples, i)) < least) {
      tensor_set_real(samples, i, ldexp(dice_between(dice, -1, 1), dice_below(dice, 16) - 5));
    }
  }
}

static void check_type(Op op, DType dtype, Exact *exact, double bound) {
  Tensor *x;
  Tensor *y;
  assert_ok(tensor_create(dtype, &SHAPE(SAMPLES), &x));
  assert_ok(tensor_create(dtype, &SHAPE(SAMPLES), &y));
  fill_samples(x, &(Dice){op});
  Build builds[MOST_BUILDS];
  for (int b = find_builds(builds) - 1; b >= 0; b--) {
    CpuMode mode = cpu_enter();
    find_operation(&builds[b], op, dtype)->loop(y->data, x->data, NULL, NULL, SAMPLES);
    cpu_leave(&mode);
    for (int i = 0; i < SAMPLES; i++) {
      double argument = tensor_get_real(x, i);
      long double error = error_of(tensor_get_real(y, i), exact(argument), dtype);
      if (error > bound) {
        fail_msg("%s(%a) in %s, build %d, is off by %Lg", op_name(op), argument, dtype_name(dtype),
                 b, error);
      }
    }
  }
  tensor_release(x);
  tensor_release(y);
}

static void check_bound(Op op, Exact *exact, double bound) {
  check_type(op, DTYPE_FLOAT32, exact, bound);
  check_type(op, DTYPE_FLOAT64, exact, bound);
}

TEST(exponentials_keep_their_bounds) {
  check_bound(OP_Exp, expl, 2);
  check_bound(OP_Expm1, expm1l, 3);
}

TEST(logarithms_keep_their_bounds) {
  check_bound(OP_Log, logl, 3);
  check_bound(OP_Log1p, log1pl, 4);
}

TEST(error_functions_keep_their_bounds) {
  check_type(OP_Erf, DTYPE_FLOAT32, erfl, 3);
  check_type(OP_Erfc, DTYPE_FLOAT32, erfcl, 8);
}

TEST(circular_functions_keep_their_bounds) {
  const Op ops[] = {OP_Sin, OP_Cos, OP_Tan, OP_Asin, OP_Acos, OP_Atan};
  Exact *const exact[] = {sinl, cosl, tanl, asinl, acosl, atanl};
  for (int i = 0; i < COUNT_OF(ops); i++) {
    check_type(ops[i], DTYPE_FLOAT32, exact[i], 1);
    check_type(ops[i], DTYPE_FLOAT64, exact[i], 4);
  }
}

/* Pairs of zeros, infinities and numbers of any size, in each quadrant. */
TEST(directions_and_distances_keep_their_bounds) {
  Dice dice = {3};
  for (int i = 0; i < SAMPLES; i++) {
    double point[2];
    for (int axis = 0; axis < 2; axis++) {
      int exponent = i % 2 ? 0 : dice_below(&dice, 1000) - 500;
      point[axis] = dice_below(&dice, 8) ? ldexp(dice_between(&dice, -1, 1), exponent)
                                         : SPECIAL[dice_below(&dice, COUNT_OF(SPECIAL))];
    }
    double angle;
    double distance;
    operation_find(OP_Atan2, DTYPE_FLOAT64, DTYPE_FLOAT64)->loop(&angle, point, point + 1, NULL, 1);
    operation_find(OP_ComplexAbs, DTYPE_COMPLEX128, DTYPE_FLOAT64)
        ->loop(&distance, point, NULL, NULL, 1);
    assert_true(error_of(angle, atan2l(point[0], point[1]), DTYPE_FLOAT64) <= 4);
    assert_true(isnan(angle) || !signbit(angle) == !signbit(point[0]));
    assert_true(error_of(distance, hypotl(point[0], point[1]), DTYPE_FLOAT64) <= 2);
  }
}

TEST(powers_keep_their_bound) {
  Dice dice = {4};
  for (int i = 0; i < SAMPLES; i++) {
    float pair[2];
    for (int side = 0; side < 2; side++) {
      double number = ldexp(dice_between(&dice, -0.2, 1), dice_below(&dice, 12) - 4);
      pair[side] = dice_below(&dice, 8) ? (float)(i % 3 ? number : rint(number))
                                        : SPECIAL[dice_below(&dice, COUNT_OF(SPECIAL))];
    }
    float power;
    operation_find(OP_Pow, DTYPE_FLOAT32, DTYPE_FLOAT32)->loop(&power, pair, pair + 1, NULL, 1);
    long double exact = powl(pair[0], pair[1]);
    assert_true(error_of(power, exact, DTYPE_FLOAT32) <= (exact == (float)exact ? 0 : 1));
    assert_true(isnan(power) || !signbit(power) == !signbit(exact));
  }
}

/* The samples above hold rare arguments, and so never reach the vector loop. */
TEST(a_rare_neighbour_changes_no_sine) {
  double angles[LONGEST_RUN] = {-0.0};
  double sines[2][LONGEST_RUN];
  for (int i = 1; i < LONGEST_RUN - 1; i++) {
    angles[i] = (i % 2 ? M_PI_2 : 0.77) * i * i;
  }
  angles[LONGEST_RUN - 1] = 1e22;
  Build builds[MOST_BUILDS];
  for (int b = find_builds(builds) - 1; b >= 0; b--) {
    for (int rare = 0; rare < 2; rare++) {
      find_operation(&builds[b], OP_Sin, DTYPE_FLOAT64)
          ->loop(sines[rare], angles, NULL, NULL, LONGEST_RUN - 1 + rare);
    }
    assert_memory_equal(sines[0], sines[1], (LONGEST_RUN - 1) * sizeof(double));
    assert_true(signbit(sines[0][0]));
    for (int i = 0; i < LONGEST_RUN; i++) {
      assert_true(error_of(sines[1][i], sinl(angles[i]), DTYPE_FLOAT64) <= 4);
    }
  }
}

static long double sigmoid(long double x) {
  return 1 / (1 + expl(-x));
}

TEST(activations_keep_their_bounds) {
  check_bound(OP_Tanh, tanhl, 4);
  check_bound(OP_Sigmoid, sigmoid, 4);
}

/* Applies one link to slot 0, with slot 1 as its operand. */
static void check_link(const Build *build, Op op, int code, int count, Dice *dice) {
  float slots[3][LONGEST_RUN] = {{0}};
  float expected[LONGEST_RUN];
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
  find_operation(build, op, DTYPE_FLOAT32)
      ->loop(expected, slots[is_reversed], slots[!is_reversed], NULL, count);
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
      cmocka_unit_test(error_functions_keep_their_bounds),
      cmocka_unit_test(circular_functions_keep_their_bounds),
      cmocka_unit_test(directions_and_distances_keep_their_bounds),
      cmocka_unit_test(powers_keep_their_bound),
      cmocka_unit_test(a_rare_neighbour_changes_no_sine),
      cmocka_unit_test(activations_keep_their_bounds),
      cmocka_unit_test(links_give_the_bits_of_their_loops),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
