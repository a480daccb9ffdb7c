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

/* Plans a node whose output is a handle to one of the session's objects. */
MUST_CHECK Status plan_shared_handle(const KernelSetup *setup, Object *object,
                                     const void **out_plan);

/* The same for the object of this class that the node's "container" and "shared_name" name. If
 * there is none, `create` makes it from its name. */
MUST_CHECK Status plan_named_handle(const KernelSetup *setup, const ObjectClass *kind,
                                    ObjectFactory *create, const void **out_plan);

/* Makes that output. A node without such a plan gets a new object from `create(argument)`. */
MUST_CHECK Status output_handle(KernelCall *call, ObjectFactory *create, const void *argument);

#endif
