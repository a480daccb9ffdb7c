/* What the kernels on handles share. No shape rule runs for them, so they check their own inputs.
 */
#ifndef WHORL_EXECUTOR_OBJECTS_HANDLE_H
#define WHORL_EXECUTOR_OBJECTS_HANDLE_H

#include "executor/kernel.h"

/* The one int32 in `tensor`, which a failure calls `what`. */
MUST_CHECK Status read_int32(const Tensor *tensor, const char *what, int64_t *out_value);

/* Fails unless what a `holder`, such as a variable, gave has the static type of its output. */
MUST_CHECK Status check_output_type(const KernelCall *call, int output, const char *holder);

/* The object in input 0, which must be of this class. */
MUST_CHECK Status input_resource(const KernelCall *call, const ObjectClass *kind,
                                 Object **out_object);

/* Fails while constants are folded. */
MUST_CHECK Status require_state(const KernelSetup *setup);

/* The name in the session of what a node with `container` and `shared_name` stands for. */
MUST_CHECK Status shared_object_name(const KernelSetup *setup, const char **out_name);

/* Plans a node that run_shared_handle runs: its output is a handle to the session's object of this
 * class and name, which `create(argument)` makes if there is none. */
MUST_CHECK Status prepare_shared_handle(const KernelSetup *setup, const ObjectClass *kind,
                                        const char *name, ObjectFactory *create,
                                        const void *argument, const void **out_plan);
KernelFunction run_shared_handle;

#endif
