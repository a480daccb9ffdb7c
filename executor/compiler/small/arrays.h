/* Arrays: small tensors as the compiler sees them, and the nests that compute on them.
 *
 * An array is an index map on a register, so a slice, a transpose or a broadcast of one costs no
 * instruction. The array_ functions that take a compiler give a new array, and the emit_ ones write
 * into one that exists. Operands are broadcast as in NumPy. */
#ifndef WHORL_EXECUTOR_COMPILER_SMALL_ARRAYS_H
#define WHORL_EXECUTOR_COMPILER_SMALL_ARRAYS_H

#include "executor/compiler/compiler.h"
#include "executor/nests/nest.h"

/* One axis is left for a long reduction to split its own. */
enum { SMALL_MOST_AXES = NEST_MOST_AXES - 1 };

typedef struct Array {
  int32_t index; /* The register. */
  Base base;
  DType dtype;
  Shape shape;
  int32_t offset;
  int32_t strides[MAX_RANK];
} Array;

/* Whether nests can read a tensor of this type, however large it is. */
bool is_addressable(const Type *type);

/* Whether a value of this type, scalar or not, fits an array of its own. */
bool is_small(const Type *type);

/* Elements that have no value yet: a scalar register for one, else a slot of the frame. */
Array array_new(Compiler *compiler, DType dtype, const Shape *shape);

/* The row-major elements to which a register leads. */
Array array_at(int32_t index, Base base, DType dtype, const Shape *shape);

/* The elements of a place whose value has this shape. */
Array array_of(Compiler *compiler, Place place, const Shape *shape);

/* Constants: a scalar, and the int32 numbers from 0 up along one axis of a shape. */
Array array_scalar(Compiler *compiler, DType dtype, double value);
Array array_positions(Compiler *compiler, const Shape *shape, int axis);

/* Views. An axis below 0 counts from the end. */

Array array_slice(Array array, int axis, int64_t begin, int64_t size);
Array array_transposed(Array array);          /* Swaps the last two axes. */
Array array_with_axis(Array array, int axis); /* Adds one of size 1. */
Array array_broadcast(Array array, const Shape *shape);

/* The array in a shape that differs from its own only in axes of size 1. */
Array array_reshaped(Array array, const Shape *shape);

/* Whether both name the same elements in the same order. */
bool array_equal(const Array *a, const Array *b);

/* Nests. */

void emit_copy(Compiler *compiler, Array to, Array from);

/* `operands` are as many as the operation takes. It must exist, and its guard must hold. */
void emit_apply(Compiler *compiler, Array to, Op op, const Array *operands);

Array array_copy(Compiler *compiler, Array from);
Array array_cast(Compiler *compiler, Array x, DType dtype); /* May give x itself. */
Array array_unary(Compiler *compiler, Op op, Array x);
Array array_binary(Compiler *compiler, Op op, Array x, Array y);
Array array_select(Compiler *compiler, Array condition, Array x, Array y);

/* Combines x, or the products of x and y, along an axis, which is left with a size of 1. The order
 * depends on the shapes alone. Both may give a view of x. */
Array array_fold(Compiler *compiler, Op combine, Array x, const Array *y, int axis);
Array array_reduce(Compiler *compiler, Op combine, Array x, unsigned axes);

/* The floating `product` of two factors, which a packed copy of the second may follow. They may be
 * large tensors, but not so large that the product needs OpenBLAS. */
Array array_product(Compiler *compiler, const Product *product, const Shape *shape,
                    const Array *factors, int count);

/* Whether all elements of a bool array are true, as a scalar. */
Array array_all(Compiler *compiler, Array truths);

/* These move each element of `window` by its int32 offset, which must keep it inside its tensor. */
void emit_gather(Compiler *compiler, Array to, Array window, Array offsets);
void emit_scatter(Compiler *compiler, Array window, Array offsets, Array from,
                  const Operation *combine);

#endif
