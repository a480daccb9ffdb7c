/* Answers a _Tangent, by widening the nodes before it in place.
 *
 * A loop can carry a tangent only if the seed is known before it, so the nodes that the seeds need
 * go first. Where an active loop, branch or call is among those, it runs a second time; or, if that
 * would repeat an effect, the request becomes the transpose of a gradient. */
#include "autodiff/forward/tangent.h"
#include "autodiff/forward/transpose.h"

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

/* Finds a registered gradient on the path that is not known to be linear, or leaves NULL. */
static Status find_suspect(const Differentiation *differentiation, const Function **out_suspect) {
  const ProgramActivity *program = &differentiation->program;
  for (int i = 0; i < program->functions.count; i++) {
    const Function *function = program->functions.items[i];
    for (int id = 0; id < function->nodes.count && !*out_suspect; id++) {
      const Node *node = function->nodes.items[id];
      if (node_has_registered_gradient(node) &&
          node_is_active(program->by_id[function->id], node)) {
        bool is_linear;
        TRY(prove_gradient_linear(differentiation->scratch, node, &is_linear));
        *out_suspect = is_linear ? NULL : node->callees[0]->gradient;
      }
    }
  }
  return STATUS_OK;
}

/* The mapped inputs of the request lie in one array, so `wrt` follows the outputs. */
static const Value *request_gradient(const Transposition *transposition, const Value *seeds) {
  const Node *request = transposition->context;
  Values of = transposition->outputs;
  RequestInputs inputs = {
      of, {of.items + of.count, transposition->tangents.count}, {seeds, of.count}};
  Node *gradient = build_request(transposition->builder, OP_Gradient, inputs,
                                 attrs_find(request->attrs, "Tseeds")->dtypes, inputs.wrt.count);
  return build_outputs(transposition->builder, gradient);
}

static void transpose_gradient(Pushforward *push, Value *out_answers) {
  Builder *builder = push->builder;
  const Node *request = push->differentiation->request;
  RequestInputs old = request_inputs(request);
  builder->origin = request->origin;
  const Value *of = rewriter_inputs(&push->rewriter, request);
  const Function *suspect = NULL;
  if (of && builder_check(builder, find_suspect(push->differentiation, &suspect))) {
    Values tangents = {of + old.of.count + old.wrt.count, old.wrt.count};
    Transposition transposition = {
        builder, {of, old.of.count}, NULL, tangents, request_gradient, request, suspect};
    build_transposition(&transposition, out_answers);
  }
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
