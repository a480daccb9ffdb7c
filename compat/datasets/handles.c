/* The handle of a dataset is optional(tag, optional(arguments...)).
 *
 * An input that is a dataset made in the same function adds its own arguments in place of its
 * handle. So a whole pipeline is one flat row, whose types the optimiser can follow. */
#include "compat/datasets/dataset.h"

Value build_packed(Builder *builder, Values parts) {
  return build(builder, OP_OptionalFromValue, parts, NO_ATTRS);
}

void build_unpacked(Builder *builder, Value packed, const DType *dtypes, int count, Value *parts) {
  const Node *source = value_source(packed).node;
  if (source && source->op == OP_OptionalFromValue && source->input_count == count) {
    memmove(parts, source->inputs, (size_t)count * sizeof *parts);
    return;
  }
  Shape *shapes;
  if (!builder_check(builder, ARENA_NEW(&builder->library->arena, &shapes, count))) {
    return;
  }
  for (int i = 0; i < count; i++) {
    shapes[i] = SHAPE_UNKNOWN;
  }
  Attr any_shapes = {"output_shapes", ATTR_SHAPE, true, count, .shapes = shapes};
  const Node *node = build_node(builder, OP_OptionalGetValue, VALUES(packed),
                                ATTRS(attr_types("output_types", dtypes, count), any_shapes));
  for (int i = 0; i < count; i++) {
    parts[i] = node_output(node, i);
  }
}

enum { TAG, ARGUMENTS };

static Value handle_part(Builder *builder, Value handle, int part) {
  Value parts[2] = {0};
  build_unpacked(builder, handle, (DType[]){DTYPE_INT64, DTYPE_VARIANT}, 2, parts);
  return parts[part];
}

static bool is_spliced(const Node *maker, int input) {
  return input < dataset_input_count(maker) &&
         dataset_kind(value_source(maker->inputs[input]).node->op);
}

Value build_dataset_handle(Builder *builder, const Node *maker, const Value *inputs) {
  Arena *arena = &builder->library->arena;
  ARRAY_OF(Value) row = {0};
  for (int i = 0; i < maker->input_count && !builder_failed(builder); i++) {
    Values added = is_spliced(maker, i)
                       ? node_inputs(handle_part(builder, inputs[i], ARGUMENTS).node)
                       : (Values){&inputs[i], 1};
    for (int k = 0; k < added.count; k++) {
      builder_check(builder, row.count < MOST_VARIABLES
                                 ? ARRAY_PUSH(arena, &row, added.items[k])
                                 : status_invalid("its dataset has too many arguments"));
    }
  }
  if (dataset_kind(maker->op)->create) {
    Value created = dataset_kind(maker->op)->create(builder, inputs + dataset_input_count(maker));
    builder_check(builder, ARRAY_PUSH(arena, &row, created));
  }
  Value tag = build_int64(builder, node_tag(maker));
  return build_packed(builder, VALUES(tag, build_packed(builder, (Values){row.items, row.count})));
}

static Status list_dtypes(Arena *arena, const Dataset *dataset, DTypeList *dtypes) {
  const Node *node = dataset->node;
  for (int i = 0; i < node->input_count; i++) {
    TRY(is_spliced(node, i) ? list_dtypes(arena, dataset->parts.items[i], dtypes)
                            : ARRAY_PUSH(arena, dtypes, value_dtype(node->inputs[i])));
  }
  return dataset->kind->create ? ARRAY_PUSH(arena, dtypes, DTYPE_RESOURCE) : STATUS_OK;
}

/* Returns the rest of the row. */
static const Value *take_arguments(Flow *flow, Dataset *dataset, const Value *row) {
  const Node *node = dataset->node;
  for (int i = 0; i < dataset->input_count; i++) {
    if (is_spliced(node, i)) {
      row = take_arguments(flow, dataset->parts.items[i], row);
    } else {
      dataset_bind(flow, dataset->parts.items[i], *row++);
    }
  }
  int count = node->input_count - dataset->input_count + (dataset->kind->create != NULL);
  memcpy(dataset->arguments, row, (size_t)count * sizeof *row);
  return row + count;
}

void dataset_bind(Flow *flow, Dataset *dataset, Value handle) {
  if (dataset->kind == &choice_kind) {
    dataset->arguments[0] = handle;
    return;
  }
  Builder *builder = flow->builder;
  DTypeList dtypes = {0};
  builder_check(builder, list_dtypes(flow->scratch, dataset, &dtypes));
  Value *row = builder_new_values(builder, dtypes.count);
  if (row) {
    build_unpacked(builder, handle_part(builder, handle, ARGUMENTS), dtypes.items, dtypes.count,
                   row);
    take_arguments(flow, dataset, row);
  }
}

void dataset_dispatch(Flow *flow, Dataset *const *options, int count, Value handle,
                      OptionVisitor *visit, void *context) {
  Value tag = handle_part(flow->builder, handle, TAG);
  Value is_known = flow_bool(flow, false);
  for (int i = 0; i < count; i++) {
    Value is_it =
        flow_binary(flow, OP_Equal, tag, build_int64(flow->builder, node_tag(options[i]->node)));
    is_known = flow_binary(flow, OP_LogicalOr, is_known, is_it);
    FlowBranch branch;
    flow_if(flow, &branch, is_it);
    dataset_bind(flow, options[i], handle);
    visit(flow, options[i], context);
    flow_end_if(flow, &branch);
  }
  flow_require(flow, is_known, "the iterator was initialized inside a function of another step");
}
