/* Writes reference variables as they were.
 *
 * Import turned each into a resource. A function cannot take a reference, so a variable whose
 * handle enters a loop or a branch stays a resource. Any other is turned back: each op on its
 * handle is written as the op that it came from, and a read as the reference itself. Savers,
 * optimisers and ops that Whorl lacks then go on working, also those outside the part that was
 * imported. */
#include "compat/export/writer.h"
#include "functions/support/containers/union_find.h"

/* The op that the node came from, if that works on the references of variables; else NULL. */
static const OpDefinition *reference_op(const Writer *writer, const Node *node) {
  const GraphNode *source = node->origin->source;
  const OpDefinition *definition =
      source && !node->origin->is_gradient ? op_find(source->op) : NULL;
  if (!definition || !op_has_references(definition) || node_is_control_flow(node) ||
      (node_own_traits(writer->exporter->source, source) & (TRAIT_PRIMITIVE | TRAIT_ARRAY))) {
    return NULL;
  }
  return definition;
}

/* Whether the node is what import made of the op itself, and not a read or a handle beside it. */
static bool is_twin(const Writer *writer, const Node *node) {
  const OpDefinition *definition = reference_op(writer, node);
  return definition && op_modern(definition->op) == node->op;
}

/* The Identity that hands a variable on once an op has written it. */
static bool follows_twin(const Node *node) {
  return node->op == OP_Identity && node->controls.count == 1 &&
         node->controls.items[0]->origin->source == node->origin->source;
}

/* The variables that one op uses together all stay references, or none does. */
typedef struct {
  SetLink link;
  bool escapes;
} Group;

static Group *group_root(Group *group) {
  return set_find(group);
}

/* Sets `groups[id]` for each node that gives, or is an op on, the handle of a reference variable.
 */
static Status find_groups(const Writer *writer, Group **groups) {
  for (int id = 0; id < writer->function->nodes.count; id++) {
    const Node *node = writer->function->nodes.items[id];
    bool fits = is_twin(writer, node) || (reference_op(writer, node) && follows_twin(node));
    if (fits && node->op == OP_VarHandleOp) {
      TRY(ARENA_NEW(&writer->exporter->scratch, &groups[id], 1));
    }
    bool has_stranger = false;
    for (int i = 0; i < node->input_count; i++) {
      if (value_dtype(node->inputs[i]) != DTYPE_RESOURCE) {
        continue;
      }
      Group *group = groups[node->inputs[i].node->id];
      has_stranger |= !group;
      if (group && !fits) {
        group_root(group)->escapes |= node->op != OP_ReadVariableOp;
      } else if (group && !groups[id]) {
        groups[id] = group;
      } else if (group) {
        group_root(groups[id])->escapes |= group_root(group)->escapes;
        set_unite(groups[id], group);
      }
    }
    if (has_stranger && groups[id]) {
      group_root(groups[id])->escapes = true;
    }
  }
  return STATUS_OK;
}

/* A read that only serves the node that it was made for: that node takes the reference itself. */
static bool is_implied_read(const Writer *writer, const Node *node) {
  const Plan *plan = &writer->plans[node->id];
  const Node *user = writer->uses[node->id].last;
  return node->op == OP_ReadVariableOp && writer->plans[node->inputs[0].node->id].is_reference &&
         writer->uses[node->id].count == 1 && !plan->is_waited_for && user &&
         user->origin == node->origin && user->callee_count == 0;
}

Status plan_references(Writer *writer) {
  Group **groups;
  TRY(ARENA_NEW(&writer->exporter->scratch, &groups, writer->function->nodes.count));
  TRY(find_groups(writer, groups));
  for (int id = 0; id < writer->function->nodes.count; id++) {
    const Node *node = writer->function->nodes.items[id];
    Plan *plan = &writer->plans[id];
    if (!groups[id] || group_root(groups[id])->escapes) {
      plan->is_transparent = is_implied_read(writer, node);
      continue;
    }
    plan->is_reference = node->output_count > 0 && node->types[0].dtype == DTYPE_RESOURCE;
    plan->is_transparent = !is_twin(writer, node);
    plan->original = plan->is_transparent ? NULL : node->origin->source;
  }
  return STATUS_OK;
}
