/* Differentiates one function: builds both passes as one joint function, and has that split.
 *
 * A recursive function meets its own derivative before it is known what that saves. Its residuals
 * therefore travel as one optional, the tape, which makes the signatures of both halves known from
 * the start. The tapes of a call's inner calls are part of its own. */
#include "autodiff/derivative.h"

#include "autodiff/split.h"
#include "autodiff/sweep.h"

typedef struct {
  Derivative derivative;
  const Function *source;
  Plan plan;
  bool is_complete;
  /* These are begun when a recursion is found. */
  bool is_taped;
  Builder forward;
  Builder backward;
} Entry;

bool plan_create(Builder *builder, Arena *arena, const Function *function, Plan *out_plan) {
  return builder_check(builder,
                       ARENA_NEW(arena, &out_plan->parameters, function->parameter_count)) &&
         builder_check(builder, ARENA_NEW(arena, &out_plan->seeded, function->result_count));
}

/* The values of the source whose gradients the backward function takes, in order. */
static Values incoming_values(Builder *builder, const Entry *entry) {
  const Function *source = entry->source;
  Value *values = builder_new_values(builder, source->result_count + source->parameter_count);
  int count = 0;
  for (int i = 0; values && i < source->result_count; i++) {
    if (entry->plan.seeded[i]) {
      values[count++] = source->results[i];
    }
  }
  for (int i = 0; values && i < source->parameter_count; i++) {
    if (entry->plan.parameters[i] & ACCUMULATED) {
      values[count++] = function_parameter(source, i);
    }
  }
  return (Values){values, count};
}

static Value declare_gradient(Builder *builder, const FunctionActivity *activity, Value value) {
  Type type = activity_gradient_type(activity, value);
  return builder_parameter(builder, &type);
}

static Values sweep_both_ways(Sweep *sweep, const Entry *entry, Node **out_border) {
  const Function *source = entry->source;
  Builder *builder = sweep->builder;
  Values incoming = incoming_values(builder, entry);
  Value *seeds = builder_new_values(builder, incoming.count);
  Value *results = builder_new_values(builder, source->result_count + source->parameter_count);
  if (!seeds || !results) {
    return NO_VALUES;
  }
  for (int i = 0; i < incoming.count; i++) {
    seeds[i] = declare_gradient(builder, sweep->activity, incoming.items[i]);
    sweep_expect(sweep, incoming.items[i]);
  }
  sweep_forward(sweep, source->nodes.count);
  /* Ids are final only at the end, so a node marks the border between the passes. */
  *out_border = build_node(builder, OP_NoOp, NO_VALUES, NO_ATTRS);
  for (int i = 0; i < incoming.count; i++) {
    sweep_give(sweep, incoming.items[i], seeds[i]);
  }
  sweep_backward(sweep, source->nodes.count);
  int count = 0;
  for (; count < source->result_count; count++) {
    results[count] = rewriter_get(&sweep->rewriter, source->results[count]);
  }
  for (int i = 0; i < source->parameter_count; i++) {
    Value parameter = function_parameter(source, i);
    if (entry->plan.parameters[i] & WANTED) {
      results[count++] = sweep_total(sweep, parameter, activity_dtype(sweep->activity, parameter));
    }
  }
  return (Values){results, count};
}

static Status build_joint(Differentiation *differentiation, const Entry *entry, Joint *out_joint) {
  Builder builder;
  Sweep sweep;
  Node *border = NULL;
  Values results = NO_VALUES;
  builder_begin(&builder, entry->source->library, entry->source->name);
  if (sweep_begin(&sweep, differentiation, &builder, entry->source, entry->plan.parameters)) {
    results = sweep_both_ways(&sweep, entry, &border);
  }
  Function *function;
  TRY(builder_finish(&builder, results, &function));
  *out_joint = (Joint){function, entry->source, border->id, entry->plan.parameters,
                       .has_variable_residuals = !entry->is_taped};
  return STATUS_OK;
}

static Status declare_results(Builder *builder, const Type *types, int count) {
  builder_keep_as_is(builder);
  builder->function->result_count = count;
  return ARENA_COPY(&builder->library->arena, &builder->function->declared_results, types, count);
}

/* Handles stay out of the tape, since TensorFlow cannot make its zeros if it holds one. */
static Status list_taped_residuals(Arena *scratch, Entry *entry) {
  const Function *source = entry->source;
  for (int i = 0; i < source->parameter_count; i++) {
    const Type *type = value_type(function_parameter(source, i));
    if (type->dtype == DTYPE_RESOURCE) {
      Residual handle = {RESIDUAL_PARAMETER, i, *type};
      TRY(ARRAY_PUSH(scratch, &entry->derivative.residuals, handle));
    }
  }
  Residual tape = {RESIDUAL_SAVED, source->result_count, type_scalar(DTYPE_VARIANT)};
  return ARRAY_PUSH(scratch, &entry->derivative.residuals, tape);
}

