/* One run of training. It works on a copy of the graph, with the variables of the user's session.
 */
#ifndef WHORL_API_TRAINING_TRAINER_H
#define WHORL_API_TRAINING_TRAINER_H

#include "api/training/data.h"
#include "api/training/sharing.h"

typedef enum { OPTIMIZER_SGD, OPTIMIZER_MOMENTUM, OPTIMIZER_ADAM } Optimizer;

struct whorl_training {
  Status status; /* The first mistake made in setting it up. */
  Arena arena;
  Optimizer optimizer;
  double rate;
  Names variables;
  int64_t epochs;
  bool shuffles;
  int64_t seed;
  double validation;
  const char *prefix; /* These two may be NULL. */
  const char *log;
  double save_seconds;
  bool resumes;
};

/* Where a run is. A checkpoint holds it as a vector of float64. */
typedef struct {
  double plan;  /* A hash of all that decides the batches. */
  double epoch; /* From 0. */
  double rows_done;
  double steps;
  double loss_sum; /* Over the epoch's rows so far. */
  double log_size;
} Position;

typedef enum { SHARES_NONE, SHARES_AVERAGED, SHARES_SUMMED } Sharing;

typedef struct {
  const whorl_training *settings;
  const whorl_step *step;
  const whorl_data *data;
  Arena arena;
  Session *owner;
  State *state;
  Cluster *cluster;
  Graph *graph;
  Session *session;
  Names feed_names; /* The weight, the columns, and then the step's other feeds. */
  Tensors feeds;
  const char *loss; /* A float64 scalar, or NULL. */
  Names targets;
  Sharing sharing;
  bool sums_loss; /* The loss that is shown is a sum over the rows, and no mean. */
  int64_t rows;   /* Those that are trained on. */
  Position position;
  Table unbounded; /* The variables that were not finite to begin with. */
} Trainer;

/* Adds the loss's gradients and the optimizer to the graph, and sets the targets. */
MUST_CHECK Status add_optimizer(Trainer *trainer, const char *loss, Names *out_gradients);

/* What the session's checkpoint held under `key` though no variable took it, or NULL. */
Tensor *inherited_tensor(const Trainer *trainer, const char *key);

/* Takes up the checkpoint, if that is asked for and there is one. */
MUST_CHECK Status resume_training(Trainer *trainer);

/* Initialises the model's variables that have no value. */
MUST_CHECK Status initialize_variables(Trainer *trainer);

/* Gives all processes the variables of process 0. */
MUST_CHECK Status align_variables(Trainer *trainer);

/* Fails if a variable is no longer finite. Else process 0 writes the checkpoint, if there is one.
 */
MUST_CHECK Status save_training(Trainer *trainer);

#endif
