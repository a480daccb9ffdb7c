/* Answers a _Tangent, by widening the nodes before it in place.
 *
 * A loop can carry a tangent only if the seed is known before it, so the nodes that the seeds need
 * go first. Where an active loop, branch or call is among those, it runs a second time; or, if that
 * would repeat an effect, the request becomes the transpose of a gradient. */
#include "autodiff/tangent.h"

/* Marks what the seeds need, and the effects that such a node may not overtake. */
static Status find_early_nodes(Arena *scratch, const Node *request, bool **out_early) {
  bool *early;
  TRY(ARENA_NEW(scratch, &early, request->id));
  Values seeds = request_inputs(request).seeds;
  for (int i = 0; i < seeds.count; i++) {
    early[seeds.items[i].node->id] = true;
  }
  Effects later = PURE;
  for (int id = request->id - 1; id >= 0; id--) {
    const Node *node = request->function->nodes.items[id];
    Effects effects = node_effects(node);
    early[id] |= effects && later && ((effects | later) & ~READS_VARIABLE);
    for (int i = 0; early[id] && i < node->input_count; i++) {
      early[node->inputs[i].node->id] = true;
    }
    for (int i = 0; early[id] && i < node->controls.count; i++) {
      early[node->controls.items[i]->id] = true;
    }
    later |= early[id] ? effects : PURE;
  }
  *out_early = early;
  return STATUS_OK;
}

static bool repeats_an_effect(const Pushforward *push, const bool *early) {
  const Node *request = push->differentiation->request;
  for (int id = 0; id < request->id; id++) {
    const Node *node = request->function->nodes.items[id];
    if (early[id] && pushforward_widens(push, node) &&
        (node_effects(node) & ~push->differentiation->repeatable)) {
      return true;
    }
  }
  return false;
}

/* Derivatives are total, so a seed adds to what has arrived from an earlier `wrt`. */
static void add_seeds(Pushforward *push, const Node *node) {
  Builder *builder = push->builder;
  const Node *request = push->differentiation->request;
  RequestInputs inputs = request_inputs(request);
  builder->origin = request->origin;
  for (int i = 0; i < inputs.wrt.count; i++) {
    Value wrt = inputs.wrt.items[i];
    if (wrt.node == node && value_is_active(push->activity, wrt)) {
      Value seed = build_fitted_seed(builder, rewriter_get(&push->rewriter, inputs.seeds.items[i]),
                                     rewriter_get(&push->rewriter, wrt));
      Value *tangent = pushforward_tangent(push, wrt);
      *tangent = build_gradient_sum(builder, *tangent, seed);
    }
  }
}

static void push_forward(Pushforward *push, Value *out_answers) {
  const Node *request = push->differentiation->request;
  for (int id = 0; id < request->id; id++) {
    pushforward_node(push, request->function->nodes.items[id]);
    add_seeds(push, request->function->nodes.items[id]);
  }
  Values of = request_inputs(request).of;
  for (int i = 0; i < of.count; i++) {
    if (value_is_active(push->activity, of.items[i])) {
      out_answers[i] = *pushforward_tangent(push, of.items[i]);
    }
  }
}

static void transpose_gradient(Pushforward *push, Value *out_answers) {
  Builder *builder = push->builder;
  const Node *request = push->differentiation->request;
  RequestInputs old = request_inputs(request);
  builder->origin = request->origin;
  const Value *of = rewriter_inputs(&push->rewriter, request);
  Value *duals = builder_new_values(builder, old.of.count);
  if (!duals) {
    return;
  }
  for (int i = 0; i < old.of.count; i++) {
    duals[i] = build_zero_gradient(builder, of[i], value_dtype(of[i]));
  }
  RequestInputs inputs = {
      {of, old.of.count}, {of + old.of.count, old.wrt.count}, {duals, old.of.count}};
  Node *gradient = build_request(builder, OP_Gradient, inputs,
                                 attrs_find(request->attrs, "Tseeds")->dtypes, old.wrt.count);
  build_transposing_request(builder, inputs.seeds,
                            (Values){build_outputs(builder, gradient), old.wrt.count},
                            inputs.wrt.items + old.wrt.count, out_answers);
}

static Value *build_answers(Pushforward *push, const bool *early) {
  const Node *request = push->differentiation->request;
  const Function *function = request->function;
  bool transposes = repeats_an_effect(push, early);
  for (int id = function->parameter_count; id < request->id; id++) {
    if (early[id] || transposes) {
      rewriter_rebuild(&push->rewriter, function->nodes.items[id]);
    }
  }
  Value *answers = builder_new_values(push->builder, request->output_count);
  if (answers) {
    (transposes ? transpose_gradient : push_forward)(push, answers);
  }
  for (int i = 0; answers && i < request->output_count; i++) {
    Value of = rewriter_get(&push->rewriter, request->inputs[i]);
    answers[i] = tangent_or_zeros(push->builder, answers[i], of, value_dtype(of));
  }
  return answers;
}

Status expand_tangent(Arena *scratch, const Node *request) {
  Differentiation *differentiation;
  TRY(differentiation_begin(scratch, request, &differentiation));
  request = differentiation->request;
  bool *early;
  TRY(find_early_nodes(scratch, request, &early));
  Builder builder;
  Pushforward push;
  builder_begin(&builder, request->function->library, request->function->name);
  if (!pushforward_begin(&push, differentiation, &builder, request->function)) {
    return builder_take_status(&builder);
  }
  return request_answer(&push.rewriter, request, build_answers(&push, early));
}
