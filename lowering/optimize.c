/* The pipeline. Simplifying does most of the work; each pass that edits in place makes more work
 * for it, and so is followed by it. */
#include "lowering/passes/passes.h"

typedef Status Edit(Arena *scratch, Function *root, bool *out_changed);

/* How often one step may enable itself. A gradient of order n saves shapes n times over. */
enum { MOST_ROUNDS = 4 };

typedef struct {
  Arena scratch; /* Emptied after each pass. */
  Evaluator *evaluate;
  Function *root;
} Pipeline;

static Status simplify(Pipeline *pipeline) {
  bool unfinished = true;
  for (int round = 0; unfinished && round < MOST_ROUNDS; round++) {
    TRY(simplify_program(&pipeline->scratch, pipeline->root, pipeline->evaluate, &pipeline->root,
                         &unfinished));
    arena_free(&pipeline->scratch);
    TRY(eliminate_dead_code(pipeline->root, &pipeline->root));
  }
  return STATUS_OK;
}

static Status repeat(Pipeline *pipeline, Edit *edit) {
  for (int round = 0; round < MOST_ROUNDS; round++) {
    bool changed = false;
    TRY(edit(&pipeline->scratch, pipeline->root, &changed));
    arena_free(&pipeline->scratch);
    TRY(eliminate_dead_code(pipeline->root, &pipeline->root));
    if (!changed) {
      break;
    }
    TRY(simplify(pipeline));
  }
  return STATUS_OK;
}

static Status run_passes(Pipeline *pipeline) {
  TRY(eliminate_dead_code(pipeline->root, &pipeline->root));
  TRY(pin_effects(&pipeline->scratch, pipeline->root, &pipeline->root));
  TRY(inline_calls(&pipeline->scratch, pipeline->root, &pipeline->root));
  TRY(simplify(pipeline));
  TRY(repeat(pipeline, forward_saved_constants));
  TRY(repeat(pipeline, shape_popped_values));
  TRY(repeat(pipeline, narrow_products));
  TRY(repeat(pipeline, form_convolution_layers));
  TRY(repeat(pipeline, hoist_invariants));
  return repeat(pipeline, move_loop_products);
}

Status optimize(Function *root, Evaluator *evaluate, Function **out_root) {
  Pipeline pipeline = {.evaluate = evaluate, .root = root};
  Status status = run_passes(&pipeline);
  arena_free(&pipeline.scratch);
  if (!status) {
    *out_root = pipeline.root;
  }
  return status;
}
