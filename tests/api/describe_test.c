/* What a graph shows of itself. */
#include "tests/support/public_api.h"

static void assert_describes(const whorl_graph *graph, int style, const char *words) {
  char *text;
  assert_done(whorl_graph_describe(graph, style, NULL, 0, &text));
  if (!strstr(text, words)) {
    fail_msg("\"%s\" is not in:\n%s", words, text);
  }
  whorl_text_free(text);
}

static whorl_value named(whorl_graph *graph, const char *name, const char *op, whorl_value x) {
  return whorl_op(graph, op, name, &x, 1);
}

/* A branch in a loop, whose counter nothing uses. */
static void build_nest(whorl_graph *graph) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_FLOAT32, SIZES(WHORL_UNKNOWN, 2));
  whorl_value flag = whorl_placeholder(graph, "flag", WHORL_BOOL, 0, NULL);
  whorl_for_begin(graph, "repeat", whorl_integer(graph, 3), &x, 1);
  whorl_if_begin(graph, "choice", flag);
  whorl_else(graph, VALUE_LIST(named(graph, "sine", "Sin", x)));
  whorl_if_end(graph, &x, 1);
  whorl_loop_end(graph, &x, 1);
  named(graph, "y", "Neg", x);
}

GRAPH_TEST(either_form_is_listed_as_nested_text) {
  build_nest(graph);
  assert_describes(graph, WHORL_DESCRIBE_PROGRAM,
                   "      branch choice on flag:\n        true:\n          sine = Sin(");
  whorl_graph *lowered;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V1, NULL, 0, &lowered));
  assert_describes(lowered, WHORL_DESCRIBE_PROGRAM, " on flag:\n        true:\n          ");
  assert_describes(lowered, WHORL_DESCRIBE_INTERFACE, "outputs:\n  y: float32[?,2]\n");
  whorl_graph_free(lowered);
}

/* How many boxes are open where the text first has these words. */
static int boxes_around(const char *text, const char *words) {
  const char *end = strstr(text, words);
  assert_non_null(end);
  int depth = -1;
  for (const char *at = text; at < end; at++) {
    depth += (*at == '{') - (*at == '}');
  }
  return depth;
}

GRAPH_TEST(loops_and_branches_are_drawn_as_nested_boxes) {
  build_nest(graph);
  char *text;
  assert_done(whorl_graph_describe(graph, WHORL_DESCRIBE_DOT, NULL, 0, &text));
  assert_int_equal(boxes_around(text, "\"loop repeat\""), 1);
  assert_int_equal(boxes_around(text, "\"branch choice\""), 3);
  assert_int_equal(boxes_around(text, "\"sine\\n"), 4);
  assert_int_equal(boxes_around(text, "\"y\\n"), 0);
  whorl_text_free(text);
}

GRAPH_TEST(a_function_that_calls_itself_is_listed_after_the_program) {
  whorl_function_begin(graph, "again");
  whorl_value given = whorl_parameter(graph, WHORL_INT32, 0, NULL);
  whorl_declare_result(graph, WHORL_INT32, 0, NULL);
  whorl_function_end(graph,
                     VALUE_LIST(whorl_add(graph, given, whorl_call(graph, "again", &given, 1))));
  whorl_name(graph, whorl_call(graph, "again", VALUE_LIST(whorl_integer(graph, 7))), "y");
  assert_describes(graph, WHORL_DESCRIBE_PROGRAM, "(7) : int32");
  assert_describes(graph, WHORL_DESCRIBE_PROGRAM, "  return y\n\nfunction again:\n");
}

GRAPH_TEST(an_initializer_is_a_target_and_no_output) {
  whorl_value total = whorl_variable(graph, "total", whorl_integer(graph, 0));
  whorl_initializer(graph, "init");
  named(graph, "y", "Neg", whorl_read(graph, total));
  assert_describes(graph, WHORL_DESCRIBE_INTERFACE,
                   "outputs:\n  y: int32[]\ntargets:\n  init\nvariables:\n  total: int32[]\n");
}

TEST(a_name_stays_text_in_a_drawing_a_listing_and_a_written_graph) {
  static const char TEXT[] =
      "node { op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } "
      "       name: 'a\"]\\n<b>&lt;\\\\N\\377\\303\\251' } "
      "node { name: 'y' op: 'Neg' input: 'a\"]\\n<b>&lt;\\\\N\\377\\303\\251' }";
  whorl_graph *graph;
  assert_done(whorl_graph_decode(TEXT, sizeof TEXT - 1, NULL, &graph));
  assert_describes(graph, WHORL_DESCRIBE_PROGRAM, "Neg(a\\\"]\\n<b>&lt;\\\\N\\377\303\251)");
  assert_describes(graph, WHORL_DESCRIBE_DOT,
                   "label=\"a\\\\\\\"]\\\\n<b>&amp;lt;\\\\\\\\N\\\\377\303\251\\n");
  char *bytes;
  int64_t size;
  assert_done(whorl_graph_encode(graph, 1, &bytes, &size));
  whorl_graph *again;
  assert_done(whorl_graph_decode(bytes, size, NULL, &again));
  whorl_tensor *names;
  assert_done(whorl_graph_list(again, WHORL_LIST_INPUTS, &names));
  assert_string_equal(whorl_tensor_string(names, 0, NULL), "a\"]\n<b>&lt;\\N\377\303\251");
  whorl_tensor_free(names);
  whorl_graph_free(again);
  whorl_text_free(bytes);
  whorl_graph_free(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(either_form_is_listed_as_nested_text),
      cmocka_unit_test(loops_and_branches_are_drawn_as_nested_boxes),
      cmocka_unit_test(a_function_that_calls_itself_is_listed_after_the_program),
      cmocka_unit_test(an_initializer_is_a_target_and_no_output),
      cmocka_unit_test(a_name_stays_text_in_a_drawing_a_listing_and_a_written_graph),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
