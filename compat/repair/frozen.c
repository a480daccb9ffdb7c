/* Old freezing tools turned each variable into a Const and left its other users alone, so that ops
 * which want a reference or a handle get a plain tensor. Other tools removed each Identity, also
 * those that tied a constant into its arm. TensorFlow refuses all such files. */
#include "compat/repair/repair.h"

#include "functions/graph/summary.h"

typedef enum { REPAIR_NONE, REPAIR_READ, REPAIR_UPDATE, REPAIR_TIE, REPAIR_COUNT } Repair;

typedef struct {
  Graph *graph;
  Arena scratch;
  const char *examples[REPAIR_COUNT];
  int counts[REPAIR_COUNT];
} Mender;

static const struct {
  Op op;
  Repair repair;
  const char *plain;
  const char *type_attr;
} ON_CONSTANTS[] = {
    {OP_ReadVariableOp, REPAIR_READ, "Identity", "T"},
    {OP_ResourceGather, REPAIR_READ, "Gather", "Tparams"},
    {OP_ResourceGatherNd, REPAIR_READ, "GatherNd", "Tparams"},
    {OP_VariableShape, REPAIR_READ, "Shape", "T"},
    {OP_Assign, REPAIR_UPDATE, "Identity", "T"},
    {OP_AssignAdd, REPAIR_UPDATE, "Add", "T"},
    {OP_AssignSub, REPAIR_UPDATE, "Sub", "T"},
    {OP_AssignVariableOp, REPAIR_UPDATE, "NoOp"},
    {OP_AssignAddVariableOp, REPAIR_UPDATE, "NoOp"},
    {OP_AssignSubVariableOp, REPAIR_UPDATE, "NoOp"},
};

static int find_row(const GraphNode *node) {
  const OpDefinition *definition = op_find(node->op);
  const Attr *batch = attrs_find_kind(node->attrs, "batch_dims", ATTR_INT);
  for (int row = 0; definition && !(batch && batch->integer != 0) && row < COUNT_OF(ON_CONSTANTS);
       row++) {
    if (ON_CONSTANTS[row].op == definition->op) {
      return row;
    }
  }
  return UNKNOWN;
}

/* Whether it says that it hands on a reference or a handle. */
static bool hands_variable_on(const GraphNode *node) {
  Op op = node_modern_op(node);
  if (op != OP_Identity && op != OP_Enter && op != OP_Switch) {
    return false;
  }
  const Attr *type = attrs_find_kind(node->attrs, "T", ATTR_TYPE);
  return op_has_references(op_find(node->op)) || (type && type->dtype == DTYPE_RESOURCE);
}

/* The Const that a node takes for a variable, or NULL. */
static const GraphNode *frozen_variable(const GraphBody *body, const GraphNode *node) {
  enum { MOST_STEPS = 64 };
  for (int step = 0; node && step < MOST_STEPS; step++) {
    int row = find_row(node);
    bool goes_on = hands_variable_on(node) ||
                   (row != UNKNOWN && (step == 0 || op_has_references(op_find(node->op))));
    if (!goes_on) {
      const Attr *dtype = attrs_find_kind(node->attrs, "dtype", ATTR_TYPE);
      return step > 0 && strcmp(node->op, "Const") == 0 && dtype && dtype->dtype != DTYPE_RESOURCE
                 ? node
                 : NULL;
    }
    node =
        node->input_count > 0 && node->inputs[0][0] != '^' ? graph_input_node(body, node, 0) : NULL;
  }
  return NULL;
}

static void count_repair(Mender *mender, Repair repair, const GraphNode *node) {
  mender->examples[repair] = mender->counts[repair]++ == 0 ? node->name : mender->examples[repair];
}

/* Makes a node wait for an input in place of taking it. One output of a Switch can only be awaited
 * through an Identity. */
static Status await_input(Mender *mender, GraphNode *node, int position) {
  Graph *graph = mender->graph;
  const GraphNode *source = graph_input_node(&graph->body, node, position);
  if (!source || node->inputs[position][0] == '^') {
    return STATUS_OK;
  }
  const char *name = source->name;
  const Attr *type = attrs_find(source->attrs, "T");
  if (node_modern_op(source) == OP_Switch) {
    GraphNode pivot = {.op = "Identity",
                       .inputs = &node->inputs[position],
                       .input_count = 1,
                       .attrs = {type, type != NULL}};
    TRY(arena_format(&mender->scratch, &name, "%s/pivot", node->name));
    TRY(graph_unique_name(graph, &graph->body, name, &pivot.name));
    TRY(graph_add_node(graph, &graph->body, &pivot, NULL));
    name = pivot.name;
  }
  TRY(arena_format(&mender->scratch, &name, "^%s", name));
  return graph_set_input(graph, node, position, name);
}

