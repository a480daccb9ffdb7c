/* Tensors and literals in the public API. */
#include <math.h>

#include "tests/support/public_api.h"

static void assert_parses(int type, const char *literal, const char *expected) {
  whorl_tensor *tensor;
  assert_done(whorl_tensor_parse(type, literal, &tensor));
  assert_tensor((const Tensor *)tensor, expected);
  whorl_tensor_free(tensor);
}

static void assert_unreadable(int type, const char *literal, const char *words) {
  whorl_tensor *tensor;
  assert_refused(whorl_tensor_parse(type, literal, &tensor), words);
  assert_null(tensor);
}

TEST(a_literal_takes_the_type_asked_for) {
  assert_parses(WHORL_FLOAT64, "3", "float64 3");
  assert_parses(WHORL_INT8, " [ [1,2] , [-128 127], ] ", "int8 [[1,2],[-128,127]]");
  assert_parses(WHORL_BOOL, "[true, False, 1, 0]", "bool [1,0,1,0]");
  assert_parses(WHORL_FLOAT32, "[[], []]", "float32[2,0] []");
  assert_parses(WHORL_STRING, "two words, one string", "string 'two words, one string'");
  assert_parses(WHORL_STRING, "['a]', \"b\\\"\"]", "string ['a]','b\"']");
}

TEST(a_literal_without_a_type_gets_one_that_suits_every_element) {
  assert_parses(WHORL_NO_TYPE, "true", "bool 1");
  assert_parses(WHORL_NO_TYPE, "[1, 2]", "int32 [1,2]");
  assert_parses(WHORL_NO_TYPE, "[1, 3000000000]", "int64 [1,3000000000]");
  assert_parses(WHORL_NO_TYPE, "[1, 2.5]", "float32 [1,2.5]");
  assert_parses(WHORL_NO_TYPE, "['1', x]", "string ['1','x']");
}

TEST(literals_keep_extreme_values) {
  whorl_tensor *tensor;
  assert_done(whorl_tensor_parse(WHORL_UINT64, "18446744073709551615", &tensor));
  assert_true(*(const uint64_t *)whorl_tensor_data(tensor) == UINT64_MAX);
  whorl_tensor_free(tensor);
  assert_done(whorl_tensor_parse(WHORL_FLOAT16, "[nan, -inf]", &tensor));
  assert_true(isnan(whorl_tensor_real(tensor, 0)) && whorl_tensor_real(tensor, 1) == -INFINITY);
  whorl_tensor_free(tensor);
  assert_done(whorl_tensor_parse(WHORL_COMPLEX128, "[1.5-2j, 3j, 4]", &tensor));
  const double parts[] = {1.5, -2, 0, 3, 4, 0};
  assert_memory_equal(whorl_tensor_data(tensor), parts, sizeof parts);
  whorl_tensor_free(tensor);
}

TEST(a_malformed_literal_is_refused) {
  assert_unreadable(WHORL_INT32, "", "expected an element");
  assert_unreadable(WHORL_INT32, "[1, 2", "expected ']'");
  assert_unreadable(WHORL_INT32, "[1,, 2]", "expected an element");
  assert_unreadable(WHORL_INT32, "1 2", "expected the end");
  assert_unreadable(WHORL_INT32, "[[1, 2], [3]]", "one row has 2 items and another 1");
  assert_unreadable(WHORL_INT32, "[1, [2]]", "equally deep");
  assert_unreadable(WHORL_INT32, "[[], 2]", "equally deep");
  assert_unreadable(WHORL_INT32, "[[[[[[[[[[[[[1]]]]]]]]]]]]]", "rank");
  assert_unreadable(WHORL_STRING, "'open\\", "not closed");
}

