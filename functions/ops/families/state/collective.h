/* What the attributes of collective ops mean, for their kernels and their gradients. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_STATE_COLLECTIVE_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_STATE_COLLECTIVE_H

/* The values of `reduce_op`. */
enum { HOROVOD_AVERAGE, HOROVOD_SUM, HOROVOD_ADASUM, HOROVOD_MIN, HOROVOD_MAX, HOROVOD_PRODUCT };

#endif
