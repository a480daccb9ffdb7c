/* Loading models with their checkpoints and assets, saving them, and what they may not read. */
#include <stdio.h>
#include <unistd.h>

#include "api/session/restore.h"
#include "compat/files/checkpoint/checkpoint.h"
#include "tests/support/scratch.h"

#define ATTR(key, value) " attr { key: '" key "' value { " value " } }"
#define NODE(name, op, rest) "node { name: '" name "' op: '" op "' " rest " }\n"
#define STRINGS(name, shape, values)                                                               \
  NODE(name, "Const",                                                                              \
       ATTR("dtype", "type: DT_STRING")                                                            \
           ATTR("value",                                                                           \
                "tensor { dtype: DT_STRING tensor_shape {" shape "} string_val: " values " }"))
#define PAIR "dim { size: 2 }"
#define FLOAT ATTR("T", "type: DT_FLOAT")
#define VARIABLE(name)                                                                             \
  NODE(name, "VariableV2", ATTR("dtype", "type: DT_FLOAT") ATTR("shape", "shape {" PAIR "}"))

#define VARIABLES                                                                                  \
  VARIABLE("low") VARIABLE("high") NODE("step", "AssignAdd", "input: ['low', 'high']" FLOAT)

/* Restores the two variables as the halves of the key "whole". */
#define SAVER                                                                                      \
  STRINGS("prefix", "", "'model'")                                                                 \
  STRINGS("keys", PAIR, "['whole', 'whole']")                                                      \
  STRINGS("slices", PAIR, "['4 0,2', '4 2,2']")                                                    \
  NODE("read", "RestoreV2",                                                                        \
       "input: ['prefix', 'keys', 'slices']" ATTR("dtypes", "list { type: [1, 1] }"))              \
  NODE("set_low", "Assign", "input: ['low', 'read']" FLOAT)                                        \
  NODE("set_high", "Assign", "input: ['high', 'read:1']" FLOAT)                                    \
  NODE("set_all", "NoOp", "input: ['^set_low', '^set_high']")

#define SMALL_SAVER                                                                                \
  STRINGS("small_prefix", "", "'model'")                                                           \
  STRINGS("key", "", "'half'")                                                                     \
  NODE("read_half", "Restore", "input: ['small_prefix', 'key']" ATTR("dt", "type: DT_FLOAT"))      \
  NODE("set_half", "Assign", "input: ['low', 'read_half']" FLOAT)

#define VOCABULARY                                                                                 \
  STRINGS("path", "", "'unset'")                                                                   \
  NODE("table", "HashTableV2",                                                                     \
       ATTR("key_dtype", "type: DT_STRING") ATTR("value_dtype", "type: DT_INT64")                  \
           ATTR("shared_name", "s: 'words'"))                                                      \
  NODE("fill", "InitializeTableFromTextFileV2",                                                    \
       "input: ['table', 'path']" ATTR("key_index", "i: -2") ATTR("value_index", "i: -1"))         \
  NODE("size", "LookupTableSizeV2", "input: 'table'")

static const char saved_model_format[] =
    "saved_model_schema_version: 1\n"
    "meta_graphs { meta_info_def { tags: ['train', 'gpu'] } graph_def { " VARIABLE(
        "other") "} }\n"
                 "meta_graphs { meta_info_def { tags: 'serve' } graph_def { " VARIABLES SAVER
                     VOCABULARY "}\n"
                 "  saver_def { filename_tensor_name: 'prefix:0' restore_op_name: 'set_all' }\n"
                 "  signature_def { key: 'count' value { outputs { key: 'n' value { name: 'size:0' "
                 "} } } }\n"
                 "  collection_def { key: 'legacy_init_op' value { node_list { value: 'fill' } } "
                 "}\n"
                 "  collection_def { key: 'saved_model_assets' value { any_list { value {\n"
                 "    [type.googleapis.com/tensorflow.AssetFileDef] {\n"
                 "      tensor_info { name: 'path:0' } filename: '%s' } } } } } }\n";

