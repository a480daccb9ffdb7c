/* Removes what is not needed: nodes, loop variables, the outputs of arms and calls, and operands.
 *
 * liveness.c says what stays. Each function is then copied with the signature that its caller
 * wants. A function that loses nothing is kept as it is, and callers that want the same share one
 * copy. */
#include "functions/build/rewriter.h"
#include "lowering/passes/liveness.h"
#include "lowering/passes/passes.h"

#include "functions/support/containers/table.h"

/* Which parameters and results stay. */
typedef struct {
  const bool *parameters;
  const bool *results;
} Signature;

/* What becomes of a control flow node. */
typedef struct {
  bool *operands;
  bool *outputs;
  int *positions; /* The new position of each output that stays. */
  Function **callees;
} Trim;

/* A function with one liveness and one signature. */
typedef struct {
  const Liveness *liveness;
  Signature signature;
  Trim **trims;     /* By node id. */
  Function *pruned; /* NULL until it is done, or until a recursion asks for it. */
} Pruning;

typedef struct {
  Arena *scratch;
  Table prunings; /* By liveness and signature. */
  Table copies;   /* By function, signature and all that stays of it. */
  Buffer key;
  int depth;
  bool keeps_sources;
} Pruner;

static Status prune_function(Pruner *pruner, const Liveness *liveness, Signature signature,
                             Function **out_function);

static bool all_set(const bool *flags, int count) {
  return count == 0 || memchr(flags, false, (size_t)count) == NULL;
}

static Status choose_signature(Arena *arena, const Liveness *liveness, const Node *node,
                               Trim *trim) {
  int operand_count = node->input_count - node_first_operand(node);
  TRY(ARENA_NEW(arena, &trim->operands, operand_count));
  TRY(ARENA_NEW(arena, &trim->outputs, node->output_count));
  TRY(ARENA_NEW(arena, &trim->positions, node->output_count));
  bool keeps_all = true;
  for (int k = 0; k < node->callee_count; k++) {
    keeps_all &= liveness->callees[node->id][k]->is_whole;
    for (int i = 0; i < operand_count; i++) {
      trim->operands[i] |= liveness->callees[node->id][k]->values[i];
    }
  }
  int kept = 0;
  for (int i = 0; i < node->output_count; i++) {
    trim->outputs[i] = keeps_all || value_is_live(liveness, node_output(node, i));
    if (node->op == OP_While) {
      trim->outputs[i] |= trim->operands[i];
      trim->operands[i] = trim->outputs[i];
    }
    trim->positions[i] = kept;
    kept += trim->outputs[i];
  }
  return STATUS_OK;
}

static Status trim_node(Pruner *pruner, const Liveness *liveness, const Node *node,
                        Trim **out_trim) {
  static const bool predicate_stays = true;
  Trim *trim;
  TRY(ARENA_NEW(pruner->scratch, &trim, 1));
  TRY(ARENA_NEW(pruner->scratch, &trim->callees, node->callee_count));
  TRY(choose_signature(pruner->scratch, liveness, node, trim));
  for (int k = 0; k < node->callee_count; k++) {
    bool is_condition = node->op == OP_While && k == 0;
    Signature signature = {trim->operands, is_condition ? &predicate_stays : trim->outputs};
    TRY(prune_function(pruner, liveness->callees[node->id][k], signature, &trim->callees[k]));
  }
  *out_trim = trim;
  return STATUS_OK;
}

static bool loses_nothing(const Pruning *pruning) {
  const Function *function = pruning->liveness->function;
  int first = function->parameter_count;
  if (!all_set(pruning->signature.parameters, first) ||
      !all_set(pruning->signature.results, function->result_count) ||
      !all_set(pruning->liveness->nodes + first, function->nodes.count - first)) {
    return false;
  }
  for (int id = first; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int k = 0; pruning->trims[id] && k < node->callee_count; k++) {
      if (pruning->trims[id]->callees[k] != node->callees[k]) {
        return false;
      }
    }
  }
  return true;
}

