/* The lists of passes between a graph and a program, and between a graph and a file. */
#include "api/session/pipeline.h"

#include "autodiff/autodiff.h"
#include "compat/datasets.h"
#include "executor/kernel.h"
#include "executor/kernels/math/fused.h"
#include "functions/build/rewriter.h"
#include "lowering/parallel/parallelize.h"
#include "lowering/passes/freeze.h"
#include "lowering/passes/inspect.h"
#include "lowering/passes/passes.h"

/* A registered gradient may hold requests, and is written with its function. */
static bool may_lead_to_request(const Node *node) {
  return node_is_request(node) || node_has_registered_gradient(node);
}

/* To run */

static const Pass pruning[] = {{"prune", eliminate_dead_code}, {0}};
static const Pass specializing[] = {{"specialize", specialize_types}, {0}};

static const Pass expansion[] = {
    {.group = specializing},
    {"differentiate", expand_requests},
    {"trim", eliminate_dead_code},
    {.group = expansion, .wanted_by = node_is_request}, /* Those that waited for shapes. */
    {0},
};

static const Pass differentiating[] = {
    {"datasets", .run = lower_datasets, .wanted_by = node_uses_dataset},
    {.group = expansion, .wanted_by = node_is_request},
    {0},
};

static const Pass watching[] = {{"watch", .run = add_watches}, {0}};
static const Pass checking[] = {{"check_numerics", .each_function = add_numeric_checks}, {0}};

static const Pass ordering[] = {
    {.transform = eliminate_dead_code},
    {"order", .run = pin_effects},
    {0},
};

static const Pass no_rewrites[] = {{.each_function = expand_composites}, {.group = ordering}, {0}};

static bool is_batch(const Node *node) {
  return node->op == OP_Batch;
}

/* A placeholder that only stands for a row needs no feed, which shows once batches are expanded. */
static const Pass importing[] = {
    {.group = pruning}, {.group = expansion, .wanted_by = is_batch}, {0}};

static const Pass rewrites[] = {
    {.group = ordering},
    {"inline", .run = inline_calls},
    {"simplify", .run = simplify_program, .repeats = true},
    {"saved_constants", .run = forward_saved_constants, .repeats = true},
    {"stack_shapes", .run = shape_popped_values, .repeats = true},
    {"draws", .each_function = expand_small_draws, .repeats = true},
    {"narrow_products", .each_function = narrow_products, .repeats = true},
    {"summed_products", .each_function = merge_summed_products, .repeats = true},
    {"layers", .each_function = form_convolution_layers, .repeats = true},
    {"components", .each_function = split_components, .repeats = true},
    {"hoist", .each_function = hoist_invariants, .repeats = true},
    {"loop_products", .each_function = move_loop_products, .repeats = true},
    {0},
};

static const Pass optimizing[] = {{"optimize", .group = rewrites}, {0}};

/* Failures are explained on the optimised program, so these edit a clone of it. */
static Status clone_program(Pipeline *pipeline) {
  return program_clone(&pipeline->scratch, pipeline->root, false, &pipeline->root);
}

static const Pass for_the_machine[] = {
    {.run = clone_program},
    {"lanes", .run = vectorize_loops},
    {"outer_products", .each_function = expand_outer_products},
    {"permute", .each_function = form_permuted_products},
    {"dense", .run = form_dense_products},
    {"fuse", .each_function = fuse_elementwise},
    {"parallelize", .run = parallelize},
    {0},
};

/* To write */

static const Pass expansion_to_write[] = {
    {"differentiate", expand_requests},
    {"trim", eliminate_dead_code_for_writing},
    {.group = specializing},
    {.group = expansion_to_write, .wanted_by = node_is_request},
    {0},
};

static const Pass deciding[] = {
    {"decide", .run = decide_branches},
    {.transform = eliminate_dead_code_for_writing},
    {0},
};

static const Pass to_write[] = {
    {"prune", eliminate_dead_code_for_writing},
    {"datasets", .run = lower_datasets_to_write, .wanted_by = node_uses_dataset},
    {.group = specializing},
    {.group = deciding, .wanted_by = node_is_fixed},
    {.group = expansion_to_write, .wanted_by = may_lead_to_request},
    {0},
};

static const Pass freezing[] = {
    {.transform = eliminate_dead_code},
    {"freeze", .run = freeze_variables},
    {0},
};

static Status clone_with_gradients(Pipeline *pipeline) {
  return program_clone(&pipeline->scratch, pipeline->root, true, &pipeline->root);
}

static const Pass for_python[] = {
    {.transform = eliminate_dead_code},
    {.run = clone_with_gradients},
    {"counters", .each_function = add_loop_counters},
    {.group = specializing},
    {0},
};

Status pipeline_import(Pipeline *pipeline, const Graph *graph, const Request *request) {
  pipeline->graph = graph;
  TRY(import_request(graph, request, pipeline->library, &pipeline->root));
  TRY(pipeline_report(pipeline, "import"));
  return run_passes(pipeline, importing);
}

Status pipeline_specialize(Pipeline *pipeline) {
  return run_passes(pipeline, specializing);
}

Status pipeline_differentiate(Pipeline *pipeline) {
  return run_passes(pipeline, differentiating);
}

Status pipeline_optimize(Pipeline *pipeline) {
  pipeline->evaluate = kernel_evaluate;
  return run_passes(pipeline, pipeline->as_written ? no_rewrites : optimizing);
}

Status pipeline_finish(const Pipeline *pipeline, State *state, const CompileOptions *options,
                       Program **out_program) {
  Pipeline last = *pipeline;
  last.evaluate = kernel_evaluate;
  last.optimizer = optimizing;
  last.fusion = &fusion_target;
  last.threads = compile_threads(options);
  last.explains = options->observed;
  TRY(last.as_written ? STATUS_OK : run_passes(&last, for_the_machine));
  return program_compile(last.root, state, options, out_program);
}

Status pipeline_compile(Pipeline *pipeline, const Graph *graph, const Request *request,
                        State *state, const CompileOptions *options, Program **out_program) {
  TRY(pipeline_import(pipeline, graph, request));
  TRY(import_check_runnable(pipeline->root));
  const Probes *probes = pipeline->probes;
  TRY(probes && probes->watched_count > 0 ? run_passes(pipeline, watching) : STATUS_OK);
  TRY(pipeline_differentiate(pipeline));
  TRY(probes && probes->checks_numerics ? run_passes(pipeline, checking) : STATUS_OK);
  TRY(pipeline_optimize(pipeline));
  return pipeline_finish(pipeline, state, options, out_program);
}

Status pipeline_prepare_to_export(Pipeline *pipeline) {
  TRY(pipeline_prepare_to_write(pipeline));
  return run_passes(pipeline, for_python);
}

Status pipeline_prepare_to_write(Pipeline *pipeline) {
  pipeline->evaluate = kernel_evaluate;
  TRY(pipeline_report(pipeline, "import"));
  TRY(run_passes(pipeline, to_write));
  TRY(pipeline->frozen ? run_passes(pipeline, freezing) : STATUS_OK);
  return eliminate_dead_code_for_writing(pipeline->root, &pipeline->root);
}
