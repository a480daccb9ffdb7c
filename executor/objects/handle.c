/* What the kernels on handles share. */
#include "executor/objects/handle.h"

#include "functions/graph/declared.h"

Status read_int32(const Tensor *tensor, const char *what, int64_t *out_value) {
  if (tensor->count != 1) {
    return status_misshapen("%s must be a scalar, but has shape %s", what,
                            shape_text(&tensor->shape).text);
  }
  *out_value = *(const int32_t *)tensor->data;
  return STATUS_OK;
}

Status check_output_type(const KernelCall *call, int output, const char *holder) {
  const Type *type = &call->types[output];
  const Tensor *tensor = call->outputs[output];
  if (tensor->dtype != type->dtype || !shape_covers(&type->shape, &tensor->shape)) {
    return status_invalid("the %s holds %s%s, but is read as %s%s", holder,
                          dtype_name(tensor->dtype), shape_text(&tensor->shape).text,
                          dtype_name(type->dtype), shape_text(&type->shape).text);
  }
  return STATUS_OK;
}

Status input_resource(const KernelCall *call, const ObjectClass *kind, Object **out_object) {
  const Tensor *handle = call->inputs[0];
  Object *object = handle->count > 0 ? tensor_object(handle, 0) : NULL;
  if (!object || object->kind != kind) {
    return status_invalid("expected a %s, but the handle holds %s%s", kind->name,
                          object ? "a " : "nothing", object ? object->kind->name : "");
  }
  *out_object = object;
  return STATUS_OK;
}

Status require_state(const KernelSetup *setup) {
  return setup->state ? STATUS_OK : status_error(CODE_FAILED_PRECONDITION, "it needs a session");
}

Status plan_shared_handle(const KernelSetup *setup, Object *object, const void **out_plan) {
  Tensor *handle;
  TRY(tensor_create_boxed(DTYPE_RESOURCE, object_retain(object), &handle));
  TRY(arena_adopt_tensor(setup->arena, handle));
  *out_plan = handle;
  return STATUS_OK;
}

Status plan_named_handle(const KernelSetup *setup, const ObjectClass *kind, ObjectFactory *create,
                         const void **out_plan) {
  const char *name;
  Object *object;
  TRY(require_state(setup));
  TRY(resource_name(setup->arena, setup->node->attrs, setup->identity, &name));
  TRY(state_obtain(setup->state, kind, name, create, name, &object));
  return plan_shared_handle(setup, object, out_plan);
}

Status output_handle(KernelCall *call, ObjectFactory *create, const void *argument) {
  if (call->plan) {
    call->outputs[0] = tensor_retain((Tensor *)call->plan);
    return STATUS_OK;
  }
  Object *object;
  TRY(create(argument, &object));
  return tensor_create_boxed(DTYPE_RESOURCE, object, &call->outputs[0]);
}
