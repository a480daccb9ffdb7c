/* tf.data against the answers that TensorFlow recorded; see datasets/record.py. */
#include <math.h>
#include <stdio.h>

#include "api/public/handles.h"
#include "api/session/pipeline.h"
#include "compat/datasets.h"
#include "compat/files/file.h"
#include "tests/support/graph_text.h"
#include "tests/support/scratch.h"

static const char *const PIPELINES[] = {
    "ranges",  "map",           "batch",     "padded",   "zip",     "repeat",
    "shuffle", "fixed_shuffle", "scan",      "flat_map", "unbatch", "single",
    "nested",  "epochs",        "anonymous", "choice",   "cached"};

static whorl_graph *load(void) {
  whorl_graph *graph = NULL;
  assert_done(whorl_graph_load("tests/compat/datasets/pipelines.pb", NULL, NULL, &graph));
  return graph;
}

static whorl_session *open_pipelines(void) {
  whorl_graph *graph = load();
  whorl_session *session = whorl_session_create(graph);
  whorl_graph_free(graph);
  return session;
}

static void assert_agree(whorl_session *session, const char *got, const char *want) {
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, got);
  whorl_step_fetch(step, want);
  assert_done(whorl_step_run(step));
  const Tensor *result = (const Tensor *)whorl_step_result(step, 0);
  const Tensor *answer = (const Tensor *)whorl_step_result(step, 1);
  assert_true(shape_equal(&result->shape, &answer->shape));
  for (int64_t i = 0; i < answer->count; i++) {
    double expected = tensor_get_real(answer, i);
    if (!(fabs(tensor_get_real(result, i) - expected) <= 1e-9 * (1 + fabs(expected)))) {
      fail_msg("%s is %g, not %g", got, tensor_get_real(result, i), expected);
    }
  }
  whorl_step_free(step);
}

static void assert_pipelines(whorl_session *session) {
  for (int i = 0; i < COUNT_OF(PIPELINES); i++) {
    char names[2][64];
    snprintf(names[0], sizeof names[0], "%s/got", PIPELINES[i]);
    snprintf(names[1], sizeof names[1], "%s/want", PIPELINES[i]);
    assert_agree(session, names[0], names[1]);
  }
  whorl_session_free(session);
}

TEST(each_pipeline_gives_what_tensorflow_does) {
  assert_pipelines(open_pipelines());
}

TEST(they_do_after_a_conversion_too) {
  whorl_graph *graph = load();
  whorl_graph *lowered = NULL;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V1, NULL, 0, &lowered));
  assert_pipelines(whorl_session_create(lowered));
  whorl_graph_free(lowered);
  whorl_graph_free(graph);
}

TEST(a_frozen_graph_holds_plain_loops) {
  static const char *const KEPT[] = {"epochs/got", "epochs/want"};
  whorl_session *session = open_pipelines();
  whorl_graph *frozen = NULL;
  assert_done(whorl_session_freeze(session, WHORL_FORM_V1, KEPT, COUNT_OF(KEPT), &frozen));
  whorl_session_free(session);
  const Graph *graph = frozen->model.graph;
  for (int id = 0; id < graph->body.nodes.count; id++) {
    assert_false(op_uses_dataset(op_find(graph->body.nodes.items[id]->op)->op));
  }
  session = whorl_session_create(frozen);
  assert_agree(session, KEPT[0], KEPT[1]);
  whorl_session_free(session);
  whorl_graph_free(frozen);
}

TEST(a_loop_over_a_dataset_has_a_gradient) {
  whorl_graph *graph = load();
  whorl_value slope =
      whorl_gradient(graph, whorl_find(graph, "energy/got"), whorl_find(graph, "x"));
  whorl_name(graph, slope, "slope");
  whorl_session *session = whorl_session_create(graph);
  assert_agree(session, "slope", "gradient/want");
  whorl_session_free(session);
  whorl_graph_free(graph);
}

