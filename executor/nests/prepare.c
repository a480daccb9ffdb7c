/* Turns a nest's index maps into tables, so that the interpreter does no arithmetic on indices. */
#include "executor/kernels/math/multiply.h"
#include "executor/nests/runners.h"

/* A shorter row is quicker to copy an element at a time than to set out for. */
enum { LEAST_ROW = 8, FEW_POINTS = 12 };

static int32_t points_in(const Nest *nest, int first_axis, int end_axis) {
  int32_t count = 1;
  for (int axis = first_axis; axis < end_axis; axis++) {
    count *= nest->dims[axis];
  }
  return count;
}

/* The first of the last axes through which the map moves with one stride. */
static int first_row_axis(const Nest *nest, const IndexMap *map) {
  int axis = nest->rank > 0 ? nest->rank - 1 : 0;
  while (axis > 0 && map->strides[axis - 1] == map->strides[axis] * nest->dims[axis]) {
    axis--;
  }
  return axis;
}

static Status plan_route(Arena *arena, Nest *nest, int operand, int row_axis) {
  const IndexMap *map = &nest->maps[operand];
  int32_t size = (int32_t)dtype_size(map->dtype);
  Route route = {map->index,
                 map->base,
                 map->offset * size,
                 size,
                 points_in(nest, row_axis, nest->rank),
                 row_axis < nest->rank ? map->strides[nest->rank - 1] : 1,
                 points_in(nest, 0, row_axis)};
  route.is_dense = route.row_count == 1 && route.stride == 1;
  int32_t *starts;
  TRY(ARENA_NEW(arena, &starts, route.row_count));
  for (int32_t row = 0; row < route.row_count; row++) {
    int32_t rest = row;
    for (int axis = row_axis - 1; axis >= 0; axis--) {
      starts[row] += rest % nest->dims[axis] * map->strides[axis];
      rest /= nest->dims[axis];
    }
  }
  route.starts = starts;
  nest->routes[operand] = route;
  return STATUS_OK;
}

static int own_row_axis(const Nest *nest, const IndexMap *map) {
  int axis = first_row_axis(nest, map);
  return axis == 0 || points_in(nest, axis, nest->rank) >= LEAST_ROW ? axis : nest->rank;
}

/* A gather or a scatter moves whole rows where one index serves all the elements of each. */
static int indexed_row_axis(const Nest *nest) {
  int axis = 0;
  for (int i = 0; i < nest->operand_count && nest->rank > 0; i++) {
    if (nest->maps[i].strides[nest->rank - 1] != (i < 2 ? 1 : 0)) {
      return nest->rank;
    }
    int first = first_row_axis(nest, &nest->maps[i]);
    axis = first > axis ? first : axis;
  }
  return axis;
}

/* Vector loops pay only for many points, whose operands take few rows to lay out. Products are not
 * worth storing before they are added. */
static bool is_quicker_by_points(const Nest *nest) {
  bool is_quicker = nest->count <= FEW_POINTS || (nest->kind == NEST_FOLD && nest->operation);
  for (int i = 0; !is_quicker && i < nest->operand_count; i++) {
    const IndexMap *map = &nest->maps[i];
    is_quicker =
        own_row_axis(nest, map) == nest->rank || (uint32_t)map->strides[nest->rank - 1] > 1;
  }
  return is_quicker;
}

static bool folds_truths(const Nest *nest) {
  return !nest->operation &&
         (nest->combine->op == OP_LogicalOr || nest->combine->op == OP_LogicalAnd);
}

static NestRunner *row_runner(const Nest *nest) {
  bool is_dense = nest->operation != NULL;
  for (int i = 0; i < nest->operand_count; i++) {
    is_dense &= nest->routes[i].is_dense;
  }
  if (nest->kind == NEST_APPLY || nest->kind == NEST_PRODUCT) {
    return is_dense || nest->kind == NEST_PRODUCT ? run_dense : run_apply;
  }
  if (nest->kind == NEST_FOLD && folds_truths(nest) && nest->count % 8 == 0 &&
      nest->routes[0].is_dense && nest->routes[1].is_dense) {
    return run_truth_fold; /* Eight at a time. */
  }
  return nest->kind == NEST_FOLD ? run_fold : run_indexed;
}

static ProductLoop *find_product_loop(const Nest *nest) {
  static const float stand_in;
  Product product = *nest->product;
  product.b_packed = nest->operand_count == NEST_MOST_OPERANDS ? &stand_in : NULL;
  return multiply_brief_loop(&product, nest->maps[0].dtype);
}

Status nest_prepare(Arena *arena, Nest *nest) {
  nest->count = points_in(nest, 0, nest->rank);
  NestRunner *by_points = is_quicker_by_points(nest) ? find_point_runner(nest) : NULL;
  bool is_indexed = nest->kind == NEST_GATHER || nest->kind == NEST_SCATTER;
  for (int i = 0; i < nest->operand_count; i++) {
    int row_axis = is_indexed ? indexed_row_axis(nest) : own_row_axis(nest, &nest->maps[i]);
    TRY(plan_route(arena, nest, i, by_points ? nest->rank : row_axis));
  }
  for (int i = nest->operand_count; i < NEST_MOST_OPERANDS; i++) {
    nest->routes[i] = nest->routes[1]; /* So that runners need not ask how many there are. */
  }
  nest->multiply = nest->kind == NEST_PRODUCT ? find_product_loop(nest) : NULL;
  nest->run = by_points ? by_points : row_runner(nest);
  return STATUS_OK;
}
