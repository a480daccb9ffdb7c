/* Prints nests as loops with constant bounds. Short ones are unrolled, so that the compiler keeps
 * their elements in registers, and long ones are vectorised.
 *
 * Neighbours with the same box share their loops, if each point needs only what the same point has
 * computed. A slot that lives only within those loops is then a scalar. Slot N is vN. */
#include "executor/native/printer.h"
#include "executor/nests/nest.h"

enum {
  MOST_IN_GROUP = 64,
  VECTOR_LOOP = 8,    /* The least length that is vectorised. */
  MOST_UNROLLED = 16, /* Points. */
  MOST_LITERALS = 64, /* In one constant. */
  /* Slots past this stay in the frame, since a thread may have a small stack. */
  MOST_STACK_BYTES = 40 << 10,
};

typedef struct {
  int begin;
  int end;
  int rank;
  int axes[NEST_MOST_AXES]; /* The innermost of the axes that each loop runs through. */
  int32_t lengths[NEST_MOST_AXES];
} Group;

static const Nest *nest_at(const Printer *printer, int position) {
  return printer->code[position].detail;
}

static int32_t register_at(const Printer *printer, int position, int operand) {
  return nest_at(printer, position)->maps[operand].index;
}

/* Whether an operand of one nest, and the output of another, either are apart or meet only at the
 * same point. */
static bool meets_in_step(const Printer *printer, int position, int operand, int writer) {
  const Nest *nest = nest_at(printer, position);
  const IndexMap *map = &nest->maps[operand];
  const IndexMap *written = &nest_at(printer, writer)->maps[0];
  return register_at(printer, position, operand) != register_at(printer, writer, 0) ||
         (map->offset == written->offset && map->step == 0 &&
          !(nest->kind == NEST_GATHER && operand == 1) &&
          memcmp(map->strides, written->strides, sizeof map->strides) == 0);
}

static bool calls_library(const Nest *nest) {
  return nest->kind == NEST_APPLY && nest->operation && nest->operation->prefers_loop &&
         nest->count >= VECTOR_LOOP;
}

/* It would keep its neighbours from using vectors. */
static bool stands_alone(const Nest *nest) {
  return calls_library(nest) ||
         (nest->kind == NEST_APPLY && nest->operation && nest->count >= VECTOR_LOOP &&
          operation_lacks_vectors(nest->operation));
}

static bool can_share_loops(const Printer *printer, int first, int second) {
  const Nest *a = nest_at(printer, first);
  const Nest *b = nest_at(printer, second);
  bool can = a->kind != NEST_SCATTER && b->kind != NEST_SCATTER && a->rank > 0 &&
             !stands_alone(a) && !stands_alone(b) && memcmp(a->dims, b->dims, sizeof a->dims) == 0;
  for (int i = 0; can && i < a->operand_count; i++) {
    can = meets_in_step(printer, first, i, second);
  }
  for (int i = 0; can && i < b->operand_count; i++) {
    can = meets_in_step(printer, second, i, first);
  }
  return can;
}

static bool can_join(const Printer *printer, const Group *group) {
  bool can =
      printer->code[group->end].opcode == DO_NEST && group->end - group->begin < MOST_IN_GROUP;
  for (int position = group->begin; can && position < group->end; position++) {
    can = can_share_loops(printer, position, group->end);
  }
  return can;
}

/* Whether every operand goes on from an axis to the next without a jump. */
static bool can_merge_axes(const Printer *printer, const Group *group, int axis) {
  bool can = true;
  for (int position = group->begin; position < group->end; position++) {
    const Nest *nest = nest_at(printer, position);
    for (const IndexMap *map = nest->maps; map < nest->maps + nest->operand_count; map++) {
      can &= map->strides[axis] == map->strides[axis + 1] * nest->dims[axis + 1];
    }
  }
  return can;
}

static Group find_group(const Printer *printer, int begin, int end) {
  Group group = {begin, begin + 1};
  while (group.end < end && can_join(printer, &group)) {
    group.end++;
  }
  const Nest *nest = nest_at(printer, begin);
  for (int axis = 0; axis < nest->rank; axis++) {
    if (axis == 0 || !can_merge_axes(printer, &group, axis - 1)) {
      group.lengths[group.rank++] = 1;
    }
    group.axes[group.rank - 1] = axis;
    group.lengths[group.rank - 1] *= nest->dims[axis];
  }
  return group;
}

