/* whorl bench: times one step, computed afresh each time. */
#include <stdio.h>
#include <stdlib.h>

#include "command.h"

static const char HELP[] =
    "usage: whorl bench MODEL [STEP --then]... STEP [OPTION]...\n"
    "\n"
    "Runs the last step again and again, and reports how long it takes. Earlier steps run once.\n"
    "Steps are written as for 'whorl run', but nothing fetched is printed or saved.\n"
    "\n"
    "Examples:\n"
    "  whorl bench loop.pb --feed steps=100000 --fetch y\n"
    "  whorl bench net.pb --target init --then --target train --threads 1 --json\n"
    "\n"
    "Options:\n"
    "  --seconds S  keep going for this long (default: 1)\n"
    "  --json       print one object: load_s, first_s, min_s, median_s, max_s and runs\n"
    "  --threads, --native, --no-native, --no-optimize, --timeout, --memory-limit and\n"
    "  --call-depth, --allow-read and --allow-write are as for 'whorl run'. Native code that a\n"
    "  long run would get is compiled before the timing starts.\n";

enum { FEWEST_RUNS = 3, MOST_RUNS = 1 << 22 };

typedef struct {
  double load;
  double first; /* Compiling included. */
  double *runs; /* In rising order. */
  int run_count;
} Timings;

static int compare_times(const void *a, const void *b) {
  double x = *(const double *)a;
  double y = *(const double *)b;
  return (x > y) - (x < y);
}

static bool measure(whorl_session *session, whorl_step *step, double seconds, Timings *timings) {
  double start = seconds_elapsed();
  if (!run_step(step)) {
    return false;
  }
  timings->first = seconds_elapsed() - start;
  whorl_session_await_native(session);
  double now = seconds_elapsed();
  double end = now + seconds;
  /* A step that outlasts the whole budget is not worth three more waits. */
  int fewest = timings->first > 2 * seconds ? 1 : FEWEST_RUNS;
  while (timings->run_count < fewest || (now < end && timings->run_count < MOST_RUNS)) {
    start = now;
    if (!run_step(step)) {
      return false;
    }
    now = seconds_elapsed();
    timings->runs[timings->run_count++] = now - start;
  }
  qsort(timings->runs, (size_t)timings->run_count, sizeof *timings->runs, compare_times);
  return true;
}

static void print_time(const char *label, double seconds) {
  if (seconds >= 1) {
    printf("%-10s %8.3f s\n", label, seconds);
  } else if (seconds >= 1e-3) {
    printf("%-10s %8.3f ms\n", label, seconds * 1e3);
  } else {
    printf("%-10s %8.3f us\n", label, seconds * 1e6);
  }
}

static void print_timings(const Timings *timings, bool as_json) {
  const double *runs = timings->runs;
  int count = timings->run_count;
  double median = (runs[(count - 1) / 2] + runs[count / 2]) / 2;
  if (as_json) {
    printf("{\"load_s\": %.9g, \"first_s\": %.9g, \"min_s\": %.9g, \"median_s\": %.9g, "
           "\"max_s\": %.9g, \"runs\": %d}\n",
           timings->load, timings->first, runs[0], median, runs[count - 1], count);
    return;
  }
  print_time("load", timings->load);
  print_time("first run", timings->first);
  print_time("fastest", runs[0]);
  print_time("median", median);
  print_time("slowest", runs[count - 1]);
  printf("%-10s %8d\n", "runs", count);
}

static bool time_last_step(const Arguments *arguments, const whorl_graph *graph,
                           whorl_session *session, Timings *timings) {
  bool done = true;
  for (int first = 0; done && first <= arguments->count;) {
    Arguments words = step_at(arguments, first);
    first += words.count + 1;
    whorl_step *step = whorl_step_create(session);
    double seconds = option_number(arguments, OPTION_SECONDS, 1);
    done = fill_step(step, &words, graph) &&
           (first > arguments->count ? measure(session, step, seconds, timings) : run_step(step));
    whorl_step_free(step);
  }
  return done;
}

static bool bench(const Arguments *arguments, whorl_graph *graph) {
  whorl_session *session = open_session(arguments, graph);
  bool done = succeeded(whorl_session_start(session));
  Timings timings = {.load = seconds_elapsed()};
  timings.runs = allocate_or_exit(MOST_RUNS, sizeof *timings.runs);
  done = done && time_last_step(arguments, graph, session, &timings);
  if (done) {
    print_timings(&timings, has_option(arguments, OPTION_JSON));
  }
  free(timings.runs);
  close_session(session);
  return done;
}

static bool accepts(const Arguments *arguments) {
  if (!has_option(arguments, OPTION_FETCH) && !has_option(arguments, OPTION_TARGET)) {
    complain(arguments, "say what to time with --fetch or --target");
    return false;
  }
  return true;
}

const Command BENCH_COMMAND = {
    .name = "bench",
    .summary = "time a step",
    .help = HELP,
    .options = STEP_OPTIONS | SESSION_OPTIONS | ONLY(OPTION_THEN) | ONLY(OPTION_JSON) |
               ONLY(OPTION_SECONDS),
    .accepts = accepts,
    .perform = bench,
};
