/* Decides what the forward pass saves and what the backward pass computes again.
 *
 * Each forward value has a cost: the bytes that must be saved to have it in the backward pass. It
 * is free if it is constant, or follows from invariants alone. Otherwise it is the value's own
 * size, or, for a cheap op, the cost of its inputs if that is less. An input that the backward pass
 * needs anyway adds nothing. One sweep in order finds the costs, and one in reverse the choices.
 *
 * Where a rule only measures a value (its shape, a list's length), the measuring moves into the
 * forward pass, right behind that value, so that the value itself is neither saved nor kept alive.
 * Nothing with an effect is ever computed twice.
 *
 * In a map, an inner loop on small values runs again too. Its tapes would otherwise be saved in
 * lists of lists, which cost more than its arithmetic and keep both passes out of vector lanes. */
#include "autodiff/split.h"

#include "functions/build/rewriter.h"

/* Guesses, which only rank one choice against another. */
enum { UNKNOWN_DIMENSION = 64, UNKNOWN_RANK_COUNT = 4096 };
static const double container_bytes = 1e12;

typedef struct {
  bool is_forward;
  bool is_invariant;     /* All that it depends on is constant, or the same in every iteration. */
  bool is_independent;   /* The same, but for counters: it needs no earlier iteration. */
  bool is_cheaper_again; /* To compute it again saves fewer bytes than to keep it. */
  bool runs_backward;
  Node *measures; /* The first node that moved forward to measure this one. */
  Node *next_measure;
} NodeChoice;

typedef struct {
  bool is_needed;
  double cost;
} ValueChoice;

typedef struct {
  Arena *scratch;
  const Joint *joint;
  const Function *function;
  NodeChoice *nodes;
  int *first_output;
  ValueChoice *values;
  ARRAY_OF(Value) kept; /* The value of each residual. */
  Derivative *derivative;
} Split;

/* An IdentityN is left out, since computing one of its outputs again would need all its inputs. */
static bool is_renaming(Op op) {
  return op_has(op, FORWARDS) && op != OP_IdentityN;
}

static double bytes_of(const Type *type) {
  if (dtype_is_boxed(type->dtype)) {
    return container_bytes;
  }
  double count = type->shape.rank == UNKNOWN ? UNKNOWN_RANK_COUNT : 1;
  for (int axis = 0; axis < type->shape.rank; axis++) {
    int64_t size = type->shape.dims[axis];
    count *= size == UNKNOWN ? UNKNOWN_DIMENSION : (double)size;
  }
  return count * (double)dtype_size(type->dtype);
}

static ValueChoice *choice_of(const Split *split, Value value) {
  return &split->values[split->first_output[value.node->id] + value.index];
}

static bool any_output_needed(const Split *split, const Node *node) {
  for (int i = 0; i < node->output_count; i++) {
    if (choice_of(split, node_output(node, i))->is_needed) {
      return true;
    }
  }
  return false;
}

/* The position of the source's parameter that `value` is, under any name; or -1. */
static int parameter_behind(const Split *split, Value value) {
  int id = value_source(value).node->id;
  return id < split->joint->source->parameter_count ? id : -1;
}

static bool is_steady_read(const Split *split, const Node *node) {
  if (node->op != OP_ReadVariableOp || !split->joint->has_variable_residuals) {
    return false;
  }
  int parameter = parameter_behind(split, node->inputs[0]);
  return parameter >= 0 && (split->joint->flags[parameter] & STEADY);
}

static Status find_sides(Split *split) {
  const Function *function = split->function;
  const Joint *joint = split->joint;
  TRY(ARENA_NEW(split->scratch, &split->nodes, function->nodes.count));
  TRY(number_values(split->scratch, function, &split->first_output));
  for (int id = 0; id < function->nodes.count; id++) {
    Node *node = function->nodes.items[id];
    NodeChoice *choice = &split->nodes[id];
    if (id < joint->first_backward) {
      choice->is_forward = id < joint->source->parameter_count || id >= function->parameter_count;
    } else if (op_has(node->op, READS_SHAPE) && split->nodes[node->inputs[0].node->id].is_forward) {
      NodeChoice *measured = &split->nodes[node->inputs[0].node->id];
      choice->is_forward = true;
      choice->next_measure = measured->measures;
      measured->measures = node;
    }
  }
  return ARENA_NEW(split->scratch, &split->values, split->first_output[function->nodes.count]);
}