static Status declare_taped_forward(Entry *entry, Type *types) {
  const Function *source = entry->source;
  for (int i = 0; i < source->parameter_count; i++) {
    builder_parameter(&entry->forward, value_type(function_parameter(source, i)));
  }
  TRY(builder_take_status(&entry->forward));
  for (int i = 0; i < source->result_count; i++) {
    types[i] = *function_result_type(source, i);
  }
  types[source->result_count] = type_scalar(DTYPE_VARIANT);
  return declare_results(&entry->forward, types, source->result_count + 1);
}

static Status declare_taped_backward(Entry *entry, const FunctionActivity *activity, Type *types) {
  Builder *builder = &entry->backward;
  Values incoming = incoming_values(builder, entry);
  for (int i = 0; i < incoming.count; i++) {
    declare_gradient(builder, activity, incoming.items[i]);
  }
  for (int i = 0; i < entry->derivative.residuals.count; i++) {
    builder_parameter(builder, &entry->derivative.residuals.items[i].type);
  }
  TRY(builder_take_status(builder));
  int count = 0;
  for (int i = 0; i < entry->source->parameter_count; i++) {
    if (entry->plan.parameters[i] & WANTED) {
      types[count++] = activity_gradient_type(activity, function_parameter(entry->source, i));
    }
  }
  return declare_results(builder, types, count);
}

/* Begins both halves of a recursive function's derivative, so that they can be called. */
static Status declare_taped(Differentiation *differentiation, Entry *entry) {
  const Function *source = entry->source;
  Library *library = source->library;
  Arena *scratch = differentiation->scratch;
  Type *types;
  const char *name;
  TRY(ARENA_NEW(scratch, &types, (size_t)source->parameter_count + source->result_count + 1));
  TRY(list_taped_residuals(scratch, entry));
  TRY(arena_format(&library->arena, &name, "%.200s_forward", source->name));
  builder_begin(&entry->forward, library, name);
  TRY(declare_taped_forward(entry, types));
  TRY(arena_format(&library->arena, &name, "%.200s_backward", source->name));
  builder_begin(&entry->backward, library, name);
  TRY(declare_taped_backward(entry, differentiation->program.by_id[source->id], types));
  entry->derivative.forward = entry->forward.function;
  entry->derivative.backward = entry->backward.function;
  entry->is_taped = true;
  return STATUS_OK;
}

static bool is_on_tape(const Residual *residual) {
  return residual->kind == RESIDUAL_SAVED || residual->type.dtype != DTYPE_RESOURCE;
}

/* TensorFlow cannot add two tapes that hold a bool, as a higher derivative may have to. */
static DType dtype_on_tape(const Residual *residual) {
  return residual->type.dtype == DTYPE_BOOL ? DTYPE_INT32 : residual->type.dtype;
}

static Value *declared_parameters(Builder *builder) {
  Value *values = builder_new_values(builder, builder->parameters.count);
  for (int i = 0; values && i < builder->parameters.count; i++) {
    values[i] = node_output(builder->parameters.items[i], 0);
  }
  return values;
}

static Status finish_taped_forward(Arena *scratch, Entry *entry, const Derivative *plain) {
  Builder *builder = &entry->forward;
  int result_count = entry->source->result_count;
  Value *results = builder_new_values(builder, result_count + 1);
  Value *components = builder_new_values(builder, plain->residuals.count + 1);
  Values parameters = {declared_parameters(builder), builder->parameters.count};
  Value *outputs =
      parameters.items ? build_inline(builder, plain->forward, parameters, scratch) : NULL;
  if (!outputs) {
    return builder_take_status(builder);
  }
  int count = 0;
  for (int i = 0; i < plain->residuals.count; i++) {
    const Residual *residual = &plain->residuals.items[i];
    const Value *from = residual->kind == RESIDUAL_SAVED ? outputs : parameters.items;
    if (is_on_tape(residual)) {
      components[count++] = build_cast(builder, from[residual->index], dtype_on_tape(residual));
    }
  }
  memcpy(results, outputs, sizeof *results * result_count);
  results[result_count] = build(builder, count > 0 ? OP_OptionalFromValue : OP_OptionalNone,
                                (Values){components, count}, NO_ATTRS);
  return builder_finish(builder, (Values){results, result_count + 1}, &entry->derivative.forward);
}