static void apply_trim(Node *node, const Trim *trim) {
  int first = node_first_operand(node);
  int kept = first;
  for (int i = first; i < node->input_count; i++) {
    if (trim->operands[i - first]) {
      node->inputs[kept++] = node->inputs[i];
    }
  }
  node->input_count = kept;
  kept = 0;
  for (int i = 0; i < node->output_count; i++) {
    if (trim->outputs[i]) {
      node->types[kept++] = node->types[i];
    }
  }
  node->output_count = kept;
  for (int k = 0; k < node->callee_count; k++) {
    node->callees[k] = trim->callees[k];
  }
}

static int new_position(const Pruning *pruning, Value value) {
  const Trim *trim = pruning->trims[value.node->id];
  return trim ? trim->positions[value.index] : value.index;
}

/* An empty, unfinished function that is to stand for `model`. */
static Status copy_begin(const Function *model, Function **out_function) {
  TRY(library_add_function(model->library, model->name, out_function));
  (*out_function)->source = model->source;
  (*out_function)->gradient = model->gradient;
  (*out_function)->effects = model->effects;
  return STATUS_OK;
}

/* Points the inputs and controls of a copied node at `copies`, a table by the models' ids. */
static Status copy_relink(Node *node, Node *const *copies) {
  for (int i = 0; i < node->input_count; i++) {
    node->inputs[i].node = copies[node->inputs[i].node->id];
  }
  if (node->controls.count == 0) {
    return STATUS_OK;
  }
  Node **controls;
  TRY(ARENA_NEW(&node->function->library->arena, &controls, node->controls.count));
  for (int i = 0; i < node->controls.count; i++) {
    controls[i] = copies[node->controls.items[i]->id];
  }
  node->controls.items = controls;
  return STATUS_OK;
}

static Status copy_needed(Arena *scratch, const Pruning *pruning) {
  const Function *source = pruning->liveness->function;
  Function *function = pruning->pruned;
  Node **copies;
  TRY(ARENA_NEW(scratch, &copies, source->nodes.count));
  for (int id = 0; id < source->nodes.count; id++) {
    bool is_parameter = id < source->parameter_count;
    if (!(is_parameter ? pruning->signature.parameters[id] : pruning->liveness->nodes[id])) {
      continue;
    }
    TRY(function_append_copy(function, source->nodes.items[id], &copies[id]));
    Node *node = copies[id];
    if (pruning->trims[id]) {
      apply_trim(node, pruning->trims[id]);
    }
    for (int i = 0; i < node->input_count; i++) {
      node->inputs[i].index = new_position(pruning, node->inputs[i]);
    }
    TRY(copy_relink(node, copies));
  }
  TRY(ARENA_NEW(&source->library->arena, &function->results, source->result_count));
  for (int i = 0; i < source->result_count; i++) {
    Value result = source->results[i];
    if (pruning->signature.results[i]) {
      function->results[function->result_count++] =
          (Value){copies[result.node->id], new_position(pruning, result)};
    }
  }
  if (function->result_count < source->result_count ||
      function->parameter_count < source->parameter_count) {
    function->gradient = NULL;
    function->source = NULL;
  }
  function->effects = function_gather_effects(function);
  function->finished = true;
  return STATUS_OK;
}

static void start_key(Buffer *key, const void *subject, const Pruning *pruning) {
  const Function *function = pruning->liveness->function;
  key->size = 0;
  buffer_append(key, &subject, sizeof subject);
  buffer_append(key, pruning->signature.parameters, (size_t)function->parameter_count);
  buffer_append(key, pruning->signature.results, (size_t)function->result_count);
}

