/* Graphs wired by hand, a line for each node. */
#include "tests/support/wiring.h"

#include <stdio.h>

#include "api/public/handles.h"

enum { MOST_WORDS = 12, LONGEST_TEXT = 2048 };

static Attr parse_attr(const char *key, const char *value) {
  static const DType types[] = {DTYPE_FLOAT32, DTYPE_INT32, DTYPE_INT64, DTYPE_BOOL, DTYPE_STRING};
  for (int position = 0; position < COUNT_OF(types); position++) {
    if (strcmp(value, dtype_name(types[position])) == 0) {
      return attr_type(key, types[position]);
    }
  }
  if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0) {
    return attr_bool(key, value[0] == 't');
  }
  static const Shape scalar = {0};
  return strcmp(value, "[]") == 0 ? attr_shape(key, &scalar) : attr_string(key, value);
}

static void wire_line(Graph *graph, char *line) {
  const char *inputs[MOST_WORDS];
  Attr attrs[MOST_WORDS];
  GraphNode node = {.inputs = inputs, .attrs.items = attrs};
  node.name = strtok_r(line, " ", &line);
  node.op = strtok_r(NULL, " ", &line);
  Tensor *constant = NULL;
  if (strcmp(node.op, "=") == 0) {
    constant = tensor_from_text(strtok_r(NULL, ",", &line));
    node.op = "Const";
    attrs[node.attrs.count++] = attr_tensor("value", constant);
    attrs[node.attrs.count++] = attr_type("dtype", constant->dtype);
  }
  for (char *word = strtok_r(NULL, " ", &line); word; word = strtok_r(NULL, " ", &line)) {
    char *equals = strchr(word, '=');
    if (equals) {
      *equals = '\0';
      attrs[node.attrs.count++] = parse_attr(word, equals + 1);
    } else {
      inputs[node.input_count++] = word;
    }
  }
  assert_ok(graph_add_node(graph, &graph->body, &node, NULL));
  tensor_release(constant);
}

void wire(whorl_graph *graph, const char *format, ...) {
  char text[LONGEST_TEXT];
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  assert_in_range(length, 1, sizeof text - 1);
  char *rest;
  for (char *line = strtok_r(text, ";", &rest); line; line = strtok_r(NULL, ";", &rest)) {
    wire_line(graph->model.graph, line);
  }
}

void wire_variable(whorl_graph *graph, const char *frame, const char *name, const char *first,
                   const char *next) {
  wire(graph, "%s/enter Enter %s frame_name=%s;", name, first, frame);
  wire(graph, "%s/merge Merge %s/enter %s/next;", name, name, name);
  wire(graph, "%s/switch Switch %s/merge %s/go;", name, name, frame);
  wire(graph, "%s Identity %s/switch:1; %s/exit Exit %s/switch;", name, name, name, name);
  wire(graph, "%s/next NextIteration %s;", name, next);
}

void wire_counter(whorl_graph *graph, const char *frame, const char *trips) {
  char counter[64], zero[64], more[64];
  snprintf(counter, sizeof counter, "%s/i", frame);
  snprintf(zero, sizeof zero, "%s/zero", frame);
  snprintf(more, sizeof more, "%s/more", frame);
  wire(graph, "%s ZerosLike %s; %s/one = int32 1, ^%s;", zero, trips, frame, counter);
  wire(graph, "%s/trips Enter %s frame_name=%s is_constant=true;", frame, trips, frame);
  wire(graph, "%s/less Less %s/merge %s/trips;", frame, counter, frame);
  wire(graph, "%s/go LoopCond %s/less; %s AddV2 %s %s/one;", frame, frame, more, counter, frame);
  wire_variable(graph, frame, counter, zero, more);
}

static int count_in_body(const GraphBody *body, const char *op) {
  int count = 0;
  for (int id = 0; id < body->nodes.count; id++) {
    const char *own = body->nodes.items[id]->op;
    bool is_stateless = strncmp(own, "Stateless", strlen("Stateless")) == 0;
    count += strcmp(is_stateless ? own + strlen("Stateless") : own, op) == 0;
  }
  return count;
}

int count_raised(const whorl_graph *graph, const char *name, const char *op) {
  whorl_graph *raised;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V2, &name, 1, &raised));
  const Graph *result = raised->model.graph;
  int count = count_in_body(&result->body, op);
  for (int position = 0; position < result->functions.count; position++) {
    count += count_in_body(&result->functions.items[position]->body, op);
  }
  whorl_graph_free(raised);
  return count;
}
