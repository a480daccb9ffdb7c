/* Activity analysis: which values lie on a path from what is varied to what is measured. */
#ifndef WHORL_AUTODIFF_ACTIVITY_H
#define WHORL_AUTODIFF_ACTIVITY_H

#include "autodiff/custom.h"
#include "autodiff/rule.h"
#include "functions/build/request.h"

/* What is known of one function's values. They are numbered, for side tables. */
typedef struct {
  const Function *function;
  int *first_output; /* By node id, and once more for the total. */
  int first_vertex;  /* Where its values, and then its nodes, start in the program's graph. */
  /* By number: the value in which its gradient gathers. That is itself, or the earlier value that
   * it merely hands on (through Identity, round a loop, or as the read of a variable). */
  Value *accumulators;
  DType *dtypes; /* By number: of its gradient, or DTYPE_INVALID if it is not active. */
} FunctionActivity;

typedef struct {
  FunctionArray functions; /* The closure of the function that holds the request. */
  FunctionActivity **by_id;
  const Node
      *pop; /* One on the path, if any. No edge leads from a push to it, so stacks must go. */
} ProgramActivity;

/* Analyses the function that holds `request`, and all that it calls. */
MUST_CHECK Status activity_analyze(Arena *arena, const Node *request, const Rule *const *rules,
                                   ProgramActivity *out_program);

static inline int activity_number(const FunctionActivity *activity, Value value) {
  return activity->first_output[value.node->id] + value.index;
}

static inline int activity_value_count(const FunctionActivity *activity) {
  return activity->first_output[activity->function->nodes.count];
}

static inline Value activity_accumulator(const FunctionActivity *activity, Value value) {
  return activity->accumulators[activity_number(activity, value)];
}

static inline DType activity_dtype(const FunctionActivity *activity, Value value) {
  return activity->dtypes[activity_number(activity, value)];
}

static inline bool value_is_active(const FunctionActivity *activity, Value value) {
  return activity_dtype(activity, value) != DTYPE_INVALID;
}

/* Whether a gradient flows through the node: an input and an output are active. */
bool node_is_active(const FunctionActivity *activity, const Node *node);

/* Whether each output's derivative is simply that of the input at the same position. */
bool node_hands_on(const Node *node);

/* Whether a loop's body hands variable `index` back unchanged. */
bool activity_forwards(const FunctionActivity *body, int index);

/* The type of an active value's gradient. */
Type activity_gradient_type(const FunctionActivity *activity, Value value);

/* Whether values of this type can have a gradient, other than by being a variable's handle. */
bool dtype_has_gradient(DType dtype);

#endif