/* Bytes beside wider numbers would make the compiler's vectors too long for a short loop. */
static const char *local_type(DType dtype) {
  return c_type(dtype == DTYPE_BOOL ? DTYPE_INT32 : dtype);
}

static void print_slot_copy(Printer *printer, const Slot *slot, bool stores) {
  Term local = term_format("v%d[i]", slot->index);
  Term framed = term_format("((%s *)r[%d].address)[i]", c_type(slot->dtype), slot->index);
  print_line(printer, "#pragma GCC unroll %d", slot->count <= MOST_UNROLLED ? MOST_UNROLLED : 1);
  print_line(printer, "for (int i = 0; i < %d; i++) %s = %s;", slot->count,
             stores ? framed.text : local.text, stores ? local.text : framed.text);
}

void print_slot_store(Printer *printer, int32_t index) {
  if (printer->roles[index] == LOCAL_ARRAY) {
    print_slot_copy(printer, printer->slots[index], true);
  }
}

static void declare_slot(Printer *printer, const Slot *slot) {
  int64_t bytes = slot->count * (int64_t)(slot->dtype == DTYPE_BOOL ? 4 : dtype_size(slot->dtype));
  if (slot->count > MOST_UNROLLED && printer->stack_bytes + bytes > MOST_STACK_BYTES) {
    printer->roles[slot->index] = FRAME_ARRAY;
    print_line(printer, "%s *v%d = r[%d].address;", c_type(slot->dtype), slot->index, slot->index);
    return;
  }
  printer->roles[slot->index] = LOCAL_ARRAY;
  printer->stack_bytes += bytes;
  print_line(printer, "%s v%d[%d];", local_type(slot->dtype), slot->index, slot->count);
  if (is_shared(printer, slot->index)) {
    print_slot_copy(printer, slot, false);
  }
}

/* A short constant is spelled out, so that the compiler can fold its elements. */
static void declare_constant(Printer *printer, int32_t index, const Tensor *constant) {
  Term literals[MOST_LITERALS];
  bool is_spelled = constant->count <= MOST_LITERALS;
  for (int i = 0; is_spelled && i < constant->count; i++) {
    Register element = {.i64 = 0};
    memcpy(&element, tensor_at(constant, i), constant->element_size);
    is_spelled = find_literal(constant->dtype, &element, &literals[i]);
  }
  printer->roles[index] = FRAME_ARRAY;
  if (!is_spelled) {
    print_line(printer, "const %s *v%d = elements_of(r[%d]);", c_type(constant->dtype), index,
               index);
    return;
  }
  Buffer *buffer = start_line(printer);
  buffer_format(buffer, "static const %s v%d[] = {", local_type(constant->dtype), index);
  for (int i = 0; i < constant->count; i++) {
    buffer_format(buffer, "%s%s", literals[i].text, i + 1 < constant->count ? ", " : "};\n");
  }
}

static const Tensor *constant_in(const Printer *printer, const IndexMap *map, int32_t index) {
  return map->base == BASE_TENSOR && index > 0 ? printer->procedure->initial.items[index].tensor
                                               : NULL;
}

static bool lives_within(const Printer *printer, int32_t index, const Group *group) {
  const RegisterUse *use = &printer->uses[index];
  return use->first >= group->begin && use->last < group->end && use->write_count == 1;
}

static void declare_in_head(Printer *printer, int32_t index, const Tensor *constant) {
  int depth = printer->depth;
  printer->text = &printer->head;
  printer->depth = 1;
  if (constant) {
    declare_constant(printer, index, constant);
  } else {
    declare_slot(printer, printer->slots[index]);
  }
  printer->text = &printer->body;
  printer->depth = depth;
}

static void declare_operands(Printer *printer, const Group *group, int position) {
  const Nest *nest = nest_at(printer, position);
  for (int i = 0; i < nest->operand_count; i++) {
    const IndexMap *map = &nest->maps[i];
    int32_t index = register_at(printer, position, i);
    const Tensor *constant = constant_in(printer, map, index);
    if (map->base == BASE_TENSOR && !constant) {
      print_line(printer, "%s *t%d_%d = elements_of(r[%d]);", c_type(map->dtype), position, i,
                 index);
    } else if (printer->roles[index] != UNSEEN) {
      continue;
    } else if (!constant && nest->kind != NEST_PRODUCT && lives_within(printer, index, group)) {
      printer->roles[index] = TEMPORARY;
    } else {
      declare_in_head(printer, index, constant);
    }
  }
}

