/* The threads themselves: sharing work out, many callers at once, stopping, and memory. */
#include <limits.h>
#include <pthread.h>
#include <sched.h>

#include "executor/cpu.h"
#include "executor/threads/team.h"
#include "tests/support/threaded.h"

enum { MOST_ITEMS = 600, CALLERS = 5, PATIENCE_SECONDS = 60 };

typedef struct {
  int width;
  int visits[MOST_ITEMS];
  atomic_int occupants[MOST_THREADS];
  atomic_int faults;
} Tally;

static void tally_items(void *context, int64_t begin, int64_t end, int worker) {
  Tally *tally = context;
  bool is_alone = atomic_fetch_add(&tally->occupants[worker], 1) == 0;
  atomic_fetch_add(&tally->faults, !is_alone || worker >= tally->width);
  for (int64_t item = begin; item < end; item++) {
    tally->visits[item]++;
  }
  atomic_fetch_sub(&tally->occupants[worker], 1);
}

TEST(each_item_is_done_once_while_the_width_keeps_changing) {
  Dice dice = {1};
  for (int round = 0; round < 1500; round++) {
    Tally tally = {1 + dice_below(&dice, 7)};
    int count = dice_below(&dice, MOST_ITEMS);
    team_set_width(tally.width);
    parallel_for(count, dice_between(&dice, 1, 1000), tally_items, &tally);
    parallel_each(count / 50, tally_items, &tally);
    team_set_width(1);
    assert_int_equal(tally.faults, 0);
    for (int item = 0; item < MOST_ITEMS; item++) {
      assert_int_equal(tally.visits[item], (item < count) + (item < count / 50));
    }
  }
}

typedef struct {
  atomic_int arrived;
  atomic_int met;
  atomic_int widest_inside;
} Meeting;

static void meet(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  Meeting *meeting = context;
  atomic_fetch_add(&meeting->arrived, (int)(end - begin));
  double deadline = clock_seconds() + PATIENCE_SECONDS;
  while (atomic_load(&meeting->arrived) < 4 && clock_seconds() < deadline) {
    sched_yield();
  }
  atomic_fetch_add(&meeting->met, atomic_load(&meeting->arrived) == 4);
  atomic_fetch_or(&meeting->widest_inside, parallel_width());
}

static void *hold_meeting(void *meeting) {
  team_set_width(4);
  parallel_each(4, meet, meeting);
  return NULL;
}

/* On a new thread, which cannot be in retreat. */
TEST(items_really_run_at_once_and_share_no_further) {
  Meeting meeting = {0};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, hold_meeting, &meeting), 0);
  pthread_join(thread, NULL);
  assert_int_equal(meeting.met, 4);
  assert_int_equal(meeting.widest_inside, 1);
}

/* A compiled sum of `trips` terms, each of which is a loop of `inner_trips`. */
typedef struct {
  Sketch sketch;
  Function *function;
  State *state;
  Program *program;
} Mapping;

static void mapping_begin(Mapping *mapping, int trips, const char *inner_trips) {
  Builder *builder = sketch_begin(&mapping->sketch);
  Value x = sketch_random_input(&mapping->sketch, SHAPE(4));
  Value length = sketch_input(&mapping->sketch, inner_trips);
  name_next_nodes(builder, "map");
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, trips, VALUES(x));
  Value term = build_churn(body, build_scaled_by(body, x, loop.counter), length);
  Node *node = counted_loop_end(&loop, VALUES(build_add(body, loop.state[0], term)));
  mapping->function = sketch_finish(&mapping->sketch, VALUES(node_output(node, 0)));
  assert_int_equal(count_forks(mapping->function, DO_PRODUCE), 1);
  assert_ok(state_create(NULL, &mapping->state));
  assert_ok(compile_function(mapping->function, mapping->state, &(CompileOptions){.threads = 3},
                             &mapping->program));
}

static void mapping_end(Mapping *mapping) {
  program_free(mapping->program);
  state_free(mapping->state);
  library_free(mapping->sketch.library);
}

static Status mapping_run(const Mapping *mapping, RunOptions options) {
  Tensor *output;
  TRY(program_run(mapping->program, &options, mapping->sketch.inputs, &output));
  tensor_release(output);
  return STATUS_OK;
}

typedef struct {
  const Mapping *mapping;
  const Tensor *expected;
  int right_answers;
} Caller;

static void *call_repeatedly(void *context) {
  Caller *caller = context;
  for (int run = 0; run < 20; run++) {
    Tensor *output;
    Status status = program_run(caller->mapping->program, &(RunOptions){0},
                                caller->mapping->sketch.inputs, &output);
    caller->right_answers += !status && tensor_equal(output, caller->expected);
    tensor_release(output);
    status_free(status);
  }
  return NULL;
}

TEST(many_callers_run_one_program_at_once) {
  Mapping mapping;
  mapping_begin(&mapping, 40, "int32 3");
  Tensor *expected = witness_run(&mapping.sketch, mapping.function, 1, NO_REPORT).outputs[0];
  Caller callers[CALLERS];
  pthread_t threads[CALLERS];
  for (int i = 0; i < CALLERS; i++) {
    callers[i] = (Caller){&mapping, expected};
    assert_int_equal(pthread_create(&threads[i], NULL, call_repeatedly, &callers[i]), 0);
  }
  for (int i = 0; i < CALLERS; i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(callers[i].right_answers, 20);
  }
  mapping_end(&mapping);
}

