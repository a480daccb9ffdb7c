/* Where values come from, and what can be asked of them. */
#include "api/builder/graph_builder.h"
#include "compat/import.h"

Status type_from_caller(int dtype, int rank, const int64_t *sizes, Type *out_type) {
  if (dtype_size((DType)dtype) == 0) {
    return status_invalid("there is no type number %d", dtype);
  }
  *out_type = (Type){.dtype = (DType)dtype};
  return shape_from_caller(rank, sizes, &out_type->shape);
}

whorl_value whorl_placeholder(whorl_graph *graph, const char *name, int32_t type, int32_t rank,
                              const int64_t *sizes) {
  GraphBuilder *builder = builder_of(graph);
  Type declared;
  if (!builder || !graph_builder_check(graph, scope_require(builder, SCOPE_TOP, __func__)) ||
      !graph_builder_check(graph, type_from_caller(type, rank, sizes, &declared))) {
    return 0;
  }
  return emit(graph, &(NodePlan){.op = "Placeholder",
                                 .name = name,
                                 .attrs = ATTRS(attr_type("dtype", declared.dtype),
                                                attr_shape("shape", &declared.shape))});
}

/* Takes over `tensor`, which `status` says whether there is. */
static whorl_value adopt_constant(whorl_graph *graph, Status status, Tensor *tensor) {
  if (!graph_builder_check(graph, status)) {
    return 0;
  }
  whorl_value value =
      compute(graph, OP_Const, NO_HANDLES,
              ATTRS(attr_tensor("value", tensor), attr_type("dtype", tensor->dtype)));
  tensor_release(tensor);
  return value;
}

whorl_value whorl_constant(whorl_graph *graph, const whorl_tensor *tensor) {
  whorl_tensor *copy;
  Status status = (Status)whorl_tensor_copy(tensor, &copy);
  return adopt_constant(graph, status, internal_tensor(copy));
}

whorl_value whorl_literal(whorl_graph *graph, int32_t type, const char *literal) {
  whorl_tensor *tensor;
  Status status = (Status)whorl_tensor_parse(type, literal, &tensor);
  return adopt_constant(graph, status, internal_tensor(tensor));
}

whorl_value string_constant(whorl_graph *graph, const char *text) {
  Tensor *tensor = NULL;
  Status status = tensor_create_string(bytes_of_string(text ? text : ""), &tensor);
  return adopt_constant(graph, status, tensor);
}

static Status make_scalar(DType dtype, double value, Tensor **out_tensor) {
  if (dtype_size(dtype) == 0 || dtype_is_boxed(dtype)) {
    return status_invalid("a scalar constant must be a number or a bool, not %s",
                          dtype_name(dtype));
  }
  TRY(tensor_create_scalar(dtype, value, out_tensor));
  if (dtype_is_integer(dtype) && tensor_get_real(*out_tensor, 0) != value) {
    tensor_release(*out_tensor);
    return status_invalid("%g is not a value of type %s", value, dtype_name(dtype));
  }
  return STATUS_OK;
}

whorl_value whorl_scalar(whorl_graph *graph, int32_t type, double value) {
  Tensor *tensor = NULL;
  Environment environment = environment_enter();
  Status status = make_scalar((DType)type, value, &tensor);
  environment_leave(&environment);
  return adopt_constant(graph, status, tensor);
}

whorl_value whorl_scalar_like(whorl_graph *graph, whorl_value like, double value) {
  GraphBuilder *builder = builder_of(graph);
  if (!builder || !graph_builder_check(graph, require_tensors(builder, HANDLES(like)))) {
    return 0;
  }
  return whorl_scalar(graph, whorl_value_type(graph, like), value);
}

whorl_value whorl_integer(whorl_graph *graph, int32_t value) {
  return whorl_scalar(graph, WHORL_INT32, value);
}

