/* The optimiser folds, merges and fuses away the very nodes by which a user would find a cause. So
 * a failure is explained on a plain program, imported afresh and only typed, in which the failing
 * node is found again by the graph node that both came from. */
#include "api/session/diagnosis.h"

#include "functions/cause/explain.h"

typedef ARRAY_OF(const Node *) NodeArray;

static Status list_program(Function *root, NodeArray *nodes) {
  Arena *arena = &root->library->arena;
  FunctionArray functions;
  TRY(function_closure(arena, root, &functions));
  for (int i = functions.count - 1; i >= 0; i--) {
    for (int id = 0; id < functions.items[i]->nodes.count; id++) {
      TRY(ARRAY_PUSH(arena, nodes, functions.items[i]->nodes.items[id]));
    }
  }
  return STATUS_OK;
}

/* The node of the plain program that stands for `failed`: one with a problem, if there is one. */
static const Node *find_twin(NodeArray plain, const Node *failed) {
  const Node *twin = NULL;
  for (int i = 0; failed->origin->source && i < plain.count; i++) {
    const Node *node = plain.items[i];
    if (node->origin->source == failed->origin->source &&
        node->origin->is_gradient == failed->origin->is_gradient) {
      if (node_problem(node)) {
        return node;
      }
      twin = !twin || node->op == failed->op ? node : twin;
    }
  }
  return twin;
}

/* A problem that shows only once constants are folded is explained where it shows. */
static Status explain(Status failure, const Node *failed, Function *optimized, NodeArray plain) {
  const Node *twin = find_twin(plain, failed);
  if (twin && (node_problem(twin) || !node_problem(failed))) {
    return explain_shapes(failure, twin, plain.items[0]->function, failed->origin);
  }
  return explain_shapes(failure, failed, optimized, failed->origin);
}

bool concerns_shapes(Status failure, const Node *node) {
  return status_concerns_shapes(failure) ||
         (status_code(failure) == CODE_INVALID_ARGUMENT && node_problem(node));
}

static Status import_plain(Pipeline *pipeline, const Graph *graph, const Request *request,
                           NodeArray *nodes) {
  TRY(library_create(&pipeline->library));
  TRY(pipeline_import(pipeline, graph, request));
  TRY(pipeline_differentiate(pipeline));
  TRY(pipeline_specialize(pipeline));
  return list_program(pipeline->root, nodes);
}

Status diagnose_run(Status failure, const Node *failed, Function *optimized, const Graph *graph,
                    const Request *request) {
  Pipeline pipeline = {0};
  NodeArray plain = {0};
  Status setback = import_plain(&pipeline, graph, request, &plain);
  if (!setback) {
    failure = explain(failure, failed, optimized, plain);
  }
  status_free(setback);
  library_free(pipeline.library);
  return failure;
}

static bool has_problem(NodeArray nodes) {
  for (int i = 0; i < nodes.count; i++) {
    if (node_problem(nodes.items[i])) {
      return true;
    }
  }
  return false;
}

/* Adds the problems of `root`, once for each of the user's nodes. */
static Status add_shape_problems(Problems *problems, Function *root, NodeArray plain) {
  NodeArray nodes = {0};
  TRY(list_program(root, &nodes));
  Table seen = {0};
  for (int i = 0; i < nodes.count; i++) {
    const Node *node = nodes.items[i];
    if (!node_problem(node) || table_get(&seen, KEY_OF(node->origin->source))) {
      continue;
    }
    TRY(table_set(&root->library->arena, &seen, KEY_OF(node->origin->source), node));
    Status problem = node_blame(status_invalid("%s", node_problem(node)), node);
    problems_add(problems,
                 problems_are_many(problems) ? problem : explain(problem, node, root, plain));
  }
  return STATUS_OK;
}

static Status find_problems(Pipeline *pipeline, const Graph *graph, const Request *request) {
  Problems *problems = request->problems;
  TRY(library_create(&pipeline->library));
  TRY(pipeline_import(pipeline, graph, request));
  problems_add(problems, import_check_runnable(pipeline->root));
  bool is_whole = problems->count == 0;
  if (is_whole) {
    TRY(pipeline_differentiate(pipeline));
  }
  TRY(pipeline_specialize(pipeline));
  NodeArray plain = {0};
  TRY(list_program(pipeline->root, &plain));
  /* Optimising removes the arms that these shapes never take, whose problems are none. */
  if (is_whole && has_problem(plain)) {
    TRY(pipeline_optimize(pipeline));
  }
  return add_shape_problems(problems, pipeline->root, plain);
}

Status diagnose_request(const Graph *graph, const Request *request) {
  Problems problems = {0};
  Request collecting = *request;
  collecting.problems = &problems;
  Pipeline pipeline = {0};
  Status last = find_problems(&pipeline, graph, &collecting);
  if (problems.count > 0) {
    last = status_note(last, "this may only follow from the above, and it ended the search");
  }
  problems_add(&problems, last);
  library_free(pipeline.library);
  return problems_finish(&problems);
}
