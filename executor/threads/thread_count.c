/* The default number of threads. OpenMP's runtimes know the affinity mask, but not the quota. */
#include "executor/threads/thread_count.h"

#include <limits.h>
#include <omp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "executor/threads/parallel.h"
#include "functions/support/arithmetic.h"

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

/* A container may see only its own group, at the top, whatever path its membership gives. */
static long quota_along(const char *mount, const char *hierarchy, const char *path) {
  char folder[PATH_MAX];
  size_t top = strlen(mount) + strlen(hierarchy);
  long quota = LONG_MAX;
  snprintf(folder, sizeof folder, "%s%s%s/", mount, hierarchy, path);
  for (char *slash = strrchr(folder, '/'); slash && slash >= folder + top;
       slash = strrchr(folder, '/')) {
    *slash = '\0';
    quota = lesser(quota, quota_in(folder));
  }
  return quota;
}

static bool lists_cpu(char *controllers) {
  bool found = false;
  while (controllers && !found) {
    found = strcmp(strsep(&controllers, ","), "cpu") == 0;
  }
  return found;
}

/* Each line is "number:controllers:path". Version 2 lists no controllers. */
long container_quota(const char *membership, const char *mount) {
  FILE *file = fopen(membership, "re");
  char line[PATH_MAX / 2];
  long quota = LONG_MAX;
  while (file && fgets(line, sizeof line, file)) {
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    const char *path = strsep(&rest, "\n");
    if (path && *controllers == '\0') {
      quota = lesser(quota, quota_along(mount, "", path));
    } else if (path && lists_cpu(controllers)) {
      quota = lesser(quota, quota_along(mount, "/cpu", path));
    }
  }
  if (file) {
    fclose(file);
  }
  return quota;
}

static long own_quota;

static void find_own_quota(void) {
  own_quota = container_quota("/proc/self/cgroup", "/sys/fs/cgroup");
}

int parallel_default_threads(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const char *asked = getenv("OMP_NUM_THREADS");
  long threads = asked ? strtol(asked, NULL, 10) : 0;
  if (threads < 1) {
    pthread_once(&once, find_own_quota);
    threads = lesser(omp_get_num_procs(), own_quota); /* The first follows the affinity. */
  }
  return (int)lesser(lesser(threads, omp_get_thread_limit()), MOST_THREADS);
}
