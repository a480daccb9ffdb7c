#include "functions/build/list_shorthands.h"

Type list_type(Builder *builder, const Type *element) {
  Type type = type_scalar(DTYPE_VARIANT);
  Contents contents = {CONTENTS_LIST, .count = 1, .items = element};
  builder_check(builder, type_holding(&builder->library->arena, DTYPE_VARIANT, contents, &type));
  return type;
}

Value build_empty_list(Builder *builder, const Type *element) {
  Value element_shape = build_partial_shape(builder, &element->shape);
  return build(builder, OP_EmptyTensorList, VALUES(element_shape, build_int32(builder, -1)),
               ATTRS(attr_type("element_dtype", element->dtype)));
}

Value build_list_item(Builder *builder, Value list, Value index, Value shape, DType dtype) {
  return build(builder, OP_TensorListGetItem, VALUES(list, index, shape),
               ATTRS(attr_type("element_dtype", dtype)));
}

Value build_list_stack(Builder *builder, Value list, const Type *element) {
  return build(builder, OP_TensorListStack,
               VALUES(list, build_partial_shape(builder, &element->shape)),
               ATTRS(attr_type("element_dtype", element->dtype)));
}
