/* What is known of a value before it is computed.
 * Types are sound: the compiler relies on them, so a rule says "unknown" rather than guess. */
#ifndef WHORL_FUNCTIONS_IR_TYPE_H
#define WHORL_FUNCTIONS_IR_TYPE_H

#include "functions/support/tensor.h"

typedef struct Contents Contents;

typedef struct {
  DType dtype;
  Shape shape;
  const Contents *contents; /* What a variant or resource holds; NULL if that is unknown. */
} Type;

typedef enum {
  CONTENTS_VARIABLE, /* items[0] is the declared type, which each read checks. */
  CONTENTS_LIST,     /* items[0] covers each element. TensorArrays and stacks use this too. */
  CONTENTS_OPTIONAL, /* One item for each component. */
  CONTENTS_TABLE,    /* The types of one key and of one value. */
} ContentsKind;

/* Immutable. A Type points only to those that type_holding made. */
struct Contents {
  ContentsKind kind;
  /* Nothing has been stored yet, so a join takes the other side's items as they are. The items of
   * a vacant list are what was declared of its elements; a vacant optional has none. */
  bool vacant;
  int count;
  const Type *items;
};

Type type_of(DType dtype, const Shape *shape);
Type type_scalar(DType dtype);
Type type_unknown_shape(DType dtype);
Type type_of_tensor(const Tensor *tensor);

/* A scalar variant or resource with a copy of `contents` and its items in `arena`. Contents nested
 * past MAX_TYPE_DEPTH become unknown, which bounds the fixed point of a loop. */
MUST_CHECK Status type_holding(Arena *arena, DType dtype, Contents contents, Type *out_type);

/* The type of a variable's value or of a list's elements, or NULL if it is unknown. */
const Type *type_item(const Type *type);

bool type_equal(const Type *a, const Type *b);
uint64_t type_hash(uint64_t seed, const Type *type);

/* Whether every value of type `specific` is of type `general`. */
bool type_covers(const Type *general, const Type *specific);

/* The most specific type that covers both, which have one dtype. `out_type` may be an operand. */
MUST_CHECK Status type_join(Arena *arena, const Type *a, const Type *b, Type *out_type);

/* Appends "float32[2,?]" or "list<float32[2]>". */
void type_print(Buffer *buffer, const Type *type);

#endif
