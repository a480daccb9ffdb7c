/* Rebuilds a program from the root down, so that what is known of operands reaches each callee.
 *
 * Versions of a function are remembered by the facts that they were built on. A function gets only
 * a few; after that each request is joined with all later ones before it, and such a chain of ever
 * weaker facts is short. So the work is never exponential in the nesting. A function that is
 * reached from inside itself gets the one version for its declared types. */
#include "lowering/passes/specialize.h"

#include "functions/analysis/call_graph.h"
#include "functions/build/shorthands.h"
#include "functions/build/undef.h"
#include "functions/ops/expansion.h"
#include "lowering/passes/passes.h"

enum { EXACT_VERSIONS = 12, SPARE_INLINED_NODES = 100000 };

typedef struct {
  const Fact *facts;
  Function *function;
} Version;

typedef struct Versions {
  ARRAY_OF(Version) all;
  Fact *widest;      /* The join of the requests that came after the exact versions. */
  Function *general; /* The version for the declared types, from the moment that it is begun. */
  int active_count;  /* How many versions are being built. */
} Versions;

static bool is_idle(const Node *node, const Value *inputs) {
  return node->op == OP_NoOp || (node->op == OP_Assert && value_shape(inputs[0])->rank == 0 &&
                                 value_is_all(inputs[0], true));
}

/* The expansion is built as it comes, and simplified by the next run. */
static void expand_composite(Specialization *bench, const Node *old, Values inputs,
                             Value *outputs) {
  bench->specializer->expanded_composite = true;
  bench->simplifier.write_count++;
  bench->builder.expands = bench->builder.pins_effects = true;
  const Node *node = build_node(&bench->builder, old->op, inputs, old->attrs);
  builder_keep_as_is(&bench->builder);
  for (int i = 0; i < old->output_count; i++) {
    outputs[i] = node_output(node, i);
  }
}

/* A target that only hands a value on still asks for that value. A pin on a loop, a branch or a
 * call would ask for none of its outputs, so there the target has to stay. */
static void keep_target(Specialization *bench, const Node *old, Values inputs) {
  bool stays = false;
  for (int i = 0; i < inputs.count; i++) {
    Node *producer = inputs.items[i].node;
    stays |= node_is_control_flow(producer);
    producer->pinned |= producer->op != OP_Parameter && !node_is_control_flow(producer);
  }
  Node *target = stays ? build_like(&bench->builder, old, inputs) : NULL;
  if (target) {
    target->pinned = true;
  }
}

static void simplify_plain(Specialization *bench, const Node *old, Values inputs, Value *outputs) {
  if (op_has(old->op, FORWARDS)) {
    for (int i = 0; i < old->output_count; i++) {
      outputs[i] = inputs.items[i];
    }
    if (old->pinned) {
      keep_target(bench, old, inputs);
    }
  } else if (expansion_of(old)) {
    expand_composite(bench, old, inputs, outputs);
  } else if (old->op == OP_Absent) {
    outputs[0] = build_undef(&bench->builder, &old->types[0]);
  } else if (!is_idle(old, inputs.items)) {
    simplify_node(&bench->simplifier, build_like(&bench->builder, old, inputs), outputs);
  }
}

static void specialize_node(Specialization *bench, Rewriter *rewriter, const Node *old) {
  if (!bench->specializer->evaluate && !node_is_control_flow(old)) {
    rewriter_rebuild(rewriter, old);
    return;
  }
  Value *inputs = rewriter_inputs(rewriter, old);
  Value *outputs = &rewriter->values[rewriter->first_output[old->id]];
  rewriter_enter(rewriter, old);
  if (builder_failed(&bench->builder)) {
    return;
  }
  if (node_is_control_flow(old)) {
    rewriter->nodes[old->id] = specialize_control_flow(bench, old, inputs, outputs);
  } else {
    simplify_plain(bench, old, (Values){inputs, old->input_count}, outputs);
  }
  bench->builder.controls = (Nodes){0};
}

/* Returns what stands for the results of `source`, or NULL after a failure. */
static Value *specialize_nodes(Specialization *bench, const Function *source, Values operands) {
  Specializer *specializer = bench->specializer;
  Rewriter rewriter;
  if (!builder_check(&bench->builder, check_pass_depth(specializer->depth + 1)) ||
      !rewriter_begin(&rewriter, &bench->builder, source, &bench->scratch)) {
    return NULL;
  }
  rewriter_bind_parameters(&rewriter, operands);
  specializer->depth++;
  specializer->versions[source->id].active_count++;
  for (int id = source->parameter_count;
       id < source->nodes.count && !builder_failed(&bench->builder); id++) {
    specialize_node(bench, &rewriter, source->nodes.items[id]);
  }
  specializer->versions[source->id].active_count--;
  specializer->depth--;
  return builder_failed(&bench->builder) ? NULL : rewriter_results(&rewriter);
}

bool specialize_inline(Specialization *bench, const Function *source, Values operands,
                       Value *results) {
  Specializer *specializer = bench->specializer;
  if (specializer->versions[source->id].active_count > 0 ||
      specializer->inline_budget < source->nodes.count) {
    return false;
  }
  specializer->inline_budget -= source->nodes.count;
  const Value *inlined = specialize_nodes(bench, source, operands);
  for (int i = 0; inlined && i < source->result_count; i++) {
    results[i] = inlined[i];
  }
  return true;
}

