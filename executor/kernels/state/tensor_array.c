/* TensorArrays and stacks: a list behind a lock.
 *
 * An array's slot is written once, and under `clear_after_read` also read once. A gradient array
 * belongs to its forward array and one `source`. It adds up its writes, and an unwritten slot reads
 * as zeros shaped like the forward element, for whose sake a read marks a slot but keeps it. */
#include <pthread.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/state/variant.h"
#include "executor/objects/list_access.h"
#include "functions/ops/families/state/list_shapes.h"

typedef struct Array {
  Object object;
  pthread_mutex_t lock;
  List *elements; /* NULL once it is closed. */
  Tensor *reads;  /* For each slot, whether it was cleared by a read. May be NULL, or shorter. */
  bool grows;
  bool clears;
  bool has_one_shape;
  int64_t split_count;     /* How many slots a split filled in it or in its forward array, or 0. */
  struct Array *gradients; /* Its gradient arrays, linked by `next`. Each link is a reference. */
  struct Array *next;
  /* For a gradient array. */
  List *forward;
  Shape prefix; /* What its elements' shapes have before those of the forward ones. */
  char source[];
} Array;

static void release_list(List *list) {
  object_release(list ? &list->object : NULL);
}

static void array_destroy(Object *object) {
  Array *array = (Array *)object;
  release_list(array->elements);
  tensor_release(array->reads);
  release_list(array->forward);
  object_release((Object *)array->gradients);
  object_release((Object *)array->next);
  pthread_mutex_destroy(&array->lock);
  memory_free(array);
}

static const ObjectClass array_class = {"TensorArray", array_destroy};
static const ObjectClass stack_class = {"stack", array_destroy};

/* Makes output 0 a handle to a new array or stack, still without its list. */
static Status output_array(KernelCall *call, const ObjectClass *kind, const char *source,
                           Array **out_array) {
  size_t size = strlen(source) + 1;
  Array *array = memory_allocate_zeroed(1, sizeof *array + size);
  if (!array) {
    return status_out_of_memory();
  }
  object_init(&array->object, kind);
  pthread_mutex_init(&array->lock, NULL);
  memcpy(array->source, source, size);
  *out_array = array;
  return tensor_create_boxed(DTYPE_RESOURCE, &array->object, &call->outputs[0]);
}

/* A flow only orders the ops on an array, so its value does not matter. */
static Status output_flow(KernelCall *call, int output) {
  return tensor_create_zeroed(DTYPE_FLOAT32, &SHAPE_SCALAR, &call->outputs[output]);
}

static Status run_array(KernelCall *call) {
  Attrs attrs = call->node->attrs;
  int64_t size;
  TRY(read_int32(call->inputs[0], "the size", &size));
  Array *array;
  TRY(output_array(call, &array_class, "", &array));
  array->grows = attrs_bool(attrs, "dynamic_size");
  array->clears = attrs_bool(attrs, "clear_after_read");
  array->has_one_shape = attrs_bool(attrs, "identical_element_shapes");
  TRY(list_create(attrs_type(attrs, "dtype"), attrs_find(attrs, "element_shape")->shape, size,
                  &array->elements));
  return output_flow(call, 1);
}

static Status run_stack(KernelCall *call) {
  int64_t most;
  TRY(read_int32(call->inputs[0], "max_size", &most));
  Array *stack;
  TRY(output_array(call, &stack_class, "", &stack));
  TRY(list_create(attrs_type(call->node->attrs, "elem_type"), &SHAPE_UNKNOWN, 0, &stack->elements));
  stack->elements->max_length = most < 0 ? UNKNOWN : most;
  return STATUS_OK;
}

/* Gradient arrays. */

static Status prefixed_shape(const Array *gradient, const Shape *shape, Shape *out_shape) {
  *out_shape = shape->rank == UNKNOWN ? SHAPE_UNKNOWN : gradient->prefix;
  for (int axis = 0; axis < shape->rank; axis++) {
    TRY(shape_append(out_shape, shape->dims[axis]));
  }
  return STATUS_OK;
}

