/* Kernels: how one node computes its outputs.
 *
 * By the time a kernel runs, its dtypes have been checked against the op table and its shape rule
 * has accepted the real inputs. What is left to check is data: indices, divisors, handles. A
 * kernel's message gives the cause alone; the executor adds the node, the calls and the iterations.
 */
#ifndef WHORL_EXECUTOR_KERNEL_H
#define WHORL_EXECUTOR_KERNEL_H

#include "executor/state.h"
#include "functions/ir/ir.h"

typedef struct {
  const Node *node;      /* For its op, attributes and counts. */
  const void *plan;      /* From the kernel's `prepare`, or NULL. */
  Tensor *const *inputs; /* Borrowed. */
  /* All NULL on entry. The executor owns what is put here, and releases it after a failure. */
  Tensor **outputs;
  /* What the shape rule made of the outputs. For a kernel that checks itself, the static types. */
  const Type *types;
  uint64_t last_uses; /* Bit i: the executor drops its reference to input i after this call. */
  State *state;       /* NULL while constants are folded. */
  struct Run *run;    /* NULL while constants are folded. */
  uint64_t taken;     /* Bit i: the kernel has taken over that reference. */
} KernelCall;

typedef struct {
  const Node *node;
  Arena *arena; /* The program's, for the plan. */
  State *state; /* NULL while constants are folded. */
  /* For a node that draws random numbers: its original name and call path, the same in every
   * request. Otherwise the original name alone. */
  const char *identity;
} KernelSetup;

typedef Status KernelFunction(KernelCall *call);

/* Does once, at compile time, what depends on the node alone. Many threads may read the plan at
 * once. A failure is reported only if the node runs. */
typedef Status KernelPrepare(const KernelSetup *setup, const void **out_plan);

enum {
  /* The kernel makes every check itself, so the shape rule is not run for it. For ops that are hot
   * in loops with inputs that cannot be proven, and for ops on handles. */
  KERNEL_CHECKS_ITSELF = 1 << 0,
  /* The kernel sees float32 in place of each 16-bit float, and its outputs are narrowed again. */
  KERNEL_WIDENS_HALVES = 1 << 1,
};

typedef struct {
  Op op;
  KernelFunction *run;
  KernelPrepare *prepare;
  unsigned flags;
} Kernel;

/* Each file of kernels defines one array, `const Kernel NAME_kernels[]`, that ends with {0}, and
 * has a line in executor/kernels/families.def. */
#define KERNEL_FAMILY(name) extern const Kernel name##_kernels[];
#include "executor/kernels/families.def"
#undef KERNEL_FAMILY

/* NULL if the op has none. */
const Kernel *kernel_find(Op op);

/* Allocates an output in the shape that the rule gave, or in `shape`. */
MUST_CHECK Status kernel_output(KernelCall *call, int output);
MUST_CHECK Status kernel_output_shaped(KernelCall *call, int output, const Shape *shape);

/* Whether the kernel may overwrite an input: this is its last use, and nothing else sees it. */
static inline bool kernel_owns_input(const KernelCall *call, int input) {
  return input < 64 && (call->last_uses >> input & 1) && tensor_is_unique(call->inputs[input]);
}

/* Makes an output that the kernel may write and that starts with an input's elements: the input
 * itself if the kernel owns it, else a copy. */
MUST_CHECK Status kernel_output_from_input(KernelCall *call, int output, int input);

/* A reference to an input for the kernel to keep or release. If the kernel owns the input this is
 * the only one, so that what the input holds can be changed in place. */
Tensor *kernel_take_input(KernelCall *call, int input);

/* Makes an output that shows an input from element `offset` on, in `shape`, without copying. */
MUST_CHECK Status kernel_output_view(KernelCall *call, int output, int input, int64_t offset,
                                     const Shape *shape);

/* The failure for a dtype that the op table allows but the kernel lacks. */
MUST_CHECK Status kernel_unsupported(const KernelCall *call, DType dtype);

/* Fails if the run was cancelled or is out of time. For kernels that can take very long. */
MUST_CHECK Status kernel_poll(const KernelCall *call);

/* Runs one pure primitive node outside any program: the Evaluator for constant folding. */
MUST_CHECK Status kernel_evaluate(const Node *node, Tensor *const *inputs, Tensor **outputs);

#endif
