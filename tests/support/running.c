/* Runs single ops and whole functions for the tests. */
#include "api/session/pipeline.h"
#include "executor/kernel.h"
#include "executor/kernels/math/fused.h"
#include "functions/build/rewriter.h"
#include "tests/support/testing.h"

enum { MOST_TENSORS = 24 };

Status optimize_function(Function *root, Function **out_root) {
  Pipeline pipeline = {root->library, root};
  TRY(pipeline_optimize(&pipeline));
  *out_root = pipeline.root;
  return STATUS_OK;
}

Status compile_function(Function *root, State *state, const CompileOptions *options,
                        Program **out_program) {
  return pipeline_finish(&(Pipeline){root->library, root}, state, options, out_program);
}

Function *after_pass(Function *root, Pass pass) {
  Pipeline pipeline = {root->library, .evaluate = kernel_evaluate, .fusion = &fusion_target};
  Status status = program_clone(&root->library->arena, root, false, &pipeline.root);
  assert_ok(status ? status : run_passes(&pipeline, (Pass[]){pass, {0}}));
  return pipeline.root;
}

Status run_function(Function *function, Tensor *const *inputs, Tensor **outputs) {
  State *state;
  Program *program;
  TRY(state_create(&(Host){0}, &state));
  Status status = compile_function(function, state, &(CompileOptions){0}, &program);
  if (!status) {
    status = program_run(program, &(RunOptions){0}, inputs, outputs);
    program_free(program);
  }
  state_free(state);
  return status;
}

static int count_texts(const char *const *texts) {
  int count = 0;
  while (texts && texts[count]) {
    count++;
  }
  return count;
}

/* Builds the op on constants, or on parameters of which only the dtypes are known. */
static Status run_op(Op op, Tensor **inputs, int input_count, Attrs attrs, bool is_known,
                     Tensor **outputs) {
  Library *library;
  TRY(library_create(&library));
  Builder builder;
  builder_begin(&builder, library, "test");
  Value values[MOST_TENSORS];
  for (int i = 0; i < input_count; i++) {
    Type type = type_unknown_shape(inputs[i]->dtype);
    values[i] = is_known ? build_constant(&builder, inputs[i]) : builder_parameter(&builder, &type);
  }
  const Node *node = build_node(&builder, op, (Values){values, input_count}, attrs);
  int output_count = node ? node->output_count : 0;
  for (int i = 0; i < output_count; i++) {
    values[i] = node_output(node, i);
  }
  Function *function;
  Status status = builder_finish(&builder, (Values){values, output_count}, &function);
  status = status ? status : run_function(function, inputs, outputs);
  library_free(library);
  return status;
}

void check_op(Op op, const char *const *inputs, Attrs attrs, const char *const *outputs,
              const char *words, const char *file, int line) {
  Tensor *tensors[MOST_TENSORS];
  int input_count = count_texts(inputs);
  for (int i = 0; i < input_count; i++) {
    tensors[i] = tensor_from_text(inputs[i]);
  }
  for (int is_known = 0; is_known < 2; is_known++) {
    Tensor *results[MOST_TENSORS] = {NULL};
    Status status = run_op(op, tensors, input_count, attrs, is_known, results);
    if (words) {
      check_fails(status, words, file, line);
      continue;
    }
    check_ok(status, file, line);
    for (int i = 0; i < count_texts(outputs); i++) {
      check_tensor(results[i], outputs[i], file, line);
    }
    for (int i = 0; i < MOST_TENSORS; i++) {
      tensor_release(results[i]);
    }
  }
  for (int i = 0; i < input_count; i++) {
    tensor_release(tensors[i]);
  }
}
