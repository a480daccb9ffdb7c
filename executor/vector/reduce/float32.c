/* The loops that reduce and combine float32. */
#include <stdint.h>

typedef float Element;
typedef float Wrapping;
typedef int32_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_float32) = REDUCE_LOOPS;
