/* Finds the TensorArrays that can be lists.
 *
 * An array is a resource, and its flow a dummy float that orders the ops on it. If each op takes
 * the flow of the write before it, the flow can carry the elements instead. That is so unless the
 * handle or the flow goes elsewhere, the array has a gradient array, or a write is awaited in any
 * other way than by its flow. Such arrays stay resources. */
#include "compat/raise/raise.h"
#include "functions/support/containers/union_find.h"

/* A handle or a flow. Those that are connected form a family. */
typedef struct {
  SetLink family;
  int writers; /* How many writes go on from this version. */
  bool is_consumed;
  /* For the root of a family. */
  Vertex *creator;
  Edge first_flow;
  int reader_count;
  uint64_t writes; /* The bits of all its writes. */
  bool is_spoiled;
} Member;

/* The writes that a vertex follows, one bit each. */
typedef struct {
  uint64_t before;
  uint64_t in_flow;
} History;

typedef struct {
  Body *body;
  Member **members;   /* By vertex id, then by output. */
  History *histories; /* By vertex id. */
  int write_count;
} Census;

static bool writes_array(const Vertex *vertex) {
  return op_modern(vertex->op) == OP_TensorArrayWriteV3 ||
         op_modern(vertex->op) == OP_TensorArrayScatterV3;
}

static bool reads_array(const Vertex *vertex) {
  Op op = op_modern(vertex->op);
  return op == OP_TensorArrayReadV3 || op == OP_TensorArrayGatherV3 || op == OP_TensorArrayConcatV3;
}

/* Whether its first input is a handle and its last a flow. */
static bool has_list_form(const Vertex *vertex) {
  return writes_array(vertex) || reads_array(vertex) ||
         op_modern(vertex->op) == OP_TensorArraySizeV3;
}

static bool hands_on(const Vertex *vertex, int input) {
  if (vertex->op == OP_Merge) {
    return true;
  }
  return input == 0 &&
         (vertex->op == OP_Identity || (vertex_is_primitive(vertex) && vertex->op != OP_LoopCond));
}

static Member *member_of(const Census *census, Edge edge) {
  return &census->members[edge.vertex->id][edge.index];
}

static Member *family_of(const Census *census, Edge edge) {
  return set_find(member_of(census, edge));
}

static void join(const Census *census, Edge a, Edge b) {
  set_unite(member_of(census, b), member_of(census, a));
}

/* How many outputs hand on what the vertex got. */
static int forwarded_count(const Vertex *vertex) {
  if (vertex->op == OP_Merge || writes_array(vertex)) {
    return 1;
  }
  return vertex->inputs.count > 0 && hands_on(vertex, 0) ? vertex->outputs.count : 0;
}

static void join_ports(const Census *census, Vertex *vertex) {
  const Edge *inputs = vertex->inputs.items;
  if (has_list_form(vertex)) {
    join(census, inputs[0], inputs[vertex->inputs.count - 1]);
  }
  for (int position = 1; vertex->op == OP_Merge && position < vertex->inputs.count; position++) {
    join(census, inputs[position], inputs[0]);
  }
  for (int index = 0; index < forwarded_count(vertex); index++) {
    join(census, vertex_output(vertex, index), inputs[0]);
  }
}

static bool is_scalar_float(const Vertex *vertex) {
  const Tensor *value = vertex_constant(vertex);
  return value && value->dtype == DTYPE_FLOAT32 && value->shape.rank == 0;
}

/* A family has one source of handles and one of flows, which for the old ops is a constant. */
static void count_sources(const Census *census, Vertex *vertex) {
  bool creates = op_modern(vertex->op) == OP_TensorArrayV3;
  for (int index = forwarded_count(vertex); index < vertex->outputs.count; index++) {
    Member *family = family_of(census, vertex_output(vertex, index));
    if (creates && index == 0) {
      family->is_spoiled |= family->creator != NULL;
      family->creator = vertex;
    } else {
      family->is_spoiled |= family->first_flow.vertex || !(creates || is_scalar_float(vertex));
      family->first_flow = vertex_output(vertex, index);
    }
  }
}

static bool is_constant_enter(const Vertex *vertex) {
  return vertex->op == OP_Enter && attrs_bool(vertex->attrs, "is_constant");
}

static void count_uses(const Census *census, const Vertex *vertex) {
  int last = vertex->inputs.count - 1;
  for (int position = 0; position <= last && !vertex->is_optional; position++) {
    Edge input = vertex->inputs.items[position];
    Member *member = member_of(census, input);
    Member *family = family_of(census, input);
    bool is_flow = edge_port(input)->dtype == DTYPE_FLOAT32;
    bool is_operand = has_list_form(vertex) && position == (is_flow ? last : 0);
    family->is_spoiled |= !is_operand && !hands_on(vertex, position);
    member->is_consumed = true;
    if (is_flow && is_operand && writes_array(vertex)) {
      family->is_spoiled |= member->writers++ > 0 || is_constant_enter(input.vertex);
    }
    family->reader_count += is_flow && is_operand && reads_array(vertex);
  }
}

/* A write whose flow ends was made for the sake of ops that hold an older one. */
static void check_controls(const Census *census, const Vertex *vertex) {
  for (int position = 0; position < vertex->controls.count && !vertex->is_optional; position++) {
    Vertex *control = vertex->controls.items[position];
    if (writes_array(control) && !member_of(census, vertex_output(control, 0))->is_consumed) {
      family_of(census, vertex_output(control, 0))->is_spoiled = true;
    }
  }
}

