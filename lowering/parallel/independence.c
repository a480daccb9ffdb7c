/* One sweep over the body gives each node its role.
 *
 * An independent node runs before all else in its iteration, and perhaps for an iteration
 * that a failure will never let begin. It may therefore check, read what the loop does not write,
 * and use arrays of its own iteration, but have no other effect. Nor may it come after a lasting
 * effect, which its failure would wrongly prevent. An assertion and a failure keep their order. */
#include "lowering/parallel/independence.h"

/* The time that goes on handing an iteration to another thread and on fetching its results, which
 * no thread can share. The work must be worth that a few times over. */
static const double HANDOVER_COST = 70;
static const double RESULT_COST = 100;
static const double BYTE_COST = 0.2;
static const double WORK_PER_CROSSING = 3;

typedef struct {
  const ParallelPass *pass;
  const Function *body;
  Independence *found;
  Footprint harmless; /* What an independent node may do. */
  const int *families;
  const Node **family_dependences; /* By family of arrays. */
  const Node *first_lasting;
  /* Of the nodes that are not independent, and so are overtaken. */
  const Node *first_fallible;
  const Node *first_assertion;
} Sweep;

static bool is_popped(const Function *body, int variable) {
  Value next = body->results[variable];
  return next.node->op == OP_TensorListPopBack && next.index == 0 &&
         value_equal(next.node->inputs[0], function_parameter(body, variable));
}

static bool is_induction_variable(const Function *body, int variable) {
  return function_forwards(body, variable) || counter_step(body, variable) != 0 ||
         is_popped(body, variable);
}

static bool is_induction(const Sweep *sweep, const Node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (sweep->found->roles[node->inputs[i].node->id] != ROLE_INDUCTION) {
      return false;
    }
  }
  return (node_is_trivial(node) && !op_has(node->op, COST_HIGH | COST_HIGHEST)) ||
         node->op == OP_TensorListPopBack;
}

/* An earlier node that must have run before this one may fail, or NULL. */
static const Node *find_barrier(const Sweep *sweep, const Node *node, Footprint footprint) {
  if (sweep->first_lasting) {
    return sweep->first_lasting;
  }
  return footprint & CHECKS ? sweep->first_fallible : node->checks ? sweep->first_assertion : NULL;
}

static const Node *find_dependence(const Sweep *sweep, const Node *node, Footprint footprint) {
  if (node->op == OP_Parameter) {
    return is_induction_variable(sweep->body, node->id) ? NULL : node;
  }
  for (int i = 0; i < node->input_count; i++) {
    const Node *dependence = sweep->found->dependences[node->inputs[i].node->id];
    if (dependence) {
      return dependence;
    }
  }
  if (footprint & ~sweep->harmless) {
    return node;
  }
  int family = sweep->families[node->id];
  if (footprint & USES_ARRAYS && family == OUTSIDE_FAMILY) {
    return node;
  }
  if (footprint & USES_ARRAYS && sweep->family_dependences[family]) {
    return sweep->family_dependences[family];
  }
  return is_induction(sweep, node) ? NULL : find_barrier(sweep, node, footprint);
}

/* An array that is handed to the next iteration arrives there as a loop-carried variable. Within
 * one iteration, its users keep their order, since all that follow a loop-carried one are
 * loop-carried too. */
static void assign_role(Sweep *sweep, const Node *node) {
  Footprint footprint = node_footprint(sweep->pass->footprints, node);
  const Node *dependence = find_dependence(sweep, node, footprint);
  sweep->found->dependences[node->id] = dependence;
  Role role = dependence                  ? ROLE_CARRIED
              : is_induction(sweep, node) ? ROLE_INDUCTION
                                          : ROLE_INDEPENDENT;
  sweep->found->roles[node->id] = role;
  if (role == ROLE_INDEPENDENT) {
    return;
  }
  if ((node->checks || footprint & CHECKS) && !sweep->first_fallible) {
    sweep->first_fallible = node;
  }
  if (footprint & CHECKS && !sweep->first_assertion) {
    sweep->first_assertion = node;
  }
  if (footprint & USES_ARRAYS) {
    sweep->family_dependences[sweep->families[node->id]] = dependence;
  }
  if (footprint & LASTING_EFFECTS && !sweep->first_lasting) {
    sweep->first_lasting = node;
  }
}

/* Whether a node does no more than any map must: store a result, or note a read. */
static bool is_bookkeeping(const Node *node) {
  return node->op == OP_TensorListSetItem || node->op == OP_TensorListPushBack ||
         node->op == OP_MarkRead;
}

static void weigh_roles(const Sweep *sweep) {
  Independence *found = sweep->found;
  double heaviest = 0;
  for (int id = 0; id < sweep->body->nodes.count; id++) {
    const Node *node = sweep->body->nodes.items[id];
    double cost = node_cost(sweep->pass->costs, node).total;
    if (found->roles[id] == ROLE_INDEPENDENT) {
      found->independent_cost += cost;
    } else if (found->roles[id] == ROLE_CARRIED && !is_bookkeeping(node)) {
      found->carried_cost += cost;
      found->heaviest_carried = cost > heaviest ? node : found->heaviest_carried;
      heaviest = cost > heaviest ? cost : heaviest;
    }
  }
}

typedef struct {
  int *first_output;
  bool *is_listed; /* By value. */
  ARRAY_OF(Value) values;
} Crossing;

