/* Batches a function node by node, and remembers each version.
 *
 * A node is copied if nothing about it differs by lane. Otherwise it gets its rule, or else its
 * expansion, or else a map. If even that cannot hold its results, the whole function is refused,
 * and the node that calls it meets the same choice. */
#include "functions/analysis/draws.h"
#include "functions/analysis/failures.h"
#include "functions/batch/batcher.h"
#include "functions/build/rewriter.h"

enum {
  WRITING_EFFECTS = WRITES_VARIABLE | WRITES_OBJECT | CREATES_OBJECT,
  /* Beyond these, what remains becomes a map. The bits of a Kind last for 30 levels of lists. */
  DEEPEST_VERSION = 28,
  MOST_NODES = 4000000,
};

static const BatchRule *find_rule(const Batcher *batcher, Op op) {
  static const struct {
    Traits trait;
    BatchRule rule;
  } implied[] = {
      {FORWARDS, {.apply = batch_forwarding, ALL_INPUTS}},
      {BROADCASTS, {.apply = batch_broadcasting, ALL_INPUTS}},
      {KEEPS_SHAPE, {.apply = batch_same_shapes, ALL_INPUTS}},
      {REDUCES, {.apply = batch_along_axes, INPUT(0), .argument = 1}},
  };
  bool needs_own = batcher->rules[op] || op_definition(op)->effects != PURE;
  for (int i = 0; !needs_own && i < COUNT_OF(implied); i++) {
    if (op_has(op, implied[i].trait)) {
      return &implied[i].rule;
    }
  }
  return batcher->rules[op];
}

static bool is_among(unsigned inputs, int input) {
  return inputs == ALL_INPUTS || (input < 32 && inputs & INPUT(input));
}

static bool try_rule(const BatchStep *original) {
  const Node *node = original->node;
  Lanes lanes = *original->lanes;
  BatchStep step = *original;
  step.lanes = &lanes;
  step.rule = find_rule(lanes.batcher, node->op);
  step.in = step.rule ? batch_scratch(&step, node->input_count, sizeof *step.in) : NULL;
  for (int i = 0; step.in && i < node->input_count; i++) {
    step.in[i] = original->in[i];
    if (step.in[i].kind != UNIFORM && !is_among(step.rule->data, i)) {
      return false;
    }
    if (step.in[i].kind != UNIFORM && is_among(step.rule->checked, i)) {
      step.in[i].value = shadow(&lanes, step.in[i].value);
    }
  }
  if (!step.in || !step.rule->apply(&step)) {
    return false;
  }
  for (int i = 0; lanes.is_last != original->lanes->is_last && i < node->output_count; i++) {
    step.out[i].value = build_axis_last(step.builder, step.out[i].value, 0);
  }
  return true;
}

static void copy_node(Builder *builder, const Node *node, Value *outputs) {
  Node *copy = build_like(builder, node, node_inputs(node));
  for (int i = 0; i < node->output_count; i++) {
    outputs[i] = node_output(copy, i);
  }
}

static bool copy_uniform(BatchStep *step) {
  Node node = *step->node;
  Value *outputs = batch_scratch(step, node.output_count, sizeof *outputs);
  node.inputs = batch_scratch(step, node.input_count, sizeof *node.inputs);
  if (!node.inputs) {
    return false;
  }
  for (int i = 0; i < node.input_count; i++) {
    node.inputs[i] = step->in[i].value;
  }
  step->builder->origin = node.origin;
  copy_node(step->builder, &node, outputs);
  for (int i = 0; i < node.output_count; i++) {
    step->out[i] = (Mapped){outputs[i], UNIFORM};
  }
  return true;
}

/* A map stacks its results, which is sure to succeed only if their shapes are known. */
static bool try_map(BatchStep *step) {
  const Node *node = step->node;
  Batcher *batcher = step->lanes->batcher;
  bool fits = !step->lanes->block_size && !(node_effects(node) & WRITING_EFFECTS) &&
              !(batcher->options.shares_effects && node_effects(node) & DRAWS_RANDOM);
  for (int i = 0; i < node->input_count; i++) {
    fits &= step->in[i].kind == UNIFORM || value_dtype(node->inputs[i]) != DTYPE_VARIANT;
  }
  for (int i = 0; i < node->output_count; i++) {
    const Type *type = &node->types[i];
    fits &= shape_is_known(&type->shape) && type->dtype != DTYPE_VARIANT && type_can_vary(type);
  }
  const Function *function = fits ? node_as_function(step, copy_node) : NULL;
  if (function) {
    build_row_map(step->lanes, function, batcher->obstacle, step->in, step->out);
  }
  return function;
}