static Status make_vector(const int64_t *values, int count, Tensor **out_tensor) {
  if (count < 0 || count > MAX_RANK || (count > 0 && !values)) {
    return status_invalid("an array of %d sizes or axes is NULL, or cannot be that long", count);
  }
  int32_t narrow[MAX_RANK];
  for (int i = 0; i < count; i++) {
    if (values[i] < INT32_MIN || values[i] > INT32_MAX) {
      return status_invalid("%lld is too large for a size or an axis", (long long)values[i]);
    }
    narrow[i] = (int32_t)values[i];
  }
  return tensor_create_from(DTYPE_INT32, &SHAPE(count), narrow, out_tensor);
}

whorl_value integer_vector(whorl_graph *graph, const int64_t *values, int count) {
  Tensor *tensor = NULL;
  Status status = make_vector(values, count, &tensor);
  return adopt_constant(graph, status, tensor);
}

whorl_value as_scalar(whorl_graph *graph, whorl_value value, DType dtype, const char *role) {
  GraphBuilder *builder = builder_of(graph);
  whorl_value tensor = tensor_of(graph, value);
  if (!builder_of(graph) ||
      !graph_builder_check(graph, require_tensors(builder, HANDLES(tensor)))) {
    return 0;
  }
  const Type *type = handle_type(builder, tensor);
  bool may_have_one = true;
  for (int axis = 0; axis < type->shape.rank; axis++) {
    may_have_one &= type->shape.dims[axis] == 1 || type->shape.dims[axis] == UNKNOWN;
  }
  if (type->dtype != dtype || !may_have_one) {
    graph_builder_check(graph,
                        status_invalid("%s must be one %s, but %s is %s", role, dtype_name(dtype),
                                       handle_text(builder, value), type_text(builder, type)));
    return 0;
  }
  return type->shape.rank == 0 ? tensor : whorl_reshape(graph, tensor, 0, NULL);
}

static Status pick_output(GraphBuilder *builder, const Made *made, int index,
                          whorl_value *out_value) {
  if (index < 0 || (index > 0 && index >= made->output_count)) {
    return status_error(CODE_OUT_OF_RANGE, "%s has %d outputs, so none is number %d",
                        handle_text(builder, made->first), made->output_count, index);
  }
  *out_value = made->first + index;
  return STATUS_OK;
}

whorl_value whorl_output(whorl_graph *graph, whorl_value value, int32_t index) {
  GraphBuilder *builder = builder_of(graph);
  whorl_value output = 0;
  if (builder && graph_builder_check(graph, require_usable(builder, HANDLES(value)))) {
    graph_builder_check(graph, pick_output(builder, slot_of(builder, value)->made, index, &output));
  }
  return output;
}

int32_t whorl_output_count(const whorl_graph *graph, whorl_value value) {
  const Slot *slot = graph ? slot_of(graph->builder, value) : NULL;
  return slot ? slot->made->output_count : 0;
}

static Status adopt_node(GraphBuilder *builder, GraphNode *node, Made **out_made) {
  Inferred inferred;
  Environment environment = environment_enter();
  Status status = graph_types_of_node(builder->graph_types, node, &inferred);
  environment_leave(&environment);
  TRY(status);
  TRY(ARENA_NEW(&builder->arena, out_made, 1));
  **out_made = (Made){.node = node, .name = node->name, .scope = &builder->top, .part = EVERY_PART};
  return add_slots(builder, *out_made, &inferred);
}

static Status find(whorl_graph *graph, const char *given_name, whorl_value *out_value) {
  GraphBuilder *builder = graph->builder;
  TRY(require_argument(given_name, "the name"));
  const char *name = resolve_output(graph, given_name);
  TensorName parts = tensor_name_parse(name);
  GraphNode *node = graph_find_node(&builder->graph->body, parts.node);
  if (!node) {
    /* Import knows best what was meant. */
    Type type;
    TRY(graph_declared_type(builder->graph, name, &type));
    return status_error(CODE_NOT_FOUND, "the graph has no node '%s'", name);
  }
  Made *made = table_get(&builder->top_nodes, parts.node);
  if (!made) {
    TRY(adopt_node(builder, node, &made));
  }
  return pick_output(builder, made, parts.index, out_value);
}