TEST(a_literal_that_the_type_cannot_hold_is_refused) {
  assert_unreadable(WHORL_INT32, "2.5", "'2.5' is not a value of type int32");
  assert_unreadable(WHORL_INT8, "128", "int8");
  assert_unreadable(WHORL_UINT64, "-1", "uint64");
  assert_unreadable(WHORL_INT64, "9223372036854775808", "int64");
  assert_unreadable(WHORL_FLOAT32, "1e39", "float32");
  assert_unreadable(WHORL_FLOAT32, "2j", "float32");
  assert_unreadable(WHORL_BOOL, "2", "bool");
  assert_unreadable(WHORL_VARIANT, "1", "variant");
  assert_unreadable(99, "1", "type");
}

TEST(creating_checks_its_arguments) {
  whorl_tensor *tensor;
  assert_refused(whorl_tensor_create(WHORL_STRING, 0, NULL, NULL, &tensor), "numbers or bools");
  assert_refused(whorl_tensor_create(WHORL_INT32, 13, NULL, NULL, &tensor), "rank");
  assert_refused(whorl_tensor_create(WHORL_INT32, 1, NULL, NULL, &tensor), "NULL");
  assert_refused(whorl_tensor_create(WHORL_INT32, SIZES(-2), NULL, &tensor), "-2");
  assert_refused(whorl_tensor_create(WHORL_INT32, SIZES(INT64_MAX, 4), NULL, &tensor), "");
  const int32_t elements[2] = {0};
  assert_refused(whorl_tensor_borrow(WHORL_INT32, 0, NULL, (const char *)elements + 1, &tensor),
                 "aligned");
  assert_null(tensor);
}

TEST(accessors_answer_zero_for_what_does_not_exist) {
  whorl_tensor *tensor;
  assert_done(whorl_tensor_create(WHORL_BOOL, SIZES(1, 2), (uint8_t[]){255, 0}, &tensor));
  assert_int_equal(whorl_tensor_integer(tensor, 0), 1);
  assert_int_equal(whorl_tensor_size(tensor, 1), 2);
  assert_int_equal(whorl_tensor_size(tensor, 2), 0);
  assert_int_equal(whorl_tensor_integer(tensor, -1), 0);
  assert_null(whorl_tensor_string(tensor, 0, NULL));
  assert_int_equal(whorl_tensor_count(NULL), 0);
  whorl_tensor_free(tensor);
}

TEST(strings_hold_any_bytes) {
  whorl_tensor *tensor;
  assert_done(whorl_tensor_create_strings(SIZES(2), TEXTS("a\0b", ""), (int64_t[]){3, 0}, &tensor));
  int64_t length;
  assert_memory_equal(whorl_tensor_string(tensor, 0, &length), "a\0b", 4);
  assert_int_equal(length, 3);
  assert_string_equal(whorl_tensor_string(tensor, 1, NULL), "");
  assert_null(whorl_tensor_data(tensor));
  whorl_tensor_free(tensor);
}

TEST(a_copy_of_a_borrowed_tensor_stands_alone) {
  int32_t elements[] = {1, 2, 3};
  whorl_tensor *view;
  whorl_tensor *copy;
  assert_done(whorl_tensor_borrow(WHORL_INT32, SIZES(3), elements, &view));
  assert_done(whorl_tensor_copy(view, &copy));
  elements[0] = 9;
  char *text;
  assert_done(whorl_tensor_format(view, 2, &text));
  assert_string_equal(text, "[9, 2, ...]");
  assert_int_equal(whorl_tensor_integer(copy, 0), 1);
  whorl_text_free(text);
  whorl_tensor_free(view);
  whorl_tensor_free(copy);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_literal_takes_the_type_asked_for),
      cmocka_unit_test(a_literal_without_a_type_gets_one_that_suits_every_element),
      cmocka_unit_test(literals_keep_extreme_values),
      cmocka_unit_test(a_malformed_literal_is_refused),
      cmocka_unit_test(a_literal_that_the_type_cannot_hold_is_refused),
      cmocka_unit_test(creating_checks_its_arguments),
      cmocka_unit_test(accessors_answer_zero_for_what_does_not_exist),
      cmocka_unit_test(strings_hold_any_bytes),
      cmocka_unit_test(a_copy_of_a_borrowed_tensor_stands_alone),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
