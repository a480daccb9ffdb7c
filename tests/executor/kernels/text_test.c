/* Regular expressions, hashes and Unicode. The expected values are TensorFlow's. */
#include "tests/support/testing.h"

TEST(sets_take_whole_characters) {
  assert_op(OP_StaticRegexReplace, TEXTS("string 'Hi, wörld!'"),
            ATTRS(attr_string("pattern", "[[:punct:]]"), attr_string("rewrite", "")),
            TEXTS("string 'Hi wörld'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string 'héé'"),
            ATTRS(attr_string("pattern", "[^a-z]"), attr_string("rewrite", "_")),
            TEXTS("string 'h__'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string 'a1_二 b'"),
            ATTRS(attr_string("pattern", "[^\\W\\d]|\\x{4e8c}"), attr_string("rewrite", ".")),
            TEXTS("string '.1.. .'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string 'a]-b'"),
            ATTRS(attr_string("pattern", "[]-]"), attr_string("rewrite", "")),
            TEXTS("string 'ab'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string 'aAb'"),
            ATTRS(attr_string("pattern", "(?i)a"), attr_string("rewrite", "x")),
            TEXTS("string 'xxb'"));
}

TEST(the_first_alternative_and_the_longest_repeat_win) {
  assert_op(OP_StaticRegexReplace, TEXTS("string 'abab'"),
            ATTRS(attr_string("pattern", "a|ab"), attr_string("rewrite", "-")),
            TEXTS("string '-b-b'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string 'aaaaa'"),
            ATTRS(attr_string("pattern", "a{2,3}"), attr_string("rewrite", "-")),
            TEXTS("string '--'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string '<a><b>'"),
            ATTRS(attr_string("pattern", "<.+?>"), attr_string("rewrite", "-")),
            TEXTS("string '--'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string 'aaa'"),
            ATTRS(attr_string("pattern", "a"), attr_string("rewrite", "-"),
                  attr_bool("replace_global", false)),
            TEXTS("string '-aa'"));
}

TEST(a_rewrite_names_groups) {
  assert_op(
      OP_StaticRegexReplace, TEXTS("string '12.5 or 7'"),
      ATTRS(attr_string("pattern", "(\\d+)(?:\\.(\\d))?"), attr_string("rewrite", "\\2<\\1>")),
      TEXTS("string '5<12> or <7>'"));
}

TEST(an_empty_match_does_not_follow_another) {
  assert_op(OP_StaticRegexReplace, TEXTS("string 'baaé'"),
            ATTRS(attr_string("pattern", "a*"), attr_string("rewrite", "-")),
            TEXTS("string '-b-é-'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string 'to be'"),
            ATTRS(attr_string("pattern", "\\b"), attr_string("rewrite", "|")),
            TEXTS("string '|to| |be|'"));
  assert_op(OP_StaticRegexReplace, TEXTS("string 'ab'"),
            ATTRS(attr_string("pattern", "^|$"), attr_string("rewrite", "#")),
            TEXTS("string '#ab#'"));
}

TEST(a_whole_match_tries_every_way) {
  assert_op(OP_RegexFullMatch, TEXTS("string ['ab','abc','']", "string 'a|ab|'"), NO_ATTRS,
            TEXTS("bool [1,0,1]"));
}

TEST(nested_repeats_take_no_exponential_time) {
  assert_op(OP_StaticRegexFullMatch,
            TEXTS("string 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa'"),
            ATTRS(attr_string("pattern", "(a*)*b")), TEXTS("bool 0"));
}

TEST(a_bad_pattern_is_explained) {
  assert_op_fails(OP_StaticRegexFullMatch, TEXTS("string 'a'"), ATTRS(attr_string("pattern", "(a")),
                  "lacks a ')'");
  assert_op_fails(OP_StaticRegexFullMatch, TEXTS("string 'a'"), ATTRS(attr_string("pattern", "[a")),
                  "lacks a ']'");
  assert_op_fails(OP_StaticRegexFullMatch, TEXTS("string 'a'"), ATTRS(attr_string("pattern", "*")),
                  "nothing to repeat");
  assert_op_fails(OP_StaticRegexFullMatch, TEXTS("string 'a'"),
                  ATTRS(attr_string("pattern", "\\p{L")), "unknown class");
  assert_op_fails(OP_StaticRegexFullMatch, TEXTS("string 'a'"),
                  ATTRS(attr_string("pattern", "(a{999}){999}")), "too large");
  assert_op_fails(OP_StaticRegexReplace, TEXTS("string 'a'"),
                  ATTRS(attr_string("pattern", "a"), attr_string("rewrite", "\\1")),
                  "names no group");
}

TEST(each_hash_has_its_own_buckets) {
  assert_op(OP_StringToHashBucket, TEXTS("string ['','seven77','more than 8']"),
            ATTRS(attr_int("num_buckets", 1000)), TEXTS("int64 [899,852,827]"));
  assert_op(OP_StringToHashBucketStrong, TEXTS("string ['','seven77','more than 8']"),
            ATTRS(attr_int("num_buckets", 1000), INTS("key", 3, 4)), TEXTS("int64 [26,952,10]"));
}

TEST(characters_are_encoded_and_located) {
  assert_op(OP_UnicodeEncode, TEXTS("int32 [104,233,-1,20108]", "int64 [0,3,3,4]"),
            ATTRS(attr_string("output_encoding", "UTF-8"), attr_int("replacement_char", 63)),
            TEXTS("string ['hé?','','二']"));
  assert_op(OP_UnicodeDecodeWithOffsets, TEXTS("string ['éa']"),
            ATTRS(attr_string("input_encoding", "UTF-8")),
            TEXTS("int64 [0,2]", "int32 [233,97]", "int64 [0,2]"));
  assert_op_fails(OP_UnicodeEncode, TEXTS("int32 [104]", "int64 [0,2]"),
                  ATTRS(attr_string("output_encoding", "UTF-8")), "input_splits");
}

TEST(segments_are_joined) {
  assert_op(OP_UnsortedSegmentJoin, TEXTS("string ['a','b','c']", "int32 [2,0,2]", "int32 3"),
            ATTRS(attr_string("separator", "-")), TEXTS("string ['b','','a-c']"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sets_take_whole_characters),
      cmocka_unit_test(the_first_alternative_and_the_longest_repeat_win),
      cmocka_unit_test(a_rewrite_names_groups),
      cmocka_unit_test(an_empty_match_does_not_follow_another),
      cmocka_unit_test(a_whole_match_tries_every_way),
      cmocka_unit_test(nested_repeats_take_no_exponential_time),
      cmocka_unit_test(a_bad_pattern_is_explained),
      cmocka_unit_test(each_hash_has_its_own_buckets),
      cmocka_unit_test(characters_are_encoded_and_located),
      cmocka_unit_test(segments_are_joined),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
