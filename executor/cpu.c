/* What this machine offers: vector instructions, a clock and a floating-point mode. */
#include "executor/cpu.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "executor/vector/isa.h"
#include "functions/support/host/plain_locale.h"

static bool has_avx2;
static bool has_avx512;

/* At load time, since kernels ask on every call. */
__attribute__((constructor)) static void detect_vectors(void) {
#ifdef __x86_64__
  const char *baseline = getenv("WHORL_BASELINE");
  __builtin_cpu_init();
  has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             !(baseline && strcmp(baseline, "1") == 0);
  const char *widest = getenv("WHORL_AVX512");
  has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
               !(widest && strcmp(widest, "0") == 0);
#endif
}

bool cpu_has_avx2(void) {
  return has_avx2;
}

bool cpu_has_avx512(void) {
  return has_avx512;
}

#ifdef __x86_64__

enum {
  SSE_MODE = 0x9fc0, /* Flush results, read denormals as zero, round to nearest, mask all. */
  X87_MODE = 0x037f, /* Parts of libm and of OpenBLAS still use the x87. */
};

static void set_x87_control(unsigned short control) {
  /* A flag left raised would trap as soon as the caller's mode unmasks it. */
  __asm__ volatile("fnclex; fldcw %0" : : "m"(control));
}

static void enter_float_mode(CpuMode *mode) {
  mode->sse_control = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(SSE_MODE);
  __asm__ volatile("fnstcw %0" : "=m"(mode->x87_control));
  if (mode->x87_control != X87_MODE) {
    set_x87_control(X87_MODE);
  }
}

static void leave_float_mode(const CpuMode *mode) {
  __builtin_ia32_ldmxcsr(mode->sse_control);
  if (mode->x87_control != X87_MODE) {
    set_x87_control(mode->x87_control);
  }
}

#elif defined(__aarch64__)

/* The rest of the control register is zero, which rounds to nearest and masks every trap. */
enum { FLUSH_TO_ZERO = 1 << 24 };

static void enter_float_mode(CpuMode *mode) {
  __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(mode->control), "=r"(mode->flags));
  __asm__ volatile("msr fpcr, %0" : : "r"((unsigned long)FLUSH_TO_ZERO));
}

static void leave_float_mode(const CpuMode *mode) {
  __asm__ volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(mode->control), "r"(mode->flags));
}

#else

static void enter_float_mode(CpuMode *mode) {
  feholdexcept(&mode->environment);
  fesetround(FE_TONEAREST);
}

static void leave_float_mode(const CpuMode *mode) {
  fesetenv(&mode->environment);
}

#endif

CpuMode cpu_enter(void) {
  CpuMode mode = {.openmp_threads = omp_get_max_threads(), .locale = uselocale(plain_locale())};
  omp_set_num_threads(1);
  enter_float_mode(&mode);
  return mode;
}

void cpu_leave(const CpuMode *mode) {
  leave_float_mode(mode);
  uselocale(mode->locale);
  omp_set_num_threads(mode->openmp_threads);
}

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
