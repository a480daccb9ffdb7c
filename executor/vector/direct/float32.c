/* Direct products of float32. */
#include "executor/vector/math.h"
#include "executor/vector/registers.h"

typedef float Element;
typedef Register Vector;

#define fused register_multiply_add
#define fused_element multiply_add
#define totals_of register_totals

#include "executor/vector/direct/template.h"

const DirectLoops VECTOR_NAME(direct_float32) = {multiply, multiply_many};
