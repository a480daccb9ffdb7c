/* Arrays in tables, archives and JSON. */
#include "tests/support/public_api.h"
#include "tests/support/scratch.h"

static whorl_status *read_table(const char *text, const char *key, int32_t type,
                                whorl_tensor **out_tensor) {
  return whorl_tensor_load_as(scratch_write("table.csv", bytes_of_string(text)), key, type,
                              WHORL_UNKNOWN, NULL, out_tensor);
}

static void assert_table(const char *text, const char *key, int32_t type, const char *expected) {
  whorl_tensor *tensor;
  assert_done(read_table(text, key, type, &tensor));
  assert_tensor((const Tensor *)tensor, expected);
  whorl_tensor_free(tensor);
}

static void assert_no_table(const char *text, int32_t type, const char *words) {
  whorl_tensor *tensor;
  assert_refused(read_table(text, NULL, type, &tensor), words);
  assert_null(tensor);
}

TEST(a_table_is_the_same_however_it_was_saved) {
  const char *const variants[] = {
      "1.5,-2\n3,40",
      "\357\273\277a,b\r\n1.5,-2\r\n3,40\r\n",
      "Results, by day\r\r\"a, first\";b\r1,5;-2\r\r3;40;\r;\r",
      "# 5\" disks\n1.5,-2\n# and 3\" ones\n3,40\n",
      "# a b\n1.5e+00  -2.0e+00\n  3.0e+00 4.0e+01 \n# end\n",
      "a\tb\n 1.5 \t-2\n\n3\t+40\n",
      "\"1,5\", \"-2\"\n\"3\", \"40\"\n,\n",
  };
  for (int i = 0; i < COUNT_OF(variants); i++) {
    assert_table(variants[i], NULL, WHORL_FLOAT64, "float64 [[1.5,-2],[3,40]]");
  }
  assert_table("1.0e+00\n9007199254740993\n", NULL, WHORL_INT64, "int64 [1,9007199254740993]");
  assert_table("TRUE,0.0\n", NULL, WHORL_BOOL, "bool [1,0]");
  assert_table("info_j\n(inf+0j)\n(1+2j)\n", NULL, WHORL_COMPLEX64, "complex64 [inf+0j,1+2j]");
  assert_table("Nanjing,inf-adjusted\n1,2\n", NULL, WHORL_INT32, "int32 [1,2]");
  assert_table("day,price\n2024-01-02,3\n2024-01-03,4\n", "price", WHORL_NO_TYPE, "float32 [3,4]");
}

TEST(what_is_doubtful_is_refused_by_row_and_column) {
  assert_no_table("a,b\n1,2\n\n3,four\n", WHORL_FLOAT32, "row 4, column 2: 'four' is not a number");
  assert_no_table("N/A\n1\n", WHORL_FLOAT32, "row 1, column 1: 'N/A'");
  assert_no_table("1,,3\n", WHORL_FLOAT32, "row 1, column 2 is empty");
  assert_no_table("1;2\n;\n3;4\n", WHORL_FLOAT32, "row 2 has only empty cells");
  assert_no_table("1\n\"\"\n3\n", WHORL_FLOAT32, "row 2 has only empty cells");
  assert_no_table("1,2\n3\n4,5\n", WHORL_FLOAT32, "row 2 has 1 cells");
  assert_no_table("1,234;5\n", WHORL_FLOAT32, "group thousands");
  assert_no_table("1.234;5,5\n", WHORL_FLOAT32, "group thousands");
  assert_no_table("2.5\n", WHORL_INT32, "not a number of type int32");
  assert_no_table("300.0\n", WHORL_UINT8, "not a number of type uint8");
  assert_no_table(",a\n0,7\n1,8\n", WHORL_FLOAT32, "may be an index");
  assert_no_table("a,b\n", WHORL_FLOAT32, "no row of numbers");
}

