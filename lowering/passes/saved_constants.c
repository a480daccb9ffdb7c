/* Finds the lists in which a loop saves one and the same constant, and hands their readers that.
 *
 * A gradient that was built before shapes were known saves them at each iteration. Once they are
 * constants, the backward loop can have them as such, and the lists become unneeded.
 *
 * Each list handle is united with those that it flows into, across all functions. A class is
 * uniform if its lists all start empty, and nothing is done to them but to push one constant, to
 * read, and to ask about their size. The stacks of TensorFlow 1 count as lists.
 *
 * A read stays for its failure, and so keeps the list, unless it is sure to find its element.
 *
 * The type of a stack does not follow what is pushed on it, so the same classes also tell each pop
 * its shape. */
#include "functions/analysis/call_graph.h"
#include "functions/analysis/induction.h"
#include "functions/build/rewriter.h"
#include "functions/support/containers/union_find.h"
#include "lowering/passes/passes.h"
#include "lowering/passes/simplify.h"

typedef struct {
  SetLink link;
  const Node *constant;   /* What is pushed, or NULL if nothing is. */
  const Function *pusher; /* One function that pushes. */
  bool varies;            /* More than that constant is pushed. */
  bool is_mixed;          /* Something is done to it that is not followed here. */
  bool is_read;           /* This and the next are set once the classes are whole. */
  bool may_run_out;       /* Some read may miss its element. */
  bool has_shape;
  Shape shape; /* Covers all that is pushed. */
} ListClass;

typedef struct {
  const Function *root;
  int **first_outputs; /* By function id; see number_values. */
  ListClass **classes; /* By function id, then by value number. */
} Lists;

static ListClass *class_of(const Lists *lists, Value value) {
  int function = value.node->function->id;
  return set_find(
      &lists->classes[function][lists->first_outputs[function][value.node->id] + value.index]);
}

static void add_constant(ListClass *class, const Node *constant, const Function *pusher) {
  if (!constant) {
    return;
  }
  if (class->constant && !tensor_equal(value_constant(node_output(class->constant, 0)),
                                       value_constant(node_output(constant, 0)))) {
    class->varies = true;
  }
  class->constant = constant;
  class->pusher = pusher;
}

static void add_shape(ListClass *class, const Shape *shape) {
  class->shape = class->has_shape ? shape_join(&class->shape, shape) : *shape;
  class->has_shape = true;
}

static bool is_handle(Value value) {
  return value_dtype(value) == DTYPE_VARIANT || value_dtype(value) == DTYPE_RESOURCE;
}

static void unite(const Lists *lists, Value a, Value b) {
  if (!is_handle(a)) {
    return;
  }
  ListClass *kept = class_of(lists, a);
  ListClass *joined = class_of(lists, b);
  if (kept != joined) {
    set_unite(kept, joined);
    kept->is_mixed |= joined->is_mixed;
    kept->varies |= joined->varies;
    add_constant(kept, joined->constant, joined->pusher);
    if (joined->has_shape) {
      add_shape(kept, &joined->shape);
    }
  }
}

static void mark_mixed(const Lists *lists, Value value) {
  if (is_handle(value)) {
    class_of(lists, value)->is_mixed = true;
  }
}

static void follow_control_flow(const Lists *lists, const Node *node) {
  int first = node_first_operand(node);
  for (int k = 0; k < node->callee_count; k++) {
    const Function *callee = node->callees[k];
    for (int i = 0; i < callee->parameter_count; i++) {
      unite(lists, node->inputs[first + i], function_parameter(callee, i));
    }
    bool is_condition = node->op == OP_While && k == 0;
    for (int i = 0; !is_condition && i < node->output_count; i++) {
      unite(lists, node_output(node, i), callee->results[i]);
    }
  }
  for (int i = 0; node->op == OP_While && i < node->output_count; i++) {
    unite(lists, node->inputs[i], node_output(node, i));
  }
}

/* The output at which a node gives an element of its list, or UNKNOWN if it is no reader. */
static int element_output(const Node *node) {
  switch (node->op) {
  case OP_TensorListGetItem:
  case OP_StackPopV2:
    return 0;
  case OP_TensorListPopBack:
    return 1;
  default:
    return UNKNOWN;
  }
}

