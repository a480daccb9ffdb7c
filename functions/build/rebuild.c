/* The frame of a pass that changes a few nodes and copies the rest as they are. */
#include "functions/build/rebuild.h"

void builder_keep_as_is(Builder *builder) {
  builder->expands = false;
  builder->pins_effects = false;
}

void rewriter_leave(Rewriter *rewriter, const Node *old, Node *replacement) {
  rewriter->builder->controls = (Nodes){0};
  if (replacement) {
    replacement->pinned = old->pinned;
    rewriter_set_node(rewriter, old, replacement);
  }
}

Status rewriter_finish(Rewriter *rewriter, Function **out_function) {
  Value *results = rewriter_results(rewriter);
  return builder_finish(rewriter->builder,
                        (Values){results, results ? rewriter->source->result_count : 0},
                        out_function);
}

Status function_rebuild(Arena *scratch, const Function *function, Replacer *replace, void *context,
                        Function **out_function) {
  Builder builder;
  Rewriter rewriter;
  builder_begin(&builder, function->library, function->name);
  builder_keep_as_is(&builder);
  if (!rewriter_begin(&rewriter, &builder, function, scratch)) {
    return builder_take_status(&builder);
  }
  rewriter_copy_parameters(&rewriter);
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (!replace || builder_failed(&builder) || !replace(&rewriter, node, context)) {
      rewriter_copy(&rewriter, node);
    }
  }
  return rewriter_finish(&rewriter, out_function);
}

void function_transplant(Function *function, const Function *donor) {
  function->nodes = donor->nodes;
  function->results = donor->results;
  for (int id = 0; id < function->nodes.count; id++) {
    function->nodes.items[id]->function = function;
  }
}

Status function_rebuild_in_place(Arena *scratch, Function *function, Replacer *replace,
                                 void *context) {
  Function *rebuilt;
  TRY(function_rebuild(scratch, function, replace, context, &rebuilt));
  function_transplant(function, rebuilt);
  return STATUS_OK;
}
