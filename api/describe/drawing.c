/* Draws a program in DOT.
 *
 * A loop's variable is one ellipse, which the initial value and the next value lead to and which
 * the loop's consumers read. A branch has a diamond for its choice and an ellipse for each output.
 * Graphviz puts a node in the box where it is first named, so all edges are written last. */
#include "api/describe/describe.h"
#include "api/describe/outline.h"
#include "functions/support/utf8.h"

enum { LONGEST_LABEL_LINE = 100, MOST_LITERALS = 4 };

static const char PLAIN[] = "";
static const char TERMINAL[] = " shape=ellipse fillcolor=\"#d5ecd0\"";
static const char VARIABLE[] = " shape=ellipse fillcolor=\"#c9ddf5\"";
static const char JOIN[] = " shape=ellipse fillcolor=\"#f8e0b5\"";
static const char CHOICE[] = " shape=diamond style=filled fillcolor=\"#f8e0b5\" margin=0.02";
static const char UNSEEN[] = " [style=invis]";
static const char FAULTY[] = " color=red fontcolor=red";

typedef struct {
  const Outline *outline;
  Buffer *nodes;
  Buffer edges;
  Buffer label; /* The next label: its lines, not yet escaped. */
} Drawing;

/* A node of the drawing: one of the IR's, or a part of that. */
typedef struct {
  const Node *node;
  /* 'n' is the node itself, 'o' an output of a branch, 'r' what an arm gives, and 's' the result of
   * a function that stands alone. */
  char kind;
  int index;
} Spot;

static void draw_nodes_of(Drawing *drawing, const Function *function);

/* Graphviz reads escapes and entities even between quotes, and refuses what is not UTF-8. */
static size_t append_character(Buffer *buffer, Bytes rest) {
  Bytes after = rest;
  size_t length = utf8_take(&after) == MALFORMED_CHARACTER ? 0 : rest.size - after.size;
  char first = rest.data[0];
  if (length == 0) {
    buffer_format(buffer, "\\\\%03o", (unsigned char)first);
  } else if (first == '"' || first == '\\') {
    buffer_format(buffer, "\\%c", first);
  } else if (first == '&') {
    buffer_append_string(buffer, "&amp;");
  } else {
    buffer_append(buffer, rest.data, length);
  }
  return length > 0 ? length : 1;
}

/* Writes the label that was gathered, and begins the next. */
static void flush_label(Drawing *drawing) {
  Bytes text = buffer_bytes(&drawing->label);
  buffer_append_string(drawing->nodes, "label=\"");
  for (size_t at = 0, column = 0; at < text.size;) {
    if (text.data[at] == '\n') {
      buffer_append_string(drawing->nodes, "\\n");
      column = 0;
      at++;
    } else if (column++ < LONGEST_LABEL_LINE) {
      at += append_character(drawing->nodes, (Bytes){text.data + at, text.size - at});
    } else {
      buffer_append_string(drawing->nodes, "...");
      at += strcspn(text.data + at, "\n");
    }
  }
  buffer_append_string(drawing->nodes, "\"");
  drawing->nodes->failed |= drawing->label.failed;
  buffer_free(&drawing->label);
}

static void print_spot(Buffer *buffer, Spot spot) {
  buffer_format(buffer, "%c%d_%d_%d", spot.kind, spot.node->function->id, spot.node->id,
                spot.index);
}

static Spot spot_of_node(const Node *node) {
  return (Spot){node, 'n', 0};
}

static Spot spot_of_value(const Outline *outline, Value value) {
  if (!outline_nests(outline, value.node)) {
    return spot_of_node(value.node);
  }
  return value.node->op == OP_While
             ? spot_of_node(function_parameter(value.node->callees[1], value.index).node)
             : (Spot){value.node, 'o', value.index};
}

static void draw_spot(Drawing *drawing, Spot spot, const char *style) {
  print_spot(drawing->nodes, spot);
  buffer_append_string(drawing->nodes, " [");
  flush_label(drawing);
  buffer_format(drawing->nodes, "%s];\n", style);
}

static void draw_edge(Drawing *drawing, Spot from, Spot to, const char *style) {
  print_spot(&drawing->edges, from);
  buffer_append_string(&drawing->edges, " -> ");
  print_spot(&drawing->edges, to);
  buffer_format(&drawing->edges, "%s;\n", style);
}

/* The variable or the long constant that a value is or reads, or NULL. Each would widen the drawing
 * by a box or two, so it is named where it is used. */
