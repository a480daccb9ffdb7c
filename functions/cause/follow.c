/* A walk from a value towards the inputs of the program, one value at a time.
 *
 * At a call or a branch it goes in at a result and comes out at a parameter. At a loop it takes the
 * initial value if that already has the quality. At any other node it asks the shape rule. No value
 * is visited twice, so a recursion or a loop ends it. */
#include "functions/cause/follow.h"

#include "functions/build/undef.h"
#include "functions/cause/probe.h"
#include "functions/graph/graph.h"
#include "functions/ops/inference.h"

enum { MOST_CANDIDATES = 8 };

typedef struct {
  Tracker *tracker;
  Clue clue;
  ARRAY_OF(const Node *) entered; /* The nodes whose callees the walk is inside. */
} Walk;

static bool is_in_context(const Tracker *tracker, const Node *call) {
  for (const Origin *origin = tracker->context; origin; origin = origin->caller) {
    if (origin->source && origin->source == call->origin->source) {
      return true;
    }
  }
  return false;
}

static Status record_calls(Tracker *tracker, const Node *node) {
  for (int i = 0; i < node->callee_count; i++) {
    Bytes key = KEY_OF(node->callees[i]->id);
    /* Callers come later in the closure, so a recursion is left by the call that began it. */
    const Node *known = table_get(&tracker->callers, key);
    if (!known || !is_in_context(tracker, known) || is_in_context(tracker, node)) {
      TRY(table_set(&tracker->library->arena, &tracker->callers, key, node));
    }
  }
  return STATUS_OK;
}

Status tracker_begin(Tracker *tracker) {
  TRY(library_create(&tracker->library));
  TRY(library_add_function(tracker->library, "probes", &tracker->bench));
  FunctionArray functions = {0};
  if (tracker->root) {
    TRY(function_closure(&tracker->library->arena, tracker->root, &functions));
  }
  for (int i = 0; i < functions.count; i++) {
    for (int id = 0; id < functions.items[i]->nodes.count; id++) {
      TRY(record_calls(tracker, functions.items[i]->nodes.items[id]));
    }
  }
  return STATUS_OK;
}

void tracker_free(Tracker *tracker) {
  library_free(tracker->library);
}

bool op_passes_dtype(Op op, Attrs attrs, int input, int output) {
  const OpDefinition *definition = op_definition(op);
  int input_index;
  int output_index;
  const ArgumentDefinition *from = arguments_locate(definition->inputs, attrs, input, &input_index);
  const ArgumentDefinition *to =
      arguments_locate(definition->outputs, attrs, output, &output_index);
  return from && to && to->type_attr >= 0 && from->type_attr == to->type_attr &&
         (!attrs.items[to->type_attr].is_list || input_index == output_index);
}

static const Shape *carried_shape(Value value) {
  return &carried_type(value)->shape;
}

static bool is_handle(Value value) {
  return value_dtype(value) == DTYPE_RESOURCE || value_dtype(value) == DTYPE_VARIANT;
}

static bool is_open(Value value) {
  return !shape_is_known(carried_shape(value)) ||
         (is_handle(value) && !type_item(value_type(value)));
}

/* Whether `other` has the quality just as the clue's value has it. */
static bool shares_quality(const Clue *clue, Value other) {
  const Type *own = carried_type(clue->value);
  const Type *type = carried_type(other);
  if (value_is_undef(other)) {
    return false;
  }
  switch (clue->quality) {
  case QUALITY_DTYPE:
    return type->dtype == own->dtype;
  case QUALITY_RANK:
    return type->shape.rank == own->shape.rank;
  case QUALITY_SIZE:
    return type->shape.rank == own->shape.rank &&
           type->shape.dims[clue->axis] == own->shape.dims[clue->axis];
  case QUALITY_SHAPE:
    return shape_equal(&type->shape, &own->shape);
  default:
    return is_open(other);
  }
}

/* Control flow */

static Status enter_callee(Walk *walk, const Node *node, int first_callee, Value *out_next) {
  for (int i = first_callee; i < node->callee_count; i++) {
    const Function *callee = node->callees[i];
    if (callee->finished && shares_quality(&walk->clue, callee->results[walk->clue.value.index])) {
      *out_next = callee->results[walk->clue.value.index];
      return ARRAY_PUSH(&walk->tracker->library->arena, &walk->entered, node);
    }
  }
  return STATUS_OK;
}

