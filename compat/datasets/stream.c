/* What the code of every kind of dataset is built with. */
#include "compat/datasets/dataset.h"

static void declare_letter(Flow *flow, const Dataset *dataset, char letter) {
  static const char letters[] = "biltvL";
  static const DType dtypes[] = {DTYPE_BOOL,   DTYPE_INT32,   DTYPE_INT64,
                                 DTYPE_STRING, DTYPE_VARIANT, DTYPE_VARIANT};
  const Attr *scanned = letter == 'S' ? attrs_find(dataset->node->attrs, "Tstate") : NULL;
  int count = scanned ? scanned->count : letter == 'L' ? dataset->components.count : 1;
  for (int i = 0; i < count; i++) {
    flow_declare_row(flow,
                     scanned ? &scanned->dtypes[i] : &dtypes[strchr(letters, letter) - letters], 1);
  }
}

void dataset_declare(Flow *flow, Dataset *dataset) {
  int first = flow->count;
  for (const char *letter = dataset->kind->state; *letter; letter++) {
    declare_letter(flow, dataset, *letter);
  }
  for (int i = 0; i < dataset->parts.count; i++) {
    dataset_declare(flow, dataset->parts.items[i]);
  }
  dataset->state = &flow->variables[first];
  dataset->state_count = flow->count - first;
}

/* Has what is built blamed on `node`. Returns the origin to restore. */
static const Origin *speak_for(Flow *flow, const Node *node) {
  const Origin *previous = flow->builder->origin;
  flow->builder->origin = node->origin;
  return previous;
}

void dataset_start(Flow *flow, Dataset *dataset) {
  for (int i = 0; i < dataset->input_count; i++) {
    dataset_start(flow, dataset->parts.items[i]);
  }
  if (dataset->kind->start && !builder_failed(flow->builder)) {
    const Origin *outer = speak_for(flow, dataset->node);
    dataset->kind->start(flow, dataset);
    flow->builder->origin = outer;
  }
}

Value dataset_alive(Flow *flow, Dataset *dataset) {
  if (builder_failed(flow->builder)) {
    return NO_VALUE; /* There may have been no room for its state. */
  }
  return dataset->kind->alive ? dataset->kind->alive(flow, dataset)
                              : dataset_alive(flow, dataset->parts.items[0]);
}

void dataset_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  if (builder_failed(flow->builder)) {
    return;
  }
  const Origin *outer = speak_for(flow, dataset->node);
  const DatasetKind *kind = dataset->kind;
  if (kind->step) {
    kind->step(flow, dataset, sink);
  } else {
    dataset_step(flow, dataset->parts.items[0],
                 kind->receive ? &(Sink){kind->receive, dataset, sink} : sink);
  }
  flow->builder->origin = outer;
}

void sink_give(Flow *flow, const Sink *sink, const Value *element) {
  if (!builder_failed(flow->builder)) {
    const Origin *outer = speak_for(flow, sink->end ? sink->end : sink->dataset->node);
    sink->receive(flow, sink, element);
    flow->builder->origin = outer;
  }
}

static void keep_element(Flow *flow, const Sink *sink, const Value *element) {
  flow_add(flow, &sink->variables[0], 1);
  memcpy(sink->variables + 1, element, (size_t)sink->dataset->components.count * sizeof *element);
}

Sink sink_that_keeps(Flow *flow, Dataset *dataset) {
  Value *count = flow_declare(flow, build_int64(flow->builder, 0));
  flow_declare_row(flow, dataset->components.items, dataset->components.count);
  return (Sink){keep_element, dataset, .variables = count};
}

void dataset_pull(Flow *flow, Dataset *dataset, const Sink *sink, Value wanted) {
  FlowLoop loop;
  flow_while(flow, &loop);
  Value lacks = flow_binary(flow, OP_Less, sink->variables[0], wanted);
  flow_do(flow, &loop, flow_binary(flow, OP_LogicalAnd, lacks, dataset_alive(flow, dataset)));
  dataset_step(flow, dataset, sink);
  flow_end_while(flow, &loop);
}

void sink_give_kept(Flow *flow, const Sink *sink, const Sink *kept) {
  FlowBranch branch;
  flow_if(flow, &branch, flow_with(flow, OP_Greater, kept->variables[0], 0));
  sink_give(flow, sink, kept->variables + 1);
  flow_end_if(flow, &branch);
}

Value dataset_scalar(Flow *flow, const Dataset *dataset, int index) {
  return build_checked_shape(flow->builder, dataset->arguments[index], &SHAPE_SCALAR);
}

Node *call_function(Flow *flow, Lowerer *lowerer, const Node *node, const Values rows[3]) {
  Builder *builder = flow->builder;
  Value *operands = builder_new_values(builder, rows[0].count + rows[1].count + rows[2].count);
  if (!operands || !builder_check(builder, lower_function(lowerer, node->callees[0]))) {
    return NULL;
  }
  int count = 0;
  for (int row = 0; row < 3; row++) {
    for (int i = 0; i < rows[row].count; i++) {
      operands[count++] = rows[row].items[i];
    }
  }
  return build_control(builder, OP_StatefulPartitionedCall, (Values){operands, count},
                       node->callees, 1);
}

void take_results(Flow *flow, const Node *call, int first, const DType *dtypes, int count,
                  Value *values) {
  for (int i = 0; call && i < count; i++) {
    if (first + i >= call->output_count || call->types[first + i].dtype != dtypes[i]) {
      Status status = status_invalid("function '%s' must give %s as result %d",
                                     call->callees[0]->name, dtype_name(dtypes[i]), first + i);
      builder_check(flow->builder, node_blame(status, call));
      return;
    }
    values[i] = node_output(call, first + i);
  }
}

Node *dataset_call(Flow *flow, const Dataset *dataset, Values state, const Value *element) {
  Values components = {element, dataset->parts.items[0]->components.count};
  Values captured = {dataset->arguments + state.count,
                     attrs_find(dataset->node->attrs, "Targuments")->count};
  return call_function(flow, dataset->lowerer, dataset->node,
                       (Values[]){state, components, captured});
}
