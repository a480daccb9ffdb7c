/* Runs the steps that find parallel work, which edit the program in place. */
#include "lowering/parallel/parallelize.h"

#include "lowering/parallel/loops.h"
#include "lowering/parallel/tasks.h"

static const char SERIAL_REASON[] = "_serial_reason";
static const char SCALAR_REASON[] = "_scalar_reason";

const char *loop_serial_reason(const Node *loop) {
  return attrs_string(loop->attrs, SERIAL_REASON);
}

const char *loop_scalar_reason(const Node *loop) {
  return attrs_string(loop->attrs, SCALAR_REASON);
}

/* Passes rebuild a loop before its reasons are set, but keep its origin. */
Status note_no_lanes(const ParallelPass *pass, const Node *loop, const Buffer *reason) {
  Arena *arena = &loop->function->library->arena;
  const char *kept;
  TRY(arena_string(arena, buffer_bytes(reason), &kept));
  return table_set_copy(arena, &pass->pipeline->scalar_reasons, KEY_OF(loop->origin), kept);
}

Status set_loop_reasons(const ParallelPass *pass, Node *loop, const char *serial_reason) {
  Arena *arena = &loop->function->library->arena;
  const char *noted = table_get(&pass->pipeline->scalar_reasons, KEY_OF(loop->origin));
  bool is_inside = pass->settings[loop->function->id].is_in_lanes;
  Attr given[] = {attr_string(SERIAL_REASON, serial_reason),
                  attr_string(SCALAR_REASON, is_inside ? ""
                                             : noted   ? noted
                                                       : "it has too few iterations")};
  Attr *kept;
  TRY(ARENA_NEW(arena, &kept, COUNT_OF(given)));
  for (int i = 0; i < COUNT_OF(given); i++) {
    TRY(attr_copy_value(arena, &given[i], &kept[i]));
  }
  loop->attrs = (Attrs){kept, COUNT_OF(given)};
  return STATUS_OK;
}

/* The steps of a _Fused are no program of their own. */
static bool has_running_callees(const Node *node) {
  return node->callee_count > 0 && node->op != OP_Fused;
}

static void pass_setting_on(ParallelPass *pass, const Function *caller) {
  Setting *own = &pass->settings[caller->id];
  if (pass->calls.reentered[caller->id]) {
    own->depth = DEEPEST_PARALLEL_WORK + 1;
  }
  for (int id = 0; id < caller->nodes.count; id++) {
    const Node *node = caller->nodes.items[id];
    int depth = has_running_callees(node) ? own->depth + 1 : DEEPEST_PARALLEL_WORK + 1;
    for (int k = 0; k < node->callee_count; k++) {
      Setting *callee = &pass->settings[node->callees[k]->id];
      callee->depth = depth > callee->depth ? depth : callee->depth;
      callee->is_in_loop |= own->is_in_loop || node->op == OP_While;
      callee->is_in_lanes |= own->is_in_lanes || (node->op == OP_BlockMap && k == 1);
    }
  }
}

static Status summary(ParallelPass *pass, Function *root) {
  arena_free(pass->scratch);
  TRY(call_graph_build(pass->scratch, root, &pass->calls));
  TRY(costs_estimate(pass->scratch, root, &pass->costs));
  TRY(footprints_find(pass->scratch, root, &pass->footprints));
  TRY(ARENA_NEW(pass->scratch, &pass->settings, pass->calls.id_limit));
  for (int i = pass->calls.functions.count - 1; i >= 0; i--) {
    pass_setting_on(pass, pass->calls.functions.items[i]);
  }
  return STATUS_OK;
}

Status vectorize_loops(Pipeline *pipeline) {
  ParallelPass pass = {pipeline, &pipeline->scratch, pipeline->threads, pipeline->explains};
  TRY(summary(&pass, pipeline->root));
  return form_lanes(&pass);
}

Status parallelize(Pipeline *pipeline) {
  ParallelPass pass = {pipeline, &pipeline->scratch, pipeline->threads, pipeline->explains};
  if (pass.threads > 1 || pass.explains) {
    TRY(summary(&pass, pipeline->root));
    TRY(form_parallel_loops(&pass));
  }
  if (pass.threads > 1) {
    TRY(summary(&pass, pipeline->root));
    TRY(form_tasks(&pass));
  }
  return STATUS_OK;
}
