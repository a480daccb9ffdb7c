/* The map from an old function's values to a new one's. */
#include "functions/build/rewriter.h"

#include "functions/build/builder_internal.h"

static Status allocate_maps(Rewriter *rewriter) {
  const Function *source = rewriter->source;
  TRY(number_values(rewriter->scratch, source, &rewriter->first_output));
  TRY(ARENA_NEW(rewriter->scratch, &rewriter->nodes, source->nodes.count));
  return ARENA_NEW(rewriter->scratch, &rewriter->values,
                   rewriter->first_output[source->nodes.count]);
}

bool rewriter_begin(Rewriter *rewriter, Builder *builder, const Function *source, Arena *scratch) {
  *rewriter = (Rewriter){builder, source, scratch};
  return !builder_failed(builder) && builder_check(builder, allocate_maps(rewriter));
}

bool rewriter_begin_version(Rewriter *rewriter, Builder *builder, const Function *source,
                            Arena *scratch) {
  builder_begin(builder, source->library, source->name);
  builder_keep_as_is(builder);
  if (!rewriter_begin(rewriter, builder, source, scratch)) {
    return false;
  }
  builder->function->source = source->source;
  builder->function->gradient = source->gradient;
  builder->function->effects = source->effects; /* For a recursion that meets it unfinished. */
  rewriter_copy_parameters(rewriter);
  return true;
}

void builder_keep_as_is(Builder *builder) {
  builder->expands = false;
  builder->pins_effects = false;
}

void rewriter_bind_parameters(Rewriter *rewriter, Values operands) {
  for (int i = 0; operands.items && i < rewriter->source->parameter_count; i++) {
    rewriter_set(rewriter, function_parameter(rewriter->source, i), operands.items[i]);
  }
}

void rewriter_copy_parameters(Rewriter *rewriter) {
  for (int i = 0; i < rewriter->source->parameter_count; i++) {
    const Node *old = rewriter->source->nodes.items[i];
    Node *parameter = builder_parameter(rewriter->builder, &old->types[0]).node;
    if (parameter) {
      parameter->origin = old->origin;
    }
    rewriter_set_node(rewriter, old, parameter);
  }
}

void rewriter_set(Rewriter *rewriter, Value old, Value replacement) {
  rewriter->values[rewriter->first_output[old.node->id] + old.index] = replacement;
}

void rewriter_set_node(Rewriter *rewriter, const Node *old, Node *replacement) {
  rewriter->nodes[old->id] = replacement;
  for (int i = 0; i < old->output_count; i++) {
    rewriter_set(rewriter, node_output(old, i), node_output(replacement, i));
  }
}

Value rewriter_get(const Rewriter *rewriter, Value old) {
  return old.node ? rewriter->values[rewriter->first_output[old.node->id] + old.index] : NO_VALUE;
}

static Value *map_values(Rewriter *rewriter, Values old) {
  Value *mapped;
  if (!builder_check(rewriter->builder, ARENA_NEW(rewriter->scratch, &mapped, old.count))) {
    return NULL;
  }
  for (int i = 0; i < old.count; i++) {
    mapped[i] = rewriter_get(rewriter, old.items[i]);
  }
  return mapped;
}

Value *rewriter_inputs(Rewriter *rewriter, const Node *old) {
  return map_values(rewriter, node_inputs(old));
}

Value *rewriter_results(Rewriter *rewriter) {
  return map_values(rewriter, (Values){rewriter->source->results, rewriter->source->result_count});
}

void rewriter_enter(Rewriter *rewriter, const Node *old) {
  Builder *builder = rewriter->builder;
  builder->origin = old->origin;
  builder->controls = (Nodes){0};
  Node **controls;
  if (old->controls.count == 0 ||
      !builder_check(builder,
                     ARENA_NEW(&builder->library->arena, &controls, old->controls.count))) {
    return;
  }
  int count = 0;
  for (int i = 0; i < old->controls.count; i++) {
    Node *control = rewriter->nodes[old->controls.items[i]->id];
    if (control && control->function == builder->function) {
      controls[count++] = control;
    }
  }
  builder->controls = (Nodes){controls, count};
}

void rewriter_leave(Rewriter *rewriter, const Node *old, Node *replacement) {
  rewriter->builder->controls = (Nodes){0};
  if (replacement) {
    replacement->pinned = old->pinned;
    replacement->checks = old->checks;
    rewriter_set_node(rewriter, old, replacement);
  }
}

/* Gives `node`, a shallow copy, types and callees of its own. */
static Status unshare(Arena *arena, Node *node) {
  Node model = *node;
  TRY(ARENA_COPY(arena, &node->types, model.types, model.output_count));
  return model.callee_count > 0
             ? ARENA_COPY(arena, &node->callees, model.callees, model.callee_count)
             : STATUS_OK;
}

Node *build_clone(Builder *builder, const Node *model, Values inputs) {
  Node *node = builder_start_node(builder, model->op, inputs);
  if (!node) {
    return NULL;
  }
  Node started = *node;
  *node = *model;
  node->function = started.function;
  node->inputs = started.inputs;
  node->controls = started.controls;
  node->origin = started.origin;
  if (!builder_add_node(builder, node, unshare(&builder->library->arena, node))) {
    return NULL;
  }
  node->pinned = model->pinned;
  return node;
}

