/* Running and training over whole data sets, a batch at a time.
 *
 * If the session has a cluster, each process is given the same data, and takes a share of each
 * batch. Only process 0 writes files. A mistake in setting up is reported by the run. */
#ifndef WHORL_TRAINING_H
#define WHORL_TRAINING_H

#include "whorl/session.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Arrays with the same number of rows, each of which feeds one tensor. */
typedef struct whorl_data whorl_data;

/* The last batch may have fewer rows than `batch_size`. */
whorl_data *whorl_data_create(int64_t batch_size);
void whorl_data_free(whorl_data *data);

/* Adds an array. The elements of a borrowed tensor must stay until the last run. */
void whorl_data_add(whorl_data *data, const char *name, const whorl_tensor *array);

/* Adds a .npy file, which is mapped and so may be larger than memory. It must not shrink. */
void whorl_data_map(whorl_data *data, const char *name, const char *path);

/* Is called after each batch, and returns whether to stop; the run then gives WHORL_CANCELLED.
 * Epochs count from 1, and one ends when `rows_done` is `rows`. `loss` is the mean over the epoch
 * so far, and `validation_loss` comes at its end. Either is NaN where there is none. */
typedef int32_t (*whorl_batch_callback)(void *context, int64_t epoch, int64_t rows_done,
                                        int64_t rows, double loss, double validation_loss);

/* Runs the step on each batch in order, and joins each fetch's results along their first axis.
 *
 * `paths` is NULL, or has a file or NULL for each fetch. A .npy, .csv or .tsv file of numbers is
 * written as the results come, and appears whole or not at all. A fetch with no file is joined in
 * memory, and becomes the step's result. `callback` may be NULL. */
whorl_status *whorl_step_run_each(whorl_step *step, const whorl_data *data,
                                  const char *const *paths, whorl_batch_callback callback,
                                  void *context);

typedef struct whorl_training whorl_training;

/* One epoch in order, with no checkpoint and no log, until the settings below say otherwise. */
whorl_training *whorl_training_create(void);
void whorl_training_free(whorl_training *training);

/* `name` is "sgd", which is the default, "momentum" or "adam". A rate of 0 means 0.01, or 0.001 for
 * Adam. */
void whorl_training_set_optimizer(whorl_training *training, const char *name, double rate);

/* Has the optimizer change this variable. By default it changes all that the loss depends on, but
 * for those that the model marks as not trainable. */
void whorl_training_add_variable(whorl_training *training, const char *name);

void whorl_training_set_epochs(whorl_training *training, int64_t epochs);

/* Takes the rows in a new order in each epoch, which depends only on the seed and the epoch. */
void whorl_training_set_shuffle(whorl_training *training, int64_t seed);

/* Holds back this share of the rows, the last ones, and finds their loss after each epoch. */
void whorl_training_set_validation(whorl_training *training, double share);

/* Saves a checkpoint this often, when the callback stops the run, and at the end. With `resumes`,
 * a checkpoint that is there already is taken up where it was saved. */
void whorl_training_set_checkpoint(whorl_training *training, const char *prefix, double seconds,
                                   int32_t resumes);

/* Writes a CSV file with a line for each batch. */
void whorl_training_set_log(whorl_training *training, const char *path);

/* Trains the variables of the step's session, and leaves its graph as it is. A variable that has no
 * value is first initialised.
 *
 * The step's feeds hold for all batches, and its one fetch is the loss: a mean over the batch. If
 * the step has targets they do the training, and the fetch may be left out; otherwise the optimizer
 * does. A loss that is not finite fails the run, and is never saved. Only the callback, which may
 * be NULL, stops a run, since a batch that was cancelled would leave the variables half changed. */
whorl_status *whorl_training_run(const whorl_training *training, whorl_step *step,
                                 const whorl_data *data, whorl_batch_callback callback,
                                 void *context);

#ifdef __cplusplus
}
#endif

#endif
