/* Gradients of samples. A count does not move with its distribution's parameters. */
#include "autodiff/rule.h"

static Value gamma_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value shape = step_input(step, input);
  Value slope = build_binary(builder, OP_RandomGammaGrad, shape, step_output(step, 0));
  return build_sum_like(builder, build_multiply(builder, step->gradient, slope), shape);
}

/* The same key shuffles the numbers of the rows in the same way. */
static Value shuffle_gradient(const Step *step) {
  Builder *builder = step->builder;
  const Value *in = step->node->inputs;
  Value count = build_dim(builder, in[0], 0);
  Value order = build(builder, OP_StatelessShuffle,
                      VALUES(build_iota(builder, count), in[1], in[2], in[3]), NO_ATTRS);
  return build_rows(builder, step->gradient, build_unary(builder, OP_InvertPermutation, order));
}

static const Rule rules[] = {
    {OP_RandomGamma, .each = gamma_gradient},
    {OP_StatelessRandomGammaV2, .each = gamma_gradient},
    {OP_StatelessRandomGammaV3, .each = gamma_gradient},
    {OP_StatelessShuffle, shuffle_gradient},
    {OP_RandomPoisson},
    {OP_RandomPoissonV2},
    {OP_StatelessRandomPoisson},
    {OP_StatelessRandomBinomial},
    {OP_StatefulRandomBinomial},
};

const Rules sampler_rules = {rules, COUNT_OF(rules)};
