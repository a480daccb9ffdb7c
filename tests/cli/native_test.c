/* When the command starts a compiler. */
#include "tests/support/shell.h"
#include "tests/support/tiers.h"

#define LOOP "examples/time_stepping.pbtxt --feed k=50 --fetch x --feed steps="

/* Runs the command with a compiler that always fails, and checks what both printed. */
static void assert_prints(const char *arguments, const char *expected) {
  const char *compiler =
      scratch_write("cc", bytes_of_string("#!/bin/sh\necho started > \"$0.log\"\nexit 1\n"));
  Buffer line = {0};
  buffer_format(&line,
                "export WHORL_CC=%s; chmod +x $WHORL_CC; : > $WHORL_CC.log;"
                "'%s/whorl' %s 2>&1 >/dev/null | cut -d: -f2; cat $WHORL_CC.log; ls "
                "$XDG_CACHE_HOME/whorl 2>/dev/null",
                compiler, WHORL_COMMAND_FOLDER, arguments);
  Buffer output = {0};
  run_shell(buffer_string(&line), &output);
  assert_string_equal(buffer_string(&output), expected);
  buffer_free(&line);
  buffer_free(&output);
}

TEST(only_a_request_for_native_code_hears_of_a_failure) {
  assert_prints("run " LOOP "2", "");
  assert_prints("run " LOOP "2 --native", " running in the interpreter\nstarted\n");
  assert_prints("run " LOOP "2 --native --no-native", "");
}

TEST(bench_compiles_before_it_times) {
  assert_prints("bench " LOOP "2 --seconds 0.001", "started\n");
  assert_prints("bench " LOOP "2 --seconds 0.001 --no-native", "");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      native_test(only_a_request_for_native_code_hears_of_a_failure),
      native_test(bench_compiles_before_it_times),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
