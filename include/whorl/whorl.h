/* Whorl: loads, builds, differentiates, converts and runs tensor programs with loops and branches.
 *
 * These headers are the reference, and this one includes the others. They share a few rules:
 *
 * - Objects are opaque. Each has one owner and one `_free` function, which accepts NULL. They may
 *   be freed in any order: a session keeps what it needs of its graph, and a step of its session.
 * - A call that can fail returns a status, which is NULL on success. It sets its `out_` arguments
 *   to NULL or zero on failure. Those must not be NULL, unless a function says so.
 * - A `_create` function that returns its object gives NULL only when memory runs out. Every
 *   function accepts that NULL and reports it with the next status, so one check is enough.
 * - Text is UTF-8 and ends in a NUL. Arguments are copied unless a function says otherwise.
 * - Numbers that have names, such as types and codes, keep their values. Later versions may add
 *   more, and may reword any message, report or description.
 * - The library never prints, exits or handles a signal. It leaves the caller's floating-point
 *   mode, traps and locale as they were, and does not depend on them.
 * - A call needs at most 256 KiB of the caller's stack, however deep the program nests. */
#ifndef WHORL_WHORL_H
#define WHORL_WHORL_H

#include "whorl/builder.h"
#include "whorl/cluster.h"
#include "whorl/export.h"
#include "whorl/graph.h"
#include "whorl/ops.h"
#include "whorl/session.h"
#include "whorl/status.h"
#include "whorl/tensor.h"
#include "whorl/training.h"

#endif
