/* The loops that reduce and combine uint8 and bool. */
#include <stdint.h>

typedef uint8_t Element;
typedef uint8_t Wrapping;
typedef int8_t Bits;

#include "executor/vector/reduce/template.h"

const ReduceLoops VECTOR_NAME(reduce_uint8) = REDUCE_LOOPS;
