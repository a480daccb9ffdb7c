#include "lowering/passes/inspect.h"

#include "functions/build/rewriter.h"
#include "functions/graph/graph.h"

/* Builds what looks at a node that has just been copied. */
typedef void Inspector(Builder *builder, Node *node, void *context);

static Status inspect_nodes(Arena *scratch, Function *function, Inspector *inspect, void *context) {
  Builder builder;
  Rewriter rewriter;
  if (!rewriter_begin_version(&rewriter, &builder, function, scratch)) {
    return builder_take_status(&builder);
  }
  for (int id = 0; id < function->nodes.count && !builder_failed(&builder); id++) {
    const Node *old = function->nodes.items[id];
    Node *node = id < function->parameter_count
                     ? rewriter_get(&rewriter, function_parameter(function, id)).node
                     : rewriter_clone(&rewriter, old);
    builder.origin = old->origin;
    builder.controls = (Nodes){0};
    if (node) {
      inspect(&builder, node, context);
    }
  }
  Function *version;
  TRY(rewriter_finish(&rewriter, &version));
  function_transplant(function, version);
  return STATUS_OK;
}

static void build_effect(Builder *builder, Op op, Values inputs, Attrs attrs) {
  Node *node = build_node(builder, op, inputs, attrs);
  if (node) {
    node->pinned = true;
  }
}

typedef struct {
  const char *name;
  bool is_found;
  bool skips_parameters;
} Watch;

static void watch_node(Builder *builder, Node *node, void *context) {
  Watch *watch = context;
  TensorName name = tensor_name_parse(watch->name);
  if (!builder->origin->name || !bytes_equal_string(name.node, builder->origin->name) ||
      name.index >= node->output_count || (node->op == OP_Parameter && watch->skips_parameters)) {
    return;
  }
  watch->is_found = true;
  build_effect(builder, OP_Watch, VALUES(node_output(node, name.index)),
               ATTRS(attr_string("name", watch->name)));
}

static bool is_loop_body(FunctionArray functions, const Function *function) {
  for (int i = 0; i < functions.count; i++) {
    for (int id = 0; id < functions.items[i]->nodes.count; id++) {
      const Node *node = functions.items[i]->nodes.items[id];
      if (node->op == OP_While && node->callees[1] == function) {
        return true;
      }
    }
  }
  return false;
}

static bool has_parameter(const Function *function, const char *name) {
  for (int i = 0; i < function->parameter_count; i++) {
    const char *own = function->nodes.items[i]->origin->name;
    if (own && bytes_equal_string(tensor_name_parse(name).node, own)) {
      return true;
    }
  }
  return false;
}

Status add_watches(Pipeline *pipeline) {
  const Probes *probes = pipeline->probes;
  for (int i = 0; i < probes->watched_count; i++) {
    Watch watch = {probes->watched[i]};
    FunctionArray functions = {0};
    TRY(function_closure(&pipeline->scratch, pipeline->root, &functions));
    for (int k = 0; k < functions.count; k++) {
      /* A loop's variable is a parameter of its condition too, and of each arm that uses it. */
      Function *function = functions.items[k];
      watch.skips_parameters =
          function != pipeline->root &&
          !(has_parameter(function, watch.name) && is_loop_body(functions, function));
      TRY(inspect_nodes(&pipeline->scratch, function, watch_node, &watch));
    }
    if (!watch.is_found) {
      return status_invalid("'%s' cannot be watched, since the step computes no value of that name",
                            watch.name);
    }
  }
  return STATUS_OK;
}

static bool is_inexact(DType dtype) {
  return dtype_is_floating(dtype) || dtype_is_complex(dtype);
}

/* A NaN that comes out of a constant, a list, a variable or a callee was not made there. */
static void check_node(Builder *builder, Node *node, void *context) {
  (void)context;
  bool computes = false;
  bool gives_numbers = false;
  for (int i = 0; i < node->input_count; i++) {
    DType dtype = value_dtype(node->inputs[i]);
    if (dtype_is_boxed(dtype)) {
      return;
    }
    computes |= is_inexact(dtype);
  }
  for (int i = 0; i < node->output_count; i++) {
    gives_numbers |= is_inexact(node->types[i].dtype);
  }
  int count = node->input_count + node->output_count;
  Value *values = computes && gives_numbers && node->callee_count == 0
                      ? builder_new_values(builder, count)
                      : NULL;
  for (int i = 0; values && i < count; i++) {
    values[i] = i < node->input_count ? node->inputs[i] : node_output(node, i - node->input_count);
  }
  if (values) {
    build_effect(
        builder, OP_CheckFinite, (Values){values, count},
        ATTRS(attr_string("op", op_name(node->op)), attr_int("inputs", node->input_count)));
  }
}

Status add_numeric_checks(Pipeline *pipeline, Function *function) {
  return inspect_nodes(&pipeline->scratch, function, check_node, NULL);
}
