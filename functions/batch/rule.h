/* What a batching rule sees. A rule is called only for a node with an input that differs by lane,
 * or one that draws. */
#ifndef WHORL_FUNCTIONS_BATCH_RULE_H
#define WHORL_FUNCTIONS_BATCH_RULE_H

#include "functions/analysis/uses.h"
#include "functions/batch/lanes.h"

typedef struct BatchRule BatchRule;

/* One node on its way into a batched function. */
typedef struct {
  Lanes *lanes;
  Builder *builder;
  Arena *scratch;
  const BatchRule *rule;
  const Node *node;
  const Uses *uses; /* By output. */
  Mapped *in;       /* The rule may change these. */
  Mapped *out;
} BatchStep;

#define INPUT(position) (1U << (position))
#define ALL_INPUTS (~0U)

struct BatchRule {
  Op op;
  /* Sets the outputs; or returns false, having built nothing with an effect, to have the node run
   * lane by lane. */
  bool (*apply)(BatchStep *step);
  unsigned data;    /* The inputs that may differ by lane. With any other, the rule is not tried. */
  unsigned checked; /* Those whose values can make the op fail. They arrive shadowed. */
  int argument;     /* The input that holds axes or sizes, for rules that several ops share. */
};

/* The tables, each of which ends with a zeroed row. */
extern const BatchRule elementwise_batch_rules[], shape_batch_rules[], slice_batch_rules[],
    gather_batch_rules[], stacked_batch_rules[], list_batch_rules[], control_batch_rules[];

/* The rules that an op's traits imply. */
bool batch_forwarding(BatchStep *step);
bool batch_broadcasting(BatchStep *step);
bool batch_same_shapes(BatchStep *step);
bool batch_along_axes(BatchStep *step);

bool batch_loop(BatchStep *step);

/* These end a rule, and return true. */

/* Gives the one output, a batch. */
bool give_batch(BatchStep *step, Value batch);

/* Builds the same op on the inputs as they now are, all of whose outputs are batches. The second
 * also replaces some attributes. */
bool repeat_op(BatchStep *step);
bool repeat_op_with(BatchStep *step, Attrs changes);

/* Writes the node in other ops, for one row, and batches those. Returns false if that fails. */
bool batch_expansion(BatchStep *step, Expansion *expansion);

/* Makes batches of the uniform ones among a set of inputs. */
void spread_inputs(BatchStep *step, unsigned inputs);

/* Has the lanes lie along the first axis, in the inputs and for the rest of this rule. */
void put_lanes_first(BatchStep *step);

/* An input that gives the shape of output 0, as a uniform value; or "none" if it is not one. */
Value uniform_output_shape(BatchStep *step, int input);

/* A function batched for operands of certain kinds. */
typedef struct {
  Function *function; /* Takes the operands, then any size and any mask. NULL if there is none. */
  Kind *kinds;        /* Of its results. */
  bool is_masked;
  const Node *obstacle;
} Version;

/* NULL if the function cannot be batched, and after a failure. */
const Version *batch_version(BatchStep *step, const Function *callee, const Kind *kinds,
                             bool is_masked);

/* Copies a version's nodes here, and gives its results, or NULL after a failure. */
Value *inline_version(const Lanes *lanes, const Version *version, const Value *operands);

Node *call_version(const Lanes *lanes, const Version *version, const Value *operands);

/* Zeroed scratch memory, or NULL after a failure. */
void *batch_scratch(BatchStep *step, int count, size_t size);

#endif
