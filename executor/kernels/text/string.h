/* For kernels whose output is strings that are made one by one. */
#ifndef WHORL_EXECUTOR_KERNELS_TEXT_STRING_H
#define WHORL_EXECUTOR_KERNELS_TEXT_STRING_H

#include "executor/kernel.h"

/* Appends the text of one element of output 0. */
typedef Status TextMaker(const KernelCall *call, int64_t index, Buffer *text);

MUST_CHECK Status output_texts(KernelCall *call, TextMaker *make);

#endif