whorl_value whorl_find(whorl_graph *graph, const char *name) {
  whorl_value value = 0;
  if (builder_of(graph)) {
    graph_builder_check(graph, find(graph, name, &value));
  }
  return value;
}

whorl_value whorl_name(whorl_graph *graph, whorl_value value, const char *name) {
  const Slot *slot = slot_of(builder_of(graph), value);
  if (slot && !slot->inferred.node) {
    return whorl_group(graph, name, &value, 1);
  }
  return emit(
      graph,
      &(NodePlan){.op = "Identity", .name = name, .inputs = HANDLES(tensor_of(graph, value))});
}

const char *whorl_value_name(whorl_graph *graph, whorl_value value) {
  /* Threads that run a finished graph may ask at once, so success changes nothing. */
  const Slot *slot = graph && !graph->status ? slot_of(graph->builder, value) : NULL;
  if (slot && slot->made->scope->kind == SCOPE_TOP) {
    return slot->reference;
  }
  GraphBuilder *builder = builder_of(graph);
  if (builder && graph_builder_check(graph, require_usable(builder, HANDLES(value)))) {
    graph_builder_check(graph, status_invalid("%s is not at the top level, so no step can name it",
                                              handle_text(builder, value)));
  }
  return "";
}

static Status relax(GraphBuilder *builder, whorl_value value, int rank, const int64_t *sizes,
                    whorl_value *out_value) {
  TRY(require_tensors(builder, HANDLES(value)));
  Type type = *handle_type(builder, value);
  Shape shape;
  TRY(shape_from_caller(rank, sizes, &shape));
  if (!shape_covers(&shape, &type.shape)) {
    return status_invalid("%s is %s, which the shape %s does not cover",
                          handle_text(builder, value), type_text(builder, &type),
                          shape_text(&shape).text);
  }
  type.shape = shape;
  const Node *opaque;
  TRY(add_node(builder, &(NodePlan){.op = "Identity", .inputs = {&value, 1}}, out_value));
  TRY(graph_types_opaque(builder->graph_types, &type, 1, &opaque));
  TRY(graph_types_link(builder->graph_types, opaque, VALUES(slot_of(builder, value)->inferred)));
  builder->slots.items[*out_value - builder->tag].inferred = node_output(opaque, 0);
  return STATUS_OK;
}

whorl_value whorl_relax_shape(whorl_graph *graph, whorl_value value, int32_t rank,
                              const int64_t *sizes) {
  whorl_value tensor = tensor_of(graph, value);
  GraphBuilder *builder = builder_of(graph);
  whorl_value relaxed = 0;
  return builder && graph_builder_check(graph, relax(builder, tensor, rank, sizes, &relaxed))
             ? relaxed
             : 0;
}

const Type *variable_type(const GraphBuilder *builder, whorl_value value) {
  const Type *type = handle_type(builder, value);
  bool is_variable = type->contents && type->contents->kind == CONTENTS_VARIABLE;
  return is_variable ? type_item(type) : NULL;
}

static const Type *content_type(const whorl_graph *graph, whorl_value value) {
  const GraphBuilder *builder = graph ? graph->builder : NULL;
  const Type *held = variable_type(builder, value);
  return held ? held : handle_type(builder, value);
}

int32_t whorl_value_type(const whorl_graph *graph, whorl_value value) {
  return (int32_t)content_type(graph, value)->dtype;
}

int32_t whorl_value_rank(const whorl_graph *graph, whorl_value value) {
  return content_type(graph, value)->shape.rank;
}

int64_t whorl_value_size(const whorl_graph *graph, whorl_value value, int32_t axis) {
  return shape_dim(&content_type(graph, value)->shape, axis);
}
