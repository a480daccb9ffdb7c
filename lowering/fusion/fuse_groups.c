/* Groups nodes in one forward sweep.
 *
 * Only nodes that cannot fail are grouped, and only they move, so effects and errors keep their
 * order. A group runs in the place of its latest member until something outside reads it; that
 * fixes its position. A later node may still join it if all that the node reads is ready by then.
 * Since every group stands after its inputs and before its readers, no cycle can form. */
#include "lowering/fusion/fuse_groups.h"

#include "functions/analysis/reductions.h"
#include "functions/ops/inference.h"
#include "lowering/fusion/views.h"

enum { MOST_OPERANDS = 3, MOST_READS = GROUP_MOST_MEMBERS * MOST_OPERANDS };

typedef struct {
  int steps;
  Value shape_source; /* If the shape is not known, the first value that is sure to share it. */
  int trial;          /* The last trial that the node was a member of. */
  int inner_uses;     /* Its uses by the members of that trial. */
} Notes;

typedef struct {
  Arena *arena;
  const FusionTarget *target;
  Group **groups; /* By node id, like `uses` and `notes`. */
  const Uses *uses;
  Notes *notes;
  int trial;
} Grouping;

static Value shape_source(const Grouping *grouping, Value value) {
  Value source = grouping->notes[value.node->id].shape_source;
  return source.node ? source : value;
}

/* Whether a known shape is sure to broadcast to `shape` without changing it. */
static bool fits_within(const Shape *small, const Shape *shape) {
  if (small->rank == 0) {
    return true;
  }
  bool fits = shape_count(small) > 0 && small->rank <= shape->rank;
  for (int back = 1; fits && back <= small->rank; back++) {
    fits = shape_dim(small, -back) == 1 || shape_dim(small, -back) == shape_dim(shape, -back);
  }
  return fits;
}

/* For an element-wise node of unknown shape: the value whose shape it has, if it cannot fail. */
static Value find_shape_source(const Grouping *grouping, const Node *node) {
  bool broadcasts = !op_has(node->op, KEEPS_SHAPE);
  Value model = NO_VALUE;
  for (int i = 0; i < node->input_count && !model.node; i++) {
    model = shape_is_known(value_shape(node->inputs[i])) ? NO_VALUE : node->inputs[i];
  }
  for (int i = 0; i < node->input_count && model.node; i++) {
    Value input = node->inputs[i];
    if (!value_equal(shape_source(grouping, input), shape_source(grouping, model)) &&
        !(broadcasts && fits_within(value_shape(input), value_shape(model)))) {
      return NO_VALUE;
    }
  }
  return model.node ? shape_source(grouping, model) : NO_VALUE;
}

ReducedAxes reduced_axes(const Node *reduction) {
  const Shape *shape = value_shape(reduction->inputs[0]);
  unsigned set = reduced_axis_set(reduction);
  if (set == 0 || !shape_is_known(shape)) {
    return (ReducedAxes){set != 0 && set == (1U << shape->rank) - 1, UNKNOWN, 1};
  }
  ReducedAxes axes = {1, 1, 1};
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t size = shape->dims[axis];
    if (!(set >> axis & 1)) {
      *(axes.size > 1 ? &axes.inner : &axes.outer) *= size;
    } else if (axes.inner == 1 || size == 1) {
      axes.size *= size;
    } else {
      return (ReducedAxes){0};
    }
  }
  return axes;
}

bool is_indexed_read(const Uses *uses, const Node *user, Value input) {
  enum { FEWEST_ELEMENTS = 4096 }; /* Fewer stay in the cache anyway. */
  const Node *gather = input.node;
  Integers axis;
  int64_t count = shape_count(value_shape(input));
  return gather->op == OP_GatherV2 && gather->proven && !gather->pinned &&
         uses[gather->id].count == uses[gather->id].count_by_last &&
         uses[gather->id].last == user && count >= FEWEST_ELEMENTS && count <= INT32_MAX &&
         (op_has(user->op, REDUCES) || count == shape_count(&user->types[0].shape)) &&
         shape_count(value_shape(gather->inputs[0])) > 0 &&
         shape_dim(value_shape(gather->inputs[0]), 0) <= INT32_MAX &&
         shape_count(value_shape(gather->inputs[1])) > 1 &&
         attrs_int(gather->attrs, "batch_dims") == 0 && value_integers(gather->inputs[2], &axis) &&
         axis.values[0] == 0;
}