static Status step_from_control_flow(Walk *walk, const Node *node, Value *out_next) {
  if (node->op != OP_While) {
    return enter_callee(walk, node, 0, out_next);
  }
  Value initial = node->inputs[walk->clue.value.index];
  if (shares_quality(&walk->clue, initial)) {
    *out_next = initial;
    return STATUS_OK;
  }
  return walk->clue.quality == QUALITY_OPENNESS ? STATUS_OK : enter_callee(walk, node, 1, out_next);
}

/* A loop's variable leads to the loop's output, which has the same choice to make. */
static Value step_from_parameter(Walk *walk, const Node *parameter) {
  const Node *call = walk->entered.count > 0
                         ? walk->entered.items[--walk->entered.count]
                         : table_get(&walk->tracker->callers, KEY_OF(parameter->function->id));
  if (!call || !node_is_control_flow(call)) {
    return NO_VALUE;
  }
  if (call->op == OP_While && !function_forwards(call->callees[1], parameter->id)) {
    return node_output(call, parameter->id);
  }
  Value operand = call->inputs[node_first_operand(call) + parameter->id];
  return shares_quality(&walk->clue, operand) ? operand : NO_VALUE;
}

/* Plain nodes */

/* An axis of an input that may be where a size comes from. */
typedef struct {
  int input;
  int axis;
} Candidate;

typedef struct {
  Candidate items[MOST_CANDIDATES];
  int count;
} Candidates;

/* Whether the input gives axes or sizes, whose value the rule needs and whose shape is nothing. */
static bool is_setting(Value output, int input) {
  const Node *node = output.node;
  Value value = node->inputs[input];
  Integers integers;
  return dtype_is_integer(value_dtype(value)) && value_shape(value)->rank <= 1 &&
         value_dtype(output) != DTYPE_BOOL && node->input_count > 1 &&
         !op_passes_dtype(node->op, node->attrs, input, output.index) &&
         value_integers(value, &integers);
}

/* Tensors come before lists and variables, which got their shapes from tensors in turn. */
static Candidates find_candidates(Value output, int64_t size) {
  const Node *node = output.node;
  Candidates candidates = {0};
  for (int handles = 0; handles < 2; handles++) {
    for (int input = 0; input < node->input_count; input++) {
      const Shape *shape = carried_shape(node->inputs[input]);
      for (int axis = 0; axis < shape->rank && candidates.count < MOST_CANDIDATES; axis++) {
        if (shape->dims[axis] == size && is_handle(node->inputs[input]) == handles &&
            !is_setting(output, input)) {
          candidates.items[candidates.count++] = (Candidate){input, axis};
        }
      }
    }
  }
  return candidates;
}

/* Whether the clue's size is still known when all the candidates but `kept` are not. */
static Status size_survives(const Walk *walk, const Candidates *candidates, int kept,
                            bool *out_survives) {
  Node *probe;
  TRY(probe_create(walk->tracker->bench, walk->clue.value.node, &probe));
  for (int i = 0; i < candidates->count; i++) {
    if (i != kept) {
      Shape shape = *carried_shape(probe->inputs[candidates->items[i].input]);
      shape.dims[candidates->items[i].axis] = UNKNOWN;
      TRY(probe_set_shape(probe, candidates->items[i].input, &shape));
    }
  }
  TRY(infer_node(probe));
  const Shape *shape = carried_shape(node_output(probe, walk->clue.value.index));
  *out_survives = shape_dim(shape, walk->clue.axis) != UNKNOWN;
  return STATUS_OK;
}

static bool is_same_axis_from_end(const Walk *walk, Value input, int axis) {
  return carried_shape(input)->rank - axis ==
         carried_shape(walk->clue.value)->rank - walk->clue.axis;
}

