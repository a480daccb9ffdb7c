/* The choice between sharing and working alone, on a simulated clock. */
#include "executor/threads/payoff.h"

#include "tests/support/testing.h"

/* The part of 20,000 jobs that is shared, if each takes these times. */
static double part_shared(Experiment *experiment, double alone, double shared) {
  enum { JOBS = 20000 };
  double now = experiment->latest;
  int count = 0;
  for (int job = 0; job < JOBS; job++) {
    bool shares = experiment_shares(experiment, 20000, now);
    now += shares ? shared : alone;
    count += shares;
  }
  return (double)count / JOBS;
}

TEST(brief_jobs_go_the_quicker_way_as_that_changes) {
  Experiment experiment = {0};
  assert_true(part_shared(&experiment, 20e-6, 30e-6) < 0.05);
  assert_true(part_shared(&experiment, 20e-6, 12e-6) > 0.6);
  assert_true(part_shared(&experiment, 20e-6, 12e-6) > 0.95);
  assert_true(part_shared(&experiment, 20e-6, 20e-6) < 0.7);
  assert_true(part_shared(&experiment, 20e-6, 20e-6) < 0.05);
}

TEST(jobs_that_come_seldom_stay_alone) {
  assert_true(part_shared(&(Experiment){0}, 5e-3, 4e-3) == 0);
}

TEST(stalls_lengthen_a_retreat_unless_gains_outweigh_them) {
  Retreat retreat = {0};
  retreat_note_region(&retreat, 5e-3, 1);
  retreat_note_region(&retreat, -3e-3, 1);
  assert_true(retreat.end == 0);
  for (int stall = 0; stall < 10; stall++) {
    retreat_note_region(&retreat, -4e-3, 1);
  }
  assert_true(retreat.end > 1.1 && retreat.end < 1.5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(brief_jobs_go_the_quicker_way_as_that_changes),
      cmocka_unit_test(jobs_that_come_seldom_stay_alone),
      cmocka_unit_test(stalls_lengthen_a_retreat_unless_gains_outweigh_them),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
