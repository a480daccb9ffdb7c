/* Reading and writing GraphDefs, binary and text. */
#include "compat/files/proto/graph_file.h"
#include "functions/support/wire.h"
#include "tests/support/testing.h"

#define WITH_ATTR(value) "node { name: 'n' op: 'Op' attr { key: 'a' value { " value " } } }"

static const char every_feature[] =
    "node { name: 'q\"<b>\\n\\303\\251' op: 'Op' input: ['x:1', '^y'] device: '/gpu:0'\n"
    "  attr { key: 'z' value { i: 0 } } attr { key: 'f' value { f: 0.1 } }\n"
    "  attr { key: 's' value { s: 'a\\000b' } } attr { key: 'e' value { list {} } }\n"
    "  attr { key: 'b' value { list { b: [true, false] } } }\n"
    "  attr { key: 'r' value { type: DT_FLOAT_REF } }\n"
    "  attr { key: 'h' value { list { shape { unknown_rank: true } shape { dim { size: -1 } } } } "
    "}\n"
    "  attr { key: 'g' value { func { name: 'F' attr { key: 'T' value { type: DT_HALF } } } } }\n"
    "  attr { key: 'o' value { tensor { dtype: DT_INT4 int_val: 3 } } } }\n"
    "library { function {\n"
    "  signature { name: 'F' input_arg { name: 'a' type_attr: 'T' } is_stateful: true\n"
    "    output_arg { name: 'y' type: DT_INT32 } control_output: 'c'\n"
    "    attr { name: 'T' type: 'type' default_value { type: DT_FLOAT } } }\n"
    "  node_def { name: 'n' op: 'Neg' input: 'a' attr { key: 'T' value { placeholder: 'T' } } }\n"
    "  ret { key: 'y' value: 'n:y:0' } control_ret { key: 'c' value: 'n' }\n"
    "  arg_attr { key: 0 value { attr { key: '_note' value { s: 'x' } } } } }\n"
    "  gradient { function_name: 'F' gradient_func: 'G' } }\n"
    "versions { producer: 38 min_consumer: 12 }\n";

static Graph *decode(const char *text) {
  Graph *graph = NULL;
  assert_ok(graph_decode(bytes_of_string(text), &graph));
  return graph;
}

static Status try_decode(Bytes bytes) {
  Graph *graph = NULL;
  Status status = graph_decode(bytes, &graph);
  graph_release(graph);
  return status;
}

static const Attr *first_attr(const Graph *graph) {
  return graph->body.nodes.items[0]->attrs.items;
}

static void assert_same_graph(Bytes content, const Graph *expected) {
  Graph *graph = NULL;
  Buffer got = {0};
  Buffer wanted = {0};
  assert_ok(graph_decode(content, &graph));
  assert_ok(graph_encode(graph, ENCODING_BINARY, &got));
  assert_ok(graph_encode(expected, ENCODING_BINARY, &wanted));
  assert_true(bytes_equal(buffer_bytes(&got), buffer_bytes(&wanted)));
  buffer_free(&got);
  buffer_free(&wanted);
  graph_release(graph);
}

TEST(every_part_of_a_graph_is_read) {
  Graph *graph = decode(every_feature);
  const GraphNode *node = graph->body.nodes.items[0];
  assert_string_equal(node->name, "q\"<b>\n\303\251");
  assert_string_equal(node->inputs[1], "^y");
  assert_string_equal(node->device, "/gpu:0");
  assert_int_equal(attrs_find(node->attrs, "z")->kind, ATTR_INT);
  assert_int_equal(attrs_find(node->attrs, "s")->string.size, 3);
  assert_true(attrs_find(node->attrs, "e")->is_list);
  assert_int_equal(attrs_find(node->attrs, "h")->shapes[0].rank, UNKNOWN);
  assert_non_null(strstr(attrs_find(node->attrs, "o")->opaque->problem, "DT_INT4"));
  const GraphFunction *function = graph_find_function(graph, "F");
  assert_string_equal(function->results.items[0].value, "n:y:0");
  assert_string_equal(function->control_results.items[0].node, "n");
  assert_string_equal(function->gradient, "G");
  assert_int_equal(function->parameters.items[0].attrs.count, 1);
  assert_int_equal(function->declared_attrs.items[0].fallback->dtype, DTYPE_FLOAT32);
  assert_int_equal(graph->producer, 38);
  graph_release(graph);
}

