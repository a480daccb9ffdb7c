/* A Jacobian is a batch of gradients, one for each element of `of`, or a batch of tangents, one for
 * each element of `wrt`. This only writes those requests. What does not depend on the seed is not
 * batched, so all rows share one forward pass. */
#include "autodiff/differentiation.h"
#include "functions/build/array_shorthands.h"
#include "functions/build/request.h"

/* The tensors on one side of the Jacobian, as if their elements were in a row. */
typedef struct {
  int count;
  Value *values;
  Value *shapes;
  Value *starts; /* One more than there are tensors. */
  Value *sizes;
  DType *dtypes;
  Nodes awaited; /* By the seeds, if this side has them. */
} Side;

static const Type *content_type(Value value) {
  const Type *type = value_type(value);
  return type->dtype == DTYPE_RESOURCE && type_item(type) ? type_item(type) : type;
}

static double guess_elements(Values values) {
  enum { GUESSED_SIZE = 32 };
  double total = 0;
  for (int i = 0; i < values.count; i++) {
    const Shape *shape = &content_type(values.items[i])->shape;
    double count = shape->rank == UNKNOWN ? GUESSED_SIZE : 1;
    for (int axis = 0; axis < shape->rank; axis++) {
      count *= shape->dims[axis] == UNKNOWN ? GUESSED_SIZE : (double)shape->dims[axis];
    }
    total += count;
  }
  return total;
}

/* Forward mode saves nothing, so it wins a tie. */
static bool goes_forward(const Node *request) {
  const char *mode = attrs_string(request->attrs, "mode");
  RequestInputs inputs = request_inputs(request);
  return *mode ? strcmp(mode, "forward") == 0
               : guess_elements(inputs.wrt) <= guess_elements(inputs.of);
}

/* Whether the function does something that would show if it happened twice. A check would not. */
static Status find_effect(Arena *scratch, Function *function, bool *out_found) {
  FunctionArray closure;
  TRY(function_closure(scratch, function, &closure));
  *out_found = false;
  for (int i = 0; i < closure.count; i++) {
    for (int id = 0; id < closure.items[i]->nodes.count; id++) {
      Op op = closure.items[i]->nodes.items[id]->op;
      *out_found |=
          op_definition(op)->effects & ~(READS_VARIABLE | READS_OBJECT) && !op_has(op, CHECKS);
    }
  }
  return STATUS_OK;
}

/* A loop's tangents are computed with its values, so their batch would hold a second copy of the
 * loop and of the effects in and behind it. Where there are any, the seeds therefore wait for `of`.
 * tangent_request.c then keeps the program's own values apart from the tangents. */
static Status find_awaited(Rewriter *rewriter, const Node *request, Nodes *out_awaited) {
  bool has_effect;
  TRY(find_effect(rewriter->scratch, request->function, &has_effect));
  Values of = has_effect ? request_inputs(request).of : NO_VALUES;
  Node **items;
  TRY(ARENA_NEW(&rewriter->builder->library->arena, &items, of.count));
  for (int i = 0; i < of.count; i++) {
    items[i] = rewriter_get(rewriter, of.items[i]).node;
  }
  *out_awaited = (Nodes){items, of.count};
  return STATUS_OK;
}

static bool describe_side(Rewriter *rewriter, Values values, Side *side) {
  Builder *builder = rewriter->builder;
  *side = (Side){values.count};
  side->values = builder_new_values(builder, values.count);
  side->shapes = builder_new_values(builder, values.count);
  side->sizes = builder_new_values(builder, values.count);
  side->starts = builder_new_values(builder, values.count + 1);
  if (!side->starts ||
      !builder_check(builder, ARENA_NEW(rewriter->scratch, &side->dtypes, values.count))) {
    return false;
  }
  side->starts[0] = build_int32(builder, 0);
  for (int i = 0; i < values.count; i++) {
    const Type *type = content_type(values.items[i]);
    int64_t count = type->dtype == DTYPE_RESOURCE ? UNKNOWN : shape_count(&type->shape);
    side->values[i] = rewriter_get(rewriter, values.items[i]);
    side->dtypes[i] = type->dtype;
    side->shapes[i] = build_content_shape(builder, side->values[i]);
    side->sizes[i] = count == UNKNOWN ? build_reduce(builder, OP_Prod, side->shapes[i],
                                                     INT32_VECTOR(builder, 0), false)
                                      : build_int32(builder, count);
    side->starts[i + 1] = build_add(builder, side->starts[i], side->sizes[i]);
  }
  return !builder_failed(builder);
}

