/* Orders a program (see ir.h): from here on, pins and checks say what must run besides the results.
 *
 * Every node that is left was needed, so each one with an effect is pinned and the controls go.
 * A pin on a node without such an effect is dropped, since it would only keep a read in its loop,
 * unless the request itself asked for that node.
 *
 * A pure node that was only waited for goes with the controls, unless it may fail. */
#include "functions/analysis/failures.h"
#include "functions/build/rewriter.h"
#include "lowering/passes/passes.h"

/* What Whorl adds for a gradient was not written by anyone, and need only give the right values. */
void mark_if_check(Node *node) {
  node->checks = node->callee_count > 0 || (!node->origin->is_gradient && node_may_fail(node));
}

static void pin_function_effects(Function *function, bool is_root) {
  for (int id = function->nodes.count - 1; id >= 0; id--) {
    Node *node = function->nodes.items[id];
    bool is_target = is_root && node->pinned;
    if (is_target && node->op == OP_NoOp) {
      /* To run a group is to run its members. */
      for (int i = 0; i < node->controls.count; i++) {
        node->controls.items[i]->pinned = true;
      }
      is_target = false;
    }
    node->pinned = is_target || (node_effects(node) & PINNED_EFFECTS);
    node->controls = (Nodes){0};
    mark_if_check(node);
  }
}

Status pin_effects(Pipeline *pipeline) {
  Arena *scratch = &pipeline->scratch;
  FunctionArray functions;
  TRY(program_clone(scratch, pipeline->root, false, &pipeline->root));
  TRY(function_closure(scratch, pipeline->root, &functions));
  for (int i = 0; i < functions.count; i++) {
    pin_function_effects(functions.items[i], functions.items[i] == pipeline->root);
  }
  return STATUS_OK;
}
