/* The loops that reduce and combine uint64. */
#include <stdint.h>

typedef uint64_t Element;
typedef uint64_t Wrapping;
typedef int64_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_uint64) = REDUCE_LOOPS;