static void follow_push(const Lists *lists, const Node *node) {
  ListClass *class = class_of(lists, node->inputs[0]);
  add_shape(class, value_shape(node->inputs[1]));
  if (node->inputs[1].node->op == OP_Const) {
    add_constant(class, node->inputs[1].node, node->function);
  } else {
    class->varies = true;
    mark_mixed(lists, node->inputs[1]);
  }
}

static void follow_node(const Lists *lists, const Node *node) {
  if (node->op == OP_TensorListPushBack || node->op == OP_TensorListPopBack) {
    unite(lists, node->inputs[0], node_output(node, 0));
  }
  switch (node->op) {
  case OP_Parameter:
  case OP_Absent:
  case OP_EmptyTensorList:
  case OP_StackV2:
  case OP_StackCloseV2:
  case OP_TensorListLength:
  case OP_TensorListElementShape:
    return;
  case OP_TensorListPushBack:
    follow_push(lists, node);
    return;
  case OP_StackPushV2:
    follow_push(lists, node);
    mark_mixed(lists, node_output(node, 0));
    return;
  default:
    break;
  }
  if (element_output(node) != UNKNOWN) {
    mark_mixed(lists, node_output(node, element_output(node)));
    return;
  }
  if (node_is_control_flow(node)) {
    follow_control_flow(lists, node);
    return;
  }
  for (int i = 0; i < node->input_count; i++) {
    mark_mixed(lists, node->inputs[i]);
  }
  for (int i = 0; i < node->output_count; i++) {
    mark_mixed(lists, node_output(node, i));
  }
}

/* The constant that a node is sure to read if it succeeds, or NULL. */
static const Node *read_constant(const Lists *lists, const Node *node) {
  int output = element_output(node);
  if (output == UNKNOWN || node->function == lists->root) {
    return NULL;
  }
  const ListClass *class = class_of(lists, node->inputs[0]);
  bool is_saved =
      class->constant && !class->varies && !class->is_mixed && class->pusher != node->function;
  return is_saved && type_covers(&node->types[output], class->constant->types) ? class->constant
                                                                               : NULL;
}

static void redirect(Value *values, int count, Node *const *constants) {
  for (int i = 0; i < count; i++) {
    if (values[i].index == element_output(values[i].node) && constants[values[i].node->id]) {
      values[i] = node_output(constants[values[i].node->id], 0);
    }
  }
}

/* Leaves the ids as they are, since they index the classes. */
static Status replace_reads(Arena *scratch, const Lists *lists, Function *function,
                            bool *out_changed) {
  Node **old_nodes;
  Node **constants;
  int count = function->nodes.count;
  TRY(ARENA_COPY(scratch, &old_nodes, function->nodes.items, count));
  TRY(ARENA_NEW(scratch, &constants, count));
  function->nodes.count = 0;
  for (int id = 0; id < count; id++) {
    Node *node = old_nodes[id];
    redirect(node->inputs, node->input_count, constants);
    TRY(ARRAY_PUSH(&function->library->arena, &function->nodes, node));
    const Node *constant = read_constant(lists, node);
    if (constant) {
      TRY(function_append_copy(function, constant, &constants[id]));
      *out_changed = true;
    }
  }
  redirect(function->results, function->result_count, constants);
  return STATUS_OK;
}

static bool has_op(const CallGraph *graph, Op op) {
  for (int i = 0; i < graph->functions.count; i++) {
    const Function *function = graph->functions.items[i];
    for (int id = 0; id < function->nodes.count; id++) {
      if (function->nodes.items[id]->op == op) {
        return true;
      }
    }
  }
  return false;
}

static Status find_classes(Arena *scratch, const CallGraph *graph, Lists *lists) {
  const Function *root = lists->root;
  TRY(ARENA_NEW(scratch, &lists->first_outputs, graph->id_limit));
  TRY(ARENA_NEW(scratch, &lists->classes, graph->id_limit));
  for (int i = 0; i < graph->functions.count; i++) {
    const Function *function = graph->functions.items[i];
    int **first_output = &lists->first_outputs[function->id];
    TRY(number_values(scratch, function, first_output));
    TRY(ARENA_NEW(scratch, &lists->classes[function->id], (*first_output)[function->nodes.count]));
  }
  for (int i = 0; i < root->parameter_count; i++) {
    mark_mixed(lists, function_parameter(root, i));
  }
  for (int i = 0; i < graph->functions.count; i++) {
    const Function *function = graph->functions.items[i];
    for (int id = 0; id < function->nodes.count; id++) {
      follow_node(lists, function->nodes.items[id]);
    }
  }
  return STATUS_OK;
}