TEST(a_host_may_call_from_its_own_parallel_region) {
  Mapping mapping;
  mapping_begin(&mapping, 40, "int32 3");
  Tensor *expected = witness_run(&mapping.sketch, mapping.function, 1, NO_REPORT).outputs[0];
  Caller callers[CALLERS];
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < CALLERS; i++) {
    callers[i] = (Caller){&mapping, expected};
    call_repeatedly(&callers[i]);
  }
  for (int i = 0; i < CALLERS; i++) {
    assert_int_equal(callers[i].right_answers, 20);
  }
  mapping_end(&mapping);
}

typedef struct {
  pthread_t caller;
  atomic_uint cancel;
  bool was_on_another_thread;
  Buffer where;
} Onlooker;

static void cancel_on_progress(void *context, const char *where) {
  Onlooker *onlooker = context;
  onlooker->was_on_another_thread |= !pthread_equal(pthread_self(), onlooker->caller);
  buffer_append_string(&onlooker->where, where);
  atomic_fetch_add(&onlooker->cancel, 1);
}

TEST(long_iterations_show_progress_and_can_be_stopped) {
  Mapping mapping;
  mapping_begin(&mapping, 10, "int32 2147483647");
  Onlooker onlooker = {pthread_self()};
  RunOptions options = {&onlooker.cancel, .progress = cancel_on_progress,
                        .progress_context = &onlooker};
  assert_fails(mapping_run(&mapping, options), "in iteration 0 of loop 'map'");
  assert_false(onlooker.was_on_another_thread);
  assert_contains(buffer_string(&onlooker.where), "of loop 'churn', in iteration ");
  assert_fails(mapping_run(&mapping, (RunOptions){.time_limit = 0.01}), "time limit");
  buffer_free(&onlooker.where);
  mapping_end(&mapping);
}

static atomic_long allocations;
static atomic_long first_refused;

static bool count_allocation(size_t size) {
  (void)size;
  return atomic_fetch_add(&allocations, 1) < atomic_load(&first_refused);
}

static void allow_allocations(long allowed) {
  allocations = 0;
  first_refused = allowed;
  memory_set_gate(count_allocation);
}

/* At worst each of the three pools comes to hold the results of the longest batch. */
TEST(memory_does_not_grow_with_the_trip_count) {
  Mapping mapping;
  mapping_begin(&mapping, 50000, "int32 0");
  allow_allocations(LONG_MAX);
  assert_ok(mapping_run(&mapping, (RunOptions){0}));
  memory_set_gate(NULL);
  assert_in_range(allocations, 1, 10000);
  mapping_end(&mapping);
}

/* Two maps, and then two tasks. */
static Function *build_two_maps(Sketch *sketch) {
  Builder *builder = sketch_begin(sketch);
  Value x = sketch_random_input(sketch, SHAPE(4));
  Value sums[2];
  for (int i = 0; i < 2; i++) {
    CountedLoop loop;
    Builder *body = counted_loop_begin(&loop, builder, 12, VALUES(x));
    Value sum = build_add(body, loop.state[0], build_churn(body, x, loop.counter));
    sums[i] = node_output(counted_loop_end(&loop, VALUES(sum)), 0);
  }
  Value trips = sketch_input(sketch, "int32 2");
  Value left = build_churn(builder, build_add(builder, sums[0], sums[1]), trips);
  Value right = build_churn(builder, build_subtract(builder, sums[0], sums[1]), trips);
  return sketch_finish(sketch, VALUES(build_add(builder, left, right)));
}

static Status compile_and_run(Mapping *mapping, RunOptions options) {
  CompileOptions settings = {.threads = 3, .observed = true};
  TRY(state_create(NULL, &mapping->state));
  TRY(compile_function(mapping->function, mapping->state, &settings, &mapping->program));
  return mapping_run(mapping, options);
}

static Status attempt_with(long allowed, ReportKind kind) {
  Mapping mapping = {0};
  Buffer report = {0};
  RunOptions options = {.trace = kind == TRACE_REPORT ? &report : NULL,
                        .profile = kind == PROFILE_REPORT ? &report : NULL};
  mapping.function = build_two_maps(&mapping.sketch);
  allow_allocations(allowed);
  Status status = compile_and_run(&mapping, options);
  memory_set_gate(NULL);
  if (!status) {
    assert_contains(buffer_string(&report), kind == TRACE_REPORT ? "12 iterations" : "as a task");
  }
  buffer_free(&report);
  mapping_end(&mapping);
  return status;
}

TEST(any_allocation_may_fail) {
  for (ReportKind kind = TRACE_REPORT; kind <= PROFILE_REPORT; kind++) {
    long allowed = 0;
    for (Status status; (status = attempt_with(allowed, kind)); allowed++) {
      assert_int_equal(status_code(status), CODE_RESOURCE_EXHAUSTED);
      status_free(status);
    }
    assert_true(allowed > 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_item_is_done_once_while_the_width_keeps_changing),
      cmocka_unit_test(items_really_run_at_once_and_share_no_further),
      cmocka_unit_test(many_callers_run_one_program_at_once),
      cmocka_unit_test(a_host_may_call_from_its_own_parallel_region),
      cmocka_unit_test(long_iterations_show_progress_and_can_be_stopped),
      cmocka_unit_test(memory_does_not_grow_with_the_trip_count),
      cmocka_unit_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