static Status find_source_of_size(Walk *walk, Value *out_next) {
  const Node *node = walk->clue.value.node;
  int64_t size = carried_shape(walk->clue.value)->dims[walk->clue.axis];
  Candidates candidates = find_candidates(walk->clue.value, size);
  bool is_its_own;
  TRY(size_survives(walk, &candidates, -1, &is_its_own));
  for (int i = 0; i < candidates.count; i++) {
    Value input = node->inputs[candidates.items[i].input];
    /* A list may declare its elements' shape too, but what was stored in it tells more. */
    bool is_source = (is_handle(walk->clue.value) || is_handle(input)) &&
                     carried_type(input)->dtype == carried_type(walk->clue.value)->dtype &&
                     is_same_axis_from_end(walk, input, candidates.items[i].axis);
    if (!is_source && !is_its_own) {
      TRY(size_survives(walk, &candidates, i, &is_source));
    }
    if (is_source) {
      *out_next = input;
      walk->clue.axis = candidates.items[i].axis;
      break;
    }
  }
  return STATUS_OK;
}

/* An input of the same rank, without which the clue's rank is unknown. */
static Status find_source_of_rank(const Walk *walk, Value *out_next) {
  const Node *node = walk->clue.value.node;
  for (int input = 0; input < node->input_count && input < MOST_CANDIDATES; input++) {
    if (!shares_quality(&walk->clue, node->inputs[input])) {
      continue;
    }
    Node *probe;
    TRY(probe_create(walk->tracker->bench, node, &probe));
    TRY(probe_set_shape(probe, input, &SHAPE_UNKNOWN));
    TRY(infer_node(probe));
    if (carried_shape(node_output(probe, walk->clue.value.index))->rank == UNKNOWN) {
      *out_next = node->inputs[input];
      break;
    }
  }
  return STATUS_OK;
}

static bool could_hand_on(const Clue *clue, int input) {
  const Node *node = clue->value.node;
  Value other = node->inputs[input];
  if (!shares_quality(clue, other)) {
    return false;
  }
  if (clue->quality == QUALITY_OPENNESS) {
    return true;
  }
  bool is_related = node->op == OP_Unknown || is_handle(other) || is_handle(clue->value) ||
                    op_passes_dtype(node->op, node->attrs, input, clue->value.index);
  if (clue->quality == QUALITY_DTYPE) {
    return is_related;
  }
  return (is_related || input == 0) &&
         shape_equal(carried_shape(other), carried_shape(clue->value));
}

/* An input that looks just like the clue's value: the one at its position, else the first. */
static Value find_likeness(const Clue *clue) {
  const Node *node = clue->value.node;
  if (clue->value.index < node->input_count && could_hand_on(clue, clue->value.index)) {
    return node->inputs[clue->value.index];
  }
  for (int input = 0; input < node->input_count; input++) {
    if (could_hand_on(clue, input)) {
      return node->inputs[input];
    }
  }
  return NO_VALUE;
}

/* Leaves `out_next` alone if the clue's value is the source. */
static Status step(Walk *walk, Value *out_next) {
  const Node *node = walk->clue.value.node;
  if (node->op == OP_Parameter) {
    *out_next = step_from_parameter(walk, node);
    return STATUS_OK;
  }
  if (node_is_control_flow(node)) {
    return step_from_control_flow(walk, node, out_next);
  }
  if (node_can_be_probed(node) && walk->clue.quality == QUALITY_SIZE) {
    TRY(find_source_of_size(walk, out_next));
  } else if (node_can_be_probed(node) && walk->clue.quality == QUALITY_RANK) {
    TRY(find_source_of_rank(walk, out_next));
  }
  if (!out_next->node) {
    *out_next = find_likeness(&walk->clue);
  }
  return STATUS_OK;
}

Status tracker_follow(Tracker *tracker, Clue *clue, Trail *trail) {
  Arena *arena = &tracker->library->arena;
  Walk walk = {tracker, *clue};
  Table visited = {0};
  for (Value next = clue->value; next.node;) {
    const Type *type = value_type(next); /* Each output has a type of its own. */
    if (table_get(&visited, KEY_OF(type))) {
      break;
    }
    TRY(table_set_copy(arena, &visited, KEY_OF(type), type));
    TRY(trail_extend(arena, trail, (TrailStep){next.node->origin, next.node->op, *type}));
    walk.clue.value = next;
    *clue = walk.clue;
    next = NO_VALUE;
    TRY(step(&walk, &next));
  }
  return STATUS_OK;
}
