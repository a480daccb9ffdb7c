/* The whorl command, run through a shell as a user would run it. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/public_api.h"
#include "tests/support/shell.h"

#define RUN_LOOP "whorl run loop.pbtxt --feed k=0.5 "

static char folder[] = "/tmp/whorl-cli-test-XXXXXX";

/* Runs a script in the scratch folder. Checks its exit status, and that it printed `words`. */
static void assert_shell(const char *script, int expected_status, const char *words) {
  Buffer line = {0};
  buffer_format(&line, "PATH='%s':$PATH; exec 2>&1; cd %s; %s", WHORL_COMMAND_FOLDER, folder,
                script);
  Buffer output = {0};
  int status = run_shell(buffer_string(&line), &output);
  if (status != expected_status || !strstr(buffer_string(&output), words) ||
      strstr(buffer_string(&output), "Sanitizer")) {
    fail_msg("%s\nshould end with %d and print \"%s\", but ended with %d and printed:\n%s", script,
             expected_status, words, status, buffer_string(&output));
  }
  buffer_free(&line);
  buffer_free(&output);
}

/* "add" adds "amount" to the variable "total", "now" reads it, and "big" takes 32 MB. */
static void write_tally(void) {
  whorl_graph *graph = whorl_graph_create();
  whorl_value total = whorl_variable(graph, "total", whorl_integer(graph, 0));
  whorl_value amount = whorl_placeholder(graph, "amount", WHORL_INT32, 0, NULL);
  whorl_name(graph, whorl_assign_add(graph, total, amount), "add");
  whorl_name(graph, total, "now");
  whorl_name(graph, whorl_fill(graph, amount, SIZES(8 << 20)), "big");
  whorl_name(graph, whorl_placeholder(graph, "text", WHORL_STRING, 0, NULL), "echo");
  whorl_initializer(graph, "init");
  char path[64];
  snprintf(path, sizeof path, "%s/tally.pb", folder);
  assert_done(whorl_graph_save(graph, path));
  whorl_graph_free(graph);
}

static int enter_scratch_folder(void **state) {
  (void)state;
  assert_non_null(mkdtemp(folder));
  assert_shell("cp \"$OLDPWD/examples/time_stepping.pbtxt\" loop.pbtxt", 0, "");
  write_tally();
  return 0;
}

static int leave_scratch_folder(void **state) {
  (void)state;
  assert_shell("rm -r \"$PWD\"", 0, "");
  return 0;
}

TEST(the_lines_that_show_suggests_migrate_a_training_run) {
  assert_shell("cp -r \"$OLDPWD/examples/training_run\" run; whorl show run/model.meta | grep '^  "
               "whorl' | sh -e",
               0, "y: float32[3,2], equal");
  assert_shell("whorl compare run/model.meta exported --checkpoint run --input x=IteratorGetNext:0 "
               "--output y=probabilities --set is_training=true",
               1, "DIFFERS in 6");
  assert_shell("whorl export exported --name second -o renamed && whorl compare renamed exported "
               "--signature second",
               1, "there is no signature 'second'");
  assert_shell("whorl compare exported", 2, "the second model is missing");
}

TEST(a_checkpoint_in_place_of_a_model_is_named_as_one) {
  assert_shell("cp -r \"$OLDPWD/examples/training_run\" kept; "
               "for path in kept kept/model kept/model.index kept/model.data*; do whorl show "
               "$path; done 2>&1 |"
               "grep -c \"name 'kept/model.meta' as the model\"",
               0, "4");
  assert_shell("truncate -s 999 kept/model.meta; whorl show kept/model.meta", 1, "damaged");
}

/* The calls that save and restore are no outputs, so nothing needs the name of their file. */
TEST(a_converted_saved_model_compares_with_its_source) {
  assert_shell("run=$OLDPWD/examples/training_run; "
               "whorl export $run/model.meta --checkpoint $run --output b=batch_normalization/beta "
               "-o saved &&"
               "whorl convert saved --to v2 -o plain.pb && whorl compare saved plain.pb "
               "--other-checkpoint saved",
               0, "float32[6], equal");
  assert_shell("whorl compare tally.pb tally.pb --fetch big", 0, "equal");
  assert_shell("whorl compare tally.pb tally.pb --fetch echo", 1, "feed 'text' with string");
  assert_shell("whorl compare tally.pb tally.pb --fetch now", 1, "on random inputs");
}

