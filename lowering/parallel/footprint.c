/* Refines effects op by op, and follows the handles of arrays with a union-find. */
#include "lowering/parallel/footprint.h"

#include "functions/support/containers/table.h"
#include "functions/support/containers/union_find.h"

static Footprint op_footprint(Op op) {
  if (op_has(op, CHECKS | USES_ARRAYS)) {
    return op_has(op, CHECKS) ? CHECKS : USES_ARRAYS;
  }
  return op_definition(op)->effects;
}

/* A stream belongs to a node's name and its callers, so nodes of other names have other streams. */
static Footprint stream_bit(const Node *node) {
  const char *name = node->origin->name;
  return UINT64_C(1) << (FIRST_STREAM_BIT + hash_bytes(0, name, strlen(name)) % STREAM_BIT_COUNT);
}

Footprint node_footprint(const Footprint *footprints, const Node *node) {
  Footprint footprint = op_footprint(node->op);
  footprint |= footprint & DRAWS_RANDOM ? stream_bit(node) : PURE;
  for (int i = 0; i < node->callee_count; i++) {
    footprint |= footprints[node->callees[i]->id];
  }
  return footprint;
}

Status footprints_find(Arena *arena, Function *root, Footprint **out_footprints) {
  FunctionArray functions;
  Footprint *footprints;
  TRY(function_closure(arena, root, &functions));
  TRY(ARENA_NEW(arena, &footprints, root->library->functions.count));
  /* A recursive call meets this coarse guess. */
  for (int i = 0; i < functions.count; i++) {
    Effects effects = functions.items[i]->effects;
    bool uses_objects = effects & (READS_OBJECT | WRITES_OBJECT | CREATES_OBJECT);
    footprints[functions.items[i]->id] =
        effects | (uses_objects ? USES_ARRAYS : PURE) |
        (effects & DRAWS_RANDOM ? UINT64_MAX << FIRST_STREAM_BIT : PURE);
  }
  for (int i = 0; i < functions.count; i++) {
    const Function *function = functions.items[i];
    Footprint footprint = PURE;
    for (int id = 0; id < function->nodes.count; id++) {
      footprint |= node_footprint(footprints, function->nodes.items[id]);
    }
    footprints[function->id] = footprint;
  }
  *out_footprints = footprints;
  return STATUS_OK;
}

static bool may_hold_array(const Type *type) {
  const Contents *contents = type->contents;
  if (type->dtype == DTYPE_RESOURCE) {
    return !contents || contents->kind != CONTENTS_VARIABLE;
  }
  bool may_hold = type->dtype == DTYPE_VARIANT && !contents;
  for (int i = 0; contents && i < contents->count; i++) {
    may_hold |= may_hold_array(&contents->items[i]);
  }
  return may_hold;
}

Status array_families_find(Arena *arena, const Function *function, int **out_families) {
  int count = function->nodes.count;
  SetLink *links; /* A node's entry is at its id plus one. */
  TRY(ARENA_NEW(arena, &links, (size_t)count + 1));
  TRY(ARENA_NEW(arena, out_families, count));
  for (int id = 0; id < count; id++) {
    const Node *node = function->nodes.items[id];
    links[id + 1].parent = node->op == OP_Parameter ? &links[OUTSIDE_FAMILY] : NULL;
    for (int i = 0; i < node->input_count; i++) {
      if (may_hold_array(value_type(node->inputs[i]))) {
        SetLink *a = set_find(&links[id + 1]);
        SetLink *b = set_find(&links[node->inputs[i].node->id + 1]);
        /* The lower number stays the root, so OUTSIDE_FAMILY keeps its own. */
        set_unite(a < b ? a : b, a < b ? b : a);
      }
    }
  }
  for (int id = 0; id < count; id++) {
    (*out_families)[id] = (int)((SetLink *)set_find(&links[id + 1]) - links);
  }
  return STATUS_OK;
}
