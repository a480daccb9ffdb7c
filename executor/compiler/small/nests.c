/* Writes the nests that compute on arrays. */
#include "executor/compiler/small/arrays.h"

/* A fold of more terms is done in stages, since one long chain of sums would leave the CPU idle. */
enum { SHORT_FOLD = 8, LONGEST_FOLD = 32, ENOUGH_CHAINS = 4 };

/* Lists the axes that are longer than 1, with the one along which `out` is dense last. A scatter
 * keeps their order, which is that of its updates. */
static int order_axes(const Array *out, bool keeps_order, int *axes) {
  int count = 0;
  for (int axis = 0; axis < out->shape.rank; axis++) {
    if (out->shape.dims[axis] == 1) {
      continue;
    }
    int at = count++;
    for (; !keeps_order && at > 0 && out->strides[axes[at - 1]] < out->strides[axis]; at--) {
      axes[at] = axes[at - 1];
    }
    axes[at] = axis;
  }
  return count;
}

/* `operands` start with the output, whose shape is the box. */
static void emit_nest(Compiler *compiler, Nest model, const Array *operands) {
  Nest *nest = compiler_keep(compiler, 1, sizeof *nest);
  if (!nest) {
    return;
  }
  *nest = model;
  int axes[MAX_RANK];
  nest->rank = order_axes(&operands[0], nest->kind == NEST_SCATTER, axes);
  for (int i = 0; i < nest->operand_count; i++) {
    Array array = array_broadcast(operands[i], &operands[0].shape);
    nest->maps[i] =
        (IndexMap){array.index, array.base, array.dtype, array.offset, .step = model.maps[i].step};
    for (int axis = 0; axis < nest->rank; axis++) {
      nest->dims[axis] = (int32_t)array.shape.dims[axes[axis]];
      nest->maps[i].strides[axis] = array.strides[axes[axis]];
    }
  }
  compiler_check(compiler, nest_prepare(&compiler->program->arena, nest));
  compiler->nest_points += (int64_t)nest->count * nest->depth;
  const IndexMap *maps = nest->maps;
  emit_code(compiler, (Instruction){DO_NEST, .a = maps[0].index, .b = maps[1].index,
                                    .c = maps[2].index, .d = maps[3].index, .detail = nest});
}

static bool are_scalars(const Array *arrays, int count) {
  bool all = true;
  for (int i = 0; i < count; i++) {
    all &= arrays[i].base == BASE_SCALAR;
  }
  return all;
}

void emit_copy(Compiler *compiler, Array to, Array from) {
  Array operands[] = {to, from};
  if (are_scalars(operands, 2)) {
    emit_transfer(compiler, (Place){to.index, to.dtype, .is_scalar = true},
                  (Place){from.index, from.dtype, .is_scalar = true}, false);
  } else {
    emit_nest(compiler, (Nest){NEST_APPLY, .depth = 1, .operand_count = 2}, operands);
  }
}

void emit_apply(Compiler *compiler, Array to, Op op, const Array *operands) {
  const Operation *operation =
      operation_find(op, operands[op == OP_SelectV2 ? 1 : 0].dtype, to.dtype);
  Array all[NEST_MOST_OPERANDS] = {to};
  int32_t registers[NEST_MOST_OPERANDS - 1] = {0};
  for (int i = 0; i < operation->arity; i++) {
    all[1 + i] = operands[i];
    registers[i] = operands[i].index;
  }
  if (are_scalars(all, 1 + operation->arity)) {
    emit_operation(compiler, operation, to.index, registers);
  } else {
    Nest nest = {NEST_APPLY, .depth = 1, operation, .operand_count = 1 + operation->arity};
    emit_nest(compiler, nest, all);
  }
}

static Shape joint_shape(const Array *arrays, int count) {
  Shape shape = SHAPE_SCALAR;
  for (int i = 0; i < count; i++) {
    status_free(shape_broadcast(&shape, &arrays[i].shape, &shape));
  }
  return shape;
}

static Array apply(Compiler *compiler, Op op, DType result, const Array *operands, int count) {
  Shape shape = joint_shape(operands, count);
  Array out = array_new(compiler, result, &shape);
  emit_apply(compiler, out, op, operands);
  return out;
}

Array array_copy(Compiler *compiler, Array from) {
  Array copy = array_new(compiler, from.dtype, &from.shape);
  emit_copy(compiler, copy, from);
  return copy;
}

Array array_cast(Compiler *compiler, Array x, DType dtype) {
  return x.dtype == dtype ? x : apply(compiler, OP_Cast, dtype, &x, 1);
}

Array array_unary(Compiler *compiler, Op op, Array x) {
  return apply(compiler, op, operation_find(op, x.dtype, x.dtype)->result, &x, 1);
}

Array array_binary(Compiler *compiler, Op op, Array x, Array y) {
  return apply(compiler, op, operation_find(op, x.dtype, x.dtype)->result, (Array[]){x, y}, 2);
}

Array array_select(Compiler *compiler, Array condition, Array x, Array y) {
  return apply(compiler, OP_SelectV2, x.dtype, (Array[]){condition, x, y}, 3);
}

/* What a fold combines: x, or x times y, in one shape. */
typedef struct {
  Op combine;
  Array factors[2];
  int factor_count;
} Terms;

