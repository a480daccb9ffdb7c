/* The loops that reduce and combine uint32. */
#include <stdint.h>

typedef uint32_t Element;
typedef uint32_t Wrapping;
typedef int32_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_uint32) = REDUCE_LOOPS;
