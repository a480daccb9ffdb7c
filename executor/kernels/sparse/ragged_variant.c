/* Ragged tensors inside variants, which is how they travel through lists, and so through map_fn. */
#include "executor/kernels/array/strided.h"
#include "executor/objects/bundle.h"
#include "functions/ops/families/state/list_shapes.h"
#include "functions/ops/sizes.h"

/* Puts one, still without its parts, into an element of output 0. */
static Status output_ragged(KernelCall *call, int64_t index, int depth, Bundle **out_ragged) {
  Object **slot = tensor_at(call->outputs[0], index);
  TRY(bundle_create(&ragged_class, NULL, depth + 1, slot));
  *out_ragged = (Bundle *)*slot;
  return STATUS_OK;
}

/* The rows that a part describes: of values, or of splits, which have one element more. */
static int64_t count_rows(const Tensor *part, bool is_values) {
  return part->shape.dims[0] - !is_values;
}

static Status check_splits(Tensor *const *parts, int depth) {
  for (int level = 0; level < depth; level++) {
    const Tensor *splits = parts[level];
    bool is_valid =
        tensor_index(splits, 0) == 0 &&
        tensor_index(splits, splits->count - 1) == count_rows(parts[level + 1], level + 1 == depth);
    for (int64_t index = 1; is_valid && index < splits->count; index++) {
      is_valid = tensor_index(splits, index - 1) <= tensor_index(splits, index);
    }
    if (!is_valid) {
      return status_invalid("splits %d must rise from 0 to the number of items", level);
    }
  }
  return STATUS_OK;
}

static Status output_row(KernelCall *call, int64_t row) {
  int depth = call->node->input_count - 2;
  Bundle *ragged = NULL;
  TRY(output_ragged(call, row, depth, &ragged));
  int64_t first = tensor_index(call->inputs[0], row);
  int64_t end = tensor_index(call->inputs[0], row + 1);
  for (int level = 0; level < depth; level++) {
    const Tensor *splits = call->inputs[level + 1];
    int64_t start = tensor_index(splits, first);
    TRY(tensor_create(splits->dtype, &SHAPE(end - first + 1), &ragged->parts[level]));
    for (int64_t index = first; index <= end; index++) {
      tensor_set_index(ragged->parts[level], index - first, tensor_index(splits, index) - start);
    }
    first = start;
    end = tensor_index(splits, end);
  }
  Tensor *values = call->inputs[depth + 1];
  Shape shape = values->shape;
  shape.dims[0] = end - first;
  return tensor_view(values, first * tensor_split_at(values, 0).inner, &shape,
                     &ragged->parts[depth]);
}

static Status run_to_variant(KernelCall *call) {
  int depth = call->node->input_count - 1;
  TRY(check_splits(call->inputs, depth));
  TRY(kernel_output(call, 0));
  if (attrs_bool(call->node->attrs, "batched_input")) {
    for (int64_t row = 0; row < call->outputs[0]->count; row++) {
      TRY(output_row(call, row));
    }
    return STATUS_OK;
  }
  return bundle_create(&ragged_class, call->inputs, depth + 1, call->outputs[0]->data);
}

static const Tensor *part_of(const KernelCall *call, int64_t index, int level) {
  return bundle_at(call->inputs[0], index, &ragged_class)->parts[level];
}

static Status check_elements(const KernelCall *call, int depth) {
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    const Bundle *ragged = bundle_at(call->inputs[0], index, &ragged_class);
    if (!ragged || ragged->count != depth + 1) {
      return status_invalid("element %lld is no ragged tensor of ragged rank %d", (long long)index,
                            depth);
    }
    const Tensor *values = part_of(call, index, depth);
    Shape item = shape_of_rows(&values->shape);
    Shape first_item = shape_of_rows(&part_of(call, 0, depth)->shape);
    if (values->dtype != attrs_type(call->node->attrs, "Tvalues") || values->shape.rank == 0 ||
        !shape_equal(&item, &first_item)) {
      return status_invalid("the values of element %lld do not fit: they are %s%s",
                            (long long)index, dtype_name(values->dtype),
                            shape_text(&values->shape).text);
    }
  }
  return STATUS_OK;
}

static Status count_all_rows(const KernelCall *call, int level, int depth, int64_t *out_count) {
  *out_count = 0;
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    TRY(size_add(*out_count, count_rows(part_of(call, index, level), level == depth), out_count));
  }
  return STATUS_OK;
}