TEST(each_format_gives_back_what_was_written) {
  const char *const names[] = {"a.csv", "a.TSV", "a.npz"};
  whorl_tensor *tensor;
  assert_done(whorl_tensor_parse(WHORL_FLOAT64, "[[[0.1, 1e-300]], [[-inf, 0.30000000000000004]]]",
                                 &tensor));
  for (int i = 0; i < COUNT_OF(names); i++) {
    whorl_tensor *again;
    assert_done(whorl_tensor_save(tensor, scratch_path(names[i])));
    assert_done(whorl_tensor_load_as(scratch_path(names[i]), NULL, WHORL_FLOAT64,
                                     SIZES(WHORL_UNKNOWN, 1, 2), &again));
    assert_true(tensor_equal((const Tensor *)again, (const Tensor *)tensor));
    whorl_tensor_free(again);
  }
  whorl_tensor_free(tensor);
}

TEST(an_archive_holds_arrays_by_key) {
  whorl_tensor *tensors[2];
  whorl_tensor *again;
  assert_done(whorl_tensor_parse(WHORL_INT32, "[1, 2]", &tensors[0]));
  assert_done(whorl_tensor_parse(WHORL_STRING, "text", &tensors[1]));
  const char *path = scratch_path("two.npz");
  assert_done(
      whorl_tensors_save((const whorl_tensor **)tensors, (const char *[]){"a", "b/c"}, 2, path));
  assert_refused(whorl_tensor_load(path, &again), "2 arrays: a, b/c");
  assert_done(whorl_tensor_load_as(path, "b/c", WHORL_NO_TYPE, WHORL_UNKNOWN, NULL, &again));
  assert_string_equal(whorl_tensor_string(again, 0, NULL), "text");
  whorl_tensor_free(again);
  assert_refused(whorl_tensor_load(scratch_write("cut.npz", bytes_of_string("PK\3\4")), &again),
                 "not a whole .npz");
  whorl_tensor_free(tensors[0]);
  whorl_tensor_free(tensors[1]);
}

TEST(json_holds_any_number_and_any_bytes) {
  const struct {
    int32_t type;
    const char *literal;
    const char *json;
  } samples[] = {{WHORL_FLOAT32, "[[0.1, nan], [-inf, 2]]", "[[0.1, \"nan\"], [\"-inf\", 2]]"},
                 {WHORL_COMPLEX64, "1-2j", "[1, -2]"},
                 {WHORL_STRING, "a\"\\\n\xff\xc3\xa9", "\"a\\\"\\\\\\u000a\\udcff\xc3\xa9\""}};
  for (int i = 0; i < COUNT_OF(samples); i++) {
    whorl_tensor *tensor;
    char *json;
    assert_done(whorl_tensor_parse(samples[i].type, samples[i].literal, &tensor));
    assert_done(whorl_tensor_format_json(tensor, &json));
    assert_string_equal(json, samples[i].json);
    whorl_text_free(json);
    whorl_tensor_free(tensor);
  }
}

static void count_release(void *count) {
  ++*(int *)count;
}

GRAPH_TEST(adopted_memory_is_released_by_its_last_holder) {
  int releases = 0;
  whorl_tensor *tensor;
  assert_done(
      whorl_tensor_adopt(WHORL_INT32, SIZES(1), &(int32_t){7}, count_release, &releases, &tensor));
  whorl_step *step = lone_step(graph);
  whorl_step_feed(step, "x", tensor);
  whorl_tensor_free(tensor);
  assert_int_equal(releases, 0);
  whorl_step_free(step);
  assert_int_equal(releases, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_table_is_the_same_however_it_was_saved),
      cmocka_unit_test(what_is_doubtful_is_refused_by_row_and_column),
      cmocka_unit_test(each_format_gives_back_what_was_written),
      cmocka_unit_test(an_archive_holds_arrays_by_key),
      cmocka_unit_test(json_holds_any_number_and_any_bytes),
      cmocka_unit_test(adopted_memory_is_released_by_its_last_holder),
  };
  return cmocka_run_group_tests(tests, scratch_folder_create, scratch_folder_remove);
}