/* Whether a group computes this value element by element. */
static bool is_swept(const Grouping *grouping, Value value) {
  return grouping->groups[value.node->id] && !op_has(value.node->op, REDUCES);
}

/* Also notes what grouping will need to know of the node. */
static bool is_fusible(Grouping *grouping, const Node *node) {
  Notes *notes = &grouping->notes[node->id];
  if (node->op == OP_Split) {
    notes->shape_source = node_output(node, 0);
  }
  if (node->problem || node->pinned || node->output_count != 1 || node->input_count == 0 ||
      node->input_count > MOST_OPERANDS || grouping->uses[node->id].count == 0) {
    return false;
  }
  const Shape *shape = &node->types[0].shape;
  if (op_has(node->op, REDUCES)) {
    bool closes = (is_swept(grouping, node->inputs[0]) ||
                   is_indexed_read(grouping->uses, node, node->inputs[0])) &&
                  reduced_axes(node).outer > 0;
    notes->steps = closes ? grouping->target->count_steps(node) : 0;
    return notes->steps > 0;
  }
  notes->steps = shape->rank == 0 ? 0 : grouping->target->count_steps(node);
  if (notes->steps == 0) {
    return false;
  }
  if (shape_is_known(shape)) {
    /* A sweep cannot be cancelled, and one that stores nothing would escape the limits on memory.
     */
    return node->proven && shape_count(shape) > 0 && shape_count(shape) <= INT32_MAX;
  }
  notes->shape_source = find_shape_source(grouping, node);
  return notes->shape_source.node != NULL;
}

/* Whether `node` can read its input, of which it takes each element, straight from a group. */
static bool shares_space(const Grouping *grouping, const Node *node, Value input) {
  if (!is_swept(grouping, input)) {
    return false;
  }
  const Shape *shape = &node->types[0].shape;
  if (op_has(node->op, REDUCES)) {
    return true;
  }
  return shape_is_known(shape) ? shape_count(shape) == shape_count(value_shape(input))
                               : !shape_is_known(value_shape(input));
}

static int position_of(const Grouping *grouping, Value value) {
  const Group *group = grouping->groups[value.node->id];
  if (group) {
    return group->position;
  }
  return value.node->op == OP_Const ? -1 : value.node->id;
}

static int note_read(Value *reads, int count, Value value) {
  for (int i = 0; i < count; i++) {
    if (value_equal(reads[i], value)) {
      return count;
    }
  }
  reads[count] = value;
  return count + 1;
}

static bool fits_target(Grouping *grouping, const Node *const *members, int count) {
  Value reads[MOST_READS];
  int read_count = 0;
  int steps = 0;
  grouping->trial++;
  for (int m = 0; m < count; m++) {
    const Node *member = members[m];
    for (int i = 0; i < (op_has(member->op, REDUCES) ? 1 : member->input_count); i++) {
      Notes *input = &grouping->notes[member->inputs[i].node->id];
      if (input->trial == grouping->trial) {
        input->inner_uses++;
      } else {
        read_count = note_read(reads, read_count, member->inputs[i]);
      }
    }
    Notes *notes = &grouping->notes[member->id];
    notes->trial = grouping->trial;
    notes->inner_uses = 0;
    steps += notes->steps;
  }
  int outputs = 0;
  for (int m = 0; m < count; m++) {
    const Notes *notes = &grouping->notes[members[m]->id];
    outputs += notes->inner_uses < grouping->uses[members[m]->id].count;
  }
  const FusionTarget *target = grouping->target;
  return steps <= target->most_steps && read_count <= target->most_inputs &&
         outputs <= target->most_outputs;
}

/* Adds the members of a group to a sorted array that has room for them. */
static int merge_members(const Node **members, int count, const Group *group) {
  int total = count + group->members.count;
  for (int to = total - 1, from = group->members.count - 1; from >= 0; to--) {
    bool takes_own = count > 0 && members[count - 1]->id > group->members.items[from]->id;
    members[to] = takes_own ? members[--count] : group->members.items[from--];
  }
  return total;
}

/* A node, and the groups of its inputs that it would unite. */
typedef struct {
  const Node *node;
  Group *parts[MOST_OPERANDS];
  int part_count;
  Group united; /* Without its members. */
  const Node *members[GROUP_MOST_MEMBERS];
  int member_count;
} Union;

static bool has_part(const Union *plan, const Group *group) {
  for (int i = 0; i < plan->part_count; i++) {
    if (plan->parts[i] == group) {
      return true;
    }
  }
  return false;
}

