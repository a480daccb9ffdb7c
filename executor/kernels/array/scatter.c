/* Kernels that write by index. Updates are applied in order, so that the last of equal indices wins
 * and sums repeat exactly. A tensor that nobody else holds is updated in place. */
#include "executor/kernels/array/indices.h"
#include "executor/kernels/math/combine.h"
#include "executor/kernels/text/text.h"
#include "functions/ops/families/array/indexing.h"
#include "functions/ops/sizes.h"

static Status check_divisors(const Tensor *updates, Combine how) {
  if (how != COMBINE_DIVIDE || !dtype_is_integer(updates->dtype)) {
    return STATUS_OK;
  }
  for (int64_t i = 0; i < updates->count; i++) {
    if (tensor_index(updates, i) == 0) {
      return status_invalid("integer division by zero");
    }
  }
  return STATUS_OK;
}

static Status refuse_updates(const Tensor *target, const Tensor *indices, const Tensor *updates,
                             const Shape *expected) {
  return status_misshapen("indices of shape %s into a tensor of shape %s need updates of shape %s, "
                          "but those have shape %s",
                          shape_text(&indices->shape).text, shape_text(&target->shape).text,
                          shape_text(expected).text, shape_text(&updates->shape).text);
}

static Status find_combiner(const Tensor *target, const Tensor *updates, Combine how,
                            Combiner *out_combiner) {
  if (target->dtype != updates->dtype) {
    return status_invalid("cannot update a tensor of %s with %s", dtype_name(target->dtype),
                          dtype_name(updates->dtype));
  }
  TRY(combiner_find(target->dtype, how, out_combiner));
  return check_divisors(updates, how);
}

Status scatter_rows(Tensor *target, const Tensor *indices, const Tensor *updates, Combine how) {
  if (target->shape.rank == 0) {
    return status_misshapen("a scalar has no rows to update");
  }
  Shape expected = indices->shape;
  TRY(shape_extend(&expected, &target->shape, 1, target->shape.rank));
  bool repeats = !shape_equal(&expected, &updates->shape);
  if (repeats && updates->shape.rank != 0) {
    return refuse_updates(target, indices, updates, &expected);
  }
  Combiner combiner;
  TRY(find_combiner(target, updates, how, &combiner));
  TRY(indices_check(indices, target->shape.dims[0]));
  int64_t width = tensor_split_at(target, 0).inner;
  if (!repeats) {
    combine_positions(&combiner, target,
                      &(Positions){indices, &target->shape, 1, indices->count, width}, updates);
    return STATUS_OK;
  }
  for (int64_t i = 0; i < indices->count; i++) {
    for (int64_t column = 0; column < width; column++) {
      combiner_apply(&combiner, target, tensor_index(indices, i) * width + column, updates, 0, 1);
    }
  }
  return STATUS_OK;
}

/* Finds how many axes each index names. A vector of indices is one index, as in GatherNd, unless
 * only reading it as a list of rows suits the updates. */
static Status find_depth(const Tensor *target, const Tensor *indices, const Tensor *updates,
                         int *out_depth) {
  if (indices->shape.rank == 1 && target->shape.rank > 0) {
    Shape rows = target->shape;
    rows.dims[0] = indices->count;
    if (shape_equal(&rows, &updates->shape)) {
      *out_depth = 1;
      return STATUS_OK;
    }
  }
  Shape expected;
  TRY(indexed_shape(&target->shape, &indices->shape, &expected));
  if (!shape_equal(&expected, &updates->shape)) {
    return refuse_updates(target, indices, updates, &expected);
  }
  *out_depth = (int)shape_dim(&indices->shape, -1);
  return STATUS_OK;
}

/* To add strings is to join them. */
static Status join_positions(Tensor *target, const Positions *positions, const Tensor *updates) {
  Buffer text = {0};
  Status status = STATUS_OK;
  for (int64_t i = 0; !status && i < updates->count; i++) {
    int64_t offset = position_offset(positions, i / positions->width);
    if (offset >= 0) {
      offset += i % positions->width;
      Bytes parts[] = {tensor_string(target, offset), tensor_string(updates, i)};
      buffer_append(&text, parts[0].data, parts[0].size);
      buffer_append(&text, parts[1].data, parts[1].size);
      status = tensor_take_text(target, offset, &text);
    }
  }
  buffer_free(&text);
  return status;
}

Status scatter_nd(Tensor *target, const Tensor *indices, const Tensor *updates, Combine how,
                  bool skips_bad_indices) {
  if (indices->count == 0 && updates->count == 0) {
    return STATUS_OK;
  }
  int depth = 0;
  TRY(find_depth(target, indices, updates, &depth));
  Combiner combiner;
  bool joins = target->dtype == DTYPE_STRING && how == COMBINE_ADD;
  TRY(find_combiner(target, updates, joins ? COMBINE_ASSIGN : how, &combiner));
  Positions positions = positions_of(indices, depth, target, updates);
  if (!skips_bad_indices) {
    TRY(positions_check(&positions));
  }
  if (joins) {
    return join_positions(target, &positions, updates);
  }
  combine_positions(&combiner, target, &positions, updates);
  return STATUS_OK;
}

static Status run_scatter_nd(KernelCall *call) {
  DType dtype = call->types[0].dtype;
  TRY(tensor_create_zeroed(dtype, &call->types[0].shape, &call->outputs[0]));
  return scatter_nd(call->outputs[0], call->inputs[0], call->inputs[1],
                    dtype_is_boxed(dtype) && dtype != DTYPE_STRING ? COMBINE_ASSIGN : COMBINE_ADD,
                    call->plan != NULL);
}

static Combine operation_of(Op op) {
  switch (op) {
  case OP_TensorScatterAdd:
    return COMBINE_ADD;
  case OP_TensorScatterSub:
    return COMBINE_SUBTRACT;
  case OP_TensorScatterMin:
    return COMBINE_MINIMUM;
  case OP_TensorScatterMax:
    return COMBINE_MAXIMUM;
  default:
    return COMBINE_ASSIGN;
  }
}

static Status run_tensor_scatter(KernelCall *call) {
  TRY(kernel_output_from_input(call, 0, 0));
  return scatter_nd(call->outputs[0], call->inputs[1], call->inputs[2],
                    operation_of(call->node->op), call->plan != NULL);
}

const Kernel scatter_kernels[] = {
    {OP_ScatterNd, run_scatter_nd, prepare_index_policy},
    {OP_TensorScatterUpdate, run_tensor_scatter, prepare_index_policy, KERNEL_CHECKS_ITSELF},
    {OP_TensorScatterAdd, run_tensor_scatter, prepare_index_policy, KERNEL_CHECKS_ITSELF},
    {OP_TensorScatterSub, run_tensor_scatter, prepare_index_policy, KERNEL_CHECKS_ITSELF},
    {OP_TensorScatterMin, run_tensor_scatter, prepare_index_policy, KERNEL_CHECKS_ITSELF},
    {OP_TensorScatterMax, run_tensor_scatter, prepare_index_policy, KERNEL_CHECKS_ITSELF},
    {0},
};