static Node *unpack_tape(Builder *builder, Arena *scratch, const Derivative *plain, Value tape) {
  DType *dtypes;
  Shape *shapes;
  if (!builder_check(builder, ARENA_NEW(scratch, &dtypes, plain->residuals.count)) ||
      !builder_check(builder, ARENA_NEW(scratch, &shapes, plain->residuals.count))) {
    return NULL;
  }
  int count = 0;
  for (int i = 0; i < plain->residuals.count; i++) {
    const Residual *residual = &plain->residuals.items[i];
    if (is_on_tape(residual)) {
      dtypes[count] = dtype_on_tape(residual);
      shapes[count++] = residual->type.shape;
    }
  }
  return count > 0 ? build_optional_value(builder, tape, dtypes, shapes, count) : NULL;
}

static Status finish_taped_backward(Arena *scratch, Entry *entry, const Derivative *plain) {
  Builder *builder = &entry->backward;
  const Derivative *taped = &entry->derivative;
  int incoming = builder->parameters.count - taped->residuals.count;
  Value *parameters = declared_parameters(builder);
  Value *operands = builder_new_values(builder, plain->backward->parameter_count);
  Value *handles = builder_new_values(builder, entry->source->parameter_count);
  if (!handles) {
    return builder_take_status(builder);
  }
  memcpy(operands, parameters, sizeof *operands * incoming);
  for (int i = 0; i < taped->residuals.count - 1; i++) {
    handles[taped->residuals.items[i].index] = parameters[incoming + i];
  }
  Node *components =
      unpack_tape(builder, scratch, plain, parameters[builder->parameters.count - 1]);
  for (int i = 0, next = 0; i < plain->residuals.count; i++) {
    const Residual *residual = &plain->residuals.items[i];
    operands[incoming + i] =
        is_on_tape(residual)
            ? build_cast(builder, node_output(components, next++), residual->type.dtype)
            : handles[residual->index];
  }
  Value *results = build_inline(builder, plain->backward,
                                (Values){operands, plain->backward->parameter_count}, scratch);
  return builder_finish(builder, (Values){results, results ? plain->backward->result_count : 0},
                        &entry->derivative.backward);
}

static Status complete_entry(Differentiation *differentiation, Entry *entry) {
  Joint joint;
  Derivative plain;
  TRY(build_joint(differentiation, entry, &joint));
  TRY(split_joint(differentiation->scratch, &joint, &plain));
  entry->is_complete = true;
  if (!entry->is_taped) {
    entry->derivative = plain;
    return STATUS_OK;
  }
  TRY(finish_taped_forward(differentiation->scratch, entry, &plain));
  return finish_taped_backward(differentiation->scratch, entry, &plain);
}

static Status make_key(Arena *scratch, const Function *function, Plan plan, Bytes *out_key) {
  size_t parameters = (size_t)function->parameter_count;
  size_t size = sizeof function->id + parameters + (size_t)function->result_count;
  char *key;
  TRY(ARENA_NEW(scratch, &key, size));
  memcpy(key, &function->id, sizeof function->id);
  memcpy(key + sizeof function->id, plan.parameters, parameters);
  memcpy(key + sizeof function->id + parameters, plan.seeded, (size_t)function->result_count);
  *out_key = (Bytes){key, size};
  return STATUS_OK;
}

static Status find_entry(Differentiation *differentiation, const Function *function, Plan plan,
                         Entry **out_entry) {
  Bytes key;
  TRY(make_key(differentiation->scratch, function, plan, &key));
  Entry *entry = *out_entry = table_get(&differentiation->derivatives, key);
  if (entry) {
    return entry->is_complete || entry->is_taped ? STATUS_OK
                                                 : declare_taped(differentiation, entry);
  }
  TRY(differentiation_descend(differentiation, function));
  TRY(ARENA_NEW(differentiation->scratch, out_entry, 1));
  entry = *out_entry;
  entry->source = function;
  entry->plan = plan;
  TRY(table_set(differentiation->scratch, &differentiation->derivatives, key, entry));
  Status status = complete_entry(differentiation, entry);
  differentiation->depth--;
  return status;
}

const Derivative *derive(Differentiation *differentiation, Builder *caller,
                         const Function *function, Plan plan) {
  Entry *entry;
  if (builder_failed(caller) ||
      !builder_check(caller, find_entry(differentiation, function, plan, &entry))) {
    return NULL;
  }
  return &entry->derivative;
}