/* Loop N counts with iN. `extra` is a further term of the position, or NULL. */
static Term element_of(const Printer *printer, const Group *group, int position, int operand,
                       const char *extra) {
  const IndexMap *map = &nest_at(printer, position)->maps[operand];
  int32_t index = register_at(printer, position, operand);
  if (map->base == BASE_SCALAR) {
    return value_of(printer, index);
  }
  Term array = term_format("v%d", index);
  if (map->base == BASE_TENSOR && !constant_in(printer, map, index)) {
    array = term_format("t%d_%d", position, operand);
  } else if (map->base == BASE_ADDRESS && !printer->slots[index]) {
    array = term_format("((%s *)v%d)", c_type(map->dtype), index);
  } else if (printer->roles[index] == TEMPORARY) {
    return array;
  }
  Term sum = term_format("%s", "");
  for (int loop = 0; loop < group->rank; loop++) {
    int32_t stride = map->strides[group->axes[loop]];
    if (stride != 0) {
      sum = term_format(stride == 1 ? "%s + i%d" : "%s + i%d * %d", sum.text, loop, stride);
    }
  }
  if (extra) {
    sum = term_format("%s + %s", sum.text, extra);
  }
  if (map->offset != 0 || !sum.text[0]) {
    sum = term_format("%s + %d", sum.text, map->offset);
  }
  return term_format("%s[%s]", array.text, sum.text + strlen(" + "));
}

static Term output_of(const Printer *printer, const Group *group, int position) {
  const IndexMap *map = nest_at(printer, position)->maps;
  int32_t index = register_at(printer, position, 0);
  if (map->base == BASE_SCALAR) {
    return target_of(printer, index);
  }
  bool is_new =
      map->base == BASE_ADDRESS && printer->slots[index] && printer->roles[index] == TEMPORARY;
  return is_new ? term_format("%s v%d", local_type(map->dtype), index)
                : element_of(printer, group, position, 0, NULL);
}

static void print_assignment(Printer *printer, Term target, const Operation *operation,
                             const Term *operands) {
  Buffer *buffer = start_line(printer);
  buffer_format(buffer, "%s = ", target.text);
  if (operation) {
    print_operation(printer->source, buffer, operation, operands);
  } else {
    buffer_append_string(buffer, operands[0].text);
  }
  buffer_append_string(buffer, ";\n");
}

/* Assigns the nest's operation on its inputs; in a fold, on those of term k. */
static void print_term(Printer *printer, const Group *group, int position, Term target,
                       bool has_k) {
  const Nest *nest = nest_at(printer, position);
  Term operands[NEST_MOST_OPERANDS - 1];
  for (int i = 1; i < nest->operand_count; i++) {
    Term step = term_format("k * %d", nest->maps[i].step);
    operands[i - 1] = element_of(printer, group, position, i, has_k ? step.text : NULL);
  }
  print_assignment(printer, target, nest->operation, operands);
}

static void print_fold(Printer *printer, const Group *group, int position) {
  const Nest *nest = nest_at(printer, position);
  const char *type = local_type(nest->maps[0].dtype);
  Term total = term_format("s%d", position);
  print_term(printer, group, position, term_format("%s %s", type, total.text), false);
  print_line(printer, "#pragma GCC unroll %d", nest->depth);
  print_line(printer, "for (int k = 1; k < %d; k++) {", nest->depth);
  printer->depth++;
  print_term(printer, group, position, term_format("%s term", type), true);
  print_assignment(printer, total, nest->combine, (Term[]){total, term_format("term")});
  printer->depth--;
  print_line(printer, "}");
  print_assignment(printer, output_of(printer, group, position), NULL, &total);
}

