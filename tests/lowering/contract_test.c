/* The optimiser's contract (docs/optimizer.md), on random programs: as written, optimised, on
 * threads and as machine code, each gives the same values, failures and effects.
 *
 * WHORL_TEST_SEED is the first seed, WHORL_TEST_COUNT the number of programs, and
 * WHORL_TEST_NATIVE how many of them share one that is also compiled to machine code. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/session/pipeline.h"
#include "executor/objects/variable.h"
#include "tests/support/edge_program.h"
#include "tests/support/tiers.h"

typedef struct {
  const char *name;
  CompileOptions options;
} Way;

/* Appends the elements exactly, but for the bits of a NaN. */
static void print_exactly(Buffer *buffer, const Tensor *tensor) {
  buffer_format(buffer, "%s%s", dtype_name(tensor->dtype), shape_text(&tensor->shape).text);
  if (tensor->dtype == DTYPE_STRING) {
    tensor_print(buffer, tensor, tensor->count);
  }
  bool is_complex = dtype_is_complex(tensor->dtype);
  for (int64_t i = 0; tensor->dtype != DTYPE_STRING && i < tensor->count << is_complex; i++) {
    if (dtype_is_integer(tensor->dtype)) {
      buffer_format(buffer, " %lld", (long long)tensor_get_integer(tensor, i));
      continue;
    }
    double real = !is_complex                        ? tensor_get_real(tensor, i)
                  : tensor->dtype == DTYPE_COMPLEX64 ? ((const float *)tensor->data)[i]
                                                     : ((const double *)tensor->data)[i];
    buffer_format(buffer, " %a", isnan(real) ? NAN : real);
  }
  buffer_append_string(buffer, "\n");
}

static void keep_printed(void *buffer, Bytes text) {
  buffer_append(buffer, text.data, text.size);
}

/* Appends all that can be seen of a run, and gives its failure. */
static Status observe(Sketch *sketch, Function *root, const Way *way, Buffer *seen) {
  State *state;
  Tensor *tally = tensor_from_text("int32 0");
  assert_ok(state_create(&(Host){seen, keep_printed}, &state));
  assert_ok(variable_assign(state, EDGE_VARIABLE, tally));
  tensor_release(tally);
  Pipeline pipeline = {root->library, root, .as_written = way->options.as_written};
  Program *program;
  assert_ok(pipeline_optimize(&pipeline));
  assert_ok(pipeline_finish(&pipeline, state, &way->options, &program));
  const char *refusal = program_native_refusal(program);
  assert_string_equal(refusal ? refusal : "", "");
  Tensor *outputs[MOST_SKETCH_VALUES];
  const Node *failed = NULL;
  Status status =
      program_run(program, &(RunOptions){.out_failed_node = &failed}, sketch->inputs, outputs);
  buffer_format(seen, "\n%s\n",
                !status                             ? "ran"
                : failed && failed->op == OP_Assert ? "asserted"
                                                    : "failed");
  for (int i = 0; !status && i < root->result_count; i++) {
    print_exactly(seen, outputs[i]);
    tensor_release(outputs[i]);
  }
  assert_ok(variable_read(state, EDGE_VARIABLE, &tally));
  print_exactly(seen, tally);
  tensor_release(tally);
  program_free(program);
  state_free(state);
  return status;
}

static void print_difference(const char *name, const Buffer *own, const Buffer *other,
                             Status status) {
  const char *text = buffer_string(own);
  size_t same = 0;
  int line = 0;
  for (; text[same] && text[same] == buffer_string(other)[same]; same++) {
    line += text[same] == '\n';
  }
  print_error("  %s, in line %d: %.100s\n  %.300s\n", name, line,
              text + (same > 30 ? same - 30 : 0), status_message(status));
}

/* Whether all ways agree. Counts the programs that run to their end. */
static bool check_seed(uint64_t seed, bool compiles, int *successes) {
  static const Way ways[] = {
      {"as written", {.threads = 1, .as_written = true}},
      {"optimised", {.threads = 1}},
      {"on threads", {.threads = 2}},
      {"native", {.threads = 2, .native = NATIVE_ALWAYS}},
  };
  Sketch sketch;
  Function *root = edge_program(&sketch, seed);
  Buffer expected = {0};
  Status reference = observe(&sketch, root, &ways[0], &expected);
  *successes += !reference;
  bool agrees = true;
  for (int i = 1; agrees && i < COUNT_OF(ways) - !compiles; i++) {
    Buffer actual = {0};
    Status status = observe(&sketch, root, &ways[i], &actual);
    agrees = bytes_equal(buffer_bytes(&actual), buffer_bytes(&expected));
    if (!agrees) {
      print_error("seed %llu:\n", (unsigned long long)seed);
      print_difference(ways[0].name, &expected, &actual, reference);
      print_difference(ways[i].name, &actual, &expected, status);
    }
    status_free(status);
    buffer_free(&actual);
  }
  status_free(reference);
  buffer_free(&expected);
  library_free(sketch.library);
  return agrees;
}

static long setting(const char *name, long fallback) {
  const char *text = getenv(name);
  return text && strtol(text, NULL, 10) > 0 ? strtol(text, NULL, 10) : fallback;
}

/* With one seed, WHORL_DUMP_IR shows what the passes make of its program. */
static void dump_passes(uint64_t seed) {
  Sketch sketch;
  Buffer dump = {0};
  Function *root = edge_program(&sketch, seed);
  assert_ok(pipeline_optimize(&(Pipeline){root->library, root, &dump}));
  fputs(buffer_string(&dump), stderr);
  buffer_free(&dump);
  library_free(sketch.library);
}

TEST(every_way_to_run_a_program_agrees) {
  long first = setting("WHORL_TEST_SEED", 1);
  long count = setting("WHORL_TEST_COUNT", 150);
  long share = setting("WHORL_TEST_NATIVE", 50);
  int successes = 0;
  int differences = 0;
  if (count == 1) {
    dump_passes((uint64_t)first);
  }
  for (long seed = first; seed < first + count; seed++) {
    differences += !check_seed((uint64_t)seed, seed % share == 0, &successes);
  }
  print_message("%d of %ld programs ran to their end\n", successes, count);
  assert_int_equal(differences, 0);
  assert_true(count < 100 || (successes > count / 2 && successes < count));
}

/* An assertion follows a task that fails, and a failing pop in a loop that runs in lanes. */
TEST(an_assertion_keeps_its_order_with_failures) {
  int successes = 0;
  assert_true(check_seed(7175, false, &successes));
  assert_true(check_seed(23043, false, &successes));
}

TEST(a_chain_of_one_element_with_an_integer_constant_compiles) {
  int successes = 0;
  assert_true(check_seed(506640, true, &successes));
}

TEST(a_read_of_empty_integers_past_a_list_still_fails) {
  int successes = 0;
  assert_true(check_seed(516902, false, &successes));
  assert_int_equal(successes, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      native_test(every_way_to_run_a_program_agrees),
      cmocka_unit_test(an_assertion_keeps_its_order_with_failures),
      cmocka_unit_test(a_read_of_empty_integers_past_a_list_still_fails),
      cmocka_unit_test(a_chain_of_one_element_with_an_integer_constant_compiles)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
