/* Turns ops on reference variables, and on old arrays, stacks and tables, into their twins on
 * resources.
 *
 * Where the graph has a reference, the IR has the variable's handle. An op that gives its reference
 * back becomes the twin and an Identity of the handle that waits for it. */
#include "compat/import/body.h"
#include "functions/build/array_shorthands.h"

/* Marks the nodes behind a reference, as far as the variable. */
static Status mark_reshaped(Importer *importer, const GraphNode *assign) {
  const GraphBody *body = &importer->graph->body;
  ARRAY_OF(const GraphNode *) pending = {0};
  TRY(ARRAY_PUSH(&importer->arena, &pending, assign));
  while (pending.count > 0) {
    const GraphNode *node = pending.items[--pending.count];
    bool joins = strcmp(node->op, "RefMerge") == 0 || strcmp(node->op, "RefSelect") == 0;
    for (int position = 0; position < node->input_count && (joins || position == 0); position++) {
      TensorName name = tensor_name_parse(node->inputs[position]);
      const GraphNode *input = name.is_control ? NULL : graph_find_node(body, name.node);
      if (input && !table_get(&importer->reshaped_variables, name.node)) {
        TRY(table_set(&importer->arena, &importer->reshaped_variables, name.node, input));
        TRY(ARRAY_PUSH(&importer->arena, &pending, input));
      }
    }
  }
  return STATUS_OK;
}

Status reference_find_reshaped(Importer *importer) {
  const GraphBody *body = &importer->graph->body;
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    const Attr *validates = strcmp(node->op, "Assign") == 0
                                ? attrs_find_kind(node->attrs, "validate_shape", ATTR_BOOL)
                                : NULL;
    if (validates && !validates->flag) {
      TRY(mark_reshaped(importer, node));
    }
  }
  return STATUS_OK;
}

const char *variable_shared_name(const Vertex *vertex) {
  const char *name = attrs_string(vertex->attrs, "shared_name");
  return name[0] ? name : vertex->origin->name;
}

Node *emit_handle(Builder *builder, const Body *body, const Vertex *vertex) {
  const Importer *importer = body->importer;
  bool is_reshaped =
      table_get(&importer->reshaped_variables, bytes_of_string(vertex->origin->name));
  Shape shape = is_reshaped ? SHAPE_UNKNOWN
                            : declared_shape(importer->graph, op_name(vertex->op), vertex->attrs);
  return build_node(builder, OP_VarHandleOp, NO_VALUES,
                    ATTRS(attr_string("container", attrs_string(vertex->attrs, "container")),
                          attr_string("shared_name", variable_shared_name(vertex)),
                          attr_type("dtype", attrs_type(vertex->attrs, "dtype")),
                          attr_shape("shape", &shape)));
}

static Node *emit_selection(Builder *builder, Values inputs) {
  int count = inputs.count - 1;
  Builder *arms;
  if (!builder_check(builder, ARENA_NEW(&builder->library->arena, &arms, count))) {
    return NULL;
  }
  for (int arm = 0; arm < count; arm++) {
    builder_begin_inside(&arms[arm], builder, "select");
    builder_return(&arms[arm], VALUES(builder_capture(&arms[arm], inputs.items[arm + 1])));
  }
  /* A Case would take its last arm for an index that is out of range, but a gather fails. */
  Value index =
      build_rows(builder, build_iota(builder, build_int32(builder, count)), inputs.items[0]);
  return build_branch(builder, OP_Case, index, arms, count);
}

/* Builds the twin, with the inputs that the old op implied. */
static Node *emit_twin(Builder *builder, const Vertex *vertex, Op twin, Values inputs) {
  const Value *in = inputs.items;
  switch (vertex->op) {
  case OP_Stack:
    return build_node(builder, twin, VALUES(build_int32(builder, -1)), vertex->attrs);
  case OP_StackPush: /* What these two move may be a handle, which is no string any more. */
    return build_node(builder, twin, inputs, NO_ATTRS);
  case OP_StackPop:
    return build_node(builder, twin, inputs,
                      ATTRS(attr_type("elem_type", port_dtype(&vertex->outputs.items[0]))));
  case OP_TensorArrayPack: {
    Value all = build_iota(builder, build(builder, OP_TensorArraySizeV3, inputs, NO_ATTRS));
    return build_node(builder, twin, VALUES(in[0], all, in[1]), vertex->attrs);
  }
  case OP_TensorArrayUnpack: {
    Value all = build_iota(builder, build_dim(builder, in[1], 0));
    return build_node(builder, twin, VALUES(in[0], all, in[1], in[2]), vertex->attrs);
  }
  case OP_DestroyTemporaryVariable:
    return build_node(builder, twin, inputs,
                      ATTRS(attr_type("dtype", attrs_type(vertex->attrs, "T"))));
  default:
    return build_node(builder, twin, inputs, vertex->attrs);
  }
}

Node *emit_old_op(Builder *builder, const Vertex *vertex, Values inputs) {
  if (vertex->op == OP_RefSelect) {
    return emit_selection(builder, inputs);
  }
  Op twin = op_modern(vertex->op);
  if (twin == vertex->op) {
    Status status = status_error(CODE_UNIMPLEMENTED, "Whorl lacks this op");
    builder_check(builder, vertex_blame(status, vertex));
    return NULL;
  }
  Node *node = emit_twin(builder, vertex, twin, inputs);
  if (!node || node->output_count >= vertex->outputs.count) {
    return node;
  }
  builder->controls = (Nodes){0};
  add_control(builder, node);
  return build_node(builder, OP_Identity, VALUES(inputs.items[0]), NO_ATTRS);
}