static bool holds_outputs(const BatchStep *step) {
  for (int i = 0; i < step->node->output_count; i++) {
    const Type *type = &step->node->types[i];
    bool has_fixed_shape = shape_is_known(&type->shape) || !step->lanes->block_size;
    if (step->out[i].kind != UNIFORM && !(type_can_vary(type) && has_fixed_shape)) {
      return false;
    }
  }
  return true;
}

/* A node that is written to a file must not bring along what its source said of its shapes. */
static const Origin *batched_origin(BatchStep *step) {
  Origin *origin;
  Builder *builder = step->builder;
  if (step->lanes->block_size ||
      !builder_check(builder,
                     ARENA_COPY(&builder->library->arena, &origin, step->node->origin, 1))) {
    return step->node->origin;
  }
  origin->source = NULL;
  return origin;
}

static bool batch_node(BatchStep *step) {
  const Node *node = step->node;
  Batcher *batcher = step->lanes->batcher;
  Effects own = batcher->options.shares_effects ? PURE : node_effects(node);
  bool varies = own & DRAWS_RANDOM;
  for (int i = 0; i < node->input_count; i++) {
    varies |= step->in[i].kind != UNIFORM;
  }
  if (!varies && !(own & WRITING_EFFECTS)) {
    return copy_uniform(step);
  }
  batcher->obstacle = node;
  step->builder->origin = batched_origin(step);
  Expansion *expansion = op_definition(node->op)->expansion;
  if (!node->problem && (try_rule(step) || (expansion && batch_expansion(step, expansion)))) {
    batcher->obstacle = node;
    return holds_outputs(step);
  }
  return try_map(step);
}

/* Batched code has no controls, so what ran for the sake of an effect or a check is pinned. */
static void pin_since(Builder *builder, int first, const BatchStep *step, bool is_waited_for) {
  bool is_check = is_waited_for && node_may_fail(step->node);
  for (int id = first; id < builder->function->nodes.count; id++) {
    Node *node = builder->function->nodes.items[id];
    bool is_output = step->node->output_count > 0 && node == step->out[0].value.node;
    node->pinned |=
        node_effects(node) & LASTING_EFFECTS || (is_output && (is_check || step->node->pinned));
    node->checks |= step->node->checks && (is_output || node->callee_count > 0);
  }
}

typedef struct {
  int *first_output;
  Uses *uses; /* By value, like `mapped`. */
  Mapped *mapped;
  bool *is_waited_for; /* By node id. */
} Tables;

static Status make_tables(Arena *scratch, const Function *function, Tables *tables) {
  TRY(number_values(scratch, function, &tables->first_output));
  TRY(function_value_uses(scratch, function, tables->first_output, &tables->uses));
  TRY(ARENA_NEW(scratch, &tables->mapped, tables->first_output[function->nodes.count]));
  TRY(ARENA_NEW(scratch, &tables->is_waited_for, function->nodes.count));
  for (int id = 0; id < function->nodes.count; id++) {
    Nodes controls = function->nodes.items[id]->controls;
    for (int i = 0; i < controls.count; i++) {
      tables->is_waited_for[controls.items[i]->id] = true;
    }
  }
  return STATUS_OK;
}

static void look_up(const Tables *tables, Values values, Mapped *out) {
  for (int i = 0; i < values.count; i++) {
    out[i] = tables->mapped[tables->first_output[values.items[i].node->id] + values.items[i].index];
  }
}

/* A draw that takes its seeds itself needs one map, where its key would need another. */
static const Node *without_key(BatchStep *step, const Node *node) {
  SeededDraw draw;
  Node *twin = draw_of_seeds(node, &draw) && draw.op != node->op
                   ? batch_scratch(step, 1, sizeof *twin)
                   : NULL;
  Value *inputs = twin ? batch_scratch(step, 2, sizeof *inputs) : NULL;
  if (!inputs) {
    return node;
  }
  *twin = *node;
  twin->op = draw.op;
  twin->inputs = inputs;
  twin->input_count = 2;
  inputs[0] = node->inputs[0];
  inputs[1] = draw.seeds;
  DType dtypes[] = {value_dtype(inputs[0]), value_dtype(inputs[1])};
  builder_check(step->builder, op_bind(&step->builder->library->arena, op_definition(draw.op),
                                       node->attrs, dtypes, 2, &twin->attrs));
  return twin;
}