/* Its gradient was built under control dependencies on updates that follow its loop. */
TEST(a_training_step_whose_loop_waits_for_its_own_results_runs) {
  assert_shell(
      "step=\"whorl run $OLDPWD/examples/training_run/model.meta --checkpoint "
      "$OLDPWD/examples/training_run\"; "
      "$step --fetch batch_normalization/moving_mean >before; "
      "$step --feed IteratorGetNext:0=[[[1,2,3],[0,0,0],[0,0,0],[0,0,0],[3,2,1]]] --feed "
      "IteratorGetNext:1=[1] "
      "--feed is_training=true --target Adam --then --fetch batch_normalization/moving_mean "
      "--fetch global_step | grep -vxFf before | cut -d[ -f1,2 | tr '\\n' ' '",
      0, "moving_mean: float32[6] =  global_step: int64[] = 31");
}

TEST(an_output_is_checked_before_the_work) {
  assert_shell("whorl run tally.pb --feed text=said --fetch echo --save absent/net | wc -c", 0,
               "cannot write 'absent/net': No such file or directory\n0");
}

TEST(help_teaches_by_example) {
  assert_shell("whorl --help", 0, "whorl grad model.pb");
  assert_shell("whorl --version", 0, whorl_version());
  assert_shell("for c in run bench convert grad show check; do"
               "  whorl $c --help | grep -A2 Examples: | grep -q \"  whorl $c \" || exit 1; done",
               0, "");
}

TEST(a_malformed_command_line_ends_with_2_before_any_file_is_read) {
  assert_shell("whorl", 2, "usage:");
  assert_shell("whorl walk absent.pb", 2, "no command 'walk'");
  assert_shell("whorl gard absent.pb", 2, "did you mean 'grad'?");
  assert_shell("whorl run absent.pb --sig a", 2, "did you mean --signature?");
  assert_shell("whorl run absent.pb -threads 1", 2, "did you mean --threads?");
  assert_shell("whorl run --fetch y", 2, "the model is missing");
  assert_shell("whorl run absent.pb --fetch", 2, "--fetch takes NAME");
  assert_shell("whorl run absent.pb --fetch --trace", 2, "--fetch takes NAME");
  assert_shell("whorl run absent.pb --feed x", 2, "NAME=LITERAL");
  assert_shell("whorl run absent.pb --threads 1.5", 2, "whole number");
  assert_shell("whorl train absent.pb --shuffle 0.5", 2, "whole number");
  assert_shell("whorl show absent.pb --depth 1.5", 2, "whole number");
  assert_shell("whorl run absent.pb --depth 1", 2, "--depth goes with --profile");
  assert_shell("whorl run absent.pb --timeout nan", 2, "seconds");
  assert_shell("whorl run absent.pb --trace=yes", 2, "no value");
  assert_shell("whorl run absent.pb --dot", 2, "no option --dot");
  assert_shell("whorl grad absent.pb --of a b --wrt c -o d", 2, "repeat an option");
  assert_shell("whorl convert absent.pb --to v2", 2, "-o is missing");
  assert_shell("whorl convert absent.pb --to v3 -o out", 2, "v1 or v2");
  assert_shell("whorl show absent.pb --dot --c", 2, "not both");
}

TEST(a_fault_in_the_model_or_an_array_ends_with_1) {
  assert_shell("whorl run absent.pb --fetch y", 1, "absent.pb");
  assert_shell(RUN_LOOP "--fetch x", 1, "steps");
  assert_shell("whorl run tally.pb --feed text=loop.pbtxt --fetch now", 1, "--feed-bytes");
  assert_shell(RUN_LOOP "--feed steps=1.5 --fetch x", 1, "'1.5' is not a value of type int32");
  assert_shell(RUN_LOOP "--feed steps=absent.npy --fetch x", 1, "absent.npy");
  assert_shell(RUN_LOOP "--feed steps=1 --fetch x=absent/x.npy", 1, "absent/x.npy");
  assert_shell("whorl run tally.pb --feed amount=1 --fetch big=big.npy --memory-limit 1M", 1,
               "limit");
}

TEST(fetches_are_printed_or_written) {
  assert_shell("whorl run --fetch=x --feed steps=1 loop.pbtxt --feed k=50", 0,
               "x: float64[] = 0.5\n");
  assert_shell("whorl run loop.pbtxt --feed steps=2 --feed k=50", 0, "x: float64[] = 0.25\n");
  assert_shell("whorl run tally.pb --feed 'text=a=b, c' --fetch echo", 0, "= \"a=b, c\"");
  assert_shell(RUN_LOOP "--feed steps=0 --fetch x=one.npy --then "
                        "--feed k=one.npy --feed steps=1 --fetch x",
               0, "= 0.99\n");
  assert_shell("whorl run loop.pbtxt --feed k=/dev/stdin --fetch k <one.npy", 0, "= 1\n");
}

