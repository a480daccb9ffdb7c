/* The op and the attributes under which a node is written. Defaults are dropped later, with those
 * of the nodes that are only copied. */
#include "compat/export/writer.h"

typedef struct {
  Writer *writer;
  Arena *arena; /* The result's. */
  const char *op;
  ARRAY_OF(Attr) attrs;
} Description;

static Status add_attr(Description *description, Attr attr) {
  Attr copy;
  TRY(attr_copy(description->arena, &attr, &copy));
  return ARRAY_PUSH(description->arena, &description->attrs, copy);
}

static Status add_attrs(Description *description, Attrs attrs) {
  for (int i = 0; i < attrs.count; i++) {
    TRY(add_attr(description, attrs.items[i]));
  }
  return STATUS_OK;
}

static bool op_declares(const char *op, const char *name) {
  const OpDefinition *definition = op_find(op);
  for (int i = 0; definition && i < definition->attr_count; i++) {
    if (strcmp(definition->attrs[i].name, name) == 0) {
      return true;
    }
  }
  return false;
}

bool directs_compiler(const Attr *attr) {
  return strncmp(attr->name, "_Xla", strlen("_Xla")) == 0 || strcmp(attr->name, "_noinline") == 0;
}

static bool is_stale_hint(const Exporter *exporter, const Attr *attr) {
  bool is_hint = strcmp(attr->name, "_output_shapes") == 0 || strcmp(attr->name, "_class") == 0;
  return strcmp(attr->name, FIXED_MARK) == 0 || (exporter->is_for_python && is_hint);
}

/* What the source says beyond the op table passes through. Hints about shapes do not, where a
 * loop, a branch or a call may have gained or lost outputs. */
static Status add_annotations(Description *description, const Node *node) {
  const GraphNode *source = node->origin->source;
  for (int i = 0; i < source->attrs.count; i++) {
    const Attr *attr = &source->attrs.items[i];
    Attrs present = {description->attrs.items, description->attrs.count};
    bool is_stale = node_is_control_flow(node) && strcmp(attr->name, "parallel_iterations") != 0 &&
                    strcmp(attr->name, generated_mark().name) != 0;
    bool is_bound = !node_is_control_flow(node) && op_declares(source->op, attr->name);
    is_stale =
        (is_stale && !directs_compiler(attr)) || is_stale_hint(description->writer->exporter, attr);
    if (!is_stale && !is_bound && attr->kind != ATTR_PLACEHOLDER &&
        !attrs_find(present, attr->name)) {
      TRY(add_attr(description, *attr));
    }
  }
  return STATUS_OK;
}

/* TensorFlow runs these, and import knows them by their mark. */
static Status describe_absent(Description *description, DType dtype) {
  TRY(add_attr(description, attr_bool(ABSENT_MARK, true)));
  if (dtype == DTYPE_VARIANT) {
    description->op = "OptionalNone";
    return STATUS_OK;
  }
  TRY(add_attr(description, attr_type("dtype", dtype)));
  if (dtype == DTYPE_RESOURCE || dtype_size(dtype) == 0) {
    description->op = "FakeParam";
    return add_attr(description, attr_shape("shape", &SHAPE_SCALAR));
  }
  description->op = "Const";
  Tensor *zero;
  TRY(tensor_create_zeroed(dtype, &SHAPE_SCALAR, &zero));
  TRY(arena_adopt_tensor(description->arena, zero));
  return add_attr(description, attr_tensor("value", zero));
}

/* Control flow */

static Status add_input_types(Description *description, const char *name, const Node *node) {
  int first = node_first_operand(node);
  int count = node->input_count - first;
  DType *dtypes;
  TRY(ARENA_NEW(description->arena, &dtypes, count));
  for (int i = 0; i < count; i++) {
    Value input = node->inputs[first + i];
    dtypes[i] = value_dtype(function_parameter(node->callees[0], i));
    if (dtypes[i] == DTYPE_INVALID) {
      return node_blame(status_error(CODE_UNIMPLEMENTED,
                                     "its value enters a loop or a branch, but Whorl lacks this op "
                                     "and so cannot tell its type"),
                        input.node);
    }
  }
  return add_attr(description, attr_types(name, dtypes, count));
}

static Status add_output_types(Description *description, const Node *node) {
  DType *dtypes;
  TRY(ARENA_NEW(description->arena, &dtypes, node->output_count));
  for (int i = 0; i < node->output_count; i++) {
    dtypes[i] = node->types[i].dtype;
  }
  return add_attr(description, attr_types("Tout", dtypes, node->output_count));
}

/* Without them TensorFlow takes a loop's outputs to have the shapes of its inputs. */
static Status add_output_shapes(Description *description, const Node *node) {
  Shape *shapes;
  TRY(ARENA_NEW(description->arena, &shapes, node->output_count));
  for (int i = 0; i < node->output_count; i++) {
    /* TensorFlow's handles of arrays and stacks are vectors. */
    shapes[i] = node->types[i].dtype == DTYPE_RESOURCE ? SHAPE_UNKNOWN : node->types[i].shape;
  }
  Attr attr = {"output_shapes", ATTR_SHAPE, true, node->output_count, .shapes = shapes};
  return ARRAY_PUSH(description->arena, &description->attrs, attr);
}