/* The node of a loop's body that applies `op` to a variable and gives its next value, or NULL. */
static Node *step_of(const Node *loop, int variable, Op op) {
  const Function *body = loop->callees[1];
  Node *step = body->results[variable].node;
  return step->op == op && body->results[variable].index == 0 &&
                 value_equal(step->inputs[0], function_parameter(body, variable))
             ? step
             : NULL;
}

/* Whether one loop gives both `list`, on which each iteration pushed, and its count of them. */
static bool has_elements(Value list, Value count) {
  const Node *writer = list.node;
  return writer->op == OP_While && count.node == writer &&
         step_of(writer, list.index, OP_TensorListPushBack) &&
         loop_counts_from_zero(writer, count.index);
}

/* TensorFlow's backward loops count up to the forward loop's count, and pop. */
static bool pops_safely(const Node *loop, const Bound *bound, const Node *read, int list) {
  const Node *limit = bound->limit.node;
  return read == step_of(loop, list, OP_TensorListPopBack) && limit->op == OP_Parameter &&
         loop_counts_from_zero(loop, bound->counter) &&
         has_elements(loop->inputs[list], loop->inputs[limit->id]);
}

/* Whorl's count down from it to zero, and index. */
static bool indexes_safely(const Node *loop, const Bound *bound, const Node *read, int list) {
  const Function *body = loop->callees[1];
  return read->op == OP_TensorListGetItem && function_forwards(body, list) && bound->step == -1 &&
         value_is_all(bound->limit, 0) &&
         value_equal(read->inputs[1], body->results[bound->counter]) &&
         has_elements(loop->inputs[list], loop->inputs[bound->counter]);
}

typedef void NodeVisitor(const CallGraph *graph, const Lists *lists, Node *node);

static void visit_nodes(const CallGraph *graph, const Lists *lists, NodeVisitor *visit) {
  for (int i = 0; i < graph->functions.count; i++) {
    for (int id = 0; id < graph->functions.items[i]->nodes.count; id++) {
      visit(graph, lists, graph->functions.items[i]->nodes.items[id]);
    }
  }
}

static void release_safe_reads(const CallGraph *graph, const Lists *lists, Node *loop) {
  (void)lists;
  if (loop->op != OP_While || graph->site_counts[loop->callees[1]->id] > 1) {
    return;
  }
  Bounds bounds = loop_bounds(loop);
  for (int id = 0; id < loop->callees[1]->nodes.count; id++) {
    Node *read = loop->callees[1]->nodes.items[id];
    const Node *list = element_output(read) == UNKNOWN ? NULL : read->inputs[0].node;
    for (int i = 0; list && list->op == OP_Parameter && i < bounds.count; i++) {
      const Bound *bound = &bounds.items[i];
      read->checks &= bound->includes_limit || !(pops_safely(loop, bound, read, list->id) ||
                                                 indexes_safely(loop, bound, read, list->id));
    }
  }
}

static void note_read(const CallGraph *graph, const Lists *lists, Node *node) {
  (void)graph;
  if (element_output(node) != UNKNOWN) {
    ListClass *class = class_of(lists, node->inputs[0]);
    class->is_read = true;
    class->may_run_out |= node->checks;
  }
}

/* A list that is only a gradient's tape can go once its elements are not needed. */
static void release_tape(const CallGraph *graph, const Lists *lists, Node *node) {
  (void)graph;
  if (node->op == OP_TensorListPushBack || node->op == OP_EmptyTensorList) {
    const ListClass *class = class_of(lists, node_output(node, 0));
    node->checks &= !class->is_read || class->may_run_out;
  }
}

