/* What the shape rule and the kernel of the ops that parse tf.Example records share. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_NETWORK_DECODE_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_NETWORK_DECODE_H

#include "functions/ir/ir.h"

/* The features that a node asks for are numbered sparse first, then dense, then ragged. Its
 * outputs are the sparse ones' indices, values and shapes; the dense values; the ragged ones'
 * values and row splits. */
typedef struct {
  int sparse_count;
  int dense_count;
  int ragged_count;
  int first_default; /* The input that holds the first dense feature's default. */
  const Shape *dense_shapes;
} ExampleLayout;

ExampleLayout example_layout(const Node *node);

#endif
