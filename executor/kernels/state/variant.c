/* Optionals, and the sums and zeros of every kind of variant.
 *
 * Zeros of a list whose plain elements share one shape are just unset slots, so a gradient that
 * touches few elements costs little however large the list is. */
#include "executor/kernels/state/variant.h"

#include "executor/kernels/math/combine.h"
#include "executor/objects/bundle.h"
#include "executor/objects/list_access.h"

static Status check_depth(int depth) {
  if (depth > MAX_NESTING) {
    return status_invalid("lists and optionals are nested more than %d deep", MAX_NESTING);
  }
  return STATUS_OK;
}

static bool holds_numbers(const ObjectClass *kind) {
  return kind == &list_class || kind == &optional_class || kind == &ragged_class;
}

/* The parts before this one only give the structure. */
static int first_number_part(const Bundle *bundle) {
  return bundle->object.kind == &ragged_class ? bundle->count - 1 : 0;
}

/* Sums. */

static Status add_tensors(Tensor **sum, Tensor *addend, int depth);

static Status add_slot(List *sum, const List *addend, int64_t index, int depth) {
  Tensor *element = NULL;
  Tensor *total = NULL;
  TRY(list_get(addend, index, &element));
  Status status = list_is_set(sum, index) ? list_get(sum, index, &total) : STATUS_OK;
  if (total && dtype_is_boxed(total->dtype)) {
    status = list_unset(sum, index); /* So that a list inside is unique. */
  }
  if (!status && total) {
    status = add_tensors(&total, element, depth);
  }
  if (!status) {
    Tensor *stored = total ? total : element;
    status = list_put(sum, index, stored, 0, &stored->shape);
  }
  tensor_release(element);
  tensor_release(total);
  return status;
}

/* Adds two lists that each lie in one buffer, in one pass. */
static Status add_stacked(List *sum, const List *addend, int depth) {
  Tensor *total = NULL;
  Tensor *stack = NULL;
  Status status = list_gather(sum, NULL, &SHAPE_UNKNOWN, &total);
  status = status ? status : list_gather(addend, NULL, &SHAPE_UNKNOWN, &stack);
  status = status ? status : add_tensors(&total, stack, depth);
  status = status ? status : list_assign_rows(sum, total);
  tensor_release(total);
  tensor_release(stack);
  return status;
}

static Status add_lists(List *sum, const List *addend, int depth) {
  int64_t length = list_length(sum);
  TRY(list_check_dtype(sum, addend->dtype));
  if (length != list_length(addend)) {
    return status_invalid("cannot add lists of %lld and %lld elements", (long long)length,
                          (long long)list_length(addend));
  }
  TRY(status_prefix(shape_merge(&sum->element_shape, &addend->element_shape, &sum->element_shape),
                    "cannot add lists of different element shapes"));
  int64_t offset;
  if (length > 1 && list_usual_shape(sum)->rank < MAX_RANK && list_run(sum, 0, length, &offset) &&
      list_run(addend, 0, length, &offset)) {
    return add_stacked(sum, addend, depth);
  }
  for (int64_t index = 0; index < length; index++) {
    TRY(list_is_set(addend, index) ? add_slot(sum, addend, index, depth) : STATUS_OK);
  }
  return STATUS_OK;
}

static Status add_bundles(Bundle *sum, const Bundle *addend, int depth) {
  int first = first_number_part(sum);
  int addend_first = first_number_part(addend);
  if (sum->count - first != addend->count - addend_first) {
    return status_invalid("cannot add optionals of %d and %d components", sum->count,
                          addend->count);
  }
  for (int index = 0; first + index < sum->count; index++) {
    TRY(add_tensors(&sum->parts[first + index], addend->parts[addend_first + index], depth));
  }
  return STATUS_OK;
}

