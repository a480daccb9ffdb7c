/* Works out where each tensor of a checkpoint goes.
 *
 * TensorFlow 2's keys have nothing to do with its variables' names; only the restore op relates the
 * two. One sweep over that op's IR, into each call, follows constants, handles and restored tensors
 * from where they arise to the assignments. */
#include "api/session/checkpoint_map.h"

#include "compat/import.h"

enum {
  /* A Saver makes one call, or one for each device. These only keep a strange graph cheap. */
  MOST_CALL_DEPTH = 8,
  MOST_CALLS = 1024,
};

/* What is known of a value. */
typedef struct {
  const Node *source; /* The node that made it, behind copies and calls; NULL for the prefix. */
  Binding *binding;   /* For a restored tensor. */
} Trace;

typedef struct {
  CheckpointMap *bindings;
  Arena *arena;
  int calls;
} Sweep;

/* A variable's name in a session; see executor/objects/variable.h. */
static Status variable_name(Arena *arena, Attrs attrs, const char *node, const char **out_name) {
  const char *parts[] = {"container", "shared_name"};
  for (int i = 0; i < COUNT_OF(parts); i++) {
    const Attr *attr = attrs_find(attrs, parts[i]);
    parts[i] = attr && attr->kind == ATTR_STRING && !attr->is_list ? attr->string.data : "";
  }
  return arena_format(arena, out_name, "%s%s%s", parts[0], *parts[0] ? "/" : "",
                      *parts[1] ? parts[1] : node);
}

static Shape declared_shape(Attrs attrs) {
  const Attr *attr = attrs_find(attrs, "shape");
  return attr && attr->kind == ATTR_SHAPE && !attr->is_list ? *attr->shape : SHAPE_UNKNOWN;
}

static Status add_binding(CheckpointMap *bindings, Binding binding, Binding **out_binding) {
  Arena *arena = &bindings->library->arena;
  TRY(ARENA_COPY(arena, out_binding, &binding, 1));
  return ARRAY_PUSH(arena, &bindings->all, *out_binding);
}

/* The constant's strings, if there is one for each of the node's outputs. */
static const Tensor *strings_for(const Node *node, Trace trace) {
  const Tensor *tensor = trace.source ? value_constant(node_output(trace.source, 0)) : NULL;
  return tensor && tensor->dtype == DTYPE_STRING && tensor->count == node->output_count ? tensor
                                                                                        : NULL;
}

static Status sweep_restore(Sweep *sweep, const Node *node, const Trace *inputs, Trace *outputs) {
  const Tensor *keys = strings_for(node, inputs[1]);
  const Tensor *slices = node->op == OP_Restore ? NULL : strings_for(node, inputs[2]);
  if (inputs[0].source || !keys || (node->op != OP_Restore && !slices)) {
    sweep->bindings->are_everything = false;
    return STATUS_OK;
  }
  sweep->bindings->format = node->op == OP_RestoreV2 ? CHECKPOINT_BUNDLE : CHECKPOINT_V1;
  for (int i = 0; i < node->output_count; i++) {
    Binding binding = {.key = string_bytes(tensor_object(keys, i)).data,
                       .slice = string_bytes(slices ? tensor_object(slices, i) : NULL),
                       .dtype = node->types[i].dtype,
                       .shape = SHAPE_UNKNOWN};
    TRY(add_binding(sweep->bindings, binding, &outputs[i].binding));
  }
  return STATUS_OK;
}

static Status bind_variable(Sweep *sweep, Binding *binding, const Node *handle) {
  if (binding->kind == BOUND_TO_VARIABLE) {
    TRY(add_binding(sweep->bindings, *binding, &binding));
  }
  binding->kind = BOUND_TO_VARIABLE;
  binding->shape = declared_shape(handle->attrs);
  return variable_name(sweep->arena, handle->attrs, handle->origin->name, &binding->variable);
}

/* Notes what a node that is no mere copy does with restored tensors. */
static Status sweep_use(Sweep *sweep, const Node *node, const Trace *inputs) {
  const Node *handle = node->input_count > 0 ? inputs[0].source : NULL;
  if (node->op == OP_AssignVariableOp && handle && handle->op == OP_VarHandleOp &&
      inputs[1].binding) {
    return bind_variable(sweep, inputs[1].binding, handle);
  }
  /* Whatever else is done to a restored tensor is lost unless some effect keeps it. */
  sweep->bindings->are_everything &= !(node_effects(node) & LASTING_EFFECTS);
  bool fills_table = node->op == OP_LookupTableImportV2 && handle && handle->input_count == 0;
  for (int i = 0; i < node->input_count; i++) {
    Binding *binding = inputs[i].binding;
    if (binding && fills_table && binding->kind != BOUND_TO_VARIABLE) {
      binding->kind = i == 1 ? BOUND_TO_TABLE_KEYS : BOUND_TO_TABLE_VALUES;
      binding->table = handle;
    } else if (binding && binding->kind == BOUND_TO_NOTHING) {
      binding->kind = BOUND_TO_OTHER;
    }
  }
  return STATUS_OK;
}

