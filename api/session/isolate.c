/* A caller may have unmasked floating-point traps, as Pascal does, may read numbers with a decimal
 * comma, and may call from a thread with a small stack. The first two are set aside for the length
 * of a call. The third takes a thread, whose stack costs only the pages that it touches. */
#include "api/session/isolate.h"

#include <pthread.h>
#include <string.h>

#include "functions/support/host/plain_locale.h"
#include "functions/support/limits.h"

enum { STACK_BYTES_PER_LEVEL = 48 << 10 };

Environment environment_enter(void) {
  Environment environment;
  fegetenv(&environment.floating_point);
  fesetenv(FE_DFL_ENV);
  environment.locale = uselocale(plain_locale());
  return environment;
}

void environment_leave(const Environment *environment) {
  uselocale(environment->locale);
  fesetenv(&environment->floating_point);
}

typedef struct {
  IsolatedWork *work;
  void *context;
} Job;

static void *do_job(void *argument) {
  const Job *job = argument;
  Environment environment = environment_enter();
  Status status = job->work(job->context);
  environment_leave(&environment);
  return status;
}

static int start_thread(pthread_t *thread, Job *job) {
  pthread_attr_t attributes;
  int error = pthread_attr_init(&attributes);
  if (error) {
    return error;
  }
  error = pthread_attr_setstacksize(&attributes, (size_t)MAX_NESTING * STACK_BYTES_PER_LEVEL);
  if (!error) {
    error = pthread_create(thread, &attributes, do_job, job);
  }
  pthread_attr_destroy(&attributes);
  return error;
}

Status run_isolated(IsolatedWork *work, void *context) {
  Job job = {work, context};
  pthread_t thread;
  int error = start_thread(&thread, &job);
  if (error) {
    return status_error(CODE_RESOURCE_EXHAUSTED, "cannot start a thread: %s", strerror(error));
  }
  void *status = NULL;
  pthread_join(thread, &status);
  return status;
}
