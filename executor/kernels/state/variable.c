/* The kernels that read and update variables. An update works in place unless a snapshot of the
 * value is still alive. */
#include "executor/objects/variable.h"
#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/combine.h"
#include "executor/kernels/state/philox.h"
#include "executor/kernels/state/variant.h"
#include "executor/objects/handle.h"
#include "executor/objects/lookup_table.h"
#include "functions/support/host/deadline.h"

/* A misfit is noted as early as it can be seen, so that no run has to fail for it. */
static void compare_with_hint(State *state, const Type *handle, const Shape *shape) {
  if (type_item(handle) && !shape_compatible(&type_item(handle)->shape, shape)) {
    state_doubt_hints(state);
  }
}

/* The plan is the handle of a variable with a name, or NULL if each run makes a new variable. */
static Status prepare_handle(const KernelSetup *setup, const void **out_plan) {
  return node_effects(setup->node) & CREATES_OBJECT
             ? STATUS_OK
             : plan_named_handle(setup, &variable_class, variable_create, out_plan);
}

static Status run_handle(KernelCall *call) {
  return output_handle(call, variable_create, call->node->origin->name);
}

static Status prepare_assign(const KernelSetup *setup, const void **out_plan) {
  (void)out_plan;
  TRY(require_state(setup));
  const Value *inputs = setup->node->inputs;
  compare_with_hint(setup->state, value_type(inputs[0]), value_shape(inputs[1]));
  return STATUS_OK;
}

static Status input_variable(const KernelCall *call, Variable **out_variable) {
  Object *object;
  TRY(input_resource(call, &variable_class, &object));
  *out_variable = (Variable *)object;
  return STATUS_OK;
}

static Status run_read(KernelCall *call) {
  Variable *variable;
  TRY(input_variable(call, &variable));
  call->outputs[0] = variable_snapshot(variable);
  if (!call->outputs[0]) {
    return variable_uninitialized(variable->name);
  }
  Status status = check_output_type(call, 0, "variable");
  if (status) {
    compare_with_hint(call->state, value_type(call->node->inputs[0]), &call->outputs[0]->shape);
    return status_prefix(status, "cannot read '%s'", variable->name);
  }
  return STATUS_OK;
}

static Status run_is_initialized(KernelCall *call) {
  Variable *variable;
  TRY(input_variable(call, &variable));
  Tensor *value = variable_snapshot(variable);
  bool is_initialized = value != NULL;
  tensor_release(value);
  return tensor_create_scalar(DTYPE_BOOL, is_initialized, &call->outputs[0]);
}

static Status output_shape(KernelCall *call, const Shape *shape) {
  TRY(kernel_output_shaped(call, 0, &SHAPE(shape->rank)));
  for (int axis = 0; axis < shape->rank; axis++) {
    tensor_set_index(call->outputs[0], axis, shape->dims[axis]);
  }
  return check_output_type(call, 0, "variable's shape");
}

static Status run_shape(KernelCall *call) {
  Variable *variable;
  TRY(input_variable(call, &variable));
  Tensor *value = variable_snapshot(variable);
  Status status =
      value ? output_shape(call, &value->shape) : variable_uninitialized(variable->name);
  tensor_release(value);
  return status;
}

static Status check_operand(const Tensor *value, const Tensor *operand, bool same_shape) {
  if (value->dtype != operand->dtype ||
      (same_shape && !shape_equal(&value->shape, &operand->shape))) {
    return status_invalid("it holds %s%s, but is given %s%s", dtype_name(value->dtype),
                          shape_text(&value->shape).text, dtype_name(operand->dtype),
                          shape_text(&operand->shape).text);
  }
  return STATUS_OK;
}