/* Exchanges a shared list or bundle for an equal one that may be changed. */
static Status make_unique(Object **object) {
  Object *copy;
  if ((*object)->kind == &list_class) {
    List *list;
    TRY(list_copy((List *)*object, &list));
    copy = &list->object;
  } else {
    Bundle *bundle = (Bundle *)*object;
    TRY(bundle_create(bundle->object.kind, bundle->parts, bundle->count, &copy));
  }
  object_release(*object);
  *object = copy;
  return STATUS_OK;
}

static Status add_objects(Object **sum, Object *addend, int depth) {
  if (!addend || !*sum) {
    *sum = *sum ? *sum : object_retain(addend);
    return STATUS_OK;
  }
  TRY(check_depth(depth));
  const ObjectClass *kind = addend->kind;
  if ((*sum)->kind != kind || !holds_numbers(kind)) {
    return status_invalid("cannot add a %s and a %s", (*sum)->kind->name, kind->name);
  }
  if (!object_is_unique(*sum)) {
    TRY(make_unique(sum));
  }
  if (kind == &list_class) {
    return add_lists((List *)*sum, (List *)addend, depth);
  }
  return add_bundles((Bundle *)*sum, (Bundle *)addend, depth);
}

static __attribute__((noinline)) Status refuse_sum(const Tensor *a, const Tensor *b) {
  return status_invalid("cannot add %s%s and %s%s", dtype_name(a->dtype),
                        shape_text(&a->shape).text, dtype_name(b->dtype),
                        shape_text(&b->shape).text);
}

static Status add_tensors(Tensor **sum, Tensor *addend, int depth) {
  if ((*sum)->dtype != addend->dtype || !shape_equal(&(*sum)->shape, &addend->shape)) {
    return refuse_sum(*sum, addend);
  }
  if (!tensor_is_unique(*sum) || *sum == addend) {
    Tensor *copy;
    TRY(tensor_clone(*sum, &copy));
    /* The caller may hold `addend` by this very reference, and then it must outlive the sum. */
    Status status = add_tensors(&copy, addend, depth);
    tensor_release(*sum);
    *sum = copy;
    return status;
  }
  if (addend->dtype != DTYPE_VARIANT) {
    Combiner adder;
    TRY(combiner_find(addend->dtype, COMBINE_ADD, &adder));
    combiner_apply(&adder, *sum, 0, addend, 0, addend->count);
    return STATUS_OK;
  }
  for (int64_t index = 0; index < addend->count; index++) {
    TRY(add_objects(tensor_at(*sum, index), tensor_object(addend, index), depth + 1));
  }
  return STATUS_OK;
}

Status variant_add(Tensor **sum, Tensor *addend) {
  return add_tensors(sum, addend, 0);
}

/* Zeros. Each of these leaves what it has made so far in its output, for the caller to release. */

static Status zeros_like_tensor(const Tensor *model, int depth, Tensor **out_zeros);

static Status zeros_like_slot(const List *model, int64_t index, int depth, List *zeros) {
  Tensor *element;
  Tensor *zero = NULL;
  TRY(list_get(model, index, &element));
  Status status = zeros_like_tensor(element, depth, &zero);
  status = status ? status : list_put(zeros, index, zero, 0, &zero->shape);
  tensor_release(element);
  tensor_release(zero);
  return status;
}

static Status zeros_like_list(const List *model, int depth, Object **out_zeros) {
  List *zeros;
  TRY(list_create(model->dtype, &model->element_shape, list_length(model), &zeros));
  *out_zeros = &zeros->object;
  const Shape *usual = list_usual_shape(model);
  list_expect_shape(zeros, usual);
  for (int64_t index = 0; index < list_length(model); index++) {
    const Shape *shape = list_shape_at(model, index);
    if (shape && (model->dtype == DTYPE_VARIANT || !shape_equal(shape, usual))) {
      TRY(zeros_like_slot(model, index, depth, zeros));
    }
  }
  return STATUS_OK;
}

