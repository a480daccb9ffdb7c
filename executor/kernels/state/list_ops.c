/* Kernels of the TensorList ops.
 *
 * An op that changes a list does so in place if it holds the last reference, and otherwise changes
 * a copy, which costs nothing until it is written to. Each element that is handed out fits the
 * output's static type. */
#include "executor/kernels/array/strided.h"
#include "executor/objects/list_access.h"
#include "functions/ops/families/state/list_shapes.h"

typedef struct {
  DType dtype; /* Of the elements, or DTYPE_INVALID if the op does not say. */
  WriteRules rules;
} ListPlan;

static Status prepare_list(const KernelSetup *setup, const void **out_plan) {
  Attrs attrs = setup->node->attrs;
  ListPlan *plan;
  TRY(ARENA_NEW(setup->arena, &plan, 1));
  plan->dtype = attrs_type(attrs, "element_dtype");
  plan->rules.once = attrs_bool(attrs, "_write_once");
  plan->rules.grows =
      attrs_bool(attrs, "_grows") || attrs_bool(attrs, "resize_if_index_out_of_bounds");
  *out_plan = plan;
  return STATUS_OK;
}

static const ListPlan *plan_of(const KernelCall *call) {
  return call->plan;
}

static Status list_at(const KernelCall *call, int input, int64_t index, List **out_list) {
  TRY(list_of_object(tensor_object(call->inputs[input], index), out_list));
  DType dtype = plan_of(call)->dtype;
  return dtype == DTYPE_INVALID ? STATUS_OK : list_check_dtype(*out_list, dtype);
}

/* The list in input 0. */
static Status input_list(const KernelCall *call, List **out_list) {
  if (call->inputs[0]->shape.rank != 0) {
    return status_misshapen("a list's handle must be a scalar, but has shape %s",
                            shape_text(&call->inputs[0]->shape).text);
  }
  return list_at(call, 0, 0, out_list);
}

/* Makes output 0 a list that the kernel may change, equal to that of input 0. */
static Status output_updated_list(KernelCall *call, List **out_list) {
  List *list;
  TRY(input_list(call, &list));
  /* A list that is stored in itself must be copied, or it would keep itself alive. */
  bool stores_itself = call->inputs[call->node->input_count - 1] == call->inputs[0];
  if (kernel_owns_input(call, 0) && object_is_unique(&list->object) && !stores_itself) {
    call->outputs[0] = tensor_retain(call->inputs[0]);
    *out_list = list;
    return STATUS_OK;
  }
  TRY(list_copy(list, out_list));
  return tensor_create_boxed(DTYPE_VARIANT, &(*out_list)->object, &call->outputs[0]);
}

/* Makes output 0 a list of unset slots, with the element shape that an input declares. */
static Status output_new_list(KernelCall *call, int shape_input, int64_t length, List **out_list) {
  Shape shape;
  TRY(read_partial_shape(call->inputs[shape_input], &shape));
  TRY(list_create(plan_of(call)->dtype, &shape, length, out_list));
  return tensor_create_boxed(DTYPE_VARIANT, &(*out_list)->object, &call->outputs[0]);
}

/* Adds what an input asks of the elements' shape to what is statically known of it. */
static Status wanted_shape(const KernelCall *call, int input, const Shape *known,
                           Shape *out_shape) {
  TRY(read_partial_shape(call->inputs[input], out_shape));
  if (!shape_compatible(out_shape, known)) {
    return status_misshapen("the elements have shape %s, but shape %s is asked for",
                            shape_text(known).text, shape_text(out_shape).text);
  }
  return shape_merge(out_shape, known, out_shape);
}

static Status run_empty(KernelCall *call) {
  int64_t most;
  TRY(read_int32(call->inputs[1], "max_num_elements", &most));
  List *list;
  TRY(output_new_list(call, 0, 0, &list));
  list->max_length = most < 0 ? UNKNOWN : most;
  return STATUS_OK;
}

static Status run_reserve(KernelCall *call) {
  int64_t length;
  TRY(read_int32(call->inputs[1], "num_elements", &length));
  List *list;
  return output_new_list(call, 0, length, &list);
}

