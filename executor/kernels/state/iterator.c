/* Iterators. One only keeps the handle of a dataset and a place in it, since the code that advances
 * it is part of each program that does; see compat/datasets/ends.c. */
#include <pthread.h>
#include <time.h>

#include "executor/objects/handle.h"

typedef struct {
  Object object;
  pthread_mutex_t lock;     /* Guards the next three. */
  const struct Run *holder; /* The run that has taken the place, or NULL. */
  Tensor *dataset;          /* NULL until it is initialized. */
  Tensor *place;            /* NULL while it is taken, and if it never came back. */
  char name[];
} Iterator;

typedef struct {
  Object object;
  Iterator *iterator; /* A reference, or NULL once it has been returned. */
} Lease;

static void iterator_destroy(Object *object) {
  Iterator *iterator = (Iterator *)object;
  tensor_release(iterator->dataset);
  tensor_release(iterator->place);
  pthread_mutex_destroy(&iterator->lock);
  memory_free(iterator);
}

/* Takes over `place`, which may be NULL. */
static void end_lease(Lease *lease, Tensor *place) {
  Iterator *iterator = lease->iterator;
  if (iterator) {
    pthread_mutex_lock(&iterator->lock);
    iterator->holder = NULL;
    iterator->place = place;
    pthread_mutex_unlock(&iterator->lock);
    lease->iterator = NULL;
    object_release(&iterator->object);
  }
}

static void lease_destroy(Object *object) {
  end_lease((Lease *)object, NULL);
  memory_free(object);
}

static const ObjectClass iterator_class = {"dataset iterator", iterator_destroy};
static const ObjectClass lease_class = {"lease", lease_destroy};

static Status iterator_create(const void *name, Object **out_object) {
  size_t size = strlen(name) + 1;
  Iterator *iterator = memory_allocate_zeroed(1, sizeof *iterator + size);
  if (!iterator) {
    return status_out_of_memory();
  }
  object_init(&iterator->object, &iterator_class);
  pthread_mutex_init(&iterator->lock, NULL);
  memcpy(iterator->name, name, size);
  *out_object = &iterator->object;
  return STATUS_OK;
}

static Status prepare_shared(const KernelSetup *setup, const void **out_plan) {
  return plan_named_handle(setup, &iterator_class, iterator_create, out_plan);
}

static Status run_handle(KernelCall *call) {
  TRY(output_handle(call, iterator_create, ""));
  bool has_deleter = call->node->output_count > 1;
  return has_deleter ? tensor_create_boxed(DTYPE_VARIANT, NULL, &call->outputs[1]) : STATUS_OK;
}

/* Locks the iterator in the last input, once no other run has its place. */
static Status lock_iterator(const KernelCall *call, Iterator **out_iterator) {
  KernelCall last = {.inputs = call->inputs + call->node->input_count - 1};
  TRY(input_resource(&last, &iterator_class, (Object **)out_iterator));
  Iterator *iterator = *out_iterator;
  for (;;) {
    pthread_mutex_lock(&iterator->lock);
    const struct Run *holder = iterator->holder;
    if (!holder) {
      return STATUS_OK;
    }
    pthread_mutex_unlock(&iterator->lock);
    TRY(holder == call->run ? status_invalid("the iterator is used by its own dataset")
                            : kernel_poll(call));
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
  }
}

static Status run_make(KernelCall *call) {
  Iterator *iterator;
  TRY(lock_iterator(call, &iterator));
  Status status = STATUS_OK;
  if (call->node->op == OP_MakeIterator || !iterator->dataset) {
    tensor_release(iterator->dataset);
    tensor_release(iterator->place);
    iterator->dataset = tensor_retain(call->inputs[0]);
    iterator->place = NULL;
    status = tensor_create_boxed(DTYPE_VARIANT, NULL, &iterator->place);
  }
  pthread_mutex_unlock(&iterator->lock);
  return status;
}

static Status run_is_fresh(KernelCall *call) {
  Iterator *iterator;
  TRY(lock_iterator(call, &iterator));
  bool is_fresh = !iterator->dataset;
  pthread_mutex_unlock(&iterator->lock);
  return tensor_create_scalar(DTYPE_BOOL, is_fresh, &call->outputs[0]);
}

static Status take_locked(KernelCall *call, Iterator *iterator, Lease *lease) {
  if (!iterator->place) {
    return status_error(CODE_FAILED_PRECONDITION,
                        iterator->dataset
                            ? "the iterator lost its place when a step failed; initialize it again"
                            : "the iterator has not been initialized; run its initializer first");
  }
  lease->iterator = (Iterator *)object_retain(&iterator->object);
  call->outputs[1] = tensor_retain(iterator->dataset);
  call->outputs[2] = iterator->place;
  iterator->place = NULL;
  iterator->holder = call->run;
  return STATUS_OK;
}

static Status run_take(KernelCall *call) {
  Lease *lease;
  TRY(HEAP_NEW(&lease, 1));
  object_init(&lease->object, &lease_class);
  TRY(tensor_create_boxed(DTYPE_RESOURCE, &lease->object, &call->outputs[0]));
  Iterator *iterator;
  TRY(lock_iterator(call, &iterator));
  Status status = take_locked(call, iterator, lease);
  pthread_mutex_unlock(&iterator->lock);
  return status;
}

static Status run_return(KernelCall *call) {
  Object *lease;
  TRY(input_resource(call, &lease_class, &lease));
  end_lease((Lease *)lease, tensor_retain(call->inputs[1]));
  bool has_element = tensor_get_integer(call->inputs[2], 0);
  return has_element ? STATUS_OK : status_error(CODE_OUT_OF_RANGE, "End of sequence");
}

static Status run_to_string(KernelCall *call) {
  Object *iterator;
  TRY(input_resource(call, &iterator_class, &iterator));
  return tensor_create_string(bytes_of_string(((Iterator *)iterator)->name), &call->outputs[0]);
}

static Status run_from_string(KernelCall *call) {
  const Tensor *name = call->inputs[0];
  Object *iterator = name->count == 1 ? state_find(call->state, &iterator_class,
                                                   string_bytes(tensor_object(name, 0)).data)
                                      : NULL;
  if (!iterator) {
    return status_error(CODE_NOT_FOUND, "the string is the handle of no iterator of this session");
  }
  return tensor_create_boxed(DTYPE_RESOURCE, object_retain(iterator), &call->outputs[0]);
}

const Kernel iterator_kernels[] = {
    {OP_Iterator, run_handle, prepare_shared},
    {OP_IteratorV2, run_handle, prepare_shared},
    {OP_AnonymousIterator, run_handle},
    {OP_AnonymousIteratorV2, run_handle},
    {OP_AnonymousIteratorV3, run_handle},
    {OP_MakeIterator, run_make},
    {OP_IteratorStartOnce, run_make},
    {OP_IteratorIsFresh, run_is_fresh},
    {OP_IteratorTake, run_take},
    {OP_IteratorReturn, run_return},
    {OP_IteratorToStringHandle, run_to_string},
    {OP_IteratorFromStringHandle, run_from_string},
    {OP_IteratorFromStringHandleV2, run_from_string},
    {0},
};
