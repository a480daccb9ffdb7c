/* Replaces composites by their expansions, for a program that the simplifier will not see. */
#include "functions/build/rewriter.h"
#include "lowering/passes/passes.h"

static bool replace_composite(Rewriter *rewriter, const Node *node, void *context) {
  (void)context;
  if (op_definition(node->op)->form == FORM_COMPOSITE) {
    rewriter_expand(rewriter, node);
  } else {
    rewriter_clone(rewriter, node);
  }
  return true;
}

Status expand_composites(Pipeline *pipeline, Function *function) {
  return function_rebuild_in_place(&pipeline->scratch, function, replace_composite, NULL);
}
