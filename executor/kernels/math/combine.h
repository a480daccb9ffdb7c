/* Folds runs of elements into a tensor: the core of scatters, segments and scans. */
#ifndef WHORL_EXECUTOR_KERNELS_MATH_COMBINE_H
#define WHORL_EXECUTOR_KERNELS_MATH_COMBINE_H

#include "executor/kernels/array/indices.h"
#include "executor/vector/reduce/loops.h"
#include "functions/support/tensor.h"

typedef struct {
  Combine how;
  const ReduceLoops *loops; /* NULL where the type or the operation has no vector code. */
} Combiner;

/* NULL for a type that has none. */
const ReduceLoops *reduce_loops_of(DType dtype);

/* What an op with the trait REDUCES does to two elements. */
Combine combine_of_reduction(Op op);

/* Turns sums of float32, float64 or complex numbers into means. */
void divide_inexact(Tensor *sums, int64_t divisor);

/* Fails if the type lacks the operation. For bool, adding is "or" and multiplying is "and". */
MUST_CHECK Status combiner_find(DType dtype, Combine how, Combiner *out_combiner);

/* target[i] = target[i] (how) source[i], for `count` elements from each offset on. Integers wrap,
 * and the caller has ruled out an integer divisor of zero. */
void combiner_apply(const Combiner *combiner, Tensor *target, int64_t target_offset,
                    const Tensor *source, int64_t source_offset, int64_t count);

/* Reduces `rows` > 0 runs of `width`, which start `step` apart, to one. */
void combiner_reduce(const Combiner *combiner, Tensor *target, int64_t to, const Tensor *source,
                     int64_t from, int64_t rows, int64_t width, int64_t step);

/* combiner_apply at each offset but -1, in order. The source's runs start `source_step` apart. */
void combiner_apply_at(const Combiner *combiner, Tensor *target, const Offsets *offsets,
                       const Tensor *source, int64_t source_offset, int64_t source_step);

/* Folds run i of `source` into `target` at position i, in order, unless that lies outside. */
void combine_positions(const Combiner *combiner, Tensor *target, const Positions *positions,
                       const Tensor *source);

/* Fills `target` with what adding, multiplying or taking an extreme starts from. For floats an
 * extreme starts from an infinity, or with `finite` from the largest number. */
void fill_identity(Tensor *target, Combine how, bool finite);

/* These update `target`, which the caller may write, and cost what they touch. They check every
 * shape, index and integer divisor first, so that a failure changes nothing. */

/* target[indices[i...], ...] (how)= updates[i..., ...]; `updates` may also be a scalar. */
MUST_CHECK Status scatter_rows(Tensor *target, const Tensor *indices, const Tensor *updates,
                               Combine how);

/* The same, where the last axis of `indices` holds a position on the leading axes of `target`. */
MUST_CHECK Status scatter_nd(Tensor *target, const Tensor *indices, const Tensor *updates,
                             Combine how, bool skips_bad_indices);

#endif
