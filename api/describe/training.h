/* What the nodes of a training run's graph most likely mean. */
#ifndef WHORL_API_DESCRIBE_TRAINING_H
#define WHORL_API_DESCRIBE_TRAINING_H

#include "api/describe/interface.h"

/* Each list is of tensors or nodes, in the graph's order. */
typedef struct {
  Names losses; /* If there is none, it is no training graph, and all else is empty. */
  Names steps;  /* The targets that train. */
  Names inputs; /* What the outputs need. */
  Names labels; /* What only the loss needs. */
  Names flags;  /* Scalars that tell training from use. */
  Names outputs;
} Roles;

/* Looks at nodes and edges alone. The names live as long as the graph and the arena. */
MUST_CHECK Status find_roles(const Graph *graph, Arena *arena, Roles *out_roles);

/* The literal that a flag has once training is over, or NULL if the node is no flag. */
const char *flag_value_in_use(const GraphNode *node);

#endif