TEST(steps_share_variables_and_a_checkpoint_keeps_them) {
  assert_shell("whorl run tally.pb --target init --then --feed amount=5 --target add "
               "--then --feed amount=-7 --target add --save saved && "
               "whorl run tally.pb --checkpoint saved --fetch now",
               0, "now: int32[] = -2");
  assert_shell(
      "whorl convert tally.pb --checkpoint saved --to v1 --freeze --keep now -o frozen.pb &&"
      "whorl run frozen.pb --fetch now",
      0, "now: int32[] = -2");
}

TEST(a_step_is_delivered_before_the_next_is_looked_at) {
  assert_shell(RUN_LOOP "--feed steps=0 --fetch x=early.npy --then --fetch absent", 1, "absent");
  assert_shell("test -s early.npy", 0, "");
}

TEST(bench_reports_its_times) {
  assert_shell("whorl bench tally.pb --target init --then --feed amount=1 --target add --json "
               "--seconds 0.01 | grep -E '^[{](\"[a-z_]+\": [-+.e0-9]+(, |[}]$)){6}'",
               0, "\"median_s\"");
}

TEST(gradients_and_conversions_run) {
  assert_shell("whorl grad loop.pbtxt --of x --wrt k --remat 2 -o first.pb &&"
               "whorl convert first.pb --to v2 -o first.pbtxt && ! grep -q Merge first.pbtxt &&"
               "whorl run first.pbtxt --feed k=50 --feed steps=3 --fetch grad/0",
               0, "= -0.0075");
  assert_shell("whorl grad loop.pbtxt --of x --wrt steps -o never.pb", 1, "'steps': it is int32");
}

TEST(show_and_check_describe_a_model) {
  assert_shell("whorl show tally.pb", 0, "variables:\n  total: int32[]\n");
  assert_shell("whorl show loop.pbtxt --dot", 0, "digraph");
  assert_shell("whorl check loop.pbtxt", 0, "no problems found");
  assert_shell("sed s/Sub/Subtract/ loop.pbtxt >odd.pbtxt; whorl check odd.pbtxt", 1, "Subtract");
  assert_shell("whorl check odd.pbtxt", 1, "name that with --fetch");
  assert_shell("whorl check odd.pbtxt --fetch k", 0, "no problems found");
}

TEST(names_from_a_model_stay_text) {
  assert_shell(
      "sed 's|\"k\"|\"k\\\\\"\\\\n<b>\\\\033[2J\"|' loop.pbtxt >odd.pbtxt &&"
      "whorl convert odd.pbtxt --to v2 -o odd2.pbtxt && whorl show odd2.pbtxt >shown &&"
      "whorl show odd2.pbtxt --dot >>shown && ! grep -e '^<b>' -e \"$(printf '\\033')\" shown &&"
      "cat shown",
      0, "  k\\\"\\n<b>");
}

TEST(messages_and_results_cannot_steer_the_terminal) {
  assert_shell("sed 's|\"k\"|\"k\\\\033[2J\"|; s|\"x\"|\"x\\\\033[2J\"|' loop.pbtxt >odd.pbtxt;"
               "whorl run odd.pbtxt",
               1, "feed 'k\\033[2J'");
  assert_shell("whorl run odd.pbtxt --feed \"$(printf 'k\\033[2J')=0\" --feed steps=1", 0,
               "x\\033[2J: float64[] = 1\n");
}

TEST(a_text_graph_reads_the_same_however_it_was_saved) {
  static const char *const SAVERS[] = {
      "sed 's/$/\\r/'",
      "tr '\\n' '\\r'",
      "printf '\\357\\273\\277'; cat",
      "printf '\\377\\376'; sed 's/$/\\r/' | iconv -f UTF-8 -t UTF-16LE",
      "printf '\\376\\377'; iconv -f UTF-8 -t UTF-16BE",
      "sed 's/^ */\\t/; s/: / :\\t/g; s/$/  \\n/'",
      "grep -v '^ *#' | tr -d '\\n'",
  };
  assert_shell("whorl convert loop.pbtxt --to v1 -o plain.pb", 0, "");
  for (int i = 0; i < COUNT_OF(SAVERS); i++) {
    Buffer script = {0};
    buffer_format(&script,
                  "(%s) <loop.pbtxt >saved.txt && ! cmp -s saved.txt loop.pbtxt &&"
                  "whorl convert saved.txt --to v1 -o saved.pb && cmp saved.pb plain.pb",
                  SAVERS[i]);
    assert_shell(buffer_string(&script), 0, "");
    buffer_free(&script);
  }
}

#define ENDLESS "whorl run loop.pbtxt --feed k=0 --feed steps=2000000000 --fetch x"

