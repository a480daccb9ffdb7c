/* The loops that reduce and combine float64. */
#include <stdint.h>

typedef double Element;
typedef double Wrapping;
typedef int64_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_float64) = REDUCE_LOOPS;
