/* Strings, formatted text, assertions and look-up tables. */
#include "executor/kernels/text/text.h"
#include "tests/support/script.h"

TEST(fingerprints_are_tensorflows_at_every_range_of_lengths) {
  static const struct {
    size_t size;
    uint64_t low_62_bits;
  } cases[] = {
      {0, 1936946117179621455},  {1, 3694432073954588131},   {3, 2640714258260161385},
      {4, 1897425971756105985},  {7, 4341691227789030229},   {8, 4533385575889643785},
      {16, 1469030743107030717}, {17, 2171023947900359592},  {32, 4582052690787775898},
      {33, 2004761416539416594}, {64, 2038540033609931770},  {65, 2608948203458330154},
      {128, 226390950763841354}, {200, 2725806534515858166},
  };
  char letters[200];
  for (int index = 0; index < COUNT_OF(letters); index++) {
    letters[index] = (char)('a' + index % 26);
  }
  for (int index = 0; index < COUNT_OF(cases); index++) {
    assert_int_equal(fingerprint((Bytes){letters, cases[index].size}) % (UINT64_C(1) << 62),
                     cases[index].low_62_bits);
  }
}

TEST(strings_are_joined) {
  Attrs dashed = ATTRS(attr_string("separator", "-"));
  assert_op(OP_StringJoin, TEXTS("string ['a','b']", "string 'c'"), dashed,
            TEXTS("string ['a-c','b-c']"));
  assert_op(OP_ReduceJoin, TEXTS("string [['a','b'],['c','d']]", "int32 [0,1]"), dashed,
            TEXTS("string 'a-c-b-d'"));
  assert_op(OP_ReduceJoin, TEXTS("string [['a','b'],['c','d']]", "int32 -1"), dashed,
            TEXTS("string ['a-b','c-d']"));
}

TEST(numbers_become_text_and_back) {
  assert_op(OP_AsString, TEXTS("int32 [-3]"), ATTRS(attr_int("width", 5), attr_string("fill", "0")),
            TEXTS("string ['-0003']"));
  assert_op(OP_AsString, TEXTS("float32 1.5"), NO_ATTRS, TEXTS("string '1.500000'"));
  assert_op_fails(OP_AsString, TEXTS("int32 1"), ATTRS(attr_string("fill", "n")), "fill");
  assert_op(OP_StringToNumber, TEXTS("string [' 1 ','1e3']"), NO_ATTRS, TEXTS("float32 [1,1000]"));
  assert_op_fails(OP_StringToNumber, TEXTS("string '3000000000'"),
                  ATTRS(attr_type("out_type", DTYPE_INT32)), "3000000000");
  assert_op(OP_DecodeRaw, TEXTS("string ['ab']"),
            ATTRS(attr_type("out_type", DTYPE_INT16), attr_bool("little_endian", false)),
            TEXTS("int16 [[24930]]"));
}

TEST(characters_are_utf8) {
  Attrs by_character = ATTRS(attr_string("unit", "UTF8_CHAR"));
  assert_op(OP_StringLength, TEXTS("string 'né'"), by_character, TEXTS("int32 2"));
  assert_op(OP_Substr, TEXTS("string 'éau'", "int32 [0,-1]", "int32 [2,5]"), by_character,
            TEXTS("string ['éa','u']"));
  assert_op_fails(OP_Substr, TEXTS("string 'a'", "int32 2", "int32 1"), NO_ATTRS, "pos 2");
  assert_op(OP_StringLower, TEXTS("string 'ÉA'"), NO_ATTRS, TEXTS("string 'Éa'"));
  assert_op(OP_StringUpper, TEXTS("string 'éa'"), ATTRS(attr_string("encoding", "utf-8")),
            TEXTS("string 'ÉA'"));
  assert_op(OP_UnicodeDecode, TEXTS("string ['é\xe2\x82z\xff']"),
            ATTRS(attr_string("input_encoding", "UTF-8")),
            TEXTS("int64 [0,4]", "int32 [233,65533,122,65533]"));
}

TEST(strings_are_split) {
  assert_op(OP_StringSplitV2, TEXTS("string [' a  b c ','']", "string ''"),
            ATTRS(attr_int("maxsplit", 1)),
            TEXTS("int64 [[0,0],[0,1]]", "string ['a','b c ']", "int64 [2,2]"));
  assert_op(OP_StringSplitV2, TEXTS("string ['a,','']", "string ','"), NO_ATTRS,
            TEXTS("int64 [[0,0],[0,1],[1,0]]", "string ['a','','']", "int64 [2,2]"));
  assert_op(OP_StringSplit, TEXTS("string ['a,;b']", "string ',;'"), NO_ATTRS,
            TEXTS("int64 [[0,0],[0,1]]", "string ['a','b']", "int64 [1,2]"));
}