/* Lists that start from one node would be one class, whatever is pushed on them later. */
static Status separate_empty_lists(Arena *scratch, Function *function) {
  Node **old_nodes;
  int count = function->nodes.count;
  TRY(ARENA_COPY(scratch, &old_nodes, function->nodes.items, count));
  function->nodes.count = 0;
  for (int id = 0; id < count; id++) {
    Node *node = old_nodes[id];
    for (int i = 0; i < node->input_count; i++) {
      if (node->inputs[i].node->op == OP_EmptyTensorList) {
        node->inputs[i].node->checks = false; /* Its copies stand for it. */
        TRY(function_append_copy(function, node->inputs[i].node, &node->inputs[i].node));
      }
    }
    TRY(ARRAY_PUSH(&function->library->arena, &function->nodes, node));
  }
  function_renumber(function);
  return STATUS_OK;
}

Status forward_saved_constants(Pipeline *pipeline) {
  Arena *scratch = &pipeline->scratch;
  CallGraph graph;
  Lists lists = {pipeline->root};
  TRY(call_graph_build(scratch, pipeline->root, &graph));
  if (!has_op(&graph, OP_TensorListPushBack) && !has_op(&graph, OP_StackPushV2)) {
    return STATUS_OK;
  }
  for (int i = 0; i < graph.functions.count; i++) {
    TRY(separate_empty_lists(scratch, graph.functions.items[i]));
  }
  TRY(find_classes(scratch, &graph, &lists));
  visit_nodes(&graph, &lists, release_safe_reads);
  visit_nodes(&graph, &lists, note_read);
  visit_nodes(&graph, &lists, release_tape);
  for (int i = 0; i < graph.functions.count; i++) {
    TRY(replace_reads(scratch, &lists, graph.functions.items[i], &pipeline->changed));
  }
  for (int i = 0; i < graph.functions.count; i++) {
    function_renumber(graph.functions.items[i]);
  }
  return STATUS_OK;
}

/* What is known of the shape that a node pops, or NULL. */
static const Shape *popped_shape(const Lists *lists, const Node *node) {
  if (node->op != OP_StackPopV2 || is_handle(node_output(node, 0))) {
    return NULL;
  }
  const ListClass *class = class_of(lists, node->inputs[0]);
  return class->has_shape && !class->is_mixed && class->shape.rank != UNKNOWN ? &class->shape
                                                                              : NULL;
}

static bool state_shape(Rewriter *rewriter, const Node *pop, void *context) {
  const Shape *shape = ((const Shape **)context)[pop->id];
  if (!shape) {
    return false;
  }
  Value popped = node_output(rewriter_rebuild(rewriter, pop), 0);
  rewriter_set(
      rewriter, node_output(pop, 0),
      build(rewriter->builder, OP_EnsureShape, VALUES(popped), ATTRS(attr_shape("shape", shape))));
  return true;
}

static Status shape_pops_in(Arena *scratch, const Lists *lists, Function *function,
                            bool *out_changed) {
  const Shape **news; /* By the id of a pop that has a user who does not know its shape. */
  TRY(ARENA_NEW(scratch, &news, function->nodes.count));
  bool has_news = false;
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *user = function->nodes.items[id];
    for (int i = 0; i < user->input_count; i++) {
      const Shape *shape = popped_shape(lists, user->inputs[i].node);
      bool is_stated =
          shape && user->op == OP_EnsureShape && shape_equal(&user->types[0].shape, shape);
      if (shape && !is_stated) {
        news[user->inputs[i].node->id] = shape;
        has_news = true;
      }
    }
  }
  *out_changed |= has_news;
  return has_news ? function_rebuild_in_place(scratch, function, state_shape, news) : STATUS_OK;
}

Status shape_popped_values(Pipeline *pipeline) {
  Arena *scratch = &pipeline->scratch;
  CallGraph graph;
  Lists lists = {pipeline->root};
  TRY(call_graph_build(scratch, pipeline->root, &graph));
  if (!has_op(&graph, OP_StackPopV2)) {
    return STATUS_OK;
  }
  TRY(find_classes(scratch, &graph, &lists));
  for (int i = 0; i < graph.functions.count; i++) {
    TRY(shape_pops_in(scratch, &lists, graph.functions.items[i], &pipeline->changed));
  }
  return STATUS_OK;
}