TEST(both_encodings_read_back_as_the_same_graph) {
  Graph *graph = decode(every_feature);
  for (Encoding encoding = ENCODING_BINARY; encoding <= ENCODING_TEXT; encoding++) {
    Buffer buffer = {0};
    assert_ok(graph_encode(graph, encoding, &buffer));
    assert_same_graph(buffer_bytes(&buffer), graph);
    buffer_free(&buffer);
  }
  graph_release(graph);
}

TEST(spellings_of_text_agree) {
  static const char *const spellings[] = {
      "\xef\xbb\xbf# it's {\r\nnode <\r\n name: 'n'; op: \"O\" 'p',\r\n"
      "attr: [{value: {list {f: [2f, -.5]}} key: \"\\x61\"}] >",
      "# old line ends\rnode{name:'\\156'\xc2\xa0op:'Op' attr{key:'a' value{list{f:2 f:-5e-1}}}}",
      "node { name: 'n' op: 'Op' experimental_type { args { type_id: TFT_ANY } }\n"
      "attr { key: 'a' value { i: 1 } } attr { key: 'a' value { list { f: [2, -0.5] } } } }"};
  static const char plain[] = WITH_ATTR("list { f: 2 f: -0.5 }");
  Graph *graph = decode(plain);
  for (int i = 0; i < COUNT_OF(spellings); i++) {
    assert_same_graph(bytes_of_string(spellings[i]), graph);
  }
  char wide[2 * sizeof plain] = "\xff\xfe";
  for (size_t i = 0; plain[i]; i++) {
    wide[2 * i + 2] = plain[i];
  }
  assert_same_graph((Bytes){wide, sizeof wide}, graph);
  graph_release(graph);
}

