/* The loops that reduce and combine int16. */
#include <stdint.h>

typedef int16_t Element;
typedef uint16_t Wrapping;
typedef int16_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_int16) = REDUCE_LOOPS;
