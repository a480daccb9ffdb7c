/* A variable holds a counted tensor behind a lock. A read takes a reference, so it is a snapshot
 * that costs no copy. */
#include "executor/objects/variable.h"

#include <string.h>

static void variable_destroy(Object *object) {
  Variable *variable = (Variable *)object;
  tensor_release(variable->value);
  pthread_mutex_destroy(&variable->lock);
  memory_free(variable);
}

const ObjectClass variable_class = {"variable", variable_destroy};

Status variable_create(const void *name, Object **out_object) {
  size_t size = strlen(name) + 1;
  Variable *variable = memory_allocate_zeroed(1, sizeof *variable + size);
  if (!variable) {
    return status_out_of_memory();
  }
  object_init(&variable->object, &variable_class);
  pthread_mutex_init(&variable->lock, NULL);
  memcpy(variable->name, name, size);
  *out_object = &variable->object;
  return STATUS_OK;
}

Status variable_uninitialized(const char *name) {
  return status_error(CODE_FAILED_PRECONDITION,
                      "variable '%s' is uninitialized: run its initializer or restore a checkpoint "
                      "first",
                      name);
}

Tensor *variable_snapshot(Variable *variable) {
  pthread_mutex_lock(&variable->lock);
  Tensor *value = variable->value ? tensor_retain(variable->value) : NULL;
  pthread_mutex_unlock(&variable->lock);
  return value;
}

Status variable_keepable(Tensor *value, Tensor **out_kept) {
  const Tensor *owner = value->base ? value->base : value;
  if (owner->borrowed || tensor_byte_size(owner) > 2 * tensor_byte_size(value)) {
    return tensor_clone(value, out_kept);
  }
  *out_kept = tensor_retain(value);
  return STATUS_OK;
}

void variable_replace(Variable *variable, Tensor *value) {
  pthread_mutex_lock(&variable->lock);
  Tensor *old = variable->value;
  variable->value = value;
  pthread_mutex_unlock(&variable->lock);
  tensor_release(old);
}

Status variable_read(State *state, const char *name, Tensor **out_value) {
  Variable *variable = (Variable *)state_find(state, &variable_class, name);
  *out_value = variable ? variable_snapshot(variable) : NULL;
  return *out_value ? STATUS_OK : variable_uninitialized(name);
}

Status variable_assign(State *state, const char *name, Tensor *value) {
  Object *variable;
  TRY(state_obtain(state, &variable_class, name, variable_create, name, &variable));
  Tensor *kept;
  TRY(variable_keepable(value, &kept));
  variable_replace((Variable *)variable, kept);
  return STATUS_OK;
}

typedef struct {
  VariableVisitor *visit;
  void *context;
} Visit;

static Status visit_variable(void *context, const char *name, Object *object) {
  const Visit *visit = context;
  Tensor *value = variable_snapshot((Variable *)object);
  Status status = value ? visit->visit(visit->context, name, value) : STATUS_OK;
  tensor_release(value);
  return status;
}

Status variables_visit(State *state, VariableVisitor *visit, void *context) {
  return state_visit(state, &variable_class, visit_variable, &(Visit){visit, context});
}
