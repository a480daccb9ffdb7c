/* Hands out registers and writes single instructions. */
#include "executor/compiler/compiler.h"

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

bool is_unboxed(const Type *type) {
  DType dtype = type->dtype;
  return type->shape.rank == 0 &&
         (dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64 || dtype == DTYPE_INT32 ||
          dtype == DTYPE_INT64 || dtype == DTYPE_BOOL);
}

static int32_t add_register(Compiler *compiler, DType dtype, Register initial) {
  Procedure *procedure = compiler->procedure;
  Arena *arena = &compiler->program->arena;
  compiler_check(compiler, ARRAY_PUSH(arena, &procedure->initial, initial));
  compiler_check(compiler, ARRAY_PUSH(arena, &procedure->dtypes, dtype));
  return compiler->status ? NO_REGISTER : procedure->initial.count - 1;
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

static int32_t constant_register(Compiler *compiler, Tensor *constant) {
  return add_register(compiler, DTYPE_INVALID, (Register){.tensor = constant});
}

Place constant_place(Compiler *compiler, Tensor *constant) {
  Type type = type_of_tensor(constant);
  Place place = {.dtype = type.dtype, .is_scalar = is_unboxed(&type), .constant = constant};
  if (place.is_scalar) {
    Register value = {.i64 = 0};
    memcpy(&value, constant->data, constant->element_size);
    place.index = add_register(compiler, type.dtype, value);
  } else {
    place.index = constant_register(compiler, constant);
  }
  return place;
}

int32_t scalar_register(Compiler *compiler, Place place) {
  if (place.is_scalar) {
    return place.index;
  }
  int32_t scalar = new_register(compiler, place.dtype);
  emit_code(compiler, (Instruction){DO_UNBOX, place.dtype, .a = scalar, .b = place.index});
  return scalar;
}

/* A box stays in its register until the frame ends, so that a loop fills the same one each time. */
int32_t tensor_register(Compiler *compiler, Place place) {
  if (!place.is_scalar) {
    return place.index;
  }
  if (place.constant) {
    return constant_register(compiler, place.constant);
  }
  int32_t box = new_tensor_registers(compiler, 1);
  emit_code(compiler, (Instruction){DO_BOX, place.dtype, .a = box, .b = place.index});
  return box;
}

static Opcode copy_opcode(DType dtype) {
  if (dtype_size(dtype) == 1) {
    return DO_COPY_1;
  }
  return dtype_size(dtype) == 4 ? DO_COPY_4 : DO_COPY_8;
}

void emit_transfer(Compiler *compiler, Place target, Place source, bool is_last) {
  bool gives_up = is_last && source.is_owned;
  Opcode opcode = gives_up ? DO_MOVE : DO_SHARE;
  if (source.is_scalar) {
    opcode = target.is_scalar ? copy_opcode(source.dtype) : DO_BOX;
  } else if (target.is_scalar) {
    opcode = DO_UNBOX;
  }
  emit_code(compiler, (Instruction){opcode, source.dtype, .a = target.index, .b = source.index});
  if (opcode == DO_UNBOX && gives_up) {
    emit_code(compiler, (Instruction){DO_RELEASE, .a = source.index});
  }
}

void emit_mark(Compiler *compiler, MarkKind kind, const Node *node, int32_t operand) {
  if (compiler->is_observed) {
    emit_code(compiler, (Instruction){DO_MARK, .flag = kind, .b = operand, .detail = node});
  }
}
