/* Finds operations. */
#include "executor/elements/operation.h"

DType dtype_computed(DType dtype) {
  switch (dtype) {
  case DTYPE_FLOAT16:
  case DTYPE_BFLOAT16:
    return DTYPE_FLOAT32;
  case DTYPE_INT8:
  case DTYPE_INT16:
  case DTYPE_UINT8:
  case DTYPE_UINT16:
  case DTYPE_UINT32:
    return DTYPE_INT64;
  case DTYPE_COMPLEX64:
    return DTYPE_COMPLEX128;
  default:
    return dtype;
  }
}

static Op without_synonyms(Op op, DType operand) {
  return op == OP_RealDiv || (op == OP_TruncateDiv && dtype_is_integer(operand)) ? OP_Div : op;
}

const Operation *operation_find(Op op, DType operand, DType result) {
  const ElementLoops *loops = VECTOR_SELECT_WIDEST(element_loops);
  op = without_synonyms(op, operand);
  for (const Operation *row = loops->operations; row < loops->operations + loops->count; row++) {
    if (row->op == op && row->operand == operand && (op != OP_Cast || row->result == result)) {
      return row;
    }
  }
  return NULL;
}

#define TYPE_f32 DTYPE_FLOAT32
#define TYPE_f64 DTYPE_FLOAT64
#define TYPE_i32 DTYPE_INT32
#define TYPE_i64 DTYPE_INT64
#define TYPE_b8 DTYPE_BOOL

bool operation_lacks_vectors(const Operation *operation) {
  bool from_float = dtype_is_floating(operation->operand);
  DType other = from_float ? operation->result : operation->operand;
  bool converts_wide_integers = operation->op == OP_Cast && dtype_is_integer(other) &&
                                dtype_size(other) == 8 &&
                                (from_float || dtype_is_floating(operation->result));
  return (from_float && operation->cost >= SCALAR_COST) ||
         (converts_wide_integers && !cpu_has_avx512());
}

int operation_scalar_row(const Operation *operation) {
  static const struct {
    Op op;
    DType dtype;
  } rows[] = {
#define UNARY(op, T, Result) {OP_##op, TYPE_##T},
#define BINARY UNARY
#define DIVISION UNARY
#define COMPARISON UNARY
#include "executor/machine/scalar_instructions.def"
  };
  for (int i = 0; i < COUNT_OF(rows); i++) {
    if (rows[i].op == operation->op && rows[i].dtype == operation->operand) {
      return i;
    }
  }
  return -1;
}

Guard operation_guard(Op op, DType operand) {
  if (!dtype_is_integer(operand)) {
    return GUARD_NONE;
  }
  switch (without_synonyms(op, operand)) {
  case OP_Div:
  case OP_Mod:
  case OP_FloorDiv:
  case OP_FloorMod:
    return GUARD_NOT_ZERO;
  case OP_Pow:
    return dtype_is_unsigned(operand) ? GUARD_NONE : GUARD_NOT_NEGATIVE;
  default:
    return GUARD_NONE;
  }
}

Status guard_failure(Guard guard) {
  return status_invalid("%s", guard == GUARD_NOT_ZERO
                                  ? "integer division by zero"
                                  : "integers to negative integer powers are not allowed");
}
