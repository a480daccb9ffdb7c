/* Random graphs of Switches, Merges and loops, against a model that tracks each value and its
 * deadness under every setting of three flags. */
#include <stdio.h>

#include "tests/support/wiring.h"

enum { FLAGS = 3, SETTINGS = 1 << FLAGS, STEPS = 24, CHECKED = 4, SEEDS = 60, MODULUS = 1009 };

typedef struct {
  char name[24];
  unsigned live; /* A bit for each setting. */
  int values[SETTINGS];
} Tracked;

typedef struct {
  whorl_graph *graph;
  Dice dice;
  Tracked numbers[2 * STEPS + 1];
  int number_count;
  Tracked flags[FLAGS + STEPS];
  int flag_count;
} Model;

/* Recent values are likelier, which makes for depth. */
static const Tracked *pick_number(Model *model) {
  int back = dice_below(&model->dice, 1 + dice_below(&model->dice, model->number_count));
  return &model->numbers[model->number_count - 1 - back];
}

static const Tracked *pick_flag(Model *model) {
  return &model->flags[dice_below(&model->dice, model->flag_count)];
}

static unsigned where_true(const Tracked *flag) {
  unsigned mask = 0;
  for (int setting = 0; setting < SETTINGS; setting++) {
    mask |= (unsigned)flag->values[setting] << setting;
  }
  return mask & flag->live;
}

/* Output `index` of the node of this step, with the values of `like` for a start. */
static Tracked derive(const Tracked *like, int step, int index, unsigned live) {
  Tracked result = *like;
  snprintf(result.name, sizeof result.name, "n%d:%d", step, index);
  result.live = live;
  return result;
}

static void add_switch(Model *model, int step) {
  const Tracked *x = pick_number(model);
  const Tracked *flag = pick_flag(model);
  wire(model->graph, "n%d Switch %s %s;", step, x->name, flag->name);
  unsigned live = x->live & flag->live;
  model->numbers[model->number_count++] = derive(x, step, 0, live & ~where_true(flag));
  model->numbers[model->number_count++] = derive(x, step, 1, live & where_true(flag));
}

static void add_arithmetic(Model *model, int step) {
  const Tracked *x = pick_number(model);
  const Tracked *y = pick_number(model);
  const Tracked *after = dice_below(&model->dice, 4) == 0 ? pick_number(model) : x;
  wire(model->graph, "w%d Identity %s; s%d AddV2 %s %s ^w%d; n%d FloorMod s%d modulus;", step,
       after->name, step, x->name, y->name, step, step, step);
  Tracked sum = derive(x, step, 0, x->live & y->live & after->live);
  for (int setting = 0; setting < SETTINGS; setting++) {
    sum.values[setting] = (x->values[setting] + y->values[setting]) % MODULUS;
  }
  model->numbers[model->number_count++] = sum;
}

/* Its inputs are never live together, so its value is certain. */
static void add_merge(Model *model, int step) {
  Tracked merged = derive(model->numbers, step, 0, 0);
  char inputs[4 * sizeof merged.name] = "";
  for (int attempt = 0, count = 0; attempt < STEPS && count < 3; attempt++) {
    const Tracked *x = pick_number(model);
    if (x->live & merged.live) {
      continue;
    }
    size_t length = strlen(inputs);
    snprintf(inputs + length, sizeof inputs - length, " %s", x->name);
    count++;
    merged.live |= x->live;
    for (int setting = 0; setting < SETTINGS; setting++) {
      merged.values[setting] = x->live >> setting & 1 ? x->values[setting] : merged.values[setting];
    }
  }
  wire(model->graph, "n%d Merge%s;", step, inputs);
  model->numbers[model->number_count++] = merged;
}

static void add_flag(Model *model, int step) {
  const Tracked *flag = pick_flag(model);
  const Tracked *other = pick_flag(model);
  wire(model->graph, "s%d Switch %s %s; n%d LogicalNot s%d:1;", step, flag->name, other->name, step,
       step);
  Tracked negated = derive(flag, step, 0, flag->live & where_true(other));
  for (int setting = 0; setting < SETTINGS; setting++) {
    negated.values[setting] = !flag->values[setting];
  }
  model->flags[model->flag_count++] = negated;
}

/* Adds `y` to `x` twice. The counter runs even where those are dead. */
static void add_loop(Model *model, int step) {
  const Tracked *x = pick_number(model);
  const Tracked *y = pick_number(model);
  char frame[16], variable[16], sum[16];
  snprintf(frame, sizeof frame, "loop%d", step);
  snprintf(variable, sizeof variable, "v%d", step);
  snprintf(sum, sizeof sum, "s%d", step);
  wire_counter(model->graph, frame, "two");
  wire_variable(model->graph, frame, variable, x->name, sum);
  wire(model->graph, "e%d Enter %s frame_name=%s is_constant=true; %s AddV2 %s e%d;", step, y->name,
       frame, sum, variable, step);
  wire(model->graph, "n%d FloorMod %s/exit modulus;", step, variable);
  Tracked result = derive(x, step, 0, x->live & y->live);
  for (int setting = 0; setting < SETTINGS; setting++) {
    result.values[setting] = (x->values[setting] + 2 * y->values[setting]) % MODULUS;
  }
  model->numbers[model->number_count++] = result;
}

static void build_model(Model *model) {
  static void (*const kinds[])(Model *, int) = {add_switch,     add_switch, add_arithmetic,
                                                add_arithmetic, add_merge,  add_merge,
                                                add_flag,       add_loop};
  wire(model->graph, "x = int32 7; two = int32 2; modulus = int32 %d;", MODULUS);
  model->numbers[model->number_count++] =
      (Tracked){"x", (1 << SETTINGS) - 1, {7, 7, 7, 7, 7, 7, 7, 7}};
  for (int index = 0; index < FLAGS; index++) {
    Tracked *flag = &model->flags[model->flag_count++];
    snprintf(flag->name, sizeof flag->name, "p%d", index);
    flag->live = (1 << SETTINGS) - 1;
    for (int setting = 0; setting < SETTINGS; setting++) {
      flag->values[setting] = setting >> index & 1;
    }
    wire(model->graph, "%s Placeholder dtype=bool;", flag->name);
  }
  for (int step = 0; step < STEPS; step++) {
    kinds[dice_below(&model->dice, COUNT_OF(kinds))](model, step);
  }
}

static void check_number(const Model *model, const Tracked *number) {
  whorl_step *step = lone_step(model->graph);
  whorl_step_fetch(step, number->name);
  for (int setting = 0; setting < SETTINGS; setting++) {
    for (int index = 0; index < FLAGS; index++) {
      whorl_step_feed_literal(step, model->flags[index].name,
                              setting >> index & 1 ? "true" : "false");
    }
    if (number->live >> setting & 1) {
      assert_done(whorl_step_run(step));
      assert_int_equal(whorl_tensor_integer(whorl_step_result(step, 0), 0),
                       number->values[setting]);
    } else {
      assert_refused(whorl_step_run(step), "has no value");
    }
  }
  whorl_step_free(step);
}

TEST(values_and_deadness_follow_the_model) {
  for (int seed = 1; seed <= SEEDS; seed++) {
    Model model = {whorl_graph_create(), {(uint64_t)seed}};
    build_model(&model);
    for (int back = 1; back <= CHECKED; back++) {
      check_number(&model, &model.numbers[model.number_count - back]);
    }
    whorl_graph_free(model.graph);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(values_and_deadness_follow_the_model)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