static Status output_new_gradient(KernelCall *call, Array *array, const char *source,
                                  Array **out_gradient) {
  Array *gradient;
  TRY(output_array(call, &array_class, source, &gradient));
  if (call->node->op == OP_TensorArrayGradWithShape) {
    TRY(read_partial_shape(call->inputs[2], &gradient->prefix));
  }
  Shape shape;
  TRY(prefixed_shape(gradient, &array->elements->element_shape, &shape));
  TRY(list_create(array->elements->dtype, &shape, 0, &gradient->elements));
  gradient->next = array->gradients;
  array->gradients = (Array *)object_retain(&gradient->object);
  *out_gradient = gradient;
  return STATUS_OK;
}

/* Gives a gradient array the size and the shapes that its forward array has by now. */
static Status follow_forward(Array *gradient, const Array *forward) {
  if (!gradient->elements) {
    return STATUS_OK;
  }
  List *copy;
  TRY(list_copy(forward->elements, &copy));
  release_list(gradient->forward);
  gradient->forward = copy;
  gradient->split_count = forward->split_count;
  return list_resize(gradient->elements, list_length(copy));
}

static Status find_gradient(KernelCall *call, Array *array) {
  const char *source = attrs_string(call->node->attrs, "source");
  Array *gradient = array->gradients;
  while (gradient && strcmp(gradient->source, source) != 0) {
    gradient = gradient->next;
  }
  if (gradient) {
    TRY(tensor_create_boxed(DTYPE_RESOURCE, object_retain(&gradient->object), &call->outputs[0]));
  } else {
    TRY(output_new_gradient(call, array, source, &gradient));
  }
  pthread_mutex_lock(&gradient->lock);
  Status status = follow_forward(gradient, array);
  pthread_mutex_unlock(&gradient->lock);
  return status ? status : output_flow(call, 1);
}

static Status fill_from_forward(Array *gradient, int64_t index) {
  const Shape *model = list_shape_at(gradient->forward, index);
  Shape shape;
  TRY(prefixed_shape(gradient, model ? model : list_usual_shape(gradient->forward), &shape));
  if (!shape_is_known(&shape)) {
    return STATUS_OK;
  }
  Tensor *zeros;
  TRY(tensor_create_zeroed(gradient->elements->dtype, &shape, &zeros));
  Status status = list_put(gradient->elements, index, zeros, 0, &zeros->shape);
  tensor_release(zeros);
  return status;
}

/* Reading. */

static bool was_read(const Array *array, int64_t index) {
  return array->reads && index >= 0 && index < array->reads->count &&
         ((const bool *)array->reads->data)[index];
}

static Status mark_read(Array *array, int64_t index) {
  if (was_read(array, index)) {
    return status_invalid("cannot read index %lld twice, because it was cleared after a previous "
                          "read; try clear_after_read=false",
                          (long long)index);
  }
  if (!array->reads || index >= array->reads->count) {
    Tensor *reads;
    TRY(tensor_create_zeroed(DTYPE_BOOL, &SHAPE(2 * index + 1), &reads));
    if (array->reads) {
      tensor_copy_elements(reads, 0, array->reads, 0, array->reads->count);
      tensor_release(array->reads);
    }
    array->reads = reads;
  }
  ((bool *)array->reads->data)[index] = true;
  return STATUS_OK;
}

/* Gets the slots at `indices`, or all if that is NULL, ready to be read. */
static Status begin_reading(Array *array, const Tensor *indices) {
  int64_t count = indices ? indices->count : list_length(array->elements);
  for (int64_t position = 0; position < count; position++) {
    int64_t index = indices ? tensor_index(indices, position) : position;
    TRY(list_check_index(array->elements, index));
    TRY(array->clears ? mark_read(array, index) : STATUS_OK);
    if (array->forward && !list_is_set(array->elements, index)) {
      TRY(fill_from_forward(array, index));
    }
  }
  return STATUS_OK;
}

static Status mark_reads(KernelCall *call, Array *array) {
  const Tensor *indices = call->inputs[1];
  for (int64_t position = 0; position < indices->count; position++) {
    /* The read itself reports an index that is out of range. */
    int64_t index = tensor_index(indices, position);
    bool may_exist = index >= 0 && (array->grows || index < list_length(array->elements));
    TRY(may_exist ? mark_read(array, index) : STATUS_OK);
  }
  return STATUS_OK;
}

