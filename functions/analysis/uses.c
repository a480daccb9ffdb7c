#include "functions/analysis/uses.h"

static void count_uses(Uses *table, const int *first_output, Values used, const Node *user,
                       int position) {
  for (const Value *value = used.items; value < used.items + used.count; value++) {
    int id = value->node->id;
    Uses *uses = &table[first_output ? first_output[id] + value->index : id];
    *uses = (Uses){uses->count + 1, uses->until == position ? uses->count_by_last + 1 : 1, position,
                   uses->first ? uses->first : user, user};
  }
}

Status function_value_uses(Arena *arena, const Function *function, const int *first_output,
                           Uses **out_uses) {
  int count = function->nodes.count;
  TRY(ARENA_NEW(arena, out_uses, first_output ? first_output[count] : count));
  for (int id = 0; id < count; id++) {
    const Node *node = function->nodes.items[id];
    count_uses(*out_uses, first_output, node_inputs(node), node, id);
  }
  Values results = {function->results, function->result_count};
  count_uses(*out_uses, first_output, results, NULL, count);
  return STATUS_OK;
}

Status function_uses(Arena *arena, const Function *function, Uses **out_uses) {
  return function_value_uses(arena, function, NULL, out_uses);
}