/* The columns of the identity matrix that belong to one tensor, with each row in its shape. */
static Value build_basis(Builder *builder, const Side *side, int index) {
  Value total = side->starts[side->count];
  Value places = build_subtract(builder, build_iota(builder, total), side->starts[index]);
  Value one = build_scalar(builder, side->dtypes[index], 1);
  Value zero = build_scalar(builder, side->dtypes[index], 0);
  Value rows = build(builder, OP_OneHot, VALUES(places, side->sizes[index], one, zero), NO_ATTRS);
  Value count = build_pack(builder, VALUES(total));
  return build_reshape(builder, rows, build_concat(builder, VALUES(count, side->shapes[index]), 0));
}

/* For each tensor of `answered`, its derivatives along each element of `seeded`, stacked. */
static Node *build_sweep(Builder *builder, Op op, const Side *seeded, const Side *answered) {
  Value *seeds = builder_new_values(builder, seeded->count);
  Value *bases = builder_new_values(builder, seeded->count);
  Value *derivatives = builder_new_values(builder, answered->count);
  if (!derivatives) {
    return NULL;
  }
  for (int i = 0; i < seeded->count; i++) {
    bases[i] = build_basis(builder, seeded, i);
    builder->controls = seeded->awaited;
    seeds[i] = build(builder, OP_Empty, VALUES(seeded->shapes[i]),
                     ATTRS(attr_type("dtype", seeded->dtypes[i])));
    builder->controls = (Nodes){0};
  }
  const Side *of = op == OP_Gradient ? seeded : answered;
  const Side *wrt = op == OP_Gradient ? answered : seeded;
  RequestInputs single = {
      {of->values, of->count}, {wrt->values, wrt->count}, {seeds, seeded->count}};
  Node *one = build_request(builder, op, single, answered->dtypes, answered->count);
  for (int i = 0; i < answered->count; i++) {
    derivatives[i] = node_output(one, i);
  }
  RequestInputs all = {{derivatives, answered->count}, single.seeds, {bases, seeded->count}};
  Node *batch = build_request(builder, OP_Batch, all, answered->dtypes, answered->count);
  if (batch) {
    ((Attr *)attrs_find(batch->attrs, "shares_effects"))->flag = true;
  }
  return batch;
}

/* The rows of a sweep's result that belong to one seeded tensor, as a matrix. */
static Value build_block(Builder *builder, Value rows, const Side *seeded, int index, Value width) {
  Value total = seeded->starts[seeded->count];
  Value matrix = build_reshape(builder, rows, build_pack(builder, VALUES(total, width)));
  Value first = build_pack(builder, VALUES(seeded->starts[index], build_int32(builder, 0)));
  Value sizes = build_pack(builder, VALUES(seeded->sizes[index], width));
  return build(builder, OP_Slice, VALUES(matrix, first, sizes), NO_ATTRS);
}

static Value *build_jacobian(Builder *builder, bool is_forward, const Side *of, const Side *wrt) {
  const Node *sweep = is_forward ? build_sweep(builder, OP_Tangent, wrt, of)
                                 : build_sweep(builder, OP_Gradient, of, wrt);
  Value *blocks = builder_new_values(builder, of->count * wrt->count);
  for (int k = 0; blocks && k < of->count * wrt->count; k++) {
    int i = k / wrt->count;
    int j = k % wrt->count;
    Value block =
        is_forward ? build_binary(builder, OP_Transpose,
                                  build_block(builder, node_output(sweep, i), wrt, j, of->sizes[i]),
                                  INT32_VECTOR(builder, 1, 0))
                   : build_block(builder, node_output(sweep, j), of, i, wrt->sizes[j]);
    Value shape = build_concat(builder, VALUES(of->shapes[i], wrt->shapes[j]), 0);
    blocks[k] = build_cast(builder, build_reshape(builder, block, shape), of->dtypes[i]);
  }
  return blocks;
}

Status expand_jacobian(Arena *scratch, const Node *request) {
  RequestInputs inputs = request_inputs(request);
  Builder builder;
  Rewriter rewriter;
  Side of;
  Side wrt;
  if (!request_begin(&rewriter, &builder, request, scratch) ||
      !describe_side(&rewriter, inputs.of, &of) || !describe_side(&rewriter, inputs.wrt, &wrt) ||
      !builder_check(&builder, find_awaited(&rewriter, request, &wrt.awaited))) {
    return builder_take_status(&builder);
  }
  return request_answer(&rewriter, request,
                        build_jacobian(&builder, goes_forward(request), &of, &wrt));
}
