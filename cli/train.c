/* whorl train: epochs over arrays, in one process or under mpirun. */
#include <string.h>

#include "batches.h"

static const char HELP[] =
    "usage: whorl train MODEL --each NAME=FILE... (--loss NAME | --target NAME) --save PREFIX\n"
    "\n"
    "Trains a model on the rows of arrays. Under mpirun, the processes share each batch.\n"
    "\n"
    "Example:\n"
    "  whorl train net.pb --each x=x.npy --each y=y.npy --loss loss --epochs 10 --save net\n"
    "\n"
    "Options, besides the settings of 'whorl run':\n"
    "  --each NAME=FILE      feed a tensor the rows of an array\n"
    "  --feed NAME=VALUE     feed a tensor the same value in all batches\n"
    "  --batch N             take N rows at a time (default: 32)\n"
    "  --loss NAME           minimise this mean over the batch\n"
    "  --optimizer NAME      by sgd (the default), momentum or adam\n"
    "  --rate R              at this learning rate (default: 0.01, and 0.001 for adam)\n"
    "  --wrt VARIABLE        over these variables (default: all that the loss depends on)\n"
    "  --target NAME         or run the model's own training op\n"
    "  --fetch NAME          and show this as its loss\n"
    "  --epochs N            go through the rows N times (default: 1)\n"
    "  --shuffle SEED        in a new order each time\n"
    "  --validate SHARE      hold back the last rows, such as 0.1 of them, and show their loss\n"
    "  --log FILE            write each batch's loss as CSV\n"
    "  --save PREFIX         write a checkpoint at the end, and on Ctrl-C\n"
    "  --save-every SECONDS  and this often (default: 60)\n"
    "  --resume              go on from that checkpoint, if there is one\n";

static bool accepts(const Arguments *arguments) {
  bool has_loss = has_option(arguments, OPTION_LOSS);
  const char *optimizer = option_text(arguments, OPTION_OPTIMIZER, "sgd");
  if (has_loss == has_option(arguments, OPTION_TARGET)) {
    complain(arguments, "give either --loss or --target");
  } else if (has_loss && has_option(arguments, OPTION_FETCH)) {
    complain(arguments, "--fetch names the loss of a --target");
  } else if (!has_loss &&
             (has_option(arguments, OPTION_OPTIMIZER) || has_option(arguments, OPTION_RATE) ||
              has_option(arguments, OPTION_WRT))) {
    complain(arguments, "--optimizer, --rate and --wrt go with --loss");
  } else if (strcmp(optimizer, "sgd") != 0 && strcmp(optimizer, "momentum") != 0 &&
             strcmp(optimizer, "adam") != 0) {
    complain(arguments, "--optimizer takes sgd, momentum or adam");
  } else if (option_number(arguments, OPTION_RATE, 1) == 0) {
    complain(arguments, "--rate takes a number above 0");
  } else if (option_number(arguments, OPTION_VALIDATE, 0) >= 1) {
    complain(arguments, "--validate takes a share below 1");
  } else {
    return true;
  }
  return false;
}

static whorl_training *plan_training(const Arguments *arguments) {
  whorl_training *training = whorl_training_create();
  whorl_training_set_optimizer(training, option_text(arguments, OPTION_OPTIMIZER, "sgd"),
                               option_number(arguments, OPTION_RATE, 0));
  whorl_training_set_epochs(training, (int64_t)option_number(arguments, OPTION_EPOCHS, 1));
  whorl_training_set_validation(training, option_number(arguments, OPTION_VALIDATE, 0));
  whorl_training_set_log(training, option_text(arguments, OPTION_LOG, NULL));
  whorl_training_set_checkpoint(training, option_text(arguments, OPTION_SAVE, NULL),
                                option_number(arguments, OPTION_SAVE_EVERY, 60),
                                has_option(arguments, OPTION_RESUME));
  for (int i = 0; i < arguments->count; i++) {
    if (arguments->items[i].option == OPTION_WRT) {
      whorl_training_add_variable(training, arguments->items[i].text);
    } else if (arguments->items[i].option == OPTION_SHUFFLE) {
      whorl_training_set_shuffle(training, (int64_t)arguments->items[i].number);
    }
  }
  return training;
}

static bool train(const Arguments *arguments, whorl_graph *graph) {
  whorl_session *session = open_session(arguments, graph);
  /* Ctrl-C lets the batch finish, and the line of progress is the epoch's. */
  defer_interrupts();
  attach_session(NULL);
  whorl_session_set_progress(session, NULL, NULL);
  whorl_training *training = plan_training(arguments);
  whorl_data *data = open_data(arguments, graph);
  whorl_step *step = whorl_step_create(session);
  if (has_option(arguments, OPTION_LOSS)) {
    whorl_step_fetch(step, option_text(arguments, OPTION_LOSS, NULL));
  }
  whorl_cluster *cluster = NULL;
  bool done = data && fill_step(step, arguments, graph) && join_cluster(session, &cluster) &&
              succeeded(whorl_training_run(training, step, data, report_batch, cluster));
  whorl_cluster_free(cluster);
  whorl_step_free(step);
  whorl_data_free(data);
  whorl_training_free(training);
  close_session(session);
  return done;
}

const Command TRAIN_COMMAND = {
    .name = "train",
    .summary = "train a model on the rows of arrays, on one machine or many",
    .help = HELP,
    .options = STEP_OPTIONS | SESSION_OPTIONS | ONLY(OPTION_EACH) | ONLY(OPTION_BATCH) |
               ONLY(OPTION_LOSS) | ONLY(OPTION_OPTIMIZER) | ONLY(OPTION_RATE) | ONLY(OPTION_WRT) |
               ONLY(OPTION_EPOCHS) | ONLY(OPTION_SHUFFLE) | ONLY(OPTION_VALIDATE) |
               ONLY(OPTION_LOG) | ONLY(OPTION_SAVE) | ONLY(OPTION_SAVE_EVERY) | ONLY(OPTION_RESUME),
    .required = ONLY(OPTION_EACH) | ONLY(OPTION_SAVE),
    .accepts = accepts,
    .perform = train,
};
