/* Finds the inputs that a shape rule complains of, and tells where each got the offending quality.
 *
 * An input is a suspect if the complaint goes once less is known of it. The least that has to be
 * forgotten names the quality: its value, a size, all sizes or its rank. */
#include "functions/cause/explain.h"

#include <inttypes.h>
#include <stdio.h>

#include "functions/cause/follow.h"
#include "functions/cause/probe.h"
#include "functions/graph/graph.h"
#include "functions/ops/inference.h"

enum { MOST_SUSPECTS = 3, MOST_INPUTS_TRIED = 64, MOST_ELEMENTS_SHOWN = 12 };

typedef struct {
  Tracker tracker;
  const Node *node;
  Status failure; /* Gathers the notes. */
  int suspect_count;
} Inquiry;

typedef struct {
  char text[80];
} Phrase;

/* The names of an op's inputs mean nothing to the user if the node is only a part of theirs. */
static Phrase name_input(const Node *node, int input) {
  Phrase phrase = {"an operand"};
  const GraphNode *source = node->origin->source;
  int index;
  const ArgumentDefinition *argument =
      arguments_locate(op_definition(node->op)->inputs, node->attrs, input, &index);
  if (!argument || node->origin->is_gradient ||
      (source && !strstr(op_name(node->op), source->op))) {
    return phrase;
  }
  if (argument_length(argument, node->attrs) > 1) {
    snprintf(phrase.text, sizeof phrase.text, "input %d", input);
  } else {
    snprintf(phrase.text, sizeof phrase.text, "input '%s'", argument->name);
  }
  return phrase;
}

static Status passes_with(Inquiry *inquiry, int input, const Shape *shape, bool *out_passes) {
  Node *probe;
  TRY(probe_create(inquiry->tracker.bench, inquiry->node, &probe));
  TRY(probe_set_shape(probe, input, shape));
  TRY(infer_node(probe));
  *out_passes = !probe->problem;
  return STATUS_OK;
}

/* Narrows a clue about the whole shape to an axis whose size alone offends, if there is one. */
static Status find_axis(Inquiry *inquiry, int input, Clue *clue) {
  const Shape *shape = &carried_type(clue->value)->shape;
  for (int axis = 0; axis < shape->rank && clue->quality == QUALITY_SHAPE; axis++) {
    Shape sparse = shape_of_rank(shape->rank);
    sparse.dims[axis] = shape->dims[axis];
    bool passes;
    TRY(passes_with(inquiry, input, &sparse, &passes));
    if (!passes) {
      *clue = (Clue){clue->value, QUALITY_SIZE, axis};
    }
  }
  return STATUS_OK;
}

static Status suggest_scalar(Inquiry *inquiry, int input, const Trail *trail, const Clue *source) {
  bool passes;
  TRY(passes_with(inquiry, input, &SHAPE_SCALAR, &passes));
  const Shape *shape = &carried_type(source->value)->shape;
  if (passes && shape->rank > 0 && shape_count(shape) == 1) {
    Buffer name = {0};
    trail_print_source(&name, trail);
    inquiry->failure =
        status_note(inquiry->failure, "give %s the shape [] in place of %s, or reshape it to []",
                    buffer_string(&name), shape_text(shape).text);
    buffer_free(&name);
  }
  return STATUS_OK;
}

static Status accuse(Inquiry *inquiry, int input, Clue clue) {
  const Shape *shape = &carried_type(clue.value)->shape;
  char quality[sizeof(ShapeText) + 64];
  if (clue.quality == QUALITY_SIZE && shape->rank > 1) {
    snprintf(quality, sizeof quality, "size %" PRId64 " on axis %d", shape->dims[clue.axis],
             clue.axis);
  } else {
    snprintf(quality, sizeof quality, "shape %s", shape_text(shape).text);
  }
  Trail trail = {.shows_shapes = true};
  TRY(tracker_follow(&inquiry->tracker, &clue, &trail));
  inquiry->suspect_count++;
  inquiry->failure =
      trail_note(inquiry->failure, &trail, name_input(inquiry->node, input).text, quality);
  return clue.quality == QUALITY_RANK ? suggest_scalar(inquiry, input, &trail, &clue) : STATUS_OK;
}

/* For an input that gives axes or sizes. */
static void accuse_value(Inquiry *inquiry, int input) {
  Value value = inquiry->node->inputs[input];
  Buffer text = {0};
  if (value_constant(value)) {
    buffer_append_string(&text, "is ");
    tensor_print(&text, value_constant(value), MOST_ELEMENTS_SHOWN);
    buffer_append_string(&text, ", from ");
  } else {
    buffer_append_string(&text, "comes from ");
  }
  node_print_name(&text, value.node);
  inquiry->suspect_count++;
  inquiry->failure = status_note(inquiry->failure, "%s %s", name_input(inquiry->node, input).text,
                                 buffer_string(&text));
  buffer_free(&text);
}

