/* Prints each fused chain of element-wise ops as one loop, whose values stay in vector registers.
 *
 * Where the shapes are known, the loop is over whole rows, with their lengths, strides and margins
 * as constants. Otherwise it is over one block, whose inputs the block loop has laid out.
 *
 * Input N is inN and the result of step N is tN. An element is stored only after all its inputs
 * have been read, so an output may share its memory with an input. */
#include <inttypes.h>

#include "executor/kernels/math/fused.h"
#include "executor/native/source.h"
#include "functions/support/arithmetic.h"

/* Shorter rows are better gathered into blocks. */
enum { VECTOR_LENGTH = 8 };

typedef struct {
  const void *plan;
  const ElementProgram *elements;
  const Walk *walk; /* NULL for a loop over one block. */
  DType
      dtypes[ELEMENT_MOST_SLOTS]; /* Of the inputs, and of what each other slot holds at the end. */
  bool is_stored[ELEMENT_MOST_SLOTS];
} Chain;

static DType operand_dtype(const Operation *operation, int operand) {
  return operation->op == OP_SelectV2 && operand == 0 ? DTYPE_BOOL : operation->operand;
}

/* Whether every step has C that a compiler can vectorise. */
static bool study_steps(Chain *chain) {
  const ElementProgram *elements = chain->elements;
  for (const Step *step = elements->steps; step < elements->steps + elements->step_count; step++) {
    const Operation *operation = step->operation;
    if (!operation->expression || operation->prefers_loop || operation_lacks_vectors(operation)) {
      return false;
    }
    for (int i = 0; i < operation->arity; i++) {
      chain->dtypes[step->operands[i]] = operand_dtype(operation, i);
    }
    chain->dtypes[step->result] = operation->result;
    chain->is_stored[step->result] = step->result < elements->input_count + elements->output_count;
  }
  return true;
}

/* A vector of bytes has so many lanes that most of a middling row would be left over. */
static bool wastes_lanes(const ElementProgram *elements, const Walk *walk) {
  enum { BYTE_LANES = 32, LONG_ROW = 8 * BYTE_LANES };
  bool has_bytes = false;
  for (int slot = 0; slot < elements->input_count + elements->output_count; slot++) {
    bool is_single =
        slot < elements->input_count && walk->accesses[slot].axes[walk->space.rank - 1].stride == 0;
    has_bytes |= elements->sizes[slot] == 1 && !is_single;
  }
  return has_bytes && walk->row_length % BYTE_LANES != 0 && walk->row_length < LONG_ROW;
}

/* Only a masked load, which came with AVX, lets a loop with margins or a seam use vectors. */
static bool suits_rows(const ElementProgram *elements, const Walk *walk) {
  if (!walk || walk->count == 0 || walk->count > INT32_MAX || walk->blocks_per_row > 1) {
    return false;
  }
  for (int input = 0; input < elements->input_count; input++) {
    const Access *access = &walk->accesses[input];
    int64_t stride = access->axes[walk->space.rank - 1].stride;
    bool can_mask = cpu_has_avx2() && stride == 1 && elements->sizes[input] >= sizeof(float);
    bool is_padded = access->kind == ACCESS_SHIFTED || access->kind == ACCESS_PADDED;
    bool has_seam = access->axes[walk->space.rank - 1].seam > 0;
    if (stride < -1 || stride > 2 || ((is_padded || has_seam) && !can_mask) ||
        access->kind == ACCESS_INDEXED) {
      return false;
    }
  }
  return walk->row_count == 1 ||
         (walk->row_length >= VECTOR_LENGTH && !wastes_lanes(elements, walk));
}

static ViewAxis last_axis(const Chain *chain, int input) {
  if (chain->walk) {
    return chain->walk->accesses[input].axes[chain->walk->space.rank - 1];
  }
  return (ViewAxis){.stride = fused_uniform_inputs(chain->plan) >> input & 1 ? 0 : 1};
}

static void print_indices(Buffer *buffer, const Walk *walk) {
  int64_t inner_rows = walk->row_count;
  for (int axis = 0; axis < walk->space.rank - 1; axis++) {
    inner_rows /= walk->space.dims[axis];
    buffer_format(buffer, "    i64 i%d = row", axis);
    if (inner_rows > 1) {
      buffer_format(buffer, " / %" PRId64, inner_rows);
    }
    if (axis > 0) {
      buffer_format(buffer, " %% %" PRId64, walk->space.dims[axis]);
    }
    buffer_append_string(buffer, ";\n");
  }
}