/* Each axis of the variants makes a level. The rows of the last are the elements themselves. */
static Status output_axis_splits(KernelCall *call, int axis, int depth) {
  const Shape *shape = &call->inputs[0]->shape;
  int64_t count = shape_product(shape, 0, axis + 1);
  int64_t size = 0;
  TRY(size_add(count, 1, &size));
  TRY(kernel_output_shaped(call, axis, &SHAPE(size)));
  int64_t split = 0;
  tensor_set_index(call->outputs[axis], 0, 0);
  for (int64_t row = 0; row < count; row++) {
    bool is_last = axis + 1 == shape->rank;
    TRY(size_add(split,
                 is_last ? count_rows(part_of(call, row, 0), depth == 0) : shape->dims[axis + 1],
                 &split));
    tensor_set_index(call->outputs[axis], row + 1, split);
  }
  return STATUS_OK;
}

static Status output_joined_splits(KernelCall *call, int output, int level, int depth) {
  int64_t count = 0;
  TRY(count_all_rows(call, level, depth, &count));
  TRY(kernel_output_shaped(call, output, &SHAPE(count + 1)));
  Tensor *joined = call->outputs[output];
  int64_t last = 0;
  tensor_set_index(joined, 0, 0);
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    const Tensor *splits = part_of(call, index, level);
    uint64_t start = tensor_index(joined, last);
    for (int64_t row = 1; row < splits->count; row++) {
      tensor_set_index(joined, ++last, (int64_t)(start + tensor_index(splits, row)));
    }
  }
  return STATUS_OK;
}

static Status output_joined_values(KernelCall *call, int output, int depth) {
  Shape shape = call->inputs[0]->count > 0 ? part_of(call, 0, depth)->shape : SHAPE(0);
  TRY(count_all_rows(call, depth, depth, &shape.dims[0]));
  TRY(kernel_output_shaped(call, output, &shape));
  int64_t offset = 0;
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    const Tensor *values = part_of(call, index, depth);
    tensor_copy_elements(call->outputs[output], offset, values, 0, values->count);
    offset += values->count;
  }
  return STATUS_OK;
}

static Status run_from_variant(KernelCall *call) {
  int rank = call->inputs[0]->shape.rank;
  int depth = call->node->output_count - 1 - rank;
  TRY(check_elements(call, depth));
  for (int axis = 0; axis < rank; axis++) {
    TRY(output_axis_splits(call, axis, depth));
  }
  for (int level = 0; level < depth; level++) {
    TRY(output_joined_splits(call, rank + level, level, depth));
  }
  return output_joined_values(call, rank + depth, depth);
}

/* How many rows of values one variant of a gradient stands for. */
static Status count_gradient_rows(const KernelCall *call, int64_t index, int64_t *out_count) {
  const Tensor *splits = call->inputs[1];
  if (call->inputs[0]->count == 1) {
    *out_count = call->outputs[0]->shape.dims[0];
    return STATUS_OK;
  }
  if (tensor_object(call->inputs[0], index)) {
    const Bundle *ragged = bundle_at(call->inputs[0], index, &ragged_class);
    *out_count = ragged ? ragged->parts[ragged->count - 1]->shape.dims[0] : 0;
    return STATUS_OK;
  }
  if (index + 1 >= splits->count ||
      __builtin_sub_overflow(tensor_index(splits, index + 1), tensor_index(splits, index),
                             out_count)) {
    return status_invalid("the splits do not tell the length of element %lld", (long long)index);
  }
  return STATUS_OK;
}

/* Joins the values of all variants. One that holds nothing gives zeros. */
static Status run_variant_gradient(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Tensor *joined = call->outputs[0];
  fill_elements(joined, 0, joined->count, NULL);
  int64_t width = tensor_split_at(joined, 0).inner;
  int64_t done = 0;
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    int64_t rows = 0;
    TRY(count_gradient_rows(call, index, &rows));
    const Bundle *ragged = bundle_at(call->inputs[0], index, &ragged_class);
    const Tensor *values = ragged ? ragged->parts[ragged->count - 1] : NULL;
    if (rows < 0 || rows > joined->shape.dims[0] - done ||
        (values ? values->dtype != joined->dtype || values->count != rows * width
                : tensor_object(call->inputs[0], index) != NULL)) {
      return status_misshapen("element %lld is no gradient of values of shape %s", (long long)index,
                              shape_text(&joined->shape).text);
    }
    if (values) {
      tensor_copy_elements(joined, done * width, values, 0, values->count);
    }
    done += rows;
  }
  return STATUS_OK;
}

const Kernel ragged_variant_kernels[] = {
    {OP_RaggedTensorToVariant, run_to_variant},
    {OP_RaggedTensorFromVariant, run_from_variant},
    {OP_RaggedTensorToVariantGradient, run_variant_gradient},
    {0},
};
