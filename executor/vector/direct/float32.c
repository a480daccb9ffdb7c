/* Direct products of float32. Those with more rows go to the tiles. */
#include "executor/vector/registers.h"

typedef float Element;
typedef Register Vector;
enum { MOST_ROWS = 1 };

#define fused register_multiply_add
#define totals_of register_totals

#include "executor/vector/direct/template.h"

const DirectLoops VECTOR_NAME(direct_float32) = {multiply};
