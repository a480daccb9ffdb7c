/* Replaces the requests of a program, callees first and each function's in order. A request thus
 * sees only TensorFlow's own ops, and transformations compose in any order.
 *
 * The work is done on a private copy of the program, so that a function can be rewritten without
 * touching its callers: the new body simply takes the old one's place. */
#include "autodiff/differentiation.h"
#include "functions/batch/batch.h"

typedef struct {
  Op op;
  RequestExpander *expand;
  bool needs_shapes; /* It waits until the results of earlier requests are specialised. */
} Transformation;

static const Transformation transformations[] = {
    {OP_SymbolicGradient, expand_symbolic_gradients},
    {OP_Gradient, expand_gradient},
    {OP_Tangent, expand_tangent},
    {OP_Batch, expand_batch, .needs_shapes = true},
    {OP_Jacobian, expand_jacobian, .needs_shapes = true},
};

typedef struct {
  Arena scratch;
  Table visited;
  bool has_expanded;
  bool is_waiting;    /* For shapes. Nothing more is expanded. */
  int gradient_depth; /* No pass looks into registered gradients, so nothing waits inside one. */
} Expander;

bool node_is_request(const Node *node) {
  return op_has(node->op, TRANSFORMS) || node->op == OP_SymbolicGradient;
}

const Node *function_first_request(const Function *function) {
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    if (node_is_request(function->nodes.items[id])) {
      return function->nodes.items[id];
    }
  }
  return NULL;
}

static Status expand_request(Expander *expander, const Node *request) {
  if (request->problem) {
    return node_blame(status_invalid("%s", request->problem), request);
  }
  const Transformation *transformation = transformations;
  while (transformation->op != request->op) {
    transformation++;
  }
  if (transformation->needs_shapes && expander->has_expanded && expander->gradient_depth == 0) {
    expander->is_waiting = true;
    return STATUS_OK;
  }
  expander->has_expanded = true;
  Function *function = request->function;
  Arena scratch = {0};
  Status status = transformation->expand(&scratch, request);
  arena_free(&scratch);
  return status ? status : library_update_effects(function);
}

static Status expand_function(Expander *expander, Function *function, int depth);

static Status expand_callees(Expander *expander, const Function *function, int depth) {
  /* A callee's requests may rewrite this function too, if they are part of one recursion. */
  Nodes nodes = {function->nodes.items, function->nodes.count};
  for (int id = 0; id < nodes.count; id++) {
    for (int i = 0; i < nodes.items[id]->callee_count; i++) {
      TRY(expand_function(expander, nodes.items[id]->callees[i], depth + 1));
    }
  }
  return STATUS_OK;
}

static Status expand_function(Expander *expander, Function *function, int depth) {
  if (table_get(&expander->visited, KEY_OF(function->id))) {
    return STATUS_OK;
  }
  if (depth > 2 * MAX_NESTING) {
    return status_error(CODE_RESOURCE_EXHAUSTED,
                        "loops, branches and calls are nested too deeply to differentiate");
  }
  TRY(table_set(&expander->scratch, &expander->visited, KEY_OF(function->id), function));
  /* An expansion may bring new callees, with requests of their own. */
  for (;;) {
    TRY(expand_callees(expander, function, depth));
    const Node *request = function_first_request(function);
    if (!request || expander->is_waiting) {
      break;
    }
    TRY(expand_request(expander, request));
  }
  if (function->gradient) {
    expander->gradient_depth++;
    TRY(expand_function(expander, function->gradient, depth + 1));
    expander->gradient_depth--;
  }
  return STATUS_OK;
}

static Status expand_program(Expander *expander, Function *root, Function **out_root) {
  TRY(program_clone(&expander->scratch, root, true, out_root));
  TRY(complete_closures(&expander->scratch, *out_root));
  TRY(expand_function(expander, *out_root, 0));
  return library_update_effects(*out_root);
}

Status expand_requests(Function *root, Function **out_root) {
  Expander expander = {0};
  Status status = expand_program(&expander, root, out_root);
  arena_free(&expander.scratch);
  return status;
}
