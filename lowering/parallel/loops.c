/* Decides for each loop, and then splits the bodies, innermost first. */
#include "lowering/parallel/loops.h"

#include "lowering/parallel/split.h"

/* Each loop gets a body of its own, so one that several share is multiplied. */
enum { MOST_MULTIPLIED_NODES = 20000 };

/* A body with a _Map is compiled anew for each loop. Within shared bodies that would compound. */
static bool compounds(const ParallelPass *pass, const Independence *independence) {
  const Function *body = independence->loop->callees[1];
  for (int id = 0; pass->calls.site_counts[body->id] > 1 && id < body->nodes.count; id++) {
    if (body->nodes.items[id]->op == OP_While && independence->roles[id] == ROLE_CARRIED) {
      return true;
    }
  }
  return false;
}

static const char SHARED_BODY[] = "too many other loops share its body";

Status examine_loop(const ParallelPass *pass, const Node *loop, Independence *independence,
                    Buffer *reason) {
  const Function *body = loop->callees[1];
  const Setting *setting = &pass->settings[loop->function->id];
  if (setting->is_in_lanes) {
    buffer_append_string(reason, "it runs in the lanes of a loop around it");
  } else if (setting->depth > DEEPEST_PARALLEL_WORK) {
    buffer_append_string(reason, "it lies in a recursion, or is nested too deep");
  } else if ((pass->calls.site_counts[body->id] - INT64_C(1)) * body->nodes.count >
             MOST_MULTIPLIED_NODES) {
    buffer_append_string(reason, SHARED_BODY);
  } else {
    TRY(independence_find(pass, loop, independence));
    if (independence->bounds.obstacle) {
      independence_explain(reason, pass, independence);
    } else if (compounds(pass, independence) &&
               independence->independent_cost > independence->carried_cost) {
      buffer_append_string(reason, SHARED_BODY);
    }
  }
  return buffer_status(reason);
}

/* Gives `reason` a text, unless the loop is to be split. */
static Status judge_loop(const ParallelPass *pass, const Node *loop, Independence *independence,
                         Buffer *reason) {
  TRY(examine_loop(pass, loop, independence, reason));
  if (reason->size == 0 && !independence_pays(independence)) {
    independence_explain(reason, pass, independence);
  } else if (reason->size == 0 && pass->threads == 1) {
    buffer_append_string(reason, "the run has one thread");
  }
  return buffer_status(reason);
}

typedef ARRAY_OF(Independence) Plans;

static Status plan_loop(const ParallelPass *pass, Node *loop, Plans *plans) {
  Independence independence;
  Buffer reason = {0};
  bool is_split = body_map(loop->callees[1]);
  Status status = is_split ? STATUS_OK : judge_loop(pass, loop, &independence, &reason);
  if (!status && !is_split && reason.size == 0) {
    status = ARRAY_PUSH(pass->scratch, plans, independence);
  }
  if (!status && pass->explains) {
    status = set_loop_reasons(pass, loop, buffer_string(&reason));
  }
  buffer_free(&reason);
  return status;
}

/* All decisions come first, since the tables know nothing of new functions. */
Status form_parallel_loops(const ParallelPass *pass) {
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
    TRY(split_body(pass->scratch, &plans.items[i], NULL, &plans.items[i].loop->callees[1]));
  }
  return STATUS_OK;
}
