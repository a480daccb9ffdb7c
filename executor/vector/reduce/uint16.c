/* The loops that reduce and combine uint16. */
#include <stdint.h>

typedef uint16_t Element;
typedef uint16_t Wrapping;
typedef int16_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_uint16) = REDUCE_LOOPS;
