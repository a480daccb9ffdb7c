#include "executor/objects/bundle.h"

static void bundle_destroy(Object *object) {
  Bundle *bundle = (Bundle *)object;
  for (int index = 0; index < bundle->count; index++) {
    tensor_release(bundle->parts[index]);
  }
  memory_free(bundle);
}

const ObjectClass optional_class = {"filled optional", bundle_destroy};
const ObjectClass ragged_class = {"ragged tensor", bundle_destroy};
const ObjectClass sparse_part_class = {"part of a sparse tensor", bundle_destroy};

Status bundle_create(const ObjectClass *kind, Tensor *const *parts, int count,
                     Object **out_object) {
  Bundle *bundle = memory_allocate(sizeof *bundle + (size_t)count * sizeof(Tensor *));
  if (!bundle) {
    return status_out_of_memory();
  }
  object_init(&bundle->object, kind);
  bundle->count = count;
  for (int index = 0; index < count; index++) {
    bundle->parts[index] = parts ? tensor_retain(parts[index]) : NULL;
  }
  *out_object = &bundle->object;
  return STATUS_OK;
}

Bundle *bundle_at(const Tensor *variants, int64_t index, const ObjectClass *kind) {
  Object *object = tensor_object(variants, index);
  return object && object->kind == kind ? (Bundle *)object : NULL;
}
