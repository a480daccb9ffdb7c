#include "executor/shared_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static Status open_library(SharedLibrary *library) {
  TRY(library->before_load ? library->before_load() : STATUS_OK);
  void *handle = dlopen(library->path, RTLD_LAZY);
  handle = handle ? handle : dlopen(strrchr(library->path, '/') + 1, RTLD_LAZY);
  if (!handle) {
    return status_error(CODE_FAILED_PRECONDITION, "this op needs %s: %s", library->title,
                        dlerror());
  }
  for (const Symbol *symbol = library->symbols; symbol->name; symbol++) {
    void *address = dlsym(handle, symbol->name);
    if (!address) {
      return status_error(CODE_FAILED_PRECONDITION, "%s lacks '%s'", library->title, symbol->name);
    }
    memcpy(symbol->slot, &address, sizeof address);
  }
  if (library->after_load) {
    library->after_load();
  }
  atomic_store(&library->is_loaded, true);
  return STATUS_OK;
}

Status shared_library_load(SharedLibrary *library) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (atomic_load(&library->is_loaded)) {
    return STATUS_OK;
  }
  pthread_mutex_lock(&lock);
  Status status = atomic_load(&library->is_loaded) ? STATUS_OK : open_library(library);
  pthread_mutex_unlock(&lock);
  return status;
}