/* Carries needs from each node that runs backward to its inputs. Before the costs are known, those
 * are the backward pass's own nodes, and renamings. */
static void mark_needs(Split *split) {
  const Function *function = split->function;
  for (int i = split->joint->source->result_count; i < function->result_count; i++) {
    choice_of(split, function->results[i])->is_needed = true;
  }
  for (int id = function->nodes.count - 1; id >= function->parameter_count; id--) {
    const Node *node = function->nodes.items[id];
    NodeChoice *choice = &split->nodes[id];
    bool may_run = !choice->is_forward || choice->is_cheaper_again || is_renaming(node->op);
    choice->runs_backward = may_run && any_output_needed(split, node);
    for (int i = 0; i < node->input_count && choice->runs_backward; i++) {
      choice_of(split, node->inputs[i])->is_needed = true;
    }
  }
}

/* Whether the node gives lists, and only of small items. */
static bool gives_small_lists(const Node *node) {
  bool gives = false;
  for (int i = 0; i < node->output_count; i++) {
    const Type *type = &node->types[i];
    bool is_handed_on = node->op == OP_While && function_forwards(node->callees[1], i);
    if (type->dtype == DTYPE_VARIANT && !is_handed_on) {
      if (!type_item(type) || !is_tiny(type_item(type))) {
        return false;
      }
      gives = true;
    }
  }
  return gives;
}

static void choose_for_node(Split *split, const Node *node) {
  NodeChoice *choice = &split->nodes[node->id];
  double inputs_cost = 0;
  choice->is_invariant = choice->is_independent = node_effects(node) == PURE;
  for (int i = 0; i < node->input_count; i++) {
    inputs_cost += choice_of(split, node->inputs[i])->cost;
    choice->is_invariant &= split->nodes[node->inputs[i].node->id].is_invariant;
    choice->is_independent &= split->nodes[node->inputs[i].node->id].is_independent;
  }
  if (choice->is_independent && gives_small_lists(node)) {
    choice->is_cheaper_again = true;
    inputs_cost = 0; /* The lists pay for them, so the other outputs are free. */
  } else if (choice->is_invariant || is_renaming(node->op)) {
    choice->is_cheaper_again = true;
  } else if (op_has(node->op, READS_SHAPE)) {
    choice->is_cheaper_again = choice_of(split, node->inputs[0])->is_needed;
  } else if (op_has(node->op, RECOMPUTABLE)) {
    choice->is_cheaper_again = inputs_cost < bytes_of(&node->types[0]);
  }
  for (int i = 0; i < node->output_count; i++) {
    ValueChoice *value = choice_of(split, node_output(node, i));
    if (!value->is_needed) {
      value->cost = choice->is_cheaper_again ? inputs_cost : bytes_of(&node->types[i]);
    }
  }
}

static void find_costs(Split *split) {
  for (int id = 0; id < split->function->nodes.count; id++) {
    const Node *node = split->function->nodes.items[id];
    if (id < split->joint->source->parameter_count) {
      unsigned flags = split->joint->flags[id];
      ValueChoice *value = choice_of(split, node_output(node, 0));
      split->nodes[id].is_invariant = (flags & INVARIANT) != 0;
      split->nodes[id].is_independent = (flags & (INVARIANT | COUNTER)) != 0;
      value->cost = value->is_needed || (flags & (INVARIANT | COUNTER)) ? 0 : bytes_of(node->types);
    } else if (is_steady_read(split, node)) {
      split->nodes[id].is_invariant = split->nodes[id].is_independent = true;
    } else if (split->nodes[id].is_forward) {
      choose_for_node(split, node);
    }
  }
}

static Status list_residuals(Split *split) {
  int next_result = split->joint->source->result_count;
  for (int id = 0; id < split->function->nodes.count; id++) {
    const Node *node = split->function->nodes.items[id];
    if (!split->nodes[id].is_forward || split->nodes[id].runs_backward) {
      continue;
    }
    for (int i = 0; i < node->output_count; i++) {
      if (!choice_of(split, node_output(node, i))->is_needed) {
        continue;
      }
      Residual residual = {RESIDUAL_PARAMETER, id, node->types[i]};
      if (is_steady_read(split, node)) {
        residual.kind = RESIDUAL_VARIABLE;
        residual.index = parameter_behind(split, node->inputs[0]);
      } else if (node->op != OP_Parameter) {
        residual.kind = RESIDUAL_SAVED;
        residual.index = next_result++;
      }
      TRY(ARRAY_PUSH(split->scratch, &split->derivative->residuals, residual));
      TRY(ARRAY_PUSH(split->scratch, &split->kept, node_output(node, i)));
    }
  }
  return STATUS_OK;
}