static Array fold_at_once(Compiler *compiler, const Terms *terms, int axis) {
  DType dtype = terms->factors[0].dtype;
  Nest nest = {NEST_FOLD, .depth = (int32_t)terms->factors[0].shape.dims[axis],
               terms->factor_count > 1 ? operation_find(OP_Mul, dtype, dtype) : NULL,
               operation_find(terms->combine, dtype, dtype),
               .operand_count = 1 + terms->factor_count};
  Array operands[3];
  for (int i = 0; i < terms->factor_count; i++) {
    nest.maps[1 + i].step = terms->factors[i].strides[axis];
    operands[1 + i] = array_slice(terms->factors[i], axis, 0, 1);
  }
  if (nest.depth == 1) {
    return nest.operation ? array_binary(compiler, OP_Mul, operands[1], operands[2]) : operands[1];
  }
  operands[0] = array_new(compiler, dtype, &operands[1].shape);
  emit_nest(compiler, nest, operands);
  return operands[0];
}

/* Views `rows` runs of `width` terms, from `begin` on, as two axes. */
static Terms split_terms(Terms terms, int axis, int64_t begin, int64_t rows, int64_t width) {
  for (Array *factor = terms.factors; factor < terms.factors + terms.factor_count; factor++) {
    int32_t stride = factor->strides[axis];
    *factor = array_with_axis(array_slice(*factor, axis, begin, width), axis);
    factor->shape.dims[axis] = rows;
    factor->strides[axis] = rows == 1 ? 0 : stride * (int32_t)width;
  }
  return terms;
}

Array array_fold(Compiler *compiler, Op combine, Array x, const Array *y, int axis) {
  Terms terms = {combine, {x, y ? *y : x}, y ? 2 : 1};
  Shape shape = joint_shape(terms.factors, 2);
  for (int i = 0; i < 2; i++) {
    terms.factors[i] = array_broadcast(terms.factors[i], &shape);
  }
  axis += axis < 0 ? shape.rank : 0;
  int64_t size = shape.dims[axis];
  if (size <= SHORT_FOLD || (size <= LONGEST_FOLD && shape_count(&shape) / size >= ENOUGH_CHAINS)) {
    return fold_at_once(compiler, &terms, axis);
  }
  int64_t width = size >= 128 ? 32 : size >= 64 ? 16 : size >= 16 ? 8 : 4;
  Terms whole = split_terms(terms, axis, 0, size / width, width);
  Array partial = fold_at_once(compiler, &whole, axis);
  if (size % width > 0) {
    Terms rest = split_terms(terms, axis, size - size % width, 1, size % width);
    Array first = array_slice(partial, axis + 1, 0, size % width);
    emit_apply(compiler, first, combine, (Array[]){first, fold_at_once(compiler, &rest, axis)});
  }
  shape.dims[axis] = width;
  return array_fold(compiler, combine, array_reshaped(partial, &shape), NULL, axis);
}

/* The elements of an array that array_new made, in one row. */
static Array flattened(Array array) {
  return array_at(array.index, array.base, array.dtype, &SHAPE(shape_count(&array.shape)));
}

Array array_reduce(Compiler *compiler, Op combine, Array x, unsigned axes) {
  Shape shape = x.shape;
  int long_axes = 0;
  for (int axis = 0; axis < shape.rank; axis++) {
    long_axes += shape.dims[axis] > 1;
    shape.dims[axis] = axes >> axis & 1 ? 1 : shape.dims[axis];
  }
  if (long_axes > 1 && shape_count(&shape) == 1) {
    Array row = flattened(array_copy(compiler, x));
    return array_reshaped(array_fold(compiler, combine, row, NULL, 0), &shape);
  }
  for (int axis = 0; axis < shape.rank; axis++) {
    x = axes >> axis & 1 ? array_fold(compiler, combine, x, NULL, axis) : x;
  }
  return x;
}

Array array_all(Compiler *compiler, Array truths) {
  Array all = array_reshaped(array_reduce(compiler, OP_LogicalAnd, truths, ~0U), &SHAPE_SCALAR);
  return all.base == BASE_SCALAR ? all : array_copy(compiler, all);
}

void emit_gather(Compiler *compiler, Array to, Array window, Array offsets) {
  emit_nest(compiler, (Nest){NEST_GATHER, .depth = 1, .operand_count = 3},
            (Array[]){to, window, offsets});
}

void emit_scatter(Compiler *compiler, Array window, Array offsets, Array from,
                  const Operation *combine) {
  emit_nest(compiler, (Nest){NEST_SCATTER, .depth = 1, .combine = combine, .operand_count = 3},
            (Array[]){window, from, offsets});
}

/* The elements in row-major order, at an address. */
static Array row_major(Compiler *compiler, Array x) {
  Array dense = array_at(x.index, x.base, x.dtype, &x.shape);
  dense.offset = x.offset;
  if (x.base != BASE_SCALAR && array_equal(&x, &dense)) {
    return x;
  }
  int32_t slot = new_slot(compiler, x.dtype, (int32_t)shape_count(&x.shape));
  dense = array_at(slot, BASE_ADDRESS, x.dtype, &x.shape);
  emit_copy(compiler, dense, x);
  return dense;
}

Array array_product(Compiler *compiler, const Product *product, const Shape *shape,
                    const Array *factors, int count) {
  DType dtype = factors[0].dtype;
  Array out =
      array_at(new_slot(compiler, dtype, (int32_t)shape_count(shape)), BASE_ADDRESS, dtype, shape);
  Array firsts[NEST_MOST_OPERANDS] = {out};
  for (int i = 0; i <= count; i++) {
    firsts[i] = i == 0 ? out : row_major(compiler, factors[i - 1]);
    firsts[i].shape.rank = 0;
  }
  Product *kept = compiler_keep(compiler, 1, sizeof *kept);
  if (kept) {
    *kept = *product;
    int32_t work = (int32_t)(shape_count(shape) * product->depth);
    emit_nest(compiler,
              (Nest){NEST_PRODUCT, .depth = work, .product = kept, .operand_count = 1 + count},
              firsts);
  }
  return out;
}
