#include "functions/build/undef.h"

#include "functions/build/shorthands.h"

Value build_undef(Builder *builder, const Type *type) {
  Value absent = build(builder, OP_Absent, NO_VALUES, ATTRS(attr_type("dtype", type->dtype)));
  if (absent.node && type->contents && type->shape.rank <= 0) {
    /* An empty handle holds nothing that could contradict this. */
    absent.node->types[0].contents = type->contents;
  }
  if (type->shape.rank <= 0) {
    return absent;
  }
  int64_t dims[MAX_RANK];
  for (int axis = 0; axis < type->shape.rank; axis++) {
    dims[axis] = type->shape.dims[axis] == UNKNOWN ? 0 : type->shape.dims[axis];
  }
  Value shape = build_vector(builder, DTYPE_INT64, dims, type->shape.rank);
  return build_binary(builder, OP_Fill, shape, absent);
}

bool value_is_undef(Value value) {
  /* Bounded, since a chain of identities may be as long as the graph. */
  enum { MOST_STEPS = 8 };
  const Node *node = value.node;
  for (int step = 0; node && step < MOST_STEPS; step++) {
    if (node->op != OP_Identity && node->op != OP_Fill) {
      return node->op == OP_Absent;
    }
    node = node->inputs[node->input_count - 1].node;
  }
  return false;
}