/* Prints the tests that `index` is outside the margins, each followed by " && ". */
static void print_margin_tests(Buffer *buffer, const char *index, ViewAxis axis, int64_t size) {
  if (axis.before > 0) {
    buffer_format(buffer, "%s >= %d && ", index, axis.before);
  }
  if (axis.after > 0) {
    buffer_format(buffer, "%s < %" PRId64 " && ", index, size - axis.after);
  }
}

/* Turns the tests, if there are any after `start`, into the beginning of a conditional. */
static bool end_margin_tests(Buffer *buffer, size_t start) {
  bool has_tests = buffer->size > start && !buffer->failed;
  if (has_tests) {
    buffer->size -= strlen("&& ");
    buffer_append_string(buffer, "? ");
  }
  return has_tests;
}

/* A row that lies in a margin is read from `zeros`. */
static void print_row_address(Buffer *buffer, const Chain *chain, int input) {
  const Shape *space = &chain->walk->space;
  const Access *access = &chain->walk->accesses[input];
  const char *type = c_type(chain->dtypes[input]);
  size_t start = buffer->size;
  for (int axis = 0; axis < space->rank - 1; axis++) {
    print_margin_tests(buffer, term_format("i%d", axis).text, access->axes[axis],
                       space->dims[axis]);
  }
  bool has_margins = end_margin_tests(buffer, start);
  buffer_format(buffer, "(%s *)slots[%d]", type, input);
  for (int axis = 0; axis < space->rank - 1; axis++) {
    if (access->axes[axis].stride != 0) {
      buffer_format(buffer, " + i%d * %" PRId64, axis, access->axes[axis].stride);
    }
    if (access->axes[axis].seam > 0) {
      buffer_format(buffer, " + (i%d < %" PRId64 " ? 0 : %" PRId64 ")", axis,
                    access->axes[axis].seam, access->axes[axis].jump);
    }
  }
  if (access->offset != 0) {
    buffer_format(buffer, " %c %" PRId64, access->offset > 0 ? '+' : '-', imaxabs(access->offset));
  }
  if (has_margins) {
    buffer_format(buffer, " : (%s *)zeros", type);
  }
}

/* A known divisor or distance is far cheaper. Other constants stay inputs, so that chains which
 * differ only in those share one function. */
static bool find_integer(const Chain *chain, int input, Term *out_term) {
  const void *constant = fused_constant(chain->plan, input);
  if (!constant || !dtype_is_integer(chain->dtypes[input])) {
    return false;
  }
  Register value = {0};
  memcpy(&value, constant, chain->elements->sizes[input]);
  return find_literal(chain->dtypes[input], &value, out_term);
}

/* An input that is the same along the loop is read before it. */
static void print_input(Buffer *buffer, const Chain *chain, int input) {
  const char *type = c_type(chain->dtypes[input]);
  bool is_single = last_axis(chain, input).stride == 0;
  Term literal;
  if (is_single && find_integer(chain, input, &literal)) {
    buffer_format(buffer, "const %s in%d = %s;\n", type, input, literal.text);
    return;
  }
  buffer_format(buffer, is_single ? "const %s in%d = *(" : "const %s *in%d = ", type, input);
  if (chain->walk) {
    print_row_address(buffer, chain, input);
  } else {
    buffer_format(buffer, "(%s *)slots[%d]", type, input);
  }
  buffer_append_string(buffer, is_single ? ");\n" : ";\n");
}

static void print_slots(Buffer *buffer, const Chain *chain, const char *indent) {
  for (int slot = 0; slot < chain->elements->slot_count; slot++) {
    const char *type = c_type(chain->dtypes[slot]);
    if (type && slot < chain->elements->input_count) {
      buffer_append_string(buffer, indent);
      print_input(buffer, chain, slot);
    } else if (chain->is_stored[slot]) {
      buffer_format(buffer, "%s%s *out%d = (%s *)slots[%d]", indent, type, slot, type, slot);
      if (chain->walk && chain->walk->row_count > 1) {
        bool is_transient =
            chain->elements->transients >> (slot - chain->elements->input_count) & 1;
        buffer_format(buffer, " + %s * %" PRId64, is_transient ? "(row - begin)" : "row",
                      chain->walk->row_length);
      }
      buffer_append_string(buffer, ";\n");
    }
  }
}

/* The columns of a row that one loop covers. */
typedef struct {
  int64_t begin;
  int64_t end;
  bool is_tail; /* Its results wait in the arrays tailN. */
} Columns;

