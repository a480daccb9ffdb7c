/* The derivative of one function: a forward function that also gives what the backward one needs,
 * and that backward function. */
#ifndef WHORL_AUTODIFF_DERIVATIVE_H
#define WHORL_AUTODIFF_DERIVATIVE_H

#include "autodiff/differentiation.h"

/* What a caller says of each parameter. */
enum {
  WANTED = 1 << 0,      /* The backward function gives its gradient. */
  ACCUMULATED = 1 << 1, /* It also takes the gradient so far, and adds to that. */
  INVARIANT = 1 << 2,   /* It is the same in every iteration, so it costs nothing to keep. */
  COUNTER = 1 << 3,     /* It follows from the number of the iteration, likewise. */
  STEADY = 1 << 4,      /* A handle whose variable the caller can read on the function's behalf. */
  FILLED = 1 << 5,      /* A list whose slots are each written once, and held nothing active. */
  CARRIED = 1 << 6,     /* It depends on an earlier iteration of the nearest loop around it. */
};

typedef struct {
  uint8_t *parameters;
  bool *seeded; /* By result: whether the backward function takes its gradient. */
} Plan;

typedef enum {
  RESIDUAL_PARAMETER, /* The operand at `index`. */
  RESIDUAL_VARIABLE,  /* The value of the variable whose handle is the operand at `index`. */
  RESIDUAL_SAVED,     /* The forward function's result at `index`. */
} ResidualKind;

/* A value of the forward pass that the backward pass needs. */
typedef struct {
  ResidualKind kind;
  int index;
  Type type;
} Residual;

/* forward:  (parameters...) -> (results..., saved values...)
 * backward: (seeds..., gradients so far..., residuals...) -> (wanted gradients...)
 *
 * While a recursive function is being differentiated, both are unfinished. */
typedef struct {
  Function *forward;
  Function *backward;
  ARRAY_OF(Residual) residuals;
} Derivative;

/* Whether work on such values costs less than keeping them, and gains much from vector lanes. */
static inline bool is_tiny(const Type *type) {
  enum { MOST_ELEMENTS = 64 };
  int64_t count = shape_count(&type->shape);
  return !dtype_is_boxed(type->dtype) && count >= 0 && count <= MOST_ELEMENTS;
}

/* A plan that asks for nothing. Returns false after a failure, which sticks to the builder. */
bool plan_create(Builder *builder, Arena *arena, const Function *function, Plan *out_plan);

/* Differentiates `function`, once for each plan. NULL after a failure, which sticks to `caller`. */
const Derivative *derive(Differentiation *differentiation, Builder *caller,
                         const Function *function, Plan plan);

#endif
