/* Size classes go up in quarters of a power of two: 128, 160, 192, 224, 256, 320 and so on.
 * A spare block's first word links it to the next of its class. */
#include "functions/support/pool.h"

#include <inttypes.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

enum { SMALLEST_BLOCK = 128, MOST_SPARE_BYTES = 256 << 20, FREE_SCRATCH_BYTES = 16 << 20 };

/* This model makes the access one instruction, also from a shared library. */
static _Thread_local Pool *current __attribute__((tls_model("initial-exec")));

size_t block_size(uint8_t size_class) {
  return (size_t)(4 + size_class % 4) << (5 + size_class / 4);
}

static int class_of(size_t size) {
  if (size <= SMALLEST_BLOCK) {
    return 0;
  }
  int top_bit = 63 - __builtin_clzll(size - 1);
  return 4 * (top_bit - 7) + (int)((size - 1) >> (top_bit - 2) & 3) + 1;
}

Pool *pool_enter(Pool *pool) {
  Pool *previous = current;
  current = pool;
  return previous;
}

static void count_spare(Pool *pool, int64_t change) {
  pool->spare_bytes += change;
  if (pool->budget) {
    atomic_fetch_add_explicit(&pool->budget->spare, change, memory_order_relaxed);
  }
}

static void *take_spare(Pool *pool, uint8_t size_class) {
  void *block = pool->spare[size_class];
  ASAN_UNPOISON_MEMORY_REGION(block, block_size(size_class));
  pool->spare[size_class] = *(void **)block;
  count_spare(pool, -(int64_t)block_size(size_class));
  return block;
}

static void put_spare(Pool *pool, void *block, uint8_t size_class) {
  *(void **)block = pool->spare[size_class];
  pool->spare[size_class] = block;
  count_spare(pool, (int64_t)block_size(size_class));
  ASAN_POISON_MEMORY_REGION(block, block_size(size_class));
}

void pool_repay(Pool *debtor, Pool *creditor) {
  for (int size_class = 0; size_class < SIZE_CLASS_COUNT; size_class++) {
    while (creditor->lent[size_class] > 0 && debtor->spare[size_class]) {
      put_spare(creditor, take_spare(debtor, (uint8_t)size_class), (uint8_t)size_class);
      creditor->lent[size_class]--;
      debtor->lent[size_class]++;
    }
  }
}

void pool_drain(Pool *pool, size_t kept) {
  for (int size_class = SIZE_CLASS_COUNT - 1; pool->spare_bytes > kept; size_class--) {
    while (pool->spare[size_class] && pool->spare_bytes > kept) {
      memory_free(take_spare(pool, (uint8_t)size_class));
    }
  }
}

/* Frees as much as the run holds beyond its limit. */
static void keep_to_budget(Pool *pool) {
  const MemoryBudget *budget = pool->budget;
  int64_t excess = atomic_load(&budget->used) + atomic_load(&budget->spare) - budget->limit;
  if (excess > 0) {
    pool_drain(pool, (size_t)excess < pool->spare_bytes ? pool->spare_bytes - (size_t)excess : 0);
  }
}

void pool_set_budget(Pool *pool, MemoryBudget *budget) {
  pool->budget = budget;
  if (budget) {
    atomic_fetch_add(&budget->spare, (int64_t)pool->spare_bytes);
    keep_to_budget(pool);
  }
}

static void refund(MemoryBudget *budget, int64_t size) {
  atomic_fetch_sub_explicit(&budget->used, size, memory_order_relaxed);
}

static Status charge(MemoryBudget *budget, int64_t size) {
  int64_t used = atomic_fetch_add_explicit(&budget->used, size, memory_order_relaxed);
  if (used + size <= budget->limit) {
    return STATUS_OK;
  }
  refund(budget, size);
  return status_error(CODE_RESOURCE_EXHAUSTED,
                      "%" PRId64 " more bytes would pass the run's memory limit of %" PRId64, size,
                      budget->limit);
}

Status pool_charge(size_t size) {
  return current && current->budget ? charge(current->budget, (int64_t)size) : STATUS_OK;
}

void pool_refund(size_t size) {
  if (current && current->budget) {
    refund(current->budget, (int64_t)size);
  }
}

bool pool_admits(size_t size) {
  return size <= FREE_SCRATCH_BYTES || !current || !current->budget ||
         size <= (uint64_t)current->budget->limit;
}

static Status allocate_fresh(Pool *pool, size_t size, void **out_block) {
  if (pool && pool->budget) {
    keep_to_budget(pool);
  }
  *out_block = memory_allocate_aligned(BLOCK_ALIGNMENT, size);
  if (!*out_block && pool && pool->spare_bytes > 0) {
    pool_drain(pool, 0);
    *out_block = memory_allocate_aligned(BLOCK_ALIGNMENT, size);
  }
  if (*out_block) {
    return STATUS_OK;
  }
  if (pool && pool->budget) {
    refund(pool->budget, (int64_t)size);
  }
  return status_error(CODE_RESOURCE_EXHAUSTED, "out of memory for a block of %zu bytes", size);
}

/* Kept out of line, so that the usual case needs no stack frame. */
__attribute__((noinline)) static Status allocate_checked(size_t size, void **out_block,
                                                         uint8_t *out_size_class) {
  if (class_of(size) >= SIZE_CLASS_COUNT) {
    return status_error(CODE_RESOURCE_EXHAUSTED, "out of memory for a block of %zu bytes", size);
  }
  uint8_t size_class = (uint8_t)class_of(size);
  *out_size_class = size_class;
  Pool *pool = current;
  if (pool && pool->budget) {
    TRY(charge(pool->budget, (int64_t)block_size(size_class)));
  }
  if (pool) {
    pool->lent[size_class]++;
  }
  if (pool && pool->spare[size_class]) {
    *out_block = take_spare(pool, size_class);
    return STATUS_OK;
  }
  return allocate_fresh(pool, block_size(size_class), out_block);
}

Status block_allocate(size_t size, void **out_block, uint8_t *out_size_class) {
  Pool *pool = current;
  int size_class = class_of(size);
  if (!pool || pool->budget || size_class >= SIZE_CLASS_COUNT || !pool->spare[size_class]) {
    return allocate_checked(size, out_block, out_size_class);
  }
  pool->lent[size_class]++;
  *out_size_class = (uint8_t)size_class;
  *out_block = take_spare(pool, (uint8_t)size_class);
  return STATUS_OK;
}

void block_free(void *block, uint8_t size_class) {
  Pool *pool = current;
  size_t size = block_size(size_class);
  if (pool && pool->budget) {
    refund(pool->budget, (int64_t)size);
  }
  if (pool) {
    pool->lent[size_class]--;
  }
  if (pool && pool->spare_bytes + size <= MOST_SPARE_BYTES) {
    put_spare(pool, block, size_class);
  } else {
    memory_free(block);
  }
}