static Status add_callees(Description *description, const Node *node) {
  const OpDefinition *definition = op_definition(node->op);
  FunctionReference *references;
  TRY(ARENA_NEW(&description->writer->exporter->scratch, &references, node->callee_count));
  for (int k = 0; k < node->callee_count; k++) {
    TRY(name_function(description->writer->exporter, node->callees[k], &references[k].name));
  }
  for (int i = 0; i < definition->attr_count; i++) {
    const AttrDefinition *attr = &definition->attrs[i];
    if (attr->kind == ATTR_FUNCTION && attr->is_list) {
      TRY(add_attr(description, (Attr){attr->name, ATTR_FUNCTION, true, node->callee_count,
                                       .functions = references}));
    } else if (attr->kind == ATTR_FUNCTION) {
      TRY(add_attr(description, attr_function(attr->name, references++)));
    }
  }
  return STATUS_OK;
}

/* Within a function, TensorFlow takes the sizes of a marked loop's result for those of its input.
 */
static bool may_change_sizes(const Node *loop) {
  bool changes = false;
  for (int i = 0; i < loop->input_count; i++) {
    changes |= !shape_covers(value_shape(loop->inputs[i]), &loop->types[i].shape);
  }
  return changes;
}

/* With this mark TensorFlow prunes each output by itself and keeps random streams from one run to
 * the next, as Whorl does. But it then wants a scalar predicate. */
static Status add_lowering_mark(Description *description, const Node *node) {
  Attr mark = attr_bool("_lower_using_switch_merge", true);
  const GraphNode *source = node->origin->source;
  if (node->op == OP_While && is_unchanged(description->writer->exporter, node->callees[0]) &&
      !(source && attrs_find(source->attrs, mark.name))) {
    return STATUS_OK;
  }
  bool is_misread = node->op == OP_While && !source && !description->writer->is_top_level &&
                    !(node_effects(node) & (DRAWS_RANDOM | WRITES_VARIABLE)) &&
                    may_change_sizes(node);
  return is_misread ? STATUS_OK : add_attr(description, mark);
}

static Status describe_control_flow(Description *description, const Node *node) {
  TRY(add_input_types(description, node->op == OP_While ? "T" : "Tin", node));
  TRY(node->op == OP_While ? STATUS_OK : add_output_types(description, node));
  TRY(node->op == OP_If ? add_attr(description, attr_type("Tcond", DTYPE_BOOL)) : STATUS_OK);
  TRY(add_callees(description, node));
  if (node->op == OP_StatefulPartitionedCall) {
    return STATUS_OK;
  }
  TRY(add_output_shapes(description, node));
  return add_lowering_mark(description, node);
}

/* A function's name as an op runs all its effects, so such a call stays as it was. */
static bool is_call_by_name(const Writer *writer, const Node *node) {
  const GraphNode *source = node->origin->source;
  return node->op == OP_StatefulPartitionedCall && source &&
         is_unchanged(writer->exporter, node->callees[0]) &&
         strcmp(source->op, node->callees[0]->source->name) == 0;
}

static Status describe(Description *description, const Node *node) {
  const Writer *writer = description->writer;
  const GraphNode *source = node->origin->source;
  const Plan *plan = &writer->plans[node->id];
  if (plan->original || node->op == OP_Unknown || is_call_by_name(writer, node)) {
    description->op = source->op;
    return add_attrs(description, source->attrs);
  }
  if (node->op == OP_Absent) {
    return describe_absent(description, node->types[0].dtype);
  }
  if (node->op == OP_ReadVariableOp && writer->plans[node->inputs[0].node->id].is_reference) {
    description->op = "Identity";
    return add_attr(description, attr_type("T", node->types[0].dtype));
  }
  if (op_definition(node->op)->form == FORM_INTERNAL || node->op == OP_SymbolicGradient) {
    return node_blame(status_error(CODE_INTERNAL, "%s cannot be written", description->op), node);
  }
  TRY(node_is_control_flow(node) ? describe_control_flow(description, node)
                                 : add_attrs(description, node->attrs));
  const OpDefinition *was = source && !node->origin->is_gradient ? op_find(source->op) : NULL;
  return was && node_has_op(node, was) ? add_annotations(description, node) : STATUS_OK;
}

Status describe_node(Writer *writer, const Node *node, GraphNode *written) {
  Description description = {writer, &writer->exporter->result->arena, op_name(node->op)};
  TRY(describe(&description, node));
  written->attrs = (Attrs){description.attrs.items, description.attrs.count};
  return arena_string(description.arena, bytes_of_string(description.op), &written->op);
}