static void print_indexed(Printer *printer, const Group *group, int position) {
  const Nest *nest = nest_at(printer, position);
  Term shift = element_of(printer, group, position, 2, NULL);
  if (nest->kind == NEST_GATHER) {
    Term from = element_of(printer, group, position, 1, shift.text);
    print_assignment(printer, output_of(printer, group, position), NULL, &from);
    return;
  }
  Term both[] = {element_of(printer, group, position, 0, shift.text),
                 element_of(printer, group, position, 1, NULL)};
  print_assignment(printer, both[0], nest->combine, nest->combine ? both : both + 1);
}

static void open_loops(Printer *printer, const Group *group) {
  const Nest *nest = nest_at(printer, group->begin);
  int32_t points = nest->count;
  for (int loop = 0; loop < group->rank; loop++) {
    int32_t length = group->lengths[loop];
    if (loop == group->rank - 1 && length >= VECTOR_LOOP && nest->kind != NEST_SCATTER) {
      /* Other nests write such rows one by one, and a load that spans two stores must wait. */
      bool has_short_rows =
          nest->count <= MOST_UNROLLED && nest->dims[nest->rank - 1] < VECTOR_LOOP;
      print_line(printer, "#pragma omp simd%s", has_short_rows ? " simdlen(4)" : "");
    } else if (points <= MOST_UNROLLED) {
      print_line(printer, "#pragma GCC unroll %d", length);
    }
    print_line(printer, "for (int i%d = 0; i%d < %d; i%d++) {", loop, loop, length, loop);
    printer->depth++;
    points /= length;
  }
}

static void close_loops(Printer *printer, const Group *group) {
  for (int loop = 0; loop < group->rank; loop++) {
    printer->depth--;
    print_line(printer, "}");
  }
}

/* The group has one nest, whose operands are copied to dense arrays, and its output back. */
static void print_library_call(Printer *printer, const Group *group) {
  const Nest *nest = nest_at(printer, group->begin);
  Term point = term_format("i0");
  for (int loop = 1; loop < group->rank; loop++) {
    point = term_format("(%s) * %d + i%d", point.text, group->lengths[loop], loop);
  }
  print_line(printer, "{");
  printer->depth++;
  print_line(printer, "%s dense[%d][%d];", c_type(nest->operation->operand), NEST_MOST_OPERANDS,
             nest->count);
  open_loops(printer, group);
  for (int i = 1; i < nest->operand_count; i++) {
    print_line(printer, "dense[%d][%s] = %s;", i, point.text,
               element_of(printer, group, group->begin, i, NULL).text);
  }
  close_loops(printer, group);
  print_line(printer, "host->apply(host, %d, dense[0], (void *[]){dense[1], dense[2], dense[3]});",
             group->begin);
  open_loops(printer, group);
  print_line(printer, "%s = dense[0][%s];", output_of(printer, group, group->begin).text,
             point.text);
  close_loops(printer, group);
  printer->depth--;
  print_line(printer, "}");
}

static void print_product(Printer *printer, const Group *group) {
  Term firsts[NEST_MOST_OPERANDS];
  for (int i = 0; i < NEST_MOST_OPERANDS; i++) {
    int operand = i < nest_at(printer, group->begin)->operand_count ? i : 0;
    firsts[i] = element_of(printer, group, group->begin, operand, NULL);
  }
  print_line(printer, "host->apply(host, %d, &%s, (void *[]){&%s, &%s, &%s});", group->begin,
             firsts[0].text, firsts[1].text, firsts[2].text, firsts[3].text);
}

int print_nests(Printer *printer, int position, int end) {
  Group group = find_group(printer, position, end);
  for (position = group.begin; position < group.end; position++) {
    declare_operands(printer, &group, position);
  }
  if (nest_at(printer, group.begin)->kind == NEST_PRODUCT) {
    print_product(printer, &group);
    return group.end;
  }
  if (calls_library(nest_at(printer, group.begin))) {
    print_library_call(printer, &group);
    return group.end;
  }
  open_loops(printer, &group);
  for (position = group.begin; position < group.end; position++) {
    NestKind kind = nest_at(printer, position)->kind;
    if (kind == NEST_APPLY) {
      print_term(printer, &group, position, output_of(printer, &group, position), false);
    } else if (kind == NEST_FOLD) {
      print_fold(printer, &group, position);
    } else {
      print_indexed(printer, &group, position);
    }
  }
  close_loops(printer, &group);
  return group.end;
}
