/* Runs the independent part of a loop for a block of iterations at once, one in each vector lane.
 *
 * That part is batched and optimised, and kept if it is estimated to be quicker. The scalar form
 * stays beside it, for a few iterations, and for finding which iteration of a block has failed. */
#include <math.h>

#include "functions/batch/batch.h"
#include "lowering/parallel/loops.h"
#include "lowering/parallel/split.h"

enum {
  FEWEST_LANES = 16,
  MOST_LANES = 128,
  BLOCK_ELEMENTS = 512, /* Of one value in all lanes, where its size leaves a choice. */
  MOST_ELEMENTS = 256,  /* Of one value in one lane. Larger ones fill the vectors by themselves. */
  WIDEST_LAYER = 4096,  /* The same, where lanes make a product of vectors one of matrices. */
  MOST_NODES = 5000,
  LEAST_WORK =
      40, /* In operations on elements. Native code does fewer as fast as it hands them on. */
};

/* What an iteration still costs the loop that reads its results. */
static const double READING_COST = 12;

/* Lanes wait for the slowest of their block, and the estimates are rough. */
static const double LEAST_GAIN = 1.5;

typedef struct {
  Independence independence;
  Function *lanes;
} Plan;

typedef ARRAY_OF(Plan) Plans;

typedef struct {
  int64_t node_count;
  int64_t largest; /* The elements of a value that is computed. */
  double work;
  bool has_thin_product;
} Extent;

/* The operations that lanes would put into vectors, less the price of gathering a list's items. */
static double work_for_lanes(const Node *node) {
  enum { FULL_VECTOR = 8, READ = 10 };
  if (node->op == OP_While) {
    return INFINITY;
  }
  if (node->op == OP_TensorListGetItem || node->op == OP_TensorListPopBack) {
    return -READ;
  }
  int64_t count = node->output_count == 1 ? shape_count(&node->types[0].shape) : 0;
  bool is_scalar_work =
      count > 0 && count < FULL_VECTOR && op_has(node->op, BROADCASTS | KEEPS_SHAPE | REDUCES);
  int weight = op_has(node->op, COST_HIGHEST) ? 20 : op_has(node->op, COST_HIGH) ? 10 : 1;
  return is_scalar_work ? (double)count * weight : 0;
}

/* A matrix times a vector reads each weight for one multiplication. Lanes share the reading. */
static bool is_thin_product(const Node *node) {
  enum { FEWEST_WEIGHTS = 512 };
  const Shape *result = node->op == OP_MatMul ? &node->types[0].shape : NULL;
  if (!result || !shape_is_known(result)) {
    return false;
  }
  int weights = result->dims[0] == 1;
  return result->dims[1 - weights] == 1 &&
         shape_count(value_shape(node->inputs[weights])) >= FEWEST_WEIGHTS;
}

static void measure_node(const Node *node, Extent *extent) {
  bool is_given = node->op == OP_Parameter || node->op == OP_Const || node->callee_count > 0 ||
                  op_has(node->op, COST_FIXED);
  for (int i = 0; !is_given && i < node->output_count; i++) {
    int64_t count = shape_count(&node->types[i].shape);
    extent->largest = count > extent->largest ? count : extent->largest;
  }
  extent->work += work_for_lanes(node);
  extent->has_thin_product |= is_thin_product(node);
  extent->node_count++;
}

static Status measure(Arena *scratch, Function *root, Extent *out_extent) {
  FunctionArray functions;
  TRY(function_closure(scratch, root, &functions));
  *out_extent = (Extent){.largest = 1};
  for (int i = 0; i < functions.count; i++) {
    for (int id = 0; id < functions.items[i]->nodes.count; id++) {
      measure_node(functions.items[i]->nodes.items[id], out_extent);
    }
  }
  return STATUS_OK;
}

/* Each thread should get a block. */
static int choose_block_size(const ParallelPass *pass, double trips, int64_t largest) {
  int size = MOST_LANES;
  while (size > FEWEST_LANES &&
         (size * largest > BLOCK_ELEMENTS || (trips >= 0 && size * pass->threads > trips))) {
    size /= 2;
  }
  return size;
}

/* In lanes, the check of an iteration would wait for the loops of later ones, which may never end.
 */
static bool checks_after_open_loop(const ParallelPass *pass, const Independence *independence) {
  const Function *body = independence->loop->callees[1];
  bool has_open_loop = false;
  for (int id = body->parameter_count; id < body->nodes.count; id++) {
    const Node *node = body->nodes.items[id];
    if (has_open_loop && node_footprint(pass->footprints, node) & CHECKS) {
      return true;
    }
    has_open_loop |= node->op == OP_While && independence->roles[id] == ROLE_INDEPENDENT &&
                     loop_bounds(node).count == 0;
  }
  return false;
}