static Status examine_input(Inquiry *inquiry, int input) {
  Clue clue = {inquiry->node->inputs[input], QUALITY_SHAPE};
  const Shape *shape = &carried_type(clue.value)->shape;
  Shape sizeless = shape_of_rank(shape->rank);
  bool passes;
  TRY(passes_with(inquiry, input, shape, &passes));
  if (passes) {
    accuse_value(inquiry, input);
    return STATUS_OK;
  }
  TRY(passes_with(inquiry, input, &sizeless, &passes));
  if (passes) {
    TRY(find_axis(inquiry, input, &clue));
    return accuse(inquiry, input, clue);
  }
  TRY(passes_with(inquiry, input, &SHAPE_UNKNOWN, &passes));
  clue.quality = QUALITY_RANK;
  return passes ? accuse(inquiry, input, clue) : STATUS_OK;
}

static bool wants_more(const Inquiry *inquiry, int input) {
  return input < inquiry->node->input_count && input < MOST_INPUTS_TRIED &&
         inquiry->suspect_count < MOST_SUSPECTS;
}

/* The value by which a loop or a branch chooses, or "none". */
static Value find_selector(const Node *node) {
  if (node->op == OP_While) {
    return node->callees[0]->results[0];
  }
  return node->op == OP_If || node->op == OP_Case ? node->inputs[0] : NO_VALUE;
}

const char *node_problem(const Node *node) {
  if (value_shape(find_selector(node))->rank > 0) {
    return node->op == OP_Case ? "its index must be a scalar" : "its condition must be a scalar";
  }
  return node->problem;
}

static Status explain_selector(Inquiry *inquiry) {
  Value selector = find_selector(inquiry->node);
  Clue clue = {selector, value_shape(selector)->rank == UNKNOWN ? QUALITY_OPENNESS : QUALITY_RANK};
  Trail trail = {.shows_shapes = true};
  TRY(tracker_follow(&inquiry->tracker, &clue, &trail));
  bool is_index = inquiry->node->op == OP_Case;
  inquiry->failure =
      trail_note(inquiry->failure, &trail, is_index ? "the index" : "the condition", "shape");
  if (!is_index) {
    inquiry->failure = status_note(
        inquiry->failure, "reduce it with All or Any, or choose for each element with Select");
  }
  return STATUS_OK;
}

static Status explain_problem(Inquiry *inquiry) {
  const Node *node = inquiry->node;
  for (int input = 0; node_can_be_probed(node) && wants_more(inquiry, input); input++) {
    TRY(examine_input(inquiry, input));
  }
  /* If no one input is to blame, several are. */
  bool blames_all = inquiry->suspect_count == 0;
  for (int input = 0; blames_all && wants_more(inquiry, input); input++) {
    if (carried_type(node->inputs[input])->shape.rank > 0) {
      TRY(accuse(inquiry, input, (Clue){node->inputs[input], QUALITY_SHAPE}));
    }
  }
  return STATUS_OK;
}

static Status note_changing_loop(Status failure, Value variable) {
  const Node *loop = variable.node;
  Value next = value_source(loop->callees[1]->results[variable.index]);
  Buffer text = {0};
  type_print(&text, value_type(loop->inputs[variable.index]));
  buffer_append_string(&text, ", and each iteration takes it from ");
  node_print_name(&text, next.node);
  failure = status_note(failure, "it enters that loop as %s", buffer_string(&text));
  buffer_free(&text);
  return failure;
}

static Status explain_openness(Inquiry *inquiry) {
  for (int input = 0; wants_more(inquiry, input); input++) {
    Clue clue = {inquiry->node->inputs[input], QUALITY_OPENNESS};
    if (shape_is_known(&carried_type(clue.value)->shape)) {
      continue;
    }
    Trail trail = {.shows_shapes = true};
    TRY(tracker_follow(&inquiry->tracker, &clue, &trail));
    inquiry->suspect_count++;
    inquiry->failure = trail_note(inquiry->failure, &trail, name_input(inquiry->node, input).text,
                                  "shape, known only while running,");
    if (clue.value.node->op == OP_While) {
      inquiry->failure = note_changing_loop(inquiry->failure, clue.value);
    }
  }
  return STATUS_OK;
}

Status explain_shapes(Status status, const Node *node, Function *root, const Origin *context) {
  Inquiry inquiry = {{root, context}, node, status};
  Status shortage = tracker_begin(&inquiry.tracker);
  if (!shortage && find_selector(node).node) {
    shortage = explain_selector(&inquiry);
  } else if (!shortage) {
    shortage = node->problem ? explain_problem(&inquiry) : explain_openness(&inquiry);
  }
  status_free(shortage);
  tracker_free(&inquiry.tracker);
  return inquiry.failure;
}

Status explain_dtype(Status status, const char *subject, Value value) {
  Tracker tracker = {0};
  Trail trail = {0};
  Status shortage = tracker_begin(&tracker);
  if (!shortage) {
    shortage = tracker_follow(&tracker, &(Clue){value, QUALITY_DTYPE}, &trail);
  }
  if (!shortage && trail.steps.count > 1) {
    status = trail_note(status, &trail, subject, "type");
  }
  status_free(shortage);
  tracker_free(&tracker);
  return status;
}