static Status run_assign(KernelCall *call) {
  Variable *variable;
  TRY(input_variable(call, &variable));
  Tensor *value;
  TRY(variable_keepable(call->inputs[1], &value));
  Shape shape = value->shape;
  Status status = STATUS_OK;
  pthread_mutex_lock(&variable->lock);
  Tensor *old = variable->value;
  if (old && (old->dtype != value->dtype || !shape_equal(&old->shape, &value->shape))) {
    status = check_operand(old, value, attrs_bool(call->node->attrs, "validate_shape"));
  }
  variable->value = status ? old : value;
  pthread_mutex_unlock(&variable->lock);
  if (!status) {
    compare_with_hint(call->state, value_type(call->node->inputs[0]), &shape);
  }
  tensor_release(status ? value : old);
  return status ? status_prefix(status, "cannot assign to '%s'", variable->name) : STATUS_OK;
}

static Status run_destroy(KernelCall *call) {
  Object *object = call->inputs[0]->count > 0 ? tensor_object(call->inputs[0], 0) : NULL;
  if (object && object->kind == &lookup_table_class) {
    lookup_table_reset((LookupTable *)object);
    return STATUS_OK;
  }
  Variable *variable;
  TRY(input_variable(call, &variable));
  Tensor *value = variable_snapshot(variable);
  bool is_missing = !value && !attrs_bool(call->node->attrs, "ignore_lookup_error");
  tensor_release(value);
  variable_replace(variable, NULL);
  return is_missing ? status_error(CODE_NOT_FOUND, "variable '%s' does not exist", variable->name)
                    : STATUS_OK;
}

/* Changes a value that nothing else sees. */
typedef Status Update(KernelCall *call, Tensor **value, Combine how);

typedef struct {
  Op op;
  Update *update;
  Combine how;
} Updater;

static Status update_whole(KernelCall *call, Tensor **value, Combine how) {
  Tensor *operand = call->inputs[1];
  TRY(check_operand(*value, operand, true));
  if (operand->dtype == DTYPE_VARIANT && how == COMBINE_ADD) {
    return variant_add(value, operand);
  }
  Combiner combiner;
  TRY(combiner_find(operand->dtype, how, &combiner));
  combiner_apply(&combiner, *value, 0, operand, 0, operand->count);
  return STATUS_OK;
}

static Status update_rows(KernelCall *call, Tensor **value, Combine how) {
  TRY(check_operand(*value, call->inputs[2], false));
  return scatter_rows(*value, call->inputs[1], call->inputs[2], how);
}

static Status update_positions(KernelCall *call, Tensor **value, Combine how) {
  TRY(check_operand(*value, call->inputs[2], false));
  bool skips = strcmp(attrs_string(call->node->attrs, "bad_indices_policy"), "IGNORE") == 0;
  return scatter_nd(*value, call->inputs[1], call->inputs[2], how, skips);
}

static Status update_slice(KernelCall *call, Tensor **value, Combine how) {
  (void)how;
  TRY(check_operand(*value, call->inputs[4], false));
  SliceMasks masks = slice_masks(call->node->attrs);
  ResolvedSlice slice;
  TRY(slice_resolve_tensors(&(*value)->shape, &masks, call->inputs + 1, &slice));
  return slice_write(*value, &slice, call->inputs[4]);
}

static Status update_count(KernelCall *call, Tensor **value, Combine how) {
  (void)how;
  TRY(tensor_clone(*value, &call->outputs[0]));
  TRY(check_output_type(call, 0, "variable"));
  int64_t limit = attrs_int(call->node->attrs, "limit");
  int64_t count = tensor_index(*value, 0);
  if (count >= limit) {
    return status_error(CODE_OUT_OF_RANGE, "it has reached the limit of %lld", (long long)limit);
  }
  tensor_set_index(*value, 0, count + 1);
  return STATUS_OK;
}

/* The variable holds a generator: a counter of two words, low first, and a key. */
static Status update_generator(KernelCall *call, Tensor **value, Combine how) {
  (void)how;
  int64_t algorithm;
  TRY(read_int32(call->inputs[1], "alg", &algorithm));
  TRY(philox_check_algorithm(algorithm));
  if ((*value)->dtype != DTYPE_INT64 || (*value)->count < 3 || call->inputs[2]->count != 1) {
    return status_misshapen("a generator needs three int64 of state and a scalar delta");
  }
  TRY(tensor_create_from(DTYPE_INT64, &SHAPE(3), (*value)->data, &call->outputs[0]));
  uint64_t *words = (*value)->data;
  Philox philox = {.low = words[0], .high = words[1]};
  philox_skip(&philox, *(const uint64_t *)call->inputs[2]->data * PHILOX_BLOCKS_PER_ELEMENT);
  words[0] = philox.low;
  words[1] = philox.high;
  return STATUS_OK;
}

