/* What stands behind a whorl_step. */
#ifndef WHORL_API_PUBLIC_STEP_H
#define WHORL_API_PUBLIC_STEP_H

#include "api/public/handles.h"

enum { REPORT_COUNT = WHORL_REPORT_PROFILE + 1 };

typedef ARRAY_OF(Tensor *) Tensors;

struct whorl_step {
  whorl_session *session;
  Status status; /* The first mistake made in setting it up. */
  Arena arena;
  Names feed_names;
  Tensors feeds;
  Table feed_positions; /* From a name to its position, as an `int *`. */
  Names fetches;
  Tensors results;
  Names targets;
  Names watched;
  bool checks_numerics;
  bool wants_report[REPORT_COUNT];
  Buffer reports[REPORT_COUNT];
  int64_t profile_levels;
};

/* Fails if the step is NULL or was set up wrongly; else starts its session. */
MUST_CHECK Status step_handle_start(whorl_step *step);

#endif
