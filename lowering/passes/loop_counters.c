/* TensorFlow's gradient of a While takes its first variable for the number of trips and its second
 * for a bound on them, as its own loops have them. For any other loop it would go silently wrong.
 */
#include "functions/build/rewriter.h"
#include "functions/build/shorthands.h"
#include "lowering/passes/passes.h"

enum { ADDED = 2, NO_BOUND = -1 };

static Status build_counting(Arena *scratch, const Function *source, bool is_body,
                             Function **out_function) {
  Builder builder;
  Rewriter rewriter;
  Type counter = type_scalar(DTYPE_INT32);
  builder_begin(&builder, source->library, source->name);
  builder_keep_as_is(&builder);
  Value trips = builder_parameter(&builder, &counter);
  Value bound = builder_parameter(&builder, &counter);
  Value *results = builder_new_values(&builder, source->result_count + ADDED);
  if (!results || !rewriter_begin(&rewriter, &builder, source, scratch)) {
    return builder_take_status(&builder);
  }
  builder.function->source = source->source;
  results[0] = is_body ? build_add(&builder, trips, build_int32(&builder, 1)) : trips;
  results[1] = bound;
  rewriter_copy_parameters(&rewriter);
  for (int id = source->parameter_count; id < source->nodes.count; id++) {
    rewriter_clone(&rewriter, source->nodes.items[id]);
  }
  for (int i = 0; i < source->result_count; i++) {
    results[ADDED + i] = rewriter_get(&rewriter, source->results[i]);
  }
  int first = is_body ? 0 : ADDED;
  return builder_finish(&builder, (Values){results + first, source->result_count + ADDED - first},
                        out_function);
}

static bool replace_loop(Rewriter *rewriter, const Node *node, void *context) {
  (void)context;
  Builder *builder = rewriter->builder;
  Function *callees[2] = {NULL, NULL};
  if (node->op != OP_While) {
    return false;
  }
  Value *inputs = builder_new_values(builder, node->input_count + ADDED);
  if (!inputs ||
      !builder_check(builder,
                     build_counting(rewriter->scratch, node->callees[0], false, &callees[0])) ||
      !builder_check(builder,
                     build_counting(rewriter->scratch, node->callees[1], true, &callees[1]))) {
    return true;
  }
  rewriter_enter(rewriter, node);
  inputs[0] = build_int32(builder, 0);
  inputs[1] = build_int32(builder, NO_BOUND);
  for (int i = 0; i < node->input_count; i++) {
    inputs[ADDED + i] = rewriter_get(rewriter, node->inputs[i]);
  }
  Node *loop =
      build_control(builder, OP_While, (Values){inputs, node->input_count + ADDED}, callees, 2);
  rewriter_leave(rewriter, node, loop);
  for (int i = 0; i < node->output_count; i++) {
    rewriter_set(rewriter, node_output(node, i), node_output(loop, ADDED + i));
  }
  return true;
}

Status add_loop_counters(Pipeline *pipeline, Function *function) {
  return function_rebuild_in_place(&pipeline->scratch, function, replace_loop, NULL);
}
