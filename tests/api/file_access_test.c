/* A model reads and writes only where it is allowed to. Each test has the folder "in", which is
 * allowed, beside "out" and "in_too", which are not. */
#include <stdio.h>
#include <unistd.h>

#include "compat/files/file.h"
#include "tests/support/public_api.h"
#include "tests/support/scratch.h"

static void make_folders(void) {
  scratch_write("in/note", bytes_of_string("public"));
  scratch_write("out/note", bytes_of_string("private"));
  scratch_write("in_too/note", bytes_of_string("private"));
  assert_int_equal(symlink("../out", scratch_path("in/door")), 0);
  assert_int_equal(symlink("../out/note", scratch_path("in/link")), 0);
  assert_int_equal(symlink("../out/new", scratch_path("in/dangling")), 0);
  assert_int_equal(symlink("../out/note", scratch_path("in/trap.index")), 0);
}

static void assert_outside_untouched(void) {
  Arena arena = {0};
  NameArray names = {0};
  Bytes content;
  assert_ok(folder_list(&arena, scratch_path("out"), &names));
  assert_ok(file_read_into(&arena, scratch_path("out/note"), &content));
  assert_int_equal(names.count, 3); /* With "." and "..". */
  assert_string_equal(content.data, "private");
  assert_int_equal(scratch_count(), 3);
  arena_free(&arena);
}

static whorl_value text(whorl_graph *graph, const char *format, const char *words) {
  char literal[1024];
  snprintf(literal, sizeof literal, format, words);
  return whorl_literal(graph, WHORL_STRING, literal);
}

/* Runs one op on a path that the model computes, from a part that is fed and a part of its own. */
static whorl_status *run_op(const char *op, const char *name, int32_t access, const char *result) {
  whorl_graph *graph = whorl_graph_create();
  whorl_value start = whorl_placeholder(graph, "start", WHORL_STRING, 0, NULL);
  whorl_value inputs[] = {
      whorl_op(graph, "StringJoin", NULL, VALUE_LIST(start, text(graph, "\"/%s\"", name))),
      text(graph, strcmp(op, "WriteFile") == 0 ? "\"%s\"" : "[\"%s\"]", "word"),
      text(graph, "[\"%s\"]", ""), real_constant(graph, 1)};
  int count = strcmp(op, "WriteFile") == 0 ? 2 : strcmp(op, "Save") == 0 ? 3 : op[0] == 'S' ? 4 : 1;
  whorl_op(graph, op, "use", inputs, count);
  whorl_session *session = whorl_session_create(graph);
  assert_done(access ? whorl_session_set_file_access(session, scratch_path("in"), access) : NULL);
  whorl_step *step = whorl_step_create(session);
  char literal[1024];
  snprintf(literal, sizeof literal, "\"%s\"", scratch_path("in"));
  whorl_step_feed_literal(step, "start", literal);
  result ? (void)whorl_step_fetch(step, "use") : whorl_step_target(step, "use");
  whorl_status *status = whorl_step_run(step);
  if (!status && result && *result) {
    assert_result(step, 0, result);
  } else if (!status && result) {
    assert_int_equal(whorl_tensor_count(whorl_step_result(step, 0)), 1);
  }
  whorl_step_free(step);
  whorl_session_free(session);
  whorl_graph_free(graph);
  return status;
}

static const char *const WAYS_OUT[] = {"../out/note", "../out/new",      "../in_too/note",
                                       "door/note",   "door/new/new",    "link",
                                       "dangling",    "new/../../out/x", "door/../x"};

TEST(nothing_is_allowed_by_default_and_each_access_is_its_own) {
  make_folders();
  assert_refused(run_op("ReadFile", "note", 0, ""), "--allow-read");
  assert_refused(run_op("ReadFile", "note", WHORL_FILES_WRITE, ""), "--allow-read");
  assert_refused(run_op("WriteFile", "note", 0, NULL), "--allow-write");
  assert_refused(run_op("WriteFile", "note", WHORL_FILES_READ, NULL), "--allow-write");
  assert_done(run_op("ReadFile", "door/../in/note", WHORL_FILES_READ, "string \"public\""));
  assert_done(run_op("WriteFile", "new/deep/note", WHORL_FILES_WRITE, NULL));
  assert_done(run_op("ReadFile", "new/deep/note", WHORL_FILES_READ, "string \"word\""));
  assert_refused(run_op("ReadFile", "absent", WHORL_FILES_READ, ""), "No such file");
}

TEST(no_path_leads_out_of_the_folder) {
  static const char *const WRITERS[] = {"WriteFile", "Save", "SaveSlices", "SaveV2"};
  make_folders();
  for (int i = 0; i < COUNT_OF(WAYS_OUT); i++) {
    assert_refused(run_op("ReadFile", WAYS_OUT[i], WHORL_FILES_READ, ""), "--allow-read");
    for (int k = 0; k < COUNT_OF(WRITERS); k++) {
      assert_refused(run_op(WRITERS[k], WAYS_OUT[i], WHORL_FILES_WRITE, NULL), "--allow-write");
    }
  }
  assert_refused(run_op("SaveV2", "trap", WHORL_FILES_WRITE, NULL), "--allow-write");
  assert_refused(run_op("SaveV2", "../in", WHORL_FILES_WRITE, NULL), "--allow-write");
  assert_outside_untouched();
}

TEST(saving_updates_no_list_of_checkpoints_outside) {
  make_folders();
  scratch_write("in_too/checkpoint", bytes_of_string("model_checkpoint_path: \"best\""));
  assert_int_equal(symlink("../in_too/checkpoint", scratch_path("in/checkpoint")), 0);
  assert_refused(run_op("SaveV2", "model", WHORL_FILES_WRITE, NULL), "--allow-write");
}

TEST(a_pattern_matches_only_what_may_be_read) {
  make_folders();
  assert_done(run_op("MatchingFiles", "*", WHORL_FILES_READ, ""));
  assert_refused(run_op("MatchingFiles", "../out/*", WHORL_FILES_READ, ""), "--allow-read");
  assert_refused(run_op("MatchingFiles", "*/../*", WHORL_FILES_READ, ""), "--allow-read");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(nothing_is_allowed_by_default_and_each_access_is_its_own),
      scratch_test(no_path_leads_out_of_the_folder),
      scratch_test(saving_updates_no_list_of_checkpoints_outside),
      scratch_test(a_pattern_matches_only_what_may_be_read),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
