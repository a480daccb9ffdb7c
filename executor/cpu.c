/* What this machine offers: vector instructions, cores and a floating-point mode. */
#include "executor/cpu.h"

#include <limits.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "executor/parallel.h"
#include "executor/vector/isa.h"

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
  CpuMode mode = {.openmp_threads = omp_get_max_threads()};
  omp_set_num_threads(1);
  enter_float_mode(&mode);
  return mode;
}

void cpu_leave(const CpuMode *mode) {
  leave_float_mode(mode);
  omp_set_num_threads(mode->openmp_threads);
}

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool read_line(const char *folder, const char *name, char *line, int size) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  bool was_read = file && fgets(line, size, file);
  if (file) {
    fclose(file);
  }
  return was_read;
}

/* The cores that one control group grants, rounded up, in either version's files. */
static long quota_in(const char *folder) {
  char line[64];
  char *rest = line;
  long quota = 0;
  long period = 0;
  if (read_line(folder, "cpu.max", line, sizeof line)) {
    quota = strtol(line, &rest, 10);
    period = strtol(rest, NULL, 10);
  } else if (read_line(folder, "cpu.cfs_quota_us", line, sizeof line)) {
    quota = strtol(line, NULL, 10);
    period = read_line(folder, "cpu.cfs_period_us", line, sizeof line) ? strtol(line, NULL, 10) : 0;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : LONG_MAX;
}

static long lesser(long a, long b) {
  return a < b ? a : b;
}

/* The tightest quota on this process's group and on those above it. */
static long container_quota(void) {
  static const char root[] = "/sys/fs/cgroup";
  char line[PATH_MAX / 2];
  char folder[PATH_MAX];
  bool is_unified =
      read_line("/proc/self", "cgroup", line, sizeof line) && strstr(line, "0::/") == line;
  line[is_unified ? strcspn(line, "\n") : 0] = '\0';
  snprintf(folder, sizeof folder, "%s%s/", root, is_unified ? line + strlen("0::") : "/cpu");
  long quota = LONG_MAX;
  while (strlen(folder) > strlen(root)) {
    *strrchr(folder, '/') = '\0';
    quota = lesser(quota, quota_in(folder));
  }
  return quota;
}

static int default_threads;

static void find_default_threads(void) {
  const char *asked = getenv("OMP_NUM_THREADS");
  long threads = asked ? strtol(asked, NULL, 10) : 0;
  if (threads < 1) {
    threads = lesser(omp_get_num_procs(), container_quota()); /* The first follows the affinity. */
  }
  default_threads = (int)lesser(lesser(threads, omp_get_thread_limit()), MOST_THREADS);
}

int parallel_default_threads(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_default_threads);
  return default_threads;
}
