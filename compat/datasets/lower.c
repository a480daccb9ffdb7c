/* The pass: each node that makes a dataset becomes its handle, and each that takes elements becomes
 * a call of a new function, which keeps the node's place among the effects. */
#include "compat/datasets.h"

#include "compat/datasets/dataset.h"
#include "compat/import.h"
#include "functions/analysis/call_graph.h"
#include "functions/build/rewriter.h"
#include "lowering/passes/passes.h"

static bool takes_next(Op op) {
  return op == OP_IteratorGetNext || op == OP_IteratorGetNextSync ||
         op == OP_IteratorGetNextAsOptional;
}

bool op_uses_dataset(Op op) {
  return dataset_kind(op) || takes_next(op) || op == OP_ReduceDataset ||
         op == OP_DatasetToSingleElement || op == OP_OneShotIterator;
}

bool node_uses_dataset(const Node *node) {
  return op_uses_dataset(node->op);
}

static Node *build_end_call(Rewriter *rewriter, Lowerer *lowerer, const Node *node,
                            const Value *inputs) {
  Builder *builder = rewriter->builder;
  Builder callee;
  Flow *flow;
  Value *outputs = builder_new_values(builder, node->output_count);
  if (!outputs || !builder_check(builder, HEAP_NEW(&flow, 1))) {
    return NULL;
  }
  builder_begin_inside(&callee, builder, node->origin->name);
  callee.pins_effects = true;
  flow->builder = &callee;
  flow->scratch = lowerer->scratch;
  builder_check(builder, build_end(flow, lowerer, node, inputs, outputs));
  memory_free(flow);
  chain_effects(&callee);
  builder_return(&callee, (Values){outputs, node->output_count});
  return build_closure_call(builder, NO_VALUES, &callee);
}

static bool replace_node(Rewriter *rewriter, const Node *node, void *context) {
  if (!node_uses_dataset(node)) {
    return false;
  }
  Builder *builder = rewriter->builder;
  rewriter_enter(rewriter, node);
  const Value *inputs = rewriter_inputs(rewriter, node);
  Node *replacement = NULL;
  if (inputs) {
    builder->pins_effects = true;
    replacement = dataset_kind(node->op) ? build_dataset_handle(builder, node, inputs).node
                                         : build_end_call(rewriter, context, node, inputs);
    builder->pins_effects = false;
  }
  rewriter_leave(rewriter, node, replacement);
  return true;
}

/* A function that has changed, or calls one that has, can no longer be written as its source. */
static Status lower_nodes(Lowerer *lowerer, Function *function) {
  bool changes = false;
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    changes |= node_uses_dataset(node);
    for (int k = 0; !node_uses_dataset(node) && k < node->callee_count; k++) {
      TRY(lower_function(lowerer, node->callees[k]));
      changes |= table_get(&lowerer->lowered, KEY_OF(node->callees[k])) == lowerer;
    }
  }
  if (!changes) {
    return STATUS_OK;
  }
  TRY(function_rebuild_in_place(lowerer->scratch, function, replace_node, lowerer));
  function->effects = function_gather_effects(function);
  function->source = NULL;
  return table_set_copy(lowerer->scratch, &lowerer->lowered, KEY_OF(function), lowerer);
}

Status lower_function(Lowerer *lowerer, Function *function) {
  if (table_get(&lowerer->lowered, KEY_OF(function))) {
    return STATUS_OK;
  }
  TRY(table_set_copy(lowerer->scratch, &lowerer->lowered, KEY_OF(function), function));
  TRY(check_pass_depth(++lowerer->nesting));
  TRY(lower_nodes(lowerer, function));
  lowerer->nesting--;
  return STATUS_OK;
}

typedef ARRAY_OF(const char *) Names;

/* What the program does with iterators that outlast a step. */
typedef struct {
  Table named;    /* The nodes that stand for them, by name. */
  bool takes_any; /* It finds one by a string, or by a shared name. */
  bool takes_elements;
  bool has_loop;    /* It reduces a dataset, or takes its single element. */
  bool is_writable; /* Once lowered. */
} Census;

static bool touches_variants(const Node *node) {
  bool touches = false;
  for (int i = 0; i < node->input_count; i++) {
    touches |= value_dtype(node->inputs[i]) == DTYPE_VARIANT;
  }
  for (int i = 0; i < node->output_count; i++) {
    touches |= node->types[i].dtype == DTYPE_VARIANT;
  }
  return touches;
}

static Status count_node(Arena *arena, const Node *node, Census *census) {
  bool is_next = takes_next(node->op);
  census->takes_elements |= is_next;
  census->has_loop |= node->op == OP_ReduceDataset || node->op == OP_DatasetToSingleElement;
  census->takes_any |=
      node->op == OP_IteratorFromStringHandleV2 || node->op == OP_IteratorFromStringHandle;
  census->is_writable &= !is_next && node->op != OP_MakeIterator &&
                         node->op != OP_OneShotIterator &&
                         dataset_kind(node->op) != &records_kind &&
                         !(node->op == OP_Unknown && touches_variants(node));
  if (node->op != OP_IteratorV2 && node->op != OP_Iterator) {
    return STATUS_OK;
  }
  census->takes_any |= *attrs_string(node->attrs, "shared_name") != '\0';
  return table_set(arena, &census->named, bytes_of_string(node->origin->name), node);
}

static Status take_census(Pipeline *pipeline, Census *census) {
  FunctionArray functions;
  TRY(function_closure(&pipeline->scratch, pipeline->root, &functions));
  *census = (Census){.is_writable = true};
  for (int i = 0; i < functions.count; i++) {
    for (int id = 0; id < functions.items[i]->nodes.count; id++) {
      TRY(count_node(&pipeline->scratch, functions.items[i]->nodes.items[id], census));
    }
  }
  return STATUS_OK;
}

/* Imports the initializers that other steps may have run, to learn the shape of their datasets. */
static Status trace_other_steps(Lowerer *lowerer, const Pipeline *pipeline, const Census *census) {
  const GraphBody *body = &pipeline->graph->body;
  Names targets = {0};
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    bool is_maker = strcmp(node->op, op_name(OP_MakeIterator)) == 0 && node->input_count > 1;
    if (census->takes_any
            ? is_maker || strcmp(node->op, op_name(OP_OneShotIterator)) == 0
            : is_maker && table_get(&census->named, tensor_name_parse(node->inputs[1]).node)) {
      TRY(ARRAY_PUSH(lowerer->scratch, &targets, node->name));
    }
  }
  Function *others;
  TRY(import_request(pipeline->graph,
                     &(Request){.targets = targets.items, .target_count = targets.count},
                     pipeline->library, &others));
  return trace_program(lowerer, others);
}

static Status lower_program(Pipeline *pipeline, const Census *census) {
  Lowerer lowerer = {&pipeline->scratch};
  TRY(census->takes_elements ? trace_other_steps(&lowerer, pipeline, census) : STATUS_OK);
  TRY(trace_program(&lowerer, pipeline->root));
  TRY(lower_function(&lowerer, pipeline->root));
  return library_update_effects(pipeline->root);
}

Status lower_datasets(Pipeline *pipeline) {
  Census census;
  TRY(take_census(pipeline, &census));
  TRY(lower_program(pipeline, &census));
  TRY(eliminate_dead_code(pipeline->root, &pipeline->root));
  return import_check_runnable(pipeline->root);
}

Status lower_datasets_to_write(Pipeline *pipeline) {
  Census census;
  TRY(take_census(pipeline, &census));
  return census.has_loop && census.is_writable ? lower_program(pipeline, &census) : STATUS_OK;
}
