/* What the compiler and the native tier need to know of the kernel of _Fused. */
#ifndef WHORL_EXECUTOR_KERNELS_MATH_FUSED_H
#define WHORL_EXECUTOR_KERNELS_MATH_FUSED_H

#include "executor/elements/walk.h"
#include "lowering/fusion/fuse.h"

/* What fits in one program. */
extern const FusionTarget fusion_target;

/* The element program within the plan of a _Fused node. `compiled` may be set until the program
 * first runs.
 */
ElementProgram *fused_element_program(const void *plan);

/* The walk that the program always takes, or NULL if that depends on the shapes at run time. */
const Walk *fused_walk(const void *plan);

/* Bit i: input i of that program is one element for all, whatever the shapes at run time. */
uint32_t fused_uniform_inputs(const void *plan);

/* The one element of such an input, if it is a constant; else NULL. */
const void *fused_constant(const void *plan, int input);

#endif