/* Declares the parameters, and returns what the nodes are to use in their place. */
static Value *declare_parameters(Specialization *bench, const Function *source, const Fact *facts) {
  Builder *builder = &bench->builder;
  Value *operands;
  if (!builder_check(builder, ARENA_NEW(&bench->scratch, &operands, source->parameter_count))) {
    return NULL;
  }
  for (int i = 0; i < source->parameter_count; i++) {
    builder->origin = source->nodes.items[i]->origin;
    operands[i] = builder_parameter(builder, &facts[i].type);
  }
  for (int i = 0; i < source->parameter_count; i++) {
    builder->origin = source->nodes.items[i]->origin;
    if (facts[i].constant) {
      operands[i] = simplify_value(&bench->simplifier, build_constant(builder, facts[i].constant));
    } else if (facts[i].twin != i) {
      operands[i] = operands[facts[i].twin];
    } else if (facts[i].is_stand_in) {
      operands[i] = build_undef(builder, &facts[i].type);
    }
  }
  return operands;
}

/* Lets the function be called before it is finished. */
static Status declare_results(Function *function, const Function *source) {
  Type *types;
  TRY(ARENA_NEW(&source->library->arena, &types, source->result_count));
  for (int i = 0; i < source->result_count; i++) {
    types[i] = *function_result_type(source, i);
  }
  function->declared_results = types;
  function->result_count = source->result_count;
  return STATUS_OK;
}

/* `*out_function` is set before the nodes are built, so that a recursion finds it. */
static Status build_version(Specializer *specializer, const Function *source, const Fact *facts,
                            Function **out_function) {
  Specialization bench = {.specializer = specializer};
  Builder *builder = &bench.builder;
  bench.simplifier = (Simplifier){builder, &bench.scratch, specializer->evaluate};
  builder_begin(builder, source->library, source->name);
  builder_keep_as_is(builder);
  const Value *operands = declare_parameters(&bench, source, facts);
  const Value *results = NULL;
  if (!builder_failed(builder)) {
    *out_function = builder->function;
    builder->function->source = source->source;
    builder->function->gradient = source->gradient;
    if (out_function == &specializer->versions[source->id].general) {
      builder_check(builder, declare_results(builder->function, source));
    }
    results = specialize_nodes(&bench, source, (Values){operands, source->parameter_count});
  }
  Status status =
      builder_finish(builder, (Values){results, results ? source->result_count : 0}, out_function);
  arena_free(&bench.scratch);
  return status;
}

static Status general_version(Specializer *specializer, const Function *source,
                              Function **out_function) {
  Versions *versions = &specializer->versions[source->id];
  if (!versions->general) {
    Fact *facts;
    TRY(facts_declared(specializer->scratch, source, &facts));
    TRY(build_version(specializer, source, facts, &versions->general));
  }
  *out_function = versions->general;
  return STATUS_OK;
}

static Function *find_version(const Versions *versions, const Fact *facts, int count) {
  for (int i = 0; i < versions->all.count; i++) {
    /* Of the widened versions, only the newest can match again. */
    bool is_outdated = i >= EXACT_VERSIONS && i + 1 < versions->all.count;
    if (!is_outdated && facts_equal(versions->all.items[i].facts, facts, count)) {
      return versions->all.items[i].function;
    }
  }
  return NULL;
}

static Status obtain_version(Specializer *specializer, const Function *source, const Fact *facts,
                             Function **out_function) {
  Versions *versions = &specializer->versions[source->id];
  int count = source->parameter_count;
  /* A version for the outermost call would make a written recursion grow with each conversion. */
  bool stays_general = !specializer->evaluate && specializer->reentered[source->id];
  if (versions->active_count > 0 || stays_general) {
    specializer->met_recursion = true;
    return general_version(specializer, source, out_function);
  }
  *out_function = find_version(versions, facts, count);
  if (!*out_function && versions->all.count >= EXACT_VERSIONS) {
    if (!versions->widest) {
      TRY(ARENA_COPY(specializer->scratch, &versions->widest, facts, count));
    }
    TRY(facts_join(&source->library->arena, versions->widest, facts, count));
    facts = versions->widest;
    *out_function = find_version(versions, facts, count);
  }
  if (*out_function) {
    return STATUS_OK;
  }
  Fact *kept;
  TRY(ARENA_COPY(specializer->scratch, &kept, facts, count));
  TRY(build_version(specializer, source, kept, out_function));
  return ARRAY_PUSH(specializer->scratch, &versions->all, (Version){kept, *out_function});
}

Function *specialize_callee(Specialization *bench, const Function *source, const Fact *facts) {
  Function *function = NULL;
  if (builder_failed(&bench->builder) ||
      !builder_check(&bench->builder,
                     obtain_version(bench->specializer, source, facts, &function))) {
    return NULL;
  }
  return function;
}

static Status specialize_program(Specializer *specializer, Function *root, Function **out_root) {
  CallGraph graph;
  TRY(call_graph_build(specializer->scratch, root, &graph));
  TRY(ARENA_NEW(specializer->scratch, &specializer->versions, graph.id_limit));
  specializer->reentered = graph.reentered;
  specializer->inline_budget = SPARE_INLINED_NODES + 4 * graph.node_count;
  TRY(general_version(specializer, root, out_root));
  return specializer->met_recursion ? library_update_effects(*out_root) : STATUS_OK;
}

Status specialize_types(Function *root, Function **out_root) {
  Arena scratch = {0};
  Specializer specializer = {.scratch = &scratch};
  Status status = specialize_program(&specializer, root, out_root);
  arena_free(&scratch);
  return status;
}

Status simplify_program(Pipeline *pipeline) {
  Specializer specializer = {.scratch = &pipeline->scratch, .evaluate = pipeline->evaluate};
  TRY(specialize_program(&specializer, pipeline->root, &pipeline->root));
  pipeline->changed = specializer.expanded_composite;
  return STATUS_OK;
}