TEST(mistakes_in_text_are_located) {
  static const char *const cases[][2] = {
      {"node {\r\n\r\n  name = 'x' }", "line 3, column 8: expected ':' or '{', but found '='"},
      {WITH_ATTR("type: DT_FLAOT"), "found 'DT_FLAOT'"},
      {WITH_ATTR("tensor { flaot_val: 1 }"), "did you mean 'float_val'?"},
      {WITH_ATTR("i: 9223372036854775808"), "within the field's range"},
      {"node { name: 'x }\n", "line 1, column 14: a string is not closed"},
      {"node { name: '\\q' }", "unknown escape"},
      {"node { name: 'x'", "the text ends"},
      {"<html>", "not a GraphDef"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {"meta_info_def {} graph_def { versions {} }", "MetaGraph"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    assert_fails(try_decode(bytes_of_string(cases[i][0])), cases[i][1]);
  }
}

TEST(deep_nesting_is_refused) {
  enum { DEPTH = 3000 };
  static const uint32_t outer[] = {1, 5, 2};
  static const uint32_t cycle[] = {10, 2, 2};
  static size_t marks[DEPTH];
  Buffer binary = {0};
  Buffer text = {0};
  buffer_append_string(&text, "node { ");
  for (int i = 0; i < DEPTH; i++) {
    marks[i] = wire_open(&binary, i < 3 ? outer[i] : cycle[i % 3]);
    buffer_append_string(&text, "unknown { ");
  }
  for (int i = DEPTH - 1; i >= 0; i--) {
    wire_close(&binary, marks[i]);
  }
  assert_fails(try_decode(buffer_bytes(&binary)), "100 levels");
  assert_fails(try_decode(buffer_bytes(&text)), "100 deep");
  buffer_free(&binary);
  buffer_free(&text);
}

TEST(tensors_take_their_values_as_tensorflow_does) {
  static const char *const cases[][2] = {
      {WITH_ATTR("tensor { dtype: DT_INT8 tensor_shape { dim { size: 3 } } int_val: [-1, 2] }"),
       "int8 [-1,2,2]"},
      {WITH_ATTR("tensor { dtype: DT_DOUBLE tensor_shape { dim { size: 2 } } }"), "float64 [0,0]"},
      {WITH_ATTR("tensor { dtype: DT_INT64 int64_val: [5, 6] }"), "int64 5"},
      {WITH_ATTR("tensor { dtype: DT_HALF half_val: 15360 }"), "float16 1"},
      {WITH_ATTR("tensor { dtype: DT_COMPLEX64 scomplex_val: [1, 2] }"), "complex64 1+2j"},
      {WITH_ATTR("tensor { dtype: DT_STRING tensor_shape { dim { size: 2 } } "
                 "tensor_content: '\\001\\002abc' }"),
       "string ['a','bc']"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Graph *graph = decode(cases[i][0]);
    assert_tensor(first_attr(graph)->tensor, cases[i][1]);
    graph_release(graph);
  }
}

TEST(huge_or_broken_tensors_cost_nothing_until_needed) {
  Graph *huge = decode(WITH_ATTR("tensor { dtype: 1 tensor_shape { dim { size: 9000000000 } } }"));
  Graph *broken = decode(WITH_ATTR("tensor { dtype: DT_FLOAT tensor_content: 'abc' }"));
  assert_int_equal(first_attr(huge)->kind, ATTR_SHORT_TENSOR);
  assert_non_null(strstr(first_attr(broken)->opaque->problem, "needs 4 bytes, but has 3"));
  graph_release(huge);
  graph_release(broken);
}

TEST(old_scalar_placeholders_have_any_shape) {
#define PLACEHOLDER "node { name: 'x' op: 'Placeholder' attr { key: 'shape' value { shape {} } } }"
  Graph *old = decode(PLACEHOLDER "versions { producer: 21 }");
  Graph *recent = decode(PLACEHOLDER "versions { producer: 22 }");
  assert_int_equal(first_attr(old)->shape->rank, UNKNOWN);
  assert_int_equal(first_attr(recent)->shape->rank, 0);
  graph_release(old);
  graph_release(recent);
}

TEST(tensors_of_every_type_survive_encoding) {
  Dice dice = {1};
  for (int trial = 0; trial < 300; trial++) {
    DType dtype = (DType)dice_below(&dice, DTYPE_COUNT);
    if (dtype_size(dtype) == 0 || dtype_is_boxed(dtype)) {
      continue;
    }
    Tensor *tensor = NULL;
    Tensor *copy = NULL;
    Buffer buffer = {0};
    int spread = 1 + 100 * dice_below(&dice, 2);
    assert_ok(tensor_create(dtype, &SHAPE(dice_below(&dice, 7), dice_below(&dice, 7)), &tensor));
    for (int64_t i = 0; i < tensor->count; i++) {
      tensor_set_integer(tensor, i, dice_below(&dice, spread) - 50);
    }
    Attr attr = attr_tensor("value", tensor);
    Arena arena = {0};
    assert_ok(attr_encode(&attr, &buffer));
    assert_ok(attr_decode(buffer_bytes(&buffer), &arena, "value", &attr));
    if (attr.kind == ATTR_SHORT_TENSOR) {
      assert_ok(short_tensor_expand(attr.short_tensor, &copy));
    }
    assert_true(tensor_equal(tensor, copy ? copy : attr.tensor));
    tensor_release(tensor);
    tensor_release(copy);
    arena_free(&arena);
    buffer_free(&buffer);
  }
}

TEST(a_damaged_graph_is_refused_or_can_be_written_again) {
  Graph *graph = decode(every_feature);
  Buffer sound = {0};
  Dice dice = {2};
  int refused = 0;
  assert_ok(graph_encode(graph, ENCODING_BINARY, &sound));
  graph_release(graph);
  for (int trial = 0; trial < 2000; trial++) {
    Buffer bytes = {0};
    buffer_append(&bytes, sound.data, sound.size);
    bytes.data[dice_below(&dice, (int)bytes.size)] = (char)dice_below(&dice, 256);
    Status status = graph_decode(buffer_bytes(&bytes), &graph);
    refused += status != STATUS_OK;
    if (!status) {
      assert_ok(graph_encode(graph, ENCODING_TEXT, &bytes));
      graph_release(graph);
    }
    status_free(status);
    buffer_free(&bytes);
  }
  assert_in_range(refused, 200, 1800);
  buffer_free(&sound);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_part_of_a_graph_is_read),
      cmocka_unit_test(both_encodings_read_back_as_the_same_graph),
      cmocka_unit_test(spellings_of_text_agree),
      cmocka_unit_test(mistakes_in_text_are_located),
      cmocka_unit_test(deep_nesting_is_refused),
      cmocka_unit_test(tensors_take_their_values_as_tensorflow_does),
      cmocka_unit_test(huge_or_broken_tensors_cost_nothing_until_needed),
      cmocka_unit_test(old_scalar_placeholders_have_any_shape),
      cmocka_unit_test(tensors_of_every_type_survive_encoding),
      cmocka_unit_test(a_damaged_graph_is_refused_or_can_be_written_again),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
