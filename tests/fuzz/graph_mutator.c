/* Mutates graphs as graphs. Few changes of bytes leave a file that parses, so two times in three
 * this rewires an edge, or changes an op or an attribute, and writes the same encoding again. */
#include "compat/files/proto/graph_file.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/support/testing.h"

static GraphBody *pick_body(Dice *dice, Graph *graph) {
  int choice = dice_below(dice, graph->functions.count + 1);
  return choice < graph->functions.count ? &graph->functions.items[choice]->body : &graph->body;
}

static GraphNode *pick_node(Dice *dice, const GraphBody *body) {
  return body->nodes.items[dice_below(dice, body->nodes.count)];
}

static Status rewire(Dice *dice, Graph *graph, const GraphBody *body, GraphNode *node) {
  const GraphNode *other = pick_node(dice, body);
  if (dice_below(dice, 4) == 0) {
    const char *control = NULL;
    TRY(arena_format(&graph->arena, &control, "^%s", other->name));
    return graph_set_input(graph, node, node->input_count, control);
  }
  const char *input = other->name;
  if (other->input_count > 0 && (body != &graph->body || dice_below(dice, 2))) {
    input = other->inputs[dice_below(dice, other->input_count)];
  }
  int places = node->input_count + (node->input_count == 0 || dice_below(dice, 6) == 0);
  return graph_set_input(graph, node, dice_below(dice, places), input);
}

static const char *pick_op(Dice *dice, const GraphBody *body) {
  static const char *const control[] = {"Switch",   "Merge",         "Enter",
                                        "Exit",     "NextIteration", "LoopCond",
                                        "Identity", "NoOp",          "ControlTrigger"};
  switch (dice_below(dice, 3)) {
  case 0:
    return control[dice_below(dice, COUNT_OF(control))];
  case 1:
    return pick_node(dice, body)->op;
  default:
    return op_name((Op)dice_below(dice, OP_COUNT));
  }
}

/* Gives `node` an attribute of another node, often with a new value. */
static Status change_attr(Dice *dice, Graph *graph, const GraphNode *other, GraphNode *node) {
  static const int64_t integers[] = {0, 1, -1, 2, 3, 1000, INT32_MAX, INT64_MAX, INT64_MIN};
  if (other->attrs.count == 0) {
    return STATUS_OK;
  }
  Attr attr = other->attrs.items[dice_below(dice, other->attrs.count)];
  FunctionReference callee = {0};
  if (attr.is_list) {
    attr.count -= attr.count > 0 && dice_below(dice, 2);
  } else if (attr.kind == ATTR_INT) {
    attr.integer = integers[dice_below(dice, COUNT_OF(integers))];
  } else if (attr.kind == ATTR_BOOL) {
    attr.flag = !attr.flag;
  } else if (attr.kind == ATTR_TYPE && dice_below(dice, 2)) {
    attr.dtype = (DType)dice_below(dice, DTYPE_COUNT);
  } else if (attr.kind == ATTR_FUNCTION && graph->functions.count > 0) {
    callee.name = graph->functions.items[dice_below(dice, graph->functions.count)]->name;
    attr.function = &callee;
  }
  return graph_set_attr(graph, node, attr);
}

static Status mutate(Dice *dice, Graph *graph) {
  GraphBody *body = pick_body(dice, graph);
  if (body->nodes.count == 0) {
    return STATUS_OK;
  }
  GraphNode *node = pick_node(dice, body);
  GraphNode copy = *node;
  switch (dice_below(dice, 9)) {
  case 0:
    node->op = pick_op(dice, body);
    return STATUS_OK;
  case 1:
    node->input_count -= node->input_count > 0;
    return STATUS_OK;
  case 2:
    TRY(graph_unique_name(graph, body, "copy", &copy.name));
    return graph_add_node(graph, body, &copy, NULL);
  case 3:
    return change_attr(dice, graph, node, node);
  case 4:
    return change_attr(dice, graph, pick_node(dice, body), node);
  default:
    return rewire(dice, graph, body, node);
  }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  Dice dice = {seed};
  Graph *graph = NULL;
  if (seed % 3 == 0 || !succeeded(graph_decode((Bytes){(const char *)data, size}, &graph))) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
  Encoding encoding = memmem(data, size, "node {", 6) ? ENCODING_TEXT : ENCODING_BINARY;
  Buffer buffer = {0};
  if (succeeded(mutate(&dice, graph)) && succeeded(graph_encode(graph, encoding, &buffer)) &&
      buffer.size > 0 && buffer.size <= capacity) {
    size = buffer.size;
    memcpy(data, buffer.data, size);
  }
  buffer_free(&buffer);
  graph_release(graph);
  return size;
}
