/* Learns whether sharing out work pays on this machine, as it is loaded now. It only ever decides
 * which thread does a chunk, so no result depends on it. Times are in seconds. */
#ifndef WHORL_EXECUTOR_THREADS_PAYOFF_H
#define WHORL_EXECUTOR_THREADS_PAYOFF_H

#include <stdbool.h>

/* Whether other processes leave room for parallel regions. Zeroed, they do. */
typedef struct {
  double balance; /* The time that recent regions have saved. */
  double length;  /* Of the latest retreat, until regions have paid again. */
  double end;     /* Until when to work alone. */
} Retreat;

/* Notes a region that saved `gain`, which is negative if it lost time. */
void retreat_note_region(Retreat *retreat, double gain, double now);

/* Whether brief jobs are quicker shared out or alone. Zeroed, they start alone. */
typedef struct {
  bool shares;
  bool is_trial; /* The other way is being tried. */
  int wins;      /* Of the usual way, in a row. */
  double rate;   /* Of the usual way, before the trial. */
  double work;   /* Done in this period, like the next. */
  double elapsed;
  double latest; /* When the latest job came. */
} Experiment;

/* Whether to share a job of this estimated cost, which comes `now`. */
bool experiment_shares(Experiment *experiment, double cost, double now);

#endif