static Status read_one(KernelCall *call, Array *array) {
  int64_t index;
  TRY(read_int32(call->inputs[1], "the index", &index));
  TRY(list_check_dtype(array->elements, call->types[0].dtype));
  TRY(begin_reading(array, call->inputs[1]));
  return list_read(array->elements, index, &call->types[0].shape, &call->outputs[0]);
}

static Status gather(KernelCall *call, Array *array) {
  if (call->inputs[1]->shape.rank != 1) {
    return status_misshapen("the indices must be a vector, but have shape %s",
                            shape_text(&call->inputs[1]->shape).text);
  }
  TRY(list_check_dtype(array->elements, call->types[0].dtype));
  TRY(begin_reading(array, call->inputs[1]));
  Shape wanted = shape_of_rows(&call->types[0].shape);
  return list_gather(array->elements, call->inputs[1], &wanted, &call->outputs[0]);
}

/* To concatenate a gradient array undoes a split, so the slots that came after that stay out. */
static Status concat(KernelCall *call, Array *array) {
  TRY(list_check_dtype(array->elements, call->types[0].dtype));
  TRY(begin_reading(array, NULL));
  List *pieces;
  TRY(list_copy(array->elements, &pieces));
  bool undoes_split = array->forward && array->split_count > 0;
  Status status = undoes_split ? list_resize(pieces, array->split_count) : STATUS_OK;
  if (!status) {
    status = list_concat(pieces, &call->types[0].shape, NULL, &call->outputs[0], &call->outputs[1]);
  }
  release_list(pieces);
  return status;
}

static Status measure(KernelCall *call, Array *array) {
  return tensor_create_scalar(DTYPE_INT32, (double)list_length(array->elements), &call->outputs[0]);
}

/* Writing. */

static Status add_to_slot(List *list, int64_t index, Tensor *addend) {
  TRY(list_check_dtype(list, addend->dtype));
  Tensor *sum;
  TRY(list_get(list, index, &sum));
  Status status = variant_add(&sum, addend);
  status = status ? status : list_put(list, index, sum, 0, &sum->shape);
  tensor_release(sum);
  return status;
}

static Status write_slot(Array *array, int64_t index, Tensor *element) {
  List *list = array->elements;
  if (array->forward && index >= 0 && index < list_length(list) && list_is_set(list, index)) {
    return add_to_slot(list, index, element);
  }
  if (was_read(array, index) && !list_is_set(list, index)) {
    return status_invalid("cannot write to index %lld, which has already been read",
                          (long long)index);
  }
  TRY(list_write(list, index, element, 0, &element->shape, (WriteRules){array->grows, true}));
  if (array->has_one_shape) {
    list->element_shape = element->shape;
  }
  return STATUS_OK;
}

/* Writes the elements of `pieces` at `indices`, or from slot 0 on if that is NULL. */
static Status write_slots(Array *array, const Tensor *indices, const List *pieces) {
  for (int64_t position = 0; position < list_length(pieces); position++) {
    Tensor *piece;
    TRY(list_get(pieces, position, &piece));
    Status status = write_slot(array, indices ? tensor_index(indices, position) : position, piece);
    tensor_release(piece);
    TRY(status);
  }
  return STATUS_OK;
}

static Status write_one(KernelCall *call, Array *array) {
  int64_t index;
  TRY(read_int32(call->inputs[1], "the index", &index));
  TRY(write_slot(array, index, call->inputs[2]));
  return output_flow(call, 0);
}

static Status scatter(KernelCall *call, Array *array) {
  Tensor *indices = call->inputs[1];
  Tensor *rows = call->inputs[2];
  TRY(check_scatter(indices, rows));
  TRY(output_flow(call, 0));
  if (!array->forward && !array->reads) {
    TRY(list_scatter(array->elements, indices, rows, (WriteRules){array->grows, true}));
    if (array->has_one_shape) {
      array->elements->element_shape = shape_of_rows(&rows->shape);
    }
    return STATUS_OK;
  }
  List *pieces;
  TRY(list_create(rows->dtype, &SHAPE_UNKNOWN, 0, &pieces));
  Status status = list_assign_rows(pieces, rows);
  status = status ? status : write_slots(array, indices, pieces);
  release_list(pieces);
  return status;
}

