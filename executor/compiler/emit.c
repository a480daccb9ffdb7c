/* Hands out registers and writes single instructions. */
#include "executor/compiler/small/arrays.h"
#include "functions/support/arithmetic.h"

/* More would make frames slow to touch, and deep recursion dear. */
enum { MOST_SLOT_BYTES = 1 << 20, SLOT_ALIGNMENT = 32 };

bool compiler_check(Compiler *compiler, Status status) {
  return status_keep_first(&compiler->status, status);
}

static void *allocate(Compiler *compiler, Arena *arena, int count, size_t size) {
  void *items = NULL;
  return compiler_check(compiler, arena_new(arena, &items, (size_t)count, size)) ? items : NULL;
}

void *compiler_scratch(Compiler *compiler, int count, size_t size) {
  return allocate(compiler, &compiler->scratch, count, size);
}

void *compiler_keep(Compiler *compiler, int count, size_t size) {
  return allocate(compiler, &compiler->program->arena, count, size);
}

int emit_code(Compiler *compiler, Instruction instruction) {
  Procedure *procedure = compiler->procedure;
  Arena *arena = &compiler->program->arena;
  instruction.size = (uint8_t)dtype_size(instruction.dtype);
  compiler_check(compiler, ARRAY_PUSH(arena, &procedure->code, instruction));
  compiler_check(compiler, ARRAY_PUSH(arena, &procedure->locations, compiler->location));
  return procedure->code.count - 1;
}

int emit_test(Compiler *compiler, Opcode opcode, int32_t condition) {
  static const uint8_t with_test[OPCODE_COUNT] = {
#define UNARY(op, T, Result)
#define BINARY UNARY
#define DIVISION UNARY
#define COMPARISON(op, T, Result) [DO_##op##_##T] = DO_##op##_##T##_TEST,
#include "executor/machine/scalar_instructions.def"
  };
  int position = emit_code(compiler, (Instruction){opcode, .b = condition});
  if (!compiler->status && position > 0) {
    Instruction *previous = &compiler->procedure->code.items[position - 1];
    if (with_test[previous->opcode] && previous->a == condition) {
      previous->opcode = with_test[previous->opcode];
    }
  }
  return position;
}

void land_jump(Compiler *compiler, int position) {
  if (!compiler->status) {
    compiler->procedure->code.items[position].jump = compiler->procedure->code.count - position;
  }
}

static Opcode opcode_for(const Operation *operation) {
  static const uint8_t opcodes[] = {
#define UNARY(op, T, Result) DO_##op##_##T,
#define BINARY UNARY
#define DIVISION UNARY
#define COMPARISON UNARY
#include "executor/machine/scalar_instructions.def"
  };
  int row = operation_scalar_row(operation);
  return row < 0 ? DO_APPLY : opcodes[row];
}

void emit_operation(Compiler *compiler, const Operation *operation, int32_t result,
                    const int32_t *operands) {
  Guard guard = operation_guard(operation->op, operation->operand);
  emit_code(compiler,
            (Instruction){opcode_for(operation), .flag = guard, .a = result, .b = operands[0],
                          .c = operands[1], .d = operands[2], .detail = operation});
}

bool is_register_dtype(DType dtype) {
  return dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64 || dtype == DTYPE_INT32 ||
         dtype == DTYPE_INT64 || dtype == DTYPE_BOOL;
}

bool is_unboxed(const Type *type) {
  return type->shape.rank == 0 && is_register_dtype(type->dtype);
}

bool uses_slots(const Compiler *compiler) {
  const Procedure *procedure = compiler->procedure;
  return (compiler->loop_depth > 0 || procedure->borrows_inputs) && !compiler->as_written &&
         procedure->slot_bytes < MOST_SLOT_BYTES;
}

static int32_t add_register(Compiler *compiler, DType dtype, Register initial) {
  Procedure *procedure = compiler->procedure;
  Arena *arena = &compiler->program->arena;
  compiler_check(compiler, ARRAY_PUSH(arena, &procedure->initial, initial));
  compiler_check(compiler, ARRAY_PUSH(arena, &procedure->dtypes, dtype));
  return compiler->status ? NO_REGISTER : procedure->initial.count - 1;
}

int32_t constant_scalar(Compiler *compiler, DType dtype, const void *element) {
  Register value = {.i64 = 0};
  memcpy(&value, element, dtype_size(dtype));
  return add_register(compiler, dtype, value);
}

int32_t new_slot(Compiler *compiler, DType dtype, int32_t count) {
  Procedure *procedure = compiler->procedure;
  Slot slot = {new_register(compiler, DTYPE_INVALID), dtype, count, procedure->slot_bytes};
  int64_t size = count * (int64_t)dtype_size(dtype);
  procedure->slot_bytes += (int32_t)divide_up(size, SLOT_ALIGNMENT) * SLOT_ALIGNMENT;
  compiler_check(compiler, ARRAY_PUSH(&compiler->program->arena, &procedure->slots, slot));
  return slot.index;
}

