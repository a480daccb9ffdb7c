/* Compiled code, kept between runs in a folder that only the user can write.
 *
 * An entry is one file, named by the hash of its source, its compiler and its options. It appears
 * whole, by renaming, and is never changed afterwards, so processes need no lock. */
#ifndef WHORL_EXECUTOR_NATIVE_CACHE_H
#define WHORL_EXECUTOR_NATIVE_CACHE_H

#include "executor/native/process.h"

/* Beyond this, the entries that were used longest ago are removed. */
enum { MOST_CACHE_BYTES = 64 << 20 };

/* Loads the shared library for `source`, compiling it first unless the cache has it. Where there is
 * no safe cache, it is compiled each time. The caller gives the handle to dlclose. */
MUST_CHECK Status cache_load(Bytes source, Stop stop, void **out_library);

/* Like cache_load, but starts and writes nothing: where the cache lacks the library, it is NULL. */
MUST_CHECK Status cache_find(Bytes source, void **out_library);

#endif