static Status run_from_tensor(KernelCall *call) {
  Tensor *tensor = call->inputs[0];
  if (tensor->shape.rank == 0) {
    return status_misshapen("cannot make a list from a scalar");
  }
  List *list;
  TRY(output_new_list(call, 1, 0, &list));
  Shape shape = shape_of_rows(&tensor->shape);
  TRY(list_check_element(list, tensor->dtype, &shape));
  return list_assign_rows(list, tensor);
}

static Status run_push(KernelCall *call) {
  List *list;
  TRY(output_updated_list(call, &list));
  return list_push(list, call->inputs[1], 0, &call->inputs[1]->shape);
}

/* Puts a copy of one of the lists in input 0 at the same place in output 0. */
static Status output_copy_at(KernelCall *call, int64_t index, List **out_list) {
  List *list;
  TRY(list_at(call, 0, index, &list));
  TRY(list_copy(list, out_list));
  ((Object **)call->outputs[0]->data)[index] = &(*out_list)->object;
  return STATUS_OK;
}

static Status run_push_batch(KernelCall *call) {
  Tensor *rows = call->inputs[1];
  Shape shape = shape_of_rows(&rows->shape);
  int64_t count = call->inputs[0]->count;
  TRY(kernel_output(call, 0));
  for (int64_t index = 0; index < count; index++) {
    List *list;
    TRY(output_copy_at(call, index, &list));
    TRY(list_push(list, rows, index * (rows->count / count), &shape));
  }
  return STATUS_OK;
}

static Status append_all(List *list, const List *tail) {
  if (!shape_equal(&list->element_shape, &tail->element_shape)) {
    return status_misshapen("the lists have different element shapes, %s and %s",
                            shape_text(&list->element_shape).text,
                            shape_text(&tail->element_shape).text);
  }
  list->max_length = UNKNOWN;
  int64_t start = list_length(list);
  TRY(list_resize(list, start + list_length(tail)));
  for (int64_t index = 0; index < list_length(tail); index++) {
    if (list_is_set(tail, index)) {
      Tensor *element;
      TRY(list_get(tail, index, &element));
      Status status = list_put(list, start + index, element, 0, &element->shape);
      tensor_release(element);
      TRY(status);
    }
  }
  return STATUS_OK;
}

static Status run_concat_lists(KernelCall *call) {
  TRY(kernel_output(call, 0));
  for (int64_t index = 0; index < call->inputs[0]->count; index++) {
    List *list;
    List *tail;
    TRY(list_at(call, 1, index, &tail));
    TRY(output_copy_at(call, index, &list));
    TRY(append_all(list, tail));
  }
  return STATUS_OK;
}

/* Only an unset slot needs the shape in `shape_input`, so the usual read does not decode it. */
static Status output_element(KernelCall *call, int output, const List *list, int64_t index,
                             int shape_input) {
  TRY(list_check_index(list, index));
  const Shape *known = &call->types[output].shape;
  if (list_is_set(list, index)) {
    Status status = list_read(list, index, known, &call->outputs[output]);
    if (status && call->state && !shape_covers(known, list_shape_at(list, index))) {
      state_doubt_hints(call->state);
    }
    return status;
  }
  Shape wanted;
  TRY(wanted_shape(call, shape_input, known, &wanted));
  return list_read(list, index, &wanted, &call->outputs[output]);
}

static Status run_pop(KernelCall *call) {
  List *list;
  TRY(output_updated_list(call, &list));
  if (list_length(list) == 0) {
    return status_invalid("cannot pop from an empty list");
  }
  TRY(output_element(call, 1, list, list_length(list) - 1, 1));
  return list_resize(list, list_length(list) - 1);
}

static Status run_get(KernelCall *call) {
  List *list;
  int64_t index;
  TRY(input_list(call, &list));
  TRY(read_int32(call->inputs[1], "the index", &index));
  return output_element(call, 0, list, index, 2);
}

static Status run_set(KernelCall *call) {
  List *list;
  int64_t index;
  TRY(read_int32(call->inputs[1], "the index", &index));
  TRY(output_updated_list(call, &list));
  Tensor *element = call->inputs[2];
  return list_write(list, index, element, 0, &element->shape, plan_of(call)->rules);
}

static Status run_length(KernelCall *call) {
  List *list;
  TRY(input_list(call, &list));
  return tensor_create_scalar(DTYPE_INT32, (double)list_length(list), &call->outputs[0]);
}