static const Node *weight_of(const Outline *outline, Value value) {
  const Node *node = outline_value(outline, value).node;
  if (node->op == OP_Identity && node->controls.count == 0) {
    node = outline_value(outline, node->inputs[0]).node;
    node = node->op == OP_ReadVariableOp ? node : NULL;
  }
  if (node && node->op == OP_ReadVariableOp && node->controls.count == 0) {
    node = outline_value(outline, node->inputs[0]).node;
  }
  bool is_given = node && node->op == OP_Parameter && node->types[0].dtype == DTYPE_RESOURCE &&
                  outline_shows(outline, node);
  return is_given || (node && (node->op == OP_VarHandleOp || node->op == OP_Const)) ? node : NULL;
}

/* Leads a value to a spot that is yet to be drawn: by an edge, or as a line of its label. */
static void lead_value(Drawing *drawing, Value value, Spot to, const char *words) {
  value = outline_value(drawing->outline, value);
  if (outline_is_literal(value)) {
    buffer_format(&drawing->label, "\n%s", words);
    outline_print_value(&drawing->label, drawing->outline, value);
  } else if (weight_of(drawing->outline, value)) {
    buffer_format(&drawing->label, "\n%s", words);
    outline_print_short_name(&drawing->label, drawing->outline, weight_of(drawing->outline, value));
  } else {
    draw_edge(drawing, spot_of_value(drawing->outline, value), to, "");
  }
}

static void label_value(Drawing *drawing, Value value) {
  outline_print_short_name(&drawing->label, drawing->outline, value.node);
  if (value.node->output_count > 1) {
    buffer_format(&drawing->label, ":%d", value.index);
  }
  buffer_append_string(&drawing->label, "\n");
  type_print(&drawing->label, value_type(value));
}

static bool is_drawn(const Outline *outline, const Node *node) {
  return outline_shows(outline, node) &&
         !(node->output_count == 1 && weight_of(outline, node_output(node, 0)));
}

static void draw_controls(Drawing *drawing, const Node *node) {
  for (int i = 0; i < node->controls.count; i++) {
    const Node *control = node->controls.items[i];
    if (outline_shows_control(drawing->outline, node, control) &&
        is_drawn(drawing->outline, control)) {
      draw_edge(drawing, spot_of_node(control), spot_of_node(node), " [style=dotted]");
    }
  }
}

static void draw_plain(Drawing *drawing, const Node *node) {
  Buffer *label = &drawing->label;
  outline_print_short_name(label, drawing->outline, node);
  buffer_append_string(label, "\n");
  if (node->op != OP_Parameter) {
    outline_print_op(label, drawing->outline, node);
    buffer_append_string(label, node->output_count > 0 ? " : " : "");
  }
  if (node->output_count > MOST_LITERALS) {
    buffer_format(label, "%d outputs", node->output_count);
  } else {
    outline_print_types(label, node);
  }
  for (int i = 0, literals = 0; i < node->input_count; i++) {
    bool is_literal = outline_is_literal(outline_value(drawing->outline, node->inputs[i]));
    if (!is_literal || literals++ < MOST_LITERALS) {
      lead_value(drawing, node->inputs[i], spot_of_node(node), "with ");
    }
  }
  draw_controls(drawing, node);
  const char *style = node->op == OP_Parameter ? TERMINAL : PLAIN;
  draw_spot(drawing, spot_of_node(node), node->problem || node->op == OP_Unknown ? FAULTY : style);
}

/* The box takes the label that was gathered. */
static void open_box(Drawing *drawing, const char *fill) {
  /* Its place in the text is a number that no other box has. */
  buffer_format(drawing->nodes, "subgraph cluster_%zu {\n", drawing->nodes->size);
  flush_label(drawing);
  buffer_format(drawing->nodes, "; fillcolor=\"%s\";\n", fill);
}

static void close_box(const Drawing *drawing) {
  buffer_append_string(drawing->nodes, "}\n");
}

/* Leaves the part's box open. */
static void draw_part(Drawing *drawing, const Node *node, int callee) {
  outline_print_part(&drawing->label, node, callee);
  open_box(drawing, "white");
  draw_nodes_of(drawing, node->callees[callee]);
}

static void draw_variable(Drawing *drawing, const Node *loop, int index) {
  Value variable = function_parameter(loop->callees[1], index);
  Value next = outline_value(drawing->outline, loop->callees[1]->results[index]);
  Spot spot = spot_of_node(variable.node);
  label_value(drawing, variable);
  lead_value(drawing, loop->inputs[index], spot, "starts as ");
  if (outline_is_literal(next) || weight_of(drawing->outline, next)) {
    lead_value(drawing, next, spot, "becomes ");
  } else {
    /* Written backwards, so that the body hangs below its variables. */
    draw_edge(drawing, spot, spot_of_value(drawing->outline, next),
              " [dir=back style=dashed color=\"#2b62a8\"]");
  }
  draw_spot(drawing, spot, VARIABLE);
}

