/* Carries out a _Batch. The nodes between its `wrt` and its `of` are copied into a function of
 * their own, which is batched and called. The originals stay for whoever else needs them. */
#include "functions/build/request.h"
#include "functions/batch/batch.h"
#include "functions/build/array_shorthands.h"

typedef struct {
  Arena *scratch;
  const Node *request;
  RequestInputs inputs;
  BatchOptions options;
  int *first_output;
  int *batches; /* By value: one more than its position among `wrt`, or 0. */
  bool *varies; /* By node id, like the next. */
  bool *is_copied;
  ARRAY_OF(Value) operands; /* The values that the copies use, after the batches. */
  ARRAY_OF(Node *) controls;
} Slice;

static int *batch_of(const Slice *slice, Value value) {
  return &slice->batches[slice->first_output[value.node->id] + value.index];
}

/* Returns whether one of them writes to an object. */
static bool find_varying_nodes(const Slice *slice, bool has_own_arrays) {
  bool writes = false;
  for (int id = 0; id < slice->request->id; id++) {
    const Node *node = slice->request->function->nodes.items[id];
    bool varies = !slice->options.shares_effects && node_effects(node) & DRAWS_RANDOM;
    varies |=
        has_own_arrays && op_has(node->op, USES_ARRAYS) && node_effects(node) & CREATES_OBJECT;
    for (int i = 0; i < node->input_count; i++) {
      varies |= slice->varies[node->inputs[i].node->id] || *batch_of(slice, node->inputs[i]);
    }
    for (int i = 0; i < node->controls.count; i++) {
      const Node *control = node->controls.items[i];
      varies |= slice->varies[control->id] ||
                (control->output_count > 0 && *batch_of(slice, node_output(control, 0)));
    }
    slice->varies[id] = varies;
    writes |= varies && node_effects(node) & WRITES_OBJECT;
  }
  return writes;
}

static void need_values(const Slice *slice, Values values) {
  for (int i = 0; i < values.count; i++) {
    int id = values.items[i].node->id;
    slice->is_copied[id] |= slice->varies[id] && !*batch_of(slice, values.items[i]);
  }
}

static Status need_controls(Slice *slice, const Node *node) {
  for (int i = 0; i < node->controls.count; i++) {
    Node *control = node->controls.items[i];
    if (control->output_count == 1 && *batch_of(slice, node_output(control, 0))) {
      continue; /* It stands for a row, which is there. */
    }
    slice->is_copied[control->id] |= slice->varies[control->id];
    TRY(slice->varies[control->id] ? STATUS_OK
                                   : ARRAY_PUSH(slice->scratch, &slice->controls, control));
  }
  return STATUS_OK;
}

static Status find_slice(Slice *slice) {
  const Function *function = slice->request->function;
  TRY(number_values(slice->scratch, function, &slice->first_output));
  TRY(ARENA_NEW(slice->scratch, &slice->batches, slice->first_output[function->nodes.count]));
  TRY(ARENA_NEW(slice->scratch, &slice->varies, function->nodes.count));
  TRY(ARENA_NEW(slice->scratch, &slice->is_copied, function->nodes.count));
  for (int i = 0; i < slice->inputs.wrt.count; i++) {
    if (*batch_of(slice, slice->inputs.wrt.items[i])) {
      return status_invalid("it is given two batches for one tensor");
    }
    *batch_of(slice, slice->inputs.wrt.items[i]) = i + 1;
    TRY(ARRAY_PUSH(slice->scratch, &slice->operands, slice->inputs.seeds.items[i]));
  }
  if (find_varying_nodes(slice, false) && !slice->options.shares_effects) {
    find_varying_nodes(slice, true); /* A row must not find what another left in a TensorArray. */
  }
  need_values(slice, slice->inputs.of);
  for (int id = slice->request->id - 1; id >= 0; id--) {
    if (slice->is_copied[id]) {
      need_values(slice, node_inputs(function->nodes.items[id]));
      TRY(need_controls(slice, function->nodes.items[id]));
    }
  }
  return STATUS_OK;
}

/* Small integer constants are copied, since rules want to see axes and sizes. A float stays an
 * operand, so that a gradient by it still finds its uses. */
static void bring_in(Slice *slice, Rewriter *rewriter, Values values) {
  enum { MOST_COPIED_ELEMENTS = 2 * MAX_RANK };
  Builder *builder = rewriter->builder;
  for (const Value *value = values.items; value < values.items + values.count; value++) {
    if (rewriter_get(rewriter, *value).node) {
      continue;
    }
    Tensor *constant = value_constant(*value);
    if (constant && dtype_is_integer(constant->dtype) && constant->count <= MOST_COPIED_ELEMENTS) {
      rewriter_set(rewriter, *value, build_constant(builder, constant));
    } else {
      rewriter_set(rewriter, *value, builder_parameter(builder, value_type(*value)));
      builder_check(builder, ARRAY_PUSH(slice->scratch, &slice->operands, *value));
    }
  }
}