static Status run_element_shape(KernelCall *call) {
  List *list;
  TRY(input_list(call, &list));
  const Shape *shape = &list->element_shape;
  if (shape->rank == UNKNOWN) {
    return tensor_create_scalar(call->types[0].dtype, UNKNOWN, &call->outputs[0]);
  }
  TRY(kernel_output_shaped(call, 0, &SHAPE(shape->rank)));
  for (int axis = 0; axis < shape->rank; axis++) {
    tensor_set_index(call->outputs[0], axis, shape->dims[axis]);
  }
  return STATUS_OK;
}

static Status run_resize(KernelCall *call) {
  List *list;
  int64_t length;
  TRY(read_int32(call->inputs[1], "the size", &length));
  TRY(output_updated_list(call, &list));
  return list_resize(list, length);
}

static Status output_stack(KernelCall *call, const List *list, const Tensor *indices,
                           int shape_input) {
  Shape known = shape_of_rows(&call->types[0].shape);
  Shape wanted;
  TRY(wanted_shape(call, shape_input, &known, &wanted));
  return list_gather(list, indices, &wanted, &call->outputs[0]);
}

static Status run_stack(KernelCall *call) {
  List *list;
  TRY(input_list(call, &list));
  int64_t count = attrs_int(call->node->attrs, "num_elements");
  if (count >= 0 && count != list_length(list)) {
    return status_invalid("expected a list with %lld elements, but it has %lld", (long long)count,
                          (long long)list_length(list));
  }
  return output_stack(call, list, NULL, 1);
}

static Status run_gather(KernelCall *call) {
  List *list;
  TRY(input_list(call, &list));
  return output_stack(call, list, call->inputs[1], 2);
}

static Status run_scatter(KernelCall *call) {
  const Tensor *indices = call->inputs[1];
  int64_t length = UNKNOWN;
  if (call->node->op == OP_TensorListScatterV2) {
    TRY(read_int32(call->inputs[3], "num_elements", &length));
  }
  if (length == UNKNOWN) {
    length = 0;
    for (int64_t position = 0; position < indices->count; position++) {
      int64_t index = tensor_index(indices, position);
      length = index < length ? length : index + 1;
    }
  }
  List *list;
  TRY(output_new_list(call, 2, length, &list));
  return list_scatter(list, indices, call->inputs[0], (WriteRules){0});
}

static Status run_scatter_into(KernelCall *call) {
  List *list;
  TRY(output_updated_list(call, &list));
  return list_scatter(list, call->inputs[2], call->inputs[1], plan_of(call)->rules);
}

static Status run_concat(KernelCall *call) {
  List *list;
  TRY(input_list(call, &list));
  Shape wanted = call->types[0].shape;
  const Tensor *unset_lengths = NULL;
  if (call->node->op == OP_TensorListConcatV2) {
    TRY(wanted_shape(call, 1, &call->types[0].shape, &wanted));
    unset_lengths = call->inputs[2];
  } else {
    wanted.dims[0] = shape_dim(attrs_find(call->node->attrs, "element_shape")->shape, 0);
  }
  return list_concat(list, &wanted, unset_lengths, &call->outputs[0], &call->outputs[1]);
}

static Status run_split(KernelCall *call) {
  List *list;
  TRY(output_new_list(call, 1, 0, &list));
  return list_split(list, call->inputs[0], call->inputs[2]);
}

const Kernel list_kernels[] = {
    {OP_EmptyTensorList, run_empty, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListReserve, run_reserve, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListFromTensor, run_from_tensor, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListPushBack, run_push, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListPushBackBatch, run_push_batch, prepare_list},
    {OP_TensorListPopBack, run_pop, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListGetItem, run_get, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListSetItem, run_set, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListLength, run_length, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListElementShape, run_element_shape, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListResize, run_resize, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListStack, run_stack, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListGather, run_gather, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListScatter, run_scatter, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListScatterV2, run_scatter, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListScatterIntoExistingList, run_scatter_into, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListConcat, run_concat, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListConcatV2, run_concat, prepare_list, KERNEL_CHECKS_ITSELF},
    {OP_TensorListConcatLists, run_concat_lists, prepare_list},
    {OP_TensorListSplit, run_split, prepare_list, KERNEL_CHECKS_ITSELF},
    {0},
};