static void check_dtype(const Census *census, const Vertex *vertex) {
  if (reads_array(vertex) || writes_array(vertex)) {
    Member *family = family_of(census, vertex->inputs.items[0]);
    DType dtype = attrs_type(vertex->attrs, writes_array(vertex) ? "T" : "dtype");
    family->is_spoiled |= !family->creator || attrs_type(family->creator->attrs, "dtype") != dtype;
  }
}

/* An op must find in its flow each write that comes before it. A loop that carries a flow counts as
 * one write. Writes that share a bit can only make an array stay a resource. */
static void check_history(Census *census, Vertex *vertex) {
  History *history = &census->histories[vertex->id];
  for (int position = 0; position < vertex_need_count(vertex); position++) {
    const History *earlier = &census->histories[vertex_need(vertex, position)->id];
    bool is_flow = has_list_form(vertex)
                       ? position == vertex->inputs.count - 1
                       : position < vertex->inputs.count && hands_on(vertex, position);
    history->before |= earlier->before;
    history->in_flow |= is_flow ? earlier->in_flow : 0;
  }
  bool starts_loop = vertex->op == OP_Enter && !is_constant_enter(vertex);
  Member *family =
      has_list_form(vertex) || starts_loop ? family_of(census, vertex->inputs.items[0]) : NULL;
  if (has_list_form(vertex)) {
    family->is_spoiled |= (history->before & ~history->in_flow & family->writes) != 0;
  }
  if (writes_array(vertex) ||
      (starts_loop && family->creator && vertex->outputs.items[0].dtype == DTYPE_FLOAT32)) {
    uint64_t bit = UINT64_C(1) << census->write_count++ % 64;
    family->writes |= bit;
    history->before |= bit;
    history->in_flow |= bit;
  }
}

static bool becomes_list(const Member *family) {
  return family->creator && family->first_flow.vertex && !family->is_spoiled &&
         family->first_flow.vertex->frame == family->creator->frame;
}

/* Converting. */

/* Adds the vertex that makes the list, which takes the place of the first flow. */
static Status add_list(Body *body, Member *family) {
  Vertex *creator = family->creator;
  Vertex *list;
  TRY(body_add_op(body, creator->op, creator->origin, creator->inputs.items, 1, DTYPE_VARIANT,
                  &list));
  list->array = creator;
  list->frame = creator->frame;
  for (int position = 0; position < creator->controls.count; position++) {
    TRY(ARRAY_PUSH(&body->arena, &list->controls, creator->controls.items[position]));
  }
  edge_port(family->first_flow)->alias = vertex_output(list, 0);
  return STATUS_OK;
}

static void convert_vertex(const Census *census, Vertex *vertex) {
  for (int position = 0; position < vertex->inputs.count; position++) {
    Edge *input = &vertex->inputs.items[position];
    const Member *family = family_of(census, *input);
    if (!becomes_list(family)) {
      continue;
    }
    if (position == 0 && has_list_form(vertex)) {
      vertex->array = family->creator;
      vertex->marks_reads = reads_array(vertex) &&
                            attrs_bool(family->creator->attrs, "clear_after_read") &&
                            (family->reader_count > 1 || !reads_each_slot_once(vertex));
    }
    if (vertex->is_optional && vertex->other_sink) {
      /* The name of a handle or a flow would now mean something else. */
      vertex->is_dropped = vertex->other_sink->is_dropped = true;
    }
    Edge list = edge_port(*input)->alias;
    *input = list.vertex ? list : *input;
  }
}

static Status take_census(Census *census) {
  Body *body = census->body;
  int count = body->vertices.count;
  Vertex **vertices = body->vertices.items;
  TRY(ARENA_NEW(&body->arena, &census->members, count));
  TRY(ARENA_NEW(&body->arena, &census->histories, count));
  for (int id = 0; id < count; id++) {
    TRY(ARENA_NEW(&body->arena, &census->members[id], vertices[id]->outputs.count));
  }
  for (int id = 0; id < count; id++) {
    join_ports(census, vertices[id]);
  }
  for (int id = 0; id < count; id++) {
    count_sources(census, vertices[id]);
    count_uses(census, vertices[id]);
  }
  for (int position = 0; position < body->order.count; position++) {
    check_controls(census, body->order.items[position]);
    check_dtype(census, body->order.items[position]);
    check_history(census, body->order.items[position]);
  }
  return STATUS_OK;
}

bool vertex_creates_array(const Vertex *vertex) {
  return op_modern(vertex->op) == OP_TensorArrayV3;
}

Status body_convert_arrays(Body *body) {
  Census census = {body};
  TRY(take_census(&census));
  int count = body->vertices.count;
  for (int id = 0; id < count; id++) {
    Vertex *vertex = body->vertices.items[id];
    Member *family =
        vertex_creates_array(vertex) ? family_of(&census, vertex_output(vertex, 0)) : NULL;
    TRY(family && becomes_list(family) ? add_list(body, family) : STATUS_OK);
  }
  for (int id = 0; id < count; id++) {
    convert_vertex(&census, body->vertices.items[id]);
  }
  for (int id = 0; id < count; id++) {
    Vertex *vertex = body->vertices.items[id];
    for (int index = 0; index < vertex->outputs.count; index++) {
      Port *port = &vertex->outputs.items[index];
      port->alias = (Edge){0};
      if (index < forwarded_count(vertex) && port->dtype == DTYPE_FLOAT32 &&
          becomes_list(family_of(&census, vertex_output(vertex, index)))) {
        port->dtype = DTYPE_VARIANT;
      }
    }
  }
  return STATUS_OK;
}