static const char *write_checkpoint(const char *name, const char *key, const char *value) {
  Tensor *tensor = tensor_from_text(value);
  Tensor *note = tensor_from_text("string 'kept'");
  assert_ok(checkpoint_write(scratch_path(name), CHECKPOINT_BUNDLE,
                             (KeyedTensor[]){{key, tensor}, {"note", note}}, 2));
  tensor_release(tensor);
  tensor_release(note);
  return scratch_path(name);
}

static const char *write_saved_model(const char *asset) {
  Buffer text = {0};
  buffer_format(&text, saved_model_format, asset);
  scratch_write("saved/saved_model.pbtxt", buffer_bytes(&text));
  scratch_write("saved/assets/words.txt", bytes_of_string("a\nb\nc\n"));
  scratch_write("saved/variables/variables.index", bytes_of_string(""));
  write_checkpoint("saved/variables/variables", "whole", "float32 [1,2,3,4]");
  buffer_free(&text);
  return scratch_path("saved");
}

static Session *open_session(const char *path, const char *checkpoint) {
  Model model;
  Session *session = NULL;
  assert_ok(model_read(path, &(ModelOptions){.checkpoint = checkpoint}, &model));
  assert_ok(session_create(&model, NULL, &session));
  model_release(&model);
  return session;
}

static Session *open_graph(const char *text, const char *checkpoint) {
  return open_session(scratch_write("graph/graph.pbtxt", bytes_of_string(text)), checkpoint);
}

static void assert_fetches(Session *session, const char *name, const char *expected) {
  Tensor *result = NULL;
  assert_ok(session_start(session));
  assert_ok(session_run(session, &(Step){.fetches = &name, .fetch_count = 1}, &result));
  assert_tensor(result, expected);
  tensor_release(result);
}

static void assert_start_fails(Session *session, const char *words) {
  assert_fails(session_start(session), words);
  session_free(session);
}

TEST(a_saved_model_restores_itself_and_reads_its_assets) {
  Session *session = open_session(write_saved_model("words.txt"), NULL);
  const Signature *signature = NULL;
  assert_ok(model_find_signature(session_model(session), NULL, &signature));
  assert_fetches(session, signature_find(signature->outputs, "n")->name, "int64 3");
  assert_fetches(session, "high", "float32 [3,4]");
  assert_fails(model_find_signature(session_model(session), "x", &signature), "has 'count'");
  session_free(session);
}

TEST(tags_must_match_as_a_set) {
  const char *path = write_saved_model("words.txt");
  Model model;
  assert_ok(model_read(path, &(ModelOptions){TEXTS("gpu", "train"), 2}, &model));
  assert_string_equal(model.graph->body.nodes.items[0]->name, "other");
  model_release(&model);
  assert_fails(model_read(path, &(ModelOptions){TEXTS("train"), 1}, &model),
               "the choices are 'train,gpu' and 'serve'");
  assert_fails(model_read(scratch_path("saved/assets"), NULL, &model), "no saved_model.pb");
}

TEST(training_resumes_from_what_was_saved) {
  Session *first = open_graph(VARIABLES SAVER, write_checkpoint("a", "whole", "float32 [1,2,3,4]"));
  assert_fetches(first, "step", "float32 [4,6]");
  assert_ok(session_save(first, session_model(first), scratch_path("a")));
  session_free(first);

  Session *second = open_graph(VARIABLES SAVER, scratch_path("a"));
  Checkpoint *checkpoint = NULL;
  assert_fetches(second, "step", "float32 [7,10]");
  assert_ok(checkpoint_open(scratch_path("a"), &checkpoint));
  assert_int_equal(checkpoint_count(checkpoint), 2);
  assert_non_null(checkpoint_find(checkpoint, bytes_of_string("note")));
  checkpoint_close(checkpoint);
  session_free(second);
}

TEST(without_a_restore_op_variables_go_by_name) {
  Session *session = open_graph(VARIABLES, write_checkpoint("a", "high", "float32 [5,6]"));
  assert_fetches(session, "high", "float32 [5,6]");
  assert_ok(session_save(session, session_model(session), scratch_path("b")));
  session_free(session);
  session = open_graph(VARIABLES, scratch_path("b"));
  assert_fetches(session, "high", "float32 [5,6]");
  session_free(session);
}

