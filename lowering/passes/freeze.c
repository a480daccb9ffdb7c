/* Rebuilds each function with values in place of the handles of variables: a VarHandleOp becomes a
 * Const, a read an Identity, and each parameter that took such a handle takes the value.
 * A table keeps its handle, but whatever finds it empty first fills it from constants. */
#include "lowering/passes/freeze.h"

#include "functions/analysis/call_graph.h"
#include "functions/build/rewriter.h"
#include "functions/build/shorthands.h"
#include "functions/build/undef.h"

typedef struct {
  Arena *scratch;
  const FreezeSource *source;
  CallGraph graph;
  Builder
      *builders; /* By function id. All are begun first, so that a recursion finds its callee. */
} Freezer;

static bool is_variable(const Type *type) {
  return type->dtype == DTYPE_RESOURCE && type->contents &&
         type->contents->kind == CONTENTS_VARIABLE && type_item(type);
}

static const Type *frozen_type(const Type *type) {
  return is_variable(type) ? type_item(type) : type;
}

/* An operand that `parameter` gets from some caller, or "none". */
static Value find_operand(const CallGraph *graph, const Node *parameter) {
  for (int i = 0; i < graph->functions.count; i++) {
    const Function *caller = graph->functions.items[i];
    for (int id = 0; id < caller->nodes.count; id++) {
      const Node *node = caller->nodes.items[id];
      for (int k = 0; k < node->callee_count; k++) {
        if (node->callees[k] == parameter->function) {
          return node->inputs[node_first_operand(node) + parameter->id];
        }
      }
    }
  }
  return NO_VALUE;
}

/* The name of a variable that `handle` may stand for, or failing that the name of its node. */
static const char *variable_name(const CallGraph *graph, Value handle) {
  for (int step = 0; step < MAX_NESTING; step++) {
    const Node *node = handle.node;
    Value earlier = NO_VALUE;
    if (node->op == OP_Parameter) {
      earlier = find_operand(graph, node);
    } else if (node->op == OP_Identity || node->op == OP_IdentityN || node->op == OP_While) {
      earlier = node->inputs[handle.index];
    } else if (node_is_control_flow(node)) {
      earlier = node->callees[0]->results[handle.index];
    }
    if (!earlier.node) {
      break;
    }
    handle = earlier;
  }
  return handle.node->origin->name;
}

static Status check_node(const CallGraph *graph, const Node *node) {
  bool assigns = op_definition(node->op)->effects & WRITES_VARIABLE;
  if (node_is_control_flow(node) || node->op == OP_Identity || node->op == OP_IdentityN) {
    return STATUS_OK;
  }
  for (int i = 0; assigns && i < node->input_count; i++) {
    if (is_variable(value_type(node->inputs[i]))) {
      const char *how =
          node->op == OP_Unknown ? "is given to an op that Whorl lacks" : "is written";
      return node_blame(status_invalid("variable '%s' %s here, so it cannot be frozen",
                                       variable_name(graph, node->inputs[i]), how),
                        node);
    }
  }
  bool reads = op_definition(node->op)->effects & READS_VARIABLE;
  if (reads && node->op != OP_Unknown && !is_variable(value_type(node->inputs[0]))) {
    return node_blame(status_error(CODE_UNIMPLEMENTED,
                                   "cannot tell which variable '%s' stands for, to freeze it",
                                   variable_name(graph, node->inputs[0])),
                      node);
  }
  return STATUS_OK;
}

static Node *freeze_handle(Freezer *freezer, Builder *builder, const Node *old) {
  Tensor *tensor = NULL;
  Status read = freezer->source->read_variable(freezer->source->context, old, &tensor);
  if (!builder_check(builder, node_blame(read, old))) {
    return NULL;
  }
  Type type = type_of_tensor(tensor);
  if (!type_covers(frozen_type(&old->types[0]), &type)) {
    Status status = status_invalid("its value is %s%s, which is not what it declares",
                                   dtype_name(type.dtype), shape_text(&type.shape).text);
    builder_check(builder, node_blame(status, old));
  }
  Node *node = build_constant(builder, tensor).node;
  tensor_release(tensor);
  return node;
}

/* Gives the handle, once the table holds these entries or any others. */
static Node *build_filled_table(Builder *builder, Value table, Tensor *const *entries) {
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "fill_table");
  builder_begin_inside(&arms[1], builder, "keep_table");
  arms[0].pins_effects = true;
  Value keys = build_constant(&arms[0], entries[0]);
  Value values = build_constant(&arms[0], entries[1]);
  build_node(&arms[0], OP_LookupTableImportV2, VALUES(table, keys, values), NO_ATTRS);
  for (int arm = 0; arm < 2; arm++) {
    builder_return(&arms[arm], VALUES(build_scalar(&arms[arm], DTYPE_BOOL, true)));
  }
  Value size = build_unary(builder, OP_LookupTableSizeV2, table);
  Value is_empty = build_binary(builder, OP_Equal, size, build_scalar_like(builder, size, 0));
  Node *filling = build_branch(builder, OP_If, is_empty, arms, 2);
  Node *handle = build_node(builder, OP_Identity, VALUES(table), NO_ATTRS);
  if (handle && builder_check(builder, ARENA_COPY(&builder->library->arena, &handle->controls.items,
                                                  &filling, 1))) {
    handle->controls.count = 1;
  }
  return handle;
}

