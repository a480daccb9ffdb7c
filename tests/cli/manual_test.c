/* Keeps the manual true: each "$ whorl ..." on its pages prints just what follows it there, and the
 * pages name the same options as the command's own help. */
#include <fnmatch.h>
#include <stdio.h>

#include "compat/files/file.h"
#include "tests/support/shell.h"
#include "tests/support/testing.h"

static void run_in(const char *folder, Bytes command, Buffer *output) {
  Buffer script = {0};
  buffer_format(&script, "PATH='%s':$PATH; exec 2>&1; cd %s; %.*s", WHORL_COMMAND_FOLDER, folder,
                (int)command.size, command.data);
  assert_in_range(run_shell(buffer_string(&script), output), 0, 2);
  buffer_free(&script);
}

/* A page writes "<N>" for a number that differs from run to run. */
static bool matches(Bytes shown, const char *printed) {
  Buffer pattern = {0};
  for (size_t at = 0; at < shown.size; at++) {
    if (strncmp(shown.data + at, "<N>", 3) == 0) {
      buffer_append_string(&pattern, "+([0-9])");
      at += 2;
    } else {
      buffer_format(&pattern, "\\%c", shown.data[at]);
    }
  }
  bool is_match = fnmatch(buffer_string(&pattern), printed, FNM_EXTMATCH) == 0;
  buffer_free(&pattern);
  return is_match;
}

/* Returns how many examples there are. */
static int check_examples(const char *path, const char *folder) {
  Bytes content;
  assert_ok(file_read(path, &content));
  Buffer page = {0};
  buffer_append(&page, content.data, content.size);
  file_free(content);
  int count = 0;
  for (const char *at = page.data; (at = strstr(at, "\n$ ")) != NULL; count++) {
    Bytes command = {at + 3, strcspn(at + 3, "\n")};
    const char *start = command.data + command.size;
    const char *next = strstr(start, "\n$ ");
    at = strstr(start, "\n```");
    at = next && next < at ? next : at;
    assert_non_null(at);
    Buffer output = {0};
    run_in(folder, command, &output);
    if (!matches((Bytes){start + 1, (size_t)(at - start)}, buffer_string(&output))) {
      fail_msg("%s is out of date:\n$ %.*s\n%s", path, (int)command.size, command.data,
               buffer_string(&output));
    }
    buffer_free(&output);
  }
  buffer_free(&page);
  return count;
}

TEST(troubleshooting_shows_the_real_messages) {
  assert_true(check_examples("docs/troubleshooting.md", "examples/mistakes") >= 10);
}

TEST(the_page_on_the_command_shows_its_real_output) {
  assert_true(check_examples("docs/cli.md", ".") >= 2);
}

TEST(the_migration_starts_as_its_page_says) {
  assert_true(check_examples("docs/legacy-graphs.md", ".") >= 1);
}

static void list_options(const char *source, Buffer *options) {
  Buffer command = {0};
  buffer_format(&command, "(%s; echo --help --output) | grep -oE -e '--[a-z][a-z-]*' | sort -u",
                source);
  run_in(".", buffer_bytes(&command), options);
  buffer_free(&command);
}

TEST(help_and_both_pages_name_the_same_options) {
  static const char *const OTHERS[] = {
      "for c in run train bench convert export compare grad jvp jacobian vmap show check; do whorl "
      "$c "
      "--help; done",
      "cat docs/cli.md",
      "sed 's/\\\\f./ /g; s/\\\\//g' docs/whorl.1",
  };
  Buffer parsed = {0};
  list_options("grep '\\[OPTION_' cli/arguments.c", &parsed);
  assert_non_null(strstr(buffer_string(&parsed), "--memory-limit\n"));
  for (int i = 0; i < COUNT_OF(OTHERS); i++) {
    Buffer named = {0};
    list_options(OTHERS[i], &named);
    assert_string_equal(buffer_string(&named), buffer_string(&parsed));
    buffer_free(&named);
  }
  buffer_free(&parsed);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(troubleshooting_shows_the_real_messages),
      cmocka_unit_test(the_page_on_the_command_shows_its_real_output),
      cmocka_unit_test(the_migration_starts_as_its_page_says),
      cmocka_unit_test(help_and_both_pages_name_the_same_options),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