/* Gives an input's element. It needs a statement if the columns reach a margin or cross a seam. */
static Term print_load(Buffer *buffer, const Chain *chain, int input, Columns columns,
                       const char *indent) {
  ViewAxis axis = last_axis(chain, input);
  int64_t length = chain->walk ? chain->walk->row_length : 0;
  axis.before = axis.before > columns.begin ? axis.before : 0;
  axis.after = length - axis.after < columns.end ? axis.after : 0;
  Term near = term_format(axis.stride == 0   ? "in%d"
                          : axis.stride == 1 ? "in%d[i]"
                                             : "in%d[i * %d]",
                          input, (int)axis.stride);
  Term far = term_format("in%d[i + %" PRId64 "]", input, axis.jump);
  bool crosses_seam = axis.seam > columns.begin && axis.seam < columns.end;
  if (!view_axis_is_padded(axis) && !crosses_seam) {
    return axis.seam > 0 && axis.seam <= columns.begin ? far : near;
  }
  buffer_format(buffer, "%s  %s edge%d = ", indent, c_type(chain->dtypes[input]), input);
  if (crosses_seam) {
    buffer_format(buffer, "origin + i < %" PRId64 " ? %s : %s;\n", axis.seam, near.text, far.text);
  } else {
    size_t start = buffer->size;
    print_margin_tests(buffer, "origin + i", axis, length);
    end_margin_tests(buffer, start);
    buffer_format(buffer, "%s : 0;\n", near.text);
  }
  return term_format("edge%d", input);
}

static void print_loop(Source *source, Buffer *buffer, const Chain *chain, Columns columns,
                       const char *indent) {
  const ElementProgram *elements = chain->elements;
  Term end = chain->walk ? term_format("%" PRId64, columns.end) : term_format("count");
  buffer_format(buffer, "#pragma omp simd\n%sfor (%s i = %" PRId64 "; i < %s; i++) {\n", indent,
                chain->walk ? "i32" : "i64", columns.begin, end.text);
  Term values[ELEMENT_MOST_SLOTS];
  for (int input = 0; input < elements->input_count; input++) {
    values[input] = print_load(buffer, chain, input, columns, indent);
  }
  for (int k = 0; k < elements->step_count; k++) {
    const Step *step = &elements->steps[k];
    const uint8_t *slots = step->operands;
    buffer_format(buffer, "%s  %s t%d = ", indent, c_type(step->operation->result), k);
    print_operation(source, buffer, step->operation,
                    (Term[]){values[slots[0]], values[slots[1]], values[slots[2]]});
    buffer_append_string(buffer, ";\n");
    values[step->result] = term_format("t%d", k);
  }
  for (int slot = 0; slot < elements->slot_count; slot++) {
    if (chain->is_stored[slot] && columns.is_tail) {
      buffer_format(buffer, "%s  tail%d[i - %" PRId64 "] = %s;\n", indent, slot, columns.begin,
                    values[slot].text);
    } else if (chain->is_stored[slot]) {
      buffer_format(buffer, "%s  out%d[i] = %s;\n", indent, slot, values[slot].text);
    }
  }
  buffer_format(buffer, "%s}\n", indent);
}

/* The whole vectors in the middle of a row, where no input has a margin or a seam. */
static Columns find_plain_columns(const Chain *chain) {
  int64_t length = chain->walk->row_length;
  Columns plain = {0, length};
  for (int input = 0; input < chain->elements->input_count; input++) {
    ViewAxis axis = last_axis(chain, input);
    bool has_late_seam = 2 * axis.seam > length;
    plain.begin = greater(plain.begin, has_late_seam ? 0 : axis.before + axis.seam);
    plain.end = lesser(plain.end, has_late_seam ? axis.seam : length - axis.after);
  }
  plain.begin = divide_up(plain.begin, VECTOR_LENGTH) * VECTOR_LENGTH;
  plain.end -= plain.end < length ? plain.end % VECTOR_LENGTH : 0;
  return plain.begin + VECTOR_LENGTH < plain.end ? plain : (Columns){0, length};
}

/* The ends of a row get loops of their own, so that the middle needs no masks. */
static void print_columns(Source *source, Buffer *buffer, const Chain *chain, int64_t end,
                          const char *indent) {
  Columns plain = find_plain_columns(chain);
  int64_t bounds[] = {0, plain.begin, lesser(plain.end, end), end};
  for (int i = 1; i < COUNT_OF(bounds); i++) {
    if (bounds[i - 1] < bounds[i]) {
      print_loop(source, buffer, chain, (Columns){bounds[i - 1], bounds[i]}, indent);
    }
  }
}

/* A row that does not fill its last vector ends with one that overlaps the one before. That is
 * computed first and stored last, since an output may lie over an input. */
