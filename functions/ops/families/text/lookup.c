/* Shape rules of look-up tables. The table itself checks the keys and the values that it is given.
 */
#include "functions/ops/families/state/list_shapes.h"
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

static Status check_dense_table(const Inference *inference, Shape *out_key) {
  Attrs attrs = inference->node->attrs;
  int64_t buckets = attrs_int(attrs, "initial_num_buckets");
  float load = attrs_float(attrs, "max_load_factor");
  if (buckets < 1 || (buckets & (buckets - 1)) || !(load > 0 && load < 1)) {
    return status_invalid(
        "initial_num_buckets must be a power of two, and max_load_factor between 0 and 1");
  }
  TRY(status_prefix(shape_merge(input_shape(inference, 0), input_shape(inference, 1), out_key),
                    "the empty key and the deleted key"));
  return out_key->rank > 1 || shape_count(out_key) == 0
             ? status_invalid("a key must be a scalar or a vector, not %s",
                              shape_text(out_key).text)
             : STATUS_OK;
}

Status infer_table(Inference *inference) {
  Attrs attrs = inference->node->attrs;
  const Attr *value_shape = attrs_find(attrs, "value_shape");
  Type items[] = {
      type_scalar(attrs_type(attrs, "key_dtype")),
      type_of(attrs_type(attrs, "value_dtype"), value_shape ? value_shape->shape : &SHAPE_SCALAR)};
  if (items[0].dtype != DTYPE_STRING && !dtype_is_integer(items[0].dtype)) {
    return status_invalid("a table's keys must be integers or strings, not %s",
                          dtype_name(items[0].dtype));
  }
  if (shape_count(&items[1].shape) == UNKNOWN || items[1].shape.rank > 1) {
    return status_invalid("value_shape must be that of a scalar or a vector, not %s",
                          shape_text(&items[1].shape).text);
  }
  TRY(inference->node->input_count > 0 ? check_dense_table(inference, &items[0].shape) : STATUS_OK);
  return infer_handle(inference, 0, (Contents){CONTENTS_TABLE, false, COUNT_OF(items), items});
}

Status infer_table_find(Inference *inference) {
  const Contents *table = input_type(inference, 0)->contents;
  const Shape *keys = input_shape(inference, 1);
  if (!table || table->kind != CONTENTS_TABLE || table->items[0].shape.rank == UNKNOWN ||
      keys->rank < table->items[0].shape.rank) {
    return STATUS_OK;
  }
  Shape *values = &inference->outputs[0].shape;
  *values = *keys;
  values->rank -= table->items[0].shape.rank;
  return shape_extend(values, &table->items[1].shape, 0, table->items[1].shape.rank);
}

Status infer_table_from_file(Inference *inference) {
  if (strlen(attrs_string(inference->node->attrs, "delimiter")) != 1) {
    return status_invalid("the delimiter must be one character");
  }
  return input_require_rank(inference, 1, 0);
}
