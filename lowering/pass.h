/* What a pass is, and the runner of lists of them. The lists are in api/session/pipeline.c. */
#ifndef WHORL_LOWERING_PASS_H
#define WHORL_LOWERING_PASS_H

#include "functions/ir/ir.h"
#include "functions/support/containers/table.h"

/* Runs one pure primitive node on real inputs; the caller owns the outputs. */
typedef Status Evaluator(const Node *node, Tensor *const *inputs, Tensor **outputs);

/* A program on its way through the passes. */
typedef struct {
  Library *library; /* Receives all that the passes make. */
  Function *root;   /* A pass that builds a new program puts it here. */
  Buffer *dump;     /* Unless NULL, receives the IR after the passes that WHORL_DUMP_IR names. */
  Arena scratch;    /* Emptied after each pass. */
  bool as_written;  /* No pass is to run that only makes the program faster. */
  bool changed;     /* A pass that repeats sets it if another round may find more. */

  /* What passes need of the executor and the session, which this folder may not see. */
  const struct Graph *graph; /* What the program was imported from. */
  Evaluator *evaluate;
  const struct FusionTarget *fusion;
  const struct FreezeSource *frozen;
  const struct Pass *optimizer; /* The list for functions that a later pass makes. */
  const struct Probes *probes;  /* Or NULL. */
  int threads;
  bool explains;        /* Whether a profile will want to know why a loop stays serial. */
  Table scalar_reasons; /* For that profile, by origin: why a loop is not in lanes. */
} Pipeline;

/* A row has one of the four ways to work. A zeroed row ends a list. */
typedef struct Pass {
  const char *name; /* For WHORL_DUMP_IR, or NULL. None is a part of another. */
  Status (*transform)(Function *root, Function **out_root);        /* Needs only the program. */
  Status (*run)(Pipeline *pipeline);                               /* Keeps the root's signature. */
  Status (*each_function)(Pipeline *pipeline, Function *function); /* In place, callees first. */
  const struct Pass *group;                                        /* A list. */

  bool (*wanted_by)(
      const Node *node); /* If given, the row is skipped unless it holds for a node. */
  bool repeats; /* Dead code is removed after it; and while it reports a change, the program is
                   simplified and it runs again. */
} Pass;

/* Runs a list. The program is verified after each pass, in a release only if WHORL_VERIFY_IR=1. */
MUST_CHECK Status run_passes(Pipeline *pipeline, const Pass *passes);

/* Dumps and verifies the program as after a pass of this name. */
MUST_CHECK Status pipeline_report(const Pipeline *pipeline, const char *name);

#endif