/* Takes the copy that an equal liveness has made, or makes it. */
static Status share_copy(Pruner *pruner, Pruning *pruning) {
  const Liveness *liveness = pruning->liveness;
  const Function *source = liveness->function;
  Buffer *key = &pruner->key;
  start_key(key, source, pruning);
  buffer_append(key, liveness->nodes, (size_t)source->nodes.count);
  buffer_append(key, liveness->values, (size_t)liveness->first_output[source->nodes.count]);
  for (int id = 0; id < source->nodes.count; id++) {
    if (pruning->trims[id]) {
      size_t count = (size_t)source->nodes.items[id]->callee_count;
      buffer_append(key, pruning->trims[id]->callees, count * sizeof(Function *));
    }
  }
  TRY(buffer_status(key));
  pruning->pruned = table_get(&pruner->copies, buffer_bytes(key));
  if (pruning->pruned) {
    return STATUS_OK;
  }
  TRY(copy_begin(source, &pruning->pruned));
  TRY(table_set_copy(pruner->scratch, &pruner->copies, buffer_bytes(key), pruning->pruned));
  return copy_needed(pruner->scratch, pruning);
}

static Status carry_out(Pruner *pruner, Pruning *pruning) {
  const Liveness *liveness = pruning->liveness;
  Function *source = liveness->function;
  TRY(ARENA_NEW(pruner->scratch, &pruning->trims, source->nodes.count));
  for (int id = 0; id < source->nodes.count; id++) {
    if (liveness->callees[id]) {
      TRY(trim_node(pruner, liveness, source->nodes.items[id], &pruning->trims[id]));
    }
  }
  if (!pruning->pruned) {
    if (loses_nothing(pruning)) {
      pruning->pruned = source;
      return STATUS_OK;
    }
    if (liveness->has_siblings) {
      return share_copy(pruner, pruning);
    }
    TRY(copy_begin(source, &pruning->pruned));
  }
  return copy_needed(pruner->scratch, pruning);
}

static Status prune_function(Pruner *pruner, const Liveness *liveness, Signature signature,
                             Function **out_function) {
  Pruning wanted = {.liveness = liveness, .signature = signature};
  start_key(&pruner->key, liveness, &wanted);
  TRY(buffer_status(&pruner->key));
  Pruning *pruning = table_get(&pruner->prunings, buffer_bytes(&pruner->key));
  if (!pruning) {
    TRY(ARENA_COPY(pruner->scratch, &pruning, &wanted, 1));
    TRY(table_set_copy(pruner->scratch, &pruner->prunings, buffer_bytes(&pruner->key), pruning));
    TRY(check_pass_depth(++pruner->depth));
    TRY(carry_out(pruner, pruning));
    pruner->depth--;
  } else if (!pruning->pruned) {
    TRY(copy_begin(liveness->function, &pruning->pruned));
  }
  *out_function = pruning->pruned;
  return STATUS_OK;
}

static Status prune_program(Pruner *pruner, Function *root, Function **out_root) {
  CallGraph graph;
  Liveness *liveness;
  bool *everything;
  size_t count = (size_t)root->parameter_count + (size_t)root->result_count;
  TRY(call_graph_build(pruner->scratch, root, &graph));
  TRY(find_liveness(pruner->scratch, &graph, root, pruner->keeps_sources, &liveness));
  TRY(ARENA_NEW(pruner->scratch, &everything, count));
  memset(everything, true, count);
  TRY(prune_function(pruner, liveness, (Signature){everything, everything}, out_root));
  return graph.has_recursion ? library_update_effects(*out_root) : STATUS_OK;
}

static Status prune(Function *root, bool keeps_sources, Function **out_root) {
  Arena scratch = {0};
  Pruner pruner = {.scratch = &scratch, .keeps_sources = keeps_sources};
  Status status = prune_program(&pruner, root, out_root);
  buffer_free(&pruner.key);
  arena_free(&scratch);
  return status;
}

Status eliminate_dead_code(Function *root, Function **out_root) {
  return prune(root, false, out_root);
}

Status eliminate_dead_code_for_writing(Function *root, Function **out_root) {
  return prune(root, true, out_root);
}
