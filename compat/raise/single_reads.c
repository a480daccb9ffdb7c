/* Proves that a read of a TensorArray never takes a slot twice, as that of a map or an RNN does
 * not. The check of clear_after_read is an effect, which would tie the iterations of a loop
 * together. */
#include "compat/raise/raise.h"

static const Vertex *past_identities(Edge edge) {
  while (edge.vertex->op == OP_Identity) {
    edge = edge.vertex->inputs.items[0];
  }
  return edge.vertex;
}

/* The Merge of the loop variable that an edge delivers in the loop's body, or NULL. */
static const Vertex *variable_behind(Edge edge) {
  const Vertex *vertex = past_identities(edge);
  while (vertex->op == OP_Switch) {
    vertex = past_identities(vertex->inputs.items[0]);
  }
  return merge_is_variable(vertex, NULL, NULL) ? vertex : NULL;
}

/* The constant that an edge adds to another value or takes from it, or 0. */
static int64_t constant_step(Edge edge) {
  const Vertex *sum = past_identities(edge);
  if (sum->op != OP_Add && sum->op != OP_AddV2 && sum->op != OP_Sub) {
    return 0;
  }
  const Tensor *value = vertex_constant(past_identities(sum->inputs.items[1]));
  return value && value->count == 1 ? tensor_get_integer(value, 0) : 0;
}

/* The variable to which an edge adds a constant other than 0, or NULL. */
static const Vertex *stepped_variable(Edge edge) {
  return constant_step(edge) != 0 ? variable_behind(past_identities(edge)->inputs.items[0]) : NULL;
}

/* Whether it is a counter of its loop, or lies a constant away from one. */
static bool follows_counter(Edge index) {
  const Vertex *merge = variable_behind(index);
  merge = merge ? merge : stepped_variable(index);
  Edge next;
  return merge && merge_is_variable(merge, NULL, &next) &&
         stepped_variable(next.vertex->inputs.items[0]) == merge;
}

bool reads_each_slot_once(const Vertex *read) {
  const Frame *home = read->array->frame;
  bool has_indices = read->inputs.count == 3;
  if (op_modern(read->op) == OP_TensorArrayReadV3) {
    return read->frame == home ||
           (read->frame->outer == home && follows_counter(read->inputs.items[1]));
  }
  return read->frame == home &&
         (!has_indices || past_identities(read->inputs.items[1])->op == OP_Range);
}
