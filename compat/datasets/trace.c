/* Follows the handle of a dataset or of an iterator back to the nodes that may have made it.
 * All of this looks at functions as they were, since lowering edits them in place. */
#include "compat/datasets/dataset.h"
#include "functions/graph/declared.h"

typedef struct {
  NodeList callers;
  Values results;
} Calls;

static Calls *calls_of(const Lowerer *lowerer, const Function *function) {
  return table_get(&lowerer->callers, KEY_OF(function));
}

static Status trace_function(Lowerer *lowerer, const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int k = 0; k < node->callee_count; k++) {
      TRY(ARRAY_PUSH(lowerer->scratch, &calls_of(lowerer, node->callees[k])->callers, node));
    }
    if (node->op == OP_MakeIterator || node->op == OP_OneShotIterator) {
      TRY(ARRAY_PUSH(lowerer->scratch, &lowerer->initializers, node));
    }
  }
  return STATUS_OK;
}

Status trace_program(Lowerer *lowerer, Function *root) {
  FunctionArray functions;
  TRY(function_closure(lowerer->scratch, root, &functions));
  for (int i = 0; i < functions.count; i++) {
    const Function *function = functions.items[i];
    Calls *calls;
    TRY(ARENA_NEW(lowerer->scratch, &calls, 1));
    calls->results = (Values){function->results, function->result_count};
    TRY(table_set_copy(lowerer->scratch, &lowerer->callers, KEY_OF(function), calls));
  }
  for (int i = 0; i < functions.count; i++) {
    TRY(trace_function(lowerer, functions.items[i]));
  }
  return STATUS_OK;
}

int64_t node_tag(const Node *node) {
  const char *function = node->origin->function ? node->origin->function : "";
  uint64_t hash = hash_bytes(node->op, function, strlen(function));
  return (int64_t)hash_bytes(hash, node->origin->name, strlen(node->origin->name));
}

typedef struct {
  const Lowerer *lowerer;
  ARRAY_OF(Value) pending;
  Table seen;
  NodeList *makers;
} Search;

static Status follow(Search *search, Value value) {
  const Type *key = value_type(value); /* Each output has a type of its own. */
  if (table_get(&search->seen, KEY_OF(key))) {
    return STATUS_OK;
  }
  TRY(table_set_copy(search->lowerer->scratch, &search->seen, KEY_OF(key), key));
  return ARRAY_PUSH(search->lowerer->scratch, &search->pending, value);
}

static Status follow_result(Search *search, const Function *function, int index) {
  return follow(search, calls_of(search->lowerer, function)->results.items[index]);
}

static Status add_maker(Search *search, const Node *node) {
  for (int i = 0; i < search->makers->count; i++) {
    if (node_tag(search->makers->items[i]) == node_tag(node)) {
      return STATUS_OK;
    }
  }
  return ARRAY_PUSH(search->lowerer->scratch, search->makers, node);
}

/* What a dataset's function captures comes last, among its parameters and the node's inputs. */
static Status follow_parameter(Search *search, const Node *parameter) {
  NodeList callers = calls_of(search->lowerer, parameter->function)->callers;
  int from_end = parameter->function->parameter_count - parameter->id;
  for (int i = 0; i < callers.count; i++) {
    const Node *caller = callers.items[i];
    const Attr *captures = attrs_find(caller->attrs, "Targuments");
    if (node_is_control_flow(caller) || (captures && from_end <= captures->count)) {
      TRY(follow(search, caller->inputs[caller->input_count - from_end]));
    } else {
      TRY(add_maker(search, parameter));
    }
    TRY(caller->op == OP_While ? follow_result(search, caller->callees[1], parameter->id)
                               : STATUS_OK);
  }
  return callers.count > 0 ? STATUS_OK : add_maker(search, parameter);
}

static Status visit(Search *search, Value value) {
  const Node *node = value.node;
  if (node->op == OP_Parameter) {
    return follow_parameter(search, node);
  }
  if (node->op == OP_While) {
    TRY(follow(search, node->inputs[value.index]));
    return follow_result(search, node->callees[1], value.index);
  }
  if (node_is_control_flow(node)) {
    for (int k = 0; k < node->callee_count; k++) {
      TRY(follow_result(search, node->callees[k], value.index));
    }
    return STATUS_OK;
  }
  if (op_has(node->op, FORWARDS)) {
    return follow(search, node->inputs[value.index]);
  }
  return node->op == OP_Absent ? STATUS_OK : add_maker(search, node);
}

Status trace_value(const Lowerer *lowerer, Value value, NodeList *makers) {
  Search search = {lowerer, .makers = makers};
  TRY(follow(&search, value));
  while (search.pending.count > 0) {
    TRY(visit(&search, search.pending.items[--search.pending.count]));
  }
  return STATUS_OK;
}

Status trace_result(const Lowerer *lowerer, const Function *function, NodeList *makers) {
  Values results = calls_of(lowerer, function)->results;
  if (results.count != 1 || value_dtype(results.items[0]) != DTYPE_VARIANT) {
    return status_invalid("function '%s' must give one dataset", function->name);
  }
  return trace_value(lowerer, results.items[0], makers);
}

/* An iterator that is found by a string may be any whose elements have the right types. */
static bool may_be_same_iterator(const Node *user, const Node *maker) {
  const Attr *wanted = attrs_find(user->attrs, "output_types");
  const Attr *given = attrs_find(maker->attrs, "output_types");
  if (user->op == OP_IteratorFromStringHandleV2 || user->op == OP_IteratorFromStringHandle) {
    return given && (wanted->count == 0 || attr_equal(wanted, given));
  }
  const Attr *name = attrs_find(user->attrs, "shared_name");
  const Attr *other = attrs_find(maker->attrs, "shared_name");
  return node_tag(user) == node_tag(maker) ||
         (name && other && *attrs_string(user->attrs, "shared_name") && attr_equal(name, other));
}

static bool may_overlap(NodeList users, NodeList makers) {
  for (int i = 0; i < users.count; i++) {
    for (int k = 0; k < makers.count; k++) {
      if (may_be_same_iterator(users.items[i], makers.items[k])) {
        return true;
      }
    }
  }
  return false;
}

Status trace_iterator(const Lowerer *lowerer, Value iterator, NodeList *makers) {
  NodeList used = {0};
  TRY(trace_value(lowerer, iterator, &used));
  for (int i = 0; i < lowerer->initializers.count; i++) {
    const Node *node = lowerer->initializers.items[i];
    bool is_one_shot = node->op == OP_OneShotIterator;
    NodeList initialized = {0};
    TRY(trace_value(lowerer, is_one_shot ? node_output(node, 0) : node->inputs[1], &initialized));
    if (may_overlap(used, initialized)) {
      TRY(is_one_shot ? trace_result(lowerer, node->callees[0], makers)
                      : trace_value(lowerer, node->inputs[0], makers));
    }
  }
  return STATUS_OK;
}
