/* The loops that reduce and combine int32. */
#include <stdint.h>

typedef int32_t Element;
typedef uint32_t Wrapping;
typedef int32_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_int32) = REDUCE_LOOPS;
