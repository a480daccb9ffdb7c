/* Gradients and tangents. Each is one node, which compiling or writing expands. */
#include "api/builder/graph_builder.h"
#include "functions/graph/request_node.h"

static Status describe_operands(GraphBuilder *builder, Handles values, HandleArray *inputs,
                                RequestOperands *out_operands) {
  TRY(require_tensors(builder, values));
  RequestOperand *operands;
  TRY(ARENA_NEW(&builder->arena, &operands, values.count));
  for (int i = 0; i < values.count; i++) {
    const Type *held = variable_type(builder, values.items[i]);
    DType dtype = handle_type(builder, values.items[i])->dtype;
    operands[i] = (RequestOperand){slot_of(builder, values.items[i])->made->name, dtype,
                                   held ? held->dtype : dtype};
    TRY(ARRAY_PUSH(&builder->arena, inputs, values.items[i]));
  }
  *out_operands = (RequestOperands){operands, values.count};
  return STATUS_OK;
}

/* Notes how many scopes out each of `wrt` belongs, for autodiff/closures.c. A function may be
 * called from any depth, so the top level is as far as can be. */
static Status annotate_reaches(GraphBuilder *builder, Handles wrt, Attrs *attrs) {
  int64_t *reaches;
  Attr *items;
  TRY(ARENA_NEW(&builder->arena, &reaches, wrt.count));
  TRY(ARENA_NEW(&builder->arena, &items, attrs->count + 1));
  for (int i = 0; i < wrt.count; i++) {
    const Scope *home = slot_of(builder, wrt.items[i])->made->scope;
    for (const Scope *scope = builder->scope; scope && scope != home; scope = scope->parent) {
      reaches[i] = home->kind == SCOPE_TOP ? INT32_MAX : reaches[i] + 1;
    }
  }
  memcpy(items, attrs->items, sizeof *items * attrs->count);
  items[attrs->count] = attr_ints("_reaches", reaches, wrt.count);
  *attrs = (Attrs){items, attrs->count + 1};
  return STATUS_OK;
}

static Status add_request(GraphBuilder *builder, RequestNode node, Handles of, Handles wrt,
                          Handles seeds, whorl_value *out_first) {
  HandleArray inputs = {0};
  TRY(describe_operands(builder, of, &inputs, &node.of));
  TRY(describe_operands(builder, wrt, &inputs, &node.wrt));
  TRY(describe_operands(builder, seeds, &inputs, &node.seeds));
  NodePlan plan = {.op = op_name(node.op), .inputs = HANDLES_OF(inputs)};
  TRY(request_node_attrs(&node, &builder->arena, &plan.attrs));
  TRY(annotate_reaches(builder, wrt, &plan.attrs));
  return add_node(builder, &plan, out_first);
}

/* `node` has its op and its options. */
static void request(whorl_graph *graph, RequestNode node, Handles of, Handles wrt, Handles seeds,
                    whorl_value *out_values, int output_count) {
  of = tensors_of(graph, of);
  seeds = tensors_of(graph, seeds);
  GraphBuilder *builder = builder_of(graph);
  whorl_value first = 0;
  if (builder) {
    graph_builder_check(graph, add_request(builder, node, of, wrt, seeds, &first));
  }
  /* Each gets a node of its own, whose name outlives the expansion of the request. */
  for (int i = 0; out_values && i < output_count; i++) {
    out_values[i] = first ? whorl_name(graph, first + i, NULL) : 0;
  }
}

void whorl_gradients(whorl_graph *graph, const whorl_value *of, const whorl_value *seeds,
                     int32_t of_count, const whorl_value *wrt, int32_t wrt_count, int32_t remat,
                     whorl_value *out_gradients) {
  request(graph, (RequestNode){OP_Gradient, .options = ATTRS(attr_int("remat", remat))},
          (Handles){of, of_count}, (Handles){wrt, wrt_count},
          (Handles){seeds, seeds ? of_count : 0}, out_gradients, wrt_count);
}

void whorl_checkpointed_gradients(whorl_graph *graph, const whorl_value *of,
                                  const whorl_value *seeds, int32_t of_count,
                                  const whorl_value *wrt, int32_t wrt_count, int32_t checkpoints,
                                  whorl_value *out_gradients) {
  request(graph, (RequestNode){OP_Gradient, .options = ATTRS(attr_int("checkpoints", checkpoints))},
          (Handles){of, of_count}, (Handles){wrt, wrt_count},
          (Handles){seeds, seeds ? of_count : 0}, out_gradients, wrt_count);
}

whorl_value whorl_gradient(whorl_graph *graph, whorl_value of, whorl_value wrt) {
  whorl_value gradient;
  whorl_gradients(graph, &of, NULL, 1, &wrt, 1, 0, &gradient);
  return gradient;
}

void whorl_tangents(whorl_graph *graph, const whorl_value *of, int32_t of_count,
                    const whorl_value *wrt, const whorl_value *tangents, int32_t wrt_count,
                    whorl_value *out_tangents) {
  request(graph, (RequestNode){OP_Tangent}, (Handles){of, of_count}, (Handles){wrt, wrt_count},
          (Handles){tangents, wrt_count}, out_tangents, of_count);
}

whorl_value whorl_tangent(whorl_graph *graph, whorl_value of, whorl_value wrt,
                          whorl_value tangent) {
  whorl_value result;
  whorl_tangents(graph, &of, 1, &wrt, &tangent, 1, &result);
  return result;
}

void whorl_vmaps(whorl_graph *graph, const whorl_value *of, int32_t of_count,
                 const whorl_value *over, const whorl_value *batches, int32_t over_count,
                 whorl_value *out_batches) {
  request(graph, (RequestNode){OP_Batch}, (Handles){of, of_count}, (Handles){over, over_count},
          (Handles){batches, over_count}, out_batches, of_count);
}

whorl_value whorl_vmap(whorl_graph *graph, whorl_value of, whorl_value over, whorl_value batch) {
  whorl_value result;
  whorl_vmaps(graph, &of, 1, &over, &batch, 1, &result);
  return result;
}

void whorl_jacobians(whorl_graph *graph, const whorl_value *of, int32_t of_count,
                     const whorl_value *wrt, int32_t wrt_count, int32_t mode,
                     whorl_value *out_blocks) {
  int count = 0;
  bool fits = of_count > 0 && wrt_count > 0 && !__builtin_mul_overflow(of_count, wrt_count, &count);
  request(graph, (RequestNode){OP_Jacobian, .options = ATTRS(jacobian_mode(mode))},
          (Handles){of, of_count}, (Handles){wrt, wrt_count}, (Handles){0}, out_blocks,
          fits ? count : 0);
}

whorl_value whorl_jacobian(whorl_graph *graph, whorl_value of, whorl_value wrt, int32_t mode) {
  whorl_value block;
  whorl_jacobians(graph, &of, 1, &wrt, 1, mode, &block);
  return block;
}

whorl_value whorl_hessian(whorl_graph *graph, whorl_value of, whorl_value wrt) {
  return whorl_jacobian(graph, whorl_gradient(graph, of, wrt), wrt, WHORL_MODE_CHEAPER);
}
