/* Lowers tf.data to ordinary loops over the library's functions; docs/datasets.md says how. */
#ifndef WHORL_COMPAT_DATASETS_H
#define WHORL_COMPAT_DATASETS_H

#include "lowering/pass.h"

/* Whether it makes a dataset or takes elements from one. */
bool op_uses_dataset(Op op);
bool node_uses_dataset(const Node *node);

/* Replaces those nodes, in place, in a program that holds only what is needed. The pipeline's graph
 * tells which datasets other steps may have given to an iterator. */
MUST_CHECK Status lower_datasets(Pipeline *pipeline);

/* The same, unless the loops could not be written to a file: they would use an iterator, read
 * records, or hand a dataset to an op that Whorl lacks. Then the datasets stay as they are. */
MUST_CHECK Status lower_datasets_to_write(Pipeline *pipeline);

#endif