static Status optimize_lanes(const ParallelPass *pass, Function **lanes) {
  Pipeline inner = *pass->pipeline;
  inner.root = *lanes;
  inner.scratch = (Arena){0};
  inner.dump = NULL;
  Status status = run_passes(&inner, inner.optimizer);
  arena_free(&inner.scratch);
  *lanes = inner.root;
  return status;
}

static Status batch_iterations(const ParallelPass *pass, Function *scalar, double trips, Plan *plan,
                               Buffer *reason) {
  Extent extent = {0};
  TRY(measure(pass->scratch, scalar, &extent));
  bool has_work = extent.work >= LEAST_WORK || extent.has_thin_product;
  if (extent.largest > (extent.has_thin_product ? WIDEST_LAYER : MOST_ELEMENTS) ||
      extent.node_count > MOST_NODES || !has_work) {
    buffer_append_string(reason, !has_work ? "an iteration has too little work on scalars"
                                           : "an iteration is large enough by itself");
    return STATUS_OK;
  }
  bool *is_batched;
  const Node *obstacle;
  BatchOptions options = {choose_block_size(pass, trips, extent.largest)};
  TRY(ARENA_NEW(pass->scratch, &is_batched, scalar->parameter_count));
  is_batched[0] = true;
  TRY(batch_function(scalar, is_batched, options, &plan->lanes, &obstacle));
  if (!plan->lanes) {
    node_print_name(reason, obstacle);
    buffer_append_string(reason, " cannot be batched here");
    return STATUS_OK;
  }
  Cost *costs;
  TRY(optimize_lanes(pass, &plan->lanes));
  TRY(costs_estimate(pass->scratch, plan->lanes, &costs));
  double each = costs[plan->lanes->id].total / options.block_size;
  if (LEAST_GAIN * each + READING_COST > plan->independence.independent_cost) {
    buffer_append_string(reason, "they would not be quicker");
  }
  return STATUS_OK;
}

/* Gives `reason` a text, unless the plan is to be carried out. */
static Status judge_loop(const ParallelPass *pass, const Node *loop, Plan *plan, Buffer *reason) {
  const Independence *independence = &plan->independence;
  TRY(examine_loop(pass, loop, &plan->independence, reason));
  if (reason->size > 0) {
    return STATUS_OK;
  }
  double trips = loop_constant_trips(loop);
  if (independence->independent_cost < fmax(2 * READING_COST, independence->carried_cost / 4)) {
    buffer_append_string(reason, "too little of an iteration is independent of the others");
  } else if (trips >= 0 && trips < 2 * FEWEST_LANES) {
    buffer_append_string(reason, "it has too few iterations");
  } else if (!fits_in_blocks(independence)) {
    buffer_append_string(reason, "its results are large, or of unknown shape");
  } else if (checks_after_open_loop(pass, independence)) {
    buffer_append_string(reason, "it checks the result of a loop that has no bound");
  } else {
    Function *body;
    TRY(split_body(pass->scratch, independence, NULL, &body));
    return batch_iterations(pass, body_map(body)->callees[0], trips, plan, reason);
  }
  return STATUS_OK;
}

static Status plan_loop(const ParallelPass *pass, const Node *loop, Plans *plans) {
  Plan plan = {0};
  Buffer reason = {0};
  Status status = judge_loop(pass, loop, &plan, &reason);
  status = status ? status : buffer_status(&reason);
  if (!status && reason.size == 0) {
    status = ARRAY_PUSH(pass->scratch, plans, plan);
  } else if (!status && pass->explains) {
    status = note_no_lanes(pass, loop, &reason);
  }
  buffer_free(&reason);
  return status;
}

/* A loop is batched as it stands, so all are planned before any changes. */
Status form_lanes(const ParallelPass *pass) {
  Plans plans = {0};
  for (int i = 0; i < pass->calls.functions.count; i++) {
    const Function *function = pass->calls.functions.items[i];
    for (int id = 0; id < function->nodes.count; id++) {
      if (function->nodes.items[id]->op == OP_While) {
        TRY(plan_loop(pass, function->nodes.items[id], &plans));
      }
    }
  }
  for (int i = 0; i < plans.count; i++) {
    const Plan *plan = &plans.items[i];
    TRY(split_body(pass->scratch, &plan->independence, plan->lanes,
                   &plan->independence.loop->callees[1]));
  }
  return STATUS_OK;
}