static void bind_rows(const Slice *slice, Rewriter *rewriter, const Value *rows) {
  for (int i = 0; i < slice->inputs.wrt.count; i++) {
    rewriter_set(rewriter, slice->inputs.wrt.items[i], rows[i]);
  }
}

static Status extract_slice(Slice *slice, Function **out_function) {
  const Function *source = slice->request->function;
  Builder builder;
  Rewriter rewriter;
  builder_begin(&builder, source->library, "batched");
  builder_keep_as_is(&builder);
  builder.origin = slice->request->origin;
  Value *rows = builder_new_values(&builder, slice->inputs.wrt.count);
  Value *results = builder_new_values(&builder, slice->inputs.of.count);
  if (!results || !rewriter_begin(&rewriter, &builder, source, slice->scratch)) {
    return builder_take_status(&builder);
  }
  for (int i = 0; i < slice->inputs.wrt.count; i++) {
    rows[i] = builder_parameter(&builder, value_type(slice->inputs.wrt.items[i]));
  }
  bind_rows(slice, &rewriter, rows);
  for (int id = 0; id < slice->request->id; id++) {
    const Node *node = source->nodes.items[id];
    if (slice->is_copied[id]) {
      bring_in(slice, &rewriter, node_inputs(node));
      rewriter_rebuild(&rewriter, node);
      bind_rows(slice, &rewriter, rows); /* One of its outputs may be among them. */
    }
  }
  bring_in(slice, &rewriter, slice->inputs.of);
  for (int i = 0; i < slice->inputs.of.count; i++) {
    results[i] = rewriter_get(&rewriter, slice->inputs.of.items[i]);
  }
  return builder_finish(&builder, (Values){results, slice->inputs.of.count}, out_function);
}

static Status batch_slice(Slice *slice, Function **out_function) {
  Function *function;
  bool *is_batched;
  const Node *obstacle;
  TRY(extract_slice(slice, &function));
  TRY(ARENA_NEW(slice->scratch, &is_batched, function->parameter_count));
  memset(is_batched, true, (size_t)slice->inputs.wrt.count);
  TRY(batch_function(function, is_batched, slice->options, out_function, &obstacle));
  if (!*out_function) {
    return node_blame(
        status_error(CODE_UNIMPLEMENTED,
                     "it cannot be batched, and a map would repeat the effects around "
                     "it; try the Jacobian's other mode"),
        obstacle);
  }
  return STATUS_OK;
}

/* The call comes after all that the nodes in it had to wait for. */
static Node *build_call(const Slice *slice, Rewriter *rewriter, Function *batched) {
  Builder *builder = rewriter->builder;
  Value *operands = builder_new_values(builder, slice->operands.count);
  Node **controls;
  if (!operands || !builder_check(builder, ARENA_NEW(&builder->library->arena, &controls,
                                                     slice->controls.count))) {
    return NULL;
  }
  for (int i = 0; i < slice->operands.count; i++) {
    operands[i] = rewriter_get(rewriter, slice->operands.items[i]);
    if (i < slice->inputs.wrt.count) {
      operands[i] =
          build_checked_shape(builder, operands[i], value_shape(function_parameter(batched, i)));
    }
  }
  for (int i = 0; i < slice->controls.count; i++) {
    controls[i] = rewriter->nodes[slice->controls.items[i]->id];
  }
  builder->controls = (Nodes){controls, slice->controls.count};
  Node *call = build_control(builder, OP_StatefulPartitionedCall,
                             (Values){operands, slice->operands.count}, &batched, 1);
  builder->controls = (Nodes){0};
  return call;
}

Status expand_batch(Arena *scratch, const Node *request) {
  Slice slice = {scratch,
                 request,
                 request_inputs(request),
                 {.shares_effects = attrs_bool(request->attrs, "shares_effects")}};
  Function *batched;
  TRY(node_blame(find_slice(&slice), request));
  TRY(batch_slice(&slice, &batched));
  Builder builder;
  Rewriter rewriter;
  if (!request_begin(&rewriter, &builder, request, scratch)) {
    return builder_take_status(&builder);
  }
  const Node *call = build_call(&slice, &rewriter, batched);
  Value *answers = builder_new_values(&builder, request->output_count);
  for (int i = 0; answers && i < request->output_count; i++) {
    answers[i] = node_output(call, i);
  }
  return request_answer(&rewriter, request, answers);
}
