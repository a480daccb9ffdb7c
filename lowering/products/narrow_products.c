/* Computes only the columns of a product that are used.
 *
 * The gradient of [x, h] W is one product, split or sliced into a part for x and a part for h.
 * Where only one of those is needed, as in the backward loop of a recurrent cell, a part of W is
 * enough. */
#include "lowering/passes/passes.h"
#include "lowering/products/loop_products.h"

/* The columns of one node's input that its one used output covers. */
typedef struct {
  int output; /* Counted from 1; 0 if none is used, and -1 if several are. */
  int64_t first;
  bool narrows;
} Part;

static void note_use(Part *parts, Value value) {
  Part *part = &parts[value.node->id];
  part->output = part->output == 0 || part->output == value.index + 1 ? value.index + 1 : -1;
}

static bool find_split_columns(const Node *split, Part *part) {
  const Tensor *axis = value_constant(split->inputs[2]);
  if (!axis || tensor_get_integer(axis, 0) % 2 == 0) {
    return false;
  }
  for (int i = 0; i + 1 < part->output; i++) {
    part->first += split->types[i].shape.dims[1];
  }
  return true;
}

static bool find_sliced_columns(const Node *slice, Part *part) {
  const Tensor *corner = value_constant(slice->inputs[1]);
  part->first = corner ? tensor_get_integer(corner, 1) : 0;
  return corner && shape_is_known(&slice->types[0].shape) &&
         slice->types[0].shape.dims[0] == value_shape(slice->inputs[0])->dims[0];
}

static bool find_columns(const Node *cut, const Uses *uses, Part *part) {
  if ((cut->op != OP_SplitV && cut->op != OP_Slice) || !cut->proven || part->output <= 0) {
    return false;
  }
  const Node *product = cut->inputs[0].node;
  /* Unless b is transposed its band would be a copy, which could cost more than it saves. */
  if (product->op != OP_MatMul || !product->proven || uses[product->id].count != 1 ||
      !attrs_bool(product->attrs, "transpose_b") || !shape_is_known(&product->types[0].shape)) {
    return false;
  }
  return cut->op == OP_Slice ? find_sliced_columns(cut, part) : find_split_columns(cut, part);
}

static bool replace_cut(Rewriter *rewriter, const Node *cut, void *context) {
  const Part *part = &((const Part *)context)[cut->id];
  if (!part->narrows) {
    return false;
  }
  Builder *builder = rewriter->builder;
  const Node *product = cut->inputs[0].node;
  Value used = node_output(cut, part->output - 1);
  builder->origin = product->origin;
  Value band = build_matrix_band(builder, rewriter_get(rewriter, product->inputs[1]), 0,
                                 part->first, value_shape(used)->dims[1]);
  Value factor = rewriter_get(rewriter, product->inputs[0]);
  rewriter_set(rewriter, used, node_output(build_like(builder, product, VALUES(factor, band)), 0));
  return true;
}

Status narrow_products(Pipeline *pipeline, Function *function) {
  Arena *scratch = &pipeline->scratch;
  Part *parts;
  Uses *uses;
  TRY(ARENA_NEW(scratch, &parts, function->nodes.count));
  TRY(function_uses(scratch, function, &uses));
  for (int i = 0; i < function->result_count; i++) {
    note_use(parts, function->results[i]);
  }
  bool narrows_any = false;
  for (int id = function->nodes.count - 1; id >= 0; id--) {
    const Node *node = function->nodes.items[id];
    parts[id].narrows = find_columns(node, uses, &parts[id]);
    narrows_any |= parts[id].narrows;
    for (int i = 0; i < node->input_count; i++) {
      note_use(parts, node->inputs[i]);
    }
  }
  pipeline->changed |= narrows_any;
  return narrows_any ? function_rebuild_in_place(scratch, function, replace_cut, parts) : STATUS_OK;
}
