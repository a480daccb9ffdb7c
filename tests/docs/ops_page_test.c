/* Generates docs/ops.md from the op table and checks that the page is current; with --write,
 * replaces it. The files of rows give only the order and the headings. */
#include <ctype.h>
#include <stdio.h>

#include "autodiff/rule.h"
#include "compat/datasets.h"
#include "compat/files/file.h"
#include "executor/kernel.h"
#include "tests/support/testing.h"

static const char page_path[] = "docs/ops.md";

static const char introduction[] =
    "# Ops\n"
    "\n"
    "Whorl knows the %d ops below. Their names, arguments and meanings are TensorFlow's. A graph "
    "may "
    "hold others, which\n"
    "matter only if a request needs them; `whorl check` lists those.\n"
    "\n"
    "| Column | Value | Meaning |\n"
    "|---|---|---|\n"
    "| Runs as | kernel | The executor computes it. |\n"
    "| | composite | It is expanded into other ops, and has a gradient wherever they do. |\n"
    "| | structure | It is control flow, or is rewritten while a graph is imported. |\n"
    "| Gradient | yes | It has a rule, which can be differentiated again. |\n"
    "| | zero | It counts as a constant. |\n"
    "| | no | Differentiating a float that passes through it is an error that names the node. |\n"
    "\n"
    "`...` marks an argument that stands for several tensors. Attributes that follow from the "
    "inputs are left out.\n"
    "\n"
    "This page is generated from `functions/ops/families/` by `build/tests/docs_ops_page_test "
    "--write`.\n";

/* The primitives that the compiler, or an earlier stage, deals with itself. */
static bool is_structure(Op op) {
  return op_definition(op)->form == FORM_BORDER || op == OP_While || op == OP_If || op == OP_Case ||
         op == OP_StatefulPartitionedCall || op == OP_SymbolicGradient || op_uses_dataset(op) ||
         op == OP_Placeholder;
}

static const char *form_of(const OpDefinition *definition) {
  if (is_structure(definition->op)) {
    return "structure";
  }
  return definition->form == FORM_COMPOSITE ? "composite" : "kernel";
}

static const char *gradient_of(const OpDefinition *definition, const Rule *rule) {
  if (rule) {
    return rule->first || rule->each || rule->whole ? "yes" : "zero";
  }
  if (definition->form != FORM_PRIMITIVE || definition->inputs.count == 0) {
    return "";
  }
  return is_structure(definition->op) ? "yes" : "no";
}

static void append_arguments(Buffer *page, const OpDefinition *definition, Arguments arguments) {
  for (int i = 0; i < arguments.count; i++) {
    const ArgumentDefinition *argument = &arguments.items[i];
    bool is_run = argument->count_attr >= 0 ||
                  (argument->type_attr >= 0 && definition->attrs[argument->type_attr].is_list);
    buffer_format(page, "%s %s%s", i > 0 ? "," : "", argument->name, is_run ? "..." : "");
  }
  buffer_append_string(page, " |");
}

static bool follows_from_inputs(const OpDefinition *definition, int attr) {
  for (int i = 0; i < definition->inputs.count; i++) {
    const ArgumentDefinition *input = &definition->inputs.items[i];
    if (input->type_attr == attr || input->count_attr == attr) {
      return true;
    }
  }
  return false;
}

static void append_row(Buffer *page, const OpDefinition *definition, const Rule *rule) {
  buffer_format(page, "| `%s` |", definition->name);
  append_arguments(page, definition, definition->inputs);
  append_arguments(page, definition, definition->outputs);
  const char *separator = "";
  for (int i = 0; i < definition->attr_count; i++) {
    if (!follows_from_inputs(definition, i) && definition->attrs[i].name[0] != '_') {
      buffer_format(page, "%s %s", separator, definition->attrs[i].name);
      separator = ",";
    }
  }
  buffer_format(page, " | %s | %s |\n", form_of(definition), gradient_of(definition, rule));
}

static const char *next_line(const char *line) {
  const char *end = strchr(line, '\n');
  return end ? end + 1 : NULL;
}

/* The heading is the first sentence of the file's opening comment. Gives the number of ops. */
static int append_family(Buffer *page, const char *path, const Rule *const *rules) {
  Bytes file;
  assert_ok(file_read(path, &file));
  int count = 0;
  for (const char *line = file.data; line; line = next_line(line)) {
    char name[100];
    if (!isupper((unsigned char)line[0]) || sscanf(line, "%*[A-Z](%99[A-Za-z0-9_]", name) != 1 ||
        strncmp(line, "INTERNAL", strlen("INTERNAL")) == 0) {
      continue;
    }
    if (count++ == 0) {
      const char *heading = file.data + strlen("/* ");
      buffer_format(page, "\n## %.*s\n\n", (int)strcspn(heading, "."), heading);
      buffer_append_string(page, "| Op | Inputs | Outputs | Attributes | Runs as | Gradient |\n"
                                 "|---|---|---|---|---|---|\n");
    }
    const OpDefinition *definition = op_find(name);
    assert_non_null(definition);
    append_row(page, definition, rules[definition->op]);
  }
  file_free(file);
  return count;
}

static Buffer generate_page(void) {
  const Rule *rules[OP_COUNT] = {0};
  rules_index(rules);
  int unlisted = 0;
  for (Op op = 0; op < OP_COUNT; op++) {
    unlisted += op_definition(op)->form != FORM_INTERNAL;
  }
  Buffer page = {0};
  buffer_format(&page, introduction, unlisted);
  Bytes table;
  assert_ok(file_read("functions/ops/ops.def", &table));
  for (const char *line = table.data; line; line = next_line(line)) {
    char path[100];
    if (sscanf(line, "#include \"%99[^\"]", path) == 1) {
      unlisted -= append_family(&page, path, rules);
    }
  }
  file_free(table);
  assert_int_equal(unlisted, 0);
  return page;
}

TEST(the_page_is_current) {
  Buffer page = generate_page();
  Bytes stored;
  assert_ok(file_read(page_path, &stored));
  bool is_current = bytes_equal(stored, buffer_bytes(&page));
  file_free(stored);
  buffer_free(&page);
  if (!is_current) {
    fail_msg("%s is out of date: run this program with --write", page_path);
  }
}

TEST(every_primitive_has_a_kernel_and_nothing_else_does) {
  int faults = 0;
  for (Op op = 0; op < OP_COUNT; op++) {
    OpForm form = op_definition(op)->form;
    bool lacks_one = form == FORM_PRIMITIVE && !is_structure(op) && !kernel_find(op);
    if (lacks_one || ((form == FORM_COMPOSITE || form == FORM_BORDER) && kernel_find(op))) {
      print_error("%s %s\n", op_name(op), lacks_one ? "has no kernel" : "never uses its kernel");
      faults++;
    }
  }
  assert_int_equal(faults, 0);
}

int main(int argument_count, char **arguments) {
  if (argument_count == 2 && strcmp(arguments[1], "--write") == 0) {
    Buffer page = generate_page();
    assert_ok(file_write(page_path, buffer_bytes(&page)));
    buffer_free(&page);
    return 0;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_page_is_current),
      cmocka_unit_test(every_primitive_has_a_kernel_and_nothing_else_does),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
