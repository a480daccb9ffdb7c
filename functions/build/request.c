#include "functions/build/request.h"

#include "functions/build/shorthands.h"

RequestInputs request_inputs(const Node *request) {
  int of_count = attrs_find(request->attrs, "Tof")->count;
  int wrt_count = attrs_find(request->attrs, "Twrt")->count;
  const Value *wrt = request->inputs + of_count;
  return (RequestInputs){{request->inputs, of_count},
                         {wrt, wrt_count},
                         {wrt + wrt_count, request->input_count - of_count - wrt_count}};
}

Node *build_request(Builder *builder, Op op, RequestInputs inputs, const DType *dtypes,
                    int output_count) {
  const Values runs[] = {inputs.of, inputs.wrt, inputs.seeds};
  int total = inputs.of.count + inputs.wrt.count + inputs.seeds.count;
  Value *values = builder_new_values(builder, total);
  DType *types;
  if (!values || !builder_check(builder, ARENA_NEW(&builder->library->arena, &types, total))) {
    return NULL;
  }
  for (int run = 0, at = 0; run < COUNT_OF(runs); run++) {
    for (int i = 0; i < runs[run].count; i++, at++) {
      values[at] = runs[run].items[i];
      types[at] = value_dtype(values[at]);
    }
  }
  return build_node(
      builder, op, (Values){values, total},
      ATTRS(attr_types("Tof", types, inputs.of.count),
            attr_types("Twrt", types + inputs.of.count, inputs.wrt.count),
            attr_types("Tseeds", types + total - inputs.seeds.count, inputs.seeds.count),
            attr_types("Tout", dtypes, output_count)));
}

Value build_fitted_seed(Builder *builder, Value seed, Value like) {
  bool fits = value_dtype(like) != DTYPE_RESOURCE && shape_is_known(value_shape(like)) &&
              shape_equal(value_shape(like), value_shape(seed));
  if (fits || value_dtype(seed) == DTYPE_VARIANT) {
    return seed;
  }
  return build_binary(builder, OP_BroadcastTo, seed, build_content_shape(builder, like));
}

bool request_begin(Rewriter *rewriter, Builder *builder, const Node *request, Arena *scratch) {
  const Function *function = request->function;
  if (!rewriter_begin_version(rewriter, builder, function, scratch)) {
    return false;
  }
  for (int id = function->parameter_count; id < request->id; id++) {
    rewriter_clone(rewriter, function->nodes.items[id]);
  }
  builder->origin = request->origin;
  return !builder_failed(builder);
}

Status request_answer(Rewriter *rewriter, const Node *request, const Value *answers) {
  Function *function = request->function;
  Values outputs = {answers, answers ? request->output_count : 0};
  Op op = outputs.count > 0 ? OP_IdentityN : OP_NoOp;
  rewriter_enter(rewriter, request);
  rewriter_leave(rewriter, request, build_node(rewriter->builder, op, outputs, NO_ATTRS));
  for (int id = request->id + 1; id < function->nodes.count; id++) {
    rewriter_rebuild(rewriter, function->nodes.items[id]);
  }
  Function *replacement;
  TRY(rewriter_finish(rewriter, &replacement));
  function_transplant(function, replacement);
  return STATUS_OK;
}