TEST(a_time_limit_or_ctrl_c_stops_a_loop_and_says_where) {
  assert_shell(ENDLESS " --timeout 0.05", 1, "iteration");
  /* The first step's file shows that the handler is in place. */
  assert_shell(
      "(until [ -e begun.npy ]; do sleep 0.05; done; sleep 0.3; kill -TERM $$) & exec " ENDLESS
      " --feed steps=0 --fetch x=begun.npy --then --feed k=0 --feed steps=2000000000 --fetch x",
      1, "whorl: ");
}

TEST(a_closed_pipe_or_a_full_device_is_an_error_and_no_signal) {
  assert_shell(
      "(whorl run tally.pb --feed amount=1 --fetch big; echo \"ended with $?\" >&2) | true", 0,
      "ended with 1");
  assert_shell(RUN_LOOP "--feed steps=1 --fetch x >/dev/full", 1, "standard output");
}

TEST(a_full_disk_leaves_the_old_output) {
  assert_shell("mkdir full && echo old >full/out.npy && echo old >full/out.pbtxt && ulimit -f 1 &&"
               "! whorl run tally.pb --feed amount=1 --fetch big=full/out.npy &&"
               "! whorl convert loop.pbtxt --to v2 -o full/out.pbtxt &&"
               "! whorl grad loop.pbtxt --of x --wrt k -o full/out.pbtxt &&"
               "echo files: $(ls -A full) $(cat full/*)",
               0, "files: out.npy out.pbtxt old old\n");
}

TEST(a_kill_while_writing_leaves_the_old_output_or_the_whole_new_one) {
  assert_shell("mkdir killed && echo old >killed/out.npy;"
               "whorl run tally.pb --feed amount=1 --fetch big=killed/out.npy &"
               "while [ \"$(ls -A killed)\" = out.npy ] && [ $(stat -c %s killed/out.npy) = 4 ] &&"
               "  kill -0 $!; do :; done; kill -KILL $!; wait;"
               "stat -c %s killed/out.npy | grep -x -e 4 -e 33554560",
               0, "");
}

TEST(ordinary_files_are_fed_and_written) {
  assert_shell("printf 'k;steps\\r\\n50,0;2\\r\\n' > in.csv; "
               "whorl run loop.pbtxt --feed k=in.csv:k --feed steps=in.csv:steps --fetch x=out.csv "
               "--fetch k=out.npz --fetch steps=out.npz && cat out.csv && "
               "whorl run loop.pbtxt --feed k=out.npz --feed steps=out.npz:steps --json",
               0,
               "0.25\n{\"name\": \"x\", \"type\": \"float64\", \"shape\": [], \"value\": 0.25}\n");
  assert_shell("whorl run tally.pb --feed text=in.csv --fetch echo", 0, "\"in.csv\"");
  assert_shell("whorl run tally.pb --feed-bytes text=out.csv --fetch echo", 0, "\"0.25\\n\"");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_lines_that_show_suggests_migrate_a_training_run),
      cmocka_unit_test(a_checkpoint_in_place_of_a_model_is_named_as_one),
      cmocka_unit_test(a_converted_saved_model_compares_with_its_source),
      cmocka_unit_test(a_training_step_whose_loop_waits_for_its_own_results_runs),
      cmocka_unit_test(an_output_is_checked_before_the_work),
      cmocka_unit_test(ordinary_files_are_fed_and_written),
      cmocka_unit_test(help_teaches_by_example),
      cmocka_unit_test(a_malformed_command_line_ends_with_2_before_any_file_is_read),
      cmocka_unit_test(a_fault_in_the_model_or_an_array_ends_with_1),
      cmocka_unit_test(fetches_are_printed_or_written),
      cmocka_unit_test(steps_share_variables_and_a_checkpoint_keeps_them),
      cmocka_unit_test(a_step_is_delivered_before_the_next_is_looked_at),
      cmocka_unit_test(bench_reports_its_times),
      cmocka_unit_test(gradients_and_conversions_run),
      cmocka_unit_test(show_and_check_describe_a_model),
      cmocka_unit_test(names_from_a_model_stay_text),
      cmocka_unit_test(messages_and_results_cannot_steer_the_terminal),
      cmocka_unit_test(a_text_graph_reads_the_same_however_it_was_saved),
      cmocka_unit_test(a_time_limit_or_ctrl_c_stops_a_loop_and_says_where),
      cmocka_unit_test(a_closed_pipe_or_a_full_device_is_an_error_and_no_signal),
      cmocka_unit_test(a_full_disk_leaves_the_old_output),
      cmocka_unit_test(a_kill_while_writing_leaves_the_old_output_or_the_whole_new_one),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