/* Gives a node another op, and those of its attributes that this one has. */
static Status change_op(Mender *mender, GraphNode *node, const char *op, int skipped_inputs) {
  const OpDefinition *definition = op_find(op);
  Attr *attrs;
  int count = 0;
  TRY(ARENA_NEW(&mender->scratch, &attrs, definition->attr_count + 1));
  for (int i = 0; i < definition->attr_count; i++) {
    const Attr *attr = attrs_find(node->attrs, definition->attrs[i].name);
    if (attr) {
      attrs[count++] = *attr;
    }
  }
  GraphNode model = {.op = op,
                     .inputs = node->inputs + skipped_inputs,
                     .input_count = node->input_count - skipped_inputs,
                     .attrs = {attrs, count}};
  return graph_replace_node(mender->graph, node, &model);
}

static Status mend_user(Mender *mender, GraphNode *node, DType dtype) {
  int row = find_row(node);
  count_repair(mender, row == UNKNOWN ? REPAIR_READ : ON_CONSTANTS[row].repair, node);
  const char *op = row == UNKNOWN ? op_name(node_modern_op(node)) : ON_CONSTANTS[row].plain;
  const char *type_attr = row == UNKNOWN ? "T" : ON_CONSTANTS[row].type_attr;
  for (int i = 0; !type_attr && i < node->input_count; i++) {
    TRY(await_input(mender, node, i));
  }
  TRY(type_attr ? graph_set_attr(mender->graph, node, attr_type(type_attr, dtype)) : STATUS_OK);
  return change_op(mender, node, op, strcmp(node->op, "Assign") == 0);
}

static Status mend_ties(Mender *mender, GraphNode *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (node->inputs[i][0] != '^' &&
        node_modern_op(graph_input_node(&mender->graph->body, node, i)) == OP_Switch) {
      count_repair(mender, REPAIR_TIE, node);
      TRY(await_input(mender, node, i));
    }
  }
  return STATUS_OK;
}

/* In a graph that still has a variable, or that never read this one, it is someone's mistake. */
static Status find_frozen_users(Mender *mender, const GraphNode **constants) {
  const GraphBody *body = &mender->graph->body;
  for (int id = 0; id < body->nodes.count; id++) {
    if (node_modern_op(body->nodes.items[id]) == OP_VarHandleOp) {
      return STATUS_OK;
    }
  }
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    const GraphNode *constant = frozen_variable(body, node);
    const char *read = NULL;
    if (constant && constant == graph_input_node(body, node, 0) && find_row(node) != UNKNOWN &&
        op_has_references(op_find(node->op))) {
      TRY(arena_format(&mender->scratch, &read, "%s/read", constant->name));
    }
    constants[id] = !read || graph_find_node(body, bytes_of_string(read)) ? constant : NULL;
  }
  return STATUS_OK;
}

static Status mend(Mender *mender, NameArray *notes) {
  static const char *const DEEDS[REPAIR_COUNT] = {
      [REPAIR_READ] = "took a frozen constant for a variable, and now uses its value",
      [REPAIR_UPDATE] = "updated a frozen constant, and now stores nothing",
      [REPAIR_TIE] = "had a Switch as an input, and now only waits for that arm",
  };
  Graph *graph = mender->graph;
  int count = graph->body.nodes.count;
  const GraphNode **constants;
  TRY(ARENA_NEW(&mender->scratch, &constants, count));
  TRY(find_frozen_users(mender, constants));
  for (int id = 0; id < count; id++) {
    GraphNode *node = graph->body.nodes.items[id];
    if (constants[id]) {
      TRY(mend_user(mender, node, attrs_type(constants[id]->attrs, "dtype")));
    } else if (strcmp(node->op, "Const") == 0 || strcmp(node->op, "NoOp") == 0) {
      TRY(mend_ties(mender, node));
    }
  }
  for (Repair repair = REPAIR_READ; repair < REPAIR_COUNT; repair++) {
    const char *note, *others = "";
    if (mender->counts[repair] > 0) {
      TRY(mender->counts[repair] > 1
              ? arena_format(&mender->scratch, &others, " (and so for %d more)",
                             mender->counts[repair] - 1)
              : STATUS_OK);
      TRY(arena_format(&graph->arena, &note, "node '%s' %s%s", mender->examples[repair],
                       DEEDS[repair], others));
      TRY(ARRAY_PUSH(&graph->arena, notes, note));
    }
  }
  return STATUS_OK;
}

Status graph_repair_frozen(Graph *graph, NameArray *notes) {
  Mender mender = {graph};
  Status status = mend(&mender, notes);
  arena_free(&mender.scratch);
  return status;
}
