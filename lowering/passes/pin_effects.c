/* Orders a program (see ir.h): from here on, pins alone say what must run besides the results.
 *
 * Every node that is left was needed, so each one with an effect is pinned and the controls go.
 * A pin on a node without such an effect is dropped, since it would only keep a read in its loop,
 * unless the request itself asked for that node.
 *
 * A pure node that was only waited for goes with the controls. That would hide its failure, so in
 * the root the few ops that people wait for in order to check a value are pinned too. */
#include "functions/build/rewriter.h"
#include "lowering/passes/passes.h"

static Status pin_unused_checks(Arena *scratch, const Function *root) {
  bool *is_used;
  TRY(ARENA_NEW(scratch, &is_used, root->nodes.count));
  for (int i = 0; i < root->result_count; i++) {
    is_used[root->results[i].node->id] = true;
  }
  for (int id = root->nodes.count - 1; id >= 0; id--) {
    Node *node = root->nodes.items[id];
    node->pinned |= !is_used[id] && op_has(node->op, VALIDATES);
    for (int i = 0; (is_used[id] || node->pinned) && i < node->input_count; i++) {
      is_used[node->inputs[i].node->id] = true;
    }
  }
  return STATUS_OK;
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
  return pin_unused_checks(scratch, pipeline->root);
}
