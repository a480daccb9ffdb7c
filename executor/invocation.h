/* A kernel made ready for one node, and the checks that surround each call of it. */
#ifndef WHORL_EXECUTOR_INVOCATION_H
#define WHORL_EXECUTOR_INVOCATION_H

#include "executor/kernel.h"

typedef struct {
  const Node *node; /* For a kernel that widens halves, a copy with float32 in their place. */
  const Node *original;
  const void *plan;
  KernelFunction *run; /* With the shape rule or the widening around it, if it needs them. */
  KernelFunction *kernel;
  bool checks_shapes;
  Status refusal; /* Why the node cannot run at all, or success. The arena owns it. */
} Invocation;

/* Fails only for lack of memory: any other failure waits until the node runs. */
MUST_CHECK Status invocation_prepare(const KernelSetup *setup, Invocation *out_invocation);

/* Fills in the rest of `call`, whose tensors, last uses, state and run are set, and runs it. On
 * failure the outputs are NULL, and the message does not name the node yet. */
MUST_CHECK Status invocation_run(const Invocation *invocation, KernelCall *call);

#endif
