/* The loops that reduce and combine int8. */
#include <stdint.h>

typedef int8_t Element;
typedef uint8_t Wrapping;
typedef int8_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_int8) = REDUCE_LOOPS;