static bool reads_inside(const Grouping *grouping, const Union *plan, Value input) {
  return has_part(plan, grouping->groups[input.node->id]) &&
         shares_space(grouping, plan->node, input);
}

/* Completes the plan from its parts, and says whether it can be carried out. */
static bool try_union(Grouping *grouping, Union *plan) {
  const Node *node = plan->node;
  Group *united = &plan->united;
  *united = (Group){.position = node->id, .ready = -1};
  plan->member_count = 0;
  for (int i = 0; i < plan->part_count; i++) {
    const Group *part = plan->parts[i];
    if (plan->member_count + part->members.count >= GROUP_MOST_MEMBERS) {
      return false;
    }
    plan->member_count = merge_members(plan->members, plan->member_count, part);
    united->ready = part->ready > united->ready ? part->ready : united->ready;
    if (part->is_fixed && part->position < united->position) {
      united->position = part->position;
      united->is_fixed = true;
    }
  }
  plan->members[plan->member_count++] = node;
  for (int i = 0; i < node->input_count; i++) {
    if (!reads_inside(grouping, plan, node->inputs[i])) {
      Value source = view_of(node->inputs[i]).source;
      if (has_part(plan, grouping->groups[source.node->id])) {
        return false;
      }
      int position = position_of(grouping, source);
      united->ready = position > united->ready ? position : united->ready;
    }
  }
  return united->ready < united->position &&
         fits_target(grouping, plan->members, plan->member_count);
}

/* Takes as many of the candidates as can be united, trying all of them first. */
static void choose_union(Grouping *grouping, Union *plan) {
  static const unsigned subsets[] = {7, 3, 5, 6, 1, 2, 4, 0};
  const Node *node = plan->node;
  Union all = {node};
  for (int i = 0; i < node->input_count; i++) {
    Group *group = grouping->groups[node->inputs[i].node->id];
    if (shares_space(grouping, node, node->inputs[i]) && !has_part(&all, group)) {
      all.parts[all.part_count++] = group;
    }
  }
  for (int s = 0; s < COUNT_OF(subsets); s++) {
    plan->part_count = 0;
    for (int i = 0; i < all.part_count; i++) {
      if (subsets[s] >> i & 1) {
        plan->parts[plan->part_count++] = all.parts[i];
      }
    }
    if (subsets[s] >> all.part_count == 0 && try_union(grouping, plan)) {
      return;
    }
  }
}

static Status place_node(Grouping *grouping, const Node *node) {
  Union plan = {node};
  bool joins = is_fusible(grouping, node);
  if (joins) {
    choose_union(grouping, &plan);
    joins =
        plan.part_count > 0 || !op_has(node->op, REDUCES) || !is_swept(grouping, node->inputs[0]);
  }
  for (int i = 0; i < node->input_count; i++) {
    Group *read = grouping->groups[node->inputs[i].node->id];
    if (read && !reads_inside(grouping, &plan, node->inputs[i])) {
      read->is_fixed = true;
    }
  }
  if (!joins) {
    return STATUS_OK;
  }
  Group *group = plan.part_count > 0 ? plan.parts[0] : NULL;
  if (!group) {
    TRY(ARENA_NEW(grouping->arena, &group, 1));
  }
  plan.united.members = group->members;
  *group = plan.united;
  group->members.count = 0;
  for (int m = 0; m < plan.member_count; m++) {
    TRY(ARRAY_PUSH(grouping->arena, &group->members, plan.members[m]));
    grouping->groups[plan.members[m]->id] = group;
  }
  return STATUS_OK;
}

static bool saves_a_copy(const Uses *uses, const Node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (!value_equal(view_of(node->inputs[i]).source, node->inputs[i]) ||
        is_indexed_read(uses, node, node->inputs[i])) {
      return true;
    }
  }
  return false;
}

Status find_fusion_groups(Arena *arena, const Function *function, const Uses *uses,
                          const FusionTarget *target, Group ***out_groups) {
  Grouping grouping = {arena, target, .uses = uses};
  TRY(ARENA_NEW(arena, &grouping.groups, function->nodes.count));
  TRY(ARENA_NEW(arena, &grouping.notes, function->nodes.count));
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    TRY(place_node(&grouping, function->nodes.items[id]));
  }
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    const Group *group = grouping.groups[id];
    if (group && group->members.count == 1 && !saves_a_copy(uses, function->nodes.items[id])) {
      grouping.groups[id] = NULL;
    }
  }
  *out_groups = grouping.groups;
  return STATUS_OK;
}
