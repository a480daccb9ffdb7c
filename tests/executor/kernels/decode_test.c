/* Decoders of sequences and of tf.Example records. */
#include "tests/support/testing.h"

/* A record in which "k" holds the integers 5 and 6, and one that holds nothing. */
#define RECORDS "string ['\n\r\n\v\n\1k\22\6\32\4\n\2\5\6','']"

TEST(greedy_decoding_drops_blanks_and_may_merge) {
  const char *scores = "float32 [[[2,0]],[[3,1]],[[0,1]],[[1,0]]]";
  assert_op(OP_CTCGreedyDecoder, TEXTS(scores, "int32 [4]"),
            ATTRS(attr_bool("merge_repeated", true)),
            TEXTS("int64 [[0,0],[0,1]]", "int64 [0,0]", "int64 [1,2]", "float32 [[-7]]"));
  assert_op_fails(OP_CTCGreedyDecoder, TEXTS(scores, "int32 [5]"), NO_ATTRS, "length 5");
}

/* The blank is likelier at each step, yet three paths spell one label: 1 - 0.6 * 0.6 = 0.64. */
TEST(a_beam_adds_up_the_paths_of_a_prefix) {
  assert_op(OP_CTCBeamSearchDecoder,
            TEXTS("float32 [[[0,0.4054651]],[[0,0.4054651]]]", "int32 [2]"),
            ATTRS(attr_int("beam_width", 4), attr_int("top_paths", 1)),
            TEXTS("int64 [[0,0]]", "int64 [0]", "int64 [1,1]", "float32 [[-0.4462871]]"));
}

TEST(beams_are_followed_back_through_their_parents) {
  const char *steps = "int32 [[[1,2]],[[3,9]],[[5,6]]]";
  assert_op(OP_GatherTree, TEXTS(steps, "int32 [[[0,0]],[[1,0]],[[0,1]]]", "int32 [3]", "int32 9"),
            NO_ATTRS, TEXTS("int32 [[[2,1]],[[3,9]],[[5,9]]]"));
  assert_op_fails(OP_GatherTree,
                  TEXTS(steps, "int32 [[[0,0]],[[0,0]],[[2,0]]]", "int32 [3]", "int32 9"), NO_ATTRS,
                  "parent 2");
}

static void check_dense(const char *records, Shape shape, const char *fallback,
                        const char *expected, const char *words) {
  Attr shapes = {"dense_shapes", ATTR_SHAPE, true, 1, .shapes = &shape};
  Attrs attrs = ATTRS(attr_int("Nsparse", 0), attr_int("Ndense", 1),
                      attr_types("sparse_types", NULL, 0), shapes);
  check_op(OP_ParseExample, TEXTS(records, "string[0] []", "string 'k'", fallback), attrs,
           expected ? TEXTS(expected) : NULL, words, __FILE__, __LINE__);
}

TEST(dense_features_take_defaults_or_padding) {
  check_dense(RECORDS, SHAPE(2), "int64 [1,2]", "int64 [[5,6],[1,2]]", NULL);
  check_dense(RECORDS, SHAPE(UNKNOWN), "int64 -1", "int64 [[5,6],[-1,-1]]", NULL);
  check_dense(RECORDS, SHAPE(2), "int64[0] []", NULL, "feature 'k': record 1 has 0 values");
  check_dense(RECORDS, SHAPE(2), "float32 [1,2]", NULL, "has it as int64");
  check_dense("string ['text']", SHAPE(2), "int64 [1,2]", NULL, "not a serialised tf.Example");
}

TEST(sparse_and_ragged_features_say_where_each_value_is_from) {
  const DType int64 = DTYPE_INT64;
  Attrs attrs =
      ATTRS(attr_int("num_sparse", 1), attr_types("sparse_types", &int64, 1),
            attr_types("Tdense", NULL, 0), attr_types("ragged_value_types", &int64, 1),
            attr_types("ragged_split_types", &int64, 1), (Attr){"dense_shapes", ATTR_SHAPE, true});
  assert_op(
      OP_ParseExampleV2,
      TEXTS(RECORDS, "string[0] []", "string ['k']", "string[0] []", "string ['k']"), attrs,
      TEXTS("int64 [[0,0],[0,1]]", "int64 [5,6]", "int64 [2,2]", "int64 [5,6]", "int64 [0,2,2]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(greedy_decoding_drops_blanks_and_may_merge),
      cmocka_unit_test(a_beam_adds_up_the_paths_of_a_prefix),
      cmocka_unit_test(beams_are_followed_back_through_their_parents),
      cmocka_unit_test(dense_features_take_defaults_or_padding),
      cmocka_unit_test(sparse_and_ragged_features_say_where_each_value_is_from),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
