/* Base64, CSV, and the rarer parts of splitting, case and regular expressions. The expected values
 * are TensorFlow's. */
#include "tests/support/testing.h"

TEST(base64_is_padded_or_not) {
  assert_op(OP_EncodeBase64, TEXTS("string ['','a','ab','ab~']"), ATTRS(attr_bool("pad", true)),
            TEXTS("string ['','YQ==','YWI=','YWJ-']"));
  assert_op(OP_EncodeBase64, TEXTS("string ['a']"), NO_ATTRS, TEXTS("string ['YQ']"));
  assert_op(OP_DecodeBase64, TEXTS("string ['QQ','QQ==','QUI=','YWJ-','']"), NO_ATTRS,
            TEXTS("string ['A','A','AB','ab~','']"));
  assert_op_fails(OP_DecodeBase64, TEXTS("string ['Q']"), NO_ATTRS, "cannot be base64");
  assert_op_fails(OP_DecodeBase64, TEXTS("string ['+/8=']"), NO_ATTRS, "no digit");
}

TEST(csv_has_quotes_and_defaults) {
  assert_op(
      OP_DecodeCSV, TEXTS("string [' 7 ,\"a\"\"b, c\"',',','-,\"\"']", "int32 [1]", "string ['d']"),
      ATTRS(attr_string("na_value", "-")), TEXTS("int32 [7,1,1]", "string ['a\"b, c','d','d']"));
  assert_op(OP_DecodeCSV, TEXTS("string '1;\"2;3;4'", "string ['']", "float32 [0]"),
            ATTRS(attr_string("field_delim", ";"), attr_bool("use_quote_delim", false),
                  INTS("select_cols", 1, 2)),
            TEXTS("string '\"2'", "float32 3"));
  assert_op_fails(OP_DecodeCSV, TEXTS("string ['1,a,']", "int32[0] []", "string ['d']"), NO_ATTRS,
                  "3 fields");
  assert_op_fails(OP_DecodeCSV, TEXTS("string ['1,\"a']", "int32[0] []", "string ['d']"), NO_ATTRS,
                  "not closed");
  assert_op_fails(OP_DecodeCSV, TEXTS("string ['1,a\"b']", "int32[0] []", "string ['d']"), NO_ATTRS,
                  "must be in quotes");
  assert_op_fails(OP_DecodeCSV, TEXTS("string [',a']", "int32[0] []", "string ['d']"), NO_ATTRS,
                  "no default");
  assert_op_fails(OP_DecodeCSV, TEXTS("string ['x,a']", "int32[0] []", "string ['d']"), NO_ATTRS,
                  "record 0: field 0");
}

TEST(the_rest_of_a_split_may_be_empty) {
  assert_op(OP_StringSplitV2, TEXTS("string [' a,b']", "string ','"),
            ATTRS(attr_int("maxsplit", 0)),
            TEXTS("int64 [[0,0]]", "string [' a,b']", "int64 [1,1]"));
  assert_op(OP_StringSplitV2, TEXTS("string ['a',' b  c ',' ']", "string ''"),
            ATTRS(attr_int("maxsplit", 1)),
            TEXTS("int64 [[0,0],[0,1],[1,0],[1,1]]", "string ['a','','b','c ']", "int64 [3,2]"));
}

TEST(cases_follow_unicode) {
  assert_op(OP_StringLower, TEXTS("string ['ΛΟΓΟΣ','İzmir']"),
            ATTRS(attr_string("encoding", "utf-8")), TEXTS("string ['λογος','i̇zmir']"));
  assert_op(OP_StringUpper, TEXTS("string ['ﬁsh ß']"), ATTRS(attr_string("encoding", "utf-8")),
            TEXTS("string ['FISH SS']"));
  assert_op(OP_StringUpper, TEXTS("string ['aé']"), NO_ATTRS, TEXTS("string ['Aé']"));
  assert_op(OP_AsString, TEXTS("string ['ab']"),
            ATTRS(attr_int("width", 4), attr_string("fill", "-")), TEXTS("string ['ab  ']"));
  assert_op(OP_UnicodeEncode, TEXTS("int32 [65,65534]", "int64 [0,2]"),
            ATTRS(attr_string("output_encoding", "UTF-8")), TEXTS("string ['A�']"));
}

TEST(patterns_know_unicode_and_quotes) {
  assert_op(OP_StaticRegexReplace, TEXTS("string ['aa.. é7Kσ']"),
            ATTRS(attr_string("pattern", "\\Qa.\\E+"), attr_string("rewrite", "_")),
            TEXTS("string ['a_ é7Kσ']"));
  assert_op(OP_StaticRegexReplace, TEXTS("string ['aa.. é7Kσ']"),
            ATTRS(attr_string("pattern", "(?U)a+"), attr_string("rewrite", "_")),
            TEXTS("string ['__.. é7Kσ']"));
  assert_op(OP_StaticRegexReplace, TEXTS("string ['aa.. é7Kσ']"),
            ATTRS(attr_string("pattern", "(?i)[[:^upper:]]"), attr_string("rewrite", "_")),
            TEXTS("string ['aa_____K_']"));
  assert_op(OP_StaticRegexReplace, TEXTS("string ['aa.. é7Kσ']"),
            ATTRS(attr_string("pattern", "(?i)É|k"), attr_string("rewrite", "_")),
            TEXTS("string ['aa.. _7_σ']"));
  assert_op(OP_StaticRegexReplace, TEXTS("string ['aa.. é7Kσ']"),
            ATTRS(attr_string("pattern", "\\p{N}+|\\p{Greek}"), attr_string("rewrite", "_")),
            TEXTS("string ['aa.. é_K_']"));
  assert_op(OP_StaticRegexReplace, TEXTS("string ['aa.. é7Kσ']"),
            ATTRS(attr_string("pattern", "[^\\PL]"), attr_string("rewrite", "_")),
            TEXTS("string ['__.. _7__']"));
  assert_op(OP_StaticRegexFullMatch, TEXTS("string ['é','a']"),
            ATTRS(attr_string("pattern", "\\C\\C")), TEXTS("bool [1,0]"));
  assert_op_fails(OP_StaticRegexFullMatch, TEXTS("string ['a']"),
                  ATTRS(attr_string("pattern", "\\p{Nope}")), "unknown class");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(base64_is_padded_or_not),
      cmocka_unit_test(csv_has_quotes_and_defaults),
      cmocka_unit_test(the_rest_of_a_split_may_be_empty),
      cmocka_unit_test(cases_follow_unicode),
      cmocka_unit_test(patterns_know_unicode_and_quotes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
