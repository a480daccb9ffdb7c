/* What a shape rule sees.
 *
 * One rule serves twice. While a function is built, it works on what is known of the inputs. Before
 * a kernel runs, unless that first time proved all, it works on the real tensors. So a rule holds
 * every check of shapes, attributes and shape-like values (axes, sizes, paddings), and its kernel
 * repeats none of them. On entry the outputs have their dtypes and unknown shapes. */
#ifndef WHORL_FUNCTIONS_OPS_INFERENCE_H
#define WHORL_FUNCTIONS_OPS_INFERENCE_H

#include "functions/ir/ir.h"

typedef struct Inference {
  const Node *node;       /* For its op, attributes and counts. */
  Tensor *const *tensors; /* The real inputs at run time; else NULL. */
  Type *outputs;
  Arena *arena;      /* For Contents. NULL at run time, when contents are not tracked. */
  bool lacked_value; /* The rule asked for a value that is not known yet. */
} Inference;

const Shape *input_shape(const Inference *inference, int input);

/* The static type, for the contents of a handle. */
const Type *input_type(const Inference *inference, int input);

/* The input's value, or NULL if it is not known yet. Asking makes the rule run again at run time.
 */
const Tensor *input_value(Inference *inference, int input);

/* Fail unless the input can have this rank. The message names the input as the op table does. */
MUST_CHECK Status input_require_rank(const Inference *inference, int input, int rank);
MUST_CHECK Status input_require_rank_at_least(const Inference *inference, int input, int rank);

/* The same for a shape. */
MUST_CHECK Status input_require_shape(const Inference *inference, int input, const Shape *expected);

/* A short run of integers, of which any, or even the number, may be unknown. */
typedef struct {
  int count; /* Or UNKNOWN. */
  int64_t values[2 * MAX_RANK];
  bool known[2 * MAX_RANK];
  bool all_known;
} Integers;

/* The elements of an integer input, flattened. Sees through Shape, Size, Rank, Pack, ConcatV2,
 * Cast, slices and simple arithmetic. Fails if there are too many to be axes, sizes or paddings. */
MUST_CHECK Status input_integers(Inference *inference, int input, Integers *out_integers);

/* The same view of any value, outside a rule. Returns whether all of it is known. */
bool value_integers(Value value, Integers *out_integers);

/* The same view of a tensor whose elements are few enough. */
void tensor_integers(const Tensor *tensor, Integers *out_integers);

/* An input that is a vector of sizes, as a shape. Fails on a negative size. */
MUST_CHECK Status input_as_shape(Inference *inference, int input, Shape *out_shape);

/* The same for the lists' convention: a size of -1 is unknown, and so is the rank of the scalar -1.
 */
MUST_CHECK Status input_as_partial_shape(Inference *inference, int input, Shape *out_shape);

/* Rules that many ops share. */
ShapeRule infer_nothing;   /* The shapes stay unknown, and nothing is checked. */
ShapeRule infer_scalars;   /* Each output is a scalar. */
ShapeRule infer_unchanged; /* Output 0 has the shape of input 0. */
ShapeRule infer_identity;  /* Each output has the whole type of the input at its position. */
ShapeRule infer_same;      /* All inputs have one shape, and output 0 has it too. */
ShapeRule infer_broadcast; /* Output 0 has the shape of all inputs, broadcast. */

/* Sets the types, `proven` and `problem` of a node that is neither control flow nor a parameter,
 * from its inputs. Fails only for lack of memory. */
MUST_CHECK Status infer_node(Node *node);

#endif
