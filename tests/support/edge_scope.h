/* What the two halves of edge_program share. Every die is rolled in a statement of its own, so that
 * a seed gives the same program under any compiler. */
#ifndef WHORL_TESTS_SUPPORT_EDGE_SCOPE_H
#define WHORL_TESTS_SUPPORT_EDGE_SCOPE_H

#include "tests/support/testing.h"

enum { EDGE_SCOPE_SIZE = 16 };

typedef struct {
  Builder *builder;
  Dice *dice;
  int depth;                     /* How much deeper control flow may nest. */
  bool is_quiet;                 /* No effects, so that iterations may run at once. */
  int64_t sizes[2];              /* Of the program's axes. */
  DType dtypes[2];               /* The types that it mostly uses. */
  Value integers[2];             /* Scalars from 0 up: one that is fed, and the nearest counter. */
  Value values[EDGE_SCOPE_SIZE]; /* The newest first. Their shapes are known. */
} EdgeScope;

bool one_in(const EdgeScope *scope, int odds);
void scope_add(EdgeScope *scope, Value value);

Tensor *edge_tensor(const EdgeScope *scope, const Type *type);
Type pick_type(const EdgeScope *scope);

/* A value in scope; one of this type; an int32 scalar from 0 to below `limit`; a scalar bool. */
Value pick_value(const EdgeScope *scope);
Value pick_typed(const EdgeScope *scope, Type type);
Value pick_index(const EdgeScope *scope, int64_t limit);
Value pick_predicate(const EdgeScope *scope);

/* `x`, or if it is floating, small whole numbers with its NaNs and infinities. */
Value build_summable(Builder *builder, Value x);

/* One op without callees, or a few. Gives "none" if the dice asked for one that cannot be. */
Value build_random_op(const EdgeScope *scope);

#endif
