/* Counted objects, and the simplest kind of them: strings. */
#include "functions/support/object.h"

#include <string.h>

#include "functions/support/limits.h"
#include "functions/support/pool.h"

typedef struct {
  Object object;
  size_t size;
  char text[];
} String;

/* Destroying a list of lists queues its elements here, so that no depth can overflow the stack. */
static _Thread_local Object *doomed;
static _Thread_local bool is_destroying;

void object_init(Object *object, const ObjectClass *kind) {
  atomic_init(&object->references, 1);
  object->kind = kind;
}

Object *object_retain(Object *object) {
  if (object) {
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
  }
  return object;
}

void object_release(Object *object) {
  if (!object || atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) > 1) {
    return;
  }
  object->next_doomed = doomed;
  doomed = object;
  if (is_destroying) {
    return;
  }
  is_destroying = true;
  while (doomed) {
    Object *next = doomed;
    doomed = next->next_doomed;
    next->kind->destroy(next);
  }
  is_destroying = false;
}

static void destroy_string(Object *string) {
  pool_refund(sizeof(String) + ((String *)string)->size);
  memory_free(string);
}

static const ObjectClass string_class = {"string", destroy_string};

Status string_create(Bytes bytes, Object **out_string) {
  if (bytes.size > (size_t)MAX_TENSOR_BYTES) {
    return status_out_of_memory();
  }
  TRY(pool_charge(sizeof(String) + bytes.size));
  String *string = memory_allocate(sizeof *string + bytes.size + 1);
  if (!string) {
    pool_refund(sizeof(String) + bytes.size);
    return status_out_of_memory();
  }
  object_init(&string->object, &string_class);
  string->size = bytes.size;
  if (bytes.size > 0) {
    memcpy(string->text, bytes.data, bytes.size);
  }
  string->text[bytes.size] = '\0';
  *out_string = &string->object;
  return STATUS_OK;
}

Bytes string_bytes(const Object *string) {
  const String *self = (const String *)string;
  return self ? (Bytes){self->text, self->size} : (Bytes){"", 0};
}
