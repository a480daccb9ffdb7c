/* The plain containers and numbers on which all else stands. */
#include <math.h>

#include "functions/support/float16.h"
#include "functions/support/nearest.h"
#include "functions/support/problems.h"
#include "functions/support/wire.h"
#include "tests/support/testing.h"

TEST(a_status_gathers_context_on_both_sides) {
  Status status = status_error(CODE_NOT_FOUND, "no %s", "key");
  status = status_note(status_prefix(status, "table %d", 2), "while %s", "reading");
  Status copy = status_copy(status);
  status_free(status);
  assert_int_equal(status_code(copy), CODE_NOT_FOUND);
  assert_string_equal(status_message(copy), "table 2: no key\n  while reading");
  status_free(copy);
  assert_null(status_note(status_prefix(STATUS_OK, "a"), "b"));
}

TEST(a_note_leaves_the_shared_failure_for_memory_alone) {
  assert_fails(status_note(status_out_of_memory(), "while testing"), "memory\n  while testing");
  assert_string_equal(status_message(status_out_of_memory()), "out of memory");
}

static bool refuse(size_t size) {
  (void)size;
  return false;
}

TEST(a_failed_allocation_sticks_to_a_buffer) {
  Buffer buffer = {0};
  memory_set_gate(refuse);
  buffer_append_string(&buffer, "lost");
  memory_set_gate(NULL);
  buffer_append_string(&buffer, "later");
  assert_fails(buffer_status(&buffer), "out of memory");
  buffer_free(&buffer);
}

TEST(escaping_leaves_no_control_character) {
  Buffer buffer = {0};
  buffer_append_escaped(&buffer, (Bytes){"a\"\\\n\0\033\177\303\251\302\233\233", 12});
  assert_string_equal(buffer_string(&buffer), "a\\\"\\\\\\n\\000\\033\\177\303\251\\302\\233\\233");
  buffer_free(&buffer);
}

static void append_a(void *log) {
  buffer_append_string(log, "a");
}

static void append_b(void *log) {
  buffer_append_string(log, "b");
}

TEST(an_arena_cleans_up_newest_first_and_can_be_used_again) {
  Arena arena = {0};
  Buffer log = {0};
  assert_ok(arena_defer(&arena, append_a, &log));
  assert_ok(arena_defer(&arena, append_b, &log));
  arena_free(&arena);
  assert_ok(arena_defer(&arena, append_b, &log));
  arena_free(&arena);
  assert_string_equal(buffer_string(&log), "bab");
  buffer_free(&log);
}

TEST(an_arena_refuses_a_size_that_overflows) {
  Arena arena = {0};
  int64_t *items;
  assert_fails(ARENA_NEW(&arena, &items, SIZE_MAX / 4), "out of memory");
  arena_free(&arena);
}

TEST(a_table_agrees_with_an_array) {
  enum { KEYS = 500 };
  Arena arena = {0};
  Table table = {0};
  Dice dice = {1};
  const char *expected[KEYS] = {0};
  for (int round = 0; round < 2000; round++) {
    int key = dice_below(&dice, KEYS);
    assert_ptr_equal(table_get(&table, KEY_OF(key)), expected[key]);
    assert_ok(arena_format(&arena, &expected[key], "%d", round));
    assert_ok(table_set_copy(&arena, &table, KEY_OF(key), expected[key]));
  }
  arena_free(&arena);
}

TEST(a_varint_comes_back_and_a_cut_one_is_refused) {
  for (int bits = 0; bits < 64; bits++) {
    uint64_t value = UINT64_MAX >> bits;
    Buffer buffer = {0};
    wire_put_varint(&buffer, value);
    Bytes whole = buffer_bytes(&buffer);
    Bytes cut = {whole.data, whole.size - 1};
    uint64_t read;
    assert_true(wire_take_varint(&whole, &read) && read == value && whole.size == 0);
    assert_false(wire_take_varint(&cut, &read));
    buffer_free(&buffer);
  }
}

TEST(every_half_survives_a_float_and_ties_round_to_even) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
    float half = float16_to_float((uint16_t)bits);
    float brain = bfloat16_to_float((uint16_t)bits);
    assert_true(isnan(half) || float16_from_float(half) == bits);
    assert_true(isnan(brain) || bfloat16_from_float(brain) == bits);
  }
  assert_true(float16_to_float(float16_from_float(2049)) == 2048);
  assert_true(float16_to_float(float16_from_float(2051)) == 2052);
  assert_true(isinf(float16_to_float(float16_from_float(65520))));
}

TEST(a_tensor_too_large_to_count_is_refused) {
  Tensor *tensor;
  assert_fails(tensor_create(DTYPE_FLOAT32, &SHAPE(INT64_MAX / 2, 4), &tensor), "too large");
}

TEST(a_view_keeps_its_base_alive_and_shared) {
  Tensor *base = tensor_from_text("int32 [[1,2],[3,4]]");
  Tensor *row;
  assert_ok(tensor_view(base, 2, &SHAPE(2), &row));
  assert_false(tensor_is_unique(base) || tensor_is_unique(row));
  tensor_release(base);
  assert_true(tensor_is_unique(row));
  assert_tensor(row, "int32 [3,4]");
  tensor_release(row);
}

static Status suggest(const char *typed) {
  static const char *const NAMES[] = {"encoder/logits", "weights", "weights_1", "loss"};
  Nearest nearest = nearest_begin(bytes_of_string(typed));
  for (int i = 0; i < COUNT_OF(NAMES); i++) {
    nearest_consider(&nearest, NAMES[i]);
  }
  return nearest_note(status_invalid("absent"), &nearest);
}

TEST(the_nearest_names_come_first_and_far_ones_never) {
  assert_fails(suggest("Weigths"), "did you mean 'weights'?");
  assert_fails(suggest("weights_2"), "did you mean 'weights_1' or 'weights'?");
  assert_fails(suggest("logits"), "'encoder/logits'");
  Status far = suggest("accuracy");
  assert_string_equal(status_message(far), "absent");
  status_free(far);
}

TEST(problems_are_listed_up_to_a_bound_and_all_counted) {
  Problems problems = {0};
  problems_add(&problems, STATUS_OK);
  assert_ok(problems_finish(&problems));
  for (int i = 0; i < 30; i++) {
    problems_add(&problems, status_invalid("fault %d", i));
  }
  Status status = problems_finish(&problems);
  assert_fails(status_copy(status), "there are 30 problems\n\nfault 0\n\nfault 1\n");
  assert_fails(status, "fault 24\n\nand 5 more");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_status_gathers_context_on_both_sides),
      cmocka_unit_test(a_note_leaves_the_shared_failure_for_memory_alone),
      cmocka_unit_test(a_failed_allocation_sticks_to_a_buffer),
      cmocka_unit_test(escaping_leaves_no_control_character),
      cmocka_unit_test(an_arena_cleans_up_newest_first_and_can_be_used_again),
      cmocka_unit_test(an_arena_refuses_a_size_that_overflows),
      cmocka_unit_test(a_table_agrees_with_an_array),
      cmocka_unit_test(a_varint_comes_back_and_a_cut_one_is_refused),
      cmocka_unit_test(every_half_survives_a_float_and_ties_round_to_even),
      cmocka_unit_test(a_tensor_too_large_to_count_is_refused),
      cmocka_unit_test(a_view_keeps_its_base_alive_and_shared),
      cmocka_unit_test(the_nearest_names_come_first_and_far_ones_never),
      cmocka_unit_test(problems_are_listed_up_to_a_bound_and_all_counted),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
