/* The rule for every op that only moves elements, in a way that is known before it runs.
 *
 * It needs no description of any of them. It numbers the elements of the inputs, runs the op's own
 * kernel on the numbers, and reads off where each went. An output that one index map describes is a
 * view. Any other is cut into boxes that have one each, and those are copied. */
#include "executor/compiler/small/small.h"

enum { MOST_NUMBERED = 1 << 12, MOST_BOXES = 64, ZERO = -1, TAKEN = -2 };

/* Where an element of an output comes from. */
typedef struct {
  int input; /* Or ZERO; or TAKEN, once it is in a box. */
  int32_t offset;
} Element;

typedef struct {
  int input;
  Array from; /* Its shape is the box's. */
  int64_t corner[MAX_RANK];
} Box;

typedef struct {
  Box boxes[MOST_BOXES];
  int count;
} Boxes;

/* The inputs of the output's own type are moved, and the others say how. */
static bool is_moved(const Node *node, int input) {
  const OpDefinition *definition = op_definition(node->op);
  int index;
  return arguments_locate(definition->inputs, node->attrs, input, &index)->type_attr ==
         definition->outputs.items[0].type_attr;
}

static bool can_be_probed(const Node *node) {
  int64_t count = 0;
  for (int i = 0; i < node->input_count; i++) {
    const Type *type = value_type(node->inputs[i]);
    if (!is_moved(node, i) ? !value_constant(node->inputs[i])
                           : !is_addressable(type) && shape_count(&type->shape) != 0) {
      return false;
    }
    count += is_moved(node, i) ? shape_count(&type->shape) : 0;
  }
  return count < MOST_NUMBERED;
}

/* A bool has room for one bit of its number, so the kernel then runs once for each. */
static int64_t digit_of(int64_t number, DType dtype, int round) {
  return dtype == DTYPE_BOOL ? number >> round & 1 : number;
}

static Status number_inputs(Arena *arena, const Node *node, int round, Tensor **inputs) {
  int64_t number = 1;
  for (int i = 0; i < node->input_count; i++) {
    const Type *type = value_type(node->inputs[i]);
    inputs[i] = value_constant(node->inputs[i]);
    if (is_moved(node, i)) {
      TRY(tensor_create(type->dtype, &type->shape, &inputs[i]));
      TRY(arena_adopt_tensor(arena, inputs[i]));
      for (int64_t element = 0; element < inputs[i]->count; element++) {
        tensor_set_integer(inputs[i], element, digit_of(number++, type->dtype, round));
      }
    }
  }
  return STATUS_OK;
}

/* Adds to `numbers`, which has a row for each output. */
static Status probe_once(Arena *arena, const Node *node, int round, int32_t **numbers) {
  Tensor **inputs;
  Tensor **outputs;
  TRY(ARENA_NEW(arena, &inputs, node->input_count));
  TRY(ARENA_NEW(arena, &outputs, node->output_count));
  TRY(number_inputs(arena, node, round, inputs));
  TRY(kernel_evaluate(node, inputs, outputs));
  for (int i = 0; i < node->output_count; i++) {
    for (int64_t element = 0; element < outputs[i]->count; element++) {
      numbers[i][element] += (int32_t)(tensor_get_integer(outputs[i], element) << round);
    }
    tensor_release(outputs[i]);
  }
  return STATUS_OK;
}

static Status probe(Arena *arena, const Node *node, int32_t ***out_numbers) {
  TRY(ARENA_NEW(arena, out_numbers, node->output_count));
  for (int i = 0; i < node->output_count; i++) {
    TRY(ARENA_NEW(arena, &(*out_numbers)[i], shape_count(&node->types[i].shape)));
  }
  int rounds = node->types[0].dtype == DTYPE_BOOL ? __builtin_ctz(MOST_NUMBERED) : 1;
  for (int round = 0; round < rounds; round++) {
    TRY(probe_once(arena, node, round, *out_numbers));
  }
  return STATUS_OK;
}

/* Where the array keeps the element that is at `position` in row-major order. */
static int32_t offset_of(const Array *array, int64_t position) {
  int64_t offset = array->offset;
  for (int axis = array->shape.rank - 1; axis >= 0; axis--) {
    offset += position % array->shape.dims[axis] * array->strides[axis];
    position /= array->shape.dims[axis];
  }
  return (int32_t)offset;
}

/* Lists the source of each number. `arrays` receives the moved inputs. */
static Status list_sources(const Site *site, Arena *arena, Array *arrays, Element **out_sources) {
  ARRAY_OF(Element) sources = {0};
  TRY(ARRAY_PUSH(arena, &sources, (Element){ZERO}));
  for (int i = 0; i < site->node->input_count; i++) {
    int64_t count = is_moved(site->node, i) ? shape_count(value_shape(site->node->inputs[i])) : 0;
    arrays[i] = count > 0 ? input_array(site, i) : (Array){0};
    for (int64_t position = 0; position < count; position++) {
      TRY(ARRAY_PUSH(arena, &sources, (Element){i, offset_of(&arrays[i], position)}));
    }
  }
  *out_sources = sources.items;
  return STATUS_OK;
}

/* The positions of a box's elements in the row-major output. */
static Array box_positions(const Box *box, Array whole) {
  for (int axis = 0; axis < whole.shape.rank; axis++) {
    whole = array_slice(whole, axis, box->corner[axis], box->from.shape.dims[axis]);
  }
  return whole;
}

