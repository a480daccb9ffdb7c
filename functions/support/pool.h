/* Recycles the blocks that hold tensors, so that a steady loop never reaches the heap.
 *
 * A thread that has entered a pool takes blocks from it and gives them back to it. Blocks are
 * ordinary heap memory rounded up to a size class, so any thread may free one at any time. */
#ifndef WHORL_FUNCTIONS_SUPPORT_POOL_H
#define WHORL_FUNCTIONS_SUPPORT_POOL_H

#include <stdatomic.h>

#include "functions/support/memory.h"

enum { BLOCK_ALIGNMENT = 64, SIZE_CLASS_COUNT = 144 };

/* The bytes that the pools of one run may take from the heap between them. */
typedef struct {
  int64_t limit;
  atomic_llong used;
  atomic_llong spare; /* These count too, but are freed rather than have a run fail. */
} MemoryBudget;

/* Zeroed is empty and ready. */
typedef struct {
  void *spare[SIZE_CLASS_COUNT];
  int64_t lent[SIZE_CLASS_COUNT]; /* Blocks given out, less those that came back. */
  size_t spare_bytes;
  MemoryBudget *budget; /* Or NULL. */
} Pool;

/* Makes `pool`, which may be NULL, this thread's pool. Returns the one to restore. */
Pool *pool_enter(Pool *pool);

/* Moves spare blocks of `debtor` to `creditor`, as far as that one has lent any. If one thread
 * keeps freeing what another made, this keeps the first from hoarding and the second from the heap.
 */
void pool_repay(Pool *debtor, Pool *creditor);

/* Frees spare blocks, the largest first, until at most `kept` bytes are left. */
void pool_drain(Pool *pool, size_t kept);

/* Puts the pool, with its spare blocks, under a budget, which may be NULL. */
void pool_set_budget(Pool *pool, MemoryBudget *budget);

MUST_CHECK Status block_allocate(size_t size, void **out_block, uint8_t *out_size_class);
void block_free(void *block, uint8_t size_class);

/* The usable bytes in a block of this class. */
size_t block_size(uint8_t size_class);

/* These count bytes that are held outside blocks against this thread's budget, if it has one. */
MUST_CHECK Status pool_charge(size_t size);
void pool_refund(size_t size);

/* False if `size` alone is well over this thread's budget. That bounds the scratch of kernels,
 * which is not counted. */
bool pool_admits(size_t size);

#endif
