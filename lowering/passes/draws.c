/* Writes a small draw from a pair of seeds in element-wise steps, which give the same numbers.
 *
 * Its elements are then scalars like any others: they live in registers, become native code, and
 * can be batched. That repeats some of the generator's work, so larger draws keep their kernels. */
#include "functions/analysis/draws.h"

#include "functions/build/array_shorthands.h"
#include "functions/build/rewriter.h"
#include "lowering/passes/passes.h"

enum { MOST_ELEMENTS = 8 };

typedef struct {
  Builder *builder;
  Value seeds[2];
} Stream;

static Value draw_bits(const Stream *stream, int position) {
  Value at = build_scalar(stream->builder, DTYPE_INT64, position);
  return build(stream->builder, OP_RandomBits, VALUES(stream->seeds[0], stream->seeds[1], at),
               NO_ATTRS);
}

/* The bits of element `index` of an integer draw. Equal steps are merged later. */
static Value draw_integer(const Stream *stream, int index, bool is_wide) {
  Builder *builder = stream->builder;
  Value bits = draw_bits(stream, is_wide ? index : index / 2);
  if (is_wide) {
    return bits;
  }
  return build_cast(builder, index % 2 ? build_with_number(builder, OP_RightShift, bits, 32) : bits,
                    DTYPE_INT32);
}

static Value draw_element(const Stream *stream, Op op, DType dtype, int index) {
  bool is_wide = dtype_size(dtype) == 8;
  if (op == OP_StatelessRandomNormal) {
    Value x = draw_element(stream, OP_StatelessRandomUniform, dtype, index & ~1);
    Value y = draw_element(stream, OP_StatelessRandomUniform, dtype, index | 1);
    return build_binary(stream->builder, index % 2 ? OP_SecondNormal : OP_FirstNormal, x, y);
  }
  Value bits = draw_integer(stream, index, is_wide);
  return op == OP_StatelessRandomUniformFullInt
             ? bits
             : build_unary(stream->builder, is_wide ? OP_UnitDouble : OP_UnitFloat, bits);
}

static bool is_small_draw(const Node *node, SeededDraw *out_draw) {
  if (!node->proven || !draw_of_seeds(node, out_draw)) {
    return false;
  }
  DType dtype = node->types[0].dtype;
  int64_t count = shape_count(&node->types[0].shape);
  DType seed_dtype = value_dtype(out_draw->seeds);
  bool is_real =
      out_draw->op == OP_StatelessRandomUniform || out_draw->op == OP_StatelessRandomNormal;
  return count > 0 && count <= MOST_ELEMENTS &&
         shape_equal(value_shape(out_draw->seeds), &SHAPE(2)) &&
         (seed_dtype == DTYPE_INT32 || seed_dtype == DTYPE_INT64) &&
         (is_real ? dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64
                  : out_draw->op == OP_StatelessRandomUniformFullInt &&
                        (dtype == DTYPE_INT32 || dtype == DTYPE_INT64));
}

static bool replace_draw(Rewriter *rewriter, const Node *node, void *context) {
  (void)context;
  SeededDraw draw;
  if (!is_small_draw(node, &draw)) {
    return false;
  }
  Builder *builder = rewriter->builder;
  const Type *type = node->types;
  rewriter_enter(rewriter, node);
  Stream stream = {builder};
  Value seeds = rewriter_get(rewriter, draw.seeds);
  for (int i = 0; seeds.node && i < 2; i++) {
    Value seed =
        seeds.node->op == OP_Pack ? seeds.node->inputs[i] : build_element(builder, seeds, i);
    stream.seeds[i] = build_cast(builder, seed, DTYPE_INT64);
  }
  Value elements[MOST_ELEMENTS] = {0};
  int count = (int)shape_count(&type->shape);
  for (int i = 0; i < count; i++) {
    elements[i] = draw_element(&stream, draw.op, type->dtype, i);
  }
  Value all = type->shape.rank == 0
                  ? elements[0]
                  : build_reshape(builder, build_pack(builder, (Values){elements, count}),
                                  build_partial_shape(builder, &type->shape));
  rewriter_leave(rewriter, node, all.node);
  return true;
}

Status expand_small_draws(Pipeline *pipeline, Function *function) {
  SeededDraw draw;
  for (int id = 0; id < function->nodes.count; id++) {
    if (is_small_draw(function->nodes.items[id], &draw)) {
      pipeline->changed = true;
      return function_rebuild_in_place(&pipeline->scratch, function, replace_draw, NULL);
    }
  }
  return STATUS_OK;
}