static Node *freeze_table(Freezer *freezer, Builder *builder, const Node *old, Values inputs) {
  Tensor *entries[2];
  Status read = freezer->source->read_table(freezer->source->context, old, entries);
  if (!builder_check(builder, node_blame(read, old))) {
    return NULL;
  }
  Node *table = build_like(builder, old, inputs);
  if (entries[0]->count > 0) {
    table = build_filled_table(builder, node_output(table, 0), entries);
  }
  tensor_release(entries[0]);
  tensor_release(entries[1]);
  return table;
}

static Node *freeze_control_flow(Freezer *freezer, Builder *builder, const Node *old,
                                 Values inputs) {
  Function **callees;
  if (!builder_check(builder, ARENA_NEW(freezer->scratch, &callees, old->callee_count))) {
    return NULL;
  }
  for (int k = 0; k < old->callee_count; k++) {
    callees[k] = freezer->builders[old->callees[k]->id].function;
    if (!callees[k]->source) {
      builder->function->source = NULL;
    }
  }
  return build_control(builder, old->op, inputs, callees, old->callee_count);
}

static Node *freeze_node(Freezer *freezer, Builder *builder, const Node *old, Values inputs) {
  if (node_names_table(old)) {
    return freeze_table(freezer, builder, old, inputs);
  }
  switch (old->op) {
  case OP_VarHandleOp:
    return freeze_handle(freezer, builder, old);
  case OP_Absent:
    return build_undef(builder, frozen_type(&old->types[0])).node;
  case OP_ReadVariableOp:
    return build_node(builder, OP_Identity, inputs, NO_ATTRS);
  case OP_Identity:
  case OP_IdentityN:
    return build_node(builder, old->op, inputs, NO_ATTRS);
  case OP_VarIsInitializedOp:
    return build_scalar(builder, DTYPE_BOOL, true).node;
  case OP_VariableShape:
    return build_node(builder, OP_Shape, inputs, old->attrs);
  case OP_DisableCopyOnRead:
    return build_node(builder, OP_NoOp, NO_VALUES, NO_ATTRS);
  case OP_ResourceGather:
    return build_node(builder, OP_GatherV2,
                      VALUES(inputs.items[0], inputs.items[1],
                             build_int32(builder, attrs_int(old->attrs, "batch_dims"))),
                      old->attrs);
  case OP_ResourceGatherNd:
    return build_node(builder, OP_GatherNd, inputs, NO_ATTRS);
  default:
    return node_is_control_flow(old) ? freeze_control_flow(freezer, builder, old, inputs)
                                     : build_like(builder, old, inputs);
  }
}

static bool holds_state(const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int i = 0; i < node->output_count; i++) {
      if (is_variable(&node->types[i]) || node_names_table(node)) {
        return true;
      }
    }
  }
  return false;
}

static Status begin_function(Freezer *freezer, const Function *source) {
  Builder *builder = &freezer->builders[source->id];
  builder_begin(builder, source->library, source->name);
  TRY(builder_take_status(builder));
  builder_keep_as_is(builder);
  Type *results;
  TRY(ARENA_NEW(&source->library->arena, &results, source->result_count));
  for (int i = 0; i < source->result_count; i++) {
    results[i] = *frozen_type(function_result_type(source, i));
  }
  builder->function->declared_results = results;
  builder->function->result_count = source->result_count;
  if (!holds_state(source)) {
    builder->function->source = source->source;
    builder->function->gradient = source->gradient;
  }
  return STATUS_OK;
}

static Status freeze_function(Freezer *freezer, const Function *source) {
  Builder *builder = &freezer->builders[source->id];
  Rewriter rewriter;
  if (!rewriter_begin(&rewriter, builder, source, freezer->scratch)) {
    return builder_take_status(builder);
  }
  for (int id = 0; id < source->nodes.count; id++) {
    const Node *old = source->nodes.items[id];
    Values inputs = {rewriter_inputs(&rewriter, old), old->input_count};
    rewriter_enter(&rewriter, old);
    TRY(builder_take_status(builder));
    TRY(check_node(&freezer->graph, old));
    Node *node = old->op == OP_Parameter ? builder_parameter(builder, frozen_type(old->types)).node
                                         : freeze_node(freezer, builder, old, inputs);
    if (node) {
      node->pinned = old->pinned;
    }
    rewriter_set_node(&rewriter, old, node);
  }
  Function *frozen;
  return rewriter_finish(&rewriter, &frozen);
}

Status freeze_variables(Pipeline *pipeline) {
  Freezer *freezer = &(Freezer){.scratch = &pipeline->scratch, .source = pipeline->frozen};
  Function *root = pipeline->root;
  CallGraph *graph = &freezer->graph;
  TRY(call_graph_build(freezer->scratch, root, graph));
  TRY(ARENA_NEW(freezer->scratch, &freezer->builders, graph->id_limit));
  for (int i = 0; i < graph->functions.count; i++) {
    TRY(begin_function(freezer, graph->functions.items[i]));
  }
  for (int i = 0; i < graph->functions.count; i++) {
    TRY(freeze_function(freezer, graph->functions.items[i]));
  }
  pipeline->root = freezer->builders[root->id].function;
  return library_update_effects(pipeline->root);
}