static Status split(KernelCall *call, Array *array) {
  int64_t count = call->inputs[2]->count;
  int64_t size = list_length(array->elements);
  bool mirrors_split = array->forward && count == array->split_count;
  if ((count < size && !mirrors_split) || (count > size && !array->grows)) {
    return status_invalid("cannot split into %lld pieces for an array of size %lld",
                          (long long)count, (long long)size);
  }
  if (!array->forward) {
    array->split_count = count;
  }
  List *pieces;
  TRY(list_create(call->inputs[1]->dtype, &SHAPE_UNKNOWN, 0, &pieces));
  Status status = list_split(pieces, call->inputs[1], call->inputs[2]);
  status = status ? status : write_slots(array, NULL, pieces);
  release_list(pieces);
  return status ? status : output_flow(call, 0);
}

static Status close_array(KernelCall *call, Array *array) {
  (void)call;
  release_list(array->elements);
  array->elements = NULL;
  return STATUS_OK;
}

/* Stacks. */

static Status push(KernelCall *call, Array *stack) {
  Tensor *element = call->inputs[1];
  call->outputs[0] = tensor_retain(element);
  return list_push(stack->elements, element, 0, &element->shape);
}

static Status pop(KernelCall *call, Array *stack) {
  int64_t length = list_length(stack->elements);
  if (length == 0) {
    return status_invalid("cannot pop from an empty stack");
  }
  TRY(list_get(stack->elements, length - 1, &call->outputs[0]));
  TRY(check_output_type(call, 0, "stack"));
  return list_resize(stack->elements, length - 1);
}

/* Each op on an array or a stack that exists is one of these, run under its lock. */
typedef struct {
  Op op;
  Status (*run)(KernelCall *call, Array *array);
  const ObjectClass *kind;
} Method;

static const Method methods[] = {
    {OP_TensorArraySizeV3, measure, &array_class},
    {OP_TensorArrayGradV3, find_gradient, &array_class},
    {OP_TensorArrayGradWithShape, find_gradient, &array_class},
    {OP_TensorArrayReadV3, read_one, &array_class},
    {OP_TensorArrayWriteV3, write_one, &array_class},
    {OP_TensorArrayGatherV3, gather, &array_class},
    {OP_TensorArrayScatterV3, scatter, &array_class},
    {OP_TensorArrayConcatV3, concat, &array_class},
    {OP_TensorArraySplitV3, split, &array_class},
    {OP_TensorArrayCloseV3, close_array, &array_class},
    {OP_MarkRead, mark_reads, &array_class},
    {OP_StackPushV2, push, &stack_class},
    {OP_StackPopV2, pop, &stack_class},
    {OP_StackCloseV2, close_array, &stack_class},
};

static Status prepare_method(const KernelSetup *setup, const void **out_plan) {
  const Method *method = methods;
  while (method->op != setup->node->op) {
    method++;
  }
  *out_plan = method;
  return STATUS_OK;
}

static Status run_method(KernelCall *call) {
  const Method *method = call->plan;
  Object *object;
  TRY(input_resource(call, method->kind, &object));
  Array *array = (Array *)object;
  pthread_mutex_lock(&array->lock);
  Status status = array->elements
                      ? method->run(call, array)
                      : status_invalid("the %s has already been closed", method->kind->name);
  pthread_mutex_unlock(&array->lock);
  return status;
}

const Kernel tensor_array_kernels[] = {
    {OP_TensorArrayV3, run_array, NULL, KERNEL_CHECKS_ITSELF},
    {OP_StackV2, run_stack, NULL, KERNEL_CHECKS_ITSELF},
    {OP_TensorArraySizeV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArrayGradV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArrayGradWithShape, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArrayReadV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArrayWriteV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArrayGatherV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArrayScatterV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArrayConcatV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArraySplitV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_TensorArrayCloseV3, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_MarkRead, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_StackPushV2, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_StackPopV2, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {OP_StackCloseV2, run_method, prepare_method, KERNEL_CHECKS_ITSELF},
    {0},
};