/* Whether the box's index map also holds for the next layer along `axis`. */
static bool can_grow(const Box *box, int axis, const Array *whole, const Element *elements) {
  int64_t size = box->from.shape.dims[axis];
  Array positions = array_slice(box_positions(box, *whole), axis, 0, 1);
  Array from = array_slice(box->from, axis, size, 1);
  positions.offset += (int32_t)size * whole->strides[axis];
  for (int64_t i = 0; i < shape_count(&from.shape); i++) {
    Element element = elements[offset_of(&positions, i)];
    if (element.input != box->input || element.offset != offset_of(&from, i)) {
      return false;
    }
  }
  return true;
}

/* Takes the largest box that it readily finds with its corner at `position`. */
static Box take_box(const Array *whole, Element *elements, int32_t position) {
  Box box = {elements[position].input, {.shape = whole->shape, elements[position].offset}};
  for (int axis = whole->shape.rank - 1, rest = position; axis >= 0; axis--) {
    box.corner[axis] = rest % whole->shape.dims[axis];
    box.from.shape.dims[axis] = 1;
    rest /= (int)whole->shape.dims[axis];
  }
  for (int axis = whole->shape.rank - 1; axis >= 0; axis--) {
    int64_t room = whole->shape.dims[axis] - box.corner[axis];
    int64_t *size = &box.from.shape.dims[axis];
    int32_t next = room > 1 ? position + whole->strides[axis] : position;
    box.from.strides[axis] = elements[next].offset - box.from.offset;
    while (*size < room && can_grow(&box, axis, whole, elements)) {
      ++*size;
    }
    box.from.strides[axis] = *size > 1 ? box.from.strides[axis] : 0;
  }
  Array positions = box_positions(&box, *whole);
  for (int64_t i = 0; i < shape_count(&positions.shape); i++) {
    elements[offset_of(&positions, i)].input = TAKEN;
  }
  return box;
}

/* Cuts all but the zeros into boxes, and says whether they are few enough. */
static bool cut_into_boxes(const Shape *shape, const int32_t *numbers, const Element *sources,
                           Boxes *boxes) {
  Element elements[NEST_MOST_POINTS];
  Array whole = array_at(NO_REGISTER, BASE_TENSOR, DTYPE_INVALID, shape);
  int32_t count = (int32_t)shape_count(shape);
  for (int32_t position = 0; position < count; position++) {
    elements[position] = sources[numbers[position]];
  }
  for (int32_t position = 0; position < count; position++) {
    if (elements[position].input >= 0) {
      if (boxes->count == MOST_BOXES) {
        return false;
      }
      boxes->boxes[boxes->count++] = take_box(&whole, elements, position);
    }
  }
  return true;
}

static Array box_source(const Box *box, const Array *inputs) {
  Array from = box->from;
  from.index = inputs[box->input].index;
  from.base = inputs[box->input].base;
  from.dtype = inputs[box->input].dtype;
  return from;
}

static void give_boxes(const Site *site, int output, const Boxes *boxes, const Array *inputs) {
  Compiler *compiler = site->compiler;
  const Type *type = &site->node->types[output];
  int64_t zeros = shape_count(&type->shape);
  for (int i = 0; i < boxes->count; i++) {
    zeros -= shape_count(&boxes->boxes[i].from.shape);
  }
  if (boxes->count == 1 && zeros == 0) {
    give_output(site, output, box_source(&boxes->boxes[0], inputs));
    return;
  }
  Array out = array_new(compiler, type->dtype, &type->shape);
  if (zeros > 0) {
    emit_copy(compiler, out, array_scalar(compiler, type->dtype, 0));
  }
  for (const Box *box = boxes->boxes; box < boxes->boxes + boxes->count; box++) {
    emit_copy(compiler, box_positions(box, out), box_source(box, inputs));
  }
  give_output(site, output, out);
}

static Status try_movement(const Site *site, Arena *arena, bool *out_is_compiled) {
  const Node *node = site->node;
  int32_t **numbers;
  Array *inputs;
  Element *sources;
  Boxes *boxes;
  TRY(probe(arena, node, &numbers));
  TRY(ARENA_NEW(arena, &inputs, node->input_count));
  TRY(list_sources(site, arena, inputs, &sources));
  TRY(ARENA_NEW(arena, &boxes, node->output_count));
  for (int i = 0; i < node->output_count; i++) {
    if (!cut_into_boxes(&node->types[i].shape, numbers[i], sources, &boxes[i])) {
      return STATUS_OK;
    }
  }
  for (int i = 0; i < node->output_count; i++) {
    give_boxes(site, i, &boxes[i], inputs);
  }
  *out_is_compiled = true;
  return STATUS_OK;
}

bool compile_movement(const Site *site) {
  const Node *node = site->node;
  if (!op_has(node->op, MOVES | RESHAPES) || node->output_count > MOST_BOXES ||
      !has_small_values(node, node->input_count) || !can_be_probed(node)) {
    return false;
  }
  Arena arena = {0};
  bool is_compiled = false;
  Status status = try_movement(site, &arena, &is_compiled);
  arena_free(&arena);
  /* A kernel that refuses its constants will do so again if the node runs. */
  if (status && status_code(status) != CODE_RESOURCE_EXHAUSTED) {
    status_free(status);
    return false;
  }
  return !compiler_check(site->compiler, status) || is_compiled;
}