static Node *copy_with(Rewriter *rewriter, const Node *old,
                       Node *(*build_copy)(Builder *, const Node *, Values)) {
  Builder *builder = rewriter->builder;
  const Origin *origin = builder->origin;
  Nodes controls = builder->controls;
  rewriter_enter(rewriter, old);
  Node *copy = build_copy(builder, old, (Values){rewriter_inputs(rewriter, old), old->input_count});
  rewriter_leave(rewriter, old, copy);
  builder->origin = origin;
  builder->controls = controls;
  return copy;
}

Node *rewriter_clone(Rewriter *rewriter, const Node *old) {
  return copy_with(rewriter, old, build_clone);
}

Node *rewriter_rebuild(Rewriter *rewriter, const Node *old) {
  return copy_with(rewriter, old, build_like);
}

void rewriter_expand(Rewriter *rewriter, const Node *old) {
  Builder *builder = rewriter->builder;
  bool expands = builder->expands;
  Values inputs = {rewriter_inputs(rewriter, old), old->input_count};
  rewriter_enter(rewriter, old);
  builder->expands = true;
  rewriter_leave(rewriter, old, build_node(builder, old->op, inputs, old->attrs));
  builder->expands = expands;
}

Status rewriter_finish(Rewriter *rewriter, Function **out_function) {
  Value *results = rewriter_results(rewriter);
  return builder_finish(rewriter->builder,
                        (Values){results, results ? rewriter->source->result_count : 0},
                        out_function);
}

Value *build_inline(Builder *builder, const Function *callee, Values operands, Arena *scratch) {
  Rewriter rewriter;
  if (!rewriter_begin(&rewriter, builder, callee, scratch)) {
    return NULL;
  }
  rewriter_bind_parameters(&rewriter, operands);
  for (int i = callee->parameter_count; i < callee->nodes.count; i++) {
    rewriter_rebuild(&rewriter, callee->nodes.items[i]);
  }
  return rewriter_results(&rewriter);
}

/* Whole functions */

static Status function_rebuild(Arena *scratch, const Function *function, Replacer *replace,
                               void *context, Function **out_function) {
  Builder builder;
  Rewriter rewriter;
  if (!rewriter_begin_version(&rewriter, &builder, function, scratch)) {
    return builder_take_status(&builder);
  }
  for (int id = function->parameter_count; id < function->nodes.count && !builder_failed(&builder);
       id++) {
    const Node *node = function->nodes.items[id];
    if (!replace(&rewriter, node, context)) {
      rewriter_rebuild(&rewriter, node);
    }
  }
  return rewriter_finish(&rewriter, out_function);
}

void function_transplant(Function *function, const Function *donor) {
  function->nodes = donor->nodes;
  function->results = donor->results;
  for (int id = 0; id < function->nodes.count; id++) {
    function->nodes.items[id]->function = function;
  }
}

Status function_rebuild_in_place(Arena *scratch, Function *function, Replacer *replace,
                                 void *context) {
  Function *rebuilt;
  TRY(function_rebuild(scratch, function, replace, context, &rebuilt));
  function_transplant(function, rebuilt);
  return STATUS_OK;
}

Status function_append_copy(Function *function, const Node *model, Node **out_node) {
  Arena *arena = &function->library->arena;
  Node *node;
  TRY(ARENA_COPY(arena, &node, model, 1));
  TRY(unshare(arena, node));
  if (model->input_count > 0) {
    TRY(ARENA_COPY(arena, &node->inputs, model->inputs, model->input_count));
  }
  node->function = function;
  node->id = function->nodes.count;
  TRY(ARRAY_PUSH(arena, &function->nodes, node));
  function->parameter_count += node->op == OP_Parameter;
  *out_node = node;
  return STATUS_OK;
}

typedef struct {
  Arena *scratch;
  Function **clones;  /* By the id of an original. */
  FunctionArray made; /* The clones, which at first still name the originals. */
} Cloner;

static bool clone_node(Rewriter *rewriter, const Node *node, void *context) {
  (void)context;
  rewriter_clone(rewriter, node);
  return true;
}

static Status replace_by_clone(Cloner *cloner, Function **function) {
  Function **clone = &cloner->clones[(*function)->id];
  if (!*clone) {
    TRY(function_rebuild(cloner->scratch, *function, clone_node, NULL, clone));
    TRY(ARRAY_PUSH(cloner->scratch, &cloner->made, *clone));
  }
  *function = *clone;
  return STATUS_OK;
}

Status program_clone(Arena *scratch, Function *root, bool with_gradients, Function **out_root) {
  Cloner cloner = {scratch};
  TRY(ARENA_NEW(scratch, &cloner.clones, root->library->functions.count));
  TRY(replace_by_clone(&cloner, &root));
  for (int i = 0; i < cloner.made.count; i++) {
    Function *clone = cloner.made.items[i];
    clone->gradient = with_gradients ? clone->gradient : NULL;
    TRY(clone->gradient ? replace_by_clone(&cloner, &clone->gradient) : STATUS_OK);
    for (int id = 0; id < clone->nodes.count; id++) {
      Node *node = clone->nodes.items[id];
      for (int k = 0; k < node->callee_count; k++) {
        TRY(replace_by_clone(&cloner, &node->callees[k]));
      }
    }
  }
  *out_root = root;
  return STATUS_OK;
}
