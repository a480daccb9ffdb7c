/* Answers a _Gradient. The nodes before it are rewritten into their saving form, in place, so all
 * requests of a function share one forward pass, and a later one may differentiate an earlier one's
 * backward pass. */
#include "autodiff/sweep.h"

static Value build_seed(Sweep *sweep, RequestInputs inputs, int index) {
  Value of = rewriter_get(&sweep->rewriter, inputs.of.items[index]);
  if (inputs.seeds.count == 0) {
    return build_filled_like(sweep->builder, of, 1);
  }
  Value seed = rewriter_get(&sweep->rewriter, inputs.seeds.items[index]);
  return build_fitted_seed(sweep->builder, seed, of);
}

static Value *build_gradients(Sweep *sweep, const Node *request) {
  Builder *builder = sweep->builder;
  RequestInputs inputs = request_inputs(request);
  for (int i = 0; i < inputs.of.count; i++) {
    sweep_expect(sweep, inputs.of.items[i]);
  }
  sweep_forward(sweep, request->id);
  builder->origin = request->origin;
  for (int i = 0; i < inputs.of.count; i++) {
    if (value_is_active(sweep->activity, inputs.of.items[i])) {
      sweep_give(sweep, inputs.of.items[i], build_seed(sweep, inputs, i));
    }
  }
  sweep_backward(sweep, request->id);
  builder->origin = request->origin;
  Value *totals = builder_new_values(builder, inputs.wrt.count);
  for (int i = 0; totals && i < inputs.wrt.count; i++) {
    totals[i] = sweep_total(sweep, inputs.wrt.items[i], request->types[i].dtype);
  }
  return totals;
}

Status expand_gradient(Arena *scratch, const Node *request) {
  Differentiation *differentiation;
  TRY(differentiation_begin(scratch, request, &differentiation));
  request = differentiation->request;
  Builder builder;
  Sweep sweep;
  builder_begin(&builder, request->function->library, request->function->name);
  if (!sweep_begin(&sweep, differentiation, &builder, request->function, NULL)) {
    return builder_take_status(&builder);
  }
  return request_answer(&sweep.rewriter, request, build_gradients(&sweep, request));
}