bool batch_nodes(const Lanes *lanes, const Function *function, const Mapped *operands,
                 Mapped *results) {
  Builder *builder = lanes->builder;
  Lanes own = *lanes;
  BatchStep step = {&own, builder, &lanes->batcher->scratch};
  Tables tables;
  Status status = make_tables(step.scratch, function, &tables);
  if (status || builder_failed(builder)) {
    builder_check(builder, status);
    return false;
  }
  memcpy(tables.mapped, operands, sizeof *operands * (size_t)function->parameter_count);
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    int first = builder->function->nodes.count;
    step.node = without_key(&step, function->nodes.items[id]);
    step.uses = tables.uses + tables.first_output[id];
    step.out = tables.mapped + tables.first_output[id];
    step.in = batch_scratch(&step, step.node->input_count, sizeof *step.in);
    if (!step.in) {
      return false;
    }
    look_up(&tables, node_inputs(step.node), step.in);
    if (!batch_node(&step) || builder_failed(builder)) {
      return false;
    }
    pin_since(builder, first, &step, tables.is_waited_for[id]);
  }
  look_up(&tables, (Values){function->results, function->result_count}, results);
  return true;
}

static Lanes begin_lanes(Batcher *batcher, Builder *builder, const Function *source) {
  builder_begin(builder, source->library, source->name);
  builder->expands = false;
  int size = batcher->options.block_size;
  return (Lanes){batcher, builder, size, .is_last = size > 0};
}

static Status build_version(Batcher *batcher, const Function *source, const Kind *kinds,
                            Version *version) {
  Mapped *operands;
  Mapped *results;
  Value *values;
  TRY(ARENA_NEW(&batcher->scratch, &operands, source->parameter_count));
  TRY(ARENA_NEW(&batcher->scratch, &results, source->result_count));
  TRY(ARENA_NEW(&batcher->scratch, &values, source->result_count));
  TRY(ARENA_NEW(&batcher->scratch, &version->kinds, source->result_count));
  Builder builder;
  Lanes lanes = begin_lanes(batcher, &builder, source);
  for (int i = 0; i < source->parameter_count; i++) {
    const Node *parameter = source->nodes.items[i];
    if (kinds[i] != UNIFORM && !type_can_vary(parameter->types)) {
      return builder_take_status(&builder);
    }
    Type type = lanes_type(&lanes, parameter->types, kinds[i]);
    operands[i] = (Mapped){builder_parameter(&builder, &type), kinds[i]};
  }
  Type flag = type_scalar(DTYPE_BOOL);
  Type extras[] = {type_scalar(DTYPE_INT32), lanes_type(&lanes, &flag, BATCHED)};
  lanes.size = lanes.block_size ? NO_VALUE : builder_parameter(&builder, &extras[0]);
  lanes.mask = version->is_masked ? builder_parameter(&builder, &extras[1]) : NO_VALUE;
  if (!batch_nodes(&lanes, source, operands, results)) {
    return builder_take_status(&builder);
  }
  for (int i = 0; i < source->result_count; i++) {
    values[i] = results[i].value;
    version->kinds[i] = results[i].kind;
  }
  return builder_finish(&builder, (Values){values, source->result_count}, &version->function);
}

/* A version that is still being built counts as refused, which ends a recursion. */
static Status find_version(Batcher *batcher, const Function *source, const Kind *kinds,
                           bool is_masked, Version **out_version) {
  size_t count = (size_t)source->parameter_count;
  Kind *words;
  TRY(ARENA_NEW(&batcher->scratch, &words, count + 1));
  memcpy(words, kinds, sizeof *kinds * count);
  words[count] = 2 * (Kind)source->id + is_masked;
  Bytes key = {(const void *)words, sizeof *words * (count + 1)};
  Version *version = *out_version = table_get(&batcher->versions, key);
  if (version) {
    return STATUS_OK;
  }
  TRY(ARENA_NEW(&batcher->scratch, &version, 1));
  TRY(table_set(&batcher->scratch, &batcher->versions, key, version));
  *version = (Version){.is_masked = is_masked, .obstacle = batcher->obstacle};
  batcher->node_count += source->nodes.count;
  if (batcher->depth < DEEPEST_VERSION && batcher->node_count < MOST_NODES) {
    batcher->depth++;
    TRY(build_version(batcher, source, kinds, version));
    batcher->depth--;
    version->obstacle = batcher->obstacle;
  }
  *out_version = version;
  return STATUS_OK;
}

const Version *batch_version(BatchStep *step, const Function *callee, const Kind *kinds,
                             bool is_masked) {
  Batcher *batcher = step->lanes->batcher;
  Version *version = NULL;
  if (builder_failed(step->builder) ||
      !builder_check(step->builder, find_version(batcher, callee, kinds, is_masked, &version))) {
    return NULL;
  }
  batcher->obstacle = version->function ? step->node : version->obstacle;
  return version->function ? version : NULL;
}