static Status note_uses(Arena *scratch, const Role *roles, Values used, Crossing *crossing) {
  for (int i = 0; i < used.count; i++) {
    const Value *value = &used.items[i];
    bool *is_listed = &crossing->is_listed[crossing->first_output[value->node->id] + value->index];
    if (roles[value->node->id] == ROLE_INDEPENDENT && !*is_listed) {
      *is_listed = true;
      TRY(ARRAY_PUSH(scratch, &crossing->values, *value));
    }
  }
  return STATUS_OK;
}

static Status find_crossing(Arena *scratch, const Function *body, Independence *found) {
  Crossing crossing = {0};
  TRY(number_values(scratch, body, &crossing.first_output));
  TRY(ARENA_NEW(scratch, &crossing.is_listed, crossing.first_output[body->nodes.count]));
  for (int id = body->parameter_count; id < body->nodes.count; id++) {
    if (found->roles[id] == ROLE_CARRIED) {
      TRY(note_uses(scratch, found->roles, node_inputs(body->nodes.items[id]), &crossing));
    }
  }
  TRY(note_uses(scratch, found->roles, (Values){body->results, body->result_count}, &crossing));
  found->crossing = (Values){crossing.values.items, crossing.values.count};
  found->crossing_cost = HANDOVER_COST;
  for (int i = 0; i < found->crossing.count; i++) {
    found->crossing_cost +=
        RESULT_COST + BYTE_COST * guess_bytes(value_type(found->crossing.items[i]));
  }
  return STATUS_OK;
}

static Footprint harmless_effects(Footprint of_loop) {
  Footprint harmless = CHECKS | USES_ARRAYS;
  harmless |= of_loop & WRITES_VARIABLE ? PURE : READS_VARIABLE;
  harmless |= of_loop & WRITES_OBJECT ? PURE : READS_OBJECT;
  return harmless;
}

Status independence_find(const ParallelPass *pass, const Node *loop,
                         Independence *out_independence) {
  const Function *body = loop->callees[1];
  int count = body->nodes.count;
  *out_independence = (Independence){loop, loop_bounds(loop)};
  if (out_independence->bounds.obstacle) {
    return STATUS_OK;
  }
  int *families;
  TRY(array_families_find(pass->scratch, body, &families));
  Sweep sweep = {pass, body, out_independence,
                 harmless_effects(node_footprint(pass->footprints, loop)), families};
  TRY(ARENA_NEW(pass->scratch, &sweep.family_dependences, (size_t)count + 1));
  TRY(ARENA_NEW(pass->scratch, &out_independence->roles, count));
  TRY(ARENA_NEW(pass->scratch, &out_independence->dependences, count));
  for (int id = 0; id < count; id++) {
    assign_role(&sweep, body->nodes.items[id]);
  }
  weigh_roles(&sweep);
  return find_crossing(pass->scratch, body, out_independence);
}

bool independence_pays(const Independence *independence) {
  double independent = independence->independent_cost;
  return !independence->bounds.obstacle &&
         independent >= WORK_PER_CROSSING * independence->crossing_cost &&
         independent >= independence->carried_cost;
}

static const char *describe_effect(Footprint footprint) {
  static const struct {
    Footprint effect;
    const char *words;
  } rows[] = {
      {WRITES_VARIABLE, "writes a variable"},
      {WRITES_OBJECT, "writes a table"},
      {REPORTS, "prints"},
      {DRAWS_RANDOM, "draws random numbers"},
      {CREATES_OBJECT, "makes a new resource"},
      {READS_VARIABLE, "reads a variable, and the loop writes one"},
      {READS_OBJECT, "reads a table, and the loop writes one"},
      {USES_ARRAYS, "uses a TensorArray or a stack that all iterations share"},
  };
  for (int i = 0; i < COUNT_OF(rows); i++) {
    if (footprint & rows[i].effect) {
      return rows[i].words;
    }
  }
  return "may fail, and an assertion must keep its order with that";
}

/* A loop's variable is best known by the node that computes its next value. */
static const Node *source_of(const Node *loop, const Node *node) {
  return node->op == OP_Parameter ? loop->callees[1]->results[node->id].node : node;
}

static void explain_dependence(Buffer *buffer, const ParallelPass *pass, const Node *loop,
                               const Node *dependence) {
  if (dependence->op == OP_Parameter) {
    buffer_append_string(buffer, "each iteration needs the value of ");
    node_print_name(buffer, source_of(loop, dependence));
    buffer_append_string(buffer, " from the one before");
  } else {
    node_print_name(buffer, dependence);
    buffer_format(buffer, " %s", describe_effect(node_footprint(pass->footprints, dependence)));
  }
}

void independence_explain(Buffer *buffer, const ParallelPass *pass,
                          const Independence *independence) {
  if (independence->bounds.obstacle) {
    buffer_append_string(buffer, "its iterations cannot be counted beforehand, since it tests ");
    node_print_name(buffer, source_of(independence->loop, independence->bounds.obstacle));
  } else if (independence->carried_cost > independence->independent_cost) {
    explain_dependence(buffer, pass, independence->loop,
                       independence->dependences[independence->heaviest_carried->id]);
  } else if (independence->independent_cost >=
             WORK_PER_CROSSING * (HANDOVER_COST + 2 * RESULT_COST)) {
    buffer_append_string(buffer, "an iteration is too little work for the size of its results");
  } else {
    buffer_append_string(buffer, "an iteration is too little work for a thread");
  }
}