TEST(a_checkpoint_that_does_not_fit_is_refused_by_name) {
  assert_start_fails(open_graph(VARIABLES, write_checkpoint("a", "low", "float32 [1,2,3]")),
                     "'low' has shape [3]");
  assert_start_fails(open_graph(VARIABLES, write_checkpoint("a", "low", "int32 [1,2]")), "int32");
  assert_start_fails(open_graph(VARIABLES, write_checkpoint("a", "x", "float32 1")), "'low'");
  assert_start_fails(open_graph(VARIABLES SAVER, scratch_path("a")), "no tensor 'whole'");
}

TEST(an_asset_cannot_lie_outside_the_model) {
  const char *secret = scratch_write("secret", bytes_of_string("x\n"));
  assert_start_fails(open_session(write_saved_model("../../secret"), NULL), "not in its folder");
  assert_int_equal(symlink(secret, scratch_path("saved/assets/link")), 0);
  assert_start_fails(open_session(write_saved_model("link"), NULL), "not in its folder");
}

TEST(a_restore_op_reads_only_the_folder_and_what_is_fed) {
  static const char *const target = "set_all";
  static const char *const feed = "prefix";
  Session *session = open_graph(VARIABLES SAVER, NULL);
  write_checkpoint("graph/model", "whole", "float32 [1,2,3,4]");
  Step step = {.targets = &target, .target_count = 1};
  assert_ok(session_run(session, &step, NULL));
  assert_fetches(session, "low", "float32 [1,2]");

  Tensor *outside = NULL;
  const char *prefix = write_checkpoint("outside", "whole", "float32 [5,6,7,8]");
  assert_ok(tensor_create_string(bytes_of_string(prefix), &outside));
  step = (Step){
      &feed, &outside, 1, .targets = &target, .target_count = 1, .feeds_are_the_models = true};
  assert_fails(session_run(session, &step, NULL), "not in its folder");
  step.feeds_are_the_models = false;
  assert_ok(session_run(session, &step, NULL));
  assert_fetches(session, "low", "float32 [5,6]");
  tensor_release(outside);
  session_free(session);
}

TEST(the_files_of_a_checkpoint_cannot_be_links_out_of_the_folder) {
  static const char *const target = "set_all";
  Session *session = open_graph(VARIABLES SAVER, NULL);
  write_checkpoint("graph/model", "whole", "float32 [1,2,3,4]");
  const char *data = scratch_path("graph/model.data-00000-of-00001");
  assert_int_equal(rename(data, scratch_path("moved")), 0);
  assert_int_equal(symlink(scratch_path("moved"), data), 0);
  assert_fails(session_run(session, &(Step){.targets = &target, .target_count = 1}, NULL),
               "not in its folder");
  session_free(session);
}

TEST(of_several_savers_the_one_that_suits_the_checkpoint_restores) {
  const char *graph = VARIABLES SAVER SMALL_SAVER;
  Session *session = open_graph(graph, write_checkpoint("a", "half", "float32 [5,6]"));
  assert_fetches(session, "low", "float32 [5,6]");
  session_free(session);
  session = open_graph(graph, write_checkpoint("b", "whole", "float32 [1,2,3,4]"));
  assert_fetches(session, "high", "float32 [3,4]");
  session_free(session);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(a_saved_model_restores_itself_and_reads_its_assets),
      scratch_test(tags_must_match_as_a_set),
      scratch_test(training_resumes_from_what_was_saved),
      scratch_test(without_a_restore_op_variables_go_by_name),
      scratch_test(a_checkpoint_that_does_not_fit_is_refused_by_name),
      scratch_test(an_asset_cannot_lie_outside_the_model),
      scratch_test(a_restore_op_reads_only_the_folder_and_what_is_fed),
      scratch_test(the_files_of_a_checkpoint_cannot_be_links_out_of_the_folder),
      scratch_test(of_several_savers_the_one_that_suits_the_checkpoint_restores),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
