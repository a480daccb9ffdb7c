/* Shapes and types form a lattice, on whose laws the fixed point of every loop relies. */
#include "tests/support/testing.h"

enum { ROUNDS = 5000 };

static Shape random_shape(Dice *dice) {
  Shape shape = shape_of_rank(dice_below(dice, 4) - 1);
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = dice_below(dice, 4) - 1;
  }
  return shape;
}

/* One of the known shapes that `shape` covers. */
static Shape random_instance(Dice *dice, const Shape *shape) {
  Shape instance = shape->rank == UNKNOWN ? shape_of_rank(dice_below(dice, 3)) : *shape;
  for (int axis = 0; axis < instance.rank; axis++) {
    if (instance.dims[axis] == UNKNOWN) {
      instance.dims[axis] = dice_below(dice, 3);
    }
  }
  return instance;
}

static bool succeeds(Status status) {
  bool is_ok = status == STATUS_OK;
  status_free(status);
  return is_ok;
}

TEST(a_join_covers_both_shapes_and_both_cover_a_merge) {
  Dice dice = {1};
  for (int round = 0; round < ROUNDS; round++) {
    Shape a = random_shape(&dice);
    Shape b = random_shape(&dice);
    Shape join = shape_join(&a, &b);
    assert_true(shape_covers(&join, &a) && shape_covers(&join, &b));
    assert_int_equal(shape_covers(&a, &b), shape_equal(&join, &a));
    Shape merge;
    bool merges = succeeds(shape_merge(&a, &b, &merge));
    assert_int_equal(merges, shape_compatible(&a, &b));
    assert_true(!merges || (shape_covers(&a, &merge) && shape_covers(&b, &merge)));
  }
}

TEST(broadcasting_partial_shapes_covers_every_real_outcome) {
  Dice dice = {2};
  int successes = 0;
  for (int round = 0; round < ROUNDS; round++) {
    Shape a = random_shape(&dice);
    Shape b = random_shape(&dice);
    Shape real_a = random_instance(&dice, &a);
    Shape real_b = random_instance(&dice, &b);
    Shape real;
    if (succeeds(shape_broadcast(&real_a, &real_b, &real))) {
      Shape inferred;
      assert_ok(shape_broadcast(&a, &b, &inferred));
      assert_true(shape_covers(&inferred, &real));
      successes++;
    }
  }
  assert_true(successes > ROUNDS / 2);
}

TEST(counts_and_ranks_stay_within_bounds) {
  assert_int_equal(shape_count(&SHAPE(INT64_MAX / 2, 3)), UNKNOWN);
  assert_int_equal(shape_count(&SHAPE(2, UNKNOWN)), UNKNOWN);
  Shape full = shape_of_rank(MAX_RANK);
  assert_false(succeeds(shape_append(&full, 1)));
  int axis;
  assert_ok(shape_axis(-2, 2, &axis));
  assert_int_equal(axis, 0);
  assert_false(succeeds(shape_axis(2, 2, &axis)));
}

static Type list_of(Arena *arena, Type element, bool vacant) {
  Type list;
  assert_ok(
      type_holding(arena, DTYPE_VARIANT, (Contents){CONTENTS_LIST, vacant, 1, &element}, &list));
  return list;
}

static void assert_join(Arena *arena, Type a, Type b, const char *expected) {
  Type join;
  assert_ok(type_join(arena, &a, &b, &join));
  assert_true(type_covers(&join, &a) && type_covers(&join, &b));
  Buffer text = {0};
  type_print(&text, &join);
  assert_string_equal(buffer_string(&text), expected);
  buffer_free(&text);
}

TEST(a_list_joins_its_elements_unless_it_is_vacant) {
  Arena arena = {0};
  Type pairs = list_of(&arena, type_of(DTYPE_FLOAT32, &SHAPE(2)), false);
  Type triples = list_of(&arena, type_of(DTYPE_FLOAT32, &SHAPE(3)), false);
  assert_join(&arena, pairs, triples, "list<float32[?]>");
  assert_join(&arena, list_of(&arena, type_unknown_shape(DTYPE_FLOAT32), true), pairs,
              "list<float32[2]>");
  assert_join(&arena, pairs, type_scalar(DTYPE_VARIANT), "variant[]");
  arena_free(&arena);
}

TEST(lists_of_lists_reach_a_fixed_point) {
  Arena arena = {0};
  Type type = type_scalar(DTYPE_INT32);
  for (int depth = 0; depth < 2 * MAX_TYPE_DEPTH; depth++) {
    type = list_of(&arena, type, false);
    int known = 0;
    for (const Type *item = type_item(&type); item; item = type_item(item)) {
      known++;
    }
    assert_in_range(known, depth < MAX_TYPE_DEPTH - 1 ? depth + 1 : 0, MAX_TYPE_DEPTH);
  }
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_join_covers_both_shapes_and_both_cover_a_merge),
      cmocka_unit_test(broadcasting_partial_shapes_covers_every_real_outcome),
      cmocka_unit_test(counts_and_ranks_stay_within_bounds),
      cmocka_unit_test(a_list_joins_its_elements_unless_it_is_vacant),
      cmocka_unit_test(lists_of_lists_reach_a_fixed_point),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