static void copy_measures(const Split *split, Rewriter *rewriter, const Node *node) {
  for (const Node *measure = split->nodes[node->id].measures; measure;
       measure = split->nodes[measure->id].next_measure) {
    /* A measure may be measured in turn, so it stays even if it is not needed itself. */
    rewriter_rebuild(rewriter, measure);
    copy_measures(split, rewriter, measure);
  }
}

static Status begin_half(const Split *split, const char *half, Builder *builder,
                         Rewriter *rewriter) {
  Library *library = split->function->library;
  const char *name;
  TRY(arena_format(&library->arena, &name, "%.200s_%s", split->joint->source->name, half));
  builder_begin(builder, library, name);
  builder_keep_as_is(builder);
  rewriter_begin(rewriter, builder, split->function, split->scratch);
  return builder_take_status(builder);
}

static void copy_parameter(Rewriter *rewriter, const Node *parameter) {
  rewriter->builder->origin = parameter->origin;
  rewriter_set_node(rewriter, parameter,
                    builder_parameter(rewriter->builder, parameter->types).node);
}

static Status build_forward(const Split *split) {
  const Function *function = split->function;
  const Function *source = split->joint->source;
  Value *results;
  TRY(ARENA_NEW(split->scratch, &results, (size_t)source->result_count + split->kept.count));
  Builder builder;
  Rewriter rewriter;
  TRY(begin_half(split, "forward", &builder, &rewriter));
  for (int id = 0; id < split->joint->first_backward; id++) {
    const Node *node = function->nodes.items[id];
    if (id < source->parameter_count) {
      copy_parameter(&rewriter, node);
    } else if (id >= function->parameter_count) {
      rewriter_rebuild(&rewriter, node);
    }
    copy_measures(split, &rewriter, node);
  }
  int count = 0;
  for (; count < source->result_count; count++) {
    results[count] = rewriter_get(&rewriter, function->results[count]);
  }
  for (int i = 0; i < split->kept.count; i++) {
    if (split->derivative->residuals.items[i].kind == RESIDUAL_SAVED) {
      results[count++] = rewriter_get(&rewriter, split->kept.items[i]);
    }
  }
  return builder_finish(&builder, (Values){results, count}, &split->derivative->forward);
}

/* The forward pass has already obeyed the node's controls and its pin. */
static void copy_bare(Rewriter *rewriter, const Node *node) {
  Value *inputs = rewriter_inputs(rewriter, node);
  if (!inputs) {
    return;
  }
  rewriter->builder->origin = node->origin;
  Node *copy = build_like(rewriter->builder, node, (Values){inputs, node->input_count});
  if (copy) {
    copy->pinned = false;
  }
  rewriter_set_node(rewriter, node, copy);
}

static Status build_backward(const Split *split) {
  const Function *function = split->function;
  const Function *source = split->joint->source;
  int count = function->result_count - source->result_count;
  Value *results;
  TRY(ARENA_NEW(split->scratch, &results, count));
  Builder builder;
  Rewriter rewriter;
  TRY(begin_half(split, "backward", &builder, &rewriter));
  for (int id = source->parameter_count; id < function->parameter_count; id++) {
    copy_parameter(&rewriter, function->nodes.items[id]);
  }
  for (int i = 0; i < split->kept.count; i++) {
    Value value = split->kept.items[i];
    rewriter_set(&rewriter, value, builder_parameter(&builder, value_type(value)));
  }
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    if (split->nodes[id].runs_backward) {
      copy_bare(&rewriter, function->nodes.items[id]);
    }
  }
  for (int i = 0; i < count; i++) {
    results[i] = rewriter_get(&rewriter, function->results[source->result_count + i]);
  }
  return builder_finish(&builder, (Values){results, count}, &split->derivative->backward);
}

Status split_joint(Arena *scratch, const Joint *joint, Derivative *out_derivative) {
  *out_derivative = (Derivative){0};
  Split split = {scratch, joint, joint->function, .derivative = out_derivative};
  TRY(find_sides(&split));
  mark_needs(&split);
  find_costs(&split);
  mark_needs(&split);
  TRY(list_residuals(&split));
  TRY(build_forward(&split));
  return build_backward(&split);
}
