/* What the library and a generated loop know of each other. */
#ifndef WHORL_EXECUTOR_NATIVE_HOST_H
#define WHORL_EXECUTOR_NATIVE_HOST_H

#include "executor/machine/register.h"

typedef struct Failure *Status;

/* The interpreter's services. `at` is the position of an instruction, and `iteration` that of the
 * innermost loop around it, so that a failure can say where it happened. */
typedef struct LoopHost {
  /* Does `count` instructions on tensors. */
  Status (*run)(const struct LoopHost *host, i64 iteration, int at, int count);
  /* Fails if the run was cancelled or is out of time. */
  Status (*poll)(const struct LoopHost *host, i64 iteration, int at);
  /* The failure of an integer division or power whose second operand is not allowed. */
  Status (*refuse)(const struct LoopHost *host, i64 iteration, int at);
  /* The library's loops for a nest that is a product, or an operation on dense operands. */
  void (*apply)(const struct LoopHost *host, int at, void *out, void *const *operands);
  void *machine;
} LoopHost;

/* What a loop spends between two polls. */
#define FULL_FUEL 4096

/* The first members of a Tensor. */
typedef struct {
  long references;
  void *data;
  i64 count;
  void *base;
  i32 dtype;
  b8 element_size, size_class, borrowed;
} TensorHead;

ALWAYS_INLINE void *elements_of(Register holder) {
  return ((TensorHead *)holder.tensor)->data;
}

/* Whether the register holds a tensor that is sure to be unique. */
ALWAYS_INLINE bool is_own(Register holder) {
  TensorHead *head = (TensorHead *)holder.tensor;
  return head && __atomic_load_n(&head->references, __ATOMIC_ACQUIRE) == 1 && !head->base &&
         !head->borrowed;
}

/* `value`, of which the compiler then knows nothing. */
ALWAYS_INLINE i32 opaque(i32 value) {
  __asm__("" : "+r"(value));
  return value;
}

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect((condition), 0)

#define RUN(at, count)                                                                             \
  if (UNLIKELY((status = host->run(host, iteration, (at), (count))) != 0)) {                       \
    return status;                                                                                 \
  }

#define POLL(at, cost)                                                                             \
  if (UNLIKELY((fuel -= (cost)) <= 0)) {                                                           \
    fuel = FULL_FUEL;                                                                              \
    if ((status = host->poll(host, iteration + 1, (at)))) {                                        \
      return status;                                                                               \
    }                                                                                              \
  }

#define REQUIRE(condition, at)                                                                     \
  if (UNLIKELY(!(condition))) {                                                                    \
    return host->refuse(host, iteration, (at));                                                    \
  }

#endif
