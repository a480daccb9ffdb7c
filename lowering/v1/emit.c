/* Makes the nodes of the lowered graph. */
#include "lowering/v1/scope.h"

enum { LONGEST_PREFIX = 160 };

bool lowering_check(Lowering *lowering, Status status) {
  return status_keep_first(&lowering->status, status);
}

void *lowering_allocate(Lowering *lowering, int count, size_t size) {
  void *items = NULL;
  Status status = arena_new(&lowering->scratch, &items, (size_t)count, size);
  return lowering_check(lowering, status) ? items : NULL;
}

const char *name_at(const Place *place, const char *name) {
  Lowering *lowering = place->lowering;
  const char *prefix = place->prefix;
  if (!prefix) {
    return name;
  }
  /* Whole paths would make deep nesting cost its square. */
  int length = (int)strnlen(prefix, LONGEST_PREFIX);
  if (length == LONGEST_PREFIX) {
    length = (int)strcspn(prefix, "/");
  }
  const char *joined = "";
  lowering_check(lowering,
                 arena_format(&lowering->scratch, &joined, "%.*s/%s", length, prefix, name));
  return lowering->status ? "" : joined;
}

Status refuse_growth(void) {
  return status_error(CODE_RESOURCE_EXHAUSTED,
                      "inlining every call makes too many nodes; keep the graph in v2's form");
}

static Status reserve(Lowering *lowering, const char *hint, GraphNode **out_node) {
  Graph *graph = lowering->result;
  if (lowering->node_budget-- <= 0) {
    return refuse_growth();
  }
  TRY(ARENA_NEW(&graph->arena, out_node, 1));
  (*out_node)->op = "";
  TRY(graph_unique_name(graph, lowering->target, hint, &(*out_node)->name));
  return graph_adopt_node(graph, lowering->target, *out_node);
}

GraphNode *lowered_reserve(Lowering *lowering, const char *hint) {
  GraphNode *node = NULL;
  return !lowering->status && lowering_check(lowering, reserve(lowering, hint, &node)) ? node
                                                                                       : NULL;
}

static Status add_control(Arena *arena, GraphNode *node, const char *name) {
  return name ? arena_format(arena, &node->inputs[node->input_count++], "^%s", name) : STATUS_OK;
}

static Status connect(const Place *place, GraphNode *node, Wires inputs, Controls controls) {
  Arena *arena = &place->lowering->result->arena;
  TRY(ARENA_NEW(arena, &node->inputs, (size_t)inputs.count + (size_t)controls.count + 1));
  bool is_tied = false;
  for (int i = 0; i < inputs.count; i++) {
    is_tied |= !inputs.items[i].is_loose;
    TRY(arena_string(arena, bytes_of_string(inputs.items[i].name),
                     &node->inputs[node->input_count++]));
  }
  for (int i = 0; i < controls.count; i++) {
    is_tied |= controls.items[i] != NULL;
    TRY(add_control(arena, node, controls.items[i]));
  }
  TRY(arena_string(arena, bytes_of_string(place->device), &node->device));
  return is_tied ? STATUS_OK : add_control(arena, node, place->pivot);
}

void lowered_connect(const Place *place, GraphNode *node, Wires inputs, Controls controls) {
  if (!place->lowering->status) {
    lowering_check(place->lowering, connect(place, node, inputs, controls));
  }
}

static Status set_attrs(const Place *place, GraphNode *node, DType dtype, Attrs given) {
  Arena *arena = &place->lowering->result->arena;
  Attr *attrs;
  TRY(ARENA_NEW(arena, &attrs, given.count + 2));
  int count = 0;
  if (dtype != DTYPE_INVALID) {
    attrs[count++] = attr_type("T", dtype);
  }
  for (int i = 0; i < given.count; i++) {
    TRY(attr_copy(arena, &given.items[i], &attrs[count++]));
  }
  if (!place->is_nested && place->prefix) {
    attrs[count++] = generated_mark();
  }
  node->attrs = (Attrs){attrs, count};
  return STATUS_OK;
}

Wire lowered_define(const Place *place, GraphNode *node, Op op, DType dtype, Wires inputs,
                    Controls controls, Attrs attrs) {
  Lowering *lowering = place->lowering;
  lowered_connect(place, node, inputs, controls);
  if (lowering->status || !lowering_check(lowering, set_attrs(place, node, dtype, attrs))) {
    return (Wire){"", dtype};
  }
  node->op = op_name(op);
  Arguments outputs = op_definition(op)->outputs;
  if (outputs.count == 0) {
    return (Wire){node->name};
  }
  DType fixed = outputs.items[0].dtype;
  return wire_to(lowering, node, 0, outputs.items[0].name, 0, fixed ? fixed : dtype);
}

GraphNode *lowered_node(const Place *place, Op op, DType dtype, Wires inputs, Controls controls,
                        Attrs attrs) {
  GraphNode *node = lowered_reserve(place->lowering, name_at(place, op_name(op)));
  lowered_define(place, node, op, dtype, inputs, controls, attrs);
  return place->lowering->status ? NULL : node;
}

Wire lowered_op(const Place *place, Op op, DType dtype, Wires inputs) {
  GraphNode *node = lowered_reserve(place->lowering, name_at(place, op_name(op)));
  return lowered_define(place, node, op, dtype, inputs, NO_CONTROLS, NO_ATTRS);
}

Wire lowered_identity(const Place *place, Wire input, Controls controls) {
  GraphNode *node = lowered_reserve(place->lowering, name_at(place, "Identity"));
  return lowered_define(place, node, OP_Identity, input.dtype, WIRES(input), controls, NO_ATTRS);
}

Wire lowered_int32(const Place *place, int value) {
  Tensor *tensor;
  if (place->lowering->status ||
      !lowering_check(place->lowering, tensor_create_scalar(DTYPE_INT32, value, &tensor))) {
    return (Wire){"", DTYPE_INT32};
  }
  GraphNode *node = lowered_reserve(place->lowering, name_at(place, "Const"));
  Wire wire = lowered_define(place, node, OP_Const, DTYPE_INVALID, NO_WIRES, NO_CONTROLS,
                             ATTRS(attr_type("dtype", DTYPE_INT32), attr_tensor("value", tensor)));
  tensor_release(tensor);
  wire.dtype = DTYPE_INT32;
  return wire;
}

Wire wire_to(Lowering *lowering, const GraphNode *node, int index, const char *output,
             int inner_index, DType dtype) {
  Wire wire = {"", dtype};
  if (lowering->status) {
    return wire;
  }
  Arena *scratch = &lowering->scratch;
  if (lowering->target != &lowering->result->body) {
    lowering_check(lowering,
                   arena_format(scratch, &wire.name, "%s:%s:%d", node->name, output, inner_index));
  } else if (index > 0) {
    lowering_check(lowering, arena_format(scratch, &wire.name, "%s:%d", node->name, index));
  } else {
    wire.name = node->name;
  }
  return lowering->status ? (Wire){"", dtype} : wire;
}

const char *wire_node(Lowering *lowering, Wire wire) {
  const char *name = "";
  Status status = arena_string(&lowering->scratch, tensor_name_parse(wire.name).node, &name);
  return lowering_check(lowering, status) ? name : "";
}