static void draw_loop(Drawing *drawing, const Node *loop) {
  for (int i = 0; i < loop->input_count; i++) {
    if (outline_changes(drawing->outline, loop, i)) {
      draw_variable(drawing, loop, i);
    }
  }
  draw_part(drawing, loop, 0);
  buffer_append_string(&drawing->label, "go on?");
  lead_value(drawing, loop->callees[0]->results[0], spot_of_node(loop), "");
  draw_spot(drawing, spot_of_node(loop), CHOICE);
  close_box(drawing);
  draw_part(drawing, loop, 1);
  close_box(drawing);
}

/* Keeps an arm below the diamond that chooses it. */
static void hang_arm(Drawing *drawing, const Node *branch, const Function *arm) {
  for (int id = 0; id < arm->nodes.count; id++) {
    if (is_drawn(drawing->outline, arm->nodes.items[id])) {
      draw_edge(drawing, spot_of_node(branch), spot_of_node(arm->nodes.items[id]), UNSEEN);
      return;
    }
  }
}

static void draw_branch(Drawing *drawing, const Node *branch) {
  buffer_append_string(&drawing->label, branch->op == OP_If ? "if" : "case");
  lead_value(drawing, branch->inputs[0], spot_of_node(branch), "");
  draw_spot(drawing, spot_of_node(branch), CHOICE);
  for (int arm = 0; arm < branch->callee_count; arm++) {
    draw_part(drawing, branch, arm);
    hang_arm(drawing, branch, branch->callees[arm]);
    /* Each arm ends in a spot of its own, so that even one that computes nothing is seen. */
    for (int i = 0; i < branch->output_count; i++) {
      Spot result = {branch, 'r', arm * branch->output_count + i};
      buffer_append_string(&drawing->label, "gives");
      lead_value(drawing, branch->callees[arm]->results[i], result, "");
      draw_spot(drawing, result, " shape=plain style=solid");
      draw_edge(drawing, spot_of_node(branch), result, UNSEEN);
      draw_edge(drawing, result, (Spot){branch, 'o', i}, "");
    }
    close_box(drawing);
  }
  for (int i = 0; i < branch->output_count; i++) {
    label_value(drawing, node_output(branch, i));
    draw_spot(drawing, (Spot){branch, 'o', i}, JOIN);
  }
}

static void draw_nest(Drawing *drawing, const Node *node) {
  bool is_loop = node->op == OP_While;
  buffer_append_string(&drawing->label, is_loop ? "loop " : "branch ");
  outline_print_short_name(&drawing->label, drawing->outline, node);
  open_box(drawing, is_loop ? "#eaf2fc" : "#fdf5e4");
  if (is_loop) {
    draw_loop(drawing, node);
  } else {
    draw_branch(drawing, node);
  }
  draw_controls(drawing, node);
  close_box(drawing);
}

static void draw_nodes_of(Drawing *drawing, const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (outline_nests(drawing->outline, node)) {
      draw_nest(drawing, node);
    } else if (is_drawn(drawing->outline, node)) {
      draw_plain(drawing, node);
    }
  }
}

static void draw_section(Drawing *drawing, const Function *function) {
  bool is_root = function == drawing->outline->sections.items[0];
  if (!is_root) {
    buffer_append_string(&drawing->label, "function ");
    outline_print_function(&drawing->label, drawing->outline, function);
    open_box(drawing, "#f3f3f3");
  }
  draw_nodes_of(drawing, function);
  for (int i = 0; i < function->result_count; i++) {
    Spot result = {function->results[i].node, 's', i};
    buffer_format(&drawing->label, "result %d", i);
    lead_value(drawing, function->results[i], result, "");
    draw_spot(drawing, result, TERMINAL);
  }
  if (!is_root) {
    close_box(drawing);
  }
}

Status program_draw(Buffer *buffer, Function *root, int depth) {
  Outline outline;
  Status status = outline_create(root, depth, &outline);
  Drawing drawing = {&outline, buffer};
  buffer_append_string(buffer,
                       "digraph program {\n"
                       "graph [fontname=Helvetica fontsize=11 labeljust=l ranksep=0.3 "
                       "style=\"rounded,filled\" color=gray50 newrank=true];\n"
                       "node [fontname=Helvetica fontsize=10 shape=box style=\"rounded,filled\" "
                       "fillcolor=white height=0.3];\n"
                       "edge [color=gray30 arrowsize=0.7];\n");
  for (int i = 0; !status && i < outline.sections.count; i++) {
    draw_section(&drawing, outline.sections.items[i]);
  }
  buffer_format(buffer, "%s}\n", buffer_string(&drawing.edges));
  buffer->failed |= drawing.edges.failed;
  buffer_free(&drawing.edges);
  arena_free(&outline.arena);
  return status;
}