/* Fetches `name`, or runs it if nothing is expected, with one placeholder perhaps fed a text. */
static whorl_status *run(whorl_session *session, const char *name, const char *expected,
                         const char *feed, const char *text) {
  whorl_step *step = whorl_step_create(session);
  if (feed) {
    char literal[1024];
    snprintf(literal, sizeof literal, "\"%s\"", text);
    whorl_step_feed_literal(step, feed, literal);
  }
  expected ? (void)whorl_step_fetch(step, name) : whorl_step_target(step, name);
  whorl_status *status = whorl_step_run(step);
  if (!status && expected) {
    assert_result(step, 0, expected);
  }
  whorl_step_free(step);
  return status;
}

#define assert_gives(session, name, expected) assert_done(run(session, name, expected, NULL, NULL))

static void assert_stops(whorl_session *session, const char *name, int code) {
  whorl_status *status = run(session, name, NULL, NULL, NULL);
  assert_int_equal(whorl_status_code(status), code);
  whorl_status_free(status);
}

TEST(a_one_shot_iterator_keeps_its_place_and_then_stays_at_its_end) {
  whorl_session *session = open_pipelines();
  assert_gives(session, "once", "int64 0");
  assert_gives(session, "by_handle", "int64 1");
  assert_gives(session, "once", "int64 4");
  assert_stops(session, "once", WHORL_OUT_OF_RANGE);
  assert_stops(session, "by_handle", WHORL_OUT_OF_RANGE);
  whorl_session_free(session);
}

TEST(an_iterator_follows_the_initializer_that_ran_last) {
  whorl_session *session = open_pipelines();
  assert_stops(session, "next", WHORL_FAILED_PRECONDITION);
  assert_gives(session, "start_rows", NULL);
  assert_gives(session, "next", "int64 1");
  assert_gives(session, "next", "int64 3");
  assert_gives(session, "start_quotients", NULL);
  assert_gives(session, "next", "int64 -3");
  assert_gives(session, "next", "int64 -6");
  assert_stops(session, "next", WHORL_INVALID_ARGUMENT);
  assert_stops(session, "next", WHORL_FAILED_PRECONDITION);
  assert_gives(session, "start_rows", NULL);
  assert_gives(session, "next", "int64 1");
  whorl_session_free(session);
}

TEST(lines_and_records_are_read_where_that_is_allowed) {
  whorl_session *session = open_pipelines();
  const char *lines = scratch_write("lines", bytes_of_string("one\r\n\ntwo"));
  assert_refused(run(session, "lines", NULL, "paths", lines), "--allow-read");
  assert_done(whorl_session_set_file_access(session, scratch_path("."), WHORL_FILES_READ));
  assert_done(run(session, "lines", "string [\"one\", \"\", \"two\"]", "paths", lines));
  Bytes records;
  assert_ok(file_read("tests/compat/datasets/records.tfrecord", &records));
  assert_done(run(session, "records", "string [\"first\", \"\", \"third\"]", "paths",
                  scratch_write("whole", records)));
  const char *cut = scratch_write("cut", (Bytes){records.data, records.size - 1});
  assert_refused(run(session, "records", NULL, "paths", cut), "at byte 37: a record is cut short");
  assert_refused(run(session, "records", NULL, "paths", lines), "cut short");
  file_free(records);
  whorl_session_free(session);
}

TEST(a_savers_own_ops_save_and_restore) {
  whorl_session *session = open_pipelines();
  const char *prefix = scratch_path("run/model");
  assert_gives(session, "weights/Assign", NULL);
  assert_refused(run(session, "save/Identity", NULL, "save/Const", prefix), "--allow-write");
  assert_int_equal(scratch_count(), 0);
  assert_done(whorl_session_set_file_access(session, scratch_path("."), WHORL_FILES_WRITE));
  assert_done(run(session, "save/Identity", NULL, "save/Const", prefix));
  assert_int_equal(path_kind(scratch_path("run/model_temp")), PATH_MISSING);
  assert_gives(session, "AssignAddVariableOp", NULL);
  assert_done(run(session, "save/restore_all", NULL, "save/Const", prefix));
  assert_gives(session, "weights/Read/ReadVariableOp", "float32 [1, 2]");
  assert_gives(session, "summaries", "string \"\"");
  whorl_session_free(session);
}

