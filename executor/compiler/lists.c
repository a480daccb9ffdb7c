/* Compiles pushes, pops, reads and writes of scalars and small tensors to accesses of a list's
 * rows. Each changes the list where it is. If it cannot, the kernel runs instead. */
#include "executor/compiler/small/arrays.h"

static bool is_store(const Node *node) {
  return node->op == OP_TensorListPushBack || node->op == OP_TensorListSetItem;
}

static bool is_indexed(const Node *node) {
  return node->op == OP_TensorListGetItem || node->op == OP_TensorListSetItem;
}

static int32_t row_bytes(const Type *element) {
  return (int32_t)(shape_count(&element->shape) * (int64_t)dtype_size(element->dtype));
}

/* The type of the element that a node moves through the rows, or NULL if it cannot. */
static const Type *row_type(const Compiler *compiler, const Node *node) {
  if (node->problem || !(is_store(node) || is_indexed(node) || node->op == OP_TensorListPopBack) ||
      (is_indexed(node) && !is_unboxed(value_type(node->inputs[1])))) {
    return NULL;
  }
  const Type *element = is_store(node) ? value_type(node->inputs[node->input_count - 1])
                                       : &node->types[node->output_count - 1];
  bool fits_slot =
      uses_slots(compiler) && is_small(element) && row_bytes(element) < LARGE_ROW_BYTES;
  return is_unboxed(element) || fits_slot ? element : NULL;
}

static void emit_open(Compiler *compiler, int32_t rows, Place list, const Type *element) {
  emit_code(compiler, (Instruction){DO_OPEN_ROWS, element->dtype, .a = rows, .b = list.index,
                                    .c = list.is_owned, .detail = &element->shape});
}

/* The one node that touches list `index` of a loop, if it does so through its rows; else NULL. */
static const Node *sole_list_user(Compiler *compiler, const Node *loop, int index) {
  const Function *body = loop->callees[1];
  const Usage *test = usage_of(compiler, loop->callees[0]);
  const Usage *usage = usage_of(compiler, body);
  if (!usage || loop->types[index].dtype != DTYPE_VARIANT || test->uses[index].count > 0) {
    return NULL;
  }
  Value list = function_parameter(body, index);
  if (function_forwards(body, index)) {
    const Node *user = usage->uses[index].count == 2 ? usage->uses[index].first : NULL;
    return user && user->op == OP_TensorListGetItem ? user : NULL;
  }
  Value result = body->results[index];
  bool is_sole = usage->uses[index].count == 1 && uses_of(usage, result)->count == 1;
  return is_sole && result.index == 0 && result.node->input_count > 0 &&
                 value_equal(result.node->inputs[0], list) &&
                 result.node->op != OP_TensorListGetItem
             ? result.node
             : NULL;
}

void open_rows_for(Compiler *compiler, const Node *user, Place *list) {
  const Type *element = user ? row_type(compiler, user) : NULL;
  if (element) {
    list->rows = new_register(compiler, DTYPE_INVALID);
    emit_open(compiler, list->rows, *list, element);
  }
}

void open_rows_for_loop(Compiler *compiler, const Node *loop, int index, Place *list) {
  open_rows_for(compiler, sole_list_user(compiler, loop, index), list);
}

static Opcode scalar_opcode(const Node *node) {
  if (is_indexed(node)) {
    return is_store(node) ? DO_SET : DO_GET;
  }
  return is_store(node) ? DO_PUSH : DO_POP;
}

static Instruction access_of(Compiler *compiler, Block *block, const Node *node, int32_t rows) {
  Instruction access = {scalar_opcode(node), .flag = attrs_bool(node->attrs, "_write_once"),
                        .b = rows};
  if (is_indexed(node)) {
    access.c = scalar_register(compiler, input_place(block, node, 1));
  }
  return access;
}

/* These two give the position of the jump past the kernel. */

static int emit_scalar_access(Compiler *compiler, Instruction access, Place element) {
  access.dtype = element.dtype;
  *(access.opcode == DO_PUSH ? &access.c : &access.a) = scalar_register(compiler, element);
  return emit_code(compiler, access);
}

static int emit_row_access(Compiler *compiler, Instruction access, Place element,
                           const Type *type) {
  bool stores = access.opcode == DO_PUSH || access.opcode == DO_SET;
  access.opcode += DO_IF_PUSH - DO_PUSH;
  access.a = new_register(compiler, DTYPE_INVALID);
  access.d = row_bytes(type);
  int test = emit_code(compiler, access);
  Array row = array_at(access.a, BASE_ADDRESS, type->dtype, &type->shape);
  Array array = array_of(compiler, element, &type->shape);
  emit_copy(compiler, stores ? row : array, stores ? array : row);
  int leaving = emit_code(compiler, (Instruction){DO_ELSE});
  land_jump(compiler, test);
  return leaving;
}

bool compile_list_access(Compiler *compiler, Block *block, const Node *node) {
  const Type *type = row_type(compiler, node);
  bool writes = node->op != OP_TensorListGetItem;
  if (!type || input_place(block, node, 0).is_owned != writes) {
    return false;
  }
  Place list = input_place(block, node, 0);
  int32_t rows = list.rows != NO_REGISTER ? list.rows : new_register(compiler, DTYPE_INVALID);
  Instruction access = access_of(compiler, block, node, rows);
  Place element = is_store(node) ? input_place(block, node, node->input_count - 1)
                                 : output_place(compiler, block, node, node->output_count - 1);
  if (list.rows == NO_REGISTER) {
    emit_open(compiler, rows, list, type);
  }
  int leaving = type->shape.rank == 0 ? emit_scalar_access(compiler, access, element)
                                      : emit_row_access(compiler, access, element, type);
  if (writes) {
    *place_of(block, node_output(node, 0)) = list;
  }
  emit_kernel_instead(compiler, block, node);
  if (list.rows != NO_REGISTER) {
    emit_open(compiler, rows, list, type);
  }
  land_jump(compiler, leaving);
  return true;
}
