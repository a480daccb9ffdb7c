/* A loop carries every variable, and the optimiser drops those that it does not change or need. */
#include "compat/datasets/flow.h"

Value *flow_declare_row(Flow *flow, const DType *dtypes, int count) {
  if (count > MOST_VARIABLES - flow->count) {
    builder_check(flow->builder,
                  status_error(CODE_RESOURCE_EXHAUSTED,
                               "its dataset needs more than %d loop variables", MOST_VARIABLES));
    return flow->variables;
  }
  Value *row = &flow->variables[flow->count];
  flow->count += count;
  for (int i = 0; i < count; i++) {
    row[i] = build(flow->builder, OP_Absent, NO_VALUES, ATTRS(attr_type("dtype", dtypes[i])));
  }
  return row;
}

Value *flow_declare(Flow *flow, Value initial) {
  Value *variable = flow_declare_row(flow, &value_type(initial)->dtype, 1);
  *variable = initial;
  return variable;
}

static Values save(Flow *flow, int count) {
  Value *copy = NULL;
  Status status = ARENA_COPY(flow->scratch, &copy, flow->variables, count);
  return builder_check(flow->builder, status) ? (Values){copy, count} : (Values){flow->variables};
}

static void restore(Flow *flow, Builder *builder, Values saved) {
  flow->builder = builder;
  flow->count = builder_failed(builder) ? 0 : saved.count;
  for (int i = 0; i < flow->count; i++) {
    flow->variables[i] = saved.items[i];
  }
}

static void wait_for(Builder *builder, Node *node, Node *effect) {
  Node **controls;
  if (node && effect &&
      builder_check(builder, ARENA_COPY(&builder->library->arena, &controls, &effect, 1))) {
    node->controls = (Nodes){controls, 1};
  }
}

Node *chain_effects(Builder *builder) {
  Node *last = NULL;
  for (int id = 0; !builder_failed(builder) && id < builder->function->nodes.count; id++) {
    Node *node = builder->function->nodes.items[id];
    if (node_effects(node) != PURE) {
      wait_for(builder, node, last);
      last = node;
    }
  }
  return last;
}

Value build_after(Builder *builder, Value value, Node *effect) {
  Value after = effect ? build_unary(builder, OP_Identity, value) : value;
  wait_for(builder, after.node, effect);
  return after;
}

void flow_if(Flow *flow, FlowBranch *branch, Value predicate) {
  *branch = (FlowBranch){flow->builder, .predicate = predicate, .before = save(flow, flow->count)};
  builder_begin_inside(&branch->arms[0], branch->outer, "dataset_then");
  builder_begin_inside(&branch->arms[1], branch->outer, "dataset_else");
  flow->builder = &branch->arms[0];
}

void flow_else(Flow *flow, FlowBranch *branch) {
  branch->after_then = save(flow, branch->before.count);
  restore(flow, &branch->arms[1], branch->before);
}

void flow_end_if(Flow *flow, FlowBranch *branch) {
  if (!branch->after_then.items) {
    flow_else(flow, branch);
  }
  Values after[] = {branch->after_then, save(flow, branch->before.count)};
  restore(flow, branch->outer, branch->before);
  ARRAY_OF(int) changed = {0};
  for (int i = 0; i < flow->count; i++) {
    if (!value_equal(after[0].items[i], after[1].items[i])) {
      builder_check(flow->builder, ARRAY_PUSH(flow->scratch, &changed, i));
    }
  }
  Value *results = builder_new_values(flow->builder, changed.count);
  for (int arm = 0; results && arm < 2; arm++) {
    for (int i = 0; i < changed.count; i++) {
      results[i] = after[arm].items[changed.items[i]];
    }
    chain_effects(&branch->arms[arm]);
    builder_return(&branch->arms[arm], (Values){results, changed.count});
  }
  const Node *node = build_branch(flow->builder, OP_If, branch->predicate, branch->arms, 2);
  for (int i = 0; i < changed.count; i++) {
    flow->variables[changed.items[i]] = node_output(node, i);
  }
}

void flow_while(Flow *flow, FlowLoop *loop) {
  LoopBuilder *parts = &loop->loop;
  bool is_sound =
      loop_begin(parts, flow->builder, "dataset_condition", "dataset_body", flow->count);
  for (int i = 0; is_sound && i < flow->count; i++) {
    Type type = type_unknown_shape(value_dtype(flow->variables[i]));
    loop_carry(parts, flow->variables[i], &type);
  }
  restore(flow, &parts->condition, (Values){parts->tested, parts->count});
}

void flow_do(Flow *flow, FlowLoop *loop, Value proceeds) {
  loop->proceeds = proceeds;
  restore(flow, &loop->loop.body, (Values){loop->loop.state, loop->loop.count});
}

void flow_end_while(Flow *flow, FlowLoop *loop) {
  LoopBuilder *parts = &loop->loop;
  Node *effect = chain_effects(&parts->body);
  for (int i = 0; i < parts->count; i++) {
    bool changes = !value_equal(flow->variables[i], parts->state[i]);
    parts->next[i] = build_after(&parts->body, flow->variables[i], changes ? effect : NULL);
  }
  const Node *node = loop_end(parts, loop->proceeds);
  restore(flow, parts->outer, (Values){parts->initial, parts->count});
  for (int i = 0; i < flow->count; i++) {
    if (!value_equal(parts->next[i], parts->state[i])) {
      flow->variables[i] = node_output(node, i);
    }
  }
}

Value flow_bool(Flow *flow, bool value) {
  return build_scalar(flow->builder, DTYPE_BOOL, value);
}

Value flow_with(Flow *flow, Op op, Value x, double number) {
  return build_with_number(flow->builder, op, x, number);
}

Value flow_binary(Flow *flow, Op op, Value x, Value y) {
  return build_binary(flow->builder, op, x, y);
}

Value flow_not(Flow *flow, Value x) {
  return build_unary(flow->builder, OP_LogicalNot, x);
}

void flow_add(Flow *flow, Value *variable, int amount) {
  *variable = flow_with(flow, OP_AddV2, *variable, amount);
}

void flow_require(Flow *flow, Value holds, const char *message) {
  build_node(flow->builder, OP_Assert, VALUES(holds, build_string(flow->builder, message)),
             NO_ATTRS);
}