static Status zeros_like_object(const Object *model, int depth, Object **out_zeros) {
  TRY(check_depth(depth));
  if (model->kind == &list_class) {
    return zeros_like_list((const List *)model, depth, out_zeros);
  }
  if (!holds_numbers(model->kind)) {
    return status_invalid("a %s has no zeros", model->kind->name);
  }
  const Bundle *bundle = (const Bundle *)model;
  TRY(bundle_create(model->kind, NULL, bundle->count, out_zeros));
  Bundle *zeros = (Bundle *)*out_zeros;
  for (int index = 0; index < bundle->count; index++) {
    if (index < first_number_part(bundle)) {
      zeros->parts[index] = tensor_retain(bundle->parts[index]);
    } else {
      TRY(zeros_like_tensor(bundle->parts[index], depth, &zeros->parts[index]));
    }
  }
  return STATUS_OK;
}

static Status zeros_like_tensor(const Tensor *model, int depth, Tensor **out_zeros) {
  TRY(tensor_create_zeroed(model->dtype, &model->shape, out_zeros));
  for (int64_t index = 0; model->dtype == DTYPE_VARIANT && index < model->count; index++) {
    const Object *object = tensor_object(model, index);
    TRY(object ? zeros_like_object(object, depth + 1, tensor_at(*out_zeros, index)) : STATUS_OK);
  }
  return STATUS_OK;
}

Status variant_zeros_like(const Tensor *model, Tensor **out_zeros) {
  Tensor *zeros = NULL;
  Status status = zeros_like_tensor(model, 0, &zeros);
  if (status) {
    tensor_release(zeros);
    return status;
  }
  *out_zeros = zeros;
  return STATUS_OK;
}

/* Kernels. */

static Status run_none(KernelCall *call) {
  return tensor_create_boxed(DTYPE_VARIANT, NULL, &call->outputs[0]);
}

static Status run_from_value(KernelCall *call) {
  Object *optional = NULL;
  TRY(bundle_create(&optional_class, call->inputs, call->node->input_count, &optional));
  return tensor_create_boxed(DTYPE_VARIANT, optional, &call->outputs[0]);
}

/* The optional in input 0, or NULL if it has no value. */
static Status input_optional(const KernelCall *call, const Bundle **out_optional) {
  const Tensor *handle = call->inputs[0];
  if (handle->shape.rank != 0) {
    return status_misshapen("an optional must be a scalar, but has shape %s",
                            shape_text(&handle->shape).text);
  }
  const Object *object = tensor_object(handle, 0);
  if (object && object->kind != &optional_class) {
    return status_invalid("expected an optional, but the handle holds a %s", object->kind->name);
  }
  *out_optional = (const Bundle *)object;
  return STATUS_OK;
}

static Status run_has_value(KernelCall *call) {
  const Bundle *optional;
  TRY(input_optional(call, &optional));
  return tensor_create_scalar(DTYPE_BOOL, optional != NULL, &call->outputs[0]);
}

static Status run_get_value(KernelCall *call) {
  const Bundle *optional;
  TRY(input_optional(call, &optional));
  if (!optional) {
    return status_invalid("the optional does not have a value");
  }
  if (optional->count != call->node->output_count) {
    return status_invalid("the optional has %d components, not %d", optional->count,
                          call->node->output_count);
  }
  for (int index = 0; index < optional->count; index++) {
    call->outputs[index] = tensor_retain(optional->parts[index]);
    TRY(check_output_type(call, index, "optional"));
  }
  return STATUS_OK;
}

const Kernel optional_kernels[] = {
    {OP_OptionalNone, run_none, NULL, KERNEL_CHECKS_ITSELF},
    {OP_OptionalFromValue, run_from_value, NULL, KERNEL_CHECKS_ITSELF},
    {OP_OptionalHasValue, run_has_value, NULL, KERNEL_CHECKS_ITSELF},
    {OP_OptionalGetValue, run_get_value, NULL, KERNEL_CHECKS_ITSELF},
    {0},
};
