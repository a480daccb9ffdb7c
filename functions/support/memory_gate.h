/* The allocators' side of memory_set_gate. */
#ifndef WHORL_FUNCTIONS_SUPPORT_MEMORY_GATE_H
#define WHORL_FUNCTIONS_SUPPORT_MEMORY_GATE_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the heap may be asked for `size` bytes. Any piece of an arena might be the one that needs
 * a new block, so arenas ask about each, with a size of 0, and a test can fail them all. */
bool memory_gate_allows(size_t size);

#endif