/* The operands of a version, with its size and mask. */
static Values version_operands(const Lanes *lanes, const Version *version, const Value *operands) {
  int count = version->function->parameter_count;
  int own = count - !lanes->block_size - version->is_masked;
  Value *all = builder_new_values(lanes->builder, count + 2);
  if (!all) {
    return NO_VALUES;
  }
  memcpy(all, operands, sizeof *all * (size_t)own);
  all[own] = lanes->size;
  all[own + !lanes->block_size] = lanes->mask;
  return (Values){all, count};
}

Value *inline_version(const Lanes *lanes, const Version *version, const Value *operands) {
  Values all = version_operands(lanes, version, operands);
  return all.items ? build_inline(lanes->builder, version->function, all, &lanes->batcher->scratch)
                   : NULL;
}

Node *call_version(const Lanes *lanes, const Version *version, const Value *operands) {
  return build_control(lanes->builder, OP_StatefulPartitionedCall,
                       version_operands(lanes, version, operands), &version->function, 1);
}

/* The first batch gives the number of lanes. A later one with a single row would broadcast. */
static void count_lanes(Lanes *lanes, Value batch) {
  Builder *builder = lanes->builder;
  Value size = build_dim(builder, batch, 0);
  if (lanes->size.node) {
    Value agrees = build_binary(builder, OP_Equal, lanes->size, size);
    Value text = build_string(builder, "the batches must have the same number of rows");
    build_node(builder, OP_Assert, VALUES(agrees, text, lanes->size, size), NO_ATTRS);
  } else {
    lanes->size = size;
  }
}

static void add_parameters(Lanes *lanes, const Function *source, const bool *is_batched,
                           Mapped *operands) {
  Builder *builder = lanes->builder;
  Lanes leading = *lanes;
  leading.is_last = false;
  for (int i = 0; i < source->parameter_count; i++) {
    const Node *parameter = source->nodes.items[i];
    Kind kind = is_batched[i] ? BATCHED : UNIFORM;
    Type type = lanes_type(&leading, parameter->types, kind);
    Value value = builder_parameter(builder, &type);
    if (is_batched[i] && !lanes->block_size) {
      count_lanes(lanes, value);
    }
    bool moves = is_batched[i] && lanes->is_last;
    operands[i] = (Mapped){moves ? build_axis_last(builder, value, 0) : value, kind};
  }
}

static Status build_root(Batcher *batcher, const Function *source, const bool *is_batched,
                         bool is_map, Function **out_function) {
  Mapped *operands;
  Mapped *results;
  Value *values;
  TRY(ARENA_NEW(&batcher->scratch, &operands, source->parameter_count));
  TRY(ARENA_NEW(&batcher->scratch, &results, source->result_count));
  TRY(ARENA_NEW(&batcher->scratch, &values, source->result_count));
  Builder builder;
  Lanes lanes = begin_lanes(batcher, &builder, source);
  add_parameters(&lanes, source, is_batched, operands);
  if (is_map) {
    build_row_map(&lanes, source, batcher->obstacle, operands, results);
  } else if (!batch_nodes(&lanes, source, operands, results)) {
    return builder_take_status(&builder);
  }
  for (int i = 0; i < source->result_count; i++) {
    values[i] = spread(&lanes, results[i]);
    values[i] = lanes.is_last ? build_axis_first(&builder, values[i], -1) : values[i];
  }
  return builder_finish(&builder, (Values){values, source->result_count}, out_function);
}

static void index_rules(Batcher *batcher) {
  static const BatchRule *const tables[] = {
      elementwise_batch_rules, shape_batch_rules, slice_batch_rules,  gather_batch_rules,
      stacked_batch_rules,     list_batch_rules,  control_batch_rules};
  for (int i = 0; i < COUNT_OF(tables); i++) {
    for (const BatchRule *rule = tables[i]; rule->apply; rule++) {
      batcher->rules[rule->op] = rule;
    }
  }
}

Status batch_function(Function *function, const bool *is_batched, BatchOptions options,
                      Function **out_function, const Node **out_obstacle) {
  Batcher *batcher;
  TRY(HEAP_NEW(&batcher, 1));
  batcher->options = options;
  index_rules(batcher);
  *out_function = NULL;
  Status status = build_root(batcher, function, is_batched, false, out_function);
  bool would_repeat =
      options.shares_effects && function->effects & (WRITING_EFFECTS | DRAWS_RANDOM);
  if (!status && !*out_function && !options.block_size && !would_repeat) {
    status = build_root(batcher, function, is_batched, true, out_function);
  }
  *out_obstacle = batcher->obstacle;
  arena_free(&batcher->scratch);
  memory_free(batcher);
  return status;
}