static Status sweep_function(Sweep *sweep, const Function *function, const Trace *operands,
                             Trace *results, int depth);

static Status sweep_node(Sweep *sweep, const Node *node, const Trace *inputs, Trace *outputs,
                         int depth) {
  switch (node->op) {
  case OP_Identity:
  case OP_IdentityN:
  case OP_EnsureShape:
    memcpy(outputs, inputs, (size_t)node->output_count * sizeof *outputs);
    return STATUS_OK;
  case OP_Restore:
  case OP_RestoreSlice:
  case OP_RestoreV2:
    return sweep_restore(sweep, node, inputs, outputs);
  case OP_StatefulPartitionedCall:
    if (depth < MOST_CALL_DEPTH && sweep->calls++ < MOST_CALLS) {
      return sweep_function(sweep, node->callees[0], inputs, outputs, depth + 1);
    }
    return sweep_use(sweep, node, inputs);
  default:
    return sweep_use(sweep, node, inputs);
  }
}

static Status sweep_function(Sweep *sweep, const Function *function, const Trace *operands,
                             Trace *results, int depth) {
  Trace **traces = NULL;
  TRY(ARENA_NEW(sweep->arena, &traces, (size_t)function->nodes.count));
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    Trace *inputs = NULL;
    TRY(ARENA_NEW(sweep->arena, &inputs, (size_t)node->input_count + (size_t)node->output_count));
    Trace *outputs = traces[id] = inputs + node->input_count;
    for (int i = 0; i < node->input_count; i++) {
      inputs[i] = traces[node->inputs[i].node->id][node->inputs[i].index];
    }
    for (int i = 0; i < node->output_count; i++) {
      outputs[i] = id < function->parameter_count ? operands[id] : (Trace){.source = node};
    }
    TRY(sweep_node(sweep, node, inputs, outputs, depth));
  }
  for (int i = 0; results && i < function->result_count; i++) {
    results[i] = traces[function->results[i].node->id][function->results[i].index];
  }
  return STATUS_OK;
}

Status checkpoint_map_of_restore_op(const Model *model, CheckpointMap *bindings) {
  TRY(library_create(&bindings->library));
  Feed prefix = {model->restore_feed, type_scalar(DTYPE_STRING)};
  Request request = {
      .feeds = &prefix, .feed_count = 1, .targets = &model->restore_op, .target_count = 1};
  Function *root = NULL;
  TRY(import_request(model->graph, &request, bindings->library, &root));
  bindings->are_everything = true;
  Sweep sweep = {bindings, &bindings->library->arena};
  return sweep_function(&sweep, root, &(Trace){0}, NULL, 0);
}

static bool is_variable(const GraphNode *node) {
  const Attr *dtype = attrs_find(node->attrs, "dtype");
  return dtype && dtype->kind == ATTR_TYPE && !dtype->is_list &&
         (strcmp(node->op, "VarHandleOp") == 0 || strcmp(node->op, "VariableV2") == 0 ||
          strcmp(node->op, "Variable") == 0);
}

static Status bind_by_name(CheckpointMap *bindings, const GraphNode *node,
                           const Checkpoint *checkpoint) {
  Binding binding = {.kind = BOUND_TO_VARIABLE,
                     .dtype = attrs_type(node->attrs, "dtype"),
                     .shape = declared_shape(node->attrs)};
  /* This op wrote an unknown shape as a scalar's. */
  if (binding.shape.rank == 0 && strcmp(node->op, "Variable") == 0) {
    binding.shape = SHAPE_UNKNOWN;
  }
  TRY(variable_name(&bindings->library->arena, node->attrs, node->name, &binding.variable));
  const StoredTensor *stored = checkpoint_find(checkpoint, bytes_of_string(binding.variable));
  stored = stored ? stored : checkpoint_find(checkpoint, bytes_of_string(node->name));
  if (!stored) {
    return STATUS_OK;
  }
  Binding *added = NULL;
  binding.key = stored->key;
  return add_binding(bindings, binding, &added);
}

Status checkpoint_map_by_name(const Graph *graph, const Checkpoint *checkpoint,
                              CheckpointMap *bindings) {
  TRY(library_create(&bindings->library));
  bindings->are_everything = true;
  const GraphNode *example = NULL;
  for (int i = 0; i < graph->body.nodes.count; i++) {
    const GraphNode *node = graph->body.nodes.items[i];
    if (is_variable(node)) {
      example = example ? example : node;
      TRY(bind_by_name(bindings, node, checkpoint));
    }
  }
  if (example && bindings->all.count == 0 && checkpoint_count(checkpoint) > 0) {
    return status_error(CODE_NOT_FOUND,
                        "the graph has no restore op, and the checkpoint has none of its variables "
                        "by name: one is called '%s', and a key is '%s'",
                        example->name, checkpoint_at(checkpoint, 0)->key);
  }
  return STATUS_OK;
}