int32_t new_register(Compiler *compiler, DType dtype) {
  return add_register(compiler, dtype, (Register){.i64 = 0});
}

int32_t new_tensor_registers(Compiler *compiler, int count) {
  int *total = &compiler->procedure->tensor_count;
  if (__builtin_add_overflow(*total, count, total)) {
    compiler_check(compiler, status_out_of_memory());
  }
  return compiler->status ? -1 : -*total;
}

Place new_place(Compiler *compiler, const Type *type) {
  if (is_unboxed(type)) {
    return (Place){new_register(compiler, type->dtype), type->dtype, .is_scalar = true};
  }
  return (Place){new_tensor_registers(compiler, 1), type->dtype, .is_owned = true};
}

Place array_place(Compiler *compiler, Array array, bool is_writable) {
  Array *kept = compiler_scratch(compiler, 1, sizeof *kept);
  if (kept) {
    *kept = array;
  }
  return (Place){array.index, array.dtype, .array = kept, .is_writable = is_writable};
}

static int32_t constant_register(Compiler *compiler, Tensor *constant) {
  return add_register(compiler, DTYPE_INVALID, (Register){.tensor = constant});
}

Place constant_place(Compiler *compiler, Tensor *constant) {
  Type type = type_of_tensor(constant);
  Place place = {.dtype = type.dtype, .is_scalar = is_unboxed(&type), .constant = constant};
  place.index = place.is_scalar ? constant_scalar(compiler, type.dtype, constant->data)
                                : constant_register(compiler, constant);
  return place;
}

int32_t scalar_register(Compiler *compiler, Place place) {
  if (place.is_scalar) {
    return place.index;
  }
  int32_t tensor = tensor_register(compiler, place);
  int32_t scalar = new_register(compiler, place.dtype);
  emit_code(compiler, (Instruction){DO_UNBOX, place.dtype, .a = scalar, .b = tensor});
  return scalar;
}

static void box_array(Compiler *compiler, int32_t box, const Array *array) {
  Shape *shape = compiler_keep(compiler, 1, sizeof *shape);
  if (shape) {
    *shape = array->shape;
    emit_code(compiler, (Instruction){DO_RENEW, array->dtype, .a = box, .detail = shape});
    emit_copy(compiler, array_at(box, BASE_TENSOR, array->dtype, shape), *array);
  }
}

/* A box stays in its register until the frame ends, so that a loop fills the same one each time. */
int32_t tensor_register(Compiler *compiler, Place place) {
  if (!place.is_scalar && !place.array) {
    return place.index;
  }
  if (place.constant) {
    return constant_register(compiler, place.constant);
  }
  int32_t box = new_tensor_registers(compiler, 1);
  emit_transfer(compiler, (Place){box, place.dtype}, place, false);
  return box;
}

static Opcode copy_opcode(DType dtype) {
  if (dtype_size(dtype) == 1) {
    return DO_COPY_1;
  }
  return dtype_size(dtype) == 4 ? DO_COPY_4 : DO_COPY_8;
}

static Opcode transfer_opcode(Place target, Place source, bool gives_up) {
  if (source.is_scalar) {
    return target.is_scalar ? copy_opcode(source.dtype) : DO_BOX;
  }
  return target.is_scalar ? DO_UNBOX : gives_up ? DO_MOVE : DO_SHARE;
}

void emit_transfer(Compiler *compiler, Place target, Place source, bool is_last) {
  bool gives_up = is_last && source.is_owned;
  if (target.array) {
    emit_copy(compiler, *target.array, array_of(compiler, source, &target.array->shape));
  } else if (source.array && !target.is_scalar) {
    box_array(compiler, target.index, source.array);
  } else {
    int32_t from = source.array ? tensor_register(compiler, source) : source.index;
    emit_code(compiler, (Instruction){transfer_opcode(target, source, gives_up), source.dtype,
                                      .a = target.index, .b = from});
  }
  if (gives_up && (target.array || target.is_scalar)) {
    emit_code(compiler, (Instruction){DO_RELEASE, .a = source.index});
  }
}

void emit_mark(Compiler *compiler, MarkKind kind, const Node *node, int32_t operand) {
  if (compiler->is_observed) {
    emit_code(compiler, (Instruction){DO_MARK, .flag = kind, .b = operand, .detail = node});
  }
}

void emit_zero(Compiler *compiler, int32_t target) {
  int32_t zero = constant_scalar(compiler, DTYPE_INT32, &(int32_t){0});
  emit_code(compiler, (Instruction){DO_COPY_4, DTYPE_INT32, .a = target, .b = zero});
}
