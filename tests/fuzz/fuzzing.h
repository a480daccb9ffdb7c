/* What the fuzz targets share, and libFuzzer's side of the contract. */
#ifndef WHORL_TESTS_FUZZ_FUZZING_H
#define WHORL_TESTS_FUZZ_FUZZING_H

#include "functions/support/memory.h"

/* Each target defines this. It returns 0, and aborts on a finding. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Makes large allocations fail, as they do under a limit on memory. */
int LLVMFuzzerInitialize(int *argument_count, char ***arguments);

/* libFuzzer's own mutation of bytes, and the hook that replaces it. Both give the new size. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

/* Reports a finding, and aborts. */
PRINTF_LIKE(1) _Noreturn void report_finding(const char *format, ...);

/* A failure is a finding if it has no message, or admits a bug. */
void check_failure(int code, const char *message);

/* Checks and frees a status, and tells whether it was success. */
bool succeeded(Status status);

#endif
