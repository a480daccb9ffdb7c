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

Status shared_object_name(const KernelSetup *setup, const char **out_name) {
  TRY(require_state(setup));
  return resource_name(setup->arena, setup->node->attrs, setup->identity, out_name);
}

Status prepare_shared_handle(const KernelSetup *setup, const ObjectClass *kind, const char *name,
                             ObjectFactory *create, const void *argument, const void **out_plan) {
  Object *object;
  TRY(state_obtain(setup->state, kind, name, create, argument, &object));
  Tensor *handle;
  TRY(tensor_create_boxed(DTYPE_RESOURCE, object_retain(object), &handle));
  TRY(arena_adopt_tensor(setup->arena, handle));
  *out_plan = handle;
  return STATUS_OK;
}

Status run_shared_handle(KernelCall *call) {
  call->outputs[0] = tensor_retain((Tensor *)call->plan);
  return STATUS_OK;
}