static void print_row_with_tail(Source *source, Buffer *buffer, const Chain *chain,
                                const char *indent) {
  int64_t length = chain->walk->row_length;
  for (int slot = 0; slot < chain->elements->slot_count; slot++) {
    if (chain->is_stored[slot]) {
      buffer_format(buffer, "%s%s tail%d[%d];\n", indent, c_type(chain->dtypes[slot]), slot,
                    VECTOR_LENGTH);
    }
  }
  print_loop(source, buffer, chain, (Columns){length - VECTOR_LENGTH, length, true}, indent);
  print_columns(source, buffer, chain, length - length % VECTOR_LENGTH, indent);
  for (int slot = 0; slot < chain->elements->slot_count; slot++) {
    if (chain->is_stored[slot]) {
      buffer_format(buffer, "%s__builtin_memcpy(out%d + %" PRId64 ", tail%d, sizeof tail%d);\n",
                    indent, slot, length - VECTOR_LENGTH, slot, slot);
    }
  }
}

static void print_inner_loop(Source *source, Buffer *buffer, const Chain *chain,
                             const char *indent) {
  const Walk *walk = chain->walk;
  print_slots(buffer, chain, indent);
  if (!walk) {
    print_loop(source, buffer, chain, (Columns){0, 0}, indent);
  } else if (walk->row_count > 1 && walk->row_length % VECTOR_LENGTH != 0) {
    print_row_with_tail(source, buffer, chain, indent);
  } else {
    print_columns(source, buffer, chain, walk->row_length, indent);
  }
}

static bool has_zero_rows(const Chain *chain) {
  bool is_padded = false;
  for (int input = 0; input < chain->elements->input_count; input++) {
    for (int axis = 0; axis < chain->walk->space.rank - 1; axis++) {
      is_padded |= view_axis_is_padded(chain->walk->accesses[input].axes[axis]);
    }
  }
  return is_padded;
}

/* A compiler that knew which columns lie beyond an edge would branch, and then use no vectors. */
static void print_origin(Buffer *buffer, const Chain *chain) {
  bool has_edges = false;
  for (int input = 0; input < chain->elements->input_count; input++) {
    ViewAxis axis = last_axis(chain, input);
    has_edges |= view_axis_is_padded(axis) || axis.seam > 0;
  }
  if (has_edges) {
    buffer_append_string(buffer, "  const i32 origin = opaque(0);\n");
  }
}

static void print_body(Source *source, Buffer *buffer, const Chain *chain) {
  const Walk *walk = chain->walk;
  buffer_format(buffer, "(char *const *slots, %s) {\n", walk ? "i64 begin, i64 end" : "i64 count");
  print_origin(buffer, chain);
  if (walk && walk->space.rank > 1) {
    if (has_zero_rows(chain)) {
      buffer_format(buffer, "  static _Alignas(64) char zeros[%" PRId64 "];\n",
                    walk->row_length * chain->elements->widest);
    }
    buffer_append_string(buffer, "  for (i64 row = begin; row < end; row++) {\n");
    print_indices(buffer, walk);
    print_inner_loop(source, buffer, chain, "    ");
    buffer_append_string(buffer, "  }\n");
  } else {
    print_inner_loop(source, buffer, chain, "  ");
  }
  buffer_append_string(buffer, "}\n\n");
}

/* Gives the number of the function with this body, which is printed if it is new. */
static int function_for(Source *source, const Buffer *body) {
  int *number = table_get(&source->chain_numbers, buffer_bytes(body));
  if (!number && source_check(source, ARENA_NEW(&source->arena, &number, 1))) {
    *number = (int)source->chain_numbers.count;
    source_check(
        source, table_set_copy(&source->arena, &source->chain_numbers, buffer_bytes(body), number));
    buffer_format(&source->functions, "void chain_%d%s", *number, buffer_string(body));
  }
  return number ? *number : 0;
}

static void print_chain(Source *source, const void *plan) {
  Chain chain = {plan, fused_element_program(plan)};
  if (!study_steps(&chain)) {
    return;
  }
  chain.walk = suits_rows(chain.elements, fused_walk(plan)) ? fused_walk(plan) : NULL;
  Buffer body = {0};
  print_body(source, &body, &chain);
  if (source_check(source, buffer_status(&body))) {
    PrintedChain printed = {fused_element_program(plan), function_for(source, &body),
                            chain.walk != NULL};
    source_check(source, ARRAY_PUSH(&source->arena, &source->chains, printed));
  }
  buffer_free(&body);
}

void print_chains(Source *source, const Procedure *procedure) {
  for (int position = 0; position < procedure->code.count && !source->status; position++) {
    const Instruction *at = &procedure->code.items[position];
    const Invocation *invocation =
        at->opcode == DO_KERNEL ? &((const KernelSite *)at->detail)->invocation : NULL;
    if (invocation && invocation->node->op == OP_Fused && !invocation->refusal) {
      print_chain(source, invocation->plan);
    }
  }
}
