/* Two things can make threads slower than one. A region ends only when all its threads have
 * arrived, which takes milliseconds if one has lost its core. And between cores that share no
 * cache, moving a brief job's data can cost more than the job. The first shows in the region
 * itself. Much of the second falls on later work, so it takes an experiment: a loop is run both
 * ways now and then, and the rates at which its jobs come are compared. */
#include "executor/threads/payoff.h"

#include <math.h>

static const double MOST_DEBT = 1e-3;
static const double MOST_CREDIT = 10e-3;
static const double LONGEST_RETREAT = 0.4;
static const double RETREAT_PER_DEBT = 2;
static const double RETREAT_GROWTH = 4;

void retreat_note_region(Retreat *retreat, double gain, double now) {
  retreat->balance += gain;
  if (retreat->balance > MOST_CREDIT) {
    *retreat = (Retreat){MOST_CREDIT};
  } else if (retreat->balance < -MOST_DEBT) {
    retreat->length =
        fmin(fmax(RETREAT_GROWTH * retreat->length, RETREAT_PER_DEBT * -retreat->balance),
             LONGEST_RETREAT);
    retreat->end = now + retreat->length;
    retreat->balance = 0;
  }
}

static const double TRIAL = 2e-3;
static const double SETTLING = 0.5e-3;     /* For workers to wake, and data to move. */
static const double LONGEST_GAP = 1e-3;    /* Across a longer one, the thread did something else. */
static const double SHARING_MARGIN = 1.05; /* It must be worth the other cores. */
enum { MOST_WINS = 5 };                    /* Each doubles the time until the next trial. */

static void end_period(Experiment *experiment) {
  double rate = experiment->work / (experiment->elapsed - SETTLING) /
                (experiment->shares ? SHARING_MARGIN : 1);
  if (experiment->is_trial && rate > experiment->rate) {
    experiment->wins = 0;
  } else {
    experiment->wins += experiment->is_trial && experiment->wins < MOST_WINS;
    experiment->shares = !experiment->shares;
  }
  experiment->is_trial = !experiment->is_trial;
  experiment->rate = rate;
  experiment->work = experiment->elapsed = 0;
}

bool experiment_shares(Experiment *experiment, double cost, double now) {
  double gap = now - experiment->latest;
  experiment->latest = now;
  if (gap < LONGEST_GAP && experiment->elapsed < SETTLING) {
    experiment->elapsed = fmin(experiment->elapsed + gap, SETTLING);
  } else if (gap < LONGEST_GAP) {
    experiment->elapsed += gap;
    experiment->work += cost;
  }
  if (experiment->elapsed > (experiment->is_trial ? TRIAL : TRIAL * (2 << experiment->wins))) {
    end_period(experiment);
  }
  return experiment->shares;
}
