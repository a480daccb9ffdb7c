/* whorl_op, and the attributes and controls that wait for it. */
#include "api/builder/graph_builder.h"

static Status push_attr(GraphBuilder *builder, Attr attr) {
  TRY(require_argument(attr.name, "an attribute's name"));
  TRY(attr_copy(&builder->arena, &attr, &attr));
  return ARRAY_PUSH(&builder->arena, &builder->next_attrs, attr);
}

/* `status` says whether `attr` could be made. */
static void set_attr(whorl_graph *graph, Status status, Attr attr) {
  GraphBuilder *builder = builder_of(graph);
  if (graph_builder_check(graph, status) && builder) {
    graph_builder_check(graph, push_attr(builder, attr));
  }
}

void whorl_attr_int(whorl_graph *graph, const char *name, int64_t value) {
  set_attr(graph, STATUS_OK, attr_int(name, value));
}

void whorl_attr_float(whorl_graph *graph, const char *name, double value) {
  Environment environment = environment_enter();
  set_attr(graph, STATUS_OK, attr_float(name, (float)value));
  environment_leave(&environment);
}

void whorl_attr_bool(whorl_graph *graph, const char *name, int32_t value) {
  set_attr(graph, STATUS_OK, attr_bool(name, value != 0));
}

void whorl_attr_type(whorl_graph *graph, const char *name, int32_t type) {
  Type checked;
  set_attr(graph, type_from_caller(type, 0, NULL, &checked), attr_type(name, (DType)type));
}

void whorl_attr_string(whorl_graph *graph, const char *name, const char *value) {
  set_attr(graph, require_argument(value, "the string"), attr_string(name, value ? value : ""));
}

void whorl_attr_shape(whorl_graph *graph, const char *name, int32_t rank, const int64_t *sizes) {
  Shape shape = SHAPE_UNKNOWN;
  Status status = shape_from_caller(rank, sizes, &shape);
  set_attr(graph, status, attr_shape(name, &shape));
}

void whorl_attr_tensor(whorl_graph *graph, const char *name, const whorl_tensor *value) {
  whorl_tensor *copy;
  Status status = (Status)whorl_tensor_copy(value, &copy);
  set_attr(graph, status, attr_tensor(name, internal_tensor(copy)));
  whorl_tensor_free(copy);
}

void whorl_attr_function(whorl_graph *graph, const char *name, const char *function) {
  set_attr(graph, require_argument(function, "the function's name"),
           attr_function(name, &(FunctionReference){function}));
}

static Status require_items(const void *items, int count) {
  if (count < 0 || (count > 0 && !items)) {
    return status_invalid("a list of %d items is NULL, or cannot be that long", count);
  }
  return STATUS_OK;
}

void whorl_attr_ints(whorl_graph *graph, const char *name, const int64_t *values, int32_t count) {
  set_attr(graph, require_items(values, count), attr_ints(name, values, count));
}

/* The bytes that stand for an attribute's value in a list of its kind. */
static Bytes as_list_item(const Attr *attr) {
  switch (attr->kind) {
  case ATTR_INT:
    return KEY_OF(attr->integer);
  case ATTR_FLOAT:
    return KEY_OF(attr->real);
  case ATTR_BOOL:
    return KEY_OF(attr->flag);
  case ATTR_TYPE:
    return KEY_OF(attr->dtype);
  case ATTR_STRING:
    return KEY_OF(attr->string);
  case ATTR_SHAPE:
    return KEY_OF(*attr->shape);
  case ATTR_FUNCTION:
    return KEY_OF(*attr->function);
  default:
    return KEY_OF(attr->tensor);
  }
}

static Status append_item(GraphBuilder *builder, Attr *list, const Attr *item) {
  if (list->kind != ATTR_NONE && list->kind != item->kind) {
    return status_invalid("the list '%s' cannot hold both %s and %s", list->name,
                          attr_kind_name(list->kind, false), attr_kind_name(item->kind, false));
  }
  Bytes bytes = as_list_item(item);
  char *items;
  TRY(arena_new(&builder->arena, &items, (size_t)list->count + 1, bytes.size));
  if (list->count > 0) {
    memcpy(items, list->integers, (size_t)list->count * bytes.size);
  }
  memcpy(items + (size_t)list->count * bytes.size, bytes.data, bytes.size);
  list->integers = (const void *)items; /* The pointers to each kind of list share their place. */
  list->kind = item->kind;
  list->count++;
  return STATUS_OK;
}

static Status gather_list(GraphBuilder *builder, const char *name) {
  TRY(require_argument(name, "an attribute's name"));
  Attr list = {.name = name, .is_list = true};
  int kept = 0;
  for (int i = 0; i < builder->next_attrs.count; i++) {
    Attr attr = builder->next_attrs.items[i];
    if (strcmp(attr.name, name) != 0) {
      builder->next_attrs.items[kept++] = attr;
    } else if (attr.is_list) {
      list = attr;
    } else {
      TRY(append_item(builder, &list, &attr));
    }
  }
  builder->next_attrs.count = kept;
  return push_attr(builder, list);
}

void whorl_attr_list(whorl_graph *graph, const char *name) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, gather_list(builder, name));
  }
}

void whorl_op_after(whorl_graph *graph, whorl_value value) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, ARRAY_PUSH(&builder->arena, &builder->next_controls, value));
  }
}

static Status check_plan(const GraphBuilder *builder, const NodePlan *plan) {
  TRY(require_argument(plan->op, "the op"));
  if (!op_find(plan->op) && graph_find_function(builder->graph, plan->op)) {
    return status_invalid("'%s' is a function; call it with whorl_call", plan->op);
  }
  for (int i = 0; i < plan->attrs.count; i++) {
    const Attr *attr = &plan->attrs.items[i];
    if (attrs_find((Attrs){plan->attrs.items, i}, attr->name)) {
      return status_invalid("the attribute '%s' is given twice; whorl_attr_list makes it a list",
                            attr->name);
    }
  }
  return STATUS_OK;
}

whorl_value whorl_op(whorl_graph *graph, const char *op, const char *name,
                     const whorl_value *inputs, int32_t input_count) {
  GraphBuilder *builder = builder_of(graph);
  if (!builder) {
    return 0;
  }
  NodePlan plan = {.op = op,
                   .name = name,
                   .inputs = {inputs, input_count},
                   .controls = HANDLES_OF(builder->next_controls),
                   .attrs = {builder->next_attrs.items, builder->next_attrs.count}};
  graph_builder_check(graph, check_plan(builder, &plan));
  whorl_value value = emit(graph, &plan);
  builder->next_attrs.count = 0;
  builder->next_controls.count = 0;
  return value;
}
