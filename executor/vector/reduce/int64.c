/* The loops that reduce and combine int64. */
#include <stdint.h>

typedef int64_t Element;
typedef uint64_t Wrapping;
typedef int64_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_int64) = REDUCE_LOOPS;
