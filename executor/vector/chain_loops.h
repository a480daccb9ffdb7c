/* Chains: runs of cheap float32 operations, done on several vector registers at a time.
 *
 * A loop for each operation would spend most of its time loading and storing. A chain is a program
 * for a machine with one wide accumulator, so most values never leave the registers. Each link
 * rounds exactly as the operation's own loop does. */
#ifndef WHORL_EXECUTOR_VECTOR_CHAIN_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_CHAIN_LOOPS_H

#include <stdint.h>

#include "executor/vector/isa.h"

typedef enum {
  LINK_END,
  LINK_LOAD,
  LINK_STORE,
#define UNARY_LINK(op, ...) LINK_##op,
#define BINARY_LINK UNARY_LINK
#include "executor/vector/chain_links.def"
} LinkVerb;

/* A link's code is LINK_FORMS times its verb, plus some of these. */
enum {
  LINK_UNIFORM = 1,  /* The slot holds one element for all. */
  LINK_REVERSED = 2, /* The slot is the first operand, and the accumulator the second. */
  LINK_FORMS = 4,
};

typedef struct {
  uint8_t code;
  uint8_t slot;
} Link;

/* Runs the links, up to LINK_END, over `count` elements of the slots. */
typedef void ChainLoop(const Link *chain, char *const *slots, int64_t count);

typedef struct {
  ChainLoop *run;
} ChainLoops;

VECTOR_DECLARE(ChainLoops, chain_loops);

#endif