static const Updater updaters[] = {
    {OP_AssignAddVariableOp, update_whole, COMBINE_ADD},
    {OP_AssignSubVariableOp, update_whole, COMBINE_SUBTRACT},
    {OP_ResourceScatterUpdate, update_rows, COMBINE_ASSIGN},
    {OP_ResourceScatterAdd, update_rows, COMBINE_ADD},
    {OP_ResourceScatterSub, update_rows, COMBINE_SUBTRACT},
    {OP_ResourceScatterMul, update_rows, COMBINE_MULTIPLY},
    {OP_ResourceScatterDiv, update_rows, COMBINE_DIVIDE},
    {OP_ResourceScatterMin, update_rows, COMBINE_MINIMUM},
    {OP_ResourceScatterMax, update_rows, COMBINE_MAXIMUM},
    {OP_ResourceScatterNdUpdate, update_positions, COMBINE_ASSIGN},
    {OP_ResourceScatterNdAdd, update_positions, COMBINE_ADD},
    {OP_ResourceScatterNdSub, update_positions, COMBINE_SUBTRACT},
    {OP_ResourceScatterNdMin, update_positions, COMBINE_MINIMUM},
    {OP_ResourceScatterNdMax, update_positions, COMBINE_MAXIMUM},
    {OP_ResourceStridedSliceAssign, update_slice},
    {OP_ResourceCountUpTo, update_count},
    {OP_RngReadAndSkip, update_generator},
};

static Status prepare_update(const KernelSetup *setup, const void **out_plan) {
  const Updater *updater = updaters;
  while (updater->op != setup->node->op) {
    updater++;
  }
  *out_plan = updater;
  return STATUS_OK;
}

static Status update_locked(KernelCall *call, Variable *variable) {
  if (!variable->value) {
    return variable_uninitialized(variable->name);
  }
  if (!tensor_is_unique(variable->value)) {
    Tensor *copy;
    TRY(tensor_clone(variable->value, &copy));
    tensor_release(variable->value);
    variable->value = copy;
  }
  const Updater *updater = call->plan;
  Status status = updater->update(call, &variable->value, updater->how);
  return status ? status_prefix(status, "cannot update '%s'", variable->name) : STATUS_OK;
}

static Status run_update(KernelCall *call) {
  Variable *variable;
  TRY(input_variable(call, &variable));
  pthread_mutex_lock(&variable->lock);
  const Deadline *deadline = deadline_enter(NULL); /* An update is never left half done. */
  Status status = update_locked(call, variable);
  deadline_enter(deadline);
  pthread_mutex_unlock(&variable->lock);
  return status;
}

const Kernel variable_kernels[] = {
    {OP_VarHandleOp, run_handle, prepare_handle, KERNEL_CHECKS_ITSELF},
    {OP_ReadVariableOp, run_read, NULL, KERNEL_CHECKS_ITSELF},
    {OP_VarIsInitializedOp, run_is_initialized, NULL, KERNEL_CHECKS_ITSELF},
    {OP_VariableShape, run_shape, NULL, KERNEL_CHECKS_ITSELF},
    {OP_AssignVariableOp, run_assign, prepare_assign, KERNEL_CHECKS_ITSELF},
    {OP_DestroyResourceOp, run_destroy, NULL, KERNEL_CHECKS_ITSELF},
    {OP_AssignAddVariableOp, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_AssignSubVariableOp, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterUpdate, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterAdd, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterSub, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterMul, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterDiv, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterMin, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterMax, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterNdUpdate, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterNdAdd, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterNdSub, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterNdMin, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceScatterNdMax, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceStridedSliceAssign, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_ResourceCountUpTo, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {OP_RngReadAndSkip, run_update, prepare_update, KERNEL_CHECKS_ITSELF},
    {0},
};