TEST(ngrams_are_padded) {
  Attrs attrs = ATTRS(attr_string("separator", " "), attr_ints("ngram_widths", (int64_t[]){2}, 1),
                      attr_string("left_pad", "<"), attr_string("right_pad", ">"),
                      attr_int("pad_width", -1), attr_bool("preserve_short_sequences", false));
  assert_op(OP_StringNGrams, TEXTS("string ['a','b','c']", "int64 [0,2,3]"), attrs,
            TEXTS("string ['< a','a b','b >','< c','c >']", "int64 [0,3,5]"));
  assert_op_fails(OP_StringNGrams, TEXTS("string ['a']", "int64 [0,2]"), attrs, "data_splits");
}

TEST(tensors_are_summarised_as_tensorflow_does) {
  assert_op(OP_StringFormat, TEXTS("int32 [[1,2,3],[4,5,6],[7,8,9]]", "float32 0.1"),
            ATTRS(attr_string("template", "%s and %s"), attr_int("summarize", 1)),
            TEXTS("string '[[1 ... 3]\n ...\n [7 ... 9]] and 0.1'"));
  assert_op_fails(OP_Assert, TEXTS("bool 0", "string 'why'", "int32 [[0,1],[2,3]]"), NO_ATTRS,
                  "assertion failed: [why] [[0 1][2...]...]");
  assert_op_fails(OP_CheckNumerics, TEXTS("float32 [1,inf]"), ATTRS(attr_string("message", "loss")),
                  "loss: the tensor has Inf values");
}

static Builder script;

static Value new_table(Op op) {
  return build(&script, op, NO_VALUES,
               ATTRS(attr_type("key_dtype", DTYPE_STRING), attr_type("value_dtype", DTYPE_INT64)));
}

static Value on_table(Op op, Value table, const char *keys, const char *values) {
  return build(&script, op,
               VALUES(table, build_from_text(&script, keys), build_from_text(&script, values)),
               NO_ATTRS);
}

TEST(a_mutable_table_replaces_values) {
  script_begin(&script);
  Value table = new_table(OP_MutableHashTableV2);
  on_table(OP_LookupTableInsertV2, table, "string ['a','b']", "int64 [1,2]");
  on_table(OP_LookupTableInsertV2, table, "string ['b','']", "int64 [3,4]");
  Value found = on_table(OP_LookupTableFindV2, table, "string [['b','z'],['','a']]", "int64 -1");
  assert_script(&script, VALUES(found, build_unary(&script, OP_LookupTableSizeV2, table)),
                TEXTS("int64 [[3,-1],[4,1]]", "int64 3"));
}

TEST(a_fixed_table_is_filled_once_and_before_use) {
  script_begin(&script);
  Value found = on_table(OP_LookupTableFindV2, new_table(OP_HashTableV2), "string 'a'", "int64 0");
  assert_script_fails(&script, VALUES(found), "not initialized");
  script_begin(&script);
  on_table(OP_InitializeTableV2, new_table(OP_HashTableV2), "string ['a','a']", "int64 [1,2]");
  assert_script_fails(&script, NO_VALUES, "'a' is given two different values");
}

TEST(a_table_reads_no_file_without_a_host) {
  script_begin(&script);
  build_node(&script, OP_InitializeTableFromTextFileV2,
             VALUES(new_table(OP_HashTableV2), build_string(&script, "words.txt")),
             ATTRS(attr_int("key_index", -2), attr_int("value_index", -1)));
  assert_script_fails(&script, NO_VALUES, "may not read 'words.txt'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(fingerprints_are_tensorflows_at_every_range_of_lengths),
      cmocka_unit_test(strings_are_joined),
      cmocka_unit_test(numbers_become_text_and_back),
      cmocka_unit_test(characters_are_utf8),
      cmocka_unit_test(strings_are_split),
      cmocka_unit_test(ngrams_are_padded),
      cmocka_unit_test(tensors_are_summarised_as_tensorflow_does),
      cmocka_unit_test(a_mutable_table_replaces_values),
      cmocka_unit_test(a_fixed_table_is_filled_once_and_before_use),
      cmocka_unit_test(a_table_reads_no_file_without_a_host),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
