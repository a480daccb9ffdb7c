/* Compares the two tiers. */
#include "tests/support/tiers.h"

#include <math.h>
#include <stdlib.h>

int native_scratch_create(void **state) {
  return scratch_folder_create(state) || setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
}

Tiers tiers_compile(Function *root) {
  Tiers tiers = {root};
  assert_ok(state_create(&(Host){0}, &tiers.state));
  assert_ok(compile_function(root, tiers.state, &(CompileOptions){0}, &tiers.interpreted));
  assert_ok(compile_function(root, tiers.state, &(CompileOptions){.native = true}, &tiers.native));
  if (program_native_refusal(tiers.native)) {
    fail_msg("%s", program_native_refusal(tiers.native));
  }
  return tiers;
}

void tiers_free(Tiers *tiers) {
  program_free(tiers->interpreted);
  program_free(tiers->native);
  state_free(tiers->state);
}

static void assert_same(const Tensor *actual, const Tensor *expected, int output) {
  assert_true(actual->dtype == expected->dtype && shape_equal(&actual->shape, &expected->shape));
  for (int64_t i = 0; i < actual->count; i++) {
    double value = tensor_get_real(actual, i);
    double reference = tensor_get_real(expected, i);
    if (memcmp(tensor_at(actual, i), tensor_at(expected, i), actual->element_size) != 0 &&
        !(isnan(value) && isnan(reference))) {
      fail_msg("element %d of output %d is %.17g, but the interpreter has %.17g", (int)i, output,
               value, reference);
    }
  }
}

static Status run_tier(const Tiers *tiers, const Program *program, Tensor *const *inputs,
                       Tensor ***out_outputs) {
  Arena *arena = &tiers->root->library->arena;
  assert_ok(ARENA_NEW(arena, out_outputs, tiers->root->result_count));
  TRY(program_run(program, &tiers->options, inputs, *out_outputs));
  for (int i = 0; i < tiers->root->result_count; i++) {
    assert_ok(arena_adopt_tensor(arena, (*out_outputs)[i]));
  }
  return STATUS_OK;
}

Status tiers_run(const Tiers *tiers, Tensor *const *inputs, Tensor ***out_outputs) {
  Tensor **expected;
  Status reference = run_tier(tiers, tiers->interpreted, inputs, &expected);
  Status status = run_tier(tiers, tiers->native, inputs, out_outputs);
  assert_string_equal(status_message(status), status_message(reference));
  status_free(reference);
  for (int i = 0; !status && i < tiers->root->result_count; i++) {
    assert_same((*out_outputs)[i], expected[i], i);
  }
  return status;
}

void check_tiers(const Tiers *tiers, const char *const *inputs, const char *const *outputs,
                 const char *words, const char *file, int line) {
  Arena *arena = &tiers->root->library->arena;
  Tensor **tensors;
  assert_ok(ARENA_NEW(arena, &tensors, tiers->root->parameter_count));
  for (int i = 0; i < tiers->root->parameter_count; i++) {
    tensors[i] = tensor_from_text(inputs[i]);
    assert_ok(arena_adopt_tensor(arena, tensors[i]));
  }
  Tensor **results;
  Status status = tiers_run(tiers, tensors, &results);
  if (words) {
    check_fails(status, words, file, line);
    return;
  }
  check_ok(status, file, line);
  for (int i = 0; outputs[i]; i++) {
    check_tensor(results[i], outputs[i], file, line);
  }
}

int count_in_source(const Program *program, const char *words) {
  Buffer source = {0};
  assert_ok(program_print_c(&source, program));
  int count = 0;
  for (const char *at = strstr(buffer_string(&source), words); at; at = strstr(at + 1, words)) {
    count++;
  }
  buffer_free(&source);
  return count;
}
