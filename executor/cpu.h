/* The thread's settings while it computes, and the clock. */
#ifndef WHORL_EXECUTOR_CPU_H
#define WHORL_EXECUTOR_CPU_H

#include <fenv.h>
#include <locale.h>

/* What cpu_enter changed. */
typedef struct {
#ifdef __x86_64__
  unsigned sse_control;
  unsigned short x87_control;
#elif defined(__aarch64__)
  unsigned long control, flags;
#else
  fenv_t environment;
#endif
  int openmp_threads;
  locale_t locale;
} CpuMode;

/* Rounds to nearest, masks every trap and flushes denormals, as TensorFlow's kernels do. Also keeps
 * OpenBLAS on this thread, and sets the "C" locale. cpu_leave restores the caller's mode, with its
 * flags as they were. */
CpuMode cpu_enter(void);
void cpu_leave(const CpuMode *mode);

/* Seconds since some fixed time. */
double clock_seconds(void);

#endif