static int64_t allowed_left;

static bool may_allocate(size_t size) {
  (void)size;
  return allowed_left-- != 0;
}

/* Returns whether the allocation to fail was never reached. */
static bool lower_failing(const Graph *graph, const char *fetch, int64_t allowed) {
  Pipeline pipeline = {0};
  assert_ok(library_create(&pipeline.library));
  assert_ok(pipeline_import(&pipeline, graph, &(Request){.fetches = &fetch, .fetch_count = 1}));
  allowed_left = allowed;
  memory_set_gate(may_allocate);
  Status status = lower_datasets(&pipeline);
  memory_set_gate(NULL);
  assert_true(!status || status_code(status) == CODE_RESOURCE_EXHAUSTED);
  status_free(status);
  arena_free(&pipeline.scratch);
  library_free(pipeline.library);
  return allowed_left >= 0;
}

TEST(lowering_survives_a_lack_of_memory) {
  static const char *const FETCHES[] = {"padded/got", "zip/got",    "flat_map/got",
                                        "epochs/got", "choice/got", "anonymous/got",
                                        "next",       "by_handle",  "cached/got"};
  whorl_graph *graph = load();
  for (int i = 0; i < COUNT_OF(FETCHES); i++) {
    for (int64_t allowed = i; !lower_failing(graph->model.graph, FETCHES[i], allowed);) {
      allowed += 37;
    }
  }
  whorl_graph_free(graph);
}

#define ELEMENTS TEXT_ATTR("output_types", "list { type: DT_FLOAT }") SHAPES
#define SHAPES TEXT_ATTR("output_shapes", "list { shape { unknown_rank: true } }")

TEST(a_pipeline_with_too_much_state_is_refused) {
  Buffer text = {0};
  buffer_append_string(&text, TEXT_NODE("x", "Const", TEXT_FLOAT(1)));
  buffer_append_string(&text, "node { name: 'rows0' op: 'TensorSliceDataset' " SHAPES);
  for (int i = 0; i < 1024; i++) {
    buffer_append_string(&text, TEXT_INPUT("x"));
  }
  buffer_append_string(&text, "} ");
  for (int i = 0; i < 4; i++) {
    buffer_format(&text, TEXT_NODE("rows%d", "UnbatchDataset", TEXT_INPUT("rows%d") ELEMENTS),
                  i + 1, i);
  }
  buffer_append_string(&text, "node { name: 'y' op: 'DatasetToSingleElement' input: 'rows4' " SHAPES
                              "attr { key: 'output_types' value { list { ");
  for (int i = 0; i < 1024; i++) {
    buffer_append_string(&text, "type: DT_FLOAT ");
  }
  buffer_append_string(&text, "} } } }");
  whorl_graph *graph = graph_from_text(buffer_string(&text));
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, "y");
  assert_refused(whorl_step_run(step), "loop variables");
  whorl_step_free(step);
  whorl_graph_free(graph);
  buffer_free(&text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_pipeline_gives_what_tensorflow_does),
      cmocka_unit_test(they_do_after_a_conversion_too),
      cmocka_unit_test(a_frozen_graph_holds_plain_loops),
      cmocka_unit_test(a_loop_over_a_dataset_has_a_gradient),
      cmocka_unit_test(a_one_shot_iterator_keeps_its_place_and_then_stays_at_its_end),
      cmocka_unit_test(an_iterator_follows_the_initializer_that_ran_last),
      cmocka_unit_test(lowering_survives_a_lack_of_memory),
      cmocka_unit_test(a_pipeline_with_too_much_state_is_refused),
      scratch_test(lines_and_records_are_read_where_that_is_allowed),
      scratch_test(a_savers_own_ops_save_and_restore),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
