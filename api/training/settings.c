/* The settings of a whorl_training. */
#include <math.h>

#include "api/training/trainer.h"

whorl_training *whorl_training_create(void) {
  whorl_training *training = memory_allocate_zeroed(1, sizeof *training);
  if (training) {
    training->epochs = 1;
  }
  return training;
}

void whorl_training_free(whorl_training *training) {
  if (training) {
    status_free(training->status);
    arena_free(&training->arena);
    memory_free(training);
  }
}

static void require(whorl_training *training, bool holds, const char *message) {
  status_keep_first(&training->status, holds ? STATUS_OK : status_invalid("%s", message));
}

static const char *keep_text(whorl_training *training, const char *text) {
  const char *copy = NULL;
  if (text) {
    status_keep_first(&training->status,
                      arena_string(&training->arena, bytes_of_string(text), &copy));
  }
  return copy;
}

void whorl_training_set_optimizer(whorl_training *training, const char *name, double rate) {
  static const char *const NAMES[] = {"sgd", "momentum", "adam"};
  int index = 0;
  while (name && index < COUNT_OF(NAMES) && strcmp(name, NAMES[index]) != 0) {
    index++;
  }
  if (training) {
    require(training, index < COUNT_OF(NAMES), "the optimizer must be sgd, momentum or adam");
    require(training, rate >= 0 && isfinite(rate), "the rate must be finite and not negative");
    training->optimizer = (Optimizer)index;
    training->rate = rate;
  }
}

void whorl_training_add_variable(whorl_training *training, const char *name) {
  if (training) {
    require(training, name != NULL, "the variable's name is NULL");
    name = keep_text(training, name);
    status_keep_first(&training->status, ARRAY_PUSH(&training->arena, &training->variables, name));
  }
}

void whorl_training_set_epochs(whorl_training *training, int64_t epochs) {
  if (training) {
    require(training, epochs > 0, "training needs at least one epoch");
    training->epochs = epochs;
  }
}

void whorl_training_set_shuffle(whorl_training *training, int64_t seed) {
  if (training) {
    training->shuffles = true;
    training->seed = seed;
  }
}

void whorl_training_set_validation(whorl_training *training, double share) {
  if (training) {
    require(training, share >= 0 && share < 1, "the validation share must be from 0 to below 1");
    training->validation = share;
  }
}

void whorl_training_set_checkpoint(whorl_training *training, const char *prefix, double seconds,
                                   int32_t resumes) {
  if (training) {
    training->prefix = keep_text(training, prefix);
    training->save_seconds = seconds;
    training->resumes = resumes != 0;
  }
}

void whorl_training_set_log(whorl_training *training, const char *path) {
  if (training) {
    training->log = keep_text(training, path);
  }
}
